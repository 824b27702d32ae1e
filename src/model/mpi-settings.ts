import type { Artifact } from "./adapter-settings.js";

export type MpiRoute = MpiOrigin["method"] | "packages";

/** Registers each `src/mpi/stacks/NAME.ts`, with the ways to install it. All can be adopted too. */
export const MPI_ROUTES = {
  openmpi: ["packages", "archive", "source"],
  hpcx: ["archive"],
  mpich: ["packages", "archive", "source"],
  mvapich2: ["archive", "source"],
  mvapich: ["archive", "source"],
  intel: ["archive", "installer"],
} satisfies Record<string, readonly MpiRoute[]>;

export const MPI_STACKS = Object.keys(MPI_ROUTES) as readonly (keyof typeof MPI_ROUTES)[];

/** With no `prefix`, the stack comes from the distribution. With a `prefix` and no `origin`, it is adopted. */
export interface MpiSettings {
  readonly stack: (typeof MPI_STACKS)[number];
  /** Only the distribution's packages go without. */
  readonly version?: string;
  readonly prefix?: string;
  readonly origin?: MpiOrigin;
  /** More packages that it needs. */
  readonly packages?: readonly string[];
  /** Set up uDAPL even for a release that does not need it. */
  readonly dapl?: boolean;
  /** Variables that the module sets. They override ours. */
  readonly env: Readonly<Record<string, string>>;
}

/** The file that we fill a prefix from. */
export interface MpiOrigin extends Artifact {
  readonly method: "archive" | "installer" | "source";
  readonly sha256: string;
  /** For `source`: arguments that follow ours. */
  readonly configure: readonly string[];
}
