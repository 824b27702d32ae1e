import { rm } from "node:fs/promises";
import test from "ava";
import { lastVerifiedPath } from "../../src/doctor/trials/last-verified.js";
import { provision } from "./cli.js";
import { consult } from "./lab-doctor.js";
import { LAB_SSH_CONFIG, onAll } from "./lab.js";

const STAMPS = "find /etc /home /opt -type f -printf '%p %i %C@\\n' | sort";

/** The commands of someone who has no inventory. */
export function withoutInventory(fabric) {
  const hosts = ["--hosts", "lab[1-3]", "--ssh-config", LAB_SSH_CONFIG, "--job-user", "mpi", "--json"];
  const bound =
    (command) =>
    (...flags) =>
      provision([command, ...hosts, ...flags]);
  return { fabric, doctor: bound("doctor"), verify: bound("verify") };
}

/**
 * One test for each site: once `setUp` has run, the doctor proves MPI with no other findings than `warnings`, and
 * changes nothing. After `injure`, its first finding is `finding`, and the only fault.
 */
export function testSites(fabric, reset, sites) {
  const commands = withoutInventory(fabric);
  for (const [title, { setUp, warnings = [], also, injure, finding, says = /./ }] of Object.entries(sites)) {
    test.serial(title, async (t) => {
      await reset();
      await rm(lastVerifiedPath({ name: "cluster" }), { force: true });
      await setUp();
      const before = await onAll(STAMPS);
      const healthy = await consult(t, commands);
      t.deepEqual([healthy.status, ...healthy.findings.map(({ id }) => id)], [0, ...warnings], healthy.said);
      t.like(
        healthy.json.checks.find(({ id }) => id === "mpi.transport"),
        { status: "pass" },
      );
      t.deepEqual(await onAll(STAMPS), before);
      await also?.(t, healthy, commands);

      await injure();
      const { findings, said } = await consult(t, commands);
      const faults = findings.filter(({ severity }) => severity === "error");
      t.deepEqual(
        faults.map(({ id, nodes }) => `${id} ${nodes}`),
        [finding],
        said,
      );
      t.regex(JSON.stringify(faults[0]), says, said);
    });
  }
}
