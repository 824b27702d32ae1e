// A fabric's switches and cables, as iblinkinfo found them.

import { portName } from "../../facts/rails.js";
import { groupBy } from "../../text/groups.js";
import type { CableName } from "../check.js";
import { ran, type Skipped } from "../run-tool.js";
import type { CardPort, FabricQuery } from "./card-ports.js";
import { generationOf, infinibandRate, type Rate } from "../../model/rates.js";

const PORT_LINE =
  /^(0x[\da-f]{16}) "(.*?)" +\d+ +(\d+)\[.*?\] ==\((.*?)(\w+)\/ *(\w+)\)==> +(?:(0x[\da-f]{16}) +\d+ +(\d+)\[.*?\] "(.*)" )?(.*)/gm;

/** From HDR on, a switch has an adapter of its own for SHARP, which looks like a host on its last port. */
const BUILT_IN_ADAPTER = /Aggregation Node/;

export interface CableEnd {
  /** A switch has one for all its ports. */
  readonly guid: string;
  readonly port: number;
  /** The node description, which is free text. */
  readonly description: string;
  /** Present at a tested port: its node, and what that calls the port, as in "mlx5_0:1". */
  readonly node?: string;
  readonly device?: string;
}

export interface FabricPort extends CableEnd {
  /** Down, Initialize, Armed or Active. */
  readonly state: string;
  readonly physicalState: string;
  readonly rate?: Rate;
  /** What both ends support, where that is more. */
  readonly couldBe?: Rate;
  readonly peer?: CableEnd;
}

export interface Cable extends Pick<FabricPort, "state" | "rate" | "couldBe"> {
  readonly ends: readonly [CableEnd, CableEnd];
}

export interface Topology {
  readonly ports: readonly FabricPort[];
  /** Their descriptions, by GUID. */
  readonly switches: ReadonlyMap<string, string>;
  readonly cables: readonly Cable[];
}

/** `iblinkinfo --line`, which shows each cable from both ends. */
export function readLinkInfo(output: string): FabricPort[] {
  return [...output.matchAll(PORT_LINE)].map((match) => {
    const [, guid = "", description = "", port, link = "", state = "", physicalState = ""] = match;
    const [peerGuid, peerPort, peerDescription = "", remarks = ""] = match.slice(7);
    const [, lanes, signal] = /(\d+)X +([\d.]+) Gbps/.exec(link) ?? [];
    const generation = link.includes("FDR10") ? "FDR10" : generationOf(Number(signal));
    const rate = generation === undefined ? undefined : infinibandRate(Number(lanes), generation);
    const peer = { guid: peerGuid ?? "", port: Number(peerPort), description: peerDescription.trim() };
    return {
      guid,
      port: Number(port),
      description: description.trim(),
      state,
      physicalState,
      rate,
      couldBe: rate && generation ? betterRate(rate, generation, remarks) : undefined,
      peer: peerGuid === undefined ? undefined : peer,
    };
  });
}

/** Old releases rank 2X above 4X, so a remark counts only if it names more. Cables of 8 and 12 lanes are history. */
function betterRate(rate: Rate, generation: string, remarks: string): Rate | undefined {
  const lanes = Math.max(rate.lanes ?? 0, Number(/Could be ([24])X/.exec(remarks)?.[1] ?? 0));
  const named = remarks.includes("Could be FDR10")
    ? "FDR10"
    : generationOf(Number(/Could be ([\d.]+) Gbps/.exec(remarks)?.[1]));
  const better = infinibandRate(lanes, named ?? generation);
  return better && lanes > 1 && better.dataGbps > rate.dataGbps ? better : undefined;
}

/** Undefined where the fabric could not be walked. */
export function topologyOf(walk: FabricQuery | Skipped, ours: readonly CardPort[]): Topology | undefined {
  if (!ran(walk) || walk.run.status !== 0) return undefined;
  const owners = new Map(ours.map((card) => [card.port.guid, card]));
  const owned = ({ guid, port, description }: CableEnd): CableEnd => {
    const card = owners.get(guid);
    return { guid, port, description, ...(card && { node: card.name, device: portName(card) }) };
  };
  const ports = readLinkInfo(walk.run.output).map((one) => ({ ...one, ...owned(one) }));
  const shared = groupBy(ports, ({ guid }) => guid).filter((own) => own.length > 1);
  const linked = ports.flatMap(({ peer, state, rate, couldBe, ...near }): Cable | [] =>
    peer && !BUILT_IN_ADAPTER.test(near.description + peer.description)
      ? { ends: [owned(near), owned(peer)], state, rate, couldBe }
      : [],
  );
  if (ports.length === 0) return undefined;
  return {
    ports,
    switches: new Map(shared.map(([{ guid, description }]) => [guid, description])),
    cables: groupBy(linked, ({ ends }) => cableKey(ends)).map(([first]) => first),
  };
}

export function endKey({ guid, port }: Pick<CableEnd, "guid" | "port">): string {
  return `${guid}:${port}`;
}

export function cableKey(ends: readonly CableEnd[]): string {
  return ends.map(endKey).sort().join(" ");
}

export function endName({ guid, port, description, node, device }: CableEnd): string {
  return node === undefined ? `"${description}" ${guid} port ${port}` : `${node} ${device}`;
}

export function cableName(ends: readonly CableEnd[]): CableName {
  return { name: ends.map(endName).sort().reverse().join(" ↔ "), ends: ends.map(endKey).sort() };
}

export function nodesAt(ends: readonly CableEnd[]): string[] {
  return ends.flatMap(({ node }) => node ?? []);
}

export function isTrunk({ switches }: Pick<Topology, "switches">, ends: readonly CableEnd[]): boolean {
  return ends.every(({ guid }) => switches.has(guid));
}

/** By the GUID of a host's port: that of its switch. */
export function leavesOf(topology: Topology): Map<string, string> {
  return new Map(
    topology.cables.flatMap(({ ends: [one, other] }) => {
      const [host, leaf] = topology.switches.has(one.guid) ? [other, one] : [one, other];
      return topology.switches.has(leaf.guid) && !topology.switches.has(host.guid)
        ? [[host.guid, leaf.guid] as const]
        : [];
    }),
  );
}
