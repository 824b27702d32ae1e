import type { LinkEvidence } from "../../model/evidence-pairs.js";
import { ran } from "../../model/evidence-runs.js";
import { markHost, markText, markValue, type Mark } from "../mpi/marks.js";
import type { Member } from "../survey.js";
import { figure } from "../../text/words.js";

/** The end of a job's summary: its latency and bandwidth, beside perftest's between the same two nodes. */
export function describeSpeed(
  marks: readonly Mark[],
  hosts: readonly Member[],
  links: readonly LinkEvidence[],
): string {
  const speed = marks.find(({ name }) => name === "speed");
  if (!speed) return "";
  const pair = [speed.host, markText(speed, "peer")].map(
    (host) => hosts.find(({ facts }) => markHost(facts.system) === host)?.node.name ?? String(host),
  );
  const between = links.filter(
    ({ client, server }) =>
      client.node !== server.node && pair.includes(client.node) && pair.includes(server.node),
  );
  const own = `${figure(markValue(speed, "microseconds"))} µs, ${figure(markValue(speed, "gbps"))} Gb/s`;
  return `; ${own} from ${pair.join(" to ")}${perftestFigures(between)}`;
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
