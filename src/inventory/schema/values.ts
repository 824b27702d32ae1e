import { LINK_RATES } from "../../model/cluster.js";
import { choice, described, either, keys, list, quantity, text, type ValueOf } from "./kinds.js";

/** Anything but control characters and the marks that break or reorder a line. */
export const PRINTABLE = String.raw`[^\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]`;

/** What follows the scheme. A password in a URL would end up in logs and in files on the nodes. */
export const URL_REST = String.raw`[\w.:\[\]-]*(?:/[\w.~:/?@!$&()*+,;=%-]*)?`;

export const label = text(
  String.raw`[A-Za-z0-9][\w-]{0,62}`,
  "a name of letters, digits, dashes and underscores",
);

export const hostName = text(
  String.raw`\w[\w.-]{0,252}`,
  "a host name of letters, digits, dots, dashes and underscores",
);

// These say only which characters a range may hold. Its members are checked once it is expanded.
export const hostRange = text(String.raw`[\w\[][\w.,\[\] -]*`, "a host name or a range such as n[01-16]");
export const addressRange = text(
  String.raw`[\d.,\[\] -]+`,
  "an IPv4 address without a prefix length, or a range such as 10.0.0.[11-26]",
);

export const nodeSelection = list({ ...hostRange, expected: "a node, a range, a group or all" });

export const subnet = text(
  String.raw`\d{1,3}(?:\.\d{1,3}){3}/\d{1,2}`,
  "an IPv4 subnet such as 10.10.0.0/24",
);

export const userName = text(String.raw`\w[\w.@-]{0,255}`, "a user name such as alice or first.last@realm");

export const userOrGroup = text(
  String.raw`@?\w[\w.@-]{0,255}`,
  'a user name such as alice or first.last@realm, or a group such as "@hpc"',
);

export const hex64 = text(
  "(?:0[xX])?[0-9A-Fa-f]{16}|[0-9A-Fa-f]{4}(?::[0-9A-Fa-f]{4}){3}",
  "16 hexadecimal digits, with 0x in front or in four groups with colons",
);

export const path = text(
  String.raw`(?![-\s]|~[^/]|\w+://)${PRINTABLE}+`,
  "a path: absolute, relative to the inventory, or starting with ~/",
);

export const artifactKeys = {
  path: described("A file on this machine. Give either path or url.", path),
  url: described(
    "Downloaded once, to this machine.",
    text(`https?://(?!/|$)${URL_REST}`, "an http or https URL without a user or password"),
  ),
  sha256: described(
    "The file's checksum. A download needs one.",
    text("[0-9A-Fa-f]{64}", "64 hexadecimal digits"),
  ),
};

export const artifact = keys(artifactKeys);
export type ArtifactInput = ValueOf<typeof artifact>;

export const linkRate = either(choice(LINK_RATES), quantity("Gb/s"));

export const thresholds = {
  bandwidth_gbps: described("The least RDMA write bandwidth that passes.", quantity("Gb/s")),
  latency_us: described("The highest latency that passes.", quantity("microseconds")),
};
