import { readFile } from "node:fs/promises";
import { uptime } from "node:os";
import test from "ava";
import { loadInventory } from "../../../src/inventory/load.js";
import { createConnector } from "../../../src/transport/connector.js";
import { gainAccess } from "../../../src/verify/index.js";
import { judgeMpi } from "../../../src/verify/mpi/checks.js";
import { runStacks } from "../../../src/verify/mpi/run-stacks.js";
import { Sessions, testedCluster } from "../../../src/verify/nodes/tested-cluster.js";
import { nodeOf, onHosts, statuses } from "../../support/cli.js";
import { until } from "../../support/hosts-connect.js";
import { startHosts } from "../../support/hosts.js";
import { asAlice } from "../../support/mpi-hosts.js";
import { configureSlurm, NODE_STATES, startJob } from "../../support/slurm.js";
import { INSTALL_TOOLS, leftovers, softRoce } from "../../support/verify-hosts.js";

const FENCE = new URL("../../fixtures/lab/fence.c", import.meta.url);

// Debian's slurmctld on h1, and its slurmd on h2 and h3, which Slurm calls c2 and c3. The adapter is a stand-in.
let hosts;
const slurm = async (script) => (await hosts.nodes[0].exec(script)).stdout.trim();
const states = async () => (await slurm(NODE_STATES)).replaceAll("*", "").split("\n");
const IDLE = ["c2 idle none", "c3 idle none"];
const untilIdle = () => until(async () => (await slurm(NODE_STATES)) === IDLE.join("\n"), 200);

test.before(async () => {
  hosts = await startHosts(3, { setup: (host) => softRoce(host) + INSTALL_TOOLS });
  const [head, ...workers] = hosts.nodes.map(({ name, address }) => ({
    name: name.replace("h", "c"),
    host: name,
    address,
  }));
  for (const [index, node] of hosts.nodes.entries()) {
    await node.exec(`set -e; ${configureSlurm(head, workers)}
      install -d -o munge /run/munge
      exec </dev/null >/run/daemons.log 2>&1
      runuser -u munge -- munged --force
      ulimit -l ${64 * (index + 1)}
      ${index === 0 ? "slurmctld" : "slurmd"}`);
  }
});
test.after.always(() => hosts?.stop());

test.beforeEach(async () => {
  await slurm(
    "scancel -u alice; for node in c2 c3; do scontrol update NodeName=$node State=RESUME || true; done",
  );
  await Promise.all(hosts.nodes.map((node) => node.exec("rm -rf /srv/* /var/lib/provision")));
  await untilIdle();
});

/** A disruptive change that notes how Slurm saw the node at that moment, and fails where /srv/broken exists. */
function withChange(settings = {}) {
  const script = `[ ! -e /srv/broken ]; { ${NODE_STATES}; squeue -h -o 'job on %N'; } >/srv/seen`;
  const change = {
    kind: "task",
    id: "reload",
    summary: "reload",
    check: "[ -e /srv/seen ]",
    steps: [{ script }],
    effects: [{ kind: "driver-reload" }],
  };
  return onHosts(hosts, { slurm: settings }, [change]);
}
const CHANGE = ["--only", "custom", "--yes"];
const seenOn = async (index) => (await hosts.nodes[index].exec("cat /srv/seen", { check: false })).stdout;

async function runningJob(node) {
  const job = await slurm(startJob("alice", node));
  await until(async () => (await slurm(`squeue -h -j ${job} -o %T`)) === "RUNNING", 120);
  return job;
}

test.serial(
  "a change drains each node, waits for its job and resumes it, also after an interruption",
  async (t) => {
    const job = await runningJob("c2");
    const cluster = await withChange();
    const waiting = new RegExp(`h2: waiting for Slurm's jobs: ${job}`);
    const killed = cluster.start("apply", ...CHANGE);
    await killed.says(waiting);
    killed.child.kill("SIGKILL");
    t.regex((await states())[0], /^c2 draining provision: disruptive change by /);

    const run = cluster.start("apply", ...CHANGE);
    await run.says(waiting);
    t.is(await seenOn(1), "");
    await slurm(`scancel ${job}`);
    const result = await run.ended;
    t.deepEqual(statuses(result), { h1: "unchanged", h2: "changed", h3: "changed" }, result.stdout);
    t.regex(await seenOn(1), /^c2 drained provision: .*\nc3 idle none\n$/);
    t.regex(await seenOn(2), /^c2 idle\*? none\nc3 drained provision: .*\n$/);
    t.deepEqual(await states(), IDLE);
  },
);

