import { carriesMpi, expectationOf } from "../../model/cluster.js";
import { groupBy } from "../../text/groups.js";
import { figure, span } from "../../text/words.js";
import type { NodesVerdict } from "../check.js";
import type { TestedNode } from "../nodes/tested-cluster.js";
import { portKey } from "../pairs/links.js";
import { bestFigures } from "../pairs/slow-ports.js";
import type { LinkEvidence } from "../pairs/test-link.js";
import { ran } from "../run-tool.js";
import { markHost, markText, markValue, readMarks } from "./program.js";

/** Of perftest's figure. One large message at a time reaches about 90%, and two routes over one cable half of that. */
const LEAST_SHARE = 0.4;

export interface MpiSpeed {
  readonly from: string;
  readonly to: string;
  readonly bandwidthGbps: number;
  readonly latencyUs: number;
}

/** From each node of the job to the next, in the order of `hosts`. */
export function mpiSpeeds(output: string, hosts: readonly TestedNode[]): MpiSpeed[] {
  const names = new Map(hosts.map(({ name, facts }) => [markHost(facts.system), name]));
  const marks = new Map(
    readMarks(output).flatMap((mark) => (mark.name === "speed" ? [[mark.host, mark] as const] : [])),
  );
  return [...names].flatMap(([host, from]) => {
    const mark = marks.get(host);
    if (!mark) return [];
    const peer = markText(mark, "peer") ?? "";
    return {
      from,
      to: names.get(peer) ?? peer,
      bandwidthGbps: markValue(mark, "gbps"),
      latencyUs: markValue(mark, "microseconds"),
    };
  });
}

/** The end of a job's summary: its latency and bandwidth from the first node, beside perftest's between the same two. */
export function describeSpeed([first]: readonly MpiSpeed[], links: readonly LinkEvidence[]): string {
  if (!first) return "";
  const { from, to, bandwidthGbps, latencyUs } = first;
  const between = links.filter(
    ({ client, server }) =>
      client.node !== server.node && [client.node, server.node].every((node) => node === from || node === to),
  );
  return `; ${figure(latencyUs)} µs, ${figure(bandwidthGbps)} Gb/s from ${from} to ${to}${perftestFigures(between)}`;
}

/** The best of the pair's links. */
function perftestFigures(links: readonly LinkEvidence[]): string {
  const [latencies = [], bandwidths = []] = (["latency", "bandwidth"] as const).map((test) =>
    links.flatMap(({ [test]: step }) => (ran(step) ? (step.figure ?? []) : [])),
  );
  if (latencies.length === 0 || bandwidths.length === 0) return "";
  const rails = links.length > 1 ? " on one rail" : "";
  return ` (perftest: ${figure(Math.min(...latencies))} µs, ${figure(Math.max(...bandwidths))} Gb/s${rails})`;
}

/** A node with cards counts with the better of its two steps in the ring, as its neighbour or their route may be the slow one. */
export function judgeSpeeds(
  speeds: readonly MpiSpeed[],
  hosts: readonly TestedNode[],
  links: readonly LinkEvidence[],
): NodesVerdict[] {
  const { sending } = bestFigures(links, "bandwidth");
  const best = new Map<string, number>();
  for (const { from, to, bandwidthGbps } of speeds)
    for (const node of [from, to]) best.set(node, Math.max(bandwidthGbps, best.get(node) ?? 0));
  const judged = hosts.flatMap(({ name: node, ports }) => {
    const rails = ports
      .filter(carriesMpi)
      .flatMap(({ rail }) => (rail && rail.fabric.type !== "soft-roce" ? rail : []));
    const perftest = Math.max(
      0,
      ...rails.map(
        ({ device, port }) => sending.get(portKey({ node, device: device.name, port: port.number })) ?? 0,
      ),
    );
    const gbps = best.get(node);
    if (gbps === undefined || perftest === 0) return [];
    const accepted = Math.min(...rails.map((rail) => expectationOf(rail).bandwidthGbps ?? Infinity));
    return { node, gbps, perftest, isSlow: gbps < Math.min(LEAST_SHARE * perftest, accepted) };
  });
  return groupBy(judged, ({ isSlow }) => isSlow).map((alike) => {
    const nodes = alike.map(({ node }) => node);
    const seen = `MPI reaches ${span(
      alike.map(({ gbps }) => gbps),
      "Gb/s",
    )}, and perftest ${span(
      alike.map(({ perftest }) => perftest),
      "Gb/s",
    )}`;
    if (!alike[0].isSlow) return { status: "pass", nodes, summary: seen };
    const fix =
      "Look for UCX_, FI_, OMPI_ and I_MPI_ variables on these nodes, other load on their CPUs, and ranks that run far from the card.";
    return {
      status: "warn",
      nodes,
      summary: `${seen}; expected MPI to reach ${LEAST_SHARE * 100} % of that`,
      fix,
    };
  });
}
