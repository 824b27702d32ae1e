import type { Rail } from "../facts/rails.js";
import { carriesMpi, type Fabric, fabricOf, type Scope, trafficClass } from "../model/cluster.js";
import { prefixLength } from "../text/ipv4.js";
import { portList } from "./devices.js";
import type { Lane, TransportLog } from "./launcher.js";
import type { NodeVariables, Variables } from "./stack.js";

/** UCX stripes a large message over this many rails unless it is told otherwise. */
const DEFAULT_RAILS = 2;

/** The one value that all have, for a setting that a library takes once for all its ports. */
export function common<Value>(values: readonly Value[]): Value | undefined {
  return new Set(values).size === 1 ? values[0] : undefined;
}

export function hasSoftRoce({ cluster }: Scope): boolean {
  return cluster.fabrics.some(({ type }) => type === "soft-roce");
}

export function ucxJobVariables(scope: Scope, softRoceTransport: "rc" | "ud" = "rc"): Variables {
  const soft = hasSoftRoce(scope);
  return {
    // Naming only what is forbidden leaves DC and the GPU transports available.
    UCX_TLS: soft ? `${softRoceTransport},sm,self` : "^tcp",
    // With this check on, UCX drops every datagram that arrives over rxe.
    UCX_UD_VERBS_ETH_DGID_CHECK: soft ? "n" : undefined,
  };
}

/** UCX takes any two RoCE ports to reach each other, unless it is held to their subnets. A routed one is wider than its netmask. */
function railsApart(rails: readonly Fabric[]): Variables {
  if (!rails.some(({ routed }) => routed)) return { UCX_IB_ROCE_LOCAL_SUBNET: "y" };
  const length = Math.min(...rails.map(({ subnet }) => (subnet === undefined ? 32 : prefixLength(subnet))));
  return { UCX_IB_ROCE_LOCAL_SUBNET: "y", UCX_IB_ROCE_SUBNET_PREFIX_LEN: String(length) };
}

export function ucxNodeVariables(scope: Scope, rails: readonly Rail[]): NodeVariables {
  const fabrics = scope.node.hcas
    .filter((hca) => carriesMpi({ hca }))
    .map((hca) => fabricOf(scope.cluster, hca));
  const ethernet = fabrics.filter(({ type }) => type !== "infiniband");
  // UCX would use the service level on InfiniBand too, where it picks a virtual lane.
  const priority = common(fabrics.map(({ qos }) => qos?.priority));
  return {
    UCX_NET_DEVICES: portList(rails),
    // Where the rails' indices differ, UCX finds each port's RoCE v2 IPv4 entry by itself.
    UCX_IB_GID_INDEX: common(rails.map(({ gidIndex }) => gidIndex))?.toString(),
    UCX_MAX_RNDV_RAILS: rails.length > DEFAULT_RAILS ? String(rails.length) : undefined,
    ...(new Set(ethernet).size > 1 && railsApart(ethernet)),
    UCX_IB_SL: priority?.toString(),
    UCX_IB_TRAFFIC_CLASS: common(ethernet.map(({ qos }) => qos && trafficClass(qos)))?.toString(),
  };
}

/** Up to UCX 1.13 "ep_cfg[1]: tag(rc_mlx5/mlx5_0:1)", later "inter-node cfg#1 tag(…)". */
const ENDPOINT =
  /\[([^\s:.[\]]+)[^\s:]*: *\d+ *:[^\]]*\].* UCX +INFO .*?((?:self |intra-node )?cfg#\d+|ep_cfg\[\d+\]:)(.*)/g;

/** The lanes of the endpoints between nodes. Those within a node list transports that carry nothing. */
function lanes(output: string): Lane[] {
  return [...output.matchAll(ENDPOINT)].flatMap(([, hostname = "", label = "", lanes = ""]) => {
    if (/^(self|intra-node)/.test(label) || /\bself\/|\/memory/.test(lanes)) return [];
    const named = [...lanes.matchAll(/\b(tcp|rc|dc|ud|srd)(?:_\w+)?\/[^\s()]+/g)];
    // The first lane carries the messages. UCX fills the others with whatever else it has.
    const ofTcp = named[0]?.[1] === "tcp" ? "tcp" : "spare";
    return named.map(([name, transport]): Lane => ({
      hostname,
      kind: transport === "tcp" ? ofTcp : "rdma",
      name,
    }));
  });
}

export const ucxLog: TransportLog = {
  variables: ["UCX_LOG_LEVEL=info"],
  lines: / UCX +INFO | vfs_\w+\.c:\d+ +UCX +DIAG /,
  lanes,
};
