import { type Correction, foldersOf, withoutEffect } from "./corrections.js";
import { fewestThatMend } from "./halve.js";
import type { Suspect } from "./suspect.js";

const MOST_SUSPECTS_TRIED = 64;

/** Runs the failing thing once more, and tells whether it worked. */
export type Trial = (correctionsOn: (node: string) => readonly Correction[]) => Promise<boolean>;

export interface Proof {
  readonly suspects: readonly Suspect[];
  /** The time ran out before they were told apart. */
  readonly isCutShort: boolean;
}

export function correctionsOf(suspects: readonly Suspect[]): (node: string) => Correction[] {
  return (node) => suspects.flatMap(({ corrections }) => corrections[node] ?? []);
}

export function canBeTried({ corrections }: Suspect, nodes: readonly string[]): boolean {
  return nodes.some((node) => Object.hasOwn(corrections, node));
}

/** Goes through the batches until the fewest suspects of one are found with which it works, and without which it fails. */
export async function tryOut(
  batches: readonly (readonly Suspect[])[],
  nodes: readonly string[],
  trial: Trial,
  onProgress: (text: string) => void,
  seconds = Infinity,
): Promise<Proof | undefined> {
  const deadline = Date.now() + seconds * 1000;
  let isCutShort = false;
  const works = async (some: readonly Suspect[]): Promise<boolean | undefined> => {
    isCutShort = Date.now() >= deadline;
    if (isCutShort) return undefined;
    onProgress(`trying it with ${some.length === 1 ? some[0]?.tried : `${some.length} suspects put right`}`);
    return trial(correctionsOf(some));
  };
  const layersOf = (some: readonly Suspect[]): string[] =>
    nodes.flatMap((node) => foldersOf(correctionsOf(some)(node)));
  // A layer can help by itself, as it does on a folder that is full or read-only.
  const misleading = new Set<string>();

  for (const batch of batches) {
    for (;;) {
      const triable = batch.filter(
        (one) => canBeTried(one, nodes) && !layersOf([one]).some((folder) => misleading.has(folder)),
      );
      const suspects = await fewestThatMend(triable.slice(0, MOST_SUSPECTS_TRIED), works);
      if (!suspects) break;
      onProgress("checking that it fails again without that, and works again with it");
      if (!(await trial((node) => withoutEffect(correctionsOf(suspects)(node)))))
        return (await trial(correctionsOf(suspects))) ? { suspects, isCutShort } : undefined;
      // With no layer, the failure simply comes and goes.
      if (layersOf(suspects).length === 0) return undefined;
      for (const folder of layersOf(suspects)) misleading.add(folder);
    }
  }
  return undefined;
}
