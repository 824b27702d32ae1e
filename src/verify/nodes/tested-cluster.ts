import { gather, gatherValues } from "../../facts/gather.js";
import type { Cluster, ClusterNode } from "../../model/cluster.js";
import { type Failure, ProvisionError, toFailure } from "../../model/errors.js";
import { type Facts, type FactSet, type FactValues, pickFacts } from "../../model/fact.js";
import type { Connector, Session } from "../../model/session.js";
import type { Problem } from "../check.js";
import { type Account, verifyFacts, type VerifyFacts } from "./facts.js";
import { inspectPorts, type Port } from "./ports.js";

export const UNREACHABLE = "the node could not be reached";

export type NodeEvidence =
  | { readonly name: string; readonly failure: Failure }
  | {
      readonly name: string;
      /** The values of `verifyFacts`. */
      readonly facts: FactValues;
      /** The node's end of the controller's connection. */
      readonly sshAddress?: string;
      /** It was not asked for, and takes part so that another node has a peer. */
      readonly partner?: boolean;
      readonly passedOver?: readonly PassedOver[];
      /** How many host names there was no time to look up. */
      readonly untriedNames?: number;
    };

/** A node from outside `--limit` that could not be a partner, and why. */
export interface PassedOver extends Problem {
  readonly name: string;
  /** No other node took its place. */
  readonly wasNeeded: boolean;
}

/** A node that answered. */
export interface TestedNode {
  readonly name: string;
  readonly node: ClusterNode;
  readonly facts: VerifyFacts;
  readonly ports: readonly Port[];
  readonly sshAddress?: string;
  readonly partner?: boolean;
  readonly passedOver?: readonly PassedOver[];
  readonly untriedNames?: number;
  /** It may be running other people's jobs, so we start nothing there. */
  readonly isBarred?: boolean;
}

/** The nodes under test, as their facts show them. */
export interface TestedCluster {
  readonly cluster: Cluster;
  readonly reachable: readonly TestedNode[];
  readonly unreachable: readonly { readonly node: ClusterNode; readonly failure: Failure }[];
}

export function testedCluster(cluster: Cluster, evidence: readonly NodeEvidence[]): TestedCluster {
  const byName = new Map(evidence.map((seen) => [seen.name, seen]));
  const reachable: TestedNode[] = [];
  const unreachable: { node: ClusterNode; failure: Failure }[] = [];
  for (const node of cluster.nodes) {
    const seen = byName.get(node.name);
    if (!seen) continue;
    if ("failure" in seen) {
      unreachable.push({ node, failure: seen.failure });
      continue;
    }
    const facts = pickFacts(verifyFacts, seen.facts);

    const ports = inspectPorts({ cluster, node }, facts);
    reachable.push({ ...seen, node, facts, ports });
  }
  return { cluster, reachable, unreachable };
}

export function hasSlots({ node }: { readonly node: ClusterNode }): boolean {
  return node.slots !== 0;
}

export function accountOf({ facts }: TestedNode, user: string): Account | undefined {
  return facts.users.find(({ name }) => name === user);
}

/** Someone else set the cluster up, so it has none of our names, hostfiles and modules. */
export function wasNeverApplied({ reachable }: TestedCluster): boolean {
  return reachable.length > 0 && reachable.every(({ facts }) => facts.neverApplied);
}

/** One session for each node under test, held for the whole run. */
export class Sessions {
  readonly #byNode = new Map<string, Session>();
  readonly #beforeClosing: (() => Promise<void>)[] = [];

  constructor(private readonly connector: Connector) {}

  /** Logs in and reads the node's facts. */
  async open(cluster: Cluster, node: ClusterNode): Promise<NodeEvidence> {
    try {
      const session = await this.connector.connect(node);
      this.#byNode.set(node.name, session);
      const facts = await gatherValues(session, Object.values(verifyFacts), { cluster, node });
      return { name: node.name, facts, sshAddress: session.nodeAddress };
    } catch (error) {
      if (!(error instanceof ProvisionError)) throw error;
      return { name: node.name, failure: toFailure(error) };
    }
  }

  /** More facts of a node that was opened. Undefined when it no longer answers. */
  async read<Set extends FactSet>(
    cluster: Cluster,
    node: ClusterNode,
    set: Set,
  ): Promise<Facts<Set> | undefined> {
    try {
      return await gather(this.of(node.name), set, { cluster, node });
    } catch (error) {
      if (error instanceof ProvisionError) return undefined;
      throw error;
    }
  }

  of(node: string): Session {
    const session = this.#byNode.get(node);
    if (!session) throw new Error(`there is no session with ${node}`);
    return session;
  }

  /** For what needs a session to be undone. */
  beforeClosing(undo: () => Promise<void>): void {
    this.#beforeClosing.push(undo);
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#beforeClosing.map((undo) => undo()));
    await Promise.allSettled([...this.#byNode.values()].map((session) => session.close()));
  }
}

export async function withSessions<Result>(
  connector: Connector,
  use: (sessions: Sessions) => Promise<Result>,
): Promise<Result> {
  const sessions = new Sessions(connector);
  try {
    return await use(sessions);
  } finally {
    await sessions.close();
  }
}
