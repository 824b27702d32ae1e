import { MPI_FAMILIES } from "../../mpi/stack.js";
import { STACKS } from "../../mpi/stacks.js";
import { stackOfVersion } from "../../mpi/version-output.js";
import { commonest } from "../../text/groups.js";
import { describeWaits, outsiderAmong } from "../gather/hang.js";
import type { ProgramCopy } from "../gather/program-copy.js";
import type { RecordedLaunch } from "../gather/user-job.js";
import { nodesNamedIn, unexplainedJobs } from "../input.js";
import { brokeOff, type Job } from "../jobs.js";
import { complaint } from "../links.js";
import type { Fault, Rule } from "../rule.js";

const NOT_FOUND =
  /could not (find|access)|unable to (find|launch)|execvp error(?!.*Permission denied)|No such file/i;

export const applicationRules: readonly Rule[] = [
  programRule("app.not-found", "The program is missing on some nodes", ({ program, copies }, job) =>
    Object.entries(NOT_FOUND.test(job.output) ? copies : {})
      .filter(([, { checksum, obstacle, isUnreadable }]) => !checksum && !obstacle && !isUnreadable)
      .map(([node]) => ({
        nodes: [node],
        cause: "the program is not on this node, and launchers do not copy it",
        evidence: [`${node}: no ${program}, expected it on every node of the job`],
        fix: "Copy the program to the same path on every node, or keep it in a shared folder.",
      })),
  ),
  programRule(
    "app.no-access",
    "A mode or a noexec mount keeps the job user from running the program",
    ({ program, copies }, job) =>
      Object.entries(
        NOT_FOUND.test(job.output) || /Permission denied/.test(job.output) ? copies : {},
      ).flatMap(([node, { obstacle }]) => {
        if (!obstacle) return [];
        const [cause, fix] =
          obstacle.kind === "noexec"
            ? [
                `${obstacle.point} is mounted noexec`,
                `Mount ${obstacle.point} without noexec, also in /etc/fstab, or keep the program elsewhere.`,
              ]
            : [
                `${obstacle.path} has mode ${obstacle.mode} and the owner ${obstacle.owner}`,
                `Give the job user the right to execute ${obstacle.path}, with chmod +x.`,
              ];
        return {
          nodes: [node],
          cause: `the job user may not run the program, because ${cause}`,
          evidence: [`${node}: the job user may not run ${program}, expected that on every node of the job`],
          fix,
        };
      }),
  ),
  programRule(
    "app.static",
    "The program is linked statically, so it cannot load the RDMA libraries",
    ({ program }, job, own) => {
      if (!own?.isStatic) return [];
      return {
        nodes: job.nodes.slice(0, 1),
        severity: job.outcome === "passed" ? "warning" : "error",
        cause: "the program is linked statically, and the RDMA libraries have to be loaded while it runs",
        evidence: [`${program} is not a dynamic executable, expected one`, job.summary],
        fix: `Link it without -static.${job.stack === "intel" ? " -static_mpi links only the MPI library statically." : ""}`,
      };
    },
  ),
  programRule(
    "app.missing-library",
    "A library that the program needs is missing",
    ({ program, copies }, job) =>
      Object.entries(job.outcome === "failed" ? copies : {}).flatMap(([node, { ldd }]) =>
        // Another build may need other libraries, and is then the cause.
        oddCopies(copies).some((odd) => odd.node === node)
          ? []
          : [...ldd.matchAll(/(\S+) => not found/g)].map(([, library]) => ({
              nodes: [node],
              cause: "a shared library that the program needs is missing",
              evidence: [`${node}: ldd ${program} says ${library} is not found, expected a path`],
              fix: "Install the library on every node, or put its folder in LD_LIBRARY_PATH and pass that to the ranks (-x for Open MPI).",
            })),
      ),
  ),
  programRule(
    "app.other-mpi",
    "The program was built with another MPI than the launcher's",
    ({ program, shell }, job, own) => {
      const ldd = own?.ldd ?? "";
      const built = Object.values(MPI_FAMILIES).find(({ library }) => library.test(ldd));
      const stack = stackOfVersion(shell.mpiVersion ?? "");
      if (!built || !stack || built === MPI_FAMILIES[STACKS[stack].family]) return [];
      return {
        nodes: job.nodes.slice(0, 1),
        cause:
          "the program was built with one MPI and started by another's launcher, so it crashes or each rank runs alone",
        evidence: [
          `${program} is linked with ${built.library.exec(ldd)?.[0]} (${built.title}), expected the library of ${shell.mpiVersion}`,
        ],
        fix: "Load the module that the program was built with, or build it again with this module's mpicc.",
      };
    },
  ),
  programRule(
    "app.different-copies",
    "The program's file differs between the nodes",
    ({ program, copies }, job) =>
      oddCopies(job.outcome === "passed" ? {} : copies).map(({ node, checksum, usual, ldd }) => ({
        nodes: [node],
        confidence: "suspected" as const,
        cause: "this node has another build of the program than its peers",
        evidence: [
          `${node}: ${program} has the checksum ${checksum}, expected ${usual}`,
          ...(ldd.match(/\S+ => not found/g) ?? []).map((line) => `${node}: ldd says ${line}`),
        ],
        fix: "Copy one build to every node.",
      })),
  ),
  leftOver(
    {
      id: "launch.failed",
      layer: "launch",
      about: "The user's job ends or hangs before any rank is seen to start",
    },
    (job) => brokeOff(job) && job.stage === "launch",
    "the launcher was not seen to start any rank",
    "Start from the launcher's own words. Then give it hostname in place of the program, on one node and on two.",
  ),
  leftOver(
    { id: "app.hung", layer: "application", about: "The user's job neither ends nor sends anything" },
    ({ outcome }) => outcome === "hung",
    "the job did not end in time and had stopped sending",
    "If it was still computing, give it longer with --timeout. Otherwise look for a receive or a collective that has no partner. With gdb or eu-stack on the nodes, the doctor shows where the ranks stand.",
  ),
  leftOver(
    { id: "app.failed", layer: "application", about: "The user's job fails for a reason of its own" },
    ({ outcome }) => outcome === "failed",
    "the program itself, or its command line, most likely fails",
    "Run it with one rank under gdb or valgrind, and compare its flags with a plain mpirun's.",
  ),
];

