import { posix } from "node:path";
import type { MpiOrigin, MpiSettings } from "../../model/cluster.js";
import { MPI_STACKS, STACKS } from "../../mpi/stacks.js";
import { packagedBuilds } from "../../platform/platforms.js";
import type { Entry } from "../entry.js";
import type { MpiInput } from "../schema/mpi.js";
import { Claims } from "./scope.js";
import { compact, type Folders, resolveArtifact } from "./values.js";

type Item = Entry<MpiInput[number]>;
type Stack = MpiSettings["stack"];

const METHODS = ["archive", "installer", "source"] as const;

const DAPL_STACKS = MPI_STACKS.filter((stack) => STACKS[stack].needsDapl);

/** Resolves the inventory's lists of stacks: the cluster's, and those of groups and nodes. */
export class MpiLists {
  private readonly lists = new Map<Entry, MpiSettings[]>();
  private readonly byPrefix = new Map<string, { readonly line: number; readonly content: string }>();

  constructor(private readonly folders: Folders) {}

  of(section: Entry<MpiInput>): MpiSettings[] {
    const known = this.lists.get(section);
    if (known) return known;
    const list = resolveList(section, this.folders);
    this.lists.set(section, list);
    for (const settings of list) this.claimPrefix(settings, section);
    return list;
  }

  /** Nodes of different groups may share the folder on a file server. */
  private claimPrefix({ stack, prefix, origin }: MpiSettings, section: Entry): void {
    if (prefix === undefined || !origin) return;
    const content = JSON.stringify([stack, origin.sha256, origin.configure]);
    const first = this.byPrefix.get(prefix) ?? { line: section.line, content };
    this.byPrefix.set(prefix, first);
    if (first.content !== content && first.line !== section.line)
      section.reportKey(
        `the mpi on line ${first.line} installs another build in ${prefix}`,
        "Give one of them a prefix or a version of its own.",
      );
  }
}

function resolveList(section: Entry<MpiInput>, folders: Folders): MpiSettings[] {
  const stacks = new Claims("MPI stack", "List each version of a stack once.");
  const prefixes = new Claims("MPI prefix", "Give each stack a folder of its own.");
  return section.items().flatMap((item) => {
    const stack = item.get("stack").value;
    if (stack === undefined) return [];
    const version = item.get("version").value;
    const origin = resolveOrigin(item, stack, folders);
    const given = item.get("prefix").value;
    const prefix =
      given === undefined ? origin && `/opt/provision/${stack}-${version}` : posix.resolve(given);
    if (!item.get("version").rejected) stacks.claim(`${stack} ${version ?? ""}`.trim(), item.get("stack"));
    if (given !== undefined) prefixes.claim(prefix, item.get("prefix"));
    checkRoute(item, stack);
    checkOptions(item, stack);
    checkEnv(item);
    const packages = item.get("packages").present ? item.get("packages").values() : undefined;
    const variables = item.get("env").members();
    const env = Object.fromEntries(variables.map(({ key, value = "" }) => [key, value]));
    return [compact({ stack, version, prefix, origin, packages, dapl: item.get("dapl").value, env })];
  });
}

function waysFor(stack: Stack): string {
  const files = METHODS.filter((method) => STACKS[stack].routes[method]);
  return `Give ${files.join(" or ")}, or the prefix where it is installed already.`;
}

function resolveOrigin(item: Item, stack: Stack, folders: Folders): MpiOrigin | undefined {
  const [method, ...others] = METHODS.filter((name) => item.get(name).present);
  if (method === undefined) return undefined;
  for (const other of others)
    item.get(other).reportKey(`${stack} has both ${method} and ${other}`, "Remove one of them.");
  const file = item.get(method);
  if (!STACKS[stack].routes[method])
    file.reportKey(`${stack} cannot be installed with ${method}`, waysFor(stack));
  // The schema has reported a missing checksum.
  if (!file.get("sha256").present) return undefined;
  const { source, sha256 } = resolveArtifact(file, folders) ?? {};
  return source && sha256 ? { method, source, sha256, configure: item.get("configure").values() } : undefined;
}

function checkRoute(item: Item, stack: Stack): void {
  const keys = [...METHODS, "prefix"] as const;
  if (keys.every((key) => item.get(key).absent)) {
    if (packagedBuilds(stack).length > 0) return;
    item.get("stack").report(`the distributions have no package of ${stack}`, waysFor(stack));
  } else if (item.get("version").absent) {
    item.get("version").report(`${stack} has no version`, "Add version: it names the module.");
  }
}

function checkOptions(item: Item, stack: Stack): void {
  const [configure, accepted, dapl] = [item.get("configure"), item.get("accept_license"), item.get("dapl")];
  if (configure.present && item.get("source").absent)
    configure.reportKey("configure has no source to build", "Add source, or remove configure.");
  for (const argument of configure.items()) {
    if (/-m(arch|cpu)=native|-xHost|^--enable-optimizations$/.test(argument.value ?? ""))
      argument.report(
        "this ties the build to the CPU of the node that builds it",
        "Name the oldest CPU of the cluster, as in CFLAGS=-march=haswell.",
      );
    if (/^--prefix\b/.test(argument.value ?? ""))
      argument.report("configure cannot set the prefix", "Give it as prefix.");
  }
  if (
    STACKS[stack].routes.installer &&
    item.get("installer").present &&
    !accepted.rejected &&
    accepted.value !== true
  )
    accepted.report(
      "the installer runs only if its licence is accepted",
      "Read the licence, then add accept_license: true.",
    );
  if (dapl.present && !DAPL_STACKS.includes(stack))
    dapl.reportKey(
      `${stack} does not use uDAPL`,
      `Remove dapl: it is for stack ${DAPL_STACKS.join(" or ")}.`,
    );
}

/** Tcl recodes a modulefile's text by the user's locale, and no escape comes out the same in all of them. */
function checkEnv(item: Item): void {
  for (const variable of item.get("env").members()) {
    const character = /\P{ASCII}/u.exec(variable.value ?? "")?.[0];
    if (character !== undefined)
      variable.report(
        `${variable.key} holds "${character}", which a module would garble; expected ASCII`,
        "Keep the value to ASCII, or set the variable in the job's own script.",
      );
  }
}
