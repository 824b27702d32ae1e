import { exchangeProblem, type Exchange } from "../verify/pairs/exchange.js";
import { pathState, type LinkEvidence } from "../verify/pairs/test-link.js";
import { ran, type Skipped, type ToolRun } from "../verify/run-tool.js";
import type { Ability } from "./abilities.js";
import type { DoctorInput } from "./input.js";
import type { PairResult } from "./matrix.js";

/** How to tell whether a link has an ability. Undefined when that was not tried. */
export const LINK_WORKS = {
  ip: (link) =>
    ({ open: true, narrow: true, silent: true, broken: false, untested: undefined })[pathState(link)],
  cm: ({ cm }) => passed(cm),
  verbs: ({ bandwidth, latency }) => passed(bandwidth) && passed(latency) !== false,
} satisfies Partial<Record<Ability, (link: LinkEvidence) => boolean | undefined>>;

export type LinkAbility = keyof typeof LINK_WORKS;

function passed(step: Exchange | Skipped | undefined): boolean | undefined {
  return ran(step) ? step.figure !== undefined : undefined;
}

export function endsOf({ client, server }: LinkEvidence): [string, string] {
  return [client.node, server.node];
}

/** The links that no known fault bears on. */
export function unexplainedLinks(input: DoctorInput, ability: Ability): LinkEvidence[] {
  return input.evidence.links.filter((link) => !input.explained(ability, ...endsOf(link)));
}

export function failedLinks(input: DoctorInput, ability: LinkAbility): LinkEvidence[] {
  return unexplainedLinks(input, ability).filter((link) => LINK_WORKS[ability](link) === false);
}

export function pairResultsOf(links: readonly LinkEvidence[], ability: LinkAbility): PairResult[] {
  return links.flatMap((link) => {
    const result = LINK_WORKS[ability](link);
    return result === undefined ? [] : pairResult(link, result);
  });
}

export function pairResult({ client, server }: LinkEvidence, passed: boolean): PairResult {
  return { from: client.node, to: server.node, passed };
}

export function nodePair(link: LinkEvidence): string {
  return endsOf(link).join(" → ");
}

export function failedExchange(link: LinkEvidence, ability: LinkAbility): Exchange | undefined {
  const steps = { ip: [], cm: [link.cm], verbs: [link.bandwidth, link.latency] }[ability];
  return steps.flatMap((step) => (ran(step) ? step : [])).find(({ figure }) => figure === undefined);
}

/** What went wrong on a link, with the tool's own words. */
export function linkFailure(link: LinkEvidence, ability: LinkAbility): string {
  const step = failedExchange(link, ability);
  if (!step) {
    const said = ran(link.ping) ? complaint(link.ping.small ?? link.ping.full) : undefined;
    return `${nodePair(link)}: ping gets no answer${said ? ` (${said})` : ""}, expected one`;
  }
  const said =
    [step.client, step.server].map((run) => run && complaint(run)).find(Boolean) ??
    /^rdma_\w+: .*/m.exec(step.client?.output ?? "")?.[0];
  return `${nodePair(link)}: ${exchangeProblem(step).summary}${said ? ` (${said})` : ""}`;
}

/** The first line in which a tool complains. */
export function complaint({ output }: Pick<ToolRun, "output">): string | undefined {
  return /^.*(?:error|fail|fatal|couldn't|cannot|can't|unable|not found|not available|no such|denied|unreachable|not permitted|invalid).*$/im
    .exec(output)?.[0]
    .trim();
}
