import test from "ava";
import fc from "fast-check";
import { parse } from "yaml";
import { parseHostfile } from "../../../src/discover/host-lists.js";
import { expectAllOnFabric } from "../../../src/discover/index.js";
import { describeCluster } from "../../../src/discover/inventory.js";
import { findRails } from "../../../src/facts/rails.js";
import { parseInventory } from "../../../src/inventory/load.js";
import { linkLayerOf } from "../../../src/model/cluster.js";

const EDR = { rateGbps: 100, lanes: 4, speed: "EDR" };
const ib = (device, cidr, more = {}) => ({ device, cidr, linkLayer: "InfiniBand", ...EDR, ...more });
const eth = (device, cidr, more = {}) => ({ device, cidr, linkLayer: "Ethernet", rateGbps: 100, ...more });

/** A node with one single-port device for each of `ports`. */
function found(name, ports, facts = {}) {
  const netdev = ({ device }) => `if${device.replace(/\W/g, "")}`.slice(0, 15);
  const port = (one) => ({
    number: 1,
    state: "ACTIVE",
    physicalState: "LinkUp",
    lid: 2,
    smLid: 1,
    gids: [],
    netdev: netdev(one),
    ...one,
  });
  return {
    name,
    sshAddress: ports.find(({ ssh }) => ssh)?.cidr.split("/")[0],
    facts: {
      system: {
        hostname: name,
        distribution: "rocky",
        release: "9.4",
        architecture: "x86_64",
        kernel: "5.14",
      },
      rdma: ports
        .filter(({ gone }) => !gone)
        .map((one) => ({
          name: one.device,
          parent: one.soft && netdev(one),
          firmware: one.firmware,
          pci: one.pci && { address: one.pci, id: "15b3:1017" },
          ports: [port(one)],
        })),
      network: ports.map((one) => ({
        name: netdev(one),
        mtu: one.mtu ?? 1500,
        addresses: one.cidr ? [one.cidr] : [],
      })),
      linkUse: { defaultRoutes: ports.filter(({ route }) => route).map(netdev) },
      masters: Object.fromEntries(ports.map(({ device, master }) => [`${device}:1`, master])),
      subnetManagers: { processes: ports.filter(({ opensm }) => opensm).map(({ guid }) => ({ guid })) },
      cards: [],
      nvlinkDevices: [],
      slurmOnNode: {},
      vendorDriver: {},
      installedMpi: [],
      mpiPrefixes: [],
      accounts: { withKey: [], applied: [], managed: false },
      ...facts,
    },
  };
}

const nodes = (count, portsOf, factsOf = () => ({})) =>
  Array.from({ length: count }, (_, at) => found(`n${at + 1}`, portsOf(at + 1), factsOf(at + 1)));

function discovered(discovered, nameTables = []) {
  const hosts = discovered.map(({ name }) => ({ name }));
  const { text, lostPorts } = describeCluster({
    name: "test",
    ssh: {},
    users: [],
    hosts,
    discovered,
    nameTables,
  });
  const { cluster, errors } = parseInventory(text, { directory: "/", home: "/" });
  if (!cluster) throw new Error(`${JSON.stringify(errors)}\n${text}`);
  const wiring = Object.fromEntries(
    cluster.nodes.map(({ name, hcas }) => [
      name,
      hcas.map((hca) => `${hca.fabric} ${hca.device} ${hca.address}`),
    ]),
  );
  return { text, cluster, lostPorts, wiring, yaml: parse(text) };
}

test("a thousand alike nodes on two rails are one entry", (t) => {
  const address = (rail, n) => `10.${rail}.${Math.floor((n - 1) / 250)}.${((n - 1) % 250) + 1}`;
  const all = nodes(1000, (n) => [0, 1].map((rail) => ib(`mlx5_${rail}`, `${address(rail, n)}/16`)));
  const names = all.flatMap((_, at) =>
    ["a", "b"].map((end, rail) => [address(rail, at + 1), [`n${at + 1}-${end}`]]),
  );
  const { yaml, text, wiring } = discovered(all, [Object.fromEntries(names)]);
  t.deepEqual(Object.keys(yaml.nodes), ["n[1-1000]"]);
  t.deepEqual(wiring.n777, ["a mlx5_0 10.0.3.27", "b mlx5_1 10.1.3.27"]);
  t.true(text.length < 1500, text);
});

