import test from "ava";
import { setting, table } from "../../support/doctor-cases.js";

const hangs = () => "hung";
const overTcp = () => "tcp";
const sets = (name, value, origin) => {
  const shell = { settings: [setting(name, value, origin)] };
  return { login: shell, remote: shell };
};
const saying = (text, more) => ({ job: () => text, ...more });
const DOCKER = { name: "docker0", up: true, addresses: ["172.17.0.1/16"] };
const withDocker = (last) => ({
  facts: {
    network: [
      { name: "eth1", up: true, carrier: true, mtu: 9000, addresses: [`192.0.2.${last}/24`] },
      DOCKER,
    ],
  },
});
const HYDRA = { neverApplied: true, mpi: [{ stack: "mpich" }], job: hangs };

table(test, [
  [
    "a setting that the launcher hands on is blamed there",
    { n1: sets("OMPI_MCA_oob_tcp_if_include", "ib0"), job: hangs },
    "launch.interface n1",
  ],
  [
    "a parameter file that the launcher's environment overrides is not blamed",
    {
      all: {
        login: {
          settings: [{ ...setting("OMPI_MCA_pml", "^ucx"), kind: "file" }, setting("OMPI_MCA_pml", "ucx")],
        },
      },
      job: hangs,
    },
    "mpi.failed n1,n2,n3",
  ],

  [
    "docker0 on every node",
    { neverApplied: true, n1: withDocker(1), n2: withDocker(2), job: hangs },
    "launch.stray-network n1,n2",
  ],
  ["docker0 is nothing while jobs work", { n1: withDocker(1), n2: withDocker(2) }],
  [
    "Hydra's own name on loopback",
    { ...HYDRA, n1: { hostnames: { "n1.example.org": "127.0.1.1" } } },
    "names.loopback n1",
  ],
  [
    "Hydra's name is unknown to a worker",
    { ...HYDRA, all: { hostnames: { "n1.example.org": "192.0.2.1" } }, n3: { hostnames: {} } },
    "names.launcher n1",
    /n3: n1.example.org resolves to nothing/,
  ],
  [
    "MPI only in the login's PATH",
    saying("bash: line 1: orted: command not found", { n2: { remote: { programs: {} } } }),
    "launch.remote-path n2",
  ],
  [
    "a daemon that one node lacks, where no node has it in ssh's PATH",
    saying("bash: line 1: /opt/mpi/bin/orted: No such file or directory", {
      n2: { remote: { programs: {} } },
      n3: { remote: { programs: {} }, login: { programs: {} } },
    }),
    "launch.remote-path n3",
  ],
  [
    "another version on one node",
    { n3: { remote: { mpiVersion: "Open MPI 5.0.6" } }, job: hangs },
    "launch.versions n3",
  ],
  [
    "Open MPI 4.1.5 on PMIx 4.2.3",
    {
      all: {
        login: { mpiVersion: "Open MPI 4.1.5" },
        machine: { packages: { libpmix2: "4.2.3-1" } },
      },
      job: hangs,
    },
    "launch.pmix n1,n2,n3",
  ],

  [
    "a device name without its port",
    { n1: sets("UCX_NET_DEVICES", "rxe0"), job: overTcp },
    "mpi.device n1",
    /expected rxe0:1/,
  ],
  [
    "an interface's name selects TCP",
    { card: true, all: sets("UCX_NET_DEVICES", "ib0"), job: overTcp },
    "mpi.device n1,n2,n3",
  ],
  ["a setting that looks wrong is nothing while the job works", { n1: sets("UCX_NET_DEVICES", "mlx5_9:1") }],
  ["one GID index for all nodes", { all: sets("UCX_IB_GID_INDEX", "1"), job: hangs }, "mpi.gid n2,n3"],
  ["UCX held to TCP", { n2: sets("UCX_TLS", "tcp,self"), job: overTcp }, "mpi.rdma-excluded n2"],
  [
    "Debian's default settings",
    {
      neverApplied: true,
      all: {
        login: {
          settings: [
            { ...setting("OMPI_MCA_pml", "^ucx", "/etc/openmpi/openmpi-mca-params.conf"), kind: "file" },
          ],
        },
      },
      job: overTcp,
    },
    "mpi.ucx-off n1,n2,n3",
  ],
  [
    "UCX without verbs",
    { n3: { login: { ucxTransports: ["tcp/eth0"] } }, job: overTcp },
    "mpi.ucx-without-verbs n3",
  ],
  [
    "MPICH with ch3",
    { all: { login: { mpiVersion: "HYDRA MPICH Device: ch3:nemesis" } }, job: overTcp },
    "mpi.tcp-build n1,n2,n3",
  ],
  [
    "HPC-X for another driver",
    {
      card: true,
      job: hangs,
      all: {
        doctorFacts: { driverStack: { vendor: "MLNX_OFED_LINUX-4.9-0.1.7.0" } },
        login: {
          programs: {
            mpirun: "/opt/hpcx-v2.6.0-gcc-MLNX_OFED_LINUX-4.7-1.0.0.1-ubuntu18.04-x86_64/ompi/bin/mpirun",
          },
        },
      },
    },
    "mpi.other-driver n1,n2,n3",
  ],
  [
    "a device that is gone is no difference of versions",
    saying("UCX WARN network device 'mlx5_0:1' is not available\nreceived unexpected process identifier"),
    "mpi.no-device n1,n2,n3",
  ],
  [
    "a dat.conf from before the adapter",
    saying("dapl fabric is not available and fallback fabric is not enabled", {
      card: true,
      all: {
        login: {
          datConf: ['ofa-v2-mlx4_0-1 u2.0 nonthreadsafe default libdaploscm.so.2 dapl.2.0 "mlx4_0 1" ""'],
        },
      },
    }),
    "mpi.dat-conf n1,n2,n3",
  ],
  [
    "Intel MPI without DC",
    saying(
      "select.c:438 UCX  ERROR no active messages transport to <no debug data>: self/self - Destination is unreachable\nMPIDI_OFI_mpi_init_hook(1136): OFI get address vector map failed",
    ),
    "mpi.needs-dc n1,n2,n3",
  ],
  [
    "UCX for a newer CPU",
    saying("[n2:41] FATAL: UCX library was compiled with avx but CPU does not support it."),
    "mpi.newer-cpu n2",
  ],
  ["Yama", saying("[n3:9] process_vm_readv delivered 0 instead of 480960"), "mpi.cross-memory n3"],
  [
    "loss under load",
    saying("[n1:3] Transport retry count exceeded on mlx5_0:1/RoCE"),
    "mpi.packets-lost n1",
  ],
  [
    "a changed file is the likeliest cause",
    { job: hangs, drift: [{ node: "n2", playbook: "modules", summary: "update mpi-env", diff: "-a\n+b" }] },
    "mpi.changed n2",
    /"fix":"provision apply --only/,
  ],
]);
