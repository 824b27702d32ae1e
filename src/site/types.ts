/** A node as the inventory has it. */
export interface Node {
  readonly name: string;
  readonly groups: readonly string[];
  /** The inventory's `vars`: those of the node over those of its groups, and those over the cluster's. A number is text, as typed. */
  readonly vars: Readonly<Record<string, string | boolean>>;
  /** One for each HCA. */
  readonly addresses: readonly {
    readonly fabric: string;
    readonly address?: string;
    readonly name: string;
  }[];
}

/** An HCA of the inventory, as found on the node. */
export interface Port {
  readonly fabric: string;
  /** Its present name, which a reboot may change. */
  readonly device: string;
  readonly port: number;
  readonly netdev?: string;
}

export interface Context<Probe extends string = never> {
  readonly cluster: {
    readonly name: string;
    readonly users: readonly string[];
    readonly nodes: readonly Node[];
  };
  /** The node that is being planned. */
  readonly node: Node;
  readonly system: {
    /** `ID` and `VERSION_ID` of os-release, such as "rocky" and "9.4". */
    readonly distribution: string;
    readonly release: string;
    readonly architecture: string;
    readonly kernel: string;
  };
  /** Empty until the driver is loaded. The node is planned again after that. */
  readonly ports: readonly Port[];
  /** What each of the playbook's probes printed, without the white space around it. */
  readonly probes: Readonly<Record<Probe, string>>;
}

declare const opaque: unique symbol;

/** One thing that should hold on a node. Its content is not part of the API. */
export interface Resource {
  readonly [opaque]: "resource";
}

/** What a playbook's file exports as its default. Its content is not part of the API. */
export interface Playbook {
  readonly [opaque]: "playbook";
}
