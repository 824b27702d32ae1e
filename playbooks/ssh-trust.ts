import { keep, playbook } from "../src/resources/playbook.js";
import { TRUST_FACTS } from "./ssh-trust/facts.js";
import { allowNfsHomes, jobKey, jobKeyId, requireHome, writesHome } from "./ssh-trust/homes.js";
import { removalOfTrust } from "./ssh-trust/removal.js";
import { authorizeKeys, clientConfig, knownHosts } from "./ssh-trust/ssh-files.js";

const needs = { facts: TRUST_FACTS, peerFacts: TRUST_FACTS, removalOf: removalOfTrust };

const keys = playbook("ssh-trust", { stage: "software", ...needs }, ({ cluster, node, facts, peers }) => {
  if (cluster.users.length === 0) return [];
  const homes = cluster.users.map((user) => requireHome(facts, user));
  return [
    // 1. Have ssh offer a job user's key to the cluster's nodes.
    clientConfig(cluster)[facts.sshSetup.readsDropIns ? "dropIn" : "block"],
    // 2. Make that key for each job user. In a shared home, one node does that for all.
    homes.map((home) => (writesHome(node, home, peers) ? jobKey(home) : keep(jobKeyId(home.user)))),
    // 3. Where SELinux is enforced, let sshd read homes on NFS.
    allowNfsHomes(homes, facts),
  ];
});

/** Runs once every node has its keys. */
const trust = playbook("ssh-trust", { stage: "cluster", ...needs }, ({ cluster, node, facts, peers }) => {
  if (cluster.users.length === 0) return [];
  return [
    // 4. List the nodes' host keys in ssh_known_hosts.
    knownHosts(peers),
    // 5. List the job keys in each user's authorized_keys.
    cluster.users.map((user) => authorizeKeys(node, requireHome(facts, user), peers)),
  ];
});

export const sshTrust = [keys, trust];
