import { existsSync } from "node:fs";
import { cp, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "ava";
import { $ } from "zx";
import { currentArtifacts } from "../../../src/lab/artifacts.js";
import { CHECKOUT, provision } from "../../support/cli.js";
import { NODES } from "../../support/lab.js";

test("a user who is not root brings up a lab and applies to it", async (t) => {
  for (const node of NODES) await provision(["lab", "stop", node]);
  const home = await mkdtemp(join(tmpdir(), "provision-user-"));
  const asUser = (...args) =>
    $({
      cwd: home,
      quiet: true,
    })`setpriv --reuid nobody --regid nogroup --clear-groups env -i HOME=${home} PATH=/usr/bin:/bin ./node dist/src/cli/main.js ${args} </dev/null`;
  t.teardown(async () => {
    await asUser("lab", "down");
    await rm(home, { recursive: true });
  });

  // The checkout, Node.js and the cache may all lie where only root can read.
  await $`cd ${CHECKOUT} && cp -rL package.json dist src playbooks templates inventory node_modules ${home}`;
  await cp(process.execPath, join(home, "node"), { dereference: true });
  const built = Object.values(currentArtifacts()).filter((folder) => existsSync(folder));
  await $`mkdir -p ${home}/.cache/provision/lab && cp -r --sparse=always ${built} ${home}/.cache/provision/lab`;
  await $`chown -R nobody: ${home}`;

  await asUser("lab", "up");
  await asUser("apply", "inventory/lab.yaml", "--only", "hosts", "--no-verify");
  t.regex(
    (await asUser("lab", "ssh", "lab3", "--", "getent", "hosts", "lab1-rdma")).stdout,
    /^192\.0\.2\.11 /,
  );
});