for (const [kind, port] of Object.entries({ InfiniBand: ib, RoCE: eth })) {
  const railsOf = (changed) => {
    const all = nodes(4, (n) =>
      [0, 1].map((rail) =>
        port(`mlx5_${rail}`, `10.${rail}.0.${n}/24`, n === 3 && rail === 1 ? changed : {}),
      ),
    );
    const { cluster, lostPorts } = discovered(all);
    return expectAllOnFabric(cluster, lostPorts).nodes.map(({ hcas }) => hcas.length);
  };
  test(`a ${kind} rail without a link is still expected of the node that lacks it`, (t) =>
    t.deepEqual(railsOf({ state: "DOWN", physicalState: "Polling", cidr: undefined }), [2, 2, 2, 2]));
}

test("a port that no node uses is expected of none", (t) => {
  const unused = { state: "DOWN", physicalState: "Polling" };
  const { cluster, lostPorts } = discovered(
    nodes(3, (n) => [ib("mlx5_0", `10.0.0.${n}/24`), ib("mlx5_1", undefined, unused)]),
  );
  t.deepEqual(
    expectAllOnFabric(cluster, lostPorts).nodes.map(({ hcas }) => hcas.length),
    [1, 1, 1],
  );
});

test("nodes are alike whatever their devices are called, and a card is picked only among several", (t) => {
  const card = (n, bus, cidr) =>
    ib(n === 2 ? `ibp${bus}s0` : `mlx5_${bus - 3}`, cidr, { pci: `0000:0${bus}:00.0` });
  const hcas = (portsOf) => discovered(nodes(3, portsOf)).yaml.nodes["n[1-3]"].hcas;
  t.deepEqual(
    hcas((n) => [card(n, 3)]),
    [{ fabric: "ib" }],
  );
  t.deepEqual(
    hcas((n) => (n === 2 ? [4, 3] : [3, 4]).map((bus) => card(n, bus))),
    [
      { fabric: "ib", pci: "0000:03:00.0" },
      { fabric: "ib2", pci: "0000:04:00.0" },
    ],
  );
});

test("a Mellanox port that only carries management is left out", (t) => {
  for (const use of [{ route: true }, { ssh: true, rateGbps: 25 }]) {
    for (const fast of [ib, eth]) {
      const all = nodes(2, (n) => [eth("mlx5_0", `172.16.0.${n}/24`, use), fast("mlx5_1", `10.0.0.${n}/24`)]);
      const { wiring, text } = discovered(all);
      t.deepEqual(wiring.n2, [fast === ib ? "ib undefined 10.0.0.2" : "roce mlx5_1 10.0.0.2"]);
      t.regex(text, /n\[1-2\]: left out mlx5_0:1, the Ethernet port of the management network/);
    }
  }
});

test("the only network is kept and never changed, and so is a rail that ssh happens to use", (t) => {
  const only = discovered(nodes(2, (n) => [eth("mlx5_0", `10.0.0.${n}/24`, { route: true })]));
  t.deepEqual([only.wiring.n1, only.yaml.manage], [["roce undefined 10.0.0.1"], { roce: false }]);
  const rails = nodes(2, (n) => [
    eth("mlx5_0", `10.0.0.${n}/24`, { ssh: true }),
    eth("mlx5_1", `10.1.0.${n}/24`),
  ]);
  t.is(discovered(rails).wiring.n1.length, 2);
});

