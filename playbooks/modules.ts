import { findMpiRails } from "../src/facts/rails.js";
import { rdma } from "../src/facts/rdma.js";
import { system } from "../src/facts/system.js";
import { type MpiSettings, mpiOf } from "../src/model/cluster.js";
import type { Notice } from "../src/model/playbook.js";
import type { Resource } from "../src/model/resource.js";
import { installedMpi } from "../src/mpi/installed.js";
import type { Installation } from "../src/mpi/stack.js";
import { STACKS, titleOf } from "../src/mpi/stacks.js";
import { platformOf } from "../src/platform/platforms.js";
import { packages } from "../src/resources/packages.js";
import { later, playbook, refusal, warning } from "../src/resources/playbook.js";
import { slurmPmi } from "../src/slurm/srun.js";
import { memoizeByName } from "../src/text/memoize.js";
import { hardwareFacts, hardwareOf, moduleSystems } from "./modules/facts.js";
import { describeModule, moduleFiles } from "./modules/module.js";

const moduleSystem = playbook(
  "modules",
  { stage: "software", facts: { system, moduleSystems } },
  ({ cluster, node, facts }) => {
    if (mpiOf({ cluster, node }).length === 0 || facts.moduleSystems.length > 0) return [];
    const platform = platformOf(facts.system);
    return packages("modules", platform, platform.packages.environmentModules);
  },
);

const filesOfAlikeNodes = memoizeByName<Resource[]>();

const modulefiles = playbook(
  "modules",
  {
    stage: "cluster",
    facts: { system, moduleSystems, rdma, installedMpi, slurmPmi },
    peerFacts: hardwareFacts,
  },
  ({ cluster, node, facts, peers }) => {
    const wanted = mpiOf({ cluster, node });
    if (wanted.length === 0) return [];
    const { moduleFolders, mpiBuilds } = platformOf(facts.system);
    const systems = facts.moduleSystems.length > 0 ? facts.moduleSystems : (["modules"] as const);
    const folders = [...new Set(systems.map((name) => moduleFolders[name]))];
    const rails = findMpiRails({ cluster, node }, facts.rdma);
    const hardware = hardwareOf(cluster)(peers);
    // Such as a storage server, whose software is someone else's.
    const needsNoMpi = node.slots === 0 && node.unmanaged.includes("mpi");
    const stacks = wanted.flatMap((settings, index) => {
      const installation = facts.installedMpi[index]?.installation;
      if (needsNoMpi && !installation) return [];
      return { settings, installation, problem: whyNoModule(settings, installation, wanted) };
    });
    const modules = stacks.flatMap(({ settings, installation, problem }) => {
      if (!installation || problem) return [];
      const build = settings.prefix === undefined ? mpiBuilds[settings.stack] : undefined;
      const links = build?.prefix === installation.prefix ? build.homeLinks(facts.system.architecture) : {};
      return describeModule(
        { cluster, node, settings, installation, rails: rails.found, hardware },
        links,
        facts.slurmPmi,
      );
    });
    const problems = stacks.flatMap(({ problem }) => problem ?? []);
    // Until all are there, the first of them may not be the default.
    const withDefaults = problems.length === 0;
    return [
      problems,
      modules.length > 0 &&
        rails.missing.map(({ problem }) =>
          warning(`MPI's settings leave out a port until it is found: ${problem}`),
        ),
      filesOfAlikeNodes(cluster, JSON.stringify([modules, folders, withDefaults]), () =>
        moduleFiles(modules, folders, withDefaults),
      ),
    ];
  },
);

export const modules = [moduleSystem, modulefiles];

/** Why a stack cannot have its module, if it cannot. `all` are the inventory's stacks. */
function whyNoModule(
  settings: MpiSettings,
  installation: Installation | undefined,
  all: readonly MpiSettings[],
): Notice | undefined {
  const stack = STACKS[settings.stack];
  if (!installation) {
    return later(`write the module of ${titleOf(settings)}`, {
      message: `it is not installed${settings.prefix === undefined ? "" : ` in ${settings.prefix}`}`,
      fix: "Run provision apply with the mpi playbook, or give the prefix where it is.",
    });
  }
  const { version, prefix, build } = installation;
  if (settings.prefix === undefined && !`${version}.`.startsWith(`${settings.version ?? version}.`)) {
    return refusal(
      `the packaged ${stack.title} is ${version}; the inventory asks for ${settings.version}`,
      "Remove version, or give an archive or the source of that version.",
    );
  }
  const isTwin = (other: MpiSettings): boolean =>
    other !== settings && other.stack === settings.stack && other.version === version;
  if (all.some(isTwin)) {
    return refusal(
      `the packaged ${stack.title} is ${version}, and so is another in the inventory`,
      `Give the other a version that sets it apart, such as ${version}-site.`,
    );
  }
  const lack = stack.withoutRdma?.(build);
  if (lack === undefined) return undefined;
  return refusal(
    `${stack.title} ${version} in ${prefix} is built without RDMA: ${lack}`,
    "Use a build with RDMA, or give its source in the inventory.",
  );
}
