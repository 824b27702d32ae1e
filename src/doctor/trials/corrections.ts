// How a suspect is put right for one process, without a change to the node.

import { posix } from "node:path";
import { groupBy } from "../../text/groups.js";
import { sh, shellScript } from "../../text/shell.js";
import type { Workspace } from "../../verify/mpi/workspace.js";
import type { Account } from "../../verify/nodes/facts.js";
import { type FileMode, isBelow } from "./conditions.js";
import { type LineEdit, withEdits } from "./lines.js";

/** Longer than any workspace lasts. */
const HOLDER_SECONDS = 900;

/** The system's own folders. Which other files are compared is up to the job user's shell. */
const SYSTEM_FOLDERS = ["/etc", "/usr", "/opt", "/lib", "/lib64", "/dev/infiniband"];
export const SCRATCH_FOLDERS = ["/tmp", "/var/tmp", "/dev/shm"];

/** `folder` is the nearest one that exists on the node. Texts and contents have one character for each byte. */
interface OfPath {
  readonly path: string;
  readonly folder: string;
}

type FileCorrection = OfPath &
  (
    | { readonly kind: "lines"; readonly mode: FileMode; readonly text: string; readonly edit: LineEdit }
    | { readonly kind: "file"; readonly mode: FileMode; readonly content: string }
    | { readonly kind: "mode"; readonly mode: FileMode; readonly publicChecksum?: string }
    | { readonly kind: "link"; readonly target: string }
    | { readonly kind: "hide" }
    | { readonly kind: "empty-layer" }
  );

export type Correction =
  | FileCorrection
  | { readonly kind: "variable"; readonly name: string; readonly value?: string }
  | { readonly kind: "library"; readonly path: string }
  | { readonly kind: "limit"; readonly name: string; readonly value: string }
  | { readonly kind: "ipc-setting"; readonly path: string; readonly value: string; readonly seen: string }
  | { readonly kind: "fresh-mount"; readonly point: string }
  | { readonly kind: "mount-flags"; readonly point: string; readonly flags: readonly string[] }
  | { readonly kind: "cgroup" };

/**
 * A command that runs a root script with the corrections that need root. One that the node refuses is passed over,
 * so it can fail to prove a cause and never prove a wrong one.
 */
export function withCorrections(
  { folder, tag }: Workspace,
  account: Account,
  corrections: readonly Correction[],
  script: string,
): string {
  // Whatever stays in this process's namespace is ended with the workspace, such as an agent from a start-up file.
  const holder = sh`env -u PROVISION_JOB PROVISION_VERIFY=${tag} setsid sleep ${HOLDER_SECONDS} &>/dev/null &
echo $! >${folder}/namespace`;
  const prepare = [
    shellScript("src/doctor/trials/corrections.sh", { account: account.name, scratch: `${folder}/layers` }),
    "{",
    ...corrections.flatMap(processCall),
    ...layerCalls(corrections.filter((one) => "folder" in one)),
    "cd /",
    "} 2>/dev/null",
  ];
  const whole = ["{", holder, ...(corrections.length > 0 ? prepare : []), script, "} </dev/null"].join("\n");
  // The user's start-up files run in there, and must not get root from a sudoers file or a PAM line that was left out.
  const guard = foldersOf(corrections).length > 0 ? ["setpriv", "--no-new-privs"] : [];
  const ipc = corrections.some(({ kind }) => kind === "ipc-setting") ? ["--ipc"] : [];
  // bash would read a script from a pipe byte by byte, and this one may hold a whole library.
  return sh`printf %s ${whole} | unshare ${ipc} --mount --propagation private ${guard} bash -c 'eval "$(cat)"'`;
}

/** The folders over which these lay a layer. */
export function foldersOf(corrections: readonly Correction[]): string[] {
  return corrections.flatMap((one) => ("folder" in one ? one.folder : []));
}

