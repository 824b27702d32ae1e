import { plan } from "../../engine/apply.js";
import type { ClusterNode } from "../../model/cluster.js";
import { ProvisionError } from "../../model/errors.js";
import type { Playbook } from "../../model/playbook.js";
import type { Connector } from "../../model/session.js";
import { type JobOptions, type MpiEvidence, runJob } from "../../verify/mpi/job.js";
import type { Launch } from "../../verify/mpi/plan.js";
import type { Sessions, TestedCluster } from "../../verify/nodes/tested-cluster.js";
import { linksBetween } from "../../verify/pairs/links.js";
import { type LinkEvidence, testLink } from "../../verify/pairs/test-link.js";
import type { Drift } from "../trials/investigation.js";
import { jobResults } from "../jobs.js";
import { endsOf } from "../links.js";
import { nextRound } from "../matrix.js";

const SMALL_JOB_SILENCE_SECONDS = 10;
const MOST_ROUNDS = 12;

/** Each may cost a deadline. */
const MOST_LINKS = 6;

/** What `apply` would change. Undefined when no plan can be made. */
export async function findDrift(
  playbooks: readonly Playbook[],
  { cluster, reachable }: TestedCluster,
  connector: Connector,
): Promise<Drift[] | undefined> {
  const progress = { activity: () => undefined, finished: () => undefined };
  try {
    // Nodes that did not answer would only be waited for again.
    const targets = reachable.map(({ node }) => node);
    const onlyReachable = {
      close: () => Promise.resolve(),
      connect: (node: ClusterNode) =>
        targets.includes(node) ? connector.connect(node) : Promise.reject(new ProvisionError("not examined")),
    };
    const { report } = await plan(playbooks, { cluster, targets, connector: onlyReachable, progress });
    return report.nodes.flatMap(({ name: node, changes }) =>
      changes.map(({ playbook, summary, diff }) => ({ node, playbook, summary, diff })),
    );
  } catch (error) {
    if (error instanceof ProvisionError) return undefined;
    throw error;
  }
}

/** Tests links again with client and server swapped, one at a time. */
export async function testReversed(
  { reachable }: TestedCluster,
  sessions: Sessions,
  links: readonly LinkEvidence[],
): Promise<LinkEvidence[]> {
  const results: LinkEvidence[] = [];
  for (const link of links.slice(0, MOST_LINKS)) {
    const [server, client] = endsOf(link).map((end) => reachable.find(({ name }) => name === end));
    if (!client || !server || client === server) continue;
    const planned = linksBetween(client, server).find(
      ({ link: { client: end } }) => end.device === link.server.device && end.port === link.server.port,
    );
    if (planned) results.push(await testLink({ planned, client, server }, sessions));
  }
  return results;
}

/** Runs the failed job again on pairs and single nodes, until the pair matrix has its shape. */
export async function runSmallJobs(
  launch: Launch,
  tested: TestedCluster,
  sessions: Sessions,
  options: JobOptions,
): Promise<MpiEvidence[]> {
  const jobs: MpiEvidence[] = [];
  const nodes = launch.hosts.map(({ node }) => node);
  const quietly = {
    ...options,
    onProgress: () => {},
    silenceSeconds: SMALL_JOB_SILENCE_SECONDS,
    brief: true,
  };
  for (let number = 1; number <= MOST_ROUNDS; number++) {
    const round = nextRound(nodes, jobResults(tested, jobs));
    if (round.length === 0) break;
    options.onProgress(`MPI between pairs, round ${number}`);
    const results = round.map(async (chosen): Promise<MpiEvidence> => {
      const small = { ...launch, hosts: launch.hosts.filter(({ node }) => chosen.includes(node)) };
      const result = await runJob(small, tested, sessions, quietly);
      return { stack: launch.stack, leftOut: [], launch: small, result };
    });
    jobs.push(...(await Promise.all(results)));
  }
  return jobs;
}
