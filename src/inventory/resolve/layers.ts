import type { Entry } from "../entry.js";
import { expandValue, type MemberKind } from "./expand.js";
import { counted } from "../../text/words.js";

/** A node's place among the nodes of a range. */
interface Position {
  readonly range: string;
  readonly index: number;
  readonly count: number;
}

/** One source of a node's settings. Only those below `nodes` have a position for ranges to pair with. */
export interface Layer<Value> {
  readonly entry: Entry<Value>;
  readonly position?: Position;
}

const expansions = new WeakMap<Entry, readonly string[] | undefined>();

/** The same setting at each level that applies to a node, from the most general to the most specific. */
export class Layers<Value> {
  constructor(
    readonly all: readonly Layer<Value>[],
    /** The nearest entry that exists, for errors about what no layer gives. */
    private readonly fallback: Entry<Value>,
  ) {}

  get<Keys, Key extends keyof Keys & string>(this: Layers<Keys>, key: Key): Layers<NonNullable<Keys[Key]>> {
    const given = this.all.map(({ entry, position }) => ({ entry: entry.get(key), position }));
    return new Layers(
      given.filter(({ entry }) => !entry.absent),
      this.winner.get(key),
    );
  }

  get winner(): Entry<Value> {
    return this.all.at(-1)?.entry ?? this.fallback;
  }

  get value(): Value | undefined {
    return this.winner.value;
  }

  /** Maps merged name by name, in the order of first mention. */
  members<Member>(this: Layers<Record<string, Member>>): Layers<Member>[] {
    const names = new Set(this.all.flatMap(({ entry }) => entry.members().map(({ key }) => key)));
    return [...names].map((name) => this.get(name) as Layers<Member>);
  }

  record(this: Layers<Record<string, string>>): Record<string, string> {
    return Object.fromEntries(this.members().map(({ winner }) => [winner.key, winner.value ?? ""]));
  }

  /** This node's member of a range. With `shareable`, a single value serves all the nodes. */
  paired(this: Layers<string | number>, kind: MemberKind, { shareable = false } = {}): string | undefined {
    const layer = this.all.at(-1);
    if (!layer) return undefined;
    const { entry, position } = layer;
    if (!expansions.has(entry)) expansions.set(entry, expandValue(entry, kind));
    const members = expansions.get(entry);
    if (!members) return undefined;
    if (shareable && members.length === 1) return members[0];
    if (members.length === position?.count) return members[position.index];
    if (position) {
      entry.report(
        `${entry.key} "${entry.text}" has ${counted(members.length, "value")}, but ${position.range} has ${counted(position.count, "node")}`,
        "Make the two ranges equally long. To take a node out of a range, name it under exclude.",
      );
    } else {
      entry.report(
        `${entry.key} is a range, with no nodes to pair up with`,
        "Move it to a range under nodes.",
      );
    }
    return undefined;
  }
}
