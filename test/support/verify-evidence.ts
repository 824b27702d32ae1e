import { parseInventory } from "../../src/inventory/load.js";
import { testedCluster } from "../../src/verify/nodes/tested-cluster.js";

/** Nodes n1, n2… on one soft-RoCE fabric. */
export function clusterOf(count, { fabric = {}, ...rest } = {}) {
  const inventory = {
    version: 1,
    name: "test",
    users: ["alice"],
    fabrics: { rdma: { type: "soft-roce", subnet: "192.0.2.0/24", ...fabric } },
    mpi: [{ stack: "openmpi" }],
    nodes: {
      [`n[1-${count}]`]: { hcas: [{ fabric: "rdma", netdev: "eth1", address: `192.0.2.[1-${count}]` }] },
    },
    ...rest,
  };
  const { cluster, errors } = parseInventory(JSON.stringify(inventory), { directory: "/", home: "/" });
  if (!cluster) throw new Error(JSON.stringify(errors));
  return cluster;
}

export function portOf(number, settings = {}) {
  return {
    number,
    state: "ACTIVE",
    physicalState: "LinkUp",
    linkLayer: "InfiniBand",
    gids: [],
    pkeys: [],
    ...settings,
  };
}

/** The facts of a healthy soft-RoCE node. */
export function factsOf(number) {
  const gid = `0000:0000:0000:0000:0000:ffff:c000:02${number.toString(16).padStart(2, "0")}`;
  const port = portOf(1, {
    linkLayer: "Ethernet",
    netdev: "eth1",
    gids: [{ index: number, gid, type: "RoCE v2" }],
  });
  return {
    system: { hostname: `n${number}.example.org`, bootId: `boot${number}` },
    rdma: [{ name: "rxe0", parent: "eth1", ports: [port] }],
    network: [{ name: "eth1", up: true, carrier: true, mtu: 9000, addresses: [`192.0.2.${number}/24`] }],
    users: [{ name: "alice" }],
    wrongNames: [],
    slurmOnNode: { runsSlurmd: false, runsJob: false },
    adapterDetails: { cpus: {}, driverVersions: {}, tools: [] },
    errorCounters: {},
    "subnet-managers": { processes: [], written: {} },
    testTools: ["ping", "rping", "ib_write_bw", "ib_send_lat"],
  };
}

/** `changes` holds, by node name, the facts that differ from a healthy node's. */
export function testedClusterOf(cluster, changes = {}) {
  const nodes = cluster.nodes.map(({ name }, index) => ({
    name,
    facts: { ...factsOf(index + 1), ...changes[name] },
  }));
  return testedCluster(cluster, nodes);
}

export const outline = (checks, id) =>
  checks
    .filter((check) => check.id === id)
    .map(({ status, nodes }) => `${status} ${nodes.toSorted().join()}`);
