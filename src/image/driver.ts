import { moduleOptions, optionsFile } from "../../playbooks/driver/options.js";
import { isInstalled, releaseOf, titleOf } from "../../playbooks/driver/release.js";
import { ipoibHcas } from "../../playbooks/ipoib/module.js";
import type { DriverStack } from "../facts/driver-stack.js";
import type { System } from "../facts/system.js";
import { fabricsOf, type Scope } from "../model/cluster.js";
import { platformOf } from "../platform/platforms.js";
import { file } from "../resources/file.js";
import { packages } from "../resources/packages.js";
import { type Checklist, refusal } from "../resources/playbook.js";
import { template } from "../text/template.js";

const modulesLoad = template<{ modules: readonly string[] }>("driver/modules-load.conf");

const NONE_LOADED = { present: [], builtIn: [], parameters: {}, configured: [] };

/** `nodes` all have the same `driver`. rdma-core's udev rules load the modules of whichever cards they have. */
export function driverOf(nodes: readonly Scope[], system: System, seen: DriverStack): Checklist {
  const platform = platformOf(system);
  const wanted = nodes[0]?.node.driver;
  const release = releaseOf(wanted);
  if (release ? !isInstalled(release, seen) : wanted?.stack === "inbox" && seen.vendor !== undefined) {
    return refusal(
      `the image has ${seen.vendor ?? "the distribution's driver"}, expected ${release ? titleOf(release) : "the distribution's"}, and a driver can be changed only on a running node`,
      "Install that driver with the tool that builds the image, or leave driver.stack out to keep what is there.",
    );
  }
  const hasInfiniband = nodes.some((scope) => fabricsOf(scope).some(({ type }) => type === "infiniband"));
  const modules = [
    ...["ib_uverbs", "rdma_ucm"],
    ...(hasInfiniband ? ["ib_umad"] : []),
    ...(nodes.some((scope) => ipoibHcas(scope).length > 0) ? ["ib_ipoib"] : []),
  ];
  return [
    optionsFile(moduleOptions(wanted), platform, NONE_LOADED),
    seen.vendor === undefined && packages("rdma", platform, platform.packages.rdma),
    file("/etc/modules-load.d/provision-driver.conf", { text: modulesLoad({ modules }) }),
  ];
}
