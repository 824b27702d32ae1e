import { chmod, mkdir, readdir, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { plan } from "../../engine/apply.js";
import { EXIT, reasonOf, UsageError } from "../../model/errors.js";
import type { RunReport } from "../../model/run-report.js";
import type { WholeFile } from "../../resources/kinds.js";
import { withContext } from "../context.js";
import type { NodeFlags, PlaybookFlags } from "../flags.js";
import { workFor } from "../work.js";

export interface PlanFlags extends NodeFlags, PlaybookFlags {
  readonly export?: string;
  readonly diff: boolean;
}

export async function run(inventory: string | undefined, flags: PlanFlags): Promise<void> {
  if (flags.export !== undefined) await assertEmptyFolder(flags.export);
  await withContext(inventory, flags, async (context) => {
    const { terminal } = context;
    const work = await workFor(context, flags);
    const result = await plan(work.playbooks, work);
    const report = flags.diff ? result.report : withoutDiffs(result.report);
    terminal.showRun(report, true, work.cluster);
    if (flags.export !== undefined) {
      await exportFiles(flags.export, result.files());
      terminal.note(`Wrote each node's files under ${flags.export}, without what is known only after apply.`);
    }
    terminal.finishRun(report, !report.ok ? EXIT.failed : report.changed > 0 ? EXIT.changes : EXIT.ok);
  });
}

function withoutDiffs(report: RunReport): RunReport {
  const nodes = report.nodes.map((node) => ({
    ...node,
    changes: node.changes.map((change) => ({ ...change, diff: undefined })),
  }));
  return { ...report, nodes };
}

/** Files of an earlier export would pass for part of this one. */
export async function assertEmptyFolder(folder: string): Promise<void> {
  const entries = await readdir(resolve(folder)).catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT") return [];
    throw new UsageError(`--export cannot use ${folder}: ${reasonOf(error)}`, "Name a new or empty folder.");
  });
  if (entries.length > 0)
    throw new UsageError(`--export needs an empty folder, and ${folder || "."} has files`, "Name a new one.");
}

/** Writes each node's files under `folder/<node>/`, laid out as on the node. */
export async function exportFiles(
  folder: string,
  nodes: ReadonlyMap<string, readonly WholeFile[]>,
): Promise<void> {
  for (const [node, files] of nodes) {
    for (const { path, bytes, mode } of files) {
      // Parts of a path may come from the node, and must not lead out of the folder.
      const target = join(folder, node, resolve("/", path));
      try {
        await mkdir(dirname(target), { recursive: true });
        await writeFile(target, bytes, "latin1");
        await chmod(target, mode & 0o777);
      } catch (error) {
        throw new UsageError(
          `--export cannot write ${target}: ${reasonOf(error)}`,
          "Name a folder that you may write to, on a disk with room.",
        );
      }
    }
  }
}
