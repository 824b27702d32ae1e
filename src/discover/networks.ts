import { portName } from "../facts/rails.js";
import type { Fabric } from "../model/cluster.js";
import { groupBy } from "../text/groups.js";
import { blockBounds, numberToAddress, prefixLength } from "../text/ipv4.js";
import { addressOf, type Candidate, isHostIn, masterOf, slotOf, samePortFinder } from "./ports.js";

const TYPES_BEST_FIRST: readonly Fabric["type"][] = ["infiniband", "roce", "soft-roce"];

/** Ports that seem to reach each other. */
export interface Network {
  readonly type: Fabric["type"];
  readonly subnet?: string;
  /** Its addresses are in several subnets, which `subnet` spans. */
  readonly routed?: boolean;
  readonly ports: Candidate[];
}

/** One that is clearly slower than another which most of its nodes are on too, as a storage network is. */
export function isSideNetwork(network: Network, all: readonly Network[]): boolean {
  const own = [...nodesOn(network)];
  return all.some((other) => {
    const shared = nodesOn(other);
    return isFaster(other, network) && 2 * own.filter((name) => shared.has(name)).length > own.length;
  });
}

/** InfiniBand beats Ethernet, and otherwise what a node's ports on it add up to. */
function isFaster(one: Network, other: Network): boolean {
  if (one.type !== other.type)
    return TYPES_BEST_FIRST.indexOf(one.type) < TYPES_BEST_FIRST.indexOf(other.type);
  const gbpsOf = ({ ports }: Network): number =>
    Math.max(
      ...groupBy(ports, ({ node }) => node.name).map((own) =>
        own.reduce((sum, { port }) => sum + (port.rateGbps ?? 0), 0),
      ),
    );
  return one.type !== "soft-roce" && gbpsOf(one) >= 2 * gbpsOf(other) && one !== other;
}

/** The most populous first. An address says which network a port is on; without one, its subnet manager does. */
export function findNetworks(candidates: readonly Candidate[]): Network[] {
  const networks: Network[] = [];
  const addressed = candidates.filter(({ cidr }) => cidr);
  const subnets = groupBy(addressed, ({ type, cidr = "" }) => [type, blockOf(cidr, prefixLength(cidr))]);
  for (const ports of subnets.sort((a, b) => b.length - a.length)) addSubnet(networks, ports);
  const bare = candidates.filter(({ type, cidr, cabled }) => type === "infiniband" && cabled && !cidr);
  // A port that no manager has configured says little, so it chooses last.
  bare.sort((a, b) => Number(isActive(b)) - Number(isActive(a)));
  addPortsWithoutAddress(networks, bare);
  return networks.sort((a, b) => nodesOn(b).size - nodesOn(a).size);
}

export function nodesOn({ ports }: Pick<Network, "ports">): Set<string> {
  return new Set(ports.map(({ node }) => node.name));
}

function isActive({ port }: Candidate): boolean {
  return port.state === "ACTIVE";
}

function blockOf(cidr: string, length: number): string {
  return `${numberToAddress(blockBounds(`${addressOf({ cidr })}/${length}`).first)}/${length}`;
}

/** The first port's subnet, widened until every address is that of a host in it. */
function spanning(ports: readonly Candidate[]): { subnet: string; routed: boolean } | undefined {
  const cidr = ports[0]?.cidr ?? "";
  for (let length = Math.min(prefixLength(cidr), 31); length > 0; length--) {
    const subnet = blockOf(cidr, length);
    if (ports.every((one) => isHostIn(one.cidr ?? "", subnet)))
      return { subnet, routed: length !== prefixLength(cidr) };
  }
  return undefined;
}

function overlap(one: string | undefined, other: string | undefined): boolean {
  if (one === undefined || other === undefined) return false;
  const [a, b] = [blockBounds(one), blockBounds(other)];
  return a.first <= b.last && b.first <= a.last;
}

/** A subnet whose nodes are on no earlier one is the same fabric behind a router, or an address that is wrong. */
function addSubnet(networks: Network[], ports: [Candidate, ...Candidate[]]): void {
  const [sample] = ports;
  const own = spanning(ports);
  const names = [...nodesOn({ ports })];
  const alike = networks.filter(({ type }) => type === sample.type);
  const apart = alike.filter((network) => {
    const members = nodesOn(network);
    return !names.some((name) => members.has(name));
  });
  const target =
    alike.find(({ subnet }) => overlap(subnet, own?.subnet)) ??
    apart.find((network) => samePortFinder(network.ports)([sample])) ??
    apart[0];
  const merged = target && spanning([...target.ports, ...ports]);
  const isFree = (subnet: string, except?: Network): boolean =>
    !networks.some(
      (other) =>
        other !== except && [other.type, sample.type].includes("infiniband") && overlap(other.subnet, subnet),
    );
  if (target && merged && isFree(merged.subnet, target)) {
    networks[networks.indexOf(target)] = { ...target, ...merged, ports: [...target.ports, ...ports] };
  } else if (own && isFree(own.subnet)) networks.push({ type: sample.type, ...own, ports });
}

/** Puts InfiniBand ports that have no address on the network that they most likely belong to. */
function addPortsWithoutAddress(networks: Network[], ports: readonly Candidate[]): void {
  const known = networks
    .filter(({ type }) => type === "infiniband")
    .map((network) => ({
      network,
      seen: new Set(network.ports.flatMap((one) => Object.values(propertiesOf(one)))),
    }));
  for (const one of ports) {
    let [best] = known
      .filter(({ seen }) => likeness(one, seen) > 0)
      .sort((a, b) => likeness(one, b.seen) - likeness(one, a.seen));
    if (!best) {
      best = { network: { type: "infiniband", ports: [] }, seen: new Set() };
      known.push(best);
      networks.push(best.network);
    }
    best.network.ports.push(one);
    for (const property of Object.values(propertiesOf(one))) best.seen.add(property);
  }
}

/** How well a port fits a network whose ports have the properties in `seen`. 0 rules it out. */
function likeness(one: Candidate, seen: ReadonlySet<string>): number {
  const { node, master, prefix, slot, name } = propertiesOf(one);
  const byMaster = masterOf(one) !== undefined && seen.has(master) ? 8 : 0;
  if (seen.has(node)) return byMaster;
  return 1 + byMaster + (seen.has(prefix) ? 2 : 0) + (seen.has(slot) ? 1 : seen.has(name) ? 0.5 : 0);
}

function propertiesOf(one: Candidate): Record<"node" | "master" | "prefix" | "slot" | "name", string> {
  return {
    node: `node ${one.node.name}`,
    master: `master ${masterOf(one)}`,
    prefix: `prefix ${one.port.gids[0]?.gid.slice(0, 19)}`,
    slot: `slot ${slotOf(one)}`,
    name: `name ${portName(one)}`,
  };
}
