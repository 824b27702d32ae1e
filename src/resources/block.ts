import type { BlockResource, Bytes, Difference } from "../model/resource.js";
import { isUnterminated, joinBlock, splitAt, splitSeen, terminated, type Frame } from "./block-text.js";
import { diffOf, withKeptLines } from "./bytes.js";
import { contentBytes, type Content, type PathOptions } from "./file.js";
import type { Kind } from "./kind.js";
import { observePaths, type PathState } from "./path-state.js";
import { writeScript, writeStep } from "./write-script.js";

export function blockId(path: string): string {
  return `block:${path}`;
}

/** Our lines in a file whose comments start with "#". A file has at most one block. `mode` is for a new file. */
export function block(path: string, options: Content & PathOptions): BlockResource {
  const { mode, as, notify, validate } = options;
  const bytes = terminated(contentBytes(options));
  return { kind: "block", id: blockId(path), path, bytes, newFileMode: mode, as, notify, validate };
}

/** Marked lines are ours whoever wrote them, so what a block gives way to is always no block. */
export function withoutBlock(resource: BlockResource): BlockResource {
  return resource.bytes === null
    ? resource
    : { ...resource, bytes: null, host: "absent", validate: undefined };
}

/** A block as it was found. If it has gone since, it comes back in the same place. */
interface FoundBlock extends BlockResource {
  readonly frame?: Frame;
}

interface Edit {
  readonly frame?: Frame;
  readonly oldBody: Bytes | null;
  readonly body: Bytes | null;
  readonly bytes: Bytes | null;
}

function edit(resource: FoundBlock, seen: PathState): Edit {
  const found = splitSeen(resource.path, seen);
  const parts = found.body === null && resource.frame ? splitAt(found.before, resource.frame) : found;
  const body = resource.bytes === null ? null : withKeptLines(resource.bytes, parts.body ?? "");
  const bodies = { oldBody: parts.body, body, frame: found.frame };
  if (body === parts.body) return { ...bodies, bytes: seen.bytes };
  const bytes = joinBlock({ ...parts, body });
  if (body !== null || parts.after !== "") return { ...bodies, bytes };
  if (resource.host === "absent" && bytes === "") return { ...bodies, bytes: null };
  return { ...bodies, bytes: resource.host === "unterminated" ? bytes.replace(/\n$/, "") : bytes };
}

export function blockContent(resource: BlockResource, seen: PathState): Bytes | null {
  return edit(resource, seen).bytes;
}

function compare(resource: BlockResource, seen: PathState): Difference | undefined {
  const { oldBody, body, frame } = edit(resource, seen);
  if (body === oldBody) return undefined;
  const { path, as } = resource;
  const host = seen.bytes === null ? "absent" : isUnterminated(seen.bytes) ? "unterminated" : undefined;
  const mode = seen.bytes === null ? resource.newFileMode : undefined;
  const earlier: FoundBlock = {
    ...resource,
    bytes: oldBody,
    host,
    frame,
    newFileMode: seen.bytes === null ? mode : seen.mode,
    prune: seen.missingFolder,
    validate: undefined,
  };
  return {
    summary: `${body === null ? "remove our lines from" : oldBody === null ? "add our lines to" : "update our lines in"} ${path}`,
    // Other people's lines may be secret, so the diff shows only ours.
    diff: diffOf(oldBody ?? "", body ?? ""),
    steps: [
      writeStep(() => ({ ...resource, bytes: blockContent(resource, seen), mode, expected: seen.bytes })),
    ],
    effects: [],
    applied: { ...resource, bytes: body },
    earlier,
    get revert() {
      return writeScript({ path, as, bytes: seen.bytes });
    },
  };
}

export const blockKind: Kind<BlockResource, PathState> = { observe: observePaths, compare };
