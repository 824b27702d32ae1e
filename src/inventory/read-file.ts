import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { UsageError } from "../model/errors.js";
import { MAX_FILE_BYTES } from "./limits.js";
import { reasonOf } from "../text/system-error.js";

/** Reads a file that the user named. It stops one byte past the limit, which is enough to refuse the file. */
export async function readNamedFile(kind: string, path: string, fix: string): Promise<string> {
  try {
    return (await buffer(createReadStream(path, { end: MAX_FILE_BYTES }))).toString();
  } catch (error) {
    throw new UsageError(`cannot read the ${kind} ${path}: ${reasonOf(error)}`, fix);
  }
}
