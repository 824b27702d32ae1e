import { limitsOf } from "../../../playbooks/driver/limits.js";
import { releaseOf, titleOf } from "../../../playbooks/driver/release.js";
import type { ClusterNode, Fabric, OpensmSettings, Partition, RoceQos } from "../../model/cluster.js";
import type { Entry } from "../entry.js";
import type { FabricInput, OpensmInput, PartitionInput } from "../schema/fabrics.js";
import { resolveCardSettings } from "./driver-and-firmware.js";
import type { Groups } from "./groups.js";
import { Layers } from "./layers.js";
import { resolveOptions, resolveRouting } from "./opensm.js";
import { Claims, type Scope } from "./scope.js";
import { compact, toHex64 } from "./values.js";

const FIRST_SUBNET_PREFIX = 0xfe80000000000000n;

export function resolveFabrics(nodes: readonly ClusterNode[], groups: Groups, scope: Scope): Fabric[] {
  const entries = scope.fabrics.members();
  const infiniband = entries.filter((entry) => entry.get("type").value === "infiniband");
  const prefixes = new Claims(
    "subnet prefix",
    "Give each fabric its own subnet_prefix: MPI tells fabrics apart by it.",
  );

  return entries.flatMap((entry) => {
    const type = entry.get("type").value;
    if (type === undefined) return [];
    checkFabricKeys(entry, type);
    checkConnectedMode(entry, nodes);
    const attached = new Set(
      nodes.filter(({ hcas }) => hcas.some(({ fabric }) => fabric === entry.key)).map(({ name }) => name),
    );
    const has = (node: string): boolean => attached.has(node) || scope.unclear.has(node);
    const select: Select = (selection) => groups.select(selection, { fabric: entry.key, has });
    const expect = entry.get("expect");
    return compact({
      name: entry.key,
      type,
      subnet: entry.get("subnet").value,
      routed: entry.get("routed").value || undefined,
      rate: entry.get("rate").value,
      switchRate: entry.get("switch_rate").value,
      mtu: entry.get("mtu").value,
      mode: entry.get("mode").value,
      opensm: resolveOpensm(entry, infiniband.indexOf(entry), select, prefixes),
      partitions: resolvePartitions(entry, select, scope),
      bootWaitSeconds: entry.get("wait_at_boot").value || undefined,
      qos: resolveQos(entry),
      firmwareSettings: resolveCardSettings(new Layers([{ entry }], entry).get("firmware_settings")),
      expect: expect.present
        ? compact({
            bandwidthGbps: expect.get("bandwidth_gbps").value,
            latencyUs: expect.get("latency_us").value,
            bisectionGbps: expect.get("bisection_gbps").value,
          })
        : undefined,
    });
  });
}

function resolveOpensm(
  fabric: Entry<FabricInput>,
  index: number,
  select: Select,
  prefixes: Claims,
): OpensmSettings | "external" | undefined {
  const given = fabric.get("opensm");
  if (given.value === "external") return "external";
  if (!given.present) return undefined;
  const opensm = given as Entry<OpensmInput>;

  const selection = opensm.get("nodes");
  const nodes = select(selection);
  // After any other mistake, an empty selection is most likely its echo.
  if (nodes.length === 0 && selection.problems.none) {
    selection.report(
      `none of these nodes is on fabric ${fabric.key}`,
      "Name a node that has an HCA on it and is not excluded.",
    );
  }

  const prefix = opensm.get("subnet_prefix");
  const subnetPrefix = toHex64(prefix.value ?? (FIRST_SUBNET_PREFIX + BigInt(index)).toString(16));
  if (!prefix.rejected) prefixes.claim(subnetPrefix, prefix, fabric.key);
  return compact({
    nodes,
    routing: resolveRouting(opensm.get("routing")),
    subnetPrefix,
    ...resolveOptions(opensm),
  });
}

function resolveQos(fabric: Entry<FabricInput>): RoceQos | undefined {
  const qos = fabric.get("qos");
  if (!qos.present) return undefined;
  return {
    priority: qos.get("priority").value ?? 3,
    dscp: qos.get("dscp").value ?? 26,
    pfc: qos.get("pfc").value ?? true,
    ecn: qos.get("ecn").value ?? true,
  };
}

const KEY_FITS: readonly (readonly [keyof FabricInput, readonly Fabric["type"][]])[] = [
  ["mode", ["infiniband"]],
  ["opensm", ["infiniband"]],
  ["partitions", ["infiniband"]],
  ["qos", ["roce"]],
  ["rate", ["infiniband", "roce"]],
  ["firmware_settings", ["infiniband", "roce"]],
];

/** The largest InfiniBand MTU, less the IPoIB header. */
const MAX_DATAGRAM_MTU = 4092;
/** Well above any card's jumbo frames. */
const MAX_ROCE_MTU = 16384;

