// Which of the vendor's packages a node needs beside the metapackage.

import { VENDOR_MPI } from "../../src/facts/driver-stack.js";
import { type Fabric, fabricsOf, mpiOf } from "../../src/model/cluster.js";
import {
  isBuilt,
  isPackaged,
  missingMlx5Transports,
  mpiSupplier,
  ucxSupplier,
  usesNodesUcx,
} from "../mpi/suppliers.js";
import type { DriverContext } from "./facts.js";
import { isInstalled, type Release } from "./release.js";
import { RDMA_STORAGE, type RdmaStorage } from "./storage.js";

/** Installing it flashes every card. */
export const FIRMWARE_UPDATER = "mlnx-fw-updater";

export interface VendorPackage {
  /** The first that the release has is installed. */
  readonly names: readonly string[];
  /** What to do if the release has none of them. Absent for a package that a node can do without. */
  readonly advice?: string;
}

const CHECK_SOURCE = "Check that the bundle or the mirror is whole, or choose another version.";

const needed = (names: readonly string[], advice = CHECK_SOURCE): VendorPackage[] =>
  names.map((name) => ({ names: [name], advice }));
const ifOffered = (names: readonly string[]): VendorPackage[] => names.map((name) => ({ names: [name] }));

export function wantedPackages(context: DriverContext, release: Release): VendorPackage[] {
  const { platform } = context;
  const { tools, headers, ucx } = platform.vendorDriver;
  return [
    ...tools.map((names) => ({ names, advice: CHECK_SOURCE })),
    ...needed(["ofed-scripts", "infiniband-diags", "perftest"]),
    // The second has ibdiagnet.
    ...ifOffered(["rdma-core", "ibutils2"]),
    ...needed(managedFabrics(context).length > 0 ? ["opensm"] : []),
    ...needed(mpiOf(context).some(isBuilt) ? headers : []),
    ...(wantsUcx(context) ? [...needed(ucx), ...ifOffered([platform.ucxForMlx5?.name ?? []].flat())] : []),
    ...needed(wantsMpi(context) ? [VENDOR_MPI.package] : [], "Give the MPI stack a source or an archive."),
    ...storageToKeep(context, release).map((storage) => storagePackage(context, release, storage)),
    ...needed(release.packages ?? [], "Correct driver.packages."),
  ];
}

/** What a driver that is installed lacks, however it came there. */
export function missingPackages(context: DriverContext, release: Release): VendorPackage[] {
  const { driverStack, mpiPackages } = context.facts;
  const has = (name: string): boolean => {
    if (name === "opensm" && hasDistributionsOpensm(context)) return false;
    if (name === VENDOR_MPI.package && wantsMpi(context)) return mpiPackages.vendorMpi;
    return name in driverStack.packages;
  };
  return [
    ...wantedPackages(context, release).filter(
      ({ names, advice }) => advice !== undefined && !names.some(has),
    ),
    ...needed([(wantsUcx(context) && missingMlx5Transports(context)) || []].flat()),
  ];
}

/** The fabrics on which we run a subnet manager on this node. */
export function managedFabrics(context: DriverContext): Fabric[] {
  const { name, unmanaged } = context.node;
  const isOurs = ({ opensm }: Fabric): boolean => typeof opensm === "object" && opensm.nodes.includes(name);
  return unmanaged.includes("opensm") ? [] : [...new Set(fabricsOf(context))].filter(isOurs);
}

/** The free opensm is still at release 3. */
export function hasDistributionsOpensm({ facts }: DriverContext): boolean {
  return /^3\.(?!.*MLNX)/i.test(facts.driverStack.packages.opensm ?? "");
}

export function wantsMpi(context: DriverContext): boolean {
  const { node } = context;
  return (
    !node.unmanaged.includes("mpi") &&
    mpiOf(context).some((settings) => isPackaged(settings) && mpiSupplier(context, settings) === "vendor")
  );
}

export function wantsUcx(context: DriverContext): boolean {
  const withPrefix = mpiOf(context).filter((settings) => !isPackaged(settings));
  return wantsMpi(context) || (withPrefix.some(usesNodesUcx) && ucxSupplier(context) === "vendor");
}

/** Storage that works with the driver that is installed has its modules from somewhere, and is left alone. */
export function storageToKeep({ facts }: DriverContext, release: Release): RdmaStorage[] {
  const { driverStack, rdmaStorage } = facts;
  const driverStays = isInstalled(release, driverStack) && !driverStack.unfinished;
  return RDMA_STORAGE.filter(({ name, rivals }) => {
    if (release.allowRemoving.includes(name)) return false;
    if (Object.keys(driverStack.packages).some((one) => rivals?.test(one))) return false;
    return rdmaStorage.active.includes(name) ? !driverStays : rdmaStorage.configured.includes(name);
  });
}

function storagePackage({ platform }: DriverContext, release: Release, storage: RdmaStorage): VendorPackage {
  const dkms = `${storage.package}-dkms`;
  const prebuilt = [`kmod-${storage.package}`, `${storage.package}-modules`, storage.package];
  return {
    names: platform.vendorDriver.usesDkms(release) ? [dkms, ...prebuilt] : [...prebuilt, dkms],
    advice: `The node uses ${storage.title}, which needs it. Choose a version that has it, or give that up by adding ${storage.name} to driver.allow_removing.`,
  };
}
