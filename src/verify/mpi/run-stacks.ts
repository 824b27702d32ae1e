import { groupBy } from "../../text/groups.js";
import type { Sessions, TestedCluster } from "../nodes/tested-cluster.js";
import { chooseMpi, type MpiChoice } from "./choose.js";
import { type JobOptions, type MpiEvidence, runJob } from "./job.js";
import { type EarlierEvidence, type MpiPlan, planJob } from "./plan.js";
import { readMarks } from "./program.js";

/** One job for each of Slurm's allocations, on the nodes that have the stack. */
export function planJobs(
  tested: TestedCluster,
  earlier: EarlierEvidence,
  { settings, version, access, nodes, onlyWarns }: MpiChoice,
): MpiPlan[] {
  const jobs = new Map(earlier.allocation?.tasks.map(({ node, job }) => [node, job]));
  const [firstJob] = jobs.values();
  const members = [...tested.reachable, ...tested.unreachable]
    .map(({ node }) => node.name)
    .filter((name) => nodes?.has(name) ?? true);
  return groupBy(members, (name) => jobs.get(name) ?? firstJob).map((group) => {
    const names = new Set(group);
    const [reachable, unreachable] = [
      tested.reachable.filter(({ name }) => names.has(name)),
      tested.unreachable.filter(({ node }) => names.has(node.name)),
    ];
    return {
      ...planJob({ ...tested, reachable, unreachable }, earlier, settings.stack, version, access),
      onlyWarns,
    };
  });
}

/** Runs the jobs one after another, so that the counters are each job's own. */
export async function* runStacks(
  tested: TestedCluster,
  earlier: EarlierEvidence,
  sessions: Sessions,
  options: JobOptions & { readonly choices?: readonly MpiChoice[] },
): AsyncGenerator<MpiEvidence> {
  for (const choice of options.choices ?? (await chooseMpi(tested, sessions))) {
    for (const plan of planJobs(tested, earlier, choice)) {
      const { launch } = plan;
      if (!launch) yield plan;
      else if (choice.problem) {
        const nodes = launch.hosts.slice(0, 1).map(({ node }) => node);
        yield { ...plan, result: { stage: "setup", nodes, problem: choice.problem } };
      } else {
        const first = { ...plan, result: await runJob(launch, tested, sessions, options) };
        const { slurm } = launch;
        // Some builds have no launcher that works under Slurm, and are made for srun alone.
        const bySrun = slurm?.pmi &&
          !wasWiredUp(first) && { ...launch, slurm: { ...slurm, by: "srun" as const } };
        const second = bySrun && {
          ...plan,
          launch: bySrun,
          result: await runJob(bySrun, tested, sessions, options),
        };
        yield second && wasWiredUp(second) ? second : first;
      }
    }
  }
}

/** Whether the launcher started the ranks as one job, or was never called. */
function wasWiredUp({ result }: MpiEvidence): boolean {
  if (result?.stage !== "run") return true;
  const marks = readMarks(result.run.output).map(({ name }) => name);
  return marks.includes("init") && (marks.includes("message") || !marks.includes("error"));
}
