// The smallest things that can fail on one node, each run as the job user.

import { readFileSync } from "node:fs";
import { hostfileLine } from "../../mpi/hostfiles.js";
import { MPI_FAMILIES } from "../../mpi/stack.js";
import { stackNamed } from "../../mpi/stacks.js";
import { packagePath } from "../../text/package-path.js";
import { raw, sh, shellScript } from "../../text/shell.js";
import { inLoginShell, scriptOutput } from "../../verify/access/login-shell.js";
import { launchName } from "../../model/cluster.js";
import { withPrograms } from "../../verify/mpi/access.js";
import { RANKS_PER_NODE, type Launch } from "../../verify/mpi/plan.js";
import { type Build, MARK as PROGRAM_MARK } from "../../verify/mpi/program.js";
import { commonScratchFolder, type JobHost, Workspace } from "../../verify/mpi/workspace.js";
import type { Sessions } from "../../verify/nodes/tested-cluster.js";
import { hangScript, readWaits, type Wait } from "../gather/hang.js";
import { shellConditionsScript } from "./conditions.js";
import { type Correction, shellCorrections, withCorrections } from "./corrections.js";
import { RELAY, startSshd } from "./own-sshd.js";

/** From the bottom up: what fails, and what is said when it works. */
export const SMALL_TESTS = {
  login: { fails: "the job user's ssh login", works: "the login works" },
  setup: { fails: "setting MPI up in the job user's login shell", works: "the login shell sets MPI up" },
  device: { fails: "opening the RDMA device as the job user", works: "the device opens" },
  ucx: { fails: "UCX's search for RDMA transports", works: "UCX finds its RDMA transports" },
  compile: { fails: "compiling an MPI program", works: "mpicc works" },
  alone: { fails: "a job on this node alone", works: "the job runs" },
  daemon: { fails: "starting the launcher's daemon", works: "the daemon starts" },
} as const;
export type SmallTest = keyof typeof SMALL_TESTS;

export const TESTS_IN_ORDER = Object.keys(SMALL_TESTS) as SmallTest[];

const MARK = "provision-test";
const LOOK_SECONDS = 40;

export interface TestResult {
  readonly outcome: "passed" | "failed" | "hung";
  readonly output: string;
  /** What its processes waited for, if it hung. */
  readonly waits?: readonly Wait[];
}

export interface SmallTestRun {
  /** A test that a hang kept from starting is absent. */
  readonly results: Readonly<Partial<Record<SmallTest, TestResult>>>;
  /** The output of `shellConditionsScript`, if it was asked for and the login shell got to it. */
  readonly shell?: string;
}

export interface TestBench {
  readonly launch: Launch;
  readonly build?: Build;
  readonly sessions: Sessions;
  readonly silenceSeconds: number;
}

/** What the tests that did not pass printed. */
export function failuresOf({ results }: SmallTestRun): string[] {
  return Object.values(results).flatMap(({ outcome, output }) => (outcome === "passed" ? [] : output));
}

/** Without `corrections`, the shell's conditions are read too. */
export async function runSmallTests(
  host: JobHost,
  tests: readonly SmallTest[],
  bench: TestBench,
  corrections?: readonly Correction[],
): Promise<SmallTestRun> {
  const { launch, build, sessions, silenceSeconds } = bench;
  const parent = commonScratchFolder([host]);
  if (parent === undefined) return { results: {} };
  const workspace = new Workspace(parent, [host], sessions);
  const seconds = 4 * silenceSeconds + LOOK_SECONDS;
  const files = {
    relay: RELAY,
    hostfile: Buffer.from(
      `${hostfileLine(stackNamed(launch.stack).hostfile, "localhost", RANKS_PER_NODE)}\n`,
    ),
    ...(build
      ? { "mpi-check": build.program }
      : { "mpi-check.c": readFileSync(packagePath("templates/verify/mpi-check.c")) }),
  };
  const steps = [
    ...(tests.includes("login") ? [loginTest(host, workspace)] : []),
    ...(tests.some((test) => test !== "login")
      ? [shellTests(host, tests, bench, workspace, corrections)]
      : []),
  ];
  const script = [
    `(\n${workspace.openScript(host.account, files, seconds)}\n) || exit`,
    sh`run_tests() { export PROVISION_VERIFY=${workspace.tag}; ${raw(withCorrections(workspace, host.account, corrections ?? [], steps.join("\n")))}; }`,
    `look_at_hang() {\n${hangScript(workspace)}\n}`,
    shellScript("src/doctor/trials/watch.sh", {
      folder: workspace.folder,
      mark: MARK,
      silence_seconds: silenceSeconds,
    }),
  ];
  const { output } = await workspace.on(
    host,
    `trying small tests as ${host.account.name}`,
    script.join("\n"),
    seconds,
  );
  await workspace.on(host, "clearing up after the small tests", workspace.clearScript());
  return readSmallTests(host.testedNode.name, output);
}