/** Rejects what does not fit the fabric's type. */
function checkFabricKeys(fabric: Entry<FabricInput>, type: Fabric["type"]): void {
  for (const [key, types] of KEY_FITS) {
    const entry = fabric.get(key);
    if (!entry.present || types.includes(type)) continue;
    entry.reportKey(
      `${key} does not apply to a fabric of type ${type}`,
      `Remove it, or set type to ${types.join(" or ")}.`,
    );
    entry.rejected = true;
  }

  const [mtu, mode] = [fabric.get("mtu"), fabric.get("mode")];
  if (mtu.value === undefined) return;
  if (type === "infiniband" && mtu.value > MAX_DATAGRAM_MTU && (mode.absent || mode.value === "datagram")) {
    mtu.report(
      `mtu ${mtu.value} is impossible in datagram mode, where IPoIB carries at most ${MAX_DATAGRAM_MTU}`,
      `Use 2044 or ${MAX_DATAGRAM_MTU}, or set mode: connected.`,
    );
  }
  if (type === "roce" && mtu.value > MAX_ROCE_MTU) {
    mtu.report(
      `mtu ${mtu.value} is impossible on Ethernet`,
      "Use what the switches carry, usually 1500 or 9000.",
    );
  }
}

/** These releases also lack the old cards that have connected mode, so no node needs to be asked. */
function checkConnectedMode(fabric: Entry<FabricInput>, nodes: readonly ClusterNode[]): void {
  const mode = fabric.get("mode");
  if (mode.value !== "connected") return;
  for (const { name, driver, hcas, unmanaged } of nodes) {
    const release = releaseOf(driver);
    const hasIpoib = hcas.some((hca) => hca.fabric === fabric.key && hca.address !== undefined);
    if (!release || !hasIpoib || unmanaged.includes("driver") || unmanaged.includes("ipoib")) continue;
    const limit = limitsOf(release, "connected mode").find(
      (one) => !one.unlessEnhancedOff && !one.unconfirmed,
    );
    if (limit)
      return mode.report(
        `connected mode is impossible on ${name}: ${titleOf(release)} ${limit.problem}`,
        limit.fix,
      );
  }
}

/** Gives the nodes of a selection that are on the fabric. */
type Select = (selection: Entry<string[]>) => string[];

const DEFAULT_PKEY = 0x7fff;

function resolvePartitions(fabric: Entry<FabricInput>, select: Select, scope: Scope): Partition[] {
  const pkeys = new Claims("pkey", "Give each partition its own. Only the low 15 bits count.");
  return fabric
    .get("partitions")
    .members()
    .flatMap((entry) => {
      if (entry.key.toLowerCase() === "default") {
        entry.reportKey("the default partition is the fabric itself", "Give this partition another name.");
      }
      const full = new Set(select(entry.get("full")));
      const limited = select(entry.get("limited")).filter((node) => !full.has(node));
      checkMembers(entry, new Set([...full, ...limited]), scope);

      const pkey = resolvePkey(entry.get("pkey"));
      if (pkey === undefined) return [];
      pkeys.claim(`0x${pkey.toString(16).padStart(4, "0")}`, entry.get("pkey"), entry.key);
      const [subnet, mtu] = [entry.get("subnet").value, entry.get("mtu").value];
      return compact({ name: entry.key, pkey, full: [...full], limited, subnet, mtu });
    });
}

function resolvePkey(entry: Entry<number>): number | undefined {
  if (entry.value === undefined) return undefined;
  const pkey = entry.value & DEFAULT_PKEY;
  // Interfaces are called ib0.8001, so this is hexadecimal more often than not.
  if (/^(?:8\d{3}|\d+e\d+)$/i.test(entry.text ?? "")) {
    const fix = `Write 0x${entry.text}, or 0x${pkey.toString(16)} if you meant decimal.`;
    entry.report(`pkey ${entry.text} could be decimal or hexadecimal`, fix);
  } else if (pkey === 0 || pkey === DEFAULT_PKEY) {
    const meaning = pkey === 0 ? "is not a valid key" : "belongs to the default partition";
    entry.report(`pkey ${entry.text} ${meaning}`, "Use one from 0x0001 to 0x7ffe.");
  }
  return pkey;
}

function checkMembers(partition: Entry<PartitionInput>, members: ReadonlySet<string>, scope: Scope): void {
  const [full, limited] = [partition.get("full"), partition.get("limited")];
  if (full.absent && limited.absent) {
    return full.report(`partition ${partition.key} has no members`, "Add full or limited, as in full: all.");
  }
  if ([full, limited].some((list) => list.rejected || list.items().some(({ rejected }) => rejected))) return;
  for (const { node, use } of scope.partitionUses.filter((used) => used.partition === partition)) {
    if (members.has(node)) continue;
    use.reportKey(
      `${node} has an address in partition ${partition.key}, but is not a member`,
      `Add it to full or limited of the partition on line ${partition.line}.`,
    );
  }
}
