// Ansible's hosts and groups, whichever syntax they were written in.

import { UsageError } from "../../model/errors.js";
import { MAX_RANGE_SIZE } from "../../text/ranges.js";

export type Variables = Readonly<Record<string, unknown>>;

interface Group {
  readonly hosts: Set<string>;
  readonly children: Set<string>;
  variables: Variables;
}

const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

export function ansibleError(where: string, seen: string): UsageError {
  return new UsageError(`${where}: ${seen}`, "Check the file with ansible-inventory --list.");
}

export class AnsibleInventory {
  /** With their own variables, in the order of first mention. */
  readonly hosts = new Map<string, Variables>();
  readonly groups = new Map<string, Group>();

  group(name: string): Group {
    const group = this.groups.get(name) ?? { hosts: new Set(), children: new Set(), variables: {} };
    this.groups.set(name, group);
    return group;
  }

  /** `pattern` may have ranges and a port, as in n[01:16]:2222. */
  addHosts(group: string, pattern: string, variables: Variables, where: string): void {
    const [, host = pattern, port] = /^((?:[^:[\]]|\[[^\]]*\])+):(\d+)$/.exec(pattern) ?? [];
    for (const name of expandPattern(
      host.replace(/^\[([\da-f]*:[\da-f]*:[\da-f]*:.*|.*::.*)\]$/i, "$1"),
      where,
    )) {
      // The port counts only where the host is first named.
      const earlier = this.hosts.get(name) ?? (port === undefined ? {} : { ansible_port: port });
      this.hosts.set(name, { ...earlier, ...variables });
      this.group(group).hosts.add(name);
    }
  }

  /** Each group with the hosts of all its children, and in the order in which their variables override each other. */
  resolveGroups(path: string): { readonly name: string; readonly hosts: ReadonlySet<string> }[] {
    const depths = new Map<string, number>();
    const hostsOf = (name: string, above: readonly string[]): string[] => {
      if (above.includes(name)) throw ansibleError(path, `the group ${name} is its own child`);
      depths.set(name, Math.max(above.length, depths.get(name) ?? 0));
      const { hosts, children } = this.group(name);
      return [...hosts, ...[...children].flatMap((child) => hostsOf(child, [...above, name]))];
    };
    const named = [...this.groups.keys()]
      .filter((name) => name !== "all")
      .map((name) => ({ name, hosts: new Set(hostsOf(name, ["all"])) }));
    const priority = (name: string): number => Number(this.group(name).variables.ansible_group_priority ?? 1);
    named.sort(
      ({ name: a }, { name: b }) =>
        (depths.get(a) ?? 0) - (depths.get(b) ?? 0) || priority(a) - priority(b) || (a < b ? -1 : 1),
    );
    return [{ name: "all", hosts: new Set(this.hosts.keys()) }, ...named];
  }
}

/** Expands n[01:16], n[0:30:2] and rack-[a:f]. */
function expandPattern(pattern: string, where: string): string[] {
  const [, head = "", range, tail = ""] = /^([^[]*)\[([^\]]*)\](.*)$/.exec(pattern) ?? [];
  if (range === undefined) return [pattern];
  const [, low = "", high = "", step = "1"] = /^(\d*|[a-z]):(\d+|[a-z])(?::([1-9]\d*))?$/i.exec(range) ?? [];
  const isLetters = /[a-z]/i.test(low + high);
  const [first = 0, last = 0] = [low, high].map((end) => (isLetters ? LETTERS.indexOf(end) : Number(end)));
  const width = /^0./.test(low) ? low.length : 0;
  const ends = expandPattern(tail, where);
  const length = Math.floor((last - first) / Number(step)) + 1;
  if (
    high === "" ||
    first < 0 ||
    length < 1 ||
    (width > 0 && high.length !== width) ||
    length * ends.length > MAX_RANGE_SIZE
  )
    throw ansibleError(where, `"${pattern}" has [${range}], expected a range such as [01:16] or [a:f]`);
  return Array.from({ length }, (_, at) => first + at * Number(step))
    .map((value) => (isLetters ? LETTERS.charAt(value) : String(value).padStart(width, "0")))
    .flatMap((middle) => ends.map((end) => head + middle + end));
}
