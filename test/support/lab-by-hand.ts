import { provision } from "./cli.js";
import { edited, install, lab, NODES, on, onAll } from "./lab.js";

export const FOR_THE_USER = `printf '10.0.2.1%s lab%s\\n' 1 1 2 2 3 3 >>/etc/hosts
echo '* - memlock unlimited' >>/etc/security/limits.conf
install -d -o mpi -m 700 ~mpi/.ssh ~mpi/.openmpi
printf '%s\\n' 'pml = ucx' 'pml_ucx_tls = any' 'pml_ucx_devices = any' >~mpi/.openmpi/mca-params.conf`;

const SET_UP = `n=$(hostname | tr -dc 0-9)
ip link set eth1 mtu 9000 up
ip address add 192.0.2.1$n/24 dev eth1
modprobe -a rdma_rxe rdma_ucm
rdma link add rxe0 type rxe netdev eth1
printf '%s\\n' UCX_NET_DEVICES=rxe0:1 UCX_TLS=rc,sm,self UCX_UD_VERBS_ETH_DGID_CHECK=n >>/etc/environment
${FOR_THE_USER}`;

/** Installs the RDMA tools and Open MPI, runs the script, and gives the job user a key that all nodes accept. */
export async function setUpByHand(script = SET_UP) {
  await onAll("apt-get -q update");
  await Promise.all(
    NODES.map((node) =>
      install(node, "rdma-core ibverbs-utils rdmacm-utils perftest openmpi-bin libopenmpi-dev ucx-utils"),
    ),
  );
  await onAll(script);
  const key = await on("lab1", "ssh-keygen -q -t ed25519 -N '' -f /run/key; cat /run/key");
  const hostKeys = await onAll('echo "$(hostname) $(cat /etc/ssh/ssh_host_ed25519_key.pub)"');
  await onAll(`cd ~mpi/.ssh; umask 077
echo '${key}' >id_ed25519; ssh-keygen -y -f id_ed25519 >authorized_keys
echo '${hostKeys.join("\n")}' >known_hosts; chown mpi: *`);
}

/** Returns the guests to a working cluster that an admin typed in, and gives the commands for a minimal inventory of it. */
export async function resetToHandMade() {
  if ((await provision(["lab", "reset", "by-hand"])).status !== 0) {
    await lab("up");
    await lab("reset");
    await setUpByHand();
    await lab("save", "by-hand");
  }
  return edited((inventory) => {
    delete inventory.mpi;
    delete inventory.driver;
    delete inventory.fabrics.rdma.mtu;
  });
}
