// Tells a slow port from pairs that only collide. Routes that share a cable slow some of a port's pairs, and a
// fault of the port slows all of them, so a port is judged by its best result.

import { type LinkEnd, portKey } from "./links.js";
import { figureOf, type Measure, shareOf } from "./speed.js";
import type { LinkEvidence } from "./test-link.js";

const ROLES = { sending: "client", receiving: "server" } as const;
type Role = keyof typeof ROLES;
const ALL_ROLES = Object.keys(ROLES) as Role[];

/** By role and port. */
export function bestFigures(
  links: readonly LinkEvidence[],
  measure: Measure,
): Record<Role, Map<string, number>> {
  const best = { sending: new Map<string, number>(), receiving: new Map<string, number>() };
  for (const link of links) {
    const figure = figureOf(link, measure);
    if (figure === undefined) continue;
    for (const role of ALL_ROLES) {
      const key = portKey(link[ROLES[role]]);
      const earlier = best[role].get(key);
      if (earlier === undefined || shareOf(measure, figure, earlier) > 1) best[role].set(key, figure);
    }
  }
  // On a few nodes, a port may have had only one role.
  for (const [key, figure] of best.sending) if (!best.receiving.has(key)) best.receiving.set(key, figure);
  for (const [key, figure] of best.receiving) if (!best.sending.has(key)) best.sending.set(key, figure);
  return best;
}

/**
 * Gives the ends of a slow link that have not done better. A port that was fast in this role is cleared,
 * and so is one that was fast in the other, if the link's other end was fast in neither.
 */
export function blameFinder(
  links: readonly LinkEvidence[],
  slow: ReadonlySet<LinkEvidence>,
  measure: Measure,
): (link: LinkEvidence) => LinkEnd[] {
  const fast = links.filter((link) => !slow.has(link) && figureOf(link, measure) !== undefined);
  const [senders, receivers] = ALL_ROLES.map(
    (role) => new Set(fast.map((link) => portKey(link[ROLES[role]]))),
  );
  const wasNeverFast = (end: LinkEnd): boolean =>
    !senders?.has(portKey(end)) && !receivers?.has(portKey(end));
  return ({ client, server }) => {
    const never = [client, server].filter(wasNeverFast);
    if (never.length > 0) return never;
    return [
      ...(senders?.has(portKey(client)) ? [] : [client]),
      ...(receivers?.has(portKey(server)) ? [] : [server]),
    ];
  };
}
