import { randomInt } from "node:crypto";
import { trafficClass } from "../../model/cluster.js";
import type { TestTool } from "../nodes/facts.js";
import type { LinkEnd, PlannedLink } from "./links.js";

export type Words = readonly (string | number)[];

/** A program with a server and a client, both of which take `-p PORT`. */
export interface PairTool {
  readonly name: string;
  readonly server: Words;
  /** What the server prints as it starts to listen. */
  readonly listening: string;
  readonly client: Words;
  /** The client's last argument. */
  readonly host?: string;
  /** The server takes the first port from here on that has no TCP listener. */
  readonly firstPort: number;
  /** The client's time limit. */
  readonly seconds: number;
  /** Reads the client's result. */
  figure(output: string): number | undefined;
}

/** One that every link is tested with. */
export type LinkTool = PairTool & { readonly name: TestTool };

const PERFTEST_PORT = 18515;

const MEBIBYTE = 2 ** 20;
const CM_PINGS = 3;
export const BANDWIDTH_HEADING = /BW average\[Mi?B\/sec\]/;
/** From here on, 4 MiB take less than 10 ms. */
const FAST_MEBIBYTES_A_SECOND = 400;
/** One queue pair, or large messages, can stay well below the rate of a 400 Gb/s link. */
const LINE_RATE = { queuePairs: 4, bytes: 65536 };
const FULL_SPEED = ["-s", LINE_RATE.bytes, "-q", LINE_RATE.queuePairs];
/** 0.5 s for each retry in place of 67 ms, so that a peer that stalls is not taken for a dead one. */
const RETRY_TIMEOUT = ["-u", 17];

/** Connects through RDMA CM, then sends, reads and writes. It needs no TCP port. */
export function connectionTest(from: string, to: string): LinkTool {
  return {
    name: "rping",
    // Only the debug output says when the server listens.
    server: ["rping", "-s", "-d", "-a", to, "-C", CM_PINGS],
    listening: "rdma_listen",
    client: ["rping", "-c", "-v", "-V", "-I", from, "-a", to, "-C", CM_PINGS],
    firstPort: randomInt(20_000, 30_000),
    seconds: 10,
    // rping also exits with 0 when the server hangs up early.
    figure: (output) =>
      output.match(/^ping data: rdma-ping-/gm)?.length === CM_PINGS ? CM_PINGS : undefined,
  };
}

/** 4 MiB, whatever rate the ports claim, so that even a path of 2 Mb/s ends in time. */
export function bandwidthTest(planned: PlannedLink, host: string): LinkTool {
  const amount = ["-s", 65536, "-n", 64, "-t", 16];
  return { ...perftest("ib_write_bw", amount, planned, host), figure: readBandwidth };
}

/**
 * Half a second of traffic at the pace of `bandwidthTest`, if that was over too soon to be a measurement.
 * perftest's own -D takes whole seconds, and can end with status 0 on a dead path, before the retries run out.
 */
export function longBandwidthTest(
  planned: PlannedLink,
  host: string,
  shortOutput: string,
): (LinkTool & { readonly gigabits: number }) | undefined {
  // The peak, since one pause of the process spoils the average of so short a run.
  const mebibytesASecond = resultColumn(shortOutput, BANDWIDTH_HEADING, 2) ?? 0;
  if (mebibytesASecond < FAST_MEBIBYTES_A_SECOND) return undefined;
  const mebibytes = Math.ceil(mebibytesASecond / 2);
  const onEachQueuePair = (mebibytes * MEBIBYTE) / LINE_RATE.bytes / LINE_RATE.queuePairs;
  return {
    // -N leaves out the search for the peak, whose time grows with the square of the messages.
    ...perftest("ib_write_bw", [...FULL_SPEED, "-n", onEachQueuePair, "-N"], planned, host),
    figure: readBandwidth,
    gigabits: toGigabits(mebibytes),
  };
}

/** For a path that is known to work. It runs by the clock, so that streams which share a cable end together. */
export function loadTest(planned: PlannedLink, host: string, seconds: number): LinkTool {
  const tool = perftest("ib_write_bw", [...FULL_SPEED, "-t", 16, "-D", seconds], planned, host);
  return { ...tool, seconds: tool.seconds + seconds, figure: readBandwidth };
}

export function latencyTest(planned: PlannedLink, host: string, measuredGbps?: number): LinkTool {
  const amount = ["-s", 2, "-n", repetitions(measuredGbps, 50)];
  return { ...perftest("ib_send_lat", amount, planned, host), figure: readLatency };
}

/** How often to repeat a small transfer: 1000 times from 40 Gb/s on, and less often on a slower path. */
export function repetitions(measuredGbps: number | undefined, fewest: number): number {
  return Math.max(fewest, Math.min(1000, Math.round(25 * (measuredGbps ?? 0))));
}

/** The average, in Gb/s. perftest's "MB" has always been 2^20 bytes, and its own Gb/s has too few digits. */
export function readBandwidth(output: string): number | undefined {
  const mebibytes = resultColumn(output, BANDWIDTH_HEADING, 3);
  return mebibytes && toGigabits(mebibytes);
}

function toGigabits(mebibytes: number): number {
  return (mebibytes * MEBIBYTE * 8) / 1e9;
}

/** The median, in microseconds. */
export function readLatency(output: string): number | undefined {
  return resultColumn(output, /t_typical\[usec\]/, 4);
}

function resultColumn(output: string, heading: RegExp, column: number): number | undefined {
  const start = output.search(heading);
  const row = start < 0 ? undefined : /^ *\d+\s+\d+\s.*/m.exec(output.slice(start))?.[0];
  const value = Number(row?.trim().split(/\s+/)[column]);
  return Number.isFinite(value) && value > 0 ? value : undefined;
}

function perftest(
  program: TestTool,
  amount: Words,
  { link, fabric }: PlannedLink,
  host: string,
): Omit<LinkTool, "figure"> {
  const on = ({ device, port, gidIndex, pkeyIndex, cpus }: LinkEnd): Words => [
    // Memory is placed where it is first touched, so the buffers follow the CPUs.
    ...(cpus === undefined ? [] : ["taskset", "-c", cpus]),
    ...[program, "-d", device, "-i", port],
    ...(gidIndex === undefined ? [] : ["-x", gidIndex]),
    ...(pkeyIndex ? [`--pkey_index=${pkeyIndex}`] : []),
    ...(fabric.qos ? ["--tclass", trafficClass(fabric.qos)] : []),
    ...["-F", ...amount, ...RETRY_TIMEOUT],
  ];
  return {
    name: program,
    server: on(link.server),
    listening: "Waiting for client",
    client: on(link.client),
    host,
    firstPort: PERFTEST_PORT,
    seconds: 20,
  };
}
