import type { Cluster, SlurmSettings } from "../model/cluster.js";
import type { SlurmOnNode } from "./on-node.js";

export const DEFAULT_SLURM: SlurmSettings = { drainSeconds: 86_400, queueSeconds: 300 };

/** An option with its value in one word, so that none can be taken for a command to run. */
export const SALLOC_OPTION = String.raw`--[a-z][a-z-]+(?:=[!-~]+)?`;

/** A free node is granted within one turn of the scheduler. */
const IDLE_QUEUE_SECONDS = 70;

export interface SlurmChoices {
  /** Test the nodes as if there were no Slurm, whatever runs on them. */
  readonly ignoresSlurm?: boolean;
  readonly sallocOptions?: readonly string[];
}

/** How verify uses Slurm: as the inventory says, or else as soon as any node runs slurmd. */
export function slurmFor(
  { slurm }: Cluster,
  nodes: readonly SlurmOnNode[],
  { ignoresSlurm, sallocOptions = [] }: SlurmChoices,
): SlurmSettings | undefined {
  if (ignoresSlurm || (!slurm && !nodes.some(({ runsSlurmd, runsJob }) => runsSlurmd || runsJob)))
    return undefined;
  const settings = slurm ?? { ...DEFAULT_SLURM, queueSeconds: IDLE_QUEUE_SECONDS, isNoticed: true };
  const options = [...(settings.options ?? []), ...sallocOptions];
  // These two decide which nodes can be asked for.
  const given = (name: "partition" | "reservation"): string | undefined =>
    options.findLast((option) => option.startsWith(`--${name}=`))?.replace(/^.*?=/, "") ?? settings[name];
  return {
    ...settings,
    options,
    partition: given("partition"),
    reservation: given("reservation"),
    programs: settings.programs ?? nodes.find(({ programs }) => programs)?.programs,
  };
}
