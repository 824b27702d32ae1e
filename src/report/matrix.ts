import type { LinkEvidence } from "../model/evidence-pairs.js";
import { ran } from "../model/evidence-runs.js";
import type { Evidence } from "../model/evidence.js";
import { figure } from "../text/words.js";

const MEASURES = [
  { key: "bandwidth", title: "RDMA write bandwidth", unit: "Gb/s", moreIsBetter: true },
  { key: "latency", title: "RDMA send latency", unit: "µs", moreIsBetter: false },
] as const;

type Measure = (typeof MEASURES)[number];

/** One direction between two nodes. With several ports on the fabric, the worst of them. */
export interface Cell {
  /** Indices into the matrix's nodes. */
  readonly from: number;
  readonly to: number;
  /** Absent when the traffic did not go through. */
  readonly figure?: number;
  /** 1 at the median, 0.5 when twice as bad, and 0 for a failure. */
  readonly merit: number;
}

export interface Matrix {
  readonly fabric: string;
  readonly measure: Measure;
  readonly nodes: readonly string[];
  /** The worst first. */
  readonly cells: readonly Cell[];
  readonly median?: number;
  /** A pair that was measured one way shows that result both ways. */
  at(from: number, to: number): Cell | undefined;
}

/** Below this merit, a pair stands out. Whether it fails is for the checks to say. */
export const NOTABLE = 0.75;

/** For each fabric, bandwidth and then latency, where any was tried. A node without a pair has an empty row. */
export function matricesOf({ nodes, links }: Evidence): Matrix[] {
  const names = nodes.map(({ name }) => name);
  return [...new Set(links.map(({ fabric }) => fabric))].flatMap((fabric) => {
    const own = links.filter((link) => link.fabric === fabric);
    return MEASURES.map((measure) => matrixOf(fabric, measure, names, own)).filter(
      ({ cells }) => cells.length > 0,
    );
  });
}

function matrixOf(
  fabric: string,
  measure: Measure,
  nodes: readonly string[],
  links: readonly LinkEvidence[],
): Matrix {
  const indices = new Map(nodes.map((name, index) => [name, index]));
  const tried = links.flatMap((link) => {
    const [step, from, to] = [
      link[measure.key],
      indices.get(link.client.node),
      indices.get(link.server.node),
    ];
    return ran(step) && from !== undefined && to !== undefined ? { from, to, figure: step.figure } : [];
  });
  const median = medianOf(
    tried.flatMap(({ figure }) => figure ?? []),
    measure,
  );
  const meritOf = (figure: number | undefined): number => {
    if (figure === undefined || median === undefined) return 0;
    return figure === median
      ? 1
      : Math.max(Number.EPSILON, measure.moreIsBetter ? figure / median : median / figure);
  };
  const worst = new Map<number, Cell>();
  const keyOf = (from: number, to: number): number => from * nodes.length + to;
  const all = tried.map((one) => ({ ...one, merit: meritOf(one.figure) }));
  for (const cell of all.sort((a, b) => a.merit - b.merit)) {
    if (!worst.has(keyOf(cell.from, cell.to))) worst.set(keyOf(cell.from, cell.to), cell);
  }
  const at: Matrix["at"] = (from, to) => worst.get(keyOf(from, to)) ?? worst.get(keyOf(to, from));
  return { fabric, measure, nodes, cells: [...worst.values()], median, at };
}

/** Of two in the middle the better, so that the worse of two pairs stands out. */
function medianOf(values: readonly number[], { moreIsBetter }: Measure): number | undefined {
  return Float64Array.from(values).sort()[Math.floor((values.length - (moreIsBetter ? 0 : 1)) / 2)];
}

export function pairOf({ nodes }: Matrix, { from, to }: Cell): string {
  return `${nodes[from]} → ${nodes[to]}`;
}

export function resultOf({ measure }: Matrix, cell: Pick<Cell, "figure">): string {
  return cell.figure === undefined ? "failed" : `${figure(cell.figure)} ${measure.unit}`;
}
