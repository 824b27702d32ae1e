// For a fault whose cause no rule is sure of: find the smallest thing that fails, compare the node with what works,
// and try the suspects out.

import { launchName } from "../../model/cluster.js";
import type { Launch } from "../../verify/mpi/plan.js";
import type { Build } from "../../verify/mpi/program.js";
import { buildKey, slownessOf } from "../../verify/mpi/job.js";
import type { JobHost } from "../../verify/mpi/workspace.js";
import { accountOf, hasSlots, type Sessions, type TestedCluster } from "../../verify/nodes/tested-cluster.js";
import { outsiderAmong } from "../gather/hang.js";
import { compare, type Difference } from "./compare.js";
import { type Conditions, gatherConditions, type Places } from "./conditions.js";
import { type ComparedHost, isSettingsFile, withContents } from "./contents.js";
import type { Correction } from "./corrections.js";
import { fewestThatMend } from "./halve.js";
import type { Investigation } from "./investigation.js";
import { tryJob } from "./job-trial.js";
import type { LastVerified } from "./last-verified.js";
import type { Symptom } from "./rank.js";
import {
  runSmallTests,
  SMALL_TESTS,
  type SmallTest,
  type SmallTestRun,
  type TestBench,
  type TestResult,
} from "./small-tests.js";
import { cleanSuspectsOf, type Comparison, type Suspect, suspectsOf } from "./suspects.js";

/** Of the nodes that a finding names, and of the others. */
const MOST_NODES = 4;
const MOST_SUSPECTS_TRIED = 64;
const MOST_PATHS_FROM_ERRORS = 30;
const SILENCE_SECONDS = 12;
const TRIAL_SECONDS = 70;

/** These can fail on a healthy node, whose MPI does without them. */
const OPTIONAL: readonly SmallTest[] = ["device", "ucx"];

export interface Lead {
  /** Those that the finding names. */
  readonly nodes: readonly string[];
  /** Nodes that have another fault, for which they may fail the small tests. */
  readonly troubled: readonly string[];
  /** Those to or from which a real ssh login failed. */
  readonly withoutLogin: readonly string[];
  /** What the failed checks printed. */
  readonly said: string;
  readonly launch: Launch;
}

export interface Tools {
  readonly tested: TestedCluster;
  readonly sessions: Sessions;
  readonly builds: Map<string, Build>;
  readonly lastVerified?: LastVerified;
  readonly onProgress: (text: string) => void;
}

interface Surveyed extends ComparedHost, SmallTestRun {}

/** A few nodes with their small tests and their conditions, on which any number of trials can follow. */
export class Investigator {
  private deadline = Infinity;

  private constructor(
    private readonly lead: Lead,
    private readonly tools: Tools,
    private readonly bench: TestBench,
    private readonly hosts: readonly Surveyed[],
  ) {}

  static async survey(lead: Lead, tools: Tools): Promise<Investigator> {
    const { tested, sessions, builds, lastVerified, onProgress } = tools;
    const { launch } = lead;
    const build = builds.get(buildKey(launch));
    const bench = { launch, build, sessions, silenceSeconds: Math.ceil(SILENCE_SECONDS * slownessOf(build)) };
    const all = tested.reachable.filter(hasSlots).flatMap((testedNode): JobHost | [] => {
      const account = accountOf(testedNode, launch.user);
      return account ? { testedNode, account } : [];
    });
    const named = all.filter(({ testedNode }) => lead.nodes.includes(testedNode.name));
    const isTroubled = ({ testedNode }: JobHost): number => Number(lead.troubled.includes(testedNode.name));
    const others = all.filter((host) => !named.includes(host)).sort((a, b) => isTroubled(a) - isTroubled(b));
    const chosen = [...named.slice(0, MOST_NODES), ...others.slice(0, MOST_NODES)];

    onProgress("looking for the smallest thing that fails");
    const runs = await Promise.all(
      chosen.map(async (host) => {
        // A login over pipes has no address, which a healthy sshd may hold against it.
        const isWanted = (test: SmallTest): boolean =>
          test !== "login" || lead.withoutLogin.includes(host.testedNode.name);
        return { ...host, ...(await runSmallTests(host, testsInOrder().filter(isWanted), bench)) };
      }),
    );
    onProgress("comparing the nodes with each other");
    const said = [lead.said, ...runs.flatMap(({ results }) => failuresOf(results))].join("\n");
    const conditions = await gatherConditions(runs, sessions, placesToAdd(said, lastVerified));
    const hosts = runs.map((run) => ({
      ...run,
      conditions: conditions.get(run.testedNode.name) ?? { values: {}, folders: [] },
    }));
    return new Investigator(lead, tools, bench, hosts);
  }

