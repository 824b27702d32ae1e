import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { CHECKOUT, provision, startProvision } from "./cli.js";

export const NODES = ["lab1", "lab2", "lab3"];
export const LAB_INVENTORY = join(CHECKOUT, "inventory/lab.yaml");
export const LAB_SSH_CONFIG = join(homedir(), ".local/state/provision/lab/ssh_config");

/** What a result said, for an assertion's message. What went well is cut short, so that it hides no error. */
export function told({ stdout, stderr, json }) {
  const report = json ? JSON.stringify(json, briefly, 1) : stdout;
  return `${report.slice(-12000)}\n${stderr.slice(-2000)}`;
}

function briefly(key, value) {
  if (key === "changes") return value.slice(-12).map(({ summary }) => summary);
  return value?.status === "pass" ? `${value.id} passed on ${value.nodes}` : value;
}

function succeeded(result, what) {
  if (result.status !== 0) throw new Error(`${what} ended with ${result.status}:\n${told(result)}`);
  return result;
}

export async function lab(...args) {
  return succeeded(await provision(["lab", ...args]), `lab ${args.join(" ")}`);
}

/** Runs bash on a guest, as root or in a user's login shell, and gives `{ status, stdout, stderr }`. */
export function tryOn(node, script, user = "root") {
  const shell = user === "root" ? "sudo bash" : `sudo -i -u ${user} bash -l`;
  return provision(["lab", "ssh", node, "--", shell], { input: `set -e\n{\n${script}\n} </dev/null` });
}

/** The same for a script that has to succeed. Gives what it printed. */
export async function on(node, script, user) {
  return succeeded(await tryOn(node, script, user), `on ${node}: ${script}`).stdout.trim();
}

export function onAll(script, user) {
  return Promise.all(NODES.map((node) => on(node, script, user)));
}

export function install(node, packages) {
  return on(node, `DEBIAN_FRONTEND=noninteractive apt-get -qy --no-install-recommends install ${packages}`);
}

export function bootIds() {
  return onAll("cat /proc/sys/kernel/random/boot_id");
}

/** Reboots the guests from inside, and waits until each has finished a new boot. */
export async function reboot(nodes = NODES) {
  await Promise.all(
    nodes.map(async (node) => {
      const old = await on(node, "cat /proc/sys/kernel/random/boot_id");
      await tryOn(node, "systemctl reboot");
      const booted = `[ $(cat /proc/sys/kernel/random/boot_id) != ${old} ]; systemctl is-system-running --wait || true`;
      const deadline = Date.now() + 600_000;
      while ((await tryOn(node, `${booted}`)).status !== 0) {
        if (Date.now() > deadline) throw new Error(`${node} did not come back`);
      }
    }),
  );
}

/** The commands, bound to an inventory. Each adds --json, and `apply` leaves out the acceptance tests. */
export function commandsFor(path, fabric = "soft-roce") {
  const start = (command, ...args) =>
    startProvision([command, path, "--json", ...(command === "apply" ? ["--no-verify"] : []), ...args]);
  const bound =
    (command) =>
    (...args) =>
      start(command, ...args).ended;
  return {
    path,
    fabric,
    start,
    plan: bound("plan"),
    apply: bound("apply"),
    verify: bound("verify"),
    doctor: bound("doctor"),
    rollback: bound("rollback"),
  };
}

/** What tests need for one kind of lab: the one that `lab up` with these flags makes, and its inventory. */
export function labOf(fabric, inventoryPath, ...flags) {
  const asShipped = commandsFor(inventoryPath, fabric);

  /** The commands for the lab's inventory after `edit` has changed it. */
  async function edited(edit) {
    const inventory = parse(await readFile(inventoryPath, "utf8"));
    const folder = await mkdtemp(join(tmpdir(), "provision-lab-"));
    await edit(inventory, folder);
    await writeFile(join(folder, "lab.yaml"), stringify(inventory));
    return commandsFor(join(folder, "lab.yaml"), fabric);
  }

  async function resetToFresh() {
    await lab("up", "--fabric", fabric, ...flags);
    await lab("reset");
  }

  /** Returns the guests to the state after a first apply, which is made only when its snapshot is missing. */
  async function resetToApplied() {
    if ((await provision(["lab", "reset", "applied"])).status === 0) return;
    await resetToFresh();
    succeeded(await asShipped.apply(), "the first apply");
    await lab("save", "applied");
  }

  return { fabric, asShipped, edited, resetToFresh, resetToApplied };
}

export const softRoce = labOf("soft-roce", LAB_INVENTORY);
export const { asShipped, edited, resetToApplied } = softRoce;

/** Waits for a command, which has to end with this status. */
export async function ends(t, running, status = 0) {
  const result = await running;
  t.is(result.status, status, told(result));
  return result;
}

/** The statuses of one check's lines, by node. */
export function checkByNode({ json }, id) {
  const lines = json.checks.filter((check) => check.id === id);
  return Object.fromEntries(
    NODES.map((node) => [
      node,
      lines
        .filter(({ nodes }) => nodes.includes(node))
        .map(({ status }) => status)
        .sort()
        .join(),
    ]),
  );
}

/** Every file that apply could have written, with its inode and time of change. */
export const FILE_STAMPS =
  "find /etc /home /usr/share/modules /var/lib/provision -type f -printf '%p %i %C@\\n' | sort";
