import type { SlurmSettings } from "../model/cluster.js";
import { allStacksOf } from "../mpi/stacks.js";
import { counted } from "../text/words.js";
import { foldChecks, type Check } from "../verify/check.js";
import { accountOf, hasSlots, type Sessions, type TestedCluster } from "../verify/nodes/tested-cluster.js";
import { membersOn } from "../verify/pairs/links.js";
import { planRounds } from "../verify/pairs/schedule.js";
import { MOST_RETESTS } from "../verify/pairs/sweep.js";
import { attempt, describeEnd, type ToolRun } from "../verify/run-tool.js";
import { planRequests, type Unallocated } from "./eligibility.js";
import { judgeRankLimit, readRankLimits, type FirstTask } from "./first-tasks.js";
import { listNodes, parseNodes, slurmProgram } from "./nodes.js";
import { listRules, parseRules } from "./partitions.js";
import { allocate } from "./salloc.js";
import { type SlurmPmi, slurmPmi } from "./srun.js";

const ID = "slurm.allocation";
const SINFO_SECONDS = 60;
/** A link takes about 3 s, and a soak pauses between its rounds. In the `last` minutes no new traffic starts. */
const MINUTES = {
  base: 12,
  forRetestsOfEachNode: 1 / 20,
  forEachStack: 5,
  forEachLinkInTurn: 1 / 6,
  forEachSecondOfSoak: 1.5 / 60,
  last: 2,
};

/** Nodes that Slurm holds for verify: one job for each partition. */
export interface Allocation {
  readonly tasks: readonly FirstTask[];
  readonly unallocated?: readonly Unallocated[];
  readonly pmi?: SlurmPmi;
  /** From then on no new traffic may start, in milliseconds since 1970. */
  readonly endsAt?: number;
}

export interface AllocationOptions {
  readonly onProgress: (text: string) => void;
  readonly allPairs?: boolean;
  readonly soak?: { readonly seconds: number };
}

/** As long as the tests may take: the rails of a pair are tested one after another, in every round. */
export function minutesFor(
  { cluster, reachable }: TestedCluster,
  { allPairs = false, soak }: Omit<AllocationOptions, "onProgress">,
): number {
  const rounds = planRounds(
    cluster.fabrics.map((fabric) => membersOn(fabric, reachable)),
    allPairs,
  ).length;
  const rails = reachable.reduce((most, { ports }) => Math.max(most, ports.length), 1);
  const ofTraffic =
    MINUTES.forRetestsOfEachNode *
      Math.min(reachable.length, MOST_RETESTS.ofSuspects + MOST_RETESTS.ofTheRest) +
    MINUTES.forEachLinkInTurn * rounds * rails +
    MINUTES.forEachSecondOfSoak * (soak?.seconds ?? 0);
  return Math.ceil(
    MINUTES.base + MINUTES.forEachStack * Math.max(1, allStacksOf(cluster).length) + ofTraffic,
  );
}

export interface SlurmAccess {
  readonly checks: readonly Check[];
  readonly allocation: Allocation;
}

const FIXES = {
  sinfo:
    "Check that `scontrol ping` works there, and set slurm.programs if Slurm's programs are not in PATH. If the nodes are idle, --ignore-slurm tests them without Slurm.",
  salloc:
    "Give the account, reservation or other options that the partition needs, under slurm or as in --salloc=--qos=debug. If the nodes are busy, choose idle ones with --limit, or raise slurm.queue_timeout.",
};

