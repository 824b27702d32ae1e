import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "ava";
import { consult, outline } from "../../support/lab-doctor.js";
import {
  assertAccepted,
  assertNoKernelWarning,
  asShipped,
  PORT,
  resetToApplied,
  until,
} from "../../support/lab-infiniband.js";
import { ends, lab, onAll, tryOn } from "../../support/lab.js";

const ALL = "lab1,lab2,lab3";
const HOST_CABLE = /lab3 softib_0:1 ↔ \\"leaf2\\" \w+ port 1/;
const UPLINK = /\\"spine1\\" \w+ port 2 ↔ \\"leaf2\\" \w+ port 7/;
const HEALTH_CHECK = "/etc/provision/health-check";

const folder = await mkdtemp(join(tmpdir(), "provision-baseline-"));
const baseline = join(folder, "accepted.json");
const withBaseline = (...flags) => ({ verify: () => asShipped.verify("--baseline", baseline, ...flags) });

test.before(async (t) => {
  await resetToApplied();
  await ends(t, asShipped.verify("--save", baseline));
});
test.afterEach.always(assertNoKernelWarning);
test.after.always(() => rm(folder, { recursive: true }));

// prettier-ignore
for (const [cable, condition, finding, name, settled] of [
  ["lab3", "down", "link.down lab3", HOST_CABLE, `grep -q Polling ${PORT}/phys_state`],
  ["lab3", "slow", "link.slow lab3", HOST_CABLE, `grep -q SDR ${PORT}/rate && grep -q ACTIVE ${PORT}/state`],
  ["lab3", "noisy", "link.errors lab3", HOST_CABLE, "true"],
  ["leaf2-spine1", "down", `fabric.changed-cable ${ALL}`, UPLINK, "ping -c 1 -w 1 192.0.2.11 && ping -c 1 -w 1 192.0.2.12"],
  ["leaf2-spine1", "slow", `fabric.bad-cable ${ALL}`, UPLINK, "[ $(iblinkinfo | grep -c '2.5 Gbps Active') = 2 ]"],
  ["leaf2-spine1", "noisy", `fabric.noisy-cable ${ALL}`, UPLINK, "true"],
]) {
  test.serial(`${cable} ${condition}: verify fails, and the doctor names the cable`, async (t) => {
    await resetToApplied();
    await lab("cable", cable, condition);
    await until("lab3", settled);
    await ends(t, withBaseline().verify(), 1);
    const { findings, said } = await consult(t, asShipped, "--baseline", baseline);
    t.deepEqual(outline(findings), [finding], said);
    t.regex(said, name);
  });
}

test.serial("a soak passes", async (t) => {
  await resetToApplied();
  const { json } = await assertAccepted(t, withBaseline("--soak", "20"));
  t.regex(json.checks.find(({ id }) => id === "rdma.soak").summary, /3 ports sent and received for 20 s/);
});

test.serial("nine more healthy runs are accepted", async (t) => {
  await resetToApplied();
  for (let run = 0; run < 9; run++) await ends(t, withBaseline().verify());
});

test.serial("a node's own health check names what is wrong with it", async (t) => {
  await resetToApplied();
  t.deepEqual(await onAll(HEALTH_CHECK), Array(3).fill("OK: 1 RDMA port in order"));
  const after = async (change) => {
    const { status, stdout } = await tryOn("lab3", `${change}\n${HEALTH_CHECK}`);
    t.is(status, 1, stdout);
    return stdout;
  };
  t.regex(
    await after("chmod 600 /dev/infiniband/uverbs0"),
    /^FAILED: softib_0:1: users cannot open \S+uverbs0\n$/,
  );
  t.regex(await after("ip address flush dev ib0"), /no interface has 192.0.2.13/);
  await lab("cable", "lab3", "down");
  await until("lab3", `grep -q Polling ${PORT}/phys_state`);
  t.is(await after("true"), "FAILED: softib_0:1: DOWN, expected ACTIVE\n");
});
