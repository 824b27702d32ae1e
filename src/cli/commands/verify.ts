import { diagnose } from "../../doctor/diagnose.js";
import { saveLastVerified } from "../../doctor/trials/last-verified.js";
import { EXIT } from "../../model/errors.js";
import { formatCheck, formatVerdict, type Results } from "../../report/results.js";
import { checksForJson, type Check } from "../../verify/check.js";
import { verifyCluster } from "../../verify/index.js";
import { withContext, type Context } from "../context.js";
import type { HostsFlags, NodeFlags, ReportFlags, SweepFlags } from "../flags.js";
import { matricesFor, writeReports } from "../reports.js";

export async function runChecks(
  { cluster, targets, connector, terminal }: Context,
  { allPairs }: SweepFlags,
): Promise<Results> {
  const result = await verifyCluster({
    cluster,
    nodes: targets,
    connector,
    allPairs,
    onProgress: (text) => terminal.progress.activity("", text),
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
  if (!ok) terminal.show(`\n${formatVerdict(findings, terminal.paint)}`);
  return { ...result, checks: checksForJson(checks), findings };
}

export async function run(
  inventory: string | undefined,
  flags: NodeFlags & HostsFlags & ReportFlags & SweepFlags,
): Promise<void> {
  await withContext(inventory, flags, async (context) => {
    const result = await runChecks(context, flags);
    await writeReports(context, "verify", result, flags);
    const { ok, checks, findings } = result;
    context.terminal.finish({ ok, checks, findings }, ok ? EXIT.ok : EXIT.failed);
  });
}
