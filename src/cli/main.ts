#!/usr/bin/env node
import { CommanderError } from "commander";
import { EXIT } from "../model/errors.js";
import { fitAddressSpace } from "./address-space.js";
import { takeInterrupt } from "./interrupt.js";
import { printJson, reportFailure, watchOutput } from "./output.js";
import { program } from "./program.js";

const INTERRUPTED = 130;
const json = process.argv.includes("--json");

await fitAddressSpace();
watchOutput();

// Ending at once is safe: the nodes end our commands when the connection closes, and the journal has the rest.
process.on("SIGINT", () => {
  if (takeInterrupt()) return;
  process.stderr.write("\nInterrupted. No file is half written; run the command again to finish.\n");
  // A command sets its exit status when it prints its own document.
  if (json && process.exitCode === undefined)
    printJson({ ok: false, error: { message: "interrupted" }, errors: [] });
  process.exit(INTERRUPTED);
});

try {
  await program().parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) process.exitCode = reportFailure(error, json);
  else if (error.exitCode !== 0) {
    // Commander has printed its message.
    if (json) printJson({ ok: false, error: { message: error.message }, errors: [] });
    process.exitCode = EXIT.usage;
  }
}
