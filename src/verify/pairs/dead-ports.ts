import { portKey, type Link, type LinkEvidence } from "../../model/evidence-pairs.js";
import { ran, type Skipped } from "../../model/evidence-runs.js";
import { isBroken } from "./path.js";

/** Enough to tell a dead port from a small island of nodes that reach only each other. */
const MOST_FAILURES = 16;

/** Spots ports that work with nobody, since each further try would hold up its round for a deadline. */
export class DeadPorts {
  private readonly failures = new Map<string, number>();
  private readonly working = new Set<string>();

  record(link: LinkEvidence): void {
    for (const port of [link.client, link.server].map(portKey)) {
      if (isBroken(link)) this.failures.set(port, (this.failures.get(port) ?? 0) + 1);
      else if (ran(link.bandwidth)) this.working.add(port);
    }
  }

  /** Why the link is not worth a try. */
  obstacle({ client, server }: Link): Skipped | undefined {
    const dead = [client, server]
      .map(portKey)
      .some((port) => !this.working.has(port) && (this.failures.get(port) ?? 0) >= MOST_FAILURES);
    return dead
      ? { skipped: `one end has failed with ${MOST_FAILURES} others, and worked with none` }
      : undefined;
  }
}
