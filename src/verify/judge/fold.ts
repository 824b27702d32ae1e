import type { Check } from "../../model/checks.js";
import { groupBy } from "../../text/groups.js";

/** Makes one check of those that say the same, and puts those of one id together. The first one's output stands for all. */
export function foldChecks(checks: readonly Check[]): Check[] {
  const folded = groupBy(checks, ({ id, status, summary, fix }) => [id, status, summary, fix]).map(
    (alike) => ({
      ...alike[0],
      nodes: [...new Set(alike.flatMap(({ nodes }) => nodes))],
    }),
  );
  return groupBy(folded, ({ id }) => id).flat();
}
