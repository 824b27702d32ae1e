import type { FactValues } from "../../model/fact.js";
import { versionOf } from "../../mpi/version-output.js";
import { raw, sh } from "../../text/shell.js";
import { inLoginShell, scriptOutput } from "../../verify/access/login-shell.js";
import { type LoginEvidence, sshCommand } from "../../verify/access/ssh.js";
import { lookUp } from "../../verify/nodes/names.js";
import {
  accountOf,
  hasSlots,
  type Sessions,
  type TestedCluster,
  type TestedNode,
  wasNeverApplied,
} from "../../verify/nodes/tested-cluster.js";
import { attempt, type ToolRun } from "../../verify/run-tool.js";
import { DOCTOR_FACTS } from "./facts.js";
import { librariesScript, readShellView, type ShellView, shellViewScript } from "./shell-view.js";

const LOOK_SECONDS = 40;

export interface NodeExamination {
  /** The values of `DOCTOR_FACTS`. */
  readonly facts: FactValues;
  /** By the nodes' own host names: the address that this node finds for each, where it finds one. */
  readonly hostnames: Readonly<Record<string, string>>;
  /** The job user's login shell, after the launch's set-up. */
  readonly login?: ShellView | { readonly failed: ToolRun };
  /** The shell that the job user's `ssh NODE COMMAND` gets, as a launcher's daemon does. */
  readonly remote?: ShellView;
}

interface Viewpoint {
  /** What makes MPI available in the job user's login shell on a node. */
  readonly setupOn: (node: string) => readonly string[];
  readonly logins: readonly LoginEvidence[];
}

/** Reads each node as root, in the job user's login shell, and through the job user's ssh from a peer. */
export async function examineNodes(
  tested: TestedCluster,
  sessions: Sessions,
  { setupOn, logins }: Viewpoint,
): Promise<Record<string, NodeExamination>> {
  const { cluster } = tested;
  const reachable = tested.reachable.filter(({ isBarred }) => !isBarred);
  const launcher = reachable.find(hasSlots);
  const hostnames = lookUp(launcher ? [launcher.facts.system.hostname] : []);
  const working = logins.filter(({ memlock }) => memlock !== undefined);
  const byName = new Map(reachable.map((testedNode) => [testedNode.name, testedNode]));
  // The logins go round a ring, so the last one to a node spreads this work over all of them.
  const visitorOf = new Map(working.map(({ from, to }) => [to, byName.get(from)]));
  for (const [, { from, to }] of new Map(working.toReversed().map((one) => [one.from, one])))
    visitorOf.set(to, byName.get(from));

  const examined = await Promise.all(
    reachable.map(async (testedNode) => {
      const read = await sessions.read(cluster, testedNode.node, { ...DOCTOR_FACTS, hostnames });
      if (!read) return [];
      const facts = Object.fromEntries(
        Object.entries(DOCTOR_FACTS).map(([key, { name }]) => [name, read[key as keyof typeof DOCTOR_FACTS]]),
      );
      const script = [shellViewScript(), versionOf("mpirun"), librariesScript()].join("\n");
      const login = hasSlots(testedNode)
        ? await lookAsUser(tested, sessions, testedNode, script, setupOn(testedNode.name))
        : undefined;
      const remote = await lookOverSsh(tested, sessions, visitorOf.get(testedNode.name), testedNode);
      return [[testedNode.name, { facts, hostnames: read.hostnames, login, remote }] as const];
    }),
  );
  return Object.fromEntries(examined.flat());
}

async function lookAsUser(
  { cluster }: TestedCluster,
  sessions: Sessions,
  testedNode: TestedNode,
  look: string,
  setup: readonly string[],
): Promise<NodeExamination["login"]> {
  const account = accountOf(testedNode, cluster.users[0] ?? "");
  if (!account) return undefined;
  const run = await attempt(sessions.of(testedNode.name), inLoginShell(account, look, setup), {
    command: [`${account.shell} -l`, ...setup].join("; "),
    label: `looking around as ${account.name}`,
    seconds: LOOK_SECONDS,
  });
  const output = scriptOutput(run.output);
  return output === undefined ? { failed: run } : readShellView(output);
}

async function lookOverSsh(
  tested: TestedCluster,
  sessions: Sessions,
  from: TestedNode | undefined,
  to: TestedNode,
): Promise<ShellView | undefined> {
  // Our module starts the daemons by their full path, so which MPI ssh would find does not matter there.
  const look = wasNeverApplied(tested) ? `${shellViewScript()}\n${versionOf("mpirun")}` : shellViewScript();
  const script = sh`printf %s ${`{\n${look}\n} </dev/null`} | timeout -k 2 ${LOOK_SECONDS} ${raw(sshCommand(to, "bash"))}`;
  const view = from && (await lookAsUser(tested, sessions, from, script, []));
  return view && "programs" in view && "l" in view.limits ? view : undefined;
}
