import { execFile, execFileSync, spawn } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { sh } from "../../src/text/shell.js";

const MAD_TIMEOUTS_SOURCE = fileURLToPath(new URL("../stand-ins/mad-timeouts.c", import.meta.url));

const PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const TOOLS =
  "opensm sminfo saquery smpquery ibstat iblinkinfo ibnetdiscover ibqueryerrors perfquery ibportstate";

/** What the simulator calls every node's adapter. Its port is 1. */
export const SIM_DEVICE = "ibsim0";

const library = readdirSync("/usr/lib")
  .map((folder) => `/usr/lib/${folder}/umad2sim/libumad2sim.so`)
  .find(existsSync);
if (!library) throw new Error("this test needs Debian's ibsim-utils");

const hex = (number) => `0x${number.toString(16).padStart(16, "0")}`;
const nodeGuid = (index) => 0x0002c90300a00000n + BigInt(index) * 16n;

/** The port GUID of the node at this place in the list. */
export const portGuid = (index) => hex(nodeGuid(index) + 1n);

/** One switch, "leaf", with each node on the port of its place in the list. Links are written as "4xQDR". `backToBack` cables the nodes in pairs instead. */
export function topology(names, { link = "4xQDR", links = {}, backToBack = false, firstNode = 0 } = {}) {
  if (backToBack) {
    const adapter = (name, index) =>
      `caguid=${hex(nodeGuid(index))}\nCa 1 "${name}"\n[1] "${names[index ^ 1]}"[1]\n`;
    return names.map(adapter).join("\n");
  }
  const kind = (name) => links[name] ?? link;
  return [
    `switchguid=0x0002c90200400000\nSwitch ${Math.max(names.length, 4)} "leaf"`,
    ...names.map((name, index) => `[${index + 1}] "${name}"[1] # "${name}" lid 0 ${kind(name)}`),
    ...names.map(
      (name, index) =>
        `\ncaguid=${hex(nodeGuid(firstNode + index))}\nCa 1 "${name}"\n[1] "leaf"[${index + 1}] # lid 0 lmc 0 "leaf" lid 0 ${kind(name)}`,
    ),
    "",
  ].join("\n");
}

/**
 * Two levels of switches, "leaf1"… and "spine1"…, with `hosts` nodes "h1"… on each leaf and a cable from every leaf to
 * every spine. `links` has the kinds that differ, by host or as "leaf1 spine2"; null leaves a cable out.
 */
export function fatTree({ leaves, spines, hosts, link = "4xFDR", links = {} }) {
  const upTo = (count) => Array.from({ length: count }, (_, at) => at + 1);
  const port = (number, peer, peerPort, key) =>
    links[key] === null ? [] : `[${number}] "${peer}"[${peerPort}] # "${peer}" lid 0 ${links[key] ?? link}`;
  const box = (name, guid, size, ports) =>
    [`switchguid=${hex(0x0002c90200400000n + BigInt(guid))}\nSwitch ${size} "${name}"`, ...ports.flat()].join(
      "\n",
    );
  const hostName = (leaf, at) => `h${(leaf - 1) * hosts + at}`;
  return [
    ...upTo(leaves).map((leaf) =>
      box(`leaf${leaf}`, leaf, hosts + spines, [
        ...upTo(hosts).map((at) => port(at, hostName(leaf, at), 1, hostName(leaf, at))),
        ...upTo(spines).map((spine) =>
          port(hosts + spine, `spine${spine}`, leaf, `leaf${leaf} spine${spine}`),
        ),
      ]),
    ),
    ...upTo(spines).map((spine) =>
      box(
        `spine${spine}`,
        leaves + spine,
        leaves,
        upTo(leaves).map((leaf) => port(leaf, `leaf${leaf}`, hosts + spine, `leaf${leaf} spine${spine}`)),
      ),
    ),
    ...upTo(leaves * hosts).map((number) => {
      const [leaf, at] = [Math.ceil(number / hosts), ((number - 1) % hosts) + 1];
      return `caguid=${hex(nodeGuid(number - 1))}\nCa 1 "h${number}"\n[1] "leaf${leaf}"[${at}] # lid 0 lmc 0 "leaf${leaf}" lid 0 ${links[`h${number}`] ?? link}`;
    }),
  ]
    .join("\n\n")
    .concat("\n");
}

/** What a program needs in its environment to run on that node's port, with the simulator at `server`. */
export function simEnvironment(name, server) {
  return [
    `IBSIM_SERVER_NAME=${server}`,
    "IBSIM_SERVER_PORT=7070",
    `SIM_HOST=${name}`,
    `LD_PRELOAD=${library}`,
  ];
}

