import type { ApplyResult } from "./apply.js";
import { type Cost, type Measurement, median } from "./meter.js";
import type { VerifyTime } from "./verify.js";

type Row = readonly string[];

export interface Results {
  readonly applies: readonly ApplyResult[];
  /** What needs no hosts, by name. */
  readonly local: ReadonlyMap<string, Cost>;
  readonly verifies?: Readonly<Record<string, readonly VerifyTime[]>>;
}

export const BARE_NODE = "`node -e 0`";
export const HELP = "`provision --help`";
export const LAB_FLOOR = "The floor, in the InfiniBand lab";
export const LAB_APPLY = "No change, in the InfiniBand lab";

const digits = (value: number): string => String(Number(value.toPrecision(3)));
const costCells = ({ seconds, cpuSeconds, megabytes }: Cost): Row =>
  [seconds, cpuSeconds, megabytes].map(digits);
const COST_HEADINGS = ["Wall (s)", "CPU (s)", "Memory (MB)"];

/** Markdown tables, as docs/performance.md holds them. */
export function formatResults(results: Results): string {
  const hostHeadings = ["CPU on a host (s)", "Processes on a host", "Round trips", "kB"];
  return [
    table(
      ["Work", "Hosts", "Run", "Tool", ...COST_HEADINGS, ...hostHeadings],
      results.applies.flatMap(applyRows),
    ),
    table(
      ["Command", ...COST_HEADINGS],
      [...results.local].map(([name, cost]) => [name, ...costCells(cost)]),
    ),
    table(
      ["Verify", "Until MPI is proven (s)", "Whole (s)"],
      Object.entries(results.verifies ?? {}).map(([build, times]) => {
        const { seconds, wholeSeconds } = median(times);
        return [build, digits(seconds), digits(wholeSeconds)];
      }),
    ),
    table(["Ratio of wall times", "Measured"], ratios(results)),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function applyRows({ work, hosts, tool, first, again }: ApplyResult): Row[] {
  const row = (run: string, { perHost, ...cost }: Measurement): Row => [
    ...[work, String(hosts), run, tool, ...costCells(cost)],
    ...[perHost.cpuSeconds, perHost.processes, perHost.roundTrips, perHost.kilobytes].map(digits),
  ];
  return first ? [row("first", first), row("no change", again)] : [row("", again)];
}

function ratios({ applies, local }: Results): Row[] {
  const ratio = (name: string, over: Cost | undefined, under: Cost | undefined): Row[] =>
    over && under ? [[name, digits(over.seconds / under.seconds)]] : [];
  const ours = applies.filter(({ tool }) => tool === "provision");
  return [
    ...ours.flatMap(({ work, hosts, first, again }) => {
      const name = (text: string): string => `${work}, ${hosts} hosts, ${text}`;
      const find = (tool: string, count = hosts): ApplyResult | undefined =>
        applies.find((one) => one.tool === tool && one.hosts === count && one.work === work);
      const [mitogen, tenth] = [find("mitogen"), find("provision", hosts / 10)];
      return [
        ...ratio(name("no change: provision to the floor"), again, find("floor")?.again),
        ...ratio(name("no change: Mitogen to provision"), mitogen?.again, again),
        ...ratio(name("no change: Ansible to provision"), find("ansible")?.again, again),
        ...ratio(name("first: Mitogen to provision"), mitogen?.first, first),
        ...ratio(name(`no change: to ${hosts / 10} hosts`), again, tenth?.again),
        ...ratio(name(`first: to ${hosts / 10} hosts`), first, tenth?.first),
      ];
    }),
    ...ratio("InfiniBand lab, no change: provision to the floor", local.get(LAB_APPLY), local.get(LAB_FLOOR)),
    ...ratio(`${HELP} to ${BARE_NODE}`, local.get(HELP), local.get(BARE_NODE)),
  ];
}

function table(headings: Row, rows: readonly Row[]): string {
  if (rows.length === 0) return "";
  const widths = headings.map((heading, index) =>
    Math.max(heading.length, ...rows.map((row) => row[index]?.length ?? 0)),
  );
  const line = (row: Row): string =>
    `| ${widths.map((width, index) => (row[index] ?? "").padEnd(width)).join(" | ")} |`;
  return [headings, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n");
}
