// ssh between nodes that all boot one image, and so would share every key in it.

import type { Peers, TrustFacts } from "../../playbooks/ssh-trust/facts.js";
import { findHome, jobKey, requireHome } from "../../playbooks/ssh-trust/homes.js";
import { authorizeKeys, clientConfig, knownHosts } from "../../playbooks/ssh-trust/ssh-files.js";
import type { Cluster, ClusterNode } from "../model/cluster.js";
import { type Checklist, later, warning } from "../resources/playbook.js";
import { task } from "../resources/task.js";
import { sh } from "../text/shell.js";

const HOST_KEY = "/etc/ssh/ssh_host_ed25519_key";

const hostKey = task("image:host-key", {
  summary: `make the host key ${HOST_KEY}`,
  check: sh`[ -s ${HOST_KEY} ]`,
  steps: [
    { script: sh`rm -f ${HOST_KEY}{,.pub}; ssh-keygen -q -t ed25519 -N '' -C provision -f ${HOST_KEY}` },
  ],
  undo: { summary: `remove the host key ${HOST_KEY}`, steps: [{ script: sh`rm -f ${HOST_KEY}{,.pub}` }] },
});

const NO_KEYS =
  "the image gets no ssh keys, so mpirun can start ranks only if the job users' homes and the nodes' host keys come from elsewhere. --with-keys puts keys into the image, where anyone who can fetch it can read them";

export function keysOf(cluster: Cluster, facts: TrustFacts, withKeys: boolean): Checklist {
  if (cluster.users.length === 0) return [];
  const hasKeys = cluster.users.every((user) => findHome(facts, user)?.publicKey);
  return [
    withKeys && [hostKey, cluster.users.map((user) => jobKey(requireHome(facts, user)))],
    clientConfig(cluster)[facts.sshSetup.readsDropIns ? "dropIn" : "block"],
    !withKeys && !hasKeys && !cluster.slurm && warning(NO_KEYS),
  ];
}

export function trustOf(
  cluster: Cluster,
  members: readonly ClusterNode[],
  facts: TrustFacts,
  withKeys: boolean,
): Checklist {
  // Otherwise the tool that boots the nodes may give them other host keys than the image has.
  if (cluster.users.length === 0 || !withKeys) return [];
  const peers: Peers = members.map((node) => ({ node, facts, target: true }));
  const [first] = peers;
  return [
    facts.sshSetup.hostKey
      ? knownHosts(peers)
      : later("list the host key", {
          message: `${HOST_KEY}.pub is missing`,
          fix: "Restore it, or remove the key.",
        }),
    first && cluster.users.map((user) => authorizeKeys(first.node, requireHome(facts, user), [first])),
  ];
}
