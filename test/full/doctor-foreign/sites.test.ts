import { until } from "../../support/hosts-connect.js";
import { resetToHandMade } from "../../support/lab-by-hand.js";
import { testSites } from "../../support/lab-sites.js";
import { checkByNode, install, lab, NODES, on, onAll } from "../../support/lab.js";
import { configureSlurm, NODE_STATES, startJob } from "../../support/slurm.js";

const NUMBER = "n=$(hostname | tr -dc 0-9)";
const installOnAll = (packages) => Promise.all(NODES.map((node) => install(node, packages)));

const PREFIX = "/opt/openmpi-4.1.4";
const INTO_A_PREFIX = `mkdir -p ${PREFIX}/{bin,lib}
cp -rL /usr/lib/*/openmpi/include ${PREFIX}
mv /usr/bin/{orterun,orted,opal_wrapper} ${PREFIX}/bin
rm /usr/bin/mpi{run,exec,cc}*
cd ${PREFIX}/bin
ln -s orterun mpirun; ln -s opal_wrapper mpicc`;

const MODULE = `mkdir /usr/share/modules/modulefiles/openmpi4
cat >/usr/share/modules/modulefiles/openmpi4/4.1.4 <<'END'
#%Module
prepend-path PATH ${PREFIX}/bin
setenv OMPI_MCA_orte_launch_agent ${PREFIX}/bin/orted
setenv UCX_NET_DEVICES rxe0:1
setenv UCX_TLS rc,sm,self
setenv UCX_UD_VERBS_ETH_DGID_CHECK n
setenv OMPI_MCA_mca_base_env_list {UCX_NET_DEVICES;UCX_TLS;UCX_UD_VERBS_ETH_DGID_CHECK}
END
sed -i /UCX_/d /etc/environment`;

/**
 * Each node's cable ends in a router of its own, which has the guest's fabric card. A virtual cable drops what the
 * kernel's backlog cannot hold, and soft-RoCE takes such a drop for a fatal error.
 */
const ROUTED = `${NUMBER}
sysctl -q net.core.netdev_max_backlog=50000
rdma link delete rxe0
ip netns add leaf
ip link set eth1 netns leaf
ip link add fab0 mtu 9000 type veth peer name host mtu 9000 netns leaf
ip -n leaf address add 198.51.100.$n/24 dev eth1; ip -n leaf link set eth1 up
ip -n leaf address add 192.0.2.$((4 * n + 2))/30 dev host; ip -n leaf link set host up
ip netns exec leaf sysctl -q net.ipv4.ip_forward=1
for other in 1 2 3; do [ $other = $n ] || ip -n leaf route add 192.0.2.$((4 * other))/30 via 198.51.100.$other; done
ip address add 192.0.2.$((4 * n + 1))/30 dev fab0; ip link set fab0 up
ip route add 192.0.2.0/24 via 192.0.2.$((4 * n + 2))
rdma link add rxe0 type rxe netdev fab0`;

/** A tunnel is the second cable. An interface on top of eth1 would give rxe0 its GIDs too. */
const STORAGE = `${NUMBER}
ip link add stor0 type vxlan id 2 dstport 4789
for other in 1 2 3; do [ $other = $n ] || bridge fdb append 00:00:00:00:00:00 dev stor0 dst 192.0.2.1$other; done
ip address add 198.51.100.1$n/24 dev stor0; ip link set stor0 up
rdma link add rxe1 type rxe netdev stor0`;

const ADOPT = `sed -i '/^@include common-account/a account sufficient pam_succeed_if.so quiet user = admin\\naccount required pam_slurm_adopt.so' /etc/pam.d/sshd
sed -i /memlock.unlimited/d /etc/security/limits.conf
rm -r /etc/slurm/cgroup.conf ~mpi/.ssh/id_ed25519
sed -i 's/^PartitionName=small.*/PropagateResourceLimitsExcept=MEMLOCK/' /etc/slurm/slurm.conf
systemctl restart munge`;

const RXE_COUNTERS = "cat /sys/class/infiniband/rxe0/ports/1/hw_counters/{sent,rcvd}_pkts";
const untilStates = (pattern) => until(async () => pattern.test(await on("lab1", NODE_STATES)), 300);

