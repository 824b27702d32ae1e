import { isDeepStrictEqual } from "node:util";
import { CommandError, DeadlineError, ProvisionError } from "../../model/errors.js";
import type { Action, Effect } from "../../model/resource.js";
import { differenceOf } from "../../resources/kinds.js";
import { plainWriteOf, replaceScript, WriteStep } from "../../resources/write-files.js";
import type { PendingHandler } from "../journal/format.js";
import { afterWork, beforeWork, type JournalEntries } from "../journal/record.js";
import type { NodeRun } from "../node.js";
import { type Change, effectsOfWork, handlersOf, type NodePlan, type Work } from "../plan/compare.js";
import { disruptionsOf, isCovered } from "../plan/disruption.js";
import { observe } from "../plan/read.js";
import { describeChange, describePending, dropFlags, TRY_AGAIN } from "../report.js";
import type { WriteRun } from "../run.js";
import { upload } from "./artifacts.js";
import { changeNetworkOrRevert, reboot, runScript, STEP_SECONDS } from "./steps.js";

/** The steps of a change or of a handler. */
type Scheduled = Required<Omit<Action, "check" | "edited">> & { readonly source: Change | PendingHandler };

export type Recorder = (changes: readonly Change[]) => JournalEntries;

/** Writes the journal, makes the changes, runs their handlers, and reboots if any of them asks. */
export async function execute(
  run: WriteRun,
  target: NodeRun,
  work: Work & Pick<NodePlan, "warnings">,
  recorder?: Recorder,
): Promise<void> {
  const effects = effectsOfWork(work);
  assertPermitted(target, effects);
  // A warning about a change is gone from the next plan, and the final report must still have it.
  for (const { playbook, stage, message } of work.warnings) {
    if (work.changes.some((one) => one.playbook === playbook && one.stage === stage)) target.warn(message);
  }
  const actions = schedule(work);
  const report = ({ source }: Scheduled): void => {
    if ("difference" in source) target.markDone(describeChange(source, target.usage));
    else if (work.pendingHandlers.includes(source)) target.markDone(describePending(source, target.usage));
  };
  const reportUnlessRebooting = (action: Scheduled): void => {
    if (!awaitsReboot(action)) report(action);
  };

  const untouched = { journal: target.journal };
  const working = { fabrics: target.usage.workingFabrics, mounts: target.usage.rdmaMounts };
  const writeDown = (made: readonly Change[], begun = made): Promise<void> =>
    run.sending(() => {
      const { journal, record }: JournalEntries = recorder?.(made) ?? untouched;
      return target.writeJournal(beforeWork(journal, { ...work, changes: begun }, working), record);
    });

  await writeDown(work.changes);
  const linkEffects = effects.filter(({ kind }) => kind === "link");
  if (cutsConnection(target, linkEffects)) {
    target.say("changing the network under our own connection");
    for (const step of actions.flatMap(({ steps }) => steps))
      if ("upload" in step) await upload(run, target, step);
    await changeNetworkOrRevert(run, target, scriptsOf(actions), revertsOf(work));
    actions.forEach(reportUnlessRebooting);
  } else {
    for (const group of groupWrites(actions)) {
      const written = await run.sending(() => writeTogether(target, group));
      for (const action of group) {
        try {
          const isWrite = action.steps.some((step) => step instanceof WriteStep);
          const make = (): Promise<void> => runAction(run, target, action);
          if (!written) await (isWrite ? run.sending(make) : make());
        } catch (error) {
          if (!(error instanceof CommandError || error instanceof DeadlineError)) throw error;
          // If this fails too, the journal only claims more than was made, which a rollback finds out.
          await madeDespite(run, target, actions, action)
            .then(({ made, begun }) => writeDown(made, begun))
            .catch(() => undefined);
          throw withWayOut(error, action, run.undoing !== undefined);
        }
        reportUnlessRebooting(action);
      }
    }
  }
  const finished = afterWork(target.journal, work);
  if (!isDeepStrictEqual(finished, target.journal)) await target.writeJournal(finished);

  const rebooting = actions.filter(awaitsReboot);
  if (rebooting.length === 0) return;
  if (run.isController(target)) {
    // What they did before the reboot is done.
    rebooting.filter(({ steps }) => steps.length > 0).forEach(report);
    throw new ProvisionError(
      `a reboot is left to do, for: ${rebooting.map(({ summary }) => summary).join("; ")}. provision runs on this node, and never reboots itself`,
      "Reboot it yourself, then run apply again.",
    );
  }
  await reboot(run, target);
  rebooting.forEach(report);
}

function assertPermitted({ permitted, usage }: NodeRun, effects: readonly Effect[]): void {
  const beyond = effects.filter((effect) => !isCovered(effect, permitted));
  if (beyond.length === 0) return;
  const summaries = disruptionsOf(beyond, usage).map(({ summary }) => summary);
  throw new ProvisionError(
    `stopped before a change that ${summaries.join(" and ")}, which the approved plan did not show`,
    "Run apply again: its plan will show this, and ask.",
  );
}

