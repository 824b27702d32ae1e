// The words and the correction for a file that differs: its mode, one of its lines, or all of it.

import type { Difference } from "./compare.js";
import { ABSENT, type FileMode, isBelow, isPublic, LINK, modeOf, valueOf } from "./conditions.js";
import { folderFor } from "./corrections.js";
import { editsTowards, everyLine, type LineEdit } from "./lines.js";
import { shownLine } from "./secrets.js";
import type { Comparison, Draft } from "./suspect.js";

const MOST_LINES_OF_A_FILE = 200;

/** These take effect at a boot or through a command, so hiding one from a process shows nothing. */
const NOT_READ_BY_JOBS =
  /^\/etc\/(sysctl|modprobe\.d|modules|udev|systemd|fstab|nftables|network|netplan|tmpfiles\.d|ld\.so\.conf)/;

export function isText(content: string): boolean {
  return !content.includes("\0");
}

function placeOf(
  { own, home }: Comparison,
  path: string,
  isFolder = false,
): { path: string; folder: string } | undefined {
  const folder = folderFor(path, home, (one) => valueOf(own, "mode", one) !== ABSENT, isFolder);
  return folder === undefined || NOT_READ_BY_JOBS.test(path) ? undefined : { path, folder };
}

export function modeDrafts({ name: path, value, expected }: Difference, comparison: Comparison): Draft[] {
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

export function contentDrafts({ name: path, value, expected }: Difference, comparison: Comparison): Draft[] {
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
    const mode = modeOf(valueOf(comparison.own, "mode", path));
    const words = {
      cause: `${path} exists${mode?.type === "d" ? `, with mode ${mode.bits} and the owner ${mode.owner}` : ""}`,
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
    fix: `Restore ${path}: ${isBelow(path, comparison.home) ? "" : "reinstall its package, or "}copy it from a node that works.`,
    correction:
      place &&
      (link !== undefined
        ? { ...place, kind: "link", target: link }
        : reference && { ...place, kind: "file", ...reference }),
  };
  // Only the checksum of the earlier file is known, so any of its lines may be the new one.
  return [restored, ...lines.map((line) => ({ ...line, expected: "the file's earlier content" }))];
}

export function lineDraft(comparison: Comparison, path: string, text: string, edit: LineEdit): Draft {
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
