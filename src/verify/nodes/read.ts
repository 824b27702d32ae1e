import { type Cluster, type ClusterNode, launchHca, launchName } from "../../model/cluster.js";
import { type SlurmChoices, slurmFor } from "../../slurm/settings.js";
import { gatherLogins } from "../access/ssh.js";
import { lookUp } from "./names.js";
import { withPartners } from "./partners.js";
import {
  hasSlots,
  type NodeEvidence,
  type Sessions,
  testedCluster,
  type TestedCluster,
  wasNeverApplied,
} from "./tested-cluster.js";
import { excusingNames, namesNeverGiven } from "./unknown-names.js";

/** ssh is tried among this many nodes to learn by which names the users call them. */
const NODES_TRIED = 3;

interface ReadNodes {
  /** With the names that were found on a cluster that we did not set up. */
  readonly cluster: Cluster;
  readonly nodes: readonly NodeEvidence[];
}

/** Logs in to the chosen nodes and reads their facts, and those of a partner for any that would be alone. */
export async function readNodes(
  cluster: Cluster,
  nodes: readonly ClusterNode[],
  sessions: Sessions,
  choices: SlurmChoices & { readonly isDiscovered?: boolean } = {},
): Promise<ReadNodes> {
  const read = (node: ClusterNode): Promise<NodeEvidence> => sessions.open(cluster, node);
  const chosen = await Promise.all(nodes.map(read));
  const all = await withPartners(cluster, chosen, read);
  const seen = testedCluster(cluster, all).reachable.map(({ facts }) => facts.slurmOnNode);
  const slurm = slurmFor(cluster, seen, choices);
  return adoptExistingNames(
    { cluster: slurm === cluster.slurm ? cluster : { ...cluster, slurm }, nodes: all },
    sessions,
    choices.isDiscovered,
  );
}

/** Drops the names that were never given, and finds those under which the job user does get from node to node. */
async function adoptExistingNames(
  given: ReadNodes,
  sessions: Sessions,
  isDiscovered = false,
): Promise<ReadNodes> {
  const tested = testedCluster(given.cluster, given.nodes);
  const unknown = namesNeverGiven(tested);
  const nodes = given.nodes.map((seen) => excusingNames(seen, unknown));
  // That a fabric address has a name, or has none, does not tell by which name the users log in.
  const isGuessed = isDiscovered && wasNeverApplied(tested);
  const isUnknown = tested.reachable.some(({ node }) => unknown.has(launchName(node)));
  // Slurm has names of its own, and its jobs need no ssh.
  if (given.cluster.slurm || !(isGuessed || isUnknown)) return { ...given, nodes };

  let best = { cluster: given.cluster, logins: -1 };
  for (const nameOf of await namings(tested, sessions)) {
    const named = given.cluster.nodes.map((node) => ({ ...node, knownAs: nameOf(node) }));
    const cluster = { ...given.cluster, nodes: named };
    const renamed = testedCluster(cluster, nodes);
    const reachable = renamed.reachable.filter(hasSlots).slice(0, NODES_TRIED);
    const tried = await gatherLogins({ ...renamed, reachable }, sessions);
    const logins = tried.filter(({ memlock }) => memlock !== undefined).length;
    if (logins > best.logins) best = { cluster, logins };
    if (logins * 2 >= tried.length) break;
  }
  return { cluster: best.cluster, nodes };
}

/** The ways to name a node that work on the first one, the likeliest first. */
async function namings(
  { cluster, reachable }: TestedCluster,
  sessions: Sessions,
): Promise<((node: ClusterNode) => string)[]> {
  const [first, ...others] = reachable.map(({ node }) => node);
  if (!first) return [];
  const addressOf = (node: ClusterNode): string => launchHca(node)?.address ?? node.address ?? node.name;
  const hostnames = new Map(reachable.map(({ node, facts }) => [node.name, facts.system.hostname]));
  const hostnameOf = ({ name }: ClusterNode): string => hostnames.get(name) ?? name;
  const sample = others.slice(0, NODES_TRIED);
  const keys = [...sample.flatMap((node) => [node.name, hostnameOf(node)]), ...cluster.nodes.map(addressOf)];
  const { known } = (await sessions.read(cluster, first, { known: lookUp(keys) })) ?? {};
  const works = (keyOf: (node: ClusterNode) => string): boolean =>
    sample.some((node) => known?.[keyOf(node)]);
  const hasOtherHostnames = sample.some((node) => hostnameOf(node) !== node.name);
  return [
    ...(works(addressOf) ? [(node: ClusterNode) => known?.[addressOf(node)] ?? addressOf(node)] : []),
    ...(works(({ name }) => name) ? [({ name }: ClusterNode) => name] : []),
    ...(hasOtherHostnames && works(hostnameOf) ? [hostnameOf] : []),
    addressOf,
  ];
}
