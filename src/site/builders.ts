import { posix } from "node:path";
import type { Handler } from "../model/resource.js";
import { platformOf } from "../platform/platforms.js";
import { block as blockResource } from "../resources/block.js";
import { file as fileResource, type PathOptions } from "../resources/file.js";
import { packages as packagesResource } from "../resources/packages.js";
import { refusal as refusalNotice } from "../resources/playbook.js";
import { reloadUnits, restart, service as serviceResource } from "../resources/service.js";
import { task as taskResource } from "../resources/task.js";
import { sh as quoted } from "../text/shell.js";
import {
  checkOptions,
  checkScript,
  checkText,
  checkUnit,
  MadePlaybook,
  MadeResource,
  mustBe,
} from "./runtime-checks.js";
import type { Context, Playbook, Resource } from "./types.js";

interface FileOptions {
  /** Default: 0o644. For a block it applies only when the file has to be created. */
  readonly mode?: number;
  /** A systemd unit to restart after a change, if it is running. */
  readonly restart?: string;
  /** A shell command to run after a change. */
  readonly onChange?: string;
}

interface TaskOptions {
  /** A shell command that changes nothing, and succeeds when there is nothing to do. */
  readonly check: string;
  /** Makes the check succeed. It may be cut off and run again. */
  readonly run: string;
  /** Takes it back: for rollback, and once the task is no longer returned. */
  readonly undo?: string;
  /** Prints what someone has changed in what `run` made. While it prints anything, `undo` does not run. */
  readonly edited?: string;
  /** How long `run` or `undo` may take. Default: 120. */
  readonly seconds?: number;
}

function resource(intent: MadeResource["intent"]): Resource {
  return new MadeResource(intent) as object as Resource;
}

/** In a shell of its own, a script's `exit` or syntax error cannot hurt the scripts that it is sent with. */
function isolated(script: string): string {
  return quoted`bash -e -o pipefail -c ${script} </dev/null`;
}

/**
 * A playbook: a function that says what should hold on one node, and changes nothing itself.
 * `probes` are shell commands, by name, that run as root before it. They must change nothing.
 */
export function playbook<Probe extends string = never>(
  resources: (context: Context<Probe>) => readonly Resource[],
  options: { readonly probes?: Readonly<Record<Probe, string>> } = {},
): Playbook {
  mustBe(typeof resources === "function", "playbook: the first argument", "a function", resources);
  checkOptions("playbook", options, ["probes"]);
  const probes: Readonly<Record<string, string>> = options.probes ?? {};
  mustBe(typeof probes === "object", "playbook: probes", "an object", probes);
  for (const [name, script] of Object.entries(probes)) checkScript(`playbook: the probe ${name}`, script);
  return new MadePlaybook(probes, resources) as object as Playbook;
}

/** A whole file. What was there before comes back once it is no longer returned. */
export function file(path: string, text: string, options: FileOptions = {}): Resource {
  const checked = fileOptions("file", path, text, options);
  return resource(() => fileResource(path, { text, ...checked }));
}

/** Marked lines in someone else's file, whose comments start with "#". A file has at most one block. */
export function block(path: string, text: string, options: FileOptions = {}): Resource {
  const checked = fileOptions("block", path, text, options);
  return resource(() => blockResource(path, { text, ...checked }));
}

