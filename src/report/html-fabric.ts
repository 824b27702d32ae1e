// Lays a fabric out for the page: switches in rows by their distance from the hosts, and each leaf's hosts below it.

import { groupBy } from "../text/groups.js";
import { counted } from "../text/words.js";
import type { Check } from "../verify/check.js";
import {
  type Cable,
  type CableEnd,
  cableKey,
  cableName,
  endName,
  isTrunk,
  leavesOf,
  type Topology,
} from "../verify/fabric/topology.js";

const WIDTH = 1120;
const LEAST_COLUMN = 20;
const ROW = 150;
const BOX = { width: 110, height: 26 };
const MOST_NAMED_HOSTS = 8;
const NAMED_HOST = 24;
const SQUARE = 9;

/** Above the first row, for names that stand upright. */
const TOP = 24;
const UPRIGHT_NAME = 64;

type Mark = "fail" | "warn" | "";

interface Point {
  readonly x: number;
  readonly y: number;
}

/** By cable, switch or node: its worst result. */
export type Marks = ReadonlyMap<string, Mark>;

export function marksOf(checks: readonly Check[], drained: readonly string[]): Marks {
  const troubled = ["warn", "fail"].flatMap((status) => checks.filter((check) => check.status === status));
  return new Map([
    ...troubled.flatMap(({ status, cables = [], switch: guid }) =>
      [...cables.map(({ ends }) => ends.join(" ")), ...(guid ? [guid] : [])].map(
        (key) => [key, status as Mark] as const,
      ),
    ),
    ...drained.map((node) => [node, "fail"] as const),
  ]);
}

