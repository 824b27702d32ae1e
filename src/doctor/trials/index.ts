// For a fault whose cause no rule is sure of: find the smallest thing that fails, compare the node with what works,
// and try the suspects out.

import type { JobHost } from "../../verify/mpi/workspace.js";
import type { PairResult } from "../matrix.js";
import { compare, type Difference, type References } from "./compare.js";
import { isSettingsFile, withContents } from "./contents.js";
import { type Investigation, likeliestOf, outsiderIn } from "./investigation.js";
import { jobRuns } from "./job-trial.js";
import type { Symptom } from "./rank.js";
import {
  failuresOf,
  runSmallTests,
  SMALL_TESTS,
  type SmallTest,
  TESTS_IN_ORDER,
  type TestResult,
} from "./small-tests.js";
import type { Survey, SurveyedHost } from "./survey.js";
import type { Comparison, Suspect } from "./suspect.js";
import { cleanSuspectsOf, suspectsOf } from "./suspects.js";
import { canBeTried, correctionsOf, type Trial, tryOut } from "./try-out.js";

/** No new suspect is tried after this much of the doctor's run, but slow checks do not leave the trials with nothing. */
const LAST_TRIAL_SECOND = 105;
const LEAST_TRIAL_SECONDS = 30;

/** These can fail on a healthy node, whose MPI does without them. */
const OPTIONAL: readonly SmallTest[] = ["device", "ucx", "daemon"];

/** A login over pipes has no address, so such a line stops it whether or not it stops real ones. */
const BY_ADDRESS = /\bfrom=|\w@[\w*?]|\bMatch\b|\b\d+\.\d+\.[\d*]/;

/** Undefined when no node fails by itself. */
export async function investigateOneNode(survey: Survey): Promise<Investigation | undefined> {
  const { lead, bench, hosts } = survey;
  const test = TESTS_IN_ORDER.find((one) => isTelling(survey, one));
  const failing = test ? failingIn(survey, test) : [];
  const subject = failing.find(({ testedNode }) => lead.nodes.includes(testedNode.name)) ?? failing[0];
  const failure = test && subject?.results[test];
  if (!test || !subject || !failure) return undefined;
  const working = workingIn(survey, test);
  const node = subject.testedNode.name;

  const symptom = { said: [...failuresOf(subject), lead.said].join("\n"), isLogin: test === "login" };
  const comparisons = await comparisonsOf(survey, failing, symptom, (host) =>
    compare(host.conditions, referencesOf(survey, host, working)),
  );
  const trial: Trial = async (correctionsOn) =>
    (await runSmallTests(subject, [test], bench, correctionsOn(node))).results[test]?.outcome === "passed";
  const batches = batchesOf(survey, comparisons, symptom, failure);
  const proof = await tryOut(batches, [node], trial, survey.onProgress, trialSeconds(survey));
  const found = {
    test,
    nodes: namesOf(failing),
    working: namesOf(working),
    examined: namesOf(hosts),
    node,
    failure,
    suspects: batches[0],
  };
  if (!proof) return { ...found, inVain: triedOn([node], batches[0]) };

  const { suspects, isCutShort } = proof;
  const proven = { ...found, proof: suspects, works: SMALL_TESTS[test].works, isPartial: isCutShort };
  if (test === "login")
    return { ...proven, isPartial: isCutShort || suspects.some(({ cause }) => BY_ADDRESS.test(cause)) };
  if (!OPTIONAL.includes(test) && (working.length > 0 || test !== "alone")) return proven;
  // That this test now works does not yet show that it was what stopped the job.
  const partner = working[0] ?? failing.find((host) => host !== subject);
  const runs =
    partner && !bench.launch.slurm && (await jobRuns(survey, [subject, partner], correctionsOf(suspects)));
  return runs ? { ...proven, works: SMALL_TESTS.alone.works } : { ...proven, isPartial: true };
}

/** `pairs` are the small jobs that have been run, from the launching node to the other. */
export async function investigateBetweenNodes(
  survey: Survey,
  pairs: readonly PairResult[],
): Promise<Investigation> {
  const { lead, bench, hosts } = survey;
  const symptom = { said: lead.said, isLogin: lead.withoutLogin.length > 0, isBetweenNodes: true };
  // Either end may be at fault, so each node is compared with the others, and by itself with its past.
  const comparisons = await comparisonsOf(survey, hosts, symptom, (host) => {
    const others = hosts.filter((other) => other !== host);
    const references = referencesOf(survey, host, others);
    const unlikeOthers = compare(host.conditions, references);
    const isNew = ({ kind, name }: Difference): boolean =>
      !unlikeOthers.some((one) => one.kind === kind && one.name === name);
    return [...unlikeOthers, ...compare(host.conditions, { ...references, peers: new Map() }).filter(isNew)];
  });
  const failure = lead.failedJob;
  const batches = batchesOf(survey, comparisons, symptom, failure);
  const { nodes, isOnlyCompared } = lead;
  const found = {
    nodes,
    working: [],
    examined: namesOf(hosts),
    suspects: batches[0],
    failure,
    isOnlyCompared,
  };
  const failedPairs = pairs.filter(({ passed }) => !passed).map(({ from, to }) => [from, to]);
  // A trial is a small job, and shows nothing where those work as they are.
  if (pairs.length > 0 && failedPairs.length === 0) return found;
  const pair = pairFor(survey, batches[0][0]?.nodes[0] ?? lead.nodes[0], failedPairs);
  if (!failure || bench.launch.slurm || pair.length < 2) return found;

  const proof = await tryOut(
    batches,
    namesOf(pair),
    (correctionsOn) => jobRuns(survey, pair, correctionsOn),
    survey.onProgress,
    trialSeconds(survey),
  );
  return {
    ...found,
    node: namesOf(pair).join(" and "),
    proof: proof?.suspects,
    inVain: triedOn(namesOf(pair), batches[0]),
    works: SMALL_TESTS.alone.works,
    isPartial: proof?.isCutShort,
  };
}