test.serial("a node that fails stays drained with the reason, until a later run mends it", async (t) => {
  await hosts.nodes[1].exec("touch /srv/broken");
  // Slurm shows a node that is under maintenance in words of its own.
  await slurm(
    "scontrol create reservation Reservation=works StartTime=now Duration=60 Users=root Flags=maint Nodes=c2",
  );
  t.teardown(() => slurm("scontrol delete Reservation=works"));
  const cluster = await withChange();
  t.deepEqual(statuses(await cluster.apply(...CHANGE)), { h1: "changed", h2: "failed", h3: "skipped" });
  const [failed, neverApplied] = await states();
  t.regex(failed, /^c2 drained\$? provision: 'reload' failed/);
  t.is(neverApplied, "c3 idle none");

  await hosts.nodes[1].exec("rm /srv/broken");
  t.is((await cluster.apply(...CHANGE)).status, 0);
  t.deepEqual(await states(), ["c2 maint none", "c3 idle none"]);
});

test.serial(
  "a node that someone else drained is changed and not resumed, also without Slurm's commands on it",
  async (t) => {
    await slurm("scontrol update NodeName=c2 State=DRAIN Reason='bad DIMM'");
    await hosts.nodes[2].exec("chmod -x /usr/bin/scontrol");
    t.teardown(() => hosts.nodes[2].exec("chmod +x /usr/bin/scontrol"));
    const result = await (await withChange()).apply(...CHANGE);
    t.deepEqual(statuses(result), { h1: "changed", h2: "changed", h3: "changed" }, result.stdout);
    t.regex(nodeOf(result, "h2").warnings.join(), /drained \(bad DIMM\).* not resumed/);
    t.regex(await seenOn(2), /c3 drained provision: /);
    t.deepEqual(await states(), ["c2 drained bad DIMM", "c3 idle none"]);
  },
);

test.serial("a job that outlasts the wait leaves its node unchanged and in service", async (t) => {
  const job = await runningJob("c2");
  const result = await (await withChange({ drain_timeout: 1 })).apply(...CHANGE, "--limit", "h2");
  t.regex(nodeOf(result, "h2").errors[0].message, new RegExp(`not changed: .* jobs ${job}$`));
  t.is(await seenOn(1), "");
  t.is((await states())[0], "c2 allocated none");
});

function withFabric(settings = {}) {
  const nodes = hosts.nodes.map(({ name, address }) => [
    name,
    { slots: name === "h1" ? 0 : 2, hcas: [{ fabric: "rdma", netdev: "eth0", address }] },
  ]);
  return onHosts(hosts, {
    ...(settings && { slurm: settings }),
    fabrics: { rdma: { type: "soft-roce", subnet: "198.18.0.0/15" } },
    mpi: [{ stack: "openmpi", env: { UCX_TLS: "tcp,self,sm", UCX_NET_DEVICES: "eth0" } }],
    nodes: Object.fromEntries(nodes),
  });
}

const lines = ({ checks }, id) =>
  checks
    .filter((check) => check.id === id)
    .map(({ status, nodes, summary }) => `${status} ${nodes.toSorted()}: ${summary}`);

