import { hostname, userInfo } from "node:os";
import type { SshSettings } from "../model/cluster.js";
import { ConnectionError } from "../model/errors.js";
import { printable } from "../text/printable.js";

export type Destination = Omit<SshSettings, "transport">;

/** A destination after the user's ssh configuration has been applied. */
export interface Target {
  readonly destination: Destination;
  readonly host: string;
  readonly port: number;
  readonly user: string;
  /** The host's name in known_hosts. */
  readonly keyName: string;
  readonly identityFiles: readonly string[];
  readonly identitiesOnly: boolean;
  readonly agent?: string;
  readonly userKnownHosts: readonly string[];
  readonly globalKnownHosts: readonly string[];
  readonly hashKnownHosts: boolean;
  readonly bindAddress?: string;
  readonly proxyCommand?: string;
  /** The last jump host, which names those before it. */
  readonly jump?: Destination;
}

// ssh pastes hosts and users into ProxyCommand and Match exec, so they may hold nothing that a shell reads.
const HOST = /^[\w:][\w.:%+-]*$/;
const USER = /^\w[\w.@+\\-]*\$?$/;
const HOP = /^(?:ssh:\/\/)?(?:(?<user>.+)@)?(?:\[(?<bracketed>.+)\]|(?<host>[^:]+))(?::(?<port>\d+))?$/;

function refuse(what: string, text: string): never {
  throw new ConnectionError(
    `"${printable(text)}" is not a valid ssh ${what}`,
    "Use letters, digits, dots, dashes and underscores, with no dash first. A jump host is [user@]host[:port].",
  );
}

function checked(destination: Destination): Destination {
  if (!HOST.test(destination.host)) refuse("host", destination.host);
  if (destination.user !== undefined && !USER.test(destination.user)) refuse("user", destination.user);
  if (destination.jump !== undefined) lastHop(destination.jump);
  return destination;
}

export function lastHop(chain: string, config?: string): Destination {
  const hops = chain.split(",").map((hop) => hop.trim());
  const { user, bracketed, host, port } = HOP.exec(hops.pop() ?? "")?.groups ?? refuse("jump host", chain);
  const jump = hops.length > 0 ? hops.join(",") : undefined;
  return checked({
    host: bracketed ?? host ?? "",
    user,
    port: port ? Number(port) : undefined,
    jump,
    config,
  });
}

/** Ends with the host, so options go before these and a command after. */
export function sshArguments(destination: Destination): string[] {
  const { host, user, port, key, jump, config } = checked(destination);
  const flags = { "-F": config, "-l": user, "-p": port, "-i": key, "-J": jump?.replaceAll(" ", "") };
  const given = Object.entries(flags).flatMap(([flag, value]) =>
    value === undefined ? [] : [flag, String(value)],
  );
  return [...given, "--", host];
}

/** Reads the output of `ssh -G`, which leaves `~` and tokens such as `%h` in some values. */
export function parseTarget(destination: Destination, output: string, env: NodeJS.ProcessEnv): Target {
  const lines = output.split("\n");
  const all = (key: string): string[] =>
    lines.filter((line) => line.startsWith(`${key} `)).map((line) => line.slice(key.length + 1));
  const one = (key: string): string | undefined => all(key).find((value) => value !== "none");
  const [host, user, port] = [one("hostname") ?? destination.host, one("user") ?? "", Number(one("port"))];
  const alias = one("hostkeyalias");
  const { homedir, username, uid } = userInfo();
  const tokens: Record<string, string | number | undefined> = {
    ...{ "%": "%", h: host, p: port, r: user, n: destination.host, k: alias ?? destination.host },
    ...{ d: homedir, u: username, i: uid, l: hostname(), L: hostname().split(".")[0] },
  };
  const expand = (text: string): string =>
    text.replace(/%(.)/g, (token, key: string) => `${tokens[key] ?? token}`);
  const path = (text: string): string =>
    expand(text)
      .replace(/^~(?=\/)/, () => homedir)
      .replace(/\$\{(\w+)\}/g, (_, name: string) => env[name] ?? "");
  const paths = (key: string): string[] =>
    one(key)
      ?.split(/ (?=[/~])/)
      .map(path) ?? [];
  const [agent = "SSH_AUTH_SOCK"] = all("identityagent");
  const agentVariable = /^(?:\$|(?=SSH_AUTH_SOCK$))(\w+)$/.exec(agent)?.[1];
  const [proxyCommand, jump] = [one("proxycommand"), one("proxyjump")];
  return {
    destination,
    host,
    port,
    user,
    keyName: (alias ?? (port === 22 ? host : `[${host}]:${port}`)).toLowerCase(),
    identityFiles: all("identityfile").map((file) => (file === destination.key ? file : path(file))),
    identitiesOnly: one("identitiesonly") === "yes",
    agent: agentVariable ? env[agentVariable] : agent === "none" ? undefined : path(agent),
    userKnownHosts: paths("userknownhostsfile"),
    globalKnownHosts: paths("globalknownhostsfile"),
    hashKnownHosts: one("hashknownhosts") === "yes",
    bindAddress: one("bindaddress"),
    proxyCommand: proxyCommand && expand(proxyCommand),
    jump: jump === undefined ? undefined : lastHop(jump, destination.config),
  };
}

/** How messages name a machine: `n01 (10.0.0.1 port 22)`. */
export function describe(name: string, target: Target): string {
  return `${name} (${target.host} port ${target.port})`;
}