test("ports without addresses are told apart by their master, whatever the devices are called", (t) => {
  const { wiring, yaml } = discovered(
    nodes(3, (n) =>
      (n === 3 ? ["0xb", "0xa"] : ["0xa", "0xb"]).map((master, at) =>
        ib(`mlx5_${at}`, undefined, { master }),
      ),
    ),
  );
  t.deepEqual(wiring.n3, ["ib mlx5_1 undefined", "ib2 mlx5_0 undefined"]);
  t.deepEqual([yaml.fabrics.ib.opensm, yaml.manage], ["external", { opensm: false }]);
  const one = discovered(nodes(2, () => [0, 1].map((at) => ib(`mlx5_${at}`, undefined, { master: "0xa" }))));
  t.deepEqual(one.wiring.n2, ["ib mlx5_0 undefined", "ib mlx5_1 undefined"]);
});

test("the master comes first among the managers, with or without sminfo", (t) => {
  for (const heard of [() => ({ master: "0x3" }), (n) => ({ lid: n, smLid: 3 })]) {
    const { yaml } = discovered(
      nodes(3, (n) => [ib("mlx5_0", undefined, { guid: `0x${n}`, opensm: n !== 2, ...heard(n) })]),
    );
    t.deepEqual([yaml.fabrics.ib.opensm, yaml.manage], [{ nodes: ["n3", "n1"] }, { opensm: false }]);
  }
});

test("what differs is noted and not made the rule", (t) => {
  const odd = { rateGbps: 25, lanes: 1, mtu: 2044, firmware: "16.1" };
  const { yaml, text } = discovered(
    nodes(
      4,
      (n) => [ib("mlx5_0", `10.0.0.${n}/24`, n === 3 ? odd : { firmware: "16.2" })],
      (n) =>
        n === 4 ? { vendorDriver: { release: "OFED-internal-24.10-1.1.4", docaVersion: "2.9.1" } } : {},
    ),
  );
  t.deepEqual(yaml.fabrics.ib, { type: "infiniband", subnet: "10.0.0.0/24" });
  t.regex(text, /Link differs: 100 Gb\/s \(4X EDR\) on n\[1-2,4\]; 25 Gb\/s \(1X EDR\) on n3/);
  t.regex(text, /MTU differs: 1500 on n\[1-2,4\]; 2044 on n3/);
  t.regex(text, /firmware 16.1 on n3/);
  t.deepEqual([yaml.driver, yaml.nodes.n4.driver], [undefined, { stack: "doca-ofed", version: "2.9.1" }]);
});

test("racks with subnets of their own are one routed fabric, which apply leaves alone", (t) => {
  const { yaml } = discovered(nodes(4, (n) => [eth("mlx5_0", `10.0.${n % 2}.${n}/24`)]));
  t.like(yaml, { fabrics: { roce: { subnet: "10.0.0.0/23", routed: true } } });
  t.is(Object.keys(yaml.fabrics).length, 1);
});

const forMpi = ({ fabrics }) =>
  Object.values(fabrics)
    .map(({ subnet, mpi = true }) => `${subnet} ${mpi}`)
    .sort();

test("a slower network beside the fabric carries no MPI, and its own servers run no ranks", (t) => {
  const storage = (n) => eth("bnxt_re0", `10.9.0.${n}/24`);
  const { yaml } = discovered(
    nodes(4, (n) => (n === 4 ? [storage(n)] : [ib("mlx5_0", `10.0.0.${n}/24`), storage(n)])),
  );
  t.deepEqual(forMpi(yaml), ["10.0.0.0/24 true", "10.9.0.0/24 false"]);
  t.is(yaml.nodes.n4.slots, 0);
});

test("rails of one speed all carry MPI, and so does a slow fabric with nodes of its own", (t) => {
  const rails = nodes(2, (n) => [0, 1].map((rail) => eth(`mlx5_${rail}`, `10.${rail}.0.${n}/24`)));
  t.deepEqual(forMpi(discovered(rails).yaml), ["10.0.0.0/24 true", "10.1.0.0/24 true"]);
  const apart = nodes(4, (n) => [n < 3 ? ib("mlx5_0", `10.0.0.${n}/24`) : eth("mlx5_0", `10.1.0.${n}/24`)]);
  t.deepEqual(forMpi(discovered(apart).yaml), ["10.0.0.0/24 true", "10.1.0.0/24 true"]);
});

