import type { Session } from "../../model/session.js";
import { fail, pass, type Verdict } from "../check.js";
import { TEST_TOOLS, type TestTool } from "../nodes/facts.js";
import type { Sessions, TestedNode } from "../nodes/tested-cluster.js";
import { ran, runTool, type Skipped, type ToolRun } from "../run-tool.js";
import { exchange, type Exchange, exchangeAll } from "./exchange.js";
import type { Link, PlannedLink } from "./links.js";
import {
  BANDWIDTH_HEADING,
  bandwidthTest,
  connectionTest,
  latencyTest,
  type LinkTool,
  longBandwidthTest,
  type PairTool,
} from "./tools.js";

const PING_SECONDS = 3;
const IP_AND_ICMP_HEADERS = 28;

/** One cell of the pair matrix. The tests that need IP are absent where an end has no address. */
export interface LinkEvidence extends Link {
  readonly ping?: Ping | Skipped;
  readonly cm?: Exchange | Skipped;
  readonly bandwidth: Exchange | Skipped;
  readonly latency: Exchange | Skipped;
  /** Other pairs were sending while the bandwidth was measured, perhaps over the same cable between switches. */
  readonly crowded?: boolean;
  /** For a link that was measured again alone: its Gb/s among the others. */
  readonly gbpsInCrowd?: number;
}

export interface Ping {
  /** Size of the full packet, which may not be fragmented. */
  readonly bytes: number;
  readonly full: ToolRun;
  /** Tried only when the full packet got no answer. */
  readonly small?: ToolRun;
}

export interface LinkTest {
  readonly planned: PlannedLink;
  readonly client: TestedNode;
  readonly server: TestedNode;
}

/** "silent" is a path that may well work: it answers no ping, and nothing else shows it to be broken. */
export type PathState = "open" | "narrow" | "broken" | "silent" | "untested";

/** Ping, RDMA CM, bandwidth and latency on one link. */
export async function testLink(
  { planned, client, server }: LinkTest,
  sessions: Sessions,
): Promise<LinkEvidence> {
  const { link, fabric } = planned;
  const [near, far] = [sessions.of(client.node.name), sessions.of(server.node.name)];
  const early = new Map<PairTool, Exchange>();
  const resultOf = async (tool: LinkTool): Promise<Exchange | Skipped> =>
    lacking(tool.name, [client, server]) ?? early.get(tool) ?? exchange(near, far, tool);

  const [from, to] = [link.client.address, link.server.address];
  let host = planned.detour;
  let writes = bandwidthTest(planned, host);
  let overIp: Pick<LinkEvidence, "ping" | "cm"> = {};
  if (from !== undefined && to !== undefined) {
    const bytes = Math.min(link.client.mtu ?? Infinity, link.server.mtu ?? Infinity);
    const ping = await pingPath(client, sessions, from, to, bytes);
    const [connection, direct] = [connectionTest(from, to), bandwidthTest(planned, to)];
    // rping's three small messages do not disturb the writes, and where both hang they share one deadline.
    if (!ran(ping) || ping.full.status === 0) {
      const both = [connection, direct].filter(({ name }) => !lacking(name, [client, server]));
      for (const [tool, result] of await exchangeAll(near, far, both)) early.set(tool, result);
    }
    overIp = { ping, cm: await resultOf(connection) };
    if (pathState(overIp) !== "broken") [host, writes] = [to, direct];
  }

  if (fabric.type !== "infiniband" && ["narrow", "broken"].includes(pathState(overIp))) {
    const skipped = { skipped: "RoCE needs the IP path, which failed" };
    return { ...link, ...overIp, bandwidth: skipped, latency: skipped };
  }
  const short = await resultOf(writes);
  const bandwidth = ran(short) ? await measureLonger(short, planned, host, [near, far]) : short;
  const gbps = ran(bandwidth) ? bandwidth.figure : undefined;
  const latency =
    ran(bandwidth) && gbps === undefined
      ? { skipped: "RDMA writes failed" }
      : await resultOf(latencyTest(planned, host, gbps));
  return { ...link, ...overIp, bandwidth, latency };
}

async function measureLonger(
  short: Exchange,
  planned: PlannedLink,
  host: string,
  [near, far]: readonly [Session, Session],
): Promise<Exchange> {
  const tool =
    short.figure === undefined ? undefined : longBandwidthTest(planned, host, short.client?.output ?? "");
  if (!tool) return short;
  const long = await exchange(near, far, tool);
  // The short run has shown that the path works. The heading comes just before the first write.
  const isSlow = long.client?.status === "deadline" && BANDWIDTH_HEADING.test(long.client.output);
  return isSlow ? { ...long, figure: tool.gigabits / tool.seconds, unfinished: true } : long;
}

function lacking(tool: TestTool, reachable: readonly TestedNode[]): Skipped | undefined {
  const without = reachable.find(({ facts }) => !facts.testTools.includes(tool));
  return (
    without && {
      skipped: `${tool} is not installed on ${without.node.name}`,
      fix: `Run provision apply, or install ${TEST_TOOLS[tool]}.`,
      reason: "tool-missing",
    }
  );
}

export async function pingPath(
  client: TestedNode,
  sessions: Sessions,
  from: string,
  to: string,
  bytes: number,
): Promise<Ping | Skipped> {
  const skipped = lacking("ping", [client]);
  if (skipped) return skipped;
  const ping = (size: number): Promise<ToolRun> =>
    runTool(
      sessions.of(client.node.name),
      ["ping", "-n", "-c", 1, "-i", 0.5, "-w", PING_SECONDS, "-M", "do", "-s", size, "-I", from, to],
      PING_SECONDS + 5,
    );
  const full = await ping(bytes - IP_AND_ICMP_HEADERS);
  return { bytes, full, small: full.status === 0 ? undefined : await ping(56) };
}

export function pathState({ ping, cm }: Pick<LinkEvidence, "ping" | "cm">): PathState {
  if (!ran(ping)) return "untested";
  if (ping.full.status === 0) return "open";
  if (ping.small?.status === 0) return "narrow";
  return ran(cm) && cm.figure !== undefined ? "silent" : "broken";
}

/** Whether RDMA traffic failed on the link, or was not tried because its IP path is at fault. */
export function isBroken(link: LinkEvidence): boolean {
  if (ran(link.bandwidth)) return link.bandwidth.figure === undefined;
  return ["narrow", "broken"].includes(pathState(link));
}

/** The fixes are for a path that passes only small packets, and for one that passes none. */
export function judgePing(
  from: string,
  ping: Ping | Skipped,
  fixes: { readonly narrow: string; readonly broken: string },
): Verdict {
  if (!ran(ping)) return { status: "skip", summary: ping.skipped, fix: ping.fix };
  const state = pathState({ ping });
  if (state === "open") return pass(`packets of ${ping.bytes} bytes pass unfragmented`);
  const output = `${from}# ${ping.full.command}\n${ping.full.output}`;
  if (state !== "narrow") return { ...fail("ping gets no answer", fixes.broken), output };
  return { ...fail(`small packets pass, and those of ${ping.bytes} bytes do not`, fixes.narrow), output };
}
