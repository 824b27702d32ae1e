import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import test from "ava";
import { raw, sh } from "../../../src/text/shell.js";
import { fakeFirmware, flash } from "../../stand-ins/firmware/cards.js";
import { bridging, children } from "../../stand-ins/network/install.js";
import { driverHost } from "../../stand-ins/ofed/host.js";
import { fakeAdapters, SYSFS, workstationCards } from "../../stand-ins/sysfs.js";
import { onHosts, summaries } from "../../support/cli.js";
import { deb, DOCA, rpm, scenariosWith } from "../../support/driver-hosts.js";
import { example, smallDualRail } from "../../support/examples.js";
import { startHosts } from "../../support/hosts.js";
import { portGuid, startFabric } from "../../support/ibsim.js";
import { told } from "../../support/lab.js";
import { managerSetup } from "../../support/network-hosts.js";
import { FAKE_SYSTEMD, MAD_TIMEOUTS } from "../../support/opensm-hosts.js";
import { INSTALL_TOOLS } from "../../support/verify-hosts.js";

const SIMULATED_PORT = readFileSync(new URL("../../stand-ins/simulated-port", import.meta.url), "utf8");
const OWN_BOOT_ID =
  "cp /proc/sys/kernel/random/uuid /run/boot_id; mount -n --bind /run/boot_id /proc/sys/kernel/random/boot_id";

/** Fresh hosts with these names. `hardware(index)` is a script that gives one its cards. */
async function startSite(t, downloads, { names, manager, card, hardware }) {
  const network = managerSetup(manager, ({ index }) => hardware(index));
  const system = driverHost(downloads, { card });
  const hosts = await startHosts(names.length, {
    share: [...system.share, ...network.share],
    setup: (
      host,
    ) => sh`sed -i s/${host.name}/${names[host.index]}/ /etc/hostname /etc/hosts; hostname ${names[host.index]}
useradd --create-home bob
${raw([system.setup, network.setup(host), FAKE_SYSTEMD, OWN_BOOT_ID, INSTALL_TOOLS].join("\n"))}`,
  });
  const server = await downloads.serve(hosts.controllerAddress);
  t.teardown(() => (server.stop(), hosts.stop()));
  const config = join(hosts.directory, "named_config");
  const byNumber = readFileSync(hosts.sshConfig, "utf8");
  writeFileSync(
    config,
    byNumber.replace(/^Host h(\d)/gm, (_, number) => `Host ${names[number - 1]}`),
  );
  const nodes = hosts.nodes.map((node, at) => ({ ...node, name: names[at] }));
  const read = async (name, script) => (await nodes[names.indexOf(name)].exec(script)).stdout;

  /** Applies every playbook, twice. Gives the first time's changes, by node. */
  async function apply(inventory) {
    const commands = await onHosts(hosts, { ...inventory, ssh: { config, user: "root" } });
    const first = await commands.apply("--yes");
    t.is(
      first.status,
      0,
      `${JSON.stringify(first.json?.nodes.flatMap(({ errors }) => errors.map(({ message, output }) => [message, output])))}`,
    );
    t.notRegex(first.stdout, /no traffic was sent/);
    const second = await commands.apply();
    t.like(second.json, { ok: true, changed: 0 }, told(second));
    return Object.fromEntries(names.map((name) => [name, summaries(first, name).join("\n")]));
  }
  return { nodes, read, apply, plug: hosts.plug, url: server.url };
}

/**
 * Cables these ports to a simulated switch. Each is `{ node, device, port, netdev }`, and has the GUID of its place in
 * the list, counted from `firstNode`. When a manager makes a port active, sysfs shows it and the interface gets a carrier.
 */
async function cable(t, site, ports, firstNode = 0) {
  // The simulator runs in the network of the first of its hosts, which can hold only one.
  const hosts = firstNode === 0 ? ports.map(({ node }) => node) : ports.map(({ node }) => node).reverse();
  const fabric = await startFabric(
    ports.map(({ node }) => node.name),
    { hosts, firstNode },
  );
  for (const { node, device } of ports)
    await node.exec(sh`echo ${device} ${fabric.guid(node.name)} ${hosts[0].address} >>/etc/stand-in/ports
      ${raw(MAD_TIMEOUTS)}
      for tool in opensm sminfo saquery smpquery ibstat; do printf %s ${SIMULATED_PORT} >/usr/local/sbin/$tool; done`);
  let waiting = ports;
  const watching = (async () => {
    while (waiting.length > 0) {
      const [{ node, device, port, netdev }, ...others] = waiting;
      const { stdout } = await fabric.run(node.name, "ibstat");
      if (!/State: Active/.test(stdout)) await pause(500);
      else {
        const [lid, managerLid] = [/Base lid: (\d+)/, /SM lid: (\d+)/].map((line) => line.exec(stdout)[1]);
        const pkeys = (await fabric.run(node.name, "smpquery pkeys -D 0")).stdout.match(
          /0x(?!0000|8000)\w{4}/g,
        );
        await site.plug(node, `${netdev}~`);
        await node.exec(sh`cd ${SYSFS}/class/infiniband/${device}/ports/${port}
          printf 0x%x ${lid} >lid; printf 0x%x ${managerLid} >sm_lid
          at=0; for pkey in ${pkeys}; do echo $pkey >pkeys/$((at++)); done
          echo '4: ACTIVE' >state`);
        waiting = waiting.length > 0 ? others : [];
      }
    }
  })();
  t.teardown(async () => {
    waiting = [];
    await watching;
    await fabric.stop();
  });
  return fabric;
}

