// How srun lets the ranks of an MPI job find each other.

import { rowsOf } from "../facts/fields.js";
import type { Fact } from "../model/fact.js";
import { nodeScriptIn } from "../mpi/paths.js";
import { scriptFrom } from "../mpi/scripts.js";
import { MPI_FAMILIES, type MpiStack, type Script, type Variables } from "../mpi/stack.js";
import { sh } from "../text/shell.js";
import { slurmProgram } from "./nodes.js";

export interface SlurmPmi {
  /** What `srun --mpi` takes. Empty where srun did not say. */
  readonly types: readonly string[];
  /** The path of Slurm's own PMI-2 library. */
  readonly library?: string;
}

const LIBRARY_FOLDERS = ["/usr/lib64", "/usr/lib/*-linux-gnu", "/usr/lib", "/usr/local/lib"].join(",");

export const slurmPmi: Fact<SlurmPmi> = {
  name: "slurm-pmi",
  probe: ({ cluster: { slurm } }) =>
    slurm
      ? sh`local file
timeout 10 ${slurmProgram(slurm, "srun")} --mpi=list 2>&1
for file in ${slurm.programs === undefined ? [] : [slurm.programs.replace(/[^/]*\/*$/, "")]}{lib64,lib}/libpmi2.so* {${{ script: LIBRARY_FOLDERS }}}/libpmi2.so*; do
  printf 'library\t%s\n' "$file"
done`
      : "",
  parse: (output) => ({
    // Releases before 22.05 put "srun: " before each name.
    types: [...output.matchAll(/^(?:srun: |\t)(\w+)$/gm)].map(([, type = ""]) => type),
    library: rowsOf(output)("library")
      .flat()
      .find((path) => path.startsWith("/")),
  }),
};

/** What makes srun start this stack's ranks as one job. Undefined where the two have no PMI in common. */
export function pmiFor(
  { family, pmiLibraryVariable }: MpiStack,
  { types = [], library }: Partial<SlurmPmi> = {},
): Record<"ofSrun" | "ofRanks", Variables> | undefined {
  const { slurmMpiType } = MPI_FAMILIES[family];
  if (types.length > 0 && (!types.includes(slurmMpiType) || (pmiLibraryVariable && library === undefined)))
    return undefined;
  return {
    ofSrun: {
      SLURM_MPI_TYPE: slurmMpiType,
      // Slurm 22.05's tree lets nodes through a fence early. Ranks then leave while their peers wait for them in MPI_Finalize.
      SLURM_PMIX_FENCE: slurmMpiType === "pmix" ? "ring" : undefined,
    },
    ofRanks: pmiLibraryVariable ? { [pmiLibraryVariable]: library } : {},
  };
}

export function assignments(variables: Variables): string[] {
  return Object.entries(variables).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${value}`,
  );
}

const taskProlog = scriptFrom<{ nodeScript: string; variables: readonly string[] }>("mpi/task-prolog");

/** What a module needs so that a plain `srun` wires the ranks up, and gives each its own node's settings. */
export function srunSupport(
  stack: MpiStack,
  folder: string,
  offered: SlurmPmi | undefined,
): { variables: Variables; scripts: Script[] } {
  const { ofSrun, ofRanks = {} } = pmiFor(stack, offered) ?? {};
  return {
    variables: { ...ofSrun, SLURM_TASK_PROLOG: `${folder}/task-prolog` },
    scripts: [
      taskProlog("task-prolog", { nodeScript: nodeScriptIn(folder), variables: assignments(ofRanks) }),
    ],
  };
}
