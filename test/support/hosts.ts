import { spawn } from "node:child_process";
import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import pLimit from "p-limit";
import { $ } from "zx";
import { sh } from "../../src/text/shell.js";
import { CONFINE, hostScript, switchScript } from "./hosts-scripts.js";

const env = { PATH: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", HOME: "/root" };

/** Runs a script that prints one line when ready, and lives until its standard input ends: at the latest, with us. */
async function hold(namespaces, script) {
  const child = spawn("unshare", [...namespaces, "bash", "--norc", "-c", script], { env, detached: true });
  const errors = text(child.stderr);
  const ended = new Promise((resolve) => child.on("exit", resolve).on("error", resolve));
  child.stdin.on("error", () => {});
  const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  if (line === undefined) throw new Error(`a test host did not start: ${await errors}`);
  for (const handle of [child, child.stdin, child.stdout, child.stderr]) handle.unref();
  const stop = async () => {
    child.ref();
    child.stdin.end();
    await ended;
  };
  return { line, pid: child.pid, stop };
}

async function execIn(pid, script, { input = "", check = true } = {}) {
  const command = ["--target", String(pid), "--all", ...CONFINE, "bash", "--norc", "-c", script];
  const child = spawn("nsenter", command, { env });
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, status] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    new Promise((resolve, reject) => child.on("exit", resolve).on("error", reject)),
  ]);
  if (check && status !== 0) throw new Error(`exit status ${status} from: ${script}\n${stderr}`);
  return { status, stdout, stderr };
}

/**
 * Throw-away hosts h1, h2…: each a real sshd in its own namespaces, on an overlay of the root file system.
 * `key` logs in as `admin` (passwordless sudo) and as root; `alice` is a job user.
 *
 * - `setup`: a script, or `({ name, address, index }) => script`, run under `set -e` before sshd starts.
 *   sshd options go in /etc/ssh/sshd_config.d/*.conf.
 * - `share`: folders of this machine that the hosts see read-only, at the same path.
 *
 * A node's `exec` gives `{ status, stdout, stderr }`, and throws on a failure unless `check` is false.
 * Below a node's `root`, an absolute symbolic link leads back to this machine: use `exec` for those.
 */
export async function startHosts(count, { setup = "", share = [] } = {}) {
  const directory = await mkdtemp(join(tmpdir(), "provision-hosts-"));
  const bridge = await hold(["--net"], switchScript(directory));
  const [, second, third] = bridge.line.split(".").map(Number);
  const addressOf = (offset) => `198.${second}.${third + (offset >> 8)}.${offset & 255}`;
  const key = join(directory, "id_ed25519");
  const publicKey = (await readFile(`${key}.pub`, "utf8")).trim();

  const nodes = await pLimit(8).map(Array(count).keys(), async (index) => {
    const [name, address] = [`h${index + 1}`, addressOf(index + 2)];
    const script = typeof setup === "function" ? setup({ name, address, index }) : setup;
    const { line, stop } = await hold(
      ["--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child"],
      hostScript({ name, address, switchPid: bridge.pid, publicKey, setup: script, share }),
    );
    const [pid, type, base64] = line.split(" ");
    const exec = (code, options) => execIn(pid, code, options);
    return {
      name,
      address,
      pid: Number(pid),
      root: `/proc/${pid}/root`,
      hostKey: `${type} ${base64}`,
      exec,
      stop,
    };
  });

  const knownHosts = join(directory, "known_hosts");
  await writeFile(knownHosts, nodes.map(({ address, hostKey }) => `${address} ${hostKey}\n`).join(""));
  const sshConfig = join(directory, "ssh_config");
  const controllerAddress = addressOf(1);
  const lines = [
    ...nodes.map(({ name, address }) => `Host ${name}\n  HostName ${address}`),
    "Host *",
    "  User admin",
    `  IdentityFile ${key}`,
    "  IdentitiesOnly yes",
    "  IdentityAgent none",
    `  UserKnownHostsFile ${knownHosts}`,
    "  GlobalKnownHostsFile /dev/null",
    // Once the bridge is gone, a late connection fails here and cannot take the default route.
    `  BindAddress ${controllerAddress}`,
  ];
  await writeFile(sshConfig, `${lines.join("\n")}\n`);

  const stop = async () => {
    await Promise.all(nodes.map((node) => node.stop()));
    await bridge.stop();
  };
  let plugs = 0;
  /** Takes one end of a node's veth pair into the bridge, so that the other end reaches the other nodes. */
  const plug = async (node, end) => {
    const name = `plug${++plugs}`;
    await $`nsenter --target ${node.pid} --net sh -ec ${sh`ip link set ${end} down; ip link set ${end} name ${name} netns ${bridge.pid}`}`;
    await $`nsenter --target ${bridge.pid} --net ip link set ${name} mtu 65535 master br0 up`;
  };
  return { nodes, directory, sshConfig, key, knownHosts, controllerAddress, plug, stop };
}
