import { portName } from "../facts/rails.js";
import { groupBy } from "../text/groups.js";
import type { Remark } from "./draft.js";
import type { DiscoveredNode } from "./facts.js";
import { findLostRails, type LostRail } from "./lost-rails.js";
import { nodesOn, type Network } from "./networks.js";
import {
  addressOf,
  isHostAddress,
  isHostIn,
  keysOf,
  samePortFinder,
  type Candidate,
  type PortKeys,
} from "./ports.js";

/** An HCA of the inventory to be. */
export interface Attachment {
  readonly node: string;
  readonly network: Network;
  /** Absent where the node has no such port. */
  readonly keys?: PortKeys;
  readonly netdev?: string;
  readonly address?: string;
}

/** A node whose port is down or gone stays on the fabric of its peers, so that a test of the inventory finds the fault. */
export function attach(
  nodes: readonly DiscoveredNode[],
  networks: readonly Network[],
  candidates: readonly Candidate[],
): {
  readonly attachments: readonly Attachment[];
  readonly remarks: readonly Remark[];
  readonly unlisted: readonly LostRail[];
} {
  const attachments: Attachment[] = [];
  const remarks: Remark[] = [];
  const owners = new Map<string, string>();
  const add = (attachment: Attachment): void => {
    const { node, address, network } = attachment;
    const owner = address && owners.get(address);
    if (address && !owner) owners.set(address, node);
    if (owner) remarks.push({ node, text: `left out ${address}, which ${owner} has too` });
    if (!owner || network.type === "infiniband")
      attachments.push({ ...attachment, address: owner ? undefined : address });
  };
  const taken = new Set(networks.flatMap(({ ports }) => ports));
  // Two HCAs that name no device could not be told apart.
  const guessed = new Set<DiscoveredNode>();
  const portsOf = new Map(groupBy(candidates, ({ node }) => node.name).map((own) => [own[0].node, own]));

  for (const network of networks) {
    for (const one of network.ports) add(fromPort(one, network));
    const members = nodesOn(network);
    const samePortAmong = samePortFinder(network.ports);
    for (const node of nodes.filter(({ name }) => !members.has(name))) {
      const own = portsOf.get(node) ?? [];
      const spare = own.filter((one) => !taken.has(one) && one.type === network.type);
      const isAlone = !own.some((one) => taken.has(one)) && !guessed.has(node);
      const same = samePortAmong(spare);
      const port = isAlone ? (same ?? spare[0]) : members.size * 2 >= nodes.length ? same : undefined;
      const attachment = inferred(node, network, network.type === "infiniband" ? port : undefined, isAlone);
      if (!attachment) continue;
      guessed.add(node);
      if (port && attachment.keys) taken.add(port);
      else remarks.push({ node: node.name, text: "has no RDMA port where its peers have one" });
      add(attachment);
    }
  }
  // An inventory cannot list a RoCE port without its address.
  const unlisted: LostRail[] = [];
  for (const lost of findLostRails(networks, candidates).filter(({ port }) => !port || !taken.has(port))) {
    const { node, network, keys, slot, port } = lost;
    if (!port) remarks.push({ node, text: `has no RDMA port at ${slot}, where its peers have one` });
    if (network.type !== "infiniband") unlisted.push(lost);
    else {
      add({ node, network, keys });
      if (port) taken.add(port);
    }
  }
  for (const one of candidates) {
    const text = remarkOn(one, taken.has(one));
    if (text) remarks.push({ node: one.node.name, text });
  }
  return { attachments, remarks, unlisted };
}

function fromPort(one: Candidate, network: Network): Attachment {
  const { node, port, holder, type } = one;
  const isImplied = type !== "soft-roce" && holder?.name === port.netdev;
  return {
    node: node.name,
    network,
    keys: keysOf(one),
    netdev: isImplied ? undefined : holder?.name,
    address: addressOf(one),
  };
}

/** What is left of a node's HCA: an uncabled port, an address without a device, or a card without a driver. */
function inferred(
  { name, facts }: DiscoveredNode,
  network: Network,
  port: Candidate | undefined,
  isAlone: boolean,
): Attachment | undefined {
  if (port) return { ...fromPort(port, network), address: undefined };
  // Beside another card, only an interface's name can tell which port is meant.
  if (!isAlone && network.type !== "soft-roce") return undefined;
  const { subnet, type, routed } = network;
  const isOnIt = (cidr: string): boolean =>
    subnet !== undefined && !routed && isHostAddress(cidr) && isHostIn(cidr, subnet);
  const holder = facts.network.find(({ addresses }) => addresses.some(isOnIt));
  if (holder) {
    const netdev = type === "soft-roce" ? holder.name : undefined;
    return { node: name, network, netdev, address: addressOf({ cidr: holder.addresses.find(isOnIt) }) };
  }
  const hasIdleCard = facts.cards.length > 0 && facts.rdma.length === 0;
  return type === "infiniband" && hasIdleCard ? { node: name, network } : undefined;
}

function remarkOn(one: Candidate, isUsed: boolean): string | undefined {
  const { state, physicalState } = one.port;
  if (isUsed) return state === "ACTIVE" ? undefined : `${portName(one)} is ${state} (${physicalState})`;
  if (!one.cabled) return `left out ${portName(one)}, which has no link`;
  return one.cidr
    ? `left out ${portName(one)}, whose address ${one.cidr} fits no fabric`
    : `left out ${portName(one)}, an Ethernet port without an address`;
}
