import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ipoib } from "../../playbooks/ipoib.js";
import { roce } from "../../playbooks/roce.js";
import { apply, plan } from "../../src/engine/apply.js";
import { rollback } from "../../src/engine/rollback.js";
import { raw, sh } from "../../src/text/shell.js";
import { createConnector } from "../../src/transport/connector.js";
import { SOFT_ROCE } from "../stand-ins/network/install.js";
import { fakeAdapters } from "../stand-ins/sysfs.js";
import { clusterOf } from "./adapter-facts.js";
import { startHosts } from "./hosts.js";

/** Debian's network backends, unpacked in a folder. On this machine they would take over its network. */
function unpackedManagers() {
  const folder = join(tmpdir(), "provision-network-managers");
  if (existsSync(folder)) return folder;
  const draft = mkdtempSync(`${folder}-`);
  mkdirSync(join(draft, "root"));
  const script = sh`set -e -o pipefail
wanted='ifupdown netplan.io network-manager udev dbus systemd'
missing=$(apt-get install -s --no-install-recommends --no-upgrade $wanted | sed -n 's/^Inst \([^ ]*\) (.*/\1/p')
for name in $missing; do apt-get download -qq "$name" && dpkg-deb -x "$name"_*.deb root; done`;
  execFileSync("bash", ["-c", script], { cwd: draft, stdio: "pipe" });
  // Another test file may have been quicker.
  if (!existsSync(folder)) renameSync(join(draft, "root"), folder);
  rmSync(draft, { recursive: true });
  return folder;
}

const enable = (unit) =>
  sh`ln -sf ${`/lib/systemd/system/${unit}.service`} /etc/systemd/system/multi-user.target.wants/`;

const waitFor = (test) => sh`timeout 30 bash -c ${`until ${test}; do sleep 0.05; done`} >/dev/null 2>&1`;

const daemon = (command) =>
  `setsid ${command} >>/run/manager.log 2>&1 </dev/null & echo $! >/run/manager.pid`;

const NETWORKD = `${daemon("/lib/systemd/systemd-networkd")}\n${waitFor("busctl list --acquired | grep network1")}`;

/** How to set each manager up, and what it does at boot. None gets the host's own eth0. */
const MANAGERS = {
  none: { install: "", boot: "" },
  networkd: { install: enable("systemd-networkd"), boot: NETWORKD },
  netplan: {
    install:
      "mkdir -p /etc/netplan; echo 'network: {version: 2}' | install -m 600 /dev/stdin /etc/netplan/01-base.yaml",
    // Its units make a folder by which programs would take the host for one that runs systemd.
    boot: `netplan generate; rm -rf /run/systemd/system\n${NETWORKD}`,
  },
  NetworkManager: {
    install: sh`${raw(enable("NetworkManager"))}
printf '%s\n' [main] plugins=keyfile dns=none 'no-auto-default=*' auth-polkit=false \
  [keyfile] 'unmanaged-devices=interface-name:eth0;interface-name:*~' >/etc/NetworkManager/NetworkManager.conf`,
    boot: `${daemon("NetworkManager --debug")}\n${waitFor("nm-online -s -t 1")}`,
  },
  ifupdown: {
    install: `${enable("networking")}\necho 'source /etc/network/interfaces.d/*' >/etc/network/interfaces`,
    boot: "mkdir -p /run/network; ifup -a",
  },
};

/** Ethernet interfaces eth1 and eth2 with a carrier, for soft-RoCE. */
export const PLAIN_INTERFACES = sh`for name in eth1 eth2; do
  ip link add $name type veth peer name $name~
  ip link set $name~ mtu 9000 up
done
${raw(fakeAdapters([]))}
${raw(SOFT_ROCE)}`;

/** Options for `startHosts` that run the real network manager. `setup` gives a host its interfaces and other people's files. */
export function managerSetup(manager, setup) {
  const folder = unpackedManagers();
  return {
    share: [folder],
    setup: (host) => sh`tar -C ${folder} -c . | tar -C / -x --keep-directory-symlink --no-overwrite-dir
ldconfig
rm -f /etc/systemd/system/*.wants/{systemd-networkd,networking,NetworkManager}.service
mkdir -p /run/dbus /run/systemd/netif /etc/systemd/system/multi-user.target.wants
chown systemd-network: /run/systemd/netif
${raw(MANAGERS[manager].install)}
${raw(typeof setup === "function" ? setup(host) : setup)}
dbus-daemon --system --fork
${raw(MANAGERS[manager].boot)}`,
  };
}

