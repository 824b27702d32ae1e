// The playbooks as they apply to an image: each works out what all the image's nodes want, from the image's facts.

import { hardwareFacts } from "../../playbooks/modules/facts.js";
import { rdmaForDapl } from "../../playbooks/mpi/dat-conf.js";
import { roceQos } from "../../playbooks/roce/qos.js";
import { TRUST_FACTS } from "../../playbooks/ssh-trust/facts.js";
import { driverStack } from "../facts/driver-stack.js";
import { mounts } from "../facts/mounts.js";
import { rdma } from "../facts/rdma.js";
import { system } from "../facts/system.js";
import type { Cluster } from "../model/cluster.js";
import { type Fact, type FactSet, type FactValues, pickFacts } from "../model/fact.js";
import type { Peer, Playbook } from "../model/playbook.js";
import { type Checklist, flatten, refusal, warning } from "../resources/playbook.js";
import { memoize } from "../text/memoize.js";
import { foldNames } from "../text/ranges.js";
import { bootPart, bootService } from "./boot.js";
import { driverOf } from "./driver.js";
import { merge, type Wanted, withoutRunningNode } from "./merge.js";
import { networkOf } from "./network.js";
import type { ImageNode } from "./ports.js";
import { keysOf, trustOf } from "./trust.js";

export interface Image {
  /** With the image's nodes as `members` has them. */
  readonly cluster: Cluster;
  readonly members: readonly ImageNode[];
  readonly withKeys: boolean;
}

interface InImage {
  readonly facts: readonly Fact[];
  wanted(values: FactValues): readonly Wanted[];
}

/** The nodes of one image want the same of these, so the first is asked for all. */
const THE_SAME_ON_ALL = ["limits", "hosts", "mpi"];

export function forImage(playbooks: readonly Playbook[], image: Image): Playbook[] {
  const { cluster, members } = image;
  const service = bootService(cluster, members).flatMap(withoutRunningNode);
  // A probe is left out where the inventory has no use for it, so that of any node will do.
  const forMembers = memoize((fact: Fact): Fact => {
    let probe = "";
    for (const { node } of members) probe ||= fact.probe({ cluster, node });
    return { ...fact, probe: () => probe };
  });
  return playbooks.map((playbook): Playbook => {
    const { name, stage } = playbook;
    const inImage = adapted(playbook, image);
    return {
      name,
      stage,
      facts: Object.fromEntries(inImage.facts.map((fact) => [fact.name, forMembers(fact)])),
      intents({ facts }) {
        // What is mounted here says nothing of the nodes.
        const values = { ...facts, [mounts.name]: [], [TRUST_FACTS.mounts.name]: [] };
        const merged = merge(inImage.wanted(values));
        const needsBoot = merged.atBoot.some(([, commands]) => commands.length > 0);
        return [...merged.inImage, ...(needsBoot ? [...service, bootPart(playbook, merged.atBoot)] : [])];
      },
    };
  });
}

function adapted(playbook: Playbook, image: Image): InImage {
  const { cluster, members, withKeys } = image;
  const nodes = members.map(({ node }) => node);
  const forAll = <Set extends FactSet>(
    set: Set,
    checklist: (facts: ReturnType<typeof pickFacts<Set>>) => Checklist,
  ): InImage => ({
    facts: Object.values(set),
    wanted: (values) => [{ node: "", intents: flatten(checklist(pickFacts(set, values))) }],
  });
  const needsRunningNode = (what: string, names: readonly string[]): InImage =>
    forAll(
      {},
      () =>
        names.length > 0 &&
        warning(
          `an image cannot hold the ${what} of ${foldNames(names)}. Once they run, use provision apply --only ${playbook.name}`,
        ),
    );

  switch (playbook.name) {
    case "driver":
      return forAll({ system, driverStack }, (facts) =>
        driverOf(
          nodes.map((node) => ({ cluster, node })),
          facts.system,
          facts.driverStack,
        ),
      );
    case "firmware":
      return needsRunningNode(
        "firmware",
        nodes.flatMap(({ name, firmware }) => (firmware ? name : [])),
      );
    case "opensm": {
      const managers = cluster.fabrics.flatMap(({ opensm }) =>
        typeof opensm === "object" ? opensm.nodes : [],
      );
      return needsRunningNode(
        "subnet manager",
        nodes.flatMap(({ name }) => (managers.includes(name) ? name : [])),
      );
    }
    case "firewall":
      return forAll({}, () => []);
    case "ipoib":
      return { facts: [], wanted: () => members.map((one) => networkOf(cluster, one, ["infiniband"])) };
    case "roce":
      return {
        facts: [roceQos],
        wanted: (values) =>
          members.map((one) =>
            networkOf(cluster, one, ["roce", "soft-roce"], pickFacts({ roceQos }, values).roceQos.tool),
          ),
      };
    case "ssh-trust":
      return forAll(TRUST_FACTS, (facts) =>
        playbook.stage === "software"
          ? keysOf(cluster, facts, withKeys)
          : trustOf(cluster, nodes, facts, withKeys),
      );
    case "hostfiles":
      return forAll({}, () => hostfilesOf(playbook, cluster));
    default:
      return asOnNodes(
        playbook,
        cluster,
        THE_SAME_ON_ALL.includes(playbook.name) ? members.slice(0, 1) : members,
      );
  }
}

function hostfilesOf(playbook: Playbook, cluster: Cluster): Checklist {
  const uncounted = cluster.nodes.filter(({ slots }) => slots === undefined).map(({ name }) => name);
  if (uncounted.length > 0)
    return refusal(
      `the hostfiles need the slots of ${foldNames(uncounted)}, whose cores cannot be counted from an image`,
      "Give those nodes slots in the inventory.",
    );
  const peers = cluster.nodes.map((node) => ({ node, target: true }));
  return cluster.nodes.slice(0, 1).map((node) => playbook.intents({ cluster, node, facts: {}, peers }));
}

/** Runs the playbook itself, as if the image had booted on each node. */
function asOnNodes(playbook: Playbook, cluster: Cluster, members: readonly ImageNode[]): InImage {
  const { facts = {}, peerFacts = {} } = playbook;
  return {
    facts: [...Object.values(facts), ...Object.values(peerFacts)],
    wanted(ofImage) {
      const booted = members.map(({ node, rdma: devices }) => ({
        node,
        // The CPUs are not known. They count as unlike, since the tuning for unlike ones is safe on all.
        values: {
          ...ofImage,
          [rdma.name]: devices,
          [rdmaForDapl.name]: devices,
          [hardwareFacts.cpuModel.name]: node.name,
        },
      }));
      const peers: Peer<FactSet>[] = booted.map(({ node, values }) => ({
        node,
        facts: pickFacts(peerFacts, values),
        target: true,
      }));
      return booted.map(({ node, values }) => ({
        node: node.name,
        intents: playbook.intents({ cluster, node, facts: pickFacts(facts, values), peers }),
      }));
    },
  };
}
