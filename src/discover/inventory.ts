import { label } from "../inventory/schema/values.js";
import type { SshSettings } from "../model/cluster.js";
import { slurm } from "../slurm/inventory.js";
import { groupBy } from "../text/groups.js";
import { foldNames } from "../text/ranges.js";
import { attach } from "./attach.js";
import { fits, foldRemarks, type Keys, type Remark, unanimous } from "./draft.js";
import { describeFabric } from "./fabric.js";
import type { DiscoveredNode, NameTable } from "./facts.js";
import { foldNodes, type NodeDraft } from "./fold.js";
import { Names } from "./names.js";
import { findNetworks, isSideNetwork } from "./networks.js";
import { type PortKeys, sortPorts } from "./ports.js";
import { driverOf, mpiOf, systemNotes, usersOf } from "./software.js";
import { block, comments, listItem, mapEntry, pairs, paragraphs } from "./yaml-lines.js";

export interface Host {
  readonly name: string;
  /** From a hostfile. */
  readonly slots?: number;
  readonly ssh?: Login;
  readonly groups?: readonly string[];
}

/** The inventory's ssh keys. */
export type Login = Partial<Record<keyof SshSettings, string | number>>;

export interface HostList {
  readonly hosts: readonly Host[];
  /** What a hostfile has that was not taken. */
  readonly remarks: readonly Remark[];
}

/** All that was asked for and seen. Plain data. */
interface Observations {
  readonly name: string;
  readonly ssh: Keys;
  readonly users: readonly string[];
  readonly hosts: readonly Host[];
  readonly remarks?: readonly Remark[];
  /** Slurm's, where the hosts were taken from one. */
  readonly partition?: string;
  readonly discovered: readonly DiscoveredNode[];
  /** What a few of the nodes call the cluster's addresses. */
  readonly nameTables: readonly NameTable[];
}

const MANAGED_BEFORE =
  "provision has set these nodes up before. Apply their own inventory: applying this one removes what it does not list.";

export interface Description {
  /** The inventory, as YAML. */
  readonly text: string;
  /** Its comments on the ports that are down or left out, and on the nodes that run no ranks. */
  readonly remarks: readonly string[];
  /** The RoCE ports that nodes lack among their like. An inventory cannot list them, as they have no address. */
  readonly lostPorts: readonly (PortKeys & { readonly node: string; readonly fabric: string })[];
}

export function describeCluster(seen: Observations): Description {
  const { discovered, aliases } = distinctMachines(seen.discovered);
  const hosts = seen.hosts.filter(({ name }) => !aliases.some(({ node }) => node === name));
  const ports = sortPorts(discovered);
  const networks = findNetworks(ports.candidates);
  const { attachments, remarks, unlisted } = attach(discovered, networks, ports.candidates);
  const names = new Names(
    hosts.map(({ name }) => name),
    seen.nameTables,
  );
  const forMpi = new Set(networks.filter((network) => !isSideNetwork(network, networks)));
  const fabrics = networks.map((network) => {
    const own = attachments.filter((one) => one.network === network);
    return [names.nameFabric(network, own), describeFabric(network, forMpi.has(network))] as const;
  });

  const byName = new Map(discovered.map((one) => [one.name, one]));
  const attachmentsOf = new Map(groupBy(attachments, ({ node }) => node).map((own) => [own[0].node, own]));
  const commonDriver = unanimous(discovered.map(driverOf));
  const rankless: Remark[] = [];
  const nodes = hosts.map(({ name, slots, ssh }): NodeDraft => {
    const found = byName.get(name);
    if (!found)
      return { name, slots, ssh, hcas: [], note: "Did not answer, so nothing is known about its ports." };
    const hcas = names.hcasOf(attachmentsOf.get(name) ?? []);
    const driver = commonDriver ? undefined : driverOf(found);
    if (attachmentsOf.get(name)?.some(({ network }) => forMpi.has(network)))
      return { name, slots, ssh, driver, hcas };
    if (hcas.length > 0) {
      rankless.push({ node: name, text: "is only on a storage network, so it runs no ranks" });
      return { name, slots: 0, ssh, driver, hcas };
    }
    const note = `${whyOffFabric(found)}${fabrics.length > 0 ? ", so it runs no ranks" : ""}.`;
    return { name, slots: fabrics.length > 0 ? 0 : slots, ssh, driver, hcas, note };
  });
  const unnamed = nodes.filter(({ hcas }) => hcas.some(({ name, address }) => name && name === address));
  const nameless = unnamed.map(({ name }) => ({
    node: name,
    text: "an address that has no host name goes by itself. Remove its `name`, and apply gives it one",
  }));

  const users = usersOf(discovered, seen.users);
  // A node that did not answer would inherit the driver, and apply would switch it.
  const driver = discovered.length === hosts.length ? commonDriver : undefined;
  const mpi = mpiOf(discovered);
  const installed = "provision installed an MPI here, which apply would remove";
  const unmanaged = Object.entries({
    ...Object.fromEntries(fabrics.flatMap(([, { unmanaged }]) => Object.entries(unmanaged))),
    ...(mpi.ours && { mpi: installed, modules: "its modules have settings that are not listed here" }),
  }).map(([playbook, reason]) => `${playbook}: false # ${reason}`);
  const onPorts = [...ports.remarks, ...remarks, ...rankless];
  const text = paragraphs([
    [
      ...comments([`What provision discover found on ${foldNames(hosts.map(({ name }) => name))}.`]),
      ...comments(discovered.some(({ facts }) => facts.accounts.managed) ? [MANAGED_BEFORE] : []),
      ...pairs({ version: 1, name: seen.name }),
      ...block("ssh", pairs(seen.ssh)),
      ...comments(users.notes),
      ...pairs({ users: users.value.length > 0 ? users.value : undefined }),
    ],
    [...comments(systemNotes(discovered)), ...pairs({ driver })],
    block("manage", unmanaged),
    block("fabrics", fabrics.flatMap(mapEntry)),
    [...comments(mpi.notes), ...block("mpi", mpi.value.flatMap(listItem))],
    slurmOf(discovered, seen.partition),
    groupsOf(hosts),
    [
      ...comments(foldRemarks([...(seen.remarks ?? []), ...aliases, ...onPorts, ...nameless])),
      ...block("nodes", foldNodes(nodes).flatMap(mapEntry)),
    ],
  ]);
  const lostPorts = unlisted.flatMap(({ node, network, keys }) => {
    const [fabric] = fabrics[networks.indexOf(network)] ?? [];
    return fabric === undefined ? [] : { node, fabric, ...keys };
  });
  return { text, lostPorts, remarks: foldRemarks(onPorts) };
}

