// Which finding the comparison and the trials are to explain, and what the checks leave them to start from.

import type { CheckResults } from "../verify/index.js";
import { planJob } from "../verify/mpi/plan.js";
import { hasSlots, type TestedCluster } from "../verify/nodes/tested-cluster.js";
import { ran } from "../verify/run-tool.js";
import type { Finding } from "./finding.js";
import type { Wait } from "./gather/hang.js";
import type { UserJob } from "./gather/user-job.js";
import { followJob, hasFailed, testJobs } from "./jobs.js";
import { findingToCompare, isUnsure, needsTrials } from "./trials/investigation.js";
import type { Lead } from "./trials/survey.js";

export interface Symptoms {
  readonly tested: TestedCluster;
  readonly results: CheckResults;
  /** What the first test job that hung was waiting for. */
  readonly waits?: readonly Wait[];
}

/** Undefined unless something has failed whose cause or origin is open. The user's program is never run again. */
export function leadOf(
  { tested, results, waits }: Symptoms,
  findings: readonly Finding[],
  userJob: UserJob | undefined,
): Lead | undefined {
  const { checks, evidence } = results;
  const { allocation } = evidence;
  const failures = checks.filter(({ status }) => status === "fail");
  const toTry = findings.find(
    (one) => needsTrials(one) && failures.length > 0 && (!userJob || one.consequences.length > 0),
  );
  const finding = toTry ?? findingToCompare(findings);
  const job = evidence.mpi.find((one) => testJobs(tested, [one]).some(hasFailed)) ?? evidence.mpi[0];
  // Where the checks left no node for a job, this is how it would have been started.
  const launch =
    job &&
    (job.launch ??
      planJob(tested, { logins: [], links: [], allocation }, job.stack, job.version, job.access).launch);
  if (!finding || !launch || (failures.length === 0 && !userJob)) return undefined;

  const isFault = ({ severity }: Finding): boolean => severity === "error";
  const failedLogins = evidence.logins.filter(({ run, memlock }) => ran(run) && memlock === undefined);
  // With two faults, the job may fail because of the one whose cause is known. It then says nothing of the other.
  const isJobExplained = findings.some(
    (other) => other !== finding && !isUnsure(other) && other.consequences.some(({ id }) => id === "mpi.job"),
  );
  const failedJob = toTry && !isJobExplained ? testJobs(tested, [job]).find(hasFailed) : undefined;
  // Under Slurm, the other nodes may be running someone's job.
  const isOurs = (name: string): boolean =>
    !tested.cluster.slurm || (allocation?.tasks.some(({ node }) => node === name) ?? false);
  const usable = tested.reachable
    .filter(hasSlots)
    .map(({ name }) => name)
    .filter(isOurs);
  if (!toTry && !finding.nodes.some((name) => usable.includes(name))) return undefined;
  return {
    usable,
    failedJob: failedJob && {
      outcome: failedJob.outcome === "hung" ? "hung" : "failed",
      output: failedJob.output,
      waits,
    },
    isOnlyCompared: !toTry,
    nodes: finding.nodes,
    troubled: findings.filter((other) => other !== finding && isFault(other)).flatMap(({ nodes }) => nodes),
    withoutLogin: failedLogins.flatMap(({ from, to }) => [from, to]),
    said: [
      ...failures
        .filter(({ id }) => !isJobExplained || !id.startsWith("mpi."))
        .flatMap(({ output }) => output ?? []),
      ...finding.evidence,
      ...(userJob ? [followJob(tested, userJob).output] : []),
    ].join("\n"),
    paths: userJob && filesOf(userJob),
    launch,
  };
}

/** The user's program, and the libraries that it has on any node. */
function filesOf({ launch }: UserJob): string[] {
  const libraries = Object.values(launch?.copies ?? {}).flatMap(
    ({ ldd }) => ldd.match(/(?<==> )\/\S+/g) ?? [],
  );
  return [...new Set([launch?.program ?? [], libraries].flat())];
}
