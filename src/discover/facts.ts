import { cards } from "../facts/cards.js";
import { rows, rowsOf } from "../facts/fields.js";
import { linkUse, network } from "../facts/network.js";
import { rdma } from "../facts/rdma.js";
import { fullGuid, subnetManagers } from "../facts/subnet-managers.js";
import { system } from "../facts/system.js";
import { parseInventory } from "../inventory/load.js";
import type { Scope } from "../model/cluster.js";
import type { Fact, Facts } from "../model/fact.js";
import { installedMpi } from "../mpi/installed.js";
import { MPI_STACKS } from "../mpi/stacks.js";
import { packagedBuilds, queryPackages } from "../platform/platforms.js";
import { slurmOnNode } from "../slurm/on-node.js";
import { raw, sh, shellScript } from "../text/shell.js";
import type { mpiPrefixes } from "./mpi-prefixes.js";

/** The GUID of the master subnet manager that each active port hears, by "device:port". Needs `sminfo`. */
export const masters: Fact<Readonly<Record<string, string | undefined>>> = {
  name: "masters",
  probe: () => shellScript("src/discover/masters.sh"),
  parse: (output) =>
    Object.fromEntries(
      rows(output).map(([port = "", answer = ""]) => [
        port,
        fullGuid(/sm guid (\w+)/.exec(answer)?.[1] ?? ""),
      ]),
    ),
};

/** The devices through which a node manages its NVLink switches. NVIDIA marks them in the card's product data. */
export const nvlinkDevices: Fact<readonly string[]> = {
  name: "nvlink-devices",
  probe: () => "timeout 10 grep -las SW_MNG /sys/class/infiniband/*/device/vpd /dev/null",
  parse: (output) => output.match(/(?<=infiniband\/)[^/]+/g) ?? [],
};

export interface VendorDriver {
  /** What `ofed_info -s` says. */
  readonly release?: string;
  readonly docaVersion?: string;
}

export const vendorDriver: Fact<VendorDriver> = {
  name: "vendor-driver",
  probe: () => sh`type -P ofed_info >/dev/null || return
printf 'release\t%s\n' "$(ofed_info -s)"
${raw(queryPackages("listVersions"))} | sed -n 's/^doca-ofed /doca\t/p'`,
  parse(output) {
    const of = rowsOf(output);
    return {
      release: of("release")[0]?.[0]?.replace(/:\s*$/, ""),
      docaVersion: of("doca")[0]?.[0]?.split("-")[0] || undefined,
    };
  },
};

export interface Accounts {
  /** Ordinary accounts that have an ssh key of their own, as a user who launches jobs does. */
  readonly withKey: readonly string[];
  /** The job users of an earlier apply. */
  readonly applied: readonly string[];
  /** An earlier apply left its journal. */
  readonly managed: boolean;
}

export const accounts: Fact<Accounts> = {
  name: "accounts",
  probe: () => shellScript("src/discover/accounts.sh"),
  parse(output) {
    const of = rowsOf(output);
    return {
      withKey: [...new Set(of("key").flat())],
      applied: of("applied").flat(),
      managed: of("managed").length > 0,
    };
  },
};

export type NameTable = Readonly<Record<string, readonly string[] | undefined>>;

/** The host names that a node knows for these addresses. */
export function namesOf(addresses: readonly string[]): Fact<NameTable> {
  return {
    name: "address-names",
    probe: () =>
      addresses.length === 0
        ? ""
        : sh`RES_OPTIONS='timeout:1 attempts:1' timeout 20 stdbuf -oL getent hosts ${addresses}`,
    parse: (output) =>
      Object.fromEntries(
        output
          .split("\n")
          .map((line) => line.trim().split(/\s+/))
          .map(([address = "", ...names]) => [address, names]),
      ),
  };
}

/** In the order of `installedMpi`'s answers. */
export const PACKAGED_STACKS = MPI_STACKS.filter((stack) => packagedBuilds(stack).length > 0);

export const discoveryFacts = {
  system,
  rdma,
  cards,
  network,
  linkUse,
  subnetManagers,
  masters,
  nvlinkDevices,
  slurmOnNode,
  vendorDriver,
  installedMpi,
  accounts,
};

/** A node that answered. */
export interface DiscoveredNode {
  readonly name: string;
  readonly facts: Facts<typeof discoveryFacts & { mpiPrefixes: ReturnType<typeof mpiPrefixes> }>;
  /** The node's end of our connection. */
  readonly sshAddress?: string;
}

/** Probes skip what the inventory has no use for. This one has a use for all that discovery reads. */
export function discoveryScope(): Scope {
  const inventory = {
    version: 1,
    name: "any",
    fabrics: { ib: { type: "infiniband", subnet: "192.0.2.0/24", opensm: "external" } },
    mpi: PACKAGED_STACKS.map((stack) => ({ stack })),
    nodes: { any: { hcas: [{ fabric: "ib", address: "192.0.2.1" }] } },
  };
  const result = parseInventory(JSON.stringify(inventory), { directory: "/", home: "/" });
  const node = result.ok ? result.cluster.nodes[0] : undefined;
  if (!result.ok || !node) throw new Error("the inventory that discovery probes with is not valid");
  return { cluster: result.cluster, node };
}
