import { readdirSync, readFileSync } from "node:fs";
import test from "ava";
import { diagnose } from "../../../src/doctor/diagnose.js";
import { RULES } from "../../../src/doctor/rules/index.js";
import { caseOf, LINK, measured, run, setting, table, touching } from "../../support/doctor-cases.js";
import { fatTree } from "../../support/infiniband-cases.js";
import { portOf } from "../../support/verify-evidence.js";

const ALL = "n1,n2,n3";
const hangs = () => "hung";
const saying = (text) => ({ job: () => text });
const loginTo = (node, text) => ({ login: (_, to) => to === node && text });
const drops = (text) => ({
  doctorFacts: { dropRules: [{ place: "nftables chain inet/site/input", text, direction: "in" }] },
});
const check = (id, status, fault) => ({
  checks: [
    { id, status, nodes: ["n2"], summary: "as the check says", fix: "Mend it.", ...(fault && { fault }) },
  ],
});
const obstacle = (stage, node) => ({
  obstacle: { stage, nodes: [node], problem: `the ${stage} step failed` },
});
const alice = (account) => ({
  facts: { users: [{ name: "alice", uid: 1000, shell: "/bin/bash", ...account }] },
});
const deviceFiles = (...names) => ({
  access: {
    files: Object.fromEntries(names.map((name) => [`/dev/infiniband/${name}`, "crw-rw-rw- root:root"])),
  },
});
const nextKernel = (vendor) => ({
  doctorFacts: {
    driverModules: {
      loaded: [],
      running: { kernel: "6.1", vendor: true },
      nextBoot: { kernel: "6.2", vendor },
    },
  },
});
const route = (netdev) => ({ routing: { routes: [{ from: "192.0.2.2", to: "192.0.2.3", netdev }] } });
const neighbour = (last) => ({
  routing: { fixedNeighbours: [{ address: "192.0.2.3", hardwareAddress: `02:00:00:00:00:${last}` }] },
});
const shaper = (netdev) => ({ routing: { shapers: [{ netdev, text: "netem loss 33%" }] } });
const withoutAddress = { noAddresses: true, job: hangs };
const ucx = (...settings) => ({ all: { login: { settings }, remote: { settings } }, job: hangs });
const unallocated = (isOrdinary) => ({
  allocation: {
    tasks: ["n1", "n3"].map((node) => ({ node, memlock: "unlimited" })),
    unallocated: [{ node: "n2", summary: "the node runs someone's job", fix: "Wait.", isOrdinary }],
  },
});
const RC = setting("UCX_TLS", "rc,sm,self");
const REFUSED = loginTo("n2", "Permission denied (publickey).");
const TIMED_OUT = loginTo("n2", "ssh: connect to host n2-rdma port 22: Connection timed out");

