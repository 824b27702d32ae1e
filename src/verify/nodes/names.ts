import { shown } from "../../facts/fields.js";
import { type Cluster, type ClusterNode, hostEntries, type Scope } from "../../model/cluster.js";
import type { Fact } from "../../model/fact.js";
import { inSubnet, isAddress } from "../../text/ipv4.js";
import { memoize } from "../../text/memoize.js";
import { sh, shellScript } from "../../text/shell.js";
import { listSome } from "../../text/words.js";
import { pass, skip, type Verdict, warn } from "../check.js";

export interface WrongName {
  readonly name: string;
  readonly expected: string;
  /** The address that a program would try first, or a second one on the fabric. */
  readonly seen?: string;
  /** The time ran out before it was looked up. */
  readonly isUntried?: true;
}

/** Up to this many names, every node looks all of them up. */
const FEW_NAMES = 256;
const NODES_WITH_ALL_NAMES = 3;
const NEIGHBOURS = 16;

const entriesOf = memoize(({ nodes }: Cluster) => ({
  all: nodes.flatMap(hostEntries),
  places: new Map(nodes.map(({ name }, at) => [name, at])),
}));

/** In a large cluster only the first nodes look every name up. The others take their own, the next nodes', and the first's. */
export function namesToCheck({ cluster, node }: Scope): ReturnType<typeof hostEntries> {
  const { all, places } = entriesOf(cluster);
  const at = places.get(node.name) ?? 0;
  if (all.length <= FEW_NAMES || at < NODES_WITH_ALL_NAMES) return all;
  const { nodes } = cluster;
  return [...new Set([...nodes.slice(at, at + NEIGHBOURS), ...nodes.slice(0, NODES_WITH_ALL_NAMES)])].flatMap(
    hostEntries,
  );
}

/** getent does not say which key an answer belongs to, so this key, which answers itself, follows each name. */
const SEPARATOR = "0.0.0.1";

/** The cluster's host names that do not lead to their address on this node. */
export const wrongNames: Fact<readonly WrongName[]> = {
  name: "wrongNames",
  probe({ cluster, node }) {
    const entries = namesToCheck({ cluster, node });
    if (entries.length === 0) return "";
    return sh`
printf 'subnet %s\n' ${cluster.fabrics.flatMap(({ subnet }) => subnet ?? [])}
printf '%s\t%s\n' ${entries.flatMap(({ name, address }) => [name, address])}
RES_OPTIONS='timeout:1 attempts:2' timeout 20 stdbuf -oL getent ahostsv4 -- ${entries.flatMap(({ name }) => [name, SEPARATOR])}`;
  },
  parse(output) {
    const answers: string[][] = [[]];
    for (const [, address = ""] of output.matchAll(/^(\S+) +STREAM/gm)) {
      if (address === SEPARATOR) answers.push([]);
      else answers.at(-1)?.push(address);
    }
    const subnets = output.match(/(?<=^subnet )[\d.]+\/\d+$/gm) ?? [];
    // Programs sort a name's addresses in different ways, so some would take the second.
    const rivals = (expected: string) => (other: string) =>
      other !== expected &&
      [other, expected].every(isAddress) &&
      subnets.some((subnet) => inSubnet(other, subnet) && inSubnet(expected, subnet));
    return [...output.matchAll(/^(\S+)\t(\S+)$/gm)]
      .map(([, name = "", expected = ""], index): WrongName => {
        if (index >= answers.length - 1 && index > 0) return { name, expected, isUntried: true };
        const [first, ...later] = answers[index] ?? [];
        return { name, expected, seen: first === expected ? (later.find(rivals(expected)) ?? first) : first };
      })
      .filter(({ expected, seen }) => seen !== expected);
  },
};

/** The first IPv4 address of each of these names that has one, and the first name of each of these addresses. */
export function lookUp(keys: readonly string[]): Fact<Readonly<Record<string, string>>> {
  return {
    name: "lookUp",
    probe: () => shellScript("src/verify/nodes/look-up.sh", { lookup_keys: [...new Set(keys)] }),
    parse: (output) => Object.fromEntries(shown(output)),
  };
}

export function judgeNames(node: ClusterNode, allWrong: readonly WrongName[], untried = 0): Verdict[] {
  // Debian's installer maps a machine's own name to 127.0.1.1, which troubles only launchers that hand the address out.
  const wrong = allWrong.filter(({ name, seen }) => name !== node.name || !seen?.startsWith("127."));
  if (wrong.length > 0) {
    const cases = wrong.map(
      ({ name, seen, expected }) => `${name} gives ${seen ?? "no address"} (expected ${expected})`,
    );
    const fix = "Run provision apply --only hosts, and take other lines for these names out of /etc/hosts.";
    return [{ status: "fail", summary: listSome(cases), fix }];
  }
  if (untried > 0)
    return [
      skip(
        "the time ran out before all host names were looked up",
        "Check that the node's name servers answer quickly.",
      ),
    ];
  if (allWrong.length > 0) {
    const fix = "Take the name off the loopback line in /etc/hosts.";
    return [warn("the node's own name gives a loopback address", fix)];
  }
  return [pass("the cluster's host names give their addresses")];
}
