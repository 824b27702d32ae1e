import { groupBy } from "../text/groups.js";
import type { Check } from "../verify/check.js";
import { abilityTested, consequencesOf, type Ability } from "./abilities.js";
import { LAYERS, type Finding } from "./finding.js";
import { nodesBehind, prepareInput, type DoctorInput, type Gathered } from "./input.js";
import { confidenceOf, type Fault, type FollowUp, type Rule } from "./rule.js";
import { RULES } from "./rules/index.js";
import { withInvestigation } from "./trials/investigation.js";

const MOST_EVIDENCE_LINES = 12;

/** By node. */
type Losses = Map<string, Set<Ability>>;

interface Cause {
  finding: Finding;
  readonly losses: Losses;
}

/** The findings, faults before warnings and the lowest layer first. */
export function diagnose(given: Gathered, rules: readonly Rule[] = RULES): Finding[] {
  const lost: Losses = new Map();
  const input = prepareInput(given, (ability, ...nodes) =>
    nodes.some((node) => lost.get(node)?.has(ability)),
  );
  const found: Cause[] = [];
  for (const rule of rules) {
    for (const faults of groupBy(rule.find(input), (one) => [one.cause, one.fix, one.severity, one.dueTo])) {
      const finding = toFinding(rule, faults, input);
      const root = found.find(({ finding: { nodes }, losses }) =>
        nodes.some((node) => node === faults[0].dueTo && losses.get(node)?.has("device")),
      );
      const known: Cause = root ?? { finding, losses: new Map() };
      if (root) root.finding = { ...root.finding, evidence: [...root.finding.evidence, ...finding.evidence] };
      else found.push(known);
      if (finding.severity !== "error") continue;
      for (const { nodes, alsoAffects = [], breaks = rule.breaks } of faults) {
        for (const losses of [lost, known.losses]) takeAway(losses, [...nodes, ...alsoAffects], breaks);
      }
    }
  }
  found.sort((a, b) => rankOf(a.finding) - rankOf(b.finding));

  const causeOf = (check: Check): Finding | undefined => {
    const ability = abilityTested(check);
    return (
      ability &&
      found.find(({ losses }) => nodesBehind(input, check).some((node) => losses.get(node)?.has(ability)))
        ?.finding
    );
  };
  const failed = input.checks.filter(({ status }) => status === "fail" || status === "skip");
  const causes = failed.map(causeOf);
  const findings = found.map(({ finding }) => ({
    ...finding,
    consequences: groupBy(
      failed.filter((_, index) => causes[index] === finding),
      ({ id }) => id,
    ).map((checks) => ({ id: checks[0].id, nodes: [...new Set(checks.flatMap(({ nodes }) => nodes))] })),
  }));
  const { investigation, drift } = given.examination ?? {};
  return investigation ? withInvestigation(findings, investigation, drift) : findings;
}

function takeAway(losses: Losses, nodes: readonly string[], abilities: readonly Ability[]): void {
  const all = consequencesOf(abilities);
  for (const node of nodes) losses.set(node, new Set([...(losses.get(node) ?? []), ...all]));
}

function rankOf({ severity, layer }: Finding): number {
  return (severity === "error" ? 0 : LAYERS.length) + LAYERS.indexOf(layer);
}

function toFinding(rule: Rule, faults: readonly [Fault, ...Fault[]], input: DoctorInput): Finding {
  const { id, layer } = rule;
  const [first] = faults;
  const named = new Set(faults.flatMap(({ nodes }) => nodes));
  const lines = [...new Set(faults.flatMap(({ evidence }) => evidence))];
  const more = lines.length - MOST_EVIDENCE_LINES;
  return {
    id,
    severity: first.severity ?? "error",
    confidence: first.confidence ?? confidenceOf(rule),
    layer,
    nodes: input.cluster.nodes.map(({ name }) => name).filter((name) => named.has(name)),
    cause: first.cause,
    evidence:
      more > 1 ? [...lines.slice(0, MOST_EVIDENCE_LINES), `and ${more} more lines like these`] : lines,
    ...fixFor(first, input),
    consequences: [],
  };
}

/** An `apply` is offered only where it would change something, when that is known. */
function fixFor(
  { fix, playbooks = [] }: Fault,
  { wasApplied, examination }: DoctorInput,
): Pick<Finding, "fix" | "playbooks"> {
  const drift = examination?.drift;
  const useful = playbooks.some((name) => drift?.some(({ playbook }) => playbook === name) ?? true);
  if (!wasApplied || !useful) return { fix };
  const apply = `provision apply --only ${playbooks.join(",")}`;
  return { fix: drift ? apply : `${apply}\nIf that changes nothing: ${fix}`, playbooks };
}

/** Whether the rule of any of these findings asks for the follow-up. */
export function asksFor(findings: readonly Finding[], followUp: FollowUp): boolean {
  return RULES.some(
    ({ id, followUps }) => followUps?.includes(followUp) && findings.some((one) => one.id === id),
  );
}
