import { pickFacts } from "../../model/fact.js";
import { verifyFacts } from "./facts.js";
import { namesToCheck } from "./names.js";
import { type NodeEvidence, type TestedCluster, wasNeverApplied } from "./tested-cluster.js";

/** A cluster that we did not set up need not know the names that we would give its HCAs. */
export function namesNeverGiven(tested: TestedCluster): Set<string> {
  if (!wasNeverApplied(tested)) return new Set();
  const { cluster, reachable } = tested;
  const askers = new Map<string, number>();
  for (const { name } of reachable.flatMap(({ node }) => namesToCheck({ cluster, node })))
    askers.set(name, (askers.get(name) ?? 0) + 1);
  const misses = new Map<string, number>();
  for (const { name, seen } of reachable.flatMap(({ facts }) => facts.wrongNames)) {
    if (seen === undefined) misses.set(name, (misses.get(name) ?? 0) + 1);
  }
  return new Set([...misses].flatMap(([name, count]) => (count === askers.get(name) ? name : [])));
}

/** The evidence, without its complaints about these names. Those that there was no time for are only counted. */
export function excusingNames(seen: NodeEvidence, names: ReadonlySet<string>): NodeEvidence {
  if (!("facts" in seen)) return seen;
  const { wrongNames } = pickFacts(verifyFacts, seen.facts);
  return {
    ...seen,
    untriedNames: wrongNames.filter(({ isUntried }) => isUntried).length,
    facts: {
      ...seen.facts,
      wrongNames: wrongNames.filter(({ name, isUntried }) => !isUntried && !names.has(name)),
    },
  };
}
