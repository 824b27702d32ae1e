import test from "ava";
import { investigateOneNode } from "../../src/doctor/trials/index.js";
import { surveyNodes } from "../../src/doctor/trials/survey.js";
import { withInvestigation } from "../../src/doctor/trials/investigation.js";
import { sh } from "../../src/text/shell.js";
import { planJob } from "../../src/verify/mpi/plan.js";
import { Builds } from "../../src/verify/mpi/program.js";
import { testedCluster, withSessions } from "../../src/verify/nodes/tested-cluster.js";
import { snapshot } from "../support/cli.js";
import { leftovers, startCluster } from "../support/verify-hosts.js";

const UNSURE = {
  id: "mpi.failed",
  severity: "error",
  confidence: "suspected",
  layer: "library",
  cause: "MPI fails",
  evidence: [],
  fix: "",
};
const WATCHED = { paths: "/etc /home/alice", more: "%T@" };
const atTopOfBashrc = (line) => sh`printf '%s\n' ${line} 'export EDITOR=vi' >~alice/.bashrc`;

/**
 * What the trials make of an unsure finding on three hosts, after `fault` has run on h2. Nothing may change or stay behind.
 * These hosts may lock too little memory for the checks to start a job, so the whole doctor runs only in the lab.
 */
async function findingAfter(t, fault, { everywhere = "" } = {}) {
  const { nodes, cluster, connector, stop } = await startCluster(3);
  t.teardown(stop);
  const healthy = `rm /etc/security/limits.d/alice.conf
    echo '. ~/.bashrc' >~alice/.profile; echo 'export EDITOR=vi' >~alice/.bashrc; chown alice: ~alice/.{profile,bashrc}`;
  await Promise.all(nodes.map((node) => node.exec(`set -e\n${healthy}\n${everywhere}`)));
  await nodes[1].exec(`set -e\n${fault}`);
  const state = () =>
    Promise.all(
      nodes.map(async (node) => [
        await snapshot(node, WATCHED),
        (await node.exec("findmnt; ls /run | grep -v motd")).stdout,
      ]),
    );
  const before = await state();
  const all = cluster.nodes.map(({ name }) => name);
  const investigation = await withSessions(connector, async (sessions) => {
    const tested = testedCluster(
      cluster,
      await Promise.all(cluster.nodes.map((node) => sessions.open(cluster, node))),
    );
    const { launch } = planJob(tested, { logins: [], links: [] }, "openmpi");
    const lead = { usable: all, nodes: all, troubled: [], withoutLogin: all, said: "", launch };
    const onProgress = (text) => t.log(text);
    return investigateOneNode(
      await surveyNodes(lead, { tested, sessions, builds: new Builds(), onProgress }),
    );
  });
  t.deepEqual(await state(), before);
  t.deepEqual(await Promise.all(nodes.map(leftovers)), [[], [], []]);
  if (!investigation) return undefined;
  const [finding] = withInvestigation([{ ...UNSURE, nodes: all }], investigation);
  t.log(JSON.stringify(finding, null, 1));
  return finding;
}

test.serial("healthy nodes that differ in harmless ways pass every small test that matters", async (t) => {
  t.is(await findingAfter(t, atTopOfBashrc("export OMP_NUM_THREADS=2")), undefined);
});

test.serial("a variable in a start-up file is proven by leaving its line out", async (t) => {
  const finding = await findingAfter(t, atTopOfBashrc("export OPAL_PREFIX=/opt/solver/mpi"));
  t.like(finding, {
    confidence: "proven",
    nodes: ["h2"],
    fix: "Remove or correct line 1 of /home/alice/.bashrc.",
  });
  t.is(finding.evidence[0], "h2: with line 1 of /home/alice/.bashrc left out, mpicc works");
});

test.serial("what a start-up file leaves running ends with the trial", async (t) => {
  const daemon = "setsid env -i sleep 600 </dev/null &>/dev/null &";
  const finding = await findingAfter(
    t,
    `${atTopOfBashrc("export OPAL_PREFIX=/opt/solver/mpi")}; echo '${daemon}' >>~alice/.profile`,
  );
  t.like(finding, { confidence: "proven" });
});

