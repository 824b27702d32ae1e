// Which nodes verify asks Slurm for, and which it leaves alone.

import type { SlurmSettings } from "../model/cluster.js";
import { commonest } from "../text/groups.js";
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
  settings: SlurmSettings,
): { readonly requests: Request[]; readonly unallocated: Unallocated[] } {
  const find = nodeFinder(listed);
  const wanted = new Map<string, SlurmNode>();
  const unallocated: Unallocated[] = [];
  for (const testedNode of reachable) {
    const { name, facts } = testedNode;
    const known = find(name, facts.system.hostname);
    const obstacle = known ? obstacleOf(known, testedNode, settings) : whyUnknown(testedNode, settings);
    if (obstacle) unallocated.push({ node: name, ...obstacle });
    else if (known) wanted.set(name, known);
  }
  for (const { node } of unreachable) {
    const known = find(node.name, node.name);
    if (known && isPoweredDown(known)) unallocated.push({ node: node.name, ...poweredDown(known) });
  }
  return { requests: byPartition(wanted, settings), unallocated };
}

/** A node without slots that Slurm does not know needs no allocation. */
function whyUnknown(testedNode: TestedNode, { isNoticed }: SlurmSettings): Obstacle | undefined {
  const { runsSlurmd, runsJob } = testedNode.facts.slurmOnNode;
  if (!hasSlots(testedNode) && !runsJob) return undefined;
  return {
    summary: "no partition of Slurm has the node",
    fix: "Add it to a partition, or give it slots: 0 in the inventory.",
    isBarred: runsJob,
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

function obstacleOf(node: SlurmNode, { facts }: TestedNode, settings: SlurmSettings): Obstacle | undefined {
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
  if (partition !== undefined && !partitionsOf(node).includes(partition)) {
    return {
      summary: `the node is in ${node.partitions.join(", ")}, and not in partition ${partition}`,
      fix: "Name a partition that has these nodes, or none.",
      isBarred: isBusy,
      isOrdinary: Boolean(isNoticed),
    };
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

/** The inventory's partition, or else the default one and then those that have most of the remaining nodes. */
function byPartition(wanted: ReadonlyMap<string, SlurmNode>, settings: SlurmSettings): Request[] {
  const requests: Request[] = [];
  let left = [...wanted];
  while (left.length > 0) {
    const all = left.flatMap(([, node]) => node.partitions);
    const partition =
      settings.partition ??
      (all.find((name) => name.endsWith("*")) ?? commonest(all) ?? "").replace(/\*$/, "");
    const members = left.filter(([, node]) => partitionsOf(node).includes(partition));
    const names = new Map(members.map(([name, node]) => [name, node.name]));
    requests.push({ partition, names });
    left = left.filter(([name]) => !names.has(name));
  }
  return requests;
}