// The only finding, the case that gives it, and a case that is much like it and must not.
// prettier-ignore
const ROWS = [
  ["node.no-room n2", { n2: { machine: { freeKib: { "/dev/shm": 0 } } } }, { n2: { machine: { freeKib: { "/dev/shm": 8192 } } } }],
  ["fabric.shared-prefix n2", check("ib.prefix", "warn"), check("ib.prefix", "pass")],
  ["mpi.other-stack n2", check("mpi.job", "warn", "other-mpi"), check("mpi.job", "warn")],
  ["ssh.needs-job n2", loginTo("n2", "Access denied by pam_slurm_adopt: you have no active jobs on this node"), REFUSED],
  ["slurm.left-alone n2", unallocated(true), unallocated(false)],
  ["driver.no-device n2", { n2: { facts: { rdma: [] } } }, { card: true, n2: { facts: { rdma: [] }, doctorFacts: { cards: [{ address: "0000:03:00.0" }] } } }],
  ["driver.no-uverbs n2", { n2: { access: { modules: ["rdma_ucm"] } } }, { n2: { access: { modules: ["ib_uverbs"] } } }],
  ["driver.next-boot n2", { n2: nextKernel(false) }, { n2: nextKernel(true) }],
  ["driver.device-file n2", { n2: deviceFiles("rdma_cm") }, { n2: { access: { ...deviceFiles("uverbs1").access, fileOf: { rxe0: "/dev/infiniband/uverbs1" } } } }],
  ["driver.cm-file n2", { n2: deviceFiles("uverbs0") }, { n2: { access: { ...deviceFiles("uverbs0").access, modules: ["ib_uverbs"] } } }],
  ["driver.no-provider n2", { n2: { access: { library: { devices: [], complaints: [] } } } }, { n2: { access: { library: undefined } } }],
  ["driver.versions n2", check("node.versions", "warn"), check("node.versions", "pass")],
  ["link.not-found n2", { n2: { device: { parent: "eth0" }, port: { netdev: "eth0" } } }, { n2: { facts: { rdma: [] } } }],
  ["link.switched-off n2", { n2: { netdev: { up: false, carrier: false }, port: { state: "DOWN" } } }, { n2: { netdev: { carrier: false }, port: { state: "DOWN" } } }],
  ["link.shaped n2", { n2: shaper("eth1") }, { n2: shaper("eth0") }],
  ["link.bond n2", check("rdma.bond", "fail"), check("rdma.bond", "pass")],
  ["link.slower n2", check("baseline.ports", "warn", "slower-port"), check("baseline.ports", "warn")],
  ["link.history n2", check("ib.errors", "warn", "history-of-errors"), check("ib.errors", "fail", "damaged-on-host-cable")],
  ["fabric.changed-cable n2", check("baseline.cables", "warn", "moved-cable"), check("baseline.cables", "skip")],
  ["fabric.few-uplinks n2", check("ib.uplinks", "fail"), check("ib.uplinks", "pass")],
  ["fabric.bad-cable n2", check("ib.links", "fail"), check("ib.links", "skip")],
  ["fabric.ibdiagnet n2", check("ib.ibdiagnet", "warn"), { checks: [...check("ib.ibdiagnet", "warn").checks, ...check("ib.links", "fail").checks] }],
  ["address.missing n2", { n2: { netdev: { addresses: [] }, port: { gids: [] } } }, { n2: { netdev: { addresses: ["10.0.0.2/8", "192.0.2.2/24"] } } }],
  ["address.none n2", { ...withoutAddress, n2: { port: { gids: [] } } }, withoutAddress],
  ["address.route n2", { n2: route("eth0") }, { n2: route("eth1") }],
  ["address.neighbour n2", { n2: neighbour("99") }, { n2: neighbour("03") }],
  ["names.wrong n2", { n2: { facts: { wrongNames: [{ name: "n3-rdma", seen: "192.0.2.99", expected: "192.0.2.3" }] } } }, { login: (from) => from === "n2" && "ssh: Could not resolve hostname n3-rdma" }],
  ["names.same-hostname n2", { n2: { facts: { system: { hostname: "n1.example.org", bootId: "boot2" } } }, job: hangs }, { n2: { facts: { system: { hostname: "other.example.org", bootId: "boot2" } } }, job: hangs }],
  ["firewall.roce n2", { n2: drops("udp dport 4791 numgen random mod 100 < 5 drop") }, { n2: drops("tcp dport 4791 numgen random mod 100 < 5 drop") }],
  ["firewall.large-packets n2", { n2: drops("meta length > 1500 drop"), link: touching("n2", LINK.narrow) }, { n2: drops("tcp dport 23 drop"), link: touching("n2", LINK.narrow) }],
  ["firewall.ssh n2", { ...TIMED_OUT, n2: drops("tcp dport 22 drop") }, TIMED_OUT],
  ["user.missing n2", { n2: { facts: { users: [] } } }, { n2: { facts: { users: [{ name: "bob", uid: 1000 }, ...alice({ uid: 1001 }).facts.users] } } }],
  ["user.no-login n2", { ...loginTo("n2", "This account is currently not available."), n2: alice({ shell: "/sbin/nologin" }) }, REFUSED],
  ["user.uid n2", { n2: alice({ uid: 1001 }) }, { all: alice({ uid: 1001 }) }],
  ["user.device-closed n2", { n2: { login: { closed: ["/dev/infiniband/uverbs0"] } } }, { n2: { login: { closed: ["/dev/infiniband/uverbs1"] } } }],
  ["ssh.open-files n2", { ...REFUSED, n2: { policy: { refusals: ["Authentication refused: bad ownership or modes for directory /home/alice"] } } }, REFUSED],
  ["ssh.unknown-name n2", { login: (from) => from === "n2" && "ssh: Could not resolve hostname n3-rdma: Name or service not known" }, TIMED_OUT],
  ["ssh.no-server n2", TIMED_OUT, { ...TIMED_OUT, n2: drops("tcp dport 22 drop") }],
  ["ssh.failed n2", loginTo("n2", "exec request failed on channel 0"), REFUSED],
  ["launch.hostfile n1", obstacle("hostfile", "n3"), obstacle("setup", "n1")],
  ["launch.setup n1", obstacle("setup", "n1"), obstacle("compile", "n1")],
  ["launch.compiler n1", obstacle("compile", "n1"), obstacle("copy", "n1")],
  ["launch.copy n3", obstacle("copy", "n3"), obstacle("hostfile", "n3")],
  [`launch.bad-hosts ${ALL}`, saying("Open RTE was unable to open the hostfile:"), saying("unable to open input.dat")],
  [`launch.login ${ALL}`, saying("Host key verification failed."), saying("open: Permission denied")],
  [`launch.no-daemon ${ALL}`, saying("bash: line 1: mpirun: command not found"), saying("input.dat: No such file or directory")],
  [`launch.mismatch ${ALL}`, saying("ORTE_ERROR_LOG: Data unpack would read past end of buffer"), saying("UCX WARN network device 'mlx5_0:1' is not available\nreceived unexpected process identifier")],
  [`launch.no-callback ${ALL}`, saying("A process or daemon was unable to complete a TCP connection"), { ...saying("A process or daemon was unable to complete a TCP connection"), n1: drops("meta l4proto tcp drop"), callback: (_, to) => to === "n1" && "timed out" }],
  [`mpi.missing-library ${ALL}`, saying("./check: error while loading shared libraries: libmpi.so.40: cannot open shared object file"), saying("cannot open input.dat")],
  [`mpi.locked-memory ${ALL}`, saying("ibv_reg_mr(address=0x7f, length=4096) failed: Cannot allocate memory"), saying("malloc failed: Cannot allocate memory")],
  [`mpi.bad-value ${ALL}`, saying("parser.c:1 UCX  ERROR Invalid value for RNDV_THRESH: 'big'"), saying("parser.c:1 UCX  WARN  unused env variable: UCX_X")],
  [`mpi.soft-roce ${ALL}`, ucx(RC), ucx(RC, setting("UCX_UD_VERBS_ETH_DGID_CHECK", "n"))],
  [`mpi.over-tcp ${ALL}`, saying("tcp"), { ...ucx(setting("UCX_TLS", "tcp,self")), ...saying("tcp") }],
  ["check.failed n2", check("mpi.cleanup", "fail"), check("mpi.cleanup", "warn")],
];

