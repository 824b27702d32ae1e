import pLimit from "p-limit";
import type { Cluster, ClusterNode } from "../model/cluster.js";
import { type Fact, type FactSet, pickFacts } from "../model/fact.js";
import type { Peer, Playbook } from "../model/playbook.js";
import { FilePool } from "../resources/read-files.js";
import type { RunStamp } from "./journal/format.js";
import { newNodeRun, type NodeRun } from "./node.js";
import type { FetchedArtifact, ReadOptions, WriteOptions } from "./options.js";
import { rank } from "./plan/compare.js";

const MOST_NODES_SENT_TO = 48;

/** A run that may change its targets. */
export type WriteRun = Run<WriteOptions>;

/** One plan, apply or rollback: its options, its nodes, and what it has learnt that they share. */
export class Run<Options extends ReadOptions = ReadOptions> {
  readonly cluster: Cluster;
  readonly targets: readonly NodeRun[];
  /** The nodes that `--limit` left out. They are only read. */
  readonly outsiders: readonly NodeRun[];
  /** The newest applies that the journals held when the run began. */
  predecessors: readonly string[] = [];
  /** The fabrics on which no port worked when the run began. Known once something is to be disrupted. */
  deadFabrics?: readonly string[];
  /** The apply that a rollback undoes. */
  undoing?: RunStamp;
  readonly files = new FilePool();
  /** The files that were fetched from one node for others. */
  readonly relayed = new Map<string, Promise<FetchedArtifact>>();
  /** Runs work that sends files. Those that list all nodes would otherwise fill memory with the square of their number. */
  readonly sending = pLimit(MOST_NODES_SENT_TO);
  private readonly targetNodes: ReadonlySet<ClusterNode>;
  private peers = new Map<Playbook, readonly Peer<FactSet>[]>();

  constructor(
    private readonly playbooks: readonly Playbook[],
    readonly options: Options,
  ) {
    this.cluster = options.cluster;
    const peerFacts = playbooks.flatMap(({ peerFacts = {} }) => Object.values(peerFacts));
    const factsOf = (node: ClusterNode): Fact[] => [
      ...this.playbooksOf(node).flatMap(({ facts = {} }) => Object.values(facts)),
      ...peerFacts,
    ];
    this.targetNodes = new Set(options.targets);
    this.targets = options.targets.map((node) => newNodeRun(node, factsOf(node), options));
    const silently = { ...options, progress: { activity() {}, finished() {} } };
    this.outsiders = this.cluster.nodes
      .filter((node) => !this.targetNodes.has(node))
      .map((node) => newNodeRun(node, factsOf(node), silently));
  }

  /** The targets that have not dropped out. */
  get active(): NodeRun[] {
    return this.targets.filter(({ ending }) => ending === undefined);
  }

  /** Does the work on the active targets at once. One on which it throws drops out. */
  async onEach(
    work: (target: NodeRun) => Promise<void> | void,
    among: readonly NodeRun[] = this.targets,
  ): Promise<void> {
    await Promise.all(among.map((target) => target.attempt(() => work(target))));
  }

  /** The same on the nodes that `--limit` left out, which have no lasting connection. */
  async onOutsiders(work: (outsider: NodeRun) => Promise<void>): Promise<void> {
    await this.onEach((outsider) => outsider.whileConnected(() => work(outsider)), this.outsiders);
  }

  /** An outsider is planned only to say what it lacks, and its cards do not depend on other nodes. */
  playbooksOf(node: ClusterNode): Playbook[] {
    const first = this.targetNodes.has(node) ? "driver" : "manager";
    return this.playbooks.filter(
      ({ name, stage }) => !node.unmanaged.includes(name) && rank(stage) >= rank(first),
    );
  }

  peersFor(playbook: Playbook): readonly Peer<FactSet>[] {
    return this.peers.get(playbook) ?? [];
  }

  /** Shows the playbooks each node's latest facts. */
  refreshPeers(): void {
    const read = [...this.outsiders, ...this.targets].filter(({ wasRead }) => wasRead);
    const known = new Map(read.map(({ node, values }) => [node, values]));
    const active = new Set(this.active.map(({ node }) => node));
    const peersOf = ({ name, peerFacts }: Playbook): Peer<FactSet>[] =>
      this.cluster.nodes.map((node) => {
        const values = known.get(node);
        const target = active.has(node) && !node.unmanaged.includes(name);
        return { node, facts: values && pickFacts(peerFacts ?? {}, values), target };
      });
    this.peers = new Map(this.playbooks.map((playbook) => [playbook, peersOf(playbook)]));
  }

  /** Whether provision itself runs on that node. */
  isController(this: WriteRun, { node, system }: NodeRun): boolean {
    return node.ssh.transport === "local" || system.bootId === this.options.controllerBootId;
  }
}
