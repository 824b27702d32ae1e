import { randomInt } from "node:crypto";
import { wantsDapl } from "../../mpi/dapl.js";
import { daplProvider, DAT_CONF } from "../../mpi/paths.js";
import { sh } from "../../text/shell.js";
import { type Check, checkNodes, foldChecks, skip } from "../check.js";
import type { Port } from "../nodes/ports.js";
import { type Sessions, type TestedCluster, type TestedNode, UNREACHABLE } from "../nodes/tested-cluster.js";
import { exchange, type Exchange, exchangeOutput } from "../pairs/exchange.js";
import { type Link, type LinkEnd, linksBetween, portKey } from "../pairs/links.js";
import { figureOf } from "../pairs/speed.js";
import type { LinkEvidence } from "../pairs/test-link.js";
import { type PairTool, repetitions, type Words } from "../pairs/tools.js";
import { describeEnd } from "../run-tool.js";

/** A send each way, an RDMA write and an RDMA read. */
const OPERATIONS = "client SR 256 server SR 256 client RW 65536 client RR 65536".split(" ");

const ID = "mpi.dapl";
import type { MpiChoice } from "./choose.js";

const APPLY_MPI = `Run provision apply --only mpi, which installs uDAPL and writes ${DAT_CONF}.`;

/** dapltest between two ports. */
export interface DaplEvidence extends Link {
  readonly transfer: Exchange;
}

/** Runs dapltest through each port's entry in dat.conf. Undefined where no stack has uDAPL set up. */
export async function gatherDapl(
  { reachable }: TestedCluster,
  choices: readonly MpiChoice[],
  allLinks: readonly LinkEvidence[],
  sessions: Sessions,
  onProgress: (text: string) => void,
): Promise<DaplEvidence[] | undefined> {
  const wanting = choices.filter(({ settings, onlyWarns }) => wantsDapl(settings) && !onlyWarns);
  if (wanting.length === 0) return undefined;
  const links = allLinks.filter(({ client, server }) =>
    wanting.some(({ nodes }) => !nodes || (nodes.has(client.node) && nodes.has(server.node))),
  );
  onProgress("uDAPL between pairs");
  const byName = new Map(reachable.map((testedNode) => [testedNode.name, testedNode]));
  const test = async (link: LinkEvidence): Promise<DaplEvidence> => {
    const [client, server] = [byName.get(link.client.node), byName.get(link.server.node)];
    if (!client || !server) throw new Error("a link has an end that is not under test");
    const tool = transferTest(link, client, server);
    const transfer = await exchange(sessions.of(client.name), sessions.of(server.name), tool);
    return { fabric: link.fabric, client: link.client, server: link.server, transfer };
  };
  const results: DaplEvidence[] = [];
  for (const round of coveringRounds(links)) results.push(...(await Promise.all(round.map(test))));
  return results;
}

/** Links that passed perftest and take in every port that has one, in rounds in which no node appears twice. */
export function coveringRounds(links: readonly LinkEvidence[]): LinkEvidence[][] {
  const working = links.filter((link) => figureOf(link, "bandwidth") !== undefined);
  const covered = new Set<string>();
  const rounds: { readonly links: LinkEvidence[]; readonly busy: Set<string> }[] = [];
  for (const leastNewPorts of [2, 1]) {
    for (const link of working) {
      const ends = [link.client, link.server];
      if (ends.filter((end) => !covered.has(portKey(end))).length < leastNewPorts) continue;
      let round = rounds.find(({ busy }) => ends.every(({ node }) => !busy.has(node)));
      if (!round) rounds.push((round = { links: [], busy: new Set() }));
      round.links.push(link);
      for (const end of ends) {
        covered.add(portKey(end));
        round.busy.add(end.node);
      }
    }
  }
  return rounds.map((round) => round.links);
}

/** A pair tool gets `-p PORT` last. dapltest wants `-n PORT`, before its list of operations. */
function dapltestOn(
  { node, ports }: TestedNode,
  end: LinkEnd,
  options: Words,
  operations: Words = [],
): Words {
  const port = ports.find(({ rail }) => rail?.device.name === end.device && rail.port.number === end.port);
  const provider = daplProvider(node.hcas.findIndex((hca) => hca === port?.hca));
  const script = sh`DAT_OVERRIDE=${DAT_CONF} exec dapltest ${options} -D ${provider} -n "$2" ${operations}`;
  return ["sh", "-c", script, "sh"];
}

function transferTest(link: LinkEvidence, client: TestedNode, server: TestedNode): PairTool {
  const planned = linksBetween(client, server).find(({ fabric }) => fabric.name === link.fabric);
  const host = link.server.address ?? planned?.detour ?? server.node.name;
  // A run of less than a millisecond prints no figures.
  const iterations = repetitions(figureOf(link, "bandwidth"), 10);
  return {
    name: "dapltest",
    server: dapltestOn(server, link.server, ["-T", "S"]),
    listening: "Service Point Ready",
    client: dapltestOn(client, link.client, ["-T", "T", "-s", host, "-i", iterations, "-V"], OPERATIONS),
    firstPort: randomInt(20_000, 30_000),
    seconds: 20,
    figure: readWritten,
  };
}

/** Megabytes of RDMA writes. After a failed transfer dapltest still exits with 0 and says "completed successfully". */
export function readWritten(output: string): number | undefined {
  const megabytes = Number(/^Total RDMA Write *: *([\d.]+) MB/m.exec(output)?.[1]);
  return megabytes > 0 ? megabytes : undefined;
}

export function judgeDapl(
  { reachable, unreachable }: TestedCluster,
  tests: readonly DaplEvidence[] | undefined,
): Check[] {
  if (!tests) return [];
  const covered = new Set(tests.flatMap(({ client, server }) => [client, server].map(portKey)));
  const isTested = (node: string, { rail }: Port): boolean =>
    rail !== undefined && covered.has(portKey({ node, device: rail.device.name, port: rail.port.number }));
  const untested = reachable.filter(({ name, ports }) => !ports.every((port) => isTested(name, port)));
  const lost = unreachable.map(({ node }) => node).filter(({ hcas }) => hcas.length > 0);
  return foldChecks([
    ...tests.map(judgeTransfer),
    ...checkNodes(ID, untested, () => skip("a port has no peer with which RDMA writes work")),
    ...checkNodes(ID, lost, () => skip(UNREACHABLE)),
  ]);
}

function judgeTransfer(test: DaplEvidence): Check {
  const { fabric, client, server, transfer } = test;
  const nodes = [...new Set([client.node, server.node])];
  if (transfer.figure !== undefined) {
    const summary = `dapltest sends, writes and reads through uDAPL on fabric ${fabric}`;
    return { id: ID, status: "pass", nodes, summary };
  }
  const failure = { id: ID, status: "fail", fix: APPLY_MPI, output: exchangeOutput(test, transfer) } as const;
  if (!transfer.client) {
    const summary = `the dapltest server did not start on ${server.device}:${server.port}`;
    return { ...failure, nodes: [server.node], summary };
  }
  const summary = `${portKey(client)} → ${portKey(server)}: dapltest ${describeEnd(transfer.client)}`;
  return { ...failure, nodes, summary };
}
