// Which MPI stacks get a test job, on which nodes, and whose result decides.

import { mpiOf, type MpiSettings } from "../../model/cluster.js";
import { installedMpi } from "../../mpi/installed.js";
import type { Installation } from "../../mpi/stack.js";
import { STACKS } from "../../mpi/stacks.js";
import { groupBy } from "../../text/groups.js";
import {
  accountOf,
  hasSlots,
  type Sessions,
  type TestedCluster,
  type TestedNode,
  wasNeverApplied,
} from "../nodes/tested-cluster.js";
import { FROM_PATH, isOurs, type MpiAccess, throughInstallation, throughOurModule } from "./access.js";
import { findUsersMpi, mpiAfter, type UsersMpi } from "./users-mpi.js";

export interface MpiChoice {
  readonly settings: MpiSettings;
  /** Present where there are several of the stack. */
  readonly version?: string;
  readonly access: MpiAccess;
  /** Absent for all. */
  readonly nodes?: ReadonlySet<string>;
  /** It was only found on the nodes, and the job user gets another. */
  readonly onlyWarns?: boolean;
  /** Why no job can be started with it. */
  readonly problem?: string;
}

export interface ChoiceOptions {
  /** Commands that give the job user MPI. That one alone is then tested. */
  readonly setup?: readonly string[];
  /** The cluster's stacks are all that discovery found, and nobody has asked for them. */
  readonly isDiscovered?: boolean;
  /** Takes the job user's MPI where the inventory names none. */
  readonly looksForMpi?: boolean;
}

interface Listed extends Omit<MpiChoice, "access"> {
  /** The first node that has it and can be asked. */
  readonly asked?: TestedNode;
  readonly hasTwin: boolean;
}

export async function chooseMpi(
  tested: TestedCluster,
  sessions: Sessions,
  { setup, isDiscovered, looksForMpi }: ChoiceOptions = {},
): Promise<MpiChoice[]> {
  const { cluster, reachable } = tested;
  const [user = ""] = cluster.users;
  const askable = reachable.filter((one) => hasSlots(one) && !one.isBarred && accountOf(one, user));
  const listed = listedStacks(tested, askable);
  const [first] = askable;
  const account = first && accountOf(first, user);
  const lookAsUser = async (find: typeof findUsersMpi): Promise<UsersMpi | undefined> =>
    account && find(sessions.of(first.name), account);
  const installationOf = async ({ settings, asked }: Listed): Promise<Installation | undefined> =>
    asked &&
    (await sessions.read(cluster, { ...asked.node, mpi: [settings] }, { installedMpi }))?.installedMpi[0]
      ?.installation;

  if (setup) {
    // Where the set-up gives no MPI, the job's own failure says why.
    const given = await lookAsUser((...asker) => mpiAfter(...asker, setup));
    const stack = given?.stack ?? listed[0]?.settings.stack ?? "openmpi";
    return [{ settings: { stack, env: {} }, access: { setup } }];
  }
  if (isOurs(tested, "modules")) {
    const choices: MpiChoice[] = [];
    for (const one of listed) {
      // The module of a distribution's build is named after a version that only the node knows in full.
      const isUnnamed = one.hasTwin && one.settings.prefix === undefined && one.asked;
      const version = isUnnamed ? (await installationOf(one))?.version : one.version;
      const problem =
        isUnnamed && !version
          ? "the distribution's build is not installed, or its version cannot be read"
          : undefined;
      choices.push({ ...one, version, problem, access: throughOurModule(one.settings.stack, version) });
    }
    return choices;
  }

  const asksUser = isDiscovered || (listed.length === 0 && looksForMpi && wasNeverApplied(tested));
  if (listed.length === 0 && !asksUser) return [];
  const users = await lookAsUser(asksUser ? findUsersMpi : (...asker) => mpiAfter(...asker, []));
  const installations: (Installation | undefined)[] = [];
  for (const one of listed) installations.push(await installationOf(one));
  const isUsers = (at: number): boolean => isSame(users, listed[at]?.settings, installations[at]);
  const choices = listed.map((one, at): MpiChoice => {
    const installation = installations[at];
    if (users && isUsers(at)) return { ...one, access: users.access };
    if (installation)
      return { ...one, access: throughInstallation(one.settings.stack, installation, account?.shell ?? "") };
    const { prefix } = one.settings;
    return { ...one, access: FROM_PATH, problem: prefix && one.asked && `it is not installed in ${prefix}` };
  });
  if (!asksUser) return choices;
  const own: MpiChoice[] = users ? [{ settings: { stack: users.stack, env: {} }, access: users.access }] : [];
  return [...own, ...choices.filter((_, at) => !isUsers(at))].map((choice, at) =>
    at === 0 ? choice : { ...choice, version: choice.settings.version, onlyWarns: true },
  );
}

/** The inventory's stacks, each with the nodes that should have it. */
function listedStacks(
  { cluster, reachable, unreachable }: TestedCluster,
  askable: readonly TestedNode[],
): Listed[] {
  const wanted = [...reachable, ...unreachable].flatMap(({ node }) =>
    mpiOf({ cluster, node }).map((settings) => ({ node, settings })),
  );
  const stacks = groupBy(wanted, ({ settings: { stack, version, prefix } }) => [stack, version, prefix]);
  const anySlots = stacks.some((alike) => alike.some(hasSlots));
  return stacks
    .filter((alike) => !anySlots || alike.some(hasSlots))
    .map((alike) => {
      const [{ settings }] = alike;
      const nodes = new Set(alike.map(({ node }) => node.name));
      const hasTwin = stacks.some((other) => other !== alike && other[0].settings.stack === settings.stack);
      const asked = askable.find(({ name }) => nodes.has(name));
      return { settings, nodes, asked, hasTwin, version: hasTwin ? settings.version : undefined };
    });
}

/** A package's launcher is a link into the system's own folders. HPC-X calls itself Open MPI. */
function isSame(
  users: UsersMpi | undefined,
  settings: MpiSettings | undefined,
  installation: Installation | undefined,
): boolean {
  if (!users || !settings || !installation || STACKS[users.stack].family !== STACKS[settings.stack].family)
    return false;
  return users.launcher.startsWith(`${installation.programFolder}/`);
}
