import type { Fabric, Hca, LINK_RATES } from "./cluster.js";
import type { PciLink, RdmaPort } from "./rdma.js";

export interface Rate {
  /** As in "56 Gb/s (4X FDR)". */
  readonly text: string;
  /** The figure by which the rate is known. */
  readonly gbps: number;
  /** What is left after the line code. QDR and FDR10 differ only here. */
  readonly dataGbps: number;
  readonly lanes?: number;
}

/** Gb/s of one lane. `signal` is what the diagnostics print, to the nearest whole number. */
const GENERATIONS = [
  { name: "SDR", signal: 3, gbps: 2.5, data: 2 },
  { name: "DDR", signal: 5, gbps: 5, data: 4 },
  { name: "QDR", signal: 10, gbps: 10, data: 8 },
  { name: "FDR10", signal: 10, gbps: 10, data: 10 },
  { name: "FDR", signal: 14, gbps: 14, data: 13.64 },
  { name: "EDR", signal: 26, gbps: 25, data: 25 },
  { name: "HDR", signal: 53, gbps: 50, data: 50 },
  { name: "NDR", signal: 106, gbps: 100, data: 100 },
  { name: "XDR", signal: 213, gbps: 200, data: 200 },
] as const;

const HALF_WIDTH: Partial<Record<(typeof LINK_RATES)[number], string>> = { HDR100: "HDR", NDR200: "NDR" };

/** Packet headers leave payload 80 to 90% of a PCIe link. */
const PCIE_PAYLOAD_SHARE = 0.8;

export function infinibandRate(lanes: number, generation: string): Rate | undefined {
  const lane = GENERATIONS.find(({ name }) => name === generation);
  if (!lane) return undefined;
  const gbps = lanes * lane.gbps;
  return { text: `${gbps} Gb/s (${lanes}X ${generation})`, gbps, dataGbps: lanes * lane.data, lanes };
}

export function generationOf(signalGbps: number): string | undefined {
  return GENERATIONS.find(({ signal }) => signal === Math.round(signalGbps))?.name;
}

export function portRate({ linkLayer, rateGbps, lanes, speed = "SDR" }: RdmaPort): Rate | undefined {
  if (!rateGbps) return undefined;
  // Ethernet ports borrow InfiniBand's names, and not its line codes.
  const named = linkLayer === "InfiniBand" && lanes ? infinibandRate(lanes, speed) : undefined;
  return named ?? plainRate(rateGbps);
}

export function declaredRate({ type, ...fabric }: Fabric, hca?: Hca): Rate | undefined {
  const rate = hca?.rate ?? fabric.rate;
  if (rate === undefined) return undefined;
  if (typeof rate === "number") return plainRate(rate);
  const half = HALF_WIDTH[rate];
  const named = infinibandRate(half ? 2 : 4, half ?? rate);
  return named && type !== "infiniband" ? plainRate(named.gbps) : named;
}

/** Negative when `one` is slower. A bare figure, such as 40, stands for any generation that is known by it. */
export function compareRates(one: Rate, other: Rate): number {
  return one.lanes && other.lanes ? one.dataGbps - other.dataGbps : one.gbps - other.gbps;
}

/** What the card's PCIe link can carry as payload, in Gb/s. A virtual function does not show its link. */
export function pcieCeiling(
  pci: Partial<Pick<PciLink, "speed" | "width" | "virtualFunction">> | undefined,
): number | undefined {
  if (!pci?.speed || !pci.width || pci.virtualFunction) return undefined;
  return pci.speed * pci.width * (pci.speed <= 5 ? 8 / 10 : 128 / 130) * PCIE_PAYLOAD_SHARE;
}

function plainRate(gbps: number): Rate {
  return { text: `${gbps} Gb/s`, gbps, dataGbps: gbps };
}
