// Which nodes verify asks Slurm for, and which it leaves alone.

import type { SlurmSettings } from "../model/cluster.js";
import { groupBy } from "../text/groups.js";
import type { Problem } from "../verify/check.js";
import { hasSlots, type TestedCluster, type TestedNode } from "../verify/nodes/tested-cluster.js";
import {
  isOutOfService,
  isPlanned,
  isPoweredDown,
  isReserved,
  isResponding,
  nodeFinder,
  runsJobs,
  type SlurmNode,
} from "./nodes.js";
import type { SlurmRules } from "./partitions.js";

/** A node that is in no allocation of ours. */
export interface Unallocated extends Problem {
  readonly node: string;
  /** It may run other people's jobs, and gets no test traffic. */
  readonly isBarred: boolean;
  /** That is the ordinary life of a cluster, and no fault. */
  readonly isOrdinary: boolean;
}

/** One allocation to ask for. No job spans two partitions. */
export interface Request {
  readonly partition: string;
  /** Slurm's names, by node. */
  readonly names: ReadonlyMap<string, string>;
}

type Obstacle = Omit<Unallocated, "node">;

export function planRequests(
  { reachable, unreachable }: TestedCluster,
  listed: readonly SlurmNode[],
  rules: SlurmRules,
  settings: SlurmSettings,
): { readonly requests: Request[]; readonly unallocated: Unallocated[] } {
  const find = nodeFinder(listed);
  const wanted = new Map<string, SlurmNode>();
  const unallocated: Unallocated[] = [];
  for (const testedNode of reachable) {
    const { name, facts } = testedNode;
    const known = find(name, facts.system.hostname);
    const obstacle = known
      ? obstacleOf(known, testedNode, rules, settings)
      : whyUnknown(testedNode, settings);
    if (obstacle) unallocated.push({ node: name, ...obstacle });
    else if (known) wanted.set(name, known);
  }
  for (const { node } of unreachable) {
    const known = find(node.name, node.name);
    if (known && isPoweredDown(known)) unallocated.push({ node: node.name, ...poweredDown(known) });
  }
  return { requests: byPartition(wanted, rules, settings), unallocated };
}

/** A node without slots that Slurm does not know needs no allocation. */
function whyUnknown(testedNode: TestedNode, { isNoticed }: SlurmSettings): Obstacle | undefined {
  const { runsSlurmd, runsJob } = testedNode.facts.slurmOnNode;
  if (!hasSlots(testedNode) && !runsJob) return undefined;
  return {
    summary: "no partition of Slurm has the node",
    fix: "Add it to a partition, or give it slots: 0 in the inventory.",
    isBarred: runsJob || runsSlurmd,
    isOrdinary: Boolean(isNoticed) && !runsSlurmd,
  };
}

function poweredDown({ state }: SlurmNode): Obstacle {
  return {
    summary: `Slurm is saving power on the node (${state})`,
    fix: "To test it, wake it with scontrol update NodeName=NAME State=POWER_UP.",
    isBarred: true,
    isOrdinary: true,
  };
}

function obstacleOf(
  node: SlurmNode,
  { facts }: TestedNode,
  { partitions, reserved }: SlurmRules,
  settings: SlurmSettings,
): Obstacle | undefined {
  const { partition, reservation, isNoticed } = settings;
  const isBusy = runsJobs(node) || facts.slurmOnNode.runsJob;
  const leftAlone = { isBarred: true, isOrdinary: true };
  if (isOutOfService(node) || !isResponding(node)) {
    return {
      summary: `Slurm has the node ${node.state}${node.reason === undefined ? "" : ` (${node.reason})`}`,
      fix: "Check that slurmd runs there, and resume the node: scontrol update NodeName=NAME State=RESUME.",
      isBarred: isBusy,
      isOrdinary: false,
    };
  }
  if (isPoweredDown(node)) return poweredDown(node);
  if (isReserved(node) && reservation === undefined) {
    const fix = "To test it, name the reservation: --salloc=--reservation=NAME.";
    return { summary: `the node is in a reservation (${node.state})`, fix, ...leftAlone };
  }
  if (reserved.size > 0 && !reserved.has(node.name)) {
    const fix = "Test it in another run, without the reservation.";
    return { summary: `the node is not in reservation ${reservation}`, fix, ...leftAlone };
  }
  if (partition !== undefined && !partitionsOf(node).includes(partition)) {
    return {
      summary: `the node is in ${node.partitions.join(", ")}, and not in partition ${partition}`,
      fix: "Name a partition that has these nodes, or none.",
      isBarred: true,
      isOrdinary: Boolean(isNoticed),
    };
  }
  const shared = partitionsOf(node).find((name) => partitions.get(name)?.sharesNodes);
  if (isBusy && shared !== undefined) {
    const summary = `the node runs someone's job, and partition ${shared} would let ours run beside it`;
    return { summary, fix: "Test it when it is idle.", ...leftAlone };
  }
  if (!isNoticed || !(isBusy || isPlanned(node))) return undefined;
  return {
    summary: isBusy ? "the node runs someone's job" : "Slurm holds the node for a job that is waiting",
    fix: "Test it when it is idle. With slurm: {} in an inventory, the tests wait for that.",
    ...leftAlone,
  };
}

function partitionsOf({ partitions }: SlurmNode): string[] {
  return partitions.map((name) => name.replace(/\*$/, ""));
}

/** Of those that can run the job: the default one, or else the one that has most of the nodes. */
function bestPartition(nodes: readonly SlurmNode[], { partitions }: SlurmRules): string {
  const offers = groupBy(
    nodes.flatMap((node) => node.partitions),
    (listed) => listed,
  ).map(({ 0: listed, length }) => {
    const name = listed.replace(/\*$/, "");
    const { isUp = true, mostNodes = Infinity } = partitions.get(name) ?? {};
    return {
      name,
      length,
      isUsable: Number(isUp && length <= mostNodes),
      isDefault: Number(name !== listed),
    };
  });
  offers.sort((a, b) => b.isUsable - a.isUsable || b.isDefault - a.isDefault || b.length - a.length);
  return offers[0]?.name ?? "";
}

function byPartition(
  wanted: ReadonlyMap<string, SlurmNode>,
  rules: SlurmRules,
  settings: SlurmSettings,
): Request[] {
  const requests: Request[] = [];
  let left = [...wanted];
  while (left.length > 0) {
    const partition =
      settings.partition ??
      bestPartition(
        left.map(([, node]) => node),
        rules,
      );
    const members = left.filter(([, node]) => partitionsOf(node).includes(partition));
    const names = new Map(members.map(([name, node]) => [name, node.name]));
    requests.push({ partition, names });
    left = left.filter(([name]) => !names.has(name));
  }
  return requests;
}