const unclaimed = (...kernelLog) => ({
  card: true,
  n2: { facts: { rdma: [] }, doctorFacts: { cards: [{ address: "0000:03:00.0" }] }, access: { kernelLog } },
});
const eth = (name, address) => ({ name, up: true, carrier: true, mtu: 9000, addresses: [address] });
const docker = (last) => ({
  facts: { network: [eth("eth1", `192.0.2.${last}/24`), eth("docker0", "172.17.0.1/16")] },
});
const cutOff = (node, trouble) => ({ link: touching(node, trouble) });
const onlyBetween = (a, b) => (nodes) => nodes.includes(a) && nodes.includes(b);
const sets = (name, value) => ({ login: { settings: [setting(name, value)] } });
const hpcx = (builtFor, vendor) => ({
  doctorFacts: { driverStack: { vendor } },
  login: { programs: { mpirun: `/opt/hpcx-v2.6.0-gcc-${builtFor}-ubuntu18.04-x86_64/ompi/bin/mpirun` } },
});
const smallJobs = (hang) => ({ count: 4, matrix: true, job: (nodes) => hang(nodes) && "hung" });
const both = (frame) => ({ parent: frame, child: frame });

function usersJob(
  status,
  output,
  { ldd = "libmpi.so.40 => /usr/lib/libmpi.so.40", n3, processes = [] } = {},
) {
  const shell = { limits: {}, closed: [], programs: {}, settings: [], mpiVersion: "Open MPI 4.1.6" };
  const copy = { checksum: "7", ldd };
  const copies = { n1: copy, n2: copy, n3: n3 ?? copy };
  const launch = { words: ["mpirun", "./app"], shell, program: "/home/alice/app", copies };
  const counters = { n1: {}, n2: {}, n3: {} };
  return {
    userJob: {
      node: "n1",
      user: "alice",
      seconds: 30,
      run: run(status, output),
      launch,
      counters,
      processes,
    },
  };
}

