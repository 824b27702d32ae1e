import { capitalized } from "../../text/words.js";
import { shapeEvidence, whereItFails } from "../differences.js";
import { nodesNamedIn, unexplainedJobs } from "../input.js";
import { adviceFor, jobResults } from "../jobs.js";
import { complaint } from "../links.js";
import { readMatrix, type Shape } from "../matrix.js";
import { NARROW_DOWN_MPI, type Rule } from "../rule.js";
import { CONCLUSIVE, type KnownMessage, SUGGESTIVE } from "./known-messages.js";

const SHAPES: readonly { id: string; kind: Shape["kind"]; about: string; fix: string }[] = [
  {
    id: "mpi.islands",
    kind: "islands",
    about: "MPI works within groups of nodes and not between them",
    fix: "Make the groups alike in what splits them. For MVAPICH2 and Intel MPI on unlike CPUs, that is the tuning that provision's module sets.",
  },
  {
    id: "mpi.node",
    kind: "node",
    about: "MPI fails wherever one node takes part, even alone",
    fix: "Make this node like the others in what sets it apart, starting with MPI's installation and settings.",
  },
  {
    id: "mpi.pair",
    kind: "pair",
    about: "MPI fails between two nodes that both work with others",
    fix: "Look at what these two nodes alone have between them: routes, filters, ssh settings, and MPI settings that disagree.",
  },
  {
    id: "mpi.everywhere",
    kind: "everywhere",
    about: "MPI works on single nodes and on no two together",
    fix: "Plain RDMA works, so look at how the library connects: its device, port and GID, RDMA CM, and the launcher's network.",
  },
];

export const jobSymptomRules: readonly Rule[] = [
  ...CONCLUSIVE.map((message) => messageRule(message, { phase: "job-likely" })),
  ...SHAPES.map(({ id, kind, about, fix }): Rule => ({
    id,
    layer: "library",
    phase: "job-possible",
    about,
    breaks: ["mpi"],
    followUps: kind === "pair" ? ["reverse-links-of-nodes"] : [],
    find(input) {
      const [whole] = unexplainedJobs(input).filter(({ whose }) => whose === "test");
      if (!whole) return [];
      const { test, nodes = [], working = [] } = input.examination?.investigation ?? {};
      if (test && working.length > 0) {
        const evidence = [whole.summary, complaint(whole) ?? []].flat();
        return kind === "node" ? [{ nodes, cause: "MPI fails on this node, even alone", evidence, fix }] : [];
      }
      const results = jobResults(input.tested, input.examination?.smallJobs ?? []);
      const worksAlone = results.some(({ from, to, passed }) => from === to && passed);
      return readMatrix(results)
        .filter((shape) => shape.kind === kind && (kind !== "everywhere" || worksAlone))
        .map((shape) => ({
          nodes: shape.nodes,
          cause: `MPI fails ${whereItFails(shape)}${kind === "everywhere" ? ", and works on one node" : ""}`,
          evidence: [...shapeEvidence(input, shape), whole.summary, complaint(whole) ?? []].flat(),
          fix,
        }));
    },
  })),
  ...SUGGESTIVE.map((message) => messageRule(message, { phase: "job-possible", followUps: NARROW_DOWN_MPI })),
];

function messageRule(
  { id, layer, pattern, unless, where, ...finding }: KnownMessage,
  schedule: Pick<Rule, "phase" | "followUps">,
): Rule {
  return {
    id,
    layer,
    ...schedule,
    about: `${capitalized(finding.cause)} (from the job's output)`,
    breaks: ["mpi"],
    find: (input) =>
      unexplainedJobs(input).flatMap((job) => {
        if (!pattern.test(job.output) || unless?.test(job.output)) return [];
        const lines = job.output.split("\n").filter((line) => pattern.test(line));
        const said = (lines.length > 0 ? lines : [pattern.exec(job.output)?.[0] ?? ""]).map((line) =>
          line.trim(),
        );
        return {
          ...finding,
          fix: adviceFor(job, finding.fix),
          nodes: nodesNamedIn(input, (where?.exec(job.output)?.slice(1) ?? said).join("\n"), job),
          evidence: [`${job.summary}; expected it to succeed`, ...said.slice(0, 2)],
        };
      }),
  };
}
