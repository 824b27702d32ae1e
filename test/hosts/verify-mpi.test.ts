import test from "ava";
import { judgeMpi } from "../../src/verify/mpi/checks.js";
import { runJob } from "../../src/verify/mpi/job.js";
import { planJob } from "../../src/verify/mpi/plan.js";
import { Workspace } from "../../src/verify/mpi/workspace.js";
import { Sessions, testedCluster } from "../../src/verify/nodes/tested-cluster.js";
import { until } from "../support/hosts-connect.js";
import { leftovers, startCluster, TCP_MODULE } from "../support/verify-hosts.js";

// The real Open MPI, over TCP between real sshd hosts.
let hosts;
test.before(async () => (hosts = await startCluster(3)));
test.after.always(() => hosts?.stop());

const MODULE = "/usr/share/modules/modulefiles/mpi/openmpi";
const ALICE = { uid: 2001, gid: 2001 };

const onAll = (script, options) => Promise.all(hosts.nodes.map((node) => node.exec(script, options)));
const allLeftovers = async () => (await Promise.all(hosts.nodes.map(leftovers))).flat();

async function setModule(t, text) {
  await onAll(`cat >${MODULE}`, { input: text });
  t.teardown(() => onAll(`cat >${MODULE}`, { input: TCP_MODULE }));
}

async function run({ count = 3, seconds = undefined } = {}) {
  const { cluster, connector } = hosts;
  const sessions = new Sessions(connector);
  try {
    const nodes = await Promise.all(
      cluster.nodes.slice(0, count).map((node) => sessions.open(cluster, node)),
    );
    const tested = testedCluster(cluster, nodes);
    const plan = planJob(tested, { logins: [], links: [] }, "openmpi");
    const result = await runJob(plan.launch, tested, sessions, { onProgress() {}, seconds });
    const [job, transport] = judgeMpi(tested, { ...plan, result });
    return { result, job, transport };
  } finally {
    await sessions.close();
  }
}

test.serial("a job that completes over UCX's TCP passes as a job and fails as a transport", async (t) => {
  const { job, transport } = await run();
  t.like(job, { id: "mpi.job", status: "pass" });
  t.regex(job.summary, /6 ranks on 3 nodes, every byte right; [\d.]+ µs, [\d.]+ Gb\/s/);
  t.like(transport, { id: "mpi.transport", status: "fail", nodes: ["h1", "h2", "h3"] });
  t.regex(transport.summary, /grew by 0 % of the payload.*used TCP \(tcp\/eth0/);
  t.deepEqual(await allLeftovers(), []);
});

test.serial(
  "Debian's defaults fail as a transport; the user has csh, /tmp is noexec, and one node is left out",
  async (t) => {
    await setModule(t, "#%Module\n");
    await onAll("usermod -s /usr/bin/tcsh alice; mount -o remount,noexec /tmp; mount -o remount,noexec /run");
    t.teardown(() =>
      onAll("usermod -s /bin/bash alice; mount -o remount,exec /tmp; mount -o remount,exec /run"),
    );
    const { job, transport } = await run({ count: 2 });
    t.regex(job.summary, /4 ranks on 2 nodes, every byte right/);
    t.is(transport.status, "fail");
    t.regex(transport.summary, /used TCP \(pml ob1 with btl tcp\)/);
    t.deepEqual(await allLeftovers(), []);
  },
);

test.serial("a module that does not load is told apart from a job that fails", async (t) => {
  await setModule(t, "#%Module\nerror broken\n");
  const { result, job, transport } = await run();
  t.is(result.stage, "setup");
  t.like(job, { status: "fail", nodes: ["h1"] });
  t.regex(job.output, /broken/);
  t.is(transport.status, "skip");
});

test.serial("a launch that hangs is ended on every node, and other processes of the user stay", async (t) => {
  // The daemon stops before it can call back, so only our tag can find it.
  await onAll(`printf '#!/bin/bash\\nkill -STOP $$' >/usr/local/bin/stuck; chmod +x /usr/local/bin/stuck`);
  await setModule(t, `${TCP_MODULE}setenv OMPI_MCA_orte_launch_agent /usr/local/bin/stuck\n`);
  const { stdout: bystander } = await hosts.nodes[1].exec(
    "setpriv --reuid=alice tail -f /dev/null &>/dev/null & echo $!",
  );
  const { job } = await run({ seconds: 3 });
  const left = await allLeftovers();
  await hosts.nodes[1].exec(`kill ${bystander}`);
  t.regex(job.summary, /hung and was ended after 3 s, before any rank started/);
  t.deepEqual(
    left.map((line) => line.split(/ +/).at(-1)),
    ["tail"],
  );
});

test.serial("a wrong byte fails the job", async (t) => {
  const flip = `#include <mpi.h>
    int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
      if (count > 5000000) ((char *)data)[count - 1] ^= 1;
      return PMPI_Isend(data, count, type, to, tag, comm, request);
    }`;
  await onAll("mpicc -shared -fPIC -x c - -o /usr/local/lib/flip.so", { input: flip });
  await setModule(t, "#%Module\nsetenv OMPI_MCA_mca_base_env_list LD_PRELOAD=/usr/local/lib/flip.so\n");
  const { job } = await run({ count: 2 });
  t.is(job.status, "fail");
  t.regex(job.summary, /received a wrong byte from rank \d, at offset 5592404 of 5592405/);
});

test.serial("a session folder that Open MPI cannot use fails the job, as it fails the user's", async (t) => {
  const stale = "/tmp/ompi.h2.2001";
  await hosts.nodes[1].exec(`install -d -m 700 ${stale}`);
  t.teardown(() => hosts.nodes[1].exec(`rmdir ${stale}`));
  t.like((await run()).job, { status: "fail" });
  t.deepEqual(await allLeftovers(), []);
});

test.serial("a node clears up by itself when the controller is gone", async (t) => {
  const [node] = hosts.nodes;
  const workspace = new Workspace("/var/tmp", []);
  t.teardown(() => node.exec(workspace.clearScript()));
  await node.exec(`PROVISION_VERIFY=${workspace.tag} setpriv --reuid=alice tail -f /dev/null &>/dev/null &`);
  const session = await hosts.connector.connect(hosts.cluster.nodes[0]);
  const script = `${workspace.openScript(ALICE, { program: Buffer.from("x") }, 1)}\nls ${workspace.folder}`;
  const { stdout } = await session.run(script, { label: "opening", seconds: 10 });
  await session.close();
  t.is(stdout.toString(), "job\nprogram\n");
  await until(async () => (await leftovers(node)).length === 0);
});
