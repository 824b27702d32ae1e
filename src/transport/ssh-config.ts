import { execFile } from "node:child_process";
import { hostname, userInfo } from "node:os";
import pLimit from "p-limit";
import type { SshSettings } from "../model/cluster.js";
import { ConnectionError } from "../model/errors.js";
import { printable } from "../text/printable.js";
import { sh } from "../text/shell.js";
import { said } from "./failures.js";
import { once } from "./timeout.js";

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

const PARALLEL_SHELLS = 8;
/** Starting a process holds this one up for milliseconds, so one shell asks about several hosts. */
const MOST_HOSTS_PER_SHELL = 8;
const SECONDS_PER_SHELL = 60;
const NOT_FOUND = "127";

interface Batch {
  readonly commands: string[];
  /** Two for each command: its output and its exit status. */
  readonly fields: Promise<string[]>;
}

/** Applies the user's ssh configuration to destinations, with `ssh -G`. */
export class Lookups {
  private readonly targets = new Map<string, Promise<Target>>();
  private readonly shells = pLimit(PARALLEL_SHELLS);
  private filling?: Batch;

  target(destination: Destination): Promise<Target> {
    return once(this.targets, JSON.stringify(destination), async () => {
      const command = sh`ssh -G -T ${sshArguments(destination)} </dev/null 2>&1; printf '\0%s\0' $?`;
      const { commands, fields } = this.batchWithRoom();
      const at = commands.push(command) - 1;
      const [output = "", status] = (await fields).slice(2 * at);
      return readAnswer(destination, output, status);
    });
  }

  private batchWithRoom(): Batch {
    // The first hosts get a shell each, since a `Match exec` line can make every answer slow.
    const room = Math.min(MOST_HOSTS_PER_SHELL, this.targets.size / PARALLEL_SHELLS);
    if (this.filling && this.filling.commands.length < room) return this.filling;
    const commands: string[] = [];
    const fields = this.shells(() => {
      if (this.filling?.commands === commands) this.filling = undefined;
      return runAll(commands);
    });
    return (this.filling = { commands, fields });
  }
}

/** A shell that is cut off has still answered for its first hosts. */
function runAll(commands: readonly string[]): Promise<string[]> {
  return new Promise((resolve) =>
    execFile("/bin/sh", ["-c", commands.join("\n")], { timeout: SECONDS_PER_SHELL * 1000 }, (_, stdout) =>
      resolve(stdout.split("\0")),
    ),
  );
}

function readAnswer(destination: Destination, output: string, status: string | undefined): Target {
  const { host, key, config = "~/.ssh/config" } = destination;
  if (status === NOT_FOUND)
    throw new ConnectionError("ssh is not installed here", "Install the OpenSSH client.");
  if (status !== "0") {
    throw new ConnectionError(
      `cannot read the ssh configuration for ${host}${said(output || "ssh -G did not answer")}`,
      `Mend ${config} until \`ssh -G ${host}\` works.`,
    );
  }
  const unreadableKey = /^.*Identity file .* not accessible.*/m.exec(output)?.[0];
  if (key !== undefined && unreadableKey)
    throw new ConnectionError(`cannot read the key for ${host}${said(unreadableKey)}`, "Check `ssh.key`.");
  return parseTarget(destination, output, process.env);
}
