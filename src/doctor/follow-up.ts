// What the doctor gathers only because a finding asks for it.

import { PLAYBOOKS } from "../../playbooks/index.js";
import type { Playbook } from "../model/playbook.js";
import type { VerifyOptions } from "../verify/index.js";
import { wasNeverApplied } from "../verify/nodes/tested-cluster.js";
import { isBroken, type LinkEvidence } from "../verify/pairs/test-link.js";
import { asksFor, diagnose } from "./diagnose.js";
import type { Finding } from "./finding.js";
import { findDrift, runSmallJobs, testReversed } from "./gather/follow-ups.js";
import type { Examination } from "./input.js";
import { brokeOff, jobResults, testJobs } from "./jobs.js";
import { leadOf, type Symptoms } from "./lead.js";
import { endsOf, LINK_WORKS } from "./links.js";
import { investigateBetweenNodes, investigateOneNode } from "./trials/index.js";
import { needsTrials } from "./trials/investigation.js";
import { surveyNodes, type Tools } from "./trials/survey.js";

export interface DoctorRun extends VerifyOptions, Tools, Symptoms {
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
  const wantsTrials = (): boolean => findings.some(needsTrials);

  for (const finding of findings)
    if (finding.severity === "error" && finding.confidence === "observed") run.onFinding(finding);

  if (asksFor(findings, "reverse-failed-links")) {
    // A connection needs both directions, so where RDMA CM failed there is nothing to learn.
    await reverse(links.filter((link) => isBroken(link) && LINK_WORKS.cm(link) !== false));
  }

  const lead = leadOf(run, findings, examination.userJob);
  const survey = lead && (await surveyNodes(lead, run));
  const onOneNode = survey && !lead.isOnlyCompared && (await investigateOneNode(survey));
  if (onOneNode) learn({ investigation: onOneNode });
  else {
    const launch = mpi.find((job) => testJobs(tested, [job]).some(brokeOff))?.launch;
    if (launch && asksFor(findings, "small-jobs"))
      learn({ smallJobs: await runSmallJobs(launch, tested, sessions, { onProgress, builds }) });
    if (survey && (lead.isOnlyCompared || wantsTrials())) {
      const pairs = jobResults(tested, examination.smallJobs);
      learn({ investigation: await investigateBetweenNodes(survey, pairs) });
    }
    if (wantsTrials() && asksFor(findings, "reverse-links-of-nodes")) {
      const suspects = new Set(findings.flatMap(({ nodes }) => nodes));
      await reverse(links.filter((link) => endsOf(link).every((node) => suspects.has(node))));
    }
  }

  // A cause that a trial has found may be a file of ours, which the finding's own playbooks would put back.
  const beforeTrials = diagnose({ ...results, examination: { ...examination, investigation: undefined } });
  const named = new Set<string>([...findings, ...beforeTrials].flatMap(({ playbooks = [] }) => playbooks));
  const wantsAll = wantsTrials() && asksFor(findings, "plan-all-playbooks");
  await compareWithInventory(PLAYBOOKS.filter(({ name }) => wantsAll || named.has(name)));
  return examination;
}
