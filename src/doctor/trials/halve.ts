/** How many of the likeliest suspects are tried alone when all together do not help: one correction can undo another. */
const TRIED_ALONE = 3;

/**
 * The fewest of the suspects, which come likeliest first, with whose correction the test `works`.
 * Undefined when none was found. `works` gives undefined once the time is up, and the answer is then the best so far.
 */
export async function fewestThatMend<Suspect>(
  suspects: readonly Suspect[],
  works: (corrected: readonly Suspect[]) => Promise<boolean | undefined>,
): Promise<readonly Suspect[] | undefined> {
  const results = new Map<string, boolean | undefined>();
  async function tryOut(some: readonly Suspect[]): Promise<boolean | undefined> {
    const key = some
      .map((one) => suspects.indexOf(one))
      .sort((a, b) => a - b)
      .join();
    if (!results.has(key)) results.set(key, await works(some));
    return results.get(key);
  }

  /** `some` and `kept` together are known to work. */
  async function halve(some: readonly Suspect[], kept: readonly Suspect[]): Promise<readonly Suspect[]> {
    if (some.length === 1) return some;
    const middle = Math.floor(some.length / 2);
    const [first, second] = [some.slice(0, middle), some.slice(middle)];
    for (const half of [first, second]) {
      const result = await tryOut([...kept, ...half]);
      if (result === undefined) return some;
      if (result) return halve(half, kept);
    }
    const ofFirst = await halve(first, [...kept, ...second]);
    return [...ofFirst, ...(await halve(second, [...kept, ...ofFirst]))];
  }

  if (suspects.length === 0) return undefined;
  if (await tryOut(suspects.slice(0, 1))) return suspects.slice(0, 1);
  if (await tryOut(suspects)) return halve(suspects, []);
  for (const one of suspects.slice(1, TRIED_ALONE)) if (await tryOut([one])) return [one];
  return undefined;
}
