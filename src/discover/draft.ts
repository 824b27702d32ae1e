import type { Schema } from "../inventory/schema/kinds.js";
import { foldNames } from "../text/ranges.js";
import { groupBy } from "../text/groups.js";

/** One part of the inventory, with the comments that go above it. */
export interface Noted<Value> {
  readonly value: Value;
  readonly notes: readonly string[];
}

export type Keys = Readonly<Record<string, unknown>>;

/** Something to say about one node. */
export interface Remark {
  readonly node: string;
  readonly text: string;
}

/** One line for all the nodes of which the same is said. */
export function foldRemarks(remarks: readonly Remark[]): string[] {
  return groupBy(remarks, ({ text }) => text).map(
    (alike) => `${foldNames(alike.map(({ node }) => node))}: ${alike[0].text}`,
  );
}

/** The one text if all nodes have it. Otherwise each text with its nodes, the rarest last. */
export function contrast(subject: string, remarks: readonly Remark[]): string[] {
  const groups = groupBy(remarks, ({ text }) => text).sort((a, b) => b.length - a.length);
  const parts = groups.map((alike) => `${alike[0].text} on ${foldNames(alike.map(({ node }) => node))}`);
  if (groups.length > 1) return [`${subject} differs: ${parts.join("; ")}`];
  return groups.map(([{ text }]) => `${subject}: ${text}`);
}

/** The value, if there is only one. */
export function unanimous<Value>(values: readonly Value[]): Value | undefined {
  return groupBy(values, (value) => value).length === 1 ? values[0] : undefined;
}

/** Whether text from a node may stand where the inventory has this schema. */
export function fits(schema: Schema | undefined, text: string): boolean {
  return new RegExp(schema?.pattern ?? "").test(text);
}
