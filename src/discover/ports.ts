import { identityOf } from "../facts/device-identity.js";
import type { NetworkInterface } from "../facts/network.js";
import { portName } from "../facts/rails.js";
import { hcas } from "../inventory/schema/hcas.js";
import type { Fabric } from "../model/cluster.js";
import type { RdmaDevice, RdmaPort } from "../model/rdma.js";
import { commonest, groupBy } from "../text/groups.js";
import { addressToNumber, blockBounds, isAddress, prefixLength } from "../text/ipv4.js";
import { fits, type Remark } from "./draft.js";
import type { DiscoveredNode } from "./facts.js";

/** A port that could be on a fabric. */
export interface Candidate {
  readonly node: DiscoveredNode;
  readonly device: RdmaDevice;
  readonly port: RdmaPort;
  readonly type: Fabric["type"];
  readonly cabled: boolean;
  /** The interface with the address, or else the port's own. */
  readonly holder?: NetworkInterface;
  /** With its prefix length. */
  readonly cidr?: string;
  /** Carries the default route or our own connection. */
  readonly management?: "route" | "ssh";
}

/** Their sysfs trees look like those of InfiniBand or RoCE. */
const OTHER_KINDS = [
  [/^(hfi1|opa)/, "Omni-Path"],
  [/^(i40iw|iwp|cxgb|siw)/, "iWARP"],
  [/^(efa|usnic)/, "a vendor's own transport"],
] as const;

const HCA_KEYS = hcas.items?.properties ?? {};

export function addressOf({ cidr }: Pick<Candidate, "cidr">): string | undefined {
  return cidr?.split("/")[0];
}

/** The keys of an HCA that pick its port. */
export interface PortKeys {
  readonly device?: string;
  readonly pci?: string;
  readonly guid?: string;
  readonly port?: number;
}

/** No more than sets the port apart on its node, and a name only where nothing else does. */
export function keysOf({ node, device, port, type }: Candidate): PortKeys {
  // apply gives a soft-RoCE device this name again at every boot.
  if (type === "soft-roce") return { device: device.name };
  const number = device.ports.length > 1 ? port.number : undefined;
  const hasOtherCard = node.facts.rdma.some(
    (other) =>
      other !== device &&
      other.parent === undefined &&
      other.ports.some(({ linkLayer }) => linkLayer === port.linkLayer),
  );
  if (!hasOtherCard) return { port: number };
  const identity = identityOf(device, node.facts.rdma);
  if (identity?.kind === "pci" && fits(HCA_KEYS.pci, identity.value))
    return { pci: identity.value, port: number };
  const hasGuid = /^0x[\da-f]{16}$/.test(port.guid ?? "");
  return hasGuid ? { guid: port.guid } : { device: device.name, port: number };
}

/** Finds the port that is where most of `others` are on their nodes. Some nodes' devices may have been renamed. */
export function samePortFinder(
  others: readonly Candidate[],
): (own: readonly Candidate[]) => Candidate | undefined {
  const [usualSlot, usualName] = [commonest(others.map(slotOf)), commonest(others.map(portName))];
  return (own) =>
    own.find((one) => slotOf(one) === usualSlot) ?? own.find((one) => portName(one) === usualName);
}

export function slotOf({ device, port }: Candidate): string {
  return `${device.pci?.address ?? device.name}:${port.number}`;
}

/** Sorts the ports of all nodes into those that may carry jobs, and remarks on the rest. */
export function sortPorts(nodes: readonly DiscoveredNode[]): { candidates: Candidate[]; remarks: Remark[] } {
  const remarks: Remark[] = [];
  const leaveOut = (node: DiscoveredNode, what: string, why: string): [] => {
    remarks.push({ node: node.name, text: `left out ${what}, ${why}` });
    return [];
  };
  const all = nodes.flatMap((node) =>
    node.facts.rdma.flatMap((device) => {
      const reason = unusable(device, node);
      if (reason) return leaveOut(node, device.name, reason);
      return device.ports.map((port) => describe(node, device, port));
    }),
  );
  const best = bestOfMost(all, nodes.length);
  const internal = withinTheirNodes(all);
  const candidates = all.flatMap((one) => {
    if (internal.has(one))
      return leaveOut(one.node, portName(one), "whose subnet manager no other node hears");
    return isOnlyForManagement(one, best)
      ? leaveOut(one.node, portName(one), `the Ethernet port of the management network (${one.holder?.name})`)
      : one;
  });
  return { candidates, remarks };
}

