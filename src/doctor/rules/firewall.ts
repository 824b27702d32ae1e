import { interfaceWith } from "../../facts/network.js";
import { hostEntries } from "../../model/cluster.js";
import { inSubnet } from "../../text/ipv4.js";
import { exchangeProblem } from "../../verify/pairs/exchange.js";
import { pathState } from "../../verify/pairs/test-link.js";
import { ran } from "../../verify/run-tool.js";
import type { DropRule } from "../gather/network-facts.js";
import type { DoctorInput } from "../input.js";
import { hasFailed } from "../jobs.js";
import {
  endsOf,
  failedExchange,
  LINK_WORKS,
  type LinkAbility,
  linkFailure,
  nodePair,
  unexplainedLinks,
} from "../links.js";
import { type PairResult, readMatrix } from "../matrix.js";
import type { Fault, Rule } from "../rule.js";

const ROCE_PORT = 4791;

const CALLBACK = "MPI's connection back to the launcher, so mpirun hangs without a word";

const MOST_RULES_SHOWN = 2;

export const firewallRules: readonly Rule[] = [
  {
    id: "firewall.all",
    layer: "address",
    about: "A firewall drops everything between the nodes",
    breaks: ["ip"],
    find: (input) =>
      blame(input, linkAttempts(input, "ip", { protocol: "icmp" }), {
        cause: "the firewall drops the cluster's traffic",
        ...opening("everything"),
      }),
  },
  {
    id: "firewall.large-packets",
    layer: "address",
    about: "A firewall rule drops packets by their size",
    breaks: ["ip"],
    find: (input) =>
      unexplainedLinks(input, "verbs")
        .filter((link) => pathState(link) === "narrow")
        .flatMap((link) =>
          endsOf(link).flatMap((name) =>
            (input.named(name)?.doctorFacts?.dropRules ?? [])
              .filter(
                (rule) =>
                  /length/.test(rule.text) &&
                  couldDrop(rule, { protocol: "icmp" }, addressesOf(input, endsOf(link))),
              )
              .map(({ place, text }) => ({
                nodes: [name],
                cause: "a firewall rule drops large packets, like a path whose MTU is too small",
                evidence: [
                  `${nodePair(link)}: a small ping passes and a full-size one does not`,
                  `${name}: ${place} has ${text}`,
                ],
                ...opening("everything"),
              })),
          ),
        ),
  },
  {
    id: "firewall.roce",
    layer: "verbs",
    about: "A firewall drops soft-RoCE's packets, UDP port 4791",
    breaks: ["verbs", "cm"],
    find(input) {
      // A card sends its own RoCE packets, which no firewall on the node sees.
      if (!input.cluster.fabrics.some(({ type }) => type === "soft-roce")) return [];
      const roce = { protocol: "udp", port: ROCE_PORT } as const;
      const finding = {
        cause: `the firewall drops RDMA's packets, which RoCE sends to UDP port ${ROCE_PORT}`,
        ...opening(`UDP port ${ROCE_PORT}`),
      };
      const writes = linkAttempts(input, "verbs", roce).filter(({ lacksControl }) => !lacksControl);
      const addresses = input.cluster.nodes.flatMap(hostEntries).map(({ address }) => address);
      const named = input.nodes.flatMap(({ name, doctorFacts }) =>
        (doctorFacts?.dropRules ?? [])
          .filter((rule) => dropsSome(rule, ROCE_PORT) && couldDrop(rule, roce, addresses))
          .map(({ place, text }) => ({
            ...finding,
            nodes: [name],
            evidence: [`${name}: ${place} has ${text}, expected none of these packets to be dropped`],
          })),
      );
      return [
        ...blame(input, linkAttempts(input, "cm", roce), finding),
        ...blame(input, writes, finding),
        ...named,
      ];
    },
  },
  {
    id: "firewall.tcp",
    layer: "launch",
    about: "A firewall drops the TCP connections that launchers need",
    // perftest's two ends meet over TCP too.
    breaks: ["tcp", "verbs"],
    find(input) {
      const control = linkAttempts(input, "verbs", { protocol: "tcp" }).filter(
        ({ passed, lacksControl }) => passed || lacksControl,
      );
      const isHarmless =
        !input.wasApplied &&
        input.jobs.length > 0 &&
        !input.jobs.some(hasFailed) &&
        control.every(({ passed }) => passed);
      const finding = {
        cause: `the firewall drops ${CALLBACK}`,
        severity: isHarmless ? "warning" : "error",
        ...opening("TCP"),
      } as const;
      const callbacks = blame(input, callbackAttempts(input), finding);
      const perftest = {
        ...finding,
        cause: "the firewall drops the TCP connection with which the RDMA tests begin",
      };
      return callbacks.length > 0 ? callbacks : blame(input, control, perftest);
    },
  },
  {
    id: "firewall.ssh",
    layer: "launch",
    about: "A firewall drops ssh between the nodes",
    breaks: ["ssh"],
    find(input) {
      const logins = input.evidence.logins.flatMap(({ from, to, run, memlock }) => {
        const error = ran(run)
          ? /Connection (timed out|refused)|No route to host/.exec(run.output)?.[0]
          : undefined;
        if (input.explained("ssh", from, to) || (memlock === undefined && !error)) return [];
        const seen = `${from} → ${to}:22/tcp: ${error}, expected a login`;
        return { from, to, passed: !error, protocol: "tcp", port: 22, seen } as const;
      });
      return blame(input, logins, {
        cause: "the firewall drops ssh between the nodes, by which MPI starts its ranks",
        ...opening("TCP port 22"),
      });
    },
  },
  {
    id: "launch.callback",
    layer: "launch",
    about: "TCP between the nodes is blocked, by no rule that the nodes show",
    breaks: ["tcp", "verbs"],
    find(input) {
      const attempts = callbackAttempts(input);
      // Where not even a ping gets through, the fault is not one of TCP.
      const cutOff = input.evidence.links.filter((link) => LINK_WORKS.ip(link) === false).flatMap(endsOf);
      const failed = attempts.filter(
        ({ from, to, passed }) => !passed && !(cutOff.includes(from) && cutOff.includes(to)),
      );
      const dialled = (input.examination?.userJob?.processes ?? []).flatMap(({ node, name, dialling }) =>
        dialling.flatMap((peer) => {
          const [address = ""] = peer.split(":");
          const owner = input.nodes.find(({ facts }) => interfaceWith(facts.network, address));
          const to = owner?.name ?? node;
          return input.explained("tcp", node, to)
            ? []
            : { to, seen: `${node}: ${name} gets no answer from ${peer}, expected it to connect` };
        }),
      );
      if (!input.wasApplied && dialled.length === 0 && !input.jobs.some(hasFailed)) return [];
      const senders = new Set(failed.map(({ from }) => from));
      const isSender = senders.size === 1 && new Set(failed.map(({ to }) => to)).size > 1;
      return [...failed.map(({ from, to, seen }) => ({ to: isSender ? from : to, seen })), ...dialled].map(
        ({ to, seen }) => ({
          nodes: [to],
          cause: `something blocks ${CALLBACK}`,
          evidence: [seen, ...ruleLines(to, input.named(to)?.doctorFacts?.dropRules ?? [])],
          fix: "Let TCP through between the nodes on that network, in their firewalls and the switch's access lists, or hold the launcher to a network that is open.",
          playbooks: ["firewall"],
        }),
      );
    },
  },
];

