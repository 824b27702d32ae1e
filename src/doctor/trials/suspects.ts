// Turns what differs on a node into suspects: things that can be named, ranked, and mostly put right for a trial.

import { groupBy } from "../../text/groups.js";
import { type Difference, whereExpected } from "./compare.js";
import {
  ABSENT,
  type Conditions,
  type FileMode,
  isBelow,
  isPublic,
  type Kind,
  LINK,
  modeOf,
  valueOf,
} from "./conditions.js";
import { type Correction, folderFor, SCRATCH_FOLDERS } from "./corrections.js";
import { editsTowards, everyLine, isShellFile, type LineEdit } from "./lines.js";
import { isRelated, likelihood, mentions, type Symptom } from "./rank.js";

import { isHarmlessVariable, shownLine } from "./secrets.js";

const MOST_LINES_OF_A_FILE = 200;
const RAISED_LIMITS = ["MEMLOCK", "AS", "DATA", "FSIZE", "NPROC", "CPU"];
const LIMIT = /^(AS|CPU|DATA|FSIZE|LOCKS|MEMLOCK|MSGQUEUE|NOFILE|NPROC|SIGPENDING|STACK) (\d+|unlimited)$/;
const SETS_SOMETHING = /=|\b(setenv|u?limit|umask|module|source|exec|exit)\b|^\s*\. /;

export interface SuspectWords {
  readonly nodes: readonly string[];
  /** Names the file, variable, library or process, and says what is wrong with it. */
  readonly cause: string;
  /** What is expected instead, and where that is so. Empty for a suspect that no comparison gave. */
  readonly expected: string;
  /** Completes "with …, the job runs". */
  readonly tried: string;
  readonly fix: string;
  /** The file to change, if there is one. */
  readonly path?: string;
  /** A port that only these nodes have open. */
  readonly port?: number;
  /** The error names it. */
  readonly isMentioned: boolean;
}

export interface Suspect extends SuspectWords {
  readonly likelihood: number;
  /** By node. Empty for one that cannot be put right for a single process. */
  readonly corrections: Readonly<Record<string, Correction>>;
}

/** One node's side of the comparison. */
export interface Comparison {
  readonly node: string;
  /** The job user's. */
  readonly home: string;
  readonly own: Conditions;
  /** Those of the other nodes, and of the last verify that passed. */
  readonly others: readonly Conditions[];
  readonly differences: readonly Difference[];
  /** By path: the node's own files, as far as the job user can read them. */
  readonly files: ReadonlyMap<string, string>;
  /** By path: the content and mode that a working node has. */
  readonly references: ReadonlyMap<string, { readonly content: string; readonly mode: FileMode }>;
}

interface Draft extends Pick<SuspectWords, "cause" | "tried" | "fix" | "path" | "port"> {
  readonly expected?: string;
  /** What it is ranked by. */
  readonly text: string;
  readonly correction?: Correction;
  /** One of its lines, or the line that selects it, would say more. */
  readonly isWholeFile?: boolean;
}

