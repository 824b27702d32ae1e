import { access, realpath } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type Cluster, type ClusterNode, mpiOf } from "../model/cluster.js";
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
