import type { Check } from "../../model/checks.js";
import type { MpiEvidence, MpiJob, MpiObstacle } from "../../model/evidence-mpi.js";
import type { LinkEvidence } from "../../model/evidence-pairs.js";
import { stackNamed } from "../../mpi/stacks.js";
import { MARK, markHost, markValue, readMarks, type Mark } from "../mpi/marks.js";
import { describeEnd } from "../run-tool.js";
import type { Member, Survey } from "../survey.js";
import { counted } from "../../text/words.js";
import { foldChecks } from "./fold.js";
import { judgeRails } from "./mpi-rails.js";
import { describeSpeed } from "./mpi-speed.js";
import { judgeTransport } from "./mpi-transport.js";

type Verdict = Omit<Check, "id">;

const OBSTACLE_FIXES: Readonly<Record<MpiObstacle["stage"], string>> = {
  hostfile: "Run provision apply --only hostfiles.",
  setup: "Run provision apply --only mpi,modules, and check that the user's login shell and profile work.",
  compile: "Run provision apply --only mpi, and check that the node has a C compiler and space in /tmp.",
  copy: "Check the free space and the mount options of that folder.",
};

/** The program's marks in order, each with what it means when a node has not printed it. */
const MILESTONES = [
  [
    "started",
    "before any rank started here",
    "The launcher's helper on each node has to connect back over TCP. Run provision apply --only firewall,mpi,modules.",
  ],
  [
    "init",
    "in MPI_Init",
    "Check that the module names this node's own RDMA devices: provision apply --only modules.",
  ],
  [
    "message",
    "before the first message arrived",
    "Check that the module's devices and GID are those that passed rdma.bandwidth.",
  ],
  [
    "done",
    "after the first message",
    "Small messages work, so check the MTU along the path and the locked-memory limit.",
  ],
] as const;

export function judgeWithoutMpi({ members }: Survey): Check {
  return {
    id: "mpi.job",
    status: "warn",
    nodes: members.map(({ node }) => node.name),
    summary: "the inventory names no MPI, so none was tested",
  };
}

/** `links` give the figures of perftest, which stand beside the job's own. */
export function judgeMpi(
  { members }: Survey,
  { stack, version, leftOut, launch, result }: MpiEvidence,
  links: readonly LinkEvidence[] = [],
): Check[] {
  const nodes = launch?.hosts.map(({ node }) => node) ?? [];
  const taking = new Set(nodes);
  const hosts = members.filter(({ node }) => taking.has(node.name));
  const skips = leftOut.map(({ node, skipped, fix }): Verdict => ({
    status: "skip",
    nodes: [node],
    summary: skipped,
    fix,
  }));
  if (!result && skips.length === 0) {
    skips.push({
      status: "skip",
      nodes: members.map(({ node }) => node.name),
      summary: "none of these nodes has slots",
    });
  }

  const job: Verdict[] = [];
  const transport: Verdict[] = [];
  const rails: Verdict[] = [];
  const cleanup: Verdict[] = [];
  if (result?.stage === "run") {
    job.push(judgeRun(stack, result, hosts, links));
    // A job that hangs in MPI_Finalize has sent all its messages.
    if (job[0]?.status === "pass" || finishedRanks(readMarks(result.run.output)) === result.ranks)
      transport.push(...judgeTransport(stack, result, hosts));
    if (transport.length > 0 && transport.every(({ status }) => status === "pass"))
      rails.push(...judgeRails(result, hosts));
    if (result.untidy.length > 0) {
      const summary = "the job's processes and files could not be removed; the node tries again by itself";
      cleanup.push({ status: "warn", nodes: result.untidy, summary });
    }
  } else if (result) {
    const { stage, problem, output } = result;
    job.push({ status: "fail", nodes: result.nodes, summary: problem, fix: OBSTACLE_FIXES[stage], output });
  }
  if (job[0]?.status === "fail" && transport.length === 0)
    transport.push({ status: "skip", nodes, summary: "the job did not succeed" });

  const title = version === undefined ? stack : `${stack} ${version}`;
  const named = (id: string, verdicts: readonly Verdict[]): Check[] =>
    verdicts.map((verdict) => ({ id, ...verdict, summary: `${title}: ${verdict.summary}` }));
  return foldChecks([
    ...named("mpi.job", [...job, ...skips]),
    ...named("mpi.transport", [...transport, ...skips]),
    ...named("mpi.rails", rails),
    ...named("mpi.cleanup", cleanup),
  ]);
}

function finishedRanks(marks: readonly Mark[]): number {
  return new Set(marks.flatMap((mark) => (mark.name === "done" ? markValue(mark, "rank") : []))).size;
}

function judgeRun(
  stack: string,
  { run, ranks, seconds }: MpiJob,
  hosts: readonly Member[],
  links: readonly LinkEvidence[],
): Verdict {
  const marks = readMarks(run.output);
  const { logs } = stackNamed(stack).launcher;
  const output = run.output
    .split("\n")
    .filter((line) => !MARK.test(line) && !logs.some(({ lines }) => lines.test(line)))
    .join("\n")
    .trim();
  const fail = (members: readonly Member[], summary: string, fix?: string): Verdict => {
    return { status: "fail", nodes: members.map(({ node }) => node.name), summary, fix, output };
  };
  const without = (name: string): Member[] => {
    const marked = new Set(marks.flatMap((mark) => (mark.name === name ? mark.host : [])));
    return hosts.filter(({ facts }) => !marked.has(markHost(facts.system)));
  };

  const error = marks.find(({ name }) => name === "error");
  if (error) {
    const where = hosts.filter(({ facts }) => markHost(facts.system) === error.host);
    return fail(where.length > 0 ? where : hosts, error.details);
  }
  const finished = finishedRanks(marks);
  if (run.status !== 0) {
    const ending = `the job ${run.status === "deadline" ? `hung and was ended after ${seconds} s` : describeEnd(run)}`;
    const missed = MILESTONES.find(([name]) => without(name).length > 0 && without("done").length > 0);
    return missed
      ? fail(without(missed[0]), `${ending}, ${missed[1]}`, missed[2])
      : fail(hosts, finished === ranks ? `${ending}, in MPI_Finalize` : ending);
  }
  const idle = without("done");
  if (idle.length > 0) {
    return fail(
      idle,
      "the job ended well, but no rank ran on the node",
      "Run provision apply --only hosts,hostfiles.",
    );
  }
  if (finished !== ranks) return fail(hosts, `${counted(finished, "rank")} finished, expected ${ranks}`);

  const summary = `${counted(ranks, "rank")} on ${counted(hosts.length, "node")}, every byte right${describeSpeed(marks, hosts, links)}`;
  return { status: "pass", nodes: hosts.map(({ node }) => node.name), summary };
}