const begin = (test: SmallTest): string => sh`printf '\n%s begin %s\n' ${MARK} ${test}`;
const end = (test: SmallTest): string => sh`printf '\n%s end %s %s\n' ${MARK} ${test} $?`;

/** The node logs in to itself, which tests the user's ssh and the node's sshd together. */
function loginTest({ testedNode, account }: JobHost, workspace: Workspace): string {
  const { folder } = workspace;
  const options = [
    `ProxyCommand=${folder}/relay`,
    "BatchMode=yes",
    "ControlPath=none",
    "UpdateHostKeys=no",
  ].concat([
    // The other end of the pipes is our own sshd.
    ...["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR"],
  ]);
  const ssh = [
    "ssh",
    ...options.flatMap((option) => ["-o", option]),
    "--",
    launchName(testedNode.node),
    "sh",
  ];
  return sh`${raw(begin("login"))}
${raw(startSshd(workspace, account))}
echo 'echo logged in' | runuser -u ${account.name} -- env -i HOME=${account.home} PATH=/usr/local/bin:/usr/bin:/bin ${ssh} 2>&1 | tee ${folder}/login
grep -qx 'logged in' ${folder}/login || { cat ${folder}/sshd.log; false; }
${raw(end("login"))}`;
}

function shellTests(
  { testedNode, account }: JobHost,
  tests: readonly SmallTest[],
  { launch, build, silenceSeconds }: TestBench,
  { folder, userFolder, tag, taggedSsh }: Workspace,
  corrections: readonly Correction[] | undefined,
): string {
  const { launcher, family } = stackNamed(launch.stack);
  const start = launcher.command({
    hostfile: `${folder}/hostfile`,
    ranks: RANKS_PER_NODE,
    tag,
    taggedSsh,
  });
  const needsProgram = tests.includes("alone") || tests.includes("compile");
  const inShell = [
    sh`printf '%s end setup 0\n' ${MARK}`,
    corrections ? shellCorrections(corrections) : shellConditionsScript(),
    sh`export PROVISION_VERIFY=${tag}`,
    shellScript("src/doctor/trials/small-tests.sh", {
      tests: [
        ...tests.filter((test) => test === "device" || test === "ucx"),
        ...(needsProgram && !build ? ["compile"] : []),
        ...tests.filter((test) => test === "alone" || test === "daemon"),
      ],
      mark: MARK,
      devices: testedNode.ports.flatMap(({ rail }) => rail?.device.name ?? []),
      daemons: MPI_FAMILIES[family].daemons,
      job_folder: userFolder,
      c_source_file: `${folder}/mpi-check.c`,
      job_command: [
        ...withPrograms(launch, start),
        `${build ? folder : userFolder}/mpi-check`,
        RANKS_PER_NODE,
        4 * silenceSeconds + LOOK_SECONDS,
      ],
    }),
  ];
  return `${begin("setup")}\n${inLoginShell(account, inShell.join("\n"), launch.setup)}`;
}

export function readSmallTests(node: string, whole: string): SmallTestRun {
  const [output = "", look] = whole.split(`\n${MARK} hung\n`);
  const sections = output.split(new RegExp(`^${MARK} begin `, "m")).slice(1);
  const results = sections.map((section, at): [string, TestResult] => {
    const name = section.slice(0, section.indexOf("\n"));
    const ending = new RegExp(`^${MARK} end ${name} (\\d+)$`, "m").exec(section);
    const said = section
      .slice(name.length, ending?.index)
      .split("\n")
      .filter((line) => !PROGRAM_MARK.test(line));
    const hung = look !== undefined && !ending && at === sections.length - 1;
    const outcome = ending?.[1] === "0" ? "passed" : hung ? "hung" : "failed";
    return [
      name,
      { outcome, output: said.join("\n").trim(), waits: hung ? readWaits(node, look) : undefined },
    ];
  });
  const shell = scriptOutput(sections.find((section) => section.startsWith("setup\n")) ?? "");
  return { results: Object.fromEntries(results), shell };
}
