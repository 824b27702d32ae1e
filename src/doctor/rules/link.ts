import { isPicked, portName } from "../../facts/rails.js";
import { linkLayerOf } from "../../model/cluster.js";
import { type DevicePort, portsIn } from "../../model/rdma.js";
import type { Check } from "../../verify/check.js";
import { type DoctorInput, type ExaminedNode, networkPlaybook, type NodePort } from "../input.js";
import { checkRule, failedOrWarned, type Fault, faultOf, portRule, type Rule } from "../rule.js";

export const linkRules: readonly Rule[] = [
  portRule({
    id: "link.wrong-type",
    layer: "link",
    about: "The port runs Ethernet where the inventory says InfiniBand, or the reverse",
    breaks: ["device", "ip"],
    needs: "device",
    find({ node, rail, hca, fabric }) {
      const wanted = linkLayerOf(fabric);
      const fitting = sparePorts(node).filter((spare) => isPicked(spare, hca, node.facts.rdma));
      const other = fitting.find(({ port }) => port.state === "ACTIVE") ?? fitting[0];
      if (rail || !other || fitting.some(({ port }) => port.linkLayer === wanted)) return undefined;
      const actual =
        other.port.linkLayer === "Ethernet" ? "Ethernet, which makes it RoCE" : other.port.linkLayer;
      return {
        cause: `the port runs ${actual}, and the inventory expects ${wanted}`,
        seen: `${portName(other)} has link layer ${other.port.linkLayer}, expected ${wanted}`,
        fix: "Correct the fabric's type in the inventory. To change the port itself, set LINK_TYPE under the firmware's settings; the switch must be of that kind too.",
        playbooks: ["firmware"],
      };
    },
  }),
  portRule({
    id: "link.wrong-port",
    layer: "link",
    about: "The inventory's port has no link, and another port of the node has",
    breaks: ["device", "ip"],
    needs: "device",
    find({ node, rail, fabric, linkProblem }) {
      const cabled = sparePorts(node).find(
        ({ device, port }) => device === rail?.device && port.physicalState === "LinkUp",
      );
      if (!linkProblem || !rail || !cabled || rail.port.physicalState === "LinkUp") return undefined;
      return {
        cause: "the cable is in another port of the card than the inventory says",
        seen: `${portName(rail)} is ${rail.port.physicalState}, expected LinkUp on fabric ${fabric.name}; ${portName(cabled)} is LinkUp`,
        fix: "Move the cable, or correct the HCA's port in the inventory. Without a port there, the cabled one is taken.",
      };
    },
  }),
  portRule({
    id: "link.not-found",
    layer: "link",
    about: "No RDMA port of the node fits the inventory's HCA",
    breaks: ["device"],
    needs: "device",
    find(port) {
      const { node, rail, hca, fabric, linkProblem } = port;
      if (rail || !linkProblem || hasNoCable(port)) return undefined;
      const soft = node.facts.rdma.flatMap(({ name, parent }) => (parent ? `${name} is on ${parent}` : []));
      const astray =
        fabric.type === "soft-roce" && !node.facts.rdma.some(({ parent }) => parent === hca.netdev);
      return {
        cause: astray
          ? "the soft-RoCE device is on another interface than the fabric's"
          : "the node's RDMA device has another name or port than the inventory gives it",
        seen: [linkProblem.summary, ...soft],
        fix: astray
          ? `Delete the device with rdma link delete, and add it again with netdev ${hca.netdev}.`
          : "Correct the HCA's device and port in the inventory.",
        playbooks: fabric.type === "soft-roce" ? ["roce"] : [],
      };
    },
  }),
  portRule({
    id: "link.switched-off",
    layer: "link",
    about: "The fabric's network interface is switched off",
    breaks: ["device", "ip"],
    needs: "ip",
    find(port) {
      const netdev = port.node.facts.network.find(({ name }) => name === port.rail?.port.netdev);
      const matters = port.fabric.type !== "infiniband" || port.hca.address !== undefined;
      if (!netdev || netdev.up || !matters) return undefined;
      return {
        cause: "the fabric's network interface is switched off (link down)",
        seen: `${netdev.name} is down, expected up`,
        fix: `Run ip link set ${netdev.name} up, and check that it has its address.`,
        playbooks: [networkPlaybook(port)],
      };
    },
  }),
  portRule({
    id: "link.down",
    layer: "link",
    about: "The port has no link",
    breaks: ["device", "ip"],
    needs: "device",
    find(port, input) {
      const found = port.rail?.port;
      const isDown = found
        ? found.physicalState !== "LinkUp" || found.linkLayer !== "InfiniBand"
        : hasNoCable(port);
      if (!port.linkProblem || !isDown) return undefined;
      return {
        cause: "the port has no link: nothing answers at the other end of its cable",
        seen: port.linkProblem.summary,
        more: failedOrWarned(input, "baseline.cables").flatMap(({ fault, nodes, summary }) =>
          fault === "lost-cable" && nodes.join() === port.node.name ? summary : [],
        ),
        fix: "Reseat the cable at both ends, check that the switch port is on, then try another cable.",
      };
    },
  }),
  portRule({
    id: "link.shaped",
    layer: "link",
    about: "A queueing discipline delays, drops or throttles the fabric's packets",
    breaks: ["verbs", "cm", "ip"],
    find: ({ node, rail, fabric }) =>
      (node.doctorFacts?.routing.shapers ?? [])
        .filter(({ netdev }) => netdev === rail?.port.netdev)
        .map(({ netdev, text }) => ({
          // A card's own RDMA traffic does not pass through the kernel's queues.
          severity: fabric.type === "soft-roce" || /\b(loss|corrupt)\b/.test(text) ? "error" : "warning",
          cause: `traffic control ${/\b(loss|corrupt)\b/.test(text) ? "drops or damages" : "slows down"} packets on the fabric's interface`,
          seen: `${netdev} has the queueing discipline ${text}, expected none that holds packets back`,
          fix: `Run tc qdisc del dev ${netdev} root, and remove whatever set it.`,
        })),
  }),
  {
    id: "link.slow",
    layer: "link",
    about: "The link's rate is not what it should be (from `rdma.rate`)",
    breaks: ["speed"],
    find: (input) =>
      failedOrWarned(input, "rdma.rate").flatMap((check) =>
        check.nodes.map((node): Fault => {
          const cables = failedOrWarned(input, "ib.links").filter(
            ({ fault, nodes }) => fault === "slow-host-cable" && nodes.includes(node),
          );
          const seen = {
            ...faultOf(check, "the link's rate is not what it should be"),
            nodes: [node],
            evidence: [check, ...cables].map(({ summary }) => summary),
          };
          const outside = check.fault === "slow-host-cable" ? outsideTheirGroup(input, node) : [];
          if (outside.length === 0) return seen;
          return {
            ...seen,
            severity: "error",
            breaks: ["ip"],
            cause: "the link is slower than it should be, and too slow for IPoIB to join its broadcast group",
            evidence: [
              ...seen.evidence,
              ...outside.map((name) => `${node}: ${name} has no carrier, expected one`),
            ],
          };
        }),
      ),
  },
  checkRule({
    id: "link.bond",
    layer: "link",
    breaks: ["speed"],
    check: "rdma.bond",
    cause: "a member of the port's bond has no link",
  }),
  checkRule({
    id: "link.slower",
    layer: "link",
    breaks: ["speed"],
    check: "baseline.ports",
    when: ({ fault }) => fault === "slower-port",
    cause: "a port is gone, or slower than when the baseline was saved",
  }),
  checkRule({
    id: "link.history",
    layer: "link",
    breaks: [],
    check: "ib.errors",
    when: ({ fault }) => fault === "history-of-errors",
    cause: "a cable has dropped its link or damaged packets in the past",
  }),
  checkRule({
    id: "link.pcie",
    layer: "link",
    breaks: [],
    check: "rdma.pcie",
    cause: "the card's PCIe slot is slower than the card or its link",
  }),
  // Any test can fail by chance on a cable that damages packets, so it breaks all traffic.
  {
    id: "link.errors",
    layer: "link",
    phase: "traffic",
    about: "The link drops, or damages or loses packets (from `rdma.errors` and `ib.errors`)",
    breaks: ["ip"],
    find(input) {
      const damage = errorsOf(input, "damaged-on-host-cable");
      // The two ends of a cable make one finding, as grave as the worse of them.
      const worse = (check: Check): Check =>
        damage.find(
          ({ status, nodes }) => status === "fail" && check.nodes.some((node) => nodes.includes(node)),
        ) ?? check;
      // Every sender counts the packets that a known fault has cost it.
      const isLossExplained =
        damage.length + errorsOf(input, "damaged-between-switches").length > 0 ||
        input.explained("verbs", ...input.nodes.map(({ name }) => name));
      return [
        ...damage.map((check) => ({ ...worse(check), nodes: check.nodes, summary: check.summary })),
        ...(isLossExplained
          ? []
          : [...errorsOf(input, "damaged-on-the-way"), ...errorsOf(input, "lost-packets")]),
        ...errorsOf(input, undefined),
      ].map((check) => faultOf(check, "the link drops, or damages or loses packets"));
    },
  },
];

