import type { PlaybookName } from "../../playbooks/index.js";
import type { CheckId } from "../verify/check.js";

/** From the bottom up: a fault in one layer can explain failures in the later ones. */
export const LAYERS = [
  "node",
  "driver",
  "link",
  "fabric",
  "address",
  "access",
  "verbs",
  "cm",
  "launch",
  "library",
  "application",
] as const;
export type Layer = (typeof LAYERS)[number];

/** A trial has shown the cause, or it was seen on the nodes, or it only fits the symptoms. */
export type Confidence = "proven" | "observed" | "suspected";

export interface Finding {
  readonly id: string;
  /** An error is a fault. A warning is something that may hurt, and has broken nothing that was tested. */
  readonly severity: "error" | "warning";
  readonly confidence: Confidence;
  readonly layer: Layer;
  readonly nodes: readonly string[];
  /** In plain words, without the nodes' names. */
  readonly cause: string;
  /** What was observed beside what was expected, a line each. */
  readonly evidence: readonly string[];
  /** A command or a manual step. */
  readonly fix: string;
  /** The playbooks whose `apply` is the fix. Absent for a manual step. */
  readonly playbooks?: readonly PlaybookName[];
  /** The checks that failed because of it. */
  readonly consequences: readonly { readonly id: CheckId; readonly nodes: readonly string[] }[];
}
