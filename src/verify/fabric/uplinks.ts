import { commonest, groupBy } from "../../text/groups.js";
import { counted } from "../../text/words.js";
import { pass } from "../check.js";
import type { FabricVerdict } from "./card-ports.js";
import { endKey, isTrunk, leavesOf, type Topology } from "./topology.js";

interface Leaf {
  readonly guid: string;
  /** Switches with as many ports are alike. */
  readonly size: number;
  readonly hosts: number;
  readonly uplinks: number;
}

/** A lost cable looks like a free port, so without a baseline only the other leaves can tell. */
export function judgeUplinks(topology: Topology): FabricVerdict[] {
  const countOf = (guids: readonly string[]): Map<string, number> =>
    new Map(groupBy(guids, String).map((all) => [all[0], all.length]));
  const hosts = countOf([...leavesOf(topology).values()]);
  const trunks = countOf(
    topology.cables
      .filter(({ ends }) => isTrunk(topology, ends))
      .flatMap(({ ends }) => ends.map(({ guid }) => guid)),
  );
  const sizes = countOf([...new Map(topology.ports.map((end) => [endKey(end), end.guid])).values()]);
  const leaves = [...hosts].map(([guid, count]): Leaf => ({
    guid,
    hosts: count,
    size: sizes.get(guid) ?? 0,
    uplinks: trunks.get(guid) ?? 0,
  }));
  const kinds = groupBy(leaves, ({ size }) => size).filter((alike) => alike.length > 1);

  const verdicts = kinds.flatMap((alike) => {
    const usual = commonest(alike.map(({ uplinks }) => uplinks).sort((a, b) => b - a)) ?? 0;
    const usualLoad = Math.max(
      ...alike.filter(({ uplinks }) => uplinks === usual).map((leaf) => leaf.hosts / usual),
    );
    return alike
      .filter(({ uplinks }) => uplinks < usual)
      .map(({ guid, hosts: count, uplinks }): FabricVerdict => ({
        // A leaf with few hosts may have been built with few uplinks.
        status: count / uplinks > 2 * usualLoad ? "fail" : "warn",
        summary: `"${topology.switches.get(guid)}" ${guid} has ${counted(uplinks, "uplink")} for ${counted(count, "host")}, expected ${usual} like the other leaves`,
        fix: "Look for pulled or dead cables on that switch. If it was built so, save a baseline with --save and give it with --baseline.",
        switch: guid,
      }));
  });
  if (kinds.length === 0 || verdicts.length > 0) return verdicts;
  return [pass(`${kinds.flat().length} leaf switches, none with fewer uplinks than its like`)];
}
