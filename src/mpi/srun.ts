import { nodeScriptIn } from "./paths.js";
import type { MpiStack, Script, Variables } from "./stack.js";

/** What a module needs so that a plain `srun` wires the ranks up, and gives each its own node's settings. */
export function srunSupport(
  { hostfile }: MpiStack,
  folder: string,
): { variables: Variables; scripts: Script[] } {
  return {
    variables: {
      SLURM_MPI_TYPE: hostfile === "openmpi" ? "pmix" : "pmi2",
      SLURM_TASK_PROLOG: `${folder}/task-prolog`,
    },
    scripts: [
      { path: "task-prolog", template: "mpi/task-prolog", data: { nodeScript: nodeScriptIn(folder) } },
    ],
  };
}
