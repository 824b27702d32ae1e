import test from "ava";
import { LINK, measured, run, table, touching } from "../../support/doctor-cases.js";
import { rate } from "../../support/verify-cards.js";
import { portOf } from "../../support/verify-evidence.js";

const drops = (text, direction = "in") => ({
  doctorFacts: { dropRules: [{ place: "nftables chain inet/site/input", text, direction }] },
});
const unclaimed = (kernelLog) => ({
  card: true,
  n2: { facts: { rdma: [] }, doctorFacts: { cards: [{ address: "0000:03:00.0" }] }, access: { kernelLog } },
});
const between = (a, b, trouble) => (from, to) => [from, to].sort().join() === `${a},${b}` && trouble;
const DOWN = { state: "DOWN", physicalState: "Polling" };
const SYMBOLS = "/sys/class/infiniband/mlx5_0/ports/1/counters/link_downed";

table(test, [
  ["a healthy soft-RoCE cluster has no finding", {}],
  ["a healthy InfiniBand cluster has no finding", { card: true }],
  ["a firewall that stops nothing is no finding", { all: drops("policy drop") }],
  ["a node that is off", { n3: { failure: { message: "n3: timed out" } } }, "node.unreachable n3"],

  [
    "Secure Boot rejects the driver",
    unclaimed(["Loading of unsigned module is rejected"]),
    "driver.unsigned n2",
  ],
  [
    "the driver was built for another kernel",
    unclaimed(["mlx5_ib: disagrees about version of symbol"]),
    "driver.wrong-kernel n2",
  ],
  [
    "the driver rejects old firmware",
    unclaimed(["mlx4_core: Installed FW has unsupported command interface"]),
    "driver.firmware n2",
  ],
  ["a card without a driver", unclaimed([]), "driver.not-loaded n2"],
  [
    "no ib_umad is only a warning",
    { card: true, n1: { access: { modules: ["ib_uverbs", "rdma_ucm"] } } },
    "driver.no-umad n1",
    /warning/,
  ],
  ["no ib_umad is nothing on RoCE", { n1: { access: { modules: ["ib_uverbs", "rdma_ucm"] } } }],
  [
    "a blocked module is not left to apply",
    {
      n2: {
        access: { modules: ["ib_uverbs"], blocked: ["/etc/modprobe.d/x.conf:install rdma_ucm /bin/false"] },
      },
      link: touching("n2", LINK.noCm),
    },
    "driver.no-cm n2",
    /"fix":"Remove the line from \/etc\/modprobe.d\/x.conf/,
  ],

  [
    "a RoCE card that is taken for InfiniBand",
    { card: true, all: { port: { linkLayer: "Ethernet" } } },
    "link.wrong-type n1,n2,n3",
    /RoCE/,
  ],
  [
    "one port number for all nodes, and the cable in port 2 on the first",
    { card: true, hca: { port: 1 }, n1: { device: { ports: [portOf(1, DOWN), portOf(2)] } } },
    "link.wrong-port n1",
  ],
  ["a pulled cable", { card: true, n2: { port: DOWN } }, "link.down n2"],
  [
    "a link at half its rate",
    { card: true, fabric: { rate: "EDR" }, n2: { port: rate(50, 2, "EDR") } },
    "link.slow n2",
  ],
  ["a narrow PCIe slot", { card: true, n3: { pci: { width: 8 } } }, "link.pcie n3"],
  [
    "a flapping link",
    {
      card: true,
      n1: { facts: { errorCounters: { [SYMBOLS]: "1" } } },
      errorsAfter: { n1: { [SYMBOLS]: "4" } },
    },
    "link.errors n1",
  ],
  ["no subnet manager", { card: true, all: { port: { state: "INIT" } } }, "fabric.no-manager n1,n2,n3"],
  [
    "a partition key that is not at index 0",
    {
      card: true,
      n3: {
        port: {
          pkeys: [
            { index: 0, pkey: 0x8005 },
            { index: 1, pkey: 0xffff },
          ],
        },
      },
      link: touching("n3", LINK.dead),
    },
    "fabric.partition n3",
  ],
  [
    "the distribution's opensm on NDR",
    {
      card: true,
      all: { port: rate(400, 4, "NDR"), pci: { speed: 32, maxSpeed: 32 } },
      n1: { machine: { packages: { opensm: "3.3.23-2" } } },
      link: () => ({ ...LINK.narrow, ...LINK.noWrites }),
    },
    "fabric.stock-opensm n1,n2,n3",
  ],

  [
    "unequal MTUs",
    { n2: { netdev: { mtu: 1500 } }, job: () => "hung" },
    "address.mtu n2",
    /1500, expected 9000/,
  ],
  ["a switch port with a small MTU", { link: touching("n2", LINK.narrow) }, "address.path-mtu n2"],
  [
    "a netmask that leaves out the peers",
    {
      n2: {
        netdev: { addresses: ["192.0.2.2/32"] },
        routing: { routes: [{ from: "192.0.2.2", to: "192.0.2.3" }] },
      },
      link: touching("n2", LINK.dead),
    },
    "address.netmask n2",
  ],
  [
    "two ports in one subnet",
    {
      n1: {
        facts: {
          network: [1, 9].map((last) => ({
            name: `eth${last}`,
            up: true,
            carrier: true,
            mtu: 9000,
            addresses: [`192.0.2.${last}/24`],
          })),
        },
        routing: { arpIgnore: { eth9: 0 } },
      },
      link: touching("n1", LINK.noRdma),
    },
    "address.shared-subnet n1",
  ],
  [
    "an address that two nodes hold also explains its owner's failures",
    { n3: { netdev: { addresses: ["192.0.2.3/24", "192.0.2.2/24"] } }, link: touching("n2", LINK.dead) },
    "address.duplicate n3",
  ],
  ["a node in another VLAN", { link: touching("n3", LINK.dead) }, "address.unreachable n3"],

  [
    "a firewall is blamed on its own node",
    { n2: drops("udp dport 4791 drop"), link: touching("n2", LINK.noRdma) },
    "firewall.roce n2",
  ],
  [
    "a rule for one peer is blamed on its node",
    { n3: drops("ip saddr 192.0.2.1 drop"), link: between("n1", "n3", LINK.dead) },
    "firewall.all n3",
  ],
  [
    "a rule for other ports is not blamed",
    { n2: drops("udp dport { 53, 67-68 } drop"), link: touching("n2", LINK.noRdma) },
    "verbs.node n2",
  ],
  [
    "a rule for other addresses is not blamed",
    { n2: drops("ip saddr 10.0.0.0/8 drop"), link: touching("n2", LINK.dead) },
    "address.unreachable n2",
  ],
  [
    "a firewall on the launching node",
    { n1: drops("policy drop"), callback: (_, to) => to === "n1" && "timed out", job: () => "hung" },
    "firewall.tcp n1",
    /n2 → n1:50000\/tcp timed out.*inet\/site\/input has policy drop/,
  ],
  [
    "that firewall explains a job that stopped only on the other nodes",
    {
      n1: drops("policy drop"),
      callback: (_, to) => to === "n1" && "timed out",
      job: () => "hung elsewhere",
    },
    "firewall.tcp n1",
  ],
  [
    "TCP is not blamed where ping fails too",
    { link: touching("n2", LINK.dead), callback: (...ends) => ends.includes("n2") && "timed out" },
    "address.unreachable n2",
  ],
  [
    "blocked TCP that no rule shows",
    { callback: (_, to) => to === "n1" && "timed out", job: () => "hung" },
    "launch.callback n1",
  ],
  [
    "a site's own narrow firewall, through which its jobs work, only warns",
    { neverApplied: true, all: drops("policy drop"), callback: () => "timed out" },
    "firewall.tcp n1,n2,n3",
    /warning/,
  ],

  [
    "one bad node",
    {
      count: 5,
      n4: { facts: { system: { hostname: "n4", kernel: "5.4" } } },
      link: touching("n4", LINK.noRdma),
    },
    "verbs.node n4",
    /kernel: 5.4 on n4/,
  ],
  ["one bad pair", { link: between("n1", "n3", LINK.noRdma) }, "verbs.pair n1,n3"],
  [
    "one bad direction",
    { reversed: true, link: (from, to) => from === "n2" && to === "n3" && LINK.noWrites },
    "verbs.direction n2,n3",
  ],
  [
    "islands, with what splits them",
    {
      count: 5,
      card: true,
      n4: { port: { smLid: 9 } },
      n5: { port: { smLid: 9 } },
      link: (from, to) => from > "n3" !== to > "n3" && LINK.noRdma,
    },
    "verbs.islands n4,n5",
    /correlation and not proof.*subnet manager's LID: none on n\[1-3\]; 9 on n\[4-5\]/,
  ],
  ["RDMA that fails everywhere", { link: () => LINK.noRdma }, "verbs.everywhere n1,n2,n3"],
  ["RDMA CM alone fails", { link: () => LINK.noCm }, "cm.failed n1,n2,n3"],
  [
    "one slow node",
    { count: 4, card: true, link: touching("n2", { bandwidth: measured(20) }) },
    "verbs.slow n2",
  ],
  [
    "a missing tool is never health",
    {
      link: touching("n2", {
        bandwidth: { skipped: "ib_write_bw is not installed on n2", reason: "tool-missing" },
      }),
    },
    "check.not-run n1,n2,n3",
    /apply --only driver/,
  ],
  [
    "an unknown error keeps the tool's words",
    { link: touching("n1", { bandwidth: { server: run(0), client: run(1, "error: cosmic rays") } }) },
    "verbs.node n1",
    /cosmic rays/,
  ],
]);
