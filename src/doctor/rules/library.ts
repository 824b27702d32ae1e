import type { PlaybookName } from "../../../playbooks/index.js";
import { portName, type Rail } from "../../facts/rails.js";
import { carriesMpi } from "../../model/cluster.js";
import { portsIn } from "../../model/rdma.js";
import { MPI_STACKS, STACKS } from "../../mpi/stacks.js";
import { ENVIRONMENT, type Setting } from "../gather/shell-view.js";
import { type DoctorInput, type ExaminedNode, unexplainedJobs } from "../input.js";
import { hasFailed } from "../jobs.js";
import { checkRule, type LocalRule, nodeRule, type Rule } from "../rule.js";
import { allows, inForce, wrongSettings } from "../settings.js";

const RDMA_TRANSPORTS = ["rc", "dc", "ud", "ib"];

const MISCONFIGURATIONS: readonly Misconfiguration[] = [
  {
    id: "mpi.device",
    about: "MPI is told to use a device or port that the node lacks, or that is not cabled",
    names:
      /^(UCX_NET_DEVICES|OMPI_MCA_btl_openib_if_include|MV2_IBA_HCA|MV2_DEFAULT_PORT|FI_VERBS_DEVICE_NAME|FI_VERBS_IFACE|PSM3_NIC)$/,
    cause:
      "MPI is told to use a device or port that is not this node's working RDMA port, so it fails or falls back to TCP",
    expected({ name, value }, node) {
      const ports = activePorts(node);
      const devices = ports.map((port) => port.replace(/:.*/, ""));
      const own = rails(node);
      const netdevs = own.map(({ port }) => port.netdev);
      const [right, wanted] = {
        UCX_NET_DEVICES: [[...ports, "all"], own.map(portName)],
        MV2_DEFAULT_PORT: [own.map(({ port }) => String(port.number))],
        FI_VERBS_IFACE: [netdevs.some((one) => one?.startsWith(value)) ? [value] : [], netdevs],
      }[name] ?? [[...ports, ...devices, "any"], own.map(({ device }) => device.name)];
      const given = name === "MV2_IBA_HCA" ? value.replaceAll(":", ",") : value;
      const isRight = /[*?[]/.test(value) || allows(given, (one) => right?.includes(one) ?? false, ports);
      return isRight ? undefined : (wanted ?? right ?? []).join(",");
    },
  },
  {
    id: "mpi.gid",
    about: "MPI is told to use a RoCE GID that is not the fabric address's",
    names: /^(UCX_IB_GID_INDEX|MV2_DEFAULT_GID_INDEX|FI_VERBS_GID_IDX|OMPI_MCA_btl_openib_gid_index)$/,
    cause: "MPI is told to use the wrong GID, which is RoCE's source address, so its packets do not arrive",
    expected({ value }, node) {
      const wrong = rails(node).find(
        ({ gidIndex }) => gidIndex !== undefined && /^\d+$/.test(value) && Number(value) !== gidIndex,
      );
      const chosen = wrong?.port.gids.find(({ index }) => index === Number(value));
      return (
        wrong &&
        `${wrong.gidIndex}, the GID of ${wrong.hca.address}; index ${value} is ${chosen ? `${chosen.gid} (${chosen.type})` : "empty"}`
      );
    },
  },
  {
    id: "mpi.rdma-excluded",
    about: "A setting leaves UCX or libfabric no RDMA transport",
    names: /^(UCX_TLS|FI_PROVIDER|I_MPI_OFI_PROVIDER|I_MPI_FABRICS|I_MPI_DEVICE)$/,
    cause: "a setting shuts out every RDMA transport, so MPI fails or uses TCP",
    expected({ name, value }) {
      if (name !== "UCX_TLS")
        return /^(shm:)?(tcp|sock(ets)?|udp|ssm)\b/.test(value)
          ? "an RDMA provider such as verbs or mlx"
          : undefined;
      const isOpen = value.startsWith("^")
        ? !/[\^,]ib\b/.test(value) && allows(value, () => true, ["rc", "dc", "ud"])
        : allows(value, (one) => /^(all|ib|rc|dc|ud|srd)/.test(one), RDMA_TRANSPORTS);
      return isOpen ? undefined : "rc,sm,self or ^tcp";
    },
  },
  {
    id: "mpi.ucx-off",
    about: "Open MPI's configuration turns UCX off, as Debian's and Ubuntu's packages do",
    names: /^OMPI_MCA_pml$/,
    cause: "Open MPI is set not to use UCX, its way to RDMA, so it uses TCP without a word",
    expected({ value }, _, all) {
      const usesOpenib = /^[^^]*openib|^\^tcp$/.test(all.get("OMPI_MCA_btl")?.value ?? "");
      return usesOpenib || allows(value, (one) => /^(ucx|cm|yalla)$/.test(one), ["ucx"]) ? undefined : "ucx";
    },
  },
  {
    id: "mpi.soft-roce",
    isHarmlessToSome: true,
    about: "UCX on soft-RoCE lacks the setting without which it drops its own datagrams",
    names: /^UCX_TLS$|^UCX_NET_DEVICES$/,
    cause:
      "over soft-RoCE, UCX drops the datagrams that set its connections up unless it is told not to check their GID",
    expected: ({ name }, node, all) =>
      name === (all.has("UCX_NET_DEVICES") ? "UCX_NET_DEVICES" : "UCX_TLS") &&
      rails(node).some(({ device }) => device.parent) &&
      !/^n/i.test(all.get("UCX_UD_VERBS_ETH_DGID_CHECK")?.value ?? "y")
        ? "UCX_UD_VERBS_ETH_DGID_CHECK=n beside it"
        : undefined,
  },
];

const MPI_PLAYBOOKS: readonly PlaybookName[] = ["driver", "mpi", "hostfiles", "modules"];
const MOST_DIFF_LINES = 4;

export const libraryRules: readonly Rule[] = [
  buildRule(
    "mpi.other-driver",
    "HPC-X was built for another driver than the node's",
    ({ doctorFacts, login }, input) => {
      if (!doctorFacts) return undefined;
      const prefix = login?.programs.mpirun;
      const found = MPI_STACKS.map((stack) => ({ stack, prefix, version: "here", env: {} }));
      const warning = [...input.cluster.mpi, ...found]
        .map((settings) => STACKS[settings.stack].driverWarning?.(settings, doctorFacts.driverStack.vendor))
        .find(Boolean);
      if (!warning) return undefined;
      return {
        confidence: "suspected",
        cause:
          "this MPI was built for another RDMA driver than the node has, so it most likely cannot use the cards",
        seen: [],
        more: [warning],
        fix: "Install the build of HPC-X whose name has this node's driver and version.",
      };
    },
  ),
  buildRule(
    "mpi.ucx-without-verbs",
    "UCX was built or installed without its RDMA transports",
    ({ login, ports }) => {
      const transports = login?.ucxTransports;
      if (!transports || ports.length === 0 || transports.some((one) => /^(rc|dc|ud)_/.test(one)))
        return undefined;
      if (login.ucxComplains) return undefined;
      return {
        confidence: "suspected",
        cause: "UCX, through which MPI reaches RDMA, lacks its RDMA transports here and can only use TCP",
        seen: `ucx_info -d lists ${transports.filter((one) => one.startsWith("tcp")).join(", ") || "no network"}, expected rc_verbs or rc_mlx5 too`,
        fix: "Reinstall UCX with its verbs module, libuct_ib.so (libucx0 on Debian, ucx-ib on RHEL). Before building it yourself, install the libibverbs and librdmacm headers.",
      };
    },
  ),
  buildRule("mpi.tcp-build", "MPICH was built with a device that has no RDMA", ({ login }) => {
    const device = /\bch3:(nemesis|sock)\S*/.exec(login?.mpiVersion ?? "")?.[0];
    if (!device) return undefined;
    return {
      cause: "this MPI was built without RDMA and can only use TCP",
      seen: `mpichversion says its device is ${device}, expected ch4:ucx or ch4:ofi`,
      fix: "Rebuild it with --with-device=ch4:ucx, or let provision install one.",
    };
  }),
  {
    id: "mpi.dat-conf",
    layer: "library",
    phase: "job",
    about: "dat.conf has no line for the node's adapter",
    breaks: ["mpi", "cm"],
    find(input) {
      const inUse =
        input.jobs.some((job) => hasFailed(job) && /dapl|dat_ia_open|DAT_/i.test(job.output)) ||
        input.checks.some(({ id, status }) => id === "mpi.dapl" && status === "fail");
      return (inUse ? input.nodes : []).flatMap((node) => {
        const { name, login } = node;
        const chosen = inForce(login?.settings ?? []).get("I_MPI_DAPL_PROVIDER")?.value;
        const lines = (login?.datConf ?? []).filter(
          (line) => chosen === undefined || line.startsWith(`${chosen} `),
        );
        if (!login || lines.some((line) => reachesAPort(line, node)) || input.explained("verbs", name))
          return [];
        const adapters = lines.flatMap((line) => /"\S+ \d+"/.exec(line)?.[0] ?? []);
        return {
          nodes: [name],
          cause: "uDAPL's list of adapters, /etc/dat.conf, has no line for this node's port",
          evidence: [
            `${name}: ${chosen ?? "dat.conf"} names ${adapters.join(", ") || "nothing"}, expected ${node.ports.map(({ rail }) => `"${rail?.device.name} ${rail?.port.number}"`).join(" or ")}`,
          ],
          fix: "Add a line for the adapter at the top of /etc/dat.conf.",
          playbooks: ["mpi"],
        };
      });
    },
  },
  ...MISCONFIGURATIONS.map(({ id, about, names, cause, expected, isHarmlessToSome }): Rule => ({
    id,
    layer: "library",
    phase: "job",
    confidence: isHarmlessToSome ? "suspected" : "observed",
    about,
    breaks: ["mpi"],
    find: (input) =>
      wrongSettings(input, names, (setting, { node, nodes, settings }) => {
        const hasOtherCause = isHarmlessToSome
          ? input.explained("mpi", ...nodes)
          : input.explained("verbs", node.name);
        return hasOtherCause ? undefined : expected(setting, node, settings);
      }).map(({ node, stack, setting, seen }) => {
        const unloaded = input.wasApplied && setting.origin.startsWith("/etc/openmpi");
        return {
          nodes: [node.name],
          cause,
          evidence: [seen],
          fix: unloaded ? `Run module load mpi/${stack} before mpirun.` : remedy(setting),
          playbooks: /provision|modulefiles|lmod/.test(setting.origin) || unloaded ? ["modules"] : [],
        };
      }),
  })),
  checkRule({
    id: "mpi.other-stack",
    layer: "library",
    phase: "job",
    breaks: [],
    check: "mpi.job",
    when: ({ fault }) => fault === "other-mpi",
    cause: "another MPI than the job user's is installed, and does not run over RDMA as it was found",
  }),
  {
    id: "mpi.changed",
    layer: "library",
    phase: "job-possible",
    about: "MPI fails, and its packages or files differ from what the inventory describes",
    breaks: ["mpi"],
    find: (input) =>
      unexplainedJobs(input)
        .filter(({ whose }) => whose === "test")
        .flatMap(({ nodes, summary }) =>
          (input.examination?.drift ?? [])
            .filter(
              ({ node, playbook }) => nodes.includes(node) && MPI_PLAYBOOKS.some((name) => name === playbook),
            )
            .map(({ node, summary: change, diff = "" }) => ({
              nodes: [node],
              cause:
                "MPI fails, most likely because its installation or settings here are not what the inventory describes",
              evidence: [
                summary,
                `${node}: apply would ${change}`,
                ...(diff.match(/^[-+](?![-+]{2}).*/gm) ?? []).slice(0, MOST_DIFF_LINES),
              ],
              fix: "provision apply",
              playbooks: MPI_PLAYBOOKS,
            })),
        ),
  },
];

interface Misconfiguration {
  readonly id: string;
  readonly about: string;
  readonly names: RegExp;
  readonly cause: string;
  /** Some versions of the library work in spite of it, so any other cause comes first. */
  readonly isHarmlessToSome?: boolean;
  /** What the value should be, when it is wrong on this node. */
  readonly expected: (
    setting: Setting,
    node: ExaminedNode,
    all: ReadonlyMap<string, Setting>,
  ) => string | undefined;
}

function rails({ ports }: ExaminedNode): Rail[] {
  return ports.filter(carriesMpi).flatMap(({ rail }) => rail ?? []);
}

function activePorts({ facts }: ExaminedNode): string[] {
  return portsIn(facts.rdma).flatMap((one) => (one.port.state === "ACTIVE" ? portName(one) : []));
}

function remedy({ name, kind, origin }: Setting): string {
  if (kind === "command")
    return `Correct ${name} in the command. Devices, ports and GIDs can differ between nodes, so one value may not fit all.`;
  return `Correct ${name} in ${origin === ENVIRONMENT ? "the user's environment" : origin}, or remove it there.`;
}

/** A rule about the library on the nodes of jobs that went wrong, where the job user can use RDMA. */
function buildRule(id: string, about: string, find: LocalRule<ExaminedNode>["find"]): Rule {
  const isAbleButFailing = ({ name }: ExaminedNode, { jobs, explained }: DoctorInput): boolean =>
    jobs.some((job) => hasFailed(job) && job.nodes.includes(name)) &&
    !explained("access", name) &&
    !explained("verbs", name);
  const rule = { id, layer: "library", phase: "job", about, breaks: ["mpi"] } as const;
  return nodeRule({
    ...rule,
    find: (node, input) => (isAbleButFailing(node, input) ? find(node, input) : undefined),
  });
}

/** Whether a line of dat.conf names a working port: "mlx5_0 1" or "ib0 0". */
function reachesAPort(line: string, { ports }: ExaminedNode): boolean {
  const [, adapter, number] = /"(\S+) (\d+)"/.exec(line) ?? [];
  return ports.some(
    ({ rail, holder }) =>
      adapter === holder?.name || (adapter === rail?.device.name && Number(number) === rail?.port.number),
  );
}