test("ports that manage NVLink are left out, by their mark or by their master", (t) => {
  const ports = (master) => (n) => [
    ib("mlx5_0", undefined, { master: "0x1" }),
    ib("mlx5_9", undefined, { master: master(n) }),
  ];
  const marked = discovered(
    nodes(
      3,
      ports(() => undefined),
      () => ({ nvlinkDevices: ["mlx5_9"] }),
    ),
  );
  const unmarked = discovered(
    nodes(
      3,
      ports((n) => `0x9${n}`),
    ),
  );
  t.regex(marked.text, /n\[1-3\]: left out mlx5_9, which manages NVLink/);
  t.regex(unmarked.text, /n\[1-3\]: left out mlx5_9:1, whose subnet manager no other node hears/);
  for (const { cluster } of [marked, unmarked])
    t.deepEqual(
      cluster.nodes.map(({ hcas }) => hcas.length),
      [1, 1, 1],
    );
});

test("a running slurmd is written down, with the folder of its programs", (t) => {
  const withSlurm = (slurmOnNode) =>
    discovered(
      nodes(
        2,
        (n) => [ib("mlx5_0", `10.0.0.${n}/24`)],
        () => ({ slurmOnNode }),
      ),
    );
  t.is(withSlurm({}).cluster.slurm, undefined);
  t.truthy(withSlurm({ runsSlurmd: true }).cluster.slurm);
  t.like(withSlurm({ runsSlurmd: true, programs: "/opt/slurm/bin" }).cluster.slurm, {
    programs: "/opt/slurm/bin",
  });
});

test("a broken node stays under test", (t) => {
  const withThird = (port) =>
    discovered(nodes(3, (n) => [n === 3 ? port : eth("rxe0", `10.0.0.${n}/24`, { soft: true })]));
  const gone = withThird(eth("rxe0", "10.0.0.3/24", { soft: true, gone: true }));
  t.like(gone.cluster.nodes[2].hcas, [{ fabric: "rdma", netdev: "ifrxe0", address: "10.0.0.3" }]);
  for (const cidr of [undefined, "10.0.0.1/24", "192.168.0.3/24"]) {
    const { cluster } = withThird(eth("rxe0", cidr, { soft: true }));
    t.true(
      expectAllOnFabric(cluster).nodes[2].hcas.some(({ fabric }) => fabric === "rdma"),
      cidr,
    );
  }
});

test("an address goes by the name that most nodes know, or else by itself", (t) => {
  const right = { "10.0.0.1": ["one.example.org", "one"], "10.0.0.2": ["n2"] };
  const tables = [{ "10.0.0.1": ["stale"] }, right, right];
  const { cluster } = discovered(
    nodes(3, (n) => [ib("mlx5_0", `10.0.0.${n}/24`)]),
    tables,
  );
  t.deepEqual(
    cluster.nodes.map(({ hcas }) => hcas[0].name),
    ["one", "n2", "10.0.0.3"],
  );
});

test("a machine that is named twice is listed once", (t) => {
  const [first, second] = nodes(2, (n) => [ib("mlx5_0", `10.0.0.${n}/24`)]);
  const { wiring, text } = discovered([first, second, { ...first, name: "n1-ib" }]);
  t.deepEqual(Object.keys(wiring), ["n1", "n2"]);
  t.regex(text, /n1-ib: left out, as it is the same machine as n1/);
});

test("text from nodes stays in its comment", (t) => {
  const evil = "x\nmanage: {hosts: false}\r\u001b[2J\u2028users: [root]";
  const { yaml, text } = discovered([
    found("n1", [ib("mlx5_0", undefined, { firmware: evil }), ib(evil)], {
      vendorDriver: { release: evil },
      mpiPrefixes: [{ stack: "mpich", version: "4", prefix: `/opt/${evil}` }],
      accounts: { withKey: [evil], applied: [evil] },
    }),
  ]);
  t.deepEqual(Object.keys(yaml), ["version", "name", "fabrics", "nodes"]);
  t.false(text.includes("\u001b"));
});

