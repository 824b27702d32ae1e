import type { Bytes } from "../model/resource.js";
import type { Write, WriteStep } from "../model/step.js";
import { asUser } from "../text/as-user.js";
import { raw, sh } from "../text/shell.js";
import { sha256 } from "./bytes.js";

const DEFAULT_MODE = 0o644;

type Replacement = Write & { readonly bytes: Bytes };

const PRELUDE = sh`set -e -o pipefail
locate() {
  target=$1
  [[ ! -L $target && -d \${target%/*}/ ]] || target=$(readlink -m -- "$target")
  folder=\${target%/*}
}
expect() {
  local seen=absent
  [ ! -e "$target" ] || seen=$(sha256sum <"$target")
  [[ $seen == "$1" || $seen == "$2" ]] || { echo "$target was edited after it was read; run the command again" >&2; exit 1; }
}`;

// A draft's name is fixed for each node, so that the next run clears what a power cut left.
// A script that is being ended may be signalled twice, and the second must not stop it from clearing up.
const DRAFT = sh`targets=() drafts=() folders=() created=()
trap 'trap "" HUP TERM; rm -f -- "\${drafts[@]}"' EXIT
draft() {
  draft=$folder/.\${target##*/}.provision-$HOSTNAME
  targets+=("$target") drafts+=("$draft") folders+=("$folder/")
  umask $folder_mask
  [ -d "$folder/" ] || mkdir -p -- "$folder"
  umask 077
  [ ! -e "$draft" ] || rm -f -- "$draft"
  printf %b "$1" >"$draft"
  if [ -e "$target" ]; then
    cp --attributes-only --preserve=all --no-preserve=timestamps -- "$target" "$draft"
  else
    created+=("$folder/" "$target")
  fi
}`;

// Two paths may lead to one file, whose draft is then gone at its second turn.
const COMMIT = sh`sync -- "\${drafts[@]}"
for at in "\${!drafts[@]}"; do [ ! -e "\${drafts[at]}" ] || mv -fT -- "\${drafts[at]}" "\${targets[at]}"; done
trap - EXIT
if [[ $created && -e /sys/fs/selinux/enforce ]]; then restorecon -- "\${created[@]}" || true; fi
sync -- "\${folders[@]}"`;

/** A plan needs no scripts, so the write is worked out only when it runs. */
export function writeStep(write: () => Write): WriteStep {
  return {
    write,
    get script() {
      return writeScript(write());
    },
  };
}

/** Replaces or removes a file in one step: a reader, or a boot after a power cut, sees the old or the new. */
export function writeScript(write: Write): string {
  const { bytes, as } = write;
  if (bytes !== null) return replaceScript([{ ...write, bytes }]);
  return runAs(as, [PRELUDE, findTarget(write), removal(write)]);
}

/** The same for files of one owner, which share the processes that set their modes and sync them. */
export function replaceScript(writes: readonly Replacement[]): string {
  const as = writes[0]?.as;
  const modes = new Set(writes.map(octalMode));
  return runAs(as, [
    PRELUDE,
    DRAFT,
    `folder_mask=${as === undefined ? "022" : "077"}`,
    ...[...modes].map((mode) => `mode${mode}=()`),
    ...writes.flatMap((write) => [findTarget(write), drafting(write)]),
    ...[...modes].map((mode) => `[ -z "$mode${mode}" ] || chmod ${mode} -- "\${mode${mode}[@]}"`),
    ...writes.flatMap(({ validate }, at) =>
      validate === undefined ? [] : `${validate} "\${drafts[${at}]}"`,
    ),
    COMMIT,
  ]);
}

function runAs(user: string | undefined, lines: readonly string[]): string {
  return user === undefined ? lines.join("\n") : asUser(user, lines.join("\n"));
}

function octalMode({ mode = DEFAULT_MODE }: Write): string {
  return mode.toString(8);
}

function checksum(bytes: Bytes | null): string {
  return bytes === null ? "absent" : `${sha256(bytes)}  -`;
}

// Finding the wanted content is fine: another node may have written a shared file.
function findTarget({ path, expected, bytes }: Write): string {
  const check = expected === undefined ? "" : sh`; expect ${checksum(expected)} ${checksum(bytes)}`;
  return sh`locate ${path}${raw(check)}`;
}

function drafting(write: Replacement): string {
  const escaped = write.bytes.replace(
    /[^\n -[\]-~]/g,
    (byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
  const keepsMode = write.mode === undefined ? '[ -e "$target" ] || ' : "";
  return sh`draft ${escaped}
${raw(`${keepsMode}mode${octalMode(write)}`)}+=("$draft")`;
}

function removal({ prune }: Write): string {
  if (prune === undefined) return `rm -f -- "$target"`;
  return sh`rm -f -- "$target"
top=$(readlink -m -- ${prune})
folder=$(readlink -m -- "$folder/")
while [[ $folder/ == "$top"/* ]] && rmdir -- "$folder" 2>/dev/null; do folder=\${folder%/*}; done`;
}
