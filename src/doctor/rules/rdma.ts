import { figure } from "../../text/words.js";
import { missedBandwidth, missedLatency, outliers, railFinder } from "../../verify/pairs/speed.js";
import type { LinkEvidence } from "../../verify/pairs/test-link.js";
import { ran } from "../../verify/run-tool.js";
import { differences, shapeEvidence, whereItFails } from "../differences.js";
import type { DoctorInput } from "../input.js";
import {
  endsOf,
  LINK_WORKS,
  type LinkAbility,
  linkFailure,
  nodePair,
  pairResult,
  pairResultsOf,
  unexplainedLinks,
} from "../links.js";
import { readMatrix, type Shape } from "../matrix.js";
import type { Fault, Rule } from "../rule.js";

const MOST_ERRORS_SHOWN = 3;

const FIXES: Readonly<Record<Shape["kind"], string>> = {
  node: "Start with how this node differs from the others. Then try its cable in another switch port, and another cable.",
  pair: "Both nodes work with others, so look at the path between them: the cables between their switches, and any filter on either address.",
  islands:
    "Make the groups alike in what splits them, and check the cables, VLANs and partitions between their switches.",
  everywhere: "Look at what all nodes share: the switch, its VLANs, partitions and MTU, and the driver.",
};

export const rdmaRules: readonly Rule[] = [
  {
    id: "verbs.direction",
    layer: "verbs",
    phase: "traffic",
    about: "RDMA writes fail in one direction, and work in the other",
    breaks: ["verbs"],
    find: (input) =>
      oneWayFailures(input).map((link) => {
        const back = [...input.evidence.links, ...unexplainedReversed(input)].find((one) =>
          isReverse(one, link),
        );
        const speed = ran(back?.bandwidth) ? back.bandwidth.figure : undefined;
        return {
          nodes: endsOf(link),
          cause: "RDMA data gets through in one direction and not in the other",
          evidence: [
            linkFailure(link, "verbs"),
            `${back && nodePair(back)}: ${figure(speed ?? 0)} Gb/s, as expected`,
          ],
          fix: "Small packets pass both ways. Look for what stops large ones on the way from the sender: an MTU, a filter, a policer, or one bad lane of a cable.",
        };
      }),
  },
  verbsFailure("verbs.node", "node", "RDMA fails with one node"),
  verbsFailure("verbs.pair", "pair", "RDMA fails between two nodes that both work with others"),
  verbsFailure("verbs.islands", "islands", "RDMA works within groups of nodes and not between them"),
  verbsFailure("verbs.everywhere", "everywhere", "RDMA fails between all nodes"),
  matrixRule({
    id: "cm.failed",
    layer: "cm",
    about: "RDMA CM fails although plain RDMA works",
    ability: "cm",
    subject: "connecting by IP address (RDMA CM), which MVAPICH2, libfabric and uDAPL need, fails",
  }),
  {
    id: "verbs.slow",
    layer: "verbs",
    phase: "traffic",
    about: "RDMA is slower than its threshold, or than between the other nodes",
    breaks: ["verbs"],
    find: slowness,
  },
];

/** Each fabric has a matrix of its own. */
function shapesOf(input: DoctorInput, ability: LinkAbility): { shape: Shape; links: LinkEvidence[] }[] {
  return input.cluster.fabrics.flatMap(({ name }) => {
    const links = [
      ...unexplainedLinks(input, ability),
      ...(ability === "verbs" ? unexplainedReversed(input) : []),
    ].filter(({ fabric }) => fabric === name);
    return readMatrix(pairResultsOf(links, ability)).map((shape) => ({ shape, links }));
  });
}

function unexplainedReversed(input: DoctorInput): LinkEvidence[] {
  return input.examination?.reversed.filter((link) => !input.explained("verbs", ...endsOf(link))) ?? [];
}

