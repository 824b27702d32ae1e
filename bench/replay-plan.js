// Plans a whole inventory, with one host's recorded answers in the place of every node's.
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import process from "node:process";
import { setImmediate } from "node:timers/promises";
import { PLAYBOOKS } from "../playbooks/index.js";
import { printJson } from "../src/cli/output.js";
import { plan } from "../src/engine/apply.js";
import { loadInventory } from "../src/inventory/load.js";
import { formatRun } from "../src/report/run.js";
import { withSharedDiffs } from "../src/report/shared-diffs.js";
import { painter } from "../src/report/style.js";

const [inventory, only, recording, format] = process.argv.slice(2);
const { host, answers } = JSON.parse(readFileSync(recording, "utf8"));
const { cluster } = await loadInventory(inventory);

function replayAs({ name }) {
  const session = {
    roundTrips: 0,
    async run() {
      await setImmediate();
      const answer = answers[session.roundTrips++].replaceAll(`${host}\n`, `${name}\n`);
      return { status: 0, stdout: Buffer.from(answer, "latin1"), stderr: Buffer.alloc(0) };
    },
  };
  return session;
}

const playbooks = PLAYBOOKS.filter(({ name }) => only.split(",").includes(name));
const { report } = await plan(playbooks, {
  cluster,
  targets: cluster.nodes,
  connector: { connect: async (node) => replayAs(node) },
  progress: { activity() {}, finished() {} },
});
if (format) printJson(format === "shared" ? withSharedDiffs(report) : report);
else
  process.stdout.write(`${formatRun(report, { paint: painter(false), diffLines: 30 })}\n${report.changed}\n`);
process.exitCode = report.ok ? 0 : 1;
