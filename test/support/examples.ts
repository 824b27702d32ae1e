import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { packagePath } from "../../src/text/package-path.js";

/** An example's inventory without its way to log in, and with each 10.N moved to 100.(64+N): a site may use the first. */
export function example(name) {
  const text = readFileSync(packagePath(`inventory/examples/${name}.yaml`), "utf8");
  const inventory = parse(text.replace(/\b10\.(\d+)\./g, (_, net) => `100.${64 + Number(net)}.`));
  delete inventory.ssh;
  for (const node of Object.values(inventory.nodes)) delete node.address;
  return inventory;
}

/** The dual-rail example with the nodes admin1, admin2 and cn001, and with `server` also store1. */
export function smallDualRail({ server }) {
  const inventory = example("dual-rail");
  const { nodes, groups, fabrics } = inventory;
  delete nodes["gpu[01-08]"];
  delete nodes["cn[001-064]"].overrides;
  nodes["cn[001-064]"].exclude = "cn[002-064]";
  nodes["store[1-2]"].exclude = "store2";
  groups.compute.nodes = "cn001";
  groups.servers.nodes = "store1";
  if (server) return inventory;
  delete nodes["store[1-2]"];
  delete groups.servers;
  fabrics.rail0.partitions.storage.full = ["admin1"];
  return inventory;
}
