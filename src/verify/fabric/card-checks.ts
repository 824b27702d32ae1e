import { FULL_MEMBER, pkeyText } from "../../facts/network.js";
import { portName } from "../../facts/rails.js";
import type { Partition } from "../../model/cluster.js";
import { commonest } from "../../text/groups.js";
import { listSome } from "../../text/words.js";
import { type Check, type CheckFault, checkNodes, fail, pass, skip, type Verdict, warn } from "../check.js";
import type { TestedCluster } from "../nodes/tested-cluster.js";
import { type CardPort, cardPorts, type UsualRates, usualRates } from "./card-ports.js";
import { pcieJudge } from "./pcie.js";
import { compareRates, declaredRate, portRate, type Rate } from "../../model/rates.js";

export const ACCEPT_RATE =
  "If it is as it should be, give the HCA, its group or its fabric that rate in the inventory.";

export const CHECK_CABLE =
  "Reseat or replace the cable, and check that it and the switch port are made for that rate.";

/** What sysfs alone says about the ports of real cards. */
export function judgeCardPorts(tested: TestedCluster): Check[] {
  return tested.cluster.fabrics.flatMap((fabric) => {
    const ports = cardPorts(tested, fabric);
    const usual = usualRates(ports);
    return [
      ...checkNodes("rdma.rate", ports, (port) => judgeRate(port, usual)),
      ...checkNodes("rdma.pcie", ports, pcieJudge(ports)),
      ...checkNodes("rdma.bond", ports, judgeBond),
      ...(fabric.type === "infiniband" ? judgePartitions(ports) : []),
    ];
  });
}

export interface Shortfall {
  readonly status: "warn" | "fail";
  readonly expected: string;
}

/** How a host's link falls short. What the inventory declares decides alone. */
export function hostShortfall(
  rate: Rate,
  { declared, couldBe, ofLike, ofAll }: Partial<Record<"declared" | "couldBe" | "ofLike" | "ofAll", Rate>>,
): Shortfall | undefined {
  const isBelow = (other: Rate | undefined): other is Rate =>
    other !== undefined && compareRates(rate, other) < 0;
  if (declared) return isBelow(declared) ? { status: "fail", expected: declared.text } : undefined;
  // No card or switch is built with one lane to a port.
  if (rate.lanes === 1) return { status: "fail", expected: "more than one lane" };
  if (isBelow(ofLike)) return { status: "fail", expected: `${ofLike.text} like the others` };
  if (couldBe) return { status: "fail", expected: `${couldBe.text}, which both ends support` };
  // It may be a card of an older generation.
  return isBelow(ofAll) ? { status: "warn", expected: `${ofAll.text} like the others` } : undefined;
}

function judgeRate(card: CardPort, usual: UsualRates): Verdict {
  const where = `${portName(card)} on fabric ${card.fabric.name}`;
  const rate = portRate(card.port);
  if (!rate) return skip(`${where} shows no rate`);
  const seen = `${where} runs at ${rate.text}`;
  const declared = declaredRate(card.fabric, card.hca);
  const short = hostShortfall(rate, { declared, ...usual(card) });
  if (short) {
    const fix = `${CHECK_CABLE} ${ACCEPT_RATE}`;
    const summary = `${seen}, expected ${short.expected}`;
    return { status: short.status, summary, fix, fault: "slow-host-cable" };
  }
  if (declared && compareRates(rate, declared) > 0) {
    const fix = "Raise the rate in the inventory, or a link that drops to it will go unnoticed.";
    return warn(`${seen}, expected only ${declared.text}`, fix);
  }
  return pass(seen);
}

/** A bond's RDMA device shows one port, which stays active on one member. */
function judgeBond({ port, testedNode }: CardPort): Verdict[] {
  const members = testedNode.facts.network.filter(
    ({ master }) => master !== undefined && master === port.netdev,
  );
  if (members.length === 0) return [];
  const dead = members.filter(({ carrier }) => !carrier).map(({ name }) => name);
  if (dead.length === 0) return [pass(`all ${members.length} members of ${port.netdev} have a link`)];
  return [
    fail(
      `${dead.join(", ")} of ${port.netdev} has no link, expected one on every member`,
      "Check that member's cable and switch port.",
    ),
  ];
}

