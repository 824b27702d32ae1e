// How the job user gets at one MPI.

import { moduleName } from "../../mpi/paths.js";
import type { Installation } from "../../mpi/stack.js";
import { stackNamed } from "../../mpi/stacks.js";
import { assignments } from "../../slurm/srun.js";
import { raw, sh } from "../../text/shell.js";
import { type TestedCluster, wasNeverApplied } from "../nodes/tested-cluster.js";

export interface MpiAccess {
  /** Commands for the user's login shell that put the compiler and the launcher in PATH. */
  readonly setup: readonly string[];
  /** Those are called by their full path: only then does Open MPI 4 tell the other nodes where it is. */
  readonly programs?: Pick<Installation, "programFolder" | "suffix">;
  /** `NAME=value` for each rank, as the other nodes do not run `setup`. */
  readonly variables?: readonly string[];
  /** `setup` loads a module that apply wrote. */
  readonly isOurModule?: boolean;
}

export const FROM_PATH: MpiAccess = { setup: [] };

export function isOurs(tested: TestedCluster, playbook: "hostfiles" | "modules"): boolean {
  return !wasNeverApplied(tested) && !tested.reachable.some(({ node }) => node.unmanaged.includes(playbook));
}

export function throughOurModule(stack: string, version?: string): MpiAccess {
  return { setup: [sh`module load ${moduleName(stack, version)}`], isOurModule: true };
}

/** What a module for it would set, and no choice of transport. `shell` is the job user's. */
export function throughInstallation(stack: string, installation: Installation, shell: string): MpiAccess {
  const { prefix, programFolder, suffix, libraryFolders } = installation;
  const programs = { programFolder, suffix };
  if (prefix === "/usr") return { setup: [], programs };
  const places = stackNamed(stack).places?.(installation) ?? {};
  const libraries = libraryFolders.join(":") || undefined;
  const isCsh = shell.endsWith("csh");
  const set = (name: string, word: string): string =>
    isCsh ? `setenv ${name} ${word}` : `export ${name}=${word}`;
  const earlierLibraries = isCsh ? "" : '"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"';
  return {
    programs,
    variables: assignments({ ...places, LD_LIBRARY_PATH: libraries }),
    setup: [
      set("PATH", sh`${programFolder}:"$PATH"`),
      ...(libraries ? [set("LD_LIBRARY_PATH", sh`${libraries}${raw(earlierLibraries)}`)] : []),
      ...Object.entries(places).flatMap(([name, value]) =>
        value === undefined ? [] : set(name, sh`${value}`),
      ),
    ],
  };
}

/** The command, with the stack's compiler or launcher as this access calls it. */
export function withPrograms({ programs }: MpiAccess, command: readonly string[]): string[] {
  return command.map((word) =>
    programs && ["mpicc", "mpirun", "mpiexec"].includes(word)
      ? `${programs.programFolder}/${word}${programs.suffix}`
      : word,
  );
}