/** The same layers and namespaces, with nothing put right in them. */
export function withoutEffect(corrections: readonly Correction[]): Correction[] {
  return [
    ...foldersOf(corrections).map((folder) => ({ kind: "empty-layer" as const, folder, path: folder })),
    ...corrections.flatMap((one) => (one.kind === "ipc-setting" ? { ...one, value: one.seen } : [])),
  ];
}

/** Bash for the job user's own shell, with the corrections that come after the login. */
export function shellCorrections(corrections: readonly Correction[]): string {
  const lines = corrections.flatMap((one) => {
    if (one.kind === "library") return sh`export LD_PRELOAD=${one.path}"\${LD_PRELOAD:+ $LD_PRELOAD}"`;
    if (one.kind !== "variable") return [];
    return one.value === undefined ? sh`unset -- ${one.name}` : sh`export -- ${`${one.name}=${one.value}`}`;
  });
  return lines.join("\n");
}

function processCall(correction: Correction): string[] {
  switch (correction.kind) {
    case "cgroup":
      return ["leave_cgroup"];
    case "limit":
      return [sh`raise_limit ${correction.name.toLowerCase()} ${correction.value}`];
    case "ipc-setting":
      return [sh`set_in_own_ipc ${correction.path} ${correction.value}`];
    case "fresh-mount":
      return [sh`fresh_mount ${correction.point}`];
    case "mount-flags":
      return [sh`allow_on_mount ${correction.point} ${correction.flags.join()}`];
    default:
      return [];
  }
}

/** The kernel stacks few overlays, so all corrections below one folder share that folder's. */
function layerCalls(corrections: readonly FileCorrection[]): string[] {
  const folders = corrections.map(({ folder }) => folder).sort((a, b) => a.length - b.length);
  return groupBy(corrections, ({ path }) => folders.find((folder) => isBelow(path, folder))).map((layer) => {
    const top = folders.find((folder) => isBelow(layer[0].path, folder)) ?? "";
    const calls = groupBy(layer, ({ path }) => path).map(fileCall);
    return [sh`if begin_layer ${top}; then`, ...calls, "end_layer", "fi"].join("\n");
  });
}

function fileCall(ofOnePath: readonly [FileCorrection, ...FileCorrection[]]): string {
  const one =
    ofOnePath.find(({ kind }) => kind !== "mode" && kind !== "lines") ??
    ofOnePath.find(({ kind }) => kind === "lines") ??
    ofOnePath[0];
  const { path } = one;
  if (one.kind === "empty-layer") return "";
  if (one.kind === "hide") return sh`hide ${path}`;
  if (one.kind === "link") return sh`put_link ${path} ${one.target}`;
  const { type, bits, owner } = ofOnePath.find((other) => other.kind === "mode")?.mode ?? one.mode;
  const words = [path, type === "d" ? bits : bits.slice(-3), owner];
  if (one.kind === "mode") {
    const call = { d: "put_folder", c: "put_device" }[type] ?? "put_copy";
    return sh`${call} ${words} ${one.publicChecksum ?? ""}`;
  }
  const edits = ofOnePath.flatMap((other) => (other.kind === "lines" ? other.edit : []));
  const content = one.kind === "file" ? one.content : withEdits(path, one.text, edits);
  return sh`printf %s ${Buffer.from(content, "latin1").toString("base64")} | put_file ${words}`;
}

/** The folder over which a path's correction is laid. There is none for a path that no trial may touch. */
export function folderFor(
  path: string,
  home: string,
  exists: (folder: string) => boolean,
  isFolder: boolean,
): string | undefined {
  let folder = isFolder ? path : posix.dirname(path);
  while (folder !== "/" && !exists(folder)) folder = posix.dirname(folder);
  const isAllowed =
    [...SYSTEM_FOLDERS, home].some((top) => isBelow(folder, top)) || SCRATCH_FOLDERS.includes(folder);
  return isAllowed && folder !== "/" ? folder : undefined;
}
