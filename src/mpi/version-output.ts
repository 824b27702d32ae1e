// Which MPI a launcher belongs to, by its own words.

import { rowsOf } from "../facts/fields.js";
import type { MpiStackName } from "../model/cluster.js";
import { raw, sh } from "../text/shell.js";
import { DERIVED_FIRST, STACKS } from "./stacks.js";

const VERSION_LINES = Object.values(STACKS)
  .flatMap(({ signature }) => signature.versionOutput?.lines ?? [])
  .join("|");

/** Prints what `readVersion` reads. `launcher` is a shell word. */
export function versionOf(launcher: string): string {
  // Beside another launcher, the mpichversion in PATH belongs to another MPI.
  return sh`{
  said=$(timeout 20 ${raw(launcher)} --version)
  echo "$said"
  [[ $said != *HYDRA* ]] || timeout 20 mpichversion
} </dev/null 2>/dev/null |
  sed -En ${`/${VERSION_LINES}/s/^/version\\t/p`}`;
}

/** The first lines of `mpirun --version`, and MPICH's device. */
export function readVersion(output: string): string | undefined {
  const lines = rowsOf(output)("version").flat().join(" ");
  return (
    lines
      .replace(/\s+/g, " ")
      .replace(/\S+ \(Open ?(MPI|RTE)\)/, "Open MPI")
      .trim() || undefined
  );
}

export function stackOfVersion(version: string): MpiStackName | undefined {
  return DERIVED_FIRST.find((name) => STACKS[name].signature.versionOutput?.name.test(version));
}
