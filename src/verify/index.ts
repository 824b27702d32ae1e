import type { Cluster, ClusterNode } from "../model/cluster.js";
import type { Connector } from "../model/session.js";
import { type Allocation, enterThroughSlurm, withBarredNodes } from "../slurm/allocation.js";
import type { SlurmChoices } from "../slurm/settings.js";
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
import { judgeMpi, judgeWithoutMpi } from "./mpi/checks.js";
import { type ChoiceOptions, chooseMpi } from "./mpi/choose.js";
import { type DaplEvidence, gatherDapl, judgeDapl } from "./mpi/dapl.js";
import type { JobOptions, MpiEvidence } from "./mpi/job.js";
import type { EarlierEvidence } from "./mpi/plan.js";
import { Builds } from "./mpi/program.js";
import { planJobs, runStacks } from "./mpi/run-stacks.js";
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

export interface VerifyOptions extends SlurmChoices, ChoiceOptions {
  readonly cluster: Cluster;
  /** The nodes to test. Others are contacted only to find a partner for one that would be alone. */
  readonly nodes: readonly ClusterNode[];
  readonly connector: Connector;
  /** Every pair, also on a fabric that is large enough to get a sample. */
  readonly allPairs?: boolean;
  readonly soak?: SoakRequest;
  readonly baseline?: Baseline;

  readonly onProgress: (text: string) => void;
  /** Called as each group of checks ends. */
  readonly onCheck: (check: Check) => void;
  /** Called when all checks have passed, while the sessions are still open. */
  readonly onAccepted?: (results: CheckResults, sessions: Sessions) => Promise<void>;
}

/** What the doctor adds when it runs the checks. */
interface CheckOptions extends VerifyOptions, Pick<JobOptions, "silenceSeconds" | "builds" | "onHang"> {
  /** Loads the whole fabric, and tries other MPIs than the job user's, only if nothing has failed before. */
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
  const { onProgress, onCheck, builds = new Builds() } = options;
  const checks: Check[] = [];
  const report = (group: readonly Check[]): void => {
    checks.push(...group);
    for (const check of group) onCheck(check);
  };

  onProgress("reading devices, addresses and names");
  const { cluster, nodes } = await readNodes(options.cluster, options.nodes, sessions, options);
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

  const choices = await chooseMpi(tested, sessions, options);
  const [{ launch } = {}] = choices
    .slice(0, 1)
    .flatMap((first) => planJobs(tested, { logins, links: [], allocation }, first));
  if (launch) builds.begin(launch, tested, sessions);

  const links = await sweepPairs(tested, sessions, onProgress, { ...options, endsAt: allocation?.endsAt });
  report(judgeLinks(tested, links));

  const childPaths = await pingChildren(tested, sessions);
  report(judgeChildPaths(tested, childPaths));

  const dapl = await gatherDapl(tested, choices, links, sessions, onProgress);
  report(judgeDapl(tested, dapl));

  const mpi: MpiEvidence[] = [];
  const isCutShort = (): boolean =>
    (Boolean(options.isBrief) && checks.some(({ status }) => status === "fail")) ||
    Date.now() >= (allocation?.endsAt ?? Infinity);
  const withoutMpi = judgeWithoutMpi(tested, options.nodes, choices.length > 0);
  report(withoutMpi);
  for (const choice of withoutMpi.length === 0 ? choices : []) {
    if (choice.onlyWarns && isCutShort()) break;
    const jobs = runStacks(tested, { logins, links, allocation }, sessions, {
      ...options,
      builds,
      choices: [choice],
    });
    for await (const job of jobs) {
      mpi.push(job);
      report(judgeMpi(tested, job, links));
    }
  }

  const sound = isCutShort() ? [] : soundFabrics(tested, links, switchesOfPorts(allNodes, fabricsBefore));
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
): Promise<
  Omit<EarlierEvidence, "links"> & { readonly tested: TestedCluster; readonly checks: readonly Check[] }
> {
  const { slurm } = tested.cluster;
  if (slurm) {
    const access = await enterThroughSlurm(tested, slurm, sessions, options);
    return { ...access, tested: withBarredNodes(tested, access.allocation), logins: [] };
  }
  options.onProgress("ssh between the nodes as the job user");
  const logins = await gatherLogins(tested, sessions);
  return { tested, logins, checks: judgeLogins(tested, logins) };
}