export async function networkHosts(t, manager, { count = 1, setup = PLAIN_INTERFACES } = {}) {
  const hosts = await startHosts(count, managerSetup(manager, setup));
  t.teardown(() => hosts.stop());
  const exec = async (script, index = 0) =>
    (await hosts.nodes[index].exec(`set -e\n${script}`)).stdout.trim();
  return {
    hosts,
    exec,
    ...commandsOn(hosts),
    until: (test) => exec(waitFor(test)),
    /** Whether the interface is up, its MTU and its IPv4 addresses, as the kernel has them. */
    async live(netdev, index) {
      const [link] = JSON.parse(await exec(sh`ip -j address show dev ${netdev}`, index));
      const addresses = link.addr_info.filter(({ family }) => family === "inet");
      const state = link.flags.includes("UP") ? "up" : "down";
      return [state, link.mtu, ...addresses.map(({ local, prefixlen }) => `${local}/${prefixlen}`)].join(" ");
    },
    /** Ends the manager, forgets all that a boot forgets about `netdevs`, and does what the boot would do. */
    reboot: (netdevs, forget = "") =>
      exec(sh`if [ -e /run/manager.pid ]; then
  kill "$(</run/manager.pid)"
  ${raw(waitFor("! grep -s '^State:.[^Z]' /proc/$(</run/manager.pid)/status"))}
  # The bus may still hold its name, which a new one could then not take.
  ${raw(waitFor("! busctl list --acquired | grep -E 'network1|NetworkManager'"))}
fi
rm -rf /run/{network,NetworkManager,systemd/network,systemd/netif/*,rdma_rxe} /sys/class/infiniband/rxe*
for name in ${netdevs}; do ip address flush dev $name; ip link set $name down mtu 1500; done
while ip rule del priority 1100 2>/dev/null; do :; done
${raw(forget)}
${raw(MANAGERS[manager].boot)}
for unit in /etc/systemd/system/multi-user.target.wants/provision-*; do
  [ ! -e "$unit" ] || BASH_ENV=$(sed -n 's/^BASH_ENV=//p' /etc/environment) $(sed -n 's/^ExecStart=//p' "$unit")
done`),
  };
}

let runs = 0;

/** `plan`, `apply` and `rollback` of the two playbooks. Each gives the first node's changes, and all the reports. */
function commandsOn(hosts) {
  const command = (work) => async (inventory) => {
    const cluster = clusterOf({ ssh: { config: hosts.sshConfig, user: "root" }, ...inventory });
    const connector = createConnector({ acceptNew: false });
    let asked;
    const report = await work({
      cluster,
      targets: cluster.nodes,
      connector,
      progress: new Proxy({}, { get: () => () => {} }),
      stamp: { id: String(++runs).padStart(6, "0"), at: new Date().toISOString(), by: "test" },
      maxFailures: 0,
      rebootSeconds: 1,
      approve: async (planned) => void (asked = planned),
      checkHealth: async () => {},
    }).finally(() => connector.close());
    const [{ changes, warnings }] = report.nodes;
    const errors = report.nodes.flatMap((node) => node.errors.map((error) => JSON.stringify(error)));
    if (errors.length > 0) throw new Error(errors.join("\n"));
    return {
      changes: changes.map(({ summary }) => summary),
      warnings,
      disruptive: asked !== undefined,
      report,
    };
  };
  return {
    plan: command(async (options) => (await plan([ipoib, roce], options)).report),
    apply: command((options) => apply([ipoib, roce], options)),
    rollback: command((options) => rollback(options, false)),
  };
}

/** An inventory of h1 with soft-RoCE: `addresses` by interface. */
export function softInventory(addresses, fabric = { mtu: 9000 }) {
  const hcas = Object.entries(addresses).map(([netdev, address]) => ({
    fabric: "rdma",
    netdev,
    address,
    name: `h1-${netdev}`,
  }));
  return {
    fabrics: { rdma: { type: "soft-roce", subnet: "192.0.2.0/24", ...fabric } },
    nodes: { h1: hcas.length > 0 ? { hcas } : {} },
  };
}
