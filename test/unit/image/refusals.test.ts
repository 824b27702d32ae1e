import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "ava";
import { inImage } from "../../../src/image/index.js";
import { clusterOf } from "../../support/verify-evidence.js";

const fabrics = { fast: { type: "roce", subnet: "192.0.2.0/24" } };
const hca = { fabric: "fast", address: "192.0.2.1" };

for (const [title, nodes, message] of [
  ["a node that is named by its address", { "198.51.100.1": {} }, /name is an address/],
  ["a RoCE port that is not named", { n1: { hcas: [hca] } }, /^n1: a RoCE port is not named/],
  [
    "nodes with unlike drivers",
    { n1: {}, n2: { driver: { stack: "inbox" } } },
    /^n2 has another driver than n1/,
  ],
]) {
  test(`an image is refused for ${title}`, async (t) => {
    const root = await mkdtemp(join(tmpdir(), "provision-image-"));
    t.teardown(() => rm(root, { recursive: true }));
    for (const folder of ["etc", "usr/bin"]) await mkdir(join(root, folder), { recursive: true });
    await writeFile(join(root, "usr/bin/env"), "");
    const cluster = clusterOf(1, {
      fabrics,
      nodes: { ...nodes, spare: { hcas: [{ ...hca, address: "192.0.2.9", netdev: "eth1" }] } },
    });
    await t.throwsAsync(inImage(root, false, { cluster, targets: cluster.nodes, playbooks: [] }), {
      message,
    });
  });
}
