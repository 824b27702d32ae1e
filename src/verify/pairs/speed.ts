import type { Rail } from "../../facts/rails.js";
import { expectationOf, type Fabric } from "../../model/cluster.js";
import { groupBy } from "../../text/groups.js";
import { pcieCeiling, portRate } from "../../model/rates.js";
import type { TestedCluster } from "../nodes/tested-cluster.js";
import { ran } from "../run-tool.js";
import type { LinkEnd } from "./links.js";
import type { LinkEvidence } from "./test-link.js";

/** Healthy cards reach about 95% of the ceiling, and a link that lost half its lanes 50%. */
const PASS_SHARE = 0.8;

/** The pairs of four nodes: with fewer, one slow node is in most of them. */
const FEWEST_PEERS = 6;

/** Latency doubles between neighbours on one switch and nodes five switches apart. Soft-RoCE's figures follow the CPU's load. */
const LEAST_SHARE = { card: { bandwidth: 0.9, latency: 0.4 }, soft: { bandwidth: 0.5, latency: 0.25 } };

/** The rate that a hypervisor's adapter shows is made up, and says nothing of what carries its packets. */
const PARAVIRTUAL_DRIVERS = ["vmw_pvrdma", "virtio-pci"];

export type RailFinder = (end: LinkEnd) => Rail | undefined;

export type Measure = "bandwidth" | "latency";

interface Threshold {
  readonly gbps: number;
  /** Where the figure comes from. */
  readonly basis: string;
}

export function railFinder({ reachable }: TestedCluster): RailFinder {
  const byNode = new Map(reachable.map(({ node, ports }) => [node.name, ports]));
  return ({ node, device, port }) =>
    byNode.get(node)?.find(({ rail }) => rail?.device.name === device && rail.port.number === port)?.rail;
}

/** The threshold, when traffic went through and stayed below it. */
export function missedBandwidth(
  { bandwidth, client, server }: LinkEvidence,
  fabric: Fabric,
  railAt: RailFinder,
): Threshold | undefined {
  if (!ran(bandwidth) || bandwidth.figure === undefined) return undefined;
  const least = leastBandwidth(
    fabric,
    [client, server].flatMap((end) => railAt(end) ?? []),
  );
  return least && bandwidth.figure < least.gbps ? least : undefined;
}

/** The inventory's limit in microseconds, when messages went through and took longer. */
export function missedLatency(
  { latency, client, server }: LinkEvidence,
  fabric: Fabric,
  railAt: RailFinder,
): number | undefined {
  const limits = [client, server].flatMap(
    (end) => (railAt(end)?.hca.expect ?? fabric.expect)?.latencyUs ?? fabric.expect?.latencyUs ?? [],
  );
  const most = limits.sort((a, b) => b - a)[0];
  return most !== undefined && ran(latency) && (latency.figure ?? 0) > most ? most : undefined;
}

/** The least that RDMA writes between these ports should reach. */
function leastBandwidth(fabric: Fabric, ends: readonly Rail[]): Threshold | undefined {
  const [one, other] = ends;
  // What a port sends to itself never reaches the link.
  const hasCeilings =
    fabric.type !== "soft-roce" &&
    one?.port !== other?.port &&
    !ends.some(({ device }) => PARAVIRTUAL_DRIVERS.includes(device.pci?.driver ?? ""));
  const thresholds = ends.flatMap((rail): Threshold[] => {
    const gbps = expectationOf(rail).bandwidthGbps;
    if (gbps !== undefined) return [{ gbps, basis: "the inventory's figure" }];
    const ceilings = {
      "the link's data rate": portRate(rail.port)?.dataGbps,
      "what PCIe carries": pcieCeiling(rail.device.pci),
    };
    return Object.entries(hasCeilings ? ceilings : {}).flatMap(([of, ceiling]) =>
      ceiling === undefined
        ? []
        : { gbps: Number((ceiling * PASS_SHARE).toPrecision(3)), basis: `${PASS_SHARE * 100}% of ${of}` },
    );
  });
  return thresholds.sort((a, b) => a.gbps - b.gbps)[0];
}

/** The links of one fabric that missed a threshold or are far behind their like, each with its share of what was expected. */
export function slowLinks(
  links: readonly LinkEvidence[],
  measure: Measure,
  fabric: Fabric,
  railAt: RailFinder,
): Map<LinkEvidence, number> {
  const medians = outliers(links, measure, fabric, railAt);
  return new Map(
    links.flatMap((link) => {
      const missed =
        measure === "bandwidth"
          ? missedBandwidth(link, fabric, railAt)?.gbps
          : missedLatency(link, fabric, railAt);
      const [figure, expected] = [figureOf(link, measure), missed ?? medians.get(link)];
      return figure && expected ? [[link, shareOf(measure, figure, expected)] as const] : [];
    }),
  );
}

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
    ...rails.flatMap(({ port, device, hca }) => [
      hca.expect?.bandwidthGbps ?? Infinity,
      portRate(port)?.dataGbps ?? Infinity,
      pcieCeiling(device.pci) ?? Infinity,
    ]),
  );
}
