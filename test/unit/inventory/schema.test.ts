import { readdirSync, readFileSync } from "node:fs";
import { Ajv } from "ajv";
import test from "ava";
import { parse as parseYaml } from "yaml";
import { schemaForEditors, withKeyReference } from "../../../src/inventory/schema/publish.js";
import { packagePath } from "../../../src/text/package-path.js";
import { clusterOf, errorsOf, fixture, inventory } from "./support.js";

const read = (path) => readFileSync(packagePath(path), "utf8");
const published = JSON.parse(read("inventory/schema.json"));
const manual = read("docs/reference/inventory.md");
const editor = new Ajv({ allowUnionTypes: true }).compile(published);

test("schema.json is up to date (npm run schema)", (t) => {
  t.deepEqual(published, JSON.parse(JSON.stringify(schemaForEditors())));
});

test("the key reference is up to date (npm run schema)", (t) => {
  t.regex(manual, /allow_downgrade/);
  t.is(manual, withKeyReference(manual));
});

const examples = readdirSync(packagePath("inventory/examples"))
  .filter((name) => name.endsWith(".yaml"))
  .map((name) => `inventory/examples/${name}`);
const valid = {
  ...Object.fromEntries(["inventory/lab.yaml", ...examples].map((path) => [path, read(path)])),
  "oak.yaml": fixture("oak.yaml"),
  "every-key.yaml": fixture("every-key.yaml"),
  "the manual's first example": /```yaml\n(.*?)```/s.exec(manual)[1],
  "empty sections": inventory("x-notes: [1]\nusers:\ndriver:\nmpi:\nnodes:\n  a:"),
};

for (const [name, text] of Object.entries(valid)) {
  test(`${name} is valid, for us and for editors`, (t) => {
    t.deepEqual(errorsOf(text), []);
    t.true(editor(parseYaml(text)), JSON.stringify(editor.errors));
  });
}

for (const [right, wrong] of [
  ["slots: 0", "slot: 0"],
  ["rate: FDR", "rate: fast"],
  ["port: 2", "port: 0"],
  ["name: oak", ""],
]) {
  test(`editors flag "${wrong}" in place of "${right}"`, (t) => {
    t.false(editor(parseYaml(fixture("oak.yaml").replace(right, wrong))));
  });
}

test("the examples mean what their comments say", (t) => {
  const workstations = clusterOf(read("inventory/examples/connectx3-workstations.yaml"));
  t.deepEqual(
    workstations.nodes.map(({ hcas }) => hcas[0].port),
    [2, 1, 1],
  );
  const { nodes } = clusterOf(read("inventory/examples/dual-rail.yaml"));
  const node = (wanted) => nodes.find(({ name }) => name === wanted);
  t.is(node("cn017"), undefined);
  t.is(node("cn018").hcas[0].address, "10.30.1.18");
  t.like(node("cn042").hcas, [{ pci: "0000:3b:00.0" }, { pci: "0000:af:00.0", address: "10.31.1.42" }]);
  t.is(node("store2").hcas[0].partitions[0].name, "store2-storage");
  const site = clusterOf(read("inventory/examples/production-site.yaml"));
  const gpu = site.nodes.find(({ name }) => name === "gpu08");
  t.deepEqual(
    gpu.hcas.map(({ fabric }) => fabric),
    [...Array(8).fill("ib"), "storage"],
  );
  t.like(gpu.hcas, { 0: { address: "10.50.2.8" }, 8: { netdev: "bond0.300", withoutMpi: true } });
  t.like(site, { userGroups: ["hpcusers"], fabrics: [{ opensm: { nodes: ["head"] } }] });
  t.deepEqual([gpu.mpi[0].stack, site.mpi[0].stack], ["hpcx", "openmpi"]);
});