/** Takes the nodes as an allocation, which lasts until `sessions` closes. */
export async function enterThroughSlurm(
  tested: TestedCluster,
  settings: SlurmSettings,
  sessions: Sessions,
  { onProgress, ...options }: AllocationOptions,
): Promise<SlurmAccess> {
  const { cluster, reachable } = tested;
  const [user = "root"] = cluster.users;
  const able = reachable.filter((testedNode) => hasSlots(testedNode) && accountOf(testedNode, user));
  const submitter = able.find(({ facts }) => !facts.slurmOnNode.runsJob) ?? able[0] ?? reachable[0];
  if (!submitter) return { checks: [], allocation: { tasks: [] } };
  const session = sessions.of(submitter.name);

  const command = listNodes(settings);
  const call = { command, label: "asking Slurm for its nodes", seconds: SINFO_SECONDS };
  const listing = await attempt(session, `${command} || exit\n${listRules(settings)}`, call);
  if (listing.status !== 0) {
    const all = reachable.map(({ name }) => name);
    const check = failed(all, `sinfo on ${submitter.name}`, listing, FIXES.sinfo);
    return { checks: [check], allocation: { tasks: [], unallocated: refusedBy(check, false) } };
  }
  const { requests, unallocated } = planRequests(
    tested,
    parseNodes(listing.output),
    parseRules(listing.output),
    settings,
  );
  const checks = unallocated.map(({ node, summary, fix }): Check => ({
    id: ID,
    status: "skip",
    nodes: [node],
    summary,
    fix,
  }));

  const tasks: FirstTask[] = [];
  const granted: Check[] = [];
  const refused: Check[] = [];
  let endsAt = Infinity;
  // The first allocation is held while the others are waited for.
  const minutes =
    minutesFor(tested, options) + Math.ceil(((requests.length - 1) * settings.queueSeconds) / 60);
  for (const request of requests) {
    const nodes = [...request.names.keys()];
    onProgress(`waiting for Slurm to allocate ${counted(nodes.length, "node")}`);
    const grant = await allocate(session, settings, { ...request, user, minutes });
    sessions.beforeClosing(() => grant.release());
    const { job } = grant;
    if (job === undefined) {
      refused.push(failed(nodes, `salloc as ${user}`, grant.run, FIXES.salloc));
      continue;
    }
    endsAt = Math.min(endsAt, Date.now() + (grant.minutes - MINUTES.last) * 60_000);
    granted.push({ id: ID, status: "pass", nodes, summary: `job ${job} of ${user} holds the nodes` });
    const account = accountOf(submitter, user);
    if (account)
      tasks.push(
        ...(await readRankLimits(session, account, slurmProgram(settings, "srun"), job, request.names)),
      );
  }
  // Few users may use every partition.
  const isOrdinary = Boolean(settings.isNoticed) && granted.length > 0;
  for (const check of refused) {
    checks.push(isOrdinary ? { ...check, status: "skip" } : check);
    unallocated.push(...refusedBy(check, isOrdinary));
  }
  const { pmi } = (await sessions.read(cluster, submitter.node, { pmi: slurmPmi })) ?? {};
  return {
    checks: foldChecks([...granted, ...checks, ...tasks.flatMap((task) => judgeRankLimit(task, user))]),
    allocation: { tasks, unallocated, pmi, endsAt },
  };
}

function failed(nodes: readonly string[], what: string, run: ToolRun, fix: string): Check {
  return { id: ID, status: "fail", nodes, summary: `${what} ${describeEnd(run)}`, fix, output: run.output };
}

function refusedBy({ nodes, summary, fix }: Check, isOrdinary: boolean): Unallocated[] {
  return nodes.map((node) => ({ node, summary, fix, isBarred: true, isOrdinary }));
}

/** Keeps test traffic off the nodes that may run other people's jobs. */
export function withBarredNodes(tested: TestedCluster, allocation: Allocation | undefined): TestedCluster {
  const names = new Set(allocation?.unallocated?.flatMap(({ node, isBarred }) => (isBarred ? node : [])));
  const barred = "the node is not in our allocation, and may run other people's jobs";
  const reachable = tested.reachable.map((testedNode) =>
    names.has(testedNode.name)
      ? { ...testedNode, isBarred: true, ports: testedNode.ports.map((port) => ({ ...port, barred })) }
      : testedNode,
  );
  return { ...tested, reachable };
}
