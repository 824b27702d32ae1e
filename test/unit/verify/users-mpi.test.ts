import { execFileSync } from "node:child_process";
import test from "ava";
import { ucxNodeVariables } from "../../../src/mpi/ucx.js";
import { judgePrefixes } from "../../../src/verify/fabric/prefixes.js";
import { throughInstallation, withPrograms } from "../../../src/verify/mpi/access.js";
import { mpiModulesIn } from "../../../src/verify/mpi/users-mpi.js";
import { clusterOf } from "../../support/verify-evidence.js";

test("modules of MPI are told from those that only use it, and defaults come first", (t) => {
  const listing = `/opt/modulefiles:
compiler/2024
hdf5-mpi/1.14
mpi4py/3.1
mpi/mpich-x86_64
openmpi4/
openmpi4/4.1.5(default)
openmpi4/4.1.6
hpcx/2.18 <aL>`;
  t.deepEqual(mpiModulesIn(listing), ["openmpi4/4.1.5", "hpcx/2.18", "openmpi4/4.1.6", "mpi/mpich-x86_64"]);
});

test("HPC-X in a prefix gets its places and libraries, on the other nodes too", (t) => {
  const installation = {
    prefix: "/opt/hpcx",
    programFolder: "/opt/hpcx/ompi/bin",
    suffix: "",
    libraryFolders: ["/opt/hpcx/ompi/lib", "/opt/hpcx/ucx/lib"],
    build: [],
  };
  const access = throughInstallation("hpcx", installation, "/bin/bash");
  const script = `${access.setup.join("; ")}; echo $OPAL_PREFIX $LD_LIBRARY_PATH`;
  t.is(
    execFileSync("bash", ["-c", script], {
      encoding: "utf8",
      env: { PATH: process.env.PATH, LD_LIBRARY_PATH: "/own" },
    }),
    "/opt/hpcx/ompi /opt/hpcx/ompi/lib:/opt/hpcx/ucx/lib:/own\n",
  );
  t.true(access.variables.includes("OPAL_PREFIX=/opt/hpcx/ompi"));
  t.deepEqual(withPrograms(access, ["env", "mpirun", "-n"]), ["env", "/opt/hpcx/ompi/bin/mpirun", "-n"]);
});

test("Debian's second MPI is called by its suffix", (t) => {
  const access = throughInstallation(
    "mpich",
    { prefix: "/usr", programFolder: "/usr/bin", suffix: ".mpich" },
    "/bin/bash",
  );
  t.deepEqual([access.setup, withPrograms(access, ["mpicc"])], [[], ["/usr/bin/mpicc.mpich"]]);
});

test("routed rails reach as far as their fabric's subnet, and no further", (t) => {
  const variablesOf = (routed) => {
    const fabrics = Object.fromEntries(
      [1, 2].map((n) => [`r${n}`, { type: "roce", subnet: `10.${n}.0.0/16`, routed }]),
    );
    const hcas = [1, 2].map((n) => ({ fabric: `r${n}`, device: `mlx5_${n}`, address: `10.${n}.0.1` }));
    const cluster = clusterOf(1, { fabrics, nodes: { n1: { hcas } } });
    return ucxNodeVariables({ cluster, node: cluster.nodes[0] }, []);
  };
  t.like(variablesOf(true), { UCX_IB_ROCE_LOCAL_SUBNET: "y", UCX_IB_ROCE_SUBNET_PREFIX_LEN: "16" });
  t.like(variablesOf(false), { UCX_IB_ROCE_LOCAL_SUBNET: "y", UCX_IB_ROCE_SUBNET_PREFIX_LEN: undefined });
});

test("one subnet prefix under two masters warns, unless our module keeps MPI off one fabric", (t) => {
  const warnings = ({ prefix = "fe80:0000:0000:0000", master = "0x2", withoutMpi, neverApplied }) => {
    const port = (name, gid, hca) => ({ hca, fabric: { name }, rail: { port: { gids: [{ gid }] } } });
    const ports = [port("ib", "fe80:0000:0000:0000:1", {}), port("storage", `${prefix}:2`, { withoutMpi })];
    const masters = new Map([
      ["ib", "0x1"],
      ["storage", master],
    ]);
    return judgePrefixes({ reachable: [{ name: "n1", ports, facts: { neverApplied } }] }, masters).length;
  };
  const cases = [
    {},
    { prefix: "fe80:0000:0000:0001" },
    { master: "0x1" },
    { withoutMpi: true },
    { withoutMpi: true, neverApplied: true },
  ];
  t.deepEqual(cases.map(warnings), [1, 0, 0, 0, 1]);
});
