import { cardSettings } from "./driver-and-firmware.js";
import {
  choice,
  described,
  either,
  flag,
  integer,
  integerAmong,
  keys,
  named,
  quantity,
  section,
  text,
  type ValueOf,
} from "./kinds.js";
import { hex64, label, linkRate, nodeSelection, PRINTABLE, subnet, thresholds } from "./values.js";

const optionName = text(String.raw`[a-z]\w*`, "an option of opensm.conf, such as qos");

const opensm = keys(
  {
    nodes: described("The master, then the standbys.", { ...nodeSelection, minItems: 1 }),
    routing: described(
      "The routing engine, and those to fall back on.",
      text(String.raw`\w[\w-]*(?:, ?\w[\w-]*)*`, "an engine such as ftree, or several with commas"),
    ),
    subnet_prefix: described(
      "Default: 0xfe80000000000000 for the first InfiniBand fabric, and one more for each that follows.",
      hex64,
    ),
    options: described(
      "More options for opensm.conf. The values of keys such as m_key stay out of all output.",
      named(optionName, text(`${PRINTABLE}+`, "one line of text")),
    ),
    files: described(
      "The text of files for opensm, each under the option that names it, such as root_guid_file.",
      named(
        optionName,
        text(String.raw`[^\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+`, "lines of text"),
      ),
    ),
  },
  ["nodes"],
);

const partition = section(
  "partition",
  "An InfiniBand partition.",
  {
    pkey: described("The partition key. The membership bit, 0x8000, is ignored.", {
      ...integer(1, 0xffff),
      expected: "a number from 0x0001 to 0x7ffe",
    }),
    full: described("Full members.", nodeSelection),
    limited: described("Members that reach only the full ones. A node in both lists is full.", nodeSelection),
    subnet: described("With a subnet, the partition carries IPoIB.", subnet),
    mtu: described("InfiniBand MTU of its broadcast group.", integerAmong([256, 512, 1024, 2048, 4096])),
  },
  ["pkey"],
);

const qos = keys({
  priority: described("The priority that carries RoCE. Default: 3.", integer(0, 7)),
  dscp: described("Default: 26.", integer(0, 63)),
  pfc: described("Priority flow control. Default: true.", flag),
  ecn: described("Congestion notification. Default: true.", flag),
});

const expect = keys({
  ...thresholds,
  bisection_gbps: described(
    "The least that all ports together must send between the fabric's halves.",
    quantity("Gb/s"),
  ),
});

export const fabric = section(
  "fabric",
  "One RDMA network. Each rail of a multi-rail cluster is a fabric.",
  {
    type: described("Soft-RoCE needs no RDMA card.", choice(["infiniband", "roce", "soft-roce"])),
    subnet: described("Holds the HCAs' addresses. InfiniBand without IPoIB needs none.", subnet),
    routed: described(
      "The subnet spans smaller ones, with routers between them. You set the addresses and routes. Default: false.",
      flag,
    ),
    rate: described("The rate that every link should have.", linkRate),
    switch_rate: described("The least rate that is accepted between InfiniBand switches.", linkRate),
    mtu: described("Of the network interface. Default: keep what is there.", integer(576, 65520)),
    mode: described("IPoIB mode. Default: keep what is there.", choice(["datagram", "connected"])),
    opensm: described(
      "InfiniBand subnet managers; external stands for a managed switch. Default: keep what is there.",
      either(opensm, choice(["external"])),
    ),
    partitions: described("InfiniBand partitions besides the default one.", named(label, partition)),
    wait_at_boot: described(
      "Seconds for which a boot holds back network mounts and slurmd until the node's ports work. Default: 0.",
      integer(0, 3600),
    ),
    mpi: described("False keeps MPI off the fabric, as for a storage network. Default: true.", flag),
    qos: described("Lossless RoCE; it must match the switches. Default: keep what is there.", qos),
    firmware_settings: described(
      "Keys and values for mstconfig, set on the cards of this fabric. They win over those under firmware.",
      cardSettings,
    ),
    expect: described("Overrides the thresholds that follow from link rate and PCIe.", expect),
  },
  ["type"],
);

export type FabricInput = ValueOf<typeof fabric>;
export type OpensmInput = ValueOf<typeof opensm>;
export type PartitionInput = ValueOf<typeof partition>;
