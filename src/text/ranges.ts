import { UsageError } from "../model/errors.js";
import { groupBy } from "./groups.js";

export const MAX_RANGE_SIZE = 20_000;

/** Numbers from `first` to `last`, padded with zeros to `width`. */
interface Span {
  readonly first: bigint;
  readonly last: bigint;
  readonly width: number;
}

/** Plain text, or what stood between a pair of brackets. */
type Piece = string | readonly Span[];

/** Expands `head,n[01-16]`, `n[1-3,7]` or `r[1-2]n[1-4]` as Slurm does: the last bracket varies fastest. */
export function expandRange(text: string): string[] {
  const items = parse(text);
  const size = items.reduce((sum, pieces) => sum + sizeOf(pieces), 0);
  if (size > MAX_RANGE_SIZE) {
    throw new UsageError(
      `range "${text}" has more than ${MAX_RANGE_SIZE} members`,
      "Look for a mistyped number in the brackets.",
    );
  }
  return items.flatMap((pieces) =>
    pieces.reduce<string[]>(
      (starts, piece) => {
        const ends = typeof piece === "string" ? [piece] : piece.flatMap(numbersIn);
        return starts.flatMap((start) => ends.map((end) => start + end));
      },
      [""],
    ),
  );
}

function parse(text: string): Piece[][] {
  let pieces: Piece[] = [];
  const items = [pieces];
  for (const [token, inBrackets] of text.matchAll(/\[([^[\]]*)\]|[^[\],]+|./gs)) {
    if (inBrackets !== undefined) pieces.push(inBrackets.split(",").map((span) => parseSpan(span, text)));
    else if (token === ",") items.push((pieces = []));
    else if (token === "[" || token === "]") throw badRange(text, `has a "${token}" without its partner`);
    else if (/\s/.test(token.trim())) throw badRange(text, "has a space where a comma should be");
    else if (token.trim() !== "") pieces.push(token.trim());
  }
  if (items.some(({ length }) => length === 0)) throw badRange(text, "has an empty member");
  return items;
}

function parseSpan(span: string, text: string): Span {
  const [, low, high = low] = /^(\d{1,20})(?:\s*-\s*(\d{1,20}))?$/.exec(span.trim()) ?? [];
  if (low === undefined || high === undefined) {
    throw badRange(text, `has "${span}" where a number or two with a dash between should be`);
  }
  const parsed = { first: BigInt(low), last: BigInt(high), width: low.length };
  if (parsed.first > parsed.last) throw badRange(text, `runs backwards, from ${low} to ${high}`);
  if (padded(parsed.last, parsed.width) !== high) {
    throw badRange(text, `pads ${low} and ${high} to different widths`);
  }
  return parsed;
}

function badRange(text: string, fault: string): UsageError {
  return new UsageError(`range "${text}" ${fault}`, "Write it like n[01-16], n[1-3,7] or head,n[01-04].");
}

function sizeOf(pieces: readonly Piece[]): number {
  return pieces
    .filter((piece) => typeof piece !== "string")
    .map((spans) => spans.reduce((sum, { first, last }) => sum + Number(last - first) + 1, 0))
    .reduce((product, size) => product * size, 1);
}

function numbersIn({ first, last, width }: Span): string[] {
  return Array.from({ length: Number(last - first) + 1 }, (_, step) => padded(first + BigInt(step), width));
}

function padded(number: bigint, width: number): string {
  return String(number).padStart(width, "0");
}

/** The inverse of `expandRange`, as in `head,n[01-04,07]`. Each name appears once, and numbers ascend. */
export function foldNames(names: readonly string[]): string {
  const splitNames = [...new Set(names)].map((name) => name.split(/(\d{1,20})/));
  const sameShape = groupBy(splitNames, (parts) => parts.filter((_, index) => index % 2 === 0).join("\0"));
  return sameShape.map(foldShape).join(",");
}

/** Names alternate text and numbers. Brackets go around whichever number gives the shortest result. */
function foldShape(splitNames: readonly string[][]): string {
  const [sample = []] = splitNames;
  const folds = sample.flatMap((_, index) => (index % 2 === 1 ? [foldAt(splitNames, index)] : []));
  return folds.sort((a, b) => a.length - b.length)[0] ?? sample.join("");
}

function foldAt(splitNames: readonly string[][], index: number): string {
  return groupBy(splitNames, (parts) => parts.with(index, "\0").join(""))
    .map((group) => {
      const [sample = []] = group;
      const numbers = group.map((parts) => parts[index] ?? "");
      return (group.length === 1 ? sample : sample.with(index, `[${foldNumbers(numbers)}]`)).join("");
    })
    .join(",");
}

function foldNumbers(numbers: readonly string[]): string {
  const runs: { first: string; last: string }[] = [];
  for (const number of numbers.toSorted((a, b) => a.length - b.length || (a < b ? -1 : 1))) {
    const run = runs.at(-1);
    if (run && number === padded(BigInt(run.last) + 1n, run.first.length)) run.last = number;
    else runs.push({ first: number, last: number });
  }
  return runs.map(({ first, last }) => (first === last ? first : `${first}-${last}`)).join(",");
}
