import { rowsOf } from "../facts/fields.js";
import type { Fact } from "../model/fact.js";
import type { MpiSettings } from "../model/mpi-settings.js";
import { raw, sh } from "../text/shell.js";
import { RECEIPT, receiptOf } from "./receipt.js";
import type { DistributionBuild, Installation, MpiStack } from "./stack.js";
import { STACKS } from "./stacks.js";

export interface MpiSighting {
  readonly installation?: Installation;
  /** The prefix that we are to fill holds files that we did not put there. */
  readonly foreign: boolean;
  /** Of an adopted prefix that we once filled. */
  readonly receipt?: string;
}

const VERSION = /^\w[\w.+-]*$/;

/** Describes the stack at `$prefix`, if there is one. */
function describe({ layout, probeBuild = "" }: MpiStack): string {
  return sh`for bin in ${layout.programFolders}; do
  bin=$prefix/$bin libraries=()
  [ -x "$bin/"${layout.launcher}"$suffix" ] || [ -x "$bin/"${layout.launcher} ] || continue
  printf 'found\t%s\t%s\t%s\t%s\n' "$version" "$prefix" "$suffix" "$bin"
  for file in "$bin"/{mpi*,*_proxy}; do [ ! -x "$file" ] || printf 'program\t%s\n' "\${file##*/}"; done
  for file in ${layout.libraryFolders}; do [ ! -d "$prefix/$file" ] || libraries+=("$prefix/$file"); done
  for file in "\${libraries[@]}"; do printf 'library\t%s\n' "$file"; done
  build() { printf 'build\t%s\n' "$1"; }
  ${raw(probeBuild)}
  break
done`;
}

function probePackaged(stack: MpiStack, { prefix, suffix, versionFile }: DistributionBuild): string {
  return sh`prefix=${prefix} suffix=${suffix} version=
for file in ${raw(versionFile)}; do
  while read -r key value; do [ "$key" != Version: ] || version=$value; done <"$file"
done
[ -z "$version" ] || ${raw(describe(stack))}`;
}

function probeEntry({ stack: name, prefix, version = "", origin }: MpiSettings): string {
  const stack = STACKS[name];
  if (prefix === undefined)
    return Object.values(stack.builds ?? {})
      .map((build) => probePackaged(stack, build))
      .join("\n");
  const place = sh`prefix=${prefix} suffix= version=${version}`;
  const readReceipt = sh`${raw(place)} value=
read -r value <"$prefix/"${RECEIPT}`;
  if (!origin) {
    return sh`${raw(readReceipt)}
[[ ! $value =~ ^[0-9a-f]{64}$ ]] || printf 'receipt\t%s\n' "$value"
${raw(describe(stack))}`;
  }
  return sh`${raw(readReceipt)}
[ -n "$value" ] || [ ! -e "$prefix" ] || [ -z "$(ls -A "$prefix")" ] || echo foreign
[ "$value" != ${receiptOf(origin)} ] || ${raw(describe(stack))}`;
}

function parseEntry(output: string): MpiSighting {
  const of = rowsOf(output);
  const values = (tag: string): string[] => of(tag).map((fields) => fields.join(" "));
  const foreign = values("foreign").length > 0;
  const [version = "", prefix = "", suffix = "", programFolder = ""] = of("found")[0] ?? [];
  if (!VERSION.test(version)) return { foreign };
  const found = { programs: values("program"), libraryFolders: values("library"), build: values("build") };
  const [receipt] = values("receipt");
  return { foreign, receipt, installation: { version, prefix, suffix, programFolder, ...found } };
}

/** One sighting for each entry of the inventory's `mpi`. */
export const installedMpi: Fact<readonly MpiSighting[]> = {
  name: "installed-mpi",
  probe: ({ cluster }) =>
    cluster.mpi
      .map(
        (settings) =>
          `local prefix suffix version bin libraries file key value\n${probeEntry(settings)}\nprintf '\\f'`,
      )
      .join("\n"),
  parse: (output) => output.split("\f").slice(0, -1).map(parseEntry),
};
