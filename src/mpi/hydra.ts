import { launchHca } from "../model/cluster.js";
import { sh } from "../text/shell.js";
import { LAUNCH_PORTS, launchSubnet, type JobRequest } from "./launcher.js";
import { daemon, scriptFrom } from "./scripts.js";
import type { Layout, RuntimeContext, Script } from "./stack.js";

export const HYDRA_PORTS = `${LAUNCH_PORTS.first}:${LAUNCH_PORTS.last}`;

export const HYDRA_LAYOUT: Layout = {
  launcher: "mpiexec.hydra",
  programFolders: ["bin"],
  libraryFolders: ["lib", "lib64"],
  fixedPrefix: true,
};

/** Prints the device that MPICH or a stack derived from it was built with, such as "ch4:ucx". */
export const probeDevice =
  (): string => sh`value=$(IFS=:; LD_LIBRARY_PATH="\${libraries[*]}" "$bin/mpichversion")
[[ ! $value =~ Device:[[:blank:]]*([[:print:]]+) ]] || build "\${BASH_REMATCH[1]}"`;

export function deviceWithoutRdma([device]: readonly string[]): string | undefined {
  return device === undefined || /ch4|mrail|psm/.test(device) ? undefined : `its device is ${device}`;
}

const hydraLauncher = scriptFrom<{ alias: string; program: string; address: string | undefined }>(
  "mpi/hydra",
);

/**
 * Hydra forwards the whole environment, and looks for its proxies beside the path that it was called by.
 * Called by a path of ours, it starts our scripts in their place on every node, the first one too.
 */
export function hydraScripts(context: RuntimeContext, launchers: readonly string[]): Script[] {
  const { folder, installation, node } = context;
  const data = {
    alias: `${folder}/bin/mpiexec.hydra`,
    program: `${installation.programFolder}/mpiexec.hydra`,
    address: launchSubnet(context) === undefined ? "" : launchHca(node)?.address,
  };
  return [
    ...launchers.map((name) => hydraLauncher(`bin/${name}`, data)),
    ...["hydra_pmi_proxy", "hydra_bstrap_proxy", "pmi_proxy"]
      .filter((name) => installation.programs.includes(name))
      .map((name) => daemon(context, `bin/${name}`, name)),
  ];
}

export const HYDRA_LAUNCHERS = ["mpirun", "mpiexec", "mpiexec.hydra"];

/** The path of ssh is the only free text that Hydra repeats on the command line of each remote proxy. */
export function hydraCommand({ hostfile, ranks, taggedSsh, isInSlurm }: JobRequest): string[] {
  const remote = isInSlurm ? ["slurm"] : ["ssh", "-launcher-exec", taggedSsh];
  return ["mpiexec", "-launcher", ...remote, "-f", hostfile, "-n", String(ranks)];
}
