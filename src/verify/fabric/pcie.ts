import type { PciBridge } from "../../facts/adapter-details.js";
import { expectationOf } from "../../model/cluster.js";
import { commonest } from "../../text/groups.js";
import { figure } from "../../text/words.js";
import { fail, pass, skip, type Verdict, warn } from "../check.js";
import type { CardPort } from "./card-ports.js";
import { pcieCeiling, portRate } from "../../model/rates.js";

/** The ceiling is a low estimate. Cards whose bus was built for their port, such as FDR on 8 GT/s x8, come within this. */
const PCIE_ENOUGH = 0.9;

const ACCEPT = "To accept the slot, set expect.bandwidth_gbps for the HCA, its group or its fabric.";

/** The bridges between the card and the CPU, the card's own slot first. */
function bridgesOf({ testedNode, device }: CardPort): readonly PciBridge[] {
  return testedNode.facts.adapterDetails.bridges?.[device.name] ?? [];
}

/** The bridge that carries least, if that is less than the card's own link does. */
function narrowestBridge(card: CardPort): (PciBridge & { readonly ceiling: number }) | undefined {
  const own = pcieCeiling(card.device.pci) ?? 0;
  return bridgesOf(card)
    .map((bridge) => ({ ...bridge, ceiling: pcieCeiling(bridge) ?? Infinity }))
    .filter(({ ceiling }) => ceiling < own)
    .sort((a, b) => a.ceiling - b.ceiling)[0];
}

function pathCeiling(card: CardPort): number | undefined {
  return narrowestBridge(card)?.ceiling ?? pcieCeiling(card.device.pci);
}

/** Judges the whole PCIe path of each of these cards, also against those of the same PSID. */
export function pcieJudge(cards: readonly CardPort[]): (card: CardPort) => Verdict {
  const usual = new Map<string | undefined, number | undefined>();
  for (const boardId of new Set(cards.map(({ device }) => device.boardId))) {
    const ceilings = cards.flatMap((card) =>
      card.device.boardId === boardId ? (pathCeiling(card) ?? []) : [],
    );
    usual.set(boardId, commonest(ceilings.sort((a, b) => b - a)));
  }
  return (card) => judgePath(card, usual.get(card.device.boardId) ?? 0);
}

function judgePath(card: CardPort, usual: number): Verdict {
  const { name, pci } = card.device;
  const [ceiling, needed] = [pathCeiling(card), portRate(card.port)?.dataGbps];
  if (!pci?.width || !pci.speed || ceiling === undefined || needed === undefined)
    return skip(`${name} does not show its PCIe link`);
  const { speed, width, maxSpeed = speed, maxWidth = width } = pci;
  const bridge = narrowestBridge(card);
  const link = bridge
    ? `${bridge.speed} GT/s x${bridge.width} at the bridge ${bridge.address}`
    : `${speed} GT/s x${width}`;
  const seen = `${name} has PCIe ${link}, which carries about ${figure(ceiling)} Gb/s`;
  const narrow = width < maxWidth;
  const reseat = bridge
    ? "Reseat the riser or the board that holds this bridge, and check its PCIe settings in the BIOS."
    : `Reseat the card, or move it to a slot that has ${maxSpeed} GT/s and ${maxWidth} lanes wired.`;
  if (ceiling >= needed * PCIE_ENOUGH) {
    return narrow
      ? warn(`${seen}: enough for one port, but expected x${maxWidth}`, reseat)
      : pass(`${seen}, for a port of ${figure(needed)} Gb/s`);
  }

  const short = `${seen}, expected the port's ${figure(needed)} Gb/s`;
  if (!bridge && !narrow && speed === maxSpeed)
    return warn(short, "The card can do no more. Only one with a faster bus fills this link.");
  const summary = bridge ? short : `${short}; the card can do ${maxSpeed} GT/s x${maxWidth}`;
  // A hypervisor's bridges show made-up figures, so a bridge counts only against those of the other nodes.
  const slotSpeed = bridgesOf(card)[0]?.maxSpeed ?? maxSpeed;
  const isDegraded = ceiling < usual || (!bridge && (narrow || speed < Math.min(maxSpeed, slotSpeed)));
  const isAccepted = (expectationOf(card).bandwidthGbps ?? Infinity) <= ceiling;
  return isDegraded && !isAccepted ? fail(summary, `${reseat} ${ACCEPT}`) : warn(summary, reseat);
}
