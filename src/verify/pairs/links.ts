import { FULL_MEMBER } from "../../facts/network.js";
import type { Rail } from "../../facts/rails.js";
import type { ClusterNode, Fabric } from "../../model/cluster.js";
import { ipObstacle, type Port, verbsObstacle } from "../nodes/ports.js";

export interface LinkEnd {
  readonly node: string;
  readonly device: string;
  readonly port: number;
  readonly gidIndex?: number;
  /** Absent for index 0. */
  readonly pkeyIndex?: number;
  /** Absent when the HCA has no working address. */
  readonly address?: string;
  /** Of the interface that holds the address. */
  readonly mtu?: number;
  /** The CPUs of the card's NUMA node, to which perftest is bound. */
  readonly cpus?: string;
}

/** Two ports on one fabric. Both ends are the same port when it has no peer. */
export interface Link {
  readonly fabric: string;
  readonly client: LinkEnd;
  readonly server: LinkEnd;
}

export interface LinkNode {
  readonly node: ClusterNode;
  readonly ports: readonly Port[];
  readonly sshAddress?: string;
}

export interface PlannedLink {
  readonly link: Link;
  readonly fabric: Fabric;
  /** Where the client reaches the server's TCP ports without this fabric. */
  readonly detour: string;
}

type UsablePort = Port & { readonly rail: Rail };

export function usablePorts({ ports }: LinkNode): UsablePort[] {
  return ports.filter((port): port is UsablePort => port.rail !== undefined && !verbsObstacle(port));
}

/** Those with a working port on the fabric. */
export function membersOn<One extends LinkNode>(fabric: Fabric, linkNodes: readonly One[]): One[] {
  return linkNodes.filter((linkNode) => usablePorts(linkNode).some((port) => port.fabric === fabric));
}

/** Links that cover every working port on the fabrics that both are on: first with first, second with second. */
export function linksBetween(client: LinkNode, server: LinkNode): PlannedLink[] {
  const [near, far] = [usablePorts(client), usablePorts(server)];
  return [...new Set(near.map(({ fabric }) => fabric))].flatMap((fabric) => {
    const [ours = [], theirs = []] = [near, far].map((ports) =>
      ports.filter((port) => port.fabric === fabric),
    );
    return Array.from({ length: Math.max(ours.length, theirs.length) }).flatMap((_, index) => {
      const [from, to] = [ours[index % ours.length], theirs[index % theirs.length]];
      if (!from || !to) return [];
      const [nearKey, farKey] = commonKey(from.rail, to.rail);
      return {
        link: {
          fabric: fabric.name,
          client: { ...endOf(client, from), ...nearKey },
          server: { ...endOf(server, to), ...farKey },
        },
        fabric,
        detour: detourTo(server, client, fabric),
      };
    });
  });
}

/** Where both ports are only limited members at index 0: the first key of which both are full members, as UCX takes it. */
function commonKey({ port: near }: Rail, { port: far }: Rail): Pick<LinkEnd, "pkeyIndex">[] {
  const isFull = ({ pkey }: { readonly pkey: number }): boolean => (pkey & FULL_MEMBER) !== 0;
  if ([...near.pkeys, ...far.pkeys].some((entry) => entry.index === 0 && isFull(entry))) return [];
  const shared = near.pkeys
    .filter(isFull)
    .flatMap((own) => far.pkeys.flatMap((theirs) => (theirs.pkey === own.pkey ? [[own, theirs]] : [])));
  return (shared[0] ?? []).map(({ index }) => ({ pkeyIndex: index }));
}

/** For each node, links to itself on the fabrics where it has no peer. */
export function loopbackLinks(linkNodes: readonly LinkNode[]): PlannedLink[][] {
  const population = new Map<Fabric, number>();
  for (const linkNode of linkNodes) {
    for (const fabric of new Set(usablePorts(linkNode).map((port) => port.fabric))) {
      population.set(fabric, (population.get(fabric) ?? 0) + 1);
    }
  }
  return linkNodes.map((linkNode) =>
    linksBetween(linkNode, linkNode).filter(({ fabric }) => population.get(fabric) === 1),
  );
}

function endOf({ node }: LinkNode, port: UsablePort): LinkEnd {
  const { rail, holder } = port;
  return {
    node: node.name,
    device: rail.device.name,
    port: rail.port.number,
    cpus: port.cpus,
    gidIndex: rail.fabric.type === "infiniband" ? undefined : (rail.gidIndex ?? likeliestGid(rail)),
    ...(holder && !ipObstacle(port) && { address: port.hca.address, mtu: holder.mtu }),
  };
}

/** For a RoCE port whose address the inventory does not give: RoCE v2, and IPv4 if there is such a GID. */
function likeliestGid({ port }: Rail): number | undefined {
  const routable = port.gids.filter(({ type }) => type === "RoCE v2");
  return (routable.find(({ gid }) => gid.startsWith("0000:0000:0000:0000:0000:ffff:")) ?? routable[0])?.index;
}

function detourTo(server: LinkNode, client: LinkNode, avoided: Fabric): string {
  if (server.node === client.node) return "127.0.0.1";
  const addressed = ({ ports }: LinkNode): Port[] =>
    ports.filter((port) => port.fabric !== avoided && port.holder && !ipObstacle(port));
  const shared = addressed(server).find(({ fabric }) =>
    addressed(client).some((port) => port.fabric === fabric),
  );
  // Behind a tunnel or NAT every node shows the same ssh address, and perftest speaks only IPv4.
  const { sshAddress } = server;
  const direct =
    sshAddress !== client.sshAddress && !/^127\.|:/.test(sshAddress ?? "") ? sshAddress : undefined;
  return server.node.address ?? shared?.hca.address ?? direct ?? server.node.name;
}

export function portKey({ node, device, port }: Pick<LinkEnd, "node" | "device" | "port">): string {
  return `${node} ${device}:${port}`;
}
