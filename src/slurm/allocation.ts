import { randomBytes } from "node:crypto";
import type { SlurmSettings } from "../model/cluster.js";
import type { Session } from "../model/session.js";
import { raw, sh } from "../text/shell.js";
import { counted } from "../text/words.js";
import { foldChecks, type Check, type Problem } from "../verify/check.js";
import {
  accountOf,
  hasSlots,
  type Sessions,
  type TestedCluster,
  type TestedNode,
} from "../verify/nodes/tested-cluster.js";
import { membersOn } from "../verify/pairs/links.js";
import { planRounds } from "../verify/pairs/schedule.js";
import { MOST_RETESTS } from "../verify/pairs/sweep.js";
import { attempt, describeEnd, type ToolRun } from "../verify/run-tool.js";
import { judgeRankLimit, readRankLimits, type FirstTask } from "./first-tasks.js";
import {
  isOutOfService,
  isResponding,
  listNodes,
  nodeFinder,
  parseNodes,
  runsJobs,
  slurmProgram,
  type SlurmNode,
} from "./nodes.js";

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

const ANSWER_SECONDS = 60;

/** Nodes that Slurm holds for verify. */
export interface Allocation {
  /** The command that starts tasks in it, up to the choice of nodes. Absent when none was granted. */
  readonly srun?: readonly string[];
  readonly job?: string;
  readonly tasks: readonly FirstTask[];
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
  return Math.ceil(MINUTES.base + MINUTES.forEachStack * cluster.mpi.length + ofTraffic);
}

export interface SlurmAccess {
  /** Nodes that may run other people's jobs have their ports barred from test traffic. */
  readonly tested: TestedCluster;
  readonly checks: readonly Check[];
  readonly allocation: Allocation;
}

/** Takes the nodes as an allocation, which lasts until `sessions` closes. */
export async function enterThroughSlurm(
  tested: TestedCluster,
  settings: SlurmSettings,
  sessions: Sessions,
  { onProgress, ...options }: AllocationOptions,
): Promise<SlurmAccess> {
  const { cluster, reachable } = tested;
  const [user = "root"] = cluster.users;
  const without = (busy: readonly TestedNode[], checks: readonly Check[]): SlurmAccess => ({
    tested: barred(tested, new Set(busy)),
    checks: foldChecks(checks),

    allocation: { tasks: [] },
  });
  const submitter =
    reachable.find((testedNode) => hasSlots(testedNode) && accountOf(testedNode, user)) ?? reachable[0];
  if (!submitter) return without([], []);
  const session = sessions.of(submitter.node.name);

  const command = listNodes(settings);
  const call = { command, label: "asking Slurm for its nodes", seconds: SINFO_SECONDS };
  const listing = await attempt(session, command, call);
  if (listing.status !== 0) {
    const fix =
      "Check that `scontrol ping` works there. If Slurm's programs are not in PATH, set slurm.programs.";
    return without(reachable, [failed(reachable, `sinfo on ${submitter.node.name}`, listing, fix)]);
  }
  const { wanted, refused } = eligibility(reachable, parseNodes(listing.output), settings);
  const busy = refused.flatMap(({ testedNode, busy }) => (busy ? testedNode : []));
  const checks = refused.map(({ testedNode, summary, fix }): Check => ({
    id: ID,
    status: "skip",
    nodes: [testedNode.name],
    summary,
    fix,
  }));
  if (wanted.size === 0) return without(busy, checks);

  onProgress(`waiting for Slurm to allocate ${counted(wanted.size, "node")}`);
  const minutes = minutesFor(tested, options);
  const grant = await allocate(session, { settings, user, names: [...wanted.values()], minutes });
  sessions.beforeClosing(() => grant.release());
  if (grant.job === undefined) {
    const fix =
      "Check the account, partition and reservation under slurm. If the nodes are busy, choose idle ones with --limit, or raise slurm.queue_timeout.";
    return without(
      [...busy, ...wanted.keys()],
      [...checks, failed([...wanted.keys()], `salloc as ${user}`, grant.run, fix)],
    );
  }

  const endsAt = Date.now() + (minutes - MINUTES.last) * 60_000;
  const names = new Map([...wanted].map(([{ node }, name]) => [node.name, name]));
  const srun = [slurmProgram(settings, "srun"), `--jobid=${grant.job}`];
  const account = accountOf(submitter, user);
  const tasks = account ? await readRankLimits(session, account, srun, names) : [];
  const granted: Check = {
    id: ID,
    status: "pass",
    nodes: [...names.keys()],
    summary: `job ${grant.job} of ${user} holds the nodes`,
  };
  return {
    ...without(busy, [granted, ...checks, ...tasks.flatMap((task) => judgeRankLimit(task, user))]),
    allocation: { srun, job: grant.job, tasks, endsAt },
  };
}

function failed(reachable: readonly TestedNode[], what: string, run: ToolRun, fix: string): Check {
  const nodes = reachable.map(({ name }) => name);
  return { id: ID, status: "fail", nodes, summary: `${what} ${describeEnd(run)}`, fix, output: run.output };
}

