import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "ava";
import { selectPlaybooks, selectSitePlaybooks } from "../../../src/cli/selection.js";
import * as api from "../../../src/site/api.js";
import { loadSitePlaybooks } from "../../../src/site/load.js";
import { clusterOf, port, ROCKY } from "../../support/adapter-facts.js";

const folder = mkdtempSync(join(tmpdir(), "provision site "));
test.after.always(() => rmSync(folder, { recursive: true }));
const IMPORT = `import { ${Object.keys(api).join(", ")} } from "provision";`;
let count = 0;

/** The code starts on line 2. */
async function load(code) {
  const path = join(folder, `playbook${++count}.ts`);
  if (code !== undefined) writeFileSync(path, `${IMPORT}\n${code}\n`);
  const cluster = clusterOf({
    fabrics: { ib: { type: "infiniband" } },
    vars: { swappiness: 60, rack: "a", tuned: false },
    groups: { compute: { nodes: "n1", vars: { swappiness: 1, rack: "b" } } },
    playbooks: { mine: { path, nodes: "compute" } },
    nodes: { "n[1-2]": { hcas: [{ fabric: "ib" }], overrides: { n1: { vars: { rack: "007" } } } } },
  });
  const { playbooks, errors } = await loadSitePlaybooks(cluster.playbooks);
  const facts = {
    system: ROCKY,
    rdma: [{ name: "mlx5_0", ports: [port({ netdev: "ib0" })] }],
    probes: ["8"],
  };
  const on = (index) => playbooks[0].intents({ cluster, node: cluster.nodes[index], facts, peers: [] });
  return { path, errors, on };
}

test("the API is just this", (t) => {
  t.deepEqual(Object.keys(api), [
    "block",
    "file",
    "packages",
    "playbook",
    "refusal",
    "service",
    "sh",
    "sysctl",
    "task",
  ]);
});

test("a playbook with types and an import of its own gives the engine's resources on its nodes", async (t) => {
  writeFileSync(join(folder, "units.ts"), 'export enum Unit { Agent = "agent.service" }');
  const { errors, on } = await load(`import { Unit } from "./units.js";
    import type { Context } from "provision";
    export default playbook(({ node, ports, system, probes }: Context<"cores">) => [
      packages(["agent"]),
      file("/etc/systemd/system/agent.service", "", { restart: Unit.Agent, onChange: "sync" }),
      block("/etc/agent.conf", [node.name, node.groups, ports[0].netdev, system.release, probes.cores].join()),
      service(Unit.Agent),
      task("warm up", { check: "false", run: sh\`echo \${"a b"}\` }),
    ], { probes: { cores: "nproc" } });`);
  t.deepEqual(errors, []);
  t.like(on(0), [
    { id: "packages:site/mine:agent", manager: "dnf" },
    {
      mode: 0o644,
      notify: [{ id: "reload-units" }, { summary: "run sync" }, { id: "restart:agent.service" }],
    },
    { kind: "block", bytes: "n1,compute,ib0,9.4,8\n" },
    { id: "service:agent.service", enabled: true, running: true },
    { id: "site/mine:warm up", undo: undefined },
  ]);
  t.deepEqual(on(1), []);
});

test("vars come from the cluster, the group and the node", async (t) => {
  const { on } = await load(
    'export default playbook(({ node }) => [block("/x", JSON.stringify(node.vars))]);',
  );
  t.deepEqual(JSON.parse(on(0)[0].bytes), { swappiness: "1", rack: "007", tuned: false });
});

test("a file that cannot be loaded is named with its line", async (t) => {
  for (const [code, line, message] of [
    [undefined, 1, /^there is no such file$/],
    ["\nconst a = ;", 3, /^syntax error: Unexpected token/],
    [
      "export const mine = playbook(() => []);",
      1,
      /default export must be what playbook\(…\) returns, but is undefined/,
    ],
    ["interface A {}\n\nthrow new Error('no');", 4, /^no$/],
    ["import x from './gone.js'; x();", 2, /Cannot find module '.\/gone.js'/],
    ["export default playbook(() => [], { probe: {} });", 2, /option must be one of probes, but is 'probe'/],
  ]) {
    const { errors, path } = await load(code);
    t.like(errors, [{ line }], code);
    t.true(path.endsWith(errors[0].file));
    t.regex(errors[0].message, message);
  }
});

test("a mistake in a playbook fails the node, with its line and what was expected", async (t) => {
  for (const [body, message] of [
    ['() => [file("etc/x", "")]', /:3: file: the path must be an absolute path, but is 'etc\/x'/],
    ['({ node }) => [file("/x", node.nmae)]', /:3: file: the content of \/x must be text, but is undefined/],
    ['() => [file("/x", "", { mode: 644 })]', /:3: file: mode must be an octal number/],
    ['() => [sysctl("x", { "vm.a": "1\\nvm.b = 2" })]', /:3: sysctl: vm.a must be a number or one line/],
    ['() => [packages(["-y"])]', /:3: packages: a name must be a package name/],
    ['() => [task("x", { run: "true" })]', /:3: task: check must be a shell command/],
    ["() => [sh`rm -r /a/${undefined}`]", /:3: sh: a value must be text or a number/],
    ["({ cluster }) => cluster.nodes.reverse()", /:3: Cannot assign to read only/],
    ["async () => { throw 1; }", /:1: .* must be a list \(it cannot be async\)/],
    ['() => [{ kind: "file" }]', /:1: each item .* must be made by file, block/],
  ]) {
    const { on } = await load(`export default playbook(\n${body});`);
    t.throws(() => on(0), { message });
  }
});

test("--only takes a site's playbook by either name, and a bare name of ours is ours", (t) => {
  const site = [{ name: "mine" }, { name: "hosts" }];
  const names = (only) =>
    [selectPlaybooks, selectSitePlaybooks].map((select) => select(only, site).map(({ name }) => name));
  t.deepEqual(names("mine,hosts"), [["hosts"], ["mine"]]);
  t.deepEqual(names("site/hosts"), [[], ["hosts"]]);
});
