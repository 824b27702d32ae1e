import test from "ava";
import { planRequests } from "../../../src/slurm/eligibility.js";
import { parseNodes } from "../../../src/slurm/nodes.js";
import { parseRules } from "../../../src/slurm/partitions.js";
import { minutesLeft } from "../../../src/slurm/salloc.js";
import { slurmFor } from "../../../src/slurm/settings.js";
import { pmiFor, slurmPmi } from "../../../src/slurm/srun.js";
import { STACKS } from "../../../src/mpi/stacks.js";
import { clusterOf, testedClusterOf } from "../../support/verify-evidence.js";

const SLURMD = [{ runsSlurmd: true, runsJob: false }];
const NOTICED = slurmFor({}, SLURMD, {});
const NAMED = clusterOf(1, { slurm: {} }).slurm;

/** `lines` are "partition|state" of n1, n2…, with a space between those of one node. */
function plan(lines, settings = NOTICED, tested = testedClusterOf(clusterOf(lines.length)), rules = "") {
  const listing = lines.flatMap((own, at) =>
    own.split(" ").map((line) => `n${at + 1}|n${at + 1}|${line}|none`),
  );
  const { requests, unallocated } = planRequests(
    tested,
    parseNodes(listing.join("\n")),
    parseRules(rules),
    settings,
  );
  return [
    ...requests.map(({ partition, names }) => `${partition}: ${[...names.keys()]}`),
    ...unallocated.map(
      ({ node, isBarred, isOrdinary }) => `${node}${isBarred ? " barred" : ""}${isOrdinary ? "" : " fault"}`,
    ),
  ];
}

test("Slurm is used where it runs or is named, unless the user says otherwise", (t) => {
  t.is(slurmFor({}, [{ runsSlurmd: false, runsJob: false }], {}), undefined);
  t.like(NOTICED, { isNoticed: true });
  t.is(slurmFor({ slurm: NAMED }, SLURMD, { ignoresSlurm: true }), undefined);
  t.like(
    slurmFor({ slurm: { ...NAMED, options: ["--qos=low"] } }, [], { sallocOptions: ["--partition=gpu"] }),
    {
      options: ["--qos=low", "--partition=gpu"],
      partition: "gpu",
    },
  );
});

for (const state of [
  "allocated",
  "mixed",
  "completing",
  "planned",
  "blocked",
  "idle~",
  "idle%",
  "idle#",
  "maint",
  "reserved",
])
  test(`a node that is ${state} is left alone`, (t) =>
    t.deepEqual(plan(["batch*|idle", `batch*|${state}`]), ["batch: n1", "n2 barred"]));

test("an inventory that names Slurm waits for busy nodes, and not for reserved ones", (t) => {
  t.deepEqual(plan(["batch*|allocated", "batch*|maint"], NAMED), ["batch: n1", "n2 barred"]);
  t.deepEqual(plan(["batch*|allocated", "batch*|maint"], { ...NAMED, reservation: "works" }), [
    "batch: n1,n2",
  ]);
});

test("a drained node is a fault, and gets RDMA tests once it is idle", (t) =>
  t.deepEqual(plan(["batch*|drained", "batch*|draining"]), ["n1 fault", "n2 barred fault"]));

test("a job on the node counts, whatever Slurm has heard", (t) => {
  const tested = testedClusterOf(clusterOf(2), { n2: { slurmOnNode: { runsSlurmd: true, runsJob: true } } });
  t.deepEqual(plan(["batch*|idle", "batch*|down*"], NOTICED, tested), ["batch: n1", "n2 barred fault"]);
});

test("each partition that is needed gets one request", (t) => {
  const lines = ["gpu|idle all|idle", "fat|idle all|idle", "batch*|idle all|idle"];
  t.deepEqual(plan(lines), ["batch: n3", "all: n1,n2"]);
  t.deepEqual(plan(lines, { ...NAMED, partition: "gpu" }), ["gpu: n1", "n2 barred fault", "n3 barred fault"]);
});

test("a default partition that is down or too small is passed over", (t) => {
  const lines = Array(3).fill("debug*|idle batch|idle");
  const planned = (debug) => plan(lines, NOTICED, undefined, `partition\tdebug\t${debug}\tNO\n`);
  t.deepEqual(["up\t1-infinite", "up\t1-3", "up\t1-2", "down\t1-infinite"].flatMap(planned), [
    "debug: n1,n2,n3",
    "debug: n1,n2,n3",
    "batch: n1,n2,n3",
    "batch: n1,n2,n3",
  ]);
});

test("a busy node is not waited for where Slurm would share it", (t) =>
  t.deepEqual(
    plan(["batch*|idle", "batch*|mixed"], NAMED, undefined, "partition\tbatch\tup\t1-infinite\tFORCE:4\n"),
    ["batch: n1", "n2 barred"],
  ));

test("with a reservation, only its nodes are asked for", (t) =>
  t.deepEqual(
    plan(["batch*|idle", "batch*|maint"], { ...NAMED, reservation: "works" }, undefined, "reserved\tn2\n"),
    ["batch: n2", "n1 barred"],
  ));

test("a node that does not answer is no fault if Slurm has powered it down", (t) => {
  const { cluster, reachable } = testedClusterOf(clusterOf(3));
  const tested = { cluster, reachable: reachable.slice(0, 1), unreachable: reachable.slice(1) };
  t.deepEqual(plan(["batch*|idle", "batch*|idle~", "batch*|idle"], NOTICED, tested), [
    "batch: n1",
    "n2 barred",
  ]);
});

test("squeue's time is read in each of its forms", (t) =>
  t.deepEqual(["left 14:30", "left 1:00:00", "left 1-00:01:00", "left UNLIMITED"].map(minutesLeft), [
    14.5,
    60,
    1441,
    undefined,
  ]));

test("srun gets only a PMI that it has", (t) => {
  const withPmix = slurmPmi.parse(
    "MPI plugin types are...\n\tnone\n\tpmi2\n\tpmix\nlibrary\t/usr/lib64/libpmi2.so.0\n",
  );
  const without = slurmPmi.parse("srun: MPI types are...\nsrun: none\nsrun: pmi2\n");
  t.like(pmiFor(STACKS.openmpi, withPmix), { ofSrun: { SLURM_MPI_TYPE: "pmix" } });
  t.like(pmiFor(STACKS.intel, withPmix), { ofRanks: { I_MPI_PMI_LIBRARY: "/usr/lib64/libpmi2.so.0" } });
  t.like(pmiFor(STACKS.mpich, without), { ofSrun: { SLURM_MPI_TYPE: "pmi2" } });
  t.deepEqual([pmiFor(STACKS.openmpi, without), pmiFor(STACKS.intel, without)], [undefined, undefined]);
});
