import { posix } from "node:path";
import type { MpiOrigin, MpiSettings } from "../../src/model/mpi-settings.js";
import type { TaskResource } from "../../src/model/resource.js";
import type { UploadStep } from "../../src/model/step.js";
import { RECEIPT, receiptOf } from "../../src/mpi/receipt.js";
import { STACKS, titleOf } from "../../src/mpi/stacks.js";
import { INSTALL_SECONDS } from "../../src/resources/packages.js";
import { task } from "../../src/resources/task.js";
import { raw, sh } from "../../src/text/shell.js";
import { makeTree } from "./make-tree.js";

export const CACHE = "/var/cache/provision/mpi";
const BUILD_SECONDS = 4 * 3600;

/** Longer than an NFS client remembers, by default, that a name does not exist. */
const APPEAR_SECONDS = 70;

/** A prefix that we fill. */
export interface Install {
  readonly settings: MpiSettings;
  readonly origin: MpiOrigin;
  readonly prefix: string;
  /** It is on a file server. */
  readonly shared: boolean;
  /** For a build: where it is kept, packed, for the other nodes of its platform. */
  readonly pack?: string;
  /** A node that has that file already, which saves this one the build. */
  readonly donor?: { readonly node: string; readonly sha256: string };
}

/** Follows a pack's name in the name of the file that holds its checksum. It is written last. */
export const SUM_ENDING = ".sha256";

export function prefixId(prefix: string, receipt: string): string {
  return `mpi:${prefix}:${receipt}`;
}

export function installId({ prefix, origin }: Install): string {
  return prefixId(prefix, receiptOf(origin));
}

function hasReceipt({ prefix, origin }: Install): string {
  return sh`{ read -r receipt <${`${prefix}/${RECEIPT}`} && [ "$receipt" = ${receiptOf(origin)} ]; } 2>/dev/null`;
}

export function launchersOf(settings: MpiSettings): string[] {
  const { programFolders, launcher } = STACKS[settings.stack].layout;
  return programFolders.map((folder) => `${folder}/${launcher}`);
}

function isInstalled(install: Install): string {
  const tests = launchersOf(install.settings).map((path) => sh`[ -x ${`${install.prefix}/${path}`} ]`);
  return `${hasReceipt(install)} && { ${tests.join(" || ")}; }`;
}

/** `writer` runs a command as whoever may write beside the prefix: a file server may not trust root. */
function prelude({ prefix, shared }: Install): string {
  const asOwner = sh`holder=\${prefix%/*}
until [ -e "$holder/" ]; do holder=\${holder%/*}; done
writer() { runuser -u "$(stat -c %U "$holder/")" -- "$@"; }`;
  return sh`umask 022
cd /
prefix=${prefix} draft=${prefix}.part-$HOSTNAME
fail() { printf '%s\n' "$*" >&2; exit 1; }
${raw(shared ? asOwner : 'writer() { "$@"; }')}`;
}

function checkTree(install: Install): string {
  const launchers = launchersOf(install.settings);
  const { libraryFolders } = STACKS[install.settings.stack].layout;
  return sh`launcher= search=
for path in ${launchers}; do [[ -n $launcher || ! -x $tree/$path ]] || launcher=$tree/$path; done
[ -n "$launcher" ] || fail "$name does not hold" ${titleOf(install.settings)}: it has no ${launchers.join(" or ")}.
for path in ${libraryFolders}; do search+=\${search:+:}$tree/$path; done
lacking=$(LD_LIBRARY_PATH=$search ldd "$launcher" "\${launcher%/*}"/../lib{,64}/libmpi.so 2>&1 | grep -F 'not found' | sort -u) || :
[ -z "$lacking" ] || fail "$name needs libraries that the node lacks. Name their packages in the stack's packages:"$'\n'"$lacking"`;
}

const CHECK_WRAPPER = sh`built=$(sed -n '/^prefix=/{s/^prefix="\?\([^"]*\).*/\1/p;q}' "$tree/bin/mpicc" 2>/dev/null) || :
[[ $built != /* || $built == "$prefix" ]] || fail "$name was built for $built, not for $prefix. Give that as the stack's prefix."`;

