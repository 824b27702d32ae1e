// An image is built without its cards. Placeholders stand for their names, until a booting node fills them in.

import { rxeNames } from "../../playbooks/roce/soft.js";
import { type ClusterNode, fabricOf, type Hca, linkLayerOf, type Scope } from "../model/cluster.js";
import type { RdmaDevice } from "../model/rdma.js";
import { sh } from "../text/shell.js";

/** As boot.sh replaces them: a device or an interface, and the number of its HCA. */
export const PLACEHOLDER = /@[dn]\d+@/;

export interface ImageNode {
  /** Its HCAs name the devices below. */
  readonly node: ClusterNode;
  readonly rdma: readonly RdmaDevice[];
  /** Calls of boot.sh's `find_port`. */
  readonly lookups: readonly string[];
}

export function withPlaceholders({ cluster, node }: Scope): ImageNode {
  const softNames = rxeNames(
    node.hcas.filter((hca) => fabricOf(cluster, hca).type === "soft-roce"),
    [],
  );
  const ports = node.hcas.map((hca, at) => {
    const linkLayer = linkLayerOf(fabricOf(cluster, hca));
    const soft = softNames.get(hca);
    const [name, number] = [soft ?? `@d${at}@`, hca.port ?? 1];
    const port = { number, linkLayer, state: "ACTIVE", physicalState: "LinkUp", lid: 0, smLid: 0, pkeys: [] };
    // A VLAN on the port shows in its GID table, though not in the first slot.
    const gids = soft || hca.netdev === undefined ? [] : [{ index: 1, gid: "", netdev: hca.netdev }];
    const device: RdmaDevice = {
      name,
      parent: soft && hca.netdev,
      ports: [{ ...port, gids, netdev: soft ? hca.netdev : `@n${at}@` }],
    };
    const keys = [hca.device, hca.pci, hca.guid?.slice(2).replace(/.{4}(?!$)/g, "$&:"), hca.netdev].map(
      (key) => key ?? "",
    );
    const needsInterface = linkLayer === "Ethernet" || hca.address !== undefined || hca.partitions.length > 0;
    return {
      device,
      hca: { ...hca, device: name, pci: undefined, guid: undefined } satisfies Hca,
      lookup: soft ? [] : [sh`find_port ${at} ${linkLayer} ${number} ${needsInterface ? "yes" : ""} ${keys}`],
      isPicked: keys.some(Boolean),
    };
  });
  return {
    node: { ...node, hcas: ports.map(({ hca }) => hca) },
    rdma: ports.map(({ device }) => device),
    // HCAs that name their port choose first, and the others choose from the rest.
    lookups: ports
      .toSorted((a, b) => Number(b.isPicked) - Number(a.isPicked))
      .flatMap(({ lookup }) => lookup),
  };
}