const RANK_FAILED = "mpirun detected that one or more processes exited with non-zero status";
const UNPLUGGED = { state: "DOWN", physicalState: "Polling" };
const DATAGRAM = { mode: "datagram", mtu: 2044 };
const HYDRA = { neverApplied: true, mpi: [{ stack: "mpich" }], job: hangs };
const NO_PING = { ping: LINK.dead.ping };
const SLOW = { bandwidth: measured(20) };
const N1_N3_APART = { link: (...ends) => onlyBetween("n1", "n3")(ends) && LINK.noRdma };
const NO_CALLBACK = { callback: (_, to) => to === "n1" && "timed out" };
const SMALL_SLURMD = { policy: { daemons: [{ name: "slurmd", memlockKib: 64 }] } };
const DAT_LINE = 'ofa-v2-mlx5_0-1 u2.0 nonthreadsafe default libdaploscm.so.2 dapl.2.0 "mlx5_0 1" ""';

// The finding that must not be given, what the case is instead, the case, and all the findings that it does give.
// The other files of this folder have the cases that give these findings.
// prettier-ignore
const NEAR_MISSES = [
  ["node.unreachable", "only its peers cannot log in", TIMED_OUT, "ssh.no-server"],
  ["driver.unsigned", "an unsigned driver only taints the kernel", unclaimed("mlx_compat: module verification failed: signature and/or required key missing - tainting kernel"), "driver.not-loaded"],
  ["driver.wrong-kernel", "the version at fault is the firmware's", unclaimed("mlx4_core: Installed FW has unsupported command interface revision 1, this driver version supports only revisions 2 to 3"), "driver.firmware"],
  ["driver.firmware", "the firmware is only named beside a symbol that does not fit", unclaimed("mlx5_core: firmware version: 16.35.3006", "mlx5_ib: Unknown symbol ib_register_device"), "driver.wrong-kernel"],
  ["driver.firmware", "the driver only printed its banner", unclaimed("mlx5_core 0000:03:00.0: firmware version: 16.35.3006"), "driver.not-loaded"],
  ["driver.not-loaded", "the card has no driver because Secure Boot refuses it", unclaimed("Loading of unsigned module is rejected"), "driver.unsigned"],
  ["driver.no-cm", "no module is loaded because there is no device", { n2: { facts: { rdma: [] }, access: { modules: [] } } }, "driver.no-device"],
  ["driver.no-umad", "no module is loaded because there is no card", { card: true, n2: { facts: { rdma: [] }, access: { modules: [] } } }, "driver.no-device"],

  ["link.wrong-type", "the Ethernet port is a spare beside an unplugged one", { card: true, n2: { facts: { rdma: [{ name: "mlx5_0", ports: [portOf(1, UNPLUGGED)] }, { name: "mlx5_1", ports: [portOf(1, { linkLayer: "Ethernet" })] }] } } }, "link.down"],
  ["link.wrong-port", "the other port has no cable either", { card: true, hca: { port: 1 }, n2: { device: { ports: [portOf(1, UNPLUGGED), portOf(2, UNPLUGGED)] } } }, "link.down"],
  ["link.down", "the port has a link and waits for a manager", { card: true, all: { port: { state: "INIT" } } }, "fabric.no-manager"],
  ["link.slow", "all links have the same low rate", { card: true, all: { port: { rateGbps: 40, speed: "QDR" } } }],
  ["link.pcie", "half the lanes at twice the speed carry the link", { card: true, all: { pci: { speed: 16, maxSpeed: 16, width: 8, maxWidth: 8 } } }],
  ["link.errors", "the packets are lost on a cable between switches", { tree: true, all: { errors: { "hw_counters/packet_seq_err": 31 } }, switchErrors: { "leaf2:7": 30 } }, "fabric.noisy-cable"],
  ["fabric.noisy-cable", "the switch port's cable leads to a node", { tree: true, switchErrors: { "leaf2:1": 30 } }, "link.errors"],
  ["fabric.manager-port", "the master's opensm has stopped", { tree: true, managers: ["n2"], n1: { opensm: false } }, "fabric.managers"],
  ["fabric.no-manager", "the master is unplugged and the standby is about to take over", { tree: true, managers: [], n1: { port: UNPLUGGED } }, "link.down"],
  ["fabric.managers", "no manager runs at all", { tree: true, managers: [], all: { opensm: false } }, "fabric.no-manager"],
  ["fabric.partition", "the port is in it, as a limited member", { tree: true, n1: { keys: [0xffff, 1] } }, "fabric.limited-members"],
  ["fabric.limited-members", "a limited member has left the partition", { tree: true, n3: { keys: [0xffff] } }, "fabric.partition"],
  ["fabric.stock-opensm", "the fabric is only EDR", { card: true, n1: { machine: { packages: { opensm: "3.3.23-2" } } }, link: () => LINK.narrow }, "address.path-mtu"],

  ["address.duplicate", "the shared address is docker0's", { n1: docker(1), n2: docker(2) }],
  ["address.netmask", "the netmask is right and a route is wrong", { n2: route("eth0") }, "address.route"],
  ["address.mode", "all nodes are in datagram mode and the inventory is silent", { tree: true, fabric: { mode: undefined, mtu: undefined }, all: both(DATAGRAM) }],
  ["address.mtu", "the MTU follows from the IPoIB mode", { tree: true, n2: both(DATAGRAM) }, "address.mode"],
  ["address.child", "it has no carrier because the port is outside the partition", { tree: true, n3: { keys: [0xffff], child: { carrier: false } } }, "fabric.partition"],
  ["address.child-path", "the pings fail because the port has left the partition", { tree: true, n3: { keys: [0xffff] }, childPing: touching("n3", LINK.dead) }, "fabric.partition"],
  ["address.shared-subnet", "each interface answers ARP only for itself", { n1: { facts: { network: [eth("eth1", "192.0.2.1/24"), eth("eth9", "192.0.2.9/24")] }, routing: { arpIgnore: { eth9: 2 } } } }],
  ["address.path-mtu", "small packets are lost too", cutOff("n2", LINK.dead), "address.unreachable"],
  ["address.unreachable", "the node only ignores pings", cutOff("n2", NO_PING)],

  ["firewall.all", "the rule is for other addresses", { n2: drops("ip saddr 10.0.0.0/8 drop"), ...cutOff("n2", LINK.dead) }, "address.unreachable"],
  ["firewall.roce", "the rule is for TCP's port 4791", { n2: drops("tcp dport 4791 drop"), ...cutOff("n2", LINK.noRdma) }, "verbs.node"],
  ["firewall.roce", "the limit is on packets from outside the cluster", { n2: drops("ip saddr 10.0.0.0/8 udp dport 4791 limit rate over 10/second drop") }],
  ["firewall.roce", "the limit is on another port with those digits", { n2: drops("udp dport 47910 limit rate over 10/second drop") }],
  ["firewall.large-packets", "the rule is for large DNS packets", { n2: drops("udp dport 53 meta length > 512 drop"), ...cutOff("n2", LINK.narrow) }, "address.path-mtu"],
  ["firewall.tcp", "the rule is for low ports", { n1: drops("tcp dport 1-1023 drop"), ...NO_CALLBACK }, "launch.callback"],
  ["launch.callback", "the site's own jobs work without that port", { neverApplied: true, ...NO_CALLBACK }],

  ["user.memlock", "only the doctor's own login has the default limit", { n2: { login: { limits: { l: "8192" } } } }],
  ["user.daemon-memlock", "slurmd lifts the limit for its tasks", { tasks: {}, n2: SMALL_SLURMD }],
  ["user.limit", "the limit on open files is low but enough", { n2: { remote: { limits: { n: "256" } } }, job: hangs }, "mpi.failed"],

  ["verbs.direction", "writes fail both ways", { reversed: true, ...N1_N3_APART }, "verbs.pair"],
  ["verbs.node", "each of the two nodes works with another", N1_N3_APART, "verbs.pair"],
  ["verbs.pair", "every failed pair has the same node", cutOff("n2", LINK.noRdma), "verbs.node"],
  ["verbs.islands", "the group that is cut off is a single node", { count: 4, ...cutOff("n4", LINK.noRdma) }, "verbs.node"],
  ["verbs.everywhere", "every node has failures, but works within its group", { count: 4, link: (from, to) => from > "n2" !== to > "n2" && LINK.noRdma }, "verbs.islands"],
  ["cm.failed", "plain RDMA fails too", { link: () => LINK.noRdma }, "verbs.everywhere"],
  ["verbs.slow", "soft-RoCE's figures follow the CPU's load", { count: 5, ...cutOff("n2", { bandwidth: measured(60) }) }],
  ["verbs.slow", "the link's rate explains it", { count: 4, card: true, fabric: { rate: "EDR" }, n2: { port: { rateGbps: 25, lanes: 1 } }, ...cutOff("n2", SLOW) }, "link.slow"],

  ["ssh.host-key", "ssh only notes a new host key", loginTo("n2", "Warning: Permanently added the ED25519 host key for 'n2-rdma'.\nPermission denied (publickey)."), "ssh.refused"],
  ["ssh.refused", "the key is accepted and the shell cannot be run", loginTo("n2", "/bin/bash: Permission denied"), "ssh.failed"],
  ["slurm.no-allocation", "only one node is drained", check("slurm.allocation", "skip"), "slurm.out-of-reach"],
  ["slurm.out-of-reach", "Slurm grants nothing", check("slurm.allocation", "fail"), "slurm.no-allocation"],
  ["slurm.no-task", "the user has no account there", { ...check("slurm.launch", "fail"), n2: { facts: { users: [] } } }, "user.missing"],
  ["slurm.memlock", "the tasks' limit is large, though not unlimited", { tasks: { n2: 64 * 2 ** 20 } }],

  ["app.not-found", "the missing file is the program's input", usersJob(1, `input.dat: No such file or directory\n${RANK_FAILED}`), "app.failed"],
  ["app.static", "the program is a script", usersJob(1, RANK_FAILED, { ldd: "not a dynamic executable" }), "app.failed"],
  ["app.missing-library", "the job finds it through its own LD_LIBRARY_PATH", usersJob(0, "hello", { ldd: "libfftw3.so.3 => not found" })],
  ["app.other-mpi", "Open MPI's library lies in a folder named after MPICH", usersJob(1, RANK_FAILED, { ldd: "libmpi.so.40 => /opt/mpich-or-openmpi/libmpi.so.40" }), "app.failed"],
  ["app.no-access", "the job does not use the node on which it may not be run", usersJob(1, RANK_FAILED, { n3: { ldd: "", obstacle: { kind: "noexec", point: "/home" } } }), "app.failed"],
  ["app.different-copies", "a node has no copy at all", usersJob(1, "mpirun was unable to launch the application", { n3: { ldd: "" } }), "app.not-found"],
  ["app.hung", "a daemon cannot call back", usersJob("deadline", "", { processes: [{ node: "n2", name: "orted", dialling: ["192.0.2.1:41000"] }] }), "launch.callback"],
  ["app.failed", "the crash comes from too little locked memory", { ...usersJob(139, "rank 1 on node n2 exited on signal 11"), n2: { memlock: 64 } }, "user.memlock"],

  ["mpi.other-driver", "HPC-X was built for another patch level of the same driver", { card: true, all: hpcx("MLNX_OFED_LINUX-4.7-1.0.0.1", "MLNX_OFED_LINUX-4.7-3.2.9.0"), job: hangs }, "mpi.failed"],
  ["mpi.ucx-without-verbs", "UCX has only the mlx5 transports", { card: true, n2: { login: { ucxTransports: ["tcp/eth0", "dc_mlx5/mlx5_0:1"] } }, job: hangs }, "mpi.failed"],
  ["mpi.tcp-build", "ch3:mrail is MVAPICH2's RDMA device", { all: { login: { mpiVersion: "MVAPICH2 Device: ch3:mrail" } }, job: hangs }, "mpi.failed"],
  ["mpi.dat-conf", "the adapter's line is not the first", { card: true, all: { login: { datConf: [DAT_LINE.replaceAll("mlx5", "mlx4"), DAT_LINE] } }, ...saying("dapl fabric is not available") }, "mpi.no-device"],
  ["mpi.device", "the list also has a device that the node has", { card: true, n1: sets("UCX_NET_DEVICES", "mlx5_1:1,mlx5_0:1"), job: hangs }, "mpi.failed"],
  ["mpi.gid", "the index is left to UCX", { n1: sets("UCX_IB_GID_INDEX", "auto"), job: hangs }, "mpi.failed"],
  ["mpi.rdma-excluded", "it is TCP that is shut out", { card: true, n1: sets("UCX_TLS", "^tcp"), job: hangs }, "mpi.failed"],
  ["mpi.ucx-off", "openib takes UCX's place", { card: true, ...ucx(setting("OMPI_MCA_pml", "ob1"), setting("OMPI_MCA_btl", "openib,self")) }, "mpi.failed"],
  ["mpi.changed", "what has changed is not MPI's", { drift: [{ node: "n2", playbook: "firewall", summary: "update the rules" }], job: hangs }, "mpi.failed"],

  ["launch.interface", "the subnet that it is held to is the fabric's", { n1: sets("OMPI_MCA_oob_tcp_if_include", "ib0,192.0.2.0/24"), job: hangs }, "mpi.failed"],
  ["launch.remote-path", "mpirun finds its daemon without the PATH", { n2: { remote: { programs: {} } }, ...saying("orted: lost its connection") }, "mpi.failed"],
  ["launch.versions", "ssh gives the right MPI, whatever a login gives", { n2: { login: { mpiVersion: "Open MPI 5.0.6" }, remote: { mpiVersion: "Open MPI 4.1.6" } }, job: hangs }, "mpi.failed"],
  ["launch.pmix", "Open MPI 4.1.6 works with that PMIx", { all: { machine: { packages: { libpmix2: "4.2.3-1" } } }, job: hangs }, "mpi.failed"],
  ["launch.stray-network", "the launcher is held to the fabric", { n1: { ...docker(1), ...sets("OMPI_MCA_oob_tcp_if_include", "eth1") }, n2: docker(2), job: hangs }, "mpi.failed"],
  ["names.loopback", "it is another node that resolves the launcher's name to loopback", { ...HYDRA, n1: { hostnames: { "n1.example.org": "192.0.2.1" } }, n2: { hostnames: { "n1.example.org": "127.0.1.1" } } }, "names.launcher"],
  ["names.launcher", "Open MPI hands out addresses, not names", { neverApplied: true, n3: { hostnames: {} }, job: hangs }, "mpi.failed"],

  ["launch.slots", "the slots are the program's own", saying("fatal: not enough slots in the hash table"), "mpi.failed"],
  ["mpi.newer-cpu", "what is illegal is an argument", saying("DGEMM: parameter number 8 had an illegal value"), "mpi.failed"],
  ["mpi.needs-dc", "the transport that is missing is not DC", saying("UCX ERROR no active messages transport to n2: posix/memory - Destination is unreachable"), "mpi.unreachable"],
  ["mpi.cross-memory", "the other rank has died", saying("Read -1, expected 4096, errno = 14"), "mpi.failed"],
  ["mpi.no-device", "Open MPI only looked for Amazon's card first", saying("mtl_ofi_component.c:698: EFA specific fi_getinfo(): No data available"), "mpi.failed"],
  ["mpi.no-device", "what is not available is a GPU", saying("CUDA device 0 is not available"), "mpi.failed"],
  ["mpi.packets-lost", "perftest's packets are lost too", { ...usersJob(1, "Transport retry count exceeded on mlx5_0:1"), ...cutOff("n2", LINK.noRdma) }, "verbs.node"],

  ["launch.own-name", "it is the launcher that cannot look a host up", saying("[mpiexec@n1] HYDU_sock_connect (sock.c:113): unable to get host address for n9"), "launch.bad-hosts"],
  ["launch.pmi", "the plug-in that srun lacks is not for MPI", saying("srun: error: spank: x11.so: Plugin file not found"), "mpi.failed"],
  ["launch.clock", "what has expired is a licence", saying("fatal: licence expired"), "mpi.failed"],
  ["launch.daemon-lost", "the daemon ran, and could not call back", saying("A process or daemon was unable to complete a TCP connection\nORTE was unable to reliably start one or more daemons."), "launch.no-callback"],
  ["launch.failed", "a rank ran", usersJob(1, RANK_FAILED), "app.failed"],
  ["app.not-runnable", "what may not be run is the launcher's proxy", saying("execvp error on file /opt/mpi/bin/hydra_pmi_proxy (Permission denied)"), "launch.no-daemon"],
  ["mpi.open-files", "a file cannot be opened for another reason", saying("fatal: cannot open files"), "mpi.failed"],
  ["mpi.pml-mismatch", "the ranks agree", saying("fatal after we selected pml ucx"), "mpi.failed"],
  ["mpi.unreachable", "what is out of reach is a licence server", saying("licence: Destination is unreachable"), "mpi.failed"],

  ["mpi.islands", "the node that is cut off fails even alone", smallJobs((nodes) => nodes.includes("n3")), "mpi.node"],
  ["mpi.node", "the node that fails with all others works alone", smallJobs((nodes) => nodes.includes("n3") && nodes.length > 1), "mpi.islands"],
  ["mpi.pair", "every failed pair has the same node", smallJobs((nodes) => nodes.includes("n2")), "mpi.node"],
  ["mpi.everywhere", "MPI fails on single nodes too", smallJobs(() => true), "mpi.failed"],
  ["mpi.failed", "only the user's job fails", usersJob(1, `fatal: bad input\n${RANK_FAILED}`), "app.failed"],
  ["check.not-run", "the tests were skipped for a known fault", { n2: { facts: { rdma: [] } } }, "driver.no-device"],
];

