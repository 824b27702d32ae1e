import { carriesMpi, launchName } from "../../model/cluster.js";
import { hostfileLine, parseHostfile } from "../../mpi/hostfiles.js";
import { hostfilePath } from "../../mpi/paths.js";
import { stackNamed } from "../../mpi/stacks.js";
import type { Allocation } from "../../slurm/allocation.js";
import { type SlurmStart, slurmStartOf } from "../../slurm/start-job.js";
import { isTooLittle, loginObstacle, type LoginEvidence } from "../access/ssh.js";
import { verbsObstacle } from "../nodes/ports.js";
import { hasSlots, UNREACHABLE, type TestedCluster } from "../nodes/tested-cluster.js";
import { figureOf } from "../pairs/speed.js";
import { isBroken, type LinkEvidence } from "../pairs/test-link.js";
import type { Skipped, ToolRun } from "../run-tool.js";
import { FROM_PATH, isOurs, type MpiAccess, throughOurModule } from "./access.js";

const NO_USER = {
  skipped: "the inventory names no job user",
  fix: "Add users: [NAME] to the inventory. A job run as root would prove nothing about a user's limits and keys.",
};

/** Two ranks on a node test shared memory too. */
export const RANKS_PER_NODE = 2;

/** What decides which nodes can take part in a job. */
export interface EarlierEvidence {
  readonly logins: readonly LoginEvidence[];
  /** Present under Slurm. */
  readonly allocation?: Allocation;
  readonly links: readonly LinkEvidence[];
}

/** How a user starts a job. Nothing in it assumes that we set the cluster up. */
export interface Launch extends MpiAccess {
  /** Picks the launcher's syntax and the way to read the library's log. */
  readonly stack: string;
  readonly user: string;

  /** Absent where the cluster has none of ours, and the job gets one of its own. */
  readonly hostfile?: string;
  /** Present in an allocation, where `hosts` has Slurm's names. */
  readonly slurm?: SlurmStart;
  /** The least that perftest measured between the hosts. A slow path gets longer time limits. */
  readonly slowestGbps?: number;
  /** The job is launched from the first. `name` is what the hostfile calls the node. */
  readonly hosts: readonly { readonly node: string; readonly name: string }[];
}

export interface MpiPlan {
  readonly stack: string;
  /** Present where the inventory has several of the stack. */
  readonly version?: string;
  readonly access?: MpiAccess;
  /** The job user gets another MPI, so this one fails no check. */
  readonly onlyWarns?: boolean;
  /** Nodes with slots that took no part. */
  readonly leftOut: readonly ({ readonly node: string } & Skipped)[];
  /** Absent when no node could take part. */
  readonly launch?: Launch;
}

/** What kept the launcher from being called. */
export interface MpiObstacle {
  readonly stage: "hostfile" | "setup" | "compile" | "copy";
  readonly nodes: readonly string[];
  readonly problem: string;
  readonly output?: string;
}

export interface Placement {
  readonly ranks: number;
  /** The lines of the nodes that take part, with a slot for each rank. Absent when the file itself will do. */
  readonly excerpt?: string;
}

type Pair = readonly [string, string];

