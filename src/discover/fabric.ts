import { modelOf } from "../../playbooks/driver/limits.js";
import { placeManagers } from "../facts/subnet-managers.js";
import { LINK_RATES } from "../model/cluster.js";
import { prefixLength } from "../text/ipv4.js";
import { foldNames } from "../text/ranges.js";
import { portRate } from "../model/rates.js";
import { contrast, type Keys, type Noted, unanimous } from "./draft.js";
import type { Network } from "./networks.js";
import { type Candidate, masterOf } from "./ports.js";

interface FabricDraft extends Noted<Keys> {
  /** Playbooks that would disturb what is there, with the reason. */
  readonly unmanaged: Readonly<Record<string, string>>;
}

const HALF_WIDTH: Readonly<Record<string, string>> = { HDR: "HDR100", NDR: "NDR200" };

type Reading = (one: Candidate) => string | number | undefined;

function noteOn(subject: string, ports: readonly Candidate[], read: Reading): string[] {
  const known = ports.filter((one) => read(one) !== undefined);
  const remarks = known.map((one) => ({ node: one.node.name, text: String(read(one)) }));
  return contrast(subject, remarks);
}

function noteIfOdd(subject: string, ports: readonly Candidate[], read: Reading): string[] {
  return unanimous(ports.flatMap((one) => read(one) ?? [])) === undefined ? noteOn(subject, ports, read) : [];
}

/** States only what all ports agree on. What differs goes into a comment, and is left to the tests. */
export function describeFabric(network: Network, isForMpi: boolean): FabricDraft {
  const { type, subnet, routed, ports } = network;
  const linked = type === "soft-roce" ? [] : ports.filter(({ cabled }) => cabled);
  const addressed = ports.filter(({ cidr }) => cidr);
  const managers = type === "infiniband" ? managersOf(network) : undefined;
  const mtu = unanimous(addressed.map(({ holder }) => holder?.mtu));
  const mode = type === "infiniband" ? unanimous(addressed.map(({ holder }) => holder?.mode)) : undefined;
  const isStatable = type !== "infiniband" || mode === "connected" || (mtu ?? 0) <= 4092;
  const addresses = type === "infiniband" ? "ipoib" : "roce";
  const children = ports.flatMap(({ node, port }) =>
    node.facts.network.filter(({ parent, pkey }) => pkey !== undefined && parent && parent === port.netdev),
  );
  return {
    value: {
      type,
      subnet,
      routed: routed || undefined,
      mpi: isForMpi ? undefined : false,
      rate: unanimous(linked.map(rateOf)),
      mtu: isStatable && (mtu ?? 0) >= 576 ? mtu : undefined,
      mode: mode === "connected" || mode === "datagram" ? mode : undefined,
      opensm: managers?.value,
    },
    notes: [
      ...noteOn("Card", type === "soft-roce" ? [] : ports, cardOf),
      ...noteOn("Link", linked, ({ port }) => portRate(port)?.text),
      ...noteIfOdd("MTU", addressed, ({ holder }) => holder?.mtu),
      ...noteIfOdd("IPoIB mode", addressed, ({ holder }) => holder?.mode),
      ...noteIfOdd("Prefix length", addressed, ({ cidr = "" }) => prefixLength(cidr)),
      ...(subnet === undefined
        ? []
        : noteIfOdd("IP", ports, ({ cidr }) => (cidr ? "an address" : "no address"))),
      ...(routed ? ["Its addresses are in several subnets: it is routed, or an address is wrong."] : []),
      ...(isForMpi ? [] : ["Its nodes have a faster fabric too, so it is taken for a storage network."]),
      ...(children.length > 0
        ? [`Left out the partition interfaces ${[...new Set(children.map(({ name }) => name))].join(", ")}.`]
        : []),
      ...(managers?.notes ?? []),
    ],
    unmanaged: {
      ...(managers?.value && { opensm: "apply would replace the subnet managers' own set-up" }),
      ...(children.length > 0 && { ipoib: "the partition interfaces are not listed here" }),

      ...(ports.some(({ management }) => management === "route") && {
        [addresses]: "the fabric is the management network too",
      }),
    },
  };
}

function cardOf({ device: { pci, firmware, boardId } }: Candidate): string | undefined {
  const [vendor, device = ""] = pci?.id.split(":") ?? [];
  const model = vendor === "15b3" ? modelOf({ address: "", device }) : undefined;
  return [model, boardId, firmware && `firmware ${firmware}`].filter(Boolean).join(", ") || undefined;
}

/** A link that has lost lanes has no name, and must not become the rate that is expected. */
function rateOf({ type, port: { lanes, speed = "SDR", rateGbps } }: Candidate): string | number | undefined {
  if (type !== "infiniband") return rateGbps || undefined;
  const name = lanes === 4 ? speed : lanes === 2 ? HALF_WIDTH[speed] : undefined;
  return LINK_RATES.find((known) => known === name);
}

/** The `opensm` of an InfiniBand fabric, where the master is known. */
function managersOf({ ports }: Network): Noted<{ nodes: string[] } | "external" | undefined> {
  const running = ports.filter(runsManager);
  const master = running.find(isMaster);
  const names = (some: readonly Candidate[]): string[] => [...new Set(some.map(({ node }) => node.name))];
  const answers = new Set(ports.flatMap((one) => masterOf(one) ?? []));
  if (answers.size > 1) {
    const notes = [
      `Its ports hear ${answers.size} different master subnet managers: the fabric may be split.`,
    ];
    return { value: undefined, notes };
  }
  if (master) return { value: { nodes: names([master, ...running]) }, notes: [] };
  if (running.length > 0) {
    const notes = [`opensm runs on ${foldNames(names(running))}, but is not the master.`];
    return { value: undefined, notes };
  }
  if (answers.size > 0) {
    const notes = [
      `The subnet manager is port ${[...answers].join()}: a switch, or a host that was not named.`,
    ];
    return { value: "external", notes };
  }
  const active = ports.some(({ port }) => port.state === "ACTIVE");
  const seen = active ? "A switch may run one, or it has ended." : "No port has been configured by one.";
  return { value: undefined, notes: [`No subnet manager was found. ${seen}`] };
}

function runsManager({ node: { facts }, port }: Candidate): boolean {
  return placeManagers(facts.subnetManagers.processes, facts.rdma, []).some((one) => one.port === port);
}

function isMaster(one: Candidate): boolean {
  const { guid, lid, smLid } = one.port;
  const master = masterOf(one);
  return master === undefined ? lid !== 0 && lid === smLid : master === guid;
}
