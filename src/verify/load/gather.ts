// Traffic that covers a fabric of cards as a whole, after each pair has worked by itself.

import { FULL_MEMBER } from "../../facts/network.js";
import type { Partition } from "../../model/cluster.js";
import { congestionCounters, type Counters } from "../../facts/counters.js";
import type { Sessions, TestedCluster, TestedNode } from "../nodes/tested-cluster.js";
import { usablePorts } from "../pairs/links.js";
import { bandwidthTest, loadTest } from "../pairs/tools.js";
import {
  type PlannedStream,
  ringOf,
  runStreams,
  type SoundFabric,
  type Stream,
  streamsBetween,
} from "./streams.js";

/** perftest measures the middle half, so streams that start a second apart still overlap there. */
const LOAD_SECONDS = 4;
const MOST_SENDERS = 8;
const MOST_PARTITION_PAIRS = 16;

export interface LoadEvidence {
  /** Each node sends to one in the other half of the fabric, and to the next rail there. */
  readonly across: readonly Stream[];
  /** All rails at once, between neighbours. Empty where no node has several. */
  readonly allRails: readonly Stream[];
  /** On each fabric of three nodes or more. */
  readonly manyToOne: readonly Stream[];
  /** By the counter's name: its growth on all RoCE nodes of `manyToOne` together. */
  readonly congestion: Readonly<Record<string, number>>;
  readonly partitions: readonly (Stream & { readonly partition: string })[];
}

export async function loadFabrics(
  tested: TestedCluster,
  all: readonly SoundFabric[],
  sessions: Sessions,
  onProgress: (text: string) => void,
): Promise<LoadEvidence | undefined> {
  // Soft-RoCE's figures only measure the CPU.
  const fabrics = all.filter(({ fabric }) => fabric.type !== "soft-roce");
  if (fabrics.length === 0) return undefined;
  const load = (text: string, streams: readonly PlannedStream[]): Promise<Stream[]> => {
    if (streams.length > 0) onProgress(text);
    return runStreams(streams, (planned, host) => loadTest(planned, host, LOAD_SECONDS), sessions);
  };
  const across = await load(
    "RDMA between the halves of the fabric",
    fabrics.flatMap((one) => ringOf(one, Math.floor(one.members.length / 2), 1)),
  );
  const hasRails = fabrics.some(({ members }) => members.some((node) => usablePorts(node).length > 1));
  const allRails = await load(
    "RDMA on all rails at once",
    hasRails ? fabrics.flatMap((one) => ringOf(one, 1, 0)) : [],
  );

  const toOne = fabrics.flatMap(manyToOneOf);
  const onRoce = new Set(
    toOne.flatMap(({ fabric, link }) => (fabric.type === "roce" ? [link.client.node, link.server.node] : [])),
  );
  const readCongestion = (): Promise<(Counters | undefined)[]> =>
    Promise.all(
      tested.reachable
        .filter(({ name }) => onRoce.has(name))
        .map(
          async ({ node }) =>
            (await sessions.read(tested.cluster, node, { congestionCounters }))?.congestionCounters,
        ),
    );
  const before = await readCongestion();
  const manyToOne = await load("RDMA from many nodes to one", toOne);
  const congestion = growthByName(before, await readCongestion());

  const inPartitions = fabrics.flatMap((one) =>
    one.fabric.partitions.flatMap((partition) => partitionStreams(one, partition)),
  );
  if (inPartitions.length > 0) onProgress("RDMA in each partition");
  const results = await runStreams(inPartitions, bandwidthTest, sessions);
  const partitions = results.map((stream, at) => ({
    ...stream,
    partition: inPartitions[at]?.partition ?? "",
  }));
  return { across, allRails, manyToOne, congestion, partitions };
}

function manyToOneOf({ fabric, members: [receiver, ...others] }: SoundFabric): PlannedStream[] {
  if (!receiver || others.length < 2) return [];
  return others
    .slice(-MOST_SENDERS)
    .flatMap((sender) => streamsBetween(fabric, sender, receiver).slice(0, 1));
}

/** Some members each write to a full member, with the partition's own key. */
function partitionStreams(
  { fabric, members }: SoundFabric,
  { name, pkey, full, limited }: Partition,
): (PlannedStream & { partition: string })[] {
  const [fullNames, limitedNames] = [new Set(full), new Set(limited)];
  const servers = members.filter((node) => fullNames.has(node.name));
  const clients = members.filter((node) => fullNames.has(node.name) || limitedNames.has(node.name));
  const stride = Math.ceil(clients.length / MOST_PARTITION_PAIRS);
  const indexOf = ({ ports }: TestedNode, device: string, port: number): number | undefined =>
    ports
      .find(({ rail }) => rail?.device.name === device && rail.port.number === port)
      ?.rail?.port.pkeys.find((entry) => (entry.pkey & ~FULL_MEMBER) === pkey)?.index;
  return clients
    .filter((_, at) => at % stride === 0)
    .flatMap((client, at) => {
      const others = servers.filter((server) => server !== client);
      const server = others[at % others.length];
      const [planned] = server ? streamsBetween(fabric, client, server) : [];
      if (!server || !planned) return [];
      const { client: near, server: far } = planned.link;
      const [from, to] = [indexOf(client, near.device, near.port), indexOf(server, far.device, far.port)];
      // ib.partitions reports a key that is missing.
      if (from === undefined || to === undefined) return [];
      const link = {
        ...planned.link,
        client: { ...near, pkeyIndex: from },
        server: { ...far, pkeyIndex: to },
      };
      return { ...planned, link, partition: name };
    });
}

function growthByName(
  before: readonly (Counters | undefined)[],
  after: readonly (Counters | undefined)[],
): Record<string, number> {
  const growth: Record<string, number> = {};
  for (const [at, counters] of after.entries()) {
    for (const [path, value] of Object.entries(counters ?? {})) {
      const name = path.replace(/.*\//, "");
      growth[name] =
        (growth[name] ?? 0) + Math.max(0, Number(BigInt(value) - BigInt(before[at]?.[path] ?? value)));
    }
  }
  return growth;
}
