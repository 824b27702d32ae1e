import type { Check } from "../model/checks.js";
import { LAYERS, type Finding } from "../model/finding.js";
import { groupBy } from "../text/groups.js";
import { abilityTested, consequencesOf } from "./abilities.js";
import { admit, type Case, type Patient } from "./patient.js";
import type { Ability, Chart, Observation, Rule } from "./rule.js";
import { RULES } from "./rules.js";

const MOST_EVIDENCE_LINES = 12;

/** The findings, faults before warnings and the lowest layer first. */
export function diagnose(given: Case, rules: readonly Rule[] = RULES): Finding[] {
  const patient = admit(given);
  const lost = new Map<string, Set<Ability>>();
  const chart: Chart = {
    ...patient,
    explained: (ability, ...nodes) => nodes.some((node) => lost.get(node)?.has(ability)),
  };
  const found = rules.flatMap((rule) => {
    const alike = groupBy(rule.find(chart), ({ cause, fix, severity }) => [cause, fix, severity]);
    return alike.map((observations) => {
      const finding = toFinding(rule, observations, patient);
      const breaks = finding.severity === "error" ? consequencesOf(rule.breaks) : [];
      const affected = [...finding.nodes, ...observations.flatMap(({ victims = [] }) => victims)];
      for (const node of affected) lost.set(node, new Set([...(lost.get(node) ?? []), ...breaks]));
      return { finding, breaks, affected };
    });
  });
  found.sort((a, b) => rankOf(a.finding) - rankOf(b.finding));

  const causeOf = (check: Check): Finding | undefined =>
    found.find(
      ({ breaks, affected }) =>
        breaks.some((ability) => ability === abilityTested(check)) &&
        affected.some((node) => check.nodes.includes(node)),
    )?.finding;
  const failed = given.checks.filter(({ status }) => status === "fail" || status === "skip");
  const causes = failed.map(causeOf);
  return found.map(({ finding }) => ({
    ...finding,
    consequences: groupBy(
      failed.filter((_, index) => causes[index] === finding),
      ({ id }) => id,
    ).map((checks) => ({ id: checks[0].id, nodes: [...new Set(checks.flatMap(({ nodes }) => nodes))] })),
  }));
}

function rankOf({ severity, layer }: Finding): number {
  return (severity === "error" ? 0 : LAYERS.length) + LAYERS.indexOf(layer);
}

function toFinding(
  { id, layer }: Rule,
  observations: readonly [Observation, ...Observation[]],
  patient: Patient,
): Finding {
  const [first] = observations;
  const named = new Set(observations.flatMap(({ nodes }) => nodes));
  const lines = [...new Set(observations.flatMap(({ evidence }) => evidence))];
  const more = lines.length - MOST_EVIDENCE_LINES;
  return {
    id,
    severity: first.severity ?? "error",
    layer,
    nodes: patient.cluster.nodes.map(({ name }) => name).filter((name) => named.has(name)),
    cause: first.cause,
    evidence:
      more > 1 ? [...lines.slice(0, MOST_EVIDENCE_LINES), `and ${more} more lines like these`] : lines,
    ...fixFor(first, patient),
    consequences: [],
  };
}

/** An `apply` is offered only where it would change something, when that is known. */
function fixFor(
  { fix, playbooks = [] }: Observation,
  { managed, examination }: Patient,
): Pick<Finding, "fix" | "playbooks"> {
  const drift = examination?.drift;
  const useful = playbooks.some((name) => drift?.some(({ playbook }) => playbook === name) ?? true);
  if (!managed || !useful) return { fix };
  const apply = `provision apply --only ${playbooks.join(",")}`;
  return { fix: drift ? apply : `${apply}\nIf that changes nothing: ${fix}`, playbooks };
}
