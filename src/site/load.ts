import { stat } from "node:fs/promises";
import { createJiti } from "jiti";
import type { SitePlaybook } from "../model/cluster.js";
import type { Playbook } from "../model/playbook.js";
import { adapt } from "./adapt.js";
import * as api from "./api.js";
import { mustBe } from "./arguments.js";
import { blame, type Blame } from "./blame.js";
import { MadePlaybook } from "./made.js";

interface Loaded {
  readonly playbooks: readonly Playbook[];
  readonly errors: readonly (Blame & { readonly fix: string })[];
}

/** Runs the top level of each file, and no playbook. */
export async function loadSitePlaybooks(entries: readonly SitePlaybook[]): Promise<Loaded> {
  const jiti = createJiti(import.meta.url, {
    // A site needs no node_modules, and always gets the API of the provision that runs.
    virtualModules: { provision: api },
    // The cache would be in /tmp, where another user could put code for root to run.
    fsCache: false,
    interopDefault: false,
  });
  const playbooks: Playbook[] = [];
  const errors: Loaded["errors"][number][] = [];
  for (const entry of entries) {
    try {
      if (!(await stat(entry.path).catch(() => undefined))?.isFile())
        throw new Error("there is no such file");
      const made = (await jiti.import<{ default?: unknown }>(entry.path)).default;
      mustBe(made instanceof MadePlaybook, "the default export", "what playbook(…) returns", made);
      playbooks.push(adapt(entry, made as MadePlaybook));
    } catch (error) {
      const fix = `Correct the file, or the playbook ${entry.name} in the inventory.`;
      errors.push({ ...blame(error, entry.path), fix });
    }
  }
  return { playbooks, errors };
}
