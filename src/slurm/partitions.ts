// What Slurm's partitions and a reservation allow.

import { rowsOf } from "../facts/fields.js";
import type { SlurmSettings } from "../model/cluster.js";
import { sh } from "../text/shell.js";
import { slurmProgram } from "./nodes.js";

export interface SlurmPartition {
  readonly isUp: boolean;
  readonly mostNodes: number;
  /** `OverSubscribe=FORCE` puts jobs on a busy node even if they ask for all of it. */
  readonly sharesNodes: boolean;
}

export interface SlurmRules {
  readonly partitions: ReadonlyMap<string, SlurmPartition>;
  /** The nodes of the settings' reservation. Empty where it is not known. */
  readonly reserved: ReadonlySet<string>;
}

export function listRules(settings: SlurmSettings): string {
  const { reservation } = settings;
  const scontrol = slurmProgram(settings, "scontrol");
  const partitions = sh`${slurmProgram(settings, "sinfo")} --all --noheader --format=${"partition\t%R\t%a\t%s\t%h"}`;
  return reservation === undefined
    ? partitions
    : sh`${{ script: partitions }}
${scontrol} show hostnames "$(${scontrol} --oneliner show reservation ${reservation} | sed -n 's/.* Nodes=\([^ ]*\).*/\1/p')" | sed 's/^/reserved\t/'`;
}

export function parseRules(output: string): SlurmRules {
  const of = rowsOf(output);
  return {
    partitions: new Map(
      of("partition").map(([name = "", state, size = "", sharing = ""]) => [
        name,
        {
          isUp: state === "up",
          mostNodes: Number(/\d+$/.exec(size)?.[0] ?? Infinity),
          sharesNodes: sharing.startsWith("FORCE"),
        },
      ]),
    ),
    reserved: new Set(of("reserved").flat()),
  };
}
