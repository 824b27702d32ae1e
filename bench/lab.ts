// Measures in the InfiniBand lab, beside the floor on the same guests.
import { homedir } from "node:os";
import { join } from "node:path";
import { statePath } from "../src/lab/guests.js";
import { requireLab } from "../src/lab/state.js";
import { BIN } from "../test/support/cli.js";
import { INFINIBAND_INVENTORY, resetToApplied } from "../test/support/lab-infiniband.js";
import { type Command, type Cost, median, timed } from "./meter.js";
import { LAB_APPLY, LAB_FLOOR } from "./report.js";
import { floorCommand } from "./tools.js";

export async function benchLab(runs: number): Promise<[string, Cost][]> {
  await resetToApplied();
  const endpoints = Object.values(requireLab().sshPorts).map((port) => `127.0.0.1:${port}`);
  const apply: Command = {
    words: [process.execPath, BIN, "apply", INFINIBAND_INVENTORY, "--no-verify", "--json"],
    env: { HOME: homedir(), XDG_CACHE_HOME: process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache") },
  };
  const [floors, applies]: [Cost[], Cost[]] = [[], []];
  for (let run = 0; run < runs; run++) {
    floors.push(await timed(floorCommand(statePath("key"), "127.0.0.1", endpoints)));
    const { stdout, ...cost } = await timed(apply);
    if ((JSON.parse(stdout) as { changed: number }).changed > 0)
      throw new Error(`the lab was not in order:\n${stdout}`);
    applies.push(cost);
  }
  return [
    [LAB_FLOOR, median(floors)],
    [LAB_APPLY, median(applies)],
  ];
}
