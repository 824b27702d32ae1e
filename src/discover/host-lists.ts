import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { readNamedFile } from "../inventory/load.js";
import { MAX_FILE_BYTES } from "../inventory/problems.js";
import { ProvisionError, UsageError } from "../model/errors.js";
import { expandRange } from "../text/ranges.js";
import { hostsOfAnsible } from "./ansible/index.js";
import { parseAnsible } from "./ansible/syntax.js";
import { foldRemarks, type Remark } from "./draft.js";
import type { Host, HostList } from "./inventory.js";

export interface HostSources {
  readonly ranges: readonly string[];
  readonly hostfile?: string;
  /** A partition, or true for all. */
  readonly slurm?: string | true;
}

const SINFO_SECONDS = 30;
const HOSTFILE_LINE = /^(?:([\w.-]+)@)?([\w.[\],-]+)(?::(\d+)(?::[^\s:]+)?)?((?:\s+[\w-]+\s*=\s*\S+)*)$/;
const SLOT_KEYS = ["slots", "cpu", "count", "max_slots", "max-slots"];
const USER_KEYS = ["username", "user_name", "user-name", "user"];

/** Each host once, in the order given. */
export async function listHosts({ ranges, hostfile, slurm }: HostSources): Promise<HostList> {
  const named = [...ranges, ...(slurm === undefined ? [] : await askSlurm(slurm))].flatMap(expandRange);
  const { hosts: listed, remarks } =
    hostfile === undefined ? { hosts: [], remarks: [] } : await readHostfile(hostfile);
  const hosts = new Map(
    [...named.map((name): Host => ({ name })), ...listed].map((host) => [host.name, host]),
  );
  if (hosts.size > 0) return { hosts: [...hosts.values()], remarks };
  throw new UsageError(
    ["no host was named", ...foldRemarks(remarks)].join("; "),
    "Name hosts, as in `provision discover 'n[01-16]'`, or give a --hostfile or a --slurm partition that has some.",
  );
}

/** Reads Open MPI's and Hydra's syntax, and lists that repeat a host for each of its slots. */
export function parseHostfile(path: string, content: string): HostList {
  const counts = new Map<string, (number | undefined)[]>();
  const logins = new Map<string, Host["ssh"]>();
  const remarks: Remark[] = [];
  content.split(/\r\n?|\n/).forEach((whole, index) => {
    const line = whole.replace(/#.*/, "").trim();
    if (line === "") return;
    const [, user, range, count, settings = ""] = HOSTFILE_LINE.exec(line) ?? [];
    if (range === undefined) {
      throw new UsageError(
        `${path}:${index + 1}: "${line.slice(0, 100)}" is not a line of a hostfile`,
        "Write one host a line: n01, n01:32 or n01 slots=32. Give a host with an IPv6 address a name.",
      );
    }
    const given = new Map(
      [...settings.matchAll(/([\w-]+)\s*=\s*(\S+)/g)].map(([, key = "", value]) => [key, value]),
    );
    const firstOf = (keys: readonly string[]): string | undefined =>
      keys.map((key) => given.get(key)).find(Boolean);
    const [slots, port] = [count ?? firstOf(SLOT_KEYS), given.get("port")].map((text) => {
      if (text === undefined || /^\d+$/.test(text)) return text === undefined ? undefined : Number(text);
      throw new UsageError(
        `${path}:${index + 1}: "${text.slice(0, 100)}" is not a number`,
        "Write it as in n01 slots=32.",
      );
    });
    const unknown = [...given.keys()].filter((key) => ![...SLOT_KEYS, ...USER_KEYS, "port"].includes(key));
    const jobUser = user ?? firstOf(USER_KEYS);
    for (const name of expandRange(range)) {
      counts.set(name, [...(counts.get(name) ?? []), slots]);
      if (port !== undefined) logins.set(name, { port });
      if (unknown.length > 0)
        remarks.push({ node: name, text: `the hostfile's ${unknown.join(" and ")} was not taken` });
      if (jobUser)
        remarks.push({
          node: name,
          text: `the hostfile runs jobs as ${jobUser}. To do the same, give --job-user`,
        });
    }
  });
  const hosts = [...counts].map(([name, lines]) => ({
    name,
    slots: lines.length === 1 ? lines[0] : lines.reduce((sum: number, slots = 1) => sum + slots, 0),
    ssh: logins.get(name),
  }));
  return { hosts, remarks };
}

async function readHostfile(path: string): Promise<HostList> {
  const content = await readNamedFile("hostfile", path, "Give the path of a file on this machine.");
  const ansible = parseAnsible(path, content);
  return ansible ? hostsOfAnsible(path, ansible) : parseHostfile(path, content);
}

async function askSlurm(partition: string | true): Promise<string[]> {
  const args = [
    "--noheader",
    "--Node",
    "--format=%N",
    partition === true ? "--all" : `--partition=${partition}`,
  ];
  try {
    const options = { timeout: SINFO_SECONDS * 1000, maxBuffer: MAX_FILE_BYTES };
    return (await promisify(execFile)("sinfo", args, options)).stdout.split(/\s+/).filter(Boolean);
  } catch (error) {
    const { code, killed, stderr = "" } = error as { code?: unknown; killed?: boolean; stderr?: string };
    const seen =
      code === "ENOENT" ? "it is not installed" : killed ? `no answer in ${SINFO_SECONDS} s` : stderr;
    throw new ProvisionError(
      `sinfo cannot list the nodes: ${seen.trim()}`,
      "Run provision on a machine where sinfo works, or name the hosts.",
    );
  }
}
