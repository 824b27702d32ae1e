import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { $ } from "zx";
import { packagePath } from "../../src/text/package-path.js";
import { raw, sh } from "../../src/text/shell.js";

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "provision-tests", "mpi");
const STAND_INS = packagePath("test", "stand-ins", "mpi");

/** Over UCX, the ranks of MPICH and its offspring may hang in MPI_Finalize, after all their messages have arrived. */
export const HUNG_AT_THE_END = /^(mpich|mvapich): the job hung .* in MPI_Finalize$/;

/** A file as the inventory names it. */
export async function pinned(path) {
  const hash = createHash("sha256");
  await pipeline(createReadStream(path), hash);
  return { path, sha256: hash.read().toString("hex") };
}

/** Runs a script in an empty folder, and keeps the file `made` that it leaves there. */
async function make(path, script) {
  await mkdir(CACHE, { recursive: true });
  const work = await mkdtemp(join(CACHE, "work-"));
  try {
    await $({ cwd: work, quiet: true })`bash -ec ${script}`;
    await rename(join(work, "made"), path);
  } finally {
    await rm(work, { recursive: true });
  }
}

async function cached(name, script) {
  const path = join(CACHE, name);
  if (!existsSync(path)) await make(path, script);
  return pinned(path);
}

// The wrappers of conda-forge name its own compiler.
const CONDA_BUILDS = {
  openmpi: { version: "5.0.11", specs: ["openmpi=5.0.11", "ucx"], env: { OMPI_CC: "gcc" } },
  mvapich: { version: "4.1", specs: ["mvapich=4.1"], env: { MPICH_CC: "gcc" } },
  intel: { version: "2021.17.0", specs: ["impi_rt=2021.17.0"], env: {} },
};

const INTEL_WRAPPER = sh`cp ${STAND_INS}/intel-mpicc bin/mpicc; cp /usr/include/*/mpich/mpi{,o,_proto}.h include`;

/** Leaves what a job in C needs. An emulated guest takes a second to unpack a few megabytes. */
const SLIM = sh`rm -rf conda-meta sbin libexec share/{doc,man,terminfo} include/unicode opt/mpi/{tune_fast,etc/*.fatbin}
    rm -rf lib/{ucc,ucx}/*{cuda,nccl,perftest}* lib/*.{a,bak}
    find bin -mindepth 1 -regextype egrep ! -regex 'bin/(mpi|hydra|prte|opal_wrapper|IMB-MPI1$).*' -delete
    plugins=$(find lib -mindepth 2 -name '*.so*' -xtype f; find lib -name 'lib*-fi.so' -o -name 'libfabric.so.1')
    needed=$(LD_LIBRARY_PATH=$PWD/lib ldd bin/* lib/libmpi.so $plugins 2>/dev/null | grep -o "$PWD/[^ ]*" | sort -u)
    needed=$(realpath $needed $plugins lib/libmpi.so)
    for file in lib/*.so*; do [ -L $file ] || grep -qxF "$(realpath $file)" <<<"$needed" || rm $file; done
    find bin lib -xtype l -delete
    for file in $(find lib -type f -regextype egrep -regex '.*/lib(stdc\+\+|uc[pst]).*so.*'); do
      strip --strip-debug -o stripped $file; mv stripped $file
    done`;

/** An entry of the inventory's `mpi`, with conda-forge's build packed for the default prefix. */
export async function condaStack(stack) {
  const { version, specs, env } = CONDA_BUILDS[stack];
  const name = `${stack}-${version}`;
  const script = sh`
    micromamba create -y -q --override-channels -c conda-forge -p "$PWD/"${name} --relocate-prefix /opt/provision/${name} ${specs}
    cd ${name}
    ${raw(SLIM)}
    ${raw(stack === "intel" ? INTEL_WRAPPER : "")}
    cd ..
    tar -c ${name} | gzip -1 >made`;
  return { stack, version, archive: await cached(`${name}-slim.tar.gz`, script), env: { ...env } };
}

