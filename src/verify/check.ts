import { groupBy } from "../text/groups.js";

/** The checks that send RDMA or MPI traffic. A cluster on which one of them was skipped is not proven. */
const TRAFFIC_CHECKS: readonly CheckId[] = [
  "rdma.cm",
  "rdma.bandwidth",
  "rdma.latency",
  "rdma.soak",
  "mpi.dapl",
  "mpi.job",
  "mpi.transport",
];

export type CheckId =
  | `node.${"reachable" | "versions"}`
  | `rdma.${"port" | "rate" | "pcie" | "cm" | "bandwidth" | "latency" | "coverage" | "errors" | "bond"}`
  | `rdma.${"bisection" | "all-rails" | "many-to-one" | "partition" | "soak"}`
  | `baseline.${"cables" | "ports"}`
  | "gpu.direct"
  | `ib.${"partitions" | "manager" | "links" | "uplinks" | "prefix" | "ibdiagnet" | "errors"}`
  | `ip.${"address" | "mode" | "mtu" | "names" | "path" | "child" | "child-path"}`
  | `user.${"ssh" | "memlock"}`
  | `slurm.${"allocation" | "launch"}`
  | `mpi.${"dapl" | "job" | "transport" | "speed" | "rails" | "cleanup"}`;

export type SkipReason = "tool-missing";

type CheckStatus = "pass" | "warn" | "fail" | "skip";

/** What is wrong, where a check can fail in ways that have different causes. */
export type CheckFault =
  | "no-master"
  | "manager-on-other-port"
  | "slow-host-cable"
  | "slow-traffic"
  | "damaged-on-host-cable"
  | "damaged-between-switches"
  | "damaged-on-the-way"
  | "lost-packets"
  | "history-of-errors"
  | "lost-cable"
  | "slower-cable"
  | "moved-cable"
  | "slower-port"
  | "other-mpi"
  | "wrong-membership"
  | "limited-member"
  | "wrong-default-key"
  | "limited-default-key";

export interface CableName {
  /** Both ends, by description and port. */
  readonly name: string;
  /** Each as "GUID:port". */
  readonly ends: readonly string[];
}

export interface Check {
  readonly id: CheckId;
  readonly status: CheckStatus;
  readonly nodes: readonly string[];
  /** What was seen beside what was expected, or why the check did not run. */
  readonly summary: string;
  readonly fix?: string;
  /** The tool's own words. */
  readonly output?: string;
  readonly fault?: CheckFault;
  /** The cables at fault. */
  readonly cables?: readonly CableName[];
  /** The GUID of the switch at fault. */
  readonly switch?: string;
  /** The node whose being off or unplugged explains it. */
  readonly dueTo?: string;
  /** Why it was skipped, for the doctor. Unlike the other fields, it is not part of the JSON. */
  readonly reason?: SkipReason;
}

/** A check before it is given its id and its nodes. */
export type Verdict = Omit<Check, "id" | "nodes">;

export type NodesVerdict = Omit<Check, "id">;

export interface Problem {
  readonly summary: string;
  readonly fix?: string;
}

export const pass = (summary: string): Verdict => ({ status: "pass", summary });
export const warn = (summary: string, fix?: string): Verdict => ({ status: "warn", summary, fix });
export const fail = (summary: string, fix?: string): Verdict => ({ status: "fail", summary, fix });
export const skip = (summary: string, fix?: string): Verdict => ({ status: "skip", summary, fix });

/** One check for each verdict on each node. */
export function checkNodes<Node extends { readonly name: string }>(
  id: CheckId,
  nodes: readonly Node[],
  judge: (node: Node) => Verdict | readonly Verdict[],
): Check[] {
  return nodes.flatMap((node) =>
    [judge(node)].flat().map((verdict) => ({ id, nodes: [node.name], ...verdict })),
  );
}

export function isAcceptable({ id, status }: Check): boolean {
  return status !== "fail" && !(status === "skip" && TRAFFIC_CHECKS.includes(id));
}

/** Makes one check of those that say the same, and puts those of one id together. The first one's output stands for all. */
export function foldChecks(checks: readonly Check[]): Check[] {
  const alike = groupBy(checks, ({ id, status, summary, fix }) => [id, status, summary, fix]);
  const folded = alike.map((same) => ({
    ...same[0],
    nodes: [...new Set(same.flatMap(({ nodes }) => nodes))],
    ...(same[0].cables && { cables: same.flatMap(({ cables = [] }) => cables) }),
  }));
  return groupBy(folded, ({ id }) => id).flat();
}

/** The checks as `--json` prints them. */
export function checksForJson(checks: readonly Check[]): Check[] {
  return checks.map((check) => ({ ...check, reason: undefined }));
}
