// Whose UCX and whose MPI packages a node gets. The playbooks `driver` and `mpi` each install their part of the answer.

import { byKey, rowsOf } from "../../src/facts/fields.js";
import { DRIVER_TESTS, type DriverStack, VENDOR_MPI } from "../../src/facts/driver-stack.js";
import { type ClusterNode, type MpiSettings, type Scope, mpiOf } from "../../src/model/cluster.js";
import type { Fact } from "../../src/model/fact.js";
import { takesVendorsBuild } from "../../src/mpi/installed.js";
import { STACKS } from "../../src/mpi/stacks.js";
import type { Platform } from "../../src/platform/platform.js";
import { FAMILIES, packagedBuilds, queryPackages } from "../../src/platform/platforms.js";
import { raw, sh } from "../../src/text/shell.js";
import { isAtLeast } from "../../src/text/versions.js";
import { isInstalled, type Release, releaseOf } from "../driver/release.js";

export interface MpiPackages {
  /** Versions of the packages of UCX, of the packaged stacks and of the verbs headers. */
  readonly installed: Readonly<Record<string, string>>;
  /** What an install would bring, of the packages that have a faulty version. */
  readonly candidates: Readonly<Record<string, string>>;
  readonly vendorMpi: boolean;
}

const UCX_AND_HEADERS = FAMILIES.flatMap(({ packages, ucxForMlx5, vendorDriver }) =>
  [
    packages.ucx,
    packages.ucxHeaders,
    ucxForMlx5?.name ?? [],
    vendorDriver.conflictingUcx ?? [],
    vendorDriver.headers,
  ].flat(),
);

export const mpiPackages: Fact<MpiPackages> = {
  name: "mpi-packages",
  probe(scope) {
    const stacks = mpiOf(scope);
    if (!stacks.some(usesNodesUcx) && !stacks.some(isBuilt)) return "";
    const builds = stacks.filter(isPackaged).flatMap(({ stack }) => packagedBuilds(stack));
    const names = new Set([...UCX_AND_HEADERS, ...builds.flatMap(({ packages }) => packages)]);
    const candidates = builds
      .flatMap(({ faultyVersion }) => faultyVersion ?? [])
      .map(
        ({ name, candidate }) =>
          sh`[[ $'\n'$versions == *$'\n'${name}' '* ]] || printf 'candidate\t%s\t%s\n' ${name} "$(${raw(candidate)})"`,
      );
    return sh`${raw(DRIVER_TESTS)}
local versions name version
set -- ${[...names]}
versions=$(${raw(queryPackages("versionsOf"))})
while read -r name version; do printf 'installed\t%s\t%s\n' "$name" "$version"; done <<<"$versions"
${raw(candidates.join("\n"))}
! has_vendor_mpi || echo vendor-mpi`;
  },
  parse(output) {
    const of = rowsOf(output);
    const versions = (tag: string): Record<string, string> => byKey(of(tag).filter(([, version]) => version));
    return {
      installed: versions("installed"),
      candidates: versions("candidate"),
      vendorMpi: of("vendor-mpi").length > 0,
    };
  },
};

export interface SupplyContext extends Scope {
  readonly platform: Platform;
  readonly facts: { readonly driverStack: DriverStack; readonly mpiPackages: MpiPackages };
}

export type Supplier = "distribution" | "vendor";

export function isPackaged({ prefix }: MpiSettings): boolean {
  return prefix === undefined;
}

export function isBuilt({ origin }: MpiSettings): boolean {
  return origin?.method === "source";
}

export function usesNodesUcx(settings: MpiSettings): boolean {
  return isPackaged(settings) || STACKS[settings.stack].needsUcx?.(settings) === true;
}

/** The vendor's driver that we install on the node, and can take more packages from. */
export function managedRelease({ driver, unmanaged }: ClusterNode): Release | undefined {
  return unmanaged.includes("driver") ? undefined : releaseOf(driver);
}

/** The vendor's driver that the node has or is about to get. Absent for the distribution's. */
export function vendorDriverOf(
  { driver, unmanaged }: ClusterNode,
  present: string | undefined,
): string | undefined {
  if (driver?.stack === undefined || (unmanaged.includes("driver") && present === undefined)) return present;
  if (driver.stack === "inbox") return unmanaged.includes("driver") ? present : undefined;
  return `${driver.stack} ${driver.version}`;
}

export function hasVendorDriver({ node, facts }: SupplyContext): boolean {
  return vendorDriverOf(node, facts.driverStack.vendor) !== undefined;
}

export function hasAll({ facts }: SupplyContext, names: readonly string[]): boolean {
  return names.every((name) => name in facts.mpiPackages.installed);
}

/** Whether the driver brings this package of the vendor's, whatever MPI needs. */
function comesAnyway({ node }: SupplyContext, name: "ucx" | typeof VENDOR_MPI.package): boolean {
  const release = managedRelease(node);
  return release?.stack === "doca-ofed" || release?.packages?.includes(name) === true;
}

/** For a family in which the two builds of UCX conflict: whether the vendor's is there, or is bound to come. */
function vendorsUcxWins(context: SupplyContext): boolean {
  return (
    hasAll(context, context.platform.vendorDriver.ucx) ||
    comesAnyway(context, "ucx") ||
    comesAnyway(context, VENDOR_MPI.package)
  );
}

/** Of the UCX that a stack with a prefix runs on. The vendor's, unless it would push the distribution's out. */
export function ucxSupplier(context: SupplyContext): Supplier {
  const { platform } = context;
  const { conflictingUcx } = platform.vendorDriver;
  if (!hasVendorDriver(context)) return "distribution";
  if (conflictingUcx === undefined || vendorsUcxWins(context)) return "vendor";
  const isTaken = mpiOf(context).some(
    (settings) => isPackaged(settings) && mpiSupplier(context, settings) === "distribution",
  );
  return isTaken || hasAll(context, [conflictingUcx]) ? "distribution" : "vendor";
}

/** Of a stack without a prefix. Absent if the distribution's does not fit the driver, and the vendor's is not to be had. */
export function mpiSupplier(context: SupplyContext, { stack }: MpiSettings): Supplier | undefined {
  const { node, facts, platform } = context;
  if (!hasVendorDriver(context)) return "distribution";
  if (facts.mpiPackages.vendorMpi && takesVendorsBuild(node, stack)) return "vendor";
  const release = managedRelease(node);
  const driverStays = release === undefined || isInstalled(release, facts.driverStack);
  const own = platform.mpiBuilds[stack]?.packages.filter(
    (name) => !platform.packages.mpiBasics.includes(name),
  );
  const inPlace = driverStays && own !== undefined && hasAll(context, own);
  if (inPlace || (platform.vendorDriver.fitsPackagedMpi && !vendorsUcxWins(context))) return "distribution";
  return release && stack === VENDOR_MPI.stack ? "vendor" : undefined;
}

/** The package of the mlx5 transports, if the UCX that is installed has them apart and the node lacks it. */
export function missingMlx5Transports(context: SupplyContext): string | undefined {
  const split = context.platform.ucxForMlx5;
  const { ucx } = context.facts.mpiPackages.installed;
  return split && ucx && isAtLeast(ucx, split.since) && !hasAll(context, [split.name])
    ? split.name
    : undefined;
}
