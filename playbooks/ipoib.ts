import { cards } from "../src/facts/cards.js";
import { driverStack } from "../src/facts/driver-stack.js";
import { childName, FULL_MEMBER } from "../src/facts/network.js";
import { findRails, portName, type Rail } from "../src/facts/rails.js";
import { rdma } from "../src/facts/rdma.js";
import { fabricOf, type Hca, type Scope } from "../src/model/cluster.js";
import type { Facts } from "../src/model/fact.js";
import { file } from "../src/resources/file.js";
import { type Checklist, later, playbook } from "../src/resources/playbook.js";
import { task } from "../src/resources/task.js";
import { template } from "../src/text/template.js";
import { checkConnectedMode, IPOIB_MODULES_FILE, ipoibHcas, ipoibModule } from "./ipoib/module.js";
import { waitAtBoot } from "./network/boot-wait.js";
import { NETWORK_FACTS } from "./network/choose-backend.js";
import { configureInterface } from "./network/configure.js";
import { interfaceNamed, ipOf, type Link, type LinkFacts, linkOf } from "./network/link.js";

const FACTS = { ...NETWORK_FACTS, rdma, cards, driverStack, ipoibModule };

type Context = Scope & { readonly facts: Facts<typeof FACTS> };

const modulesLoad = template("network/modules-load.conf");

/** The interfaces have their final names only once udev is through. */
const loadModule = task("ipoib:load", {
  summary: "load ib_ipoib",
  steps: [{ script: "modprobe ib_ipoib\nudevadm settle --timeout=60 || true" }],
});

export const ipoib = playbook("ipoib", { stage: "network", facts: FACTS }, (context) => {
  const hcas = ipoibHcas(context);
  const rails = findRails(context, context.facts.rdma);
  const bootWait = waitAtBoot(rails, ["infiniband"]);
  if (hcas.length === 0) return bootWait;
  const { ipoibModule: module, network } = context.facts;
  const { found, missing } = rails;
  const railOf = (hca: Hca): Rail | undefined => found.find((rail) => rail.hca === hca);
  return [
    // 1. Check that card and driver have the fabric's mode.
    hcas.map((hca) => checkMode(context, hca, railOf(hca))),

    // 2. Load ib_ipoib, at each boot and now.
    !module.loadedByOthers && file(IPOIB_MODULES_FILE, { text: modulesLoad() }),
    !module.loaded && network.every(({ mode }) => mode === undefined) && loadModule,

    // 3. Give each port's interface its mode, MTU and address, and a child for each partition.
    found.filter(({ hca }) => hcas.includes(hca)).map((rail) => configurePort(context, rail)),

    // 4. Come back for the ports that the driver has yet to bring.
    missing
      .filter(({ hca }) => hcas.includes(hca))
      .map(({ hca, problem, fix }) => later(`set up IPoIB for ${hca.name}`, { message: problem, fix })),

    // 5. Have the boot wait for the fabrics that ask for it.
    bootWait,
  ];
});

function checkMode({ cluster, node, facts }: Context, hca: Hca, rail: Rail | undefined): Checklist {
  if (fabricOf(cluster, hca).mode !== "connected") return [];
  return checkConnectedMode(hca.name, {
    cards: facts.cards.filter(({ address }) => !rail || address === rail.device.pci?.address),
    wanted: node.driver,
    vendor: facts.driverStack.vendor,
    module: facts.ipoibModule,
    seen: interfaceNamed(facts, rail?.port.netdev ?? ""),
  });
}

function configurePort(context: Context, rail: Rail): Checklist {
  const { facts } = context;
  const { hca, port } = rail;
  if (port.netdev === undefined) {
    return later(`set up IPoIB for ${hca.name}`, {
      message: `${portName(rail)} has no IPoIB interface`,
      fix: "See dmesg for why ib_ipoib made none.",
    });
  }
  // What a vendor's start-up script sets depends on its version and configuration.
  const defaults = facts.driverStack.vendor === undefined ? { mode: "datagram", mtu: 2044 } : {};
  const link = { ...linkOf(context, hca, port.netdev), defaults };
  return configureInterface(link, facts, { children: childLinks(context, hca, link, facts) });
}

/** The IPoIB children of a port's interface. */
export function childLinks({ cluster, node }: Scope, hca: Hca, parent: Link, facts: LinkFacts): Link[] {
  const all = node.hcas.flatMap((owner) =>
    owner.partitions.flatMap(({ partition, address }) => {
      const found = fabricOf(cluster, owner).partitions.find(({ name }) => name === partition);
      return found ? [{ owner, address, pkey: found.pkey | FULL_MEMBER, subnet: found.subnet }] : [];
    }),
  );
  return all
    .filter(({ owner }) => owner === hca)
    .map(({ address, pkey, subnet }) => {
      const existing = facts.network.find((one) => one.parent === parent.netdev && one.pkey === pkey);
      return {
        ...parent,
        netdev: existing?.name ?? childName(parent.netdev, pkey),
        ip: ipOf(address, subnet, all.filter((one) => one.subnet === subnet).length > 1),
        // In datagram mode, the partition's broadcast group decides.
        mtu: parent.mode === "connected" ? parent.mtu : undefined,
        child: { parent: parent.netdev, pkey: `0x${pkey.toString(16)}` },
      };
    });
}
