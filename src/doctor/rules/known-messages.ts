import type { PlaybookName } from "../../../playbooks/index.js";
import type { Layer } from "../finding.js";
import type { Advice } from "../jobs.js";
import type { Rule } from "../rule.js";

/** What a launcher or library prints for one cause. */
export interface KnownMessage {
  readonly id: string;
  readonly layer: Layer;
  readonly pattern: RegExp;
  /** A line that makes the pattern a mere consequence. */
  readonly unless?: RegExp;
  /** Its groups hold the names of the nodes at fault. Without it, they are those in the lines that match. */
  readonly where?: RegExp;
  readonly confidence?: Rule["confidence"];
  readonly cause: string;
  readonly fix: Advice;
  readonly playbooks?: readonly PlaybookName[];
}

const DEVICE_NOT_AVAILABLE = /network devices? '.*' (is|are) not available/;
const PROXY_LOOKUP = /\[proxy:.*unable to get host address/;

/** These name their cause, wherever they come from. */
export const CONCLUSIVE: readonly KnownMessage[] = [
  {
    id: "launch.slots",
    confidence: "observed",
    layer: "launch",
    pattern: /not enough slots available|All nodes which are allocated for this job are already filled/,
    cause: "the job asks for more ranks than its hosts have slots",
    fix: "Ask for fewer ranks, give the hosts more slots in the hostfile, or pass --oversubscribe.",
  },
  {
    id: "launch.bad-hosts",
    layer: "launch",
    pattern:
      /unable to open (the )?host ?file|(error (in )?parsing|parse error in) (the )?host ?file|Could not resolve hostname|unable to get host address/i,
    unless: PROXY_LOOKUP,
    cause: "the job's hostfile cannot be read, or names a host that does not resolve",
    fix: "Check the hostfile's path, its syntax for this launcher, and the spelling of its names.",
    playbooks: ["hostfiles"],
  },
  {
    id: "launch.own-name",
    layer: "launch",
    pattern: PROXY_LOOKUP,
    where: /\[proxy:\S*@([^\]]+)\]/,
    cause:
      "the node cannot look up the launching node's own host name, to which the launcher's proxy calls back",
    fix: "Add that name to /etc/hosts or DNS, or give the launcher -localhost with a name that all nodes know.",
  },
  {
    id: "launch.pmi",
    layer: "launch",
    confidence: "observed",
    pattern:
      /not built with SLURM's PMI support|cannot find mpi plugin for|can not load PMIx library|Couldn't find the specified plugin name for mpi|Invalid MPI type/,
    cause: "srun and this MPI have no working PMI in common, so the ranks cannot find each other",
    fix: "Give srun --mpi= with a plug-in that srun --mpi=list shows and this MPI was built for, install libpmix if that plug-in cannot load it, or start the job with mpirun inside the allocation.",
  },
  {
    id: "launch.clock",
    layer: "launch",
    pattern: /Job credential expired|Munge decode failed: (Expired|Rewound) credential/i,
    where: /failed on node (\S+):/,
    cause:
      "the node takes Slurm's credential for expired, most likely because its clock differs from the others'",
    fix: "Compare date on the node and on Slurm's controller, and have all take their time from one server.",
  },
  {
    id: "app.not-runnable",
    layer: "application",
    pattern: /(execvp error on file|execve\(\):) (?!\S*(proxy|ssh)\b).*Permission denied/,
    cause: "the program is there, and may not be run",
    fix: "Make the program executable with chmod +x, and check that its file system is not mounted noexec.",
  },
  {
    id: "launch.login",
    layer: "launch",
    pattern: /Host key verification failed|Permission denied \(publickey/,
    cause: "the launcher's ssh is turned away under a name that this job uses",
    fix: "Use the names in /etc/provision/hostfile.*, or make ssh to this name work without a prompt.",
  },
  {
    id: "launch.no-daemon",
    layer: "launch",
    pattern:
      /\b(orted|prted|\w*_proxy|daemon|mpi-env|mpirun|mpiexec|srun)(\.\w+)?['’]?(: | \()((command )?not found|No such file|Permission denied)/i,
    cause: "the launcher or its daemon is missing or cannot be run",
    fix: "Install the same MPI at the same path on every node, and load its module or put it in PATH.",
    playbooks: ["mpi", "modules"],
  },
  {
    id: "launch.mismatch",
    layer: "launch",
    pattern:
      /mismatch in versions|unpack would read past end of buffer|received unexpected process identifier/i,
    // Once a rank has died for want of its device, the others misread their peers.
    unless: DEVICE_NOT_AVAILABLE,
    cause: "the nodes most likely run different versions of MPI or PMIx",
    fix: "Install exactly the same build on all nodes.",
    playbooks: ["mpi"],
  },
  {
    id: "mpi.missing-library",
    layer: "library",
    pattern: /error while loading shared libraries|undefined symbol:|version `\S+' not found/,
    cause: "a shared library is missing, or is another version than the program was built with",
    fix: {
      openmpi:
        "Install the library at the same path on every node, or hand it to the ranks with -x LD_LIBRARY_PATH.",
      mpich:
        "Install the library at the same path on every node, or put its folder in LD_LIBRARY_PATH before you launch.",
    },
    playbooks: ["mpi"],
  },
  {
    id: "mpi.newer-cpu",
    layer: "library",
    pattern: /compiled with \w+ but CPU does not support|Illegal instruction/i,
    cause: "the library or program was built for a newer CPU than this node has",
    fix: "Build it on the oldest CPU, without -march=native or UCX's --enable-optimizations.",
  },
  {
    id: "mpi.locked-memory",
    layer: "access",
    pattern:
      /ibv_(reg_mr|create_cq)\w*.*(Cannot allocate memory|ENOMEM)|RLIMIT_MEMLOCK too small|max locked memory/i,
    cause: "the ranks could not lock memory: their limit is lower than that of a fresh login",
    fix: "Remove any ulimit -l from the job, and set LimitMEMLOCK=infinity for a service or batch daemon that starts it.",
  },
  {
    id: "mpi.open-files",
    layer: "access",
    pattern: /increase the max open files limit|Too many open files/,
    cause: "the job has reached its limit on open files, of which it needs some for every peer",
    fix: "Raise nofile in /etc/security/limits.d, or LimitNOFILE for a batch daemon that starts the job.",
  },
  {
    id: "mpi.pml-mismatch",
    layer: "library",
    pattern: /selected pml \w+, but peer .* selected pml \w+/,
    cause:
      "the ranks have chosen different ways to send, most likely because UCX does not work on some nodes",
    fix: "Pass --mca pml ucx, so that a node on which UCX does not work says why.",
  },
  {
    id: "mpi.needs-dc",
    layer: "library",
    pattern:
      /transports? '[^ ]*\bdc.* not available|no active messages transport.*OFI get address vector map failed/s,
    // A transport that UCX lists with a device is one that the card has.
    unless: /\bdc_mlx5\//,
    cause: "the library wants the DC transport, which these cards do not have",
    fix: "Set UCX_TLS=rc,ud,sm,self.",
  },
  {
    id: "mpi.cross-memory",
    layer: "library",
    pattern:
      /process_vm_(read|write)v.*(delivered|not permitted|errno = 1\b)|Read -1, expected \d+, errno = 1\b/is,
    cause: "the kernel does not let ranks on one node read each other's memory",
    fix: {
      openmpi:
        "Set kernel.yama.ptrace_scope=0. To leave it as it is, set btl_vader_single_copy_mechanism=none, and UCX_TLS without cma.",
      mpich:
        "Set kernel.yama.ptrace_scope=0. To leave it as it is, set MPIR_CVAR_CH4_CMA_ENABLE=0, and UCX_TLS without cma.",
    },
  },
  {
    id: "mpi.bad-value",
    layer: "library",
    pattern: /UCX +ERROR +Invalid value for \w+.*|A requested component was not found/,
    cause:
      "a setting has a value that the library does not accept, or names a component that this build lacks",
    fix: "Correct the setting that the message names, or install the component.",
    playbooks: ["mpi", "modules"],
  },
];

/** These are symptoms with several causes, so the pair matrix is asked first. */
export const SUGGESTIVE: readonly KnownMessage[] = [
  {
    id: "mpi.no-device",
    layer: "library",
    pattern:
      /(network devices?|transports?) '.*' (is|are) not available|no usable transports\/devices|OFI fi_getinfo\(\) failure|PSM3 can't open nic unit|No IB device found|dapl fabric is not available|OFI addrinfo\(\) failed|(?<!EFA specific )fi_getinfo.*No data available|No components were able to be opened in the pml/i,
    cause: "the MPI library finds no RDMA device that it may use",
    fix: "Check the device names in the job's settings, with their port (mlx5_0:1), and that this build of the library has RDMA support.",
    playbooks: ["mpi", "modules"],
  },
  {
    id: "mpi.unreachable",
    layer: "library",
    pattern: /no active messages transport.*Destination is unreachable|OFI get address vector map failed/,
    cause: "the library finds no transport by which one rank can reach another",
    fix: "Check that both ends may use the same transports, on ports of the same fabric, subnet and partition.",
  },
  {
    id: "mpi.packets-lost",
    layer: "library",
    pattern:
      /Transport retry count exceeded|RETRY EXCEEDED|completion with error 12|unhandled timeout error|Endpoint timeout/i,
    cause: "the library's RDMA packets get no answer, although perftest's do",
    fix: "Check that it uses the same port, GID and partition key as perftest. If it fails only under load, set the fabric's qos and the switches' PFC and ECN.",
  },
  {
    id: "launch.daemon-lost",
    layer: "launch",
    pattern:
      /has lost communication with a remote daemon|unable to reliably start one or more daemons|daemon has unexpectedly failed after launch|Unable to run \w+_proxy on/,
    where: /Remote daemon: .* on node (\S+)|Unable to run \w+_proxy on (\S+)/,
    // With these lines the daemon ran, and could not call back.
    unless: /unable to complete a TCP connection/,
    cause: "the launcher's daemon did not start on the node, or has died there",
    fix: "Run ssh NODE true as the job user, and check that it works without a word, and that MPI is at the same path there. If the job had begun, look in the node's log for a crash or the OOM killer.",
  },
  {
    id: "launch.no-callback",
    layer: "launch",
    pattern:
      /unable to complete a TCP connection|check for firewalls|does not know how to route a message|no common network interfaces/i,
    cause: "the launcher's daemons cannot connect back to it",
    fix: {
      openmpi:
        "Hold the launcher to an open network that all nodes share, with oob_tcp_if_include (prte_if_include from release 5 on).",
      mpich: "Hold the launcher to an open network that all nodes share, with -iface.",
    },
    playbooks: ["modules", "firewall"],
  },
];
