import { posix } from "node:path";
import type { FileResource, Resource, TaskResource } from "../../src/model/resource.js";
import { lookUpDevices, shellWord } from "../../src/mpi/devices.js";
import { hostfilePath, moduleName, nodeScriptIn, runtimeFolder } from "../../src/mpi/paths.js";
import { wrappers } from "../../src/mpi/scripts.js";
import type { Installation, RuntimeContext, Script } from "../../src/mpi/stack.js";
import { STACKS } from "../../src/mpi/stacks.js";
import { file } from "../../src/resources/file.js";
import { task } from "../../src/resources/task.js";
import { type SlurmPmi, srunSupport } from "../../src/slurm/srun.js";
import { sh } from "../../src/text/shell.js";
import { template } from "../../src/text/template.js";

interface Setting<Value = string> {
  readonly name: string;
  readonly value: Value;
}

interface ShellSetting extends Setting {
  /** The value as a word of csh, where a module system would quote it wrongly. Otherwise empty. */
  readonly cshWord: string;
}

/** One stack's module on one node, and the scripts behind it. */
export interface Module {
  readonly stack: string;
  /** As in "mpi/openmpi". */
  readonly name: string;
  readonly version: string;
  readonly title: string;
  readonly folder: string;
  /** Folders to put in front of search paths. The last comes to stand first. */
  readonly paths: readonly Setting[];
  readonly shell: readonly ShellSetting[];
  /** What a daemon or rank gets unless the user has set it, as words of bash. */
  readonly rank: readonly { readonly name: string; readonly word: string }[];
  /** Bash that finds the devices in those words. */
  readonly lookups: string;
  /** Variables that cannot be judged in this run, and stay as they are. */
  readonly kept: readonly string[];
  readonly scripts: readonly Script[];
  /** What completes `folder` to an MPI_HOME, for a stack that the distribution spreads over the system. */
  readonly links: HomeLinks;
}

type HomeLinks = Readonly<Record<string, string>>;

function listed<Value>(variables: Readonly<Record<string, Value | undefined>>): Setting<Value>[] {
  return Object.entries(variables).flatMap(([name, value]) => (value === undefined ? [] : [{ name, value }]));
}