testSites("soft-roce", resetToHandMade, {
  "Slurm with pam_slurm_adopt, and a job on one node": {
    async setUp() {
      const nodes = NODES.map((name, at) => ({ name, host: name, address: `10.0.2.1${at + 1}` }));
      const packages = "slurmd slurm-client munge libpam-slurm-adopt";
      await Promise.all(
        NODES.map((node) => install(node, node === "lab1" ? `${packages} slurmctld` : packages)),
      );
      await onAll(`${configureSlurm(nodes[0], nodes)}\n${ADOPT}`);
      await on("lab1", "systemctl restart slurmctld");
      await onAll("systemctl restart slurmd");
      await untilStates(/^(lab\d idle none\n?){3}$/);
      await on("lab1", startJob("admin", "lab3").replace("sleep 3600", "exec tail -f /dev/null"));
      await untilStates(/lab3 alloc/);
    },
    warnings: ["slurm.left-alone"],
    async also(t, result) {
      t.deepEqual(checkByNode(result, "mpi.transport"), { lab1: "pass", lab2: "pass", lab3: "skip" });
      t.is(await on("lab3", RXE_COUNTERS), "0\n0");
      t.is(await on("lab1", "squeue -h -t running -o '%u %N'"), "admin lab3");
      await untilStates(/lab1 idle.*\nlab2 idle/);
    },
    injure: () => on("lab2", "prlimit --pid $(pidof slurmd) --memlock=65536"),
    finding: "slurm.memlock lab2",
  },
  "MPI only behind a module": {
    setUp: async () => (await installOnAll("environment-modules"), onAll(`${INTO_A_PREFIX}\n${MODULE}`)),
    async also(t, _, { verify }) {
      t.is((await verify("--setup", "module load openmpi4")).status, 0);
    },
    injure: () => onAll("sed -i s/rxe0:1/mlx5_0:1/ /usr/share/modules/modulefiles/openmpi4/4.1.4"),
    finding: "mpi.device lab1",
    says: /UCX_NET_DEVICES=mlx5_0:1/,
  },
  "MPI in a prefix under /opt, and in nobody's PATH": {
    setUp: () => onAll(INTO_A_PREFIX),
    injure: () => on("lab3", `rm ${PREFIX}/bin/orted`),
    finding: "launch.remote-path lab3",
  },
  "two MPIs installed": {
    setUp: () => installOnAll("mpich libmpich-dev"),
    also: (t, { json }) => t.regex(json.checks.findLast(({ id }) => id === "mpi.job").summary, /^mpich: /),
    injure: () => lab("break", "root-only-device"),
    finding: "user.device-closed lab2",
  },
  "UCX left to choose its transports and devices": {
    setUp: () => onAll("sed -i '/UCX_TLS\\|UCX_NET_DEVICES/d' /etc/environment"),
    injure: () => on("lab3", "echo 'mpi - memlock 64' >/etc/security/limits.d/mpi.conf"),
    finding: "user.memlock lab3",
    says: /limits\.d\/mpi\.conf/,
  },
  "routed RoCE with a subnet for each node": {
    setUp: () => onAll(ROUTED),
    injure: () => on("lab2", "ip route del 192.0.2.0/24"),
    finding: "address.route lab2",
    says: /through its router/,
  },
  "a second fabric for storage": {
    setUp: () => onAll(STORAGE),
    injure: () => on("lab3", "rdma link delete rxe1"),
    finding: "driver.no-device lab3",
  },
  "a tcsh user whose MPI is MPICH": {
    async setUp() {
      await installOnAll("mpich libmpich-dev");
      await onAll(`update-alternatives --set mpi /usr/bin/mpicc.mpich; update-alternatives --set mpirun /usr/bin/mpirun.mpich
dpkg --purge --force-depends openmpi-bin libopenmpi-dev; usermod -s /usr/bin/tcsh mpi
sed -n 's/=/ /; s/rc,sm/ud,sm/; s/^UCX/setenv &/p' /etc/environment >~mpi/.cshrc; sed -i /UCX_/d /etc/environment`);
    },
    injure: () => lab("break", "launcher-firewall"),
    finding: "firewall.tcp lab1",
  },
});
