// All that a job's process depends on, by kind and name, so that two nodes or two days can be compared.

import { posix } from "node:path";
import { rows, rowsOf } from "../../facts/fields.js";
import { asUser, shellScript } from "../../text/shell.js";
import type { JobHost } from "../../verify/mpi/workspace.js";
import type { Sessions } from "../../verify/nodes/tested-cluster.js";
import { attempt } from "../../verify/run-tool.js";

const SHELL_KINDS = ["variable", "limit", "program", "library", "login"] as const;

/** An "identity", such as the host name, is compared only with the node's own past. */
const NODE_KINDS = [
  ...(["sysctl", "module", "mount", "cgroup", "route", "filter", "listener", "process"] as const),
  ...(["interface", "machine", "identity"] as const),
];

/** A file has two: nodes with their own keys agree on the mode, and not on the content. */
export const KINDS = ["content", "mode", ...SHELL_KINDS, ...NODE_KINDS] as const;
export type Kind = (typeof KINDS)[number];

export const ABSENT = "";
/** The value of something that is there, and is not known or not kept. */
export const UNKNOWN = "?";
export const LINK = "link to ";

export interface Conditions {
  /** A kind that could not be read is absent. A mode is as in "f 644 root:root", and a content is a checksum or a link. */
  readonly values: Readonly<Partial<Record<Kind, Readonly<Record<string, string>>>>>;
  /** Those that were listed whole, so that a file in them with no value is absent. */
  readonly folders: readonly string[];
}

/** What to list on every node. "~" is the job user's home. */
export interface Places {
  readonly paths: readonly string[];
  readonly folders: readonly string[];
}

/** What a login reads of the user's own, and the libraries' files of settings. */
export const SETTINGS_FILES = [
  ...[
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".profile",
    ".cshrc",
    ".tcshrc",
    ".login",
    ".zshenv",
    ".zprofile",
  ]
    .concat([".pam_environment", ".modulerc", "ucx.conf", ".mpiexec.hydra.conf"])
    .concat([".ssh/config", ".ssh/environment", ".ssh/rc"])
    .concat([".openmpi", ".prte", ".pmix"].map((folder) => `${folder}/mca-params.conf`))
    .map((name) => `~/${name}`),
  ...["environment", "ld.so.preload", "ucx/ucx.conf", "libfabric.conf"].map((name) => `/etc/${name}`),
];

const ALWAYS: Places = {
  paths: [
    ...["~", ...SETTINGS_FILES, "/tmp", "/var/tmp", "/run/nologin"],
    ...["shm", "null", "zero", "urandom", "ptmx"].map((name) => `/dev/${name}`),
  ],
  folders: ["/etc", "/dev/infiniband", "~/.ssh", "~/.openmpi"],
};

/** What each node has of its own, what is made from other files, and large folders that no job reads. */
const LEFT_OUT = [
  "/etc/(hostname|machine-id|mtab|adjtime|ld[.]so[.]cache|g?shadow|[a-z]+-|[.].*|ssh/ssh_host_.*|udev/hwdb[.]bin)",
  "/etc/(ssl|pki|ca-certificates|selinux/[^/]+/.*|fonts|lvm|apt|dnf|X11|rc.[.]d)",
  ".*/(include|man|doc|[^/]*[.](a|mod|[0-9][.]gz))",
].join("|");

/** Libraries that others load while they run, by the folder that lies beside the loader. */
const PLUG_IN_FOLDERS = ["ucx", "libibverbs", "libfabric", "openmpi", "pmix", "pmix2", "hwloc"];
const PROGRAMS = [
  "mpirun",
  "mpiexec",
  "mpicc",
  "orted",
  "prted",
  "hydra_pmi_proxy",
  "ucx_info",
  "ibv_devinfo",
  "ssh",
];
const LIBRARIES = [
  "libmpi.so.40",
  "libmpi.so.12",
  "libmpich.so.12",
  "libucp.so.0",
  "libfabric.so.1",
  "libpmix.so.2",
  "librdmacm.so.1",
];
const CGROUP_PROPERTIES =
  "DevicePolicy,DeviceAllow,IPAddressDeny,RestrictAddressFamilies,PrivateDevices,PrivateTmp,SystemCallFilter";

