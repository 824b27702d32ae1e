import { portName } from "../../facts/rails.js";
import type { Fabric } from "../../model/cluster.js";
import { withoutNodeName } from "../../model/errors.js";
import { commonest, groupBy } from "../../text/groups.js";
import { foldNames } from "../../text/ranges.js";
import { listSome } from "../../text/words.js";
import {
  type Check,
  type CheckId,
  checkNodes,
  fail,
  foldChecks,
  pass,
  skip,
  type Verdict,
  warn,
} from "../check.js";
import { judgeCardPorts } from "../fabric/card-checks.js";
import { type CardPort, cardPorts } from "../fabric/card-ports.js";
import { judgeChildren } from "../pairs/child-interfaces.js";
import { judgeNames } from "./names.js";
import { applyAddresses, ipObstacle, type Port } from "./ports.js";
import type { PassedOver, TestedCluster, TestedNode } from "./tested-cluster.js";

/** The checks that need only facts. An unreachable node gets one failure here, and a skip for each traffic check. */
export function judgeNodes(tested: TestedCluster): Check[] {
  const { cluster, reachable, unreachable } = tested;
  const usualMtu = new Map(cluster.fabrics.map((fabric) => [fabric, commonestMtu(fabric, reachable)]));
  const modes = new Map(cluster.fabrics.map((fabric) => [fabric, wantedMode(fabric, reachable)]));
  const each = (id: CheckId, judge: (testedNode: TestedNode) => Verdict | Verdict[]): Check[] =>
    checkNodes(id, reachable, judge);
  return foldChecks([
    ...each("node.reachable", judgeReached),
    ...unreachable.map(({ node: { name }, failure }): Check => {
      const { message, fix, output } = withoutNodeName(name, failure);
      return { id: "node.reachable", nodes: [name], ...fail(message, fix), output };
    }),
    ...each("rdma.port", ({ ports }) => ports.map(judgeLink)),
    ...judgeCardPorts(tested),
    ...judgeVersions(tested),
    ...each("gpu.direct", ({ facts }) => (facts.adapterDetails.hasGpu ? [skip(GPUS_UNTESTED)] : [])),
    ...each("ip.address", ({ ports }) => ports.flatMap(judgeAddress)),
    ...each("ip.mode", ({ ports }) => ports.flatMap((port) => judgeMode(port, modes.get(port.fabric)))),
    ...each("ip.mtu", ({ ports }) => ports.flatMap((port) => judgeMtu(port, usualMtu.get(port.fabric)))),
    ...judgeChildren(tested),
    ...each("ip.names", ({ node, facts, untriedNames }) => judgeNames(node, facts.wrongNames, untriedNames)),
  ]);
}

export const GPUS_UNTESTED = "GPUDirect was not tested: all traffic came from the host's memory";

const MOST_REASONS_SHOWN = 6;

/** Names the partners that were passed over for the node, and warns if that left it without one. */
function judgeReached({ partner, passedOver = [] }: TestedNode): Verdict {
  const reached = "logged in and read the facts";
  if (partner) return pass(`${reached}, as a partner from outside --limit`);
  const reasons = linesByText(passedOver, "summary")
    .map((line) => `\npassed over ${line}`)
    .join("");
  const needed = passedOver.filter(({ wasNeeded }) => wasNeeded);
  if (needed.length === 0) return pass(reached + reasons);
  return warn(
    `${reached}, but found no partner for the node${reasons}`,
    linesByText(needed, "fix").join("\n") || undefined,
  );
}

function linesByText(others: readonly PassedOver[], field: "summary" | "fix"): string[] {
  const groups = groupBy(
    others.filter((one) => one[field]),
    (one) => one[field],
  );
  const named = (alike: readonly PassedOver[]): string => foldNames(alike.map(({ name }) => name));
  const rest = groups.slice(MOST_REASONS_SHOWN).flat();
  return [
    ...groups.slice(0, MOST_REASONS_SHOWN).map((alike) => `${named(alike)}: ${alike[0][field]}`),
    ...(rest.length > 0 ? [`${named(rest)}: provision verify without --limit tells more`] : []),
  ];
}

function judgeLink({ fabric, rail, linkProblem }: Port): Verdict {
  if (linkProblem || !rail) return { status: "fail", summary: "the port was not found", ...linkProblem };
  return pass(`${portName(rail)} on fabric ${fabric.name} is ACTIVE`);
}

function judgeAddress(port: Port): Verdict[] {
  if (port.hca.address === undefined) return [];
  if (port.addressProblem) return [{ status: "fail", ...port.addressProblem }];
  const obstacle = ipObstacle(port);
  if (obstacle !== undefined) return [skip(obstacle)];
  return [pass(`${port.holder?.name} has the address on fabric ${port.fabric.name}`)];
}

