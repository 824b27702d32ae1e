import { type Cluster, fabricOf, launchHca, type Scope } from "../model/cluster.js";
import { memoize } from "../text/memoize.js";

export interface JobRequest {
  /** Has exactly as many slots as there are ranks, unless the launcher `spreads`. */
  readonly hostfile: string;
  readonly ranks: number;
  /** Must reach the environment or the command line of every helper process on every node. */
  readonly tag: string;
  /** Runs ssh on every node, and has the tag in its name. */
  readonly taggedSsh: string;
  /** It runs in an allocation, and starts its helpers with srun. */
  readonly isInSlurm?: boolean;
}

/** A path for messages that the library says it set up. */
export interface Lane {
  /** Without a domain. Absent when the library says it once for the whole job. */
  readonly hostname?: string;
  /** "spare" is TCP beside RDMA to the same peer, which the library may list and never use. */
  readonly kind: "rdma" | "tcp" | "spare" | "other";
  /** In the library's own words. */
  readonly name: string;
}

/** How a library is made to name its transport, and how that is read. */
export interface TransportLog {
  /** `NAME=value` for each rank. */
  readonly variables: readonly string[];
  /** The lines that they add, which are left out when a failed job is shown. */
  readonly lines: RegExp;
  lanes(output: string): Lane[];
}

/** How verify runs a job of one stack. It never chooses a transport: the user's set-up does. */
export interface Launcher {
  /** It deals the ranks out evenly. Others fill each host's slots before they go to the next. */
  readonly spreads: boolean;
  /** The command, up to the program. */
  command(request: JobRequest): string[];
  /** Of the MPI library, and of each library below it that may choose the transport. */
  readonly logs: readonly TransportLog[];
  /** Lines of the logs that are too many to keep. */
  readonly noise?: RegExp;
}

export function lanesOf({ logs }: Launcher, output: string): Lane[] {
  return logs.flatMap((log) => log.lanes(output));
}

/** The TCP ports on which launchers listen. */
export const LAUNCH_PORTS = { first: 50000, last: 50999 } as const;

const fabricsOfAllWorkers = memoize(({ fabrics, nodes }: Cluster) =>
  fabrics.filter(({ name }) =>
    nodes.every(
      ({ slots, hcas }) =>
        slots === 0 || hcas.some(({ fabric, address }) => fabric === name && address !== undefined),
    ),
  ),
);

/** The subnet for jobs started on this node. Absent where pinning one would cut some node off. */
export function launchSubnet({ cluster, node }: Scope): string | undefined {
  const hca = launchHca(node);
  const fabric = hca && fabricOf(cluster, hca);
  return fabric && fabricsOfAllWorkers(cluster).includes(fabric) ? fabric.subnet : undefined;
}
