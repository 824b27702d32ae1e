import { foldNames } from "../../text/ranges.js";
import { ABSENT, type Conditions, type Kind, KINDS, valueOf } from "./conditions.js";

/** What a node is compared with. */
export interface References {
  /** Nodes that work, by name. */
  readonly peers: ReadonlyMap<string, Conditions>;
  /** From the last verify that passed: the node itself or, if it has no record, the others. */
  readonly earlier: readonly Conditions[];
  readonly hasOwnRecord?: boolean;
}

export interface Difference {
  readonly kind: Kind;
  readonly name: string;
  readonly value: string;
  readonly expected: string;
  /** The nodes that have the expected value now. */
  readonly peers: readonly string[];
  /** It had the expected value when verify last passed. */
  readonly hasChanged: boolean;
}

/** The conditions in which a node is unlike all that works. What differs among healthy nodes too is left out. */
export function compare(own: Conditions, { peers, earlier, hasOwnRecord }: References): Difference[] {
  const all = [own, ...peers.values(), ...earlier];
  return KINDS.filter((kind) => kind !== "identity" || hasOwnRecord).flatMap((kind) =>
    [...new Set(all.flatMap(({ values }) => Object.keys(values[kind] ?? {})))].flatMap((name) => {
      const known = (some: Iterable<Conditions>): string[] =>
        [...some].flatMap((one) => valueOf(one, kind, name) ?? []);
      const value = valueOf(own, kind, name);
      const [before, now] = [known(earlier), known(peers.values())];
      if (value === undefined || before.includes(value) || now.includes(value)) return [];
      const expected = agreed(before) ?? agreed(now);
      // That a file is missing, or new, is said by its content.
      if (expected === undefined || (kind === "mode" && [value, expected].includes(ABSENT))) return [];
      const alike = [...peers]
        .filter(([, peer]) => valueOf(peer, kind, name) === expected)
        .map(([peer]) => peer);
      return { kind, name, value, expected, peers: alike, hasChanged: agreed(before) !== undefined };
    }),
  );
}

function agreed(values: readonly string[]): string | undefined {
  return new Set(values).size === 1 ? values[0] : undefined;
}

/** Completes "expected X …". */
export function whereExpected({ peers, hasChanged }: Pick<Difference, "peers" | "hasChanged">): string {
  const places = [peers.length > 0 && `on ${foldNames(peers)}`, hasChanged && "when verify last passed"];
  return `as ${places.filter(Boolean).join(" and ")}`;
}
