import { BUILT_IN_NAMES } from "../../../playbooks/index.js";
import type { ClusterNode, SshSettings } from "../../model/cluster.js";
import { spellingsOf, type Settings } from "../schema/nodes.js";
import { resolveDriver, resolveFirmware } from "./driver-and-firmware.js";
import { resolveHcas } from "./hcas.js";
import { ADDRESS, SSH_HOST, TCP_PORT, type Layers } from "./layers.js";
import type { Scope } from "./scope.js";
import { compact, resolvePath, type Folders } from "./values.js";

export function resolveNode(name: string, settings: Layers<Settings>, scope: Scope): ClusterNode {
  const address = settings.get("address").paired(ADDRESS);
  scope.addresses.claim(address, settings.get("address").entry, name);
  const ssh = resolveSsh(settings, address ?? name, scope.folders);
  claimLogin(name, ssh, settings, scope);
  return compact({
    name,
    address,
    ssh,
    slots: settings.get("slots").value,
    hcas: resolveHcas({ name, address }, settings.get("hcas"), scope),
    driver: resolveDriver(settings.get("driver"), scope.folders),
    firmware: resolveFirmware(settings.get("firmware"), scope.folders),
    unmanaged: resolveUnmanaged(settings),
    vars: resolveVars(settings),
  });
}

function resolveVars(settings: Layers<Settings>): ClusterNode["vars"] {
  const given = settings.get("vars").members();
  return given.length > 0
    ? Object.fromEntries(given.map(({ entry }) => [entry.key, entry.value ?? ""]))
    : undefined;
}

/** Two nodes behind one login would be one machine, configured twice over. */
function claimLogin(name: string, ssh: SshSettings, settings: Layers<Settings>, { logins }: Scope): void {
  const given = settings.get("ssh");
  if (ssh.transport === "local") return logins.claim("local", given.get("transport").entry, name);
  if (given.get("host").entry.absent || (ssh.port === undefined && !given.get("port").entry.absent)) return;
  const destination = [
    ssh.host,
    ssh.port && `port ${ssh.port}`,
    ssh.jump && `via ${ssh.jump}`,
    ssh.config && `in ${ssh.config}`,
  ];
  logins.claim(destination.filter(Boolean).join(" "), given.get("host").entry, name);
}

function resolveUnmanaged(settings: Layers<Settings>): string[] {
  const layers = settings.get("manage").all;
  if (layers.length === 0) return [];
  return BUILT_IN_NAMES.filter((playbook) => {
    const given = layers.flatMap(({ entry }) =>
      spellingsOf(playbook).flatMap((key) => entry.get(key).value ?? []),
    );
    return given.at(-1) === false;
  });
}

function resolveSsh(settings: Layers<Settings>, defaultHost: string, folders: Folders): SshSettings {
  const ssh = settings.get("ssh");
  const port = ssh.get("port").paired(TCP_PORT, { shareable: true });
  return compact({
    host: ssh.get("host").paired(SSH_HOST, { shareable: true }) ?? defaultHost,
    user: ssh.get("user").value,
    port: port === undefined ? undefined : Number(port),
    key: resolvePath(ssh.get("key").entry, folders),
    jump: ssh.get("jump").value,
    config: resolvePath(ssh.get("config").entry, folders),
    transport: ssh.get("transport").value ?? "builtin",
  });
}
