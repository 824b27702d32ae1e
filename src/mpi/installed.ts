import { VENDOR_MPI } from "../facts/driver-stack.js";
import { rowsOf } from "../facts/fields.js";
import {
  type ClusterNode,
  type MpiOrigin,
  type MpiSettings,
  type MpiStackName,
  mpiOf,
} from "../model/cluster.js";
import type { Fact } from "../model/fact.js";
import { packagedBuilds } from "../platform/platforms.js";
import { sha256, toBytes } from "../resources/bytes.js";
import { raw, sh, shellScript } from "../text/shell.js";
import type { Installation } from "./stack.js";
import { STACKS } from "./stacks.js";

export interface FoundMpi {
  readonly installation?: Installation;
  /** The prefix that we are to fill holds files that we did not put there. */
  readonly occupied: boolean;
  /** Of an adopted prefix that we once filled. */
  readonly receipt?: string;
}

/** In each prefix that we filled. It is part of the tree, which comes into place whole or not at all. */
export const RECEIPT = ".provision-receipt";

/** Equal for two installs that hold the same thing. */
export function receiptOf(origin: MpiOrigin): string {
  return sha256(toBytes(JSON.stringify([origin.method, origin.sha256, origin.configure])));
}

/** One answer for each entry of the inventory's `mpi`. */
export const installedMpi: Fact<readonly FoundMpi[]> = {
  name: "installed-mpi",
  probe({ cluster, node }) {
    if (mpiOf({ cluster, node }).length === 0) return "";
    const functions = shellScript("src/mpi/installed.sh", { receipt_name: RECEIPT });
    return [functions, ...mpiOf({ cluster, node }).map((settings) => probeEntry(settings, node))].join("\n");
  },
  parse: (output) => output.split("\f").slice(0, -1).map(parseEntry),
};

/** Whether the vendor's build of the stack, where the node has it, is the packaged one. */
export function takesVendorsBuild({ driver }: ClusterNode, stack: MpiStackName): boolean {
  return stack === VENDOR_MPI.stack && (driver?.stack ?? "inbox") !== "inbox";
}

function probeEntry({ stack, prefix, version = "", origin }: MpiSettings, node: ClusterNode): string {
  const { layout, probeBuild } = STACKS[stack];
  const searches =
    prefix === undefined
      ? [
          ...(takesVendorsBuild(node, stack) ? [`find_vendors ${VENDOR_MPI.prefixes}`] : []),
          ...packagedBuilds(stack).map(
            (build) => sh`find_packaged ${build.prefix} ${build.suffix} ${raw(build.versionFile)}`,
          ),
        ]
      : [sh`find_in_prefix ${prefix} ${version} ${origin ? receiptOf(origin) : ""}`];
  return sh`found='' launcher=${layout.launcher} program_folders=(${layout.programFolders}) library_folders=(${layout.libraryFolders})
probe_build() { ${raw(probeBuild?.() ?? ":")}; }
${raw(searches.join("\n"))}
printf '\f'`;
}

const VERSION = /^\w[\w.+-]*$/;

function parseEntry(output: string): FoundMpi {
  const of = rowsOf(output);
  const values = (tag: string): string[] => of(tag).map((fields) => fields.join(" "));
  const occupied = values("occupied").length > 0;
  const [version = "", prefix = "", suffix = "", programFolder = ""] = of("found")[0] ?? [];
  if (!VERSION.test(version)) return { occupied };
  const found = { programs: values("program"), libraryFolders: values("library"), build: values("build") };
  const [receipt] = values("receipt");
  return { occupied, receipt, installation: { version, prefix, suffix, programFolder, ...found } };
}
