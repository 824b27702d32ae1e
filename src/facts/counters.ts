import { hasCards } from "./adapter-details.js";
import { shown } from "./fields.js";
import type { Fact } from "../model/fact.js";
import { raw, sh } from "../text/shell.js";

export const ERROR_COUNTERS: readonly ErrorCounter[] = [
  { file: "counters/link_downed", kind: "link", bits: 8 },
  { file: "counters/link_error_recovery", kind: "link", bits: 8 },
  { file: "counters/local_link_integrity_errors", kind: "link", bits: 4 },
  { file: "counters/excessive_buffer_overrun_errors", kind: "link", bits: 4 },
  { file: "counters/symbol_error", kind: "bits", bits: 16 },
  { file: "counters/port_rcv_errors", kind: "bits", bits: 16 },
  { file: "hw_counters/rx_icrc_encapsulated", kind: "bits" },
  { file: "counters/port_rcv_remote_physical_errors", kind: "marked", bits: 16 },
  { file: "counters/port_xmit_discards", kind: "loss", bits: 16 },
  { file: "hw_counters/packet_seq_err", kind: "loss" },
  { file: "hw_counters/local_ack_timeout_err", kind: "loss" },
];

/** The growth from which a kind fails. The standards allow one wrong bit in each terabit, and the tests send a few. */
export function failsFrom(kind: ErrorCounter["kind"], terabitsOfSoak: number): number {
  return { link: 1, bits: 10 + terabitsOfSoak, marked: 10 + terabitsOfSoak, loss: Infinity }[kind];
}

export const PACKETS_SENT = "counters/port_xmit_packets";

/** An Ethernet port counts damaged frames on its interface. */
export const CRC_ERRORS: ErrorCounter = { file: "statistics/rx_crc_errors", kind: "bits" };

/** Decimal text by sysfs path: the values have 64 bits. */
export type Counters = Readonly<Record<string, string>>;

export interface ErrorCounter {
  /** Below the port's folder in sysfs. */
  readonly file: string;
  /** The link broke, bits arrived wrong, an earlier hop marked packets as damaged, or they were dropped on the path. */
  readonly kind: "link" | "bits" | "marked" | "loss";
  /** InfiniBand's narrow counters stop at their largest value. */
  readonly bits?: number;
}

/** What the RDMA ports and the network interfaces have sent and received. */
export const trafficCounters: Fact<Counters> = {
  name: "trafficCounters",
  probe: () => sh`
show /sys/class/infiniband/*/ports/*/{counters/port_{xmit,rcv}_data,hw_counters/{{sent,rcvd}_pkts,{tx,rx}_bytes,ip4{Out,In}Octets}}
show /sys/class/net/*/statistics/{tx,rx}_bytes`,
  parse: (output) => Object.fromEntries([...shown(output)].filter(([, value]) => /^\d+$/.test(value))),
};

export const errorCounters: Fact<Counters> = {
  name: "errorCounters",
  probe: (scope) =>
    hasCards(scope)
      ? sh`show /sys/class/infiniband/*/ports/*/{${raw([...ERROR_COUNTERS.map(({ file }) => file), PACKETS_SENT].join())}}
show /sys/class/net/*/${raw(CRC_ERRORS.file)}`
      : "",
  parse: (output) => trafficCounters.parse(output),
};

/** How RoCE's flow control has answered congestion. Only ethtool shows the pause frames. */
export const congestionCounters: Fact<Counters> = {
  name: "congestionCounters",
  probe: () => sh`local netdev
show /sys/class/infiniband/*/ports/*/hw_counters/{np_ecn_marked_roce_packets,np_cnp_sent,rp_cnp_handled,out_of_sequence,out_of_buffer}
for netdev in /sys/class/infiniband/*/device/net/*; do
  ethtool -S "\${netdev##*/}" | sed -En "s,^ *([rt]x_(prio[0-7]_pause|pause_ctrl_phy|pfc_frames|discards_phy)): ,$netdev/\1\t,p"
done`,
  parse: (output) => trafficCounters.parse(output),
};
