import { dirname } from "node:path/posix";
import type { Readable } from "node:stream";
import { sh, shellScript } from "../text/shell.js";

export const HEARTBEAT_SECONDS = 10;
const SILENCE_SECONDS = 50;
/** Each piece of a script must arrive before the node takes the wait for a silence. */
const PIECE_BYTES = 1024 * 1024;

const PROGRAM = shellScript("src/transport/root-shell.sh", { _p_silence_seconds: SILENCE_SECONDS }).replace(
  /^ *(#.*\n *)*/gm,
  "",
);

/** One line of bash that reads the program, followed by the program. */
export const BOOT = {
  line: `IFS= read -r -N ${PROGRAM.length} _p_program && eval "$_p_program"\n`,
  program: PROGRAM,
} as const;

/** The requests that hand the shell a script, for the `run` or `here` that follows. */
export function textRequests(script: string): Buffer[] {
  if (script.includes("\0")) throw new Error("a script cannot hold a NUL character");
  const bytes = Buffer.from(script);
  const requests: Buffer[] = [];
  for (let start = 0; start < bytes.length; start += PIECE_BYTES) {
    const piece = bytes.subarray(start, start + PIECE_BYTES);
    requests.push(Buffer.from(`text ${piece.length}\n`), piece);
  }
  return requests;
}

export const LOCK_IS_HELD = 75;

/** For the held shell itself, whose descriptor the lock belongs to. Users who could open the file could block us. */
export function openLockScript(path: string, descriptor: number): string {
  return sh`
    [[ -d ${dirname(path)} ]] || mkdir -p -- ${dirname(path)} 2>&3
    umask 077
    [[ -e /proc/self/fd/${descriptor} ]] || { exec ${descriptor}>>${path}; } 2>&3 || exec ${descriptor}<${path}
    umask 022
    _p_locks+=" "${descriptor} _p_keep=${descriptor}`;
}

export interface Marked {
  /** What came ahead of the marker. */
  readonly before: Buffer;
  /** The rest of the marker's line. */
  readonly value: string;
}

const NOTHING = Buffer.alloc(0);

/** Cuts a stream at markers, however they fall across chunks. It always drains the stream. */
export class MarkedStream {
  private searched: Buffer[] = [];
  private searchedBytes = 0;
  private rest: Buffer = NOTHING;
  private wanted?: { readonly marker: string; readonly resolve: (found: Marked) => void };
  private overflow?: () => void;

  constructor(
    stream: Readable,
    private readonly maxBytes: number,
  ) {
    stream.on("data", (chunk: Buffer) => {
      this.rest = Buffer.concat([this.rest, chunk]);
      this.search();
    });
  }

  /** Replaces any earlier wait. Past `maxBytes`, `overflow` is called and what was held is dropped. */
  until(marker: string, overflow?: () => void): Promise<Marked> {
    return new Promise((resolve) => {
      this.rest = Buffer.concat([this.take(), this.rest]);
      this.wanted = { marker, resolve };
      this.overflow = overflow;
      this.search();
    });
  }

  /** The end of what has come since the last marker. */
  tail(bytes: number): string {
    return Buffer.concat([...this.searched, this.rest])
      .subarray(-bytes)
      .toString();
  }

  private search(): void {
    const { wanted } = this;
    const start = wanted ? this.rest.indexOf(wanted.marker) : -1;
    const cut = start >= 0 ? start : Math.max(0, this.rest.length - (wanted?.marker.length ?? 0));
    this.searched.push(this.rest.subarray(0, cut));
    this.searchedBytes += cut;
    this.rest = this.rest.subarray(cut);
    if (this.searchedBytes > this.maxBytes) {
      this.overflow?.();
      this.take();
    }
    const end = start >= 0 ? this.rest.indexOf("\n") : -1;
    if (!wanted || end < 0) return;
    const value = this.rest.subarray(wanted.marker.length, end).toString().trim();
    this.rest = this.rest.subarray(end + 1);
    this.wanted = this.overflow = undefined;
    wanted.resolve({ before: this.take(), value });
  }

  private take(): Buffer {
    const taken = Buffer.concat(this.searched);
    this.searched = [];
    this.searchedBytes = 0;
    return taken;
  }
}
