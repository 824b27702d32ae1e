// The conditions of a few nodes when verify last passed, which show a change that all nodes share.

import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { Ajv } from "ajv";
import type { Cluster } from "../../model/cluster.js";
import { ProvisionError, reasonOf } from "../../model/errors.js";
import { inLoginShell, scriptOutput } from "../../verify/access/login-shell.js";
import type { CheckResults } from "../../verify/index.js";
import { findHosts } from "../../verify/mpi/job.js";
import { type Sessions, testedCluster } from "../../verify/nodes/tested-cluster.js";
import { attempt } from "../../verify/run-tool.js";

import { type Conditions, gatherConditions, isPublic, shellConditionsScript, UNKNOWN } from "./conditions.js";
import { isHarmlessVariable } from "./secrets.js";

const VERSION = 1;

/** A change that all nodes share shows on any of them. */
const MOST_NODES = 8;
const LOGIN_SECONDS = 40;

export interface LastVerified {
  readonly version: typeof VERSION;
  /** An ISO date. */
  readonly at: string;
  readonly nodes: Readonly<Record<string, Conditions>>;
}

const mapOf = (value: object): object => ({ type: "object", additionalProperties: value });
const objectOf = (properties: object): object => ({
  type: "object",
  properties,
  required: Object.keys(properties),
});
const TEXT = { type: "string" };
const SCHEMA = objectOf({
  version: { const: VERSION },
  at: TEXT,
  nodes: mapOf(objectOf({ values: mapOf(mapOf(TEXT)), folders: { type: "array", items: TEXT } })),
});

export function lastVerifiedPath({ name }: Pick<Cluster, "name">): string {
  return join(homedir(), ".local/state/provision/last-verified", `${encodeURIComponent(name)}.json`);
}

/** Undefined where no node of this cluster has a record. */
export async function loadLastVerified(cluster: Cluster): Promise<LastVerified | undefined> {
  const path = lastVerifiedPath(cluster);
  const unusable = (reason: string): ProvisionError =>
    new ProvisionError(`${path} cannot be used: ${reason}`, "The next verify that passes writes it anew.");
  let record: unknown;
  try {
    record = JSON.parse(await readFile(path, "utf8"));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw unusable(reasonOf(error));
  }
  if (!new Ajv().validate<LastVerified>(SCHEMA, record))
    throw unusable(`expected a record of version ${VERSION}`);
  const { nodes } = record;
  return cluster.nodes.some(({ name }) => Object.hasOwn(nodes, name)) ? record : undefined;
}

/** Does nothing unless an MPI job was proven to use RDMA. */
export async function saveLastVerified(
  { cluster, checks, evidence }: CheckResults,
  sessions: Sessions,
): Promise<void> {
  const launch = evidence.mpi[0]?.launch;
  if (!launch || !checks.some(({ id, status }) => id === "mpi.transport" && status === "pass")) return;
  const hosts = findHosts(launch, testedCluster(cluster, evidence.nodes)).slice(0, MOST_NODES);
  const requests = hosts.map(async (host) => {
    const script = inLoginShell(host.account, shellConditionsScript(), launch.setup);
    const call = { label: "noting what works", seconds: LOGIN_SECONDS };
    const { output } = await attempt(sessions.of(host.testedNode.name), script, call);
    return { ...host, shell: scriptOutput(output) };
  });
  const conditions = [...(await gatherConditions(await Promise.all(requests), sessions))];
  const nodes = Object.fromEntries(conditions.map(([name, own]) => [name, withoutSecrets(own)]));
  const record: LastVerified = { version: VERSION, at: new Date().toISOString(), nodes };
  const path = lastVerifiedPath(cluster);
  const draft = `${path}.${process.pid}`;
  await mkdir(dirname(path), { recursive: true });
  await writeFile(draft, `${JSON.stringify(record, null, 1)}\n`, { mode: 0o600 });
  await rename(draft, path);
}

/** A short password can be found from its file's checksum, and any variable may be one. */
export function withoutSecrets(conditions: Conditions): Conditions {
  const { values, folders } = conditions;
  const only = (
    all: Readonly<Record<string, string>>,
    isKept: (name: string) => boolean,
  ): Record<string, string> =>
    Object.fromEntries(
      Object.entries(all).map(([name, value]) => [name, value && !isKept(name) ? UNKNOWN : value]),
    );
  const { content = {}, mode = {}, variable } = values;

  return {
    folders,
    values: {
      ...values,
      content: only(content, (path) => isPublic(conditions, path) || !mode[path]?.startsWith("f")),
      variable: variable && only(variable, isHarmlessVariable),
    },
  };
}
