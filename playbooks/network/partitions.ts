import { childName, FULL_MEMBER } from "../../src/facts/network.js";
import { fabricOf, type Hca } from "../../src/model/cluster.js";
import type { Scope } from "../../src/model/fact.js";
import { ipOf, type Link, type NetworkFacts } from "./link.js";

/** The IPoIB children of a port's interface. */
export function childLinks({ cluster, node }: Scope, hca: Hca, parent: Link, facts: NetworkFacts): Link[] {
  const all = node.hcas.flatMap((owner) =>
    owner.partitions.flatMap(({ partition, address }) => {
      const found = fabricOf(cluster, owner).partitions.find(({ name }) => name === partition);
      return found ? [{ owner, address, pkey: found.pkey | FULL_MEMBER, subnet: found.subnet }] : [];
    }),
  );
  return all
    .filter(({ owner }) => owner === hca)
    .map(({ address, pkey, subnet }) => {
      const existing = facts.network.find((one) => one.parent === parent.netdev && one.pkey === pkey);
      return {
        ...parent,
        netdev: existing?.name ?? childName(parent.netdev, pkey),
        ip: ipOf(address, subnet, all.filter((one) => one.subnet === subnet).length > 1),
        // In datagram mode, the partition's broadcast group decides.
        mtu: parent.mode === "connected" ? parent.mtu : undefined,
        child: { parent: parent.netdev, pkey: `0x${pkey.toString(16)}` },
      };
    });
}
