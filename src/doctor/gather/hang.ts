// A look at a job that hangs, before it is ended.

import { rowsOf } from "../../facts/fields.js";
import { groupBy } from "../../text/groups.js";
import { foldNames } from "../../text/ranges.js";
import { shellScript } from "../../text/shell.js";
import type { Workspace } from "../../verify/mpi/workspace.js";

const MOST_BACKTRACES = 2;
const MOST_LINES = 8;

/** Every job talks to these. */
const USUAL_PARTNERS = /^(sshd\S*|systemd\S*|dbus\S*|munged|slurm\w+|nscd|sssd\S*|rsyslogd|ibacm|sudo|bash) /;

/** One of a job's processes or, with `busy`, another that takes a CPU. */
export interface Wait {
  readonly node: string;
  readonly name: string;
  /** The percentage of a CPU. */
  readonly busy?: string;
  /** The kernel's letter, such as S for sleeping. */
  readonly state?: string;
  /** The kernel function in which it sleeps. */
  readonly channel?: string;
  /** Files and sockets, with the process outside the job that holds the other end. */
  readonly on: readonly { readonly target: string; readonly holder?: string; readonly isSocket?: boolean }[];
  /** The innermost function first. */
  readonly frames: readonly string[];
}

/** A root script. `marks` are those of `Workspace.findTagged`. */
export function hangScript(workspace: Workspace, marks: readonly string[] = []): string {
  const look = shellScript("src/doctor/gather/hang.sh", { most_backtraces: MOST_BACKTRACES });
  return `${workspace.findTagged(marks)}\n{\n${look}\n} 2>/dev/null`;
}

export function readWaits(node: string, output: string): Wait[] {
  const of = rowsOf(output);
  const own = (tag: string, pid: string | undefined): string[][] =>
    of(tag).filter(([first]) => first === pid);
  const processes = of("process").map(([pid, name = "", state, channel, file, fileHolder]): Wait => {
    const sockets = own("socket", pid).map(([, target = "", holder]) => ({
      target,
      holder: holder || undefined,
      isSocket: true,
    }));
    const files =
      file && !/^(socket|anon_inode):/.test(file) ? [{ target: file, holder: fileHolder || undefined }] : [];
    const on = [...files, ...sockets].filter(({ holder = "" }) => !USUAL_PARTNERS.test(holder));
    return { node, name, state, channel, on, frames: own("frame", pid).map(([, frame = ""]) => frame) };
  });
  return [...processes, ...of("busy").map(([name = "", busy]) => ({ node, name, busy, on: [], frames: [] }))];
}

function describe({ name, busy, state, channel, on, frames }: Wait): string {
  if (busy) return `${name} is not part of the job, and takes ${busy} % of a CPU`;
  const where = channel && channel !== "0" ? ` in ${channel}` : "";
  const doing =
    { R: "is running", T: "is stopped", t: "is held by a debugger", D: `is stuck in the kernel${where}` }[
      state ?? ""
    ] ?? `waits${where}`;
  const targets = on.map(({ target, holder }) => `, on ${target}${holder ? `, which ${holder} holds` : ""}`);
  return `${name} ${doing}${targets.join("")}${frames.length > 0 ? `; backtrace: ${frames.join(" < ")}` : ""}`;
}

/** Lines of evidence, the most telling first. Processes that do the same share a line. */
export function describeWaits(waits: readonly Wait[]): string[] {
  const interest = ({ busy, state, on, frames }: Wait): number =>
    4 * Number(on.some(({ holder }) => holder)) +
    2 * Number(Boolean(busy) || state !== "S") +
    Number(on.length + frames.length > 0);
  return groupBy(
    waits.toSorted((a, b) => interest(b) - interest(a)),
    describe,
  )
    .slice(0, MOST_LINES)
    .map((alike) => `${foldNames([...new Set(alike.map(({ node }) => node))])}: ${describe(alike[0])}`);
}

/** A process outside the job on which one of the job's sleeps: in a call on its file, or with a connection to an unusual port. */
export function outsiderAmong(
  waits: readonly Wait[],
  isUnusual: (node: string, port: number) => boolean = () => false,
): { node: string; cause: string; fix: string } | undefined {
  return waits
    .filter(({ state }) => state !== "R")
    .flatMap(({ node, name, on }) =>
      on
        .filter(
          ({ target, holder, isSocket }) =>
            holder && (!isSocket || isUnusual(node, Number(target.split(":").at(-1)))),
        )
        .map(({ target, holder }) => ({
          node,
          cause: `${name} waits on ${target}, which ${holder} holds`,
          fix: `Stop ${holder}, or move it away from ${target}.`,
        })),
    )[0];
}
