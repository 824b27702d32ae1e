import type { Bytes } from "../model/resource.js";
import type { Write } from "../model/step.js";
import { replaceScript } from "../resources/write-script.js";
import type { NodeRun } from "./node-run.js";
import type { Move } from "./sequence.js";

const SECONDS = 120;

/** A file that is validated may refer to those before it, so it waits for them. */
function plainWrite({ steps: [step, ...more], effects }: Move): (Write & { bytes: Bytes }) | undefined {
  if (!step || !("write" in step) || more.length + effects.length > 0) return undefined;
  const { bytes, ...write } = step.write();
  return bytes === null || write.validate !== undefined ? undefined : { ...write, bytes };
}

/** The moves in their order, with neighbours that only write a file of the same owner put together. */
export function inGroups(moves: readonly Move[]): Move[][] {
  const groups: Move[][] = [];
  let last: Write | undefined;
  for (const move of moves) {
    const write = plainWrite(move);
    if (write && last && write.as === last.as) groups.at(-1)?.push(move);
    else groups.push([move]);
    last = write;
  }
  return groups;
}

/** Writes a group's files in one round trip. If that fails they are to be written one by one, which names the culprit. */
export async function writeTogether(run: NodeRun, group: readonly Move[]): Promise<boolean> {
  if (group.length < 2) return false;
  const label = `writing ${group.length} files`;
  run.say(label);
  const script = replaceScript(group.flatMap((move) => plainWrite(move) ?? []));
  return (await run.session.run(script, { label, seconds: SECONDS })).status === 0;
}
