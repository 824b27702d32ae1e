import { fabricsOf, type Scope } from "../model/cluster.js";
import type { Fact } from "../model/fact.js";
import type { PciLink } from "../model/rdma.js";
import { groupBy } from "../text/groups.js";
import { shellScript } from "../text/shell.js";
import { byKey, leadingNumber, rowsOf } from "./fields.js";

const FABRIC_TOOLS = ["sminfo", "saquery", "iblinkinfo", "ibqueryerrors", "ibdiagnet"] as const;

export type FabricTool = (typeof FABRIC_TOOLS)[number];

export type PciBridge = Pick<PciLink, "address" | "speed" | "width" | "maxSpeed" | "maxWidth">;

export interface AdapterDetails {
  /** By device: the CPUs of its NUMA node, as in "0-15,32-47". Only where a process can be bound to them. */
  readonly cpus: Readonly<Record<string, string>>;
  /** By device: the PCIe bridges between it and the CPU, its own slot first. */
  readonly bridges?: Readonly<Record<string, readonly PciBridge[]>>;
  readonly hasGpu?: boolean;
  /** By loaded module. Most of the kernel's own modules have none. */
  readonly driverVersions: Readonly<Record<string, string>>;
  /** The InfiniBand diagnostics that are installed. */
  readonly tools: readonly string[];
}

export function hasCards(scope: Scope): boolean {
  return fabricsOf(scope).some(({ type }) => type !== "soft-roce");
}

export const adapterDetails: Fact<AdapterDetails> = {
  name: "adapterDetails",
  probe: (scope) =>
    hasCards(scope) ? shellScript("src/facts/adapter-details.sh", { fabric_tools: FABRIC_TOOLS }) : "",
  parse(output) {
    const of = rowsOf(output);
    const bridges = groupBy(of("bridge"), ([device]) => device).map((own): [string, PciBridge[]] => [
      own[0][0] ?? "",
      own.map(([, address = "", ...link]) => {
        const [speed, width, maxSpeed, maxWidth] = link.map(leadingNumber);
        return { address, speed, width, maxSpeed, maxWidth };
      }),
    ]);
    return {
      cpus: byKey(of("cpus")),
      bridges: Object.fromEntries(bridges),
      hasGpu: of("gpu").length > 0,
      driverVersions: byKey(of("driver")),
      tools: of("tool").flat(),
    };
  },
};
