import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "ava";
import { mpi } from "../../../playbooks/mpi.js";
import { EMPTY_JOURNAL } from "../../../src/engine/journal/format.js";
import { probeScript } from "../../../src/facts/gather.js";
import { installedMpi, RECEIPT, receiptOf } from "../../../src/mpi/installed.js";
import { DEBIAN, outline, ROCKY } from "../../support/adapter-facts.js";
import { ORIGIN, planned, summariesOf, playbookResult } from "../engine/support.js";
import { card, FILE, intentsOf, mpiCluster } from "../mpi/support.js";

const FRESH = {
  system: DEBIAN,
  installedMpi: [{ occupied: false }],
  driverStack: { packages: {} },
  mpiPackages: { installed: {}, candidates: {} },
  rdmaForDapl: [],
  mounts: [],
  mpiBuilds: {},
};
const plan = (entry, facts, options, more) =>
  intentsOf(mpi, mpiCluster([entry], more), { ...FRESH, ...facts }, options);

const withDriver = (vendor) => ({ driverStack: { vendor, packages: {} } });
const ubuntu = (release) => ({ distribution: "ubuntu", like: ["debian"], release });
const MLNX = { stack: "mlnx-ofed", version: "24.10-1.1.4.0" };
const BY_HAND = withDriver("MLNX_OFED_LINUX-24.10-1.1.4.0");
const BUILT = { stack: "openmpi", version: "5", source: FILE };
const having = (...names) => ({
  mpiPackages: { installed: Object.fromEntries(names.map((name) => [name, "1-1"])), candidates: {} },
});
const RHELS_OPENMPI = having("openmpi", "openmpi-devel", "ucx", "ucx-ib", "ucx-rdmacm", "ucx-cma");
const mpichAt = (key, mpich) => ({
  system: ubuntu("24.04"),
  mpiPackages: { installed: {}, candidates: {}, [key]: { mpich } },
});

for (const [title, entry, facts, more, expected] of [
  [
    "Ubuntu 24.04's MPICH",
    { stack: "mpich" },
    mpichAt("candidates", "4.2.0-5build3"),
    {},
    /^refusal: .*4.2.0-5build3.*source/,
  ],
  ["that MPICH, installed", { stack: "mpich" }, mpichAt("installed", "4.2.0-5build3"), {}, /^refusal/],
  ["that MPICH, before apt has lists", { stack: "mpich" }, { system: ubuntu("24.04") }, {}, /^refusal/],
  ["its mended package", { stack: "mpich" }, mpichAt("installed", "4.2.0-5.1"), {}, /^mpich /],
  [
    "a build where there is no UCX",
    BUILT,
    { system: ubuntu("20.04") },
    {},
    /^refusal: ubuntu 20.04 has no .*UCX/,
  ],
  [
    "a build on the site's UCX",
    BUILT,
    { system: ubuntu("20.04"), ...having("ucx-utils", "libucx-dev") },
    {},
    /^tar /,
  ],
  ["a build on the vendor's UCX", BUILT, { system: ubuntu("20.04") }, { driver: MLNX }, /^tar (?!.*ucx)/],
  [
    "RHEL's Open MPI on a driver that is not ours",
    { stack: "openmpi" },
    { system: ROCKY, ...BY_HAND },
    {},
    /^refusal: .*Name the driver/,
  ],
  [
    "the same under manage",
    { stack: "openmpi" },
    { system: ROCKY, ...BY_HAND },
    { driver: MLNX, manage: { driver: false } },
    /^refusal/,
  ],
  [
    "RHEL's Open MPI that is in place",
    { stack: "openmpi" },
    { system: ROCKY, ...BY_HAND, ...RHELS_OPENMPI },
    {},
    /^openmpi /,
  ],
  [
    "RHEL's Open MPI before a switch",
    { stack: "openmpi" },
    { system: ROCKY, ...RHELS_OPENMPI },
    { driver: MLNX },
    /^tar gcc\nwarning: .*replaces/,
  ],
  [
    "a vendor's driver that is never installed",
    { stack: "openmpi" },
    { system: ROCKY },
    { driver: MLNX, manage: { driver: false } },
    /^openmpi /,
  ],
  [
    "Debian's Open MPI beside the vendor's UCX",
    { stack: "openmpi" },
    { ...BY_HAND, ...having("ucx") },
    {},
    /^refusal/,
  ],
  [
    "a build without the vendor's headers",
    BUILT,
    { system: ROCKY, ...BY_HAND },
    {},
    /^refusal: .*rdma-core-devel/,
  ],
]) {
  test(`judges ${title}`, (t) => {
    const lines = plan(entry, facts, {}, more).map(
      ({ kind, names, message, fix }) => names?.join(" ") ?? `${kind}: ${message}. ${fix}`,
    );
    t.regex(lines.join("\n"), expected);
  });
}

test("the distribution's packages, where they are built for RDMA", (t) => {
  const cases = [
    ["openmpi", DEBIAN, "openmpi-bin"],
    ["openmpi", ubuntu("22.04"), "openmpi-bin"],
    ["openmpi", ubuntu("20.04"), "refusal"],
    ["openmpi", ROCKY, "openmpi"],
    ["openmpi", { distribution: "centos", like: ["rhel"], release: "7" }, "refusal"],
    ["mpich", DEBIAN, "mpich"],
    ["mpich", ROCKY, "refusal"],
  ];
  for (const [stack, system, first] of cases) {
    const [intent] = plan({ stack }, { system });
    t.is(intent.names?.[0] ?? intent.kind, first, `${stack} on ${system.distribution} ${system.release}`);
  }
});