/** `lost` are cables of the baseline that have no link now. */
export function fabricPictureOf(
  name: string,
  present: Topology,
  lost: readonly Cable[],
  marks: Marks,
): object {
  const topology = { ...present, cables: [...present.cables, ...lost] };
  const rows = switchRows(topology);
  const width = Math.max(WIDTH, LEAST_COLUMN * Math.max(0, ...rows.map(({ length }) => length)));
  const places = new Map<string, Point & { readonly room: number }>();
  for (const [level, row] of rows.entries()) {
    const room = width / row.length;
    for (const [at, guid] of row.entries())
      places.set(guid, {
        x: (at + 0.5) * room,
        y: TOP + UPRIGHT_NAME / 2 + (rows.length - 1 - level) * ROW,
        room,
      });
  }
  const switches = [...places].map(([guid, { x, y, room }]) => {
    const isUpright = standsUpright(room);
    const [across, down] = isUpright
      ? [Math.min(room - 4, BOX.height), UPRIGHT_NAME]
      : [BOX.width, BOX.height];
    const description = topology.switches.get(guid) ?? "";
    const label = shortened(description, isUpright ? 10 : 17);
    return {
      x,
      y,
      left: x - across / 2,
      top: y - down / 2,
      width: across,
      height: down,
      isUpright,
      label,
      hint: `${description} ${guid}`,
      mark: marks.get(guid),
    };
  });

  const markOf = ({ ends }: Cable): Mark => marks.get(cableKey(ends)) ?? "";
  const trunks = topology.cables.filter(({ ends }) => isTrunk(topology, ends));
  // Parallel cables share a line, unless one of them is marked.
  const lines = groupBy(trunks, (cable) => [
    cable.ends.map(({ guid }) => guid).sort(),
    markOf(cable) && cableKey(cable.ends),
  ]).flatMap((side) => {
    const [from, to] = side[0].ends.map(({ guid }) => places.get(guid));
    if (!from || !to) return [];
    // A line that went to a box's middle would pass behind its neighbours.
    const edge = (own: typeof from, other: Point): number =>
      own.y + ((other.y > own.y ? 1 : -1) * (standsUpright(own.room) ? UPRIGHT_NAME : BOX.height)) / 2;
    const bend = from.y === to.y ? `Q${(from.x + to.x) / 2} ${edge(from, to) - UPRIGHT_NAME / 2} ` : "L";
    const hint = markOf(side[0]) ? cableName(side[0].ends).name : undefined;
    return {
      path: `M${round(from.x)} ${edge(from, to)}${bend}${round(to.x)} ${edge(to, from)}`,
      mark: markOf(side[0]),
      isLost: lost.includes(side[0]),
      hint,
    };
  });

  const leaves = leavesOf(topology);
  const onLeaves = topology.cables.flatMap((cable) => {
    const host = cable.ends.find(({ guid }) => leaves.has(guid));
    return host ? { host, cable, leaf: leaves.get(host.guid) ?? "" } : [];
  });
  const byLeaf = groupBy(
    onLeaves.sort((a, b) => hostName(a.host).localeCompare(hostName(b.host), "en", { numeric: true })),
    ({ leaf }) => leaf,
  );
  const areNamed = byLeaf.every(
    (own) => own.length <= MOST_NAMED_HOSTS && (places.get(own[0].leaf)?.room ?? 0) >= BOX.width,
  );
  const hosts = byLeaf.flatMap((own) => {
    const { x = 0, y = 0, room = 0 } = places.get(own[0].leaf) ?? {};
    const [across, down] = areNamed ? [BOX.width - 20, NAMED_HOST] : [SQUARE, SQUARE];
    const columns = areNamed ? 1 : Math.max(1, Math.min(own.length, 12, Math.floor((room - 2) / SQUARE)));
    return own.map(({ host, cable }, at) => {
      const [left, top] = [
        x + ((at % columns) - columns / 2) * across,
        y + UPRIGHT_NAME / 2 + 8 + Math.floor(at / columns) * down,
      ];
      return {
        left: round(left),
        top,
        width: across - 2,
        height: down - (areNamed ? 4 : 2),
        x,
        y: top + down / 2 - 2,
        label: areNamed ? shortened(hostName(host), 13) : undefined,
        hint: cableName(cable.ends).name,
        mark: markOf(cable) || marks.get(host.node ?? ""),
        isUntested: host.node === undefined,
        stem: at === 0 ? `M${round(x)} ${y}V${top}` : undefined,
      };
    });
  });
  return {
    name,
    summary: `${switches.length} ${switches.length === 1 ? "switch" : "switches"},  ${counted(hosts.length, "host port")}, ${counted(present.cables.length, "cable")}`,
    width,
    height: Math.max(0, ...hosts.map(({ top, height }) => top + height)) + 8,
    isDense: lines.length > 64,
    lines: lines.sort((a, b) => Number(Boolean(a.mark)) - Number(Boolean(b.mark))),
    switches,
    hosts,
  };
}

/** The leaves first. A spine with a few hosts of its own is drawn among them. */
function switchRows(topology: Topology): string[][] {
  const byName = (a: string, b: string): number =>
    (topology.switches.get(a) ?? "").localeCompare(topology.switches.get(b) ?? "", "en", { numeric: true }) ||
    a.localeCompare(b);
  const trunks = topology.cables.filter(({ ends }) => isTrunk(topology, ends));
  const placed = new Set<string>();
  const rows: string[][] = [];
  for (let row = new Set(leavesOf(topology).values()); row.size > 0;) {
    rows.push([...row].sort(byName));
    for (const guid of row) placed.add(guid);
    const near = trunks.filter(({ ends }) => ends.some(({ guid }) => placed.has(guid)));
    row = new Set(
      near.flatMap(({ ends }) => ends.map(({ guid }) => guid)).filter((guid) => !placed.has(guid)),
    );
  }
  return rows;
}

function standsUpright(room: number): boolean {
  return room < BOX.width + 6;
}

function hostName(end: CableEnd): string {
  return end.node ?? (end.description || endName(end));
}

/** Names mostly differ at their end. */
function shortened(text: string, length: number): string {
  return text.length > length ? `…${text.slice(1 - length)}` : text;
}

function round(value: number): number {
  return Math.round(value * 10) / 10;
}
