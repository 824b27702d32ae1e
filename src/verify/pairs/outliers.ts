import type { LinkEvidence } from "../../model/evidence-pairs.js";
import { ran } from "../../model/evidence-runs.js";
import type { Fabric } from "../../model/fabric.js";
import type { RailFinder } from "../hardware/bandwidth.js";
import { pcieCeiling, portRate } from "../hardware/rates.js";
import { groupBy } from "../../text/groups.js";

export type Measure = "bandwidth" | "latency";

/** The pairs of four nodes: with fewer, one slow node is in most of them. */
const FEWEST_PEERS = 6;

/** Latency doubles between neighbours on one switch and nodes five switches apart. Soft-RoCE's figures follow the CPU's load. */
const LEAST_SHARE = { card: { bandwidth: 0.9, latency: 0.4 }, soft: { bandwidth: 0.5, latency: 0.25 } };

export function figureOf(link: LinkEvidence, measure: Measure): number | undefined {
  const step = link[measure];
  return ran(step) ? step.figure : undefined;
}

/** How a figure compares with another of its kind: below 1 is worse. */
export function shareOf(measure: Measure, figure: number, reference: number): number {
  return measure === "bandwidth" ? figure / reference : reference / figure;
}

/** The links of one fabric that are far behind those with the same rates and slots, each with the median of those. */
export function outliers(
  links: readonly LinkEvidence[],
  measure: Measure,
  fabric: Fabric,
  railAt: RailFinder,
): Map<LinkEvidence, number> {
  const least = LEAST_SHARE[fabric.type === "soft-roce" ? "soft" : "card"][measure];
  const measured = links.flatMap((link) => {
    const figure = figureOf(link, measure);
    return figure === undefined || link.client.node === link.server.node ? [] : { link, figure };
  });
  const found = new Map<LinkEvidence, number>();
  for (const peers of groupBy(measured, ({ link }) => ceilingOf(link, railAt))) {
    const worstFirst = peers.map(({ figure }) => figure).sort((a, b) => shareOf(measure, a, b) - 1);
    const median = worstFirst[Math.floor(peers.length / 2)];
    if (median === undefined || peers.length < FEWEST_PEERS) continue;
    for (const { link, figure } of peers)
      if (shareOf(measure, figure, median) < least) found.set(link, median);
  }
  return found;
}

function ceilingOf({ client, server }: LinkEvidence, railAt: RailFinder): number {
  const rails = [client, server].flatMap((end) => railAt(end) ?? []);
  return Math.min(
    ...rails.flatMap(({ port, device }) => [
      portRate(port)?.dataGbps ?? Infinity,
      pcieCeiling(device.pci) ?? Infinity,
    ]),
  );
}
