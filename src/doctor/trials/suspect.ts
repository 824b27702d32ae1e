import type { Difference } from "./compare.js";
import type { Conditions, FileMode } from "./conditions.js";
import type { Correction } from "./corrections.js";

export interface SuspectWords {
  readonly nodes: readonly string[];
  /** Names the file, variable, library or process, and says what is wrong with it. */
  readonly cause: string;
  /** What is expected instead, and where that is so. Empty for a suspect that no comparison gave. */
  readonly expected: string;
  /** Completes "with …, the job runs". */
  readonly tried: string;
  readonly fix: string;
  /** The file to change, if there is one. */
  readonly path?: string;
  /** A port that only these nodes have open. */
  readonly port?: number;
  /** The error names it. */
  readonly isMentioned: boolean;
  /** It is of a kind that such a failure depends on. */
  readonly isRelated: boolean;
  /** Higher is likelier. */
  readonly likelihood: number;
}

export interface Suspect extends SuspectWords {
  /** By node. Empty for one that cannot be put right for a single process. */
  readonly corrections: Readonly<Record<string, Correction>>;
}

/** One node's side of the comparison. */
export interface Comparison {
  readonly node: string;
  /** The job user's. */
  readonly home: string;
  readonly own: Conditions;
  /** Those of the other nodes, and of the last verify that passed. */
  readonly others: readonly Conditions[];
  readonly differences: readonly Difference[];
  /** By path: the node's own files, as far as the job user can read them. */
  readonly files: ReadonlyMap<string, string>;
  /** By path: the content and mode that a working node has. */
  readonly references: ReadonlyMap<string, { readonly content: string; readonly mode: FileMode }>;
}

/** A suspect on one node, before it is ranked. */
export interface Draft extends Pick<SuspectWords, "cause" | "tried" | "fix" | "path" | "port"> {
  readonly expected?: string;
  /** What it is ranked by. */
  readonly text: string;
  readonly correction?: Correction;
  /** One of its lines, or the line that selects it, would say more. */
  readonly isWholeFile?: boolean;
}
