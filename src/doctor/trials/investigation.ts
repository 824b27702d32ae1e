// What the trials showed, and how that changes the finding that led to them.

import { foldNames } from "../../text/ranges.js";
import { LAYERS, type Finding } from "../finding.js";
import { describeWaits, outsiderAmong } from "../gather/hang.js";
import { SMALL_TESTS, type SmallTest, type TestResult } from "./small-tests.js";
import type { SuspectWords } from "./suspect.js";

const MOST_OWN_LINES = 6;
const MOST_SUSPECTS_SHOWN = 4;
const MOST_ORIGINS_SHOWN = 2;

/** In points of likelihood: what it gives a suspect that it has changed since verify last passed. */
const CLEAR_LEAD = 3;

/** A proof that needs more corrections than this was cut short, and only narrows the cause down. */
const MOST_IN_A_PROOF = 3;

export interface Investigation {
  /** The smallest thing that fails on one node. Absent when only a job between nodes does. */
  readonly test?: SmallTest;
  /** Those on which it fails. */
  readonly nodes: readonly string[];
  readonly working: readonly string[];
  readonly examined: readonly string[];
  /** Where the trials ran. */
  readonly node?: string;
  readonly failure?: TestResult;
  /** What sets the nodes apart, the likeliest first. */
  readonly suspects: readonly SuspectWords[];
  /** Those of them that a trial could put right, if that did not help. */
  readonly inVain?: readonly SuspectWords[];
  /** With these put right, it worked. */
  readonly proof?: readonly SuspectWords[];
  /** Completes "with …,". */
  readonly works?: string;
  /** The trial leaves a doubt: the job was not seen to run, or the time ran out. */
  readonly isPartial?: boolean;
  /** Nothing was run, as no test of ours shows the fault. */
  readonly isOnlyCompared?: boolean;
}

/** A fault whose cause no rule is sure of. */
export function isUnsure({ severity, confidence }: Finding): boolean {
  return severity === "error" && confidence === "suspected";
}

/** Such a fault from the job user's access upwards. What lies below cannot be put right for one process. */
export function needsTrials(finding: Finding): boolean {
  return isUnsure(finding) && isAboveNetwork(finding);
}

function isAboveNetwork({ layer }: Finding): boolean {
  return LAYERS.indexOf(layer) >= LAYERS.indexOf("access");
}

/** Where there is nothing to try: a fault with no sure cause, or else one that a node's files may have brought about. */
export function findingToCompare(findings: readonly Finding[]): Finding | undefined {
  const isOfSoftware = (one: Finding): boolean =>
    ["node", "driver"].includes(one.layer) || isAboveNetwork(one);
  return findings.find(isUnsure) ?? findings.find((one) => one.severity === "error" && isOfSoftware(one));
}

/** The finding keeps its id, which says what fails, and gets the cause. */
export function withInvestigation(
  findings: readonly Finding[],
  investigation: Investigation,
  drift?: readonly Drift[],
): Finding[] {
  const open = investigation.isOnlyCompared
    ? [findingToCompare(findings) ?? []].flat()
    : findings.filter(needsTrials);
  const subject =
    open.find(({ nodes }) => nodes.some((node) => investigation.nodes.includes(node))) ?? open[0];
  if (!subject) return [...findings];
  const explained = isUnsure(subject)
    ? explain(subject, investigation, drift)
    : withOrigins(subject, investigation);
  const isRepeat = (other: Finding): boolean =>
    explained.confidence === "proven" &&
    open.includes(other) &&
    other.nodes.every((node) => explained.nodes.includes(node));
  return findings.flatMap((one) => (one === subject ? explained : isRepeat(one) ? [] : one));
}

function listed(some: readonly SuspectWords[], lead: string): string[] {
  return some
    .slice(0, MOST_SUSPECTS_SHOWN)
    .map(
      ({ nodes, cause, expected }) => `${foldNames(nodes)}: ${lead}${cause}${expected && `; ${expected}`}`,
    );
}

/** A rule has seen what is wrong. What sets its nodes apart may show where that comes from. */
function withOrigins(finding: Finding, { suspects }: Investigation): Finding {
  const origins = suspects.filter(
    ({ nodes, isMentioned, isRelated }) =>
      (isMentioned || isRelated) && nodes.some((node) => finding.nodes.includes(node)),
  );
  return {
    ...finding,
    evidence: [...finding.evidence, ...listed(origins.slice(0, MOST_ORIGINS_SHOWN), "also, ")],
  };
}

/** The first suspect, if enough speaks for it to be named without a proof. */
export function likeliestOf<One extends SuspectWords>(
  [first, ...others]: readonly One[],
  isOnlyCompared = false,
): One | undefined {
  if (!first || first.isMentioned) return first;
  const rivals = others.filter(
    ({ likelihood, path }) =>
      first.likelihood - likelihood < CLEAR_LEAD && (path === undefined || path !== first.path),
  );
  // The user's program can fail by itself, on nodes that differ in harmless ways.
  return rivals.length < MOST_IN_A_PROOF && (first.isRelated || !isOnlyCompared) ? first : undefined;
}

