import { rowsOf } from "../../facts/fields.js";
import { ProvisionError, UsageError } from "../../model/errors.js";
import { STACKS } from "../../mpi/stacks.js";
import { versionOf } from "../../mpi/version-output.js";
import type { Allocation } from "../../slurm/allocation.js";
import { asUser, quote, raw, sh, shellScript } from "../../text/shell.js";
import { loginShell } from "../../verify/access/login-shell.js";
import { commonScratchFolder, Workspace } from "../../verify/mpi/workspace.js";
import type { Counters } from "../../facts/counters.js";
import { type Account, SCRATCH_CANDIDATES } from "../../verify/nodes/facts.js";
import {
  accountOf,
  hasSlots,
  type Sessions,
  type TestedCluster,
  type TestedNode,
} from "../../verify/nodes/tested-cluster.js";
import type { ToolRun } from "../../verify/run-tool.js";
import { hangScript, readWaits, type Wait } from "./hang.js";
import { type ProgramCopy, readProgramCopy } from "./program-copy.js";
import { readShellView, type ShellView, shellViewScript } from "./shell-view.js";

const RECORDER = "launch-recorder";

const WATCHDOG_SECONDS = 90;
const MOST_OUTPUT_BYTES = 2 ** 20;

const LAUNCHER =
  /(?<=^|[\s;&|(])(?:[^\s;&|()'"=]*\/)?(?:mpirun|mpiexec|orterun|prterun|mpirun_rsh|srun)(?:\.\w+)?(?=\s)/g;

/** The user's own command, and what it did on the nodes. */
export interface UserJob {
  /** Where it was started. */
  readonly node: string;
  readonly user: string;
  readonly seconds: number;
  readonly run: ToolRun;
  /** Absent when the command never called a launcher that we know. */
  readonly launch?: RecordedLaunch;
  /** By node. `last` is read a moment after `after`, and only while the job was still running. */
  readonly counters: Readonly<
    Record<string, { readonly before?: Counters; readonly after?: Counters; readonly last?: Counters }>
  >;
  /** Its processes at the deadline. */
  readonly processes: readonly JobProcess[];
  /** What they waited for then. */
  readonly waits?: readonly Wait[];
}

export interface RecordedLaunch {
  /** The launcher and its arguments. */
  readonly words: readonly string[];
  readonly shell: ShellView;
  /** The absolute path of the program that the launcher was given. */
  readonly program?: string;
  /** By node. */
  readonly copies: Readonly<Record<string, ProgramCopy>>;
}

interface JobProcess {
  readonly node: string;
  readonly name: string;
  readonly isRank: boolean;
  readonly hasVerbsOpen: boolean;
  /** Addresses and ports to which its TCP connections have had no answer. */
  readonly dialling: readonly string[];
}

export interface RunRequest {
  readonly command: string;
  readonly seconds: number;
  /** The name of the node to start it on. */
  readonly from?: string;
}

interface UserCommand extends Omit<RunRequest, "from"> {
  /** The node on which the user would type it. */
  readonly from: TestedNode;
  readonly user: string;
  /** Our own allocation. An `srun` outside it would wait for the nodes that we hold. */
  readonly slurmJob?: string;
}

/** Runs the command of `--run`. Undefined when the node to start it on did not answer. */
export async function watchUserJob(
  tested: TestedCluster,
  sessions: Sessions,
  run: RunRequest,
  onProgress: (text: string) => void,
  allocation: Allocation | undefined,
): Promise<UserJob | undefined> {
  const [user] = tested.cluster.users;
  if (user === undefined)
    throw new UsageError(
      "--run needs a job user",
      "Add users: [NAME] to the inventory, or pass --job-user with --hosts.",
    );
  const from = tested.reachable.find((testedNode) =>
    run.from === undefined ? hasSlots(testedNode) && !testedNode.isBarred : testedNode.name === run.from,
  );
  if (!from) return undefined;
  onProgress(`running your job on ${from.node.name} as ${user}`);
  const { tasks = [] } = allocation ?? {};
  const slurmJob = (tasks.find(({ node }) => node === from.name) ?? tasks[0])?.job;
  return runUserJob(tested, sessions, { ...run, from, user, slurmJob });
}

/** Runs the user's own command in their login shell, watches it on every node, and ends what it started. */
async function runUserJob(tested: TestedCluster, sessions: Sessions, request: UserCommand): Promise<UserJob> {
  const { from, user, seconds } = request;
  const hosts = tested.reachable.flatMap((testedNode) => {
    const account = accountOf(testedNode, user);
    return account && (!testedNode.isBarred || testedNode === from) ? { testedNode, account } : [];
  });
  const first = hosts.find(({ testedNode }) => testedNode === from);
  const parent = commonScratchFolder(hosts);
  if (!first || parent === undefined) {
    throw new ProvisionError(
      `the job cannot be run: ${first ? `none of ${SCRATCH_CANDIDATES.join(", ")} can hold a program on every node` : `${from.node.name} has no user ${user}`}`,
      "Run provision doctor without --run first.",
    );
  }
  const workspace = new Workspace(parent, hosts, sessions);
  const read = async (label: string, script: string): Promise<string> =>
    (await workspace.on(first, label, script)).output;
  const names = hosts.map(({ testedNode }) => testedNode.name);

  const record = `${workspace.userFolder}/launch`;
  const files = { [RECORDER]: Buffer.from(launchRecorder(record)) };
  await workspace.onAll("preparing to watch the job", ({ account }) =>
    workspace.openScript(account, files, seconds + WATCHDOG_SECONDS),
  );
  let marks: string[] = [];
  try {
    const before = await workspace.readCounters(tested.cluster);
    const start = startScript(first.account, request, workspace);
    const ended = await workspace.on(first, `running the job as ${user}`, start, seconds);
    const after = await workspace.readCounters(tested.cluster);
    const isRunning = ended.status === "deadline";
    if (isRunning) marks = loginMarks(await read("finding the job's logins", loginsScript(workspace)));
    const list = `sleep 2\n${workspace.findTagged(marks)}\n${shellScript("src/doctor/gather/job-processes.sh")}`;
    const lists = isRunning ? await workspace.onAll("finding the job's processes", () => list) : [];
    const last = isRunning ? await workspace.readCounters(tested.cluster) : [];
    // Only now, as a debugger stops the ranks for a moment.
    const looks = isRunning
      ? await workspace.onAll("looking at the job's processes", () => hangScript(workspace, marks))
      : [];
    const output = await read("reading the job's output", sh`cat ${workspace.folder}/output`);
    const noted = await read("reading the launch", asUser(user, sh`cat ${record}`));
    return {
      node: from.name,
      user,
      seconds,
      run: { ...ended, command: request.command, output },
      launch: await inspect(noted, names, (script) =>
        workspace.onAll("inspecting the program", () => asUser(user, script)),
      ),
      counters: Object.fromEntries(
        names.map((name, at) => [name, { before: before[at], after: after[at], last: last[at] }]),
      ),
      processes: lists.flatMap((list, at) => readProcesses(names[at] ?? "", list.output)),
      waits: looks.flatMap((look, at) => readWaits(names[at] ?? "", look.output)),
    };
  } finally {
    await workspace.onAll("clearing up after the job", () => workspace.clearScript(marks));
  }
}

/** A program that notes in `record` what a launcher is called with, and then becomes that launcher. */
function launchRecorder(record: string): string {
  const notes = [
    shellViewScript(),
    versionOf('"$1"'),
    shellScript("src/doctor/gather/record-launch.sh"),
  ].join("\n");
  return `#!/bin/bash\n(\n${notes}\n) </dev/null >${quote(record)} 2>/dev/null\nexec "$@"\n`;
}

/** Puts the recorder in front of the command's last launcher. */
export function withLaunchRecorder(command: string, recorder: string): string {
  const at = [...command.matchAll(LAUNCHER)].at(-1)?.index;
  return at === undefined ? command : `${command.slice(0, at)}${recorder} ${command.slice(at)}`;
}

/** The job outlives this script when its time is up, so that it can be looked at. */
function startScript(
  account: Account,
  { command, seconds, slurmJob }: UserCommand,
  { tag, folder }: Workspace,
): string {
  const variables = [
    ...["PROVISION_VERIFY", "OMPI_MCA_provision_tag", "PRTE_MCA_provision_tag"].map(
      (name) => `${name}=${tag}`,
    ),
    ...new Set(
      Object.values(STACKS).flatMap(({ launcher }) => launcher.logs.flatMap((log) => log.variables)),
    ),
    ...(slurmJob === undefined ? [] : [`SLURM_JOB_ID=${slurmJob}`]),
    `PROVISION_COMMAND=${withLaunchRecorder(command, `${folder}/${RECORDER}`)}`,
  ];
  const job = sh`exec 3> >(stdbuf -o0 head -c ${MOST_OUTPUT_BYTES} >${folder}/output; exec cat >/dev/null) 2>&3
{ ${raw(loginShell(account, ['cd; eval "$PROVISION_COMMAND"'], variables))}; } >&3
echo $?`;
  return sh`read -r -t ${seconds} status < <(unset PROVISION_JOB; PROVISION_VERIFY=${tag} exec setsid bash -c ${job} </dev/null 2>/dev/null) || exit 124
exit $((status == 124 || status == 137 ? 1 : status))`;
}

async function inspect(
  record: string,
  nodes: readonly string[],
  onAll: (script: string) => Promise<ToolRun[]>,
): Promise<RecordedLaunch | undefined> {
  const of = rowsOf(record);
  const words = of("word").map(([word = ""]) => word);
  if (words.length === 0) return undefined;
  const shell = readShellView(record);
  const program = of("path").flat()[0] || undefined;
  const libraries = shell.settings.findLast(({ name }) => name === "LD_LIBRARY_PATH")?.value ?? "";
  if (program === undefined) return { words, shell, copies: {} };
  const looks = await onAll(shellScript("src/doctor/gather/program-copy.sh", { program, libraries }));
  const copies = looks.flatMap(({ output, status }, at) =>
    typeof status === "number" ? [[nodes[at] ?? "", readProgramCopy(output)] as const] : [],
  );
  return { words, shell, program, copies: Object.fromEntries(copies) };
}

/** Prints the connections of the job's ssh clients. */
function loginsScript(workspace: Workspace): string {
  return sh`${raw(workspace.findTagged())}
find_tagged
sockets=$(ss -tnp state established)
for pid in $pids; do grep -F "(\"ssh\",pid=$pid," <<<"$sockets"; done`;
}

/** What sshd puts in the environment of everything that those logins started, which a launcher's tag may not reach. */
function loginMarks(output: string): string[] {
  return [...output.matchAll(/^\d+\s+\d+\s+\[?(\S+?)\]?:(\d+)\s/gm)].map(
    ([, address, port]) => `SSH_CONNECTION=${address} ${port} `,
  );
}

function readProcesses(node: string, output: string): JobProcess[] {
  return rowsOf(output)("process").map(([name = "", rank, verbs, peers = ""]) => ({
    node,
    name,
    isRank: Boolean(rank),
    hasVerbsOpen: Boolean(verbs),
    dialling: peers.split(" ").filter(Boolean),
  }));
}
