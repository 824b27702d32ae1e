import { interfaceWith } from "../../facts/network.js";
import { portName } from "../../facts/rails.js";
import { inSubnet, prefixLength, withoutPrefix } from "../../text/ipv4.js";
import { commonestMtu, wantedMode } from "../../verify/nodes/checks.js";
import { networkPlaybook, portsOf } from "../input.js";
import { endsOf, failedLinks } from "../links.js";
import { failedOrWarned, faultOf, nodeRule, portRule, type Rule } from "../rule.js";

/** Below this, even the packets that set a connection up may not fit. */
const LEAST_MTU_FOR_SMALL_PACKETS = 576;

export const addressRules: readonly Rule[] = [
  nodeRule({
    id: "address.duplicate",
    layer: "address",
    about: "The node holds another node's fabric address",
    breaks: ["ip"],
    find: (node, input) =>
      node.facts.network.flatMap(({ name: netdev, addresses }) =>
        addresses.flatMap((held) => {
          const owner = input.portWith(withoutPrefix(held))?.node;
          if (!owner || owner === node) return [];
          return {
            alsoAffects: [owner.name],
            cause: "the node uses another node's address, so packets go to the wrong machine",
            seen: `${netdev} has ${held}, expected it only on ${owner.name}`,
            fix: `Run ip address del ${held} dev ${netdev}, and correct the node's network configuration.`,
          };
        }),
      ),
  }),
  portRule({
    id: "address.missing",
    layer: "address",
    about: "The fabric's interface lacks its address, or the address is on another interface",
    breaks: ["ip"],
    needs: "ip",
    find(port) {
      const { node, rail, fabric } = port;
      const { address } = port.hca;
      if (address === undefined) return undefined;
      const netdev = rail?.port.netdev ?? port.hca.netdev;
      const holder = interfaceWith(node.facts.network, address);
      if (rail ? !port.addressProblem : holder) return undefined;
      const has =
        node.facts.network.find(({ name }) => name === netdev)?.addresses.join(", ") || "no address";
      const needs =
        fabric.type === "infiniband" ? "launchers and RDMA CM need it" : "RoCE cannot work without it";
      const stray = holder && holder.name !== netdev;
      const isInPlace = holder && !stray;
      const title = netdev ?? "the port's interface";
      return {
        cause: `the fabric's IP address is ${stray ? "on the wrong interface" : holder ? "not usable" : "missing"}, and ${needs}`,
        seen: [
          ...(isInPlace ? [] : [`${title} has ${has}, expected ${address}`]),
          ...(holder ? [`${port.addressProblem?.summary}`] : []),
        ],
        fix: isInPlace
          ? (port.addressProblem?.fix ?? "")
          : `Give ${title} the node's address on the fabric, and take it off any other.`,
        playbooks: [networkPlaybook(port)],
      };
    },
  }),
  portRule({
    id: "address.none",
    layer: "address",
    about: "A RoCE port has no IP address, in the inventory or on the node",
    breaks: ["ip"],
    needs: "ip",
    find({ node, hca, fabric, rail }, input) {
      const hasAddress = rail?.port.gids.some(({ gid }) => !gid.startsWith("fe80"));
      const isProven = input.checks.some(
        ({ id, status, nodes }) => id === "mpi.transport" && status === "pass" && nodes.includes(node.name),
      );
      if (!rail || hca.address || fabric.type === "infiniband" || hasAddress || isProven) return undefined;

      return {
        cause:
          "the port runs Ethernet, which makes it RoCE, and RoCE needs an IP address that the port does not have",
        seen: `${portName(rail)} (${rail.port.netdev}) has no IP address, expected one`,
        fix: "Give the fabric a subnet and each HCA an address in the inventory, then run provision apply --only roce.",
      };
    },
  }),
  portRule({
    id: "address.netmask",
    layer: "address",
    about: "The address's netmask leaves out some peers",
    breaks: ["ip"],
    needs: "ip",
    find(port, input) {
      const { node, holder, fabric } = port;
      const { address } = port.hca;
      const own = holder?.addresses.filter((held) => held.startsWith(`${address}/`)) ?? [];
      const outside = node.doctorFacts?.routing.routes.find(
        ({ from, to, netdev, gateway }) =>
          from === address && (netdev !== holder?.name || gateway) && !own.some((held) => inSubnet(to, held)),
      );
      if (!outside || !fabric.subnet || !own[0] || fabric.routed) return undefined;
      // A router on the fabric's own interface is how many RoCE fabrics are built.
      const hasRouter = outside.gateway !== undefined && outside.netdev === holder?.name;
      if (hasRouter && !failedLinks(input, "ip").flatMap(endsOf).includes(node.name)) return undefined;
      return {
        cause: "the address has the wrong netmask, so the node does not look for its peers on the fabric",
        seen: `${holder?.name} has ${own[0]}, which leaves out ${outside.to}; expected /${prefixLength(fabric.subnet)}`,
        fix: `Give the address the prefix length /${prefixLength(fabric.subnet)}.`,
        playbooks: [networkPlaybook(port)],
      };
    },
  }),
  {
    id: "address.mode",
    layer: "address",
    about: "The interface's IPoIB mode, datagram or connected, differs from the fabric's",
    breaks: ["verbs", "partition"],
    find(input) {
      const modes = new Map(input.cluster.fabrics.map((fabric) => [fabric, wantedMode(fabric, input.nodes)]));
      return portsOf(input).flatMap(({ node, holder, fabric }) => {
        const wanted = modes.get(fabric);
        if (holder?.mode === undefined || holder.mode === wanted) return [];
        const isDeclared = fabric.mode !== undefined || holder.mtu !== (fabric.mtu ?? holder.mtu);
        return {
          nodes: [node.name],
          severity: isDeclared ? "error" : "warning",
          cause:
            "the node's IPoIB mode differs from the fabric's, so large packets between unlike nodes can be lost",
          evidence: [
            `${node.name}: ${holder.name} is in ${holder.mode} mode with MTU ${holder.mtu}, expected ${wanted} mode`,
          ],
          fix: `Write ${wanted} to /sys/class/net/${holder.name}/mode, set the others' MTU, and put both in the node's network configuration.`,
          playbooks: fabric.mode === undefined ? [] : ["ipoib"],
        };
      });
    },
  },
  {
    id: "address.mtu",
    layer: "address",
    about: "The interface's MTU differs from the fabric's",
    breaks: ["verbs", "partition"],
    find(input) {
      const odd = new Set(failedOrWarned(input, "ip.mtu").flatMap(({ nodes }) => nodes));
      const inOtherMode = new Set(failedOrWarned(input, "ip.mode").flatMap(({ nodes }) => nodes));
      return portsOf(input)
        .filter(({ node }) => odd.has(node.name) && !inOtherMode.has(node.name))
        .flatMap((port) => {
          const { node, holder, fabric } = port;
          const wanted = fabric.mtu ?? commonestMtu(fabric, input.nodes);
          const isIpoib = fabric.type === "infiniband";
          const isOnlyUnlike = isIpoib && fabric.mtu === undefined;
          // IPoIB takes its MTU from its mode, and from the broadcast group once it has joined.
          const follows = (isOnlyUnlike && inOtherMode.size > 0) || (isIpoib && !holder?.carrier);
          if (!holder || holder.mtu === wanted || follows) return [];
          return {
            nodes: [node.name],
            severity: isOnlyUnlike ? "warning" : "error",
            breaks: holder.mtu < LEAST_MTU_FOR_SMALL_PACKETS ? ["ip"] : undefined,
            cause:
              "the node's MTU (its largest packet) differs from the fabric's, so large messages are lost",
            evidence: [`${node.name}: ${holder.name} has MTU ${holder.mtu}, expected ${wanted}`],
            fix: `Run ip link set ${holder.name} mtu ${wanted}, and put that in the node's network configuration.`,
            playbooks: [networkPlaybook(port)],
          };
        });
    },
  },
  {
    id: "address.child",
    layer: "address",
    about:
      "A partition's IPoIB interface is missing, or has the wrong address, mode or MTU (from `ip.child`)",
    breaks: ["partition"],
    find(input) {
      // A warning only compares nodes, which a parent's odd mode or MTU has already told apart.
      const parentsDiffer = failedOrWarned(input, "ip.mode", "ip.mtu").length > 0;
      return failedOrWarned(input, "ip.child")
        .filter(({ status }) => status === "fail" || !parentsDiffer)
        .flatMap((check) =>
          check.nodes
            .filter((node) => !input.explained("partition", node))
            .map((node) => ({
              ...faultOf(check, "the partition's IPoIB interface is missing or not set up as it should be"),
              nodes: [node],
              evidence: [`${node}: ${check.summary}`],
              fix: "Create the interface through its parent's create_child in /sys/class/net, bring it up, and give it its address and the others' mode and MTU. If it has no carrier, give the partition the ipoib flag in the subnet manager.",
              playbooks: ["ipoib"],
            })),
        );
    },
  },
];
