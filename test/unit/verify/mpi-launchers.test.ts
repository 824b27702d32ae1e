import test from "ava";
import { lanesOf } from "../../../src/mpi/launcher.js";
import { stackNamed } from "../../../src/mpi/stacks.js";
import { placeRanks } from "../../../src/verify/mpi/plan.js";

const lanesIn = (stack, text) =>
  lanesOf(stackNamed(stack).launcher, text).map(
    ({ hostname = "all", kind, name }) => `${hostname} ${kind} ${name}`,
  );

test("lanes come from both forms of UCX's log, without a rank's endpoint to itself", (t) => {
  const line = (text) => `[1750940428.181226] [n1:2814 :0]      ucp_worker.c:1903 UCX  INFO    ${text}\n`;
  const lanes = (text) => lanesIn("openmpi", text);
  t.deepEqual(lanes(line("ep_cfg[0]: tag(self/memory0 tcp/lo)")), []);
  t.deepEqual(lanes(line("ucp_context_0 self cfg#0 tag(rc_mlx5/mlx5_0:1)")), []);
  t.deepEqual(lanes(line("ep_cfg[1]: tag(sysv/memory cma/memory)")), []);
  t.deepEqual(lanes(line("UCX_* env variables: UCX_TLS=rc UCX_X=rc/y")), []);
  t.deepEqual(lanes(line("ep_cfg[2]: tag(rc_verbs/rxe0:1); ")), ["n1 rdma rc_verbs/rxe0:1"]);
  t.deepEqual(lanes(line("ucp_context_0 inter-node cfg#8 tag(dc_mlx5/mlx5_2:1 tcp/ib0)")), [
    "n1 rdma dc_mlx5/mlx5_2:1",
    "n1 spare tcp/ib0",
  ]);
});

test("ranks are placed two to a node where the hostfile allows", (t) => {
  const place = (names, output, status = 0) => {
    const hosts = names.map((node) => ({ node, name: `${node}-ib` }));
    return placeRanks({ stack: "openmpi", hostfile: "/h", hosts }, { status, output });
  };
  const file = "# ours\r\na-ib slots=32\r\nb-ib slots=1 # small\r\n\r\nc-ib\r\n";
  t.deepEqual(place(["a", "b", "c"], file), { ranks: 4, excerpt: undefined });
  t.deepEqual(place(["a", "c"], file), { ranks: 3, excerpt: "a-ib slots=2\nc-ib slots=1\n" });
  t.like(place(["a", "d"], file), { stage: "hostfile", nodes: ["d"] });
  t.like(place(["a", "b"], "No such file", 1), { stage: "hostfile", nodes: ["a"] });
});

test("a launcher that fills each host first gets a hostfile with a slot for each rank", (t) => {
  const hosts = ["a", "b"].map((node) => ({ node, name: node }));
  const place = (output) => placeRanks({ stack: "mpich", hostfile: "/h", hosts }, { status: 0, output });
  t.deepEqual(place("a:2\nb\n"), { ranks: 3, excerpt: undefined });
  t.deepEqual(place("a:32 binding=none\nb:32 # big\n"), { ranks: 4, excerpt: "a:2 binding=none\nb:2\n" });
  t.deepEqual(place("a\na\na\nb\nc\n"), { ranks: 3, excerpt: "a:1\na:1\nb:1\n" });
});

const pml = (name) => `[n2.example.org:08205] select: component ${name} selected\n`;
const btl = (name) => `[n2.example.org:08205] mca: bml: Using ${name} btl for send to [[7,1],0] on node n1\n`;
const ofi = (text) =>
  `[n2.example.org:08205] ../../ompi/mca/mtl/ofi/mtl_ofi_component.c:337: mtl:ofi:${text}\n`;
const startup = (text) => `[0] MPI startup(): ${text}\n`;
const hal = (name) => `n2:rank1 PSM3_IDENTIFY HAL: ${name}\n`;
const MVAPICH2_TABLE = " MVAPICH2-2.3.7 Parameters\n\tHCA NAME                       : MV2_HCA_MLX_CX_EDR\n";

for (const [stack, title, log, lanes] of [
  ["openmpi", "UCX, which has yet to speak", pml("ucx") + btl("tcp"), []],
  ["openmpi", "TCP", pml("ob1") + btl("self") + btl("vader") + btl("tcp"), ["n2 tcp pml ob1 with btl tcp"]],
  ["hpcx", "openib", pml("ob1") + btl("openib"), ["n2 rdma pml ob1 with btl openib"]],
  ["openmpi", "another pml", pml("cm"), ["n2 other pml cm"]],
  [
    "openmpi",
    "libfabric",
    ofi("prov: verbs;ofi_rxm") + ofi("provider: mlx5_0") + pml("cm"),
    ["n2 rdma libfabric verbs;ofi_rxm"],
  ],
  ["openmpi", "libfabric's TCP", ofi("provider: tcp") + pml("cm"), ["n2 tcp libfabric tcp"]],
  ["openmpi", "libfabric, tried and passed over", ofi("prov: tcp;ofi_rxm") + pml("ucx"), []],
  ["mpich", "candidates", "provider: verbs;ofi_rxm, score = 0, pref = 0, FI_SOCKADDR_IN\n", []],
  [
    "mvapich",
    "verbs",
    "libfabric provider: verbs;ofi_rxm - IB-0xfe80\n",
    ["all rdma libfabric verbs;ofi_rxm"],
  ],
  ["mpich", "TCP", "libfabric provider: tcp;ofi_rxm - 10.0.0.0/24\n", ["all tcp libfabric tcp;ofi_rxm"]],
  ["intel", "mlx, whose UCX has yet to speak", startup("libfabric provider: mlx"), []],
  [
    "intel",
    "an unknown provider",
    startup("libfabric provider: udp;ofi_rxd"),
    ["all other libfabric udp;ofi_rxd"],
  ],
  [
    "intel",
    "psm3 on verbs",
    startup("libfabric provider: psm3") + hal("verbs (RDMA Verbs)"),
    ["n2 rdma psm3 verbs"],
  ],
  [
    "intel",
    "psm3 on sockets",
    startup("libfabric provider: psm3") + hal("sockets (Sockets)"),
    ["n2 tcp psm3 sockets"],
  ],
  ["intel", "uDAPL", startup("shm and dapl data transfer modes"), ["all rdma dapl"]],
  ["intel", "a fallback from uDAPL", startup("shm and tcp data transfer modes"), ["all tcp tcp"]],
  [
    "mvapich2",
    "verbs",
    `${MVAPICH2_TABLE}\tMV2_VBUF_TOTAL_SIZE            : 17408\n`,
    ["all rdma verbs on MV2_HCA_MLX_CX_EDR"],
  ],
  ["mvapich2", "another channel", MVAPICH2_TABLE, []],
]) {
  test(`the log of ${stack}: ${title}`, (t) => t.deepEqual(lanesIn(stack, log), lanes));
}
