import { existsSync } from "node:fs";
import { diagnose } from "../../doctor/diagnose.js";
import { saveLastVerified } from "../../doctor/trials/last-verified.js";
import { EXIT } from "../../model/errors.js";
import { formatCheck, formatVerdict, type Results } from "../../report/results.js";
import { baselineOf, saveBaseline } from "../../verify/baseline/file.js";
import { type Measurements, measurementsOf } from "../../verify/baseline/measurements.js";
import { checksForJson, type Check } from "../../verify/check.js";
import { verifyCluster } from "../../verify/index.js";
import { GPUS_UNTESTED } from "../../verify/nodes/checks.js";
import { testedCluster } from "../../verify/nodes/tested-cluster.js";
import { withContext, type Context } from "../context.js";
import type { HostsFlags, NodeFlags, ReportFlags, TestFlags } from "../flags.js";
import { stopOnInterrupt } from "../interrupt.js";
import { matricesFor, unwritable, writeReports } from "../reports.js";
import { testOptions } from "../test-options.js";

export async function runChecks(
  context: Context,
  flags: TestFlags,
): Promise<Results & { readonly measurements: Measurements }> {
  const { terminal } = context;
  const { soak } = flags;
  const options = await testOptions(context, flags);
  const whileRunning = (stop: () => void): (() => void) =>
    stopOnInterrupt(() => {
      terminal.note("The soak ends after this round. Press Ctrl-C again to end at once, with no verdict.");
      stop();
    });
  const result = await verifyCluster({
    ...options,
    soak: soak === undefined ? undefined : { seconds: soak, whileRunning },
    onCheck: (check) => terminal.show(formatCheck(check, terminal.colour)),
    onAccepted: (results, sessions) =>
      saveLastVerified(results, sessions).catch((error: Error) =>
        terminal.note(`The doctor will not be able to compare the nodes with this run: ${error.message}`),
      ),
  });
  const { ok, checks } = result;
  const findings = ok ? [] : diagnose(result);
  for (const text of matricesFor(terminal, result.evidence)) terminal.show(`\n${text}`);
  const count = (status: Check["status"]): number => checks.filter((check) => check.status === status).length;
  const tally = `${count("pass")} passed, ${count("warn")} with warnings, ${count("fail")} failed, ${count("skip")} skipped`;
  terminal.show(`\n${terminal.paint(ok ? "green" : "red", `${ok ? "Accepted" : "Not accepted"}: ${tally}`)}`);
  if (checks.some(({ id }) => id === "gpu.direct")) terminal.show(`${GPUS_UNTESTED}.`);
  if (!ok) terminal.show(`\n${formatVerdict(findings, terminal.paint)}`);
  const measurements = measurementsOf(testedCluster(result.cluster, result.evidence.nodes), result.evidence);
  return { ...result, checks: checksForJson(checks), findings, baseline: options.baseline, measurements };
}

/** The record of a run that was not accepted takes the place of no other. */
async function save(
  { cluster, terminal }: Context,
  path: string,
  ok: boolean,
  measurements: Measurements,
): Promise<void> {
  if (!ok && existsSync(path))
    return terminal.note(`Kept ${path} as it is, since this run was not accepted.`);
  await saveBaseline(path, baselineOf(cluster.name, ok, measurements)).catch((error: Error) => {
    throw unwritable(path, error);
  });
  terminal.note(`Wrote ${path}`);
}

export async function run(
  inventory: string | undefined,
  flags: NodeFlags & HostsFlags & ReportFlags & TestFlags,
): Promise<void> {
  await withContext(inventory, flags, async (context) => {
    const result = await runChecks(context, flags);
    await writeReports(context, "verify", result, flags);
    const { ok, checks, findings, measurements } = result;
    if (flags.save !== undefined) await save(context, flags.save, ok, measurements);
    context.terminal.finish({ ok, checks, findings, measurements }, ok ? EXIT.ok : EXIT.failed);
  });
}
