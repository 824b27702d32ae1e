import type { Check, CheckId } from "../verify/check.js";

/** What a node needs in order to run a job. A fault takes some of these away. */
export type Ability =
  | "node"
  | "device"
  | "access"
  | "ip"
  | "partition"
  | "speed"
  | "names"
  | "tcp"
  | "verbs"
  | "cm"
  | "ssh"
  | "mpi";

/** What cannot work without each ability. */
const DEPENDENTS: Readonly<Record<Ability, readonly Ability[]>> = {
  node: ["device", "ip", "names"],
  device: ["access", "verbs", "cm", "partition"],
  access: ["mpi"],
  ip: ["tcp", "verbs", "cm", "ssh", "partition"],
  partition: [],
  speed: [],
  names: ["ssh"],
  tcp: ["mpi"],
  verbs: ["mpi", "speed"],
  cm: [],
  ssh: ["mpi"],
  mpi: [],
};

const TESTED: Readonly<Record<CheckId, Ability | undefined>> = {
  "node.reachable": "node",
  "rdma.port": "device",
  "ip.address": "ip",
  "ip.path": "ip",
  "ip.child": "partition",
  "ip.child-path": "partition",
  "ip.mode": "verbs",
  "ip.mtu": "verbs",
  "ip.names": "names",
  "user.ssh": "ssh",
  "slurm.launch": "mpi",
  "user.memlock": "access",
  "rdma.cm": "cm",
  "rdma.bandwidth": "verbs",
  "rdma.latency": "verbs",
  "rdma.bisection": "speed",
  "rdma.all-rails": "speed",
  "rdma.many-to-one": "speed",
  "rdma.soak": "verbs",
  "rdma.partition": "partition",
  "mpi.speed": "speed",
  "mpi.dapl": "mpi",
  "mpi.job": "mpi",
  "mpi.transport": "mpi",
  "mpi.rails": "mpi",
  "mpi.cleanup": "mpi",
  // These name a fault of their own, such as a slow link, and each failure has a rule.
  "node.versions": undefined,
  "rdma.rate": undefined,
  "rdma.pcie": undefined,
  "rdma.errors": undefined,
  "rdma.coverage": undefined,
  "rdma.bond": undefined,
  "gpu.direct": undefined,
  "baseline.cables": undefined,
  "baseline.ports": undefined,
  "ib.uplinks": undefined,
  "ib.prefix": undefined,
  "ib.partitions": undefined,
  "ib.manager": undefined,
  "ib.links": undefined,
  "ib.ibdiagnet": undefined,
  "ib.errors": undefined,
  "slurm.allocation": undefined,
};

/** The abilities themselves, and all that depend on them. */
export function consequencesOf(abilities: readonly Ability[]): Ability[] {
  return [...new Set(abilities.flatMap((ability) => [ability, ...consequencesOf(DEPENDENTS[ability])]))];
}

export function abilityTested({ id, fault }: Pick<Check, "id" | "fault">): Ability | undefined {
  return fault === "slow-traffic" ? "speed" : TESTED[id];
}
