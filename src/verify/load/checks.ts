import type { Fabric } from "../../model/cluster.js";
import { groupBy, medianOf } from "../../text/groups.js";
import { counted, figure, listSome, span } from "../../text/words.js";
import { type Check, type CheckId, fail, foldChecks, pass, type Verdict, warn } from "../check.js";
import type { TestedCluster } from "../nodes/tested-cluster.js";
import { exchangeOutput, exchangeProblem } from "../pairs/exchange.js";
import { portKey } from "../pairs/links.js";
import { bestFigures } from "../pairs/slow-ports.js";
import type { LinkEvidence } from "../pairs/test-link.js";
import type { LoadEvidence } from "./gather.js";
import { type Stream, totalOf } from "./streams.js";

/** Of what like nodes reach on all their rails at once. A PCIe uplink that two cards share leaves them half. */
const LEAST_SHARE_OF_ALL_RAILS = 0.75;
const FEWEST_LIKE_NODES = 3;

/** Of what the receiver takes from one sender. A fabric that drops packets under pressure falls far below it. */
const LEAST_SHARE_OF_MANY = 0.5;

export function nodesOf(streams: readonly Stream[]): string[] {
  return [...new Set(streams.flatMap(({ client, server }) => [client.node, server.node]))];
}

/** Those that failed although their ports work, with the tool's words. */
export function failedStreams(
  id: CheckId,
  fabric: Fabric,
  streams: readonly Stream[],
  when: string,
): Check[] {
  const failed = streams.flatMap((stream) =>
    stream.failure
      ? { ...stream, failure: stream.failure, ...exchangeProblem(stream.failure, fabric.type) }
      : [],
  );
  return groupBy(failed, ({ summary, crossesRails }) => [summary, crossesRails]).map((alike) => {
    const [first] = alike;
    const pairs = listSome([
      ...new Set(alike.map(({ client, server }) => [client, server].map(portKey).join(" → "))),
    ]);
    return {
      id,
      // Rails that are not cabled to each other still carry a job that keeps to its rails.
      status: first.crossesRails ? "warn" : "fail",
      nodes: nodesOf(alike),
      summary: `${pairs} on fabric ${fabric.name}: ${first.summary}, ${first.crossesRails ? "from one rail to another" : when}`,
      fix: first.crossesRails
        ? "If the rails have no cables between them, give each its own fabric."
        : first.fix,
      output: exchangeOutput(first, first.failure),
    };
  });
}

export function judgeLoad(
  { cluster }: TestedCluster,
  links: readonly LinkEvidence[],
  load: LoadEvidence | undefined,
): Check[] {
  if (!load) return [];
  const alone = bestFigures(links, "bandwidth");
  const aloneOf = ({ client, server }: Stream): number =>
    Math.min(alone.sending.get(portKey(client)) ?? 0, alone.receiving.get(portKey(server)) ?? 0);
  const checks = cluster.fabrics.flatMap((fabric) => {
    const judge = <One extends Stream>(
      id: CheckId,
      all: readonly One[],
      when: string,
      verdictOf: (own: One[]) => Verdict | undefined,
    ): Check[] => {
      const own = all.filter((stream) => stream.fabric === fabric.name);
      const failures = failedStreams(id, fabric, own, when);
      const verdict = own.length > 0 && failures.length === 0 && verdictOf(own);
      return verdict
        ? [{ id, nodes: nodesOf(own), ...verdict, summary: `fabric ${fabric.name}: ${verdict.summary}` }]
        : failures;
    };
    // The inventory's figure is that of the whole fabric.
    const members = cluster.nodes.filter(({ hcas }) => hcas.some((hca) => hca.fabric === fabric.name));
    return [
      ...judge("rdma.bisection", load.across, "while all ports were sending", (own) =>
        judgeBisection(
          nodesOf(own).length === members.length ? fabric.expect?.bisectionGbps : undefined,
          own,
          aloneOf,
        ),
      ).map((check): Check =>
        check.status === "warn" && fabric.expect?.bisectionGbps ? { ...check, status: "fail" } : check,
      ),
      ...judge("rdma.all-rails", load.allRails, "while all rails were sending", () => undefined),
      ...judge("rdma.many-to-one", load.manyToOne, "while several nodes sent to one", (own) =>
        judgeManyToOne(fabric, own, Math.max(...own.map(aloneOf)), load.congestion),
      ),
      ...groupBy(load.partitions, ({ partition }) => partition).flatMap((all) =>
        judge("rdma.partition", all, `in partition ${all[0].partition}`, (own) =>
          pass(
            `RDMA writes pass with the key of partition ${all[0].partition} (${counted(own.length, "pair")})`,
          ),
        ),
      ),
    ];
  });
  return foldChecks([...checks, ...judgeAllRails(load.allRails)]);
}

