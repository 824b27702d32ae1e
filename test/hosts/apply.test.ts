import { readFile } from "node:fs/promises";
import { join } from "node:path";
import test from "ava";
import { file } from "../../src/resources/file.js";
import { task } from "../../src/resources/task.js";
import { nodeOf, onHosts, PLAIN_PLAYBOOKS, snapshot, statuses, summaries } from "../support/cli.js";
import { startHosts } from "../support/hosts.js";

const ONLY = ["--only", PLAIN_PLAYBOOKS];
const LIMITS = "/etc/security/limits.d/90-provision.conf";
const REBOOTING = task("option", { summary: "set an option", steps: [], effects: [{ kind: "reboot" }] });

let hosts, cli, h1, h2;
test.before(async () => {
  hosts = await startHosts(2, {
    setup:
      "echo '192.0.2.9 printer # theirs' >>/etc/hosts; chown admin:alice /etc/hosts; chmod 664 /etc/hosts",
  });
  [h1, h2] = hosts.nodes;
  cli = await onHosts(hosts);
});
test.after.always(() => hosts?.stop());

const exactly = async (node) => ({
  ...(await snapshot(node, { more: "%i %T@" })),
  ...(await snapshot(node, { more: "%i %T@", paths: "/var/lib/provision" })),
});

test.serial(
  "an invalid inventory exits 2 and touches nothing, and a plan touches nothing either",
  async (t) => {
    const before = await exactly(h1);
    const invalid = await (await onHosts(hosts, { userz: ["alice"] })).apply(...ONLY);
    t.is(invalid.status, 2);
    t.regex(invalid.stderr, /\.yaml:\d+:1: .*userz/);
    t.notRegex((await h1.exec("cat /run/sshd.log")).stdout, /Accepted/);
    t.is((await cli.plan(...ONLY)).status, 3);
    t.deepEqual(await exactly(h1), before);
  },
);

test.serial("the first apply changes, and keeps other people's lines, owners and modes", async (t) => {
  const first = await cli.apply(...ONLY);
  t.is(first.status, 0, first.stdout);
  t.deepEqual(statuses(first), { h1: "changed", h2: "changed" });
  const { stdout } = await h2.exec("stat -c '%U:%G %a' /etc/hosts; grep -v '^#' /etc/hosts");
  t.deepEqual(stdout.trimEnd().split("\n"), [
    "admin:alice 664",
    "127.0.0.1 localhost",
    "127.0.1.1 h2",
    "192.0.2.9 printer # theirs",
    `${h1.address} h1`,
    `${h2.address} h2`,
  ]);
});

test.serial("the second changes nothing, in at most 4 round trips", async (t) => {
  const before = await Promise.all(hosts.nodes.map(exactly));
  const { status, json } = await cli.apply(...ONLY);
  t.deepEqual([status, json.changed], [0, 0]);
  for (const { roundTrips } of json.nodes) t.true(roundTrips <= 4, `${roundTrips}`);
  t.deepEqual(await Promise.all(hosts.nodes.map(exactly)), before);
});

test.serial("plan shows exactly a hand edit, and apply mends exactly that", async (t) => {
  const sound = await snapshot(h2);
  await h2.exec(`sed -i s/unlimited/64/ ${LIMITS}`);
  const edited = await snapshot(h2, { more: "%i" });
  const plan = await cli.plan(...ONLY);
  t.deepEqual([plan.status, plan.json.changed], [3, 1]);
  t.regex(nodeOf(plan, "h2").changes[0].diff, /^-alice - memlock 64\n\+alice - memlock unlimited$/m);
  const mend = await cli.apply(...ONLY);
  t.deepEqual([summaries(mend, "h1"), summaries(mend, "h2")], [[], [`update ${LIMITS}`]]);
  t.deepEqual(await snapshot(h2), sound);
  t.deepEqual({ ...(await snapshot(h2, { more: "%i" })), [LIMITS]: 0 }, { ...edited, [LIMITS]: 0 });
});

test.serial("10 resources in order cost as many round trips as 200", async (t) => {
  await h1.exec("mkdir /srv/many; for n in {0..199}; do echo $n >/srv/many/$n; done");
  for (const length of [10, 200]) {
    const intents = Array.from({ length }, (_, n) =>
      n % 10 === 0
        ? task(`task${n}`, { summary: "never", check: `[ -e /srv/many/${n} ]`, steps: [] })
        : file(`/srv/many/${n}`, { text: `${n}\n`, as: n % 10 === 1 ? "alice" : undefined }),
    );
    const result = await (await onHosts(hosts, {}, intents)).apply("--only", "custom", "--limit", "h1");
    t.like(nodeOf(result, "h1"), { status: "unchanged", roundTrips: 3 });
  }
});

test.serial("a change that does not take is made once, and named", async (t) => {
  const steps = [{ script: "echo tried >>/srv/tries" }];
  const custom = await onHosts(hosts, {}, [task("futile", { summary: "set it", check: "false", steps })]);
  const result = await custom.apply("--only", "custom", "--limit", "h1");
  t.regex(nodeOf(result, "h1").errors[0].message, /"set it" did not take/);
  t.is((await h1.exec("cat /srv/tries")).stdout, "tried\n");
});

test.serial("with a root in memory: a warning, no reboot, and the files for the image", async (t) => {
  await h2.exec(`rm ${LIMITS}
    mount -n -t tmpfs memory /mnt; cp -a /etc/. /mnt; mount -n --move /mnt /etc`);
  const folder = join(hosts.directory, "image");
  const plan = await cli.plan(...ONLY, "--export", folder);
  t.is(plan.status, 3, plan.stdout);
  t.regex(
    (await cli.plan(...ONLY, "--export", "")).json.error.message,
    /needs an empty folder, and \. has files/,
  );
  t.regex(nodeOf(plan, "h2").warnings.join(), /in memory.*not survive a boot/);
  t.notRegex(nodeOf(plan, "h1").warnings.join(), /in memory/);
  t.regex(await readFile(join(folder, "h2", LIMITS), "utf8"), /^alice - memlock unlimited$/m);
  t.is(await readFile(join(folder, "h2/etc/hosts"), "utf8"), (await h2.exec("cat /etc/hosts")).stdout);

  const before = await exactly(h1);
  const custom = await onHosts(hosts, {}, [file("/srv/option", { text: "1\n" }), REBOOTING]);
  const refused = await custom.apply("--only", "custom", "--yes");
  t.deepEqual([refused.status, statuses(refused)], [1, { h1: "skipped", h2: "refused" }]);
  t.regex(nodeOf(refused, "h2").errors[0].message, /"set an option" needs a reboot, and would be lost/);
  t.deepEqual(await exactly(h1), before);
});