function slurmOf(nodes: readonly DiscoveredNode[], partition: string | undefined): string[] {
  const running = nodes.map(({ facts }) => facts.slurmOnNode).filter(({ runsSlurmd }) => runsSlurmd);
  if (running.length === 0) return [];
  const programs = running.find((one) => one.programs)?.programs;
  const given = Object.entries({ partition, programs }).filter(
    ([key, value]) => value && fits(slurm.properties?.[key as "partition"], value),
  );
  return given.length > 0 ? pairs({ slurm: Object.fromEntries(given) }) : ["slurm: {}"];
}

function groupsOf(hosts: readonly Host[]): string[] {
  const names = new Set(hosts.map(({ name }) => name));
  const members = groupBy(
    hosts.flatMap(({ name, groups = [] }) => groups.map((group) => ({ group, name }))),
    ({ group }) => group,
  ).map((own) => ({ group: own[0].group, nodes: foldNames(own.map(({ name }) => name)) }));
  const isUsable = ({ group }: { group: string }): boolean => fits(label, group) && !names.has(group);
  const unusable = members.filter((one) => !isUsable(one));
  return [
    ...comments(unusable.map(({ group, nodes }) => `The group ${group} (${nodes}) needs another name here.`)),
    ...block(
      "groups",
      members
        .filter(isUsable)
        .flatMap(({ group, nodes }) => mapEntry([group, { value: { nodes }, notes: [] }])),
    ),
  ];
}

/** A list of hosts may name a machine once for each of its networks. */
function distinctMachines(all: readonly DiscoveredNode[]): {
  discovered: DiscoveredNode[];
  aliases: Remark[];
} {
  const machines = groupBy(all, ({ facts: { system, network } }) => [
    system.bootId,
    system.hostname,
    network.map(({ hardwareAddress }) => hardwareAddress),
  ]);
  return {
    discovered: machines.map(([first]) => first),
    aliases: machines.flatMap(([first, ...others]) =>
      others.map(({ name }) => ({
        node: name,
        text: `left out, as it is the same machine as ${first.name}`,
      })),
    ),
  };
}

function whyOffFabric({ facts }: DiscoveredNode): string {
  if (facts.rdma.length > 0) return "None of its RDMA ports is on a fabric";
  return facts.cards.length > 0
    ? "It has a Mellanox card, for which no driver is loaded"
    : "It has no RDMA device";
}
