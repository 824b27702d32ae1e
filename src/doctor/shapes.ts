import { foldNames } from "../text/ranges.js";
import { listSome } from "../text/words.js";
import type { Shape } from "./matrix.js";
import type { Patient } from "./patient.js";
import { differences } from "./traits.js";

/** Completes a sentence such as "RDMA fails …". */
export function whereItFails({ kind, sides }: Shape): string {
  return {
    everywhere: "between every two nodes that were tried",
    node: "to and from this node, and works between the others",
    islands: `between ${sides.length} groups of nodes, and works within each`,
    pair: "between some pairs, although each of their nodes works with another",
  }[kind];
}

/** The matrix in words, and how its sides differ. */
export function shapeEvidence(patient: Patient, { kind, sides, failures }: Shape): string[] {
  const pairs = failures.map(({ from, to }) => (from === to ? `${from} alone` : `${from} and ${to}`));
  return [
    ...(kind === "islands" ? [`the groups: ${sides.map(foldNames).join(" | ")}`] : []),
    `failed: ${listSome([...new Set(pairs)])}; expected none`,
    ...differences(patient, sides),
  ];
}
