import type { Fabric } from "../../model/cluster.js";
import { groupBy } from "../../text/groups.js";
import { counted, figure, listSome } from "../../text/words.js";
import { type Check, fail, foldChecks, pass, skip, type Verdict, warn } from "../check.js";
import { CHECK_CABLE } from "../fabric/card-checks.js";
import { cableKey, cableName, endKey, endName, nodesAt } from "../fabric/topology.js";
import type { TestedCluster } from "../nodes/tested-cluster.js";
import type { Baseline } from "./file.js";
import type { CableRecord, FabricRecord, Measurements, PortRecord } from "./measurements.js";

/** Of the baseline's figure. One that the link or the bus sets repeats within a few percent, while routes vary. */
const LEAST_SHARE = { ofLink: 0.9, bisection: 0.75 };

/** Even an old bus carries this much of a port's rate. */
const LEAST_SHARE_OF_RATE = 0.2;

/** Such a figure varies severalfold with the node's load, and says nothing of the fabric. */
function isBoundByCpu(fabric: Fabric, { bandwidthGbps = 0, rateGbps = 0 }: PortRecord): boolean {
  return fabric.type === "soft-roce" || bandwidthGbps < LEAST_SHARE_OF_RATE * rateGbps;
}

/** Where one of these has failed, a lower figure is its consequence. */
const SLOWS_PORTS: readonly Check["id"][] = [
  "rdma.rate",
  "rdma.pcie",
  "rdma.errors",
  "ib.errors",
  "ib.links",
];

const SAVE_AGAIN = "If that was intended, save a new baseline.";

/** `earlier` are this run's other checks. What they fail already is not failed twice. */
export function judgeBaseline(
  tested: TestedCluster,
  baseline: Baseline,
  now: Measurements,
  earlier: readonly Check[],
): Check[] {
  const failing = earlier.filter(({ status }) => status === "fail");
  const knownCables = new Set(failing.flatMap(({ cables = [] }) => cables.map(({ ends }) => ends.join(" "))));
  const knownSlow = new Set(failing.flatMap(({ id, nodes }) => (SLOWS_PORTS.includes(id) ? nodes : [])));
  const knownDown = new Set(failing.flatMap(({ id, nodes }) => (id === "rdma.port" ? nodes : [])));
  const asked = new Set([...tested.reachable, ...tested.unreachable].map(({ node }) => node.name));
  const checks = tested.cluster.fabrics.flatMap((fabric): Check[] => {
    const [before, after] = [baseline, now].map(({ fabrics }) =>
      fabrics.find(({ name }) => name === fabric.name),
    );
    const ports = now.ports.filter((port) => port.fabric === fabric.name);
    const nodes = [...new Set(ports.map(({ node }) => node))];
    if (nodes.length === 0 || !after) return [];
    if (!before)
      return [
        {
          id: "baseline.ports",
          nodes,
          ...warn(`the baseline has no fabric ${fabric.name}`, "Give a baseline of this cluster."),
        },
      ];
    const named = (
      id: Check["id"],
      verdicts: readonly (Verdict & { nodes?: readonly string[] })[],
    ): Check[] =>
      verdicts.map((one) => ({
        id,
        ...one,
        nodes: one.nodes?.length ? one.nodes : nodes,
        summary: `fabric ${fabric.name}: ${one.summary}`,
      }));
    return [
      ...named("baseline.cables", compareCables(before, after, asked, knownCables)),
      ...named("baseline.ports", [
        ...lostPorts(
          baseline.ports.filter((port) => port.fabric === fabric.name && !knownDown.has(port.node)),
          now.ports,
          tested,
        ),
        ...(baseline.accepted
          ? []
          : [warn("the baseline is of a run that was not accepted", "Save a new one from a run that is.")]),
        ...comparePorts(fabric, baseline, ports, knownSlow, after.cables !== undefined),
        ...(!nodes.some((node) => knownSlow.has(node)) &&
        baseline.ports.some((port) => port.fabric === fabric.name && !isBoundByCpu(fabric, port))
          ? compareBisection(before, after)
          : []),
      ]),
    ];
  });
  return foldChecks(checks);
}