  /** Undefined when no node fails by itself. */
  async onOneNode(): Promise<Investigation | undefined> {
    const failingIn = (test: SmallTest): Surveyed[] =>
      this.hosts.filter(
        ({ testedNode: { name }, results }) =>
          hasFailed(results[test]) && (this.lead.nodes.includes(name) || !this.lead.troubled.includes(name)),
      );
    const workingIn = (test: SmallTest): Surveyed[] =>
      this.hosts.filter(({ results }) => results[test]?.outcome === "passed");
    const test = testsInOrder().find(
      (one) => failingIn(one).length > 0 && (workingIn(one).length > 0 || !OPTIONAL.includes(one)),
    );
    if (!test) return undefined;
    const failing = failingIn(test);
    const subject = failing.find(({ testedNode }) => this.lead.nodes.includes(testedNode.name)) ?? failing[0];
    const failure = subject?.results[test];
    if (!subject || !failure) return undefined;
    // The login was tried only where a real one had failed.
    const working =
      test === "login" ? this.hosts.filter(({ results }) => !hasFailed(results.login)) : workingIn(test);

    const symptom = {
      said: [...failuresOf(subject.results), this.lead.said].join("\n"),
      isLogin: test === "login",
    };
    const comparisons = await this.comparisons(failing, symptom, (host) =>
      compare(host.conditions, this.references(host, working)),
    );
    const node = subject.testedNode.name;
    const attempt = async (some: readonly Suspect[]): Promise<boolean> =>
      (await runSmallTests(subject, [test], this.bench, correctionsOn(some, node))).results[test]?.outcome ===
      "passed";
    const { suspects, proof } = await this.tryOut(comparisons, symptom, [node], failure, attempt);
    const found = {
      test,
      nodes: namesOf(failing),
      working: namesOf(working),
      examined: namesOf(this.hosts),
      node,
      failure,
      suspects,
    };
    if (!proof) return found;

    // A busy node can miss a deadline, and then make it with no correction.
    if (failure.outcome === "hung" && (await attempt([]))) return undefined;
    const isPartOfFailure = !OPTIONAL.includes(test) && (working.length > 0 || test !== "alone");
    if (isPartOfFailure) return { ...found, proof, works: SMALL_TESTS[test].works };
    const partner = working[0] ?? failing.find((host) => host !== subject);
    const runs =
      partner && !this.bench.launch.srun && (await this.job([subject, partner], proof)).outcome === "passed";
    return {
      ...found,
      proof,
      works: runs ? SMALL_TESTS.alone.works : SMALL_TESTS[test].works,
      isPartial: !runs,
    };
  }

  /** `failedPairs` are the launching node and the other of jobs that are known to fail. Without `mayRunJobs`, it only compares. */
  async betweenNodes(
    failedPairs: readonly (readonly string[])[],
    mayRunJobs: boolean,
  ): Promise<Investigation> {
    const symptom = { said: this.lead.said, isLogin: false };
    // Either end may be at fault, so each node is compared with the others, and by itself with its past.
    const comparisons = await this.comparisons(this.hosts, symptom, (host) => {
      const { peers, earlier } = this.references(
        host,
        this.hosts.filter((other) => other !== host),
      );
      const unlikeOthers = compare(host.conditions, { peers, earlier });
      const isNew = ({ kind, name }: Difference): boolean =>
        !unlikeOthers.some((one) => one.kind === kind && one.name === name);
      return [...unlikeOthers, ...compare(host.conditions, { peers: new Map(), earlier }).filter(isNew)];
    });
    const suspects = suspectsOf(comparisons, symptom);
    const examined = namesOf(this.hosts);
    const found = { nodes: this.lead.nodes, working: [], examined, suspects };
    const pair = this.pairFor(suspects[0]?.nodes[0] ?? this.lead.nodes[0], failedPairs);
    if (!mayRunJobs || this.bench.launch.srun || pair.length < 2) return found;

    this.tools.onProgress(`running the job again on ${namesOf(pair).join(" and ")}`);
    const failure = await this.job(pair, []);
    if (failure.outcome === "passed") return found;
    const withOwnWords = { ...symptom, said: `${failure.output}\n${symptom.said}` };
    const attempt = async (some: readonly Suspect[]): Promise<boolean> =>
      (await this.job(pair, some)).outcome === "passed";
    const tried = await this.tryOut(comparisons, withOwnWords, namesOf(pair), failure, attempt);
    return { ...found, ...tried, node: namesOf(pair).join(" and "), failure, works: SMALL_TESTS.alone.works };
  }

