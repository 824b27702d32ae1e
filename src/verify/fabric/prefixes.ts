import { groupBy } from "../../text/groups.js";
import { type Check, checkNodes, foldChecks, warn } from "../check.js";
import type { TestedCluster } from "../nodes/tested-cluster.js";

const FIX =
  "Give each fabric's subnet manager its own subnet_prefix, or hold MPI to one fabric with UCX_NET_DEVICES.";

/**
 * UCX takes two InfiniBand ports with one subnet prefix to reach each other. `masters` has the GUID of each fabric's
 * master, since several of the inventory's fabrics may lie on the same switches.
 */
export function judgePrefixes({ reachable }: TestedCluster, masters: ReadonlyMap<string, string>): Check[] {
  const checks = checkNodes("ib.prefix", reachable, ({ ports, facts }) => {
    const seen = ports.flatMap(({ hca, fabric, rail }) => {
      const [master, prefix] = [masters.get(fabric.name), rail?.port.gids[0]?.gid.slice(0, 19)];
      // Only our module keeps MPI off a fabric.
      const isUsed = !hca.withoutMpi || facts.neverApplied;
      return master && prefix && isUsed ? { fabric: fabric.name, master, prefix } : [];
    });
    return groupBy(seen, ({ prefix }) => prefix).flatMap((alike) => {
      const apart = groupBy(alike, ({ master }) => master).map(([{ fabric }]) => fabric);
      const summary = `fabrics ${apart.join(" and ")} have different masters and the same subnet prefix ${alike[0].prefix}, expected one each`;
      return apart.length > 1 ? warn(summary, FIX) : [];
    });
  });
  return foldChecks(checks);
}