test.serial(
  "verify takes an allocation in the reservation, reads slurmd's limit in it, and gives it back",
  async (t) => {
    await slurm(
      "scontrol create reservation Reservation=ours StartTime=now Duration=60 Users=alice Nodes=ALL",
    );
    t.teardown(() => slurm("scontrol delete Reservation=ours"));
    const { json } = await (
      await withFabric({ account: "ops", partition: "batch", reservation: "ours" })
    ).verify();
    const [, job] = /^pass h2,h3: job (\d+) of alice/.exec(lines(json, "slurm.allocation").join()) ?? [];
    t.regex(await slurm(`scontrol show job ${job}`), /Account=ops.*Partition=batch.*Reservation=ours/s);
    t.deepEqual(lines(json, "user.memlock"), [
      "fail h2: alice may lock 128 KiB of memory in a Slurm job, expected unlimited",
      "fail h3: alice may lock 192 KiB of memory in a Slurm job, expected unlimited",
    ]);
    t.deepEqual(lines(json, "user.ssh"), []);
    t.regex(lines(json, "rdma.bandwidth").join(), /^pass h1,h2,h3/);
    await until(async () => (await slurm("squeue -h")) === "", 60);
    t.deepEqual((await Promise.all(hosts.nodes.map(leftovers))).flat(), []);
  },
);

test.serial("verify sends nothing to nodes that it could not get", async (t) => {
  await runningJob("c3");
  const { json, status } = await (await withFabric({ queue_timeout: 1 })).verify();
  t.is(status, 1);
  t.regex(lines(json, "slurm.allocation").join(), /^fail h2,h3: salloc as alice failed/);
  t.regex(
    lines(json, "rdma.bandwidth").join("\n"),
    /^warn h1: .*\nskip h2,h3: the node is not in our allocation/,
  );

  const partly = await (await withFabric({ partition: "small" })).verify();
  t.regex(
    lines(partly.json, "slurm.allocation").join("\n"),
    /^pass h2: .*\nskip h3: the node is in batch\*, and not in partition small$/,
  );
  t.regex(lines(partly.json, "rdma.bandwidth").join("\n"), /^pass h1,h2: .*\nskip h3: /);
});

const verifyNoticing = async (...flags) => (await (await withFabric(null)).verify(...flags)).json;

test.serial("nodes that no one partition can hold get an allocation in each", async (t) => {
  await slurm("scontrol update PartitionName=batch MaxNodes=1; scontrol create PartitionName=rest Nodes=c3");
  t.teardown(() =>
    slurm("scontrol update PartitionName=batch MaxNodes=UNLIMITED; scontrol delete PartitionName=rest"),
  );
  const json = await verifyNoticing();
  t.regex(lines(json, "slurm.allocation").join("\n"), /^pass h2: job \d+ .*\npass h3: job \d+ [^\n]*$/);
  t.regex(lines(json, "rdma.bandwidth").join(), /^pass h1,h2,h3/);
  await until(async () => (await slurm("squeue -h")) === "", 60);
});

test.serial("a reserved node is left alone, until its reservation is named", async (t) => {
  await slurm("scontrol create reservation Reservation=one StartTime=now Duration=60 Users=alice Nodes=c3");
  t.teardown(() => slurm("scontrol delete Reservation=one"));
  await until(async () => /c3 reserved/.test(await slurm(NODE_STATES)), 60);
  t.regex(
    lines(await verifyNoticing(), "slurm.allocation").join("\n"),
    /^pass h2: .*\nskip h3: the node is in a reservation/,
  );
  await until(async () => (await slurm("squeue -h")) === "", 60);
  t.regex(
    lines(await verifyNoticing("--salloc=--reservation=one"), "slurm.allocation").join("\n"),
    /^pass h3: .*\nskip h2: the node is not in reservation one$/,
  );
  await until(async () => (await slurm("squeue -h")) === "", 60);
});

test.serial("a partition that shares its nodes gives us none that is busy", async (t) => {
  await slurm("scontrol update PartitionName=batch OverSubscribe=FORCE");
  t.teardown(() => slurm("scontrol update PartitionName=batch OverSubscribe=NO"));
  await runningJob("c3");
  const { json } = await (await withFabric()).verify();
  t.regex(
    lines(json, "slurm.allocation").join("\n"),
    /^pass h2: .*\nskip h3: .*partition batch would let ours run beside it$/,
  );
});

