// Many streams of RDMA writes at once.

import type { Fabric } from "../../model/cluster.js";
import type { Sessions, TestedCluster, TestedNode } from "../nodes/tested-cluster.js";
import { type Exchange, exchangeMany } from "../pairs/exchange.js";
import { type Link, linksBetween, membersOn, type PlannedLink } from "../pairs/links.js";
import { isBroken, type LinkEvidence, pathState } from "../pairs/test-link.js";
import type { LinkTool } from "../pairs/tools.js";

export interface Stream extends Link {
  /** Absent when it failed. */
  readonly gbps?: number;
  readonly failure?: Exchange;
  /** Its ends are not the same rail of their nodes. */
  readonly crossesRails?: boolean;
}

export interface PlannedStream extends PlannedLink {
  readonly crossesRails?: boolean;
}

/** A fabric on which every pair that was tried works, with its nodes in the order of their switches. */
export interface SoundFabric {
  readonly fabric: Fabric;
  readonly members: readonly TestedNode[];
  /** Traffic is known to pass from one rail to another. */
  readonly hasJoinedRails?: boolean;
}

export function withJoinedRails(
  fabrics: readonly SoundFabric[],
  tried: readonly Stream[] = [],
): SoundFabric[] {
  return fabrics.map((one) => {
    const crossing = tried.filter(({ fabric, crossesRails }) => fabric === one.fabric.name && crossesRails);
    return { ...one, hasJoinedRails: crossing.length > 0 && !crossing.some(({ failure }) => failure) };
  });
}

/** `leaves` has the switch of each port, by GUID, where that is known. */
export function soundFabrics(
  { cluster, reachable }: TestedCluster,
  links: readonly LinkEvidence[],
  leaves: ReadonlyMap<string, string>,
): SoundFabric[] {
  return cluster.fabrics.flatMap((fabric) => {
    const own = links.filter((link) => link.fabric === fabric.name);
    const leafOf = ({ ports }: TestedNode): string =>
      leaves.get(ports.find((port) => port.fabric === fabric)?.rail?.port.guid ?? "") ?? "";
    const members = membersOn(fabric, reachable)
      .filter(({ facts }) => facts.testTools.includes("ib_write_bw"))
      .sort((a, b) => leafOf(a).localeCompare(leafOf(b)));
    const isSound = own.length > 0 && !own.some((link) => isBroken(link) || pathState(link) === "broken");
    return isSound && members.length > 1 ? { fabric, members } : [];
  });
}

/** From each of the client's ports on the fabric to one of the server's: the same rail, or the `railShift`th next. */
export function streamsBetween(
  fabric: Fabric,
  client: TestedNode,
  server: TestedNode,
  railShift = 0,
): PlannedStream[] {
  const own = server.ports.filter((port) => port.fabric === fabric);
  const at = railShift % own.length;
  const ports = [
    ...own.slice(at),
    ...own.slice(0, at),
    ...server.ports.filter((port) => port.fabric !== fabric),
  ];
  return linksBetween(client, { ...server, ports }).flatMap((planned) =>
    planned.fabric === fabric ? { ...planned, crossesRails: at > 0 } : [],
  );
}

/** Every node sends to the `distance`th next, so that every port sends and receives at once. */
export function ringOf(
  { fabric, members }: SoundFabric,
  distance: number,
  railShift: number,
): PlannedStream[] {
  return members.flatMap((client, at) =>
    streamsBetween(fabric, client, members[(at + distance) % members.length] ?? client, railShift),
  );
}

export async function runStreams(
  streams: readonly PlannedStream[],
  toolFor: (planned: PlannedLink, host: string) => LinkTool,
  sessions: Sessions,
): Promise<Stream[]> {
  const calls = streams.map((planned) => {
    const { client, server } = planned.link;
    const host =
      client.address !== undefined && server.address !== undefined ? server.address : planned.detour;
    return {
      client: sessions.of(client.node),
      server: sessions.of(server.node),
      tool: toolFor(planned, host),
    };
  });
  const first = await exchangeMany(calls);
  // A stream that had the fabric to itself would flatter the total.
  const results = first.some(({ isSecondTry, figure }) => isSecondTry && figure !== undefined)
    ? await exchangeMany(calls)
    : first;
  return streams.map(({ link, crossesRails }, at) => {
    const gbps = results[at]?.figure;
    return { ...link, crossesRails, gbps, failure: gbps === undefined ? results[at] : undefined };
  });
}

export function totalOf(streams: readonly Stream[]): number {
  return streams.reduce((sum, { gbps = 0 }) => sum + gbps, 0);
}
