import { foldNames } from "../text/ranges.js";
import { listSome } from "../text/words.js";
import { switchesOfPorts } from "../verify/fabric/index.js";
import type { DoctorInput, ExaminedNode } from "./input.js";
import type { Shape } from "./matrix.js";
import { inForce } from "./settings.js";

const MOST_DIFFERENCES = 6;

/** Their values are names of devices, which differ between healthy nodes. */
const DEVICE_SETTINGS = /^(UCX_NET_DEVICES|OMPI_MCA_btl_openib_if_include|MV2_IBA_HCA|PSM3_NIC)$/;

/** Completes a sentence such as "RDMA fails …". */
export function whereItFails({ kind, sides }: Shape): string {
  return {
    everywhere: "between every two nodes that were tried",
    node: "to and from this node, and works between the others",
    islands: `between ${sides.length} groups of nodes, and works within each`,
    pair: "between some pairs, although each of their nodes works with another",
  }[kind];
}

/** The matrix in words, and how its sides differ. */
export function shapeEvidence(input: DoctorInput, { kind, sides, failures }: Shape): string[] {
  const pairs = failures.map(({ from, to }) => (from === to ? `${from} alone` : `${from} and ${to}`));
  return [
    ...(kind === "islands" ? [`the groups: ${sides.map(foldNames).join(" | ")}`] : []),
    `failed: ${listSome([...new Set(pairs)])}; expected none`,
    ...differences(input, sides),
  ];
}

/** The facts on which no two of the sides agree, as lines of evidence. */
export function differences(input: DoctorInput, sides: readonly (readonly string[])[]): string[] {
  const switches = switchesOfPorts(input.tested, input.evidence.fabrics);
  const factsOf = (names: readonly string[]): ComparedFacts[] =>
    names.flatMap((name) => input.named(name) ?? []).map((node) => comparedFactsOf(node, switches));
  const groups = sides
    .map((names) => ({ names, facts: factsOf(names) }))
    .filter(({ facts }) => facts.length > 0);
  if (groups.length < 2) return [];
  const ofAllNodes = groups.flatMap(({ facts }) => facts);
  const lines = [...new Set(ofAllNodes.flatMap(Object.keys))].flatMap((name) => {
    const values = groups.map(({ facts }) =>
      [...new Set(facts.map((one) => String(one[name] || "none")))].sort(),
    );
    const all = values.flat();
    // A value that no two nodes share splits them in every way.
    const isPersonal = all.length > 2 && all.length === ofAllNodes.length;
    // A limit is absent only where the login that reads it failed.
    const isUnread = name.startsWith("ulimit") && all.includes("none");
    if (new Set(all).size < all.length || isPersonal || isUnread) return [];
    const parts = groups.map(
      (group, index) => `${listSome(values[index] ?? [])} on ${foldNames(group.names)}`,
    );
    return `${name}: ${parts.join("; ")}`;
  });
  if (lines.length === 0)
    return ["hardware, versions and settings were compared, and none of them sets these nodes apart"];
  return [
    "these facts set the nodes apart, which is a correlation and not proof:",
    ...lines.slice(0, MOST_DIFFERENCES),
  ];
}

type ComparedFacts = Readonly<Record<string, string | number | undefined>>;

/** What could make one node behave unlike another. */
function comparedFactsOf(
  { facts, ports, doctorFacts, login, remote }: ExaminedNode,
  switches: Map<string, string>,
): ComparedFacts {
  const each = (read: (port: (typeof ports)[number]) => string | number | undefined): string | undefined =>
    ports.map(read).join(" ").trim() || undefined;
  const settings = [...inForce(remote?.settings ?? []), ...inForce(login?.settings ?? [])].filter(
    ([name, { kind }]) => kind !== "node" || !DEVICE_SETTINGS.test(name),
  );
  return {
    ...Object.fromEntries(settings.map(([name, { value }]) => [name, value])),
    "MPI build": login?.mpiVersion,
    CPU: doctorFacts?.machine.cpuModel,
    "CPU extensions": doctorFacts?.machine.cpuExtensions.join(" "),
    "CPU count": doctorFacts?.machine.cpus,
    card: each(({ rail }) => rail?.device.boardId),
    firmware: each(({ rail }) => rail?.device.firmware),
    driver: doctorFacts?.driverStack.vendor ?? Object.values(facts.adapterDetails.driverVersions).join(" "),
    kernel: facts.system.kernel,
    distribution: `${facts.system.distribution} ${facts.system.release}`,
    MTU: each(({ holder }) => holder?.mtu),
    "link rate": each(({ rail }) => rail?.port.rateGbps),
    "partition keys": each(({ rail }) => rail?.port.pkeys.map(({ pkey }) => `0x${pkey.toString(16)}`).join()),
    "subnet manager's LID": each(({ rail }) => rail?.port.smLid || undefined),
    switch: each(({ rail }) => switches.get(rail?.port.guid ?? "")),
    "firewall rules that drop": doctorFacts?.dropRules.map(({ text }) => text).join("; "),
    ...doctorFacts?.machine.packages,
    ...doctorFacts?.machine.settings,
    ...Object.fromEntries(
      Object.entries(remote?.limits ?? {}).map(([key, value]) => [`ulimit -${key}`, value]),
    ),
  };
}