// NetworkManager and netplan cannot take a virtual Ethernet interface for IPoIB, so they play the RoCE example.
for (const [downloads, tool, forRoce, forIpoib] of [
  [deb, "apt", "netplan", "networkd"],
  [rpm, "dnf", "NetworkManager", "none"],
]) {
  const { tops } = scenariosWith(downloads);

  test.serial(`${tool}: the workstations get one manager, IPoIB on each cabled port, and MPI`, async (t) => {
    const site = await startSite(t, downloads, {
      names: ["ws1", "ws2", "ws3"],
      manager: forIpoib,
      card: "1003",
      hardware(index) {
        const [card] = workstationCards(index, "INIT");
        const ports = card.ports.map((port) =>
          port.state === "INIT" ? { ...port, guid: portGuid(index) } : port,
        );
        return fakeAdapters([{ ...card, ports }], index);
      },
    });
    const cabled = (at) => (at === 0 ? { port: 2, netdev: "ib1" } : { port: 1, netdev: "ib0" });
    const fabric = await cable(
      t,
      site,
      site.nodes.map((node, at) => ({ node, device: "mlx4_0", ...cabled(at) })),
    );
    const changes = await site.apply(example("connectx3-workstations"));
    t.notRegex(changes.ws2, /provision-opensm|switch to/);
    t.regex(
      (await fabric.run("ws3", "sminfo")).stdout,
      new RegExp(`${portGuid(0).slice(-12)}.*priority 15 .*MASTER`),
    );
    t.regex(
      await site.read("ws2", "ping -c 1 -w 10 ws1-ib; ls /etc/provision/mpi/*/bin/mpirun"),
      /openmpi-4\.1/,
    );
  });

  test.serial(`${tool}: the RoCE cluster gets lossless ports and MPI`, async (t) => {
    const port = (index, at) => ({
      linkLayer: "Ethernet",
      netdev: `ens1f${at}`,
      address: at ? undefined : `100.84.0.${index + 1}`,
    });
    const cards = (index) => [0, 1].map((at) => ({ pci: `0000:3b:00.${at}`, ports: [port(index, at)] }));
    const site = await startSite(t, downloads, {
      names: ["node01", "node02"],
      manager: forRoce,
      card: "1017",
      hardware: (index) =>
        `${fakeAdapters(cards(index), index)}\n${bridging(["mlnx_qos", "dcb"][index], "ens1f0")}`,
    });
    for (const node of site.nodes) await site.plug(node, "ens1f0~");
    const inventory = example("connectx5-roce");
    inventory.nodes["node[01-08]"].exclude = "node[03-08]";
    for (const changes of Object.values(await site.apply(inventory))) t.notRegex(changes, /ens1f1/);
    const shown = "ping -c 1 -w 10 node01-roce; ls /run/bridging/ens1f0 /etc/provision/mpi/*/bin/mpirun";
    t.regex(await site.read("node02", shown), /openmpi-4\.1[^]*pfc-3/);
  });

  test.serial(
    `${tool}: the dual-rail cluster gets DOCA-OFED, two managers on each rail, and its partition`,
    async (t) => {
      const names = ["admin1", "admin2", "cn001", "store1"];
      const cards = (index) =>
        ["0000:3b:00.0", "0000:d8:00.0"].slice(0, names[index] === "store1" ? 1 : 2).map((pci, rail) => ({
          pci,
          model: "ConnectX-6",
          ports: [{ netdev: `ib${rail}`, state: "INIT", guid: portGuid(4 * rail + index) }],
        }));
      const site = await startSite(t, downloads, {
        names,
        manager: forIpoib,
        card: "101b",
        hardware: (index) =>
          [
            fakeAdapters(cards(index), index),
            fakeFirmware(cards(index).map(({ pci }) => flash([pci]))),
            children("ib0"),
          ].join("\n"),
      });
      const ports = (nodes, rail) =>
        nodes.map((node) => ({ node, device: `mlx5_${rail}`, port: 1, netdev: `ib${rail}` }));
      const rails = [
        await cable(t, site, ports(site.nodes, 0)),
        await cable(t, site, ports(site.nodes.slice(0, 3), 1), 4),
      ];
      const inventory = smallDualRail({ server: true });
      inventory.driver.repository = { url: `${site.url}/${tops[DOCA]}`, key: { path: downloads.key } };
      const changes = await site.apply(inventory);
      t.regex(changes.cn001, /switch to DOCA-OFED 2\.9\.1/);
      t.notRegex(changes.store1, /DOCA/);
      for (const [at, master] of ["admin1", "admin2"].entries())
        t.regex(
          (await rails[at].run("cn001", "sminfo")).stdout,
          new RegExp(`${rails[at].guid(master).slice(-12)}.*MASTER`),
        );
      t.regex((await rails[0].run("cn001", "smpquery pkeys -D 0")).stdout, /0x0010/);
      const shown =
        "ping -c 1 -w 10 admin1-rail1; ip -br address show ib0.8010; cat /sys/module/mlx5_core/version";
      t.regex(await site.read("cn001", shown), /100\.104\.1\.1\/22[^]*24\.10/);
    },
  );
}
