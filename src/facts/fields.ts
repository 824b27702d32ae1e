/** The tab-separated fields of each line that is not empty. */
export function rows(output: string): string[][] {
  return output
    .split("\n")
    .filter((line) => line !== "")
    .map((line) => line.split("\t"));
}

/** What `show` prints, or any other "key, tab, value" lines, by key. */
export function shown(output: string): Map<string, string> {
  return new Map(rows(output).map(([key = "", ...value]) => [key, value.join("\t").trim()]));
}

/** The distinct first groups of `pattern` among the keys, in order of appearance. */
export function keysMatching(values: ReadonlyMap<string, string>, pattern: RegExp): string[] {
  return [...new Set([...values.keys()].flatMap((key) => pattern.exec(key)?.[1] ?? []))];
}

/** The number that a text starts with, as in "8.0 GT/s". */
export function leadingNumber(text: string | undefined): number | undefined {
  const number = Number.parseFloat(text ?? "");
  return Number.isNaN(number) ? undefined : number;
}

/** Rows of a key and a value. */
export function byKey(pairs: readonly (readonly string[])[]): Record<string, string> {
  return Object.fromEntries(pairs.map(([key = "", value = ""]) => [key, value]));
}

/** Looks up lines by their first field, and gives the other fields of each. */
export function rowsOf(output: string): (tag: string) => string[][] {
  const all = rows(output);
  return (tag) => all.filter(([first]) => first === tag).map((row) => row.slice(1));
}
