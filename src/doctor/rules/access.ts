import { commonest } from "../../text/groups.js";
import { isTooLittle } from "../../verify/access/ssh.js";
import { accountOf, hasSlots } from "../../verify/nodes/tested-cluster.js";
import { ran } from "../../verify/run-tool.js";
import type { LimitLine } from "../gather/facts.js";
import { unexplainedJobs, type ExaminedNode } from "../input.js";
import { nodeRule, type Rule } from "../rule.js";
import { NEEDS_JOB } from "./ssh.js";

/** Limits below which a launcher's daemon or a rank may not start, by `ulimit`'s letter. */
const OTHER_LIMITS = [
  { letter: "n", item: "nofile", least: 256, what: "open files" },
  { letter: "u", item: "nproc", least: 64, what: "processes" },
  { letter: "v", item: "as", least: 2 ** 21, what: "KiB of address space" },
] as const;

const OPEN_DEVICE_FILES =
  "Run chmod a+rx /dev/infiniband; chmod a+rw /dev/infiniband/{uverbs*,rdma_cm}, and remove any udev rule that narrows them.";
const LOOK_FOR_POLICY =
  "Look for a device policy on the user's cgroup, an access list (getfacl), and a denial by SELinux or AppArmor.";
const OPEN_PROVIDERS =
  "Make /etc/libibverbs.d and the providers readable for all, and check the user's LD_LIBRARY_PATH and RDMAV_DRIVERS.";

export const accessRules: readonly Rule[] = [
  nodeRule({
    id: "user.missing",
    layer: "access",
    about: "The job user does not exist on the node",
    breaks: ["ssh", "access"],
    find(node, { user }) {
      if (user === undefined || !hasSlots(node) || accountOf(node, user)) return undefined;
      return {
        cause: "the job user has no account here",
        seen: `getent passwd ${user} finds nothing, expected the account`,
        fix: "Create the user with the same uid as on the other nodes, or mend the node's link to your directory service.",
      };
    },
  }),
  nodeRule({
    id: "user.no-login",
    layer: "access",
    about: "The job user's account is expired, barred by sshd, or has no shell",
    breaks: ["ssh"],
    find(node, { user = "", evidence }) {
      const { name, doctorFacts } = node;
      const failed = evidence.logins.find(
        ({ to, run, memlock }) => to === name && ran(run) && memlock === undefined,
      );
      const shell = accountOf(node, user)?.shell ?? "";
      const seen = [
        ...(/\/(nologin|false)$/.test(shell) ? [`${user}'s shell is ${shell}`] : []),
        ...(doctorFacts?.loginPolicy.refusals.filter((line) => !line.includes("bad ownership")) ?? []),
        ...(failed && ran(failed.run)
          ? (/.*(account has expired|password has expired).*/i.exec(failed.run.output)?.slice(0, 1) ?? [])
          : []),
      ];
      if (!failed || seen.length === 0 || (ran(failed.run) && NEEDS_JOB.test(failed.run.output)))
        return undefined;
      return {
        // sshd only says that PAM refused, and any of its modules may have.
        confidence: seen.every((line) => /PAM account|Access denied/.test(line)) ? "suspected" : "observed",
        cause: "the job user's account may not log in here, so no rank can start",
        seen: seen.map((line) => `${line}; expected a login`),
        fix: "Give the account a shell (usermod -s), lift its expiry (chage), or let it in through sshd's AllowUsers and DenyUsers.",
      };
    },
  }),
  {
    id: "user.uid",
    layer: "access",
    about: "The job user's uid differs between the nodes (a warning)",
    breaks: [],
    find({ nodes, user = "" }) {
      const uids = nodes.flatMap((node) =>
        [accountOf(node, user)].flatMap((one) => (one ? { name: node.name, uid: one.uid } : [])),
      );
      const usual = commonest(uids.map(({ uid }) => uid));
      return uids
        .filter(({ uid }) => uid !== usual)
        .map(({ name, uid }) => ({
          nodes: [name],
          severity: "warning",
          cause: "the job user has another uid here, which breaks shared folders and Slurm",
          evidence: [`${name}: ${user} has uid ${uid}, expected ${usual}`],
          fix: "Give the user one uid on all nodes with usermod -u.",
        }));
    },
  },
  nodeRule({
    id: "user.device-closed",
    layer: "access",
    about: "Root can use the RDMA device, and the job user cannot",
    breaks: ["access"],
    needs: "device",
    find({ doctorFacts, login, remote, ports }, { user }) {
      const { files = {}, fileOf = {}, library } = doctorFacts?.verbsAccess ?? {};
      const devices = ports.flatMap(({ rail }) => rail?.device.name ?? []);
      const needed = ["/dev/infiniband", "/dev/infiniband/rdma_cm", ...devices.map((one) => fileOf[one])];
      const closed = ((login ?? remote)?.closed ?? []).filter((path) => needed.includes(path));
      const unseen = devices.filter(
        (device) => library?.devices.includes(device) && login?.verbs?.devices.includes(device) === false,
      );
      const narrow = closed.filter((path) => !/^(c.{6}rw|d.{8}x)/.test(files[path] ?? ""));
      const described = (path: string): string =>
        `${path} is ${files[path]}, expected ${user} to be able to open it`;
      if (narrow.length > 0) {
        const cause =
          "only root may use the RDMA device, so the job user's programs fail or fall back to TCP";
        return { cause, seen: narrow.map(described), fix: OPEN_DEVICE_FILES };
      }
      if (closed.length > 0) {
        const cause = "the job user cannot open the RDMA device, although its mode allows that";
        return { cause, confidence: "suspected", seen: closed.map(described), fix: LOOK_FOR_POLICY };
      }
      if (unseen.length === 0) return undefined;
      const seen = `ibv_devices lists ${unseen.join(", ")} for root and not for ${user}`;
      const cause = "libibverbs shows the RDMA device to root, and not to the job user";
      return { cause, confidence: "suspected", seen, more: login?.verbs?.complaints, fix: OPEN_PROVIDERS };
    },
  }),
  {
    id: "user.memlock",
    layer: "access",
    about: "The job user may lock too little memory",
    breaks: ["access"],
    find({ nodes, evidence, user = "" }) {
      const overSsh = new Map(
        evidence.logins.flatMap(({ to, memlock }) => (memlock === undefined ? [] : [[to, memlock]])),
      );
      // Where one of our own tasks ran, the limit inside it decides.
      const inSlurm = new Set(
        evidence.allocation?.tasks.flatMap(({ node, memlock }) => (memlock === undefined ? [] : node)),
      );
      return nodes
        .filter(({ name }) => !inSlurm.has(name))
        .flatMap((node) => {
          const inLogin = Number(node.login?.limits.l);
          const limits = [overSsh.get(node.name), inLogin].flatMap((one) =>
            typeof one === "number" && one >= 0 ? one : [],
          );
          // A login that we make with runuser has had another PAM service than a real one.
          if (limits.length === 0 || (overSsh.get(node.name) === "unlimited" && inLogin >= 8192)) return [];
          const { why, fix } = memlockRemedy(node, user);
          const least = Math.min(...limits);
          return {
            nodes: [node.name],
            severity: isTooLittle(least) ? "error" : "warning",
            cause: "the job user may lock too little memory, and RDMA must lock every buffer that it sends",
            evidence: [`${node.name}: ulimit -l is ${least} KiB for ${user}, expected unlimited`, ...why],
            fix,
            playbooks: ["limits"],
          };
        });
    },
  },
  nodeRule({
    id: "user.daemon-memlock",
    layer: "access",
    about: "A batch system's daemon gives its jobs too little locked memory",
    breaks: [],
    find: ({ name: node, doctorFacts }, { evidence }) =>
      (doctorFacts?.loginPolicy.daemons ?? [])
        .filter(({ memlockKib }) => isTooLittle(memlockKib))
        // Where one of our own tasks ran, the limit inside it decides.
        .filter(
          ({ name }) =>
            name !== "slurmd" ||
            !evidence.allocation?.tasks.some((task) => task.node === node && task.memlock !== undefined),
        )
        .map(({ name, memlockKib }) => ({
          cause: `jobs that ${name} starts inherit its small locked-memory limit, whatever limits.conf says`,
          seen: `${name} may lock ${memlockKib} KiB, expected unlimited`,
          fix: `Set LimitMEMLOCK=infinity with systemctl edit ${name}, and restart it.`,
          playbooks: ["limits"],
        })),
  }),
  {
    id: "user.limit",
    layer: "access",
    phase: "job-likely",
    confidence: "observed",
    about: "The job user may have too few open files or processes, or too little address space",
    breaks: ["access"],
    find: (input) =>
      unexplainedJobs(input)
        .flatMap(({ nodes }) => nodes.flatMap((name) => input.named(name) ?? []))
        .flatMap((node) =>
          OTHER_LIMITS.flatMap(({ letter, item, least, what }) => {
            const seen = [node.remote, node.login]
              .map((view) => Number(view?.limits[letter]))
              .find((limit) => limit < least);
            const line = decidingLine(node, input.user ?? "", item);
            if (seen === undefined) return [];
            return {
              nodes: [node.name],
              cause: `the job user's limit on ${what} is too low for MPI`,
              evidence: [
                `${node.name}: ulimit -${letter} is ${seen}, expected ${least} or more`,
                ...(line ? [`${node.name}: ${line.file} has ${line.text}`] : []),
              ],
              fix: `Raise ${item} in ${line?.file ?? "/etc/security/limits.d or the user's start-up files"}, and log in again.`,
            };
          }),
        ),
  },
];

