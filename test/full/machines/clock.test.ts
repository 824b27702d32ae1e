import { readFile } from "node:fs/promises";
import test from "ava";
import { $ } from "zx";
import { statePath } from "../../../src/lab/guests.js";
import { QEMU } from "../../../src/lab/qemu.js";
import { lab, onAll } from "../../support/lab.js";

const MISMATCH = "PIT calibration deviates from";

test.before(() => lab("up"));

/** The console of a boot without a disk, up to its first reboot or panic. */
async function bootWith(options) {
  const { stdout } = await $({ cwd: statePath("image"), quiet: true })`${QEMU} -nodefaults -display none \
    -m 512 -no-reboot -serial stdio -kernel vmlinux -initrd initrd.img \
    -append ${`console=ttyS0 quiet no_timer_check panic=-1 ${options}`} </dev/null`;
  return stdout;
}

test.serial("a guest whose kernel has mismeasured the CPU boots again", async (t) => {
  t.true((await readFile(statePath("image", "vmlinux"))).includes(`tsc: ${MISMATCH} %s`));
  // The mismatch comes by chance. The kernel logs its command line, so that can bring the same words.
  const output = await bootWith(`note="tsc: ${MISMATCH} HPET"`);
  t.regex(output, /reboot: Restarting system/);
  t.notRegex(output, /Kernel panic/);
});

test.serial("a guest waits for the repository's disk however slow its boot is", async (t) => {
  const limit = "systemctl show --value --property JobRunningTimeoutUSec /dev/disk/by-label/repository";
  t.deepEqual(await onAll(limit), Array(3).fill("infinity"));
  t.deepEqual(
    await onAll("findmnt --noheadings --output LABEL /srv/repository"),
    Array(3).fill("repository"),
  );
});
