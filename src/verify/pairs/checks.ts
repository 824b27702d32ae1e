import type { Fabric, Hca } from "../../model/cluster.js";
import { groupBy } from "../../text/groups.js";
import { counted, figure, listSome, span } from "../../text/words.js";
import { type Check, type CheckId, checkNodes, foldChecks, skip, type Verdict, warn } from "../check.js";
import { ipObstacle, verbsObstacle } from "../nodes/ports.js";
import { type TestedCluster, type TestedNode, UNREACHABLE } from "../nodes/tested-cluster.js";
import { ran, type Skipped } from "../run-tool.js";
import { type Exchange, exchangeOutput, exchangeProblem } from "./exchange.js";
import { type LinkEnd, membersOn, portKey, usablePorts } from "./links.js";

import {
  figureOf,
  type Measure,
  missedBandwidth,
  missedLatency,
  outliers,
  railFinder,
  type RailFinder,
  slowLinks,
} from "./speed.js";
import { blameFinder } from "./slow-ports.js";
import { judgePing, type LinkEvidence, pathState } from "./test-link.js";

/** One test's result on one link. Links with the same status and summary become one check. */
interface LinkVerdict extends Verdict {
  readonly figure?: number;
}

interface LinkCheck {
  readonly id: CheckId;
  readonly needsIp: boolean;
  readonly measure?: Measure;
  judge(link: LinkEvidence, fabric: Fabric, railAt: RailFinder): LinkVerdict | undefined;
}

const UNITS = { bandwidth: "Gb/s", latency: "µs" };

const PING_FIXES = {
  infiniband: {
    narrow: "Give all nodes the same IPoIB mode and MTU: provision apply --only ipoib.",
    broken: "Check the subnet manager and both ports' partitions, then run provision apply --only firewall.",
  },
  roce: {
    narrow:
      "Raise the MTU of the switch ports between the nodes, or lower the fabric's mtu in the inventory.",
    broken: "Check the switch and the VLAN between the nodes, then run provision apply --only firewall.",
  },
};

const LINK_CHECKS: readonly LinkCheck[] = [
  { id: "ip.path", needsIp: true, judge: judgePath },
  {
    id: "rdma.cm",
    needsIp: true,
    judge: (link, fabric) => link.cm && judgeExchange(link, fabric, link.cm, "RDMA CM connects"),
  },
  {
    id: "rdma.bandwidth",
    needsIp: false,
    measure: "bandwidth",
    judge(link, fabric, railAt) {
      const verdict = judgeExchange(link, fabric, link.bandwidth, "RDMA write");
      const least = missedBandwidth(link, fabric, railAt);
      return least ? missed(link, verdict, `at least ${least.gbps} Gb/s (${least.basis})`) : verdict;
    },
  },
  {
    id: "rdma.latency",
    needsIp: false,
    measure: "latency",
    judge(link, fabric, railAt) {
      const verdict = judgeExchange(link, fabric, link.latency, "RDMA send");
      const most = missedLatency(link, fabric, railAt);
      return most === undefined ? verdict : missed(link, verdict, `at most ${most} µs`);
    },
  },
];

export function judgeLinks(tested: TestedCluster, links: readonly LinkEvidence[]): Check[] {
  const railAt = railFinder(tested);
  const fabrics = tested.cluster.fabrics.map((fabric) => ({
    fabric,
    own: links.filter((link) => link.fabric === fabric.name),
  }));
  const checks = [
    ...LINK_CHECKS.flatMap((linkCheck) => [
      ...fabrics.flatMap(({ fabric, own }) => judgeFabric(linkCheck, fabric, own, railAt)),
      ...untestedPorts(linkCheck, tested),
    ]),
    ...fabrics.flatMap(({ fabric, own }) => judgeCoverage(tested, fabric, own)),
  ];
  if (checks.length > 0) return foldChecks(checks);
  const nodes = [...tested.reachable, ...tested.unreachable].map(({ node }) => node.name);
  return [{ id: "rdma.bandwidth", nodes, ...skip("none of these nodes has an HCA in the inventory") }];
}

