import type { Rail } from "../facts/rails.js";
import type { MpiSettings, Scope } from "../model/cluster.js";
import type { PackageRole } from "../platform/platform.js";
import type { DeviceList } from "./devices.js";
import type { HostfileSyntax } from "./hostfiles.js";
import type { Launcher } from "./launcher.js";

/** A variable without a value is not set. */
export type Variables = Readonly<Record<string, string | undefined>>;

export type NodeVariables = Readonly<Record<string, string | DeviceList | undefined>>;

/** Where things may be below a prefix. */
export interface Layout {
  /** The first of `programFolders` that has this program holds the stack. */
  readonly launcher: string;
  readonly programFolders: readonly string[];
  readonly libraryFolders: readonly string[];
  /** Its wrappers hold the prefix that they were built for. */
  readonly fixedPrefix?: boolean;
}

/** A stack as found on a node. Paths are absolute. */
export interface Installation {
  readonly version: string;
  readonly prefix: string;
  readonly suffix: string;
  readonly programFolder: string;
  /** The names of the launchers, wrappers and daemons in it. */
  readonly programs: readonly string[];
  readonly libraryFolders: readonly string[];
  /** The lines that the stack's `probeBuild` printed. */
  readonly build: readonly string[];
}

/** What the nodes that run ranks have in common. */
export interface Hardware {
  /** Absent while the nodes that were read are alike, and others could not be read. */
  readonly mixed?: boolean;
  readonly allMellanox: boolean;
}

export interface RuntimeContext extends Scope {
  readonly settings: MpiSettings;
  readonly installation: Installation;
  readonly rails: readonly Rail[];
  readonly hardware: Hardware;
  /** Holds our scripts for this stack. */
  readonly folder: string;
}

/** One of our scripts, which stands in for a program of the stack. */
export interface Script {
  /** Below `RuntimeContext.folder`. */
  readonly path: string;
  /** What its text follows from. Nodes with the same data share one rendering. */
  readonly data: object;
  text(): string;
}

/** How jobs of one stack run on one node. */
export interface Runtime {
  /** True for every rank of a job, so a launcher may forward them. */
  readonly job: Variables;
  /** True on this node alone. They stay out of the user's shell, so that no launcher can forward them. */
  readonly node: NodeVariables;
  /** Added to `job` where the nodes' CPUs or cards differ. */
  readonly mixed?: Variables;
  /** Names of the job's variables that the launcher always takes to the other nodes. */
  readonly forwarded?: RegExp;
  /** The launchers, and the daemons that they start on each node. */
  readonly scripts: readonly Script[];
}

/** The ways to fill a prefix with the stack. Any stack can also be adopted, or come from a distribution that packages it. */
export interface Routes {
  readonly archive: boolean;
  /** Bash that runs `$work/installer.sh` through `unprivileged`, and sets `$tree` to the stack's folder. */
  readonly installer?: string;
  readonly source?: { readonly configure: readonly string[]; readonly packages?: readonly PackageRole[] };
}

/** A prefix that has an mpi.h, as discover reads it. */
export interface Header {
  readonly prefix: string;
  readonly macro: (name: string) => string | undefined;
  /** What the stack's `versionFile` gave. */
  readonly fileVersion?: string;
}

/** How discover and the doctor recognise a stack that the inventory does not name. */
export interface Signature {
  /** The macros of mpi.h that `version` asks for. */
  readonly macros: readonly string[];
  /** A file in the prefix that has the version, and the sed script that prints it. */
  readonly versionFile?: { readonly path: string; readonly sed: string };
  /** Undefined for another stack's header. */
  version(header: Header): string | undefined;
  /** In the output of `mpirun --version` and `mpichversion`. Undefined for a stack that passes for its origin there. */
  readonly versionOutput:
    | {
        /** An extended regular expression for the lines to keep. */
        readonly lines: string;
        readonly name: RegExp;
      }
    | undefined;
  /** Its own environment variables start with one of these and "_". */
  readonly variablePrefixes: readonly string[];
}

/** What all stacks that derive from one MPI share. */
export const MPI_FAMILIES = {
  openmpi: {
    title: "Open MPI",
    /** In what ldd says of a program that was built with it. */
    library: /libmpi\.so\.(20|40)\b|libopen-pal/,
    /** The variables that its launcher takes to the other nodes. */
    forwarded: /^(OMPI|PRTE)_/,
    /** What its launcher starts on the other nodes. A release has one of them. */
    daemons: ["orted", "prted"],
    usesHydra: false,
    slurmMpiType: "pmix",
  },
  mpich: {
    title: "MPICH, MVAPICH or Intel MPI",
    library: /libmpich\w*\.so|libmpi\.so\.12\b/,
    forwarded: /^/,
    daemons: ["hydra_pmi_proxy", "pmi_proxy"],
    usesHydra: true,
    slurmMpiType: "pmi2",
  },
} as const;

export interface MpiStack {
  readonly title: string;
  readonly family: keyof typeof MPI_FAMILIES;
  readonly signature: Signature;
  readonly routes: Routes;
  readonly hostfile: HostfileSyntax;
  readonly launcher: Launcher;
  readonly layout: Layout;
  /** Whether a build of this kind uses the node's UCX, as opposed to its own or none. */
  needsUcx?(settings: MpiSettings): boolean;
  /** Whether this release runs on uDAPL. Absent for a stack that never can. */
  readonly needsDapl?: (settings: MpiSettings) => boolean;
  /** Bash that calls `build WORD` for each thing that the build can do. It has `$prefix`, `$bin` and the array `libraries`. */
  readonly probeBuild?: () => string;
  /** What is wrong, for a build that could only use TCP. */
  withoutRdma?(build: readonly string[]): string | undefined;
  /** `driver` is what a vendor's driver calls itself, and absent for the distribution's. */
  driverWarning?(settings: MpiSettings, driver: string | undefined): string | undefined;
  /** It tunes itself by CPU and card, so its runtime has `mixed` and the nodes' CPUs are compared. */
  readonly tunesByHardware?: boolean;
  /** Under srun it finds Slurm's PMI library only through this variable. */
  readonly pmiLibraryVariable?: string;
  /** Without these it does not find its own files. */
  places?(installation: Installation): Variables;
  runtime(context: RuntimeContext): Runtime;
}
