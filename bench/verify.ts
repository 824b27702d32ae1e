// Times verify in the soft-RoCE lab, in turns with another build of provision.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { CHECKOUT } from "../test/support/cli.js";
import { resetToApplied } from "../test/support/lab.js";

/** The last check that every release has. */
const LAST_COMMON_CHECK = "mpi.transport";

export interface VerifyTime {
  /** Until the last common check has passed. */
  readonly seconds: number;
  readonly wholeSeconds: number;
}

async function timeVerify(checkout: string): Promise<VerifyTime> {
  const started = performance.now();
  const elapsed = (): number => (performance.now() - started) / 1000;
  const words = [join(checkout, "dist/src/cli/main.js"), "verify", join(checkout, "inventory/lab.yaml")];
  const child = spawn(process.execPath, words, { stdio: ["ignore", "pipe", "ignore"] });
  const ended = once(child, "close");
  let seconds: number | undefined;
  for await (const line of createInterface(child.stdout))
    if (line.includes(LAST_COMMON_CHECK)) seconds ??= elapsed();
  const [status] = (await ended) as [number | null];
  if (status !== 0 || seconds === undefined) throw new Error(`verify of ${checkout} did not pass`);
  return { seconds, wholeSeconds: elapsed() };
}

/** `other` is a checkout that has been built. */
export async function benchVerify(
  other: string,
  runs: number,
): Promise<Record<"ours" | "other", VerifyTime[]>> {
  await resetToApplied();
  const times: Record<"ours" | "other", VerifyTime[]> = { ours: [], other: [] };
  for (let run = 0; run < runs; run++) {
    times.other.push(await timeVerify(other));
    times.ours.push(await timeVerify(CHECKOUT));
  }
  return times;
}
