import test from "ava";
import { findMpiRails } from "../../../src/facts/rails.js";
import { launchName } from "../../../src/model/cluster.js";
import { ucxNodeVariables } from "../../../src/mpi/ucx.js";
import { card, mpiCluster } from "./support.js";

/** A node whose first HCA is on a lossless RoCE network for storage, and whose second is on InfiniBand. */
function settingsWith(storage) {
  const cluster = mpiCluster([{ stack: "openmpi" }], {
    fabrics: {
      storage: { type: "roce", subnet: "10.1.0.0/24", qos: { priority: 3, dscp: 26 }, ...storage },
      ib: { type: "infiniband", subnet: "10.0.0.0/24" },
    },
    nodes: {
      n1: {
        hcas: [
          { fabric: "storage", device: "mlx5_1", address: "10.1.0.1" },
          { fabric: "ib", device: "mlx5_0", address: "10.0.0.1" },
        ],
      },
    },
  });
  const scope = { cluster, node: cluster.nodes[0] };
  const { found } = findMpiRails(scope, [
    card("mlx5_0"),
    card("mlx5_1", { linkLayer: "Ethernet", netdev: "eth2" }),
  ]);
  const { UCX_NET_DEVICES, UCX_IB_TRAFFIC_CLASS, UCX_IB_SL } = ucxNodeVariables(scope, found);
  const devices = UCX_NET_DEVICES.rails.map(({ device }) => device.name);
  return [devices, launchName(scope.node), UCX_IB_TRAFFIC_CLASS, UCX_IB_SL];
}

test("a fabric with mpi: false carries neither messages nor the launch", (t) => {
  t.deepEqual(settingsWith({ mpi: false }), [["mlx5_0"], "n1-ib", undefined, undefined]);
});

test("RoCE beside InfiniBand keeps its lossless traffic class", (t) => {
  t.deepEqual(settingsWith({}), [["mlx5_1", "mlx5_0"], "n1-storage", "106", undefined]);
});