/** The likeliest first. Nodes with the same suspect share it. */
export function suspectsOf(comparisons: readonly Comparison[], symptom: Symptom): Suspect[] {
  return merged(
    comparisons.flatMap((comparison) =>
      comparison.differences.flatMap((difference) =>
        draftsOf(difference, comparison).map((draft) => {
          const expected = `expected ${draft.expected}, ${whereExpected(difference)}`;
          return finished({ ...draft, expected }, comparison.node, symptom, difference);
        }),
      ),
    ),
  );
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
            (SETS_SOMETHING.test(line) && (isRelated(symptom, line) || mentions(symptom, line) > 0)),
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

function draftsOf(difference: Difference, comparison: Comparison): Draft[] {
  const { kind, name, value, expected } = difference;
  const plain = (
    subject: string,
    fix: string,
    correction?: Correction,
    tried = `${subject} put right`,
  ): Draft[] => [
    {
      cause: `${subject} is ${value || "absent"}`,
      expected: expected || "none",
      text: `${name} ${value}`,
      tried,
      fix,
      correction,
    },
  ];
  switch (kind) {
    case "content":
      return contentDrafts(difference, comparison);
    case "mode":
      return modeDrafts(difference, comparison);
    case "variable":
      return [variableDraft(difference, comparison)];
    case "limit":
      return [limitDraft(difference)];
    case "library": {
      // One that only this node loads came with another, which is the suspect.
      if (value === ABSENT || expected === ABSENT) return [];
      const fix = `Take what selects ${value} out of LD_LIBRARY_PATH or /etc/ld.so.conf.d, or install ${expected}.`;
      return plain(`the library ${name}`, fix, { kind, path: expected }, `${expected} loaded in its place`);
    }
    case "program":
      return plain(`the program ${name}`, `Make PATH lead to ${expected || `no ${name}`}.`);
    case "cgroup": {
      // A trial leaves the cgroup as a whole, so it cannot tell its settings apart.
      const all = comparison.differences.filter((one) => one.kind === kind);
      if (difference !== all[0]) return [];
      const each = (words: (one: Difference) => string, joint: string): string => all.map(words).join(joint);
      return [
        {
          cause: `the cgroup setting ${each((one) => `${one.name} is ${one.value || "absent"}`, ", or ")}`,
          expected: each((one) => one.expected || "none", " and "),
          text: each((one) => one.name, " "),
          tried: "the process in another cgroup",
          fix: `Set ${each((one) => `${one.name} back to ${one.expected || "nothing"}`, ", and ")}. systemctl cat shows the file that sets it.`,
          correction: { kind },
        },
      ];
    }
    case "mount":
      return plain(
        `the mount ${name}`,
        `Mount ${name} as on the nodes that work, and correct its line in /etc/fstab.`,
        mountCorrection(difference),
      );
    case "sysctl": {
      const setting = name.startsWith("/proc/sys/")
        ? name.slice("/proc/sys/".length).replaceAll("/", ".")
        : name;
      if (value === ABSENT || expected === ABSENT) return [];
      return plain(
        `the kernel setting ${setting}`,
        `Set ${setting} to ${expected}, also in /etc/sysctl.d or /etc/modprobe.d.`,
      );
    }
    case "module":
      return plain(`the kernel module ${name}`, value ? `Unload ${name}.` : `Load ${name}.`);
    case "route":
    case "filter":
      return plain(`the ${kind} "${name}"`, `${value ? "Remove" : "Add"} that ${kind}.`);
    case "listener":
      if (value === ABSENT) return plain(name, "Start that service.");
      return plain(name, "Stop that service, or move it to another port.").map((draft) => ({
        ...draft,
        port: Number(name.split(" ").at(-1)),
      }));
    case "process":
      return plain(`the process ${name}`, `${value ? "Stop" : "Start"} ${name}.`);
  }
}

/** A read-only mount stays so: through a writable one, the trial could change the node. */
function mountCorrection({ name: point, value, expected }: Difference): Correction | undefined {
  const added = value
    .split(" ")
    .slice(1)
    .filter((option) => !expected.split(" ").includes(option));
  const flags = added.flatMap((option) => /^no(exec|dev)$/.exec(option)?.[1] ?? []);
  if (flags.length > 0) return { kind: "mount-flags", point, flags };
  return SCRATCH_FOLDERS.includes(point) && added.length > 0 ? { kind: "fresh-mount", point } : undefined;
}

function limitDraft({ name, value, expected }: Pick<Difference, "name" | "value" | "expected">): Draft {
  const item = name.toLowerCase();
  return {
    cause: `the job user's limit ${item} is ${value}`,
    expected,
    text: `limit ${item} RLIMIT_${name}`,
    tried: `the limit ${item} at ${expected}`,
    fix: `Raise ${item} in /etc/security/limits.d or the user's start-up files, or Limit${name} in the unit of sshd or slurmd.`,
    // The job user's shell has reported these words, and root gives them to prlimit.
    correction: LIMIT.test(`${name} ${expected}`) ? { kind: "limit", name, value: expected } : undefined,
  };
}

function variableDraft({ name, value, expected }: Difference, { files }: Comparison): Draft {
  const sets = new RegExp(`^[^#]*\\b${name.replace(/\W/g, ".")}[= \\t]`);
  const origins = [...files].flatMap(([path, text]) => {
    const at = isText(text) ? text.split("\n").findLastIndex((line) => sets.test(line)) : -1;
    return at < 0 ? [] : { path, place: `line ${at + 1} of ${path}` };
  });
  const [origin] = origins;
  const shown = (text: string): string => shownLine(`${name}=${text}`).replace(/^.*?=/, "");
  return {
    cause: value
      ? `the variable ${name} is ${shown(value)}${origin ? `, from ${origin.place}` : ""}`
      : `the variable ${name} is not set`,
    expected: expected ? shown(expected) : "it unset",
    text: `${name} ${value}`,
    tried: expected ? `${name} set to ${shown(expected)}` : `${name} unset`,
    fix: `${expected ? "Correct" : "Remove"} ${name} in ${origin?.place ?? "the user's start-up files, or a file that they read"}.`,
    path: origin?.path,
    // Other users can see a value that a trial sets.
    correction:
      expected === ABSENT || isHarmlessVariable(name)
        ? { kind: "variable", name, value: expected === '""' ? "" : expected || undefined }
        : undefined,
  };
}

function isText(content: string): boolean {
  return !content.includes("\0");
}

function placeOf(
  { own, home }: Comparison,
  path: string,
  isFolder = false,
): { path: string; folder: string } | undefined {
  const folder = folderFor(path, home, (one) => valueOf(own, "mode", one) !== ABSENT, isFolder);
  return folder === undefined ? undefined : { path, folder };
}

function modeDrafts({ name: path, value, expected }: Difference, comparison: Comparison): Draft[] {
  const [seen, mode] = [modeOf(value), modeOf(expected)];
  if (!seen || !mode || seen.type !== mode.type || mode.type === "l") return [];
  const place = placeOf(comparison, path, mode.type === "d");
  const checksum = valueOf(comparison.own, "content", path);
  const isPublicElsewhere = comparison.others.some(
    (one) => valueOf(one, "content", path) === checksum && isPublic(one, path),
  );
  // Root copies a file only from the system's folders, and only one that anyone may read on another node.
  const publicChecksum =
    isPublicElsewhere && /^\/(etc|usr|opt|lib(64)?)\//.test(path) && !isBelow(path, comparison.home)
      ? checksum
      : undefined;
  const words = ({ bits, owner }: FileMode): string =>
    [seen.bits !== mode.bits && `mode ${bits}`, seen.owner !== mode.owner && `the owner ${owner}`]
      .filter(Boolean)
      .join(" and ");
  return [
    {
      cause: `${path} has ${words(seen)}`,
      expected: words(mode),
      text: path,
      tried: `${words(mode)} for ${path}`,
      fix: `Give ${path} ${words(mode)}.`,
      path,
      correction: place && { ...place, kind: "mode", mode, publicChecksum },
    },
  ];
}

function contentDrafts({ name: path, value, expected }: Difference, comparison: Comparison): Draft[] {
  // A folder's files speak for it.
  if (
    [value, expected].includes("folder") &&
    [value, expected].includes(ABSENT) &&
    comparison.own.folders.some((one) => path.startsWith(one))
  )
    return [];
  const place = placeOf(comparison, path);
  const [text, reference] = [comparison.files.get(path), comparison.references.get(path)];
  const isComparable = text !== undefined && isText(text) && (!reference || isText(reference.content));
  const edits = !isComparable
    ? []
    : reference
      ? editsTowards(path, text, reference.content)
      : everyLine(path, text);
  const lines = edits
    .slice(0, MOST_LINES_OF_A_FILE)
    .map((edit) => lineDraft(comparison, path, text ?? "", edit));
  if (isComparable && reference) return lines;

  const whole = { text: path, path, isWholeFile: lines.length > 0 || expected === ABSENT };
  if (expected === ABSENT) {
    const words = {
      cause: `${path} exists`,
      expected: "no such file",
      tried: `${path} hidden`,
      fix: `Remove ${path}.`,
    };
    return [...lines, { ...whole, ...words, correction: place && { ...place, kind: "hide" } }];
  }
  const link = expected.startsWith(LINK) ? expected.slice(LINK.length) : undefined;
  const restored: Draft = {
    ...whole,
    cause:
      value === ABSENT
        ? `${path} is missing`
        : value.startsWith(LINK)
          ? `${path} is a ${value}`
          : `${path} has another content`,
    expected: link === undefined ? "the same file" : `a ${expected}`,
    tried: `${path} as on a node that works`,
    fix: `Restore ${path}: reinstall its package, or copy it from a node that works.`,
    correction:
      place &&
      (link !== undefined
        ? { ...place, kind: "link", target: link }
        : reference && { ...place, kind: "file", ...reference }),
  };
  // Only the checksum of the earlier file is known, so any of its lines may be the new one.
  return [restored, ...lines.map((line) => ({ ...line, expected: "the file's earlier content" }))];
}

function lineDraft(comparison: Comparison, path: string, text: string, edit: LineEdit): Draft {
  const { number, old, wanted } = edit;
  const mode = modeOf(valueOf(comparison.own, "mode", path));
  const place = placeOf(comparison, path);
  const quoted = (lines: readonly string[]): string =>
    `"${lines.map((line) => shownLine(Buffer.from(line, "latin1").toString())).join("; ")}"`;
  const where = `${old.length > 1 ? `lines ${number} to ${number + old.length - 1}` : `line ${number}`} of ${path}`;
  const common = {
    path,
    text: [path, ...old, ...wanted].join(" "),
    correction: place && mode && { ...place, kind: "lines" as const, mode, text, edit },
  };
  if (old.length === 0)
    return {
      ...common,
      cause: `${path} lacks the line ${quoted(wanted)}`,
      expected: "it there",
      tried: `that line in ${path}`,
      fix: `Put the line back into ${path}, before line ${number}.`,
    };
  const cause = `${where} ${old.length > 1 ? "are" : "is"} ${quoted(old)}`;
  return wanted.length === 0
    ? {
        ...common,
        cause,
        expected: "no such line",
        tried: `${where} left out`,
        fix: `Remove or correct ${where}.`,
      }
    : {
        ...common,
        cause,
        expected: quoted(wanted),
        tried: `${where} changed to ${quoted(wanted)}`,
        fix: `Change ${where} to ${quoted(wanted)}.`,
      };
}
