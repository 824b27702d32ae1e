import { linkUse, network, type NetworkInterface } from "../../src/facts/network.js";
import { fabricOf, type Hca, linkLayerOf, type Scope } from "../../src/model/cluster.js";
import type { Facts } from "../../src/model/fact.js";
import type { Effect } from "../../src/model/resource.js";

export const LINK_FACTS = { network, linkUse };
export type LinkFacts = Facts<typeof LINK_FACTS>;

/** What one interface should be like. What is absent stays as it is. */
export interface Link {
  readonly netdev: string;
  readonly linkLayer: "Ethernet" | "InfiniBand";
  /** Absent on an IPoIB interface that only carries children, and on a routed fabric. */
  readonly ip?: Ip;
  readonly mtu?: number;
  readonly mode?: string;
  /** What the interface has after a boot where no configuration says otherwise. */
  readonly defaults: { readonly mode?: string; readonly mtu?: number };
  /** An IPoIB child. `pkey` is as the kernel writes it: "0x8001". */
  readonly child?: { readonly parent: string; readonly pkey: string };
}

export interface Ip {
  readonly address: string;
  readonly prefix: string;
  readonly cidr: string;
  readonly subnet: string;
  /** A routing table for traffic from this address, where another port of the node is in the same subnet. */
  readonly source?: { readonly table: number; readonly priority: number };
}

const FIRST_TABLE = 100_000;

const RULE_PRIORITY = 1100;

export function ipOf(
  address: string | undefined,
  subnet: string | undefined,
  shared: boolean,
): Ip | undefined {
  if (address === undefined || subnet === undefined) return undefined;
  const prefix = subnet.split("/")[1] ?? "";
  // From the address, so that no edit of the inventory renumbers another port's table.
  const table = FIRST_TABLE + Buffer.from(address.split(".").map(Number)).readUInt16BE(2);
  const source = shared ? { table, priority: RULE_PRIORITY } : undefined;
  return { address, prefix, cidr: `${address}/${prefix}`, subnet, source };
}

export function linkOf({ cluster, node }: Scope, hca: Hca, netdev: string): Link {
  const fabric = fabricOf(cluster, hca);
  const { subnet, mtu, mode } = fabric;
  const inSubnet = node.hcas.filter((one) => one.address && fabricOf(cluster, one).subnet === subnet);
  return {
    netdev,
    linkLayer: linkLayerOf(fabric),
    ip: fabric.routed ? undefined : ipOf(hca.address, subnet, inSubnet.length > 1),
    mtu,
    mode,
    defaults: { mtu: 1500 },
  };
}

export function interfaceNamed(facts: LinkFacts, netdev: string): NetworkInterface | undefined {
  return facts.network.find(({ name }) => name === netdev);
}

/** What it means to interrupt the interface: nothing, unless it can be carrying traffic. */
export function interruption(facts: LinkFacts, netdev: string): Effect[] {
  const seen = interfaceNamed(facts, netdev);
  const { stacked, defaultRoutes } = facts.linkUse;
  const inUse =
    seen?.carrier &&
    (seen.addresses.length > 0 ||
      [...stacked, ...defaultRoutes].includes(netdev) ||
      facts.network.some(({ parent, addresses }) => parent === netdev && addresses.length > 0));
  return inUse ? [{ kind: "link", netdev }] : [];
}
