import { posix } from "node:path";
import { rowsOf } from "../facts/fields.js";
import type { Fact } from "../model/fact.js";
import type { MpiSettings } from "../model/mpi-settings.js";
import { RECEIPT } from "../mpi/receipt.js";
import { STACKS } from "../mpi/stacks.js";
import { raw, sh } from "../text/shell.js";

interface MpiPrefix {
  readonly stack: MpiSettings["stack"];
  readonly version: string;
  readonly prefix: string;
  /** An earlier apply filled it. */
  readonly ours: boolean;
}

const USUAL_PLACES =
  "/usr/local /usr/local/* /usr/mpi/*/* /opt/* /opt/*/* /opt/intel/{impi,oneapi/mpi}/* /opt/ohpc/pub/mpi/*";

const HEADERS = "{,ompi/,intel64/}include/mpi.h include64/mpi.h";
const MACROS = "(OMPI_(MAJOR|MINOR|RELEASE)|I_MPI|MVAPICH2?|MPICH)_VERSION";

/** The offspring of MPICH define its macro too, so it comes last. */
const BY_MACRO = [
  ["I_MPI", "intel"],
  ["MVAPICH2", "mvapich2"],
  ["MVAPICH", "mvapich"],
  ["MPICH", "mpich"],
] as const;

/** Tells installations apart by their header, so that no program of unknown origin runs as root. */
export function mpiPrefixes(given: readonly string[]): Fact<readonly MpiPrefix[]> {
  const launchers = Object.values(STACKS).flatMap(({ layout }) =>
    layout.programFolders.map((folder) => `${folder}/${layout.launcher}`),
  );
  return {
    name: "mpi-prefixes",
    probe: () => sh`local prefix file
for prefix in ${given} ${raw(USUAL_PLACES)}; do
  for file in ${raw(HEADERS)}; do
    [ -f "$prefix/$file" ] || continue
    (
      cd -P "$prefix" || exit
      printf 'prefix\t%s\n' "$PWD"
      sed -En ${String.raw`s/^#\s*define\s+(${MACROS})\s+"?([^" ]+).*/macro\t\1\t\4/p`} "$file"
      for file in ${[...new Set(launchers)]} ${RECEIPT}; do
        [ ! -e "$file" ] || printf 'file\t%s\n' "$file"
      done
      [ ! -f VERSION ] || sed -n 's/^HPC-X v\([0-9.]*\).*/macro\tHPCX\t\1/p' VERSION
      printf '\f'
    )
    break
  done
done`,
    parse(output) {
      const found = output.split("\f").flatMap((section) => identify(section) ?? []);
      // HPC-X's Open MPI does not run without the rest of the bundle.
      const whole = found.filter(({ prefix }) => !found.some((outer) => prefix === `${outer.prefix}/ompi`));
      return [...new Map(whole.map((one) => [one.prefix, one])).values()];
    },
  };
}

function identify(section: string): MpiPrefix | undefined {
  const of = rowsOf(section);
  const [prefix] = of("prefix").flat();
  if (prefix === undefined) return undefined;
  const files = of("file").flat();
  const macro = (name: string): string | undefined => of("macro").find(([key]) => key === name)?.[1];
  const openmpi = ["MAJOR", "MINOR", "RELEASE"]
    .flatMap((part) => macro(`OMPI_${part}_VERSION`) ?? [])
    .join(".");
  const hpcx = macro("HPCX") ?? /hpcx-v?([\d.]*\d)/.exec(prefix)?.[1] ?? openmpi;
  const claims: (readonly [MpiSettings["stack"], string | undefined])[] = [
    ["hpcx", hpcx],
    ["openmpi", openmpi],
    ...BY_MACRO.map(([name, stack]) => [stack, macro(`${name}_VERSION`)] as const),
  ];
  const hasLauncher = (stack: MpiSettings["stack"]): boolean => {
    const { programFolders, launcher } = STACKS[stack].layout;
    return programFolders.some((folder) => files.includes(`${folder}/${launcher}`));
  };
  const [stack, version] = claims.find(([name, claimed]) => claimed && hasLauncher(name)) ?? [];
  if (stack === undefined || version === undefined) return undefined;
  const ours = files.includes(RECEIPT);
  // Its module has the version that the inventory gave, and so has the default prefix.
  const named = ours ? new RegExp(`^${stack}-(\\d.*)`).exec(posix.basename(prefix))?.[1] : undefined;
  return { stack, version: named ?? version, prefix, ours };
}
