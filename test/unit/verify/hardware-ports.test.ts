import test from "ava";
import { rdma } from "../../../src/facts/rdma.js";
import { judgeErrors, readErrorsAfter } from "../../../src/verify/fabric/errors.js";
import { queryFabrics } from "../../../src/verify/fabric/index.js";
import { portRate } from "../../../src/model/rates.js";
import { judgeNodes } from "../../../src/verify/nodes/checks.js";
import { errorCounters } from "../../../src/facts/counters.js";
import { judgeLinks } from "../../../src/verify/pairs/checks.js";
import { linksBetween } from "../../../src/verify/pairs/links.js";
import { CAPTURES, hasCaptures, probeTree } from "../../support/adapter-facts.js";
import { cardSurvey, expectFaults, rate } from "../../support/verify-cards.js";
import { clusterOf, testedClusterOf } from "../../support/verify-evidence.js";

const on = (port) => ({ port });
const keys = (...pkeys) => on({ pkeys: pkeys.map((pkey, index) => ({ index, pkey })) });
const roce = (port) => ({
  fabric: { type: "roce", subnet: "192.0.2.0/24" },
  all: on({ linkLayer: "Ethernet", netdev: "eth1", ...port }),
});
const FDR = { port: rate(56, 4, "FDR"), pci: { width: 8, maxWidth: 8 } };
const STORAGE = {
  opensm: { nodes: ["n1"] },
  partitions: { storage: { pkey: 16, full: ["n1"], limited: ["n2"] } },
};
const NO_DETAILS = { cpus: {}, driverVersions: {}, tools: [] };
const behind = (...links) => {
  const bridges = links.map((link, at) => ({
    address: `0000:0${at}:00.0`,
    speed: 8,
    width: 16,
    maxSpeed: 8,
    maxWidth: 16,
    ...link,
  }));
  return { facts: { adapterDetails: { ...NO_DETAILS, bridges: { mlx5_0: bridges } } } };
};
const bonded = (carrier) => {
  const { fabric, all } = roce();
  const member = (name, more) => ({ name, master: "eth1", up: true, carrier: true, addresses: [], ...more });
  return { fabric, all: { ...all, facts: { network: [member("eth2"), member("eth3", { carrier })] } } };
};
const vendor = { facts: { adapterDetails: { cpus: {}, driverVersions: { mlx5_core: "5.8-3.0.7" } } } };

