import { MPI_FAMILIES } from "../../mpi/stack.js";
import { commonest, groupBy } from "../../text/groups.js";
import { inSubnet, withoutPrefix } from "../../text/ipv4.js";
import { type DoctorInput, type ExaminedNode, unexplainedJobs } from "../input.js";
import { adviceFor, brokeOff } from "../jobs.js";
import { complaint } from "../links.js";
import type { Fault, Rule } from "../rule.js";
import { wrongSettings } from "../settings.js";

const OBSTACLES = [
  {
    id: "launch.hostfile",
    stage: "hostfile",
    about: "The hostfile is missing, or lacks a node",
    cause: "the hostfile, which tells the launcher where to start ranks, is missing or lacks a node",
    fix: "List every node in the hostfile, on the node from which you launch.",
    playbooks: ["hostfiles"],
  },
  {
    id: "launch.setup",
    stage: "setup",
    about: "The job user's login shell cannot load the MPI module",
    cause: "the job user's login shell cannot set MPI up",
    fix: "Log in as the user and load the module by hand. Mend the start-up file or the modulefile that it complains of.",
    playbooks: ["mpi", "modules"],
  },
  {
    id: "launch.compiler",
    stage: "compile",
    about: "The MPI compiler is missing or fails",
    cause: "MPI's compiler is missing or does not work",
    fix: "Install the MPI library's development files and a C compiler, and put the library's bin folder in the user's PATH.",
    playbooks: ["mpi", "modules"],
  },
  {
    id: "launch.copy",
    stage: "copy",
    about: "The node has no folder from which the test program can run",
    cause: "the test program could not be put on the node",
    fix: "Check the free space and the mount options of /run, /var/tmp and /tmp.",
  },
] as const;

const INTERFACE_SETTINGS = /^((OMPI|PRTE)_MCA_(oob_tcp|btl_tcp|prte)_if_include|(I_MPI_)?HYDRA_IFACE)$/;
const DAEMONS = Object.values(MPI_FAMILIES).flatMap(({ daemons }) => daemons);

