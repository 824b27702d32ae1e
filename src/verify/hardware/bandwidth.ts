import type { Rail } from "../../facts/rails.js";
import type { LinkEnd, LinkEvidence } from "../../model/evidence-pairs.js";
import { ran } from "../../model/evidence-runs.js";
import type { Fabric } from "../../model/fabric.js";
import type { Survey } from "../survey.js";
import { pcieCeiling, portRate } from "./rates.js";

/** Healthy cards reach about 95% of the ceiling, and a link that lost half its lanes 50%. */
const PASS_SHARE = 0.8;

interface Threshold {
  readonly gbps: number;
  /** Where the figure comes from. */
  readonly basis: string;
}

export type RailFinder = (end: LinkEnd) => Rail | undefined;

export function railFinder({ members }: Survey): RailFinder {
  const byNode = new Map(members.map(({ node, ports }) => [node.name, ports]));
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
export function missedLatency({ latency }: LinkEvidence, { expect }: Fabric): number | undefined {
  const most = expect?.latencyUs;
  return most !== undefined && ran(latency) && (latency.figure ?? 0) > most ? most : undefined;
}

/** The least that RDMA writes between these ports should reach. */
function leastBandwidth(fabric: Fabric, ends: readonly Rail[]): Threshold | undefined {
  const gbps = fabric.expect?.bandwidthGbps;
  if (gbps !== undefined) return { gbps, basis: "the inventory's figure" };
  const [one, other] = ends;
  // What a port sends to itself never reaches the link.
  if (fabric.type === "soft-roce" || one?.port === other?.port) return undefined;
  const [lowest] = ends
    .flatMap(({ device, port }) => [
      { ceiling: portRate(port)?.dataGbps, of: "the link's data rate" },
      { ceiling: pcieCeiling(device.pci), of: "what PCIe carries" },
    ])
    .flatMap(({ ceiling, of }) => (ceiling === undefined ? [] : { ceiling, of }))
    .sort((a, b) => a.ceiling - b.ceiling);
  return (
    lowest && {
      gbps: Number((lowest.ceiling * PASS_SHARE).toPrecision(3)),
      basis: `${PASS_SHARE * 100}% of ${lowest.of}`,
    }
  );
}