export interface Packets {
  readonly protocol: "tcp" | "udp" | "icmp";
  readonly port?: number;
}

interface Attempt extends PairResult, Packets {
  readonly seen: string;
  /** It failed at perftest's TCP connection, before any RDMA. */
  readonly lacksControl?: boolean;
}

function linkAttempts(input: DoctorInput, ability: LinkAbility, packets: Packets): Attempt[] {
  return unexplainedLinks(input, ability).flatMap((link) => {
    const [from, to] = endsOf(link);
    const passed = LINK_WORKS[ability](link);
    if (passed === undefined) return [];
    const step = failedExchange(link, ability);
    const lacksControl = step && exchangeProblem(step).reason === "no-control-connection";
    return { from, to, passed, ...packets, lacksControl, seen: passed ? "" : linkFailure(link, ability) };
  });
}

function callbackAttempts(input: DoctorInput): Attempt[] {
  return (input.examination?.callbacks ?? [])
    .filter(({ from, to }) => !input.explained("tcp", from, to))
    .map(({ from, to, port, error }) => ({
      from,
      to,
      passed: error === undefined,
      protocol: "tcp",
      port,
      seen: `${from} → ${to}:${port}/tcp ${error}, expected it to connect`,
    }));
}

function opening(what: string): Pick<Fault, "fix" | "playbooks"> {
  return {
    fix: `Make the firewall accept ${what} from and to the cluster's addresses, ahead of that rule.`,
    playbooks: ["firewall"],
  };
}