interface KeyProblem {
  readonly fault: CheckFault;
  readonly text: string;
}

/** Takes the ports of one InfiniBand fabric. Only a port that a manager has configured has a table worth reading. */
function judgePartitions(ports: readonly CardPort[]): Check[] {
  const active = ports.filter(({ port }) => port.state === "ACTIVE");
  const firstKeys = active.flatMap((card) => firstKey(card) ?? []);
  const usual = commonest(firstKeys.map((pkey) => pkey & ~FULL_MEMBER));
  const limited = firstKeys.filter((pkey) => pkey === usual).length;
  const common = active[0]?.port.pkeys.find(
    ({ pkey }) =>
      pkey & FULL_MEMBER && active.every(({ port }) => port.pkeys.some((one) => one.pkey === pkey)),
  );

  return checkNodes("ib.partitions", active, (card) => {
    const { fabric, port } = card;
    const where = `${portName(card)} on fabric ${fabric.name}`;
    if (port.pkeys.length === 0) return skip(`${where} shows no partition keys`);
    // The default key comes first, since it breaks the most.
    const first = wrongFirstKey(firstKey(card), usual, limited);
    // A tenant's fabric has every port limited at index 0, and UCX takes the first full key.
    const isTenant = common !== undefined && limited === active.length;
    const faults = [
      isTenant ? undefined : first,
      ...fabric.partitions.map((partition) => wrongMembership(card, partition)),
    ].filter((fault) => fault !== undefined);
    if (!faults[0] && first && common)
      return warn(
        `${where} talks through ${pkeyText(common.pkey)}, and not the key at index 0 that some programs take`,
        "Give those programs the key's index, as with NCCL_IB_PKEY.",
      );
    if (!faults[0])
      return pass(`${where} has the keys ${listSome(port.pkeys.map(({ pkey }) => pkeyText(pkey)))}`);
    const fix =
      typeof fabric.opensm === "object"
        ? "Run provision apply --only opensm."
        : "Correct the port's partitions in the fabric's subnet manager.";
    return { ...fail(`${where} ${faults.map(({ text }) => text).join("; ")}`, fix), fault: faults[0].fault };
  });
}

function firstKey({ port }: CardPort): number | undefined {
  return port.pkeys.find(({ index }) => index === 0)?.pkey;
}

function wrongMembership(
  { port, testedNode }: CardPort,
  { name, pkey, full, limited }: Partition,
): KeyProblem | undefined {
  const holds = (key: number): boolean => port.pkeys.some((entry) => entry.pkey === key);
  const kind = (isFull: boolean, isLimited: boolean): string =>
    isFull ? "a full member" : isLimited ? "a limited member" : "no member";
  const seen = kind(holds(pkey | FULL_MEMBER), holds(pkey));
  const expected = kind(full.includes(testedNode.name), limited.includes(testedNode.name));
  if (seen === expected) return undefined;
  return {
    fault: holds(pkey) && full.includes(testedNode.name) ? "limited-member" : "wrong-membership",
    text: `is ${seen} of ${name} (${pkeyText(pkey)}), expected ${expected}`,
  };
}

/** Many programs use the key at index 0, and two limited members cannot talk to each other. */
function wrongFirstKey(
  first: number | undefined,
  usual: number | undefined,
  limited: number,
): KeyProblem | undefined {
  if (usual === undefined) return undefined;
  if (first === (usual | FULL_MEMBER) || (first === usual && limited === 1)) return undefined;
  return {
    fault: first === usual ? "limited-default-key" : "wrong-default-key",
    text: `has ${first === undefined ? "no key" : pkeyText(first)} at index 0, which programs use by default, expected ${pkeyText(usual | FULL_MEMBER)}`,
  };
}
