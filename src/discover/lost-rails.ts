// A dead rail looks like an unused port, and a dead card like none at all. Only the node's like can tell.

import { commonest, groupBy } from "../text/groups.js";
import type { DiscoveredNode } from "./facts.js";
import type { Network } from "./networks.js";
import { type Candidate, keysOf, type PortKeys, slotOf } from "./ports.js";

export interface LostRail {
  readonly node: string;
  readonly network: Network;
  readonly keys: PortKeys;
  /** As the other nodes have it. */
  readonly slot: string;
  /** Absent when the card is gone. */
  readonly port?: Candidate;
}

/**
 * The ports that most nodes use, and that a node with no others lacks. It must have that port without a link, or else
 * more than half of them: a head node with one card of two was built so.
 */
export function findLostRails(networks: readonly Network[], candidates: readonly Candidate[]): LostRail[] {
  const used = networks.flatMap((network) =>
    network.ports.map((port) => ({ port, network, slot: slotOf(port) })),
  );
  const byNode = groupBy(used, ({ port }) => port.node.name);
  const layoutOf = (own: typeof used): string =>
    own
      .map(({ slot }) => slot)
      .sort()
      .join();
  const usualLayout = commonest(byNode.toSorted((a, b) => b.length - a.length).map(layoutOf));
  const whole = byNode.filter((own) => layoutOf(own) === usualLayout);
  const [usual] = whole;
  if (!usual || whole.length < 2) return [];
  const portsOf = new Map<DiscoveredNode, Candidate[]>(
    groupBy(candidates, ({ node }) => node.name).map((own) => [own[0].node, own]),
  );

  return byNode.flatMap((own) => {
    const { node } = own[0].port;
    const isLike = own.every(({ slot, port }) =>
      usual.some((one) => one.slot === slot && one.port.device.boardId === port.device.boardId),
    );
    return (isLike ? usual : [])
      .filter(({ slot }) => !own.some((one) => one.slot === slot))
      .flatMap(({ slot, network, port: theirs }) => {
        const port = portsOf.get(node)?.find((one) => slotOf(one) === slot);
        const isLost = port ? !port.cabled && port.type === theirs.type : 2 * own.length > usual.length;
        const keys = port ? keysOf(port) : { pci: theirs.device.pci?.address, port: keysOf(theirs).port };
        return isLost && network.type !== "soft-roce" && (port || keys.pci)
          ? { node: node.name, network, keys, slot, port }
          : [];
      });
  });
}
