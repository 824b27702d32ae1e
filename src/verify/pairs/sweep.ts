import { groupBy } from "../../text/groups.js";
import type { Sessions, TestedCluster, TestedNode } from "../nodes/tested-cluster.js";
import { ran, type Skipped, type ToolRun } from "../run-tool.js";
import type { Exchange } from "./exchange.js";
import {
  linksBetween,
  loopbackLinks,
  membersOn,
  portKey,
  usablePorts,
  type Link,
  type PlannedLink,
} from "./links.js";
import { planRounds } from "./schedule.js";
import { blameFinder } from "./slow-ports.js";
import { figureOf, railFinder, slowLinks } from "./speed.js";
import { isBroken, testLink, type LinkEvidence, type LinkTest } from "./test-link.js";

/** Half a million pairs would bring gigabytes of output. Later links keep only that of what failed. */
const LINKS_KEPT_WHOLE = 1000;
const SUCCESS: ToolRun = { command: "", status: 0, output: "" };

/** Enough to tell a dead port from a small island of nodes that reach only each other. */
const MOST_FAILURES = 16;

/** On a large fabric with thin uplinks most pairs are slow in a crowd, and each costs a few seconds alone. */
export const MOST_RETESTS = { ofSuspects: 96, ofTheRest: 32 };

interface SweepOptions {
  /** Every pair, also on a fabric that is large enough to get a sample. */
  readonly allPairs?: boolean;
  /** When the nodes are no longer ours, in milliseconds since 1970. */
  readonly endsAt?: number;
}

/** Tests the links between pairs of nodes. A node is in one pair at a time, so no test disturbs another's port. */
export async function sweepPairs(
  tested: TestedCluster,
  sessions: Sessions,
  onProgress: (text: string) => void,
  { allPairs = false, endsAt = Infinity }: SweepOptions = {},
): Promise<LinkEvidence[]> {
  const results: LinkEvidence[] = [];
  const tests: LinkTest[] = [];
  const deadPorts = new DeadPorts();
  const testAll = async (
    links: readonly PlannedLink[],
    client: TestedNode,
    server: TestedNode,
    crowded = false,
  ): Promise<void> => {
    for (const planned of links) {
      const test = { planned, client, server };
      const skipped = deadPorts.obstacle(planned.link);
      const result = skipped
        ? { ...planned.link, bandwidth: skipped, latency: skipped }
        : { ...(await testLink(test, sessions)), crowded };
      deadPorts.record(result);
      results.push(results.length < LINKS_KEPT_WHOLE ? result : abridged(result));
      tests.push(test);
    }
  };

  const rounds = planRounds(
    tested.cluster.fabrics.map((fabric) => membersOn(fabric, tested.reachable)),
    allPairs,
  );
  const nodeCount = new Set(rounds.slice(0, 3).flat(2)).size;
  // A pair starts as soon as its two nodes are free, so a slow pair holds up only its own next partners.
  const lastOf = new Map<TestedNode, Promise<void>>();
  let previous: Promise<unknown> = Promise.resolve();
  for (const [index, pairs] of rounds.entries()) {
    if (Date.now() > endsAt) break;
    const round = pairs.map(([client, server]) => {
      const done = Promise.all([lastOf.get(client), lastOf.get(server)]).then(() =>
        testAll(linksBetween(client, server), client, server, nodeCount > 3),
      );
      lastOf.set(client, done).set(server, done);
      return done;
    });
    const current = Promise.all(round);
    await Promise.race([previous, current]);
    onProgress(`RDMA between pairs, round ${index + 1} of ${rounds.length}`);
    previous = current;
  }
  await Promise.all(lastOf.values());
  if (Date.now() > endsAt) return results;
  const reachable = tested.reachable.filter((testedNode) => usablePorts(testedNode).length > 0);
  const loopbacks = loopbackLinks(reachable);
  await Promise.all(
    reachable.map((testedNode, index) => testAll(loopbacks[index] ?? [], testedNode, testedNode)),
  );

  const retest = async (links: readonly LinkEvidence[]): Promise<void> => {
    for (const slow of links) {
      onProgress(`RDMA from ${slow.client.node} to ${slow.server.node} again, alone`);
      const index = results.indexOf(slow);
      const test = tests[index];
      if (test && Date.now() < endsAt)
        results[index] = { ...(await testLink(test, sessions)), gbpsInCrowd: figureOf(slow, "bandwidth") };
    }
  };
  // One fast result clears a port. One that stays slow then gets a second partner.
  await retest(slowInCrowd(tested, results).ofSuspects.slice(0, MOST_RETESTS.ofSuspects));
  const { ofSuspects, all } = slowInCrowd(tested, results);
  await retest([...new Set([...ofSuspects, ...all])].slice(0, MOST_RETESTS.ofTheRest));
  return results;
}

function abridged(link: LinkEvidence): LinkEvidence {
  const brief = (step: Exchange | Skipped): Exchange | Skipped =>
    ran(step) && step.figure !== undefined ? { ...step, server: SUCCESS, client: SUCCESS } : step;
  const { ping, cm, bandwidth, latency } = link;
  return {
    ...link,
    ping: ran(ping) && ping.full.status === 0 ? { bytes: ping.bytes, full: SUCCESS } : ping,
    cm: cm && brief(cm),
    bandwidth: brief(bandwidth),
    latency: brief(latency),
  };
}

/** Spots ports that work with nobody, since each further try would hold up its round for a deadline. */
class DeadPorts {
  private readonly failures = new Map<string, number>();
  private readonly working = new Set<string>();

  record(link: LinkEvidence): void {
    for (const port of [link.client, link.server].map(portKey)) {
      if (isBroken(link)) this.failures.set(port, (this.failures.get(port) ?? 0) + 1);
      else if (ran(link.bandwidth)) this.working.add(port);
    }
  }

  /** Why the link is not worth a try. */
  obstacle({ client, server }: Link): Skipped | undefined {
    const dead = [client, server]
      .map(portKey)
      .some((port) => !this.working.has(port) && (this.failures.get(port) ?? 0) >= MOST_FAILURES);
    return dead
      ? { skipped: `one end has failed with ${MOST_FAILURES} others, and worked with none` }
      : undefined;
  }
}

/** The links that were slow while others were sending: `all` with the slowest first, and one of each port that was never fast. */
function slowInCrowd(
  tested: TestedCluster,
  links: readonly LinkEvidence[],
): Record<"all" | "ofSuspects", LinkEvidence[]> {
  const railAt = railFinder(tested);
  const slow = tested.cluster.fabrics.flatMap((fabric) => {
    const own = links.filter((link) => link.fabric === fabric.name);
    return (["bandwidth", "latency"] as const).flatMap((measure) => {
      const shares = slowLinks(own, measure, fabric, railAt);
      const blamed = blameFinder(own, new Set(shares.keys()), measure);
      return [...shares].flatMap(([link, share]) =>
        link.crowded ? { link, share, ports: blamed(link).map(portKey) } : [],
      );
    });
  });
  slow.sort((a, b) => a.share - b.share);
  const ofPorts = groupBy(
    slow.filter(({ ports }) => ports.length > 0),
    ({ ports }) => ports,
  );
  // A port with many slow links is likelier to be at fault than one whose few have all collided.
  const first = ofPorts.sort((a, b) => b.length - a.length).flatMap((own) => own.at(-1)?.link ?? []);
  return { all: slow.map(({ link }) => link), ofSuspects: [...new Set(first)] };
}
