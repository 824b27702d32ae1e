// Takes the hosts, groups and logins from an Ansible inventory.

import { dirname, join } from "node:path";
import { glob } from "zx";
import { readNamedFile } from "../../inventory/load.js";
import type { Remark } from "../draft.js";
import type { Host, HostList } from "../inventory.js";
import type { AnsibleInventory, Variables } from "./groups.js";
import { parseYamlMap } from "./syntax.js";

/** Ansible's names for each of our ssh keys. The first that is set wins. */
const LOGIN_VARIABLES = {
  host: ["ansible_ssh_host", "ansible_host"],
  user: ["ansible_ssh_user", "ansible_user"],
  port: ["ansible_ssh_port", "ansible_port"],
  key: ["ansible_ssh_private_key_file", "ansible_private_key_file"],
} as const;

const SSH_ARGUMENTS = ["ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_ssh_args"];
const PASSWORDS = ["ansible_password", "ansible_ssh_pass", "ansible_ssh_password"];
const JUMP = /(?:-J\s*|-o\s*["']?ProxyJump[=\s]\s*)["']?([\w.@:,[\]-]+)["']*/i;
const OVER_SSH = /^(ansible\.builtin\.)?(ssh|smart|paramiko(_ssh)?|local)$/;

export async function hostsOfAnsible(path: string, inventory: AnsibleInventory): Promise<HostList> {
  const groups = inventory.resolveGroups(path);
  const [ofGroups, ofHosts] = await Promise.all([
    readVariables(join(dirname(path), "group_vars"), new Set(groups.map(({ name }) => name))),
    readVariables(join(dirname(path), "host_vars"), new Set(inventory.hosts.keys())),
  ]);
  const found = [...inventory.hosts].map(([name, own]) => {
    const all = groups.flatMap((group) => (group.hosts.has(name) ? group.name : []));
    const memberOf = all.filter((group) => group !== "all" && group !== "ungrouped");
    const applying = memberOf.length > 0 ? ["all", ...memberOf] : ["all", "ungrouped"];
    const layers = [
      ...applying.map((group) => inventory.group(group).variables),
      ...applying.map((group) => ofGroups.byName.get(group)),
      own,
      ofHosts.byName.get(name),
    ];
    return hostOf(name, memberOf, Object.assign({}, ...layers) as Variables);
  });
  return {
    hosts: found.flatMap(({ host }) => host ?? []),
    remarks: [
      ...found.flatMap(({ remarks }) => remarks),
      ...[...ofGroups.encrypted, ...ofHosts.encrypted].map((file) => ({
        node: file,
        text: "not read, as it is encrypted",
      })),
    ],
  };
}

function hostOf(
  name: string,
  groups: readonly string[],
  variables: Variables,
): { host?: Host; remarks: Remark[] } {
  const remarks: Remark[] = [];
  const remark = (text: string): void => void remarks.push({ node: name, text });
  const textOf = (keys: readonly string[]): string | undefined => {
    const key = keys.find((one) => ["string", "number"].includes(typeof variables[one]));
    const text = key && String(variables[key]).replace(/\{\{\s*inventory_hostname\s*\}\}/g, () => name);
    if (!text || !/\{[{%]|^\$ANSIBLE_VAULT/.test(text)) return text || undefined;
    remark(`${key} was not taken, as it is a template or encrypted`);
    return undefined;
  };
  const connection = textOf(["ansible_connection"]) ?? "ssh";
  if (!OVER_SSH.test(connection))
    return {
      remarks: [{ node: name, text: `left out, as Ansible reaches it by ${connection} and not by ssh` }],
    };

  const words = SSH_ARGUMENTS.flatMap((key) => textOf([key]) ?? []).join(" ");
  if (words.replace(JUMP, "").trim() !== "")
    remark(
      "Ansible's further ssh options were not taken. Put those that you need into your ssh configuration",
    );
  if (PASSWORDS.some((key) => key in variables)) remark("its password was not taken. Log in with a key");
  const port = textOf(LOGIN_VARIABLES.port);
  const ssh = connection.endsWith("local")
    ? { transport: "local" }
    : {
        host: textOf(LOGIN_VARIABLES.host),
        user: textOf(LOGIN_VARIABLES.user),
        port: port && /^\d+$/.test(port) ? Number(port) : port,
        key: textOf(LOGIN_VARIABLES.key),
        jump: JUMP.exec(words)?.[1],
      };
  return { host: { name, groups, ssh }, remarks };
}

/** A group or host has a file of its name, with or without a YAML ending, or a folder of such files. */
async function readVariables(
  folder: string,
  names: ReadonlySet<string>,
): Promise<{ byName: Map<string, Variables>; encrypted: string[] }> {
  const byName = new Map<string, Variables>();
  const encrypted: string[] = [];
  for (const file of (await glob("**", { cwd: folder })).sort()) {
    const [top = "", ...below] = file.split("/");
    const name = [top, top.replace(/\.(ya?ml|json)$/, "")].find((one) => names.has(one));
    if (name === undefined || !/^([^.]*[^.~]|.*\.(ya?ml|json))?$/.test(below.at(-1) ?? "")) continue;
    const path = join(folder, file);
    const content = await readNamedFile("variables", path, "Make it readable.");
    if (content.startsWith("$ANSIBLE_VAULT")) encrypted.push(path);
    else byName.set(name, { ...byName.get(name), ...parseYamlMap(path, content) });
  }
  return { byName, encrypted };
}
