import type { Check } from "../../model/checks.js";
import type { LinkEvidence } from "../../model/evidence-pairs.js";
import type { Fabric } from "../../model/fabric.js";
import { portKey } from "../../model/evidence-pairs.js";
import { membersOn, usablePorts } from "../pairs/links.js";
import { ALL_PAIRS_UP_TO } from "../pairs/schedule.js";
import type { Survey } from "../survey.js";

/** Says how much of a large fabric was tried, unless it was all of it. */
export function judgeCoverage({ members }: Survey, fabric: Fabric, links: readonly LinkEvidence[]): Check[] {
  const present = membersOn(fabric, members);
  const possible = (present.length * (present.length - 1)) / 2;
  const pairs = new Set(links.map(({ client, server }) => `${client.node} ${server.node}`)).size;
  if (present.length <= ALL_PAIRS_UP_TO || pairs >= possible) return [];
  const ports = present.flatMap(usablePorts).filter((port) => port.fabric === fabric).length;
  const tried = new Set(links.flatMap(({ client, server }) => [portKey(client), portKey(server)])).size;
  return [
    {
      id: "rdma.coverage",
      status: tried < ports ? "warn" : "pass",
      nodes: present.map(({ node }) => node.name),
      summary: `${tried} of ${ports} active ports on fabric ${fabric.name}, in ${pairs} of ${possible} pairs of nodes (--all-pairs tests every pair)`,
    },
  ];
}
