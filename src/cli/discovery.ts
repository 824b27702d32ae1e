import { listHosts, type HostSources } from "../discover/host-lists.js";
import { discover, expectAllOnFabric, type Discovery } from "../discover/index.js";
import type { Cluster } from "../model/cluster.js";
import { UsageError } from "../model/errors.js";
import type { Connector } from "../model/session.js";
import { titleOf } from "../mpi/stacks.js";
import type { DiscoveryFlags } from "./flags.js";
import type { Terminal } from "./terminal.js";

const DEFAULT_NAME = "cluster";

export async function discoverHosts(
  sources: HostSources,
  flags: DiscoveryFlags & { readonly name?: string },
  terminal: Terminal,
  connector: Connector,
): Promise<Discovery> {
  const { sshUser: user, sshPort: port, sshKey: key, sshJump: jump, sshConfig: config } = flags;
  const { mpiPrefix = [] } = flags;
  const relative = mpiPrefix.find((prefix) => !prefix.startsWith("/"));
  if (relative !== undefined)
    throw new UsageError(
      `--mpi-prefix ${relative} is not an absolute path`,
      "Give the folder on the nodes that holds bin/mpirun.",
    );
  return discover({
    name: flags.name ?? DEFAULT_NAME,
    ...(await listHosts(sources)),
    partition: sources.slurm === true ? undefined : sources.slurm,
    ssh: { user, port, key, jump, config, transport: flags.sshTransport },
    users: flags.jobUser ?? [],
    mpiPrefixes: mpiPrefix,
    connector,
    onProgress: (text) => terminal.progress.activity("", text),
  });
}

/** The cluster that `--hosts` stands for. It says what was found, since that decides what is tested. */
export async function clusterOfHosts(
  hosts: string,
  flags: DiscoveryFlags,
  terminal: Terminal,
  connector: Connector,
): Promise<Cluster> {
  const { cluster, lostPorts, remarks } = await discoverHosts(
    { ranges: [hosts] },
    flags,
    terminal,
    connector,
  );
  const { fabrics, mpi, users, slurm } = cluster;
  const found = [
    fabrics.map(({ name, type }) => `fabric ${name} (${type})`).join(", ") || "no fabric",
    mpi.map(titleOf).join(", ") || "no MPI (see --mpi-prefix)",
    users[0] === undefined ? "no job user (see --job-user)" : `job user ${users[0]}`,
    ...(slurm ? ["Slurm"] : []),
  ];
  terminal.note([`Discovered: ${found.join("; ")}`, ...remarks].join("\n  "));
  // The tests notice Slurm by themselves, and then wait for no busy node.
  return expectAllOnFabric({ ...cluster, slurm: undefined }, lostPorts);
}