function barred(tested: TestedCluster, busy: ReadonlySet<TestedNode>): TestedCluster {
  const barred = "the node is not in our allocation, and may run other people's jobs";
  const reachable = tested.reachable.map((testedNode) =>
    busy.has(testedNode)
      ? { ...testedNode, ports: testedNode.ports.map((port) => ({ ...port, barred })) }
      : testedNode,
  );
  return { ...tested, reachable };
}

interface Eligibility {
  /** With Slurm's name for each. */
  readonly wanted: ReadonlyMap<TestedNode, string>;
  /** `busy` nodes run other people's jobs, and get no test traffic. */
  readonly refused: readonly (Problem & { readonly testedNode: TestedNode; readonly busy: boolean })[];
}

/** Which nodes one allocation can hold. A node without slots that Slurm does not know needs none. */
function eligibility(
  reachable: readonly TestedNode[],
  listed: readonly SlurmNode[],
  settings: SlurmSettings,
): Eligibility {
  const find = nodeFinder(listed);
  const wanted = new Map<TestedNode, string>();
  const refused = reachable.flatMap((testedNode) => {
    const node = find(testedNode.name, testedNode.facts.system.hostname);
    if (!node) {
      const fix = "Add it to a partition, or give it slots: 0 in the inventory.";
      return hasSlots(testedNode)
        ? { testedNode, busy: false, summary: "no partition of Slurm has the node", fix }
        : [];
    }
    const problem = obstacle(node, settings);
    if (!problem) wanted.set(testedNode, node.name);
    return problem ? { testedNode, busy: runsJobs(node), ...problem } : [];
  });
  return { wanted, refused };
}

function obstacle(node: SlurmNode, { partition }: SlurmSettings): Problem | undefined {
  if (isOutOfService(node) || !isResponding(node)) {
    return {
      summary: `Slurm has the node ${node.state}${node.reason === undefined ? "" : ` (${node.reason})`}`,
      fix: "Check that slurmd runs there, and resume the node: scontrol update NodeName=NAME State=RESUME.",
    };
  }
  const isChosen = (name: string): boolean =>
    partition === undefined ? name.endsWith("*") : name.replace(/\*$/, "") === partition;
  if (node.partitions.some(isChosen)) return undefined;
  return {
    summary: `the node is in ${node.partitions.join(", ")}, and not in ${partition === undefined ? "the default partition" : `partition ${partition}`}`,
    fix: "Set slurm.partition to one that has these nodes, and choose them with --limit.",
  };
}

interface Request {
  readonly settings: SlurmSettings;
  readonly user: string;
  readonly names: readonly string[];
  readonly minutes: number;
}

interface Grant {
  readonly run: ToolRun;
  /** Absent when Slurm refused. */
  readonly job?: string;
  release(): Promise<void>;
}

/** Asks for whole nodes. A watchdog on the node cancels the job as soon as the session ends, however it ends. */
export async function allocate(
  session: Session,
  { settings, user, names, minutes }: Request,
): Promise<Grant> {
  const { account, partition, reservation, queueSeconds } = settings;
  const jobName = `provision-verify-${randomBytes(6).toString("hex")}`;
  const choices = Object.entries({ account, partition, reservation }).flatMap(([flag, value]) =>
    value === undefined ? [] : `--${flag}=${value}`,
  );
  const command = sh`${slurmProgram(settings, "salloc")} ${[
    ...[
      "--no-shell",
      "--exclusive",
      `--job-name=${jobName}`,
      `--time=${minutes}`,
      `--immediate=${queueSeconds}`,
    ],
    ...[...choices, `--nodes=${names.length}`, `--nodelist=${names.join()}`],
  ]}`;
  const cancel = sh`${slurmProgram(settings, "scancel")} --name=${jobName}`;
  const watchdog = `echo $$; exec >/dev/null 2>&1; tail --pid="$0" -f /dev/null; ${cancel}`;
  const script = sh`read -r watchdog < <(unset PROVISION_JOB; exec setsid sh -c ${watchdog} $$ </dev/null 2>&1)
echo "watchdog $watchdog"
runuser -u ${user} -- ${raw(command)} 2>&1`;
  const seconds = queueSeconds + ANSWER_SECONDS;
  const run = await attempt(session, script, { command, label: "asking Slurm for the nodes", seconds });
  const [, watchdogPid, output = run.output] = /^watchdog (\d+)\n(.*)/s.exec(run.output) ?? [];
  return {
    run: { ...run, output },
    job: run.status === 0 ? /Granted job allocation (\d+)/.exec(output)?.[1] : undefined,
    async release() {
      const script = watchdogPid === undefined ? cancel : `${cancel} && kill -- -${watchdogPid}`;
      await attempt(session, script, { label: "giving the nodes back", seconds: ANSWER_SECONDS });
    },
  };
}
