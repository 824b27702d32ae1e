import type { Fabric } from "../../model/cluster.js";
import { type Check, type CheckId, foldChecks, skip } from "../check.js";
import type { Sessions, TestedCluster } from "../nodes/tested-cluster.js";
import { ran, type Skipped } from "../run-tool.js";
import { judgeCables } from "./cables.js";
import {
  cardPorts,
  type FabricQuery,
  type FabricVerdict,
  portWithTools,
  runDiagnostic,
  toolFailed,
  WALK_SECONDS,
} from "./card-ports.js";
import { judgeSwitchErrors, querySwitches, type SwitchErrors } from "./errors.js";
import { judgeIbdiagnet, runIbdiagnet } from "./ibdiagnet.js";
import { leavesOf, type Topology, topologyOf } from "./topology.js";
import { judgeUplinks } from "./uplinks.js";
import { askManagers, judgeManagers, type ManagerQueries, masterGuidOf } from "./managers.js";
import { judgePrefixes } from "./prefixes.js";

const NO_ACCESS = /can't open UMAD port|can't init UMAD|Failed to open|Can't open MAD port/i;

/** What the diagnostics say about one InfiniBand fabric. Each runs on one port that has a link. */
export interface FabricEvidence {
  readonly fabric: string;
  readonly managers: ManagerQueries | Skipped;
  /** `iblinkinfo`. */
  readonly links: FabricQuery | Skipped;
  /** Absent where no node has it. */
  readonly ibdiagnet?: FabricQuery;
  /** `ibqueryerrors` before the traffic tests. */
  readonly switchErrors?: SwitchErrors | Skipped;
}

/** Asks each InfiniBand fabric about itself. Nothing is set and no counter is reset. */
export async function queryFabrics(
  tested: TestedCluster,
  sessions: Sessions,
  onProgress: (text: string) => void,
): Promise<FabricEvidence[]> {
  const evidence: FabricEvidence[] = [];
  for (const fabric of tested.cluster.fabrics.filter(({ type }) => type === "infiniband")) {
    const ports = cardPorts(tested, fabric);
    if (ports.length === 0) continue;
    onProgress(`managers and links of fabric ${fabric.name}`);
    const asker = portWithTools(ports, ["sminfo", "saquery"]);
    const walker = portWithTools(ports, ["iblinkinfo"]);
    const auditor = portWithTools(ports, ["ibdiagnet"]);
    evidence.push({
      fabric: fabric.name,
      managers: "skipped" in asker ? asker : await askManagers(asker, ports, sessions),
      links:
        "skipped" in walker
          ? walker
          : await runDiagnostic(walker, sessions, "iblinkinfo", ["--line"], WALK_SECONDS),
      ibdiagnet: "skipped" in auditor ? undefined : await runIbdiagnet(auditor, sessions),
      switchErrors: await querySwitches(ports, sessions),
    });
  }
  return evidence;
}

/** By the name of each fabric that could be walked. */
export function topologiesOf(
  tested: TestedCluster,
  evidence: readonly FabricEvidence[],
): Map<string, Topology> {
  return new Map(
    evidence.flatMap(({ fabric, links }) => {
      const topology = topologyOf(
        links,
        cardPorts(tested).filter((card) => card.fabric.name === fabric),
      );
      return topology ? [[fabric, topology] as const] : [];
    }),
  );
}

/** By the GUID of a host's port: that of its switch. */
export function switchesOfPorts(
  tested: TestedCluster,
  evidence: readonly FabricEvidence[],
): Map<string, string> {
  return new Map([...topologiesOf(tested, evidence).values()].flatMap((topology) => [...leavesOf(topology)]));
}

/** The uplinks of a fabric that is `inBaseline` are compared with that, and not with each other. */
export function judgeFabrics(
  tested: TestedCluster,
  evidence: readonly FabricEvidence[],
  inBaseline: readonly string[] = [],
): Check[] {
  const masters = evidence.flatMap(({ fabric, managers }) => {
    const guid = ran(managers) && masterGuidOf(managers);
    return guid ? [[fabric, guid] as const] : [];
  });
  const ofEach = onEachFabric(tested, evidence, (fabric, seen) => {
    const managers = verdictsOn(seen.managers, (queries) => judgeManagers(tested, fabric, queries));
    const lacksMaster = managers.some(({ fault }) => fault === "no-master");
    const ports = cardPorts(tested, fabric);
    const topology = topologyOf(seen.links, ports);
    const ofCables = ({ node, run }: FabricQuery): FabricVerdict[] =>
      topology
        ? judgeCables(fabric, ports, topology, node, lacksMaster)
        : [toolFailed("iblinkinfo", node, run)];
    return [
      ["ib.manager", managers],
      ["ib.links", verdictsOn(seen.links, ofCables)],
      ["ib.uplinks", topology && !inBaseline.includes(fabric.name) ? judgeUplinks(topology) : []],
      ["ib.ibdiagnet", verdictsOn(seen.ibdiagnet, (report) => [judgeIbdiagnet(report)])],
    ];
  });
  return [...ofEach, ...judgePrefixes(tested, new Map(masters))];
}

/** Adds the second reading of the switches' error counters. */
export async function readSwitchesAfter(
  tested: TestedCluster,
  sessions: Sessions,
  fabrics: readonly FabricEvidence[],
): Promise<FabricEvidence[]> {
  const readings = fabrics.map(async (seen) => {
    if (!ran(seen.switchErrors)) return seen;
    const ports = cardPorts(tested).filter(({ fabric }) => fabric.name === seen.fabric);
    const again = await querySwitches(ports, sessions);
    return { ...seen, switchErrors: ran(again) ? { ...seen.switchErrors, after: again.run } : again };
  });
  return Promise.all(readings);
}

/** Takes the evidence as it is after the traffic tests. */
export function judgeSwitches(
  tested: TestedCluster,
  evidence: readonly FabricEvidence[],
  terabitsOfSoak = 0,
): Check[] {
  return onEachFabric(tested, evidence, (fabric, { links, switchErrors }) => [
    [
      "ib.errors",
      verdictsOn(switchErrors, (seen) =>
        judgeSwitchErrors(topologyOf(links, cardPorts(tested, fabric)), seen, terabitsOfSoak),
      ),
    ],
  ]);
}

/** `judge` gives the verdicts by the id of their check. */
function onEachFabric(
  tested: TestedCluster,
  evidence: readonly FabricEvidence[],
  judge: (fabric: Fabric, seen: FabricEvidence) => [CheckId, readonly FabricVerdict[]][],
): Check[] {
  return foldChecks(
    tested.cluster.fabrics.flatMap((fabric) => {
      const seen = evidence.find((entry) => entry.fabric === fabric.name);
      const nodes = cardPorts(tested, fabric).map(({ name }) => name);
      return (seen ? judge(fabric, seen) : []).flatMap(([id, verdicts]) =>
        verdicts.map((one) => ({ id, nodes, ...one, summary: `fabric ${fabric.name}: ${one.summary}` })),
      );
    }),
  );
}

function verdictsOn<Run extends FabricQuery>(
  step: Run | Skipped | undefined,
  judge: (step: Run) => readonly FabricVerdict[],
): readonly FabricVerdict[] {
  if (!step) return [];
  if (!ran(step)) return [skip(step.skipped, step.fix)];
  const { command, status, output } = step.run;
  if (status === 0 || !NO_ACCESS.test(output)) return judge(step);
  // A tool that cannot open the port has learnt nothing about the fabric.
  const fix = "Load the module ib_umad: provision apply --only driver.";
  return [{ ...skip(`${command} cannot open the port on ${step.node}`, fix), output }];
}