/**
 * `caseOf`, with two more keys: `tree` starts from `fatTree`, and `tasks` starts a task under Slurm on every node, with
 * these limits on locked memory.
 */
function build({ tree, tasks, ...description }) {
  const given = caseOf({ job: () => false, ...(tree ? fatTree(description) : description) });
  const task = ({ name }) => ({ node: name, name, run: run(0), memlock: tasks[name] ?? "unlimited" });
  if (tasks) given.evidence.allocation = { tasks: given.cluster.nodes.map(task) };
  return given;
}

/** Every value that these rules read while the case is diagnosed, in order. */
function readBy(rules, description) {
  const reads = [];
  const proxies = new WeakMap();
  function watch(value, key) {
    if (typeof value === "function") return (...args) => watch(value(...args), key);
    if (!Array.isArray(value) && value?.constructor !== Object) {
      reads.push(`${String(key)}=${String(value)}`);
      return value;
    }
    function get(target, name) {
      // A check's status stands for what it has measured.
      if (name === "status") reads.push(target.summary);
      return name in target && !Object.hasOwn(target, name) ? target[name] : watch(target[name], name);
    }
    // Rules compare ports and interfaces by identity.
    if (!proxies.has(value)) {
      const proxy = new Proxy(value, { get });
      proxies.set(value, proxy).set(proxy, proxy);
    }
    return proxies.get(value);
  }
  const watched = (rule) => ({ ...rule, find: (given) => rule.find(watch(given)) });
  diagnose(
    build(description),
    RULES.map((rule) => (rules.includes(rule) ? watched(rule) : rule)),
  );
  return reads.join("\n");
}

