import test from "ava";
import { judgeLinks } from "../../../src/verify/pairs/checks.js";
import { exchangeProblem } from "../../../src/verify/pairs/exchange.js";
import { sweepPairs } from "../../../src/verify/pairs/sweep.js";
import { cardSurvey, expectFaults, rate } from "../../support/verify-cards.js";

/** Sessions on which perftest gets `gbps(node)`, divided by `sharers(clients that run at the same time)`. */
function fabricOf({ gbps = () => 95, microseconds = () => 1.1, sharers = () => 1 }) {
  let sending = 0;
  const answer = (...fields) => ({
    status: 0,
    stdout: Buffer.from(`${fields.join("\0")}\0`),
    stderr: Buffer.alloc(0),
  });
  const turn = () => new Promise(setImmediate);
  const run = async (node, script, { label }) => {
    if (label.startsWith("starting")) return answer("", "listening 18515 2 10", 3);
    if (label.startsWith("ending")) return answer("");
    const ends = [node, /-p 18515 (\w+)/.exec(script)[1]];
    sending++;
    await turn();
    const crowd = sending;
    await turn();
    sending--;
    if (!script.includes("ib_write_bw")) {
      return answer(
        `t_typical[usec]\n 2 5000 1.0 2.0 ${Math.max(...ends.map((end) => microseconds(end, crowd)))}\n`,
        0,
      );
    }
    const mebibytes = (Math.min(...ends.map(gbps)) * 1e9) / 8 / 2 ** 20 / sharers(crowd);
    return mebibytes
      ? answer(`BW average[MB/sec]\n 1048576 6000 0 ${mebibytes}\n`, 0)
      : answer("connected", 124);
  };
  return { of: (node) => ({ run: (script, options) => run(node, script, options) }) };
}

async function sweepOf(cluster, fabric, options) {
  const tested = cardSurvey(cluster);
  const links = await sweepPairs(tested, fabricOf(fabric), () => {}, options);
  return { links, checks: judgeLinks(tested, links) };
}

const sweep = async (count, gbps) => (await sweepOf({ count }, { gbps, sharers: (crowd) => crowd })).checks;
const only = (slow, figure, usual) => (node) => (node === slow ? figure : usual);

test("a node that meets the threshold and is well behind its peers gets a warning, after a test alone", async (t) => {
  const { checks } = await sweepOf(
    { count: 4 },
    { gbps: only("n2", 82, 96), microseconds: only("n3", 3, 1.1) },
  );
  expectFaults(t, checks, "rdma.bandwidth", [
    "warn n2",
    /: RDMA write, well behind the 96 Gb\/s of similar pairs: 82 Gb\/s$/,
  ]);
  expectFaults(t, checks, "rdma.latency", ["warn n3", /well behind the 1.1 µs of similar pairs: 3 µs$/]);
});

test("a slower card is compared with cards of its speed, and not with faster ones", async (t) => {
  const { checks } = await sweepOf(
    { count: 8, n2: { port: rate(56, 4, "FDR") } },
    { gbps: only("n2", 50, 96) },
  );
  expectFaults(t, checks, "rdma.bandwidth", []);
});

test("latency that is high only in a crowd is not blamed", async (t) => {
  const microseconds = (node, crowd) => (node === "n1" && crowd > 1 ? 9 : 1.1);
  for (const fabric of [{}, { expect: { latency_us: 2 } }]) {
    expectFaults(t, (await sweepOf({ count: 6, fabric }, { microseconds })).checks, "rdma.latency", []);
  }
});

test("a large fabric gets a sample that finds a slow node, and the report says what was covered", async (t) => {
  const { checks } = await sweepOf({ count: 50 }, { gbps: only("n17", 40, 95) });
  t.like(checks.at(-1), { id: "rdma.coverage", status: "pass" });
  t.regex(checks.at(-1).summary, /^50 of 50 active ports on fabric ib, in 200 of 1225 pairs/);
  expectFaults(t, checks, "rdma.bandwidth", ["fail n17", /^n17 mlx5_0:1 on .*: 40 Gb\/s$/]);
});

test("with all pairs, a port that works with nobody is given up, and the others are all tested", async (t) => {
  const { checks, links } = await sweepOf({ count: 50 }, { gbps: only("n17", 0, 95) }, { allPairs: true });
  t.is(links.length, 1225);
  t.is(links.filter(({ bandwidth }) => bandwidth.client?.status === "deadline").length, 16);
  t.is(links.filter(({ bandwidth }) => bandwidth.skipped).length, 49 - 16);
  t.regex(checks.find(({ status }) => status === "pass").summary, /95 Gb\/s \(1176 pairs/);
  t.false(checks.some(({ id }) => id === "rdma.coverage"));
});

test("pairs that only share an uplink pass when measured alone", async (t) => {
  expectFaults(t, await sweep(4, () => 95), "rdma.bandwidth", []);
});

test("among more slow pairs than are measured again, a slow node still fails", async (t) => {
  const checks = await sweep(10, (node) => (node === "n7" ? 40 : 95));
  const [failed, ...more] = checks.filter(({ status }) => status === "fail");
  t.deepEqual(more, []);
  t.deepEqual(failed.nodes, ["n7"]);
  t.regex(failed.summary, /: 40 Gb\/s$/);
});

test("among 1,000 nodes whose routes collide, the port at 60 % is named and no other", async (t) => {
  // In a crowd, three pairs in ten share a cable with one or two others.
  let seed = 7;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const sharers = (crowd) => (crowd > 1 && random() < 0.3 ? 2 + Math.round(random()) : 1);
  for (const slow of ["n1", "n412", "n1000"]) {
    const { checks } = await sweepOf({ count: 1000 }, { gbps: only(slow, 57, 95), sharers });
    expectFaults(t, checks, "rdma.bandwidth", [`fail ${slow}`, /: 57 Gb\/s$/]);
    const passed = checks.find(({ id, status }) => id === "rdma.bandwidth" && status === "pass");
    t.regex(passed.summary, /95 Gb\/s .* pairs had .* while others were sending$/);
  }
  expectFaults(t, (await sweepOf({ count: 1000 }, { sharers })).checks, "rdma.bandwidth", []);
});

test("a tool that is bound to CPUs goes by its own name", (t) => {
  const server = { command: "taskset -c 0-7,16-23 ib_write_bw -d mlx5_0", status: 1, output: "" };
  t.is(exchangeProblem({ server }).summary, "the ib_write_bw server ended before it listened");
});