type PlacedVerdict = Verdict & { readonly nodes?: readonly string[] };

function compareCables(
  before: FabricRecord,
  after: FabricRecord,
  asked: ReadonlySet<string>,
  known: ReadonlySet<string>,
): PlacedVerdict[] {
  if (!before.cables) return [];
  if (!after.cables)
    return [skip("its cables are not known now, so they were not compared with the baseline")];
  const switches = new Set(before.switches?.map(({ guid }) => guid));
  const byKey = new Map(after.cables.map((cable) => [cableKey(cable.ends), cable]));
  const wasThere = new Set(before.cables.map(({ ends }) => cableKey(ends)));
  const added = after.cables.filter(({ ends }) => !wasThere.has(cableKey(ends)));
  const addedAt = new Map(added.flatMap((cable) => cable.ends.map((end) => [endKey(end), cable] as const)));

  const changes = before.cables.flatMap(({ ends, dataGbps = 0 }): PlacedVerdict | [] => {
    const cable = cableName(ends);
    const where = { nodes: nodesAt(ends).filter((node) => asked.has(node)), cables: [cable] };
    // A host that is not under test may simply be off.
    const status = where.nodes.length > 0 || ends.every(({ guid }) => switches.has(guid)) ? "fail" : "warn";
    const same = byKey.get(cableKey(ends));
    if (same) {
      if ((same.dataGbps ?? 0) >= dataGbps || known.has(cableKey(ends))) return [];
      const summary = `${cable.name} carries ${same.dataGbps} Gb/s of data, expected ${dataGbps} as in the baseline`;
      return { ...where, status, summary, fix: `${CHECK_CABLE} ${SAVE_AGAIN}`, fault: "slower-cable" };
    }
    const stayed = ends.find((end) => addedAt.has(endKey(end)));
    const far = ({ ends: both }: CableRecord): string =>
      both
        .filter((end) => endKey(end) !== (stayed && endKey(stayed)))
        .map(endName)
        .join();
    const moved = stayed && addedAt.get(endKey(stayed));
    if (stayed && moved) {
      const summary = `${endName(stayed)} leads to ${far(moved)}, expected ${far({ ends })} as in the baseline`;
      return {
        ...warn(summary, `Move the cable back. ${SAVE_AGAIN}`),
        nodes: where.nodes,
        fault: "moved-cable",
      };
    }
    const fix = `Reseat the cable at both ends, and check that both ports are on. ${SAVE_AGAIN}`;
    return {
      ...where,
      status,
      summary: `${cable.name} has no link, expected one as in the baseline`,
      fix,
      fault: "lost-cable",
    };
  });
  const more = added.length > 0 ? `, and ${added.length} are new` : "";
  return changes.length > 0
    ? changes
    : [pass(`all ${counted(before.cables.length, "cable")} of the baseline are in place and as fast${more}`)];
}

/** Without an inventory, nothing else expects a card that is gone. Ports are counted, as their names may have changed. */
function lostPorts(
  before: readonly PortRecord[],
  now: readonly PortRecord[],
  { reachable }: TestedCluster,
): PlacedVerdict[] {
  const counts = new Map(reachable.map(({ name }) => [name, 0]));
  for (const { node, fabric } of now)
    if (fabric === before[0]?.fabric) counts.set(node, (counts.get(node) ?? 0) + 1);
  return groupBy(before, ({ node }) => node).flatMap((own) => {
    const [{ node }] = own;
    const count = counts.get(node) ?? Infinity;
    const summary = `the node has ${counted(count, "port")}, expected ${own.length} as in the baseline`;
    return count < own.length
      ? {
          ...fail(summary, `Look for a card that is gone. ${SAVE_AGAIN}`),
          nodes: [node],
          fault: "slower-port",
        }
      : [];
  });
}

