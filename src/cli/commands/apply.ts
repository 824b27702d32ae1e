import { apply } from "../../engine/apply.js";
import { EXIT } from "../../model/errors.js";
import { rememberInventory, withContext, writeOptions } from "../context.js";
import type { RolloutFlags, TestFlags } from "../flags.js";
import { playbooksFor } from "../selection.js";

export interface ApplyFlags extends RolloutFlags, TestFlags {
  readonly only?: string;
  readonly verify: boolean;
}

export async function run(inventory: string | undefined, flags: ApplyFlags): Promise<void> {
  await withContext(inventory, flags, async (context) => {
    const { terminal, inventoryPath } = context;
    const playbooks = await playbooksFor(context.cluster, flags.only);
    if (inventoryPath !== undefined)
      await rememberInventory(inventoryPath).catch((error: Error) =>
        terminal.note(`Later commands will need the inventory's path: ${error.message}`),
      );
    const report = await apply(playbooks, await writeOptions(context, flags));
    terminal.showRun(report, false);
    if (!report.ok || !flags.verify) {
      if (flags.verify) terminal.note("The acceptance tests did not run, since not every node is in order.");
      return terminal.finish(report, report.ok ? EXIT.ok : EXIT.failed);
    }
    terminal.show("");
    const { runChecks } = await import("./verify.js");
    const { ok, checks, findings } = await runChecks(context, flags);
    terminal.finish({ ...report, ok, checks, findings }, ok ? EXIT.ok : EXIT.failed);
  });
}