test.serial("a killed verify gives its nodes back", async (t) => {
  await hosts.nodes[1].exec("touch /run/rdma-silent");
  t.teardown(() => hosts.nodes[1].exec("rm /run/rdma-silent"));
  const run = (await withFabric()).start("verify");
  await run.says(/RDMA between pairs/);
  t.regex(await slurm("squeue -h -o '%j %T'"), /^provision-verify-\w+ RUNNING$/);
  run.child.kill("SIGKILL");
  await untilIdle();
});

// These hosts may not lock enough memory for verify to go on to MPI, so the rung is run by itself.
test.serial(
  "srun runs the job with no ssh between the nodes, and the module gives ranks their node's settings",
  async (t) => {
    const commands = await withFabric();
    const applied = await commands.apply("--only", "modules");
    t.is(applied.status, 0, applied.stdout);
    t.regex(
      await asAlice(
        hosts.nodes[1],
        "module load mpi/openmpi; srun --mpi=none -w c3 printenv UCX_IB_GID_INDEX </dev/null",
      ),
      /^1$/m,
    );
    for (const node of hosts.nodes.slice(1))
      await node.exec("mpicc.openmpi -x c - -o /srv/fence", { input: await readFile(FENCE, "utf8") });
    const fenced = await asAlice(
      hosts.nodes[1],
      "module load mpi/openmpi; srun -N 2 -n 2 /srv/fence </dev/null",
    );
    t.regex(fenced, /rank 1 was held/);

    const { cluster } = await loadInventory(commands.path);
    const connector = createConnector({
      acceptNew: false,
      askSecret: () => Promise.reject(new Error("no secrets")),
    });
    const sessions = new Sessions(connector);
    t.teardown(() => sessions.close());
    const met = testedCluster(
      cluster,
      await Promise.all(cluster.nodes.map((node) => sessions.open(cluster, node))),
    );
    const options = { onProgress() {}, seconds: 300 };
    const { tested, allocation: held } = await gainAccess(met, sessions, options);
    const allocation = { ...held, tasks: held.tasks.map((task) => ({ ...task, memlock: "unlimited" })) };
    const checks = [];
    for await (const job of runStacks(tested, { logins: [], links: [], allocation }, sessions, options))
      checks.push(...judgeMpi(tested, job));
    t.regex(
      lines({ checks }, "mpi.job").join("\n"),
      /^pass h2,h3: openmpi: 4 ranks on 2 nodes[^\n]*$/,
      JSON.stringify(checks, null, 1),
    );
    t.regex(lines({ checks }, "mpi.transport").join(), /^fail h2/);
  },
);

test.serial("the health check drains a node whose errors grow, and leaves an admin's reason", async (t) => {
  const nodes = { h2: { hcas: [{ fabric: "rdma", netdev: "eth0", address: hosts.nodes[1].address }] } };
  const cluster = await onHosts(hosts, {
    fabrics: { rdma: { type: "soft-roce", subnet: "198.18.0.0/15" } },
    nodes,
  });
  t.like((await cluster.apply("--only", "health-check")).json, { ok: true, changed: 2 });
  const counters = "/sys/class/infiniband/rxe0/ports/1/counters";
  const checkAt = async (errors, program) => {
    const script = `mkdir -p ${counters}; echo ${errors} >${counters}/symbol_error; SLURMD_NODENAME=c2 /etc/provision/${program}`;
    return hosts.nodes[1].exec(script, { check: false });
  };
  // The stand-in has no device file, so the check always fails.
  const noFile = "rxe0:1: programs have no device file for it";
  t.like(await checkAt(500, "health-check"), { status: 1, stdout: `FAILED: ${noFile}\n` });
  t.deepEqual(await states(), IDLE);

  await until(() => uptime() > 300, 320);
  await checkAt(900, "health-check-drain");
  t.is((await states())[0], `c2 drained provision: rxe0:1: symbol_error grew by 400; ${noFile}`);
  await slurm("scontrol update NodeName=c2 State=DRAIN Reason=fan");
  t.like(await checkAt(900, "health-check-drain"), { status: 1, stdout: `FAILED: ${noFile}\n` });
  t.is((await states())[0], "c2 drained fan");
});