function comparePorts(
  fabric: Fabric,
  baseline: Baseline,
  ports: readonly PortRecord[],
  knownSlow: ReadonlySet<string>,
  hasCables: boolean,
): PlacedVerdict[] {
  const earlier = new Map(baseline.ports.map((port) => [port.name, port]));
  const pairs = ports.flatMap((port) => {
    const before = earlier.get(port.name);
    return before ? { port, before } : [];
  });

  const changes = pairs.flatMap(({ port, before }): PlacedVerdict | [] => {
    const isBelow = (key: "rateGbps" | "pcieSpeed" | "pcieWidth" | "bandwidthGbps", share = 1): boolean =>
      (port[key] ?? Infinity) < share * (before[key] ?? 0);
    const slower = (verdict: Verdict): PlacedVerdict => ({
      ...verdict,
      nodes: [port.node],
      fault: "slower-port",
    });
    if (knownSlow.has(port.node) || (hasCables && isBelow("rateGbps"))) return [];
    if (isBelow("rateGbps"))
      return slower(
        fail(
          `${port.device} runs at ${port.rateGbps} Gb/s, expected ${before.rateGbps} as in the baseline`,
          `${CHECK_CABLE} ${SAVE_AGAIN}`,
        ),
      );
    if (isBelow("pcieSpeed") || isBelow("pcieWidth")) {
      const [seen, expected] = [port, before].map(
        ({ pcieSpeed, pcieWidth }) => `${pcieSpeed} GT/s x${pcieWidth}`,
      );
      return slower(
        fail(
          `${port.device} has PCIe ${seen}, expected ${expected} as in the baseline`,
          `Reseat the card. ${SAVE_AGAIN}`,
        ),
      );
    }
    if (isBoundByCpu(fabric, before) || !isBelow("bandwidthGbps", LEAST_SHARE.ofLink)) return [];
    const summary = `${port.device} reaches ${figure(port.bandwidthGbps ?? 0)} Gb/s at best, expected about ${figure(before.bandwidthGbps ?? 0)} as in the baseline`;
    return slower(
      warn(
        [summary, ...versionChanges([{ port, before }])].join("; "),
        "Look at the node's load and power settings, and at what has changed on it.",
      ),
    );
  });
  if (pairs.length === 0)
    return [warn("the baseline has none of these ports", "Give a baseline of this cluster.")];
  const date = baseline.at.slice(0, 10);
  const unmeasured = pairs.some(({ before }) => isBoundByCpu(fabric, before))
    ? ["bandwidth that the CPUs limit is not compared"]
    : [];
  const summary = [
    `${counted(pairs.length, "port")} as fast as on ${date}`,
    ...unmeasured,
    ...versionChanges(pairs),
  ];
  return changes.length > 0 ? changes : [pass(summary.join("; "))];
}

function versionChanges(pairs: readonly { port: PortRecord; before: PortRecord }[]): string[] {
  return (["kernel", "driver", "firmware"] as const).flatMap((key) => {
    const changed = pairs.filter(({ port, before }) => port[key] !== before[key]);
    const steps = groupBy(changed, ({ port, before }) => [before[key], port[key]]).map(
      ([{ port, before }]) => `${before[key] ?? "inbox"} to ${port[key] ?? "inbox"}`,
    );
    return steps.length > 0 ? `the ${key} went from ${listSome(steps)}` : [];
  });
}

function compareBisection(before: FabricRecord, after: FabricRecord): PlacedVerdict[] {
  const [was, is] = [before.bisectionGbps ?? 0, after.bisectionGbps ?? Infinity];
  if (before.bisectionPorts !== after.bisectionPorts || is >= LEAST_SHARE.bisection * was) return [];
  const summary = `all ports at once send ${figure(is)} Gb/s, expected about ${figure(was)} as in the baseline`;
  return [
    warn(
      summary,
      "Check the cables between the switches, the routing engine, and other traffic on the fabric.",
    ),
  ];
}