/** The tree gets its name in one rename, once it is whole and on the disk. */
function putInPlace(install: Install): string {
  const copy = sh`writer mkdir "$draft"
tar -c -C "$tree" . | writer tar -xp --no-same-owner -C "$draft"`;
  return sh`echo ${receiptOf(install.origin)} >"$tree/"${RECEIPT}
chown -hR 0:0 "$tree"
chmod -R u+w,a+rX,go-w,ug-s "$tree"
writer mkdir -p "\${prefix%/*}" || fail "cannot create \${prefix%/*}. On a file server, make it first, owned by an account that may write there."
writer rm -rf "$draft" "$draft.old"
${raw(install.shared ? copy : 'mv -T "$tree" "$draft"')}
sync -f "$draft" 2>/dev/null || sync
# The file server may be a node too, and have been quicker.
if ! { ${raw(isInstalled(install))}; }; then
  [ ! -e "$prefix/"${RECEIPT} ] || writer mv -T "$prefix" "$draft.old"
  writer mv -T "$draft" "$prefix" || { ${raw(isInstalled(install))}; }
fi`;
}

function packTree(pack: string): string {
  return sh`pack=${pack}
rm -f "$pack"${SUM_ENDING}
tar -c -C "$tree" . | gzip -1 >"$pack"
sha256sum <"$pack" >"$pack.part"
sync "$pack" "$pack.part" 2>/dev/null || sync
mv "$pack.part" "$pack"${SUM_ENDING}`;
}

export function installTask(install: Install): TaskResource {
  const { settings, origin, prefix, pack, donor } = install;
  const fetch: UploadStep =
    donor && pack !== undefined
      ? { upload: { source: pack, sha256: donor.sha256 }, from: donor.node, to: `${CACHE}/${donor.sha256}` }
      : { upload: { source: origin.source, sha256: origin.sha256 }, to: `${CACHE}/${origin.sha256}` };
  const title = titleOf(settings);
  const script = sh`${raw(prelude(install))}
file=${fetch.to} name=${posix.basename(origin.source.replace(/\?.*/, ""))} work=/var/cache/provision-mpi-$HOSTNAME
trap 'cd /; rm -rf "$work"; writer rm -rf "$draft" "$draft.old"' EXIT
rm -rf "$work"
mkdir "$work"
${raw(makeTree(settings, donor ? { ...origin, method: "archive" } : origin))}
cd /
${raw(checkTree(install))}
${raw(STACKS[settings.stack].layout.fixedPrefix ? CHECK_WRAPPER : "")}
${raw(pack !== undefined && !donor ? packTree(pack) : "")}
${raw(putInPlace(install))}`;
  const remove = sh`${raw(prelude(install))}
writer rm -rf "$draft"
if ${raw(hasReceipt(install))}; then writer mv -T "$prefix" "$draft"; fi
writer rm -rf "$draft"`;
  const builds = origin.method === "source" && !donor;
  return task(installId(install), {
    summary: `${builds ? "build and install" : "install"} ${title} in ${prefix}${donor ? `, as built on ${donor.node}` : ""}`,
    check: isInstalled(install),
    steps: [fetch, { script, detached: true, seconds: builds ? BUILD_SECONDS : INSTALL_SECONDS }],
    undo: {
      summary: `remove ${title} from ${prefix}`,
      check: `! ${hasReceipt(install)}`,
      steps: [{ script: remove, seconds: INSTALL_SECONDS }],
    },
  });
}

export function awaitTask(install: Install, writer: string): TaskResource {
  const what = `${titleOf(install.settings)}, which ${writer} installs in ${install.prefix}`;
  const script = sh`for ((second = 0; second < ${APPEAR_SECONDS}; second++)); do
  if ${raw(isInstalled(install))}; then exit 0; fi
  sleep 1
done
echo ${`${what}, does not show on this node. Check that both mount the same folder.`} >&2
exit 1`;
  return task(`${installId(install)}:await`, { summary: `wait for ${what}`, steps: [{ script }] });
}