export function masterOf(one: Candidate): string | undefined {
  return one.node.facts.masters[portName(one)];
}

/** Ports on a subnet of the node's own, beside those on a shared one. On a single node that would be a wrong cable. */
function withinTheirNodes(all: readonly Candidate[]): Set<Candidate> {
  const subnets = groupBy(all.filter(masterOf), masterOf);
  const isShared = (ports: readonly Candidate[]): boolean =>
    ports.some(({ node }) => node !== ports[0]?.node);
  const connected = new Set(subnets.filter(isShared).flatMap((ports) => ports.map(({ node }) => node)));
  const internal = subnets.filter(
    (ports) => !isShared(ports) && connected.has(ports[0].node) && !ports.some(({ cidr }) => cidr),
  );
  return new Set(internal.length > 1 ? internal.flat() : []);
}

function unusable({ name, pci }: RdmaDevice, { facts }: DiscoveredNode): string | undefined {
  const [, kind] =
    OTHER_KINDS.find(([pattern]) => pattern.test(name) || pattern.test(pci?.driver ?? "")) ?? [];
  if (kind) return `which is ${kind}`;
  if (facts.nvlinkDevices.includes(name)) return "which manages NVLink";
  if (!fits(HCA_KEYS.device, name)) return "whose name an inventory cannot hold";
  const hasCard = facts.rdma.some((other) => other.pci && !other.pci.virtualFunction);
  return pci?.virtualFunction && hasCard ? "a virtual function" : undefined;
}

function describe(node: DiscoveredNode, device: RdmaDevice, port: RdmaPort): Candidate {
  const type = port.linkLayer === "InfiniBand" ? "infiniband" : device.parent ? "soft-roce" : "roce";
  // A VLAN on the port shows in its GID table.
  const holders = [port.netdev, ...port.gids.map(({ netdev }) => netdev)]
    .flatMap((name) =>
      node.facts.network.filter((one) => one.name === name && fits(HCA_KEYS.netdev, one.name)),
    )
    .map((holder) => ({ holder, cidr: holder.addresses.find(isHostAddress) }))
    .map((one) => ({ ...one, management: type === "roce" ? managementUse(node, one.holder) : undefined }));
  const addressed = holders.filter(({ cidr }) => cidr);
  const chosen = addressed.find(({ management }) => !management) ?? addressed[0] ?? holders[0];
  return { node, device, port, type, cabled: port.state !== "DOWN", ...chosen };
}

export function isHostAddress(cidr: string): boolean {
  return (
    /\/([1-9]|[12]\d|3[0-2])$/.test(cidr) && isAddress(addressOf({ cidr }) ?? "") && isHostIn(cidr, cidr)
  );
}

/** Whether the address of `cidr` is in the subnet, and is neither its network nor its broadcast address. */
export function isHostIn(cidr: string, subnet: string): boolean {
  const { first, last } = blockBounds(subnet);
  const number = addressToNumber(addressOf({ cidr }) ?? "");
  const reserved = prefixLength(subnet) >= 31 ? 0 : 1;
  return number >= first + reserved && number <= last - reserved;
}

function managementUse(
  { facts, sshAddress }: DiscoveredNode,
  holder: NetworkInterface,
): Candidate["management"] {
  if (facts.linkUse.defaultRoutes.includes(holder.name)) return "route";
  return holder.addresses.some((cidr) => addressOf({ cidr }) === sshAddress) ? "ssh" : undefined;
}

/** How good a port is for jobs. Any InfiniBand port beats Ethernet, even while its switch is off. */
function score({ type, port }: Candidate): number {
  return type === "infiniband" ? Infinity : (port.rateGbps ?? 0);
}

/** The score that half of the nodes reach without their default route's port, so that one broken node changes nothing. */
function bestOfMost(all: readonly Candidate[], nodeCount: number): number | undefined {
  const best = new Map<DiscoveredNode, number>();
  for (const one of all) {
    if (one.management === "route" || (one.type !== "infiniband" && !one.cidr)) continue;
    best.set(one.node, Math.max(best.get(one.node) ?? 0, score(one)));
  }
  return [...best.values()].sort((a, b) => (a < b ? 1 : -1))[Math.ceil(nodeCount / 2) - 1];
}

/** A cluster with one network keeps it, and a host list may well name the addresses of a rail. */
function isOnlyForManagement(one: Candidate, best: number | undefined): boolean {
  if (best === undefined) return false;
  return one.management === "route" || (one.management === "ssh" && score(one) < best);
}
