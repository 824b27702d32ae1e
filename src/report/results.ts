import type { Finding } from "../doctor/finding.js";
import type { UserJobProgress } from "../doctor/jobs.js";
import type { Cluster } from "../model/cluster.js";
import type { Baseline } from "../verify/baseline/file.js";
import { printable } from "../text/printable.js";
import { foldNames } from "../text/ranges.js";
import type { Check } from "../verify/check.js";
import type { Evidence } from "../verify/index.js";
import { excerpt, indent, painter, type Paint } from "./style.js";

const MARKS = {
  pass: ["✓", "green"],
  warn: ["!", "yellow"],
  fail: ["✗", "red"],
  skip: ["-", "dim"],
} as const;

const HOW_SURE = { proven: "proven by a trial", suspected: "only suspected" } as const;

const ID_WIDTH = 16;
const MOST_OUTPUT_LINES = 20;
const MOST_LINE_CHARACTERS = 300;

/** What `verify` and `doctor` end with. */
export interface Results {
  readonly ok: boolean;
  readonly checks: readonly Check[];
  readonly evidence: Evidence;
  /** Root cause first. */
  readonly findings?: readonly Finding[];
  /** Without it, the page has no picture of the fabrics. */
  readonly cluster?: Cluster;
  readonly baseline?: Baseline;
  /** The user's own, which the doctor watched. */
  readonly job?: UserJobProgress;
}

/** What a report says about its own run. */
export interface RunInfo {
  readonly command: "verify" | "doctor";
  readonly cluster: string;
  readonly at: Date;
  /** Of provision. */
  readonly version: string;
}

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
    ...outputLines(output ?? "").map((line) => paint("dim", `    | ${line}`)),
    ...(fix === undefined
      ? []
      : [`    ${paint("bold", "fix")} ${printable(fix).replaceAll("\n", "\n        ")}`]),
  ].join("\n");
}

/** The first error is near the start, and the verdict at the end. */
function outputLines(output: string): string[] {
  const lines = printable(output)
    .split("\n")
    .filter((line) => line.trim() !== "")
    .map((line) => (line.length > MOST_LINE_CHARACTERS ? `${line.slice(0, MOST_LINE_CHARACTERS)}…` : line));
  const hidden = lines.length - MOST_OUTPUT_LINES;
  const half = MOST_OUTPUT_LINES / 2;
  return hidden > 1 ? lines.toSpliced(half, hidden, `… ${hidden} more lines (--json has them)`) : lines;
}

function field(name: string, lines: readonly string[], paint: Paint): string[] {
  if (lines.length === 0) return [];
  const text = excerpt(printable(lines.join("\n")), "head", 20, 400);
  return [`  ${paint("dim", name.padEnd(7))}${indent(text, 9).trimStart()}`];
}

export function formatFinding(
  { id, severity, confidence, nodes, cause, evidence, fix, consequences }: Finding,
  paint: Paint,
): string {
  const mark = severity === "error" ? paint("red", "✗") : paint("yellow", "!");
  const failed = consequences.map((check) => check.id).join(", ");
  return [
    `${mark} ${paint("bold", `${foldNames(nodes)}: ${cause}`)} ${paint("dim", `[${id}]`)}`,
    ...field("sure", confidence === "observed" ? [] : [HOW_SURE[confidence]], paint),
    ...field("seen", evidence, paint),
    ...field("so", failed ? [`${failed} failed or could not run`] : [], paint),
    ...field("fix", [fix], paint),
  ].join("\n");
}

/** What a failed verify ends with. */
export function formatVerdict(findings: readonly Finding[], paint: Paint): string {
  const faults = findings.filter(({ severity }) => severity === "error");
  return [
    paint("bold", "The doctor's verdict on this evidence:"),
    ...faults.map((finding) => formatFinding(finding, paint)),
    "provision doctor looks closer.",
  ].join("\n\n");
}

export function formatUserJob({ summary, output }: UserJobProgress, paint: Paint): string {
  const said = output === "" ? "It printed nothing." : indent(paint("dim", excerpt(output, "tail")), 2);
  return `${paint("bold", `Your job ${summary}.`)}\n${said}`;
}
