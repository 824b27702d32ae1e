import { MPI_STACKS, type MpiSettings } from "../model/mpi-settings.js";
import type { MpiStack } from "./stack.js";

type Name = MpiSettings["stack"];

/** A stack's file cannot import this one, which waits for it. */
async function load(name: Name): Promise<[Name, MpiStack]> {
  const { [name]: stack } = (await import(`./stacks/${name}.ts`)) as Partial<Record<Name, MpiStack>>;
  if (!stack) throw new Error(`src/mpi/stacks/${name}.ts does not export ${name}`);
  return [name, stack];
}

/** Loaded by name, so that the model holds the only list and an inventory is read without this code. */
export const STACKS = Object.fromEntries(await Promise.all(MPI_STACKS.map(load))) as Readonly<
  Record<Name, MpiStack>
>;

export function stackNamed(name: string): MpiStack {
  const stack = Object.entries(STACKS).find(([known]) => known === name)?.[1];
  if (!stack) throw new Error(`there is no MPI stack ${name}`);
  return stack;
}

/** As in "Open MPI 5.0.7". */
export function titleOf({ stack, version }: MpiSettings): string {
  return `${STACKS[stack].title} ${version ?? ""}`.trim();
}
