import type { Session } from "../model/session.js";
import { sh } from "../text/shell.js";
import { inLoginShell, scriptOutput } from "../verify/access/login-shell.js";
import { isTooLittle } from "../verify/access/ssh.js";
import type { Check } from "../verify/check.js";
import type { Account } from "../verify/nodes/facts.js";
import { attempt, describeEnd, type ToolRun } from "../verify/run-tool.js";

const SRUN_SECONDS = 60;

/** The job user's first `srun` on a node of the allocation. */
export interface FirstTask {
  readonly node: string;
  /** What Slurm calls the node. */
  readonly name: string;
  /** The job that holds it. */
  readonly job: string;
  readonly run: ToolRun;
  /** Locked memory in KiB, as the task saw it. Present when it ran. */
  readonly memlock?: number | "unlimited";
}

/** Starts one task on each node, from the user's login shell, and has it read its own limit. `names` are Slurm's, by node. */
export async function readRankLimits(
  session: Session,
  account: Account,
  srun: string,
  job: string,
  names: ReadonlyMap<string, string>,
): Promise<FirstTask[]> {
  const task = 'echo "memlock $SLURMD_NODENAME $(ulimit -l)"';
  const command = sh`${srun} --jobid=${job} --mpi=none --nodes=${names.size} --ntasks-per-node=1 --ntasks=${names.size} /bin/bash -c ${task}`;
  const script = inLoginShell(account, `timeout -k 3 ${SRUN_SECONDS} ${command} </dev/null`);
  const label = `trying srun as ${account.name}`;
  const whole = await attempt(session, script, { command, label, seconds: SRUN_SECONDS });
  const output = scriptOutput(whole.output) ?? whole.output;
  const limits = new Map(
    [...output.matchAll(/^memlock (\S+) (\d+|unlimited)$/gm)].map(([, name, limit]) => [name, limit]),
  );
  const run: ToolRun = { ...whole, output: output.replace(/^memlock .*\n/gm, "") };
  return [...names].map(([node, name]) => {
    const limit = limits.get(name);
    const memlock = limit === undefined || limit === "unlimited" ? limit : Number(limit);
    return { node, name, job, run, memlock };
  });
}

export function judgeRankLimit({ node, run, memlock }: FirstTask, user: string): Check[] {
  const launch = { id: "slurm.launch", nodes: [node] } as const;
  if (memlock === undefined) {
    const fix =
      "Check that the user exists there, slurmd's log, and that no firewall stands between slurmd and srun.";
    return [
      {
        ...launch,
        status: "fail",
        summary: `no task of ${user} started: srun ${describeEnd(run)}`,
        fix,
        output: run.output,
      },
    ];
  }
  const limit = { id: "user.memlock", nodes: [node] } as const;
  return [
    { ...launch, status: "pass", summary: `srun starts tasks as ${user}` },
    memlock === "unlimited"
      ? { ...limit, status: "pass", summary: `${user} may lock unlimited memory in a Slurm job` }
      : {
          ...limit,
          status: isTooLittle(memlock) ? "fail" : "warn",
          summary: `${user} may lock ${memlock} KiB of memory in a Slurm job, expected unlimited`,
          fix: "Run provision apply --only limits. If the limit stays, srun passes on the submitting shell's: set PropagateResourceLimitsExcept=MEMLOCK in slurm.conf.",
        },
  ];
}
