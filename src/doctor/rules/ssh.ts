import type { LoginEvidence } from "../../verify/access/ssh.js";
import { describeEnd, ran } from "../../verify/run-tool.js";
import type { DoctorInput } from "../input.js";
import { complaint } from "../links.js";
import type { Fault, Rule } from "../rule.js";

export const NEEDS_JOB =
  /Access denied by pam_slurm_adopt|Access denied: user \S+ \(uid=\d+\) has no active jobs/;

const KINDS: readonly Kind[] = [
  {
    id: "ssh.needs-job",
    confidence: "observed",
    about: "Slurm's PAM module lets in only users who have a job on the node",
    pattern: NEEDS_JOB,
    side: "to",
    cause: "the node lets a user in only while that user has a Slurm job on it",
    fix: "Start MPI inside an allocation. provision does that by itself, unless you give --ignore-slurm.",
  },
  {
    id: "ssh.host-key",
    confidence: "observed",
    about: "The job user's ssh does not know or trust a node's host key",
    pattern: /Host key verification failed|IDENTIFICATION HAS CHANGED/,
    side: "from",
    cause:
      "ssh between the nodes stops at an unknown or changed host key, and a launcher cannot answer its question",
    fix: "Put every node's host key in /etc/ssh/ssh_known_hosts, and take old ones out of the user's known_hosts with ssh-keygen -R.",
    playbooks: ["ssh-trust"],
  },
  {
    id: "ssh.refused",
    about: "The job user's key is missing or not accepted",
    pattern: /Permission denied \(|Too many authentication failures/,
    side: "to",
    cause:
      "the job user cannot ssh between the nodes without a password, and that is how MPI starts its ranks",
    fix: "Give the user a key without a passphrase on every node, with mode 600, and put its public half in every node's authorized_keys.",
    playbooks: ["ssh-trust"],
  },
  {
    id: "ssh.unknown-name",
    about: "The name under which the job user reaches a node does not resolve",
    pattern: /Could not resolve/,
    side: "from",
    cause: "the job user's ssh cannot look up another node's name",
    fix: "Add the name to /etc/hosts or DNS, or correct the HostName line of the user's ssh configuration.",
  },
  {
    id: "ssh.no-server",
    about: "No sshd answers under the name in the hostfile",
    pattern: /Connection (timed out|refused|closed|reset)|No route to host|is unreachable/,
    side: "to",
    cause: "no sshd answers the other nodes under the name that the hostfile uses",
    fix: "Check sshd's ListenAddress and Port, hosts.deny, and the Port and HostName lines of the user's ssh configuration.",
  },
  {
    id: "ssh.failed",
    about: "The job user's ssh fails in another way",
    pattern: /^/,
    side: "to",
    cause:
      "the job user's ssh between the nodes does not run its command, and that is how MPI starts its ranks",
    fix: "Run the same ssh by hand with -v. Check that the user's ssh configuration is valid, and that the shell's start-up files neither exit nor wait.",
  },
];

export const sshRules: readonly Rule[] = [
  {
    id: "ssh.open-files",
    layer: "launch",
    phase: "traffic",
    about: "sshd ignores the job user's keys, since others can write to their folder",
    breaks: ["ssh"],
    find: (input) =>
      unexplainedLogins(input).flatMap((login) => {
        const reason = input
          .named(login.to)
          ?.doctorFacts?.loginPolicy.refusals.find((line) => line.includes("bad ownership"));
        if (reason === undefined) return [];
        return {
          nodes: [login.to],
          cause:
            "sshd ignores the job user's keys, because their file or folder is not the user's alone to write",
          evidence: [said(login), `${login.to}: sshd says: ${reason}`],
          fix: "As the user, run chmod go-w ~ ~/.ssh ~/.ssh/authorized_keys, and check that the user owns all three.",
        };
      }),
  },
  ...KINDS.map(({ id, about, pattern, side, confidence = "suspected", ...finding }): Rule => ({
    id,
    confidence,
    layer: "launch",
    phase: "traffic",
    about,
    breaks: ["ssh"],
    find(input) {
      const failures = unexplainedLogins(input).filter(({ run }) => ran(run) && pattern.test(run.output));
      const end = sideAtFault(input, failures, side);
      return failures.map((login) => ({ ...finding, nodes: [login[end]], evidence: [said(login)] }));
    },
  })),
];

interface Kind extends Pick<Fault, "cause" | "fix" | "playbooks" | "confidence"> {
  readonly id: string;
  readonly about: string;
  readonly pattern: RegExp;
  /** The end to blame when the matrix does not tell. */
  readonly side: "from" | "to";
}

function unexplainedLogins(input: DoctorInput): LoginEvidence[] {
  return input.evidence.logins.filter(
    ({ from, to, run, memlock }) => ran(run) && memlock === undefined && !input.explained("ssh", from, to),
  );
}

/** The end whose nodes fail with everyone: the callers when they get in nowhere, or the called when nobody gets in. */
function sideAtFault(
  { evidence }: DoctorInput,
  failures: readonly LoginEvidence[],
  usual: Kind["side"],
): Kind["side"] {
  const accountsForAll = (end: Kind["side"]): boolean => {
    const working = new Set(
      evidence.logins.flatMap((login) => (login.memlock === undefined ? [] : login[end])),
    );
    return failures.every((login) => !working.has(login[end]));
  };
  const other = usual === "to" ? "from" : "to";
  return !accountsForAll(usual) && accountsForAll(other) ? other : usual;
}

function said({ from, to, run }: LoginEvidence): string {
  const words = ran(run) ? (complaint(run) ?? `ssh ${describeEnd(run)}`) : run.skipped;
  return `${from} → ${to}: ${words}; expected a login without a prompt`;
}
