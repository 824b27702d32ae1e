import { apply } from "../../engine/apply.js";
import { EXIT } from "../../model/errors.js";
import { rememberInventory, withContext, writeOptions } from "../context.js";
import type { PlaybookFlags, RolloutFlags, TestFlags } from "../flags.js";
import { workFor } from "../work.js";

export interface ApplyFlags extends RolloutFlags, TestFlags, PlaybookFlags {
  readonly verify: boolean;
}

export async function run(inventory: string | undefined, flags: ApplyFlags): Promise<void> {
  await withContext(inventory, flags, async (context) => {
    const { terminal, inventoryPath } = context;
    const work = await workFor(context, flags);
    const verifies = flags.verify && flags.image === undefined;
    if (inventoryPath !== undefined)
      await rememberInventory(inventoryPath).catch((error: Error) =>
        terminal.note(`Later commands will need the inventory's path: ${error.message}`),
      );
    const report = await apply(work.playbooks, await writeOptions(work, flags));
    terminal.showRun(report, false);
    if (!report.ok || !verifies) {
      if (verifies) terminal.note("The acceptance tests did not run, since not every node is in order.");
      return terminal.finishRun(report, report.ok ? EXIT.ok : EXIT.failed);
    }
    terminal.show("");
    const { runChecks } = await import("./verify.js");
    const { ok, checks, findings } = await runChecks(context, flags);
    terminal.finishRun(report, ok ? EXIT.ok : EXIT.failed, { ok, checks, findings });
  });
}
