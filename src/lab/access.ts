import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { $ } from "zx";
import { render } from "../text/template.js";
import { GUESTS } from "./guests.js";
import { succeed } from "./host.js";
import { statePath } from "./paths.js";

/** Makes the lab's folder with its keys, known_hosts and ssh_config, and returns the guests' ssh ports. */
export async function createAccess(): Promise<Record<string, number>> {
  mkdirSync(statePath(), { recursive: true, mode: 0o700 });
  await createKey(statePath("key"));
  const sshPorts = await freePorts();
  const knownHosts: string[] = [];
  for (const { name } of GUESTS) {
    mkdirSync(statePath(name));
    knownHosts.push(`[127.0.0.1]:${sshPorts[name]} ${await createKey(statePath(name, "host_key"))}`);
  }
  writeFileSync(statePath("known_hosts"), knownHosts.join(""));
  const folder = statePath().replaceAll("%", "%%").replace(/["\\]/g, "\\$&");
  writeFileSync(statePath("ssh_config"), render("lab/ssh_config", { sshPorts, folder }));
  return sshPorts;
}

/** Returns the public key's line. */
async function createKey(file: string): Promise<string> {
  await succeed("making an ssh key", $`ssh-keygen -q -t ed25519 -N '' -C provision-lab -f ${file}`);
  return readFileSync(`${file}.pub`, "utf8");
}

async function freePorts(): Promise<Record<string, number>> {
  const held = GUESTS.map(({ name }) => ({ name, server: createServer().listen(0, "127.0.0.1") }));
  await Promise.all(held.map(({ server }) => once(server, "listening")));
  const ports = held.map(({ name, server }) => [name, (server.address() as AddressInfo).port] as const);
  for (const { server } of held) server.close();
  return Object.fromEntries(ports);
}
