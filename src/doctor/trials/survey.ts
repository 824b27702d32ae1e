// Runs the small tests on a few nodes, and reads their conditions.

import { posix } from "node:path";
import { slownessOf } from "../../verify/mpi/job.js";
import type { Launch } from "../../verify/mpi/plan.js";
import type { Builds } from "../../verify/mpi/program.js";
import type { JobHost } from "../../verify/mpi/workspace.js";
import { accountOf, type Sessions, type TestedCluster } from "../../verify/nodes/tested-cluster.js";
import { gatherConditions, type Places } from "./conditions.js";
import type { ComparedHost } from "./contents.js";
import type { LastVerified } from "./last-verified.js";
import {
  failuresOf,
  runSmallTests,
  type SmallTest,
  type SmallTestRun,
  TESTS_IN_ORDER,
  type TestBench,
  type TestResult,
} from "./small-tests.js";

/** Of the nodes that a finding names, and of the others. */
const MOST_NODES = 4;
const MOST_PATHS_FROM_ERRORS = 30;
const SILENCE_SECONDS = 12;

/** What the checks leave the trials to start from. */
export interface Lead {
  /** The nodes on which a job of ours may run. */
  readonly usable: readonly string[];
  /** Those that the finding names. */
  readonly nodes: readonly string[];
  /** Those that have another fault, for which they may fail the small tests. */
  readonly troubled: readonly string[];
  /** Those to or from which a real ssh login failed. */
  readonly withoutLogin: readonly string[];
  /** What the failed checks printed. */
  readonly said: string;
  readonly launch: Launch;
  /** Absent when the test job passed, or could not be started. */
  readonly failedJob?: TestResult;
  /** No test of ours on a node or a pair shows the fault, so there is nothing to try a suspect on. */
  readonly isOnlyCompared?: boolean;
  /** More files to compare, such as the user's program. */
  readonly paths?: readonly string[];
}

export interface Tools {
  readonly tested: TestedCluster;
  readonly sessions: Sessions;
  readonly builds: Builds;
  readonly lastVerified?: LastVerified;
  /** When the doctor's run began, in milliseconds. */
  readonly startedAt?: number;
  readonly onProgress: (text: string) => void;
}

export interface SurveyedHost extends ComparedHost, SmallTestRun {}

export interface Survey extends Tools {
  readonly lead: Lead;
  readonly bench: TestBench;
  readonly hosts: readonly SurveyedHost[];
}

export async function surveyNodes(lead: Lead, tools: Tools): Promise<Survey> {
  const { tested, sessions, builds, lastVerified, onProgress } = tools;
  const { launch } = lead;
  const build = builds.known(launch);
  const bench = { launch, build, sessions, silenceSeconds: Math.ceil(SILENCE_SECONDS * slownessOf(build)) };
  const usable = new Set(lead.usable);
  const all = tested.reachable.flatMap((testedNode): JobHost | [] => {
    const account = accountOf(testedNode, launch.user);
    return account && usable.has(testedNode.name) ? { testedNode, account } : [];
  });
  const named = all.filter(({ testedNode }) => lead.nodes.includes(testedNode.name));
  const isTroubled = ({ testedNode }: JobHost): number => Number(lead.troubled.includes(testedNode.name));
  const others = all.filter((host) => !named.includes(host)).sort((a, b) => isTroubled(a) - isTroubled(b));
  // Outside a Slurm job the user has other limits, so a job there says nothing about those inside.
  const isWanted = (test: SmallTest): boolean =>
    lead.isOnlyCompared
      ? test === "setup"
      : (test !== "login" || lead.withoutLogin.length > 0) && (test !== "alone" || !launch.slurm);

  if (!lead.isOnlyCompared) onProgress("looking for the smallest thing that fails");
  const runs = await Promise.all(
    [...named.slice(0, MOST_NODES), ...others.slice(0, MOST_NODES)].map(async (host) => ({
      ...host,
      ...(await runSmallTests(host, TESTS_IN_ORDER.filter(isWanted), bench)),
    })),
  );
  onProgress("comparing the nodes with each other");
  const said = [lead.said, ...runs.flatMap(failuresOf)].join("\n");
  const conditions = await gatherConditions(
    runs,
    sessions,
    placesToAdd(said, lead.paths ?? [], lastVerified),
  );
  const hosts = runs.map((run) => ({
    ...run,
    conditions: conditions.get(run.testedNode.name) ?? { values: {}, folders: [] },
  }));
  return { ...tools, lead, bench, hosts };
}

/** The files that the errors name, and those that the job used when it last worked. */
function placesToAdd(said: string, paths: readonly string[], lastVerified: LastVerified | undefined): Places {
  const named = said.match(/(?<![\w/])\/(?!proc\/|sys\/|run\/provision)[\w+.@-]+(\/[\w+.@-]*[\w+])+/g) ?? [];
  const recorded = Object.values(lastVerified?.nodes ?? {});
  const folders = [...new Set(recorded.flatMap((one) => one.folders))];
  const used = recorded
    .flatMap(({ values }) => Object.keys(values.mode ?? {}))
    .filter((path) => !folders.some((folder) => path.startsWith(folder)));
  return {
    paths: [
      ...[...new Set(named.map((path) => posix.normalize(path)))]
        .slice(0, MOST_PATHS_FROM_ERRORS)
        .flatMap(withFolders),
      ...paths.flatMap(withFolders),
      ...used,
    ],
    folders,
  };
}

/** Any folder on the way can be what stops a program from reaching the path. */
function withFolders(path: string): string[] {
  return posix.dirname(path) === path ? [] : [path, ...withFolders(posix.dirname(path))];
}
