import test from "ava";
import { minutesFor } from "../../../src/slurm/allocation.js";
import { judgeLoad } from "../../../src/verify/load/checks.js";
import { loadFabrics } from "../../../src/verify/load/gather.js";
import { judgeSoak, soak } from "../../../src/verify/load/soak.js";
import { soundFabrics } from "../../../src/verify/load/streams.js";
import { judgeSpeeds } from "../../../src/verify/mpi/speed.js";
import { namesToCheck } from "../../../src/verify/nodes/names.js";
import { linksBetween } from "../../../src/verify/pairs/links.js";
import { cardSurvey, expectFaults, guidOf } from "../../support/verify-cards.js";

const ALL = "n1,n2,n3,n4";
const silent = () => {};

/** Sessions on which a stream gets `gbps(from, to)`, and fails at 0. `sent` has each as "from to" with its script. */
function fabricOf(gbps) {
  const sent = [];
  const answer = (fields) => ({
    status: 0,
    stdout: Buffer.from(`${fields.join("\0")}\0`),
    stderr: Buffer.alloc(0),
  });
  const run = (node, script, { label }) => {
    const count = script.match(/ib_write_bw -d/g)?.length ?? 8;
    if (label.startsWith("starting"))
      return answer(Array(count).fill(["", "listening 18515 2 10", 3]).flat());
    if (label.startsWith("ending")) return answer(Array(8).fill(""));
    const [, to] = /-p 18515 (\w+)/.exec(script);
    sent.push({ pair: `${node} ${to}`, script });
    const mebibytes = (gbps(node, to) * 1e9) / 8 / 2 ** 20;
    return answer(mebibytes ? [`BW average[MB/sec]\n 65536 6000 0 ${mebibytes}\n`, 0] : ["connected", 124]);
  };
  return { sent, of: (node) => ({ run: async (script, options) => run(node, script, options) }) };
}

/** Four nodes whose pairs reached 95 Gb/s. n1 and n3 are on one switch, and n2 and n4 on another. */
function afterSweep(cluster = {}, bandwidth = { figure: 95 }) {
  const tested = cardSurvey({ count: 4, ...cluster });
  const links = tested.reachable.map((client, at) => ({
    ...linksBetween(client, tested.reachable[(at + 1) % 4])[0].link,
    bandwidth,
    latency: { figure: 1 },
    cm: { skipped: "no address" },
    ping: { skipped: "no address" },
  }));
  const leaves = new Map([1, 2, 3, 4].map((number) => [guidOf(number), `leaf${number % 2}`]));
  return { tested, links, sound: soundFabrics(tested, links, leaves) };
}

async function load(gbps, cluster) {
  const { tested, links, sound } = afterSweep(cluster);
  const sessions = fabricOf(gbps);
  const checks = judgeLoad(tested, links, await loadFabrics(tested, sound, sessions, silent));
  return { checks, sent: sessions.sent };
}

test("bisection traffic crosses between the switches in both directions", async (t) => {
  const { checks, sent } = await load(() => 47.5);
  t.deepEqual(
    sent
      .slice(0, 4)
      .map(({ pair }) => pair)
      .sort(),
    ["n1 n2", "n2 n1", "n3 n4", "n4 n3"],
  );
  t.like(checks[0], { id: "rdma.bisection", status: "pass" });
  t.regex(checks[0].summary, /4 ports at once send 190 Gb\/s .* 50 % of what they reach one by one/);
});

// prettier-ignore
for (const [id, title, gbps, cluster, ...faults] of [
  ["rdma.bisection", "below the inventory's", () => 40, { fabric: { expect: { bisection_gbps: 300 } } }, `fail ${ALL}`, /160 Gb\/s .* expected at least 300/],
  ["rdma.bisection", "a stream that stalls", (from) => (from === "n3" ? 0 : 95), {}, "fail n3,n4", /while all ports were sending/],
  ["rdma.many-to-one", "the senders share the receiver's port", () => 31, {}],
  ["rdma.many-to-one", "a collapse", () => 4, {}, `warn ${ALL}`, /12 Gb\/s to n2.* expected about the 95/],
]) {
  test(`${id}: ${title}`, async (t) => expectFaults(t, (await load(gbps, cluster)).checks, id, faults));
}

