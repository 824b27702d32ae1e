import { readFileSync } from "node:fs";
import { sh } from "../../src/text/shell.js";
import { fakeAdapters, SYSFS } from "../stand-ins/sysfs.js";
import { onHosts } from "./cli.js";
import { FAKE_TRAFFIC } from "./firmware-hosts.js";
import { startHosts } from "./hosts.js";
import { portGuid, SIM_DEVICE, startFabric, until } from "./ibsim.js";

export const UNIT_FILE = "/etc/systemd/system/provision-opensm-ib.service";
export const PARTITIONS_FILE = "/etc/provision/opensm/ib/partitions.conf";

const standIn = (name) => readFileSync(new URL(`../stand-ins/${name}`, import.meta.url), "utf8");
export const MAD_TIMEOUTS = sh`printf %s ${standIn("mad-timeouts.c")} | cc -shared -fPIC -o /usr/local/lib/mad-timeouts.so -x c -
sed -i 's|LD_PRELOAD=|&/usr/local/lib/mad-timeouts.so:|' /usr/local/sbin/opensm`;
export const FAKE_SYSTEMD = sh`mkdir -p /run/systemd/system
printf %s ${standIn("systemctl")} >/usr/local/bin/systemctl; chmod 755 /usr/local/bin/systemctl
printf '%s\n' '#!/bin/bash' 'while [[ $1 == --* ]]; do shift; done; exec "$@"' | install /dev/stdin /usr/local/bin/systemd-run`;

/** Hosts on a simulated fabric whose ports are in INIT. With `systemd`, apply starts and stops the managers itself. */
export async function startManagerHosts(count, { systemd = false, ...shape } = {}) {
  const setup = ({ index }) =>
    `${fakeAdapters([{ name: SIM_DEVICE, ports: [{ state: "INIT", guid: portGuid(index) }] }], index)}\n${FAKE_TRAFFIC}\n${systemd ? FAKE_SYSTEMD : ""}`;
  const hosts = await startHosts(count, { setup });
  const names = hosts.nodes.map(({ name }) => name);
  const fabric = await startFabric(names, { hosts: hosts.nodes, ...shape });
  await Promise.all(hosts.nodes.map((node) => node.exec(`set -e\n${MAD_TIMEOUTS}`)));
  const host = (name) => hosts.nodes[names.indexOf(name)];
  const read = async (name, script) => (await host(name).exec(script, { check: false })).stdout;
  return {
    fabric,
    host,
    read,
    async inventory(ib, overrides = {}) {
      const nodes = Object.fromEntries(
        names.map((name) => [name, { hcas: [{ fabric: "ib" }], ...overrides[name] }]),
      );
      const cli = await onHosts(hosts, { fabrics: { ib: { type: "infiniband", ...ib } }, nodes });
      return {
        plan: (...more) => cli.plan("--only", "opensm", ...more),
        apply: (...more) => cli.apply("--only", "opensm", ...more),
        rollback: cli.rollback,
        start: cli.start,
        path: cli.path,
      };
    },
    /** These hosts have no systemd, so this starts or restarts the manager by the lines of the unit that apply wrote. */
    startUnit: (name) =>
      host(name).exec(sh`set -e
        line() { sed -n "s/^$1=\([^-]\)/\1/p" ${UNIT_FILE}; }
        if [ -s /run/opensm.pid ] && kill $(</run/opensm.pid); then while [ -e /proc/$(</run/opensm.pid)/exe ]; do sleep 0.1; done; fi
        $(line ExecStartPre)
        setsid env $(line Environment) $(line ExecStart) </dev/null &>/run/opensm.out &
        echo $! >/run/opensm.pid
        MAINPID=$! setsid sh -c "$(line ExecStartPost | sed 's/\$\$/$/')" </dev/null &>/dev/null`),
    /** The kernel would show what the simulator knows. */
    async awaitActive() {
      for (const name of names) {
        await until(`${name} is active`, async () => (await fabric.state(name)) === "Active");
        await host(name).exec(`echo '4: ACTIVE' >${SYSFS}/class/infiniband/${SIM_DEVICE}/ports/1/state`);
      }
    },
    /** The name of the node that `sminfo` calls master. */
    async master() {
      const guid = /guid (\w+),.*SMINFO_MASTER/.exec((await fabric.run(names.at(-1), "sminfo")).stdout)?.[1];
      return names.find((name) => guid && BigInt(fabric.guid(name)) === BigInt(guid));
    },
    async pkeys(name) {
      const { stdout } = await fabric.run(name, "smpquery pkeys -D 0");
      return stdout
        .match(/0x(?!0000|8000)\w{4}/g)
        ?.sort()
        .join(" ");
    },
    async stop() {
      await hosts.stop();
      await fabric.stop();
    },
  };
}
