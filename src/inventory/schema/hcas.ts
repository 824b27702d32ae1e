import { MAX_HCAS } from "../problems.js";
import { cardSettings } from "./driver-and-firmware.js";
import { described, integer, keys, list, named, section, text, type ValueOf } from "./kinds.js";
import { addressRange, hex64, hostRange, label, linkRate, thresholds } from "./values.js";

const portKeys = {
  fabric: described("The fabric that the port is cabled to.", label),
  device: described(
    "The RDMA device's name when first applied. Device, pci, port, guid and netdev pick the port; none is needed when only one fits.",
    text(String.raw`\w[\w.-]{0,62}`, "a device name such as mlx5_0"),
  ),
  pci: described(
    "The device's PCI address, as lspci prints it. Unlike its name, a reboot does not change it.",
    text(
      String.raw`(?:[0-9A-Fa-f]{4,8}:)?[0-9A-Fa-f]{2}:[01][0-9A-Fa-f]\.[0-7]`,
      "a PCI address such as 3b:00.0 or 0000:3b:00.0",
    ),
  ),
  port: described("The device's port.", integer(1, 254)),
  netdev: described(
    "The network interface. Soft-RoCE needs it.",
    text(String.raw`\w[\w.-]{0,14}`, "an interface name of up to 15 characters, such as eth1"),
  ),
  rate: described("The rate that this port should have. It wins over the fabric's.", linkRate),
  expect: described("Thresholds for this port. They win over the fabric's.", keys(thresholds)),
  firmware_settings: described(
    "Keys and values for mstconfig, set on the port's card. They win over all others.",
    cardSettings,
  ),
};

const partitionAddress = keys(
  {
    address: described("In the partition's subnet. A range pairs up with the nodes.", addressRange),
    name: described("Host name of the address. Default: NODE-PARTITION.", hostRange),
  },
  ["address"],
);

const hca = section(
  "hca",
  "One port of an adapter, on one fabric.",
  {
    ...portKeys,
    guid: described("The port GUID.", hex64),
    address: described(
      "In the fabric's subnet. RoCE needs one. A range pairs up with the nodes.",
      addressRange,
    ),
    name: described(
      "Host name of the address. Default: NODE-FABRIC, then NODE-FABRIC-2 for a second port on that fabric.",
      hostRange,
    ),
    partitions: described("IPoIB child interfaces, by partition.", named(label, partitionAddress)),
  },
  ["fabric"],
);

export const hcas = described("The node's ports. Launchers use the first that has an address.", {
  ...list(hca),
  maxItems: MAX_HCAS,
});

// Addresses stay out of groups: they would shift whenever a group gained or lost a node.
export const groupHcas = described("Ports that the members have in common.", {
  ...list(keys(portKeys, ["fabric"])),
  maxItems: MAX_HCAS,
});

export type HcaInput = ValueOf<typeof hca>;
