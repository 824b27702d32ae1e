import test from "ava";
import { caseOf, LINK, measured, table, touching } from "../../support/doctor-cases.js";
import { fatTree, SPARE_GUID } from "../../support/infiniband-cases.js";
import { rate } from "../../support/verify-cards.js";
import { outline } from "../../support/verify-evidence.js";

const ALL = "n1,n2,n3";
const UNPLUGGED = { port: { state: "DOWN", physicalState: "Polling" } };
const INIT = { port: { state: "INIT" } };
const OFF = { failure: { message: "no route to host" } };
const NOT_JOINED = { parent: { carrier: false }, child: { carrier: false } };
const DATAGRAM = { mode: "datagram", mtu: 2044 };
const UNDECLARED = { mode: undefined, mtu: undefined };
const RETRIES = { errors: { "hw_counters/packet_seq_err": 31, "hw_counters/local_ack_timeout_err": 2 } };
const DAMAGE = { errors: { ...RETRIES.errors, "counters/symbol_error": 42, "counters/port_rcv_errors": 42 } };
const both = (frame) => ({ parent: frame, child: frame });

/** Without a manager, paths cannot be looked up. perftest needs none. */
const NO_PATHS = {
  managers: [],
  link: () => ({ ping: LINK.dead.ping, ...LINK.noCm }),
  childPing: () => LINK.dead,
  apart: () => true,
};
const STOPPED = { all: { opensm: false } };
const ASTRAY = { spare: true, opensm: SPARE_GUID };
/** Retransmissions slow RDMA down, and a ping of 32 packets can be unlucky. */
const NOISY = {
  link: touching("n3", { ping: LINK.narrow.ping, bandwidth: measured(2) }),
  childPing: touching("n3", LINK.narrow),
};
const limitedPair = (from, to) => from !== "n1" && to !== "n1";

