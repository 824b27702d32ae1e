import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";
import { stringify } from "yaml";
import { PLAYBOOKS } from "../playbooks/index.js";
import { apply, plan } from "../src/engine/apply.js";
import { newStamp, type ReadOptions } from "../src/engine/options.js";
import { loadInventory } from "../src/inventory/load.js";
import type { Cluster, ClusterNode } from "../src/model/cluster.js";
import type { RunResult, Session } from "../src/model/session.js";
import { packagePath } from "../src/text/package-path.js";
import { createConnector } from "../src/transport/connector.js";
import { once } from "../src/transport/timeout.js";
import { BIN } from "../test/support/cli.js";
import { timed, type Cost } from "./meter.js";
import { CLUSTER, withSite, WORK, type Site } from "./site.js";

const NODES_IN_A_RACK = 250;
const ONLY = WORK.five.playbooks.join();
const REPLAY_PLAN = packagePath("dist/bench/replay-plan.js");

/** One real host is the first node of a large inventory. What it answers is recorded, and replayed for all. */
export async function benchPlanning(count: number): Promise<[string, Cost][]> {
  await bundleReplay();
  return withSite(1, WORK.five, async (site) => {
    const inventory = join(site.directory, "large.yaml");
    await writeFile(inventory, stringify(largeInventory(count, site), { aliasDuplicateObjects: false }));
    const loaded = await loadInventory(inventory);
    if (!loaded.ok) throw new Error(JSON.stringify(loaded.errors));
    const { cluster } = loaded;
    const host = site.hosts[0]?.name ?? "";
    const playbooks = PLAYBOOKS.filter(({ name }) => WORK.five.playbooks.includes(name));

    async function replayPlan(changes: boolean): Promise<Cost> {
      const recording = join(site.directory, "recording.json");
      const answers = await onFirstNode(cluster, host, (options) => plan(playbooks, options));
      await writeFile(recording, JSON.stringify({ host, answers }));
      const words = [process.execPath, REPLAY_PLAN, inventory, ONLY, recording];
      const { stdout, ...cost } = await timed({ words });
      if (stdout.endsWith("\n0\n") === changes)
        throw new Error(`the plan is not as expected:\n${stdout.slice(-2000)}`);
      return cost;
    }

    /** The document goes through a pipe, to a reader that only counts it. */
    async function replayJson(format: string, flags: string): Promise<[string, Cost]> {
      const command = [
        process.execPath,
        REPLAY_PLAN,
        inventory,
        ONLY,
        join(site.directory, "recording.json"),
        format,
      ];
      const { stdout, ...cost } = await timed({
        words: ["bash", "-o", "pipefail", "-c", '"$@" | wc -c', "bash", ...command],
      });
      return [`The same with \`${flags}\` (${Math.round(Number(stdout) / 1e6)} MB)`, cost];
    }

    const validate = await timed({ words: [process.execPath, BIN, "validate", inventory] });
    const fresh = await replayPlan(true);
    const asJson = [await replayJson("json", "--json"), await replayJson("shared", "--json --shared-diffs")];
    // The first run makes the job user's key, which the second then finds on all the other nodes.
    for (let run = 0; run < 2; run++)
      await onFirstNode(cluster, host, (options) => apply(playbooks, writing(options)));
    return [
      [`\`validate\`, ${count} nodes`, validate],
      [`Planning ${count} fresh nodes`, fresh],
      ...asJson,
      [`Planning ${count} nodes that are in order`, await replayPlan(false)],
    ];
  });
}

/** Bundled as the command is, so that loading it costs the same. */
function bundleReplay(): Promise<unknown> {
  return build({
    entryPoints: [packagePath("bench/replay-plan.js")],
    outfile: REPLAY_PLAN,
    bundle: true,
    format: "esm",
    platform: "node",
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
    },
  });
}

function largeInventory(count: number, { sshConfig }: Site): object {
  const racks = Array.from({ length: Math.ceil(count / NODES_IN_A_RACK) }, (_, rack) => {
    const range = `[1-${Math.min(NODES_IN_A_RACK, count - rack * NODES_IN_A_RACK)}]`;
    const hcas = [{ fabric: "ib", address: `198.19.${rack}.${range}` }];
    return [`r${rack}n${range}`, { address: `198.18.${rack}.${range}`, hcas }];
  });
  const fabrics = { ib: { type: "infiniband", subnet: "198.19.0.0/16" } };
  return { ...CLUSTER, ssh: { config: sshConfig }, fabrics, nodes: Object.fromEntries(racks) };
}

/** Runs the work with the first node as its only target, and gives that node's answers. */
async function onFirstNode(
  cluster: Cluster,
  host: string,
  work: (options: ReadOptions) => Promise<unknown>,
): Promise<string[]> {
  const [first] = cluster.nodes;
  if (!first) throw new Error("the inventory has no node");
  const real = createConnector({
    acceptNew: false,
    askSecret: () => Promise.reject(new Error("nobody to ask")),
  });
  const connect = (): Promise<Session> => real.connect({ ...first, ssh: { ...first.ssh, host } });
  try {
    const [own, other] = [await connect(), await connect()];
    const [answers, seen] = [[] as string[], new Map<string, Promise<RunResult>>()];
    const sessionThat = (run: Session["run"]): Session => ({
      run,
      roundTrips: 0,
      lock: (...request) => own.lock(...request),
      close: () => Promise.resolve(),
    });
    const target = sessionThat(async (script, options) => {
      const result = await own.run(script, options);
      answers.push(result.stdout.toString("latin1"));
      return result;
    });
    // Each is asked for a journal under its own name, which must not cost a round trip for every node.
    const peer = ({ name }: ClusterNode): Session =>
      sessionThat((script, options) =>
        once(seen, script.replaceAll(`/nodes/${name}`, ""), () => other.run(script, options)),
      );
    await work({
      cluster,
      targets: [first],
      connector: {
        connect: (node) => Promise.resolve(node === first ? target : peer(node)),
        close: () => real.close(),
      },
      progress: { activity() {}, finished() {} },
    });
    return answers;
  } finally {
    await real.close();
  }
}

function writing(options: ReadOptions): Parameters<typeof apply>[1] {
  const unexpected = (): Promise<never> => Promise.reject(new Error("these playbooks only write files"));
  const limits = { maxFailures: 0, rebootSeconds: 1 };
  return {
    ...options,
    ...limits,
    stamp: newStamp(),
    approve: unexpected,
    checkHealth: unexpected,
    fetchArtifact: unexpected,
  };
}
