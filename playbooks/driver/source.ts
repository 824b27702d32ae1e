import type { Artifact } from "../../src/model/adapter-settings.js";
import type { UploadStep } from "../../src/model/step.js";
import type { Platform } from "../../src/platform/platform.js";
import { raw, sh } from "../../src/text/shell.js";
import { fileNameOf } from "./bundle-name.js";
import type { DriverContext } from "./facts.js";
import { architectureLabels, distributionLabels, fittingLabel } from "./labels.js";
import type { Release, VendorStack } from "./release.js";

/** Apart from the journal's folder, as apt reads here without being root. */
export const CACHE = "/var/cache/provision-driver";
export const WORK = `${CACHE}/work`;

interface VendorSite {
  readonly url: string;
  /** The names of the key in a release's own folder, where it has one. */
  readonly releaseKeys?: Readonly<Record<Platform["family"], readonly string[]>>;
  readonly key: string;
}

const VENDOR: Readonly<Record<VendorStack, VendorSite>> = {
  "mlnx-ofed": {
    url: "https://linux.mellanox.com/public/repo/mlnx_ofed",
    key: "https://www.mellanox.com/downloads/ofed/RPM-GPG-KEY-Mellanox",
  },
  "doca-ofed": {
    url: "https://linux.mellanox.com/public/repo/doca",
    // Releases from 2026 on are signed by a key that the common file lacks.
    releaseKeys: { debian: ["doca_keyring.gpg", "GPG-KEY-Mellanox.pub"], rhel: ["RPM-GPG-KEY-doca"] },
    key: "https://linux.mellanox.com/public/repo/doca/GPG-KEY-Mellanox.pub",
  },
};

/** Where packages come from: files to copy, then bash that adds their repository. */
interface Source {
  readonly uploads: readonly UploadStep[];
  readonly script: string;
}

export function sourceOf(context: DriverContext, release: Release): Source {
  return release.bundle ? fromBundle(context, release, release.bundle) : fromRepository(context, release);
}

/** A mirror's URL may be the root of the vendor's tree, or the very folder. */
export function repositoryFolders(context: DriverContext, { stack, version, repository }: Release): string[] {
  const root = (repository?.url ?? VENDOR[stack].url).replace(/\/+$/, "");
  const { architecture } = context.facts.system;
  const processor = stack === "doca-ofed" && architecture === "aarch64" ? "arm64-sbsa" : architecture;
  const folders = distributionLabels(context).map((label) => `${root}/${version}/${label}/${processor}`);
  // Up to 5.0 there are two sets of libraries, each in its own folder.
  const hasTwoSets = stack === "mlnx-ofed" && /^(4\.|5\.0)/.test(version);
  return [...folders, ...(repository ? [root] : [])].flatMap((folder) =>
    hasTwoSets ? [`${folder}/UPSTREAM_LIBS`, folder] : [folder],
  );
}

/** Where the vendor's key may be, the best fit first. Never on a mirror, whose packages it has to vouch for. */
export function keyAddresses(context: DriverContext, release: Release): string[] {
  const { releaseKeys, key } = VENDOR[release.stack];
  const names = releaseKeys?.[context.platform.family] ?? [];
  const folders = repositoryFolders(context, { ...release, repository: undefined });
  return [...folders.flatMap((folder) => names.map((name) => `${folder}/${name}`)), key];
}

function fromRepository(context: DriverContext, release: Release): Source {
  const key = `${CACHE}/key`;
  const ownKey = release.repository?.key;
  const folders = repositoryFolders(context, release);
  const nowhere = `found no repository at ${folders.join(", ")}. Check driver.version, and that the node can reach it; or give the folder as driver.repository.url.`;
  const keys = keyAddresses(context, release);
  const noKey = `cannot fetch ${keys.join(" or ")}. Give the key as driver.repository.key.`;
  const fetchKey = sh`download_first ${key} ${keys} || fail ${noKey}`;
  const index = context.platform.manager.repositoryIndex;
  return {
    uploads: ownKey ? [{ upload: ownKey, to: key }] : [],
    script: sh`
download_first() {
  for url in "\${@:2}"; do ! download "$url" "$1" || return 0; done &>"$work/search"
  tail -n 5 "$work/search"
  return 1
}
download_first "$work/index" ${folders.map((folder) => `${folder}/${index}`)} || fail ${nowhere}
repository=\${url%/${raw(index)}}
${raw(ownKey ? "" : fetchKey)}
add_repository "$repository" ${key}`,
  };
}

/** The bundle's checksum vouches for its packages: a key that came inside it would add nothing. */
function fromBundle(context: DriverContext, release: Release, bundle: Artifact): Source {
  const name = fileNameOf(bundle);
  const to = `${CACHE}/bundle`;
  const unpack = /\.iso$/i.test(name)
    ? sh`mkdir "$work/image" && mount -o ro,loop ${to} "$work/image" && cp -a "$work/image/." "$work/bundle" && umount "$work/image"`
    : release.stack === "doca-ofed"
      ? sh`unpack_package ${to} "$work/bundle"`
      : sh`tar --no-same-owner -xf ${to} -C "$work/bundle"`;
  const form = release.stack === "doca-ofed" ? "the doca-host package" : "the vendor's tgz or iso";
  return {
    uploads: [{ upload: bundle, to }],
    script: sh`
mkdir "$work/bundle"
${raw(unpack)} || fail ${`cannot unpack ${name}; expected ${form} for this distribution, and room for it in ${CACHE}.`}
${raw(release.stack === "mlnx-ofed" ? checkContent(context, release, name) : "")}
add_folder "$work/bundle" ${name}`,
  };
}

function checkContent(context: DriverContext, { version }: Release, name: string): string {
  const [label = ""] = distributionLabels(context);
  const [architecture = ""] = architectureLabels(context);
  return sh`
bundle=$(find "$work/bundle" -maxdepth 2 -name .mlnx -printf %h -quit)
[ -n "$bundle" ] || fail ${`${name} is not a bundle of MLNX_OFED: it has no file .mlnx.`}
expect() {
  local seen=$(cat "$bundle/$1")
  [[ $seen =~ $2 ]] || fail ${`the bundle ${name} is for`} "$3 $seen; expected $4. Give this node its own driver.bundle."
}
expect .mlnx ${`^${version}$`} version ${version}
expect distro ${`${fittingLabel(context)}|^skip-distro-check$`} distribution ${label}
expect .arch ${`^${architecture}$`} architecture ${architecture}`;
}

/** Defines `add_folder FOLDER NAME`, which adds the repository that lies somewhere in an unpacked folder. */
export function folderFunction({ platform }: DriverContext): string {
  const index = platform.manager.repositoryIndex;
  return sh`
add_folder() {
  # Beside the one that we want, there may be those of the old libraries, of both sets, and of the Ethernet driver.
  local found=$(for pattern in ${[`*UPSTREAM_LIBS/${index}`, `*/${index}`]}; do
    find "$1" -path "$pattern" ! -path '*S_ETH/*' ! -path '*MLNX_LIBS/*' | sort
  done | sed -n 1p)
  [ -n "$found" ] || fail "$2" ${`holds no repository for ${platform.manager.name}.`}
  chmod -R a+rX "$1"
  add_repository "file://\${found%/${raw(index)}}"
}`;
}
