import { posix } from "node:path";
import type { MpiSettings } from "../../model/cluster.js";
import { sh } from "../../text/shell.js";
import { deviceList } from "../devices.js";
import { HYDRA_PORTS, hydraScripts } from "../hydra.js";
import type { Lane, Launcher, TransportLog } from "../launcher.js";
import { libfabricLog, psm3Log, verbsNodeVariables } from "../libfabric.js";
import { daplProvider, DAT_CONF } from "../paths.js";
import type { Installation, MpiStack, Runtime, RuntimeContext, Variables } from "../stack.js";
import { ucxJobVariables, ucxLog, ucxNodeVariables } from "../ucx.js";

type Transport = Pick<Runtime, "job" | "node">;

const FIRST_WITHOUT_DAPL = 2019;

function runsOnDapl({ version = "" }: MpiSettings): boolean {
  return Number.parseInt(version) < FIRST_WITHOUT_DAPL;
}

const OVER_DAPL: Transport = {
  job: {
    I_MPI_FABRICS: "shm:dapl",
    I_MPI_FALLBACK: "0",
    I_MPI_DAPL_PROVIDER: daplProvider(0),
    // RHEL's library looks in /etc/rdma otherwise.
    DAT_OVERRIDE: DAT_CONF,
  },
  node: {},
};

function provider(context: RuntimeContext): Transport {
  const { cluster, hardware, installation, rails } = context;
  const has = (name: string): boolean =>
    installation.build.some((path) => path.endsWith(`/lib${name}-fi.so`));
  if (hardware.allMellanox && has("mlx")) {
    return {
      job: { FI_PROVIDER: "mlx", ...ucxJobVariables(context) },
      node: ucxNodeVariables(context, rails),
    };
  }
  // The verbs provider asks for a longer completion queue than rxe has.
  if (cluster.fabrics.some(({ type }) => type === "soft-roce") && has("psm3")) {
    return {
      job: { FI_PROVIDER: "psm3", PSM3_HAL: "verbs" },
      node: { PSM3_NIC: deviceList(rails.slice(0, 1)) },
    };
  }
  return { job: { FI_PROVIDER: "verbs" }, node: verbsNodeVariables(rails) };
}

function places({ prefix, build: [anyProvider] }: Installation): Variables {
  return { I_MPI_ROOT: prefix, FI_PROVIDER_PATH: anyProvider && posix.dirname(anyProvider) };
}

function overLibfabric(context: RuntimeContext): Transport {
  const { job, node } = provider(context);
  const { FI_PROVIDER_PATH } = places(context.installation);
  return { job: { I_MPI_FABRICS: "shm:ofi", FI_PROVIDER_PATH, ...job }, node };
}

function runtime(context: RuntimeContext): Runtime {
  const { job, node } = runsOnDapl(context.settings) ? OVER_DAPL : overLibfabric(context);
  return {
    job: { I_MPI_ROOT: context.installation.prefix, I_MPI_PORT_RANGE: HYDRA_PORTS, ...job },
    node,
    mixed: { I_MPI_PLATFORM: "auto" },
    // Intel's own mpirun adapts to the batch system, then takes mpiexec.hydra from PATH.
    scripts: hydraScripts(context, ["mpiexec", "mpiexec.hydra"]),
  };
}

const DEBUG = ["I_MPI_DEBUG=2"];
const STARTUP = /^\[\d+\] (MPI|DAPL) startup\(\): (?!.*(fail|error|not |cannot))/i;

/** Up to release 2018 each rank says, for one, "shm and dapl data transfer modes". */
const transferModeLog: TransportLog = {
  variables: DEBUG,
  lines: STARTUP,
  lanes: (output) =>
    [...output.matchAll(/MPI startup\(\): (.+) data transfer mode/g)].flatMap(([, modes = ""]) =>
      modes.split(/,? and |, /).flatMap((name): Lane[] => {
        if (/^(shm|shared memory|ofi)$/.test(name)) return [];
        if (/^(dapl|ofa|tmi|RDMA)$/.test(name)) return [{ kind: "rdma", name }];
        return [{ kind: /^(tcp|socket)$/.test(name) ? "tcp" : "other", name }];
      }),
    ),
};

const launcher: Launcher = {
  spreads: false,
  // With -f it would ignore the slots.
  command: ({ hostfile, ranks, taggedSsh, isInSlurm }) => [
    ...["mpirun", "-bootstrap", ...(isInSlurm ? ["slurm"] : ["ssh", "-bootstrap-exec", taggedSsh])],
    ...["-machinefile", hostfile, "-n", String(ranks)],
  ],
  logs: [libfabricLog(DEBUG, STARTUP), transferModeLog, psm3Log, ucxLog],
};

export const intel: MpiStack = {
  title: "Intel MPI",
  family: "mpich",
  signature: {
    macros: ["I_MPI_VERSION"],
    version: ({ macro }) => macro("I_MPI_VERSION"),
    versionOutput: { lines: "Intel.*MPI", name: /Intel/ },
    variablePrefixes: ["I_MPI"],
  },
  routes: {
    archive: true,
    // With a home of its own, the installer keeps no record that would stop the next run.
    installer: sh`unprivileged sh installer.sh -s -a -s --eula accept --install-dir "$work/oneapi" || fail "$name failed."
top=("$work"/oneapi/mpi/[0-9]*)
tree=$top`,
  },
  hostfile: "mpich",
  launcher,
  layout: {
    launcher: "mpiexec.hydra",
    programFolders: ["intel64/bin", "bin64", "bin"],
    libraryFolders: [
      ...["intel64/lib/release", "intel64/lib", "intel64/libfabric/lib", "lib64"],
      ...["lib/release", "lib", "libfabric/lib", "opt/mpi/libfabric/lib"],
    ],
  },
  needsUcx: (settings) => settings.origin !== undefined && !runsOnDapl(settings),
  needsDapl: runsOnDapl,
  probeBuild: () => sh`for value in "\${libraries[@]}"; do
  for file in "$value"{/prov,}/lib*-fi.so; do build "$file"; done
done`,
  tunesByHardware: true,
  pmiLibraryVariable: "I_MPI_PMI_LIBRARY",
  places,
  runtime,
};
