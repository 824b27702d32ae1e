// The unit and the scripts with which each node makes its own settings at boot.

import { bootUnit } from "../../playbooks/boot-unit.js";
import { rank } from "../engine/plan/compare.js";
import type { Cluster } from "../model/cluster.js";
import type { Intent, Playbook } from "../model/playbook.js";
import type { FileResource } from "../model/resource.js";
import { file } from "../resources/file.js";
import { groupBy } from "../text/groups.js";
import { quote, shellScript } from "../text/shell.js";
import { template } from "../text/template.js";
import type { ImageNode } from "./ports.js";

const SCRIPT = "/etc/provision/boot.sh";
const PARTS = "/etc/provision/boot.d";
const WAIT_SECONDS = 120;

const unitText = template<{ script: string; waits: readonly string[] }>("image/boot.service");

/** A node's name, and the commands that it runs. */
export type OfNode = readonly [name: string, commands: readonly string[]];

function byNode(all: readonly OfNode[]): string {
  const branches = groupBy(
    all.filter(([, commands]) => commands.length > 0),
    ([, commands]) => commands,
  ).map((alike) => `${alike.map(([name]) => quote(name)).join("|")})\n${alike[0][1].join("\n")}\n;;`);
  return ["case $node in", ...branches, "esac"].join("\n");
}

export function bootService({ fabrics }: Cluster, nodes: readonly ImageNode[]): Intent[] {
  const text = [
    "# Written by provision.",
    shellScript("src/image/boot.sh", {
      node_names: nodes.map(({ node }) => node.name),
      wait_seconds: WAIT_SECONDS,
    }),
    "find_node || exit",
    byNode(nodes.map(({ node, lookups }) => [node.name, lookups])),
    `run_parts ${PARTS}\n`,
  ].join("\n\n");
  const waits = fabrics.flatMap(({ name, bootWaitSeconds }) =>
    bootWaitSeconds ? `provision-wait-${name}.service` : [],
  );
  const unit = unitText({ script: SCRIPT, waits });
  return [
    file(SCRIPT, { text }),
    ...bootUnit("provision-boot.service", unit, ["multi-user.target", "network-online.target"]),
  ];
}

/** The parts run in the order of their playbooks' stages. */
export function bootPart(
  { name, stage }: Pick<Playbook, "name" | "stage">,
  all: readonly OfNode[],
): FileResource {
  const text = `# Written by provision. ${SCRIPT} runs this.\n${byNode(all)}\n`;
  return file(`${PARTS}/${rank(stage)}-${name.replace("/", "-")}.sh`, { text });
}