/** The node's ports that no HCA of the inventory has taken. */
function sparePorts({ facts, ports }: ExaminedNode): DevicePort[] {
  return portsIn(facts.rdma).filter(({ port }) => !ports.some(({ rail }) => rail?.port === port));
}

/** With several ports and no cable in any, nothing tells which is the fabric's. */
function hasNoCable({ node, rail, hca, fabric }: NodePort): boolean {
  if (rail || fabric.type !== "infiniband") return false;
  const fitting = sparePorts(node).filter(
    (spare) => spare.port.linkLayer === "InfiniBand" && isPicked(spare, hca, node.facts.rdma),
  );
  return fitting.length > 0 && fitting.every(({ port }) => port.physicalState !== "LinkUp");
}

/** The node's IPoIB interfaces that are up on an active port, and have not joined their broadcast group. */
function outsideTheirGroup(input: DoctorInput, node: string): string[] {
  const { ports = [], facts } = input.named(node) ?? {};
  const parents = ports.flatMap(({ fabric, rail, linkProblem }) =>
    fabric.type === "infiniband" && !linkProblem ? (rail?.port.netdev ?? []) : [],
  );
  return (facts?.network ?? [])
    .filter(({ name, up, carrier }) => parents.includes(name) && up && !carrier)
    .map(({ name }) => name);
}

export function errorsOf(input: DoctorInput, wanted: Check["fault"]): Check[] {
  return failedOrWarned(input, "rdma.errors", "ib.errors").filter(({ fault }) => fault === wanted);
}