/** Each thing that a description says, such as "n2.access.modules", with the description that lacks it. */
function partsOf(description, path = []) {
  return Object.entries(description).flatMap(([key, value]) => {
    const here = [...path, key];
    const rest = Object.fromEntries(Object.entries(description).filter(([other]) => other !== key));
    const isGroup = /^(n\d|all)$/.test(here[0]) && here.length < 3 && value?.constructor === Object;
    return isGroup
      ? partsOf(value, here).map(([name, less]) => [name, { ...rest, [key]: less }])
      : [[here.join("."), rest]];
  });
}

function changesKnownField(description, less) {
  const [withIt, without] = [description, less].map((one) => JSON.stringify(build(one)));
  return withIt !== without && withIt.match(/"\w+":/g).every((key) => without.includes(key));
}

/** This rule reads only which nodes did not answer, and any change to that is the fault itself. */
const READS_ONLY_THE_FAULT = "node.unreachable";

/** A row with a misspelt key would pass for ever, as a healthy cluster. */
function expectNearMiss(t, id, description) {
  const rules = RULES.filter((rule) => rule.id === id);
  t.is(rules.length, 1, "no rule has this id");
  const found = diagnose(build(description)).map((finding) => finding.id);
  t.false(found.includes(id));

  const { card, count, tree, neverApplied, mpi } = description;
  const healthy = { card, count, tree, neverApplied, mpi };
  if (id !== READS_ONLY_THE_FAULT)
    t.true(
      readBy(rules, description) !== readBy(rules, healthy),
      "the rule reads what a healthy cluster has",
    );
  // A part that no rule reads may be there to tempt one, but then it must change a field that exists without it.
  for (const [name, less] of partsOf(description).filter(([part]) => !(part in healthy)))
    t.true(
      changesKnownField(description, less) || readBy(RULES, description) !== readBy(RULES, less),
      `${name} has no effect`,
    );
  return found;
}

