import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import test from "ava";
import { $ } from "zx";
import { GUESTS } from "../../../src/lab/guests.js";
import { sh } from "../../../src/text/shell.js";
import { WITHOUT_DRIVER, workingDownloads } from "../../stand-ins/ofed/working-bundle.js";
import { CHECKOUT, provision, statuses } from "../../support/cli.js";
import { example, smallDualRail } from "../../support/examples.js";
import { assertNoKernelWarning, INFINIBAND_INVENTORY } from "../../support/lab-infiniband.js";
import {
  bootIds,
  ends,
  lab,
  LAB_SSH_CONFIG,
  labOf,
  NODES,
  on,
  onAll,
  reboot,
  told,
  tryOn,
} from "../../support/lab.js";

const [MLNX, DOCA] = ["24.10-1.1.4.0", "2.9.1"];
const downloads = await workingDownloads(MLNX);

async function driverFrom(stack, version, options) {
  const { source, sha256 } = await downloads.bundle(version, options);
  return { stack, version, bundle: { path: source, sha256 } };
}

const mlnx = await driverFrom("mlnx-ofed", MLNX, { distro: "debian12.5" });

test.after.always(downloads.remove);
test.afterEach.always(assertNoKernelWarning);

let present = "fat-tree";

async function freshLab(cabling) {
  if (cabling !== present) await lab("down");
  present = cabling;
  const kind = labOf("infiniband", INFINIBAND_INVENTORY, "--cabling", cabling);
  await kind.resetToFresh();
  return kind;
}

async function takeDriverAway(t) {
  await onAll(WITHOUT_DRIVER);
  t.deepEqual(await onAll("ls /sys/class/infiniband"), ["", "", ""]);
}

/** The result of an apply with its acceptance tests has MPI over RDMA on these nodes. */
function assertProven(t, result, nodes) {
  const { checks } = result.json;
  const passed = checks.filter(({ id, status }) => id === "mpi.transport" && status === "pass");
  t.deepEqual([...new Set(passed.flatMap((check) => check.nodes))].sort(), nodes, told(result));
  t.notRegex(result.stdout, /no traffic was sent/);
}

async function applyOnce(t, cluster, nodes) {
  const applied = await ends(t, provision(["apply", cluster.path, "--yes", "--json"]));
  assertProven(t, applied, nodes);
  t.like((await cluster.apply()).json, { ok: true, changed: 0 });
}

async function assertVendorsDriver(t, node) {
  t.regex(
    await on(node, "modinfo -n soft_ib ib_core | xargs; ofed_info"),
    /updates.*updates.*\nOFED-internal-24\.10/,
  );
}

/** The guests get these names and users, and the inventory a way to log in. */
async function playedByGuests(kind, inventory, names) {
  await Promise.all(
    NODES.map((node, at) =>
      on(
        node,
        sh`for user in ${inventory.users}; do useradd -m -s /bin/bash -p '*' "$user"; done
        sed -i s/${node}/${names[at]}/ /etc/hostname /etc/hosts; hostname ${names[at]}`,
      ),
    ),
  );
  for (const fabric of Object.values(inventory.fabrics))
    Object.assign(fabric, { rate: "QDR", expect: { bandwidth_gbps: 0.01 } });
  return kind.edited((labInventory, folder) => {
    const config = join(folder, "ssh_config");
    const text = readFileSync(LAB_SSH_CONFIG, "utf8");
    writeFileSync(
      config,
      text.replace(/^Host lab(\d)/gm, (_, number) => `Host ${names[number - 1]}`),
    );
    delete labInventory.driver;
    Object.assign(labInventory, inventory, { ssh: { config } });
  });
}

test.serial("mlnx-ofed: one apply takes guests with no driver to proven MPI", async (t) => {
  const kind = await freshLab("fat-tree");
  await takeDriverAway(t);
  const before = await bootIds();
  await applyOnce(t, await kind.edited((inventory) => void (inventory.driver = mlnx)), NODES);
  for (const [at, id] of (await bootIds()).entries()) t.not(id, before[at]);
  await assertVendorsDriver(t, "lab3");
});

