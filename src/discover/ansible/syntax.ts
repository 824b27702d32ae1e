import { parse, YAMLError } from "yaml";
import { MAX_RANGE_SIZE } from "../../text/ranges.js";
import { ansibleError, AnsibleInventory, type Variables } from "./groups.js";

const SECTION = /^\[([^\s:\]]+)(?::(\w+))?\]\s*(?:#.*)?$/;
const WORD = /(?:[^\s"'#]|"[^"]*"|'[^']*')+|#.*/g;

/** A hostfile has no line that is only a bracket or a key, no colon in brackets, and none of Ansible's variables. */
const INI_SIGNS = /^\s*\[[^\s\]]+\]\s*(#.*)?$|^[^#\n]*(\[\w*:\w+(:\d+)?\]|\sansible_\w+=)/m;
const YAML_SIGNS = /^\s*("?(hosts|children)"?\s*:(\s|$)|\{)/m;

/** Undefined for a file that is no Ansible inventory. */
export function parseAnsible(path: string, content: string): AnsibleInventory | undefined {
  if (YAML_SIGNS.test(content)) return fromYaml(path, content);
  return INI_SIGNS.test(content) ? fromIni(path, content) : undefined;
}

function fromIni(path: string, content: string): AnsibleInventory {
  const inventory = new AnsibleInventory();
  const unquoted = (text: string): string => text.replace(/"([^"]*)"|'([^']*)'/g, "$1$2");
  let [group, kind] = ["ungrouped", "hosts"];
  for (const [index, whole] of content.split(/\r\n?|\n/).entries()) {
    const [line, where] = [whole.trim(), `${path}:${index + 1}`];
    if (/^([#;]|$)/.test(line)) continue;
    const setting = (text: string): [string, string] => {
      const [, key, value = ""] = /^([^=]+?)\s*=\s*(.*)$/.exec(text) ?? [];
      if (key === undefined)
        throw ansibleError(where, `"${text.slice(0, 100)}" is not a variable, expected name=value`);
      return [key, value];
    };
    const section = SECTION.exec(line);
    const [first = "", ...rest] = (line.match(WORD) ?? [])
      .filter((word) => !word.startsWith("#"))
      .map(unquoted);
    if (section) {
      [, group = "", kind = "hosts"] = section;
      if (!["hosts", "children", "vars"].includes(kind))
        throw ansibleError(where, `the section is of the kind "${kind}", expected children or vars`);
      inventory.group(group);
    } else if (kind === "children") inventory.group(group).children.add(first);
    else if (kind === "hosts") inventory.addHosts(group, first, Object.fromEntries(rest.map(setting)), where);
    else {
      const [key, value] = setting(line);
      const own = inventory.group(group);
      own.variables = {
        ...own.variables,
        [key]: value.replace(/^(["'])(.*)\1(\s*#.*)?$|^(\d+)\s*#.*$/, "$2$4"),
      };
    }
  }
  return inventory;
}

function fromYaml(path: string, content: string): AnsibleInventory {
  const inventory = new AnsibleInventory();
  // A single name may stand for a map with only that key.
  const entriesOf = (value: unknown, what: string): [string, unknown][] =>
    typeof value === "string" ? [[value, null]] : Object.entries(mapOf(value, path, what));
  const addGroup = ([name, body]: [string, unknown]): void => {
    const { hosts, children, vars } = mapOf(body, path, `the group ${name}`);
    const group = inventory.group(name);
    group.variables = { ...group.variables, ...mapOf(vars, path, `vars of ${name}`) };
    for (const [pattern, own] of entriesOf(hosts, `hosts of ${name}`))
      inventory.addHosts(name, pattern, mapOf(own, path, `the host ${pattern}`), path);
    for (const child of entriesOf(children, `children of ${name}`)) {
      group.children.add(child[0]);
      addGroup(child);
    }
  };
  Object.entries(parseYamlMap(path, content)).forEach(addGroup);
  return inventory;
}

export function parseYamlMap(path: string, content: string): Variables {
  let value: unknown;
  try {
    value = parse(content, {
      merge: true,
      uniqueKeys: false,
      logLevel: "error",
      maxAliasCount: MAX_RANGE_SIZE,
    });
  } catch (error) {
    const line = error instanceof YAMLError ? `:${error.linePos?.[0].line}` : "";
    // The rest of the message quotes the file, which may hold passwords.
    throw ansibleError(
      path + line,
      `not valid YAML: ${(error as Error).message.replace(/ at line .*/s, "")}`,
    );
  }
  return mapOf(value, path, "the file");
}

function mapOf(value: unknown, path: string, what: string): Variables {
  if (value === null || value === undefined) return {};
  if (typeof value === "object" && !Array.isArray(value)) return value as Variables;
  throw ansibleError(
    path,
    `${what} is ${Array.isArray(value) ? "a list" : "a single value"}, expected a map`,
  );
}
