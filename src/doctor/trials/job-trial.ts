// The test job on two nodes, with corrections on either.

import { sh } from "../../text/shell.js";
import { type JobHooks, runJob } from "../../verify/mpi/job.js";
import type { Build } from "../../verify/mpi/program.js";
import type { TestedCluster } from "../../verify/nodes/tested-cluster.js";
import { hangScript, readWaits, type Wait } from "../gather/hang.js";
import { testJobs } from "../jobs.js";
import { type Correction, shellCorrections, withCorrections } from "./corrections.js";
import { RELAY, sshThroughRelay, startSshd } from "./own-sshd.js";
import type { TestBench, TestResult } from "./small-tests.js";

/** The first of the launch's hosts starts the job. It passes only over RDMA. */
export async function tryJob(
  tested: TestedCluster,
  { launch, sessions, silenceSeconds }: TestBench,
  builds: Map<string, Build>,
  correctionsOn: (node: string) => readonly Correction[],
): Promise<TestResult> {
  const launcher = launch.hosts[0]?.node;
  let waits: Wait[] = [];
  const hooks: JobHooks = {
    files: (workspace, { testedNode }) => ({
      relay: RELAY,
      ssh: sshThroughRelay(workspace),
      wrapper: Buffer.from(
        [
          "#!/bin/bash -p",
          shellCorrections(correctionsOn(testedNode.name)),
          sh`PATH=${workspace.folder}:$PATH exec "$@"`,
          "",
        ].join("\n"),
      ),
    }),
    prepare: (workspace, { testedNode, account }) =>
      testedNode.name === launcher
        ? ""
        : withCorrections(account, correctionsOn(testedNode.name), startSshd(workspace, account)),
    launch: ({ testedNode, account }, script) =>
      withCorrections(account, correctionsOn(testedNode.name), script),
    async hung(workspace) {
      const looks = await workspace.onAll("looking at the hang", () => hangScript(workspace));
      waits = looks.flatMap(({ output }, at) => readWaits(launch.hosts[at]?.node ?? "", output));
    },
  };
  const options = { onProgress: () => undefined, brief: true, builds, silenceSeconds, hooks };
  const result = await runJob(launch, tested, sessions, options);
  const [job] = testJobs(tested, [{ stack: launch.stack, leftOut: [], launch, result }]);
  const outcome = job?.outcome === "passed" || job?.outcome === "hung" ? job.outcome : "failed";
  return { outcome, output: [job?.output, job?.summary].filter(Boolean).join("\n"), waits };
}
