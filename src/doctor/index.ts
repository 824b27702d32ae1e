import { checkCluster, type CheckResults, type VerifyOptions } from "../verify/index.js";
import { withBarredNodes } from "../slurm/allocation.js";
import { Builds } from "../verify/mpi/program.js";
import {
  testedCluster,
  withSessions,
  type Sessions,
  type TestedCluster,
} from "../verify/nodes/tested-cluster.js";
import { diagnose } from "./diagnose.js";
import type { Finding } from "./finding.js";
import { followUp } from "./follow-up.js";
import { tryCallbacks } from "./gather/callbacks.js";
import { hangScript, readWaits, type Wait } from "./gather/hang.js";
import { examineNodes } from "./gather/nodes.js";
import { watchUserJob, type RunRequest, type UserJob } from "./gather/user-job.js";
import type { Examination } from "./input.js";
import { followJob, type UserJobProgress } from "./jobs.js";
import type { LastVerified } from "./trials/last-verified.js";

const SILENCE_SECONDS = 15;
const NOT_EXAMINED: Examination = { nodes: {}, callbacks: [], reversed: [], smallJobs: [] };

interface DoctorOptions extends VerifyOptions {
  readonly run?: RunRequest;
  readonly lastVerified?: LastVerified;
  /** Called when the user's job has ended. */
  readonly onJob: (job: UserJobProgress) => void;
  /** Called for each fault that is sure while the doctor still looks further. */
  readonly onFinding: (finding: Finding) => void;
}

interface Diagnosis extends CheckResults {
  readonly ok: boolean;
  readonly findings: readonly Finding[];
  readonly examination: Examination;
  readonly job?: UserJobProgress;
}

/** Runs the user's job and, unless that works, verify's checks. It looks closer only while a failure has no cause. */
export function examineCluster(options: DoctorOptions): Promise<Diagnosis> {
  return withSessions(options.connector, async (sessions) => {
    const { run, onProgress } = options;
    const startedAt = Date.now();
    const builds = new Builds();
    let userJob: UserJob | undefined;
    let job: UserJobProgress | undefined;
    let jobWorks = false;
    let waits: Wait[] | undefined;
    const results = await checkCluster(
      {
        ...options,
        builds,
        silenceSeconds: SILENCE_SECONDS,
        isBrief: true,
        looksForMpi: true,
        async onHang(workspace, nodes) {
          onProgress("looking at the job that hangs");
          const looks = await workspace.onAll("looking at the hang", () => hangScript(workspace));
          waits ??= looks.flatMap(({ output }, at) => readWaits(nodes[at] ?? "", output));
        },
        async isEnough(tested, allocation) {
          userJob = run && (await watchUserJob(tested, sessions, run, onProgress, allocation));
          if (!userJob) return false;
          const { outcome, command, user, node, stage, transport, summary, output } = followJob(
            tested,
            userJob,
          );
          job = { command, user, node, stage, transport, summary, output };
          options.onJob(job);
          return (jobWorks = outcome === "passed" && transport === "rdma");
        },
      },
      sessions,
    );
    const { nodes, allocation } = results.evidence;
    const tested = withBarredNodes(testedCluster(results.cluster, nodes), allocation);
    const first = {
      ...(jobWorks ? NOT_EXAMINED : await examine(tested, sessions, results, options)),
      userJob,
    };
    const examination = jobWorks
      ? first
      : await followUp({ ...options, sessions, builds, results, tested, waits, startedAt }, first);
    const findings = diagnose({ ...results, examination });
    return {
      ...results,
      ok: !findings.some(({ severity }) => severity === "error"),
      findings,
      examination,
      job,
    };
  });
}

/** What the doctor gathers after every run of the checks. */
async function examine(
  tested: TestedCluster,
  sessions: Sessions,
  { evidence: { logins, mpi } }: CheckResults,
  options: DoctorOptions,
): Promise<Examination> {
  options.onProgress("looking at the nodes as root and as the job user");
  const setups = new Map(
    mpi
      .toReversed()
      .flatMap(({ launch, leftOut, access }) =>
        [...(launch?.hosts ?? []), ...leftOut].map(({ node }) => [node, access?.setup] as const),
      ),
  );
  const nodes = await examineNodes(tested, sessions, { setupOn: (node) => setups.get(node) ?? [], logins });
  return { ...NOT_EXAMINED, nodes, callbacks: await tryCallbacks(tested, sessions) };
}
