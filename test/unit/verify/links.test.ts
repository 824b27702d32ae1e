import test from "ava";
import { isAcceptable } from "../../../src/verify/check.js";
import { planJob } from "../../../src/verify/mpi/plan.js";
import { judgeNodes } from "../../../src/verify/nodes/checks.js";
import { judgeLinks } from "../../../src/verify/pairs/checks.js";
import { exchangeProblem } from "../../../src/verify/pairs/exchange.js";
import { linksBetween } from "../../../src/verify/pairs/links.js";
import { pairRounds } from "../../../src/verify/pairs/schedule.js";
import { bandwidthTest, latencyTest, longBandwidthTest } from "../../../src/verify/pairs/tools.js";
import { clusterOf, factsOf, outline, portOf, testedClusterOf } from "../../support/verify-evidence.js";

const run = (status, output = "") => ({ command: "ib_write_bw -p 18515", status, output });
const measured = (figure) => ({ server: run(0), client: run(0), figure });
const HEALTHY = {
  ping: { bytes: 9000, full: run(0) },
  cm: measured(3),
  bandwidth: measured(0.2),
  latency: measured(330),
};
const NOT_RUN = { bandwidth: { skipped: "why" }, latency: { skipped: "why" } };

/** The matrix of a cluster in which n1's links differ from healthy ones by `changes`. */
function matrix(tested, changes = {}) {
  return [...pairRounds(tested.reachable)]
    .flat()
    .flatMap(([client, server]) => linksBetween(client, server))
    .map(({ link }) => ({
      ...link,
      ...HEALTHY,
      ...([link.client.node, link.server.node].includes("n1") && changes),
    }));
}

function judge(changes, fabric = {}) {
  const tested = testedClusterOf(clusterOf(3, { fabric }));
  const links = matrix(tested, changes);
  const checks = judgeLinks(tested, links);
  const failed = (id) => checks.find((check) => check.id === id && check.status === "fail");
  return { checks, failed, plan: planJob(tested, { logins: [], links }, "openmpi") };
}

test("alike pairs fold into one check, and soft-RoCE has no threshold of its own", (t) => {
  const { checks } = judge({ bandwidth: measured(0.001) });
  t.deepEqual(
    checks.map(({ status }) => status),
    ["pass", "pass", "pass", "pass"],
  );
  t.is(checks[2].summary, "RDMA write: 0.001 to 0.2 Gb/s (3 pairs on fabric rdma)");
});

