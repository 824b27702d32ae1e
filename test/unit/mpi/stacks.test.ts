import { readdirSync } from "node:fs";
import test from "ava";
import { hardwareFacts } from "../../../playbooks/modules/facts.js";
import { MPI_STACKS, STACKS } from "../../../src/mpi/stacks.js";
import { stackOfVersion } from "../../../src/mpi/version-output.js";
import { installed, mpiCluster } from "./support.js";

test("every stack's file is registered", (t) => {
  const files = readdirSync(new URL("../../../src/mpi/stacks/", import.meta.url));
  t.deepEqual(
    files.filter((file) => file.endsWith(".ts")).toSorted(),
    MPI_STACKS.map((name) => `${name}.ts`).toSorted(),
  );
});

test("a derived stack is told from its origin by what it prints", (t) => {
  const printed = {
    openmpi: "Open MPI 4.1.4 MVAPICH2 Version: 2.3.7",
    mpich: "HYDRA build details: Version: 4.0.2 MPICH Version: 4.0.2",
    mvapich2: "HYDRA build details: Version: 3.2.1 MVAPICH2 Version: 2.3.7",
    mvapich: "HYDRA build details: Version: 4.1 MVAPICH Version: 4.1",
    intel: "Intel(R) MPI Library for Linux* OS, Version 2021.13 MVAPICH2 Version: 2.3.7",
  };
  t.deepEqual(Object.values(printed).map(stackOfVersion), Object.keys(printed));
  t.is(stackOfVersion("slurm 23.11"), undefined);
});

for (const name of MPI_STACKS) {
  test(`${name} has the CPUs read only if it tunes a mixed cluster`, (t) => {
    const cluster = mpiCluster([{ stack: name, version: "1", prefix: "/sw" }]);
    const scope = { cluster, node: cluster.nodes[0] };
    const context = {
      ...scope,
      ...installed(),
      settings: cluster.mpi[0],
      rails: [],
      hardware: {},
      folder: "/f",
    };
    t.is(hardwareFacts.cpuModel.probe(scope) !== "", STACKS[name].runtime(context).mixed !== undefined);
  });
}
