import { examineCluster } from "../../doctor/index.js";
import { loadLastVerified } from "../../doctor/trials/last-verified.js";
import { EXIT, type ProvisionError, UsageError } from "../../model/errors.js";
import { formatUserJob, formatFinding } from "../../report/results.js";
import { foldNames } from "../../text/ranges.js";

import { checksForJson } from "../../verify/check.js";
import { withContext } from "../context.js";
import type { HostsFlags, NodeFlags, ReportFlags, TestFlags } from "../flags.js";
import { matricesFor, writeReports } from "../reports.js";
import { testOptions } from "../test-options.js";

export interface DoctorFlags extends NodeFlags, HostsFlags, ReportFlags, TestFlags {
  readonly run?: string;
  readonly from?: string;
  readonly timeout: number;
}

export async function run(inventory: string | undefined, flags: DoctorFlags): Promise<void> {
  await withContext(inventory, flags, async (context) => {
    const { cluster, targets, terminal } = context;
    const { run: command, from, timeout: seconds } = flags;
    if (from !== undefined && !targets.some(({ name }) => name === from)) {
      throw new UsageError(
        `--from names ${from}, which is not among the nodes to examine`,
        "Name a node of the inventory.",
      );
    }
    const { paint } = terminal;
    const lastVerified = await loadLastVerified(cluster).catch(
      (error: ProvisionError) => void terminal.note(`${error.message}. ${error.fix}`),
    );
    const options = await testOptions(context, flags);
    const { baseline } = options;
    const diagnosis = await examineCluster({
      ...options,
      lastVerified,
      onJob: (job) => terminal.show(`${formatUserJob(job, paint)}\n`),
      onFinding: ({ nodes, cause }) => terminal.note(`Found on ${foldNames(nodes)}: ${cause}`),
      run: command === undefined ? undefined : { command, seconds, from },

      onCheck: ({ id, status, nodes }) =>
        status === "fail" && terminal.note(`${id} fails on ${foldNames(nodes)}`),
    });
    const { ok, findings, checks, job } = diagnosis;
    const evidence = {
      ...diagnosis.evidence,
      links: [...diagnosis.evidence.links, ...diagnosis.examination.reversed],
    };
    const faults = findings.filter(({ severity }) => severity === "error").length;
    const proven = checks.some(({ id, status }) => id === "mpi.transport" && status === "pass")
      ? "MPI runs over RDMA"
      : job?.transport === "rdma"
        ? "your job runs over RDMA"
        : "RDMA works; MPI was not tested";
    const verdict = ok
      ? paint("green", `No fault found: ${proven}.`)
      : paint("red", `${faults} fault${faults === 1 ? "" : "s"} found.`);
    terminal.show(
      [...findings.map((one) => formatFinding(one, paint)), ...matricesFor(terminal, evidence), verdict].join(
        "\n\n",
      ),
    );
    await writeReports({ cluster, terminal }, "doctor", { ...diagnosis, evidence, baseline }, flags);
    terminal.finish({ ok, findings, job, checks: checksForJson(checks) }, ok ? EXIT.ok : EXIT.failed);
  });
}
