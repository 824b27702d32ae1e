import { readFileSync, rmSync } from "node:fs";
import test from "ava";
import { lastVerifiedPath } from "../../../src/doctor/trials/last-verified.js";
import { consult } from "../../support/lab-doctor.js";
import { asShipped, ends, lab, NODES, on, onAll, resetToApplied } from "../../support/lab.js";

const RECORD = lastVerifiedPath({ name: "lab" });
const STATE =
  "find /etc /home /dev/infiniband -printf '%p %i %m %C@\\n' | sort; cut -d ' ' -f 2- /proc/mounts | grep -v /run/user";

const OTHER_LIBIBVERBS = `mkdir -p /opt/vendor/lib
LC_ALL=C sed 's/IBVERBS_PRIVATE_34/IBVERBS_PRIVATE_25/g; s/rdmav34/rdmav25/' /usr/lib/*/libibverbs.so.1 >/opt/vendor/lib/libibverbs.so.1
echo LD_LIBRARY_PATH=/opt/vendor/lib >>/etc/environment`;

const SILENT_SERVICE = `cp /usr/bin/python3 /usr/local/bin/board
systemd-run --quiet --unit board board -c 'import socket, time; s = socket.create_server(("127.0.0.1", 6006)); time.sleep(9999)'
until ss -Hltn | grep -q :6006; do sleep 0.2; done`;

// No rule knows any of these: the node, the fault, what the cause must say, and how sure the doctor must be.
// prettier-ignore
const FAULTS = {
  "a value in ucx.conf": ["lab3", `mkdir -p /etc/ucx; echo 'UCX_IB_MLX5_DEVX_OBJECTS=""' >>/etc/ucx/ucx.conf`, /line \d+ of \/etc\/ucx\/ucx\.conf/],
  "a cgroup's device policy": ["lab3", "systemctl set-property --runtime ssh.service DevicePolicy=closed", /DevicePolicy of ssh\.service is closed/],
  "a libibverbs of another release": ["lab3", OTHER_LIBIBVERBS, /line \d+ of \/etc\/environment is "LD_LIBRARY_PATH=\/opt\/vendor\/lib"/],
  "a key that the group can read": ["lab1", "chmod 640 ~mpi/.ssh/id_provision", /id_provision has mode 640/],
  "a line for pam_access": ["lab2", "echo -:mpi:ALL >>/etc/security/access.conf; sed -i '/pam_access/s/^# *//' /etc/pam.d/sshd", /line \d+ of \/etc\/(security\/access\.conf|pam\.d\/sshd)/],
  "another MPI's prefix": ["lab2", "sed -i '1i export OPAL_PREFIX=/opt/solver/mpi' ~mpi/.bashrc", /line 1 of \/home\/mpi\/\.bashrc/],
  "too little System V memory": ["lab3", "sysctl -q kernel.shmall=16", /kernel\.shmall is 16/],
  "a service on an X display's port": ["lab2", SILENT_SERVICE, /127\.0\.0\.1:6006, which board \(process \d+, board\.service\) holds/, "observed"],
};

async function names(t, nodes, cause, confidence = "proven") {
  const before = await onAll(STATE);
  const { findings, said } = await consult(t, asShipped);
  t.log(findings[0]?.cause);
  t.like(findings[0], { nodes, confidence }, said);
  t.regex(findings[0].cause, cause, said);
  t.deepEqual(await onAll(STATE), before);
}

for (const [title, [node, fault, cause, confidence]] of Object.entries(FAULTS)) {
  test.serial(`${title} is named`, async (t) => {
    await resetToApplied();
    rmSync(RECORD, { force: true });
    await on(node, fault);
    await names(t, [node], cause, confidence);
  });
}

test.serial("a change that all nodes share is found through the last verify that passed", async (t) => {
  await resetToApplied();
  await onAll("echo SITE_DB_PASSWORD=hunter2 >>/etc/environment");
  await ends(t, asShipped.verify());
  t.notRegex(readFileSync(RECORD, "utf8"), /hunter2/);
  await onAll("chmod 700 /etc/libibverbs.d");
  await names(t, NODES, /\/etc\/libibverbs\.d has mode 700/);
});

test.serial("a job that works ends the examination, at most 30 s after its own time", async (t) => {
  await resetToApplied();
  await lab("break", "missing-program");
  const job = "module load mpi/openmpi; mpirun -H lab1-rdma,lab2-rdma -n 2 ./app";
  const timed = async (work) => {
    const started = Date.now();
    return [await work(), (Date.now() - started) / 1000];
  };
  const [, alone] = await timed(() => on("lab1", job, "mpi"));
  const [{ json, said }, watched] = await timed(() => ends(t, asShipped.doctor("--run", job)));
  t.like(
    json,
    { findings: { length: 0 }, job: { command: job, user: "mpi", node: "lab1", transport: "rdma" } },
    said,
  );
  t.log(`${alone} s alone, ${watched} s under the doctor`);
  t.true(watched < alone + 30);
});
