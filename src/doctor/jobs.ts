import { lanesOf } from "../mpi/launcher.js";
import { MPI_FAMILIES } from "../mpi/stack.js";
import { stackNamed, STACKS } from "../mpi/stacks.js";
import { stackOfVersion } from "../mpi/version-output.js";
import { judgeMpi } from "../verify/mpi/checks.js";
import type { MpiEvidence } from "../verify/mpi/job.js";
import type { MpiObstacle } from "../verify/mpi/plan.js";
import { rdmaTraffic } from "../verify/mpi/transport.js";
import type { Counters } from "../facts/counters.js";
import type { TestedCluster } from "../verify/nodes/tested-cluster.js";
import { describeEnd } from "../verify/run-tool.js";
import type { UserJob } from "./gather/user-job.js";
import type { PairResult } from "./matrix.js";

const HELPERS = /^(orted|prted|\w+_proxy|slurmstepd)$/;
const IN_INIT =
  /(MPI|MPIR|internal)_Init|ompi_mpi_init|UCX +(ERROR|WARN)|select: component|MPI startup\(\)|libfabric provider/i;
const INIT_FAILED =
  /(error|fail|abort).*MPI_Init|MPI_Init.*(fail|error)|(MPIR|internal)_Init(_thread)?\(|PML \S+ cannot be selected/is;

const RANK_RAN = /\b(rank|process) \d+|exited with non-zero|BAD TERMINATION|\btasks? [\d,-]+: /i;
const NOT_STARTED = /attempting to start process rank|execvp error|execve\(\):/;

/** The controller's own polling moves a few KiB on the interfaces. */
const IDLE_BYTES = 256 * 1024;

const NO_TRAFFIC = "with no traffic between nodes that could be seen";

const STAGE_WORDS: Readonly<Record<UserJobProgress["stage"], string>> = {
  launch: "before its ranks had started",
  ranks: "after its ranks had started, and before any was seen in MPI_Init",
  init: "in MPI_Init or before its first message between nodes",
  messages: "after its first messages",
  end: "",
};

type MpiFamily = keyof typeof MPI_FAMILIES;

export type Advice = string | Readonly<Record<MpiFamily, string>>;

/** Our test job or the user's own, as the rules see either. */
export interface Job {
  readonly whose: "test" | "user";
  readonly stack?: string;
  /** Those that took part, or may have. The first launched it. */
  readonly nodes: readonly string[];
  /** "tcp" is a job that succeeded without RDMA. */
  readonly outcome: "passed" | "tcp" | "failed" | "hung" | MpiObstacle["stage"];
  /** The nodes on which it went wrong, as far as the job itself shows. */
  readonly stuck: readonly string[];
  /** Known only for the user's job. */
  readonly stage?: UserJobProgress["stage"];
  readonly summary: string;
  readonly output: string;
}

/** How far the user's own job got. */
export interface UserJobProgress {
  readonly command: string;
  readonly user: string;
  /** Where it was started. */
  readonly node: string;
  /** The last thing that it was seen to reach. */
  readonly stage: "launch" | "ranks" | "init" | "messages" | "end";
  readonly transport: "rdma" | "tcp" | "none";
  readonly summary: string;
  /** Without the lines that our logging added. */
  readonly output: string;
}

export function hasFailed({ outcome }: Job): boolean {
  return outcome !== "passed";
}

/** The advice for the job's MPI, or for each where that is not known. */
export function adviceFor({ stack }: Pick<Job, "stack">, advice: Advice): string {
  if (typeof advice === "string") return advice;
  if (stack !== undefined) return advice[stackNamed(stack).family];
  return Object.entries(MPI_FAMILIES)
    .map(([family, { title }]) => `For ${title}: ${advice[family as MpiFamily]}`)
    .join("\n");
}

/** It started, and then failed or hung. */
export function brokeOff({ outcome }: Job): boolean {
  return outcome === "failed" || outcome === "hung";
}

/** Jobs on two nodes or on one, as cells of the pair matrix. */
export function jobResults(tested: TestedCluster, jobs: readonly MpiEvidence[]): PairResult[] {
  return testJobs(tested, jobs).map(({ nodes: [from = "", to = from], outcome }) => ({
    from,
    to,
    passed: outcome === "passed" || outcome === "tcp",
  }));
}

export function testJobs(tested: TestedCluster, jobs: readonly MpiEvidence[]): Job[] {
  return jobs.flatMap((job): Job | [] => {
    const { stack, launch, result } = job;
    if (!launch || !result || job.onlyWarns) return [];
    const failures = judgeMpi(tested, job).filter(({ status }) => status === "fail");
    const [first] = failures;
    const ran = result.stage === "run";
    const ending = ran && result.run.status === "deadline" ? "hung" : "failed";
    return {
      whose: "test",
      stack,
      nodes: launch.hosts.map(({ node }) => node),
      outcome: !ran ? result.stage : !first ? "passed" : first.id === "mpi.job" ? ending : "tcp",
      stuck: failures.flatMap(({ nodes }) => nodes),
      summary: first?.summary ?? "",
      output: first?.output ?? (ran ? result.run.output : ""),
    };
  });
}

export function userJob(tested: TestedCluster, job: UserJob): Job {
  const { outcome, summary, stuck, stack, stage, output } = followJob(tested, job);
  const nodes = [...new Set([job.node, ...Object.keys(job.counters)])];
  return { whose: "user", stack, nodes, outcome, stuck, stage, summary: `your job ${summary}`, output };
}

type FollowedJob = UserJobProgress & Pick<Job, "outcome" | "stuck" | "stack">;

function rdmaBytes(
  { reachable }: TestedCluster,
  job: UserJob,
  from: "before" | "after",
  to: "after" | "last",
): number {
  const sent = reachable.flatMap(({ node, ports, facts }) => {
    const readings = job.counters[node.name] ?? {};
    const [first, second] = [readings[from], readings[to]];
    return first && second
      ? ports.map(({ rail }) => (rail && rdmaTraffic(rail, facts.network, first, second)?.sent) ?? 0)
      : [];
  });
  return sent.reduce((sum, bytes) => sum + bytes, 0);
}

function interfaceBytes(counters: Counters = {}): number {
  return Object.entries(counters).reduce(
    (sum, [path, value]) => sum + (path.endsWith("/tx_bytes") ? Number(value) : 0),
    0,
  );
}

/** How far the user's job got, and over what. Its program prints no marks of ours, so this goes by what it left behind. */
export function followJob(tested: TestedCluster, job: UserJob): FollowedJob {
  const { run, processes, seconds } = job;
  const stack = stackOfVersion(job.launch?.shell.mpiVersion ?? "");
  const launchers = stack ? [STACKS[stack].launcher] : Object.values(STACKS).map(({ launcher }) => launcher);
  const lanes = launchers.flatMap((launcher) => lanesOf(launcher, run.output));
  const isLog = (line: string): boolean =>
    launchers.some(({ noise, logs }) => noise?.test(line) || logs.some(({ lines }) => lines.test(line)));
  const output = run.output
    .split("\n")
    .filter((line) => !isLog(line))
    .join("\n")
    .trim();

  const overRdma = rdmaBytes(tested, job, "before", "after") > 0;
  const overTcp = lanes.some(({ kind }) => kind === "tcp");
  const transport = overTcp ? "tcp" : overRdma ? "rdma" : "none";
  const ranks = processes.filter(({ isRank }) => isRank);
  const unanswered = processes.filter(({ name, dialling }) => HELPERS.test(name) && dialling.length > 0);
  const waiting = [...new Set(unanswered.map(({ node }) => node))];
  const sawInit =
    ranks.some(({ hasVerbsOpen }) => hasVerbsOpen) || lanes.length > 0 || IN_INIT.test(run.output);
  const started = ranks.length > 0 || (RANK_RAN.test(output) && !NOT_STARTED.test(output));
  const beforeMessages = sawInit ? "init" : started ? "ranks" : "launch";
  const reached = transport !== "none" && !INIT_FAILED.test(output) ? "messages" : beforeMessages;
  const stage = run.status === 0 ? "end" : waiting.length > 0 ? "launch" : reached;

  const isSending =
    rdmaBytes(tested, job, "after", "last") > IDLE_BYTES ||
    Object.values(job.counters).some(
      ({ after, last }) => last && interfaceBytes(last) - interfaceBytes(after) > IDLE_BYTES,
    );
  const wentWell = run.status === 0 || (run.status === "deadline" && isSending && stage === "messages");
  const carried = transport === "none" ? NO_TRAFFIC : `over ${transport.toUpperCase()}`;
  const ending = run.status === "deadline" ? `hung and was ended after ${seconds} s` : describeEnd(run);
  return {
    command: run.command,
    user: job.user,
    node: job.node,
    stack,
    stage,
    transport,
    output,
    stuck: waiting,
    outcome: wentWell ? (overTcp ? "tcp" : "passed") : run.status === "deadline" ? "hung" : "failed",
    summary: wentWell
      ? `${run.status === 0 ? "ended with status 0" : `was still sending when it was ended after ${seconds} s`}, ${carried}`
      : `${ending}, ${STAGE_WORDS[stage]}${transport === "none" ? "" : `, ${carried}`}`,
  };
}
