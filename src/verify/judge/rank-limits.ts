import type { Check } from "../../model/checks.js";
import type { FirstTask } from "../../model/slurm.js";
import { describeEnd } from "../run-tool.js";
import { isTooLittle } from "./logins.js";

export function judgeRankLimit({ node, run, memlock }: FirstTask, user: string): Check[] {
  const launch = { id: "slurm.launch", nodes: [node] };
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
  const limit = { id: "user.memlock", nodes: [node] };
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