// prettier-ignore
const FROM_FACTS = {
  "rdma.rate": [
    ["as declared", { fabric: { rate: "EDR" } }],
    ["HDR100 has two lanes", { fabric: { rate: "HDR100" }, all: on(rate(100, 2, "HDR")) }],
    ["a figure stands for QDR too", { fabric: { rate: 40 }, all: on(rate(40, 4, "QDR")) }],
    ["25 Gb/s Ethernet has one lane", roce(rate(25, 1, "EDR"))],
    ["narrow", { fabric: { rate: "HDR" }, all: on(rate(200, 4, "HDR")), n2: on(rate(100, 2, "HDR")) }, "fail n2", /100 Gb\/s \(2X HDR\), expected 200 Gb\/s \(4X HDR\)/],
    ["QDR is not FDR10", { fabric: { rate: "FDR10" }, all: on(rate(40, 4, "QDR")) }, "fail n1,n2,n3", /expected 40 Gb\/s \(4X FDR10\)/],
    ["faster", { fabric: { rate: "FDR" } }, "warn n1,n2,n3", /expected only 56/],
    ["undeclared and slower than the peer", { count: 2, n1: FDR }, "fail n1", /expected 100 .* like the others/],
    ["undeclared, and a card of another make", { n1: { ...FDR, device: { boardId: "MT_1" } } }, "warn n1", /expected 100 .* like the others/],
    ["the HCA's own rate wins", { fabric: { rate: "EDR" }, n1: { ...FDR, hca: { rate: "FDR" } } }],
    ["and is held to", { fabric: { rate: "FDR" }, all: FDR, n1: { hca: { rate: "EDR" } } }, "fail n1", /expected 100/],
    ["undeclared and one lane", { all: on(rate(25, 1, "EDR")) }, "fail n1,n2,n3", /more than one lane/],
    ["a port that is down has no rate", { fabric: { rate: "EDR" }, n1: on({ state: "DOWN", ...rate(10, 4, "SDR") }) }],
  ],
  "rdma.pcie": [
    ["FDR on 8 GT/s x8", { all: FDR }],
    ["an older slot that is fast enough", { all: { pci: { maxSpeed: 16 } } }],
    ["half the lanes", { n3: { pci: { width: 8 } } }, "fail n3", /8 GT\/s x8, which carries about 50.4 Gb\/s, expected the port's 100 Gb\/s/],
    ["half the lanes, accepted", { fabric: { expect: { bandwidth_gbps: 45 } }, n3: { pci: { width: 8 } } }, "warn n3", /can do 8 GT\/s x16/],
    ["half the lanes, and enough", { n3: { pci: { speed: 16, width: 8 } } }, "warn n3", /expected x16/],
    ["slower than the other nodes' slots", { n3: { pci: { speed: 5 } } }, "fail n3", /about 51.2 Gb\/s/],
    ["the same, accepted for the HCA", { n3: { pci: { speed: 5 }, hca: { expect: { bandwidth_gbps: 45 } } } }, "warn n3", /about 51.2 Gb\/s/],
    ["older slots on every node", { all: { pci: { speed: 5 }, ...behind({ speed: 5, maxSpeed: 5 }) } }, "warn n1,n2,n3", /about 51.2 Gb\/s/],
    ["a narrow bridge on one node", { all: behind({}, {}), n2: behind({}, { width: 4 }) }, "fail n2", /8 GT\/s x4 at the bridge 0000:01:00.0/],
    ["a narrow bridge on every node, as under a hypervisor", { all: behind({}, { width: 1 }) }, "warn n1,n2,n3", /x1 at the bridge/],
    ["a card that can do no more", { n3: { pci: { width: 8, maxWidth: 8 } } }, "warn n3", /the port's 100 Gb\/s$/],
    ["a virtual function", { n3: { pci: { virtualFunction: true, speed: undefined, width: 0 } } }, "skip n3", /does not show/],
  ],
  "ib.partitions": [
    ["as declared", { fabric: STORAGE, n1: keys(0xffff, 0x8010), n2: keys(0xffff, 0x10) }],
    ["missing, too much and a stranger", { fabric: STORAGE, n2: keys(0xffff, 0x8010), n3: keys(0xffff, 0x10) },
      "fail n1", /is no member of storage \(0x0010\), expected a full member/, "fail n2", /a full member .* expected a limited/, "fail n3", /expected no member/],
    ["the shared key is not first", { n2: keys(0x8010, 0xffff) }, "fail n2", /0x8010 at index 0.* expected 0xffff/],
    ["one limited member reaches all", { n2: keys(0x7fff) }],
    ["a tenant's key behind the limited one", { all: keys(0x7fff, 0x8010) }, "warn n1,n2,n3", /talks through 0x8010/],
    ["two do not reach each other", { all: keys(0x7fff), n1: keys(0xffff) }, "fail n2,n3", /0x7fff at index 0/],
  ],
  "rdma.bond": [
    ["both members", bonded(true)],
    ["one member without a link", bonded(false), "fail n1,n2,n3", /eth3 of eth1 has no link/],
  ],
  "gpu.direct": [
    ["is said to be untested", { n2: { facts: { adapterDetails: { ...NO_DETAILS, hasGpu: true } } } }, "skip n2", /GPUDirect was not tested/],
  ],
  "node.versions": [
    ["firmware of another board", { n1: { device: { boardId: "HP_1", firmware: "16.1.1" } } }],
    ["firmware", { n1: { device: { firmware: "16.1.1" } } }, "warn n1", /firmware of MT_8 is 16.1.1, expected 16.35.3006 as on n2, n3/],
    ["driver", { n1: vendor, n2: vendor }, "warn n3", /mlx5_core is inbox, expected 5.8-3.0.7/],
    ["kernel", { n2: { facts: { system: { kernel: "6.8.0" } } } }, "warn n2", /kernel is 6.8.0, expected 6.1.0/],
  ],
};

for (const [id, cases] of Object.entries(FROM_FACTS)) {
  for (const [title, cluster, ...faults] of cases)
    test(`${id}: ${title}`, (t) => expectFaults(t, judgeNodes(cardSurvey(cluster)), id, faults));
}

// prettier-ignore
for (const [title, cluster, link, ...faults] of [
  ["EDR at its usual speed", {}, { gbps: 95 }],
  ["EDR at half", {}, { gbps: 48 }, "fail n1,n2", /at least 80 Gb\/s \(80% of the link's data rate\): 48 Gb\/s/],
  ["half, in a crowd", {}, { gbps: 48, crowded: true }, "warn n1,n2", /while other pairs were sending/],
  ["the slower end counts", { n2: on(rate(40, 4, "QDR")) }, { gbps: 26 }],
  ["FDR is held to its bus", { all: FDR }, { gbps: 30 }, "fail n1,n2", /40.3 Gb\/s \(80% of what PCIe carries\)/],
  ["Ethernet has no 8b/10b", roce({ ...rate(40, 4, "QDR"), gids: [1, 2].map((index) => ({ index, gid: `0000:0000:0000:0000:0000:ffff:c000:020${index}` })) }), { gbps: 30 }, "fail n1,n2", /at least 32 /],
  ["a paravirtual adapter's rate sets no threshold", { all: { pci: { driver: "vmw_pvrdma" } } }, { gbps: 9 }],
  ["the inventory lowers it", { fabric: { expect: { bandwidth_gbps: 40 } } }, { gbps: 48 }],
  ["the inventory raises it", { fabric: { expect: { bandwidth_gbps: 96 } } }, { gbps: 95 }, "fail n1,n2", /at least 96 /],
]) {
  test(`rdma.bandwidth: ${title}`, (t) => {
    const tested = cardSurvey({ count: 2, ...cluster });
    const [planned] = linksBetween(...tested.reachable);
    const links = [{ ...planned.link, ...link, bandwidth: { figure: link.gbps }, latency: { figure: 1 } }];
    expectFaults(t, judgeLinks(tested, links), "rdma.bandwidth", faults);
  });
}

const PORT = "/sys/class/infiniband/mlx5_0/ports/1";

// prettier-ignore
for (const [title, cluster, path, before, after, ...faults] of [
  ["old errors", {}, `${PORT}/counters/symbol_error`, "900", "900"],
  ["a flap", {}, `${PORT}/counters/link_downed`, "3", "4", "fail n1", /link_downed \+1 during the tests, expected none/],
  ["a wrong bit", {}, `${PORT}/counters/symbol_error`, "0", "1", "warn n1", /symbol_error \+1 /],
  ["many, after a reset", {}, `${PORT}/counters/symbol_error`, "900", "40", "fail n1", /symbol_error \+40 /],
  ["a full counter", {}, `${PORT}/counters/symbol_error`, "65535", "65535", "warn n1", /would not show/],
  ["lost packets", roce(), `${PORT}/hw_counters/packet_seq_err`, "0", "5000", "warn n1", /packet_seq_err \+5000/],
  ["packets that were damaged on the way", {}, `${PORT}/counters/port_rcv_remote_physical_errors`, "0", "30000", "fail n1", /physical_errors \+30000/],
  ["damaged frames",  roce(), "/sys/class/net/eth1/statistics/rx_crc_errors", "0", "50", "fail n1", /rx_crc_errors \+50/],
  ["a node that was lost", {}, `${PORT}/counters/link_downed`, "0", undefined, "skip n1", /could not be read/],
]) {
  test(`rdma.errors: ${title}`, (t) => {
    const tested = cardSurvey({ count: 1, ...cluster, n1: { facts: { errorCounters: { [path]: before } } } });
    expectFaults(t, judgeErrors(tested, after ? { n1: { [path]: after } } : {}), "rdma.errors", faults);
  });
}

test("rdma.errors: a soak is allowed one wrong bit in each terabit", (t) => {
  const path = `${PORT}/counters/symbol_error`;
  const tested = cardSurvey({ count: 1, n1: { facts: { errorCounters: { [path]: "0" } } } });
  const statusAt = (count) => judgeErrors(tested, { n1: { [path]: count } }, [], 360)[0].status;
  t.deepEqual(["300", "400"].map(statusAt), ["warn", "fail"]);
});

test("soft-RoCE gets no hardware check, probe or round trip", async (t) => {
  const tested = testedClusterOf(clusterOf(3));
  t.deepEqual(
    [...judgeNodes(tested), ...judgeErrors(tested, {})].map(({ id }) => id),
    ["node.reachable", "rdma.port", "ip.address", "ip.mtu", "ip.names"],
  );
  const sessions = { of: () => t.fail("a node was asked") };
  t.deepEqual(await queryFabrics(tested, sessions, () => {}), []);
  t.deepEqual(await readErrorsAfter(tested, sessions), {});
  t.is(errorCounters.probe({ cluster: tested.cluster, node: tested.cluster.nodes[0] }), "");
});

// prettier-ignore
for (const [tree, name, dataGbps, ...faults] of [
  ["gpud", "mlx5_0", 400, "warn n1", /excessive_buffer_overrun_errors at 15/],
  ["procfs", "mlx4_0", 32],
  ["node_exporter", "mlx4_0", 32],
]) {
  (hasCaptures ? test : test.skip)(`the recorded ${name} of ${tree}`, (t) => {
    const { cluster } = cardSurvey({ count: 1 });
    const read = (fact) => probeTree(fact, `${CAPTURES}/${tree}`, { cluster, node: cluster.nodes[0] });
    const device = read(rdma).find((one) => one.name === name);
    const [port] = device.ports;
    t.is(portRate({ ...port, linkLayer: "InfiniBand" }).dataGbps, dataGbps);
    const counters = read(errorCounters);
    t.true(Object.values(counters).every((value) => /^\d+$/.test(value)));
    const tested = cardSurvey({ count: 1, n1: { device: { name }, facts: { errorCounters: counters } } });
    expectFaults(t, judgeErrors(tested, { n1: counters }), "rdma.errors", faults);
  });
}
