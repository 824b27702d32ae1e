// The lines of a configuration file or a start-up script, as things that can be put right one by one.

import { diffArrays } from "diff";

/** Replaces `old`, which starts at line `number` (from 1) and may be empty, with `wanted`. */
export interface LineEdit {
  readonly number: number;
  readonly old: readonly string[];
  readonly wanted: readonly string[];
}

const SHELL_FILE = /(rc|profile|login|zshenv|\.c?sh|\/mpi-env)$/;

/** Opens or closes a block, so that the script would not parse without it. */
const STRUCTURE =
  /^\s*(if|then|else|elif|fi|endif|for|while|until|do|done|case|esac|[{}]|[^\s=(]+\)|\w+\s*\(\))(\s|;|$)|(\\|;;|[{]|\bthen|\bdo)\s*$/;
const WHOLE_BLOCK = /^\s*(if|for|while|case)\b.*\b(fi|done|esac)\s*$/;

export function isShellFile(path: string, text: string): boolean {
  return SHELL_FILE.test(path) || /^#!.*sh\b/.test(text);
}

function saysSomething(line: string): boolean {
  return !/^\s*(#|$)/.test(line);
}

function standsAlone(line: string, isShell: boolean): boolean {
  return !isShell || !STRUCTURE.test(line) || WHOLE_BLOCK.test(line);
}

/** An edit for each line that can be left out by itself. */
export function everyLine(path: string, text: string): LineEdit[] {
  const isShell = isShellFile(path, text);
  return text
    .split("\n")
    .flatMap((line, at) =>
      saysSomething(line) && standsAlone(line, isShell) ? { number: at + 1, old: [line], wanted: [] } : [],
    );
}

/** The edits that make `text` like `reference`: one for each line, except where lines only parse together. */
export function editsTowards(path: string, text: string, reference: string): LineEdit[] {
  const isShell = isShellFile(path, text);
  const hunks: { number: number; old: string[]; wanted: string[] }[] = [];
  let number = 1;
  let isInHunk = false;
  for (const { value, added, removed } of diffArrays(text.split("\n"), reference.split("\n"))) {
    if ((added || removed) && !isInHunk) hunks.push({ number, old: [], wanted: [] });
    isInHunk = added || removed;
    if (isInHunk) hunks.at(-1)?.[added ? "wanted" : "old"].push(...value);
    if (!added) number += value.length;
  }
  return hunks
    .flatMap(({ number: first, old, wanted }): LineEdit[] => {
      if (![...old, ...wanted].every((line) => standsAlone(line, isShell)))
        return [{ number: first, old, wanted }];
      return Array.from({ length: Math.max(old.length, wanted.length) }, (_, at) => ({
        number: first + Math.min(at, old.length),
        old: old.slice(at, at + 1),
        wanted: wanted.slice(at, at + 1),
      }));
    })
    .filter(({ old, wanted }) => [...old, ...wanted].some(saysSomething));
}

/** The other lines keep their numbers where they can. In a script, `:` takes the place of a block's only command. */
export function withEdits(path: string, text: string, edits: readonly LineEdit[]): string {
  const lines = text.split("\n");
  const filler = isShellFile(path, text) ? ":" : "";
  for (const { number, old, wanted } of edits.toSorted((a, b) => a.number - b.number).toReversed())
    lines.splice(number - 1, old.length, ...(wanted.length > 0 ? wanted : old.map(() => filler)));
  return lines.join("\n");
}
