// Measures provision beside Ansible, Mitogen and the floor. docs/performance.md has the method.
import { cpus, loadavg } from "node:os";
import { Command, InvalidArgumentError, Option } from "commander";
import { ensureHostPackages } from "../src/lab/host-packages.js";
import { benchApply, type ApplyResult } from "./apply.js";
import { benchLab } from "./lab.js";
import { benchPlanning } from "./planning.js";
import { formatResults } from "./report.js";
import { WORK } from "./site.js";
import { benchStartUp } from "./start-up.js";
import { TOOLS, type Tool } from "./tools.js";
import { benchVerify } from "./verify.js";

const PACKAGES =
  "openssh-server openssh-client sudo iproute2 nftables time openmpi-bin libopenmpi-dev environment-modules rdma-core ibverbs-providers ibverbs-utils rdmacm-utils infiniband-diags perftest iputils-ping";

/** Ansible takes minutes for this many hosts already, and a process for each. Cards are slow to imitate. */
const MOST_HOSTS_FOR_ALL = 32;

interface Flags {
  readonly hosts: readonly number[];
  readonly tools: readonly (keyof typeof TOOLS)[];
  readonly work: readonly (keyof typeof WORK)[];
  readonly runs: number;
  readonly planning: number;
  readonly lab?: boolean;
  readonly verifyBeside?: string;
}

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

function keysOf(table: object): (text: string) => string[] {
  return (text) => {
    const names = text.split(",");
    if (names.every((name) => Object.hasOwn(table, name))) return names;
    throw new InvalidArgumentError(`Choose from ${Object.keys(table).join(", ")}.`);
  };
}

const program = new Command("npm run bench --")
  .option(
    "--hosts <counts>",
    "sizes, or 0 for none",
    (text) => text.split(",").map(wholeNumber),
    [25, 32, 250],
  )
  .option("--tools <names>", 'Ansible and Mitogen run only "five"', keysOf(TOOLS), Object.keys(TOOLS))
  .option(
    "--work <names>",
    `five playbooks; all, on hosts with cards; the same with 50 ms of delay. Only "five" runs on every size`,
    keysOf(WORK),
    Object.keys(WORK),
  )
  .option(
    "--runs <count>",
    "repeats, of which the median counts",
    (text) => Math.max(1, wholeNumber(text)),
    5,
  )
  .option("--planning <nodes>", "nodes to validate and plan on recorded facts, or 0", wholeNumber, 1000)
  .addOption(
    new Option("--lab", "also measure in the InfiniBand lab, which it brings up or resets").conflicts(
      "verifyBeside",
    ),
  )
  .option("--verify-beside <checkout>", "also time verify in the soft-RoCE lab, beside this other build")
  .parse();
const flags = program.opts<Flags>();
if (process.getuid?.() !== 0)
  program.error("The benchmark makes namespaces, which needs root. Run it with sudo.");

await ensureHostPackages([
  ...new Set([...PACKAGES.split(" "), ...flags.tools.flatMap((name) => TOOLS[name].packages)]),
]);
const machine = `${cpus().length} × ${cpus()[0]?.model}, Node.js ${process.version}, load ${loadavg()[0]?.toFixed(1)} at the start`;
const sizeForAll = Math.max(...flags.hosts.filter((hosts) => hosts <= MOST_HOSTS_FOR_ALL));

const applies: ApplyResult[] = [];
for (const hosts of flags.hosts.filter(Boolean)) {
  for (const work of flags.work) {
    for (const name of flags.tools) {
      const tool: Tool = TOOLS[name];
      const isAnsible = tool.packages.includes("ansible-core");
      if ((isAnsible && work !== "five") || ((isAnsible || work !== "five") && hosts !== sizeForAll))
        continue;
      console.error(`${name}, ${work}, ${hosts} hosts`);
      applies.push(await benchApply({ tool: name, work, hosts }, tool, flags.runs));
    }
  }
}
const local = new Map([
  ...(await benchStartUp(flags.runs)),
  ...(flags.planning > 0 ? await benchPlanning(flags.planning) : []),
  ...(flags.lab ? await benchLab(flags.runs) : []),
]);
const verifies =
  flags.verifyBeside === undefined ? undefined : await benchVerify(flags.verifyBeside, flags.runs);
console.log(`${machine}\n\n${formatResults({ applies, local, verifies })}`);
