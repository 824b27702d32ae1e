import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "zx";
import type { Host, Site } from "./site.js";

const TICKS_PER_SECOND = 100;

/** Counts, in a host's firewall, each time that the controller sends data after the host has. */
export const COUNT_ROUND_TRIPS = `nft -f - <<'END'
table inet bench {
  chain in { type filter hook input priority 0; tcp dport 22 tcp flags psh ct mark != 1 ct mark set 1 counter; }
  chain out { type filter hook output priority 0; tcp sport 22 tcp flags psh ct mark set 2; }
}
END`;

export interface Command {
  readonly words: readonly string[];
  readonly env?: NodeJS.ProcessEnv;
}

export interface Cost {
  readonly seconds: number;
  readonly cpuSeconds: number;
  /** Of the largest process. */
  readonly megabytes: number;
}

export interface HostCost {
  readonly cpuSeconds: number;
  readonly processes: number;
  readonly roundTrips: number;
  readonly kilobytes: number;
}

export interface Measurement extends Cost {
  readonly perHost: HostCost;
  readonly stdout: string;
}

/** Runs a command under GNU time, whose clock leaves our own start-up out, and throws unless it succeeds. It inherits no setting that would slow its start. */
export async function timed({ words, env }: Command): Promise<Cost & { readonly stdout: string }> {
  const run = $({ env: { PATH: process.env.PATH, ...env }, nothrow: true, quiet: true, input: "" });
  const { ok, stdout, stderr } = await run`/usr/bin/time -f '\n%e %U %S %M' ${words}`;
  if (!ok) throw new Error(`${words.slice(0, 4).join(" ")} failed:\n${(stderr + stdout).slice(-3000)}`);
  const [seconds = 0, user = 0, system = 0, kibibytes = 0] = stderr.trim().split(/\s/).slice(-4).map(Number);
  return { seconds, cpuSeconds: user + system, megabytes: (kibibytes * 1024) / 1e6, stdout };
}

/** The first host stands for all, but for CPU time, which is too coarse on one. */
export async function measure({ hosts }: Site, command: Command): Promise<Measurement> {
  const [first] = hosts;
  if (!first) throw new Error("there is no host to measure");
  const roundTrips = await roundTripsOf(first);
  const before = { ticks: ticksOf(hosts), pid: lastPid(first), bytes: bytesOf(first) };
  const cost = await timed(command);
  const perHost = {
    cpuSeconds: (ticksOf(hosts) - before.ticks) / TICKS_PER_SECOND / hosts.length,
    processes: lastPid(first) - before.pid - 1,
    kilobytes: (bytesOf(first) - before.bytes) / 1000,
    roundTrips: (await roundTripsOf(first)) - roundTrips,
  };
  return { ...cost, perHost };
}

export function median<One extends Pick<Cost, "seconds">>(runs: readonly One[]): One {
  const middle = runs.toSorted((a, b) => a.seconds - b.seconds)[Math.floor(runs.length / 2)];
  if (!middle) throw new Error("there is no run to choose from");
  return middle;
}

async function roundTripsOf(host: Host): Promise<number> {
  return Number(/packets (\d+)/.exec((await host.exec("nft list chain inet bench in")).stdout)?.[1]);
}

/** A host numbers its own processes. Reading the last number takes one more. */
function lastPid({ pid }: Host): number {
  return Number($.sync`nsenter --target ${pid} --pid cat /proc/sys/kernel/ns_last_pid`.stdout);
}

function bytesOf({ pid }: Host): number {
  const figures = /eth0:(.*)/.exec(readFileSync(`/proc/${pid}/net/dev`, "utf8"))?.[1]?.match(/\d+/g) ?? [];
  const [received, sent] = [figures[0], figures[8]];
  return Number(received) + Number(sent);
}

/** The CPU time of the hosts' processes and of the children that those have outlived. */
function ticksOf(hosts: readonly Host[]): number {
  const folders = hosts.flatMap(({ root }) =>
    readdirSync(`${root}/proc`).flatMap((name) => (/^\d+$/.test(name) ? join(root, "proc", name) : [])),
  );
  return folders.flatMap(timesOf).reduce((sum, ticks) => sum + ticks, 0);
}

function timesOf(folder: string): number[] {
  try {
    return readFileSync(`${folder}/stat`, "utf8")
      .replace(/^.*\) /, "")
      .split(" ")
      .slice(11, 15)
      .map(Number);
  } catch {
    return [];
  }
}
