// Sorts what the nodes want into what the image holds for all, and what each does for itself at boot.

import type { Intent } from "../model/playbook.js";
import type { Resource, ServiceResource, TaskResource } from "../model/resource.js";
import { toText } from "../resources/bytes.js";
import { refusal } from "../resources/playbook.js";
import { task } from "../resources/task.js";
import { groupBy } from "../text/groups.js";
import { memoize } from "../text/memoize.js";
import { sh } from "../text/shell.js";
import type { OfNode } from "./boot.js";
import { PLACEHOLDER } from "./ports.js";

export interface Wanted {
  readonly node: string;
  readonly intents: readonly Intent[];
  /** State of the running kernel, which no image can hold. */
  readonly live?: readonly TaskResource[];
}

/** Nodes that want the same mostly share one object. */
const textOf = memoize((intent: Intent) => JSON.stringify(intent));

function isResource(intent: Intent): intent is Resource {
  return "id" in intent && intent.kind !== "keep";
}

export function merge(all: readonly Wanted[]): { readonly inImage: Intent[]; readonly atBoot: OfNode[] } {
  const intents = all.flatMap((one) => one.intents);
  const notices = groupBy(
    intents.filter((one) => !isResource(one)),
    textOf,
  ).map(([first]) => first);
  const common = groupBy(intents.filter(isResource), ({ id }) => id).flatMap((alike) => {
    const [first] = alike;
    // A package does no harm on a node that has no use for it.
    if (first.kind === "packages") return first;
    const isCommon = alike.length >= all.length && alike.every((one) => textOf(one) === textOf(first));
    return isCommon && !PLACEHOLDER.test(textOf(first)) ? first : [];
  });
  const inImage = new Set(common.map(({ id }) => id));
  const own = all.map(({ node, intents, live = [] }) => ({
    node,
    resources: [...live, ...intents.filter(isResource).filter(({ id }) => !inImage.has(id))],
  }));
  const impossible = new Set(
    own.flatMap(({ resources }) => resources.filter((one) => !commandOf(one)).map(({ id }) => id)),
  );
  return {
    inImage: [
      ...notices,
      ...[...impossible].map((id) =>
        refusal(
          `${id} differs between the nodes, and cannot be made at boot`,
          "Make it the same on all nodes, or make an image for each kind of node with --limit.",
        ),
      ),
      ...common.flatMap(withoutRunningNode),
    ],
    atBoot: own.map(({ node, resources }) => [node, resources.flatMap((one) => commandOf(one) ?? [])]),
  };
}

/** Nothing runs in an image, so nothing is started or told of a change. */
export function withoutRunningNode(intent: Intent): Intent | [] {
  if (intent.kind === "service") return enabling(intent);
  return isResource(intent) && intent.kind !== "packages" ? { ...intent, notify: undefined } : intent;
}

function enabling({ unit, running, enabled = running }: ServiceResource): TaskResource | [] {
  if (enabled === undefined) return [];
  const action = (on: boolean): Pick<TaskResource, "summary" | "check" | "steps"> => ({
    summary: `${on ? "enable" : "disable"} ${unit}`,
    check: sh`[[ $(systemctl is-enabled ${unit}) ${{ script: on ? "== @(enabled|static|alias|indirect)" : "!= enabled" }} ]]`,
    steps: [{ script: sh`systemctl ${on ? "enable" : "disable"} ${unit}` }],
  });
  return task(`unit:${unit}:${enabled}`, { ...action(enabled), undo: action(!enabled) });
}

/** A call of boot.sh's `run`. Undefined for what a booting node cannot do by itself. */
function commandOf(resource: Resource): string | undefined {
  const run = (summary: string, script: string): string => sh`run ${summary} ${script}`;
  if (resource.kind === "file" && resource.bytes !== null && !resource.as && !resource.secret) {
    const { path, mode = 0o644, bytes, notify = [] } = resource;
    // The file comes too late for what has started already.
    const handlers = notify.map(({ script }) =>
      script.replaceAll("systemctl restart", "systemctl --no-block restart"),
    );
    return run(
      `write ${path}`,
      [sh`put_file ${path} ${mode.toString(8)} ${toText(bytes)}`, ...handlers].join("\n"),
    );
  }
  if (resource.kind === "service") {
    const verb = (resource.running ?? resource.enabled) ? "start" : "stop";
    return run(`${verb} ${resource.unit}`, sh`systemctl --no-block ${verb} ${resource.unit}`);
  }
  if (resource.kind !== "task") return undefined;
  const scripts = resource.steps.flatMap((step) => ("script" in step ? step.script : []));
  const script = `if (\n${resource.check ?? "false"}\n) 2>/dev/null; then exit; fi\n${scripts.join("\n")}`;
  return scripts.length === resource.steps.length ? run(resource.summary, script) : undefined;
}
