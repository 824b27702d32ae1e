import { shellScript } from "../../text/shell.js";
import { portList } from "../devices.js";
import { type Lane, LAUNCH_PORTS, type Launcher, launchSubnet, type TransportLog } from "../launcher.js";
import { providerLanes } from "../libfabric.js";
import { nodeScriptIn } from "../paths.js";
import { daemon, scriptFrom } from "../scripts.js";
import type { MpiStack, Runtime, RuntimeContext, Variables } from "../stack.js";
import { ucxJobVariables, ucxLog, ucxNodeVariables } from "../ucx.js";

const launcherScript = scriptFrom<{
  ports: typeof LAUNCH_PORTS;
  portLists: readonly string[];
  program: string;
}>("mpi/launcher");

interface RunTimeEnvironment {
  readonly daemon: string;
  readonly variables: Variables;
  readonly portLists: readonly string[];
}

/** The launch agent starts the daemons on other nodes. The other agent reaches the ranks that mpirun starts itself. */
function runTimeEnvironment(context: RuntimeContext): RunTimeEnvironment {
  const [launchAgent, rankAgent] = [`${context.folder}/daemon`, nodeScriptIn(context.folder)];
  if (context.installation.build.includes("orte")) {
    return {
      daemon: "orted",
      variables: {
        OMPI_MCA_orte_launch_agent: launchAgent,
        OMPI_MCA_orte_fork_agent: rankAgent,
        OMPI_MCA_oob_tcp_if_include: launchSubnet(context),
      },
      portLists: ["OMPI_MCA_oob_tcp_dynamic_ipv4_ports"],
    };
  }
  return {
    daemon: "prted",
    variables: {
      PRTE_MCA_prte_launch_agent: launchAgent,
      PRTE_MCA_odls_base_exec_agent: rankAgent,
      PRTE_MCA_prte_if_include: launchSubnet(context),
    },
    // Releases of PRRTE differ in the name.
    portLists: ["PRTE_MCA_oob_tcp_dynamic_ipv4_ports", "PRTE_MCA_prte_dynamic_ipv4_ports"],
  };
}

function overUcx(context: RuntimeContext): Pick<Runtime, "job" | "node"> {
  return {
    job: {
      // With one choice, a job that cannot use UCX stops. Debian's own configuration turns UCX off.
      OMPI_MCA_pml: "ucx",
      OMPI_MCA_osc: "ucx,sm",
      OMPI_MCA_btl: context.installation.build.includes("orte") ? "self,vader" : "self,sm",
      OMPI_MCA_pml_ucx_tls: "any",
      OMPI_MCA_pml_ucx_devices: "any",
      ...ucxJobVariables(context),
    },
    node: ucxNodeVariables(context, context.rails),
  };
}

/** For builds from before UCX. */
function overOpenib({ cluster, rails }: RuntimeContext): Pick<Runtime, "job" | "node"> {
  const roce = cluster.fabrics.some(({ type }) => type !== "infiniband");
  return {
    job: {
      OMPI_MCA_pml: "ob1",
      OMPI_MCA_btl: "^tcp",
      OMPI_MCA_btl_openib_allow_ib: "1",
      OMPI_MCA_btl_openib_cpc_include: roce ? "rdmacm" : undefined,
    },
    node: { OMPI_MCA_btl_openib_if_include: portList(rails) },
  };
}

function runtime(context: RuntimeContext): Runtime {
  const { installation, settings } = context;
  const { build, programFolder, suffix } = installation;
  const { job, node } = build.includes("ucx") ? overUcx(context) : overOpenib(context);
  const launch = runTimeEnvironment(context);
  const launchers = ["mpirun", "mpiexec"].map((name) =>
    launcherScript(`bin/${name}`, {
      ports: LAUNCH_PORTS,
      portLists: launch.portLists,
      program: `${programFolder}/${name}${suffix}`,
    }),
  );
  return {
    job: {
      // An archive may have been built for another place.
      OPAL_PREFIX: settings.origin?.method === "archive" ? installation.prefix : undefined,
      ...job,
      OMPI_MCA_btl_tcp_if_include: launchSubnet(context),
      ...launch.variables,
    },
    node,
    forwarded: /^(OMPI|PRTE)_MCA_/,
    scripts: [...launchers, daemon(context, "daemon", launch.daemon)],
  };
}

