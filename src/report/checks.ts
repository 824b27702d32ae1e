import type { Check } from "../model/checks.js";
import { printable } from "../text/printable.js";
import { foldNames } from "../text/ranges.js";
import { painter } from "./style.js";

const MARKS = {
  pass: ["✓", "green"],
  warn: ["!", "yellow"],
  fail: ["✗", "red"],
  skip: ["-", "dim"],
} as const;

const ID_WIDTH = 14;
const MOST_OUTPUT_LINES = 20;
const MOST_LINE_CHARACTERS = 300;

/** One line, and below it the tool's words and the fix. There is no newline at the end. */
export function formatCheck({ id, status, nodes, summary, fix, output }: Check, colour: boolean): string {
  const paint = painter(colour);
  const [mark, style] = MARKS[status];
  const where = nodes.length > 0 ? `${foldNames(nodes)}: ` : "";
  const [headline, ...more] = printable(`${where}${status === "skip" ? "skipped: " : ""}${summary}`).split(
    "\n",
  );
  return [
    `${paint(style, `${mark} ${id.padEnd(ID_WIDTH)}`)} ${headline}`,
    ...more.map((line) => `    ${line}`),
    ...excerpt(output ?? "").map((line) => paint("dim", `    | ${line}`)),
    ...(fix === undefined
      ? []
      : [`    ${paint("bold", "fix")} ${printable(fix).replaceAll("\n", "\n        ")}`]),
  ].join("\n");
}

/** The first error is near the start, and the verdict at the end. */
function excerpt(output: string): string[] {
  const lines = printable(output)
    .split("\n")
    .filter((line) => line.trim() !== "")
    .map((line) => (line.length > MOST_LINE_CHARACTERS ? `${line.slice(0, MOST_LINE_CHARACTERS)}…` : line));
  const hidden = lines.length - MOST_OUTPUT_LINES;
  const half = MOST_OUTPUT_LINES / 2;
  return hidden > 1 ? lines.toSpliced(half, hidden, `… ${hidden} more lines (--json has them)`) : lines;
}
