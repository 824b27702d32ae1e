import type { MpiSettings } from "../../model/cluster.js";
import { portList } from "../devices.js";
import type { Installation, MpiStack, Variables } from "../stack.js";
import { openmpi } from "./openmpi.js";

/** The driver in a name such as hpcx-v2.6.0-gcc-MLNX_OFED_LINUX-4.7-1.0.0.1-ubuntu18.04-x86_64. */
const BUILT_FOR = /hpcx-[^/]*?-(inbox|doca_ofed|mlnx_ofed(?:_linux-(\d+(?:\.\d+)?))?)/i;

function driverWarning(
  { origin, prefix = "", version }: MpiSettings,
  driver: string | undefined,
): string | undefined {
  const [, builtFor, release] = BUILT_FOR.exec(origin?.source ?? prefix) ?? [];
  if (builtFor === undefined) return undefined;
  const running = /\d+\.\d+/.exec(driver ?? "")?.[0];
  const fits =
    builtFor.toLowerCase() === "inbox"
      ? driver === undefined
      : driver !== undefined && (release === undefined || `${running}.`.startsWith(`${release}.`));
  if (fits) return undefined;
  return `HPC-X ${version} was built for ${builtFor}, and the node's driver is ${driver ?? "inbox"}. Its UCX may not find the cards, or may hang: use the build for this driver.`;
}

function places({ prefix }: Installation): Variables {
  return {
    MPI_HOME: `${prefix}/ompi`,
    OPAL_PREFIX: `${prefix}/ompi`,
    PMIX_INSTALL_PREFIX: `${prefix}/ompi`,
    HPCX_DIR: prefix,
    HPCX_MPI_DIR: `${prefix}/ompi`,
    HPCX_UCX_DIR: `${prefix}/ucx`,
  };
}

/** Open MPI in a bundle with its own UCX and collective libraries. */
export const hpcx: MpiStack = {
  title: "HPC-X",
  family: "openmpi",
  signature: {
    ...openmpi.signature,
    versionFile: { path: "VERSION", sed: String.raw`s/^HPC-X v\([0-9.]*\).*/\1/p` },
    version: (header) =>
      header.fileVersion ?? /hpcx-v?([\d.]*\d)/.exec(header.prefix)?.[1] ?? openmpi.signature.version(header),
    versionOutput: undefined,
  },
  routes: { archive: true },
  hostfile: openmpi.hostfile,
  launcher: openmpi.launcher,
  layout: {
    launcher: "mpirun",
    programFolders: ["ompi/bin"],
    libraryFolders: [
      "ompi/lib",
      "ucx/lib",
      "ucx/lib/ucx",
      "ucc/lib",
      "ucc/lib/ucc",
      "hcoll/lib",
      "sharp/lib",
    ],
  },
  probeBuild: openmpi.probeBuild,
  withoutRdma: (build) => openmpi.withoutRdma?.(build),
  driverWarning,
  places,
  runtime(context) {
    const runtime = openmpi.runtime(context);
    // HCOLL picks its device apart from UCX.
    const node = {
      ...runtime.node,
      HCOLL_MAIN_IB: runtime.node.UCX_NET_DEVICES && portList(context.rails.slice(0, 1)),
    };
    return { ...runtime, job: { ...runtime.job, ...places(context.installation) }, node };
  },
};
