import { MPI_FAMILIES } from "../mpi/stack.js";
import { stackNamed } from "../mpi/stacks.js";
import type { Setting, ShellView } from "./gather/shell-view.js";
import type { RecordedLaunch } from "./gather/user-job.js";
import type { DoctorInput, ExaminedNode } from "./input.js";
import { hasFailed } from "./jobs.js";

/** The last word on each name. */
export function inForce(settings: readonly Setting[]): Map<string, Setting> {
  return new Map(settings.map((setting) => [setting.name, setting]));
}

/** What a launcher's flags set for every rank: `-x A=B`, `-x A`, `-genv A B` and `--mca a b`. */
function commandSettings({ words, shell }: RecordedLaunch): Setting[] {
  const given = (name: string, value: string): Setting[] => [
    { name, value, kind: "command", origin: "the command" },
  ];
  return words.flatMap((flag, index) => {
    const [first = "", second = ""] = words.slice(index + 1);
    if (/^--?g?mca$/.test(flag)) return given(`OMPI_MCA_${first}`, second);
    if (flag === "--prtemca") return given(`PRTE_MCA_${first}`, second);
    if (!/^(-x|-g?env)$/.test(flag)) return [];
    const [, name, value = ""] = /^(\w+)=(.*)/s.exec(first) ?? [];
    if (name) return given(name, value);
    return flag === "-x"
      ? shell.settings.filter((one) => one.name === first && one.kind === "shell")
      : given(first, second);
  });
}

/** The settings under which ranks ran on a node, in jobs that went wrong. */
interface RankSettings {
  readonly node: ExaminedNode;
  readonly settings: ReadonlyMap<string, Setting>;
  readonly stack?: string;
  /** All nodes of the job. */
  readonly nodes: readonly string[];
}

/** What a rank gets on a node that a launcher reaches through ssh. Open MPI forwards its own variables, and Hydra all. */
function remoteSettings({ login, remote }: ExaminedNode, launching: ShellView, stack?: string): Setting[] {
  const forwarded = stack === undefined ? /^/ : MPI_FAMILIES[stackNamed(stack).family].forwarded;
  const usesOurScripts = "mpi-env" in launching.programs;
  return [
    ...(login?.settings ?? []).filter(({ kind }) => kind === "file" || (kind === "node" && usesOurScripts)),
    ...(remote?.settings ?? []).filter(({ kind }) => kind === "shell"),
    ...launching.settings.filter(({ kind, name }) => kind === "shell" && forwarded.test(name)),
  ];
}

/** A setting that looks wrong is no fault where the job worked with it. */
function settingsOfFailedJobs(input: DoctorInput): RankSettings[] {
  const launch = input.examination?.userJob?.launch;
  return input.jobs.filter(hasFailed).flatMap(({ whose, nodes, stack }) => {
    const jobNodes = nodes.flatMap((name) => input.named(name) ?? []);
    // The login shells were looked at with the first stack's set-up.
    const isFirst = stack === input.evidence.mpi[0]?.stack;
    const launching = whose === "user" ? launch?.shell : isFirst ? jobNodes[0]?.login : undefined;
    const flags = whose === "user" && launch ? commandSettings(launch) : [];
    return launching
      ? jobNodes.map((node, index) => {
          const own = index === 0 ? launching.settings : remoteSettings(node, launching, stack);
          return { node, nodes, stack, settings: inForce([...own, ...flags]) };
        })
      : [];
  });
}

interface WrongSetting extends RankSettings {
  readonly setting: Setting;
  /** Observed beside expected. */
  readonly seen: string;
}

/** The settings for which `expected` gives another value. One that the launcher hands on is blamed where it was set. */
export function wrongSettings(
  input: DoctorInput,
  names: RegExp,
  expected: (setting: Setting, rank: RankSettings) => string | undefined,
): WrongSetting[] {
  const wrong = settingsOfFailedJobs(input).flatMap((rank) =>
    [...rank.settings.values()].flatMap((setting) => {
      const { name, value, origin } = setting;
      const isOpenMpi = rank.stack !== undefined && stackNamed(rank.stack).family === "openmpi";
      const applies = names.test(name) && (isOpenMpi || !MPI_FAMILIES.openmpi.forwarded.test(name));
      const wanted = applies ? expected(setting, rank) : undefined;
      const seen = `${rank.node.name}: ${name}=${value}, from ${origin}; expected ${wanted}`;
      return wanted === undefined ? [] : { ...rank, setting, seen };
    }),
  );
  const atLauncher = new Set(
    wrong.flatMap(({ node, nodes, setting }) => (node.name === nodes[0] ? setting : [])),
  );
  return wrong.filter(
    ({ node, nodes, setting }) =>
      node.name === nodes[0] || setting.kind === "command" || !atLauncher.has(setting),
  );
}

/** Whether a list such as "a,b" or "^a,b" lets through any of the names. */
export function allows(
  list: string,
  isWanted: (name: string) => boolean,
  wanted: readonly string[],
): boolean {
  const names = list.replace(/^\^/, "").split(",");
  return list.startsWith("^") ? wanted.some((name) => !names.includes(name)) : names.some(isWanted);
}
