import { posix } from "node:path";
import { ProvisionError } from "../model/errors.js";
import type { Bytes, Query } from "../model/resource.js";
import { asUser, sh, shellScript } from "../text/shell.js";
import { sha256, toText } from "./bytes.js";

/** Shorter files cost less to send than to sum up. */
const LONG_FILE = 16 * 1024;

/** What stands above a block, such as the host's own name, is often all that differs between nodes. */
const COMMON_FROM = "# BEGIN provision";

const LARGEST_FILE = 16 * 1024 * 1024;

export interface CommonText {
  readonly bytes: Bytes;
}

export interface PathState {
  /** Null when there is no file. */
  readonly bytes: Bytes | null;
  readonly mode: number;
  /** The topmost folder on the way that does not exist. */
  readonly missingFolder?: string;
  /** A long file's bytes, cut where they become the same on many nodes. */
  readonly parts?: { readonly own: Bytes; readonly common: CommonText };
}

export interface FileReading {
  readonly pool: FilePool;
  /** Long files are reported by checksum, and `parse` needs their texts in the pool. */
  readonly checksums: boolean;
}

interface Target {
  readonly path: string;
  readonly as?: string;
}

/** The long files that an observation's output only refers to. */
export function checksumsIn(output: Buffer): string[] {
  const heads = `\0${output.toString("latin1")}`.match(/\0long \d+ [0-9a-f]{64}(?=\0)/g) ?? [];
  return heads.map((head) => head.slice(-64));
}

export function observePaths(targets: readonly Target[], { pool, checksums }: FileReading): Query<PathState> {
  const readers = [...new Set(targets.map(({ as }) => as))].map((user) => ({
    user,
    paths: [...new Set(targets.filter(({ as }) => as === user).map(({ path }) => path))],
  }));
  const definition = shellScript("src/resources/read-files.sh", {
    largest_file: LARGEST_FILE,
    long_file: LONG_FILE,
    common_from: COMMON_FROM,
  });
  const scripts = readers.map(({ user, paths }) => {
    const call = sh`read_files ${Number(checksums)} ${paths}`;
    if (user === undefined) return call;
    // Becoming the user costs more than all the reading.
    const asRoot = paths.length === 1 ? sh`read_own ${user} ${Number(checksums)} ${paths}` : "false";
    // A user that is gone has no files of ours left to remove.
    return `if ${asRoot}; then :; elif ${sh`id -u ${user}`} >/dev/null 2>&1; then ${asUser(user, `${definition}\n${call}`)} || exit; else ${sh`printf 'absent\0\0%.0s' ${paths}`}; fi`;
  });
  return {
    script: [definition, ...scripts].join("\n"),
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

/**
 * What a run has read of its nodes' files. The files that list all nodes would cost the square of their number,
 * so a node gives only the checksum of a long one, and a single node is asked for its text.
 */
export class FilePool {
  private readonly texts = new Map<string, CommonText>();
  private readonly coming = new Map<string, Promise<unknown>>();
  private readonly states = new Map<string, PathState>();

  textOf(checksum: string): CommonText | undefined {
    return this.texts.get(checksum);
  }

  learn(bytes: Bytes): void {
    if (bytes.length < LONG_FILE) return;
    const common = bytes.slice(Math.max(0, bytes.indexOf(COMMON_FROM)));
    this.texts.set(sha256(common), { bytes: common });
  }

  /** Calls `read`, which is to `learn` the texts, unless they are known or another node brings them. */
  async unlessKnown<Result>(
    checksums: readonly string[],
    read: () => Promise<Result>,
  ): Promise<Result | undefined> {
    const unknown = (): string[] => checksums.filter((checksum) => !this.texts.has(checksum));
    const awaited = unknown().flatMap((checksum) => this.coming.get(checksum) ?? []);
    if (awaited.length > 0) await Promise.allSettled(awaited);
    const wanted = unknown();
    if (wanted.length === 0) return undefined;
    const reading = read();
    for (const checksum of wanted) this.coming.set(checksum, reading);
    return reading;
  }

  /** Nodes that report the same get the same object, and so share one comparison. */
  stateOf(report: string, parse: () => PathState): PathState {
    const state = this.states.get(report) ?? parse();
    this.states.set(report, state);
    return state;
  }
}
