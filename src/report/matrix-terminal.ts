import type { Evidence } from "../model/evidence.js";
import { printable } from "../text/printable.js";
import { figure } from "../text/words.js";
import { matricesOf, NOTABLE, pairOf, resultOf, type Cell, type Matrix } from "./matrix.js";
import type { Paint } from "./style.js";

const MOST_NODES = 16;
const MOST_PAIRS_NAMED = 3;
const GAP = "    ";

/** The pair matrices, side by side where they fit in `columns`. One that does not fit at all becomes a line. */
export function formatMatrices(evidence: Evidence, paint: Paint, columns: number): string {
  const blocks: Block[] = [];
  for (const matrix of matricesOf(evidence).filter(({ nodes }) => nodes.length > 1)) {
    const grid = matrix.nodes.length <= MOST_NODES ? gridOf(matrix, paint) : undefined;
    const last = blocks.at(-1);
    if (!grid || grid.width > columns) blocks.push({ lines: [lineOf(matrix, paint)], width: columns });
    else if (last && last.width + GAP.length + grid.width <= columns) {
      const lines = last.lines.map((line, row) => line + GAP + grid.lines[row]);
      blocks.splice(-1, 1, { lines, width: columns });
    } else blocks.push(grid);
  }
  return blocks.map(({ lines }) => lines.map((line) => line.trimEnd()).join("\n")).join("\n\n");
}

interface Block {
  /** Padded to the width, which colour codes would hide. */
  readonly lines: readonly string[];
  readonly width: number;
}

function textOf(cell: Cell | undefined): string {
  if (!cell) return "· ";
  return cell.figure === undefined ? "✗ " : `${figure(cell.figure)}${cell.merit < NOTABLE ? "!" : " "}`;
}

function gridOf(matrix: Matrix, paint: Paint): Block {
  const { measure, fabric } = matrix;
  const names = matrix.nodes.map(printable);
  const rows = names.map((_, from) => names.map((_, to) => textOf(matrix.at(from, to))));
  // Long names would make every column wide, so the columns are numbered then.
  const isNumbered = names.some(({ length }) => length > 6);
  const heads = names.map((name, index) => `${isNumbered ? index + 1 : name} `);
  const labels = names.map((name, index) => (isNumbered ? `${String(index + 1).padStart(2)} ${name}` : name));
  const widest = (texts: readonly string[]): number => Math.max(...texts.map(({ length }) => length));
  const [labelWidth, cellWidth] = [widest(labels), widest([...heads, ...rows.flat()]) + 1];
  const title = `${measure.key} on ${fabric}, ${measure.unit}`;
  const gridWidth = labelWidth + cellWidth * names.length;
  const width = Math.max(title.length, gridWidth);
  const painted = (text: string): string => {
    const style = text.includes("✗")
      ? "red"
      : text.includes("!")
        ? "yellow"
        : text.includes("·")
          ? "dim"
          : undefined;
    return style ? paint(style, text.padStart(cellWidth)) : text.padStart(cellWidth);
  };
  const line = (label: string, cells: readonly string[]): string =>
    label.padEnd(labelWidth) + cells.map(painted).join("") + " ".repeat(width - gridWidth);
  const heading = paint("bold", title) + " ".repeat(width - title.length);
  return { lines: [heading, line("", heads), ...rows.map((row, at) => line(labels[at] ?? "", row))], width };
}

function lineOf(matrix: Matrix, paint: Paint): string {
  const { measure, fabric, cells, median } = matrix;
  const worst = cells
    .slice(0, MOST_PAIRS_NAMED)
    .map((cell) => `${pairOf(matrix, cell)} ${resultOf(matrix, cell)}`);
  const middle = median === undefined ? "" : `median ${resultOf(matrix, { figure: median })}; `;
  return `${paint("bold", `${measure.key} on ${fabric}:`)} ${printable(`${middle}worst ${worst.join(", ")}`)}`;
}
