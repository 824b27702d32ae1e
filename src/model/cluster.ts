/** An inventory with its ranges, groups and defaults resolved. Plain data but for its secrets: `validate --json` prints it. */
export interface Cluster {
  readonly name: string;
  /** Who runs MPI jobs. The acceptance tests run as the first. */
  readonly users: readonly string[];
  /** Unix groups whose members get the job users' limits. */
  readonly userGroups?: readonly string[];
  readonly fabrics: readonly Fabric[];
  /** The first is the default module. */
  readonly mpi: readonly MpiSettings[];
  readonly slurm?: SlurmSettings;
  readonly groups: readonly Group[];
  readonly nodes: readonly ClusterNode[];
  /** The site's own. Absent when it has none. */
  readonly playbooks?: readonly SitePlaybook[];
}

/** One node, in its cluster. */
export interface Scope {
  readonly cluster: Cluster;
  readonly node: ClusterNode;
}

export interface SitePlaybook {
  readonly name: string;
  /** Absolute. */
  readonly path: string;
  readonly nodes: readonly string[];
}

/** Journals hold it. No playbook of a later release can have a name with a slash. */
export function siteName({ name }: Pick<SitePlaybook, "name">): string {
  return `site/${name}`;
}

export interface Group {
  readonly name: string;
  readonly nodes: readonly string[];
}

export interface ClusterNode {
  readonly name: string;
  /** Management address. When given, it gets a host entry under the node's name and passes the firewall. */
  readonly address?: string;
  /** On a cluster that we did not set up: the name that verify found the job user's ssh to work with. */
  readonly knownAs?: string;
  readonly ssh: SshSettings;
  /** MPI ranks. Absent means one for each physical core, and 0 keeps the node out of the hostfiles. */
  readonly slots?: number;
  readonly hcas: readonly Hca[];
  readonly driver?: DriverSettings;
  readonly firmware?: FirmwareSettings;
  /** In place of the cluster's. */
  readonly mpi?: readonly MpiSettings[];
  /** Playbooks whose subject belongs to someone else on this node. */
  readonly unmanaged: readonly string[];
  /** For the site's own playbooks. */
  readonly vars?: Readonly<Record<string, string | boolean>>;
}

/** What is absent comes from the user's ssh configuration. Paths are absolute. */
export interface SshSettings {
  readonly host: string;
  readonly user?: string;
  readonly port?: number;
  readonly key?: string;
  readonly jump?: string;
  /** Read in place of ~/.ssh/config. */
  readonly config?: string;
  /** No inventory has "image", whose `host` is a folder on this machine. */
  readonly transport: "builtin" | "system" | "local" | "image";
}

/** One port of an adapter, on one fabric. */
export interface Hca {
  readonly fabric: string;
  /** IPv4, without a prefix length. An InfiniBand port may go without IPoIB. */
  readonly address?: string;
  /** Host name of `address`. */
  readonly name: string;
  /** `device`, `pci`, `port`, `guid` and `netdev` pick the port; none is needed when only one fits. */
  readonly device?: string;
  /** With its domain and in lower case, as in "0000:3b:00.0". */
  readonly pci?: string;
  readonly port?: number;
  /** Port GUID, as 0x and 16 lower-case digits. */
  readonly guid?: string;
  readonly netdev?: string;
  /** Both win over the fabric's. */
  readonly rate?: LinkRate;
  readonly expect?: Expectation;
  /** Its fabric carries no MPI, as a storage network does not. */
  readonly withoutMpi?: true;
  readonly partitions: readonly PartitionAddress[];
  /** For its card. They win over all others. */
  readonly firmwareSettings?: CardSettings;
}

/** An IPoIB child interface. */
export interface PartitionAddress {
  readonly partition: string;
  readonly address: string;
  readonly name: string;
}

export function fabricOf(cluster: Cluster, hca: Hca): Fabric {
  const fabric = cluster.fabrics.find(({ name }) => name === hca.fabric);
  if (!fabric) throw new Error(`fabric ${hca.fabric} is missing from a resolved inventory`);
  return fabric;
}

/** The fabric of each of the node's HCAs. */
export function fabricsOf({ cluster, node }: Scope): Fabric[] {
  return node.hcas.map((hca) => fabricOf(cluster, hca));
}