function trialSeconds({ startedAt = Date.now() }: Survey): number {
  return Math.max(LEAST_TRIAL_SECONDS, LAST_TRIAL_SECOND - (Date.now() - startedAt) / 1000);
}

function triedOn(nodes: readonly string[], suspects: readonly Suspect[]): Suspect[] {
  return suspects.filter((one) => canBeTried(one, nodes));
}

function namesOf(hosts: readonly JobHost[]): string[] {
  return hosts.map(({ testedNode }) => testedNode.name);
}

function failingIn({ hosts, lead }: Survey, test: SmallTest): SurveyedHost[] {
  return hosts.filter(({ testedNode: { name }, results }) => {
    const isOurs = lead.nodes.includes(name) || !lead.troubled.includes(name);
    const wasSeen = test !== "login" || lead.withoutLogin.includes(name);
    return isOurs && wasSeen && (results[test]?.outcome ?? "passed") !== "passed";
  });
}

function workingIn({ hosts }: Survey, test: SmallTest): SurveyedHost[] {
  return hosts.filter(({ results }) => results[test]?.outcome === "passed");
}

/** A test that fails everywhere may fail for a reason of its own, unless a job cannot do without it. */
function isTelling(survey: Survey, test: SmallTest): boolean {
  const failing = failingIn(survey, test).length;
  if (failing === 0 || workingIn(survey, test).length > 0) return failing > 0;
  return test === "login"
    ? survey.hosts.every(({ testedNode }) => survey.lead.nodes.includes(testedNode.name))
    : !OPTIONAL.includes(test);
}

function referencesOf(
  { lastVerified }: Survey,
  { testedNode }: SurveyedHost,
  peers: readonly SurveyedHost[],
): References {
  const recorded = new Map(Object.entries(lastVerified?.nodes ?? {}));
  const own = recorded.get(testedNode.name);
  return {
    peers: new Map(peers.map((peer) => [peer.testedNode.name, peer.conditions])),
    earlier: own ? [own] : [...recorded.values()],
    hasOwnRecord: own !== undefined,
  };
}

async function comparisonsOf(
  survey: Survey,
  chosen: readonly SurveyedHost[],
  symptom: Symptom,
  differencesOf: (host: SurveyedHost) => Difference[],
): Promise<Comparison[]> {
  const all: Comparison[] = [];
  // One at a time, as several may read from the same peer.
  for (const host of chosen) {
    const { peers, earlier } = referencesOf(
      survey,
      host,
      survey.hosts.filter((other) => other !== host),
    );
    const contents = await withContents(host, differencesOf(host), survey.hosts, symptom, survey.sessions);
    all.push({ ...contents, others: [...peers.values(), ...earlier] });
  }
  return all;
}

/** What the comparison gave, and then what a clean account would not have. */
function batchesOf(
  { hosts }: Survey,
  comparisons: readonly Comparison[],
  symptom: Symptom,
  failure: TestResult | undefined,
): [Suspect[], Suspect[]] {
  const suspects = suspectsOf(comparisons, symptom);
  // Each trial of a hang takes long, so none is spent on a guess where the hang or the comparison points elsewhere.
  const likeliest = likeliestOf(suspects);
  const pointsElsewhere =
    outsiderIn({ failure, suspects }) ?? (likeliest && !canBeTried(likeliest, likeliest.nodes));
  if (failure?.outcome === "hung" && pointsElsewhere) return [suspects, []];
  return [
    suspects,
    cleanSuspectsOf(comparisons, symptom, (path) => hosts.some((host) => isSettingsFile(host, path))),
  ];
}

/** A pair that is known to fail, if possible with the suspect's node. Otherwise that node and the one that launched the job. */
function pairFor(
  { hosts, bench }: Survey,
  suspect: string | undefined,
  failedPairs: readonly (readonly string[])[],
): SurveyedHost[] {
  const hostsOf = (names: readonly (string | undefined)[]): SurveyedHost[] =>
    [...new Set(names)].flatMap((name) => hosts.find(({ testedNode }) => testedNode.name === name) ?? []);
  const known = failedPairs.map(hostsOf).filter((pair) => pair.length === 2);
  const asLaunched = hostsOf([bench.launch.hosts[0]?.node, suspect, ...namesOf(hosts)]);
  return known.find((pair) => namesOf(pair).includes(suspect ?? "")) ?? known[0] ?? asLaunched.slice(0, 2);
}