function judgeFabric(
  linkCheck: LinkCheck,
  fabric: Fabric,
  links: readonly LinkEvidence[],
  railAt: RailFinder,
): Check[] {
  const unit = linkCheck.measure && UNITS[linkCheck.measure];
  const medians = linkCheck.measure && outliers(links, linkCheck.measure, fabric, railAt);
  const { blamed, collided } = sortSlowLinks(links, linkCheck.measure, fabric, railAt);
  const judged = links.flatMap((link) => {
    const verdict = linkCheck.judge(link, fabric, railAt);
    if (!verdict || collided.has(link)) return [];
    const median = verdict.status === "pass" && medians?.get(link);
    return { link, ...(median ? behindPeers(link, verdict, `${figure(median)} ${unit}`) : verdict) };
  });
  return groupBy(judged, ({ status, summary, fix }) => [status, summary, fix]).map((alike): Check => {
    const [{ link: sample, status, summary, fix, output, fault, reason }] = alike;
    const endsOf = (link: LinkEvidence): readonly LinkEnd[] => blamed.get(link) ?? [link.client, link.server];
    const nodes = [...new Set(alike.flatMap(({ link }) => endsOf(link).map(({ node }) => node)))];
    const figures = alike.flatMap((verdict) => verdict.figure ?? []);
    const result = unit && figures.length > 0 ? `${summary}: ${span(figures, unit)}` : summary;
    const check = { id: linkCheck.id, status, nodes };
    if (status !== "pass") {
      const pairs = listSome([...new Set(alike.map(({ link }) => endsOf(link).map(portKey).join(" → ")))]);
      return {
        ...check,
        summary: `${pairs} on fabric ${fabric.name}: ${result}`,
        fix,
        output,
        fault,
        reason,
      };
    }
    if (sample.client.node === sample.server.node)
      return { ...check, ...warn(`${result}, only to itself: it has no peer on fabric ${fabric.name}`) };
    return {
      ...check,
      summary: `${result} (${counted(alike.length, "pair")} on fabric ${fabric.name})${crowdFigures(linkCheck, links, collided)}`,
    };
  });
}

/**
 * `blamed` has the one slow port of a link, where the other end has done better. `collided` are the links that were
 * slow only among others and tell nothing new: their ports have done better, or were slow alone too.
 */
function sortSlowLinks(
  links: readonly LinkEvidence[],
  measure: Measure | undefined,
  fabric: Fabric,
  railAt: RailFinder,
): { blamed: Map<LinkEvidence, LinkEnd[]>; collided: Set<LinkEvidence> } {
  if (!measure) return { blamed: new Map(), collided: new Set() };
  const slow = [...slowLinks(links, measure, fabric, railAt).keys()];
  const blame = blameFinder(links, new Set(slow), measure);
  const slowAlone = new Set(slow.flatMap((link) => (link.crowded ? [] : blame(link).map(portKey))));
  return {
    blamed: new Map(slow.flatMap((link) => (blame(link).length === 1 ? [[link, blame(link)] as const] : []))),
    collided: new Set(
      slow.filter((link) => link.crowded && blame(link).every((end) => slowAlone.has(portKey(end)))),
    ),
  };
}

/** What the pairs reached that were slower while others were sending. */
function crowdFigures(
  { measure }: LinkCheck,
  links: readonly LinkEvidence[],
  collided: ReadonlySet<LinkEvidence>,
): string {
  const figures = links.flatMap((link) => {
    const gbps = figureOf(link, "bandwidth") ?? 0;
    return collided.has(link) ? gbps : (link.gbpsInCrowd ?? gbps) < gbps ? (link.gbpsInCrowd ?? []) : [];
  });
  if (measure !== "bandwidth" || figures.length === 0) return "";
  return `; ${counted(figures.length, "pair")} had ${span(figures, "Gb/s")} while others were sending`;
}

