import { FIND_DEVICE, findDevice } from "../../src/facts/device-identity.js";
import { findMpiRails, type Rail } from "../../src/facts/rails.js";
import { rdma } from "../../src/facts/rdma.js";
import { type Scope, mpiOf } from "../../src/model/cluster.js";
import type { Intent } from "../../src/model/playbook.js";
import type { RdmaDevice } from "../../src/model/rdma.js";
import { daplAdapter, wantsDapl } from "../../src/mpi/dapl.js";
import { daplProvider, DAT_CONF } from "../../src/mpi/paths.js";
import { block } from "../../src/resources/block.js";
import { file } from "../../src/resources/file.js";
import { later } from "../../src/resources/playbook.js";
import { reloadUnits } from "../../src/resources/service.js";
import { template } from "../../src/text/template.js";

const datLines = template<{ entries: readonly { name: string; library: string; adapter: string }[] }>(
  "mpi/dat.conf",
);
const renameScript = template<{
  path: string;
  findDevice: string;
  entries: readonly { name: string; find: string }[];
}>("mpi/dat-conf.sh");
const renameUnit = template<{ path: string; script: string }>("mpi/dat-conf.service");
const udevRule = template<{ unit: string }>("mpi/dat-conf.rules");

export const rdmaForDapl: typeof rdma = {
  ...rdma,
  name: "rdma-for-dapl",
  probe: (scope) => (mpiOf(scope).some(wantsDapl) ? rdma.probe(scope) : ""),
};

export function datConf(scope: Scope, devices: readonly RdmaDevice[]): Intent[] {
  if (!mpiOf(scope).some(wantsDapl) || scope.node.hcas.length === 0) return [];
  const { found, missing } = findMpiRails(scope, devices);
  const [absent] = missing;
  if (absent) return [later(`add the adapters to ${DAT_CONF}`, { message: absent.problem, fix: absent.fix })];
  const entries = found.map((rail, index) => ({ name: daplProvider(index), ...daplAdapter(rail) }));
  return [...followRenames(found), block(DAT_CONF, { text: datLines({ entries }) })];
}

/** Has udev correct the lines that name a device, whenever one appears or is renamed. */
function followRenames(rails: readonly Rail[]): Intent[] {
  const entries = rails.flatMap((rail, index) =>
    rail.identity && daplAdapter(rail).namesDevice
      ? [{ name: daplProvider(index), find: findDevice(rail.identity) }]
      : [],
  );
  if (entries.length === 0) return [];
  const [script, unit] = ["/etc/provision/mpi/dat-conf.sh", "provision-dat-conf.service"];
  return [
    file(script, { text: renameScript({ path: DAT_CONF, findDevice: FIND_DEVICE, entries }) }),
    file(`/etc/systemd/system/${unit}`, {
      text: renameUnit({ path: DAT_CONF, script }),
      notify: [reloadUnits],
    }),
    file("/etc/udev/rules.d/90-provision-dat-conf.rules", { text: udevRule({ unit }) }),
  ];
}
