import { posix } from "node:path";
import { ProvisionError } from "../model/errors.js";
import { asUser } from "../text/as-user.js";
import { sh } from "../text/shell.js";
import { toText } from "./bytes.js";
import { COMMON_FROM, LONG_FILE, type FilePool, type PathState } from "./file-pool.js";
import type { Observation, Reading } from "./kind.js";

const LARGEST_FILE = 16 * 1024 * 1024;

export type { PathState };

interface Target {
  readonly path: string;
  readonly as?: string;
}

// Two fields a path. Text is read by the shell itself; only a long file, or one with a NUL, costs a process.
const READER = sh`
declare -A modes sizes
local checksums=$1; shift
while IFS=' ' read -r -d '' mode size && IFS= read -r -d '' path; do
  modes[$path]=$mode sizes[$path]=$size
done < <(stat -L --printf '%a %s\0%n\0' -- "$@" 2>/dev/null)
for path; do
  if [ ! -e "$path" ]; then
    folder=\${path%/*} missing=
    while [ -n "$folder" ] && [ ! -e "$folder" ]; do missing=$folder folder=\${folder%/*}; done
    if [ -x "$folder/" ]; then printf 'absent\0%s\0' "$missing"; else printf 'error\0%s\0' "$folder cannot be entered"; fi
  elif [ ! -f "$path" ] || [ ! -r "$path" ]; then printf 'error\0it is not a readable file\0'
  elif ((\${sizes[$path]} > ${LARGEST_FILE})); then printf 'error\0%s\0' "it has \${sizes[$path]} bytes"
  elif IFS= read -r -d '' text <"$path"; then printf 'base64 %s\0%s\0' "\${modes[$path]}" "$(base64 <"$path")"
  elif ((checksums && \${#text} >= ${LONG_FILE})); then
    if [[ $text =~ ${COMMON_FROM}.* ]]; then common=$BASH_REMATCH; else common=$text; fi
    sum=$(printf %s "$common" | sha256sum)
    printf 'long %s %s\0%s\0' "\${modes[$path]}" "\${sum:0:64}" "\${text:0:\${#text}-\${#common}}"
  else printf 'text %s\0%s\0' "\${modes[$path]}" "$text"
  fi
done`;

/** The long files that an observation's output only refers to. */
export function checksumsIn(output: Buffer): string[] {
  const heads = `\0${output.toString("latin1")}`.match(/\0long \d+ [0-9a-f]{64}(?=\0)/g) ?? [];
  return heads.map((head) => head.slice(-64));
}

export function observePaths(
  targets: readonly Target[],
  { pool, checksums }: Reading,
): Observation<PathState> {
  const readers = [...new Set(targets.map(({ as }) => as))].map((user) => ({
    user,
    paths: [...new Set(targets.filter(({ as }) => as === user).map(({ path }) => path))],
  }));
  const scripts = readers.map(({ user, paths }) => {
    const script = `read_paths() {${READER}\n}\n${sh`read_paths ${Number(checksums)} ${paths}`}`;
    if (user === undefined) return script;
    // A user that is gone has no files of ours left to remove.
    return `if ${sh`id -u ${user}`} >/dev/null 2>&1; then ${asUser(user, script)} || exit; else ${sh`printf 'absent\0\0%.0s' ${paths}`}; fi`;
  });
  return {
    script: scripts.join("\n"),
    parse(nextField) {
      const states = new Map<string, PathState>();
      for (const { user, paths } of readers) {
        for (const path of paths) {
          const [head, body] = [nextField(), nextField()];
          const parse = (): PathState => parseState({ path, as: user }, head, body, pool);
          states.set(`${user}:${path}`, pool.stateOf(`${head}\0${body}`, parse));
        }
      }
      return targets.flatMap(({ as, path }) => states.get(`${as}:${path}`) ?? []);
    },
  };
}

function parseState({ path, as }: Target, head: string, body: string, pool: FilePool): PathState {
  const [form, mode = "", checksum = ""] = head.split(" ");
  if (form === "absent") return { bytes: null, mode: 0, missingFolder: toText(body) || undefined };
  const common = form === "long" ? pool.textOf(checksum) : undefined;
  if (common !== undefined) {
    return {
      // Joined only while it is in use, so that no node keeps a copy of its own.
      get bytes() {
        return body + common.bytes;
      },
      parts: { own: body, common },
      mode: Number.parseInt(mode, 8),
    };
  }
  if (form === "text") pool.learn(body);
  if (form === "text" || form === "base64") {
    return { bytes: form === "text" ? body : atob(body), mode: Number.parseInt(mode, 8) };
  }
  throw new ProvisionError(
    `cannot read ${path} as ${as ?? "root"}: ${toText(body) || "the node gave no answer"}`,
    `Make it a regular file of at most ${LARGEST_FILE / 2 ** 20} MiB, or move it away, and check the access to ${posix.dirname(path)}.`,
  );
}
