import { isInMemory, networkLocation, type Mount } from "../../facts/mounts.js";
import type { Problem } from "../../model/playbook.js";
import { foldNames } from "../../text/ranges.js";
import { effectsOfChange, type Change, type NodePlan } from "./compare.js";

/** Where nearly everything that we write goes. */
export const CONFIGURATION = "/etc";

const INTO_THE_IMAGE = "Put it in the node's image instead, with provision apply --image DIR.";

export interface NodeRoot {
  readonly name: string;
  /** Absent for a node that this run has not planned. */
  readonly mounts?: readonly Mount[];
  readonly plan: NodePlan;
}

interface Objections {
  readonly refusals: Problem[];
  readonly warnings: string[];
}

/** What stands against a plan on a node whose root is in memory, or shared with other nodes. */
export function disklessObjections(
  { mounts = [], plan }: NodeRoot,
  others: () => readonly NodeRoot[],
): Objections {
  if (plan.changes.length === 0) return { refusals: [], warnings: [] };
  if (isInMemory(mounts, CONFIGURATION)) return inMemory(plan);
  const location = networkLocation(mounts, CONFIGURATION);
  if (location === undefined) return { refusals: [], warnings: [] };
  const sharers = others().filter(
    (other) => !other.mounts || networkLocation(other.mounts, CONFIGURATION) === location,
  );
  return sharers.length === 0 ? { refusals: [], warnings: [] } : sharedRoot(plan, mounts, location, sharers);
}

function inMemory(plan: NodePlan): Objections {
  const rebooting = [
    ...plan.changes.map((change) => ({ ...change, ...change.difference, effects: effectsOfChange(change) })),
    ...plan.postponed,
  ].filter(({ effects = [] }) => effects.some(({ kind }) => kind === "reboot"));
  return {
    warnings: [
      `${CONFIGURATION} is in memory, so these changes will not survive a boot. provision apply --image DIR puts them into the node's image.`,
    ],
    // Firmware lives on the card.
    refusals: rebooting
      .filter(({ stage }) => stage !== "firmware")
      .map(({ summary }) => ({
        message: `"${summary}" needs a reboot, and would be lost in it: ${CONFIGURATION} is in memory`,
        fix: INTO_THE_IMAGE,
      })),
  };
}

function sharedRoot(
  plan: NodePlan,
  mounts: readonly Mount[],
  location: string,
  sharers: readonly NodeRoot[],
): Objections {
  const theirFiles = sharers.map(({ name, plan }) => ({ name, files: plan.files() }));
  const ownFiles = plan.files();
  const harmed = ({ resource }: Change): string[] => {
    if (resource.kind === "packages") return sharers.map(({ name }) => name);
    if (resource.kind !== "file" && resource.kind !== "block") return [];
    if (resource.as !== undefined || networkLocation(mounts, resource.path) === undefined) return [];
    const bytesIn = (files: typeof ownFiles): string | undefined =>
      files.find(({ path }) => path === resource.path)?.bytes;
    return theirFiles.filter(({ files }) => bytesIn(files) !== bytesIn(ownFiles)).map(({ name }) => name);
  };
  return {
    warnings: [
      `${CONFIGURATION} is on ${location}, which other nodes may share: a change there reaches them all.`,
    ],
    refusals: plan.changes.flatMap((change) => {
      const names = harmed(change);
      const message = `"${change.difference.summary}" could overwrite the files of ${foldNames(names)} on ${location}`;
      return names.length === 0 ? [] : [{ message, fix: INTO_THE_IMAGE }];
    }),
  };
}
