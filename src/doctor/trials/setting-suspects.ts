// The words and the correction for each kind of difference.

import type { Difference } from "./compare.js";
import { ABSENT } from "./conditions.js";
import { type Correction, SCRATCH_FOLDERS } from "./corrections.js";
import { contentDrafts, isText, modeDrafts } from "./file-suspects.js";
import { isHarmlessVariable, shownLine } from "./secrets.js";
import type { Comparison, Draft } from "./suspect.js";

const LIMIT = /^(AS|CPU|DATA|FSIZE|LOCKS|MEMLOCK|MSGQUEUE|NOFILE|NPROC|SIGPENDING|STACK) (\d+|unlimited)$/;

/** The kernel keeps these for each IPC namespace, so a trial can have its own. */
const IPC_SETTING = /^\/proc\/sys\/kernel\/(shm(all|max|mni)|msg(max|mnb|mni)|sem) [\d ]+$/;

export function draftsOf(difference: Difference, comparison: Comparison): Draft[] {
  const { kind, name, value, expected } = difference;
  const plain = (
    subject: string,
    fix: string,
    correction?: Correction,
    tried = `${subject} put right`,
  ): Draft[] => [
    {
      cause: `${subject} is ${value || "absent"}`,
      expected: expected || "none",
      text: `${name} ${value}`,
      tried,
      fix,
      correction,
    },
  ];
  switch (kind) {
    case "content":
      return contentDrafts(difference, comparison);
    case "mode":
      return modeDrafts(difference, comparison);
    case "variable":
      return [variableDraft(difference, comparison)];
    case "limit":
      return [limitDraft(difference)];
    case "library": {
      // One that only this node loads came with another, which is the suspect.
      if (value === ABSENT || expected === ABSENT) return [];
      const fix = `Take what selects ${value} out of LD_LIBRARY_PATH or /etc/ld.so.conf.d, or install ${expected}.`;
      return plain(`the library ${name}`, fix, { kind, path: expected }, `${expected} loaded in its place`);
    }
    case "program":
      return plain(`the program ${name}`, `Make PATH lead to ${expected || `no ${name}`}.`);
    case "cgroup": {
      // A trial leaves the cgroup as a whole, so it cannot tell its settings apart.
      const all = comparison.differences.filter((one) => one.kind === kind);
      if (difference !== all[0]) return [];
      const each = (words: (one: Difference) => string, joint: string): string => all.map(words).join(joint);
      return [
        {
          cause: `the cgroup setting ${each((one) => `${one.name} is ${one.value || "absent"}`, ", or ")}`,
          expected: each((one) => one.expected || "none", " and "),
          text: each((one) => one.name, " "),
          tried: "the process in another cgroup",
          fix: `Set ${each((one) => `${one.name} back to ${one.expected || "nothing"}`, ", and ")}. systemctl cat shows the file that sets it.`,
          correction: { kind },
        },
      ];
    }
    case "mount":
      return plain(
        `the mount ${name}`,
        `Mount ${name} as on the nodes that work, and correct its line in /etc/fstab.`,
        mountCorrection(difference),
      );
    case "sysctl": {
      const setting = name.startsWith("/proc/sys/")
        ? name.slice("/proc/sys/".length).replaceAll("/", ".")
        : name;
      if (value === ABSENT || expected === ABSENT) return [];
      const origin = originOf(setting, comparison);
      const isOfIpc = IPC_SETTING.test(`${name} ${expected}`);
      return plain(
        `the kernel setting ${setting}`,
        `Set ${setting} to ${expected}, also in ${origin?.place ?? "/etc/sysctl.d or /etc/modprobe.d"}.`,
        isOfIpc ? { kind: "ipc-setting", path: name, value: expected, seen: value } : undefined,
        `${setting} at ${expected}`,
      );
    }
    case "interface":
    case "identity":
    case "machine":
    case "login":
      // An interface that only some nodes have shows by its routes.
      if (kind !== "identity" && (value === ABSENT || expected === ABSENT)) return [];
      return plain(name, `Set ${name} back to ${expected || "none"}.`);
    case "module":
      return plain(`the kernel module ${name}`, value ? `Unload ${name}.` : `Load ${name}.`);
    case "route":
    case "filter":
      return plain(`the ${kind} "${name}"`, `${value ? "Remove" : "Add"} that ${kind}.`);
    case "listener":
      if (value === ABSENT) return plain(name, "Start that service.");
      return plain(name, "Stop that service, or move it to another port.").map((draft) => ({
        ...draft,
        port: Number(name.split(" ").at(-1)),
      }));
    case "process":
      return plain(`the process ${name}`, `${expected ? "Start" : "Stop"} ${name}.`);
  }
}

/** A read-only mount stays so: through a writable one, the trial could change the node. */
function mountCorrection({ name: point, value, expected }: Difference): Correction | undefined {
  const added = value
    .split(" ")
    .slice(1)
    .filter((option) => !expected.split(" ").includes(option));
  const flags = added.flatMap((option) => /^no(exec|dev)$/.exec(option)?.[1] ?? []);
  if (flags.length > 0) return { kind: "mount-flags", point, flags };
  return SCRATCH_FOLDERS.includes(point) && added.length > 0 ? { kind: "fresh-mount", point } : undefined;
}

export function limitDraft({
  name,
  value,
  expected,
}: Pick<Difference, "name" | "value" | "expected">): Draft {
  const item = name.toLowerCase();
  return {
    cause: `the job user's limit ${item} is ${value}`,
    expected,
    text: `limit ${item} RLIMIT_${name}`,
    tried: `the limit ${item} at ${expected}`,
    fix: `Raise ${item} in /etc/security/limits.d or the user's start-up files, or Limit${name} in the unit of sshd or slurmd.`,
    // The job user's shell has reported these words, and root gives them to prlimit.
    correction: LIMIT.test(`${name} ${expected}`) ? { kind: "limit", name, value: expected } : undefined,
  };
}

/** The line that sets a variable or a kernel setting, among the files that were fetched. */
function originOf(name: string, { files }: Comparison): { path: string; place: string } | undefined {
  const sets = new RegExp(`^[^#]*\\b${name.replace(/\W/g, ".")}[= \\t]`);
  const origins = [...files].flatMap(([path, text]) => {
    const at = isText(text) ? text.split("\n").findLastIndex((line) => sets.test(line)) : -1;
    return at < 0 ? [] : { path, place: `line ${at + 1} of ${path}` };
  });
  return origins[0];
}

function variableDraft({ name, value, expected }: Difference, comparison: Comparison): Draft {
  const origin = originOf(name, comparison);
  const shown = (text: string): string => shownLine(`${name}=${text}`).replace(/^.*?=/, "");
  return {
    cause: value
      ? `the variable ${name} is ${shown(value)}${origin ? `, from ${origin.place}` : ""}`
      : `the variable ${name} is not set`,
    expected: expected ? shown(expected) : "it unset",
    text: `${name} ${value}`,
    tried: expected ? `${name} set to ${shown(expected)}` : `${name} unset`,
    fix: `${expected ? "Correct" : "Remove"} ${name} in ${origin?.place ?? "the user's start-up files, or a file that they read"}.`,
    path: origin?.path,
    // Other users can see a value that a trial sets.
    correction:
      expected === ABSENT || isHarmlessVariable(name)
        ? { kind: "variable", name, value: expected === '""' ? "" : expected || undefined }
        : undefined,
  };
}
