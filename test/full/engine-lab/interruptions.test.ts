import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "ava";
import { summaries } from "../../support/cli.js";
import { asShipped, edited, lab, LAB_SSH_CONFIG, on, resetToApplied, told } from "../../support/lab.js";

const LAB1 = ["--limit", "lab1"];

// Stops dpkg between unpacking and configuring, for as long as /run/hold exists.
const HOLD_THE_INSTALL = `dpkg --purge perftest
printf '%s\\n' '#!/bin/sh' '[ "$DPKG_HOOK_ACTION" = unpack ] && [ -e /run/hold ] || exit 0' \\
  'sync; touch /run/held; while [ -e /run/hold ]; do sleep 0.2; done' >/usr/local/bin/hold
chmod +x /usr/local/bin/hold
echo post-invoke=/usr/local/bin/hold >/etc/dpkg/dpkg.cfg.d/hold
touch /run/hold`;

const UNTIL_HELD = "timeout 300 sh -c 'until [ -e /run/held ]; do sleep 0.2; done'";
const PERFTEST_STATE = "dpkg-query -W -f '${db:Status-Status}' perftest";

test.beforeEach(resetToApplied);

test.serial("a reload that a kill left owing is done by the next apply", async (t) => {
  const smaller = await edited(({ fabrics }) => (fabrics.rdma.mtu = 4200));
  const run = smaller.start("apply", "--yes", ...LAB1);
  await run.says(/lab1: set eth1 to MTU 4200\n/);
  run.child.kill("SIGKILL");
  t.notRegex((await run.ended).stderr, /lab1: have systemd-networkd/);
  t.regex(await on("lab1", "cat /etc/systemd/network/*provision*"), /MTUBytes=4200/);

  const finished = await smaller.apply("--yes", ...LAB1);
  t.is(finished.status, 0, told(finished));
  t.regex(summaries(finished, "lab1").join("\n"), /systemd-networkd .* which an earlier run left undone/);
  t.is(await on("lab1", "cat /sys/class/net/eth1/mtu"), "4200");
  t.is((await smaller.plan(...LAB1)).status, 0);
});

test.serial("a package install runs to its end after a kill, and the next apply waits for it", async (t) => {
  await on("lab1", HOLD_THE_INSTALL);
  const killed = asShipped.start("apply", ...LAB1);
  await on("lab1", UNTIL_HELD);
  killed.child.kill("SIGKILL");
  await killed.ended;

  const next = asShipped.start("apply", ...LAB1);
  await next.says(/waiting for an earlier run's work: install perftest/);
  t.is(await on("lab1", `${PERFTEST_STATE}; rm /run/hold`), "unpacked");
  const finished = await next.ended;
  t.is(finished.status, 0, told(finished));
  t.regex(finished.json.nodes[0].warnings.join(), /"install perftest" running, and it succeeded/);
  t.false(summaries(finished, "lab1").includes("install perftest"));
  t.is(await on("lab1", PERFTEST_STATE), "installed");
});

test.serial("a node whose clock is set forward in a package install stays in the run", async (t) => {
  await on("lab1", HOLD_THE_INSTALL);
  const run = asShipped.start("apply", ...LAB1);
  await on("lab1", `${UNTIL_HELD}; date --set '+1 hour'; rm /run/hold`);
  const finished = await run.ended;
  t.is(finished.status, 0, told(finished));
  t.true(summaries(finished, "lab1").includes("install perftest"));
});

test.serial("after a power cut in a package install, the next apply finishes the job", async (t) => {
  await on("lab1", `${HOLD_THE_INSTALL}\nrm /etc/security/limits.d/90-provision.conf`);
  await on("lab2", "rm /etc/security/limits.d/90-provision.conf");
  const run = asShipped.start("apply");
  await on("lab1", UNTIL_HELD);
  await lab("stop", "lab1");
  const cut = await run.ended;
  t.deepEqual(
    cut.json.nodes.map(({ status }) => status),
    ["failed", "changed", "unchanged"],
    told(cut),
  );
  t.regex(cut.json.nodes[0].errors[0].message, /lost the node during "install perftest"/);

  await lab("start", "lab1");
  t.is(
    await on("lab1", `systemctl is-system-running --wait >/dev/null || true; ${PERFTEST_STATE}`),
    "unpacked",
  );
  const finished = await asShipped.apply();
  t.is(finished.status, 0, told(finished));
  t.is(
    await on("lab1", `${PERFTEST_STATE}; dpkg --audit; find /etc /var/lib/provision -name '.*.provision-*'`),
    "installed",
  );
  t.is((await asShipped.plan()).status, 0);
});

/** The lab with lab2 reached over the fabric, through lab1. */
function overTheFabric(change) {
  return edited(async (inventory, folder) => {
    const config = join(folder, "ssh_config");
    const usual = await readFile(LAB_SSH_CONFIG, "utf8");
    const knownAs = `[127.0.0.1]:${/Host lab2\n.*?Port (\d+)/s.exec(usual)[1]}`;
    const detour = `Host lab2\n  HostName 192.0.2.12\n  Port 22\n  ProxyJump lab1\n  HostKeyAlias ${knownAs}\n`;
    await writeFile(config, detour + usual);
    inventory.ssh.config = config;
    change(inventory);
  });
}

test.serial("a network change that cuts our own connection reverts by itself", async (t) => {
  const state = "ip -o -4 address show eth1 | cut -d ' ' -f 7; cat /etc/systemd/network/*provision*";
  const before = await on("lab2", state);
  const moved = await overTheFabric(
    ({ nodes }) => (nodes["lab[1-3]"].hcas[0].address = "192.0.2.[11,22,13]"),
  );
  const only = ["--limit", "lab2", "--only", "roce"];
  const plan = await moved.plan(...only);
  t.true(
    plan.json.nodes[0].changes.some(({ disruptions }) => disruptions.some(({ kind }) => kind === "ssh-link")),
    told(plan),
  );
  const result = await moved.apply("--yes", ...only);
  t.is(result.status, 1);
  t.regex(result.json.nodes[0].errors[0].message, /so the node undid it/, told(result));
  t.is(await on("lab2", state), before);
});

test.serial("a network change under our own connection stays when we can still log in", async (t) => {
  const smaller = await overTheFabric(({ fabrics }) => (fabrics.rdma.mtu = 4200));
  const result = await smaller.apply("--yes", "--limit", "lab2", "--only", "roce");
  t.is(result.status, 0, told(result));
  t.regex(result.stderr, /changing the network under our own connection/);
  t.is(await on("lab2", "cat /sys/class/net/eth1/mtu"), "4200");
});
