import type { Cluster, MpiSettings, MpiStackName } from "../model/cluster.js";
import { memoize } from "../text/memoize.js";
import { MPI_FAMILIES, type MpiStack } from "./stack.js";
import { hpcx } from "./stacks/hpcx.js";
import { intel } from "./stacks/intel.js";
import { mpich } from "./stacks/mpich.js";
import { mvapich } from "./stacks/mvapich.js";
import { mvapich2 } from "./stacks/mvapich2.js";
import { openmpi } from "./stacks/openmpi.js";

/** Every MPI stack, under its name in the inventory. Each comes after the one that it derives from. */
export const STACKS = { openmpi, hpcx, mpich, mvapich2, mvapich, intel } satisfies Record<string, MpiStack>;

declare module "../model/cluster.js" {
  // eslint-disable-next-line @typescript-eslint/no-empty-object-type
  interface KnownMpiStacks extends Record<keyof typeof STACKS, true> {}
}

export const MPI_STACKS = Object.keys(STACKS) as readonly MpiStackName[];

/** The order in which to try the signatures: a derived stack also bears those of its origin. */
export const DERIVED_FIRST = Object.keys(MPI_FAMILIES).flatMap((family) =>
  MPI_STACKS.filter((name) => STACKS[name].family === family).reverse(),
);

export function stackNamed(name: string): MpiStack {
  const known = MPI_STACKS.find((one) => one === name);
  if (!known) throw new Error(`there is no MPI stack ${name}`);
  return STACKS[known];
}

/** The entries of the cluster's `mpi`, and then those of groups and nodes. */
export const allStacksOf = memoize(({ mpi, nodes }: Cluster): MpiSettings[] => [
  ...new Set([...mpi, ...nodes.flatMap((node) => node.mpi ?? [])]),
]);

/** As in "Open MPI 5.0.7". */
export function titleOf({ stack, version }: MpiSettings): string {
  return `${STACKS[stack].title} ${version ?? ""}`.trim();
}

/** Where the stack's launcher may be, below its prefix. */
export function launcherPaths(name: MpiStackName): string[] {
  const { programFolders, launcher } = STACKS[name].layout;
  return programFolders.map((folder) => `${folder}/${launcher}`);
}