  private pairFor(suspect: string | undefined, failedPairs: readonly (readonly string[])[]): Surveyed[] {
    const hostsOf = (names: readonly (string | undefined)[]): Surveyed[] =>
      [...new Set(names)].flatMap(
        (name) => this.hosts.find(({ testedNode }) => testedNode.name === name) ?? [],
      );
    const known = failedPairs.map(hostsOf).filter((pair) => pair.length === 2);
    const asLaunched = hostsOf([this.bench.launch.hosts[0]?.node, suspect, ...namesOf(this.hosts)]).slice(
      0,
      2,
    );
    return known.find((pair) => namesOf(pair).includes(suspect ?? "")) ?? known[0] ?? asLaunched;
  }

  private job(pair: readonly Surveyed[], corrected: readonly Suspect[]): Promise<TestResult> {
    const hosts = pair.map(({ testedNode }) => ({
      node: testedNode.name,
      name: launchName(testedNode.node),
    }));
    const bench = { ...this.bench, launch: { ...this.bench.launch, hosts }, silenceSeconds: SILENCE_SECONDS };
    return tryJob(this.tools.tested, bench, this.tools.builds, (node) => correctionsOn(corrected, node));
  }

  private references(
    { testedNode }: Surveyed,
    peers: readonly Surveyed[],
  ): { peers: Map<string, Conditions>; earlier: Conditions[] } {
    const recorded = new Map(Object.entries(this.tools.lastVerified?.nodes ?? {}));
    const own = recorded.get(testedNode.name);
    return {
      peers: new Map(peers.map((peer) => [peer.testedNode.name, peer.conditions])),
      earlier: own ? [own] : [...recorded.values()],
    };
  }

  private async comparisons(
    hosts: readonly Surveyed[],
    symptom: Symptom,
    differencesOf: (host: Surveyed) => Difference[],
  ): Promise<Comparison[]> {
    const all: Comparison[] = [];
    // One at a time, as several may read from the same peer.
    for (const host of hosts)
      all.push(await withContents(host, differencesOf(host), this.hosts, symptom, this.tools.sessions));
    return all;
  }

  /** Tries what the comparison gave, and then what a clean account would not have. */
  private async tryOut(
    comparisons: readonly Comparison[],
    symptom: Symptom,
    nodes: readonly string[],
    { waits = [] }: TestResult,
    attempt: (corrected: readonly Suspect[]) => Promise<boolean>,
  ): Promise<{ suspects: readonly Suspect[]; proof?: readonly Suspect[] }> {
    this.deadline = Math.min(this.deadline, Date.now() + TRIAL_SECONDS * 1000);
    const works = async (some: readonly Suspect[]): Promise<boolean | undefined> => {
      if (Date.now() > this.deadline) return undefined;
      this.tools.onProgress(
        `trying it with ${some.length === 1 ? some[0]?.tried : `${some.length} suspects put right`}`,
      );
      return attempt(some);
    };
    const suspects = suspectsOf(comparisons, symptom);
    const isSettings = (path: string): boolean => this.hosts.some((host) => isSettingsFile(host, path));
    // Each trial of a hang takes long, and this one has shown what it waits for.
    const unclean = outsiderAmong(waits) ? [] : cleanSuspectsOf(comparisons, symptom, isSettings);
    for (const batch of [suspects, unclean]) {
      const triable = batch.filter(({ corrections }) =>
        nodes.some((node) => Object.hasOwn(corrections, node)),
      );
      const proof = await fewestThatMend(triable.slice(0, MOST_SUSPECTS_TRIED), works);
      if (proof) return { suspects, proof };
    }
    return { suspects };
  }
}

function testsInOrder(): SmallTest[] {
  return Object.keys(SMALL_TESTS) as SmallTest[];
}

function hasFailed(result: TestResult | undefined): boolean {
  return result !== undefined && result.outcome !== "passed";
}

function failuresOf(results: SmallTestRun["results"]): string[] {
  return Object.values(results)
    .filter(hasFailed)
    .map(({ output }) => output);
}

function namesOf(hosts: readonly JobHost[]): string[] {
  return hosts.map(({ testedNode }) => testedNode.name);
}

function correctionsOn(suspects: readonly Suspect[], node: string): Correction[] {
  return suspects.flatMap(({ corrections }) => corrections[node] ?? []);
}

/** The files that the errors name, and those that the job used when it last worked. */
function placesToAdd(said: string, lastVerified: LastVerified | undefined): Places {
  const named = said.match(/(?<![\w/])\/(?!proc\/|sys\/|run\/provision)[\w+.@-]+(\/[\w+.@-]*[\w+])+/g) ?? [];
  const recorded = Object.values(lastVerified?.nodes ?? {});
  const folders = recorded.flatMap((one) => one.folders);
  const used = recorded
    .flatMap(({ values }) => Object.keys(values.mode ?? {}))
    .filter((path) => !folders.some((folder) => path.startsWith(folder)));
  return { paths: [...[...new Set(named)].slice(0, MOST_PATHS_FROM_ERRORS), ...used], folders };
}