/** The copies that are unlike the commonest one. */
function oddCopies(copies: RecordedLaunch["copies"]): (ProgramCopy & { node: string; usual?: string })[] {
  const present = Object.entries(copies).filter(([, { checksum }]) => checksum);
  const usual = commonest(present.map(([, { checksum }]) => checksum));
  return present.flatMap(([node, copy]) => (copy.checksum === usual ? [] : { ...copy, node, usual }));
}

/** `own` is the copy on the node that launched the job. */
function programRule(
  id: string,
  about: string,
  find: (
    launch: RecordedLaunch & { readonly program: string },
    job: Job,
    own?: ProgramCopy,
  ) => Fault | Fault[],
): Rule {
  return {
    id,
    layer: "application",
    phase: "job",
    about,
    breaks: ["mpi"],
    find({ examination, jobs }) {
      const { launch, node = "" } = examination?.userJob ?? {};
      const job = jobs.find(({ whose }) => whose === "user");
      const program = launch?.program;
      if (!launch || !program || !job) return [];
      return [find({ ...launch, program }, job, launch.copies[node])].flat();
    },
  };
}

/** For a job of the user's that no other rule explains. */
function leftOver(
  rule: Pick<Rule, "id" | "layer" | "about">,
  isMeant: (job: Job) => boolean,
  cause: string,
  fix: string,
): Rule {
  return {
    ...rule,
    phase: "last-resort",
    breaks: ["mpi"],
    find: (input) =>
      unexplainedJobs(input)
        .filter((job) => job.whose === "user" && isMeant(job))
        .map((job): Fault => {
          const said =
            /^.*(signal \d+|Segmentation fault|MPI_ABORT).*$/im.exec(job.output)?.[0].trim() ??
            complaint(job);
          const isProven = input.jobs.some(({ whose, outcome: own }) => whose === "test" && own === "passed");
          const waits = input.examination?.userJob?.waits ?? [];
          const evidence = [
            `${job.summary}; expected it to end with status 0`,
            said ?? [],
            describeWaits(waits),
          ].flat();
          const outsider = outsiderAmong(waits);
          if (outsider)
            return {
              nodes: [outsider.node],
              cause: `the job hangs, and ${outsider.cause}`,
              evidence,
              fix: outsider.fix,
            };
          return {
            nodes: nodesNamedIn(input, said ?? "", job),
            cause: isProven ? `${cause}, while the doctor's own MPI job works` : cause,
            evidence,
            fix,
          };
        }),
  };
}
