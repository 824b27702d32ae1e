import type { FabricTool } from "../../facts/adapter-details.js";
import type { Rail } from "../../facts/rails.js";
import type { Fabric } from "../../model/cluster.js";
import { commonest, groupBy } from "../../text/groups.js";
import { skip, type Verdict } from "../check.js";
import type { Sessions, TestedCluster, TestedNode } from "../nodes/tested-cluster.js";
import { describeEnd, runTool, type Skipped, type ToolRun } from "../run-tool.js";
import { portRate, type Rate } from "../../model/rates.js";

const QUERY_SECONDS = 15;
export const WALK_SECONDS = 120;

export interface FabricQuery {
  readonly node: string;
  readonly run: ToolRun;
}

/** A verdict on a fabric. Without `nodes` it concerns every node on it. */
export type FabricVerdict = Verdict & { readonly nodes?: readonly string[] };

/** A port of a real card that has a link. It may still be waiting for a subnet manager. */
export interface CardPort extends Rail {
  readonly testedNode: TestedNode;
  /** Of the node. */
  readonly name: string;
}

export function cardPorts({ reachable }: TestedCluster, fabric?: Fabric): CardPort[] {
  return reachable
    .flatMap((testedNode) =>
      testedNode.ports.flatMap(({ rail }) => (rail ? { ...rail, testedNode, name: testedNode.name } : [])),
    )
    .filter((card) => card.fabric.type !== "soft-roce" && card.port.state !== "DOWN")
    .filter((card) => fabric === undefined || card.fabric === fabric);
}

/** The rate that most of them have, and the faster on a tie. */
export function usualRate(rates: readonly (Rate | undefined)[]): Rate | undefined {
  return commonest(rates.filter((rate) => rate !== undefined).sort((a, b) => b.dataGbps - a.dataGbps));
}

/** What most ports have: of all, and of those with the card's PSID. A port with a rate of its own is not counted. */
export type UsualRates = (card: CardPort | undefined) => { readonly ofAll?: Rate; readonly ofLike?: Rate };

export function usualRates(all: readonly CardPort[]): UsualRates {
  const ports = all.filter(({ hca }) => hca.rate === undefined);
  const of = (some: readonly CardPort[]): Rate | undefined =>
    usualRate(some.map(({ port }) => portRate(port)));
  const ofAll = of(ports);
  const byBoard = new Map(
    groupBy(ports, ({ device }) => device.boardId ?? null).map((alike) => [
      alike[0].device.boardId,
      of(alike),
    ]),
  );
  return (card) => ({ ofAll, ofLike: card && byBoard.get(card.device.boardId) });
}

/** The port from which to run these tools. */
export function portWithTools(ports: readonly CardPort[], tools: readonly FabricTool[]): CardPort | Skipped {
  const physical = ports.filter(({ device }) => !device.pci?.virtualFunction);
  if (physical.length === 0) return { skipped: "a virtual function may not send management packets" };
  const able = physical.filter(({ testedNode }) =>
    tools.every((tool) => testedNode.facts.adapterDetails.tools.includes(tool)),
  );
  return (
    able.find(({ port }) => port.state === "ACTIVE") ??
    able[0] ?? {
      skipped: `no node has ${tools.join(" and ")}`,
      fix: "Run provision apply, or install infiniband-diags.",
    }
  );
}

export async function runDiagnostic(
  { name: node, device, port }: CardPort,
  sessions: Sessions,
  tool: FabricTool,
  words: readonly (string | number)[],
  seconds = QUERY_SECONDS,
): Promise<FabricQuery> {
  const command = [tool, "-C", device.name, "-P", port.number, ...words];
  return { node, run: await runTool(sessions.of(node), command, seconds) };
}

/** For a diagnostic that gave no result. */
export function toolFailed(tool: FabricTool, node: string, run: ToolRun): Verdict {
  return { ...skip(`${tool} on ${node} ${describeEnd(run)}`), output: run.output.slice(-1000) };
}
