import test from "ava";
import { run, table } from "../../support/doctor-cases.js";

function usersJob(
  status,
  output,
  {
    ldd = "libmpi.so.40 => /usr/lib/libmpi.so.40",
    words = ["mpirun", "./app"],
    copies,
    processes = [],
    mpiVersion = "Open MPI 4.1.6",
  } = {},
) {
  const shell = { limits: {}, closed: [], programs: {}, settings: [], mpiVersion };
  const all = {
    ...Object.fromEntries(["n1", "n2", "n3"].map((node) => [node, { checksum: "7", ldd }])),
    ...copies,
  };
  const launch = { words, shell, program: "/home/alice/app", copies: all };
  return {
    userJob: {
      node: "n1",
      user: "alice",
      seconds: 30,
      run: run(status, output),
      launch,
      counters: { n1: {}, n2: {}, n3: {} },
      processes,
    },
  };
}

const RANK = { node: "n2", name: "app", isRank: true, dialling: [] };
const IN_RECV = { node: "n2", name: "app", state: "R", on: [], frames: ["PMPI_Recv", "main"] };
const UCX = "[1.0] [n1:40:0] ucp_worker.c:1 UCX ";

// What a failed job printed, and the only finding.
// prettier-ignore
const OUTPUTS = [
  ["MPIDI_OFI_mpi_init_hook(1061): OFI addrinfo() failed (No data available)", "mpi.no-device n1,n2,n3"],
  ["but OMPI was not built with SLURM's PMI support", "launch.pmi n1,n2,n3"],
  ["srun: error: cannot find mpi plugin for mpi/pmix", "launch.pmi n1,n2,n3"],
  ["srun: error: mpi/pmix_v5: init: pmi/pmix: can not load PMIx library", "launch.pmi n1,n2,n3"],
  ["srun: error: Task launch for 77.0 failed on node n2: Job credential expired", "launch.clock n2"],
  ["PRTE has lost communication with a remote daemon.\nHNP daemon: [job@0,0] on node n1\nRemote daemon: [job@0,1] on node n2", "launch.daemon-lost n2"],
  ["ORTE was unable to reliably start one or more daemons.\nlack of common network interfaces", "launch.daemon-lost n1,n2,n3"],
  ["[mpiexec@n1] Error: Unable to run bstrap_proxy on n3 (pid 52, exit code 65280)", "launch.daemon-lost n3"],
  ["[proxy:0:0@n2] HYDU_create_process (launch.c:74): execvp error on file ./app (Permission denied)", "app.not-runnable n2"],
  ["srun: error: spank: x11.so: Plugin file not found", "launch.failed n1,n2,n3"],
  ["[proxy:0:1@n2] HYDU_sock_connect (sock.c:113): unable to get host address for n1", "launch.own-name n2"],
  [`${UCX} ERROR no active messages transport to x: dc_mlx5/mlx5_0:1 - Destination is unreachable`, "mpi.unreachable n1"],
  [`${UCX} ERROR no active messages transport to x: rc_verbs/mlx4_0:1 - Destination is unreachable`, "mpi.unreachable n1"],
  ["OFI get address vector map failed", "mpi.unreachable n1,n2,n3"],
  [`${UCX} ERROR accept() failed: try to increase the max open files limit (ulimit -n)\nEndpoint timeout`, "mpi.open-files n1"],
  [`${UCX} WARN  network devices 'mlx5_8:1','mlx5_9:1' are not available`, "mpi.no-device n1"],
  [`${UCX} WARN  transport 'ud' is not available`, "mpi.no-device n1"],
  ["Fatal error in internal_Init_thread\nfind_provider(170): OFI fi_getinfo() failure", "mpi.no-device n1,n2,n3"],
  ["n2:rank1: PSM3 can't open nic unit: 0 (err=23)", "mpi.no-device n2"],
  ["selected pml cm, but peer [[1,1],0] on n1 selected pml ucx", "mpi.pml-mismatch n1"],
];

table(
  test,
  OUTPUTS.map(([output, finding]) => [
    `a job that says ${output}`,
    usersJob(1, output, { mpiVersion: "" }),
    finding,
  ]),
);

table(test, [
  [
    "a TCP lane within a node",
    usersJob(
      0,
      `${UCX} INFO  intra-node cfg#1 tag(sysv/memory cma/memory tcp/lo)\n${UCX} INFO  inter-node cfg#2 tag(rc_mlx5/mlx5_0:1)`,
    ),
  ],
  [
    "a TCP lane between nodes, with advice for Open MPI alone",
    usersJob(0, `${UCX} INFO  inter-node cfg#2 tag(tcp/eth0)`),
    "mpi.over-tcp n1,n2,n3",
    /"fix":"(?!.*FI_PROVIDER).*--mca pml ucx/,
  ],
  ["a job of the user's that works", usersJob(0, "hello")],
  [
    "a static program",
    usersJob(139, "killed by signal 11", {
      copies: { n1: { checksum: "7", ldd: "not a dynamic executable", isStatic: true } },
    }),
    "app.static n1",
  ],
  [
    "another MPI's program, even when it ends well",
    usersJob(0, "rank 0 of 1", { ldd: "libmpich.so.12 => /usr/lib/libmpich.so.12" }),
    "app.other-mpi n1",
  ],
  [
    "a library that one node lacks",
    usersJob(127, "", { copies: { n3: { checksum: "7", ldd: "libfftw3.so.3 => not found" } } }),
    "app.missing-library n3",
  ],
  [
    "another build, which needs a library that no node has",
    usersJob(127, "", { copies: { n2: { checksum: "8", ldd: "libmpi.so.12 => not found" } } }),
    "app.different-copies n2",
    /libmpi\.so\.12/,
  ],
  [
    "a stale copy",
    usersJob(1, "", { copies: { n2: { checksum: "8", ldd: "" } } }),
    "app.different-copies n2",
  ],
  [
    "a device on the command line",
    usersJob(1, "", { words: ["mpirun", "-x", "UCX_NET_DEVICES=mlx5_0:1", "./app"] }),
    "mpi.device n1,n2,n3",
    /from the command/,
  ],
  [
    "too many ranks",
    usersJob(1, "There are not enough slots available in the system"),
    "launch.slots n1,n2,n3",
  ],
  [
    "a daemon that dials in vain",
    usersJob("deadline", "", { processes: [{ node: "n2", name: "orted", dialling: ["192.0.2.1:41000"] }] }),
    "launch.callback n1",
  ],
  [
    "a program that was not copied to one node",
    usersJob(1, "mpirun was unable to launch the specified application", { copies: { n3: { ldd: "" } } }),
    "app.not-found n3",
  ],
  [
    "a program on a noexec mount",
    usersJob(132, "mpirun could not access or execute an executable", {
      copies: { n2: { ldd: "", obstacle: { kind: "noexec", point: "/home" } } },
    }),
    "app.no-access n2",
    /\/home is mounted noexec/,
  ],
  [
    "a node without the program that the job does not use",
    usersJob(0, "hello", { copies: { n3: { ldd: "" } } }),
  ],
  [
    "a job that never ends",
    { userJob: { ...usersJob("deadline", "step 1", { processes: [RANK] }).userJob, waits: [IN_RECV] } },
    "app.hung n1,n2,n3",
    /n2: app is running; backtrace: PMPI_Recv < main/,
  ],
  [
    "a crash of the program's own",
    usersJob(139, "rank 1 on node n2 exited on signal 11"),
    "app.failed n2",
    /own MPI job works/,
  ],
]);
