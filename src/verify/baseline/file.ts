import { readFile, writeFile } from "node:fs/promises";
import { Ajv } from "ajv";
import { reasonOf, UsageError } from "../../model/errors.js";
import { packageVersion } from "../../text/package-path.js";
import type { Measurements } from "./measurements.js";

const VERSION = 1;
const SAVE_ONE = "Give a file that provision verify --save wrote.";

export interface Baseline extends Measurements {
  readonly version: typeof VERSION;
  readonly cluster: string;
  /** An ISO date. */
  readonly at: string;
  /** The release that wrote it. */
  readonly provision: string;
  readonly accepted: boolean;
}

const [TEXT, NUMBER] = [{ type: "string" }, { type: "number" }];
const listOf = (items: object): object => ({ type: "array", items });
const objectOf = (required: object, optional = {}): object => ({
  type: "object",
  properties: { ...required, ...optional },
  required: Object.keys(required),
});

const END = objectOf({ guid: TEXT, port: NUMBER, description: TEXT }, { node: TEXT, device: TEXT });
const SCHEMA = objectOf({
  cluster: TEXT,
  at: TEXT,
  ports: listOf(
    objectOf(
      { node: TEXT, fabric: TEXT, name: TEXT, device: TEXT, kernel: TEXT },
      {
        guid: TEXT,
        driver: TEXT,
        firmware: TEXT,
        rateGbps: NUMBER,
        pcieSpeed: NUMBER,
        pcieWidth: NUMBER,
        bandwidthGbps: NUMBER,
      },
    ),
  ),
  fabrics: listOf(
    objectOf(
      { name: TEXT },
      {
        switches: listOf(objectOf({ guid: TEXT, description: TEXT })),
        cables: listOf(objectOf({ ends: listOf(END) }, { dataGbps: NUMBER })),
        bisectionGbps: NUMBER,
        bisectionPorts: NUMBER,
      },
    ),
  ),
});

export function baselineOf(cluster: string, accepted: boolean, measurements: Measurements): Baseline {
  return {
    version: VERSION,
    cluster,
    at: new Date().toISOString(),
    provision: packageVersion(),
    accepted,
    ...measurements,
  };
}

/** One port or cable on each line, so that two files can be compared with diff. */
export function baselineText(baseline: Baseline): string {
  const text = (value: unknown, indent: string): string => {
    const inner = `${indent}  `;
    if (Array.isArray(value))
      return value.length === 0
        ? "[]"
        : `[\n${value.map((item) => inner + text(item, inner)).join(",\n")}\n${indent}]`;
    if (typeof value !== "object" || value === null || !("ports" in value || "cables" in value))
      return JSON.stringify(value);
    const entries = Object.entries(value).filter(([, one]) => one !== undefined);
    return `{\n${entries.map(([key, one]) => `${inner}"${key}": ${text(one, inner)}`).join(",\n")}\n${indent}}`;
  };
  return `${text(baseline, "")}\n`;
}

export function saveBaseline(path: string, baseline: Baseline): Promise<void> {
  return writeFile(path, baselineText(baseline));
}

export async function loadBaseline(path: string): Promise<Baseline> {
  let given: { readonly version?: unknown } | null;
  try {
    given = JSON.parse(new TextDecoder().decode(await readFile(path))) as typeof given;
  } catch (error) {
    throw new UsageError(`cannot read the baseline ${path}: ${reasonOf(error)}`, SAVE_ONE);
  }
  if (typeof given?.version === "number" && given.version > VERSION)
    throw new UsageError(
      `the baseline ${path} has version ${given.version}, and this release reads version ${VERSION}`,
      "Upgrade provision.",
    );
  const ajv = new Ajv();
  if (ajv.validate<Baseline>(SCHEMA, given)) return given;
  throw new UsageError(
    `${path} is not a baseline: ${ajv.errorsText(ajv.errors, { dataVar: "the file" })}`,
    SAVE_ONE,
  );
}