/** What was made before an action failed, and what was at least begun, so that its handlers stay pending. */
async function madeDespite(
  run: WriteRun,
  target: NodeRun,
  actions: readonly Scheduled[],
  failed: Scheduled,
): Promise<{ made: Change[]; begun: Change[] }> {
  const changesOf = (some: readonly Scheduled[]): Change[] =>
    some.flatMap(({ source }) => ("difference" in source ? [source] : []));
  const at = actions.indexOf(failed);
  const finished = changesOf(actions.slice(0, at));
  // Files are written together, and each wholly or not at all. Any other change may be half made.
  const files = changesOf(actions.slice(at)).filter(({ resource }) => "path" in resource);
  const cut = changesOf([failed]).filter((change) => !files.includes(change));
  const resources = [
    ...files.map(({ difference }) => difference.applied),
    ...cut.flatMap(({ difference }) => difference.earlier ?? []),
  ];
  const observed = await observe(target.session, resources, run.files);
  const written = files.filter(({ difference }) => !differenceOf(difference.applied, observed));
  const halfMade = cut.filter(({ difference: { earlier } }) => earlier && differenceOf(earlier, observed));
  return { made: [...finished, ...written, ...halfMade], begun: [...finished, ...written, ...cut] };
}

/** A handler, a removal or an undo comes from the journal, so no edit of the inventory gets past it. */
function withWayOut(
  error: CommandError | DeadlineError,
  { source }: Scheduled,
  undoing: boolean,
): ProvisionError {
  const id =
    "reaction" in source ? source.reaction.id : undoing || source.removal ? source.resource.id : undefined;
  if (id !== undefined) error.fix = `${error.fix ?? TRY_AGAIN} To give this step up, add ${dropFlags([id])}.`;
  return error;
}

function cutsConnection({ usage }: NodeRun, effects: readonly Effect[]): boolean {
  return disruptionsOf(effects, usage).some(({ kind }) => kind === "ssh-link");
}

function awaitsReboot({ effects }: Scheduled): boolean {
  return effects.some(({ kind }) => kind === "reboot");
}

async function runAction(
  run: WriteRun,
  target: NodeRun,
  { summary, steps, effects }: Scheduled,
): Promise<void> {
  target.say(summary);
  const context = { label: summary, cutsConnection: cutsConnection(target, effects) };
  for (const step of steps)
    await ("upload" in step ? upload(run, target, step) : runScript(run, target, step, context));
}

/**
 * Puts each handler, once, after the changes that ask for it: at the end, or before a service is switched.
 * A unit that starts in this stage therefore starts with its new configuration, and is not restarted as well.
 */
export function schedule({ changes, pendingHandlers }: Work): Scheduled[] {
  const actions: Scheduled[] = [];
  const due = new Map(pendingHandlers.map((one) => [one.reaction.id, one]));
  const flushHandlers = (): void => {
    const earlyFirst = [...due.values()].toSorted(
      (a, b) => Number(!a.reaction.early) - Number(!b.reaction.early),
    );
    for (const source of earlyFirst) {
      const { summary, effects = [] } = source.reaction;
      actions.push({ summary, steps: [source.reaction], effects, source });
    }
    due.clear();
  };
  for (const change of changes) {
    if (change.resource.kind === "service") flushHandlers();
    const { summary, steps, effects } = change.difference;
    actions.push({ summary, steps, effects, source: change });
    for (const one of handlersOf(change)) if (!due.has(one.reaction.id)) due.set(one.reaction.id, one);
  }
  flushHandlers();
  return actions;
}

/** Undoes the work without the controller: the changes backwards, then their handlers again. */
export function revertsOf({ changes }: Work): string[] {
  const backwards = changes.toReversed().map((change) => {
    const steps = change.difference.revert ? [{ script: change.difference.revert }] : [];
    return { ...change, difference: { ...change.difference, steps } };
  });
  return scriptsOf(schedule({ changes: backwards, pendingHandlers: [] }));
}

function scriptsOf(actions: readonly Scheduled[]): string[] {
  return actions.flatMap(({ steps }) => steps.flatMap((step) => ("script" in step ? [step.script] : [])));
}

function plainWrite({ steps: [step, ...more], effects }: Scheduled): ReturnType<typeof plainWriteOf> {
  return more.length + effects.length > 0 ? undefined : plainWriteOf(step);
}

/** The actions in their order, with neighbours that only write a file of the same owner put together. */
function groupWrites(actions: readonly Scheduled[]): Scheduled[][] {
  const groups: Scheduled[][] = [];
  let last: ReturnType<typeof plainWrite>;
  for (const action of actions) {
    const write = plainWrite(action);
    if (write && last && write.as === last.as) groups.at(-1)?.push(action);
    else groups.push([action]);
    last = write;
  }
  return groups;
}

/** Writes a group's files in one round trip. If that fails they are to be written one by one, which names the culprit. */
async function writeTogether(target: NodeRun, group: readonly Scheduled[]): Promise<boolean> {
  if (group.length < 2) return false;
  const label = `writing ${group.length} files`;
  target.say(label);
  const script = replaceScript(group.flatMap((action) => plainWrite(action) ?? []));
  return (await target.session.run(script, { label, seconds: STEP_SECONDS })).status === 0;
}