test("a partition is tested with its own key, at each port's index", async (t) => {
  const keys = (...pkeys) => ({ port: { pkeys: pkeys.map((pkey, index) => ({ index, pkey })) } });
  const partitions = { storage: { pkey: 16, full: ["n1"], limited: ["n2"] } };
  const fabric = { opensm: { nodes: ["n1"] }, partitions };
  const { checks, sent } = await load(() => 31, {
    fabric,
    n1: keys(0xffff, 0x8010),
    n2: keys(0xffff, 5, 0x10),
  });
  t.is(sent.at(-1).pair, "n2 n1");
  t.regex(sent.at(-1).script, /--pkey_index=2/);
  expectFaults(t, checks, "rdma.partition", []);
});

test("the inventory's bisection figure is not expected of a part of the fabric", async (t) => {
  const { tested, links, sound } = afterSweep({ fabric: { expect: { bisection_gbps: 300 } } });
  const part = [{ ...sound[0], members: sound[0].members.slice(0, 2) }];
  const load = await loadFabrics(
    tested,
    part,
    fabricOf(() => 95),
    silent,
  );
  expectFaults(t, judgeLoad(tested, links, load), "rdma.bisection", []);
});

test("a fabric with a pair that failed is not loaded", (t) =>
  t.deepEqual(afterSweep({}, { server: { status: 1, output: "" } }).sound, []));

async function soaked(gbps, request) {
  const { tested, sound } = afterSweep();
  const sessions = fabricOf(gbps);
  return { checks: judgeSoak(tested, await soak(sound, request, sessions, silent)), sent: sessions.sent };
}

test("a soak changes partners, so that every node sends to every other", async (t) => {
  const { checks, sent } = await soaked(() => 90, { seconds: 30 });
  t.is(new Set(sent.map(({ pair }) => pair)).size, 12);
  t.like(checks, [{ status: "pass" }]);
  t.regex(checks[0].summary, /4 ports sent and received for 30 s/);
});

test("a soak that is stopped gives a verdict on what ran", async (t) => {
  let stop;
  const whileRunning = (given) => ((stop = given), silent);
  const { checks } = await soaked(() => (stop(), 90), { seconds: 3600, whileRunning });
  t.like(checks, [{ status: "warn" }]);
  t.regex(checks[0].summary, /for 10 s; .* stopped before its 3600 s$/);
});

test("a stream that fails once in a soak fails it", async (t) => {
  const { checks } = await soaked((from, to) => (from + to === "n2n3" ? 0 : 90), { seconds: 30 });
  expectFaults(t, checks, "rdma.soak", ["fail n2,n3", /during a soak of 30 s/]);
});

test("MPI is slow on the node that is slow with both its neighbours", (t) => {
  const { tested, links } = afterSweep();
  const ring = links.map(({ client: { node: from }, server: { node: to } }) => ({
    from,
    to,
    bandwidthGbps: from === "n3" || to === "n3" ? 9 : 88,
  }));
  const checks = judgeSpeeds(ring, tested.reachable, links).map((one) => ({ id: "mpi.speed", ...one }));
  expectFaults(t, checks, "mpi.speed", ["warn n3", /MPI reaches 9 Gb\/s, and perftest 95/]);
});

test("an allocation lasts as long as the sweep and the soak", (t) => {
  const tested = cardSurvey({ count: 200 });
  t.true(minutesFor(tested, { allPairs: true }) - minutesFor(tested, {}) > (190 * 3) / 60);
  t.true(minutesFor(tested, { soak: { seconds: 3600 } }) - minutesFor(tested, {}) > 60);
});

test("on 1,000 nodes all names are looked up, with far fewer than a million lookups", (t) => {
  const nodes = Array.from({ length: 1000 }, (_, at) => ({
    name: `n${at}`,
    hcas: [{ name: `n${at}-ib`, address: `10.0.${at >> 8}.${at & 255}`, partitions: [] }],
  }));
  const cluster = { nodes };
  const lookups = nodes.flatMap((node) => namesToCheck({ cluster, node }));
  t.is(new Set(lookups.map(({ name }) => name)).size, 1000);
  t.true(lookups.length < 25_000, String(lookups.length));
});