/** Environment Modules leaves brackets for csh to expand, and Lmod spoils braces and exclamation marks. */
function forShell(setting: Setting): ShellSetting {
  if (!/^=|[[{}!]/.test(setting.value)) return { ...setting, cshWord: "" };
  const octal = [...Buffer.from(setting.value)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`);
  return { ...setting, cshWord: `"\`printf '${octal.join("")}'\`"` };
}

function searchPaths({ prefix, programFolder, libraryFolders }: Installation): Setting[] {
  if (prefix === "/usr") return [];
  return [
    ...libraryFolders.toReversed().map((value) => ({ name: "LD_LIBRARY_PATH", value })),
    { name: "PATH", value: programFolder },
  ];
}

export function describeModule(
  given: Omit<RuntimeContext, "folder">,
  links: HomeLinks,
  pmi?: SlurmPmi,
): Module {
  const { settings, installation, hardware, rails } = given;
  const { prefix, version } = installation;
  const isHome = Object.keys(links).length > 0;
  const stack = STACKS[settings.stack];
  const folder = runtimeFolder(settings.stack, version);
  const context = { ...given, folder };
  const runtime = stack.runtime(context);
  const job = { ...runtime.job, ...settings.env };
  const srun = given.cluster.slurm && srunSupport(stack, folder, pmi);
  const notForwarded = listed(job).filter(({ name }) => !runtime.forwarded?.test(name));
  const tuning = listed(runtime.mixed ?? {}).filter(({ name }) => !(name in settings.env));
  const tuned = hardware.mixed ? tuning : [];
  const rank = [
    ...tuned,
    ...listed(runtime.node).filter(({ name }) => !(name in settings.env)),
    ...notForwarded,
  ];
  return {
    stack: settings.stack,
    name: moduleName(settings.stack),
    version,
    title: stack.title,
    folder,
    paths: [...searchPaths(installation), { name: "PATH", value: `${folder}/bin` }],
    shell: [
      ...tuned,
      ...listed({
        MPI_HOME: isHome ? folder : prefix,
        MPI_HOSTFILE: hostfilePath(stack.hostfile),
        ...srun?.variables,
        ...job,
      }),
    ].map(forShell),
    rank: rank.map(({ name, value }) => ({ name, word: shellWord(value, rails) })),
    lookups: rank.some(({ value }) => typeof value !== "string") ? lookUpDevices(rails) : "",
    kept: hardware.mixed === undefined ? tuning.map(({ name }) => name) : [],
    scripts: [
      ...runtime.scripts,
      ...(srun?.scripts ?? []),
      ...wrappers(context, `${stack.title} ${version}`, isHome),
    ],
    links,
  };
}

const modulefileText = template<Module>("mpi/modulefile");
const mpiEnv = template<Module>("mpi/mpi-env");
const defaultVersion = template<{ version: string }>("mpi/default");

/** `folders` are where the node's module systems look. */
export function moduleFiles(
  modules: readonly Module[],
  folders: readonly string[],
  withDefaults: boolean,
): Resource[] {
  return [
    ...modules.flatMap(homeLinks),
    ...modules.flatMap(scripts),
    ...folders.flatMap((folder) => [
      ...modules.map((module) => modulefile(folder, module)),
      ...(withDefaults ? defaultFiles(folder, modules) : []),
    ]),
  ];
}

function modulefile(folder: string, module: Module): FileResource {
  return file(`${folder}/${module.name}/${module.version}`, { text: modulefileText(module) });
}

/** The first stack is the default one, and the first version of each stack is that stack's default. */
function defaultFiles(folder: string, modules: readonly Module[]): FileResource[] {
  const choose = (name: string, version: string): FileResource =>
    file(`${folder}/${name}/.version`, { text: defaultVersion({ version }) });
  return [
    ...modules.slice(0, 1).map(({ stack }) => choose("mpi", stack)),
    ...modules
      .filter((module) => module === modules.find(({ name }) => name === module.name))
      .map(({ name, version }) => choose(name, version)),
  ];
}

function scripts(module: Module): FileResource[] {
  return [
    file(nodeScriptIn(module.folder), { text: mpiEnv(module), mode: 0o755 }),
    ...module.scripts.map((script) =>
      file(`${module.folder}/${script.path}`, { text: script.text(), mode: 0o755 }),
    ),
  ];
}

function homeLinks({ folder, links, title, version }: Module): TaskResource[] {
  const pairs = Object.entries(links).map(([name, target]) => ({ path: `${folder}/${name}`, target }));
  if (pairs.length === 0) return [];
  const paths = pairs.map(({ path }) => path);
  const inPlace = pairs.map(
    ({ path, target }) => sh`[[ -L ${path} && ( ${path} -ef ${target} || ! -e ${target} ) ]]`,
  );
  const link = [
    sh`mkdir -p ${[...new Set(paths.map((path) => posix.dirname(path)))]}`,
    ...pairs.map(({ path, target }) => sh`ln -sfT ${target} ${path}`),
  ];
  const what = `the headers and libraries of ${title} ${version}`;
  return [
    task(`mpi-home:${folder}`, {
      summary: `link ${what} into ${folder}`,
      check: inPlace.join(" && "),
      steps: [{ script: link.join("\n") }],
      undo: {
        summary: `remove the links to ${what}`,
        check: paths.map((path) => sh`[ ! -L ${path} ]`).join(" && "),
        steps: [{ script: sh`rm -f ${paths}; rmdir ${folder}/lib ${folder} 2>/dev/null || true` }],
      },
    }),
  ];
}
