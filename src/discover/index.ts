import { homedir } from "node:os";
import { resolve } from "node:path";
import { gather } from "../facts/gather.js";
import { parseInventory } from "../inventory/load.js";
import type { Cluster, ClusterNode } from "../model/cluster.js";
import { ProvisionError, toFailure, UsageError, type Failure } from "../model/errors.js";
import type { Connector, Session } from "../model/session.js";

import { discoveryScope, discoveryFacts, namesOf, type NameTable, type DiscoveredNode } from "./facts.js";
import { describeCluster, type Description, type HostList, type Login } from "./inventory.js";
import { mpiPrefixes } from "./mpi-prefixes.js";
import { addressOf, sortPorts } from "./ports.js";

interface DiscoverOptions extends HostList {
  readonly name: string;
  readonly ssh: Login;
  readonly users: readonly string[];
  /** Slurm's, where the hosts were taken from one. */
  readonly partition?: string;
  /** Where to look for MPI, besides the usual places. */
  readonly mpiPrefixes: readonly string[];
  readonly connector: Connector;
  readonly onProgress: (text: string) => void;
}

export interface Discovery extends Description {
  readonly cluster: Cluster;
  /** By node. */
  readonly failures: Readonly<Record<string, Failure>>;
}

/** Enough for a majority against one wrong hosts file. */
const NODES_ASKED_FOR_NAMES = 3;

/** Reads the hosts, and changes nothing on them. */
export async function discover(options: DiscoverOptions): Promise<Discovery> {
  const { name, remarks, users, connector, onProgress } = options;
  const ssh = withAbsolutePaths(options.ssh) ?? {};
  const hosts = options.hosts.map((host) => ({ ...host, ssh: withAbsolutePaths(host.ssh) }));
  const nodes = Object.fromEntries(hosts.map((host) => [host.name, { slots: host.slots, ssh: host.ssh }]));
  const seed = clusterOf(JSON.stringify({ version: 1, name, ssh, users, nodes }), UsageError, "bad argument");
  const scope = discoveryScope();
  const facts = { ...discoveryFacts, mpiPrefixes: mpiPrefixes(options.mpiPrefixes) };
  const sessions = new Map<string, Session>();
  const failures = new Map<string, Failure>();

  const visit = async (node: ClusterNode): Promise<DiscoveredNode[]> => {
    try {
      const session = await connector.connect(node);
      sessions.set(node.name, session);
      return [
        { name: node.name, facts: await gather(session, facts, scope), sshAddress: session.nodeAddress },
      ];
    } catch (error) {
      if (!(error instanceof ProvisionError)) throw error;
      failures.set(node.name, toFailure(error));
      return [];
    }
  };
  const askForNames = async (discovered: readonly DiscoveredNode[]): Promise<NameTable[]> => {
    const names = namesOf(sortPorts(discovered).candidates.flatMap((one) => addressOf(one) ?? []));
    const asked = discovered.slice(0, NODES_ASKED_FOR_NAMES).flatMap((one) => sessions.get(one.name) ?? []);
    const answers = await Promise.allSettled(asked.map((session) => gather(session, { names }, scope)));
    return answers.flatMap((answer) => (answer.status === "fulfilled" ? [answer.value.names] : []));
  };

  try {
    onProgress("looking for cards, addresses, managers and MPI");
    const discovered = (await Promise.all(seed.nodes.map(visit))).flat();
    const description = describeCluster({
      partition: options.partition,
      name,
      ssh,
      users,
      hosts,
      remarks,
      discovered,
      nameTables: await askForNames(discovered),
    });
    const cluster = clusterOf(
      description.text,
      ProvisionError,
      "what the nodes show does not fit an inventory",
    );
    return { ...description, cluster, failures: Object.fromEntries(failures) };
  } finally {
    await Promise.allSettled([...sessions.values()].map((session) => session.close()));
  }
}

/** The inventory may be saved anywhere. Undefined when no key is given. */
function withAbsolutePaths(ssh: Login = {}): Login | undefined {
  const absolute = (path: string | number | undefined): string | undefined =>
    typeof path !== "string" ? undefined : path.startsWith("~/") ? path : resolve(path);
  const given = Object.entries({ ...ssh, key: absolute(ssh.key), config: absolute(ssh.config) }).filter(
    ([, value]) => value !== undefined,
  );
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

function clusterOf(text: string, ErrorType: typeof ProvisionError, heading: string): Cluster {
  const result = parseInventory(text, { directory: process.cwd(), home: homedir() });
  if (result.ok) return result.cluster;
  const [first] = result.errors;
  throw new ErrorType(`${heading}: ${first?.message}`, first?.fix);
}

/**
 * Whoever names hosts for a test expects them to reach each other. A node that shares no fabric with the
 * others is put on the first, where it fails the tests, and does not pass by being left out. Nor does a lost port.
 */
export function expectAllOnFabric(cluster: Cluster, lostPorts: Description["lostPorts"] = []): Cluster {
  const [main] = cluster.fabrics;
  if (!main) return cluster;
  const fabricsOf = ({ hcas }: ClusterNode): string[] => hcas.map(({ fabric }) => fabric);
  const shared = new Set(cluster.nodes.map(fabricsOf).flatMap((own) => (own.includes(main.name) ? own : [])));
  const nodes = cluster.nodes.map((node) => {
    const lacking = fabricsOf(node).some((fabric) => shared.has(fabric))
      ? lostPorts.flatMap(({ node: owner, ...port }) => (owner === node.name ? port : []))
      : [{ fabric: main.name }];
    const hcas = lacking.map((port, at) => ({
      ...port,
      name: at === 0 ? node.name : `${node.name}-${at}`,
      partitions: [],
    }));
    return { ...node, hcas: [...node.hcas, ...hcas] };
  });
  // A rate that was only seen must not accept links that all run below what they support.
  return { ...cluster, nodes, fabrics: cluster.fabrics.map((fabric) => ({ ...fabric, rate: undefined })) };
}
