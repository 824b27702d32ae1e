import { loadBaseline } from "../verify/baseline/file.js";
import type { VerifyOptions } from "../verify/index.js";
import type { Context } from "./context.js";
import type { TestFlags } from "./flags.js";

/** What verify and the doctor take from the command line alike. */
export async function testOptions(
  { cluster, targets, connector, terminal, inventoryPath }: Context,
  { allPairs, setup, ignoreSlurm, salloc, baseline }: TestFlags,
): Promise<Omit<VerifyOptions, "onCheck">> {
  return {
    cluster,
    nodes: targets,
    connector,
    allPairs,
    baseline: baseline === undefined ? undefined : await loadBaseline(baseline),
    setup: setup === undefined ? undefined : [setup],
    isDiscovered: inventoryPath === undefined,
    ignoresSlurm: ignoreSlurm,
    sallocOptions: salloc,
    onProgress: (text) => terminal.progress.activity("", text),
  };
}