/** Open MPI's release, from Debian's source package. apt gets lists of its own for it. */
export function openMpiSource() {
  return cached(
    "openmpi-4.1.4.tar.xz",
    sh`mkdir -p lists/partial none
    apt-get indextargets --format '$(ORIGIN) $(REPO_URI) $(CODENAME) $(COMPONENT)' 'Identifier: Packages' |
      sed -nE 's/^Debian (\S+ bookworm main)$/deb-src \1/p' | sort -u >sources.list
    apt=(apt-get -q -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts="$PWD/none" -o Dir::Cache="$PWD" -o Dir::State::Lists="$PWD/lists")
    "\${apt[@]}" update
    "\${apt[@]}" source --download-only openmpi
    mv openmpi_4.1.4.orig.tar.xz made`,
  );
}

/** Debian's Lmod, to unpack on a host: it cannot be installed beside Environment Modules. */
export async function lmodPackage() {
  return (await cached("lmod.deb", "apt-get -q download lmod; mv lmod_*.deb made")).path;
}

/** The files of dnf's plugin versionlock, as contents for a stand-in package. Debian packs it with twenty others. */
export async function versionlockPlugin() {
  const { path } = await cached(
    "dnf-plugins-core.deb",
    "apt-get -q download dnf-plugins-core; mv dnf-*.deb made",
  );
  const python = "/usr/lib/python3/dist-packages";
  const wanted = [
    ...["conf", "list"].map((ending) => `/etc/dnf/plugins/versionlock.${ending}`),
    `${python}/dnf-plugins/versionlock.py`,
    `${python}/dnfpluginscore/__init__.py`,
  ];
  const read = async (file) => [file, (await $`dpkg-deb --fsys-tarfile ${path} | tar -xO .${file}`).stdout];
  return { files: Object.fromEntries(await Promise.all(wanted.map(read))) };
}

/** Packs what a script makes in the folder `top`. */
export async function packed(directory, name, script) {
  const path = join(directory, name);
  const work = await mkdtemp(join(directory, "pack-"));
  await $({ cwd: work })`bash -ec ${sh`mkdir top; (cd top; eval ${script}); tar -caf ${path} top`}`;
  return pinned(path);
}

/** An entry of the inventory's `mpi` whose launcher only prints `label`. Without one, the archive has no launcher. */
export async function tinyStack(directory, version, label) {
  const launcher = sh`printf '#!/bin/sh\necho %s\n' ${label ?? ""} >bin/mpirun; chmod +x bin/mpirun`;
  const script = `mkdir bin lib; touch lib/libmpi.so; ${label ? launcher : ""}`;
  return { stack: "openmpi", version, archive: await packed(directory, `${version}-${label}.tar`, script) };
}

/** HPC-X's name and layout, around the distribution's Open MPI. */
export function hpcxStandIn(directory) {
  return packed(
    directory,
    "hpcx-v2.6.0-gcc-MLNX_OFED_LINUX-4.7-1.0.0.1-ubuntu18.04-x86_64.tbz",
    sh`mkdir -p ompi/{bin,lib/openmpi} {ucx,hcoll,sharp}/lib modulefiles
    touch hpcx-init.sh modulefiles/hpcx ompi/lib/openmpi/mca_pml_ucx.so
    for name in mpirun:orterun mpiexec:orterun orted:orted mpicc:mpicc.openmpi; do
      printf '#!/bin/sh\nexport STAND_IN_PREFIX=$OPAL_PREFIX\nunset OPAL_PREFIX PMIX_INSTALL_PREFIX\nexec /usr/bin/%s "$@"\n' \${name#*:} >ompi/bin/\${name%:*}
    done
    chmod +x ompi/bin/*`,
  );
}

/** MVAPICH2's layout, around MPICH's Hydra, which is its launcher too. */
export function mvapich2StandIn(directory) {
  return packed(
    directory,
    "mvapich2-2.3.7.tar.gz",
    sh`mkdir bin lib include
    cp /usr/bin/{mpiexec.hydra,hydra_pmi_proxy} bin
    printf '#!/bin/sh\necho "MVAPICH2 Device: ch3:mrail"\n' >bin/mpichversion
    chmod +x bin/*`,
  );
}

export function sourceStandIn(directory) {
  return packed(directory, "mvapich2-source.tar.gz", sh`cp ${STAND_INS}/source/* .`);
}

export function installerStandIn() {
  return pinned(join(STAND_INS, "intel-installer"));
}
