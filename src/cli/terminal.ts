import type { Cluster } from "../model/cluster.js";
import { ProvisionError } from "../model/errors.js";
import type { RunReport } from "../model/run-report.js";
import { liveProgress, plainProgress, type ProgressView } from "../report/progress.js";
import { formatRun } from "../report/run.js";
import { withSharedDiffs } from "../report/shared-diffs.js";
import { indent, type Paint, painter } from "../report/style.js";
import { printable } from "../text/printable.js";
import type { OutputFlags } from "./flags.js";
import { hasColour, printJson } from "./output.js";

const DIFF_LINES = 30;

/** Everything that a command says and asks. Results go to standard output, the rest to standard error. */
export class Terminal {
  readonly progress: ProgressView;
  readonly colour: boolean;
  readonly paint: Paint;
  private readonly canAsk = Boolean(process.stdin.isTTY && process.stderr.isTTY);

  constructor(private readonly flags: OutputFlags) {
    const live = process.stderr.isTTY && process.stderr.columns > 0 && !flags.verbose;
    this.progress = live ? liveProgress(process.stderr) : plainProgress(process.stderr);
    this.colour = hasColour(process.stdout);
    this.paint = painter(this.colour);
  }

  note(text: string): void {
    this.progress.clear();
    process.stderr.write(`${printable(text)}\n`);
  }

  /** Text for people, which `--json` leaves out. */
  show(text: string): void {
    this.progress.clear();
    if (!this.flags.json) process.stdout.write(`${text}\n`);
  }

  /** With the `cluster`, nodes that differ only in their own addresses are shown together. */
  showRun(report: RunReport, withDiffs: boolean, cluster?: Cluster): void {
    const diffLines = this.flags.verbose ? Infinity : withDiffs ? DIFF_LINES : 0;
    this.show(formatRun(report, { paint: this.paint, diffLines, cluster }));
  }

  finish<Document extends { readonly ok: boolean }>(document: Document, exitStatus: number): void {
    this.progress.clear();
    if (this.flags.json) printJson(document);
    process.exitCode = exitStatus;
  }

  /** The same for a plan, an apply or a rollback. `more` are further fields. */
  finishRun(report: RunReport, exitStatus: number, more: object = {}): void {
    this.finish({ ...(this.flags.sharedDiffs ? withSharedDiffs(report) : report), ...more }, exitStatus);
  }

  logCommand(node: string, label: string, script: string): void {
    if (this.flags.verbose) this.note(`${node}$ # ${label}\n${indent(script, 4)}`);
  }

  async askSecret(message: string): Promise<string> {
    if (!this.canAsk) {
      throw new ProvisionError(
        `there is no terminal to ask for this: ${message}`,
        "Run provision in a terminal, or set up passwordless sudo and load your key into ssh-agent.",
      );
    }
    const { default: password } = await import("@inquirer/password");
    return this.ask(() => password({ message: printable(message) }, { output: process.stderr }));
  }

  /** Shows the disruptive part of a plan, and throws unless the user agrees to it. */
  async approve(plan: RunReport, yes: boolean): Promise<void> {
    const nodes = plan.nodes
      .map((node) => ({ ...node, changes: node.changes.filter(({ disruptions }) => disruptions.length > 0) }))
      .filter(({ changes, status }) => changes.length > 0 && status === "pending");
    const text = formatRun({ ...plan, nodes }, { paint: painter(hasColour(process.stderr)), diffLines: 0 });
    this.progress.clear();
    process.stderr.write(`These changes are disruptive:\n\n${text}\n\n`);
    if (yes) return;
    if (!this.canAsk) {
      throw new ProvisionError(
        "nothing was changed: the plan is disruptive, and there is no terminal to ask for a yes",
        "Read the plan, then run the command again with --yes.",
      );
    }
    const { default: confirm } = await import("@inquirer/confirm");
    if (await this.ask(() => confirm({ message: "Go ahead?", default: false }, { output: process.stderr })))
      return;
    throw new ProvisionError("nothing was changed: the disruption was declined");
  }

  private async ask<Answer>(prompt: () => Promise<Answer>): Promise<Answer> {
    try {
      return await this.progress.pause(prompt);
    } catch (error) {
      // A prompt reads Ctrl-C as a key.
      if ((error as Error).name === "ExitPromptError") process.emit("SIGINT");
      throw error;
    }
  }
}
