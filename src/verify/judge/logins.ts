import type { Check } from "../../model/checks.js";
import { ran, type ToolRun } from "../../model/evidence-runs.js";
import type { LoginEvidence } from "../../model/evidence.js";
import { loginObstacle } from "../logins.js";
import type { Problem } from "../ports.js";
import { describeEnd } from "../run-tool.js";
import { accountOf, hasSlots, type Survey } from "../survey.js";
import { groupBy } from "../../text/groups.js";
import { counted, listSome } from "../../text/words.js";
import { foldChecks } from "./fold.js";

const ENOUGH_KIB = 2 ** 20;

const APPLY_TRUST = "Run provision apply --only ssh-trust.";

const SSH_ERRORS: readonly (readonly [RegExp, Problem])[] = [
  [/Host key verification failed/, { summary: "does not know or trust the host key", fix: APPLY_TRUST }],
  [/Permission denied \(/, { summary: "is refused", fix: APPLY_TRUST }],
  [
    /Could not resolve/,
    { summary: "cannot resolve the host name", fix: "Run provision apply --only hosts." },
  ],
  [
    /Connection (timed out|refused)|No route to host|is unreachable/,
    {
      summary: "cannot connect",
      fix: "Check that sshd listens on that address, then run provision apply --only firewall.",
    },
  ],
];

export function isTooLittle(memlock: number | "unlimited"): boolean {
  return memlock !== "unlimited" && memlock < ENOUGH_KIB;
}

export function judgeLogins({ cluster, members }: Survey, logins: readonly LoginEvidence[]): Check[] {
  const [user] = cluster.users;
  if (user === undefined) return [];
  const limits = new Map(logins.flatMap(({ to, memlock }) => (memlock === undefined ? [] : [[to, memlock]])));
  const withSlots = members.filter(hasSlots);
  return foldChecks([
    ...withSlots.flatMap((member): Check[] => {
      const summary = loginObstacle(member, user);
      if (summary === undefined) return [];
      const check = { id: "user.ssh", nodes: [member.node.name], summary };
      const fix =
        "Create the user on the node, with the same uid as on the others, then run provision apply.";
      return [accountOf(member, user) ? { ...check, status: "skip" } : { ...check, status: "fail", fix }];
    }),
    ...groupBy(logins, ({ run, memlock }) => memlock !== undefined || (ran(run) ? sshProblem(run) : run)).map(
      (alike) => judgeAlike(alike, user),
    ),
    ...withSlots.map(({ node }) => judgeMemlock(node.name, limits.get(node.name), user)),
  ]);
}

function sshProblem(run: ToolRun): Problem {
  return SSH_ERRORS.find(([pattern]) => pattern.test(run.output))?.[1] ?? { summary: describeEnd(run) };
}

function judgeAlike(logins: readonly [LoginEvidence, ...LoginEvidence[]], user: string): Check {
  const [{ run, memlock }] = logins;
  const check = { id: "user.ssh", nodes: logins.flatMap(({ from, to }) => [from, to]) };
  if (memlock !== undefined) {
    return {
      ...check,
      status: "pass",
      summary: `ssh as ${user} works without a prompt (${counted(logins.length, "login")})`,
    };
  }
  const pairs = listSome(logins.map(({ from, to }) => `${from} → ${to}`));
  if (!ran(run)) return { ...check, status: "skip", summary: `${pairs}: ${run.skipped}` };
  const { summary, fix } = sshProblem(run);
  return {
    ...check,
    status: "fail",
    summary: `${pairs}: ssh as ${user} ${summary}`,
    fix,
    output: run.output,
  };
}

function judgeMemlock(node: string, memlock: LoginEvidence["memlock"], user: string): Check {
  const check = { id: "user.memlock", nodes: [node] };
  if (memlock === undefined)
    return { ...check, status: "skip", summary: `no ssh login as ${user} reached the node` };
  if (memlock === "unlimited")
    return { ...check, status: "pass", summary: `${user} may lock unlimited memory` };
  return {
    ...check,
    status: isTooLittle(memlock) ? "fail" : "warn",
    summary: `${user} may lock ${memlock} KiB of memory after ssh, expected unlimited`,
    fix: "Run provision apply --only limits. If the limit stays, check that sshd has UsePAM yes and uses pam_limits.",
  };
}
