import type { Cluster } from "../model/cluster.js";
import { checkSchema } from "./check-schema.js";
import { MAX_FILE_BYTES } from "./limits.js";
import { Abandoned, type InventoryError, Problems } from "./problems.js";
import { readYaml } from "./read-yaml.js";
import { resolveCluster } from "./resolve/cluster.js";
import type { Folders } from "./resolve/paths.js";

export type InventoryResult =
  | { readonly ok: true; readonly cluster: Cluster }
  | { readonly ok: false; readonly errors: readonly InventoryError[] };

/** Gives the resolved cluster, or every mistake that could be found. */
export function parseInventory(text: string, folders: Folders): InventoryResult {
  if (Buffer.byteLength(text) > MAX_FILE_BYTES) {
    const message = `the file is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB`;
    const fix = "Check that it is the inventory. Ranges such as n[001-999] keep one short.";
    return { ok: false, errors: [{ line: 1, column: 1, message, fix }] };
  }
  const problems = new Problems();
  try {
    const source = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
    const cluster = resolveCluster(checkSchema(readYaml(source, problems)), folders);
    const errors = problems.list();
    return errors.length === 0 ? { ok: true, cluster } : { ok: false, errors };
  } catch (error) {
    if (error instanceof Abandoned) return { ok: false, errors: problems.list() };
    throw error;
  }
}
