import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "ava";
import { judgeBaseline } from "../../../src/verify/baseline/compare.js";
import { baselineOf, baselineText, loadBaseline } from "../../../src/verify/baseline/file.js";
import { measurementsOf } from "../../../src/verify/baseline/measurements.js";
import { linksBetween } from "../../../src/verify/pairs/links.js";
import { cardSurvey, expectFaults, guidOf } from "../../support/verify-cards.js";

const ALL = "n1,n2,n3";
const GUIDS = { n1: 1, n2: 2, n3: 3, other: 9, a: 50, b: 51 };
const CABLES = {
  n1: "n1:1 a:1",
  n2: "n2:1 a:2",
  n3: "n3:1 b:1",
  other: "other:1 b:2",
  up1: "a:7 b:7",
  up2: "a:8 b:8",
};

/** A cable is its two ends and perhaps its lanes, or null when it has no link. */
function measure({ cables = {}, gbps = () => 95, ...cluster } = {}) {
  const lines = Object.values({ ...CABLES, ...cables }).flatMap((cable) => {
    const [one, other, lanes = "4X"] = cable?.split(" ") ?? [];
    const ends = cable ? [one, other].map((end) => end.split(":")) : [];
    return ends.map(([name, port], at) => {
      const [peer, peerPort] = ends[1 - at];
      return `${guidOf(GUIDS[name])} "${name}" 1 ${port}[  ] ==( ${lanes} 25.78125 Gbps Active/  LinkUp)==>  ${guidOf(GUIDS[peer])} 2 ${peerPort}[  ] "${peer}" ( )`;
    });
  });
  const tested = cardSurvey(cluster);
  const links = tested.reachable.map((client, at) => {
    const server = tested.reachable[(at + 1) % 3];
    const figure = Math.min(gbps(client.name), gbps(server.name));
    return { ...linksBetween(client, server)[0].link, bandwidth: { figure }, latency: { figure: 1.1 } };
  });
  const fabrics = [{ fabric: "ib", links: { node: "n1", run: { status: 0, output: lines.join("\n") } } }];
  return { tested, measurements: measurementsOf(tested, { links, fabrics, mpi: [] }) };
}

const BASELINE = baselineOf("test", true, measure().measurements);

// prettier-ignore
for (const [id, title, now, ...faults] of [
  ["cables", "nothing has changed", {}],
  ["cables", "a new cable", { cables: { up3: "a:9 b:9" } }],
  ["cables", "a lost uplink", { cables: { up2: null } }, `fail ${ALL}`, /"b" \w+ port 8 ↔ "a" \w+ port 8 has no link/],
  ["cables", "a lost host cable", { cables: { n2: null } }, "fail n2", /n2 mlx5_0:1 ↔ "a" \w+ port 2 has no link/],
  ["cables", "someone else's machine is off", { cables: { other: null } }, `warn ${ALL}`, /"other".* has no link/],
  ["cables", "a slower uplink", { cables: { up1: "a:7 b:7 2X" } }, `fail ${ALL}`, /carries 50 Gb\/s of data, expected 100/],
  ["cables", "a moved cable", { cables: { n2: "n2:1 b:3" } }, "warn n2", /n2 mlx5_0:1 leads to "b" \w+ port 3, expected "a" \w+ port 2/],
  ["ports", "within what a card repeats", { gbps: () => 91 }],
  ["ports", "slower after new firmware", { gbps: (node) => (node === "n3" ? 80 : 95), n3: { device: { firmware: "16.36.1" } } }, "warn n3", /80 Gb\/s at best, expected about 95 .*firmware went from 16.35.3006 to 16.36.1/],
  ["ports", "a narrower slot", { n1: { pci: { width: 8 } } }, "fail n1", /x8, expected 8 GT\/s x16/],
]) {
  test(`baseline.${id}: ${title}`, (t) => {
    const { tested, measurements } = measure(now);
    expectFaults(t, judgeBaseline(tested, BASELINE, measurements, []), `baseline.${id}`, faults);
  });
}

test("a port whose cable has failed already is not called slower as well", (t) => {
  const { tested, measurements } = measure({ gbps: (node) => (node === "n3" ? 30 : 95) });
  const noisy = [{ id: "rdma.errors", status: "fail", nodes: ["n3"] }];
  expectFaults(t, judgeBaseline(tested, BASELINE, measurements, noisy), "baseline.ports", []);
});

test("a bandwidth that the CPU held far below the port's rate is not compared, and the check says so", (t) => {
  const baseline = baselineOf("test", true, measure({ gbps: () => 10 }).measurements);
  const { tested, measurements } = measure({ gbps: (node) => (node === "n3" ? 4 : 10) });
  const ports = judgeBaseline(tested, baseline, measurements, []).filter(({ id }) => id === "baseline.ports");
  t.deepEqual(
    ports.map(({ status }) => status),
    ["pass"],
  );
  t.regex(ports[0].summary, /is not compared/);
});

test("a port of the baseline that is gone fails, and a baseline that was not accepted warns", (t) => {
  const { tested, measurements } = measure();
  const judge = (changes) =>
    judgeBaseline(tested, { ...BASELINE, ...changes }, measurements, []).filter(
      ({ status }) => status !== "pass",
    );
  const ports = [...BASELINE.ports, { ...BASELINE.ports[1], name: "n2-second" }];
  expectFaults(t, judge({ ports }), "baseline.ports", ["fail n2", /has 1 port, expected 2/]);
  expectFaults(t, judge({ accepted: false }), "baseline.ports", [`warn ${ALL}`, /was not accepted/]);
});

async function load(t, text) {
  const folder = await mkdtemp(join(tmpdir(), "provision-baseline-"));
  t.teardown(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, "saved.json"), text);
  return loadBaseline(join(folder, "saved.json"));
}

test("a baseline has one cable on each line, and loads whole, also as Windows saves it", async (t) => {
  const text = baselineText(BASELINE);
  t.is(text.split("\n").filter((line) => line.includes('"ends"')).length, 6);
  for (const saved of [text, `\ufeff${text.replaceAll("\n", "\r\n")}`])
    t.deepEqual(await load(t, saved), JSON.parse(JSON.stringify(BASELINE)));
});

for (const [title, text, message] of [
  ["is cut off", baselineText(BASELINE).slice(0, 200), /^cannot read the baseline /],
  ["is verify's JSON", '{"ok":true,"checks":[]}', /is not a baseline: the file must have required property/],
  ["is from a later release", '{"version":2}', /has version 2, and this release reads version 1/],
]) {
  test(`a file that ${title} is refused`, (t) => t.throwsAsync(load(t, text), { message }));
}
