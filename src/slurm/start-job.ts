// The two ways to start an MPI job in an allocation: by srun, or by the stack's own launcher.

import type { Cluster } from "../model/cluster.js";
import type { MpiStack } from "../mpi/stack.js";
import type { MpiAccess } from "../verify/mpi/access.js";
import type { Allocation } from "./allocation.js";
import { slurmProgram } from "./nodes.js";
import { assignments, pmiFor } from "./srun.js";

export interface SlurmStart {
  /** The command that starts tasks in the allocation. */
  readonly srun: readonly string[];
  readonly by: "srun" | "launcher";
  /** `NAME=value` that srun needs for this stack. Absent where our module sets that, or no PMI fits. */
  readonly pmi?: readonly string[];
}

/** Our module promises a plain srun. Any other MPI is likelier to work with its own launcher. */
export function slurmStartOf(
  { slurm }: Cluster,
  allocation: Allocation | undefined,
  node: string | undefined,
  stack: MpiStack,
  { isOurModule }: MpiAccess,
): SlurmStart | undefined {
  const task = allocation?.tasks.find((one) => one.node === node);
  if (!slurm || !task) return undefined;
  const srun = [slurmProgram(slurm, "srun"), `--jobid=${task.job}`];
  const pmi = pmiFor(stack, allocation?.pmi);
  if (isOurModule) return { srun, by: pmi && !slurm.isNoticed ? "srun" : "launcher" };
  return { srun, by: "launcher", pmi: pmi && assignments({ ...pmi.ofSrun, ...pmi.ofRanks }) };
}

/** The doctor runs several small jobs at once, and one may follow a step that is still being ended. */
const SHARING = ["--overcommit", "--overlap"];

/** The command up to the program. `names` are Slurm's for the nodes, and `launcher` is the stack's own command. */
export function startInSlurm(
  { srun, by, pmi = [] }: SlurmStart,
  names: readonly string[],
  ranks: number,
  launcher: readonly string[],
): string[] {
  const [nodes, each] = [names.length, ranks / names.length];
  if (by === "srun") {
    const placement = [
      `--nodes=${nodes}`,
      `--nodelist=${names.join()}`,
      `--ntasks=${ranks}`,
      `--ntasks-per-node=${each}`,
    ];
    return [
      ...(pmi.length > 0 ? ["env", ...pmi] : []),
      ...srun,
      ...placement,
      ...SHARING,
      "--kill-on-bad-exit",
    ];
  }
  // As a task, the launcher and its local ranks get a job's limits. It must then be told of the other nodes.
  const asInBatchScript = assignments({
    SLURM_NODELIST: names.join(),
    SLURM_JOB_NODELIST: names.join(),
    SLURM_NNODES: String(nodes),
    SLURM_JOB_NUM_NODES: String(nodes),
    SLURM_NTASKS: String(ranks),
    SLURM_NPROCS: String(ranks),
    SLURM_TASKS_PER_NODE: `${each}(x${nodes})`,
    SLURM_OVERLAP: "1",
  });
  const task = ["--nodes=1", `--nodelist=${names[0]}`, "--ntasks=1", "--mpi=none", "--cpu-bind=none"];
  const ofStep = ["SLURM_STEP_ID", "SLURM_STEPID", "SLURM_MPI_TYPE"].flatMap((name) => ["-u", name]);
  return [...srun, ...task, ...SHARING, "env", ...ofStep, ...asInBatchScript, ...launcher];
}
