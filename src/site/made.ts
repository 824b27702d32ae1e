import type { System } from "../facts/system.js";
import type { Intent } from "../model/playbook.js";
import type { Context } from "./types.js";

interface Setting {
  /** Keeps one playbook's ids apart from another's. */
  readonly playbook: string;
  readonly system: System;
}

/** What is behind the API's `Resource`. */
export class MadeResource {
  constructor(readonly intent: (setting: Setting) => Intent) {}
}

/** What is behind the API's `Playbook`. */
export class MadePlaybook {
  constructor(
    readonly probes: Readonly<Record<string, string>>,
    readonly resources: (context: Context<string>) => unknown,
  ) {}
}
