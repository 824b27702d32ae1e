import { PLAYBOOKS } from "../../../playbooks/index.js";
import { previewRollback, rollback } from "../../engine/rollback.js";
import { EXIT } from "../../model/errors.js";
import { printable } from "../../text/printable.js";
import { withContext, writeOptions } from "../context.js";
import type { RolloutFlags } from "../flags.js";

export interface RollbackFlags extends RolloutFlags {
  readonly force?: boolean;
  readonly dryRun?: boolean;
}

export async function run(inventory: string | undefined, flags: RollbackFlags): Promise<void> {
  await withContext(inventory, flags, async (context) => {
    const { terminal } = context;
    const { force = false, dryRun = false } = flags;
    const report = dryRun
      ? await previewRollback(context, { force, playbooks: PLAYBOOKS })
      : await rollback(await writeOptions(context, flags), force, PLAYBOOKS);
    const { undone, ok, changed } = report;
    const heading = undone
      ? printable(`${dryRun ? "A rollback would undo" : "Undoing"} the apply of ${undone.at} by ${undone.by}`)
      : ok
        ? "No node has an apply to undo."
        : "Nothing was undone.";
    terminal.show(`${terminal.paint("bold", heading)}\n`);
    terminal.showRun(report, dryRun, context.cluster);
    terminal.finishRun(report, !ok ? EXIT.failed : dryRun && changed > 0 ? EXIT.changes : EXIT.ok);
  });
}
