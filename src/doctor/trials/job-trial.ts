// The test job on two nodes, with corrections on either.

import { launchName } from "../../model/cluster.js";
import { sh } from "../../text/shell.js";
import { type JobHooks, runJob } from "../../verify/mpi/job.js";
import type { JobHost } from "../../verify/mpi/workspace.js";
import { testJobs } from "../jobs.js";
import { type Correction, shellCorrections, withCorrections } from "./corrections.js";
import { RELAY, sshThroughRelay, startSshd } from "./own-sshd.js";
import type { Survey } from "./survey.js";

/** A trial's two logins to the other node take some of it. */
const SILENCE_SECONDS = 15;

/** Whether it runs over RDMA. The first of the pair launches it. */
export async function jobRuns(
  { tested, bench, sessions, builds }: Survey,
  pair: readonly JobHost[],
  correctionsOn: (node: string) => readonly Correction[],
): Promise<boolean> {
  const hosts = pair.map(({ testedNode }) => ({ node: testedNode.name, name: launchName(testedNode.node) }));
  const launch = { ...bench.launch, hosts };
  const hooks: JobHooks = {
    files(workspace, { testedNode }) {
      const lines = [
        "#!/bin/bash -p",
        shellCorrections(correctionsOn(testedNode.name)),
        sh`PATH=${workspace.folder}:$PATH exec "$@"`,
      ];
      return {
        relay: RELAY,
        ssh: sshThroughRelay(workspace, hosts[1]?.name ?? ""),
        wrapper: Buffer.from(`${lines.join("\n")}\n`),
      };
    },
    prepare: (workspace, { testedNode: { name }, account }) =>
      name === hosts[0]?.node
        ? ""
        : withCorrections(workspace, account, correctionsOn(name), startSshd(workspace, account)),
    launch: (workspace, { testedNode, account }, script) =>
      withCorrections(workspace, account, correctionsOn(testedNode.name), script),
  };
  const options = {
    onProgress: () => undefined,
    brief: true,
    builds,
    silenceSeconds: SILENCE_SECONDS,
    hooks,
  };
  const result = await runJob(launch, tested, sessions, options);
  return testJobs(tested, [{ stack: launch.stack, leftOut: [], launch, result }])[0]?.outcome === "passed";
}
