import test from "ava";
import { judgeFabrics, queryFabrics } from "../../../src/verify/fabric/index.js";
import { cardSurvey, expectFaults, guidOf } from "../../support/verify-cards.js";

const run = (output, status = 0) => ({ command: "tool", status, output });
const NOT_RUN = { skipped: "why" };
const judge = (tested, seen) =>
  judgeFabrics(tested, [{ fabric: "ib", managers: NOT_RUN, links: NOT_RUN, ...seen }]);
const ALL = "n1,n2,n3";

const sminfo = (state) => (number) =>
  run(
    `sminfo: sm lid ${number} sm guid ${guidOf(number).replace("0x000", "0x")}, activity count 9 priority 15 state ${state} SMINFO_\n`,
  );
const [standby, master] = [sminfo(2), sminfo(3)];
const SILENCE = run("sminfo: iberror: failed: query\n", 255);
const managed = (...nodes) => ({ opensm: { nodes } });

// prettier-ignore
for (const [title, fabric, [first, ...others], ...faults] of [
  ["as in the inventory", managed("n1", "n2"), [master(1), standby(2)]],
  ["anywhere, when the inventory does not say", {}, [master(9), standby(2)]],
  ["none", {}, [SILENCE], `fail ${ALL}`, /no master subnet manager answers, expected one; active ports/],
  ["two masters", {}, [master(1), master(9)], `fail ${ALL}`, /2 subnet managers are master \(n1 .*, port 0x0002c90300000009 /],
  ["a standby has ended", managed("n1", "n2"), [master(1), SILENCE], "fail n2", /no manager answers on n2/],
  ["the standby has taken over", managed("n1", "n2"), [master(2)], "fail n1", /the master is n2/],
  ["the wrong order", managed("n1", "n2"), [master(2), standby(1)], `warn ${ALL}`, /the master is n2 .*, expected n1/],
  ["a switch has taken over", managed("n1"), [master(9), standby(1)], `fail ${ALL}`, /is master, expected only n1/],
  ["a standby too many", managed("n1"), [master(1), standby(3)], "warn n3", /is standby, expected only n1/],
  ["external", { opensm: "external" }, [master(9)]],
  ["external, yet on a node", { opensm: "external" }, [master(2)], "fail n2", /expected only an external one/],
  ["no access", {}, [run("ibwarn: [7] mad_rpc_open_port: can't open UMAD port (mlx5_0:1)", 255)], `skip ${ALL}`, /cannot open the port/],
]) {
  test(`ib.manager: ${title}`, (t) => {
    const managers = { node: "n1", run: first, known: run(""), others };
    expectFaults(t, judge(cardSurvey({ fabric }), { managers }), "ib.manager", faults);
  });
}

test("ib.manager: managers on nodes that are not under test are counted", (t) => {
  const whole = cardSurvey({ count: 4, fabric: managed("n1", "n2") });
  const tested = { ...whole, reachable: whole.reachable.slice(2) };
  const verdicts = (...others) =>
    judge(tested, { managers: { node: "n3", run: master(1), known: run(""), others } });
  expectFaults(t, verdicts(standby(2)), "ib.manager", []);
  expectFaults(t, verdicts(), "ib.manager", ["warn n3,n4", /1 manager answered .*, expected 2 \(n1, n2\)/]);
});

test("ib.manager: a master that fell back on another routing engine warns", (t) => {
  const managers = { node: "n1", run: master(1), known: run(""), others: [] };
  const verdicts = (routedBy) => {
    const facts = { "subnet-managers": { processes: [{ pid: 9, guid: guidOf(1), routedBy }], written: {} } };
    const fabric = { opensm: { nodes: ["n1"], routing: "ftree,updn" } };
    return judge(cardSurvey({ fabric, n1: { facts } }), { managers });
  };
  expectFaults(t, verdicts("updn"), "ib.manager", ["warn n1", /routed the fabric with updn, expected ftree/]);
  for (const engine of ["ftree", undefined]) expectFaults(t, verdicts(engine), "ib.manager", []);
});

const EDR = "4X      25.78125 Gbps Active/  LinkUp";
const QDR = "4X          10.0 Gbps Active/  LinkUp";

/** Two switches with two cables between them. n1 and n2 are on the first, n3 and someone else's machine on the second. */
function linkInfo({ spare = "Down/ Polling", remark = "", ...links }) {
  const [a, b] = [(port) => [guidOf(50), "leaf a", port], (port) => [guidOf(51), "leaf b", port]];
  const host = (number) => [guidOf(number), `host "${number}" HCA-1`, 1];
  const cables = {
    n1: [host(1), a(1)],
    n2: [host(2), a(2)],
    n3: [host(3), b(1)],
    other: [host(9), b(2)],
    up1: [a(7), b(7)],
    up2: [a(8), b(8)],
  };
  const near = ([guid, name, port]) => `${guid} "${name.padStart(30)}"      1    ${port}[  ]`;
  const lines = Object.entries(cables).flatMap(([key, ends]) =>
    (links[key] === null ? [] : [ends, ends.toReversed()]).map(
      ([from, [guid, name, port]]) =>
        `${near(from)} ==( ${links[key] ?? EDR})==>  ${guid}      2    ${port}[  ] "${name}" ( ${links[key] ? remark : ""})`,
    ),
  );
  return [...lines, `${near(a(9))} ==(                ${spare})==>             [  ] "" ( )`].join("\n");
}

// prettier-ignore
for (const [title, fabric, links, ...faults] of [
  ["healthy", { rate: "EDR" }, {}],
  ["a narrow cable between switches", {}, { up2: EDR.replace("4X", "1X") }, `fail ${ALL}`, /"leaf b" \w+ port 8 ↔ "leaf a" \w+ port 8: 25 Gb\/s \(1X EDR\)/],
  ["FDR10", { rate: "EDR" }, { n2: "4X  10.0 Gbps (FDR10) Active/  LinkUp" }, "fail n2", /n2 mlx5_0:1 ↔ "leaf a" \w+ port 2: 40 Gb\/s \(4X FDR10\), expected 100/],
  ["someone else's slow machine", { rate: "EDR" }, { other: "4X 2.5 Gbps Active/  LinkUp" }, `warn ${ALL}`, /host "9" HCA-1.*4X SDR/],
  ["one of two fast cables at the hosts' rate", { rate: "EDR" }, { up1: "4X 53.125 Gbps Active/  LinkUp", up2: "2X 53.125 Gbps Active/  LinkUp" }, `fail ${ALL}`, /2X HDR\), expected 200 .* like the cables beside it/],
  ["the same, accepted", { rate: "EDR", switch_rate: "HDR100" }, { up1: "4X 53.125 Gbps Active/  LinkUp", up2: "2X 53.125 Gbps Active/  LinkUp" }],
  ["all cables between switches below what their ends support", {}, { up1: QDR, up2: QDR, remark: "Could be 25.78125 Gbps" }, `fail ${ALL}`, /4X QDR\), expected 100 .* which both ends support/],
  ["switches of an older generation", { rate: "EDR" }, { up1: QDR, up2: QDR }, `warn ${ALL}`, /4X QDR\), expected 100/],
  ["a link that the manager left out", {}, { up1: EDR.replace("Active", "Initialize") }, `warn ${ALL}`, /Initialize, expected Active/],
  ["a link that does not train", {}, { spare: "Down/PortConfigurationTraining" }, `warn ${ALL}`, /port 9: PortConfigurationTraining/],
  ["a port on some other fabric", {}, { n3: null }, "warn n3", /not to the switches that n1 is on/],
]) {
  test(`ib.links: ${title}`, (t) => {
    const checks = judge(cardSurvey({ fabric }), { links: { node: "n1", run: run(linkInfo(links)) } });
    expectFaults(t, checks, "ib.links", faults);
  });
}

