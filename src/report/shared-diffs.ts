import type { RunReport } from "../model/run-report.js";

/** The report with each distinct diff once, in `diffs`. A change then has its place there as `diffIndex`. */
export function withSharedDiffs(report: RunReport): RunReport & { readonly diffs: readonly string[] } {
  const places = new Map<string, number>();
  const placeOf = (diff: string): number => {
    if (!places.has(diff)) places.set(diff, places.size);
    return places.get(diff) ?? 0;
  };
  const nodes = report.nodes.map((node) => ({
    ...node,
    changes: node.changes.map(({ diff, ...change }) =>
      diff === undefined ? change : { ...change, diffIndex: placeOf(diff) },
    ),
  }));
  return { ...report, nodes, diffs: [...places.keys()] };
}