// prettier-ignore
const ROWS = [
  ["healthy, with old errors on a switch", {}],
  ["all managers stopped, and the ports still active", { ...NO_PATHS, ...STOPPED }, `fabric.no-manager ${ALL}`],
  ["all managers stopped, and one port retrained", { ...NO_PATHS, ...STOPPED, n3: INIT }, `fabric.no-manager ${ALL}`],
  ["all managers stopped, and all ports retrained", { ...NO_PATHS, all: { ...INIT, opensm: false } }, `fabric.no-manager ${ALL}`],
  ["the only manager on a card with no cable", { ...NO_PATHS, ...STOPPED, n1: ASTRAY, n3: INIT }, "fabric.manager-port n1", /bound to mlx5_1:1 .*Polling.*expected mlx5_0:1/],
  ["both managers on cards with no cable", { ...NO_PATHS, n1: ASTRAY, n2: ASTRAY }, "fabric.manager-port n1,n2"],
  ["the master on a card with no cable", { managers: ["n2"], n1: ASTRAY }, "fabric.manager-port n1", /the standby has taken over/],
  ["the master stopped", { managers: ["n2"], n1: { opensm: false } }, "fabric.managers n1", /the standby has taken over/],

  ["a pulled cable", { n3: UNPLUGGED }, "link.down n3"],
  ["a pulled cable beside a card that never had one", { n3: { ...UNPLUGGED, spare: true } }, "link.down n3"],
  ["the standby's cable pulled", { managers: ["n1"], n2: UNPLUGGED }, "link.down n2"],
  ["the master's cable pulled", { managers: ["n2"], n1: UNPLUGGED }, "link.down n1", /the standby has taken over, so the master is n2/],
  ["the master's cable pulled a moment ago", { ...NO_PATHS, n1: UNPLUGGED }, "link.down n1", /the standby n2 should take over/],
  ["the master's cable pulled, and the standby stopped", { ...NO_PATHS, n1: UNPLUGGED, n2: { opensm: false } }, "link.down n1", "fabric.no-manager n2,n3"],
  ["the master's node off", { managers: ["n2"], n1: OFF }, "node.unreachable n1", /the standby has taken over/],

  ["1X SDR", { n3: { port: rate(2.5, 1, "SDR"), ...NOT_JOINED }, link: touching("n3", { bandwidth: measured(1.9) }) }, "link.slow n3", /broadcast group/, /leaf2/],
  ["4X SDR, below the inventory's bandwidth", { fabric: { expect: { bandwidth_gbps: 25 } }, n3: { port: rate(10, 4, "SDR") }, link: touching("n3", { bandwidth: measured(7.6) }) }, "link.slow n3"],
  ["4X SDR, with no rate in the inventory", { fabric: { rate: undefined }, n3: { port: rate(10, 4, "SDR") } }, "link.slow n3", /"error"/],
  ["4X SDR, and a node without RDMA", { n3: { port: rate(10, 4, "SDR") }, link: touching("n3", LINK.noRdma) }, "link.slow n3", "verbs.node n3"],

  ["a noisy host cable", { ...NOISY, all: RETRIES, n3: DAMAGE, switchErrors: { "leaf2:1": 7 } }, "link.errors n3", /symbol_error \+42/, /PortRcvErrors \+7/],
  ["a noisy cable between switches", { ...NOISY, all: RETRIES, switchErrors: { "leaf2:7": 30, "spine1:2": 25 } }, `fabric.noisy-cable ${ALL}`, /spine1.* port 2 ↔ .*leaf2.* port 7: SymbolErrorCounter \+55/],

  ["a node outside the partition", { n3: { keys: [0xffff], child: { carrier: false } } }, "fabric.partition n3", /is no member of storage/],
  ["a node that has just left the partition", { n3: { keys: [0xffff] }, childPing: touching("n3", LINK.dead) }, "fabric.partition n3"],
  ["the full member made limited", { n1: { keys: [0xffff, 1] }, childPing: () => LINK.dead }, "fabric.limited-members n1"],
  ["two limited members of the default partition", { n2: { keys: [0x7fff, 1], ...RETRIES }, n3: { keys: [0x7fff, 1] }, apart: limitedPair, link: (from, to) => limitedPair(from, to) && { ...LINK.dead, ...LINK.noRdma } }, "fabric.limited-members n2,n3"],

  ["a missing child interface", { n2: { child: null } }, "address.child n2", /ib0.8001 of partition storage does not exist/, /--only ipoib/],
  ["the full member's child interface missing", { n1: { child: null } }, "address.child n1"],
  ["a child interface without its address", { n2: { child: { addresses: [] } } }, "address.child n2", /has no address, expected 198.51.100.2/],
  ["a child interface with another MTU", { n2: { child: { mtu: 1500 } } }, "address.child n2", /MTU 1500, expected 65520/],
  ["a partition that drops pings", { childPing: touching("n3", LINK.dead) }, "address.child-path n1,n3"],

  ["one node connected, against the inventory", { fabric: DATAGRAM, all: both(DATAGRAM), n2: both({}) }, "address.mode n2"],
  ["only one node connected, as the inventory says", { all: both(DATAGRAM), n2: both({}) }, "address.mode n1,n3"],
  ["one node connected, and the inventory silent", { fabric: UNDECLARED, all: both(DATAGRAM), n2: both({}) }, "address.mode n2", /"warning"/],
  ["mixed MTUs", { n3: both({ mtu: 1500 }) }, "address.mtu n3"],
  ["mixed MTUs, and the inventory silent", { fabric: UNDECLARED, n3: both({ mtu: 1500 }) }, "address.mtu n3", /"warning"/],
];
table(
  test,
  ROWS.map(([title, trouble, ...expected]) => [title, fatTree(trouble), ...expected]),
);

test("every member is pinged, and never one limited member by another", (t) => {
  const { evidence, checks } = caseOf(fatTree());
  t.deepEqual(
    evidence.childPaths.map(({ from, to }) => `${from.node} ${to.node}`),
    ["n2 n1", "n3 n1"],
  );
  t.deepEqual(
    checks.filter(({ id, status }) => status !== "pass" && id !== "rdma.pcie"),
    [],
  );
  const withoutFull = caseOf(fatTree({ n1: { child: null } }));
  t.deepEqual(withoutFull.evidence.childPaths, []);
  t.deepEqual(outline(withoutFull.checks, "ip.child"), ["fail n1", "pass n2,n3"]);
});

test("verify says that the standby has taken over, and does not ask for a wider run", (t) => {
  for (const n1 of [UNPLUGGED, OFF]) {
    const [check, ...more] = caseOf(fatTree({ managers: ["n2"], n1 })).checks.filter(
      ({ id }) => id === "ib.manager",
    );
    t.regex(
      check.summary,
      /n1 (has no link|cannot be reached) .* the standby has taken over, so the master is n2/,
    );
    t.notRegex(check.fix, /Verify/);
    t.deepEqual(more, []);
  }
});

test("a port that waits for a manager gets no warning about its cable", (t) => {
  const { checks } = caseOf(fatTree({ ...NO_PATHS, ...STOPPED, n3: INIT }));
  t.deepEqual(outline(checks, "ib.links"), [`pass ${ALL}`]);
});
