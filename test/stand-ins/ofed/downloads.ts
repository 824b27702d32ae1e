import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { chmod, mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { machine, tmpdir } from "node:os";
import { join } from "node:path";
import { $ } from "zx";
import { distribution, rhelUpdates, vendor } from "./catalog.js";
import { distributionContents, filled, KERNEL, vendorContents } from "./contents.js";
import { buildRepository, makeKey, writeTree } from "./packages.js";

export const LABELS = { deb: "ubuntu22.04", rpm: "rhel9.4" };
const DEBIAN_PROCESSOR = { x86_64: "amd64", aarch64: "arm64" }[machine()];
const OTHER_KERNEL = "5.14.0-427.13.1.el9_4.x86_64";

const BUILD_CHECKS = `[ -d "/usr/src/kernels/$kernel" ] || { echo "no sources for kernel $kernel" >&2; exit 1; }
[ ! -e /etc/stand-in/build-fails ] || { echo "Failed to build for $kernel" >&2; exit 1; }`;

/** Both hand out what was built beforehand for the running kernel. */
const ADD_KERNEL_SUPPORT = `#!/bin/bash
while (($#)); do
  case $1 in
    --kernel) kernel=$2; shift ;;
    --tmpdir) out=$2; shift ;;
    --mlnx_ofed) bundle=$2; shift ;;
    --kernel-sources | --distro) shift ;;
    --kmp | --make-tgz | --yes) ;;
    *) echo "Wrong parameter: $1" >&2; exit 1 ;;
  esac
  shift
done
${BUILD_CHECKS}
tar -czf "$out/MLNX_OFED_LINUX-$(<"$bundle/.mlnx")-ext.tgz" -C "$bundle/src" rebuilt
`;
const DOCA_KERNEL_SUPPORT = `#!/bin/bash
[ "$1" = -k ] && kernel=$2
${BUILD_CHECKS}
cp /opt/mellanox/doca/built/*.rpm "$(mktemp -d /tmp/DOCA.XXXXXX)"
`;

/**
 * A folder with a distribution's repository, to which the vendor's repositories and bundles can be added,
 * in the vendor's layout. `format` is "deb" or "rpm". With `stale`, prebuilt modules are for another kernel.
 * `contents` gives packages other contents than contents.ts does, by name.
 */
export async function makeDownloads(format, contents = {}) {
  const root = await mkdtemp(join(tmpdir(), "provision-ofed-"));
  await chmod(root, 0o755);
  const key = await makeKey(join(root, "key"));
  const signed = { format, scratch: root, key };
  const unsigned = { format, scratch: root };
  const label = LABELS[format];
  // rpm trusts a key for every repository once it has it, so the distribution must not share the vendor's.
  const distributionKey = await makeKey(join(root, "distribution-key"));
  const ofDistribution = (folder, packages) =>
    buildRepository(
      { ...signed, key: distributionKey },
      join(root, folder),
      filled(packages, { ...distributionContents(format), ...contents }),
    );
  await ofDistribution("distribution", distribution(format, KERNEL));

  /** Returns the folder of a repository with a later minor release of RHEL. */
  async function updates() {
    await ofDistribution("updates", rhelUpdates());
    return join(root, "updates");
  }

  const ofVendor = (version, kernel = KERNEL) =>
    filled(vendor(format, version), { ...vendorContents(format, version, kernel), ...contents });

  const newFolder = () => mkdtemp(join(root, "part-"));

  /** A package that holds a repository, as doca-host does. */
  async function wrapped(name, packages) {
    const [inner, outer] = [join(await newFolder(), "repo"), await newFolder()];
    await buildRepository(unsigned, inner, packages);
    await buildRepository(unsigned, outer, [
      { name, version: "1-1", files: { [`/usr/share/${name}/repo`]: { from: inner } } },
    ]);
    return join(
      outer,
      (await readdir(outer)).find((file) => file.endsWith(`.${format}`)),
    );
  }

  async function packagesOf(version, stale) {
    const packages = ofVendor(version, stale ? OTHER_KERNEL : KERNEL);
    if (!stale || version.includes("-")) return packages;
    const modules = ofVendor(version).filter(({ name }) => /ofa_kernel|^kmod-/.test(name));
    const files = {
      "/opt/mellanox/doca/tools/doca-kernel-support": DOCA_KERNEL_SUPPORT,
      "/opt/mellanox/doca/built/doca-kernel-repo-1.rpm": { from: await wrapped("doca-kernel-repo", modules) },
    };
    return [...packages, { name: "doca-extra", version: "0.1-1", files }];
  }

  const inLibraries = (folder, version) =>
    version.startsWith("4.") ? join(folder, "UPSTREAM_LIBS") : folder;

  /** Returns the path, below `root`, of the top of the vendor's tree. */
  async function repository(version, { stale = false } = {}) {
    const top = `${stale ? "stale/" : ""}${version.includes("-") ? "mlnx_ofed" : "doca"}`;
    const processor = format === "deb" && version.includes("-") ? DEBIAN_PROCESSOR : machine();
    const folder = inLibraries(join(root, top, version, label, processor), version);
    await buildRepository(signed, folder, await packagesOf(version, stale));
    return top;
  }

  /** One of the other repositories that a bundle holds. Installing from it fails. */
  const decoy = (folder) => writeTree(folder, { [format === "deb" ? "Release" : "repodata/repomd.xml"]: "" });

  async function mlnxBundle(version, { stale = false, distro = label, type = "tgz", fileName = undefined }) {
    const name = `MLNX_OFED_LINUX-${version}-${distro}-${machine()}`;
    const parent = await newFolder();
    const top = join(parent, name);
    const sets = join(top, `${format.toUpperCase()}S`);
    await writeTree(top, {
      ".mlnx": `${version}\n`,
      ".arch": `${machine()}\n`,
      distro: `${distro}\n`,
      "mlnx_add_kernel_support.sh": ADD_KERNEL_SUPPORT,
      mlnxofedinstall: "#!/bin/sh\ntouch /etc/stand-in/flashed\n",
    });
    await buildRepository(signed, inLibraries(sets, version), await packagesOf(version, stale));
    if (version.startsWith("4.")) for (const other of [join(sets, "MLNX_LIBS"), sets]) await decoy(other);
    if (stale) {
      await buildRepository(unsigned, join(top, "src/rebuilt/RPMS"), ofVendor(version));
      await decoy(join(top, "src/rebuilt/RPMS_ETH"));
    }
    const file = join(parent, fileName ?? `${name}.${type}`);
    if (type === "iso") await $({ quiet: true })`xorriso -as mkisofs -R -o ${file} ${top}`;
    else await $`tar -czf ${file} -C ${parent} ${name}`;
    return file;
  }

  async function docaBundle(version, { distro = "ubuntu2204" }) {
    const built = await wrapped("doca-host", await packagesOf(version, false));
    const name =
      format === "deb" ? `_${version}-018000-24.10-${distro}_` : `-${version}-018000_24.10_rhel94.`;
    const file = join(await newFolder(), `doca-host${name}${machine()}.${format}`);
    await $`cp ${built} ${file}`;
    return file;
  }

  async function bundle(version, options = {}) {
    const source = await (version.includes("-")
      ? mlnxBundle(version, options)
      : docaBundle(version, options));
    return {
      source,
      sha256: createHash("sha256")
        .update(await readFile(source))
        .digest("hex"),
    };
  }

  async function strangerKey() {
    const stranger = await makeKey(join(await newFolder(), "key"));
    await stranger.stop();
    return stranger.file;
  }

  /** Serves `root` over HTTP on one address. */
  async function serve(address) {
    const server = createServer((request, response) => {
      const path = join(root, decodeURIComponent(new URL(request.url, "http://host").pathname));
      createReadStream(path)
        .on("error", () => response.writeHead(404).end())
        .pipe(response);
    });
    await new Promise((resolve) => server.listen(0, address, () => resolve(undefined)));
    const stop = () => server.close().closeAllConnections();
    return { url: `http://${address}:${server.address()["port"]}`, stop };
  }

  async function remove() {
    await Promise.all([key.stop(), distributionKey.stop()]);
    await rm(root, { recursive: true });
  }

  return {
    format,
    root,
    key: key.file,
    distributionKey: distributionKey.file,
    repository,
    updates,
    bundle,
    strangerKey,
    serve,
    remove,
  };
}
