import { slurm } from "../../slurm/inventory.js";
import { fabric } from "./fabrics.js";
import { described, integerAmong, keys, list, named, section, text, type ValueOf } from "./kinds.js";

import { group, node, sharedKeys } from "./nodes.js";
import { hostRange, label, nodeSelection, path, userOrGroup } from "./values.js";

export const FORMAT_VERSION = 1;

const playbook = section(
  "playbook",
  "One of your own playbooks.",
  {
    path: described("Its TypeScript file.", path),
    nodes: described("Where it applies. Elsewhere, what it made is removed. Default: all.", nodeSelection),
  },
  ["path"],
);

const playbooks = described("Your own playbooks, which run in this order.", named(label, playbook));
export type PlaybooksInput = ValueOf<typeof playbooks>;

const topLevel = keys(
  {
    version: described("The version of this file format.", {
      ...integerAmong([FORMAT_VERSION]),
      expected: String(FORMAT_VERSION),
    }),
    name: described(
      "The cluster's name.",
      text(String.raw`[A-Za-z0-9][\w.-]{0,62}`, "a name of letters, digits, dots, dashes and underscores"),
    ),
    users: described(
      'Who runs MPI jobs. They must exist; the tests run as the first. A group, as "@hpc", gets only the limits.',
      list(userOrGroup),
    ),
    ...sharedKeys,
    fabrics: described("The RDMA networks.", named(label, fabric)),
    slurm,
    playbooks,
    groups: described("Settings that several nodes share.", named(label, group)),
    nodes: described("The machines, by name or range.", { ...named(hostRange, node), minProperties: 1 }),
  },
  ["version", "name", "nodes"],
);

export const inventorySchema: typeof topLevel = {
  ...topLevel,
  // A place to keep YAML anchors.
  patternProperties: { "^x-": true },
  title: "inventory",
  description: "An InfiniBand or RoCE cluster.",
};

export type InventoryInput = ValueOf<typeof inventorySchema>;
