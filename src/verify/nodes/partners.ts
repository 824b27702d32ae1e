import { type Cluster, type ClusterNode, isOnFabric } from "../../model/cluster.js";
import { problemOn } from "../../model/errors.js";
import { allStacksOf } from "../../mpi/stacks.js";
import { loginObstacle } from "../access/ssh.js";
import type { Problem } from "../check.js";
import { judgeNodes } from "./checks.js";
import { TEST_TOOLS } from "./facts.js";
import { hasSlots, type NodeEvidence, type PassedOver, testedCluster } from "./tested-cluster.js";
import { excusingNames, namesNeverGiven } from "./unknown-names.js";

/** One node is asked first. Each batch without a partner may have cost a time-out, so the next is larger. */
const BATCH_GROWTH = 4;

const APPLY_EVERYWHERE = "Run provision apply without --limit.";

/** Something that takes two nodes to test: a fabric, or an MPI job. */
type Role = (node: ClusterNode) => boolean;

/**
 * For what only one of the chosen nodes takes part in, finds a working peer among the rest of the inventory.
 * Gives the chosen nodes, each with those that were passed over for it, and then the partners.
 */
export async function withPartners(
  cluster: Cluster,
  chosen: readonly NodeEvidence[],
  read: (node: ClusterNode) => Promise<NodeEvidence>,
): Promise<NodeEvidence[]> {
  const present = testedCluster(cluster, chosen).reachable.map(({ node }) => node);
  const lone = rolesOf(cluster).filter((role) => present.filter(role).length === 1);
  const asked = new Set(chosen.map(({ name }) => name));
  const ready = new Map<ClusterNode, NodeEvidence>();
  const unfit = new Map<ClusterNode, Problem>();
  const partners: NodeEvidence[] = [];
  let unpaired = lone;
  const rolesFilled = (node: ClusterNode): number => unpaired.filter((role) => role(node)).length;
  const usefulFirst = (nodes: readonly ClusterNode[]): ClusterNode[] =>
    nodes.filter((node) => rolesFilled(node) > 0).sort((a, b) => rolesFilled(b) - rolesFilled(a));

  for (let size = 1; ;) {
    const [best] = usefulFirst([...ready.keys()]);
    const evidence = best && ready.get(best);
    if (best && evidence) {
      partners.push(evidence);
      unpaired = unpaired.filter((role) => !role(best));
      continue;
    }
    const batch = usefulFirst(cluster.nodes.filter(({ name }) => !asked.has(name))).slice(0, size);
    if (batch.length === 0) break;
    const answers = await Promise.all(batch.map(async (node) => ({ node, seen: await read(node) })));
    for (const { node, seen } of answers) {
      asked.add(node.name);
      const unknown = namesNeverGiven(testedCluster(cluster, [...chosen, seen]));
      const problem = whyUnfit(cluster, excusingNames(seen, unknown));
      if (problem) unfit.set(node, problem);
      else if ("facts" in seen) ready.set(node, { ...seen, partner: true });
    }
    size *= BATCH_GROWTH;
  }

  const passedOverFor = (node: ClusterNode): PassedOver[] =>
    [...unfit].flatMap(([other, problem]) => {
      const shares = (role: Role): boolean => role(node) && role(other);
      return lone.some(shares) ? { name: other.name, ...problem, wasNeeded: unpaired.some(shares) } : [];
    });
  const passedOver = new Map(present.map((node) => [node.name, passedOverFor(node)]));
  const noted = chosen.map((seen) => {
    const others = passedOver.get(seen.name) ?? [];
    return others.length > 0 ? { ...seen, passedOver: others } : seen;
  });
  return [...noted, ...partners];
}

function rolesOf(cluster: Cluster): Role[] {
  const onFabrics = cluster.fabrics.map(
    (fabric): Role =>
      (node) =>
        isOnFabric(node, fabric.name),
  );
  return allStacksOf(cluster).length > 0 ? [...onFabrics, (node) => hasSlots({ node })] : onFabrics;
}

/** A partner's own faults must not fail the nodes that were asked about. */
function whyUnfit(cluster: Cluster, seen: NodeEvidence): Problem | undefined {
  if ("failure" in seen) return { summary: problemOn(seen.name, seen.failure), fix: seen.failure.fix };
  const tested = testedCluster(cluster, [seen]);
  const failed = judgeNodes(tested).find(({ status }) => status === "fail");
  // A node that an apply under --limit left out lacks more of the others than their names.
  if (failed)
    return { summary: failed.summary, fix: failed.id === "ip.names" ? APPLY_EVERYWHERE : failed.fix };

  const [testedNode] = tested.reachable;
  if (testedNode?.facts.slurmOnNode.runsJob) return { summary: "the node runs someone's job" };
  const [user] = cluster.users;
  const missing = Object.entries(TEST_TOOLS).filter(([tool]) => !testedNode?.facts.testTools.includes(tool));
  if (missing.length > 0) {
    return {
      summary: `the node lacks ${missing.map(([tool]) => tool).join(", ")}`,
      fix: `Install ${[...new Set(missing.map(([, packages]) => packages))].join(", ")}.`,
    };
  }
  const obstacle =
    testedNode && user !== undefined && hasSlots(testedNode) && loginObstacle(testedNode, user);
  return obstacle ? { summary: obstacle } : undefined;
}