/** The node's MPI stacks. The first is its default module. */
export function mpiOf({ cluster, node }: Scope): readonly MpiSettings[] {
  return node.mpi ?? cluster.mpi;
}

export function carriesMpi({ hca }: { readonly hca: Hca }): boolean {
  return !hca.withoutMpi;
}

export function isOnFabric({ hcas }: ClusterNode, name: string): boolean {
  return hcas.some(({ fabric }) => fabric === name);
}

/** Every name that we give the node, with its address. */
export function hostEntries(node: ClusterNode): { readonly name: string; readonly address: string }[] {
  return [node, ...node.hcas.flatMap((hca) => [hca, ...hca.partitions])].flatMap(({ name, address }) =>
    address === undefined ? [] : [{ name, address }],
  );
}

/** The HCA whose address launchers use to reach the node. */
export function launchHca(node: ClusterNode): Hca | undefined {
  return node.hcas.find((hca) => hca.address !== undefined && carriesMpi({ hca }));
}

/** What hostfiles call the node. */
export function launchName(node: ClusterNode): string {
  return node.knownAs ?? launchHca(node)?.name ?? node.name;
}

export interface SlurmSettings {
  readonly account?: string;
  readonly partition?: string;
  readonly reservation?: string;
  /** More options for verify's `salloc`. */
  readonly options?: readonly string[];
  /** The folder of Slurm's programs, where it is not in root's PATH. */
  readonly programs?: string;
  /** How long a disruptive change waits for a node's jobs. */
  readonly drainSeconds: number;
  /** How long verify waits for its allocation. */
  readonly queueSeconds: number;
  /** No inventory names Slurm. Verify then takes the nodes that are idle, and waits for no others. */
  readonly isNoticed?: true;
}

export const LINK_RATES = [
  "SDR",
  "DDR",
  "QDR",
  "FDR10",
  "FDR",
  "EDR",
  "HDR100",
  "HDR",
  "NDR200",
  "NDR",
  "XDR",
] as const;

export interface Fabric {
  readonly name: string;
  readonly type: "infiniband" | "roce" | "soft-roce";
  /** IPv4 in CIDR form. */
  readonly subnet?: string;
  /** `subnet` spans smaller ones with routers between them. The site sets the addresses and the routes. */
  readonly routed?: true;
  readonly rate?: LinkRate;
  /** The least that a link between switches may have. */
  readonly switchRate?: LinkRate;
  /** Of the network interface. Absent keeps what is there. */
  readonly mtu?: number;
  /** IPoIB mode. Absent keeps what is there. */
  readonly mode?: "datagram" | "connected";
  /** Absent keeps whichever managers are there. */
  readonly opensm?: OpensmSettings | "external";
  readonly partitions: readonly Partition[];
  /** How long a node's boot waits for its ports on this fabric. Absent for not at all. */
  readonly bootWaitSeconds?: number;
  /** Lossless RoCE. Absent keeps what is there. */
  readonly qos?: RoceQos;
  /** For the cards of its HCAs. They win over those of a node's `firmware`. */
  readonly firmwareSettings?: CardSettings;
  /** Overrides the thresholds that follow from link rate and PCIe. */
  readonly expect?: Expectation & { readonly bisectionGbps?: number };
}

/** An InfiniBand generation, or Gb/s. */
export type LinkRate = (typeof LINK_RATES)[number] | number;

export interface Expectation {
  readonly bandwidthGbps?: number;
  readonly latencyUs?: number;
}

export function expectationOf({ hca, fabric }: { readonly hca: Hca; readonly fabric: Fabric }): Expectation {
  return { ...fabric.expect, ...hca.expect };
}

export function linkLayerOf({ type }: Fabric): "InfiniBand" | "Ethernet" {
  return type === "infiniband" ? "InfiniBand" : "Ethernet";
}

