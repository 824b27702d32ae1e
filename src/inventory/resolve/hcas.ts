import type { ClusterNode, Hca, PartitionAddress } from "../../model/cluster.js";
import { isAddress } from "../../text/ipv4.js";
import type { Entry } from "../entry.js";
import { didYouMean } from "../problems.js";
import type { FabricInput } from "../schema/fabrics.js";
import type { HcaInput } from "../schema/hcas.js";
import { resolveCardSettings } from "./driver-and-firmware.js";
import { ADDRESS, HOST_NAME, type Layer, Layers } from "./layers.js";
import type { Scope } from "./scope.js";
import { checkInSubnet } from "./subnets.js";
import { compact, toHex64 } from "./values.js";

type Owner = Pick<ClusterNode, "name" | "address">;

export function resolveHcas(node: Owner, lists: Layers<HcaInput[]>, scope: Scope): Hca[] {
  const merged = mergeHcas(node.name, lists, scope);
  if (!scope.unclear.has(node.name)) {
    for (const hca of merged) checkNeeds(hca);
    checkDistinctPorts(node.name, merged);
  }
  return merged.map((hca) => {
    const { fabric, ordinal, settings } = hca;
    const guid = settings.get("guid").value?.replace(/.+/, toHex64);
    scope.guids.claim(guid, settings.get("guid").entry, node.name);
    return compact({
      fabric: fabric.key,
      ...resolveInterface(node, settings, fabric, ordinal, scope),
      device: settings.get("device").value,
      pci: fullPciAddress(settings.get("pci").value),
      port: settings.get("port").value,
      guid,
      netdev: settings.get("netdev").value,
      rate: settings.get("rate").value,
      expect: resolveExpectation(settings.get("expect")),
      withoutMpi: fabric.get("mpi").value === false || undefined,
      partitions: resolveChildren(node, hca, scope),
      firmwareSettings: resolveCardSettings(settings.get("firmware_settings")),
    });
  });
}

function resolveExpectation(given: Layers<HcaInput["expect"] & object>): Hca["expect"] {
  const expect = compact({
    bandwidthGbps: given.get("bandwidth_gbps").value,
    latencyUs: given.get("latency_us").value,
  });
  return Object.keys(expect).length > 0 ? expect : undefined;
}

/** As sysfs writes it. lspci leaves out the domain when it is 0. */
function fullPciAddress(given: string | undefined): string | undefined {
  return given?.toLowerCase().replace(/^(?=\w+:\w+\.)/, "0000:");
}

/** The address and host name of an HCA on its fabric, or of a child interface in its partition. */
function resolveInterface(
  node: Owner,
  settings: Layers<{ address?: string; name?: string }>,
  network: Entry<{ subnet?: string }>,
  ordinal: number,
  scope: Scope,
): { address?: string; name: string } {
  const [givenAddress, givenName] = [settings.get("address"), settings.get("name")];
  const address = givenAddress.paired(ADDRESS);
  const name = givenName.paired(HOST_NAME) ?? defaultName(node.name, network.key, ordinal);
  if (address !== undefined) {
    checkInSubnet(address, givenAddress.entry, network);
    // A cluster with one network manages its nodes over the fabric, under their own names.
    if (address !== node.address) scope.addresses.claim(address, givenAddress.entry, node.name);
    const isNodeItself = name === node.name && (node.address ?? address) === address;
    scope.hostNames.claim(isNodeItself ? `${name} on a fabric` : name, givenName.entry, node.name);
  }
  return { address, name };
}

function resolveChildren(
  node: Owner,
  { fabric, ordinal, settings }: LayeredHca,
  scope: Scope,
): PartitionAddress[] {
  const defined = fabric.get("partitions");
  return settings
    .get("partitions")
    .members()
    .flatMap((child) => {
      const use = child.entry;
      const partition = defined.get(use.key);
      if (partition.absent) {
        use.reportKey(`unknown partition "${use.key}" on fabric ${fabric.key}`, () =>
          didYouMean(
            use.key,
            defined.members().map(({ key }) => key),
            "Define it under the partitions of an InfiniBand fabric.",
          ),
        );
      }
      if (!partition.present) return [];
      scope.partitionUses.push({ node: node.name, partition, use });
      const { address, name } = resolveInterface(node, child, partition, ordinal, scope);
      return address === undefined ? [] : [{ partition: use.key, address, name }];
    });
}

