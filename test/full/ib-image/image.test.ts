import test from "ava";
import { mountImage } from "../../support/lab-image.js";
import { asShipped, resetToFresh } from "../../support/lab-infiniband.js";
import { checkByNode, ends, onAll } from "../../support/lab.js";

test("guests that boot one image find their cards, and pass verify once they have a subnet manager", async (t) => {
  await resetToFresh();
  const { root, boot } = await mountImage(t);
  const applied = await ends(t, asShipped.apply("--image", root, "--with-keys"));
  t.regex(applied.json.nodes[0].warnings.join(), /cannot hold the subnet manager of lab\[1-2\]/);

  await boot("infiniband");
  t.deepEqual(await onAll("systemctl is-active provision-boot"), Array(3).fill("active"));
  await ends(t, asShipped.apply("--only", "opensm", "--yes"));
  const verified = await ends(t, asShipped.verify());
  t.deepEqual(checkByNode(verified, "mpi.transport"), { lab1: "pass", lab2: "pass", lab3: "pass" });
});