function fileOptions(what: string, path: string, text: string, options: FileOptions): PathOptions {
  checkText(`${what}: the path`, path, /^(\/[^/\p{Cc}]+)+$/u, "an absolute path");
  mustBe(posix.normalize(path) === path, `${what}: the path`, "free of . and ..", path);
  checkText(`${what}: the content of ${path}`, text);
  checkOptions(what, options, ["mode", "restart", "onChange"]);
  const { mode, restart: unit, onChange } = options;
  // 644 written without 0o has the sticky bit, which means nothing on a file.
  const isMode =
    mode === undefined || (Number.isInteger(mode) && mode >= 0 && mode <= 0o7777 && !(mode & 0o1000));
  mustBe(isMode, `${what}: mode`, "an octal number such as 0o644", mode);
  if (unit !== undefined) checkUnit(`${what}: restart`, unit);
  if (onChange !== undefined) checkScript(`${what}: onChange`, onChange);
  const notify: Handler[] = [
    ...(/^\/(etc|usr\/lib|lib)\/systemd\/system\//.test(path) ? [reloadUnits] : []),
    ...(onChange
      ? [{ id: `site:${onChange}`, subject: path, summary: `run ${onChange}`, script: isolated(onChange) }]
      : []),
    ...(unit ? [restart(unit)] : []),
  ];
  return { mode, notify };
}

/** Kernel settings, set at once and at every boot. Those that are no longer returned keep their values until then. */
export function sysctl(name: string, settings: Readonly<Record<string, string | number>>): Resource {
  checkText("sysctl: the name", name, /^\w[\w-]*$/, "letters, digits, dashes and underscores");
  mustBe(typeof settings === "object" && settings !== null, "sysctl: the settings", "an object", settings);
  const lines = Object.entries(settings).map(([key, value]) => {
    checkText("sysctl: a key", key, /^\w[\w./*@:-]*$/, "a name such as vm.swappiness");
    if (typeof value !== "number")
      checkText(`sysctl: ${key}`, value, /^\P{Cc}+$/u, "a number or one line of text");
    return `${key} = ${value}\n`;
  });
  const path = `/etc/sysctl.d/90-provision-site-${name}.conf`;
  return file(path, `# Written by provision.\n${lines.join("")}`, {
    onChange: quoted`[ ! -e ${path} ] || sysctl -q -p ${path}`,
  });
}

/** Installed with the node's package manager. They stay after a rollback. */
export function packages(names: readonly string[]): Resource {
  mustBe(Array.isArray(names) && names.length > 0, "packages: the argument", "a list of names", names);
  for (const name of names) checkText("packages: a name", name, /^[A-Za-z0-9][\w.+-]*$/, "a package name");
  return resource(({ playbook: owner, system }) =>
    packagesResource(`${owner}:${names.join()}`, platformOf(system), names),
  );
}

/** A systemd unit, enabled and running unless `state` is given. What `state` leaves out stays as it is. */
export function service(
  unit: string,
  state: { readonly enabled?: boolean; readonly running?: boolean } = { enabled: true, running: true },
): Resource {
  checkUnit("service: the unit", unit);
  checkOptions("service", state, ["enabled", "running"]);
  for (const [key, value] of Object.entries(state))
    mustBe(value === undefined || typeof value === "boolean", `service: ${key}`, "true or false", value);
  return resource(() => serviceResource(unit, state));
}

/** Any other state. Plans show the summary, and the journal knows the task by it. */
export function task(summary: string, options: TaskOptions): Resource {
  checkText("task: the summary", summary, /^\P{Cc}+$/u, "one line of text");
  checkOptions("task", options, ["check", "run", "undo", "edited", "seconds"]);
  const { check, run, undo, edited, seconds } = options;
  for (const [key, script] of Object.entries({ check, run })) checkScript(`task: ${key}`, script);
  for (const [key, script] of Object.entries({ undo, edited }))
    if (script !== undefined) checkScript(`task: ${key}`, script);
  mustBe(
    seconds === undefined || (Number.isInteger(seconds) && seconds > 0),
    "task: seconds",
    "a whole number above 0",
    seconds,
  );
  return resource(({ playbook: owner }) =>
    taskResource(`${owner}:${summary}`, {
      summary,
      check: isolated(check),
      steps: [{ script: isolated(run), seconds }],
      undo:
        undo === undefined
          ? undefined
          : {
              summary: `undo: ${summary}`,
              edited: edited && isolated(edited),
              steps: [{ script: isolated(undo), seconds }],
            },
    }),
  );
}

/** Stops the run before any node is changed. Say what was seen and expected, and what to do. */
export function refusal(message: string, fix: string): Resource {
  checkText("refusal: the message", message);
  checkText("refusal: the fix", fix);
  return resource(() => refusalNotice(message, fix));
}

/** Builds a shell command in which each value is one word, whatever it holds, and each list is its words. */
export function sh(
  code: TemplateStringsArray,
  ...values: (string | number | readonly (string | number)[])[]
): string {
  for (const word of values.flat())
    mustBe(typeof word === "string" || typeof word === "number", "sh: a value", "text or a number", word);
  return quoted(code, ...values);
}