/** No figure is right for all fabrics: many are built with fewer uplinks than hosts. */
function judgeBisection(
  leastGbps: number | undefined,
  streams: readonly Stream[],
  aloneOf: (stream: Stream) => number,
): Verdict {
  const total = totalOf(streams);
  const possible = streams.reduce((sum, stream) => sum + aloneOf(stream), 0);
  const share =
    possible > 0 ? `, which is ${Math.round((100 * total) / possible)} % of what they reach one by one` : "";
  const seen = `${counted(streams.length, "port")} at once send ${figure(total)} Gb/s between the fabric's halves${share}`;
  if (total >= (leastGbps ?? 0)) return pass(seen);
  return fail(
    `${seen}; expected at least ${leastGbps} Gb/s`,
    "Check the cables between the switches, and the routing engine.",
  );
}

function judgeManyToOne(
  { type, expect }: Fabric,
  streams: readonly Stream[],
  single: number,
  congestion: LoadEvidence["congestion"],
): Verdict {
  const total = totalOf(streams);
  const grown = Object.entries(congestion).flatMap(([name, growth]) =>
    growth > 0 ? `${name} +${growth}` : [],
  );
  const unmoved =
    Object.keys(congestion).length > 0
      ? "no pause or congestion counter moved"
      : "the cards show no pause or congestion counters";
  const counters = type === "roce" ? `; ${grown.join(", ") || unmoved}` : "";
  const each = span(
    streams.map(({ gbps = 0 }) => gbps),
    "Gb/s",
  );
  const seen = `${streams.length} nodes together send ${figure(total)} Gb/s to ${streams[0]?.server.node}, ${each} each${counters}`;
  if (total >= Math.min(LEAST_SHARE_OF_MANY * single, expect?.bandwidthGbps ?? Infinity)) return pass(seen);
  const fix =
    type === "roce"
      ? "Give the fabric a qos in the inventory, and the switches the same PFC and ECN settings."
      : "Look for discards in the switches' counters.";
  return warn(`${seen}; expected about the ${figure(single)} Gb/s that one sends`, fix);
}

/** A slow node slows what its neighbours send to it and get from it, so each node counts with its better direction. */
function judgeAllRails(streams: readonly Stream[]): Check[] {
  if (streams.some(({ failure }) => failure)) return [];
  const received = new Map(
    groupBy(streams, ({ server }) => server.node).map((own) => [own[0].server.node, totalOf(own)]),
  );
  const nodes = groupBy(streams, ({ client }) => client.node).map((own) => {
    const { node } = own[0].client;
    return {
      node,
      rails: new Set(own.map(({ client }) => portKey(client))).size,
      gbps: Math.max(totalOf(own), received.get(node) ?? 0),
    };
  });
  return groupBy(
    nodes.filter(({ rails }) => rails > 1),
    ({ rails }) => rails,
  ).flatMap((alike) => {
    const median = medianOf(alike.map(({ gbps }) => gbps));
    const isBehind = ({ gbps }: { gbps: number }): boolean =>
      alike.length >= FEWEST_LIKE_NODES && gbps < LEAST_SHARE_OF_ALL_RAILS * median;
    return groupBy(alike, isBehind).map((some): Check => {
      const seen = `${some[0].rails} rails at once carry ${span(
        some.map(({ gbps }) => gbps),
        "Gb/s",
      )}`;
      const fix =
        "Look for a PCIe link that the node's cards share (lspci -tv), and compare its memory with the other nodes'.";
      const verdict = isBehind(some[0])
        ? warn(`${seen}, expected about ${figure(median)} like the others`, fix)
        : pass(seen);
      return { id: "rdma.all-rails", nodes: some.map(({ node }) => node), ...verdict };
    });
  });
}