const FROM_HOST = String.raw`\[([^\s:.[\]]+)[^\s:]*:\d+\] `;
const PML = new RegExp(String.raw`${FROM_HOST}select: component (\w+) selected`, "g");
const BTL = new RegExp(String.raw`${FROM_HOST}mca: bml: Using (?!self |sm |vader |smcuda )(\w+) btl`, "g");
const PROVIDER = new RegExp(String.raw`${FROM_HOST}\S+ mtl:ofi:prov(?:ider)?: (?!none\b)(\S+)`, "g");
const BTL_KINDS: Readonly<Record<string, Lane["kind"]>> = { openib: "rdma", tcp: "tcp" };

const OPENMPI_NOISE =
  /\] (mca: base: |check:select: |select: (init|component \S+ (not|finalized))|selected \S+ best)/;

/** The pml carries the messages. `ucx` has a log of its own, `ob1` hands them to a btl, and `cm` to libfabric. */
function lanes(output: string): Lane[] {
  const named = (pattern: RegExp): [string, string][] =>
    [...output.matchAll(pattern)].map(([, hostname = "", name = ""]) => [hostname, name]);
  const pmls = named(PML);
  // A host's first line counts: release 4.1 goes on to call the device a provider too.
  const providers = new Map(named(PROVIDER).reverse());
  const withOb1 = new Set(pmls.flatMap(([hostname, pml]) => (pml === "ob1" ? hostname : [])));
  return [
    ...pmls
      .filter(([, pml]) => pml !== "ucx" && pml !== "ob1")
      .flatMap(([hostname, pml]): Lane[] => {
        const provider = pml === "cm" ? providers.get(hostname) : undefined;
        return provider
          ? providerLanes(provider, hostname)
          : [{ hostname, kind: "other", name: `pml ${pml}` }];
      }),
    ...named(BTL)
      .filter(([hostname]) => withOb1.has(hostname))
      .map(([hostname, btl]) => ({
        hostname,
        kind: BTL_KINDS[btl] ?? "other",
        name: `pml ob1 with btl ${btl}`,
      })),
  ];
}

const openmpiLog: TransportLog = {
  variables: [
    "OMPI_MCA_pml_base_verbose=10",
    "OMPI_MCA_btl_base_verbose=1",
    "OMPI_MCA_opal_common_ofi_verbose=1",
  ],
  lines: /\] (select: component |mca: bml: |\S+ (mtl:ofi:|fi_getinfo\(\): Success))/,
  lanes,
};

const launcher: Launcher = {
  spreads: true,
  command: ({ hostfile, ranks, tag }) => [
    "env",
    // No component reads these, but mpirun repeats them on the command line of each remote daemon.
    // Releases up to 4 take the first kind of variable, and later ones the second.
    ...[`OMPI_MCA_provision_tag=${tag}`, `PRTE_MCA_provision_tag=${tag}`],
    ...["mpirun", "--hostfile", hostfile, "-n", String(ranks), "--map-by", "node"],
  ],
  logs: [openmpiLog, ucxLog],
  noise: OPENMPI_NOISE,
};

const VERSION_MACROS = ["OMPI_MAJOR_VERSION", "OMPI_MINOR_VERSION", "OMPI_RELEASE_VERSION"];

export const openmpi: MpiStack = {
  title: "Open MPI",
  family: "openmpi",
  signature: {
    macros: VERSION_MACROS,
    version: ({ macro }) => VERSION_MACROS.flatMap((name) => macro(name) ?? []).join(".") || undefined,
    versionOutput: { lines: String.raw`Open ?(MPI|RTE)\)`, name: /Open MPI/ },
    variablePrefixes: ["OMPI", "PRTE", "PMIX", "OPAL"],
  },
  routes: {
    archive: true,
    source: {
      configure: ["--with-ucx", "--with-pmix=internal", "--with-hwloc=internal", "--with-libevent=internal"],
    },
  },
  hostfile: "openmpi",
  launcher,
  layout: { launcher: "mpirun", programFolders: ["bin"], libraryFolders: ["lib", "lib64"] },
  needsUcx: ({ origin }) => origin?.method === "source",
  probeBuild: () => shellScript("src/mpi/stacks/openmpi-build.sh"),
  withoutRdma: (build) =>
    build.includes("ucx") || build.includes("openib") ? undefined : "it has neither UCX nor openib",
  runtime,
};
