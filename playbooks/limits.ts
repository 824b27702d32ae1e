import type { Cluster } from "../src/model/cluster.js";
import { file } from "../src/resources/file.js";
import { playbook } from "../src/resources/playbook.js";
import { slurmd, slurmdLimit } from "../src/slurm/slurmd.js";
import { memoize } from "../src/text/memoize.js";
import { template } from "../src/text/template.js";

const limitsText = template<{ users: readonly string[] }>("limits.conf");

const memlockFile = memoize(({ users: named, userGroups = [] }: Cluster) => {
  const users = [...named, ...userGroups.map((group) => `@${group}`)];
  return (
    users.length > 0 && file("/etc/security/limits.d/90-provision.conf", { text: limitsText({ users }) })
  );
});

/** Lets job users lock unlimited memory, whether they log in or slurmd starts their jobs. */
export const limits = playbook("limits", { stage: "software", facts: { slurmd } }, ({ cluster, facts }) => [
  memlockFile(cluster),
  slurmdLimit(facts.slurmd),
]);
