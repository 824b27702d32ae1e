import { readFileSync } from "node:fs";
import test from "ava";
import { packagePath } from "../../src/text/package-path.js";
import { sh } from "../../src/text/shell.js";
import { provision } from "../support/cli.js";
import {
  assertAccepted,
  assertNoKernelWarning,
  asShipped,
  masterSeenFrom,
  pings,
  PORT,
  resetToApplied,
  resetToFresh,
  until,
} from "../support/lab-infiniband.js";
import { checkByNode, ends, lab, on, onAll, told } from "../support/lab.js";

const ALL_PASS = { lab1: "pass", lab2: "pass", lab3: "pass" };
const bytesSent = async () => (await onAll(`cat ${PORT}/counters/port_xmit_data`)).map((words) => 4 * words);

test.afterEach.always(assertNoKernelWarning);

test.serial("apply takes guests whose ports wait for a manager to MPI over InfiniBand", async (t) => {
  await resetToFresh();
  t.deepEqual(await onAll(`cat ${PORT}/{link_layer,state}`), Array(3).fill("InfiniBand\n2: INIT"));
  await ends(t, asShipped.apply());
  await lab("save", "applied");
  t.is(await masterSeenFrom("lab3"), "lab1");

  const before = await bytesSent();
  const verified = await assertAccepted(t, asShipped);
  for (const id of ["ib.manager", "ip.child-path", "rdma.cm", "rdma.bandwidth", "mpi.transport"]) {
    t.deepEqual(checkByNode(verified, id), ALL_PASS, `${id}\n${told(verified)}`);
  }
  for (const [index, after] of (await bytesSent()).entries()) {
    t.true(after - before[index] > 4 * 2 ** 20, `lab${index + 1} sent ${after - before[index]} bytes`);
  }
  t.like((await asShipped.apply()).json, { ok: true, changed: 0 });
});

test.serial("the tutorial's first job runs on every node", async (t) => {
  await resetToApplied();
  const [, script] = /```sh\n(cat >hello\.c.*?)```/s.exec(
    readFileSync(packagePath("docs/tutorial.md"), "utf8"),
  );
  const output = await on("lab1", sh`printf %s ${script} | sudo -iu mpi bash -le`);
  t.deepEqual(output.match(/lab\d/g).sort(), ["lab1", "lab1", "lab2", "lab2", "lab3", "lab3"], output);
  t.regex(output, /^(hello from lab\d, one of 6 ranks\n?){6}$/);
});

test.serial("limited members of a partition reach its full member, and not each other", async (t) => {
  await resetToApplied();
  t.deepEqual(
    await Promise.all([
      pings("lab3", "198.51.100.11"),
      pings("lab3", "198.51.100.12"),
      pings("lab3", "192.0.2.12"),
    ]),
    [true, false, true],
  );
});

test.serial("a cable can be pulled, and reset returns the fabric as it was", async (t) => {
  await resetToApplied();
  await lab("cable", "lab3", "down");
  await until("lab3", `grep -q Polling ${PORT}/phys_state`);
  t.regex((await lab("cable")).stdout, /^lab3 +down .* no link$/m);
  await lab("reset", "applied");
  t.deepEqual(await onAll(`cat ${PORT}/{state,counters/link_downed}`), Array(3).fill("4: ACTIVE\n0"));
  t.true(await pings("lab1", "192.0.2.13"));
});

test.serial("lab up for the other fabric says what to do", async (t) => {
  const { stderr } = await ends(t, provision(["lab", "up"]), 1);
  t.regex(stderr, /is InfiniBand \(fat-tree\), and you asked for soft-RoCE/);
  t.regex(stderr, /provision lab down && provision lab up$/m);
});
