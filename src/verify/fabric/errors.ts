import { portName } from "../../facts/rails.js";
import { fullGuid } from "../../facts/subnet-managers.js";
import { medianOf } from "../../text/groups.js";
import { counted } from "../../text/words.js";
import { type Check, checkNodes, foldChecks, pass, skip, type Verdict, warn } from "../check.js";
import {
  type Counters,
  CRC_ERRORS,
  ERROR_COUNTERS,
  type ErrorCounter,
  errorCounters,
  failsFrom,
  PACKETS_SENT,
} from "../../facts/counters.js";
import type { Sessions, TestedCluster } from "../nodes/tested-cluster.js";
import type { Skipped, ToolRun } from "../run-tool.js";
import { type CableEnd, cableName, endKey, isTrunk, nodesAt, type Topology } from "./topology.js";
import {
  type CardPort,
  cardPorts,
  type FabricQuery,
  type FabricVerdict,
  portWithTools,
  runDiagnostic,
  toolFailed,
  WALK_SECONDS,
} from "./card-ports.js";

/** It then needs no subnet manager, and a site's thresholds hide no count. */
const SWITCH_ERRORS = ["--switch", "--skip-sl", "--threshold-file", "/dev/null"];

/** InfiniBand drops no packet in health, so it fails when this share of them, and at least so many, are sent again. */
const TOO_MUCH_LOSS = { share: 0.001, packets: 100 };

/** Every reboot downs a link a few times, so a history counts only if it is well above that of the other cables. */
const HISTORY = { link: 20, bits: 1000, timesTheUsual: 4 };

const REPLACE_CABLE = "Reseat or replace the cable, clean its optics, or try another switch port.";

const FIXES = {
  cable: REPLACE_CABLE,
  marked: "Packets are damaged on a cable before this port's. Look for it with ibqueryerrors.",
  infiniband: "Packets are lost on the path. Look for the port that drops them with ibqueryerrors.",
  roce: "Packets are lost on the path. Give the fabric a qos in the inventory, and the switches the same PFC and ECN settings.",
};

/** Those that speak of the port's own cable, with the value at which each stops. */
const SWITCH_COUNTERS = [
  { name: "SymbolErrorCounter", kind: "bits", most: 65535 },
  { name: "PortRcvErrors", kind: "bits", most: 65535 },
  { name: "LinkErrorRecoveryCounter", kind: "link", most: 255 },
  { name: "LinkDownedCounter", kind: "link", most: 255 },
  { name: "LocalLinkIntegrityErrors", kind: "link", most: 15 },
] as const;

export interface SwitchErrors extends FabricQuery {
  /** The same query after the traffic tests. */
  readonly after?: ToolRun;
}

interface ErrorReport {
  /** By "GUID:port" and counter. Those at zero are left out. */
  readonly counts: ReadonlyMap<string, Readonly<Record<string, number>>>;
  readonly unanswered: number;
}

/** The second reading. The first is among the facts. */
export async function readErrorsAfter(
  tested: TestedCluster,
  sessions: Sessions,
): Promise<Record<string, Counters>> {
  const nodes = new Set(cardPorts(tested).map(({ testedNode }) => testedNode.node));
  const readings = [...nodes].map(async (node): Promise<[string, Counters][]> => {
    const facts = await sessions.read(tested.cluster, node, { errorCounters });
    return facts ? [[node.name, facts.errorCounters]] : [];
  });
  return Object.fromEntries((await Promise.all(readings)).flat());
}

/** Only growth counts: the totals hold every reboot and every pulled cable since they were last reset. */
export function judgeErrors(
  tested: TestedCluster,
  after: Readonly<Record<string, Counters>>,
  topologies: Iterable<Topology> = [],
  terabitsOfSoak = 0,
): Check[] {
  const cables = new Map(
    [...topologies].flatMap((topology) =>
      topology.cables.flatMap(({ ends }) => ends.map(({ guid }) => [guid, ends] as const)),
    ),
  );
  const active = cardPorts(tested).filter(({ port }) => port.state === "ACTIVE");
  return foldChecks(
    checkNodes("rdma.errors", active, (card) =>
      judgePort(card, after[card.name] ?? {}, cables.get(card.port.guid ?? ""), terabitsOfSoak),
    ),
  );
}

