import type { SlurmSettings } from "../model/cluster.js";
import { sh } from "../text/shell.js";

/** A node as slurmctld sees it. */
export interface SlurmNode {
  readonly name: string;
  readonly hostname: string;
  /** The default one ends in a star. */
  readonly partitions: readonly string[];
  /** In sinfo's words, such as "idle" or "drained*". */
  readonly state: string;
  /** Why it is out of service. */
  readonly reason?: string;
}

export function slurmProgram({ programs }: SlurmSettings, name: string): string {
  return programs === undefined ? name : `${programs}/${name}`;
}

/** Lists all nodes, or one, with a line for each partition that it is in. */
export function listNodes(settings: SlurmSettings, only?: string): string {
  const choice = only === undefined ? [] : [`--nodes=${only}`];
  return sh`${slurmProgram(settings, "sinfo")} --all --Node --noheader --format='%N|%n|%P|%T|%E' ${choice}`;
}

export function parseNodes(output: string): SlurmNode[] {
  const nodes = new Map<string, SlurmNode>();
  for (const line of output.split("\n")) {
    const [name, hostname, partition, state, ...rest] = line.trim().split("|");
    if (!name || !hostname || !partition || !state) continue;
    const partitions = [...(nodes.get(name)?.partitions ?? []), partition];
    const reason = rest.join("|");
    nodes.set(name, { name, hostname, partitions, state, reason: reason === "none" ? undefined : reason });
  }
  return [...nodes.values()];
}

/** Finds a machine as slurmd finds itself, by its host name, and else by its name in the inventory. */
export function nodeFinder(
  nodes: readonly SlurmNode[],
): (name: string, hostname: string) => SlurmNode | undefined {
  const short = (name: string): string => name.replace(/\..*/, "");
  const byHostname = new Map(nodes.map((node) => [short(node.hostname), node]));
  const byName = new Map(nodes.map((node) => [node.name, node]));
  return (name, hostname) => byHostname.get(short(hostname)) ?? byName.get(name);
}

/** No new job starts there until someone resumes it. */
export function isOutOfService({ state }: SlurmNode): boolean {
  return /^(drain|down|fail|inval|future|reboot)/.test(state);
}

export function isResponding({ state }: SlurmNode): boolean {
  return !/\*$|^unknown/.test(state);
}

export function runsJobs({ state }: SlurmNode): boolean {
  return /^(allocated|mixed|completing|draining|failing)/.test(state);
}

/** It is off to save power, or on its way there or back. */
export function isPoweredDown({ state }: SlurmNode): boolean {
  return /[~%!#]$|^power/.test(state);
}

export function isReserved({ state }: SlurmNode): boolean {
  return /^(maint|reserved)|\$$/.test(state);
}

/** Idle, and set aside for a job in the queue or beside it. */
export function isPlanned({ state }: SlurmNode): boolean {
  return /^(planned|blocked|perfctrs)/.test(state);
}