interface MatrixRule extends Pick<Rule, "id" | "layer" | "about" | "followUps"> {
  readonly ability: LinkAbility;
  /** Starts the cause, as in "RDMA fails". */
  readonly subject: string;
  /** Every kind when absent. */
  readonly kind?: Shape["kind"];
}

/** A rule that says only where in the pair matrix the failures lie. */
export function matrixRule({ ability, subject, kind, ...rule }: MatrixRule): Rule {
  return {
    ...rule,
    phase: "traffic",
    confidence: "suspected",
    breaks: ability === "verbs" ? ["verbs", "cm"] : [ability],
    find: (input) =>
      shapesOf(input, ability)
        .filter(({ shape }) => shape.kind === (kind ?? shape.kind))
        .map(({ shape, links }) => {
          const isPart = (link: LinkEvidence): boolean =>
            LINK_WORKS[ability](link) === false &&
            shape.failures.some(({ from, to }) => from === link.client.node && to === link.server.node);
          const errors = links.filter(isPart).slice(0, MOST_ERRORS_SHOWN);
          return {
            nodes: shape.nodes,
            cause: `${subject} ${whereItFails(shape)}`,
            evidence: [...errors.map((link) => linkFailure(link, ability)), ...shapeEvidence(input, shape)],
            fix: FIXES[shape.kind],
          };
        }),
  };
}

/** The links that fail while the same two ports work the other way round. */
function oneWayFailures(input: DoctorInput): LinkEvidence[] {
  const all = [...unexplainedLinks(input, "verbs"), ...unexplainedReversed(input)];
  const worksBackwards = (link: LinkEvidence): boolean =>
    all.some((back) => back.fabric === link.fabric && isReverse(back, link) && LINK_WORKS.verbs(back));
  return all.filter((link) => LINK_WORKS.verbs(link) === false && worksBackwards(link));
}

function isReverse(one: LinkEvidence, other: LinkEvidence): boolean {
  return one.client.node === other.server.node && one.server.node === other.client.node;
}

/** Slower than the threshold is a fault, and slower than like pairs a warning. */
function slowness(input: DoctorInput): Fault[] {
  const railAt = railFinder(input.tested);
  return input.cluster.fabrics.flatMap((fabric) => {
    const links = unexplainedLinks(input, "speed").filter(
      (link) => link.fabric === fabric.name && LINK_WORKS.verbs(link),
    );
    const behind = [outliers(links, "bandwidth", fabric, railAt), outliers(links, "latency", fabric, railAt)];
    const misses = (link: LinkEvidence): boolean =>
      !link.crowded && Boolean(missedBandwidth(link, fabric, railAt) ?? missedLatency(link, fabric, railAt));
    const isFault = links.some(misses);
    const isSlow = isFault ? misses : (link: LinkEvidence): boolean => behind.some((slow) => slow.has(link));
    // A pair that was slow only among others has most likely shared a cable with one of them.
    const telling = links.filter((link) => !link.crowded || !behind.some((slow) => slow.has(link)));
    const results = telling.map((link) => pairResult(link, !isSlow(link)));
    const said = input.checks.filter(
      ({ id, status }) =>
        (id === "rdma.bandwidth" || id === "rdma.latency") && status === (isFault ? "fail" : "warn"),
    );
    return readMatrix(results).map(({ kind, nodes, sides }) => ({
      nodes,
      severity: isFault ? "error" : "warning",
      cause: `RDMA works, but is slow ${kind === "node" ? "to and from this node" : "between these nodes"}`,
      evidence: [...said.map(({ summary }) => summary), ...differences(input, sides)],
      fix: said[0]?.fix ?? FIXES[kind],
    }));
  });
}

function verbsFailure(id: string, kind: Shape["kind"], about: string): Rule {
  const followUps = ["reverse-failed-links"] as const;
  return matrixRule({ id, layer: "verbs", about, followUps, ability: "verbs", subject: "RDMA fails", kind });
}
