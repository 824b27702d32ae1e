import { isAcceptable } from "../../verify/check.js";
import { abilityTested } from "../abilities.js";
import { differences } from "../differences.js";
import { nodesBehind, nodesNamedIn, unexplainedJobs, type DoctorInput } from "../input.js";
import { type Advice, adviceFor, type Job } from "../jobs.js";
import { complaint } from "../links.js";
import { NARROW_DOWN_MPI, type Rule } from "../rule.js";

export const lastResortRules: readonly Rule[] = [
  {
    id: "mpi.over-tcp",
    layer: "library",
    phase: "last-resort",
    about: "The job succeeds without RDMA, for no reason that its settings show",
    breaks: ["mpi"],
    followUps: ["plan-all-playbooks"],
    find: leftOverJobs(({ outcome }) => outcome === "tcp", {
      cause: "the job runs, but is not proven to use RDMA on every port, although RDMA works",
      fix: {
        openmpi:
          "Check that this MPI was built with UCX, and tell it to use that: --mca pml ucx, and UCX_TLS=^tcp.",
        mpich:
          "Check that this MPI was built with UCX or libfabric, and hold that to RDMA: UCX_TLS=^tcp, or FI_PROVIDER=verbs.",
      },
    }),
  },
  {
    id: "mpi.failed",
    layer: "library",
    phase: "last-resort",
    about: "The test job fails although all below it works",
    breaks: ["mpi"],
    followUps: NARROW_DOWN_MPI,
    find: leftOverJobs(({ whose }) => whose === "test", {
      cause: "MPI fails although RDMA, ssh and TCP work",
      fix: "Start from the job's own error and any differences between the nodes that are listed with it. provision verify --json has the whole output.",
    }),
  },
  unexplainedCheckRule(
    "check.failed",
    "fail",
    "A check failed, and no rule knows why",
    "a check failed, for a reason that the doctor does not know",
  ),
  unexplainedCheckRule(
    "check.not-run",
    "skip",
    "Traffic could not be tested, so the cluster is not known to be healthy",
    "RDMA or MPI could not be tested here, so the node is not known to be healthy",
  ),
];

/** The nodes, and how they differ from the rest. */
function againstTheRest(input: DoctorInput, nodes: readonly string[]): string[] {
  const rest = input.nodes.map(({ name }) => name).filter((name) => !nodes.includes(name));
  return differences(input, [nodes, rest]);
}

function leftOverJobs(isMeant: (job: Job) => boolean, finding: { cause: string; fix: Advice }): Rule["find"] {
  return (input) =>
    unexplainedJobs(input)
      .filter(isMeant)
      .map((job) => {
        const said = complaint(job);
        const nodes = nodesNamedIn(input, said ?? "", job);
        const evidence = [
          `${job.summary}; expected it to succeed over RDMA`,
          said ?? [],
          againstTheRest(input, nodes),
        ];
        return { cause: finding.cause, fix: adviceFor(job, finding.fix), nodes, evidence: evidence.flat() };
      });
}

function unexplainedCheckRule(id: string, status: "fail" | "skip", about: string, cause: string): Rule {
  return {
    id,
    layer: "application",
    phase: "last-resort",
    about,
    breaks: [],
    find: (input) =>
      input.checks
        .filter((check) => check.status === status && !isAcceptable(check))
        .filter((check) => {
          const ability = abilityTested(check);
          if (ability === undefined) return false;
          // A job that too few working nodes are left for is skipped on the healthy ones too.
          const nodes =
            status === "skip" && ability === "mpi"
              ? input.cluster.nodes.map(({ name }) => name)
              : nodesBehind(input, check);
          return !input.explained(ability, ...nodes);
        })
        .map(({ id: check, nodes, summary, fix, reason, output = "" }) => ({
          nodes,
          cause,
          evidence: [
            `${check}: ${summary}`,
            complaint({ output }) ?? [],
            status === "fail" ? againstTheRest(input, nodes) : [],
          ].flat(),
          fix: fix ?? "Run provision verify --verbose to see each command and its output.",
          playbooks: reason === "tool-missing" ? ["driver"] : [],
        })),
  };
}
