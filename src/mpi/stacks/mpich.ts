import {
  deviceWithoutRdma,
  HYDRA_LAUNCHERS,
  HYDRA_LAYOUT,
  HYDRA_PORTS,
  hydraCommand,
  hydraScripts,
  probeDevice,
} from "../hydra.js";
import { libfabricLog, psm3Log, verbsNodeVariables } from "../libfabric.js";
import type { MpiStack, Runtime, RuntimeContext } from "../stack.js";
import { hasSoftRoce, ucxJobVariables, ucxLog, ucxNodeVariables } from "../ucx.js";

/** Both libraries are held to RDMA, since a user can switch a build that has both. */
function runtime(context: RuntimeContext): Runtime {
  const [device = ""] = context.installation.build;
  const [hasUcx, hasOfi] = [device.includes("ucx"), device.includes("ofi")];
  const [ucx, ofi] = [hasUcx || !hasOfi, hasOfi || !hasUcx];
  return {
    job: {
      MPIEXEC_PORT_RANGE: HYDRA_PORTS,
      // UCX uses all rails, and libfabric one. Over soft-RoCE, though, MVAPICH's jobs on UCX hang as they end.
      MPIR_CVAR_CH4_NETMOD: hasUcx && hasOfi ? (hasSoftRoce(context) ? "ofi" : "ucx") : undefined,
      // With rc over soft-RoCE, UCX 1.18 fails an assertion when MPICH closes its connections.
      ...(ucx && ucxJobVariables(context, "ud")),
      FI_PROVIDER: ofi ? "verbs;ofi_rxm" : undefined,
    },
    node: {
      ...(ucx && ucxNodeVariables(context, context.rails)),
      ...(ofi && verbsNodeVariables(context.rails)),
    },
    scripts: hydraScripts(context, HYDRA_LAUNCHERS),
  };
}

const summaryLog = libfabricLog(
  ["MPIR_CVAR_DEBUG_SUMMARY=1"],
  // A frame of an error stack starts with a function's name too, and goes on with its line in brackets.
  /^(====|MPIDI_\w+ *[:=]|MPIR_CVAR_|sizeof\(|provider: |libfabric provider: |Required minimum FI_|(error checking|QMPI|debugger support|thread \w+) *: |(num_\w+|tag_bits): )/,
);

export const mpich: MpiStack = {
  title: "MPICH",
  family: "mpich",
  signature: {
    macros: ["MPICH_VERSION"],
    version: ({ macro }) => macro("MPICH_VERSION"),
    versionOutput: { lines: String.raw`HYDRA|^\s*Version:|MPICH (Version|Device)`, name: /HYDRA/ },
    variablePrefixes: ["MPIR", "MPICH", "HYDRA"],
  },
  routes: {
    archive: true,
    source: {
      configure: ["--with-device=ch4:ucx", "--with-ucx=/usr"],
      packages: ["python"],
    },
  },
  hostfile: "mpich",
  launcher: { spreads: false, command: hydraCommand, logs: [summaryLog, psm3Log, ucxLog] },
  layout: HYDRA_LAYOUT,
  needsUcx: ({ origin }) => origin?.method === "source",
  probeBuild: probeDevice,
  withoutRdma: deviceWithoutRdma,
  runtime,
};
