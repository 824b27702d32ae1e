import { posix } from "node:path";
import { stackNamed } from "../../mpi/stacks.js";
import { startInSlurm } from "../../slurm/start-job.js";
import { sh, shellScript } from "../../text/shell.js";
import { counted } from "../../text/words.js";
import { inLoginShell, scriptOutput } from "../access/login-shell.js";
import type { Counters } from "../../facts/counters.js";
import { SCRATCH_CANDIDATES } from "../nodes/facts.js";
import { accountOf, type Sessions, type TestedCluster } from "../nodes/tested-cluster.js";
import { runTool, type ToolRun } from "../run-tool.js";
import { withPrograms } from "./access.js";
import {
  type Launch,
  type MpiObstacle,
  type MpiPlan,
  ownHostfile,
  type Placement,
  placeRanks,
  RANKS_PER_NODE,
} from "./plan.js";
import { type Build, Builds } from "./program.js";
import { commonScratchFolder, type JobHost, Workspace } from "./workspace.js";

const READ_SECONDS = 15;
/** How long after the job's own limit the nodes clear up by themselves. */
const WATCHDOG_SECONDS = 45;
const SILENCE_SECONDS = 40;
const SILENCES_IN_A_JOB = 4;
/** An emulated guest compiles the test program in less. */
const USUAL_BUILD_SECONDS = 5;
/** The most that a rank sends and receives between two lines of output: 12 MiB. */
const GIGABITS_IN_A_SILENCE = 0.1;
const SSH_SCRIPT = Buffer.from('#!/bin/sh\nexec ssh "$@"\n');

/** A library may write one log line in pieces, which the launcher would mix with those of other ranks. -p skips BASH_ENV. */
const WHOLE_LINES_SCRIPT = Buffer.from("#!/bin/bash -p\nexec \"$@\" &> >(exec grep -a --line-buffered '')\n");

export interface MpiEvidence extends MpiPlan {
  readonly result?: MpiObstacle | MpiJob;
}

export interface MpiJob {
  readonly stage: "run";
  readonly ranks: number;
  readonly seconds: number;
  readonly run: ToolRun;
  /** By node. A node that was lost has none. */
  readonly counters: Readonly<Record<string, { readonly before?: Counters; readonly after?: Counters }>>;
  /** Nodes on which the job's processes or files could not be removed. */
  readonly untidy: readonly string[];
}

export interface JobOptions {
  readonly onProgress: (text: string) => void;
  /** The job's time limit. */
  readonly seconds?: number;
  /** A job that prints nothing for this long has hung. Slow nodes and large jobs get longer. */
  readonly silenceSeconds?: number;
  /** One rank on a node, where there are several nodes. */
  readonly brief?: boolean;
  /** Keeps the test program for later jobs with the same set-up. */
  readonly builds?: Builds;
  /** Called with a job that has fallen silent, while its processes are still there. */
  readonly onHang?: (workspace: Workspace, nodes: readonly string[]) => Promise<void>;
  readonly hooks?: JobHooks;
}

/** Lets the doctor run the job under other conditions than the nodes' own. */
export interface JobHooks {
  /** More programs for the job's folder. The launcher and each rank are started through the one named "wrapper". */
  files(workspace: Workspace, host: JobHost): Readonly<Record<string, Buffer>>;
  /** A root script for each host, once its folder is there. */
  prepare(workspace: Workspace, host: JobHost): string;
  /** Wraps the root script that launches the job. */
  launch(workspace: Workspace, host: JobHost, script: string): string;
}

/** By how much to stretch time limits on these nodes. */
export function slownessOf(build: Build | undefined): number {
  return Math.max(1, (build?.seconds ?? 0) / USUAL_BUILD_SECONDS);
}