export const launchRules: readonly Rule[] = [
  {
    id: "launch.interface",
    layer: "launch",
    phase: "job",
    about: "The launcher is held to an interface that the node lacks",
    breaks: ["mpi"],
    find: wrongInterfaces,
  },
  ...OBSTACLES.map(({ id, stage, about, ...finding }): Rule => ({
    id,
    layer: "launch",
    phase: "job",
    // The shell or the compiler fails for a reason that only a trial can find.
    confidence: stage === "setup" || stage === "compile" ? "suspected" : "observed",
    about,
    breaks: ["mpi"],
    find: (input) => [
      ...unexplainedJobs(input)
        .filter(({ outcome }) => outcome === stage)
        .map(({ nodes, stuck, summary, output }) => ({
          ...finding,
          nodes: stage === "copy" ? stuck : nodes.slice(0, 1),
          alsoAffects: stuck,
          evidence: [summary, complaint({ output }) ?? "expected it to work"],
        })),
      ...input.nodes.flatMap(({ name, loginFailure }) => {
        if (stage !== "setup" || !loginFailure || input.explained("mpi", name)) return [];
        const said = complaint(loginFailure) ?? "the shell ended early";
        const evidence = [`${name}: ${loginFailure.command}: ${said}; expected it to work`];
        return { ...finding, nodes: [name], evidence };
      }),
    ],
  })),
  {
    id: "launch.remote-path",
    layer: "launch",
    phase: "job",
    about: "The launcher's daemon is not in the PATH that ssh gives",
    breaks: ["mpi"],
    find: (input) =>
      failedLaunches(input).flatMap(({ launcher, others, output }) => {
        const daemon = DAEMONS.find((name) =>
          new RegExp(`\\b${name}\\b.*(not found|No such file)`, "i").test(output),
        );
        if (daemon === undefined) return [];
        const withoutPath = others.filter(({ remote }) => remote && !remote.programs[daemon]);
        // A launcher that is called by its full path needs no PATH there, so a node that lacks the daemon is the cause.
        const withoutDaemon = withoutPath.filter(({ login }) => !login?.programs[daemon]);
        return (withoutDaemon.length > 0 ? withoutDaemon : withoutPath).map(({ name, login }) => ({
          nodes: [name],
          cause: login?.programs[daemon]
            ? "MPI is in the user's PATH after a login, and not in the bare shell that the launcher's ssh gets"
            : "the launcher cannot find its daemon here: MPI is not installed, or in another place",
          evidence: [
            `${name}: ssh finds no ${daemon}, expected ${launcher.login?.programs[daemon] ?? "it"} as on ${launcher.name}`,
          ],
          fix: "Install MPI at one path on all nodes, and call mpirun by its full path, or set PATH at the very top of the user's .bashrc or .cshrc.",
          // Someone has moved a daemon that a login still finds, and apply does not move it back.
          playbooks: login?.programs[daemon] ? [] : ["mpi"],
        }));
      }),
  },
  {
    id: "launch.versions",
    layer: "launch",
    phase: "job",
    about: "The nodes run different MPI libraries or versions",
    breaks: ["mpi"],
    find: (input) =>
      failedLaunches(input).flatMap(({ launcher, others }) => {
        const versionOf = (node: ExaminedNode): string | undefined =>
          (node === launcher ? undefined : node.remote?.mpiVersion) ?? node.login?.mpiVersion;
        const known = [launcher, ...others].filter(versionOf);
        const usual = commonest(known.map(versionOf));
        return known
          .filter((node) => versionOf(node) !== usual)
          .map((node) => ({
            nodes: [node.name],
            cause: "the node runs another MPI than its peers, and all must run exactly the same",
            evidence: [
              `${node.name}: ${(node.remote ?? node.login)?.programs.mpirun ?? "its MPI"} is ${versionOf(node)}, expected ${usual}`,
            ],
            fix: "Install one build on all nodes, and put it first in the user's PATH there.",
            playbooks: ["mpi", "modules"],
          }));
      }),
  },
  {
    id: "launch.pmix",
    layer: "launch",
    phase: "job",
    confidence: "suspected",
    about: "Open MPI before 4.1.6 with PMIx 4.2.3 or later",
    breaks: ["mpi"],
    find: (input) =>
      failedLaunches(input).flatMap(({ launcher, others }) =>
        [launcher, ...others].flatMap(({ name, login, doctorFacts }) => {
          const pmix = doctorFacts?.machine.packages.libpmix2 ?? doctorFacts?.machine.packages.pmix ?? "";
          const isOldOpenMpi = /Open MPI 4\.(0\.|1\.[0-5]\b)/.test(login?.mpiVersion ?? "");
          if (!isOldOpenMpi || !/^4\.2\.([3-9]|\d\d)/.test(pmix)) return [];
          return {
            nodes: [name],
            cause:
              "most likely this Open MPI's daemons cannot call back, since it does not work with this PMIx",
            evidence: [
              `${name}: ${login?.mpiVersion} with PMIx ${pmix}, expected Open MPI 4.1.6 or PMIx 4.2.2 and older`,
            ],
            fix: "Use Open MPI 4.1.6 or later, or build it with its own PMIx (--with-pmix=internal).",
          };
        }),
      ),
  },
  // Containers' bridges are on most machines and usually harmless, so a job must have failed with nothing holding it to a network.
  {
    id: "launch.stray-network",
    layer: "launch",
    phase: "job-possible",
    about: "MPI tries an interface, such as docker0, that does not lead to the peers",
    breaks: ["mpi"],
    find: (input) =>
      failedLaunches(input).flatMap(({ launcher, others, output, stack }) => {
        const pinned = launcher.login?.settings.some(({ name }) => INTERFACE_SETTINGS.test(name));
        const held = [launcher, ...others].flatMap(({ name: node, facts }) =>
          facts.network.flatMap(({ name, up, addresses }) =>
            up && name !== "lo"
              ? addresses.map((cidr) => ({ node, name, address: withoutPrefix(cidr) }))
              : [],
          ),
        );
        return groupBy(held, ({ address }) => address).flatMap((holders) => {
          const [{ address, name }] = holders;
          const isBlamed = output.includes(`${address}:`) && /connect/i.test(output);
          const isCluster = input.cluster.fabrics.some(({ subnet }) => subnet && inSubnet(address, subnet));
          if (isCluster || !(isBlamed || (holders.length > 1 && !pinned))) return [];
          const nodes = holders.map(({ node }) => node);
          return {
            nodes,
            cause: `${isBlamed ? "MPI tries" : "MPI most likely tries"} a network that does not lead to the other nodes`,
            evidence: [
              `${nodes.join(", ")}: ${name} has ${address}${nodes.length > 1 ? ", expected each address on one node only" : ", which the job could not connect to"}`,
            ],
            fix: adviceFor(
              { stack },
              {
                openmpi:
                  "Hold MPI to the cluster's network with oob_tcp_if_include and btl_tcp_if_include, and to the RDMA port with UCX_NET_DEVICES.",
                mpich:
                  "Hold the launcher to the cluster's network with -iface, and MPI to the RDMA port with UCX_NET_DEVICES or FI_VERBS_IFACE.",
              },
            ),
            playbooks: ["modules"],
          };
        });
      }),
  },
];

/** The nodes of the unexplained jobs that did not end well, with each job's launching node. */
function failedLaunches(
  input: DoctorInput,
): { launcher: ExaminedNode; others: ExaminedNode[]; output: string; stack?: string }[] {
  return unexplainedJobs(input)
    .filter(brokeOff)
    .flatMap(({ nodes, output, stack }) => {
      const [launcher, ...others] = nodes.flatMap((name) => input.named(name) ?? []);
      return launcher ? { launcher, others, output, stack } : [];
    });
}

function wrongInterfaces(input: DoctorInput): Fault[] {
  return wrongSettings(input, INTERFACE_SETTINGS, ({ value }, { node }) => {
    const usable = node.facts.network.filter(
      ({ name, up, addresses }) => name !== "lo" && up && addresses.length > 0,
    );
    const fits = (wanted: string): boolean =>
      usable.some(
        ({ name, addresses }) =>
          name === wanted ||
          (/^[\d.]+\/\d+$/.test(wanted) && addresses.some((held) => inSubnet(withoutPrefix(held), wanted))),
      );
    if (input.explained("ip", node.name) || value.split(",").some(fits)) return undefined;
    return `one of ${usable.map(({ name, addresses }) => `${name} (${addresses[0]})`).join(", ")}`;
  }).map(({ node, setting, seen }) => ({
    nodes: [node.name],
    cause: "the launcher is held to a network interface that does not lead to the other nodes",
    evidence: [seen],
    fix: `Set ${setting.name} to the cluster's subnet or interface in ${setting.origin}.`,
    playbooks: ["modules"],
  }));
}