test("ib.uplinks: a switch's own adapter for SHARP does not make it a leaf", (t) => {
  const box = (number) => [guidOf(number), `switch ${number}`];
  const sharp = (number) => [guidOf(number + 20), "Mellanox Technologies Aggregation Node"];
  // Two leaves with one uplink each, three spines that are cabled to each other too, and four ports on every switch.
  const cables = [
    ...[
      [1, 50],
      [2, 51],
    ].map(([host, leaf]) => [[guidOf(host), "host"], 1, box(leaf), 1]),
    ...[
      [50, 2, 52, 1],
      [51, 2, 53, 1],
      [52, 2, 53, 2],
      [52, 3, 54, 1],
      [53, 3, 54, 2],
    ].map(([a, from, b, to]) => [box(a), from, box(b), to]),
    ...[50, 51, 52, 53, 54].map((number) => [sharp(number), 1, box(number), 4]),
  ];
  const line = ([guid, name], port, [peer, peerName], peerPort) =>
    `${guid} "${name}" 1 ${port}[  ] ==( ${EDR})==>  ${peer} 2 ${peerPort}[  ] "${peerName}" ( )`;
  const free = [50, 51, 54].map(
    (number) => `${guidOf(number)} "switch ${number}" 1 3[  ] ==( Down/ Polling)==>   [  ] "" ( )`,
  );
  const output = [
    ...cables.flatMap(([a, from, b, to]) => [line(a, from, b, to), line(b, to, a, from)]),
    ...free,
  ];
  const checks = judge(cardSurvey({ count: 2 }), { links: { node: "n1", run: run(output.join("\n")) } });
  t.regex(checks.find(({ id }) => id === "ib.uplinks").summary, /: 2 leaf switches, none with fewer/);
});

const summary = (counts) =>
  [
    "-I- Discovering ... 4 nodes (1 Switches & 3 CA-s) discovered.",
    "Summary\n-I- Stage                     Warnings   Errors     Comment   ",
    ...["Discovery", "Lids Check", "Port Counters", "Speed / Width checks"].map(
      (stage) => `-I- ${stage.padEnd(26)}${counts[stage] ?? "0          0         "}`,
    ),
  ].join("\n");

// prettier-ignore
for (const [title, report, ...faults] of [
  ["clean", run(summary({}))],
  ["errors, with exit status 0", run(summary({ "Lids Check": "0          2" })), `fail ${ALL}`, /2 errors in Lids Check/],
  ["old counters", run(summary({ "Port Counters": "0  7", Discovery: "1  0" })), `warn ${ALL}`, /1 warning in Discovery, 7 errors in Port Counters/],
  ["no table", run("-I- Discovering", "deadline"), `skip ${ALL}`, /did not end in time/],
  ["the old program", run("Loading IBDIAGNET from: /usr/lib/ibdiagnet1.5.7\n-E- Illegal argument", 1), `skip ${ALL}`, /ibutils 1/],
]) {
  test(`ib.ibdiagnet: ${title}`, (t) =>
    expectFaults(t, judge(cardSurvey(), { ibdiagnet: { node: "n1", run: report } }), "ib.ibdiagnet", faults));
}

test("without the diagnostics their checks are skipped, and ibdiagnet is not missed", async (t) => {
  const tested = cardSurvey();
  const checks = judgeFabrics(tested, await queryFabrics(tested, {}, () => {}));
  t.deepEqual(
    checks.map(({ id, status }) => `${id} ${status}`),
    ["ib.manager skip", "ib.links skip"],
  );
});
