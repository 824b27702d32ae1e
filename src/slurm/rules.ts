import type { DoctorInput } from "../doctor/input.js";
import { complaint } from "../doctor/links.js";
import type { Fault, Rule } from "../doctor/rule.js";
import { isTooLittle } from "../verify/access/ssh.js";
import type { Check, CheckId } from "../verify/check.js";

function fromChecks(input: DoctorInput, id: CheckId, status: Check["status"], cause: string): Fault[] {
  return input.checks
    .filter((check) => check.id === id && check.status === status)
    .map(({ nodes, summary, fix = "", output = "" }) => ({
      nodes,
      cause,
      evidence: [`${summary}; expected Slurm to run our job there`, complaint({ output }) ?? []].flat(),
      fix,
    }));
}

/** Without an allocation, busy nodes get no traffic at all, so the first two explain every test that was skipped. */
export const slurmRules: readonly Rule[] = [
  {
    id: "slurm.no-allocation",
    layer: "launch",
    phase: "traffic",
    about: "Slurm does not answer, or does not grant the nodes",
    breaks: ["ip"],
    find: (input) =>
      fromChecks(input, "slurm.allocation", "fail", "Slurm gave us no nodes, so they could not be tested"),
  },
  {
    id: "slurm.out-of-reach",
    layer: "launch",
    phase: "traffic",
    about: "The node is drained, down, or outside the partition",
    breaks: ["ip"],
    find: (input) => fromChecks(input, "slurm.allocation", "skip", "Slurm starts no job of ours on the node"),
  },
  {
    id: "slurm.left-alone",
    layer: "launch",
    phase: "traffic",
    about: "The node is busy, reserved or powered down, and was not tested (a warning, unless no node was)",
    breaks: [],
    find({ evidence: { allocation } }) {
      const { tasks = [], unallocated = [] } = allocation ?? {};
      const isAll = tasks.length === 0 && unallocated.every(({ isOrdinary }) => isOrdinary);
      return unallocated
        .filter(({ isOrdinary }) => isOrdinary)
        .map(({ node, summary, fix = "" }) => ({
          nodes: [node],
          severity: isAll ? "error" : "warning",
          cause: isAll ? "no node is free, so nothing could be tested" : "the node was left out of the tests",
          evidence: [summary],
          fix,
        }));
    },
  },
  {
    id: "slurm.no-task",
    layer: "launch",
    phase: "traffic",
    about: "Slurm grants the node, and srun starts no task on it",
    breaks: ["mpi"],
    find: (input) =>
      fromChecks(input, "slurm.launch", "fail", "Slurm grants the node, but srun cannot start a task on it")
        .map((seen) => ({ ...seen, nodes: seen.nodes.filter((node) => !input.explained("mpi", node)) }))
        .filter(({ nodes }) => nodes.length > 0),
  },
  {
    id: "slurm.memlock",
    layer: "access",
    phase: "traffic",
    about: "Slurm's tasks may lock too little memory",
    breaks: ["access"],
    find: (input) =>
      (input.evidence.allocation?.tasks ?? []).flatMap(({ node, memlock }): Fault[] => {
        if (memlock === undefined || !isTooLittle(memlock) || input.explained("access", node)) return [];
        const daemons = input.named(node)?.doctorFacts?.loginPolicy.daemons;
        const slurmd = daemons?.find(({ name, memlockKib }) => name === "slurmd" && isTooLittle(memlockKib));
        const isPassedOn = daemons !== undefined && !slurmd;
        return [
          {
            nodes: [node],
            cause: `Slurm's tasks may lock too little memory for RDMA: ${isPassedOn ? "srun passes on the limit of the shell that starts it" : "they inherit slurmd's limit, whatever limits.conf says"}`,
            evidence: [
              `${node}: ulimit -l is ${memlock} KiB in a task of ${input.user}, expected unlimited`,
              ...(slurmd ? [`${node}: slurmd may lock ${slurmd.memlockKib} KiB`] : []),
            ],
            fix: isPassedOn
              ? "Set PropagateResourceLimitsExcept=MEMLOCK in slurm.conf."
              : "Set LimitMEMLOCK=infinity with systemctl edit slurmd, and restart it.",
            playbooks: isPassedOn ? [] : ["limits"],
          },
        ];
      }),
  },
];