function untestedPorts({ id, needsIp }: LinkCheck, { reachable, unreachable }: TestedCluster): Check[] {
  const applies = ({ address }: Hca): boolean => !needsIp || address !== undefined;
  const obstacles = ({ ports }: TestedNode): string[] =>
    ports.flatMap((port) => (applies(port.hca) && (needsIp ? ipObstacle(port) : verbsObstacle(port))) || []);
  const lost = unreachable.map(({ node }) => node).filter(({ hcas }) => hcas.some(applies));
  return [
    ...checkNodes(id, reachable, (node) => obstacles(node).map((obstacle) => skip(obstacle))),
    ...checkNodes(id, lost, () => skip(UNREACHABLE)),
  ];
}

function judgePath(link: LinkEvidence, { type }: Fabric): LinkVerdict | undefined {
  if (!link.ping) return undefined;
  const verdict = judgePing(link.client.node, link.ping, PING_FIXES[type === "infiniband" ? type : "roce"]);
  if (pathState(link) !== "silent") return verdict;
  const summary = "ping gets no answer although RDMA CM connects, so the path MTU is untested";
  return { ...verdict, status: "warn", summary, fix: "Let ICMP echo through between the nodes." };
}

function judgeExchange(
  link: LinkEvidence,
  { type }: Fabric,
  step: Exchange | Skipped,
  success: string,
): LinkVerdict {
  if (!ran(step)) return { status: "skip", summary: step.skipped, fix: step.fix, reason: step.reason };
  if (step.unfinished) {
    const summary = `${success} works, but slows down in a longer run to less than this figure`;
    const fix = "Look for lost packets in the error counters of the ports and the switches.";
    return { status: "warn", summary, fix, figure: step.figure };
  }
  if (step.figure !== undefined) return { status: "pass", summary: success, figure: step.figure };
  const { summary, fix } = exchangeProblem(step, type);
  return { status: "fail", summary, fix, output: exchangeOutput(link, step) };
}

function missed(link: LinkEvidence, verdict: LinkVerdict, expected: string): LinkVerdict {
  const fix = "Check the link's rate and other load on these nodes, or set expect for the HCA or its fabric.";
  const summary = `${verdict.summary}, expected ${expected}${crowdNote(link)}`;
  return { ...verdict, status: link.crowded ? "warn" : "fail", summary, fix, fault: "slow-traffic" };
}

function behindPeers(link: LinkEvidence, verdict: LinkVerdict, median: string): LinkVerdict {
  const fix =
    "Look for a node that these pairs share, and compare its load, power settings, cable and switch with the others'.";
  const summary = `${verdict.summary}, well behind the ${median} of similar pairs${crowdNote(link)}`;
  return { ...verdict, status: "warn", summary, fix };
}

function crowdNote({ crowded }: LinkEvidence): string {
  return crowded ? ", while other pairs were sending" : "";
}

/** Says how much of a large fabric was tried, unless it was all of it. */
function judgeCoverage(
  { reachable }: TestedCluster,
  fabric: Fabric,
  links: readonly LinkEvidence[],
): Check[] {
  const present = membersOn(fabric, reachable);
  const possible = (present.length * (present.length - 1)) / 2;
  const pairs = new Set(links.map(({ client, server }) => `${client.node} ${server.node}`)).size;
  if (pairs >= possible) return [];
  const ports = present.flatMap(usablePorts).filter((port) => port.fabric === fabric).length;
  const tried = new Set(links.flatMap(({ client, server }) => [portKey(client), portKey(server)])).size;
  const summary = `${tried} of ${ports} active ports on fabric ${fabric.name}, in ${pairs} of ${possible} pairs of nodes (--all-pairs tests every pair)`;
  const nodes = present.map(({ name }) => name);
  return [{ id: "rdma.coverage", status: tried < ports ? "warn" : "pass", nodes, summary }];
}
