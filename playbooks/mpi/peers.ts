import { driverStack } from "../../src/facts/driver-stack.js";
import { shown } from "../../src/facts/fields.js";
import { mounts, networkLocation } from "../../src/facts/mounts.js";
import { system } from "../../src/facts/system.js";
import { type ClusterNode, mpiOf } from "../../src/model/cluster.js";
import type { Fact } from "../../src/model/fact.js";
import type { Peer } from "../../src/model/playbook.js";
import { RECEIPT, receiptOf } from "../../src/mpi/installed.js";
import { sha256, toBytes } from "../../src/resources/bytes.js";
import { memoizeByName } from "../../src/text/memoize.js";
import { sh } from "../../src/text/shell.js";
import { CACHE, type Install, installId, SUM_ENDING } from "./install.js";
import { vendorDriverOf } from "./suppliers.js";

// Which node does the work for the others: writes a prefix on a file server, or builds from source.

/** By path: the receipts of the prefixes that are built from source, and the checksums of packed builds. */
const mpiBuilds: Fact<Readonly<Record<string, string>>> = {
  name: "mpi-builds",
  probe(scope) {
    const receipts = mpiOf(scope).flatMap(({ origin, prefix }) =>
      origin?.method === "source" ? `${prefix}/${RECEIPT}` : [],
    );
    return receipts.length === 0 ? "" : sh`show ${receipts} ${CACHE}/*${SUM_ENDING}`;
  },
  parse: (output) => Object.fromEntries(shown(output)),
};

export const peerFacts = { mounts, system, driverStack, mpiBuilds };
export type Peers = readonly Peer<typeof peerFacts>[];

function mayWant({ mpi }: ClusterNode, prefix: string): boolean {
  return mpi?.some((settings) => settings.prefix === prefix && settings.origin) ?? true;
}

/** For each prefix, the nodes that have it on a file server, and who writes it for them. */
const knownWriters = memoizeByName<Map<ClusterNode, ClusterNode>>();

function findWriters(peers: Peers, prefix: string): Map<ClusterNode, ClusterNode> {
  const byLocation = new Map<string, ClusterNode>();
  const byNode = new Map<ClusterNode, ClusterNode>();
  for (const { node, facts, target } of peers) {
    const location =
      target && facts && mayWant(node, prefix) ? networkLocation(facts.mounts, prefix) : undefined;
    if (location === undefined) continue;
    const writer = byLocation.get(location) ?? node;
    byLocation.set(location, writer);
    byNode.set(node, writer);
  }
  return byNode;
}

/** The first node of this run that shares the prefix with `node`. Absent for a local prefix. */
export function sharedWriter(peers: Peers, node: ClusterNode, prefix: string): ClusterNode | undefined {
  return knownWriters(peers, prefix, () => findWriters(peers, prefix)).get(node);
}

/** How the nodes of one platform come by one build. */
interface SharedBuild extends Pick<Install, "pack" | "donor"> {
  /** The first node of this run that lacks it. It builds unless there is a donor. */
  readonly builder?: ClusterNode;
}

const knownBuilds = memoizeByName<Map<ClusterNode, SharedBuild>>();

function findBuilds(peers: Peers, install: Install): Map<ClusterNode, SharedBuild> {
  const { prefix, origin } = install;
  const byPack = new Map<string, SharedBuild>();
  const packs = peers.flatMap(({ node, facts, target }) => {
    if (!facts || !mayWant(node, prefix) || networkLocation(facts.mounts, prefix) !== undefined) return [];
    // A build is linked with the distribution's libraries and the driver's.
    const { distribution, release, architecture } = facts.system;
    const platform = [distribution, release, architecture, vendorDriverOf(node, facts.driverStack.vendor)];
    const pack = `${CACHE}/built-${sha256(toBytes(JSON.stringify([installId(install), platform])))}.tar.gz`;
    const sum = /^[0-9a-f]{64}\b/.exec(facts.mpiBuilds[pack + SUM_ENDING] ?? "")?.[0];
    const lacksIt = facts.mpiBuilds[`${prefix}/${RECEIPT}`] !== receiptOf(origin);
    const { donor, builder } = byPack.get(pack) ?? {};
    byPack.set(pack, {
      pack,
      donor: donor ?? (sum === undefined ? undefined : { node: node.name, sha256: sum }),
      builder: builder ?? (target && lacksIt ? node : undefined),
    });
    return { node, pack };
  });
  return new Map(packs.map(({ node, pack }) => [node, byPack.get(pack) ?? {}]));
}

/** For a build from source in a prefix on the node's own disk. */
export function sharedBuild(peers: Peers, node: ClusterNode, install: Install): SharedBuild {
  return knownBuilds(peers, install.prefix, () => findBuilds(peers, install)).get(node) ?? {};
}
