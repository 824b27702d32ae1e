import type { Bytes } from "../model/resource.js";
import { sha256 } from "./bytes.js";

/** Shorter files cost less to send than to sum up. */
export const LONG_FILE = 16 * 1024;

/** What stands above a block, such as the host's own name, is often all that differs between nodes. */
export const COMMON_FROM = "# BEGIN provision";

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
