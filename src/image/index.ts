import { access, realpath } from "node:fs/promises";
import { isIP } from "node:net";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type Cluster, type ClusterNode, fabricOf, mpiOf } from "../model/cluster.js";
import { reasonOf, UsageError } from "../model/errors.js";
import type { Playbook } from "../model/playbook.js";
import { foldNames } from "../text/ranges.js";
import { forImage } from "./playbooks.js";
import { withPlaceholders } from "./ports.js";

interface Work {
  readonly cluster: Cluster;
  readonly targets: readonly ClusterNode[];
  readonly playbooks: readonly Playbook[];
}

/** The same work, for the one image that the targets boot. The engine sees a cluster of one node, which is the folder. */
export async function inImage(
  path: string,
  withKeys: boolean,
  { cluster, targets, playbooks }: Work,
): Promise<Work> {
  const folder = await rootFolder(path);
  assertAlike(cluster, targets);
  assertKnownAtBoot(cluster, targets);
  const members = targets.map((node) => withPlaceholders({ cluster, node }));
  const byName = new Map(members.map(({ node }) => [node.name, node]));
  const booted = { ...cluster, nodes: cluster.nodes.map((node) => byName.get(node.name) ?? node) };
  const node: ClusterNode = {
    name: "image",
    ssh: { transport: "image", host: folder },
    hcas: [],
    unmanaged: targets[0]?.unmanaged ?? [],
  };
  return {
    cluster: { name: cluster.name, users: [], fabrics: [], mpi: [], groups: [], nodes: [node] },
    targets: [node],
    playbooks: forImage(playbooks, { cluster: booted, members, withKeys }),
  };
}

async function rootFolder(path: string): Promise<string> {
  const fix =
    "Give the root folder of an installed system, such as one from debootstrap or dnf --installroot.";
  const unusable = (error: unknown): never => {
    throw new UsageError(`--image ${path} is not the root folder of a system: ${reasonOf(error)}`, fix);
  };
  const folder = await realpath(path).catch(unusable);
  if (folder === "/") throw new UsageError(`--image ${path} is this machine's own root`, fix);
  for (const part of ["etc", "usr/bin/env"])
    await access(join(folder, part)).catch(() => unusable(new Error(`it has no ${part}`)));
  return folder;
}

/** These decide what is installed, which no node can change at boot. */
function assertAlike(cluster: Cluster, nodes: readonly ClusterNode[]): void {
  const settings = {
    mpi: (node: ClusterNode) => mpiOf({ cluster, node }),
    driver: ({ driver }: ClusterNode) => driver,
    manage: ({ unmanaged }: ClusterNode) => unmanaged,
  };
  const [first] = nodes;
  for (const [key, of] of first ? Object.entries(settings) : []) {
    const unlike = nodes.filter((node) => first && !isDeepStrictEqual(of(node), of(first)));
    if (unlike.length > 0)
      throw new UsageError(
        `${foldNames(unlike.map(({ name }) => name))} has another ${key} than ${first?.name}, so one image cannot serve both`,
        "Name the nodes that boot this image with --limit.",
      );
  }
}

/** A booting node has only its host name to go by, and its Ethernet ports show no link yet. */
function assertKnownAtBoot(cluster: Cluster, nodes: readonly ClusterNode[]): void {
  const refuse = (unfit: readonly ClusterNode[], seen: string, fix: string): void => {
    if (unfit.length > 0) throw new UsageError(`${foldNames(unfit.map(({ name }) => name))}: ${seen}`, fix);
  };
  refuse(
    nodes.filter(({ name }) => isIP(name)),
    "the node's name is an address, expected the host name that it boots with",
    "Name the node by its host name, and give the address as ssh.host.",
  );
  refuse(
    nodes.filter(({ hcas }) =>
      hcas.some((hca) => fabricOf(cluster, hca).type === "roce" && !(hca.pci ?? hca.netdev ?? hca.device)),
    ),
    "a RoCE port is not named, and at boot it cannot be told from the management port",
    "Give the HCA its pci or its netdev.",
  );
}
