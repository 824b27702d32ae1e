import type { PlaybookName } from "../../playbooks/index.js";
import { capitalized, listSome } from "../text/words.js";
import type { Check, CheckId } from "../verify/check.js";
import type { Ability } from "./abilities.js";
import type { Confidence, Finding, Layer } from "./finding.js";
import { type DoctorInput, type ExaminedNode, type NodePort, portsOf } from "./input.js";

/**
 * Rules run phase by phase, and leave alone what an earlier rule explains. So the surer phases come first.
 */
export const PHASES = [
  // What is seen on a node or a fabric.
  "state",
  // What is read from the tests between nodes.
  "traffic",
  // Why a job fails when all that works: its program, library or launcher.
  "job",
  // What often makes a job fail, and what the job's output says outright.
  "job-likely",
  // What has several causes, or is harmless on many clusters.
  "job-possible",
  // What is left over.
  "last-resort",
] as const;

/** More tests that can narrow a finding down. `index.ts` runs them. */
export type FollowUp =
  "plan-all-playbooks" | "reverse-failed-links" | "small-jobs" | "reverse-links-of-nodes";

/** For a finding that only says that MPI fails. */
export const NARROW_DOWN_MPI: readonly FollowUp[] = [
  "plan-all-playbooks",
  "small-jobs",
  "reverse-links-of-nodes",
];

export interface Rule {
  readonly id: string;
  readonly layer: Layer;
  /** "state" when absent. */
  readonly phase?: (typeof PHASES)[number];
  /** When absent, that of its phase. Only a trial proves a cause. */
  readonly confidence?: Exclude<Confidence, "proven">;
  /** One line for the manual. */
  readonly about: string;
  /** What fails on its nodes because of it. Later rules leave those failures alone. */
  readonly breaks: readonly Ability[];
  readonly followUps?: readonly FollowUp[];
  /** Pure. */
  find(input: DoctorInput): readonly Fault[];
}

/** What a rule has found. Those with the same cause and fix become one finding. */
export interface Fault {
  readonly nodes: readonly string[];
  /** Other nodes that it takes the same abilities from. */
  readonly alsoAffects?: readonly string[];
  /** In place of the rule's. */
  readonly breaks?: readonly Ability[];
  /** It follows from this node's being off or unplugged, and joins the finding that says so. */
  readonly dueTo?: string;
  readonly cause: string;
  readonly evidence: readonly string[];
  /** The manual step. */
  readonly fix: string;
  /** Their `apply` replaces the manual step where it has something to change. */
  readonly playbooks?: readonly PlaybookName[];
  /** "error" when absent. */
  readonly severity?: Finding["severity"];
  /** In place of the rule's. */
  readonly confidence?: Rule["confidence"];
}

export function confidenceOf({ confidence, phase = "state" }: Rule): Confidence {
  return confidence ?? (PHASES.indexOf(phase) < PHASES.indexOf("job-likely") ? "observed" : "suspected");
}

/** A fault of one node. */
interface NodeFault extends Omit<Fault, "nodes" | "evidence"> {
  /** What was seen beside what was expected. Each line gets the node's name. */
  readonly seen: string | readonly string[];
  /** More lines of evidence, as they are. */
  readonly more?: readonly string[];
}

export interface LocalRule<Place> extends Omit<Rule, "find"> {
  /** Leaves out the nodes from which a known fault has taken this ability. */
  readonly needs?: Ability;
  readonly find: (place: Place, input: DoctorInput) => NodeFault | readonly NodeFault[] | undefined;
}

/** A rule that looks at one node at a time. */
export function nodeRule(rule: LocalRule<ExaminedNode>): Rule {
  return localRule(rule, ({ nodes }) => nodes.map((node) => [node.name, node]));
}

/** A rule that looks at one HCA of the inventory at a time. */
export function portRule(rule: LocalRule<NodePort>): Rule {
  return localRule(rule, (input) => portsOf(input).map((port) => [port.node.name, port]));
}

function localRule<Place>(
  { needs, find, ...rule }: LocalRule<Place>,
  placesOf: (input: DoctorInput) => [node: string, place: Place][],
): Rule {
  const faultsAt = (node: string, place: Place, input: DoctorInput): Fault[] =>
    [find(place, input) ?? []].flat().map(({ seen, more = [], ...fault }) => ({
      ...fault,
      nodes: [node],
      evidence: [...[seen].flat().map((line) => `${node}: ${line}`), ...more],
    }));
  return {
    ...rule,
    find: (input) =>
      placesOf(input).flatMap(([node, place]) =>
        needs && input.explained(needs, node) ? [] : faultsAt(node, place, input),
      ),
  };
}

interface CheckRule extends Omit<Rule, "about" | "find">, Pick<Fault, "cause" | "playbooks"> {
  readonly check: CheckId;
  /** Picks the check's failures and warnings that it is about. All of them when absent. */
  readonly when?: (check: Check, input: DoctorInput) => boolean;
}

/** A rule for a check that names its own cause, and needs only plain words. */
export function checkRule({ check, cause, playbooks, when, ...rule }: CheckRule): Rule {
  return {
    ...rule,
    about: `${capitalized(cause)} (from \`${check}\`)`,
    find: (input) =>
      failedOrWarned(input, check)
        .filter((one) => when?.(one, input) ?? true)
        .map((one) => ({ ...faultOf(one, cause + cablesIn([one])), playbooks })),
  };
}

export function failedOrWarned({ checks }: DoctorInput, ...ids: readonly CheckId[]): Check[] {
  return checks.filter(({ id, status }) => ids.includes(id) && (status === "fail" || status === "warn"));
}

export function faultOf({ nodes, status, summary, fix = "", dueTo }: Check, cause: string): Fault {
  return { nodes, severity: status === "fail" ? "error" : "warning", cause, evidence: [summary], fix, dueTo };
}

/** For the end of a cause. */
export function cablesIn(checks: readonly Check[]): string {
  const names = [...new Set(checks.flatMap(({ cables = [] }) => cables.map(({ name }) => name)))];
  return names.length > 0 ? `: ${listSome(names)}` : "";
}