/** The job as the inventory's first user would start it, on the nodes that passed the earlier checks. */
export function planJob(
  tested: TestedCluster,
  { logins, links, allocation }: EarlierEvidence,
  stack: string,
  version?: string,
  access: MpiAccess = isOurs(tested, "modules") ? throughOurModule(stack, version) : FROM_PATH,
): MpiPlan {
  const [user] = tested.cluster.users;
  const leftOut = new Map<string, Skipped>();
  const leave = (node: string, skipped: string | undefined): void => {
    if (skipped !== undefined && !leftOut.has(node)) leftOut.set(node, { skipped });
  };
  const candidates = tested.reachable.filter(hasSlots);
  const remaining = (): string[] =>
    candidates.map(({ node }) => node.name).filter((name) => !leftOut.has(name));

  for (const { node } of tested.unreachable.filter(hasSlots)) leave(node.name, UNREACHABLE);
  for (const testedNode of candidates) {
    if (user === undefined) leftOut.set(testedNode.name, NO_USER);
    else if (testedNode.isBarred)
      leave(testedNode.name, "the node is not in our allocation, and may run other people's jobs");
    else
      leave(
        testedNode.name,
        testedNode.ports.filter(carriesMpi).map(verbsObstacle).find(Boolean) ??
          loginObstacle(testedNode, user),
      );
  }
  for (const name of allocation ? remaining() : []) {
    const task = allocation?.tasks.find(({ node }) => node === name);
    if (task?.memlock === undefined) leave(name, "Slurm started no task of ours on the node");
    else if (isTooLittle(task.memlock)) leave(name, "the job user may lock too little memory");
  }
  for (const { to, memlock } of logins) {
    if (memlock !== undefined && isTooLittle(memlock)) leave(to, "the job user may lock too little memory");
  }
  const mpiFabrics = new Set(
    candidates.flatMap(({ ports }) => ports.filter(carriesMpi).map(({ fabric }) => fabric.name)),
  );
  const mpiLinks = links.filter(({ fabric }) => mpiFabrics.has(fabric));
  const noRdma = mpiLinks.filter(isBroken).map(({ client, server }): Pair => [client.node, server.node]);
  for (const node of nodesToLeaveOut(remaining(), noRdma)) leave(node, "RDMA to or from the node failed");
  const noSsh = logins
    .filter(({ memlock, from, to }) => memlock === undefined && from !== to)
    .map(({ from, to }): Pair => [from, to]);
  for (const node of nodesToLeaveOut(remaining(), noSsh))
    leave(node, "the job user's ssh to or from the node does not work");

  const slurmNames = new Map(allocation?.tasks.map(({ node, name }) => [node, name]));
  const hosts = candidates
    .filter(({ node }) => !leftOut.has(node.name))
    .map(({ node }) => ({ node: node.name, name: slurmNames.get(node.name) ?? launchName(node) }));
  const evidence = {
    stack,
    version,
    access,
    leftOut: [...leftOut].map(([node, reason]) => ({ node, ...reason })),
  };
  if (user === undefined || hosts.length === 0) return evidence;
  const hostfile = isOurs(tested, "hostfiles") ? hostfilePath(stackNamed(stack).hostfile) : undefined;
  const slowestGbps = mpiLinks
    .filter(({ client, server }) => !leftOut.has(client.node) && !leftOut.has(server.node))
    .flatMap((link) => figureOf(link, "bandwidth") ?? [])
    .sort((a, b) => a - b)[0];
  const slurm = slurmStartOf(tested.cluster, allocation, hosts[0]?.node, stackNamed(stack), access);
  return { ...evidence, launch: { ...access, stack, user, hostfile, hosts, slurm, slowestGbps } };
}

/** Few nodes without which no failed pair is left: the node with the most failures goes first, the later one on a tie. */
export function nodesToLeaveOut(nodes: readonly string[], failed: readonly Pair[]): string[] {
  const peers = new Map(nodes.map((node) => [node, new Set<string>()]));
  for (const [one, other] of failed.filter((pair) => pair.every((node) => peers.has(node)))) {
    peers.get(one)?.add(other);
    peers.get(other)?.add(one);
  }
  const removed: string[] = [];
  for (;;) {
    const most = Math.max(0, ...[...peers.values()].map(({ size }) => size));
    const worst = [...peers].findLast(([, { size }]) => size === most)?.[0];
    if (most === 0 || worst === undefined) return removed;
    removed.push(worst);
    peers.delete(worst);
    for (const others of peers.values()) others.delete(worst);
  }
}

export function ownHostfile({ stack, hosts }: Launch, ranksPerNode: number): Placement {
  const lines = hosts.map(({ name }) => `${hostfileLine(stackNamed(stack).hostfile, name, ranksPerNode)}\n`);
  return { ranks: hosts.length * ranksPerNode, excerpt: lines.join("") };
}

/** `read` is the launching node's `cat` of the hostfile. */
export function placeRanks(launch: Launch, read: ToolRun): Placement | MpiObstacle {
  const nodes = launch.hosts.slice(0, 1).map(({ node }) => node);
  if (read.status !== 0) {
    return { stage: "hostfile", nodes, problem: `${launch.hostfile} cannot be read`, output: read.output };
  }
  const { hostfile: syntax, launcher } = stackNamed(launch.stack);
  const lines = parseHostfile(syntax, read.output);
  const placed = new Map(launch.hosts.map(({ name }) => [name, 0]));
  const shares = lines.map((line) => {
    const earlier = placed.get(line.name);
    if (earlier === undefined) return { line, ranks: 0 };
    const ranks = Math.min(line.slots, RANKS_PER_NODE - earlier);
    placed.set(line.name, earlier + ranks);
    return { line, ranks };
  });

  const absent = launch.hosts.filter(({ name }) => placed.get(name) === 0);
  if (absent.length > 0) {
    const problem = `${launch.hostfile} on ${nodes.join()} has no slots for the node`;
    return { stage: "hostfile", nodes: absent.map(({ node }) => node), problem };
  }
  const fits = shares.every(({ line, ranks }) =>
    launcher.spreads ? placed.has(line.name) : ranks === line.slots,
  );
  const excerpt = shares.flatMap(({ line, ranks }) => (ranks > 0 ? `${line.withSlots(ranks)}\n` : []));
  return {
    ranks: shares.reduce((sum, { ranks }) => sum + ranks, 0),
    excerpt: fits ? undefined : excerpt.join(""),
  };
}
