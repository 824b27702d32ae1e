// Turns what differs on a node into suspects: things that can be named, ranked, and mostly put right for a trial.

import { groupBy } from "../../text/groups.js";
import { type Difference, whereExpected } from "./compare.js";
import { ABSENT, type Kind, valueOf } from "./conditions.js";
import { isText, lineDraft } from "./file-suspects.js";
import { everyLine, isShellFile } from "./lines.js";
import { isRelated, likelihood, mentions, type Symptom } from "./rank.js";
import { draftsOf, limitDraft } from "./setting-suspects.js";
import type { Comparison, Draft, Suspect } from "./suspect.js";

const RAISED_LIMITS = ["MEMLOCK", "AS", "DATA", "FSIZE", "NPROC", "CPU"];
const NOT_THERE = /No such file|does not exist|could not\s+(change|find)/i;
const SETS_SOMETHING = /=|\b(setenv|u?limit|umask|module|source|exec|exit)\b|^\s*\. /;

/** The likeliest first. Nodes with the same suspect share it. */
export function suspectsOf(comparisons: readonly Comparison[], symptom: Symptom): Suspect[] {
  return merged(
    comparisons.flatMap((comparison) =>
      comparison.differences.flatMap((difference) =>
        isWantedElsewhere(difference, symptom)
          ? missingOnPeers(difference, comparison, symptom)
          : draftsOf(difference, comparison).map((draft) => {
              const expected = `expected ${draft.expected}, ${whereExpected(difference)}`;
              return finished({ ...draft, expected }, comparison.node, symptom, difference);
            }),
      ),
    ),
  );
}

/** The error says that a path is not there, so the node that has it is the one in order. */
function isWantedElsewhere({ kind, name, expected, hasChanged }: Difference, symptom: Symptom): boolean {
  return (
    kind === "content" &&
    expected === ABSENT &&
    !hasChanged &&
    NOT_THERE.test(symptom.said) &&
    mentions(symptom, name) > 0
  );
}

function missingOnPeers(difference: Difference, { node }: Comparison, symptom: Symptom): Suspect[] {
  const path = difference.name;
  const draft = {
    cause: `${path} is missing`,
    expected: `expected it there, as on ${node}`,
    text: path,
    tried: `${path} there`,
    fix: `Put ${path} on every node, or keep it in a shared folder.`,
    path,
  };
  return difference.peers.map((peer) => finished(draft, peer, symptom, difference));
}

/** What a clean account would not have: for a fault that no comparison shows. `paths` are files of settings. */
export function cleanSuspectsOf(
  comparisons: readonly Comparison[],
  symptom: Symptom,
  isSettingsFile: (path: string) => boolean,
): Suspect[] {
  const all = comparisons.flatMap((comparison) => {
    const { node, own, files } = comparison;
    const lines = [...files].flatMap(([path, text]) => {
      if (!isSettingsFile(path) || !isText(text)) return [];
      const isShell = isShellFile(path, text);
      return everyLine(path, text)
        .filter(
          ({ old: [line = ""] }) =>
            !isShell ||
            (SETS_SOMETHING.test(line) &&
              (isRelated(symptom, "content", line) || mentions(symptom, line) > 0)),
        )
        .map((edit) => lineDraft(comparison, path, text, edit));
    });
    const limits = RAISED_LIMITS.flatMap((name) => {
      const value = valueOf(own, "limit", name);
      return value && value !== "unlimited" ? limitDraft({ name, value, expected: "unlimited" }) : [];
    });
    const of =
      (kind: Kind) =>
      (draft: Draft): Suspect =>
        finished({ ...draft, expected: "" }, node, symptom, { kind, hasChanged: false });
    return [...lines.map(of("content")), ...limits.map(of("limit"))];
  });
  return merged(all);
}

function finished(
  { text, correction, isWholeFile, expected = "", ...words }: Draft,
  node: string,
  symptom: Symptom,
  { kind, hasChanged }: Pick<Difference, "kind" | "hasChanged">,
): Suspect {
  return {
    ...words,
    expected,
    nodes: [node],
    isMentioned: mentions(symptom, text) > 0,
    isRelated: isRelated(symptom, kind, text),
    likelihood: likelihood(symptom, kind, text, hasChanged) - (isWholeFile ? 5 : 0),
    corrections: correction ? { [node]: correction } : {},
  };
}

function merged(suspects: readonly Suspect[]): Suspect[] {
  return groupBy(suspects, ({ cause, tried }) => [cause, tried])
    .map((alike) => ({
      ...alike[0],
      nodes: [...new Set(alike.flatMap(({ nodes }) => nodes))],
      corrections: Object.fromEntries(alike.flatMap(({ corrections }) => Object.entries(corrections))),
    }))
    .sort((a, b) => b.likelihood - a.likelihood);
}
