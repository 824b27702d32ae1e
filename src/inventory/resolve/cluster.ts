import type { Cluster, ClusterNode, SitePlaybook } from "../../model/cluster.js";
import { resolveSlurm } from "../../slurm/inventory.js";
import type { Entry } from "../entry.js";
import type { InventoryInput, PlaybooksInput } from "../schema/inventory.js";
import type { Settings } from "../schema/nodes.js";
import { resolveFabrics } from "./fabrics.js";
import { Groups } from "./groups.js";
import { Layers, type Layer } from "./layers.js";
import { MpiLists } from "./mpi.js";
import { listNodes } from "./node-list.js";
import { resolveNode } from "./node.js";
import { Claims, Scope } from "./scope.js";
import { checkSubnets } from "./subnets.js";
import { resolvePath, type Folders } from "./values.js";

export interface ResolvedCluster extends Cluster {
  /** The nodes that `exclude` leaves out, and where it does. Absent when there are none. */
  readonly excluded?: readonly { readonly name: string; readonly line: number }[];
}

/** Goes on past mistakes to find them all, so the result is whole only if none was reported. */
export function resolveCluster(inventory: Entry<InventoryInput>, folders: Folders): ResolvedCluster {
  const scope = new Scope(inventory.get("fabrics"), folders);
  checkSubnets(scope.fabrics.members());
  const nodeList = listNodes(inventory.get("nodes"));
  const groups = new Groups(inventory, nodeList);

  for (const { name, entry } of nodeList.nodes.values()) scope.hostNames.claim(name, entry, name);
  const mpiLists = new MpiLists(folders);
  const mpi = mpiLists.of(inventory.get("mpi"));
  const nodes = [...nodeList.nodes.values()].map(({ name, entry, layers }): ClusterNode => {
    const inherited: Layer<Settings>[] = [inventory, ...groups.of(name)].map((source) => ({ entry: source }));
    const settings = new Layers([...inherited, ...layers], entry);
    const node = resolveNode(name, settings, scope);
    const { entry: stacks } = settings.get("mpi");
    return stacks.absent || mpiLists.of(stacks) === mpi ? node : { ...node, mpi: mpiLists.of(stacks) };
  });

  const playbooks = resolvePlaybooks(inventory.get("playbooks"), nodes, groups, folders);
  const excluded = [...nodeList.excluded].flatMap(([name, line]) =>
    nodeList.nodes.has(name) ? [] : { name, line },
  );
  return {
    name: inventory.get("name").value ?? "",
    ...resolveUsers(inventory.get("users")),
    fabrics: resolveFabrics(nodes, groups, scope),
    mpi,
    ...(inventory.get("slurm").present && { slurm: resolveSlurm(inventory.get("slurm")) }),
    groups: [...groups.members].map(([name, members]) => ({ name, nodes: members })),
    nodes,
    ...(playbooks.length > 0 && { playbooks }),
    ...(excluded.length > 0 && { excluded }),
  };
}

function resolveUsers(section: Entry<string[]>): Pick<Cluster, "users" | "userGroups"> {
  const users = new Claims("user", "List each user once.");
  for (const item of section.items()) users.claim(item.value, item);
  const userGroups = section.values().flatMap((name) => (name.startsWith("@") ? name.slice(1) : []));
  return {
    users: section.values().filter((name) => !name.startsWith("@")),
    ...(userGroups.length > 0 && { userGroups }),
  };
}

function resolvePlaybooks(
  section: Entry<PlaybooksInput>,
  nodes: readonly ClusterNode[],
  groups: Groups,
  folders: Folders,
): SitePlaybook[] {
  return section.members().flatMap((entry) => {
    const path = resolvePath(entry.get("path"), folders);
    const selection = entry.get("nodes");
    const chosen = selection.absent ? nodes.map(({ name }) => name) : groups.select(selection);
    return path === undefined ? [] : { name: entry.key, path, nodes: chosen };
  });
}
