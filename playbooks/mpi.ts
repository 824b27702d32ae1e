import { driverStack } from "../src/facts/driver-stack.js";
import { system } from "../src/facts/system.js";
import { type ClusterNode, type MpiSettings, mpiOf } from "../src/model/cluster.js";
import { type FoundMpi, installedMpi } from "../src/mpi/installed.js";
import { launcherPaths, STACKS, titleOf } from "../src/mpi/stacks.js";
import { platformOf, unknownRelease } from "../src/platform/platforms.js";
import { type Checklist, keep, later, playbook, refusal, warning } from "../src/resources/playbook.js";
import { datConf, rdmaForDapl } from "./mpi/dat-conf.js";
import { awaitTask, installId, installTask, prefixId, removalOfPrefix } from "./mpi/install.js";
import { installPackages } from "./mpi/packages.js";
import { peerFacts, type Peers, sharedBuild, sharedWriter } from "./mpi/peers.js";
import { mpiPackages, vendorDriverOf } from "./mpi/suppliers.js";

const install = playbook(
  "mpi",
  {
    stage: "software",
    facts: { system, driverStack, installedMpi, mpiPackages },
    peerFacts,
    removalOf: removalOfPrefix,
  },
  ({ cluster, node, facts, peers }) => {
    if (mpiOf({ cluster, node }).length === 0) return [];
    const context = { cluster, node, facts, platform: platformOf(facts.system) };
    const driver = vendorDriverOf(node, facts.driverStack.vendor);
    // Where the driver is ours, its playbook says this.
    const unknown = node.unmanaged.includes("driver") && unknownRelease(facts.system, context.platform);
    return [
      unknown ? warning(unknown) : [],
      mpiOf({ cluster, node }).map((settings, index) => [
        driverWarning(settings, driver),
        installPackages(context, settings),
        fillOrAdoptPrefix({ node, settings, seen: facts.installedMpi[index] }, peers),
      ]),
    ];
  },
);

const finish = playbook(
  "mpi",
  { stage: "cluster", facts: { installedMpi, rdmaForDapl }, peerFacts },
  ({ cluster, node, facts, peers }) => [
    mpiOf({ cluster, node }).map((settings, index) =>
      awaitSharedPrefix({ node, settings, seen: facts.installedMpi[index] }, peers),
    ),
    datConf({ cluster, node }, facts.rdmaForDapl),
  ],
);

export const mpi = [install, finish];

interface StackOnNode {
  readonly node: ClusterNode;
  readonly settings: MpiSettings;
  readonly seen?: FoundMpi;
}

function driverWarning(settings: MpiSettings, driver: string | undefined): Checklist {
  const message = STACKS[settings.stack].driverWarning?.(settings, driver);
  return message !== undefined && warning(message);
}

function adoptPrefix(settings: MpiSettings, prefix: string, seen: FoundMpi | undefined): Checklist {
  if (!seen?.installation) {
    const message = `cannot adopt ${titleOf(settings)}: ${prefix} has no ${launcherPaths(settings.stack).join(" or ")}`;
    return refusal(message, "Correct the prefix, or mount it on this node.");
  }
  // Our earlier install there would otherwise count as no longer wanted.
  return seen.receipt !== undefined && keep(prefixId(prefix, seen.receipt));
}

function fillOrAdoptPrefix({ node, settings, seen }: StackOnNode, peers: Peers): Checklist {
  const { prefix, origin } = settings;
  if (prefix === undefined) return [];
  if (!origin) return adoptPrefix(settings, prefix, seen);
  if (seen?.occupied) {
    const message = `cannot install ${titleOf(settings)}: ${prefix} holds files that provision did not put there`;
    return refusal(message, `Give another prefix, or remove ${origin.method} to adopt what is there.`);
  }
  const writer = sharedWriter(peers, node, prefix);
  const install = { settings, origin, prefix, shared: writer !== undefined };
  if (writer !== undefined) return writer === node ? installTask(install) : keep(installId(install));
  if (origin.method !== "source") return installTask(install);
  const { builder = node, ...build } = sharedBuild(peers, node, install);
  if (build.donor || builder === node || seen?.installation) return installTask({ ...install, ...build });
  return later(`copy ${titleOf(settings)} from ${builder.name}, which builds it`, {
    message: "no node of this platform has finished the build",
    fix: "Mend what stopped the build, then run apply again.",
  });
}

function awaitSharedPrefix({ node, settings, seen }: StackOnNode, peers: Peers): Checklist {
  const { prefix, origin } = settings;
  if (prefix === undefined || !origin || seen?.installation) return [];
  const writer = sharedWriter(peers, node, prefix);
  return writer && writer !== node && awaitTask({ settings, origin, prefix, shared: true }, writer.name);
}