function checkNeeds({ fabric, settings }: LayeredHca): void {
  const type = fabric.get("type").value;
  const [netdev, address] = [settings.get("netdev").entry, settings.get("address").entry];
  if (type === "soft-roce" && netdev.absent) {
    netdev.report(
      `an HCA on the soft-RoCE fabric ${fabric.key} needs a netdev`,
      "Add the Ethernet interface that carries it, as in netdev: eth1.",
    );
  }
  const pci = settings.get("pci").entry;
  if (type === "soft-roce" && pci.present) {
    pci.report(
      `an HCA on the soft-RoCE fabric ${fabric.key} has no PCI address`,
      "Remove pci: its netdev picks it.",
    );
  }
  const cardSettings = settings.get("firmware_settings").entry;
  if (type === "soft-roce" && cardSettings.present) {
    cardSettings.reportKey(
      `an HCA on the soft-RoCE fabric ${fabric.key} has no firmware`,
      "Remove firmware_settings.",
    );
  }
  if ((type === "roce" || type === "soft-roce") && address.absent) {
    address.report(
      `an HCA on the RoCE fabric ${fabric.key} needs an address`,
      "Add address to the node's HCA: RoCE v2 runs over IP.",
    );
  }
}

function checkDistinctPorts(node: string, hcas: readonly LayeredHca[]): void {
  if (hcas.length < 2) return;
  const taken = new Map<string, Entry>();
  for (const { fabric, settings } of hcas) {
    const picks = (["device", "port", "guid", "netdev", "pci"] as const).map(
      (key) => settings.get(key).entry,
    );
    if (picks.some(({ rejected }) => rejected)) continue;
    const type = fabric.get("type").value;
    const [device, port, guid, netdev] = picks.map(({ value }) => value);
    const pci = fullPciAddress(settings.get("pci").value);
    const identities = [
      JSON.stringify([type, device, pci, port, guid, netdev]),
      pci !== undefined && port !== undefined && `pci ${pci} ${port}`,
      netdev !== undefined && `netdev ${netdev}`,
      device !== undefined && (port !== undefined || type === "soft-roce") && `device ${device} ${port}`,
    ];
    for (const identity of identities.filter((candidate) => candidate !== false)) {
      const earlier = taken.get(identity);
      if (!earlier) taken.set(identity, settings.entry);
      else {
        settings.entry.report(
          `this HCA of ${node} picks the same port as the one on line ${earlier.line}`,
          "Tell them apart with pci, device, port, guid or netdev.",
        );
      }
    }
  }
}

interface LayeredHca {
  readonly fabric: Entry<FabricInput>;
  /** 1 for the node's first HCA on this fabric. */
  readonly ordinal: number;
  readonly settings: Layers<HcaInput>;
}

/** Merges lists of HCAs: each list's first HCA on a fabric is the same port, and so on. */
function mergeHcas(node: string, lists: Layers<HcaInput[]>, scope: Scope): LayeredHca[] {
  const ports = new Map<string, LayeredHca>();
  for (const { entry: list, position } of lists.all) {
    if (list.rejected) scope.unclear.add(node);
    const seen: Entry[] = [];
    for (const entry of list.items()) {
      const fabric = findFabric(entry.get("fabric"), scope);
      if (!fabric) {
        scope.unclear.add(node);
        continue;
      }
      entry.problems.countValues(entry.offset, 1);
      seen.push(fabric);
      const ordinal = seen.filter((other) => other === fabric).length;
      const id = `${fabric.key} ${ordinal}`;
      const layers: Layer<HcaInput>[] = [...(ports.get(id)?.settings.all ?? []), { entry, position }];
      ports.set(id, { fabric, ordinal, settings: new Layers(layers, entry) });
    }
  }
  return [...ports.values()];
}

function findFabric(reference: Entry<string>, { fabrics }: Scope): Entry<FabricInput> | undefined {
  const name = reference.value;
  if (name === undefined) return undefined;
  const fabric = fabrics.get(name);
  if (fabric.absent) {
    const known = fabrics.members().map(({ key }) => key);
    const others = known.length > 0 ? `, or use one of ${known.join(", ")}` : "";
    reference.report(`unknown fabric "${name}"`, () =>
      didYouMean(name, known, `Define it under fabrics${others}.`),
    );
  }
  return fabric.present ? fabric : undefined;
}

/** The host name of a node's port on a fabric or partition. The domain goes, since launchers cut a name at its first dot. */
export function defaultName(node: string, network: string, ordinal = 1): string {
  const short = isAddress(node) ? node.replaceAll(".", "-") : node.replace(/\..*/, "");
  return `${short}-${network}${ordinal > 1 ? `-${ordinal}` : ""}`;
}
