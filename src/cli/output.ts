import { fstatSync, writeFileSync } from "node:fs";
import type { InventoryError } from "../inventory/load.js";
import { EXIT, ProvisionError, reasonOf, toFailure, UsageError } from "../model/errors.js";
import { failureDetails, painter } from "../report/style.js";
import { printable, withoutSecrets } from "../text/printable.js";

const PIECE_CHARACTERS = 65_536;

export function hasColour(stream: NodeJS.WriteStream): boolean {
  return Boolean(stream.isTTY) && stream.hasColors();
}

function shownValue(key: string, value: unknown): unknown {
  return key === "source" && typeof value === "string" ? withoutSecrets(value) : value;
}

function jsonOf(value: unknown, depth: number): string {
  // JSON escapes only the lower control characters, and terminals obey the upper ones too.
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, shownValue, 2)
    .replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, escape)
    .replaceAll("\n", `\n${"  ".repeat(depth)}`);
}

/** One piece for each item of its lists, as the whole may be longer than a string can be. */
export function* piecesOfJson(document: object): Generator<string> {
  let piece = "{";
  let comma = "";
  for (const [key, value] of Object.entries(document) as [string, unknown][]) {
    if (value === undefined) continue;
    piece += `${comma}\n  ${jsonOf(key, 0)}: `;
    comma = ",";
    if (!Array.isArray(value) || value.length === 0) {
      piece += jsonOf(value, 1);
      continue;
    }
    for (const [at, item] of value.entries()) {
      piece += `${at === 0 ? "[" : ","}\n    ${jsonOf(item, 2)}`;
      if (piece.length < PIECE_CHARACTERS) continue;
      yield piece;
      piece = "";
    }
    piece += "\n  ]";
  }
  yield `${piece}\n}\n`;
}

/** A short document is written at once, and a long one as fast as its reader takes it. */
export function printJson(document: object): void {
  const pieces = piecesOfJson(document);
  const writeSome = (): void => {
    for (let next = pieces.next(); !next.done; next = pieces.next()) {
      if (!process.stdout.write(next.value)) return void process.stdout.once("drain", writeSome);
    }
  };
  writeSome();
}

export class InvalidInventory extends UsageError {
  constructor(
    readonly path: string,
    readonly errors: readonly InventoryError[],
  ) {
    super(`${path} has ${errors.length} ${errors.length === 1 ? "error" : "errors"}; no node was touched`);
  }
}

/** Tells the user what ended the command, and gives its exit status. */
export function reportFailure(error: unknown, json: boolean): number {
  const paint = painter(hasColour(process.stderr));
  const failure = toFailure(error);
  const located =
    error instanceof InvalidInventory ? error.errors.map((one) => ({ file: error.path, ...one })) : [];
  const lines = [
    ...located.flatMap((one) => [
      `${paint("bold", `${one.file}:${one.line}:${one.column}:`)} ${printable(one.message)}`,
      ...failureDetails(one, paint),
    ]),
    `${paint("red", "✗")} ${printable(failure.message)}`,
    ...failureDetails(failure, paint),
  ];
  process.stderr.write(`${lines.join("\n")}\n`);
  if (json) printJson({ ok: false, error: failure, errors: located });
  return error instanceof ProvisionError ? error.exitStatus : EXIT.failed;
}

/** The reader has left, as `head` does. It has all that it wanted. */
const READER_LEFT = ["EPIPE", "ECONNRESET"];

/** Output that cannot be written never stops a run halfway, and makes it fail at its end. */
export function watchOutput(): void {
  let lost: ProvisionError | undefined;
  for (const [name, stream] of Object.entries({ output: process.stdout, error: process.stderr })) {
    if (fstatSync(stream.fd).isFile()) writeWholeChunks(stream);
    stream.on("error", (error: NodeJS.ErrnoException) => {
      if (READER_LEFT.includes(error.code ?? "")) return;
      lost ??= new ProvisionError(
        `cannot write to standard ${name}: ${reasonOf(error)}`,
        "The command ran to its end, but what it printed is incomplete. Make room there, or send it elsewhere.",
      );
    });
  }
  process.on("exit", (status) => {
    if (!lost) return;
    reportFailure(lost, false);
    if (status === EXIT.ok || status === EXIT.changes) process.exitCode = EXIT.failed;
  });
}

/** When a disk fills up in the middle of a write to a file, Node.js drops the rest without an error. */
function writeWholeChunks(stream: NodeJS.WriteStream & { readonly fd: number }): void {
  stream._write = (chunk: Buffer, _, done) => {
    try {
      writeFileSync(stream.fd, chunk);
    } catch (error) {
      return done(error as Error);
    }
    done();
  };
}