/** Builds the test program, copies it to the launch's hosts, runs it, and clears up on all of them. */
export async function runJob(
  launch: Launch,
  tested: TestedCluster,
  sessions: Sessions,
  options: JobOptions,
): Promise<MpiJob | MpiObstacle> {
  const hosts = findHosts(launch, tested);
  const names = hosts.map(({ testedNode }) => testedNode.name);
  const [first] = hosts;
  if (!first) throw new Error("a launch needs a host");
  const session = sessions.of(first.testedNode.name);
  const {
    onProgress,
    brief,
    builds = new Builds(),
    hooks,
    onHang,
    silenceSeconds = SILENCE_SECONDS,
  } = options;

  const placement =
    launch.hostfile === undefined || launch.slurm || brief
      ? ownHostfile(launch, brief && hosts.length > 1 ? 1 : RANKS_PER_NODE)
      : placeRanks(launch, await runTool(session, ["cat", "--", launch.hostfile], READ_SECONDS));
  if ("stage" in placement) return placement;
  const parent = commonScratchFolder(hosts);
  if (parent === undefined) {
    const problem = `none of ${SCRATCH_CANDIDATES.join(", ")} is local, writable and free of noexec on every node`;
    return { stage: "copy", nodes: names, problem };
  }
  onProgress(`compiling the MPI test with ${launch.stack}`);
  const build = await builds.of(launch, tested, sessions);
  if ("stage" in build) return build;

  const transfer = Math.floor((RANKS_PER_NODE * GIGABITS_IN_A_SILENCE) / (launch.slowestGbps ?? Infinity));
  const silence = Math.ceil(silenceSeconds * slownessOf(build) + hosts.length / 5) + transfer;
  const { seconds = SILENCES_IN_A_JOB * silence } = options;

  onProgress(`running ${counted(placement.ranks, "MPI rank")} as ${launch.user}`);
  const workspace = new Workspace(parent, hosts, sessions);
  const failedIn = (runs: readonly ToolRun[]): string[] => names.filter((_, at) => runs[at]?.status !== 0);
  const clear = (): Promise<ToolRun[]> =>
    workspace.onAll("clearing up after the MPI test", () => workspace.clearScript());

  const copies = await workspace.onAll("copying the MPI test", (host) => {
    const excerpt = host === first ? placement.excerpt : undefined;
    const files = {
      "mpi-check": build.program,
      "whole-lines": WHOLE_LINES_SCRIPT,
      [posix.basename(workspace.taggedSsh)]: SSH_SCRIPT,
      ...(excerpt !== undefined && { hostfile: Buffer.from(excerpt) }),
      ...hooks?.files(workspace, host),
    };
    const open = workspace.openScript(host.account, files, seconds + WATCHDOG_SECONDS);
    return hooks ? `${open}\n${hooks.prepare(workspace, host)}` : open;
  });
  const failedCopy = copies.find(({ status }) => status !== 0);
  if (failedCopy) {
    await clear();
    const problem = `the test program could not be written to ${parent}`;
    return { stage: "copy", nodes: failedIn(copies), problem, output: failedCopy.output };
  }

  const before = await workspace.readCounters(tested.cluster);
  const started = Date.now();
  const run = await launchJob(first, launch, placement, workspace, { seconds, silence, hooks, onHang });
  const lasted = Math.min(seconds, Math.round((Date.now() - started) / 1000));
  if (run.status === "deadline") await onHang?.(workspace, names);
  const after = await workspace.readCounters(tested.cluster);
  const counters = Object.fromEntries(
    names.map((name, at) => [name, { before: before[at], after: after[at] }]),
  );
  const untidy = failedIn(await clear());
  return { stage: "run", ranks: placement.ranks, seconds: lasted, run, counters, untidy };
}

export function findHosts({ hosts, user }: Launch, { reachable }: TestedCluster): JobHost[] {
  const byName = new Map(reachable.map((testedNode) => [testedNode.name, testedNode]));
  return hosts.map(({ node: name }) => {
    const testedNode = byName.get(name);
    const account = testedNode && accountOf(testedNode, user);
    if (!testedNode || !account) throw new Error(`${name} cannot run a job as ${user}`);
    return { testedNode, account };
  });
}

async function launchJob(
  first: JobHost,
  launch: Launch,
  { ranks, excerpt }: Placement,
  workspace: Workspace,
  {
    seconds,
    silence,
    hooks,
    onHang,
  }: Pick<JobOptions, "hooks" | "onHang"> & Record<"seconds" | "silence", number>,
): Promise<ToolRun> {
  const { tag, taggedSsh, folder, userFolder } = workspace;
  const { launcher } = stackNamed(launch.stack);
  const hostfile = (excerpt === undefined && launch.hostfile) || `${folder}/hostfile`;
  // The ranks outlast the launcher's limit, so that a hang is seen as a hang and not as a rank's death.
  const variables = new Set([
    `PROVISION_VERIFY=${tag}`,
    ...(launch.variables ?? []),
    ...launcher.logs.flatMap((log) => log.variables),
  ]);
  const program = [`${folder}/whole-lines`, "env", ...variables, `${folder}/mpi-check`, ranks, seconds + 5];
  const { slurm, hosts } = launch;
  const request = { hostfile, ranks, tag, taggedSsh, isInSlurm: slurm !== undefined };
  const own = withPrograms(launch, launcher.command(request));
  const start = slurm
    ? startInSlurm(
        slurm,
        hosts.map(({ name }) => name),
        ranks,
        own,
      )
    : own;
  const command = sh`${start} ${program}`;
  const wrapper = hooks ? [`${folder}/wrapper`] : [];
  const job = shellScript("src/verify/mpi/run-job.sh", {
    job_tag: tag,
    job_command: [...wrapper, ...start, ...wrapper, ...program],
    stays_when_silent: onHang !== undefined,
    job_folder: userFolder,
    job_seconds: seconds,
    silence_seconds: silence,
  });
  const script = inLoginShell(first.account, job, launch.setup);
  const run = await workspace.on(
    first,
    "running the MPI test",
    hooks?.launch(workspace, first, script) ?? script,
    seconds,
  );
  const lines = (scriptOutput(run.output) ?? run.output).split("\n");
  return { ...run, command, output: lines.filter((line) => !launcher.noise?.test(line)).join("\n") };
}
