import { CORE_MODULES } from "../../src/facts/driver-modules.js";
import {
  anyOf,
  DRIVER_TESTS,
  SHARED_PACKAGES,
  UCX_PACKAGES,
  UNFINISHED_CHANGE,
  VENDOR_MPI,
  VENDOR_PACKAGES,
} from "../../src/facts/driver-stack.js";
import { mpiOf } from "../../src/model/cluster.js";
import type { ScriptStep, Step } from "../../src/model/resource.js";
import { INSTALL_SECONDS } from "../../src/resources/packages.js";
import { sh, shellScript } from "../../src/text/shell.js";
import { usesNodesUcx } from "../mpi/suppliers.js";
import { removablePackages } from "./affected-software.js";
import { type DriverContext, nextKernel } from "./facts.js";
import { moduleChecks } from "./module-checks.js";
import { type Release, STACKS, titleOf } from "./release.js";
import { SIGNING_ADVICE } from "./secure-boot.js";
import { CACHE, distributionLabels, sourceOf } from "./source.js";
import {
  FIRMWARE_UPDATER,
  storageToKeep,
  type VendorPackage,
  wantedPackages,
  wantsUcx,
} from "./vendor-packages.js";

export const USE_A_BUNDLE =
  "Give driver.bundle, from which they can be rebuilt, or boot a kernel that they fit.";

export function vendorSteps(context: DriverContext, release: Release): Step[] {
  const { facts, platform } = context;
  const { vendorDriver } = platform;
  const { metapackage } = STACKS[release.stack];
  const kernel = nextKernel(context);
  const noModules = `${titleOf(release)} has no modules for kernel ${kernel}.`;
  const [label = ""] = distributionLabels(context);
  const signedOnly = facts.moduleSigning.enforced;
  const rebuild = vendorDriver.canRebuild(release)
    ? vendorDriver.rebuild({ stack: release.stack, metapackage, label, signedOnly })
    : sh`fail ${noModules} ${USE_A_BUNDLE}`;
  return fromVendor(context, release, [
    `rebuild_modules() {\n${rebuild}\n}`,
    `refresh_initramfs() {\n${platform.refreshInitramfs([...CORE_MODULES, ...replacedForStorage(context, release)])}\n}`,
    moduleChecks(context, release),
    sh`add=(${metapackage})`,
    choosePackages(release, wantedPackages(context, release)),
    shellScript("playbooks/driver/install-vendor.sh", {
      kernel,
      headers: vendorDriver.kernelHeaders(kernel) ?? "",
      no_modules: noModules,
      signing_advice: SIGNING_ADVICE,
    }),
  ]);
}

export function inboxSteps(context: DriverContext): Step[] {
  const { platform } = context;
  const install = shellScript("playbooks/driver/install-inbox.sh", { tools: platform.packages.rdma });
  // The vendor's UCX would be in the way of the distribution's.
  const withUcx = mpiOf(context).some(usesNodesUcx);
  return [
    changeStep(context, withUcx, [install, platform.refreshInitramfs([...CORE_MODULES, "mlx_compat"])]),
  ];
}

/** Adds packages to a driver that is in order otherwise. */
export function addingSteps(
  context: DriverContext,
  release: Release,
  missing: readonly VendorPackage[],
): Step[] {
  const replaced = replacedForStorage(context, release);
  const refresh = replaced.length > 0 ? [context.platform.refreshInitramfs(replaced)] : [];
  return fromVendor(context, release, [choosePackages(release, missing), "transact", ...refresh]);
}

function replacedForStorage(context: DriverContext, release: Release): string[] {
  return storageToKeep(context, release).flatMap(({ replaces }) => replaces);
}

/** The vendor's UCX, where an MPI stack has none of its own. It is left out otherwise, as it clashes with Debian's. */
function choosePackages(release: Release, wanted: readonly VendorPackage[]): string {
  const lines = wanted.map(({ names, advice }) =>
    advice === undefined
      ? sh`add_if_offered ${names}`
      : sh`add_or_fail ${`${titleOf(release)} has no package ${names[0]}. ${advice}`} ${names}`,
  );
  return lines.join("\n");
}

function fromVendor(context: DriverContext, release: Release, scripts: readonly string[]): Step[] {
  const { uploads, script: addSource } = sourceOf(context, release);
  const checkOffer = sh`read_offers
expect_offer ${STACKS[release.stack].metapackage} ${release.version} ${titleOf(release)}`;
  return [...uploads, changeStep(context, wantsUcx(context), [addSource, checkOffer, ...scripts])];
}

function changeStep(context: DriverContext, withUcx: boolean, scripts: readonly string[]): ScriptStep {
  const { manager } = context.platform;
  const work = `${CACHE}/work`;
  const start = shellScript("playbooks/driver/change.sh", {
    cache: CACHE,
    work,
    unfinished_mark: UNFINISHED_CHANGE,
    manager: manager.name,
    index: manager.repositoryIndex,
    vendors: anyOf(VENDOR_PACKAGES),
    stack: anyOf([...VENDOR_PACKAGES, ...SHARED_PACKAGES, ...(withUcx ? UCX_PACKAGES : [])]),
    removable: anyOf(removablePackages(context)),
    with_vendor_mpi: anyOf([VENDOR_MPI.package, ...UCX_PACKAGES]),
    banned: FIRMWARE_UPDATER,
  });
  const script = [DRIVER_TESTS, manager.transactions(work), start, ...scripts].join("\n");
  // A rebuild of the modules comes on top of the install.
  return { script, seconds: 2 * INSTALL_SECONDS, detached: true };
}
