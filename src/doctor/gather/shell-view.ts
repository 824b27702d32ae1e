import { byKey, rowsOf } from "../../facts/fields.js";
import { STACKS } from "../../mpi/stacks.js";
import { readVersion } from "../../mpi/version-output.js";
import { shellScript } from "../../text/shell.js";
import { IBV_DEVICES, readIbvDevices } from "./verbs-access.js";

/** What a program that is started from a shell would meet. */
export interface ShellView {
  /** By `ulimit`'s letter. */
  readonly limits: Readonly<Record<string, string>>;
  /** Device files that cannot be opened, and folders that cannot be written. */
  readonly closed: readonly string[];
  /** Paths by name, of those that are in PATH. */
  readonly programs: Readonly<Record<string, string>>;
  readonly settings: readonly Setting[];
  /** The first lines of `mpirun --version`, and MPICH's device. */
  readonly mpiVersion?: string;
  /** What `ucx_info` lists, as in "rc_verbs/mlx5_0:1". Absent where it is not installed. */
  readonly ucxTransports?: readonly string[];
  /** It printed an error, which then is why a transport is missing. */
  readonly ucxComplains?: boolean;
  /** What libibverbs gives the user. */
  readonly verbs?: { readonly devices: readonly string[]; readonly complaints: readonly string[] };
  /** The lines of dat.conf. Absent where there is none. */
  readonly datConf?: readonly string[];
}

/** A setting of an MPI library, under the name of its environment variable. Later ones override earlier ones. */
export interface Setting {
  readonly name: string;
  readonly value: string;
  /** A parameter file, our script for the node's ranks, the shell, or a flag of the launcher. */
  readonly kind: "file" | "node" | "shell" | "command";
  /** A file's path, "the environment" or "the command". */
  readonly origin: string;
}

const PROGRAMS = ["mpirun", "mpicc", "mpi-env", "orted", "prted", "hydra_pmi_proxy", "pmi_proxy"];
const SIGNATURES = Object.values(STACKS).map(({ signature }) => signature);
const LIBRARY_PREFIXES = ["UCX", "FI", "PSM[23]", "RDMAV", "DAT"];
const PREFIXES = new Set([...LIBRARY_PREFIXES, ...SIGNATURES.flatMap((one) => one.variablePrefixes)]);
const VARIABLES = `(${[...PREFIXES].join("|")})_|LD_(PRELOAD|LIBRARY_PATH)`;
export const MPI_VARIABLE = new RegExp(`^(${VARIABLES})`);

export const ENVIRONMENT = "the environment";

/** Bash that prints what `readShellView` reads. */
export function shellViewScript(): string {
  return shellScript("src/doctor/gather/shell-view.sh", { mpi_programs: PROGRAMS, mpi_variables: VARIABLES });
}

/** Adds what the user's libraries can reach. */
export function librariesScript(): string {
  return `${IBV_DEVICES}\n${shellScript("src/doctor/gather/libraries.sh")}`;
}

export function readShellView(output: string): ShellView {
  const of = rowsOf(output);
  const programs = byKey(of("program"));
  const ucx = of("ucx").flat();

  return {
    limits: byKey(of("limit")),
    closed: of("closed").flat(),
    programs,
    settings: readSettings(of, programs["mpi-env"] ?? ""),
    mpiVersion: readVersion(output),
    ucxTransports:
      ucx.length > 0 ? ucx.flatMap((name, at) => (at % 2 === 0 ? `${name}/${ucx[at + 1]}` : [])) : undefined,
    ucxComplains: of("ucx-error").length > 0,
    verbs: readIbvDevices(output),
    datConf: of("dat").length > 0 ? of("dat").flat() : undefined,
  };
}

function readSettings(of: ReturnType<typeof rowsOf>, nodeScript: string): Setting[] {
  const split = (line: string): { name: string; value: string } => {
    const [, name = "", value = ""] = /^\s*(\w+)\s*=\s*(.*?)\s*$/s.exec(line) ?? [];
    return { name, value };
  };
  const inFiles = of("file").map(([origin = "", ...line]): Setting => {
    const { name, value } = split(line.join(" "));
    const prefix = origin.endsWith("mca-params.conf") ? "OMPI_MCA_" : "";
    return { name: prefix + name, value, kind: "file", origin };
  });
  const own = of("own").map((line) => split(line.join(" ")));
  const originOf = ({ name, value }: { name: string; value: string }): string =>
    of("mention").findLast(([, ...line]) =>
      [name, value].every((part) => line.join(" ").includes(part)),
    )?.[0] ?? ENVIRONMENT;
  return [
    ...inFiles,
    ...of("rank").map((line): Setting => ({ ...split(line.join(" ")), kind: "node", origin: nodeScript })),
    ...own.map((setting): Setting => ({ ...setting, kind: "shell", origin: originOf(setting) })),
  ];
}
