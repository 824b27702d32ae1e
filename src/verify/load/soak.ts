// Loads all ports in both directions for a long time, since a marginal cable errs only once it is warm.

import { counted, span } from "../../text/words.js";
import { type Check, pass, skip, warn } from "../check.js";
import type { Sessions, TestedCluster } from "../nodes/tested-cluster.js";
import { membersOn, portKey } from "../pairs/links.js";
import { loadTest } from "../pairs/tools.js";
import { failedStreams, nodesOf } from "./checks.js";
import { ringOf, runStreams, type SoundFabric, type Stream } from "./streams.js";

/** The partners change after each round, which spreads the load over the cables between switches. */
const ROUND_SECONDS = { least: 4, most: 10 };
const MOST_FAILURES_KEPT = 100;

export interface SoakRequest {
  readonly seconds: number;
  /** Called as the soak begins, with what ends it after the present round. Gives what to call once it is over. */
  readonly whileRunning?: (stop: () => void) => () => void;
}

export interface SoakEvidence {
  readonly wantedSeconds: number;
  /** Of traffic, without the pauses between the rounds. */
  readonly seconds: number;
  /** Each port's slowest stream. */
  readonly slowest: readonly Stream[];
  readonly failures: readonly Stream[];
}

/** `endsAt` is when the nodes are no longer ours, in milliseconds since 1970. */
export async function soak(
  fabrics: readonly SoundFabric[],
  { seconds: wantedSeconds, whileRunning }: SoakRequest,
  sessions: Sessions,
  onProgress: (text: string) => void,
  endsAt = Infinity,
): Promise<SoakEvidence> {
  const slowest = new Map<string, Stream>();
  const failures: Stream[] = [];
  let seconds = 0;
  let isStopped = fabrics.length === 0;
  const over = whileRunning?.(() => (isStopped = true));
  try {
    for (let round = 0; seconds < wantedSeconds && !isStopped && Date.now() < endsAt; round++) {
      onProgress(
        `soak: ${seconds} of ${wantedSeconds} s, ${counted(failures.length, "failure")}. Ctrl-C ends it with a verdict`,
      );
      const length = Math.max(ROUND_SECONDS.least, Math.min(ROUND_SECONDS.most, wantedSeconds - seconds));
      const planned = fabrics.flatMap((one) => {
        const others = one.members.length - 1;
        return ringOf(one, 1 + ((Math.floor(others / 2) + round) % others), one.hasJoinedRails ? round : 0);
      });
      for (const stream of await runStreams(
        planned,
        (link, host) => loadTest(link, host, length),
        sessions,
      )) {
        const key = portKey(stream.client);
        if (stream.gbps === undefined) failures.push(stream);
        else if (stream.gbps < (slowest.get(key)?.gbps ?? Infinity)) slowest.set(key, stream);
      }
      seconds += length;
      if (failures.length >= MOST_FAILURES_KEPT) break;
    }
  } finally {
    over?.();
  }
  return { wantedSeconds, seconds, slowest: [...slowest.values()], failures };
}

/** About what the fastest port sent. */
export function terabitsOf(evidence: SoakEvidence | undefined): number {
  const gbps = evidence?.slowest.reduce((most, stream) => Math.max(most, stream.gbps ?? 0), 0) ?? 0;
  return (gbps * (evidence?.seconds ?? 0)) / 1000;
}

/** The error counters are judged by their own checks, which come after it. */
export function judgeSoak(
  { cluster, reachable }: TestedCluster,
  evidence: SoakEvidence | undefined,
): Check[] {
  if (!evidence) return [];
  const { wantedSeconds, seconds } = evidence;
  return cluster.fabrics.flatMap((fabric): Check[] => {
    const [slowest = [], failed = []] = [evidence.slowest, evidence.failures].map((all) =>
      all.filter((stream) => stream.fabric === fabric.name),
    );
    if (failed.length > 0) return failedStreams("rdma.soak", fabric, failed, `during a soak of ${seconds} s`);
    const members = membersOn(fabric, reachable).map(({ name }) => name);
    if (slowest.length === 0)
      return members.length > 1
        ? [
            {
              id: "rdma.soak",
              nodes: members,
              ...skip(
                `fabric ${fabric.name} was not loaded: a pair failed, perftest is missing, or the allocation ended`,
              ),
            },
          ]
        : [];
    const figures = span(
      slowest.map(({ gbps = 0 }) => gbps),
      "Gb/s",
    );
    const seen = `fabric ${fabric.name}: ${counted(slowest.length, "port")} sent and received for ${seconds} s; their slowest rounds had ${figures}`;
    return [
      {
        id: "rdma.soak",
        nodes: nodesOf(slowest),
        ...(seconds < wantedSeconds
          ? warn(`${seen}. It was stopped before its ${wantedSeconds} s`)
          : pass(seen)),
      },
    ];
  });
}