function explain(finding: Finding, investigation: Investigation, drift: readonly Drift[] = []): Finding {
  const { test, node = "", failure, suspects, inVain = [], proof = [], works, isPartial } = investigation;
  const what = test ? SMALL_TESTS[test].fails : "the job";
  const ending = failure?.outcome === "hung" ? "hangs" : "fails";
  const waits = failure?.waits ?? [];
  const working =
    investigation.working.length > 0 ? `, and works on ${foldNames(investigation.working)}` : "";
  const seen = [
    ...(test ? [`${node}: ${what} ${ending}${working}`] : []),
    ...ownWords(failure?.output ?? ""),
    ...describeWaits(waits),
  ];
  const others = suspects.filter(
    (one) => !proof.some(({ cause, path }) => cause === one.cause || (path && path === one.path)),
  );

  if (proof.length > 0 && proof.length <= MOST_IN_A_PROOF) {
    const nodes = [...new Set(proof.flatMap((one) => one.nodes))];
    const isShared = investigation.examined.every((name) => nodes.includes(name));
    const byApply = finding.playbooks !== undefined && proof.every((one) => isMendedBy(drift, one));
    return {
      ...finding,
      confidence: isPartial ? "suspected" : "proven",
      nodes: isShared ? [...new Set([...nodes, ...finding.nodes])] : nodes,
      cause: `${what} ${ending}${isPartial ? ", most likely" : ""} because ${proof.map(({ cause }) => cause).join(isPartial ? ", or " : ", and ")}`,
      evidence: [
        `${node}: with ${proof.map(({ tried }) => tried).join(" and ")}, ${works}`,
        ...seen,
        ...listed(
          proof.filter(({ expected }) => expected),
          "",
        ),
        ...listed(others, "also, "),
      ],
      ...(!byApply && { fix: proof.map(({ fix }) => fix).join(" "), playbooks: undefined }),
    };
  }

  const nodes = test ? investigation.nodes : finding.nodes;
  // The node may have refused a correction, so one that the error names is not cleared by a trial that failed.
  const cleared = inVain.filter(({ isMentioned }) => !isMentioned);
  // Pairs have shown where a network fault lies. A job can fail on one node because of another.
  const isInPlace = (one: SuspectWords): boolean =>
    isAboveNetwork(finding) || one.nodes.some((name) => nodes.includes(name));
  const candidates =
    proof.length > 0 ? proof : suspects.filter((one) => !cleared.includes(one) && isInPlace(one));
  const evidence = [
    ...seen,
    ...listed(candidates, "unproven: "),
    ...finding.evidence,
    ...listed(cleared, "tried in vain: "),
  ];
  const outsider = outsiderIn(investigation);
  if (outsider)
    return {
      ...finding,
      confidence: "observed",
      nodes: [outsider.node],
      cause: `${what} hangs because ${outsider.cause}`,
      evidence,
      fix: outsider.fix,
      playbooks: undefined,
    };
  const likeliest = likeliestOf(candidates, investigation.isOnlyCompared);
  if (!likeliest) return { ...finding, nodes, evidence };
  const own = nodes.filter((name) => likeliest.nodes.includes(name));
  return {
    ...finding,
    nodes,
    cause: `${finding.cause}; the likeliest cause is that ${own.length === nodes.length ? "" : `on ${foldNames(likeliest.nodes)} `}${likeliest.cause}`,
    evidence,
    fix: finding.playbooks ? finding.fix : `${likeliest.fix}\nIf that does not help: ${finding.fix}`,
  };
}

/** A job talks to many services in health too, so a connection counts only if its port is open on no node that works. */
export function outsiderIn({
  failure,
  suspects,
}: Pick<Investigation, "failure" | "suspects">): ReturnType<typeof outsiderAmong> {
  return outsiderAmong(failure?.waits ?? [], (node, port) =>
    suspects.some((one) => one.port === port && one.nodes.includes(node)),
  );
}

function isMendedBy(drift: readonly Drift[], { nodes, path }: SuspectWords): boolean {
  return (
    path !== undefined && drift.some(({ node, summary }) => nodes.includes(node) && summary.includes(path))
  );
}

/** The start of what a program printed, without the rules and blank lines around it. */
function ownWords(output: string): string[] {
  const lines = [...new Set(output.split("\n").map((line) => line.trim()))].filter((line) => /\w/.test(line));
  return lines.slice(0, MOST_OWN_LINES).map((line) => `| ${line}`);
}

/** A change that `apply` would make. */
export interface Drift {
  readonly node: string;
  readonly playbook: string;
  readonly summary: string;
  readonly diff?: string;
}
