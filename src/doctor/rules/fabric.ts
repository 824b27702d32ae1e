import type { Check, CheckFault } from "../../verify/check.js";
import { pathState } from "../../verify/pairs/test-link.js";
import { type DoctorInput, portsOf } from "../input.js";
import { failedLinks, nodePair, unexplainedLinks } from "../links.js";
import { checkRule, failedOrWarned, faultOf, type Rule } from "../rule.js";

const NDR_LANE_GBPS = 100;

const PORT_CHECKS = ["rdma.port", "rdma.rate", "rdma.errors"] as const;
const FABRIC_CHECKS = ["ib.links", "ib.errors", "ib.manager", "ib.partitions"] as const;

export const fabricRules: readonly Rule[] = [
  {
    id: "fabric.manager-port",
    layer: "fabric",
    about: "opensm runs on a manager's node, but is bound to another port than the fabric's",
    breaks: ["device", "ip"],
    find: (input) =>
      failedOrWarned(input, "ib.manager")
        .filter(({ fault }) => fault === "manager-on-other-port")
        .map((check) => {
          const unmanaged = withoutMaster(input).find(({ nodes }) =>
            check.nodes.some((node) => nodes.includes(node)),
          );
          return {
            ...faultOf(
              check,
              "the subnet manager runs on another port than the fabric's, so it does not manage the fabric",
            ),
            ...(unmanaged
              ? { alsoAffects: unmanaged.nodes, evidence: [check.summary, unmanaged.summary] }
              : { breaks: [] }),
            fix: "Restart opensm with --guid and the GUID of the fabric's port, and put that in its service.",
            playbooks: ["opensm"],
          };
        }),
  },
  {
    id: "fabric.no-manager",
    layer: "fabric",
    about: "No subnet manager runs on the InfiniBand fabric",
    breaks: ["device", "ip"],
    find(input) {
      const silences = withoutMaster(input);
      const waiting = portsOf(input).flatMap(({ node, rail, linkProblem }) => {
        if (!linkProblem || rail?.port.physicalState !== "LinkUp" || rail.port.linkLayer !== "InfiniBand")
          return [];
        const dueTo = silences.find(({ nodes }) => nodes.includes(node.name))?.dueTo;
        return { nodes: [node.name], summary: `${node.name}: ${linkProblem.summary}`, dueTo };
      });
      return [...waiting, ...silences]
        .filter(({ nodes }) => !nodes.every((node) => input.explained("device", node)))
        .map(({ nodes, summary, dueTo }) => ({
          nodes,
          dueTo,
          cause:
            "no subnet manager looks after these ports, and InfiniBand needs one to give out addresses and routes",
          evidence: [summary],
          fix: "Start opensm on one node, or the manager in a managed switch. If opensm ends at once, its log says why; after a kernel upgrade, try the earlier kernel.",
          playbooks: ["opensm"],
        }));
    },
  },
  checkRule({
    id: "fabric.managers",
    layer: "fabric",
    breaks: [],
    check: "ib.manager",
    when: ({ fault }) => fault === undefined,
    cause: "the fabric's subnet managers are not as they should be",
    playbooks: ["opensm"],
  }),
  checkRule({
    id: "fabric.bad-cable",
    layer: "fabric",
    breaks: ["speed"],
    check: "ib.links",
    when({ fault, nodes }, input) {
      const slow = failedOrWarned(input, "rdma.rate").flatMap((check) => check.nodes);
      return fault !== "slow-host-cable" || !nodes.every((node) => slow.includes(node));
    },
    cause: "a link in the fabric is slower than it should be, or does not come up",
  }),
  checkRule({
    id: "fabric.changed-cable",
    layer: "fabric",
    breaks: ["speed"],
    check: "baseline.cables",
    when: ({ fault, nodes }, { explained }) =>
      fault !== "lost-cable" || nodes.length !== 1 || !explained("device", ...nodes),
    cause: "a cable is lost, slower or in another port since the baseline was saved",
  }),
  checkRule({
    id: "fabric.shared-prefix",
    layer: "fabric",
    breaks: [],
    check: "ib.prefix",
    cause: "two separate fabrics have one subnet prefix, so MPI may try to connect from one to the other",
  }),
  checkRule({
    id: "fabric.few-uplinks",
    layer: "fabric",
    breaks: ["speed"],
    check: "ib.uplinks",
    cause: "a leaf switch has fewer uplinks than the others",
  }),
  {
    id: "fabric.partition",
    layer: "fabric",
    about: "The port is not in the partitions that it should be in (from `ib.partitions`)",
    breaks: ["ip"],
    find: wrongKeys(
      "wrong-default-key",
      "wrong-membership",
      "the port is not in the partitions that it should be in",
    ),
  },
  {
    id: "fabric.limited-members",
    layer: "fabric",
    about: "Ports that must talk are only limited members of their partition (from `ib.partitions`)",
    breaks: ["ip"],
    find: wrongKeys(
      "limited-default-key",
      "limited-member",
      "the port is only a limited member of its partition, and two limited members cannot talk to each other",
    ),
  },
  checkRule({
    id: "fabric.ibdiagnet",
    layer: "fabric",
    breaks: [],
    check: "ib.ibdiagnet",
    // Its warnings mostly repeat what our own checks have found.
    when: ({ status }, input) =>
      status === "fail" || failedOrWarned(input, ...PORT_CHECKS, ...FABRIC_CHECKS).length === 0,
    cause: "ibdiagnet finds fault with the fabric",
  }),
  {
    id: "fabric.stock-opensm",
    layer: "fabric",
    about: "Large packets fail on an NDR fabric whose manager is the distribution's opensm",
    breaks: ["ip"],
    find(input) {
      const withPackaged = input.nodes.find(({ doctorFacts }) =>
        doctorFacts?.machine.packages.opensm?.startsWith("3."),
      );
      const isNdr = portsOf(input).some(
        ({ rail }) =>
          rail?.port.linkLayer === "InfiniBand" &&
          (rail.port.rateGbps ?? 0) / (rail.port.lanes ?? 4) >= NDR_LANE_GBPS,
      );
      const narrow = unexplainedLinks(input, "ip").filter((link) => pathState(link) === "narrow");
      const links = withPackaged && isNdr ? new Set([...narrow, ...failedLinks(input, "verbs")]) : [];
      return [...links].map((link) => ({
        nodes: [link.client.node, link.server.node],
        cause: "most likely the distribution's opensm, which does not set NDR switches up for large packets",
        evidence: [
          `${withPackaged?.name} has opensm ${withPackaged?.doctorFacts?.machine.packages.opensm}, expected the vendor's on an NDR fabric`,
          `${nodePair(link)}: large packets fail`,
        ],
        fix: "Use the vendor's opensm, which comes with MLNX_OFED and DOCA-OFED, or the manager in the switch.",
      }));
    },
  },
  // Any test can fail by chance on a cable that damages packets, so it breaks all traffic.
  checkRule({
    id: "fabric.noisy-cable",
    layer: "fabric",
    phase: "traffic",
    breaks: ["ip"],
    check: "ib.errors",
    when: ({ fault }) => fault === "damaged-between-switches",
    cause: "a cable between two switches damages packets, or its link drops",
  }),
];

function withoutMaster(input: DoctorInput): Check[] {
  return failedOrWarned(input, "ib.manager").filter(({ fault }) => fault === "no-master");
}

/** A wrong key at index 0 stops all traffic, and any other only that of its partition. */
function wrongKeys(ofDefault: CheckFault, ofOther: CheckFault, cause: string): Rule["find"] {
  return (input) =>
    failedOrWarned(input, "ib.partitions")
      .filter(({ fault }) => fault === ofDefault || fault === ofOther)
      .map((check) => ({
        ...faultOf(check, cause),
        breaks: [check.fault === ofDefault ? "ip" : "partition"],
        playbooks: ["opensm"],
      }));
}
