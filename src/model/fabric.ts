export const LINK_RATES = [
  "SDR",
  "DDR",
  "QDR",
  "FDR10",
  "FDR",
  "EDR",
  "HDR100",
  "HDR",
  "NDR200",
  "NDR",
  "XDR",
] as const;

export interface Fabric {
  readonly name: string;
  readonly type: "infiniband" | "roce" | "soft-roce";
  /** IPv4 in CIDR form. */
  readonly subnet?: string;
  /** An InfiniBand generation, or Gb/s. */
  readonly rate?: (typeof LINK_RATES)[number] | number;
  /** Of the network interface. Absent keeps what is there. */
  readonly mtu?: number;
  /** IPoIB mode. Absent keeps what is there. */
  readonly mode?: "datagram" | "connected";
  /** Absent keeps whichever managers are there. */
  readonly opensm?: OpensmSettings | "external";
  readonly partitions: readonly Partition[];
  /** Lossless RoCE. Absent keeps what is there. */
  readonly qos?: RoceQos;
  /** Overrides the thresholds that follow from link rate and PCIe. */
  readonly expect?: { readonly bandwidthGbps?: number; readonly latencyUs?: number };
}

export function linkLayerOf({ type }: Fabric): "InfiniBand" | "Ethernet" {
  return type === "infiniband" ? "InfiniBand" : "Ethernet";
}

export interface OpensmSettings {
  /** The master, then the standbys. */
  readonly nodes: readonly string[];
  readonly routing?: string;
  /** As 0x and 16 lower-case digits. Distinct for each fabric. */
  readonly subnetPrefix: string;
}

export interface Partition {
  readonly name: string;
  /** 15 bits, without the membership bit. */
  readonly pkey: number;
  /** Node names. */
  readonly full: readonly string[];
  readonly limited: readonly string[];
  /** With a subnet, the partition carries IPoIB. */
  readonly subnet?: string;
  /** InfiniBand MTU of the partition's broadcast group. */
  readonly mtu?: 256 | 512 | 1024 | 2048 | 4096;
}

export interface RoceQos {
  /** The priority, 0 to 7, that carries RoCE. */
  readonly priority: number;
  readonly dscp: number;
  readonly pfc: boolean;
  readonly ecn: boolean;
}

const ECN_CAPABLE = 0b10;

/** The TOS byte that puts a packet in the lossless queue. */
export function trafficClass({ dscp, ecn }: RoceQos): number {
  return (dscp << 2) | (ecn ? ECN_CAPABLE : 0);
}