/** The inventory's IPoIB mode, or else that of most nodes, and datagram on a tie. */
export function wantedMode(fabric: Fabric, reachable: readonly TestedNode[]): string | undefined {
  const modes = reachable.flatMap(({ ports }) =>
    ports.flatMap((port) => (port.fabric === fabric ? (port.holder?.mode ?? []) : [])),
  );
  return fabric.mode ?? commonest(modes.sort().reverse());
}

function judgeMode({ fabric, holder }: Port, wanted: string | undefined): Verdict[] {
  if (holder?.mode === undefined) return [];
  const seen = `IPoIB on fabric ${fabric.name} is in ${holder.mode} mode`;
  if (holder.mode === wanted) return [pass(seen)];
  const apply = applyAddresses(fabric);
  if (fabric.mode !== undefined) return [fail(`${seen}, expected ${wanted}`, `Run ${apply}.`)];
  const fix = `Give the fabric a mode in the inventory, then run ${apply}.`;
  return [warn(`${seen}, and other nodes are in ${wanted} mode`, fix)];
}

export function commonestMtu(fabric: Fabric, reachable: readonly TestedNode[]): number | undefined {
  const mtus = reachable.flatMap(({ ports }) =>
    ports.flatMap((port) => (port.fabric === fabric && port.holder ? port.holder.mtu : [])),
  );
  return commonest(mtus.sort((a, b) => b - a));
}

function judgeMtu({ fabric, holder }: Port, usual: number | undefined): Verdict[] {
  if (!holder) return [];
  const seen = `the MTU on fabric ${fabric.name} is ${holder.mtu}`;
  if (holder.mtu === (fabric.mtu ?? usual)) return [pass(seen)];
  const apply = applyAddresses(fabric);
  if (fabric.mtu !== undefined) return [fail(`${seen}, expected ${fabric.mtu}`, `Run ${apply}.`)];
  // IPoIB's MTU has no bearing on InfiniBand's own.
  const status = fabric.type === "infiniband" ? "warn" : "fail";
  const fix = `Give the fabric an mtu in the inventory, then run ${apply}.`;
  return [{ status, summary: `${seen}, and other nodes have ${usual}`, fix }];
}

interface Versioned {
  /** Versions compare only within one of these. */
  name(card: CardPort): string | undefined;
  version(card: CardPort): string | undefined;
  readonly fix: string;
}

const VERSIONED: readonly Versioned[] = [
  {
    name: ({ device }) => device.boardId && `firmware of ${device.boardId}`,
    version: ({ device }) => device.firmware,
    fix: "Name one image for this PSID under firmware in the inventory, then run provision apply.",
  },
  {
    name: ({ device }) => device.pci?.driver && `driver ${device.pci.driver}`,
    version: ({ device, testedNode }) =>
      testedNode.facts.adapterDetails.driverVersions[device.pci?.driver ?? ""] ?? "inbox",
    fix: "Name one driver in the inventory, then run provision apply.",
  },
  {
    name: () => "kernel",
    version: ({ testedNode }) => testedNode.facts.system.kernel,
    fix: "Boot the same kernel on all nodes.",
  },
];

/** Unlike versions often work together, so they only warn. Nothing is said where there is nothing to compare. */
function judgeVersions(tested: TestedCluster): Check[] {
  const cards = cardPorts(tested);
  const compared = VERSIONED.flatMap((subject) => {
    const seen = cards.flatMap((card) => {
      const [name, version] = [subject.name(card), subject.version(card)];
      return name && version ? { name, version, node: card.name } : [];
    });
    return groupBy(seen, ({ name }) => name).map((alike) => {
      const [usual, ...odd] = groupBy(alike, ({ version }) => version).sort((a, b) => b.length - a.length);
      return { name: alike[0].name, fix: subject.fix, usual: usual ?? alike, odd };
    });
  });
  const nodesOf = (seen: readonly { node: string }[]): string[] => [...new Set(seen.map(({ node }) => node))];
  const same = compared.filter(({ usual, odd }) => odd.length === 0 && nodesOf(usual).length > 1);
  const checks = compared.flatMap(({ name, fix, usual, odd }) =>
    odd.map((group): Check => {
      const summary = `${name} is ${group[0].version}, expected ${usual[0].version} as on ${listSome(nodesOf(usual))}`;
      return { id: "node.versions", status: "warn", nodes: nodesOf(group), summary, fix };
    }),
  );
  if (same.length === 0) return checks;
  const summary = `alike: ${listSome(same.map(({ name, usual }) => `${name} ${usual[0].version}`))}`;
  return [
    { id: "node.versions", nodes: nodesOf(same.flatMap(({ usual }) => usual)), ...pass(summary) },
    ...checks,
  ];
}