test.serial("a line is not blamed when the trial's own layer is what helps", async (t) => {
  const needsRoom = `echo '[ -w ~ ] || { echo No room at home; exit; }' >>~alice/.profile`;
  const finding = await findingAfter(
    t,
    `${atTopOfBashrc("export OMPI_MCA_mpi_yield_when_idle=1")}; mount -n -o bind,ro /home/alice /home/alice`,
    { everywhere: needsRoom },
  );
  t.notRegex(finding.cause, /yield_when_idle/);
  t.regex(finding.evidence.join("\n"), /No room at home/);
});

test.serial("a line that all nodes share is found with no node to compare with", async (t) => {
  const finding = await findingAfter(t, "", {
    everywhere: atTopOfBashrc("export OPAL_PREFIX=/opt/solver/mpi"),
  });
  t.like(finding, { confidence: "proven", nodes: ["h1", "h2", "h3"] });
  t.regex(finding.cause, /line 1 of \/home\/alice\/\.bashrc/);
});

test.serial("a key that others can read is proven by a copy with the usual mode", async (t) => {
  const finding = await findingAfter(t, "chmod 640 ~alice/.ssh/id_ed25519");
  t.like(finding, { confidence: "proven", nodes: ["h2"], fix: "Give /home/alice/.ssh/id_ed25519 mode 600." });
  t.regex(finding.evidence.join("\n"), /UNPROTECTED PRIVATE KEY FILE/);
});

test.serial("a PAM module's line is found among harmless differences", async (t) => {
  const finding = await findingAfter(
    t,
    `echo -:alice:ALL >>/etc/security/access.conf
    echo 'MaxStartups 20' >/etc/ssh/sshd_config.d/site.conf; echo 'alias l=ls' >/etc/profile.d/alias.sh; echo Welcome >/etc/motd`,
    { everywhere: "echo 'account required pam_access.so' >>/etc/pam.d/sshd" },
  );
  t.like(finding, { confidence: "proven", nodes: ["h2"] });
  t.regex(finding.cause, /line \d+ of \/etc\/security\/access\.conf is "-:alice:ALL"/);
});

test.serial("a library that is gone is proven with a copy from the nodes that have it", async (t) => {
  const finding = await findingAfter(t, "rm /usr/lib/*/openmpi/lib/openmpi3/mca_pml_ucx.so");
  t.like(finding, { confidence: "proven", nodes: ["h2"] });
  t.regex(finding.cause, /mca_pml_ucx\.so is missing/);
});

test.serial("a hang is traced to the process that does not answer", async (t) => {
  const listen =
    'use IO::Socket::INET; $s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:6006", Listen => 9); print "\\n"; close STDOUT; sleep';
  const finding = await findingAfter(
    t,
    sh`cp /usr/bin/perl /usr/local/bin/board; read -r _ < <(setsid board -e ${listen} 2>&1 </dev/null)`,
  );
  t.like(finding, { confidence: "observed", nodes: ["h2"] });
  t.regex(finding.cause, /waits on 127\.0\.0\.1:6006, which board \(process \d+/);
});

test.serial("a library that is gone with its links is proven by putting both back", async (t) => {
  const finding = await findingAfter(t, "rm /usr/lib/*/libopen-rte.so.*; ldconfig");
  t.like(finding, { confidence: "proven", nodes: ["h2"] });
  t.regex(finding.cause, /libopen-rte\.so\.40 is missing/);
});

test.serial("a session folder of another owner is proven by hiding it", async (t) => {
  const finding = await findingAfter(t, "install -d -m 700 /tmp/ompi.h2.2001");
  t.like(finding, { confidence: "proven", nodes: ["h2"] });
  t.regex(finding.cause, /\/tmp\/ompi\.h2\.2001 exists, with mode 700 and the owner root/);
});
