import test from "ava";
import { summaries } from "../../support/cli.js";
import { openMpiSource } from "../../support/mpi-archives.js";
import {
  asAlice,
  buildProgram,
  OWN_UCX_SETTINGS,
  PLAYBOOKS,
  rankEnvironments,
  startMpiHosts,
} from "../../support/mpi-hosts.js";

const PREFIX = "/opt/provision/openmpi-4.1.4";

test("Open MPI is built from source on one node, copied to the other, and runs a job on both", async (t) => {
  const hosts = await startMpiHosts(2);
  t.teardown(hosts.stop);
  // These only save time.
  const configure = [
    "CFLAGS=-O0",
    "--disable-mpi-fortran",
    "--disable-oshmem",
    "--disable-dependency-tracking",
  ];
  const cli = await hosts.withMpi([
    { stack: "openmpi", version: "4.1.4", source: await openMpiSource(), configure },
  ]);
  const applied = await cli.apply(...PLAYBOOKS);
  t.is(applied.status, 0, applied.stdout);
  t.true(summaries(applied, "h1").includes(`build and install Open MPI 4.1.4 in ${PREFIX}`));
  t.true(summaries(applied, "h2").includes(`install Open MPI 4.1.4 in ${PREFIX}, as built on h1`));
  t.like((await cli.apply(...PLAYBOOKS)).json, { ok: true, changed: 0 });
  t.like(await rankEnvironments(hosts, "mpi/openmpi"), OWN_UCX_SETTINGS);

  const job = await buildProgram(hosts, "mpi/openmpi");
  t.regex(
    await asAlice(hosts.nodes[1], "module load mpi/openmpi; ldd sum"),
    new RegExp(`${PREFIX}/lib/libmpi`),
  );
  // These hosts' cards carry nothing, so UCX has to use TCP.
  t.regex(await job("env UCX_TLS=tcp,self UCX_NET_DEVICES=eth0"), /(ranks: 2\n){2}status 0/);
});
