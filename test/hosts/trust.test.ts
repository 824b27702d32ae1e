import test from "ava";
import { nodeOf, onHosts, PLAIN_PLAYBOOKS, statuses, summaries } from "../support/cli.js";
import { startHosts } from "../support/hosts.js";

const ONLY = ["--only", PLAIN_PLAYBOOKS];
const LISTS = [
  "/etc/hosts",
  "/etc/ssh/ssh_known_hosts",
  "/home/alice/.ssh/authorized_keys",
  "/etc/provision/*",
];
const OWN_KEY = `useradd -m -p '*' bob
  runuser -u alice -- sh -c 'ssh-keygen -q -t ed25519 -N "" -C laptop -f ~/.ssh/id_ed25519; cp ~/.ssh/id_ed25519.pub ~/.ssh/authorized_keys'`;

let hosts, h1, h2, h3, two;
test.before(async () => {
  hosts = await startHosts(3, { setup: OWN_KEY });
  [h1, h2, h3] = hosts.nodes;
  two = { h1: { address: h1.address }, h2: { address: h2.address } };
});
test.after.always(() => hosts?.stop());

const output = async (node, script) => (await node.exec(script, { check: false })).stdout;
const login = (from, user, to) => output(from, `runuser -u ${user} -- ssh -o BatchMode=yes ${to} hostname`);
const lists = (node) => Promise.all(LISTS.map((path) => output(node, `cat ${path}`)));

test.serial(
  "job users log in between hosts, their keys stay, and no private key leaves a node",
  async (t) => {
    const ownKeys =
      "cd /home/alice/.ssh; cat id_ed25519*; head -1 authorized_keys; stat -c %U:%a authorized_keys";
    const before = await output(h1, ownKeys);
    t.is(await login(h1, "alice", h2.address), "");
    const result = await (await onHosts(hosts, { users: ["alice", "bob"] })).apply(...ONLY, "--verbose");
    t.is(result.status, 0, result.stdout);
    t.deepEqual(
      await Promise.all([
        login(h1, "alice", "h2"),
        login(h3, "alice", h1.address),
        login(h2, "bob", "h3"),
        login(h1, "bob", "h1"),
      ]),
      ["h2\n", "h1\n", "h3\n", "h1\n"],
    );
    t.is(await output(h1, ownKeys), before);

    const journals = await output(h1, "cat /var/lib/provision/{,runs/}*.json");
    const everything = result.stdout + result.stderr + journals;
    t.regex(everything, /\(provision\) h2/);
    t.notRegex(everything, /PRIVATE KEY|openssh-key-v1/);
    const secretLine = (await output(h1, "sed -n 5p /home/alice/.ssh/id_provision")).trim();
    t.true(secretLine.length > 60);
    t.false(everything.includes(secretLine));
  },
);

test.serial("a user who leaves the inventory loses key, trust and limits", async (t) => {
  const result = await (await onHosts(hosts)).apply(...ONLY);
  t.is(result.status, 0, result.stdout);
  t.is(
    await output(h2, "find /home/bob/.ssh -type f; grep -l bob /etc/{security/limits.d,ssh/ssh_config.d}/*"),
    "",
  );
  t.deepEqual(await Promise.all([login(h2, "bob", "h3"), login(h2, "alice", "h3")]), ["", "h3\n"]);
});

test.serial("a node that is off keeps its entries, with --limit and without", async (t) => {
  await h3.exec("kill $(</run/sshd.pid)");
  const cli = await onHosts(hosts);
  const before = await lists(h1);
  for (const text of before) t.regex(text, /\bh3\b/);
  const limited = await cli.apply(...ONLY, "--limit", "h1");
  t.deepEqual([limited.status, statuses(limited)], [0, { h1: "unchanged" }]);
  t.regex(nodeOf(limited, "h1").warnings.join(), /could not read h3/);
  t.deepEqual(statuses(await cli.apply(...ONLY)), { h1: "unchanged", h2: "unchanged", h3: "unreachable" });
  t.deepEqual(await lists(h1), before);
});

test.serial("a node that leaves the inventory loses its entries and trust", async (t) => {
  t.is(await login(h3, "alice", "h1"), "h1\n");
  const result = await (await onHosts(hosts, { nodes: two })).apply(...ONLY);
  t.is(result.status, 0, result.stdout);
  for (const text of await lists(h1)) t.notRegex(text, /\bh3\b/);
  t.deepEqual(await Promise.all([login(h3, "alice", "h1"), login(h2, "alice", "h1")]), ["", "h1\n"]);
});

test.serial("our lines are removed even if another node, or an image, brought them", async (t) => {
  await h1.exec("rm -r /var/lib/provision");
  t.is((await (await onHosts(hosts, { nodes: two })).apply(...ONLY)).json.changed, 0);
  const result = await (await onHosts(hosts, { nodes: two, users: undefined })).apply(...ONLY);
  t.true(summaries(result, "h1").includes("remove our lines from /home/alice/.ssh/authorized_keys"));
  t.regex(await output(h1, "cat /home/alice/.ssh/authorized_keys"), /^\S+ \S+ laptop\n$/);
});

test.serial("a job user that a node lacks is named", async (t) => {
  const result = await (await onHosts(hosts, { nodes: two, users: ["carol"] })).apply(...ONLY);
  t.is(result.status, 1);
  t.regex(nodeOf(result, "h1").errors[0].message, /the job user carol does not exist here/);
});
