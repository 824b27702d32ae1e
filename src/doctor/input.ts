import type { PlaybookName } from "../../playbooks/index.js";
import { pickFacts } from "../model/fact.js";
import type { Check } from "../verify/check.js";
import type { CheckResults } from "../verify/index.js";
import type { MpiEvidence } from "../verify/mpi/job.js";
import type { Port } from "../verify/nodes/ports.js";
import {
  testedCluster,
  wasNeverApplied,
  type TestedCluster,
  type TestedNode,
} from "../verify/nodes/tested-cluster.js";
import type { LinkEvidence } from "../verify/pairs/test-link.js";
import type { ToolRun } from "../verify/run-tool.js";
import type { Ability } from "./abilities.js";
import type { Callback } from "./gather/callbacks.js";
import { DOCTOR_FACTS, type DoctorFacts } from "./gather/facts.js";
import type { NodeExamination } from "./gather/nodes.js";
import type { ShellView } from "./gather/shell-view.js";
import type { UserJob } from "./gather/user-job.js";
import { hasFailed, testJobs, userJob, type Job } from "./jobs.js";
import type { Drift, Investigation } from "./trials/investigation.js";

/** What the rules read: verify's results, what the doctor gathered, and what earlier rules have explained. */
export interface DoctorInput extends CheckResults {
  /** Absent when a failed verify asks for a verdict. */
  readonly examination?: Examination;
  readonly tested: TestedCluster;
  /** Those that answered. */
  readonly nodes: readonly ExaminedNode[];
  named(name: string): ExaminedNode | undefined;
  /** The HCA to which the inventory gives this address. */
  portWith(address: string): NodePort | undefined;
  /** The job user. */
  readonly user?: string;
  /** `apply` has run on some node. */
  readonly wasApplied: boolean;
  readonly jobs: readonly Job[];
  /** Whether a fault that is already known takes this ability from any of these nodes. */
  readonly explained: (ability: Ability, ...nodes: readonly string[]) => boolean;
}

/** The part of it that was read on the nodes. */
export type Gathered = Pick<DoctorInput, keyof CheckResults | "examination">;

/** What the doctor looks at after verify's checks. Plain data, like `Evidence`. */
export interface Examination {
  /** By node. One that was lost on the way is absent. */
  readonly nodes: Readonly<Record<string, NodeExamination>>;
  readonly callbacks: readonly Callback[];
  /** Links tested again with client and server swapped. */
  readonly reversed: readonly LinkEvidence[];
  /** Jobs on two nodes, and on one. */
  readonly smallJobs: readonly MpiEvidence[];
  /** What `apply` would change. Absent where that was not asked: nothing failed, or we did not set the cluster up. */
  readonly drift?: readonly Drift[];
  readonly userJob?: UserJob;
  /** Present where a fault had no sure cause. */
  readonly investigation?: Investigation;
}

/** A tested node with its part of the examination, if there was one. */
export interface ExaminedNode extends TestedNode, Partial<Pick<NodeExamination, "hostnames" | "remote">> {
  readonly doctorFacts?: DoctorFacts;
  readonly login?: ShellView;
  readonly loginFailure?: ToolRun;
}

export type NodePort = Port & { readonly node: ExaminedNode };

export function prepareInput(given: Gathered, explained: DoctorInput["explained"]): DoctorInput {
  const { cluster, evidence, examination } = given;
  // What was not tested on a node that Slurm has other plans for is no fault, and nor is its being off.
  const leftAlone = new Set(
    evidence.allocation?.unallocated?.flatMap(({ node, isOrdinary }) => (isOrdinary ? node : [])),
  );
  const tested = testedCluster(
    cluster,
    evidence.nodes.filter((seen) => "facts" in seen || !leftAlone.has(seen.name)),
  );
  const checks = given.checks.flatMap((check) => {
    if (check.status !== "skip" && check.id !== "node.reachable") return check;
    const nodes = check.nodes.filter((node) => !leftAlone.has(node));
    return nodes.length === check.nodes.length ? check : nodes.length > 0 ? { ...check, nodes } : [];
  });
  const nodes = tested.reachable.map((testedNode): ExaminedNode => {
    const { facts, login, ...seen } = examination?.nodes[testedNode.name] ?? {};
    const shell = login && "failed" in login ? { loginFailure: login.failed } : { login };
    return { ...testedNode, ...seen, ...shell, doctorFacts: facts && pickFacts(DOCTOR_FACTS, facts) };
  });
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const byAddress = new Map(portsOf({ nodes }).map((port) => [port.hca.address, port]));
  return {
    ...given,
    checks,
    portWith: (address) => byAddress.get(address),
    explained,
    tested,
    nodes,
    named: (name) => byName.get(name),
    user: cluster.users[0],
    wasApplied: !wasNeverApplied(tested),
    jobs: [
      ...testJobs(tested, evidence.mpi),
      ...(examination?.userJob ? [userJob(tested, examination.userJob)] : []),
    ],
  };
}

/** Every HCA of the inventory, with its node. */
export function portsOf({ nodes }: Pick<DoctorInput, "nodes">): NodePort[] {
  return nodes.flatMap((node) => node.ports.map((port) => ({ ...port, node })));
}

/** The playbook that sets the port's address and MTU. */
export function networkPlaybook({ fabric }: Pick<Port, "fabric">): PlaybookName {
  return fabric.type === "infiniband" ? "ipoib" : "roce";
}

/** A job's check names the nodes on which it stopped, and a fault on any of its nodes may be why. */
export function nodesBehind({ jobs }: DoctorInput, { id, status, nodes }: Check): readonly string[] {
  const stopped = jobs.filter(
    ({ whose, stuck }) => whose === "test" && nodes.some((node) => stuck.includes(node)),
  );
  return id === "mpi.job" && status === "fail" ? [...nodes, ...stopped.flatMap((job) => job.nodes)] : nodes;
}

/** The jobs that went wrong although no known fault is on their nodes. */
export function unexplainedJobs(input: DoctorInput): Job[] {
  return input.jobs.filter((job) => hasFailed(job) && !input.explained("mpi", ...job.nodes));
}

/** The nodes whose host names the text has, or else those on which the job stopped. */
export function nodesNamedIn(input: DoctorInput, text: string, { nodes, stuck }: Job): readonly string[] {
  const words = new Set(text.split(/[^\w-]+/));
  const named = nodes.filter((name) => {
    const { facts, node } = input.named(name) ?? {};
    const names = [name, facts?.system.hostname.split(".")[0], ...(node?.hcas.map((hca) => hca.name) ?? [])];
    return names.some((one) => one !== undefined && words.has(one));
  });
  return named.length > 0 ? named : stuck.length > 0 ? stuck : nodes;
}
