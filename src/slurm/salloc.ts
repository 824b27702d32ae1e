import { randomBytes } from "node:crypto";
import type { SlurmSettings } from "../model/cluster.js";
import type { Session } from "../model/session.js";
import { raw, sh } from "../text/shell.js";
import { attempt, type ToolRun } from "../verify/run-tool.js";
import type { Request } from "./eligibility.js";
import { slurmProgram } from "./nodes.js";

const ANSWER_SECONDS = 60;

/** Enough for the tests on a few nodes, in a partition for short jobs. */
const LEAST_MINUTES = 5;

export interface Grant {
  readonly run: ToolRun;
  /** Absent when Slurm refused. */
  readonly job?: string;
  /** What Slurm gave, which may be less than was asked for. */
  readonly minutes: number;
  release(): Promise<void>;
}

/** Asks for whole nodes. A watchdog on the node cancels the job as soon as the session ends, however it ends. */
export async function allocate(
  session: Session,
  settings: SlurmSettings,
  { partition, names, user, minutes }: Request & { readonly user: string; readonly minutes: number },
): Promise<Grant> {
  const { account, reservation, queueSeconds, options = [], isNoticed } = settings;
  const jobName = `provision-verify-${randomBytes(6).toString("hex")}`;
  const choices = Object.entries({ account, partition, reservation }).flatMap(([flag, value]) =>
    value === undefined ? [] : `--${flag}=${value}`,
  );
  const command = sh`${slurmProgram(settings, "salloc")} ${[
    ...["--no-shell", "--exclusive", `--time=${minutes}`, `--immediate=${queueSeconds}`],
    ...(isNoticed ? [`--time-min=${LEAST_MINUTES}`] : []),
    ...[...choices, ...options],
    ...[`--job-name=${jobName}`, `--nodes=${names.size}`, `--nodelist=${[...names.values()].join()}`],
  ]}`;
  const cancel = sh`${slurmProgram(settings, "scancel")} --name=${jobName}`;
  const watchdog = `echo $$; exec >/dev/null 2>&1; tail --pid="$0" -f /dev/null; ${cancel}`;
  const script = sh`read -r watchdog < <(unset PROVISION_JOB; exec setsid sh -c ${watchdog} $$ </dev/null 2>&1)
echo "watchdog $watchdog"
runuser -u ${user} -- ${raw(command)} 2>&1 || exit
${slurmProgram(settings, "squeue")} --all --noheader --name=${jobName} --format='left %L' || true`;
  const seconds = queueSeconds + ANSWER_SECONDS;
  const run = await attempt(session, script, { command, label: "asking Slurm for the nodes", seconds });
  const [, watchdogPid, output = run.output] = /^watchdog (\d+)\n(.*)/s.exec(run.output) ?? [];
  return {
    run: { ...run, output },
    job: run.status === 0 ? /Granted job allocation (\d+)/.exec(output)?.[1] : undefined,
    minutes: minutesLeft(output) ?? minutes,
    async release() {
      const script = watchdogPid === undefined ? cancel : `${cancel} && kill -- -${watchdogPid}`;
      await attempt(session, script, { label: "giving the nodes back", seconds: ANSWER_SECONDS });
    },
  };
}

/** squeue writes [[days-]hours:]minutes:seconds. */
export function minutesLeft(output: string): number | undefined {
  const time = /^left (?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)$/m.exec(output);
  if (!time) return undefined;
  const [days = 0, hours = 0, minutes = 0, seconds = 0] = time.slice(1).map((part) => Number(part ?? 0));
  return (days * 24 + hours) * 60 + minutes + seconds / 60;
}
