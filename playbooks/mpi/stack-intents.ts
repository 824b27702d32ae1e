import type { System } from "../../src/facts/system.js";
import type { ClusterNode } from "../../src/model/cluster.js";
import type { MpiSettings } from "../../src/model/mpi-settings.js";
import type { Intent } from "../../src/model/playbook.js";
import type { MpiSighting } from "../../src/mpi/installed.js";
import { STACKS, titleOf } from "../../src/mpi/stacks.js";
import { platformOf } from "../../src/platform/platforms.js";
import { packages } from "../../src/resources/packages.js";
import { keep, later, refusal, warning } from "../../src/resources/playbook.js";
import { sharedBuild } from "./builders.js";
import { awaitTask, installId, installTask, launchersOf, prefixId } from "./install.js";
import { supportingPackages } from "./package-lists.js";
import type { Peers } from "./peers.js";
import { sharedWriter } from "./writers.js";

interface StackOnNode {
  readonly node: ClusterNode;
  readonly settings: MpiSettings;
  readonly seen?: MpiSighting;
}

export function packageIntents(settings: MpiSettings, system: System, driver: string | undefined): Intent[] {
  const stack = STACKS[settings.stack];
  const platform = platformOf(system);
  const build = settings.prefix === undefined ? stack.builds?.[platform.family] : undefined;
  if (settings.prefix === undefined && (!build || stack.packagedWithoutRdma?.(system))) {
    const message = `${system.distribution} ${system.release} has no package of ${stack.title} that is known to use RDMA`;
    return [refusal(message, "Give the stack a source, an archive or a prefix in the inventory.")];
  }
  const names = new Set([
    ...(build?.packages ?? []),
    ...supportingPackages(settings, platform, driver !== undefined),
  ]);
  const subject = [settings.stack, settings.version ?? []].flat().join("-");
  return names.size === 0 ? [] : [packages(subject, platform, [...names])];
}

export function driverWarnings(settings: MpiSettings, driver: string | undefined): Intent[] {
  const message = STACKS[settings.stack].driverWarning?.(settings, driver);
  return message === undefined ? [] : [warning(message)];
}

function adoption(settings: MpiSettings, prefix: string, seen: MpiSighting | undefined): Intent[] {
  if (!seen?.installation) {
    const message = `cannot adopt ${titleOf(settings)}: ${prefix} has no ${launchersOf(settings).join(" or ")}`;
    return [refusal(message, "Correct the prefix, or mount it on this node.")];
  }
  // Our earlier install there would otherwise count as no longer wanted.
  return seen.receipt === undefined ? [] : [keep(prefixId(prefix, seen.receipt))];
}

export function prefixIntents({ node, settings, seen }: StackOnNode, peers: Peers): Intent[] {
  const { prefix, origin } = settings;
  if (prefix === undefined) return [];
  if (!origin) return adoption(settings, prefix, seen);
  if (seen?.foreign) {
    const fix = `Give another prefix, or remove ${origin.method} to adopt what is there.`;
    return [
      refusal(
        `cannot install ${titleOf(settings)}: ${prefix} holds files that provision did not put there`,
        fix,
      ),
    ];
  }
  const writer = sharedWriter(peers, node, prefix);
  const install = { settings, origin, prefix, shared: writer !== undefined };
  if (writer !== undefined) return [writer === node ? installTask(install) : keep(installId(install))];
  if (origin.method !== "source") return [installTask(install)];
  const { builder = node, ...build } = sharedBuild(peers, node, install);
  if (build.donor || builder === node || seen?.installation) return [installTask({ ...install, ...build })];
  return [
    later(`copy ${titleOf(settings)} from ${builder.name}, which builds it`, {
      message: "no node of this platform has finished the build",
      fix: "Mend what stopped the build, then run apply again.",
    }),
  ];
}

export function waitIntents({ node, settings, seen }: StackOnNode, peers: Peers): Intent[] {
  const { prefix, origin } = settings;
  if (prefix === undefined || !origin || seen?.installation) return [];
  const writer = sharedWriter(peers, node, prefix);
  return writer && writer !== node
    ? [awaitTask({ settings, origin, prefix, shared: true }, writer.name)]
    : [];
}