export interface OpensmSettings {
  /** The master, then the standbys. */
  readonly nodes: readonly string[];
  readonly routing?: string;
  /** As 0x and 16 lower-case digits. Distinct for each fabric. */
  readonly subnetPrefix: string;
  /** More lines of opensm.conf, without the secret ones. */
  readonly options?: Readonly<Record<string, string>>;
  /** The secret ones, such as `m_key`, each as 0x and 16 lower-case digits. */
  readonly keys?: Readonly<Record<string, Secret>>;
  /** The text of a file, by the option that names it. */
  readonly files?: Readonly<Record<string, string>>;
}

/** The options of opensm that are secret, as a pattern that bash and JavaScript read alike. */
export const OPENSM_KEY = "_(key|seed)$";

/** Text that no JSON, log or message shows by accident. */
export class Secret {
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  reveal(): string {
    return this.#text;
  }

  toJSON(): string {
    return "(secret)";
  }
}

export interface Partition {
  readonly name: string;
  /** 15 bits, without the membership bit. */
  readonly pkey: number;
  /** Node names. */
  readonly full: readonly string[];
  readonly limited: readonly string[];
  /** With a subnet, the partition carries IPoIB. */
  readonly subnet?: string;
  /** InfiniBand MTU of the partition's broadcast group. */
  readonly mtu?: 256 | 512 | 1024 | 2048 | 4096;
}

export interface RoceQos {
  /** The priority, 0 to 7, that carries RoCE. */
  readonly priority: number;
  readonly dscp: number;
  readonly pfc: boolean;
  readonly ecn: boolean;
}

const ECN_CAPABLE = 0b10;

/** The TOS byte that puts a packet in the lossless queue. */
export function trafficClass({ dscp, ecn }: RoceQos): number {
  return (dscp << 2) | (ecn ? ECN_CAPABLE : 0);
}

/** A file on the controller, or a download. A download always has its checksum. */
export interface Artifact {
  /** An absolute path, or an http or https URL. */
  readonly source: string;
  readonly sha256?: string;
}

export interface DriverSettings {
  /** Absent keeps the stack that is there; a node with none gets `inbox`. */
  readonly stack?: "inbox" | "mlnx-ofed" | "doca-ofed";
  readonly version?: string;
  /** Install from this archive or image in place of a repository. */
  readonly bundle?: Artifact;
  /** A mirror of the vendor's repository, and the key that signs it. */
  readonly repository?: { readonly url: string; readonly key?: Artifact };
  /** More of the vendor's packages. */
  readonly packages?: readonly string[];
  /** Packages and kernel modules that a driver change may remove or break. */
  readonly allowRemoving: readonly string[];
  /** Kernel module, then parameter, then value. */
  readonly options: Readonly<Record<string, Readonly<Record<string, string>>>>;
}

/** mstconfig keys and their values. */
export type CardSettings = Readonly<Record<string, string>>;

export interface FirmwareSettings {
  readonly images: readonly FirmwareImage[];
  readonly allowDowngrade: boolean;
  /** For every card that the node's HCAs name. */
  readonly settings: CardSettings;
  /** For those of one model. They win over `settings`. */
  readonly settingsByPsid?: Readonly<Record<string, CardSettings>>;
}

export interface FirmwareImage extends Artifact {
  readonly psid: string;
  readonly version: string;
  readonly sha256: string;
}

/** Its keys are the stacks' names. src/mpi/stacks.ts fills it from its list, which the model cannot import. */
// eslint-disable-next-line @typescript-eslint/no-empty-object-type
export interface KnownMpiStacks {}

export type MpiStackName = keyof KnownMpiStacks;

/** With no `prefix`, the stack comes from the distribution. With a `prefix` and no `origin`, it is adopted. */
export interface MpiSettings {
  readonly stack: MpiStackName;
  /** Only the distribution's packages go without. */
  readonly version?: string;
  readonly prefix?: string;
  readonly origin?: MpiOrigin;
  /** More packages that it needs. */
  readonly packages?: readonly string[];
  /** Set up uDAPL even for a release that does not need it. */
  readonly dapl?: boolean;
  /** Variables that the module sets. They override ours. */
  readonly env: Readonly<Record<string, string>>;
}

/** The file that we fill a prefix from. */
export interface MpiOrigin extends Artifact {
  readonly method: "archive" | "installer" | "source";
  readonly sha256: string;
  /** For `source`: arguments that follow ours. */
  readonly configure: readonly string[];
}
