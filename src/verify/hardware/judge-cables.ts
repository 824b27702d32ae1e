import { portName } from "../../facts/rails.js";
import type { Diagnosis } from "../../model/evidence-hardware.js";
import type { Fabric } from "../../model/fabric.js";
import { groupBy } from "../../text/groups.js";
import { counted, listSome } from "../../text/words.js";
import { describeEnd } from "../run-tool.js";
import { usualPortRate, usualRate, type CardPort, type FabricVerdict } from "./card-ports.js";
import { readLinkInfo, type FabricPort } from "./diagnostics-output.js";
import { CHECK_CABLE, shortfall } from "./judge-ports.js";
import { declaredRate } from "./rates.js";

/** A port in any other physical state has a cable on which it cannot settle. */
const AT_REST = ["LinkUp", "Polling", "Disabled", "Sleep"];

interface Fault {
  readonly status: "warn" | "fail";
  readonly ends: readonly FabricPort[];
  readonly problem: string;
  readonly fix: string;
}

/** Every link that `iblinkinfo` found. Those of machines that are not under test only warn. */
export function judgeCables(
  fabric: Fabric,
  ours: readonly CardPort[],
  { node, run }: Diagnosis,
): FabricVerdict[] {
  const ports = readLinkInfo(run.output);
  if (run.status !== 0 || ports.length === 0)
    return [
      {
        status: "skip",
        summary: `iblinkinfo on ${node} ${describeEnd(run)}`,
        output: run.output.slice(-1000),
      },
    ];

  const owners = new Map(ours.map((card) => [card.port.guid, card]));
  const switches = new Set(
    groupBy(ports, ({ guid }) => guid).flatMap(([{ guid }, more]) => (more ? guid : [])),
  );
  const isTrunk = (ends: readonly FabricPort[]): boolean => ends.every(({ guid }) => switches.has(guid));
  const cables = groupBy(
    ports.filter(({ peer }) => peer),
    (end) => [end, end.peer].map((one) => `${one?.guid}:${one?.port}`).sort(),
  );
  const declared = declaredRate(fabric);
  const usualTrunk = usualRate(cables.filter(isTrunk).map(([{ rate }]) => rate));
  const usualHost = declared ? undefined : usualPortRate(ours);
  const managed = ports.some(({ state }) => state === "Active");

  const faults = cables.flatMap((ends): Fault[] => {
    const [{ rate, state }] = ends;
    const short = rate && shortfall(rate, declared, isTrunk(ends) ? usualTrunk : usualHost);
    if (short) {
      const inUse = isTrunk(ends) || ends.some(({ guid }) => owners.has(guid));
      const problem = `${rate.text}, expected ${short.expected}`;
      return [{ status: inUse ? short.status : "warn", ends, problem, fix: CHECK_CABLE }];
    }
    if (!managed || state === "Active") return [];
    const fix = "If it stays so, look for this port in the master subnet manager's log.";
    return [{ status: "warn", ends, problem: `${state}, expected Active`, fix }];
  });
  for (const end of ports.filter(({ physicalState }) => !AT_REST.includes(physicalState)))
    faults.push({
      status: "warn",
      ends: [end],
      problem: `${end.physicalState}, expected LinkUp`,
      fix: CHECK_CABLE,
    });

  const endName = ({ guid, name, port }: FabricPort): string => {
    const card = owners.get(guid);
    return card ? `${card.member.node.name} ${portName(card)}` : `"${name}" ${guid} port ${port}`;
  };
  const verdicts = groupBy(faults, ({ status, problem }) => [status, problem]).map((alike): FabricVerdict => {
    const [{ status, problem, fix }] = alike;
    const nodes = alike.flatMap(({ ends }) =>
      ends.flatMap(({ guid }) => owners.get(guid)?.member.node.name ?? []),
    );
    const names = alike.map(({ ends }) => ends.map(endName).sort().reverse().join(" ↔ "));
    return { status, ...(nodes.length > 0 && { nodes }), summary: `${listSome(names)}: ${problem}`, fix };
  });
  verdicts.push(...strays(ours, ports, node));
  if (verdicts.length > 0) return verdicts;
  return [{ status: "pass", summary: `${counted(cables.length, "link")}, none degraded` }];
}

/** The second function of a card that sits in two slots is not in the list either, so the traffic tests decide. */
function strays(ours: readonly CardPort[], found: readonly FabricPort[], from: string): FabricVerdict[] {
  const guids = new Set(found.map(({ guid }) => guid));
  const missing = ours.filter(
    ({ device, port }) => !device.pci?.virtualFunction && !guids.has(port.guid ?? ""),
  );
  if (missing.length === 0) return [];
  const names = listSome(missing.map((card) => `${card.member.node.name} ${portName(card)}`));
  return [
    {
      status: "warn",
      nodes: missing.map(({ member }) => member.node.name),
      summary: `${names}: has a link, but not to the switches that ${from} is on, expected one fabric`,
      fix: "Check that the cables of two rails are not swapped, and the cables between the switches.",
    },
  ];
}
