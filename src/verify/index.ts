import type { Cluster, ClusterNode, MpiSettings } from "../model/cluster.js";
import type { Connector } from "../model/session.js";
import { type Allocation, enterThroughSlurm, type SlurmAccess } from "../slurm/allocation.js";
import { gatherLogins, judgeLogins } from "./access/ssh.js";
import { judgeBaseline } from "./baseline/compare.js";
import type { Baseline } from "./baseline/file.js";
import { measurementsOf } from "./baseline/measurements.js";
import { type Check, isAcceptable } from "./check.js";
import { judgeErrors, readErrorsAfter } from "./fabric/errors.js";
import {
  type FabricEvidence,
  judgeFabrics,
  judgeSwitches,
  queryFabrics,
  readSwitchesAfter,
  switchesOfPorts,
  topologiesOf,
} from "./fabric/index.js";
import { judgeLoad } from "./load/checks.js";
import { type LoadEvidence, loadFabrics } from "./load/gather.js";
import { judgeSoak, soak, type SoakEvidence, type SoakRequest, terabitsOf } from "./load/soak.js";
import { soundFabrics, withJoinedRails } from "./load/streams.js";
import { judgeMpi, judgeWithoutMpi, runStacks } from "./mpi/checks.js";
import { type DaplEvidence, gatherDapl, judgeDapl } from "./mpi/dapl.js";
import type { JobOptions, MpiEvidence } from "./mpi/job.js";
import type { EarlierEvidence } from "./mpi/plan.js";
import { judgeNodes } from "./nodes/checks.js";
import type { Counters } from "../facts/counters.js";
import { readNodes } from "./nodes/read.js";
import {
  type NodeEvidence,
  type Sessions,
  testedCluster,
  type TestedCluster,
  withSessions,
} from "./nodes/tested-cluster.js";
import { judgeLinks } from "./pairs/checks.js";
import { type ChildPathEvidence, judgeChildPaths, pingChildren } from "./pairs/child-interfaces.js";
import { sweepPairs } from "./pairs/sweep.js";

export interface VerifyOptions {
  readonly cluster: Cluster;
  /** The nodes to test. Others are contacted only to find a partner for one that would be alone. */
  readonly nodes: readonly ClusterNode[];
  readonly connector: Connector;
  /** Every pair, also on a fabric that is large enough to get a sample. */
  readonly allPairs?: boolean;
  readonly soak?: SoakRequest;
  readonly baseline?: Baseline;
  /** Commands that give the job user MPI, in place of our module. */
  readonly setup?: readonly string[];
  readonly onProgress: (text: string) => void;
  /** Called as each group of checks ends. */
  readonly onCheck: (check: Check) => void;
  /** Called when all checks have passed, while the sessions are still open. */
  readonly onAccepted?: (results: CheckResults, sessions: Sessions) => Promise<void>;
}

/** What the doctor adds when it runs the checks. */
interface CheckOptions extends VerifyOptions, Pick<JobOptions, "silenceSeconds" | "builds" | "onHang"> {
  /** Finds an MPI to test where the inventory names none. */
  readonly findMpi?: (tested: TestedCluster) => Promise<MpiSettings["stack"] | undefined>;
  /** Loads the whole fabric only if nothing has failed before. */
  readonly isBrief?: boolean;
  /** Called once, as soon as a job could be started. If it gives true, no traffic of ours follows. */
  readonly isEnough?: (tested: TestedCluster, allocation?: Allocation) => Promise<boolean>;
}

/** All that verify saw. Plain data, from which the checks follow without touching a node. */
export interface Evidence extends EarlierEvidence {
  readonly nodes: readonly NodeEvidence[];
  readonly fabrics: readonly FabricEvidence[];
  readonly childPaths?: readonly ChildPathEvidence[];
  readonly mpi: readonly MpiEvidence[];
  /** Absent where no stack has uDAPL set up. */
  readonly dapl?: readonly DaplEvidence[];
  readonly load?: LoadEvidence;
  readonly soak?: SoakEvidence;
  /** The error counters after all traffic, by node. Only nodes with a card that still answered. */
  readonly errorsAfter: Readonly<Record<string, Counters>>;
}

export interface CheckResults {
  /** With what was found out about a cluster that we did not set up. */
  readonly cluster: Cluster;
  readonly checks: readonly Check[];
  readonly evidence: Evidence;
}

/** Runs all checks. It closes the sessions that it opens, and leaves the connector open. */
export async function verifyCluster(
  options: VerifyOptions,
): Promise<CheckResults & { readonly ok: boolean }> {
  return withSessions(options.connector, async (sessions) => {
    const results = await checkCluster(options, sessions);
    const ok = results.checks.every(isAcceptable);
    if (ok) await options.onAccepted?.(results, sessions);
    return { ...results, ok };
  });
}

