import type { ClusterNode } from "../../model/cluster.js";
import { stackNamed } from "../../mpi/stacks.js";
import { counted } from "../../text/words.js";
import { type Check, type CheckId, fail, foldChecks, type NodesVerdict, skip, warn } from "../check.js";
import { hasSlots, type TestedCluster, type TestedNode } from "../nodes/tested-cluster.js";
import type { LinkEvidence } from "../pairs/test-link.js";
import { describeEnd } from "../run-tool.js";
import type { MpiEvidence, MpiJob } from "./job.js";
import type { MpiObstacle } from "./plan.js";
import { MARK, type Mark, markHost, markValue, readMarks } from "./program.js";
import { describeSpeed, judgeSpeeds, mpiSpeeds } from "./speed.js";
import { judgeRails, judgeTransport } from "./transport.js";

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

const OTHER_MPI_FIX = "If users run this MPI, give the command that sets it up as --setup.";

/** `links` give the figures of perftest, which stand beside the job's own. */
export function judgeMpi(
  { reachable }: TestedCluster,
  { stack, version, leftOut, launch, result, onlyWarns }: MpiEvidence,
  links: readonly LinkEvidence[] = [],
): Check[] {
  const nodes = launch?.hosts.map(({ node }) => node) ?? [];
  const taking = new Set(nodes);
  const hosts = reachable.filter(({ node }) => taking.has(node.name));
  const skips = leftOut.map(({ node, skipped, fix }) => ({ ...skip(skipped, fix), nodes: [node] }));
  if (!result && skips.length === 0)
    skips.push({ ...skip("none of these nodes has slots"), nodes: reachable.map(({ name }) => name) });

  const job: NodesVerdict[] = [];
  const transport: NodesVerdict[] = [];
  const rails: NodesVerdict[] = [];
  const speed: NodesVerdict[] = [];
  const cleanup: NodesVerdict[] = [];
  if (result?.stage === "run") {
    job.push(judgeRun(stack, result, hosts, links));
    // A job that hangs in MPI_Finalize has sent all its messages.
    if (job[0]?.status === "pass" || finishedRanks(readMarks(result.run.output)) === result.ranks)
      transport.push(...judgeTransport(stack, result, hosts));
    if (transport.length > 0 && transport.every(({ status }) => status === "pass")) {
      rails.push(...judgeRails(result, hosts));
      speed.push(...judgeSpeeds(mpiSpeeds(result.run.output, hosts), hosts, links));
    }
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
  const named = (id: CheckId, verdicts: readonly NodesVerdict[]): Check[] =>
    verdicts.map((verdict) => ({ id, ...verdict, summary: `${title}: ${verdict.summary}` }));
  if (onlyWarns) {
    const failures = [...job, ...transport].filter(({ status }) => status === "fail");
    const warnings = failures.map((one) => ({
      ...one,
      ...warn(one.summary, OTHER_MPI_FIX),
      fault: "other-mpi" as const,
    }));
    return named("mpi.job", warnings.length > 0 ? warnings : job);
  }
  return foldChecks([
    ...named("mpi.job", [...job, ...skips]),
    ...named("mpi.transport", [...transport, ...skips]),
    ...named("mpi.speed", speed),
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
  hosts: readonly TestedNode[],
  links: readonly LinkEvidence[],
): NodesVerdict {
  const marks = readMarks(run.output);
  const { logs } = stackNamed(stack).launcher;
  const output = run.output
    .split("\n")
    .filter((line) => !MARK.test(line) && !logs.some(({ lines }) => lines.test(line)))
    .join("\n")
    .trim();
  const failOn = (nodes: readonly TestedNode[], summary: string, fix?: string): NodesVerdict => {
    return { ...fail(summary, fix), nodes: nodes.map(({ name }) => name), output };
  };
  const without = (name: string): TestedNode[] => {
    const marked = new Set(marks.flatMap((mark) => (mark.name === name ? mark.host : [])));
    return hosts.filter(({ facts }) => !marked.has(markHost(facts.system)));
  };

  const error = marks.find(({ name }) => name === "error");
  if (error) {
    const where = hosts.filter(({ facts }) => markHost(facts.system) === error.host);
    return failOn(where.length > 0 ? where : hosts, error.details);
  }
  const finished = finishedRanks(marks);
  if (run.status !== 0) {
    const ending = `the job ${run.status === "deadline" ? `hung and was ended after ${seconds} s` : describeEnd(run)}`;
    const missed = MILESTONES.find(([name]) => without(name).length > 0 && without("done").length > 0);
    if (missed) return failOn(without(missed[0]), `${ending}, ${missed[1]}`, missed[2]);
    return failOn(hosts, finished === ranks ? `${ending}, in MPI_Finalize` : ending);
  }
  const idle = without("done");
  if (idle.length > 0) {
    const summary = "the job ended with status 0, but no rank ran on the node";
    return failOn(idle, summary, "Run provision apply --only hosts,hostfiles.");
  }
  if (finished !== ranks) return failOn(hosts, `${counted(finished, "rank")} finished, expected ${ranks}`);

  const summary = `${counted(ranks, "rank")} on ${counted(hosts.length, "node")}, every byte right${describeSpeed(mpiSpeeds(run.output, hosts), links)}`;
  return { status: "pass", nodes: hosts.map(({ name }) => name), summary };
}

/** Warns where no MPI job is called for, and gives nothing where one is. */
export function judgeWithoutMpi(
  { cluster, reachable }: TestedCluster,
  chosen: readonly ClusterNode[],
  hasMpi: boolean,
): Check[] {
  const untested = (reason: string): Check[] => [
    { id: "mpi.job", nodes: reachable.map(({ name }) => name), ...warn(reason) },
  ];
  const anySlots = (nodes: readonly ClusterNode[]): boolean => nodes.some((node) => hasSlots({ node }));
  if (!hasMpi) return untested("the inventory names no MPI, so none was tested");
  if (anySlots(chosen) || !anySlots(cluster.nodes)) return [];
  return untested("no chosen node has slots, so no MPI was tested");
}
