/**
 * What the packages of catalog.ts hold, by name: `{ files, installed, removed }`, of which the last two are scripts.
 * Kernel modules are text files for the stand-ins in bin/, and programs are only there to be found.
 */

import { machine, release } from "node:os";
import { RELEASES } from "./catalog.js";

export const KERNEL = release();

/** Who signs the prebuilt modules. `sig_key` is the serial number of the certificate, which /proc/keys does not show. */
export const VENDOR_SIGNER = "Mellanox Technologies signing key";
const SIGNATURE = ["sig_id: PKCS#7", `signer: ${VENDOR_SIGNER}`, "sig_key: BA:B0:F5:CD:23:24:A0:ED"];

const PROGRAM = "#!/bin/sh\n";
const MULTIARCH = `/usr/lib/${machine()}-linux-gnu`;

function modulesIn(folder, modules, version, more = []) {
  return Object.fromEntries(
    Object.entries(modules).map(([name, lines]) => [
      `${folder}/${name}.ko`,
      [...lines, ...more, `srcversion: ${name}-${version}`, ""].join("\n"),
    ]),
  );
}

const onCore = (...names) => Object.fromEntries(names.map((name) => [name, ["depends: ib_core"]]));
const NFS = onCore("rpcrdma");
const NVME = onCore("nvme_rdma", "nvmet_rdma");

/** A vendor's build has a version, and rests on mlx_compat. From 5.1 on it has no mlx4. */
function coreModules(version = undefined) {
  const own = version ? [`version: ${version}`, "depends: mlx_compat"] : [];
  const hasMlx4 = version === undefined || version.startsWith("4.");
  return {
    ib_core: [`depends: ${version ? "mlx_compat" : ""}`, "default: send_queue_size=128"],
    ...(hasMlx4 && { mlx4_core: own, mlx4_ib: ["depends: mlx4_core ib_core"] }),
    mlx5_core: own,
    mlx5_ib: ["depends: mlx5_core ib_core"],
    ...onCore("ib_uverbs", "ib_umad", "rdma_ucm"),
    ...(version && { mlx_compat: [] }),
  };
}

export function inboxModules(folder) {
  return modulesIn(folder, { ...coreModules(), ...NFS, ...NVME }, "inbox");
}

/** With the component for UCX and the daemon of release 4. */
function openMpi(programs, libraries, suffix = "") {
  return Object.fromEntries([
    ...[`mpirun${suffix}`, `mpicc${suffix}`, "orted"].map((name) => [`${programs}/${name}`, PROGRAM]),
    [`${libraries}/openmpi/mca_pml_ucx.so`, ""],
  ]);
}

export function distributionContents(format) {
  if (format === "rpm") {
    const prefix = "/usr/lib64/openmpi";
    return {
      "kernel-devel": { files: { [`/usr/src/kernels/${KERNEL}/Makefile`]: "" } },
      openmpi: { files: openMpi(`${prefix}/bin`, `${prefix}/lib`) },
      "openmpi-devel": {
        files: {
          [`${prefix}/lib/pkgconfig/ompi.pc`]: "Version: 4.1.1\n",
          [`/usr/include/openmpi-${machine()}/mpi.h`]: "",
        },
      },
    };
  }
  return {
    [`linux-headers-${KERNEL}`]: { files: { [`/usr/lib/modules/${KERNEL}/build/Makefile`]: "" } },
    "ucx-utils": { files: { "/usr/bin/ucx_info": PROGRAM } },
    "libucx-dev": { files: { "/usr/include/ucp/api/ucp.h": "" } },
    "openmpi-bin": { files: openMpi("/usr/bin", `${MULTIARCH}/openmpi/lib`, ".openmpi") },
    "libopenmpi-dev": { files: { [`${MULTIARCH}/openmpi/lib/pkgconfig/ompi.pc`]: "Version: 4.1.4\n" } },
    mpich: { files: { "/usr/bin/mpiexec.hydra": PROGRAM } },
    "libmpich-dev": { files: { [`${MULTIARCH}/pkgconfig/mpich.pc`]: "Version: 4.0.2\n" } },
  };
}

/** Like the vendor's own scripts, those of the storage packages pass over a failed build. */
function dkmsPackage(name, modules, ofed, afterFailure = "exit") {
  return {
    files: modulesIn(`/usr/src/dkms/${name}`, modules, ofed),
    installed: `[ ! -e /lib/modules/${KERNEL}/build ] || /usr/local/sbin/dkms autoinstall -k ${KERNEL} || ${afterFailure}`,
    removed: Object.keys(modules)
      .map((module) => `rm -f /lib/modules/*/updates/dkms/${module}.ko`)
      .join("\n"),
  };
}

function kernelModules(format, ofed, kernel) {
  if (format === "deb") {
    return {
      "mlnx-ofed-kernel-dkms": dkmsPackage("mlnx-ofed-kernel", coreModules(ofed), ofed),
      "mlnx-nfsrdma-dkms": dkmsPackage("mlnx-nfsrdma", NFS, ofed, "true"),
      "mlnx-nvme-dkms": dkmsPackage("mlnx-nvme", NVME, ofed, "true"),
    };
  }
  const prebuilt = (name, modules) => ({
    files: modulesIn(`/usr/lib/modules/${kernel}/extra/${name}`, modules, ofed, SIGNATURE),
  });
  // The driver has empty modules in the place of those for storage.
  const dummies = Object.keys({ ...NFS, ...NVME }).map((name) => [
    name,
    [`description: ${name} dummy kernel module`],
  ]);
  return {
    "kmod-mlnx-ofa_kernel": prebuilt("mlnx-ofa_kernel", {
      ...coreModules(ofed),
      ...Object.fromEntries(dummies),
    }),
    "kmod-mlnx-nfsrdma": prebuilt("mlnx-nfsrdma", NFS),
    "kmod-mlnx-nvme": prebuilt("mlnx-nvme", NVME),
  };
}

/** `kernel` is the one that prebuilt modules fit. */
export function vendorContents(format, version, kernel = KERNEL) {
  const { ofed, openmpi } = RELEASES[version];
  const prefix = `/usr/mpi/gcc/openmpi-${openmpi.split("-")[0]}`;
  return {
    ...kernelModules(format, ofed, kernel),
    "ofed-scripts": { files: { "/usr/bin/ofed_info": `${PROGRAM}echo OFED-internal-${ofed}:\n` } },
    "mlnx-fw-updater": { installed: "touch /etc/stand-in/flashed" },
    openmpi: { files: openMpi(`${prefix}/bin`, `${prefix}/${format === "deb" ? "lib" : "lib64"}`) },
    ...(format === "deb" && {
      ucx: { files: { "/usr/bin/ucx_info": PROGRAM, "/usr/include/ucp/api/ucp.h": "" } },
    }),
  };
}

export function filled(packages, contents) {
  return packages.map((one) => {
    const { alsoDepends = [], ...content } = contents[one.name] ?? {};
    return { ...one, ...content, depends: [...one.depends, ...alsoDepends] };
  });
}
