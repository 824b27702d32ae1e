import { ProvisionError } from "../model/errors.js";
import type { Effect } from "../model/step.js";
import { disruptionsOf, isCovered } from "./disruption.js";
import { runGuarded } from "./guard.js";
import { withOwed, type Journal, type RunRecord } from "./journal.js";
import type { NodeRun } from "./node-run.js";
import { effectsOf } from "./plan.js";
import { isController, reboot } from "./reboot.js";
import { describeChange, describeOwed } from "./run-report.js";
import type { WriteOptions } from "./run-options.js";
import { reactionsOf, revertsOf, scriptsOf, sequenceOf, type Move, type Pass } from "./sequence.js";
import { runStep } from "./steps.js";
import { inGroups, writeTogether } from "./write-together.js";

/** What apply and rollback each add to the journal around a pass. */
export interface Bookkeeping {
  readonly before: Journal;
  readonly record?: RunRecord;
  after(journal: Journal): Journal;
}

/** Writes the journal, makes the changes, runs their reactions, and reboots if any of them asks. */
export async function runPass(
  run: NodeRun,
  options: WriteOptions,
  pass: Pass,
  books: Bookkeeping,
): Promise<void> {
  const effects = effectsOf(pass);
  assertApproved(run, effects);
  // A warning about a change is gone from the next plan, and the final report must still have it.
  for (const { playbook, stage, message } of run.plan.warnings) {
    if (pass.changes.some((one) => one.playbook === playbook && one.stage === stage))
      run.warnings.add(message);
  }
  const moves = sequenceOf(pass);
  const owing = withOwed(books.before, pass.changes.flatMap(reactionsOf));
  await run.writeJournal(effects.length > 0 ? { ...owing, unchecked: true } : owing, books.record);

  const cutsConnection = (some: readonly Effect[]): boolean =>
    disruptionsOf(some, run.usage).some(({ kind }) => kind === "ssh-link");
  const report = ({ source }: Move): void => {
    const isChange = "difference" in source;
    if (!isChange && !pass.owed.includes(source)) return;
    run.done.push(isChange ? describeChange(source, run.usage) : describeOwed(source, run.usage));
  };
  const awaitsReboot = (move: Move): boolean => move.effects.some(({ kind }) => kind === "reboot");

  if (cutsConnection(effects.filter(({ kind }) => kind === "link"))) {
    run.say("changing the network under our own connection");
    for (const step of moves.flatMap(({ steps }) => steps).filter((step) => "upload" in step)) {
      await runStep(run, options, step, { label: "upload", cutsConnection: false });
    }
    await runGuarded(run, options, { scripts: scriptsOf(moves), reverts: revertsOf(pass) });
    moves.filter((move) => !awaitsReboot(move)).forEach(report);
  } else {
    for (const group of inGroups(moves)) {
      if (await writeTogether(run, group)) {
        group.forEach(report);
        continue;
      }
      for (const move of group) {
        run.say(move.label);
        const context = { label: move.label, cutsConnection: cutsConnection(move.effects) };
        for (const step of move.steps) await runStep(run, options, step, context);
        if (!awaitsReboot(move)) report(move);
      }
    }
  }

  const paid = new Set(moves.flatMap(({ source }) => ("reaction" in source ? [source.reaction.id] : [])));
  const settled = { ...run.journal, owed: run.journal.owed.filter(({ reaction }) => !paid.has(reaction.id)) };
  await run.writeJournal(books.after(settled));

  const rebooting = moves.filter(awaitsReboot);
  if (rebooting.length === 0) return;
  if (isController(run, options)) {
    // What they did before the reboot is done.
    rebooting.filter(({ steps }) => steps.length > 0).forEach(report);
    throw new ProvisionError(
      `a reboot is left to do, for: ${rebooting.map(({ label }) => label).join("; ")}. provision runs on this node, and never reboots itself`,
      "Reboot it yourself, then run apply again.",
    );
  }
  await reboot(run, options);
  rebooting.forEach(report);
}

function assertApproved(run: NodeRun, effects: readonly Effect[]): void {
  const beyond = effects.filter((effect) => !isCovered(effect, run.permitted));
  if (beyond.length === 0) return;
  const summaries = disruptionsOf(beyond, run.usage).map(({ summary }) => summary);
  throw new ProvisionError(
    `stopped before a change that ${summaries.join(" and ")}, which the approved plan did not show`,
    "Run apply again: its plan will show this, and ask.",
  );
}
