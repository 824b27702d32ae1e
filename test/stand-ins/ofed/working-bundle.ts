/** Bundles with the vendor's layout and relations, whose packages work in the InfiniBand lab: they hold Debian's programs and the lab's module. */

import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { $ } from "zx";
import { currentArtifacts, resultOf } from "../../../src/lab/artifacts.js";
import { packagePath } from "../../../src/text/package-path.js";
import { sh } from "../../../src/text/shell.js";
import { RELEASES } from "./catalog.js";
import { makeDownloads } from "./downloads.js";

const SAME_NAME =
  `rdma-core libibverbs1 ibverbs-providers ibverbs-utils libibverbs-dev librdmacm1 rdmacm-utils
  libibumad3 opensm perftest`.split(/\s+/);

/** The Debian packages whose files go into each of the vendor's. */
const REPACKED = {
  ...Object.fromEntries(SAME_NAME.map((name) => [name, [name]])),
  "infiniband-diags": ["infiniband-diags", "libibmad5", "libibnetdisc5"],
  libopensm: ["libopensm9", "libosmcomp5", "libosmvendor5"],
  ucx: ["libucx0", "ucx-utils", "libucx-dev"],
  openmpi: ["libopenmpi3", "openmpi-bin", "openmpi-common", "libopenmpi-dev"],
};

const RDMA_FILES = "/usr/src/mlnx-ofed-kernel";
const MULTIARCH = "/usr/lib/x86_64-linux-gnu";

/** What DKMS would do after its build, which takes too long under emulation. */
const INSTALL_MODULES = `modules=/lib/modules/$(uname -r)
mkdir -p $modules/updates/dkms
cp ${RDMA_FILES}/soft_ib.ko $modules/kernel/drivers/infiniband/core/ib_core.ko $modules/updates/dkms/
depmod`;

/** Debian's Open MPI is built for /usr, so the vendor's prefix leads there. */
const openMpiPrefix = (prefix) => sh`mkdir -p .${prefix}/bin
for name in mpirun mpiexec; do ln -s /usr/bin/orterun .${prefix}/bin/$name; done
ln -s /usr/bin/{orted,ompi_info} .${prefix}/bin/
ln -s /usr/bin/opal_wrapper .${prefix}/bin/mpicc
cp -L usr/share/openmpi/mpicc{.openmpi,}-wrapper-data.txt 2>/dev/null || :
cp -a .${MULTIARCH}/openmpi/{include,lib} .${prefix}/
ln -s ${MULTIARCH}/openmpi/lib/libmpi.so .${MULTIARCH}/libmpi.so`;

/** A script for a guest: it loses the driver of its adapter, and gets the two packages of Debian's that the lab lacks. */
export const WITHOUT_DRIVER = sh`rmmod soft_ib
rm /lib/modules/*/extra/soft_ib.ko /usr/lib/udev/rules.d/76-soft-ib.rules
cd "$(mktemp -d)"
for name in dkms "linux-headers-$(uname -r)"; do
  mkdir -p "$name/DEBIAN"
  printf '%s\n' "Package: $name" 'Version: 1' 'Architecture: all' 'Maintainer: none' 'Description: empty' >"$name/DEBIAN/control"
  dpkg-deb -Znone --build "$name"
done
dpkg -i ./*.deb`;

/** Gives the downloads of downloads.ts, in which the packages of this release work. */
export async function workingDownloads(version) {
  const { image, repository } = currentArtifacts();
  const folder = await mkdtemp(join(tmpdir(), "provision-repack-"));
  const run = $({ cwd: folder, quiet: true });
  const inRepository = (await run`debugfs -R 'ls -p' ${repository}/repository.img`).stdout.split("/");
  const repacked = Object.values(REPACKED).flat();

  async function repack([name, sources]) {
    await mkdir(join(folder, name));
    const needs = [];
    for (const source of sources) {
      const file = inRepository.find((one) => one.startsWith(`${source}_`));
      await run`debugfs -R ${`dump ${file} ${file}`} ${repository}/repository.img && dpkg-deb -x ${file} ${name}`;
      const depends = (await run`dpkg-deb -f ${file} Depends`).stdout;
      needs.push(...depends.split(",").flatMap((relation) => /[\w.+-]+/.exec(relation) ?? []));
    }
    // libfabric would bring Debian's RDMA libraries in as its own dependencies; the vendor's Open MPI has no use for it.
    const others = needs.filter((need) => !repacked.includes(need) && !/fabric|psm|fortran/.test(need));
    const files = { "/": { from: `${join(folder, name)}/.` } };
    return [name, { files, alsoDepends: [...new Set(others)], installed: "ldconfig" }];
  }

  const contents = Object.fromEntries(await Promise.all(Object.entries(REPACKED).map(repack)));
  const prefix = `/usr/mpi/gcc/openmpi-${RELEASES[version].openmpi.split("-")[0]}`;
  await $({ cwd: join(folder, "openmpi") })`bash -ec ${openMpiPrefix(prefix)}`;
  const downloads = await makeDownloads("deb", {
    ...contents,
    "mlnx-ofed-kernel-dkms": {
      files: { [`${RDMA_FILES}/soft_ib.ko`]: { from: join(resultOf("adapter", image), "soft_ib.ko") } },
      installed: INSTALL_MODULES,
    },
    "mlnx-ofed-kernel-utils": {
      files: {
        "/lib/udev/rules.d/76-soft-ib.rules": { from: packagePath("templates/lab/adapter/76-soft-ib.rules") },
      },
    },
  });
  const remove = () => Promise.all([downloads.remove(), rm(folder, { recursive: true })]);
  return { ...downloads, remove };
}
