import { portName } from "../../facts/rails.js";
import type { Fabric } from "../../model/cluster.js";
import { groupBy } from "../../text/groups.js";
import { counted, listSome } from "../../text/words.js";
import { type CheckFault, pass, warn } from "../check.js";
import { ACCEPT_RATE, CHECK_CABLE, hostShortfall, type Shortfall } from "./card-checks.js";
import { type CardPort, type FabricVerdict, type UsualRates, usualRate, usualRates } from "./card-ports.js";
import { compareRates, declaredRate, type Rate } from "../../model/rates.js";
import {
  type Cable,
  type CableEnd,
  cableName,
  type FabricPort,
  isTrunk,
  nodesAt,
  type Topology,
} from "./topology.js";

/** A port in any other physical state has a cable on which it cannot settle. */
const AT_REST = ["LinkUp", "Polling", "Disabled", "Sleep"];

interface CableProblem {
  readonly status: "warn" | "fail";
  readonly ends: readonly CableEnd[];
  readonly problem: string;
  readonly fix: string;
  readonly fault?: CheckFault;
}

/** Every link of the fabric, as seen from the node `from`. Those of machines that are not under test only warn. */
export function judgeCables(
  fabric: Fabric,
  ours: readonly CardPort[],
  topology: Topology,
  from: string,
  lacksMaster: boolean,
): FabricVerdict[] {
  const { ports, cables } = topology;
  const owners = new Map(ours.map((card) => [card.port.guid, card]));
  const usual = usualRates(ours);
  const ofTrunk = trunkJudge(
    fabric,
    cables.filter(({ ends }) => isTrunk(topology, ends)),
  );
  const managed = !lacksMaster && ports.some(({ state }) => state === "Active");

  const faults = cables.flatMap((cable): CableProblem[] => {
    const { ends, rate, state } = cable;
    const card = ends.map(({ guid }) => owners.get(guid)).find(Boolean);
    const betweenSwitches = isTrunk(topology, ends);
    const short =
      rate && (betweenSwitches ? ofTrunk(cable, rate) : hostCableShortfall(fabric, card, cable, rate, usual));
    if (short) {
      const accept = betweenSwitches
        ? "If it is as it should be, give the fabric that switch_rate in the inventory."
        : ACCEPT_RATE;
      const problem = `${rate.text}, expected ${short.expected}`;
      return [
        {
          status: short.status,
          ends,
          problem,
          fix: `${CHECK_CABLE} ${accept}`,
          fault: card ? "slow-host-cable" : undefined,
        },
      ];
    }
    // A port that waits for a manager has a good cable, and rdma.port reports our own.
    if (!managed || card || state === "Active") return [];
    const fix = "If it stays so, look for this port in the master subnet manager's log.";
    return [{ status: "warn", ends, problem: `${state}, expected Active`, fix }];
  });
  for (const end of ports.filter(({ physicalState }) => !AT_REST.includes(physicalState))) {
    const problem = `${end.physicalState}, expected LinkUp`;
    faults.push({ status: "warn", ends: [end], problem, fix: CHECK_CABLE });
  }

  const alikeFaults = groupBy(faults, ({ status, problem, fix, fault }) => [status, problem, fix, fault]);
  const verdicts = alikeFaults.map((alike): FabricVerdict => {
    const [{ status, problem, fix, fault }] = alike;
    const nodes = alike.flatMap(({ ends }) => nodesAt(ends));
    const named = alike.map(({ ends }) => cableName(ends));
    const summary = `${listSome(named.map(({ name }) => name))}: ${problem}`;
    return { status, ...(nodes.length > 0 && { nodes }), summary, fix, fault, cables: named };
  });
  verdicts.push(...portsOffTheFabric(ours, ports, from));
  return verdicts.length > 0 ? verdicts : [pass(`${counted(cables.length, "link")}, none degraded`)];
}

function hostCableShortfall(
  fabric: Fabric,
  card: CardPort | undefined,
  { couldBe }: Cable,
  rate: Rate,
  usual: UsualRates,
): Shortfall | undefined {
  const short = hostShortfall(rate, { declared: declaredRate(fabric, card?.hca), couldBe, ...usual(card) });
  return short && (card ? short : { ...short, status: "warn" });
}

/** Switches of two generations may meet at the older one's rate, so being slower than most only warns. */
function trunkJudge(
  fabric: Fabric,
  trunks: readonly Cable[],
): (cable: Cable, rate: Rate) => Shortfall | undefined {
  const switchesOf = ({ ends }: Cable): string =>
    ends
      .map(({ guid }) => guid)
      .sort()
      .join();
  const fastest = (some: readonly Cable[]): Rate | undefined =>
    some.flatMap(({ rate }) => rate ?? []).sort((a, b) => b.dataGbps - a.dataGbps)[0];
  const parallel = new Map(groupBy(trunks, switchesOf).map((side) => [switchesOf(side[0]), fastest(side)]));
  const accepted = declaredRate({ ...fabric, rate: fabric.switchRate });
  const ofHosts = declaredRate(fabric);
  const usual = usualRate(trunks.map(({ rate }) => rate));
  return (cable, rate) => {
    const isBelow = (other: Rate | undefined): other is Rate =>
      other !== undefined && compareRates(rate, other) < 0;
    if (accepted) return isBelow(accepted) ? { status: "fail", expected: accepted.text } : undefined;
    const beside = parallel.get(switchesOf(cable));
    if (isBelow(beside)) return { status: "fail", expected: `${beside.text} like the cables beside it` };
    // Slow cables throughout are accepted by the fabric's rate.
    if (cable.couldBe && (!ofHosts || isBelow(ofHosts) || isBelow(usual)))
      return { status: "fail", expected: `${cable.couldBe.text}, which both ends support` };
    if (rate.lanes === 1) return { status: "fail", expected: ofHosts?.text ?? "more than one lane" };
    if (isBelow(ofHosts)) return { status: "warn", expected: ofHosts.text };
    return isBelow(usual) ? { status: "warn", expected: `${usual.text} like the others` } : undefined;
  };
}

/** The second function of a card that sits in two slots is not in the list either, so the traffic tests decide. */
function portsOffTheFabric(
  ours: readonly CardPort[],
  found: readonly FabricPort[],
  from: string,
): FabricVerdict[] {
  const guids = new Set(found.map(({ guid }) => guid));
  const missing = ours.filter(
    ({ device, port }) => !device.pci?.virtualFunction && !guids.has(port.guid ?? ""),
  );
  if (missing.length === 0) return [];
  const names = listSome(missing.map((card) => `${card.name} ${portName(card)}`));
  const summary = `${names}: has a link, but not to the switches that ${from} is on, expected one fabric`;
  const fix = "Check that the cables of two rails are not swapped, and the cables between the switches.";
  return [{ ...warn(summary, fix), nodes: missing.map(({ name }) => name) }];
}