for (const [row, [finding, fault, nearMiss]] of ROWS.entries()) {
  const [id] = finding.split(" ");
  table(test, [[`row ${row + 1}: ${id} is found`, fault, finding]]);
  test(`row ${row + 1}: ${id} is not found in a case like it`, (t) => void expectNearMiss(t, id, nearMiss));
}

for (const [id, reason, nearMiss, ...instead] of NEAR_MISSES)
  test(`${id} is not found when ${reason}`, (t) => t.deepEqual(expectNearMiss(t, id, nearMiss), instead));

test("every rule has a near miss", (t) => {
  const covered = new Set([...ROWS, ...NEAR_MISSES].map(([finding]) => finding.split(" ")[0]));
  t.deepEqual(
    RULES.map(({ id }) => id).filter((id) => !covered.has(id)),
    [],
  );
});

test("every rule has a case that expects its finding", (t) => {
  const folder = new URL(".", import.meta.url);
  const cases = readdirSync(folder).map((name) => readFileSync(new URL(name, folder), "utf8"));
  const expected = new Set(cases.join("").match(/(?<=["`])[a-z]+\.[a-z-]+(?= (n\d|\$\{)|"\])/g));
  t.deepEqual(
    RULES.map(({ id }) => id).filter((id) => !expected.has(id)),
    [],
  );
});
