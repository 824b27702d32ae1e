import { sh } from "../../src/text/shell.js";
import { loadInventory } from "../../src/inventory/load.js";
import { createConnector } from "../../src/transport/connector.js";
import { judgeMpi } from "../../src/verify/mpi/checks.js";
import { runStacks } from "../../src/verify/mpi/run-stacks.js";
import { Sessions, testedCluster } from "../../src/verify/nodes/tested-cluster.js";
import { onHosts } from "./cli.js";
import { startHosts } from "./hosts.js";

export const PLAYBOOKS = ["--only", "hosts,ssh-trust,mpi,hostfiles,modules"];

/** A RoCE card whose name, port, GID index and model are each host's own: mlx5_0:1 and 3, mlx5_1:2 and 4. */
function card({ address, index }) {
  const hex = Buffer.from(address.split(".").map(Number)).toString("hex");
  const gid = index + 3;
  return sh`
    mkdir /run/class; cp -a /sys/class/net /run/class
    device=/run/class/infiniband/mlx5_${index}
    mkdir -p $device/device $device/ports/${index + 1}/{gids,gid_attrs/{types,ndevs}}
    printf 'PCI_SLOT_NAME=0000:01:00.0\nPCI_ID=15B3:101%s\n' ${index + 7} >$device/device/uevent
    cd $device/ports/*
    echo '4: ACTIVE' >state; echo '5: LinkUp' >phys_state; echo Ethernet >link_layer
    echo ${`0000:0000:0000:0000:0000:ffff:${hex.slice(0, 4)}:${hex.slice(4)}`} >gids/${gid}
    echo 'RoCE v2' >gid_attrs/types/${gid}; echo eth0 >gid_attrs/ndevs/${gid}
    mount -n --bind /run/class /sys/class`;
}

/** Hosts with a card each. `withMpi(stacks)` gives the commands for an inventory with those stacks. */
export async function startMpiHosts(count, { setup = () => "", share = [], slots = 1 } = {}) {
  const hosts = await startHosts(count, { setup: (host) => `${card(host)}\n${setup(host)}`, share });
  const nodes = hosts.nodes.map(({ name, address }) => [
    name,
    { slots, hcas: [{ fabric: "rdma", address }] },
  ]);
  const subnet = `${hosts.controllerAddress.replace(/\d+$/, "0")}/22`;
  const base = { fabrics: { rdma: { type: "roce", subnet } }, nodes: Object.fromEntries(nodes) };
  return { ...hosts, withMpi: (mpi) => onHosts(hosts, { ...base, mpi }) };
}

/** Runs a script in a login shell of the job user, and gives all that it printed. */
export async function asAlice(node, script, shell = "bash") {
  const run = sh`script=$(mktemp); cat >$script; chmod 644 $script; cd /home/alice
    timeout -s KILL 45 runuser -l alice -s /bin/bash -c "$(printf '%q ' ${shell}) -l <$script" >$script.out 2>&1
    cat $script.out`;
  return (await node.exec(run, { input: `${script}\n` })).stdout;
}

/** The environment of each rank of a job, by host. The first host launches it. */
export async function rankEnvironments({ nodes }, module, { flags = "", shell } = {}) {
  const program = "#!/bin/sh\nenv >/home/alice/rank.env\n";
  const prepare = sh`rm -f /home/alice/rank.env; printf %s ${program} >/tmp/rank; chmod 755 /tmp/rank`;
  await Promise.all(nodes.map((node) => node.exec(prepare)));
  const hostfile = /intel/.test(module) ? "-machinefile" : "--hostfile";
  const job = `mpirun ${hostfile} $MPI_HOSTFILE -n ${nodes.length} ${flags} /tmp/rank </dev/null`;
  const output = await asAlice(nodes[0], `module load ${module}\n${job}`, shell);
  return Promise.all(
    nodes.map(async (node) => {
      const { status, stdout } = await node.exec("cat /home/alice/rank.env", { check: false });
      if (status !== 0) throw new Error(`no rank ran on ${node.name}:\n${output}`);
      return Object.fromEntries(stdout.split("\n").map((line) => line.split(/=(.*)/, 2)));
    }),
  );
}

export const OWN_UCX_SETTINGS = [
  { UCX_NET_DEVICES: "mlx5_0:1", UCX_IB_GID_INDEX: "3", UCX_TLS: "^tcp" },
  { UCX_NET_DEVICES: "mlx5_1:2", UCX_IB_GID_INDEX: "4", UCX_TLS: "^tcp" },
];

const PROGRAM = String.raw`#include <mpi.h>
#include <stdio.h>
int main(void) {
  int one = 1, sum;
  MPI_Init(0, 0);
  MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("ranks: %d\n", sum);
  return MPI_Finalize();
}`;

/** Builds a real MPI program on every host, and gives a function that runs it with more flags. */
export async function buildProgram({ nodes }, module) {
  const build = sh`module load ${module}; printf %s ${PROGRAM} >sum.c; mpicc sum.c -o sum && echo built`;
  for (const output of await Promise.all(nodes.map((node) => asAlice(node, build))))
    if (!output.includes("built")) throw new Error(output);
  return (flags = "") =>
    asAlice(
      nodes[0],
      `module load ${module}\nmpirun --hostfile $MPI_HOSTFILE -n ${nodes.length} ${flags} ./sum </dev/null; echo "status $?"`,
    );
}

/** The MPI rung of verify alone, since these cards carry nothing. Gives its checks and evidence. */
export async function verifyStacks({ path }, { seconds = undefined } = {}) {
  const { cluster } = await loadInventory(path);
  const connector = createConnector({
    acceptNew: false,
    askSecret: () => Promise.reject(new Error("no secrets")),
  });
  const sessions = new Sessions(connector);
  try {
    const tested = testedCluster(
      cluster,
      await Promise.all(cluster.nodes.map((node) => sessions.open(cluster, node))),
    );
    const jobs = [];
    for await (const job of runStacks(tested, { logins: [], links: [] }, sessions, {
      onProgress() {},
      seconds,
    }))
      jobs.push(job);
    return { jobs, checks: jobs.flatMap((job) => judgeMpi(tested, job)) };
  } finally {
    await connector.close();
  }
}