/** They change from one moment or one login to the next. */
const PASSING: Readonly<Partial<Record<Kind, RegExp>>> = {
  variable: /^(PROVISION_|BASH_FUNC_|__|_Module|XDG_SESSION_|(_|PWD|OLDPWD|SHLVL|HOST|HOSTNAME|LS_COLORS)$)/,
  sysctl: /(_last_pid|hostname|_sample_rate|_key|_secret)$|\/(random|quota|sched_domain|keys)\//,
  mount: /^\/run\/(user|credentials|netns)\/|\/(docker|containers|kubelet|snap)\/|binfmt_misc/,
  interface: /\b(veth|cali|lxc|tap|vnet)/,
  identity: /\b(veth|cali|lxc|tap|vnet)/,
  module: /_diag$|^(overlay|nf_tables|nfnetlink|libcrc32c)$/,
  listener: /^UDP port \d{5}/,
  process: /^(sshd.*|sudo|bash|sh|sleep|timeout|systemd|\(sd-pam\)|rping|ib_\w+|mpi-check)$/,
};

const LIST_SECONDS = 60;

/** Bash for the job user's login shell. Its output is a node's `shell` in `gatherConditions`. */
export function shellConditionsScript(): string {
  return shellScript("src/doctor/trials/shell-conditions.sh", { programs: PROGRAMS, libraries: LIBRARIES });
}

export interface ConditionsRequest extends JobHost {
  /** Absent where the login shell did not get that far. */
  readonly shell?: string;
}

/** By node. All list the same files: those that any of them uses, and those of `more`. */
export async function gatherConditions(
  hosts: readonly ConditionsRequest[],
  sessions: Sessions,
  more: Places = { paths: [], folders: [] },
): Promise<Map<string, Conditions>> {
  const used = hosts
    .flatMap(({ shell = "" }) => rowsOf(shell)("uses").flat())
    .filter((path) => posix.isAbsolute(path));
  const besideLibraries = used
    .filter((path) => /\/lib(mpi|uc[pst]|ibverbs|fabric|pmix|hwloc)[^/]*$/.test(path))
    .flatMap((path) => PLUG_IN_FOLDERS.map((name) => posix.join(path, "..", name)));
  const places = {
    paths: [...new Set([...ALWAYS.paths, ...used, ...more.paths])],
    folders: [...new Set([...ALWAYS.folders, ...besideLibraries, ...more.folders])],
  };
  const read = async (host: ConditionsRequest): Promise<[string, Conditions]> => {
    const run = async (script: string): Promise<string> => {
      const call = { label: "reading what a job depends on", seconds: LIST_SECONDS };
      return (await attempt(sessions.of(host.testedNode.name), `{\n${script}\n} 2>/dev/null`, call)).output;
    };
    const { name, home } = host.account;
    const inHome = placesOf(places, home, true);
    const elsewhere = placesOf(places, home, false);
    // Root may not be let into a shared home, and must not follow the user's links.
    const own = readFiles(await run(asUser(name, filesScript(inHome))), inHome);
    const node = shellScript("src/doctor/trials/node-conditions.sh", {
      cgroup_properties: CGROUP_PROPERTIES,
    });
    const output = await run(`${filesScript(elsewhere)}\n${node}`);
    const system = readFiles(output, elsewhere);
    const values = {
      content: { ...system.content, ...own.content },
      mode: { ...system.mode, ...own.mode },
      ...readKinds(host.shell ?? "", SHELL_KINDS),
      // What a cut-off script did not get to would seem to be absent.
      ...readKinds(/^all read$/m.test(output) ? output : "", NODE_KINDS),
    };
    return [host.testedNode.name, { values, folders: [...system.folders, ...own.folders] }];
  };
  return new Map(await Promise.all(hosts.map(read)));
}

/** The job user's shell names paths too, and one with ".." would seem to lie where it does not. */
function isPlain(path: string): boolean {
  return path === posix.resolve("/", path);
}

export function isBelow(path: string, folder: string): boolean {
  return path === folder || path.startsWith(`${folder}/`);
}

