import { access, constants, stat, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { Cluster } from "../model/cluster.js";
import { reasonOf, UsageError } from "../model/errors.js";
import { formatMatrices } from "../report/matrix.js";
import type { Results, RunInfo } from "../report/results.js";
import { groupBy } from "../text/groups.js";
import { packageVersion } from "../text/package-path.js";
import type { ReportFlags } from "./flags.js";
import type { Terminal } from "./terminal.js";

const COLUMNS_IN_A_LOG = 100;

export function unwritable(path: string, error: Error): UsageError {
  return new UsageError(
    `cannot write the report ${path}: ${reasonOf(error)}`,
    "Name a file in a folder that exists and that you may write to.",
  );
}

/** Called first, so that a mistyped path does not cost a whole run. */
export async function checkReportPaths({ html, junit, save }: ReportFlags): Promise<void> {
  const given = Object.entries({ html, junit, save }).flatMap(([flag, path]) =>
    path === undefined ? [] : { flag, path },
  );
  for (const [first, second] of groupBy(given, ({ path }) => resolve(path)))
    if (second)
      throw new UsageError(
        `--${first.flag} and --${second.flag} both name ${first.path}`,
        "Give each a file of its own.",
      );
  for (const { path } of given) {
    // As in `verify --html cluster.yaml`, where the report's own name was forgotten.
    if (/\.ya?ml$/i.test(path))
      throw new UsageError(`the report would overwrite ${path}`, "Name its file, as in --html report.html.");
    const existing = await stat(resolve(path)).catch(() => undefined);
    if (existing?.isDirectory()) throw unwritable(path, new Error("it is a folder"));
    await access(existing ? path : `${dirname(path)}/`, constants.W_OK).catch((error: Error) => {
      throw unwritable(path, error);
    });
  }
}

/** One paragraph, or none when no traffic was tried. */
export function matricesFor({ paint }: Terminal, evidence: Results["evidence"]): string[] {
  return [formatMatrices(evidence, paint, process.stdout.columns || COLUMNS_IN_A_LOG)].filter(Boolean);
}

export async function writeReports(
  { cluster, terminal }: { readonly cluster: Cluster; readonly terminal: Terminal },
  command: RunInfo["command"],
  results: Results,
  { html, junit }: ReportFlags,
): Promise<void> {
  const runInfo = { command, cluster: cluster.name, at: new Date(), version: packageVersion() };
  const write = async (path: string, text: string): Promise<void> => {
    await writeFile(path, text).catch((error: Error) => {
      throw unwritable(path, error);
    });
    terminal.note(`Wrote ${path}`);
  };
  if (html !== undefined) await write(html, (await import("../report/html.js")).htmlReport(results, runInfo));
  if (junit !== undefined)
    await write(junit, (await import("../report/junit.js")).junitReport(results, runInfo));
}