test.serial("the manager's node as controller stops once, for its own reboot", async (t) => {
  const kind = await freshLab("fat-tree");
  await takeDriverAway(t);
  const cluster = await kind.edited((inventory, folder) => {
    inventory.driver = { ...mlnx, bundle: { ...mlnx.bundle, path: basename(mlnx.bundle.path) } };
    inventory.ssh = { config: "ssh_config" };
    inventory.fabrics.ib.opensm.nodes = ["lab1"];
    const hosts = GUESTS.map(
      ({ name, managementAddress }) => `Host ${name}\n  HostName ${managementAddress}\n`,
    );
    writeFileSync(join(folder, "ssh_config"), `${hosts.join("")}Host *\n  IdentityFile ~/key\n`);
  });
  const places = [cluster.path, join(cluster.path, "../ssh_config"), join(LAB_SSH_CONFIG, "../key")];
  const files = [...places, process.execPath, mlnx.bundle.path].flatMap((path) => [
    "-C",
    join(path, ".."),
    basename(path),
  ]);
  const needed = await $({ cwd: CHECKOUT })`npm ls --omit=dev --all --parseable`;
  const libraries = needed.stdout.match(/node_modules\/.*/g);
  await $`tar -c ${files} -C ${CHECKOUT} ${libraries} package.json dist inventory playbooks src templates | ssh -F ${LAB_SSH_CONFIG} lab1 tar -x`;
  const apply = async (flags) => {
    const result = await tryOn("lab1", `./node dist/src/cli/main.js apply lab.yaml --json ${flags}`, "admin");
    return { ...result, json: JSON.parse(result.stdout || "{}") };
  };

  const first = await ends(t, apply("--yes --accept-new"), 1);
  t.deepEqual(statuses(first), { lab1: "failed", lab2: "skipped", lab3: "skipped" }, told(first));
  t.regex(first.json.nodes[0].errors[0].fix, /Reboot it yourself, then run apply again/);
  await assertVendorsDriver(t, "lab3");

  await reboot(["lab1"]);
  assertProven(t, await ends(t, apply("--yes")), NODES);
});

test.serial("the workstations' example, with the distribution's driver", async (t) => {
  const inventory = example("connectx3-workstations");
  // The lab's adapter has one port.
  delete inventory.nodes["ws[1-3]"].overrides;
  const names = ["ws1", "ws2", "ws3"];
  await applyOnce(t, await playedByGuests(await freshLab("fat-tree"), inventory, names), names);
});

test.serial("doca-ofed: the dual-rail example, from guests with no driver to the vendor's MPI", async (t) => {
  const kind = await freshLab("two-rails");
  const slots = await on(
    "lab1",
    "readlink -f /sys/class/infiniband/softib_[01]/device | grep -oE '00:[0-9a-f]{2}[.]0'",
  );
  await takeDriverAway(t);
  const inventory = smallDualRail({ server: false });
  for (const [at, pci] of slots.split("\n").entries()) inventory.groups["dual-rail"].hcas[at].pci = pci;
  inventory.driver = await driverFrom("doca-ofed", DOCA, { distro: "debian125" });
  // The lab's adapter has no firmware, and one compute node makes no job.
  delete inventory.firmware;
  inventory.nodes["admin[1-2]"].slots = 1;
  const names = ["admin1", "admin2", "cn001"];
  await applyOnce(t, await playedByGuests(kind, inventory, names), names);
  await assertVendorsDriver(t, "lab3");
  t.regex(await on("lab3", "cat /etc/provision/mpi/*/bin/mpirun"), /\/usr\/mpi\/gcc/);
});

test.serial("two guests back to back, with no driver at either end", async (t) => {
  const kind = await freshLab("back-to-back");
  await Promise.all(["lab1", "lab2"].map((node) => on(node, WITHOUT_DRIVER)));
  const cluster = await kind.edited((inventory) => {
    inventory.driver = mlnx;
    delete inventory.fabrics.ib.partitions;
    inventory.nodes = { "lab[1-2]": { slots: 2, hcas: [{ fabric: "ib", address: "192.0.2.[11-12]" }] } };
  });
  await applyOnce(t, cluster, ["lab1", "lab2"]);
  await assertVendorsDriver(t, "lab2");
});