export function inHomeOf(home: string, path: string): string {
  return path.replace(/^~/, () => home);
}

function placesOf({ paths, folders }: Places, home: string, isInHome: boolean): Places {
  const chosen = (all: readonly string[]): string[] =>
    all
      .map((path) => inHomeOf(home, path))
      .filter((path) => isPlain(path) && isBelow(path, home) === isInHome);
  return { paths: chosen(paths), folders: chosen(folders) };
}

function filesScript({ paths, folders }: Places): string {
  return shellScript("src/doctor/trials/files.sh", { paths, folders, left_out: LEFT_OUT });
}

type Values = Record<string, string>;

/** Nothing is known of a listing that did not end, and nothing is taken from it that it was not asked for. */
export function readFiles(
  output: string,
  places: Places,
): { content: Values; mode: Values; folders: readonly string[] } {
  const [content, mode]: [Values, Values] = [{}, {}];
  if (!/^listed$/m.test(output)) return { content, mode, folders: [] };
  const checksums = new Map(
    [...output.matchAll(/^([0-9a-f]{64}) {2}(.*)$/gm)].map(([, sum, path]) => [path, sum]),
  );
  for (const path of places.paths) content[path] = mode[path] = ABSENT;
  for (const [path = "", type = "", bits, owner, size, target] of rowsOf(output)("file")) {
    if (!isPlain(path) || !(path in mode || places.folders.some((folder) => isBelow(path, folder)))) continue;
    mode[path] = `${type} ${bits} ${owner}`;
    const ofFile = checksums.get(path) ?? (Number(size) > 2 ** 23 ? `${size} bytes` : UNKNOWN);
    content[path] = { f: ofFile, l: `${LINK}${target}`, d: "folder" }[type] ?? "device";
  }
  return { content, mode, folders: places.folders };
}

function readKinds(output: string, kinds: readonly Kind[]): Conditions["values"] {
  const all = rows(output);
  const read = (kind: Kind): Values =>
    Object.fromEntries(
      all
        .filter(([first, name = ""]) => first === kind && !PASSING[kind]?.test(name))
        .map(([, name = "", value = ""]) => [name, plainValue(kind, value)]),
    );
  return output === "" ? {} : Object.fromEntries(kinds.map((kind) => [kind, read(kind)]));
}

function plainValue(kind: Kind, value: string): string {
  if (kind === "variable") return value || '""';
  if (kind === "listener") return `open for ${value.slice(0, -1) || "the kernel"}`;
  if (kind !== "mount") return value;
  // The other options hold addresses, and now and then a credential.
  const [type, options = ""] = value.split(" ");
  return [
    type,
    ...options
      .split(",")
      .filter((one) => /^(ro|noexec|nodev|size=.*|hidepid=.*|full|no-inodes-left)$/.test(one)),
  ].join(" ");
}

/** Undefined where that is not known. */
export function valueOf({ values, folders }: Conditions, kind: Kind, name: string): string | undefined {
  const known = values[kind];
  if (known && Object.hasOwn(known, name)) return known[name] === UNKNOWN ? undefined : known[name];
  const isComplete =
    kind === "content" || kind === "mode" ? folders.some((one) => isBelow(name, one)) : known;
  return isComplete ? ABSENT : undefined;
}

export interface FileMode {
  /** find's letter: f, d, l or c. */
  readonly type: string;
  /** In octal. */
  readonly bits: string;
  readonly owner: string;
}

export function modeOf(value: string | undefined): FileMode | undefined {
  const [type, bits, owner] = value?.split(" ") ?? [];
  return type && bits && owner ? { type, bits, owner } : undefined;
}

/** Whether everyone can read the file, as far as its mode and those of its known folders tell. */
export function isPublic(conditions: Conditions, path: string, access = 0o4): boolean {
  const mode = modeOf(valueOf(conditions, "mode", path));
  const isOpen = mode ? (Number.parseInt(mode.bits, 8) & access) !== 0 : access !== 0o4;
  return isOpen && (path === "/" || isPublic(conditions, posix.dirname(path), 0o1));
}
