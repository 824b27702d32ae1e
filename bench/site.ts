import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { $ } from "zx";
import type { RunReport } from "../src/model/run-report.js";
import { sh } from "../src/text/shell.js";
import { BUILT_IN_NAMES } from "../playbooks/index.js";
import { fakeAdapters } from "../test/stand-ins/sysfs.js";
import { BIN } from "../test/support/cli.js";
import { startHosts } from "../test/support/hosts.js";
import { delayingRelay } from "./delay.js";
import { COUNT_ROUND_TRIPS, type Command } from "./meter.js";

export interface Host {
  readonly name: string;
  readonly address: string;
  readonly pid: number;
  readonly root: string;
  exec(script: string): Promise<{ readonly stdout: string }>;
}

/** Fresh hosts, and the playbooks whose end state is wanted on them. */
export interface Site {
  readonly hosts: readonly Host[];
  readonly playbooks: readonly string[];
  readonly directory: string;
  readonly inventory: string;
  readonly sshConfig: string;
  readonly key: string;
  readonly controllerAddress: string;
  /** Each host's sshd, as ADDRESS:PORT. */
  readonly endpoints: readonly string[];
}

export interface Work {
  readonly playbooks: readonly string[];
  readonly hasCards?: boolean;
  /** Added to each round trip. */
  readonly delayMilliseconds?: number;
}

const FIVE = ["hosts", "limits", "ssh-trust", "hostfiles", "modules"];

export const WORK = {
  five: { playbooks: FIVE },
  all: { playbooks: BUILT_IN_NAMES, hasCards: true },
  delayed: { playbooks: BUILT_IN_NAMES, hasCards: true, delayMilliseconds: 50 },
} as const satisfies Record<string, Work>;

export const CLUSTER = { version: 1, name: "bench", users: ["alice"], mpi: [{ stack: "openmpi" }] };

const FABRICS = {
  ib: {
    type: "infiniband",
    subnet: "10.10.0.0/16",
    rate: "EDR",
    mode: "datagram",
    mtu: 2044,
    opensm: "external",
  },
};

/** A ConnectX-5 with an active port, under a driver that is loaded. */
function withCard({ index }: { readonly index: number }): string {
  return `${fakeAdapters([{ ports: [{ netdev: "ib0" }] }], index)}
mkdir -p /run/modules/{ib_core,ib_uverbs,ib_umad,ib_ipoib,rdma_ucm,mlx5_core,mlx5_ib}; mount -n --bind /run/modules /sys/module`;
}

export async function withSite<Result>(
  count: number,
  { playbooks, hasCards, delayMilliseconds }: Work,
  work: (site: Site) => Promise<Result>,
): Promise<Result> {
  const setup = (host: { index: number }): string =>
    `${hasCards ? withCard(host) : ""}\n${COUNT_ROUND_TRIPS}`;
  const { nodes, stop, ...access } = await startHosts(count, { setup });
  const hosts: Host[] = nodes;
  const relays = await Promise.all(
    hosts.flatMap(({ address }) =>
      delayMilliseconds ? delayingRelay(access.controllerAddress, address, delayMilliseconds) : [],
    ),
  );
  try {
    const endpoints = hosts.map(({ address }, at) =>
      relays[at] ? `${access.controllerAddress}:${relays[at].port}` : `${address}:22`,
    );
    const detours = relays.map(
      ({ port }, at) =>
        `Host ${hosts[at]?.address}\n  HostName ${access.controllerAddress}\n  Port ${port}\n  HostKeyAlias ${hosts[at]?.address}\n`,
    );
    await writeFile(access.sshConfig, detours.join("") + (await readFile(access.sshConfig, "utf8")));
    const inventory = join(access.directory, "inventory.yaml");
    const entries = hosts.map(({ name, address }, at) => {
      const hcas = [{ fabric: "ib", address: `10.10.${at >> 7}.${(at & 127) + 1}` }];
      return [name, { address, ...(hasCards && { hcas }) }];
    });
    const fabric = hasCards && { driver: { stack: "inbox" }, fabrics: FABRICS };
    await writeFile(
      inventory,
      stringify({
        ...CLUSTER,
        ...fabric,
        ssh: { config: access.sshConfig },
        nodes: Object.fromEntries(entries),
      }),
    );
    return await work({ ...access, hosts, endpoints, playbooks, inventory });
  } finally {
    for (const relay of relays) relay.close();
    await stop();
  }
}

export function provision({ inventory, playbooks, directory }: Site, ...words: string[]): Command {
  return {
    words: [process.execPath, BIN, ...words, inventory, "--only", playbooks.join()],
    env: { HOME: directory },
  };
}

/** Ansible is spared the links of `MPI_HOME`, since `plan --export` gives only files. */
const SPARED = /\bmpi-home:/;

/** Throws unless `plan` finds nothing else to change, and the job user can use what was set up. */
export async function checkEndState(site: Site): Promise<void> {
  const { words, env } = provision(site, "plan", "--json", "--no-diff");
  const plan = await $({ env: { ...process.env, ...env }, nothrow: true, quiet: true })`${words}`;
  const isInOrder = ({ status, changes }: RunReport["nodes"][number]): boolean =>
    ["unchanged", "pending"].includes(status) && changes.every(({ id }) => SPARED.test(id));
  if (!(JSON.parse(plan.stdout) as RunReport).nodes.every(isInOrder))
    throw new Error(`the hosts are not in order:\n${plan.stdout}`);
  const [first, last] = [site.hosts[0], site.hosts.at(-1)];
  if (!first || !last) throw new Error("there is no host to check");
  const uses = [
    sh`getent hosts ${last.name}`,
    sh`grep -w ${last.name} /etc/provision/hostfile.openmpi`,
    ...(site.playbooks.includes("ssh-trust") ? [sh`ssh -o BatchMode=yes ${last.name} true`] : []),
    ...(site.playbooks.includes("modules") ? ["module load mpi/openmpi", 'test -r "$MPI_HOSTFILE"'] : []),
  ];
  await first.exec(sh`runuser -l alice -c ${uses.join(" && ")}`);
}
