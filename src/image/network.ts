// What a booting node sets on its fabrics' interfaces. No network manager takes part, as none knows the node's name.

import { childLinks } from "../../playbooks/ipoib.js";
import { ipoibHcas } from "../../playbooks/ipoib/module.js";
import { waitAtBoot } from "../../playbooks/network/boot-wait.js";
import {
  addAddress,
  arpSettings,
  bringUp,
  createChild,
  modeAndMtu,
  sourceRoute,
} from "../../playbooks/network/link-settings.js";
import { type Link, type LinkFacts, linkOf } from "../../playbooks/network/link.js";
import { asTask, type Setting } from "../../playbooks/network/setting.js";
import { qosSettings, type RoceQosState } from "../../playbooks/roce/qos.js";
import { rxeDevice } from "../../playbooks/roce/soft.js";
import { linkUse } from "../facts/network.js";
import { findRails, type Rail } from "../facts/rails.js";
import type { Cluster, Fabric } from "../model/cluster.js";
import type { Notice } from "../model/playbook.js";
import type { TaskResource } from "../model/resource.js";
import { flatten } from "../resources/playbook.js";
import type { Wanted } from "./merge.js";
import type { ImageNode } from "./ports.js";

const JUST_BOOTED: LinkFacts = { network: [], linkUse: linkUse.parse("") };

export function networkOf(
  cluster: Cluster,
  { node, rdma }: ImageNode,
  types: readonly Fabric["type"][],
  qosTool?: RoceQosState["tool"],
): Wanted {
  const scope = { cluster, node };
  const rails = findRails(scope, rdma);
  const notices: Notice[] = [];
  const live = rails.found.flatMap((rail) => {
    const { hca, fabric, device, port } = rail;
    if (!types.includes(fabric.type) || (fabric.type === "infiniband" && !ipoibHcas(scope).includes(hca)))
      return [];
    const link = linkOf(scope, hca, hca.netdev ?? port.netdev ?? "");
    const qos = qosOf(rail, link, qosTool);
    notices.push(...qos.filter((part) => "kind" in part));
    const soft = fabric.type === "soft-roce" ? [rxeDevice(device.name, link.netdev, [])] : [];
    return [
      ...tasksOf(link, [...soft, ...qos.filter((part) => "set" in part)]),
      ...childLinks(scope, hca, link, JUST_BOOTED).flatMap((child) => tasksOf(child)),
    ];
  });
  return { node: node.name, live, intents: [...notices, ...flatten(waitAtBoot(rails, types))] };
}

function qosOf(rail: Rail, { netdev }: Link, tool: RoceQosState["tool"]): (Setting | Notice)[] {
  const bridging = { [rail.port.netdev ?? netdev]: { pfc: [], dscp: {} } };
  const { qos } = rail.fabric;
  return qos
    ? qosSettings(rail, qos, netdev, { ...JUST_BOOTED, roceQos: { tool, bridging, files: {} } })
    : [];
}

function tasksOf(link: Link, more: readonly Setting[] = []): TaskResource[] {
  const { netdev, ip } = link;
  const asTasks = (settings: readonly Setting[]): TaskResource[] =>
    settings.map((one) => asTask(netdev, one));
  return [
    ...asTasks(createChild(link)),
    ...arpSettings(link, JUST_BOOTED).filter((one) => one.kind === "task"),
    // IPoIB takes a large MTU only once it has joined its group, and the address need not wait for that.
    ...asTasks([bringUp(link), ...(ip ? [addAddress(netdev, ip)] : []), ...modeAndMtu(link, JUST_BOOTED)]),
    ...asTasks([...sourceRoute(link), ...more]),
  ];
}
