import { stringify } from "yaml";
import { printable } from "../text/printable.js";
import type { Keys, Noted } from "./draft.js";

interface InventoryDraft {
  readonly name: Noted<string>;
  readonly ssh: Keys;
  readonly users: Noted<readonly string[]>;
  readonly driver: Noted<Keys | undefined>;
  /** The reason, by playbook. */
  readonly unmanaged: Readonly<Record<string, string>>;
  readonly fabrics: readonly (readonly [string, Noted<Keys>])[];
  readonly mpi: Noted<readonly Noted<Keys>[]>;
  readonly nodes: Noted<readonly (readonly [string, Noted<Keys>])[]>;
}

const COMMENT_WIDTH = 110;

export function writeInventory(draft: InventoryDraft): string {
  const { name, ssh, users, driver, unmanaged, fabrics, mpi, nodes } = draft;
  const sections = [
    [
      ...comments(name.notes),
      ...pairs({ version: 1, name: name.value }),
      ...section("ssh", pairs(ssh)),
      ...comments(users.notes),
      ...pairs({ users: users.value.length > 0 ? users.value : undefined }),
    ],
    [...comments(driver.notes), ...pairs({ driver: driver.value })],
    section(
      "manage",
      Object.entries(unmanaged).map(([playbook, reason]) => `${playbook}: false # ${reason}`),
    ),
    section("fabrics", fabrics.flatMap(entry)),
    [
      ...comments(mpi.notes),
      ...section(
        "mpi",
        mpi.value.flatMap(({ value, notes }) => [...comments(notes), `- ${inline(value)}`]),
      ),
    ],
    [...comments(nodes.notes), ...section("nodes", nodes.value.flatMap(entry))],
  ];
  return sections.flatMap((lines) => (lines.length > 0 ? `${lines.join("\n")}\n` : [])).join("\n");
}

function entry([name, { value, notes }]: readonly [string, Noted<Keys>]): string[] {
  const { hcas = [], ...rest } = value;
  const items = (hcas as Keys[]).map((hca) => `- ${inline(hca)}`);
  const key = stringify(name, { lineWidth: 0 }).trim();
  const lines = [...pairs(rest), ...section("hcas", items)];
  // YAML wants a question mark before a key of more than 1,024 characters.
  const [mark, lead] = key.length > 1000 ? [[`? ${key}`], ""] : [[], key];
  return [...comments(notes), ...mark, ...(lines.length > 0 ? section(lead, lines) : [`${lead}: {}`])];
}

function section(key: string, lines: readonly string[]): string[] {
  return lines.length === 0 ? [] : [`${key}:`, ...lines.map((line) => `  ${line}`)];
}

function pairs(keys: Keys): string[] {
  return Object.entries(keys).flatMap(([key, value]) =>
    value === undefined ? [] : `${key}: ${inline(value)}`,
  );
}

function inline(value: unknown): string {
  const text = stringify(value, { collectionStyle: "flow", lineWidth: 0 }).trim();
  return Array.isArray(value) ? text.replace(/^\[ (.*) \]$/, "[$1]") : text;
}

/** Notes quote the nodes, so no character may end the comment, or make the file look like anything but UTF-8. */
function comments(notes: readonly string[]): string[] {
  const line = new RegExp(String.raw`\S.{0,${COMMENT_WIDTH}}(?= |$)|\S+`, "g");
  return notes.flatMap((note) =>
    (printable(note).replaceAll("\ufffd", "?").replace(/\s+/g, " ").match(line) ?? []).map(
      (text, at) => `# ${at > 0 ? "  " : ""}${text}`,
    ),
  );
}
