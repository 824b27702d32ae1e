import test from "ava";
import { $ } from "zx";
import { summaries } from "../../support/cli.js";
import { mountImage } from "../../support/lab-image.js";
import { asShipped, checkByNode, ends, NODES, onAll, reboot } from "../../support/lab.js";

test("guests that boot one image read-only pass verify, and again after a reboot", async (t) => {
  const { root, boot, written } = await mountImage(t);
  const privateKeys = async () =>
    (
      await $({ nothrow: true })`grep -rl 'OPENSSH PRIVATE KEY' ${root}/{etc,home,root,var/lib/provision}`
    ).lines();
  const image = ["--image", root];

  const planned = await ends(t, asShipped.plan(...image), 3);
  t.true(summaries(planned, "image").includes("enable provision-boot.service"));
  const first = await ends(t, asShipped.apply(...image));
  t.regex(first.json.nodes[0].warnings.join(), /gets no ssh keys/);
  t.deepEqual(await privateKeys(), []);

  await ends(t, asShipped.apply(...image, "--with-keys"));
  t.deepEqual(await privateKeys(), [
    `${root}/etc/ssh/ssh_host_ed25519_key`,
    `${root}/home/mpi/.ssh/id_provision`,
  ]);
  await ends(t, asShipped.apply(...image));
  t.deepEqual(await privateKeys(), []);
  await ends(t, asShipped.apply(...image, "--with-keys"));
  t.like((await asShipped.apply(...image, "--with-keys")).json, { ok: true, changed: 0 });

  await boot("soft-roce");
  for (const next of [reboot, () => {}]) {
    t.deepEqual(
      await onAll("systemctl is-active provision-boot; findmnt -no FSTYPE /"),
      Array(3).fill("active\noverlay"),
    );
    const verified = await ends(t, asShipped.verify());
    t.deepEqual(checkByNode(verified, "mpi.transport"), { lab1: "pass", lab2: "pass", lab3: "pass" });
    await next();
  }
  t.deepEqual(await Promise.all(NODES.map(written)), [[], [], []]);
});
