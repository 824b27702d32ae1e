// What the doctor gathers only because a finding asks for it.

import { PLAYBOOKS } from "../../playbooks/index.js";
import type { Playbook } from "../model/playbook.js";
import type { CheckResults, VerifyOptions } from "../verify/index.js";
import { planJob } from "../verify/mpi/plan.js";
import { hasSlots, wasNeverApplied } from "../verify/nodes/tested-cluster.js";
import { isBroken, type LinkEvidence } from "../verify/pairs/test-link.js";
import { ran } from "../verify/run-tool.js";
import { asksFor, diagnose } from "./diagnose.js";
import type { Finding } from "./finding.js";
import { findDrift, runSmallJobs, testReversed } from "./gather/follow-ups.js";
import type { Wait } from "./gather/hang.js";
import type { Examination } from "./input.js";
import { brokeOff, hasFailed, jobResults, testJobs } from "./jobs.js";
import { endsOf, LINK_WORKS } from "./links.js";
import { investigateBetweenNodes, investigateOneNode } from "./trials/index.js";
import { needsTrials } from "./trials/investigation.js";
import { type Lead, surveyNodes, type Tools } from "./trials/survey.js";

export interface DoctorRun extends VerifyOptions, Tools {
  readonly results: CheckResults;
  /** What the first test job that hung was waiting for. */
  readonly waits?: readonly Wait[];
  readonly onFinding: (finding: Finding) => void;
}

/** Diagnoses, gathers what the findings ask for, and diagnoses again after each step. */
export async function followUp(run: DoctorRun, examination: Examination): Promise<Examination> {
  const { tested, sessions, results, connector, builds, onProgress } = run;
  const { links, mpi } = results.evidence;
  let findings = diagnose({ ...results, examination });
  const learn = (more: Partial<Examination>): void => {
    examination = { ...examination, ...more };
    findings = diagnose({ ...results, examination });
  };
  const reverse = async (chosen: readonly LinkEvidence[]): Promise<void> => {
    onProgress("RDMA in the other direction");
    learn({ reversed: [...examination.reversed, ...(await testReversed(tested, sessions, chosen))] });
  };
  const compareWithInventory = async (playbooks: readonly Playbook[]): Promise<void> => {
    if (playbooks.length === 0 || wasNeverApplied(tested)) return;
    onProgress("comparing the nodes with the inventory");
    learn({ drift: await findDrift(playbooks, tested, connector) });
  };
  const isUnsure = (): boolean => findings.some(needsTrials);

  for (const finding of findings)
    if (finding.severity === "error" && finding.confidence === "observed") run.onFinding(finding);

  if (asksFor(findings, "reverse-failed-links")) {
    // A connection needs both directions, so where RDMA CM failed there is nothing to learn.
    await reverse(links.filter((link) => isBroken(link) && LINK_WORKS.cm(link) !== false));
  }

  const lead = leadOf(run, findings, examination);
  const survey = lead && (await surveyNodes(lead, run));
  const onOneNode = survey && (await investigateOneNode(survey));
  if (onOneNode) learn({ investigation: onOneNode });
  else {
    const launch = mpi.find((job) => testJobs(tested, [job]).some(brokeOff))?.launch;
    if (launch && asksFor(findings, "small-jobs"))
      learn({ smallJobs: await runSmallJobs(launch, tested, sessions, { onProgress, builds }) });
    if (survey && isUnsure()) {
      const failed = jobResults(tested, examination.smallJobs).filter(({ passed }) => !passed);
      const pairs = failed.map(({ from, to }) => [from, to]);
      learn({ investigation: await investigateBetweenNodes(survey, pairs) });
    }
    if (isUnsure() && asksFor(findings, "reverse-links-of-nodes")) {
      const suspects = new Set(findings.flatMap(({ nodes }) => nodes));
      await reverse(links.filter((link) => endsOf(link).every((node) => suspects.has(node))));
    }
  }

  // A cause that a trial has found may be a file of ours, which the finding's own playbooks would put back.
  const beforeTrials = diagnose({ ...results, examination: { ...examination, investigation: undefined } });
  const named = new Set<string>([...findings, ...beforeTrials].flatMap(({ playbooks = [] }) => playbooks));
  const wantsAll = isUnsure() && asksFor(findings, "plan-all-playbooks");
  await compareWithInventory(PLAYBOOKS.filter(({ name }) => wantsAll || named.has(name)));
  return examination;
}

/** Undefined unless one of our own tests has failed for no sure cause. The user's program is never run again. */
function leadOf(
  { tested, results, waits }: DoctorRun,
  findings: readonly Finding[],
  { userJob }: Examination,
): Lead | undefined {
  const { checks, evidence } = results;
  const { allocation } = evidence;
  const failures = checks.filter(({ status }) => status === "fail");
  const finding = findings.find((one) => needsTrials(one) && (!userJob || one.consequences.length > 0));
  const job = evidence.mpi.find((one) => testJobs(tested, [one]).some(hasFailed)) ?? evidence.mpi[0];
  // Where the checks left no node for a job, this is how it would have been started.
  const launch =
    job &&
    (job.launch ??
      planJob(tested, { logins: [], links: [], allocation }, job.stack, job.version, job.access).launch);
  if (!finding || !launch || failures.length === 0) return undefined;
  const isFault = ({ severity }: Finding): boolean => severity === "error";
  const failedLogins = evidence.logins.filter(({ run, memlock }) => ran(run) && memlock === undefined);
  const failedJob = testJobs(tested, [job]).find(hasFailed);
  // Under Slurm, the other nodes may be running someone's job.
  const isOurs = (name: string): boolean =>
    !tested.cluster.slurm || (allocation?.tasks.some(({ node }) => node === name) ?? false);
  return {
    usable: tested.reachable
      .filter(hasSlots)
      .map(({ name }) => name)
      .filter(isOurs),
    failedJob: failedJob && {
      outcome: failedJob.outcome === "hung" ? "hung" : "failed",
      output: failedJob.output,
      waits,
    },
    nodes: finding.nodes,
    troubled: findings.filter((other) => other !== finding && isFault(other)).flatMap(({ nodes }) => nodes),
    withoutLogin: failedLogins.flatMap(({ from, to }) => [from, to]),
    said: [...failures.flatMap(({ output }) => output ?? []), ...finding.evidence].join("\n"),
    launch,
  };
}
