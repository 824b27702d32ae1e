// Finds the MPI that the job user gets, on a cluster that someone else set up.

import { dirname } from "node:path/posix";
import { rowsOf } from "../../facts/fields.js";
import type { MpiStackName } from "../../model/cluster.js";
import type { Session } from "../../model/session.js";
import { readVersion, stackOfVersion, versionOf } from "../../mpi/version-output.js";
import { sh } from "../../text/shell.js";
import { inLoginShell, scriptOutput } from "../access/login-shell.js";
import type { Account } from "../nodes/facts.js";
import { attempt } from "../run-tool.js";
import type { MpiAccess } from "./access.js";

const LOOK_SECONDS = 40;
const MOST_MODULES_TRIED = 3;

/** A part of a module's name, as in "openmpi4/4.1.6" or "mpi/mpich-x86_64". */
const MPI_MODULE = /(^|\/)((open|i|intel-?|intel-oneapi-)?mpi(ch)?|mvapich|hpc-?x)\d*([/-]|$)/i;

export interface UsersMpi {
  readonly stack: MpiStackName;
  /** The real path of its mpirun. */
  readonly launcher: string;
  /** The folder of PATH that has it. */
  readonly programFolder: string;
  readonly access: MpiAccess;
}

/** The one whose mpirun is in PATH after `setup`. */
export async function mpiAfter(
  session: Session,
  account: Account,
  setup: readonly string[],
): Promise<UsersMpi | undefined> {
  const look = `printf 'launcher\\t%s\\t%s\\n' "$(readlink -f "$(type -P mpirun)")" "$(type -P mpirun)"\n${versionOf("mpirun")}`;
  const call = { label: `looking for the MPI of ${account.name}`, seconds: LOOK_SECONDS };
  const output =
    scriptOutput((await attempt(session, inLoginShell(account, look, setup), call)).output) ?? "";
  const stack = stackOfVersion(readVersion(output) ?? "");
  const [launcher = "", inPath = ""] = rowsOf(output)("launcher")[0] ?? [];
  return stack && { stack, launcher, programFolder: dirname(inPath), access: { setup } };
}

/** The one in PATH after a login, or else that of the first module which gives one. */
export async function findUsersMpi(session: Session, account: Account): Promise<UsersMpi | undefined> {
  const inPath = await mpiAfter(session, account, []);
  if (inPath) return inPath;
  const call = { label: `listing the modules of ${account.name}`, seconds: LOOK_SECONDS };
  const { output } = await attempt(session, inLoginShell(account, ":", ["module -t avail"]), call);
  for (const name of mpiModulesIn(output).slice(0, MOST_MODULES_TRIED)) {
    const found = await mpiAfter(session, account, [sh`module load ${name}`]);
    // The other nodes do not load the module that we picked.
    if (found)
      return {
        ...found,
        access: { ...found.access, programs: { programFolder: found.programFolder, suffix: "" } },
      };
  }
  return undefined;
}

/** Those that are marked as defaults come first, and then the newest. */
export function mpiModulesIn(listing: string): string[] {
  const modules = [...listing.matchAll(/^(\w[\w.+/-]*[\w+])(\(default\))?(?: <.*>)? *$/gm)]
    .map(([, name = "", mark]) => ({ name, isDefault: mark !== undefined }))
    .filter(({ name }) => MPI_MODULE.test(name));
  return modules
    .reverse()
    .sort((a, b) => Number(b.isDefault) - Number(a.isDefault))
    .map(({ name }) => name);
}