test("a build uses the UCX of a vendor's driver, and else the distribution's", (t) => {
  const entry = { stack: "openmpi", version: "5", source: FILE };
  t.true(plan(entry)[0].names.includes("libucx-dev"));
  t.false(
    plan(entry, { ...BY_HAND, ...having("libibverbs-dev", "librdmacm-dev") })[0].names.some((name) =>
      /ucx/.test(name),
    ),
  );
});

test("RHEL's UCX gets its mlx5 transports once they are a package of their own", (t) => {
  const added = (installed) =>
    outline(
      plan({ stack: "openmpi" }, { system: ROCKY, mpiPackages: { installed, candidates: {} } }).filter(
        ({ kind }) => kind === "task",
      ),
    );
  t.deepEqual(added({ ucx: "1.18.1-1" }), ["task: install ucx-ib-mlx5"]);
  t.deepEqual(added({ ucx: "1.17.0-2" }), []);
  t.deepEqual(added({ ucx: "1.18.1-1", "ucx-ib-mlx5": "1.18.1-1" }), []);
});

test("a prefix on a file server has one writer among the nodes of the run", (t) => {
  const mounts = [{ source: "nas:/sw", point: "/opt", type: "nfs4", options: [] }];
  const peerFacts = (name) => ({ mounts: name === "n3" ? [] : mounts });
  const work = (index, target) =>
    outline(
      plan({ stack: "mpich", version: "4", archive: FILE }, {}, { index, peerFacts, target }).filter(
        ({ kind }) => kind === "task",
      ),
    );
  const install = ["task: install MPICH 4 in /opt/provision/mpich-4"];
  t.deepEqual(
    [work(0), work(1), work(2)],
    [install, ["task: wait for MPICH 4, which n1 installs in /opt/provision/mpich-4"], install],
  );
  t.deepEqual(
    work(1, (name) => name !== "n1"),
    install,
  );
});

test("HPC-X that was built for another driver gets a warning", (t) => {
  const cases = [
    ["MLNX_OFED_LINUX-4.7-1.0.0.1", "MLNX_OFED_LINUX-4.9-7.1.0.0", true],
    ["MLNX_OFED_LINUX-4.7-1.0.0.1", "MLNX_OFED_LINUX-4.7-3.2.9.0", false],
    ["MLNX_OFED_LINUX-5", "MLNX_OFED_LINUX-5.8-1.1.2.1", false],
    ["doca_ofed", undefined, true],
    ["inbox", "OFED-internal-24.10-1.1.4", true],
    ["inbox", undefined, false],
  ];
  const warns = (builtFor, facts, more) => {
    const archive = { ...FILE, path: `/hpcx-v2.6.0-gcc-${builtFor}-ubuntu18.04-x86_64.tbz` };
    return plan({ stack: "hpcx", version: "2.6", archive }, facts, {}, more).some(
      ({ kind }) => kind === "warning",
    );
  };
  for (const [builtFor, ofedRelease, expected] of cases)
    t.is(warns(builtFor, withDriver(ofedRelease)), expected, `${builtFor} on ${ofedRelease}`);
  t.false(
    warns("MLNX_OFED_LINUX-4.9-0.1.7.0", {}, { driver: { stack: "mlnx-ofed", version: "4.9-7.1.0.0" } }),
  );
});

test("an old Intel MPI gets a dat.conf entry, with or without IPoIB", (t) => {
  const entry = { stack: "intel", version: "2018.4", archive: FILE };
  const facts = { rdmaForDapl: [card("mlx4_0", { number: 2, netdev: "ib1" })] };
  const line = (more) => plan(entry, facts, {}, more).at(-1).bytes;
  t.is(line(), 'provision-0 u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "ib1 0" ""\n');
  t.regex(line({ nodes: { a: { hcas: [{ fabric: "ib" }] } } }), /libdaploscm.so.2 dapl.2.0 "mlx4_0 2"/);
});

test("a prefix that we filled stays when the inventory adopts it, and goes when it adopts another", (t) => {
  const folder = mkdtempSync(join(tmpdir(), "provision-mpi-"));
  t.teardown(() => rmSync(folder, { recursive: true }));
  const [ours, theirs] = ["ours", "theirs"].map((name) => join(folder, name));
  for (const prefix of [ours, theirs]) {
    mkdirSync(`${prefix}/bin`, { recursive: true });
    writeFileSync(`${prefix}/bin/mpiexec.hydra`, "", { mode: 0o755 });
  }
  const entry = { stack: "mpich", version: "4" };
  for (const method of ["archive", "source"]) {
    const filled = { ...entry, prefix: ours, [method]: FILE };
    writeFileSync(`${ours}/${RECEIPT}`, `${receiptOf(mpiCluster([filled]).mpi[0].origin)}\n`);
    const [install] = planned([playbookResult(plan(filled).filter(({ kind }) => kind === "task"))]).changes;
    const journal = { ...EMPTY_JOURNAL, owned: [{ ...ORIGIN, original: install.difference.earlier }] };
    const adopting = (prefix) => {
      const script = probeScript([installedMpi], { cluster: mpiCluster([{ ...entry, prefix }]), node: {} });
      const seen = installedMpi.parse(execFileSync("bash", ["-c", script], { encoding: "utf8" }));
      return summariesOf(
        planned([playbookResult(plan({ ...entry, prefix }, { installedMpi: seen }))], {}, journal),
      );
    };
    t.deepEqual(adopting(ours), [], method);
    t.deepEqual(adopting(theirs), [`remove MPICH 4 from ${ours}`], method);
  }
});
