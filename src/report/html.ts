import { readFileSync } from "node:fs";
import Handlebars from "handlebars";
import type { Finding } from "../doctor/finding.js";
import { pickFacts } from "../model/fact.js";
import { commonest, groupBy } from "../text/groups.js";
import { packagePath } from "../text/package-path.js";
import { printable } from "../text/printable.js";
import { foldNames } from "../text/ranges.js";
import { counted } from "../text/words.js";
import { type Check, isAcceptable } from "../verify/check.js";
import { verifyFacts, type VerifyFacts } from "../verify/nodes/facts.js";
import type { NodeEvidence } from "../verify/nodes/tested-cluster.js";
import { topologiesOf } from "../verify/fabric/index.js";
import { cableKey } from "../verify/fabric/topology.js";
import { testedCluster } from "../verify/nodes/tested-cluster.js";
import { fabricPictureOf, marksOf } from "./html-fabric.js";
import { toDoOf } from "./to-do.js";
import { heatMapOf } from "./html-heat-map.js";
import { matricesOf } from "./matrix.js";
import type { Results, RunInfo } from "./results.js";

const STATUSES = {
  fail: { mark: "✗", word: "failed" },
  warn: { mark: "!", word: "with warnings" },
  skip: { mark: "–", word: "skipped" },
  pass: { mark: "✓", word: "passed" },
} as const;

/** One page that needs no other file and runs no script. */
export function htmlReport(results: Results, runInfo: RunInfo): string {
  const { ok, checks, evidence, findings = [] } = results;
  const toDo = toDoOf(results);
  const view = {
    fabrics: picturesOf(results, toDo.nodes),
    toDo: toDo.cables.length + toDo.nodes.length > 0 && { cables: toDo.cables, nodes: foldNames(toDo.nodes) },
    ...runInfo,
    at: `${runInfo.at.toISOString().slice(0, 16).replace("T", " ")} UTC`,
    ok,
    ...verdictOf(results, runInfo),
    size: counted(evidence.nodes.length, "node"),
    tally: Object.entries(STATUSES).flatMap(([status, words]) => {
      const count = checks.filter((check) => check.status === status).length;
      return count > 0 ? { status, count, ...words } : [];
    }),
    job: results.job,
    findings: findings.map(findingView),
    // Without a cause to name, the failures themselves come first.
    failures: findings.length === 0 ? checks.filter(({ status }) => status === "fail").map(checkView) : [],
    maps: matricesOf(evidence).map(heatMapOf),
    versions: versionsOf(evidence.nodes),
    checks: checks.map(checkView),
  };
  const read = (name: string): string => readFileSync(packagePath("templates", "report", name), "utf8");
  // Unlike the templates of files for nodes, these escape every value.
  const handlebars = Handlebars.create();
  for (const name of ["check", "heat-map", "fabric"]) handlebars.registerPartial(name, read(`${name}.hbs`));
  handlebars.registerPartial("style", read("style.css"));
  const plain = (_: string, value: unknown): unknown =>
    typeof value === "string" ? printable(value) : value;
  return handlebars.compile(read("page.hbs"), { preventIndent: true })(
    JSON.parse(JSON.stringify(view, plain)),
  );
}

function picturesOf({ cluster, evidence, checks, baseline }: Results, drained: readonly string[]): object[] {
  if (!cluster) return [];
  const marks = marksOf(checks, drained);
  const lostKeys = new Set(
    checks.flatMap(({ fault, cables = [] }) =>
      fault === "lost-cable" ? cables.map(({ ends }) => ends.join(" ")) : [],
    ),
  );
  return [...topologiesOf(testedCluster(cluster, evidence.nodes), evidence.fabrics)].flatMap(
    ([name, topology]) => {
      const earlier = baseline?.fabrics.find((fabric) => fabric.name === name)?.cables ?? [];
      const lost = earlier.flatMap(({ ends: [one, other] }) =>
        one && other && lostKeys.has(cableKey([one, other]))
          ? { ends: [one, other] as const, state: "Down" }
          : [],
      );
      return topology.switches.size > 0 ? fabricPictureOf(name, topology, lost, marks) : [];
    },
  );
}

function verdictOf({ ok, checks, findings = [] }: Results, { command }: RunInfo): object {
  const verdict =
    command === "verify" ? (ok ? "Accepted" : "Not accepted") : ok ? "No fault found" : "Fault found";
  const cause = findings.find(({ severity }) => severity === "error");
  const firstFailure =
    checks.find(({ status }) => status === "fail") ?? checks.find((check) => !isAcceptable(check));
  const [nodes = [], text] = cause
    ? [cause.nodes, cause.cause]
    : [firstFailure?.nodes, firstFailure?.summary];
  const where = nodes.length > 0 ? `${foldNames(nodes)}: ` : "";
  return { verdict, reason: !ok && text !== undefined && where + text.split("\n")[0] };
}

function findingView(finding: Finding): object {
  const { nodes, severity, consequences } = finding;
  const status = severity === "error" ? "fail" : "warn";
  return {
    ...finding,
    status,
    mark: STATUSES[status].mark,
    nodes: foldNames(nodes),
    consequences: [...new Set(consequences.map(({ id }) => id))].join(", "),
  };
}

function checkView(check: Check): object {
  return { ...check, mark: STATUSES[check.status].mark, nodes: foldNames(check.nodes) };
}

const distinct = (texts: readonly (string | undefined)[]): string =>
  [...new Set(texts.filter(Boolean))].join(", ");

const COLUMNS: Readonly<Record<string, (facts: VerifyFacts) => string>> = {
  System: ({ system }) => [system.distribution, system.release, system.architecture].join(" ").trim(),
  Kernel: ({ system }) => system.kernel,
  Driver: ({ adapterDetails }) =>
    distinct(Object.entries(adapterDetails.driverVersions).map((one) => one.join(" "))),
  Devices: ({ rdma }) => distinct(rdma.map(({ name }) => name)),
  Board: ({ rdma }) => distinct(rdma.map(({ boardId }) => boardId)),
  Firmware: ({ rdma }) => distinct(rdma.map(({ firmware }) => firmware)),
  Link: ({ rdma }) =>
    distinct(
      rdma
        .flatMap(({ ports, parent }) => (parent ? [] : ports))
        .map(({ state, rateGbps }) => (state !== "DOWN" && rateGbps ? `${rateGbps} Gb/s` : undefined)),
    ),
};

/** One row for all nodes that are alike, the largest first. A value that is not the commonest of its column is odd. */
function versionsOf(nodes: readonly NodeEvidence[]): object {
  const read = nodes.flatMap((node) =>
    "facts" in node ? { name: node.name, facts: pickFacts(verifyFacts, node.facts) } : [],
  );
  const columns = Object.entries(COLUMNS)
    .filter(([, of]) => read.some(({ facts }) => of(facts)))
    .map(([title, of]) => ({ title, of, usual: commonest(read.map(({ facts }) => of(facts))) }));
  const groups = groupBy(read, ({ facts }) => columns.map(({ of }) => of(facts)));
  groups.sort((a, b) => b.length - a.length);
  const rows = groups.map((alike) => ({
    nodes: foldNames(alike.map(({ name }) => name)),
    count: alike.length,
    cells: columns.map(({ of, usual }) => {
      const text = of(alike[0].facts);
      return { text: text || "none", odd: text !== usual };
    }),
  }));
  const unread = foldNames(nodes.flatMap((node) => ("facts" in node ? [] : node.name)));
  return { titles: columns.map(({ title }) => title), rows, unread, differ: rows.length > 1 };
}
