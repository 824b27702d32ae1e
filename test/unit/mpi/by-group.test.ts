import test from "ava";
import { parseInventory } from "../../../src/inventory/load.js";
import { mpiOf } from "../../../src/model/cluster.js";
import { chooseMpi } from "../../../src/verify/mpi/choose.js";
import { planJobs } from "../../../src/verify/mpi/run-stacks.js";
import { clusterOf, testedClusterOf } from "../../support/verify-evidence.js";

const groups = {
  gpu: { nodes: "n[3-4]", mpi: [{ stack: "mpich" }, { stack: "openmpi", env: { UCX_TLS: "rc,cuda" } }] },
};

test("a group's list of stacks replaces the cluster's on its nodes", (t) => {
  const cluster = clusterOf(4, { groups });
  t.deepEqual(
    cluster.nodes.map((node) =>
      mpiOf({ cluster, node })
        .map(({ stack }) => stack)
        .join(),
    ),
    ["openmpi", "openmpi", "mpich,openmpi", "mpich,openmpi"],
  );
  t.false("mpi" in cluster.nodes[0]);
});

test("each stack's job runs on the nodes that have it, and in one allocation", async (t) => {
  const tested = testedClusterOf(clusterOf(4, { groups }));
  const choices = await chooseMpi(tested, undefined);
  const jobsWith = (allocation) =>
    choices
      .flatMap((choice) => planJobs(tested, { logins: [], links: [], allocation }, choice))
      .map(({ stack, launch }) => `${stack} ${launch.hosts.map(({ node }) => node)}`);
  t.deepEqual(jobsWith(undefined), ["openmpi n1,n2,n3,n4", "mpich n3,n4"]);
  const tasks = [1, 2, 3, 4].map((n) => ({
    node: `n${n}`,
    name: `n${n}`,
    job: n < 3 ? "7" : "8",
    memlock: "unlimited",
  }));
  t.deepEqual(jobsWith({ tasks }), ["openmpi n1,n2", "openmpi n3,n4", "mpich n3,n4"]);
});

test("two lists cannot fill one prefix with different builds", (t) => {
  const built = (digit) =>
    `[{ stack: mpich, version: "4", archive: { path: a.tar, sha256: "${digit.repeat(64)}" } }]`;
  const text = (digit) => `version: 1\nname: a\nmpi: ${built("a")}\nnodes:\n  n1: { mpi: ${built(digit)} }\n`;
  const folders = { directory: "/", home: "/" };
  t.true(parseInventory(text("a"), folders).ok);
  t.regex(
    parseInventory(text("b"), folders).errors[0].message,
    /line 3 installs another build in \/opt\/provision\/mpich-4/,
  );
});