/** The checks in order. Each group gathers its evidence on the nodes, and a pure function judges it. */
export async function checkCluster(options: CheckOptions, sessions: Sessions): Promise<CheckResults> {
  const { onProgress, onCheck } = options;
  const checks: Check[] = [];
  const report = (group: readonly Check[]): void => {
    checks.push(...group);
    for (const check of group) onCheck(check);
  };

  onProgress("reading devices, addresses and names");
  const { cluster: named, nodes } = await readNodes(options.cluster, options.nodes, sessions);
  const stack = named.mpi.length === 0 && (await options.findMpi?.(testedCluster(named, nodes)));
  const cluster = stack ? { ...named, mpi: [{ stack, env: {} }] } : named;
  const allNodes = testedCluster(cluster, nodes);
  report(judgeNodes(allNodes));

  const soFar = { nodes, fabrics: [], logins: [], links: [], mpi: [], errorsAfter: {} };
  if (!cluster.slurm && (await options.isEnough?.(allNodes))) return { cluster, checks, evidence: soFar };

  const fabricsBefore = await queryFabrics(allNodes, sessions, onProgress);
  const inBaseline = options.baseline?.fabrics.flatMap(({ name, cables }) =>
    cables && options.baseline?.accepted ? name : [],
  );
  report(judgeFabrics(allNodes, fabricsBefore, inBaseline));

  const { tested, logins, allocation, checks: accessChecks } = await gainAccess(allNodes, sessions, options);
  report(accessChecks);
  if (cluster.slurm && (await options.isEnough?.(tested, allocation)))
    return { cluster, checks, evidence: { ...soFar, fabrics: fabricsBefore, allocation } };

  const links = await sweepPairs(tested, sessions, onProgress, { ...options, endsAt: allocation?.endsAt });
  report(judgeLinks(tested, links));

  const childPaths = await pingChildren(tested, sessions);
  report(judgeChildPaths(tested, childPaths));

  const dapl = await gatherDapl(tested, links, sessions, onProgress);
  report(judgeDapl(tested, dapl));

  const mpi: MpiEvidence[] = [];
  const withoutMpi = judgeWithoutMpi(tested, options.nodes);
  report(withoutMpi);
  if (withoutMpi.length === 0) {
    for await (const job of runStacks(tested, { logins, links, allocation }, sessions, options)) {
      mpi.push(job);
      report(judgeMpi(tested, job, links));
    }
  }

  const mayLoad =
    !(options.isBrief && checks.some(({ status }) => status === "fail")) &&
    Date.now() < (allocation?.endsAt ?? Infinity);
  const sound = mayLoad ? soundFabrics(tested, links, switchesOfPorts(allNodes, fabricsBefore)) : [];
  const load = await loadFabrics(tested, sound, sessions, onProgress);
  report(judgeLoad(tested, links, load));

  const soaked =
    options.soak &&
    (await soak(
      withJoinedRails(sound, load?.across),
      options.soak,
      sessions,
      onProgress,
      allocation?.endsAt,
    ));
  report(judgeSoak(tested, soaked));

  const errorsAfter = await readErrorsAfter(tested, sessions);
  report(judgeErrors(tested, errorsAfter, topologiesOf(tested, fabricsBefore).values(), terabitsOf(soaked)));

  const fabrics = await readSwitchesAfter(tested, sessions, fabricsBefore);
  report(judgeSwitches(tested, fabrics, terabitsOf(soaked)));

  const evidence = {
    nodes,
    fabrics,
    logins,
    allocation,
    links,
    childPaths,
    dapl,
    mpi,
    load,
    soak: soaked,
    errorsAfter,
  };
  if (options.baseline)
    report(judgeBaseline(tested, options.baseline, measurementsOf(tested, evidence), checks));
  return { cluster, checks, evidence };
}

/** Gets the job user onto the nodes the way that jobs get there: through Slurm, or else with ssh. */
export async function gainAccess(
  tested: TestedCluster,
  sessions: Sessions,
  options: Pick<VerifyOptions, "onProgress" | "allPairs" | "soak">,
): Promise<Omit<SlurmAccess, "allocation"> & Omit<EarlierEvidence, "links">> {
  const { slurm } = tested.cluster;
  if (slurm) return { ...(await enterThroughSlurm(tested, slurm, sessions, options)), logins: [] };
  options.onProgress("ssh between the nodes as the job user");
  const logins = await gatherLogins(tested, sessions);
  return { tested, logins, checks: judgeLogins(tested, logins) };
}
