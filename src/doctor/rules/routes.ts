import { inSubnet } from "../../text/ipv4.js";
import { pathState } from "../../verify/pairs/test-link.js";
import { networkPlaybook, portsOf, unexplainedJobs } from "../input.js";
import { endsOf, failedLinks, nodePair, pairResult, unexplainedLinks } from "../links.js";
import { readMatrix } from "../matrix.js";
import { checkRule, nodeRule, portRule, type Rule } from "../rule.js";
import { matrixRule } from "./rdma.js";

export const routeRules: readonly Rule[] = [
  portRule({
    id: "address.route",
    layer: "address",
    about: "Packets for a peer have no route, or leave by another interface",
    breaks: ["ip"],
    needs: "ip",
    find(port) {
      const { node, hca, holder } = port;
      const twins = node.ports.filter(({ fabric }) => fabric === port.fabric).length > 1;
      if (!holder) return undefined;
      return (node.doctorFacts?.routing.routes ?? [])
        .filter(({ from }) => from === hca.address)
        .filter(({ to, netdev, gateway }) => {
          const isNeighbour = holder.addresses.some((held) => inSubnet(to, held));
          return netdev === undefined || (!twins && netdev !== holder.name) || (gateway && isNeighbour);
        })
        .map(({ to, netdev, gateway }) => ({
          cause: `a route sends packets for a peer ${netdev ? "the wrong way" : "nowhere"}`,
          seen: `${netdev ? `the route to ${to} is ${gateway ? `via ${gateway} on ` : ""}${netdev}` : `no usable route to ${to}`}, expected it ${port.fabric.routed ? "through" : "straight out of"} ${holder.name}`,
          fix: port.fabric.routed
            ? `Give ${holder.name} a route to ${port.fabric.subnet} through its router, as on the other nodes, and remove any route that wins over it.`
            : "Find the route with ip rule and ip route show table all, and remove it, or restore the subnet's own route by switching the interface off and on.",
        }));
    },
  }),
  nodeRule({
    id: "address.neighbour",
    layer: "address",
    about: "A fixed ARP entry gives a peer the wrong hardware address",
    breaks: ["ip"],
    find: ({ doctorFacts }, input) =>
      (doctorFacts?.routing.fixedNeighbours ?? []).flatMap(({ address, hardwareAddress }) => {
        const real = input.portWith(address)?.holder?.hardwareAddress;
        if (real === undefined || real === hardwareAddress) return [];
        return {
          cause: "a fixed ARP entry sends packets for a peer to the wrong hardware address",
          seen: `${address} is fixed at ${hardwareAddress}, expected ${real}`,
          fix: `Run ip neighbour flush to ${address} nud permanent, and remove whatever set it.`,
        };
      }),
  }),
  // Common and often harmless, so it is blamed only for a failure that nothing else explains.
  {
    id: "address.shared-subnet",
    layer: "address",
    phase: "traffic",
    about: "Two interfaces are in one subnet, and each answers ARP for the other",
    breaks: ["ip"],
    find(input) {
      const failing = new Set([
        ...(["ip", "cm", "verbs"] as const).flatMap((ability) => failedLinks(input, ability).flatMap(endsOf)),
        ...unexplainedJobs(input).flatMap(({ nodes }) => nodes),
      ]);
      return portsOf(input).flatMap((port) => {
        const { node, holder, hca } = port;
        const twin = node.facts.network.find(
          (other) =>
            other !== holder &&
            other.up &&
            other.addresses.some((held) => hca.address && inSubnet(hca.address, held)),
        );
        if (!holder || !twin || node.doctorFacts?.routing.arpIgnore[twin.name] !== 0) return [];
        return {
          nodes: [node.name],
          severity: failing.has(node.name) ? "error" : "warning",
          cause: "two interfaces are in one subnet, so packets may arrive on and leave by the wrong one",
          evidence: [
            `${node.name}: ${holder.name} and ${twin.name} share a subnet, and ${twin.name} has arp_ignore 0; expected 1 or 2`,
          ],
          fix: "Put the interfaces in different subnets, or set arp_ignore=2 and give each a routing table of its own.",
          playbooks: [networkPlaybook(port)],
        };
      });
    },
  },
  {
    id: "address.path-mtu",
    layer: "address",
    phase: "traffic",
    about: "Small packets pass between the nodes, and full-size ones do not",
    breaks: ["ip"],
    find(input) {
      const links = unexplainedLinks(input, "verbs").filter(
        (link) => pathState(link) === "open" || pathState(link) === "narrow",
      );
      const results = links.map((link) => pairResult(link, pathState(link) === "open"));
      return readMatrix(results).map(({ nodes }) => ({
        nodes,
        cause: "something on the path drops large packets: its MTU is smaller than the nodes'",
        evidence: links
          .filter((link) => pathState(link) === "narrow" && endsOf(link).some((node) => nodes.includes(node)))
          .map(
            (link) =>
              `${nodePair(link)}: a small ping passes and one of ${link.client.mtu} bytes does not, expected both`,
          ),
        fix: "Raise the MTU of the switch ports and routes on that path, or lower the fabric's mtu in the inventory.",
      }));
    },
  },
  matrixRule({
    id: "address.unreachable",
    layer: "address",
    about: "IP traffic fails on the fabric, for no reason that the nodes show",
    ability: "ip",
    subject: "IP traffic fails",
  }),
  checkRule({
    id: "address.child-path",
    layer: "address",
    phase: "traffic",
    breaks: ["partition"],
    check: "ip.child-path",
    when: ({ nodes }, { explained }) => !explained("partition", ...nodes),
    cause: "packets do not pass within the partition, although its keys and interfaces are right",
  }),
];
