import type { Diagnosis } from "../../model/evidence-hardware.js";
import { counted } from "../../text/words.js";
import { describeEnd } from "../run-tool.js";
import type { Verdict } from "./card-ports.js";
import { readStages } from "./diagnostics-output.js";

/** Our own checks of these subjects decide, since they tell old errors from new and our nodes from other people's. */
const ADVISORY = ["Links Check", "Speed / Width checks", "Port Counters", "Nodes Information"];
const MOST_LINES = 20;

export function judgeIbdiagnet({ node, run }: Diagnosis): Verdict {
  if (run.output.includes("Loading IBDIAGNET from"))
    return { status: "skip", summary: `${node} has the ibdiagnet of ibutils 1, and only version 2 is run` };
  const stages = readStages(run.output);
  const lines = run.output.trim().split("\n");
  const fix = `Run ${run.command} on ${node}, and read the log that it names.`;
  if (stages.length === 0)
    return {
      status: "skip",
      summary: `ibdiagnet ${describeEnd(run)}`,
      fix,
      output: lines.slice(-MOST_LINES).join("\n"),
    };

  const troubled = stages.filter(({ warnings, errors }) => warnings + errors > 0);
  if (troubled.length === 0)
    return { status: "pass", summary: `ibdiagnet finds nothing in ${counted(stages.length, "stage")}` };
  const counts = troubled.map(
    ({ name, warnings, errors }) =>
      `${errors > 0 ? counted(errors, "error") : counted(warnings, "warning")} in ${name}`,
  );
  const complaints = ["-E-", "-W-"].flatMap((mark) => lines.filter((line) => line.startsWith(mark)));
  return {
    status: troubled.some(({ name, errors }) => errors > 0 && !ADVISORY.includes(name)) ? "fail" : "warn",
    summary: `ibdiagnet finds ${counts.join(", ")}, expected none`,
    fix,
    output: complaints.slice(0, MOST_LINES).join("\n"),
  };
}
