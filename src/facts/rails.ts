import { carriesMpi, type Fabric, fabricOf, type Hca, linkLayerOf, type Scope } from "../model/cluster.js";
import {
  type DeviceIdentity,
  type DevicePort,
  portsIn,
  type RdmaDevice,
  type RdmaPort,
} from "../model/rdma.js";
import { identityOf, portGuid } from "./device-identity.js";
import { DEVICE_NAMES_FILE, deviceNamed } from "./device-names.js";

/** An HCA of the inventory, found on its node. */
export interface Rail extends DevicePort {
  readonly hca: Hca;
  readonly fabric: Fabric;
  /** For what outlives a run, in place of the name. Absent if nothing else sets the device apart. */
  readonly identity?: DeviceIdentity;
  /** RoCE only: the GID of the HCA's address, once the address is set. */
  readonly gidIndex?: number;
}

export interface MissingRail {
  readonly hca: Hca;
  readonly fabric: Fabric;
  readonly problem: string;
  readonly fix: string;
}

export interface Rails {
  readonly found: readonly Rail[];
  readonly missing: readonly MissingRail[];
}

/** Matches each HCA of the inventory to one port of the node. */
export function findRails({ cluster, node }: Scope, devices: readonly RdmaDevice[]): Rails {
  const ports = portsIn(devices);
  const found: Rail[] = [];
  const missing: MissingRail[] = [];
  // HCAs that name their port choose first, and the others choose from the rest.
  for (const hca of node.hcas.toSorted((a, b) => Number(namesPort(b)) - Number(namesPort(a)))) {
    const fabric = fabricOf(cluster, hca);
    const free = portsFor(hca, fabric, devices).filter(
      ({ port }) => !found.some((rail) => rail.port === port),
    );
    const fitting = narrow(free, hca);
    const [only] = fitting;
    if (only && fitting.length === 1) {
      const identity = identityFor(only, hca, devices);
      found.push({ hca, fabric, ...only, identity, gidIndex: gidIndexOf(only.port, hca) });
    } else missing.push({ hca, fabric, ...explain(hca, fabric, fitting, ports) });
  }
  return { found: found.toSorted((a, b) => node.hcas.indexOf(a.hca) - node.hcas.indexOf(b.hca)), missing };
}

/** The ports that could be the HCA's, whatever their state. */
export function portsFor(hca: Hca, fabric: Fabric, devices: readonly RdmaDevice[]): DevicePort[] {
  return portsIn(devices).filter(
    (candidate) => isPicked(candidate, hca, devices) && suits(candidate, fabric),
  );
}

/** As UCX and most tools write it: "mlx5_0:1". */
export function portName({ device, port }: DevicePort): string {
  return `${device.name}:${port.number}`;
}

function namesPort(hca: Hca): boolean {
  return (hca.device ?? hca.pci ?? hca.guid ?? hca.netdev ?? hca.port) !== undefined;
}

/** Whether all that the HCA says of its port is true of this one. */
export function isPicked({ device, port }: DevicePort, hca: Hca, devices: readonly RdmaDevice[]): boolean {
  const agrees = <Value>(wanted: Value | undefined, seen: Value): boolean =>
    wanted === undefined || wanted === seen;
  return (
    (hca.device === undefined || deviceNamed(hca, devices) === device) &&
    agrees(hca.pci, device.pci?.address) &&
    agrees(hca.port, port.number) &&
    (hca.guid === undefined || hca.guid === portGuid(port)) &&
    (agrees(hca.netdev, port.netdev) || port.gids.some(({ netdev }) => netdev === hca.netdev))
  );
}

function suits({ device, port }: DevicePort, fabric: Fabric): boolean {
  return (
    port.linkLayer === linkLayerOf(fabric) && (device.parent !== undefined) === (fabric.type === "soft-roce")
  );
}

/** A port that the inventory picks by its GUID is followed to any slot. */
function identityFor(
  { device, port }: DevicePort,
  { guid }: Hca,
  devices: readonly RdmaDevice[],
): DeviceIdentity | undefined {
  return guid !== undefined && guid === port.guid
    ? { kind: "guid", value: guid, port: port.number }
    : identityOf(device, devices);
}

function narrow(candidates: readonly DevicePort[], hca: Hca): readonly DevicePort[] {
  const preferences = [
    ({ port }: DevicePort) => gidIndexOf(port, hca) !== undefined,
    ({ device }: DevicePort) => !device.pci?.virtualFunction,
    ({ port }: DevicePort) => port.physicalState === "LinkUp",
  ];
  return preferences.reduce((left, prefer) => (left.some(prefer) ? left.filter(prefer) : left), candidates);
}

function gidIndexOf(port: RdmaPort, { address }: Hca): number | undefined {
  if (address === undefined) return undefined;
  const mapped = "ffff".padStart(24, "0") + Buffer.from(address.split(".").map(Number)).toString("hex");
  const own = port.gids.filter(({ gid }) => gid.replaceAll(":", "") === mapped);
  return (own.find(({ type }) => type === "RoCE v2") ?? own[0])?.index;
}

function explain(
  hca: Hca,
  fabric: Fabric,
  fitting: readonly DevicePort[],
  all: readonly DevicePort[],
): Pick<MissingRail, "problem" | "fix"> {
  const describe = ({ device, port }: DevicePort): string =>
    `${portName({ device, port })} (${port.linkLayer}, ${port.state}${device.pci ? `, pci ${device.pci.address}` : ""})`;
  const list = (ports: readonly DevicePort[]): string => ports.map(describe).join(", ");
  if (fitting.length > 1) {
    return {
      problem: `several ports could be on fabric ${fabric.name}: ${list(fitting)}`,
      fix: "Give this HCA its pci and port in the inventory.",
    };
  }
  const wanted = (["device", "pci", "port", "guid", "netdev"] as const).flatMap((key) =>
    hca[key] === undefined ? [] : [`${key} ${hca[key]}`],
  );
  const expected = `${fabric.type} port${wanted.length > 0 ? ` with ${wanted.join(", ")}` : ""}`;
  const isUnknown =
    hca.device !== undefined && !deviceNamed(hca, [...new Set(all.map(({ device }) => device))]);
  const correction = isUnknown
    ? `Names of devices change: give the HCA its pci in place of device. ${DEVICE_NAMES_FILE} on the node says which card had the name, if apply has seen it.`
    : "Correct the HCA or the fabric's type in the inventory, or the port's link type on the card.";
  const fix =
    all.length > 0
      ? correction
      : "Run provision apply to load the driver, and check with lspci that the node sees the card.";
  return {
    problem: `no ${expected} for fabric ${fabric.name}; the node has ${list(all) || "no RDMA device"}`,
    fix: fabric.type === "soft-roce" ? "Run provision apply --only driver,roce." : fix,
  };
}

/** The same, for the fabrics that carry MPI. */
export function findMpiRails(scope: Scope, devices: readonly RdmaDevice[]): ReturnType<typeof findRails> {
  const { found, missing } = findRails(scope, devices);
  return { found: found.filter(carriesMpi), missing: missing.filter(carriesMpi) };
}
