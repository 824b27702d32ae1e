import test from "ava";
import { consult, findsAndMends } from "../support/lab-doctor.js";
import { asShipped, resetToApplied } from "../support/lab.js";

/** The fault, and the only finding. `apply` is the fix for these. */
const MENDED = {
  "no-device": "driver.no-device lab3",
  "link-down": "link.switched-off lab2",
  "no-address": "address.missing lab2",
  "small-mtu": "address.mtu lab3",
  "no-names": "names.wrong lab3",
  "closed-firewall": "firewall.all lab2",
  "roce-firewall": "firewall.roce lab2",
  "launcher-firewall": "firewall.tcp lab1",
  "no-limits": "user.memlock lab3",
  "no-key": "ssh.refused lab2",
  "unknown-host-keys": "ssh.host-key lab1",
  "no-hostfile": "launch.hostfile lab1",
  "no-module": "launch.setup lab1",
  "wrong-interface": "launch.interface lab1",
  "wrong-port": "mpi.device lab3",
  "wrong-gid": "mpi.gid lab2",
  "tcp-only": "mpi.ucx-off lab1",
};

const MANUAL = {
  "no-rdma-cm": "driver.no-cm lab2",
  "no-provider": "driver.no-provider lab2",
  "packet-loss": "link.shaped lab3",
  "duplicate-address": "address.duplicate lab3",
  "black-hole": "address.route lab1",
  "wrong-arp": "address.neighbour lab2",
  "wrong-name": "names.wrong lab1",
  "bad-pair": "verbs.pair lab1,lab2",
  "root-only-device": "user.device-closed lab2",
  "low-memlock": "user.memlock lab2",
  "expired-user": "user.no-login lab3",
  "full-shm": "node.no-room lab2",
  "open-home": "ssh.open-files lab3",
  "remote-path": "launch.remote-path lab3",
  "wrong-device": "mpi.device lab2",
  "ucx-without-verbs": "mpi.ucx-without-verbs lab3",
  islands: "mpi.islands lab3",
  "static-program": "app.static lab1",
  "missing-program": "app.not-found lab3",
  deadlock: "app.hung lab1,lab2,lab3",
};

for (const [fault, finding] of Object.entries(MENDED)) {
  test.serial(`${fault} is found and mended`, (t) => findsAndMends(t, [fault], [finding], { mends: true }));
}

for (const [fault, finding] of Object.entries(MANUAL)) {
  test.serial(`${fault} is found`, (t) => findsAndMends(t, [fault], [finding]));
}

test.serial("a healthy lab has no finding in ten runs", async (t) => {
  await resetToApplied();
  for (let run = 0; run < 10; run++) {
    const { status, findings, said } = await consult(t, asShipped);
    t.deepEqual([status, findings], [0, []], said);
  }
});