test("scattered names, whose range is too long for a plain key, are valid", (t) => {
  const all = nodes(900, () => [ib("mlx5_0")]).filter((_, at) => at % 2 === 0);
  t.is(discovered(all).cluster.nodes.length, 450);
});

test("any wiring gives a valid inventory, in which each address is on its own node and port", (t) => {
  const cidr = fc
    .tuple(
      fc.constantFrom("10.0.0", "10.0.1", "10.9.0", "192.0.2"),
      fc.nat(12),
      fc.constantFrom(8, 24, 24, 24, 25, 31, 32),
    )
    .map(([network, host, length]) => `${network}.${host}/${length}`);
  const port = fc.record({
    linkLayer: fc.constantFrom("InfiniBand", "Ethernet"),
    cidr: fc.option(cidr, { nil: undefined }),
    state: fc.constantFrom("ACTIVE", "ACTIVE", "INIT", "DOWN"),
    master: fc.constantFrom(undefined, "0xa", "0xb"),
    mtu: fc.constantFrom(1500, 9000),
    route: fc.boolean(),
  });
  const property = fc.property(
    fc.array(fc.array(port, { maxLength: 3 }), { minLength: 1, maxLength: 6 }),
    (wiring) => {
      const all = nodes(wiring.length, (n) =>
        wiring[n - 1].map((one, at) => ({ device: `mlx5_${at}`, ...EDR, ...one })),
      );
      const { cluster } = discovered(all);
      return cluster.nodes.every((node) => {
        const { rdma } = all.find(({ name }) => name === node.name).facts;
        const { found, missing } = findRails({ cluster, node }, rdma);
        // An HCA that names no device means the only port of its kind, or stands for one that the node lacks.
        const isSure = ({ hca, fabric }) => {
          const alike = rdma
            .flatMap(({ ports }) => ports)
            .filter(({ linkLayer }) => linkLayer === linkLayerOf(fabric));
          return (
            hca.device !== undefined || (alike.length === 1 && alike[0].cidr?.startsWith(`${hca.address}/`))
          );
        };
        return (
          !missing.some(isSure) &&
          found
            .filter(isSure)
            .every(({ hca, port }) => !hca.address || port.cidr.startsWith(`${hca.address}/`))
        );
      });
    },
  );
  t.notThrows(() => fc.assert(property, { seed: 8, numRuns: 300 }));
});

test("bytes from a card that are not UTF-8 leave the inventory readable", (t) => {
  const firmware = Buffer.from([0x32, 0xff]).toString();
  const { text } = discovered(nodes(2, (n) => [ib("mlx5_0", `10.0.0.${n}/24`, { firmware })]));
  t.regex(text, /# Card: firmware 2\?\n/);
});

test("hostfiles of every launcher", (t) => {
  const read = (text) => parseHostfile("hosts", text).hosts.map(({ name, slots }) => `${name} ${slots}`);
  t.deepEqual(read("\uFEFFa slots=4 max_slots=8 # x\r\n\r\nb:2\nc\nd\nd\ne:3:mlx5_0\nf[1-2]\ng:2 ifhn=x"), [
    ...["a 4", "b 2", "c undefined", "d 2", "e 3", "f1 undefined", "f2 undefined", "g 2"],
  ]);
  t.deepEqual(read("a max-slots=1\nalice@b slots=4"), ["a 1", "b 4"]);
  t.throws(() => read("fd00::11 slots=2"), { message: /^hosts:1: "fd00::11 slots=2" is not a line/ });
  t.like(parseHostfile("hosts", "alice@a port=10000 ifhn=x"), {
    hosts: [{ ssh: { port: 10000 } }],
    remarks: [
      { text: "the hostfile's ifhn was not taken" },
      { text: "the hostfile runs jobs as alice. To do the same, give --job-user" },
    ],
  });
  t.throws(() => read("a\nb; reboot"), { message: /^hosts:2: "b; reboot" is not a line of a hostfile/ });
});
