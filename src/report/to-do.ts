import type { Results } from "./results.js";

/** What a failed run leaves to the people in the machine room. */
export interface ToDo {
  readonly cables: readonly string[];
  /** Those that should get no job until they are mended. */
  readonly nodes: readonly string[];
}

/** A fault of the fabric, or one that every node has, is no reason to drain any. */
export function toDoOf({ checks, findings = [], evidence }: Results): ToDo {
  const cables = checks.flatMap(({ status, cables: named = [] }) =>
    status === "fail" ? named.map(({ name }) => name) : [],
  );
  const ofNodes = findings.filter(
    ({ severity, layer, nodes }) =>
      severity === "error" &&
      layer !== "fabric" &&
      layer !== "application" &&
      nodes.length < evidence.nodes.length,
  );
  return { cables: [...new Set(cables)], nodes: [...new Set(ofNodes.flatMap(({ nodes }) => nodes))] };
}