function judgePort(
  card: CardPort,
  after: Counters,
  cable: readonly CableEnd[] | undefined,
  terabitsOfSoak: number,
): Verdict {
  const where = `${portName(card)} on fabric ${card.fabric.name}`;
  const readings = countersOf(card).flatMap(([path, { file, kind, bits }]) => {
    const [from, to] = [card.testedNode.facts.errorCounters[path], after[path]];
    if (from === undefined || to === undefined) return [];
    // A counter that fell was reset in between.
    const growth = Number(BigInt(to) < BigInt(from) ? to : BigInt(to) - BigInt(from));
    const stopped = bits !== undefined && Number(to) === 2 ** bits - 1;
    return { name: file.replace(/.*\//, ""), kind, growth, stopped, to };
  });
  if (readings.length === 0) return skip(`the error counters of ${where} could not be read`);

  const grown = readings.filter(({ growth }) => growth > 0);
  if (grown.length > 0) {
    const list = grown.map(({ name, growth }) => `${name} +${growth}`).join(", ");
    const has = (...kinds: ErrorCounter["kind"][]): boolean => grown.some(({ kind }) => kinds.includes(kind));
    const lost = grown.reduce((sum, { kind, growth }) => sum + (kind === "loss" ? growth : 0), 0);
    const isLossy =
      card.fabric.type === "infiniband" &&
      lost >= Math.max(TOO_MUCH_LOSS.packets, TOO_MUCH_LOSS.share * packetsSent(card, after));
    const status =
      isLossy || grown.some(({ kind, growth }) => growth >= failsFrom(kind, terabitsOfSoak))
        ? "fail"
        : "warn";
    const summary = `${where} counted ${list} during the tests, expected none`;
    if (has("link", "bits")) {
      const named = cable && cableName(cable);
      const text = named ? `${summary}; its cable is ${named.name}` : summary;
      return {
        status,
        summary: text,
        fix: FIXES.cable,
        fault: "damaged-on-host-cable",
        cables: named && [named],
      };
    }
    if (has("marked")) return { status, summary, fix: FIXES.marked, fault: "damaged-on-the-way" };
    return {
      status,
      summary,
      fix: FIXES[card.fabric.type === "infiniband" ? "infiniband" : "roce"],
      fault: "lost-packets",
    };
  }
  const stopped = readings.filter((reading) => reading.stopped).map(({ name, to }) => `${name} at ${to}`);
  if (stopped.length > 0 && card.fabric.type === "infiniband") {
    return warn(
      `${where} has ${stopped.join(", ")}, the most it can count, so new errors would not show`,
      `Reset the counters with perfquery -C ${card.device.name} -P ${card.port.number} -R, and verify again.`,
    );
  }
  return pass(`${where} counted no errors during the tests`);
}

/** Infinity where that is not known. */
function packetsSent({ device, port, testedNode }: CardPort, after: Counters): number {
  const path = `/sys/class/infiniband/${device.name}/ports/${port.number}/${PACKETS_SENT}`;
  const [from, to] = [testedNode.facts.errorCounters[path], after[path]];
  return from === undefined || to === undefined ? Infinity : Number(BigInt(to) - BigInt(from));
}

function countersOf({ device, port }: CardPort): (readonly [string, ErrorCounter])[] {
  const folder = `/sys/class/infiniband/${device.name}/ports/${port.number}`;
  return [
    ...ERROR_COUNTERS.map((counter) => [`${folder}/${counter.file}`, counter] as const),
    ...(port.linkLayer === "Ethernet"
      ? [[`/sys/class/net/${port.netdev}/${CRC_ERRORS.file}`, CRC_ERRORS] as const]
      : []),
  ];
}

export async function querySwitches(
  ports: readonly CardPort[],
  sessions: Sessions,
): Promise<FabricQuery | Skipped> {
  const from = portWithTools(ports, ["ibqueryerrors"]);
  if ("skipped" in from) return from;
  if (from.port.state !== "ACTIVE") return { skipped: "no port is active" };
  return runDiagnostic(from, sessions, "ibqueryerrors", SWITCH_ERRORS, WALK_SECONDS);
}

/** What the switches counted during the tests. The cable of a host that is not under test only warns. */
export function judgeSwitchErrors(
  topology: Topology | undefined,
  { node, run, after: second = run }: SwitchErrors,
  terabitsOfSoak: number,
): FabricVerdict[] {
  const [before, after] = [run, second].map(({ output }) => readErrorReport(output));
  if (!before || !after) return [toolFailed("ibqueryerrors", node, before ? second : run)];
  if (!topology) return [skip("the fabric's cables are not known")];
  const requests = counted(Math.max(before.unanswered, after.unanswered), "request");
  const unanswered = skip(`${requests} for the switches' counters got no answer`);
  // Old errors that only the second reading got would look new.
  if (before.unanswered > after.unanswered) return [unanswered];

  const cables = topology.cables.map(({ ends }) => ({ ends, readings: readingsOf(ends, before, after) }));
  const usualDowns = medianOf(cables.map(({ readings }) => earlierCount(readings, "link")));
  const verdicts = cables.flatMap(({ ends, readings }) =>
    judgeCable(ends, isTrunk(topology, ends), readings, { usualDowns, terabitsOfSoak }),
  );
  if (verdicts.length > 0) return verdicts;
  if (after.unanswered > 0) return [unanswered];
  return [pass("no switch counted errors on a cable during the tests")];
}

interface Reading {
  readonly name: string;
  readonly kind: "link" | "bits";
  /** The larger of the two ends' counts before the tests. */
  readonly earlier: number;
  readonly growth: number;
  readonly stopped: boolean;
}

function readingsOf(ends: readonly CableEnd[], before: ErrorReport, after: ErrorReport): Reading[] {
  return SWITCH_COUNTERS.map(({ name, kind, most }) => {
    const values = ends.map((end) =>
      [before, after].map(({ counts }) => counts.get(endKey(end))?.[name] ?? 0),
    );
    // A counter that fell was reset in between.
    const growth = values.reduce((sum, [from = 0, to = 0]) => sum + (to < from ? to : to - from), 0);
    return {
      name,
      kind,
      earlier: Math.max(...values.map(([from = 0]) => from)),
      growth,
      stopped: values.some(([, to]) => to === most),
    };
  });
}

function earlierCount(readings: readonly Reading[], wanted: Reading["kind"]): number {
  return readings.reduce((sum, { kind, earlier }) => sum + (kind === wanted ? earlier : 0), 0);
}

function judgeCable(
  ends: readonly CableEnd[],
  betweenSwitches: boolean,
  readings: readonly Reading[],
  { usualDowns, terabitsOfSoak }: { readonly usualDowns: number; readonly terabitsOfSoak: number },
): FabricVerdict[] {
  const nodes = nodesAt(ends);
  const named = cableName(ends);
  const cable = named.name;
  const fault = nodes.length > 0 ? "damaged-on-host-cable" : "damaged-between-switches";
  const where = { ...(nodes.length > 0 && { nodes }), fault, cables: [named] } as const;
  const grown = readings.filter(({ growth }) => growth > 0);
  if (grown.length > 0) {
    const list = grown.map(({ name, growth }) => `${name} +${growth}`).join(", ");
    const isOurs = betweenSwitches || nodes.length > 0;
    // Someone else's machine may just have been rebooted.
    const failing = grown.filter(({ kind, growth }) => growth >= failsFrom(kind, terabitsOfSoak));
    if (!isOurs && failing.every(({ kind }) => kind === "link")) return [];
    const status = isOurs && failing.length > 0 ? "fail" : "warn";
    const summary = `${cable}: ${list} during the tests, expected none`;
    return [{ ...where, status, summary, fix: REPLACE_CABLE }];
  }
  const stopped = readings.filter((reading) => reading.stopped).map(({ name }) => name);
  if (stopped.length === 0) {
    const flaps =
      earlierCount(readings, "link") >= Math.max(HISTORY.link, HISTORY.timesTheUsual * usualDowns);
    if (!flaps && earlierCount(readings, "bits") < HISTORY.bits) return [];
    const totals = readings.flatMap(({ name, earlier }) => (earlier > 0 ? `${name} ${earlier}` : []));
    const summary = `${cable}: ${totals.join(", ")} from before the tests, expected few`;
    const fix =
      "Run verify with --soak. If the counts stay as they are, reset them with ibqueryerrors --switch --clear-errors.";
    return [{ ...where, status: "warn", summary, fix, fault: "history-of-errors" }];
  }
  const summary = `${cable}: ${stopped.join(", ")} at the most it can count, so new errors would not show`;
  const fix = "Reset the switches' counters with ibqueryerrors --switch --clear-errors, and verify again.";
  return [{ ...where, status: "warn", summary, fix }];
}

/** `ibqueryerrors`, if it came to its end. Its exit status is 1 whenever a counter is not zero. */
function readErrorReport(output: string): ErrorReport | undefined {
  if (!output.includes("## Summary:")) return undefined;
  const ports = [...output.matchAll(/^ +GUID (\w+) port (\d+):(.*)/gm)].map(
    ([, guid = "", port, list = ""]) => {
      const counters = [...list.matchAll(/\[(\w+) == (\d+)/g)].map(
        ([, name = "", count]) => [name, Number(count)] as const,
      );
      return [`${fullGuid(guid)}:${port}`, Object.fromEntries(counters)] as const;
    },
  );
  return { counts: new Map(ports), unanswered: Number(/(\d+) PMA query failures/.exec(output)?.[1] ?? 0) };
}
