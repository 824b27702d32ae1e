import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { type InventoryResult, parseInventory } from "./parse.js";
import { readNamedFile } from "./read-file.js";

export type { InventoryError } from "./problems.js";

export async function loadInventory(path: string): Promise<InventoryResult> {
  const text = await readNamedFile("inventory", path, "Give the path of a YAML file that you may read.");
  return parseInventory(text, { directory: dirname(resolve(path)), home: homedir() });
}
