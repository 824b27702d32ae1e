import { stat } from "node:fs/promises";
import { relative } from "node:path";
import { createJiti } from "jiti";
import { findRails } from "../facts/rails.js";
import { rdma } from "../facts/rdma.js";
import { system } from "../facts/system.js";
import { siteName, type Cluster, type SitePlaybook } from "../model/cluster.js";
import { ProvisionError } from "../model/errors.js";
import type { Fact } from "../model/fact.js";
import type { Playbook } from "../model/playbook.js";
import { playbook } from "../resources/playbook.js";
import { memoize } from "../text/memoize.js";
import { packagePath } from "../text/package-path.js";
import { sh } from "../text/shell.js";
import * as api from "./api.js";
import { MadePlaybook, MadeResource, mustBe } from "./runtime-checks.js";
import type { Context, Node } from "./types.js";

interface Loaded {
  readonly playbooks: readonly Playbook[];
  readonly errors: readonly (Blame & { readonly fix: string })[];
}

/** Runs the top level of each file, and no playbook. */
export async function loadSitePlaybooks(entries: readonly SitePlaybook[]): Promise<Loaded> {
  const jiti = createJiti(import.meta.url, {
    // A site needs no node_modules, and always gets the API of the provision that runs.
    virtualModules: { provision: api },
    // The cache would be in /tmp, where another user could put code for root to run.
    fsCache: false,
    interopDefault: false,
  });
  const playbooks: Playbook[] = [];
  const errors: Loaded["errors"][number][] = [];
  for (const entry of entries) {
    try {
      if (!(await stat(entry.path).catch(() => undefined))?.isFile())
        throw new Error("there is no such file");
      const made = (await jiti.import<{ default?: unknown }>(entry.path)).default;
      mustBe(made instanceof MadePlaybook, "the default export", "what playbook(…) returns", made);
      playbooks.push(adapt(entry, made as MadePlaybook));
    } catch (error) {
      const fix = `Correct the file, or the playbook ${entry.name} in the inventory.`;
      errors.push({ ...blame(error, entry.path), fix });
    }
  }
  return { playbooks, errors };
}

/** Frozen, since all nodes and playbooks are given the same one. */
const viewOf = memoize(({ name, users, groups, nodes }: Cluster) => {
  const members = groups.map((group) => [group.name, new Set(group.nodes)] as const);
  const all = nodes.map((node): Node => ({
    name: node.name,
    groups: Object.freeze(members.flatMap(([group, names]) => (names.has(node.name) ? group : []))),
    vars: Object.freeze({ ...node.vars }),
    addresses: Object.freeze(node.hcas.map(({ fabric, address, name }) => ({ fabric, address, name }))),
  }));
  return {
    cluster: Object.freeze({ name, users: Object.freeze([...users]), nodes: Object.freeze(all) }),
    byName: new Map(all.map((node) => [node.name, node])),
  };
});

/** Makes one of the engine's playbooks of a site's. On other nodes it wants nothing, which removes what it made there. */
export function adapt({ name: given, path, nodes }: SitePlaybook, made: MadePlaybook): Playbook {
  const name = siteName({ name: given });
  const chosen = new Set(nodes);
  const probeNames = Object.keys(made.probes);
  const probes: Fact<readonly string[]> = {
    name,
    probe: ({ node }) =>
      Object.values(chosen.has(node.name) ? made.probes : {})
        .map((script) => sh`bash -c ${script} </dev/null | tr -d '\0\f'; printf '\f'`)
        .join("\n"),
    parse: (output) => output.split("\f").map((text) => text.trim()),
  };
  return playbook(
    name,
    { stage: "software", facts: { system, rdma, probes } },
    ({ cluster, node, facts }) => {
      const view = viewOf(cluster);
      const own = view.byName.get(node.name);
      if (!own || !chosen.has(node.name)) return [];
      const { distribution, release, architecture, kernel } = facts.system;
      const context: Context<string> = {
        cluster: view.cluster,
        node: own,
        system: { distribution, release, architecture, kernel },
        ports: findRails({ cluster, node }, facts.rdma).found.map(({ fabric, device, port }) => ({
          fabric: fabric.name,
          device: device.name,
          port: port.number,
          netdev: port.netdev,
        })),
        probes: Object.fromEntries(probeNames.map((probe, index) => [probe, facts.probes[index] ?? ""])),
      };
      return run(made, context, path).map(({ intent }) => intent({ playbook: name, system: facts.system }));
    },
  );
}

function run(made: MadePlaybook, context: Context<string>, path: string): MadeResource[] {
  try {
    const result = made.resources(context);
    // Its rejection would end the whole run.
    if (result instanceof Promise) result.catch(() => {});
    mustBe(Array.isArray(result), "what the playbook returns", "a list (it cannot be async)", result);
    for (const item of result as unknown[])
      mustBe(
        item instanceof MadeResource,
        "each item of the playbook's list",
        "made by file, block, packages, service, task or refusal",
        item,
      );
    return result as MadeResource[];
  } catch (error) {
    const { file, line, message } = blame(error, path);
    throw new ProvisionError(
      `${file}:${line}: ${message}`,
      "Correct the playbook, or leave it out with --only.",
    );
  }
}

export interface Blame {
  readonly file: string;
  readonly line: number;
  readonly column: number;
  readonly message: string;
}

const PLACE = /(?:file:\/\/)?(\/[^()\n]+?\.[cm]?[jt]s):(\d+):(\d+)/g;

/** The place in a site's own code that an error came from, or else the start of its file. */
export function blame(error: unknown, path: string): Blame {
  const { message, stack = "" } = error instanceof Error ? error : { message: String(error) };
  const isOurs = (file: string): boolean =>
    file.includes("/node_modules/") || file.startsWith(packagePath("/"));
  // A syntax error has its place in the message.
  const [, file = path, line = "1", column = "1"] =
    [...`${message}\n${stack}`.matchAll(PLACE)].find(([, where = ""]) => where === path || !isOurs(where)) ??
    [];
  const [headline = ""] = message.replace(/^ParseError: (.*?: )?/, "syntax error: ").split("\n");
  const near = relative(".", file);
  return {
    file: near.startsWith("..") ? file : near,
    line: Number(line),
    column: Math.max(1, Number(column)),
    message: headline.trim(),
  };
}
