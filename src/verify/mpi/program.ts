import { readFileSync } from "node:fs";
import type { System } from "../../facts/system.js";
import type { Session } from "../../model/session.js";
import { packagePath } from "../../text/package-path.js";
import { shellScript } from "../../text/shell.js";
import { inLoginShell, scriptOutput } from "../access/login-shell.js";
import type { Account } from "../nodes/facts.js";
import { accountOf, hasSlots, type Sessions, type TestedCluster } from "../nodes/tested-cluster.js";
import { attempt, describeEnd } from "../run-tool.js";
import { withPrograms } from "./access.js";
import type { Launch, MpiObstacle } from "./plan.js";

const BUILD_SECONDS = 90;
const COMPILE = ["mpicc", "-std=c99", "-O1", "-o", "mpi-check", "mpi-check.c"];

const MOST_BUILDS = 4;

/** From the shell, Open MPI's wrapper, and the compiler itself when it lacks headers or start files. */
const NO_COMPILER =
  /(mpicc|g?cc)['’]?: (command not found|No such file)|unable to find the specified compiler|\.h: No such file|cannot find \w*crt/;

export const MARK = /provision-mpi (\w+) host=(\S+) (.*)/;

export interface Build {
  readonly program: Buffer;
  /** How long it took, which tells how slow the node is. */
  readonly seconds: number;
}

/** A line that templates/verify/mpi-check.c printed. */
export interface Mark {
  readonly name: string;
  readonly host: string;
  readonly details: string;
}

/** The test programs of one run, each compiled once. */
export class Builds {
  private readonly finished = new Map<string, Build>();
  private readonly begun = new Map<string, Promise<unknown>>();

  known(launch: Launch): Build | undefined {
    return this.finished.get(keyOf(launch));
  }

  /** Compiles while other tests run. A failure is left for `of` to meet again, on the node that then launches. */
  begin(launch: Launch, tested: TestedCluster, sessions: Sessions): void {
    const build = this.of(launch, tested, sessions);
    this.begun.set(
      keyOf(launch),
      build.catch(() => undefined),
    );
  }

  async of(launch: Launch, tested: TestedCluster, sessions: Sessions): Promise<Build | MpiObstacle> {
    const begun = this.begun.get(keyOf(launch));
    if (begun) await begun;
    const build = this.known(launch) ?? (await buildOnAnyNode(launch, tested, sessions));
    if (!("stage" in build)) this.finished.set(keyOf(launch), build);
    return build;
  }
}

function keyOf({ stack, setup, programs }: Launch): string {
  return JSON.stringify([stack, setup, programs]);
}

/** A compute node's image may have no compiler. Nodes without slots, such as the login node, are then the likeliest to. */
async function buildOnAnyNode(
  launch: Launch,
  { reachable }: TestedCluster,
  sessions: Sessions,
): Promise<Build | MpiObstacle> {
  const launching = reachable.filter(({ name }) => name === launch.hosts[0]?.node);
  const candidates = new Set([...launching, ...reachable.filter((one) => !hasSlots(one)), ...reachable]);
  const obstacles: MpiObstacle[] = [];
  for (const testedNode of candidates) {
    const account = accountOf(testedNode, launch.user);
    if (!account || testedNode.isBarred) continue;
    const build = await buildProgram(sessions.of(testedNode.name), account, launch);
    if (!("stage" in build)) return build;
    const [first = build] = obstacles;
    if (
      obstacles.push(build) === MOST_BUILDS ||
      first.stage !== "compile" ||
      !NO_COMPILER.test(first.output ?? "")
    )
      break;
  }
  return (
    obstacles[0] ?? {
      stage: "compile",
      nodes: launching.map(({ name }) => name),
      problem: `no node has the user ${launch.user}`,
    }
  );
}

/** Compiles the test program as the user, with the compiler that their set-up gives. */
async function buildProgram(
  session: Session,
  account: Account,
  launch: Launch,
): Promise<Build | MpiObstacle> {
  const source = readFileSync(packagePath("templates", "verify", "mpi-check.c"), "utf8");
  const build = shellScript("src/verify/mpi/build.sh", {
    c_source: source,
    build_command: withPrograms(launch, COMPILE),
    build_seconds: BUILD_SECONDS,
  });
  const script = inLoginShell(account, build, launch.setup);
  const started = Date.now();
  const run = await attempt(session, script, { label: "compiling the MPI test", seconds: BUILD_SECONDS });

  const nodes = launch.hosts.slice(0, 1).map(({ node }) => node);
  const output = scriptOutput(run.output);
  if (output === undefined) {
    const problem = `${[`the login shell of ${launch.user}`, ...launch.setup].join(", with ")} ${describeEnd(run)}`;
    return { stage: "setup", nodes, problem, output: run.output };
  }
  const program = /^program (\S+)$/m.exec(output)?.[1];
  if (run.status === 0 && program !== undefined)
    return { program: Buffer.from(program, "base64"), seconds: (Date.now() - started) / 1000 };
  return { stage: "compile", nodes, problem: `mpicc ${describeEnd(run)}`, output };
}

export function readMarks(output: string): Mark[] {
  const marks = [...output.matchAll(new RegExp(MARK, "g"))];
  return marks.map(([, name = "", host = "", details = ""]) => ({ name, host, details }));
}

/** What the program calls the node. */
export function markHost({ hostname, bootId }: Pick<System, "hostname" | "bootId">): string {
  return `${hostname}/${bootId}`;
}

export function markText({ details }: Mark, key: string): string | undefined {
  return new RegExp(`\\b${key}=(\\S+)`).exec(details)?.[1];
}

export function markValue(mark: Mark, key: string): number {
  return Number(markText(mark, key));
}