test("the inventory's thresholds fail slow pairs, which still run the job", (t) => {
  const expect = { bandwidth_gbps: 0.1, latency_us: 400 };
  const { failed, plan } = judge({ bandwidth: measured(0.05), latency: measured(500) }, { expect });
  t.regex(
    failed("rdma.bandwidth").summary,
    /expected at least 0.1 Gb\/s \(the inventory's figure\): 0.05 Gb\/s$/,
  );
  t.regex(failed("rdma.latency").summary, /expected at most 400 µs: 500 µs$/);
  t.is(plan.launch.hosts.length, 3);
  t.is(plan.launch.slowestGbps, 0.05);
});

test("dropped RDMA packets fail a node's pairs, and the job goes on without that node", (t) => {
  const bandwidth = { server: run(0), client: run(1, " Failed status 12: wr_id 0 syndrom 0x0\n") };
  const { checks, failed, plan } = judge({ bandwidth, latency: NOT_RUN.latency });
  t.deepEqual(outline(checks, "rdma.bandwidth"), ["pass n2,n3", "fail n1,n2,n3"]);
  t.regex(failed("rdma.bandwidth").fix, /UDP port 4791/);
  t.deepEqual(
    plan.launch.hosts.map(({ name }) => name),
    ["n2-rdma", "n3-rdma"],
  );
  t.deepEqual(
    plan.leftOut.map(({ node }) => node),
    ["n1"],
  );
});

test("a closed control port is not blamed on RDMA", (t) => {
  const { failed } = judge({ bandwidth: { server: run(0), client: run("deadline") } });
  t.regex(failed("rdma.bandwidth").summary, /TCP control connection to port 18515/);
});

test("a narrow path fails, and filtered ping only warns", (t) => {
  const narrow = judge({ ping: { bytes: 9000, full: run(1), small: run(0) }, ...NOT_RUN });
  t.regex(narrow.failed("ip.path").summary, /those of 9000 bytes do not/);
  t.is(narrow.plan.leftOut.length, 1);
  const filtered = judge({ ping: { bytes: 9000, full: run(1), small: run(1) } });
  t.deepEqual(outline(filtered.checks, "ip.path"), ["pass n2,n3", "warn n1,n2,n3"]);
});

test("a skipped traffic check is not acceptable, and a skipped ping is", (t) => {
  t.false(judge(NOT_RUN).checks.every(isAcceptable));
  t.true(judge({ ping: { skipped: "no ping" } }).checks.every(isAcceptable));
});

test("a missing address or an odd MTU is laid at its own node's door", (t) => {
  const changed = (number, settings) => ({ network: [{ ...factsOf(number).network[0], ...settings }] });
  const tested = testedClusterOf(clusterOf(4), {
    n1: changed(1, { addresses: [] }),
    n2: changed(2, { mtu: 1500 }),
  });
  t.deepEqual(outline(judgeNodes(tested), "ip.address"), ["fail n1", "pass n2,n3,n4"]);
  t.deepEqual(outline(judgeNodes(tested), "ip.mtu"), ["fail n2", "pass n3,n4"]);
  t.deepEqual(outline(judgeLinks(tested, matrix(tested)), "rdma.cm"), ["pass n2,n3,n4", "skip n1"]);
});

test("each end uses its own GID index", (t) => {
  const [planned] = linksBetween(...testedClusterOf(clusterOf(2)).reachable);
  const { client, server } = bandwidthTest(planned, "host");
  t.regex(client.join(" "), /-d rxe0 -i 1 -x 1 /);
  t.regex(server.join(" "), /-d rxe0 -i 1 -x 2 /);
});

test("every InfiniBand port is covered, and ports without an address meet over another network", (t) => {
  const hca = (port) => ({ fabric: "ib", device: "mlx4_0", port });
  const cluster = clusterOf(2, {
    fabrics: { ib: { type: "infiniband" } },
    nodes: { n1: { hcas: [hca(1), hca(2)] }, n2: { address: "10.0.0.2", hcas: [hca(2)] } },
  });
  const rdma = [{ name: "mlx4_0", ports: [portOf(1), portOf(2)] }];
  const planned = linksBetween(...testedClusterOf(cluster, { n1: { rdma }, n2: { rdma } }).reachable);
  t.deepEqual(
    planned.map(({ link, detour }) =>
      [link.client.port, link.server.port, link.server.address, detour].join(),
    ),
    ["1,2,,10.0.0.2", "2,2,,10.0.0.2"],
  );
});

test("the amount of traffic follows what was measured, and not the port's rate", (t) => {
  const cluster = clusterOf(2, {
    fabrics: { ib: { type: "infiniband" } },
    nodes: { "n[1-2]": { hcas: [{ fabric: "ib" }] } },
  });
  const rdma = [{ name: "mlx4_0", ports: [portOf(1, { rateGbps: 40 })] }];
  const [planned] = linksBetween(...testedClusterOf(cluster, { n1: { rdma }, n2: { rdma } }).reachable);
  const after = (peak, average) =>
    longBandwidthTest(
      planned,
      "n2",
      ` #bytes #iterations BW peak[MB/sec] BW average[MB/sec]\n 65536 64 ${peak} ${average} 0.1`,
    );
  t.regex(bandwidthTest(planned, "n2").client.join(" "), /-s 65536 -n 64 -t 16 -u 17$/);
  t.is(after(40, 15), undefined);
  t.regex(after(3200, 90).client.join(" "), /-s 65536 -q 4 -n 6400 -N /);
  t.regex(latencyTest(planned, "n2", 0.12).client.join(" "), /-n 50 /);
  t.regex(latencyTest(planned, "n2", 97).client.join(" "), /-n 1000 /);
});

test("the advice on a dead InfiniBand path is about InfiniBand", (t) => {
  const { fix } = exchangeProblem({ server: run(0), client: run(1, "Failed status 12") }, "infiniband");
  t.regex(fix, /subnet manager/);
  t.notRegex(fix, /UDP|RoCE/);
});
