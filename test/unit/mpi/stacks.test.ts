import { readdirSync } from "node:fs";
import test from "ava";
import { MPI_ROUTES, MPI_STACKS } from "../../../src/model/mpi-settings.js";
import { hardwareFacts } from "../../../src/mpi/hardware.js";
import { STACKS } from "../../../src/mpi/stacks.js";
import { installed, mpiCluster } from "./support.js";

test("every stack's file is registered", (t) => {
  const files = readdirSync(new URL("../../../src/mpi/stacks/", import.meta.url));
  t.deepEqual(files.toSorted(), MPI_STACKS.map((name) => `${name}.ts`).toSorted());
});

for (const name of MPI_STACKS) {
  test(`${name} has what its ways to install need`, (t) => {
    t.is(MPI_ROUTES[name].includes("packages"), STACKS[name].builds !== undefined);
    t.is(MPI_ROUTES[name].includes("source"), STACKS[name].source !== undefined);
  });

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