/** The line that pam_limits ends up with: the user's own beats a group's, which beats everyone's. */
function decidingLine({ doctorFacts }: ExaminedNode, user: string, item: string): LimitLine | undefined {
  const lines = doctorFacts?.loginPolicy.limits.filter(({ text }) => text.split(" ")[2] === item) ?? [];
  const last = (isFor: (domain: string) => boolean): LimitLine | undefined =>
    lines.findLast(({ text }) => isFor(text.split(" ")[0] ?? ""));
  return (
    last((domain) => domain === user) ??
    last((domain) => domain.startsWith("@")) ??
    last((domain) => domain === "*")
  );
}

function memlockRemedy(node: ExaminedNode, user: string): { readonly why: string[]; readonly fix: string } {
  const { name, doctorFacts } = node;
  if (doctorFacts?.loginPolicy.sshdAppliesLimits === false) {
    return {
      why: [`${name}: sshd does not apply limits.conf, expected UsePAM yes and pam_limits`],
      fix: "Set UsePAM yes in sshd_config, and put pam_limits.so back in /etc/pam.d/sshd.",
    };
  }
  const line = decidingLine(node, user, "memlock");
  if (!line)
    return {
      why: [],
      fix: `Put "${user} - memlock unlimited" in a file in /etc/security/limits.d, and log in again.`,
    };
  const why = [`${name}: ${line.file} has ${line.text}`];
  return /unlimited|infinity|-1$/.test(line.text)
    ? {
        why,
        fix: "limits.conf is right, so look for another memlock line, and for a ulimit or limit command in the start-up files of the user's shell.",
      }
    : { why, fix: `Change the memlock line in ${line.file} to unlimited, and log in again.` };
}