function ruleLines(node: string, rules: readonly DropRule[]): string[] {
  return rules.slice(0, MOST_RULES_SHOWN).map(({ place, text }) => `${node}: ${place} has ${text}`);
}

function addressesOf(input: DoctorInput, names: readonly string[]): string[] {
  const nodes = names.flatMap((name) => input.named(name)?.node ?? []);
  return nodes.flatMap(hostEntries).map(({ address }) => address);
}

/** Such a rule can let a short test through, and still break a job. */
function dropsSome({ text }: DropRule, port: number): boolean {
  return text.includes(String(port)) && /random|numgen|statistic|length|limit/.test(text);
}

/** Whether the rule could discard such packets between its node and one of the addresses. */
function couldDrop({ text }: DropRule, { protocol, port }: Packets, addresses: readonly string[]): boolean {
  const named = ["tcp", "udp", "icmp"].filter((one) =>
    new RegExp(`\\b${one}`).test(text.replace(/reject.*/i, "")),
  );
  if (/invalid|ip6 |ipv6/i.test(text) || (named.length > 0 && !named.includes(protocol))) return false;
  if (/!/.test(text)) return true;
  const blocks = text.match(/\d+\.\d+\.\d+\.\d+(\/\d+)?/g) ?? [];
  const covers = (block: string): boolean =>
    addresses.some((one) => inSubnet(one, block.includes("/") ? block : `${block}/32`));
  if (blocks.length > 0 && !blocks.some(covers)) return false;
  const ports = /dports? (\{.*?\}|\S+)/.exec(text)?.[1];
  if (ports === undefined || port === undefined || !/^[\d{]/.test(ports)) return true;
  return [...ports.matchAll(/(\d+)(?:[-:](\d+))?/g)].some(
    ([, first, last = first]) => port >= Number(first) && port <= Number(last),
  );
}

/** The nodes whose rules account for the failed attempts: a node that passes with anyone needs a rule that singles out. */
export function blame(
  input: DoctorInput,
  attempts: readonly Attempt[],
  finding: Omit<Fault, "nodes" | "evidence">,
): Fault[] {
  const suspects = new Set(readMatrix(attempts).flatMap(({ nodes }) => nodes));
  return attempts
    .filter(({ passed }) => !passed)
    .flatMap((attempt) => {
      const addresses = addressesOf(input, [attempt.from, attempt.to]);
      const ends = [attempt.to, attempt.from].map((name) => {
        // Replies to a connection that the node opened are nearly always let in.
        const facing =
          attempt.protocol === "tcp" && name === attempt.from ? ["out"] : ["in", "out", undefined];
        const rules = (input.named(name)?.doctorFacts?.dropRules ?? []).filter(
          (rule) => facing.includes(rule.direction) && couldDrop(rule, attempt, addresses),
        );
        return { name, rules, isPointed: rules.some(({ text }) => /\d/.test(text)) };
      });
      const withRules = ends.filter(({ rules }) => rules.length > 0);
      const likeliest = [
        withRules.filter(({ name, isPointed }) => isPointed && suspects.has(name)),
        withRules.filter(({ name }) => suspects.has(name)),
        withRules.filter(({ isPointed }) => isPointed),
      ].find(({ length }) => length > 0);
      return (likeliest ?? []).map(({ name, rules }) => ({
        ...finding,
        nodes: [name],
        evidence: [attempt.seen, ...ruleLines(name, rules)],
      }));
    });
}