/** A script that makes a host's real opensm and diagnostics talk to the simulator, through /usr/local/sbin. */
export function attachScript(name, server) {
  // The library builds its sysfs in the working folder.
  const wrapper = `#!/bin/bash\ncd /tmp\n${simEnvironment(name, server).join(" ")} exec "/usr/sbin/\${0##*/}" "$@"\n`;
  return sh`mkdir -p /usr/local/sbin
for tool in ${TOOLS.split(" ")}; do
  printf %s ${wrapper} >"/usr/local/sbin/$tool"
  chmod 755 "/usr/local/sbin/$tool"
done`;
}

/** Asks again until `look` gives something true, and gives that. */
export async function until(what, look, seconds = 60) {
  for (const end = Date.now() + seconds * 1000; Date.now() < end; await pause(200)) {
    const seen = await look();
    if (seen) return seen;
  }
  throw new Error(`not within ${seconds} s: ${what}`);
}

/**
 * A simulated InfiniBand fabric with no manager yet. It carries management traffic only, for 10 programs at a time.
 *
 * - `link`, `links`: see `topology`, as in `links: { h2: "1xQDR" }`.
 * - `text`: a whole topology file, in place of the one switch.
 * - `firstNode`: the place from which GUIDs are counted, to keep those of two fabrics apart.
 * - `hosts`: throw-away hosts of these names. The simulator runs in the first one's network, and the tools on each
 *   host's PATH see the fabric from that host's port. Give the hosts a `SIM_DEVICE` with `guid(name)` in sysfs.
 *
 * `run(name, command)` gives `{ status, stdout, stderr }` of a tool on that node's port, `startManager(name, args)`
 * starts an opensm there, and `command(line)` talks to the simulator, as in `Unlink "h2"` or `PerformanceSet …`.
 */
export async function startFabric(names, { hosts, text, ...shape } = {}) {
  const directory = await mkdtemp(join(tmpdir(), "provision-ibsim-"));
  const file = join(directory, "topology");
  await writeFile(file, text ?? topology(names, shape));
  const env = { PATH, IBSIM_SOCKNAME: basename(directory) };
  const server = hosts?.[0];
  const network = server ? ["nsenter", "--target", String(server.pid), "--net"] : [];
  const launch = (words, more) => {
    const line = ["--pdeathsig", "KILL", ...words];
    const child = spawn("setpriv", line, { cwd: directory, env: { ...env, ...more } });
    const ended = new Promise((resolve) => child.on("close", resolve));
    const process = { child, output: "", stop: (signal = "SIGTERM") => (child.kill(signal), ended) };
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (process.output += data));
    return process;
  };

  const simulator = launch([...network, "ibsim", "-s", ...(server ? ["-r", "-l", "7070"] : []), file]);
  const prompts = () => simulator.output.split("sim> ").length - 1;
  await until("ibsim starts", () => {
    if (simulator.child.exitCode !== null) throw new Error(`ibsim ended: ${simulator.output}`);
    return prompts() > 0;
  });
  await Promise.all((hosts ?? []).map((host) => host.exec(attachScript(host.name, server.address))));

  const client = (name) => ({
    SIM_HOST: name,
    ...(server && { IBSIM_SERVER_NAME: server.address, IBSIM_SERVER_PORT: "7070" }),
  });
  const preloaded = (words, ...first) => [
    ...network,
    "env",
    `LD_PRELOAD=${[...first, library].join(":")}`,
    ...words,
  ];
  const managers = [];

  const run = (name, command) =>
    new Promise((resolve) => {
      const [program, ...words] = preloaded(command.split(" "));
      const options = { cwd: directory, env: { ...env, ...client(name) }, timeout: 60_000 };
      execFile(program, words, options, (error, stdout, stderr) =>
        resolve({ status: error ? (error.code ?? 1) : 0, stdout, stderr }),
      );
    });

  return {
    directory,
    run,
    guid: (name) => portGuid((shape.firstNode ?? 0) + names.indexOf(name)),
    /** "Initializing", "Active" and so on. */
    state: async (name) => /^\s*State: (\w+)/m.exec((await run(name, "ibstat")).stdout)?.[1],
    startManager(name, args = []) {
      const cache = join(directory, `cache-${name}`);
      const words = ["opensm", "--config", "/dev/null", "--log_file", `${cache}.log`, ...args];
      const shim = join(directory, "mad-timeouts.so");
      if (!existsSync(shim)) execFileSync("cc", ["-shared", "-fPIC", "-o", shim, MAD_TIMEOUTS_SOURCE]);
      managers.push(
        launch(preloaded(words, shim), { ...client(name), OSM_CACHE_DIR: cache, OSM_TMP_DIR: cache }),
      );
      return managers.at(-1);
    },
    async command(line) {
      const [before, start] = [prompts(), simulator.output.length];
      simulator.child.stdin.write(`${line}\n`);
      await until(`ibsim answers ${line}`, () => prompts() > before);
      return simulator.output.slice(start);
    },
    async stop() {
      await Promise.all([...managers, simulator].map((process) => process.stop("SIGKILL")));
      await rm(directory, { recursive: true, force: true });
    },
  };
}
