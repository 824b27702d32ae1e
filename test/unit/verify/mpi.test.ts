import test from "ava";
import { judgeMpi } from "../../../src/verify/mpi/checks.js";
import { planJob } from "../../../src/verify/mpi/plan.js";
import { judgeRails, rdmaTraffic } from "../../../src/verify/mpi/transport.js";
import { clusterOf, factsOf, outline, portOf, testedClusterOf } from "../../support/verify-evidence.js";

const PAYLOAD_PACKETS = 2000;
const NOTHING_BELOW = { logins: [], links: [] };

const marks = (number, names) =>
  names.map((name) => {
    const bytes = PAYLOAD_PACKETS * 4096;
    return `provision-mpi ${name} host=n${number}.example.org/boot${number} rank=${number - 1} sent=${bytes} received=${bytes}`;
  });

const packets = (count) => ({
  "/sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts": String(count),
  "/sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts": String(count),
});

/** Judges a job on two nodes, of which n1 is healthy and n2 is as described. */
function judge({
  lanes = "rc_verbs/rxe0:1",
  after = packets(50 + PAYLOAD_PACKETS),
  reached = ["started", "init", "message", "done"],
  status = 0,
  facts = {},
} = {}) {
  const tested = testedClusterOf(clusterOf(2), { n2: facts });
  const log = (node, text) => `[1.0] [${node}:7 :0] ucp_worker.c:1763 UCX  INFO    ep_cfg[1]: tag(${text})`;
  const output = [
    ...[log("n1", "rc_verbs/rxe0:1"), ...marks(1, ["started", "init", "message", "done"])],
    ...[log("n2", lanes), ...marks(2, reached)],
  ].join("\n");
  const counters = {
    n1: { before: packets(0), after: packets(PAYLOAD_PACKETS) },
    n2: { before: packets(50), after },
  };
  const result = { stage: "run", ranks: 2, seconds: 60, run: { status, output }, counters, untidy: [] };
  return judgeMpi(tested, { ...planJob(tested, NOTHING_BELOW, "openmpi"), result });
}

test("the transport passes when counters and library agree", (t) => {
  const checks = judge();
  t.deepEqual(outline(checks, "mpi.job"), ["pass n1,n2"]);
  t.deepEqual(outline(checks, "mpi.transport"), ["pass n1,n2"]);
  t.regex(checks[1].summary, /counters account for the payload .* the library used rc_verbs\/rxe0:1$/);
});

test("an mlx5 card that UCX drives by plain verbs passes with a note", (t) => {
  const facts = { rdma: [{ ...factsOf(2).rdma[0], pci: { driver: "mlx5_core" } }] };
  const noted = (lanes) => judge({ facts, lanes }).filter(({ summary }) => summary.includes("ucx-ib-mlx5"));
  t.deepEqual(outline(noted("rc_verbs/rxe0:1"), "mpi.transport"), ["pass n2"]);
  t.deepEqual(noted("rc_mlx5/rxe0:1"), []);
});

for (const [title, job, verdict] of [
  ["counters that grew by less than the payload", { after: packets(1500) }, "fail"],
  ["messages over TCP, with a lane of RDMA to spare", { lanes: "tcp/eth0 rc_verbs/rxe0:1" }, "fail"],
  [
    "a spare TCP lane that took much of it",
    { lanes: "rc_verbs/rxe0:1 tcp/eth0", after: packets(1500) },
    "fail",
  ],
  ["a log that names no RDMA lane", { lanes: "sysv/memory" }, "fail"],
  ["counters that cannot be read", { after: {} }, "skip"],
]) {
  test(`one proof is not enough: ${title}`, (t) => {
    t.deepEqual(outline(judge(job), "mpi.transport"), ["pass n1", `${verdict} n2`]);
  });
}

test("a spare TCP lane does not count against a job whose counters account for it", (t) =>
  t.deepEqual(outline(judge({ lanes: "rc_verbs/rxe0:1 tcp/eth0" }), "mpi.transport"), ["pass n1,n2"]));

