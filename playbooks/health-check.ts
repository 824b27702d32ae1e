import { FIND_DEVICE, findDevice } from "../src/facts/device-identity.js";
import { findRails, type Rail } from "../src/facts/rails.js";
import { rdma } from "../src/facts/rdma.js";
import { file, fileId } from "../src/resources/file.js";
import { keep, playbook } from "../src/resources/playbook.js";
import { raw, sh, shellScript } from "../src/text/shell.js";
import { declaredRate } from "../src/model/rates.js";
import { ERROR_COUNTERS, failsFrom } from "../src/facts/counters.js";

const CHECK = "/etc/provision/health-check";

/** Slurm's HealthCheckProgram takes no arguments. */
const CHECK_AND_DRAIN = `${CHECK}-drain`;

/** A cable that is reseated, or a switch that restarts, takes the link down once or twice. */
const LINK_FAILS_FROM = 3;

const HEADER = "#!/bin/bash\n# Written by provision.";

/** A script with which a node checks its own ports against the inventory, in a moment and with no traffic. */
export const healthCheck = playbook(
  "health-check",
  { stage: "cluster", facts: { rdma } },
  ({ cluster, node, facts }) => {
    const { found, missing } = findRails({ cluster, node }, facts.rdma);
    if (node.hcas.length === 0) return [];
    // The script that knows the port is the one that reports its loss.
    if (missing.length > 0) return [CHECK, CHECK_AND_DRAIN].map((path) => keep(fileId(path)));
    const functions = shellScript("playbooks/health-check/functions.sh", {
      slurm_folder: cluster.slurm?.programs ?? "",
      error_counters: ERROR_COUNTERS.flatMap(({ file: name, kind }) =>
        kind === "link" || kind === "bits"
          ? `${name}:${kind}:${kind === "link" ? LINK_FAILS_FROM : failsFrom(kind, 0)}`
          : [],
      ),
    });
    const text = [HEADER, functions, FIND_DEVICE, ...found.map(checksOf), 'finish "$1"\n'].join("\n\n");
    return [
      file(CHECK, { text, mode: 0o755 }),
      file(CHECK_AND_DRAIN, { text: `${HEADER}\nexec ${CHECK} --drain\n`, mode: 0o755 }),
    ];
  },
);

function checksOf({ hca, fabric, device, port, identity }: Rail): string {
  const gbps = fabric.type === "soft-roce" ? 0 : (declaredRate(fabric, hca)?.gbps ?? 0);
  const checks = [
    ...(hca.address === undefined ? [] : [sh`check_address ${hca.address} ${fabric.mtu ?? ""}`]),
    ...hca.partitions.map(({ address }) => sh`check_address ${address}`),
    ...(fabric.type === "infiniband" && !device.pci?.virtualFunction
      ? [sh`check_manager ${fabric.name}`]
      : []),
    "check_errors",
    "check_access",
  ];
  return sh`place=${hca.name} device=${identity ? "" : device.name}
if ${raw(identity ? `! ${findDevice(identity)}` : sh`[ ! -e /sys/class/infiniband/${device.name} ]`)}; then bad 'its RDMA device is missing'
elif check_port ${port.number} ${gbps} ${fabric.type === "roce" ? (port.netdev ?? "") : ""}; then
  ${raw(checks.join("\n  "))}
fi`;
}