test("a failed job says how far it got, and where", (t) => {
  const [job, transport] = judge({ reached: ["started"], status: "deadline" });
  t.like(job, {
    status: "fail",
    nodes: ["n2"],
    summary: "openmpi: the job hung and was ended after 60 s, in MPI_Init",
  });
  t.is(transport.status, "skip");
});

test("a job that hangs after its last message is said to hang in MPI_Finalize, and its transport is judged", (t) => {
  const checks = judge({ status: "deadline", lanes: "tcp/eth0" });
  t.regex(checks[0].summary, /hung and was ended after 60 s, in MPI_Finalize$/);
  t.deepEqual(outline(checks, "mpi.transport"), ["pass n1", "fail n2"]);
});

test("a launcher's exit status 0 is not enough when a node ran no rank", (t) => {
  t.deepEqual(outline(judge({ reached: [] }), "mpi.job"), ["fail n2"]);
});

test("without a job user the job is skipped, not run as root", (t) => {
  const tested = testedClusterOf({ ...clusterOf(2), users: [] });
  const checks = judgeMpi(tested, planJob(tested, NOTHING_BELOW, "openmpi"));
  t.deepEqual(outline(checks, "mpi.transport"), ["skip n1,n2"]);
});

function onCard({ linkLayer = "InfiniBand", from = 2n ** 63n + 1n, words, ipBytes = 0 }) {
  const rail = {
    device: { name: "hca", pci: { driver: "mlx5_core" } },
    port: portOf(2, { linkLayer, netdev: "if0" }),
  };
  const reading = (port, netdev) =>
    Object.fromEntries([
      ...["xmit", "rcv"].map((way) => [
        `/sys/class/infiniband/hca/ports/2/counters/port_${way}_data`,
        String(port),
      ]),
      ...["if0", "if0.8001", "other"].flatMap((name) =>
        ["tx", "rx"].map((way) => [`/sys/class/net/${name}/statistics/${way}_bytes`, String(netdev)]),
      ),
    ]);
  const interfaces = [{ name: "if0" }, { name: "if0.8001", parent: "if0" }, { name: "other" }];
  return rdmaTraffic(rail, interfaces, reading(from, 0), reading(from + BigInt(words), ipBytes))?.sent;
}

test("a card's counters are words of 4 bytes, exact at 64 bits, and IPoIB does not count", (t) => {
  t.is(onCard({ words: 25 }), 100);
  t.is(onCard({ words: 25, ipBytes: 30 }), 40);
  t.is(onCard({ words: 25, ipBytes: 100 }), 0);
  t.is(onCard({ words: 25, ipBytes: 100, linkLayer: "Ethernet" }), 100);
  t.is(onCard({ words: -1 }), undefined);
  t.is(onCard({ from: 2n ** 32n - 1n, words: 0 }), undefined);
});

test("a rail that carried almost nothing is idle, unless no other node is on its fabric", (t) => {
  const rail = (name, fabric) => ({
    device: { name, parent: name },
    port: portOf(1),
    fabric: { name: fabric },
    hca: {},
  });
  const host = (name, ...rails) => ({
    name,
    node: { name },
    ports: rails.map((one) => ({ rail: one, fabric: one.fabric, hca: {} })),
    facts: { network: [] },
  });
  const reading = (...counts) =>
    Object.fromEntries(
      counts.flatMap((count, index) =>
        Object.entries(packets(count)).map(([path, value]) => [path.replace("rxe0", `rxe${index}`), value]),
      ),
    );
  const both = [rail("rxe0", "a"), rail("rxe1", "b")];
  const hosts = [host("n1", ...both, rail("rxe2", "storage")), host("n2", ...both)];
  const counters = {
    n1: { before: reading(0, 0, 0), after: reading(900, 700, 0) },
    n2: { before: reading(0, 0), after: reading(1600, 30) },
  };
  t.like(judgeRails({ counters }, hosts), [
    { status: "pass", nodes: ["n1"], summary: "all 2 rails carried the job" },
    {
      status: "warn",
      nodes: ["n2"],
      summary: "rxe1:1 on fabric b stayed idle, with under 10 % of the busiest rail's traffic",
    },
  ]);
});
