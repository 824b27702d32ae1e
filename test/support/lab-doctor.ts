import { FAULTS } from "../../src/lab/faults/list.js";
import { lab, on, onAll, softRoce, told } from "./lab.js";

// InfiniBand has its managers, switches and partitions to ask too.
const VERDICT_SECONDS = { "soft-roce": 150, infiniband: 180 };

const LEFTOVERS =
  "ps -N --ppid 2 -o comm= | grep -E '^(ib_|rping|mpi|orte|timeout|sleep|ssh$|perl|app$)' || true; ls -d /run/provision-verify-* 2>/dev/null || true";

/** Runs the doctor, and holds it to its time and to leaving nothing behind. */
export async function consult(t, commands, ...flags) {
  const started = Date.now();
  const result = await commands.doctor(...flags);
  const seconds = Math.round((Date.now() - started) / 1000);
  const { findings, job } = result.json;
  t.truthy(findings, told(result));
  t.log(`${seconds} s: ${findings.map(({ id, nodes }) => `${id} on ${nodes}`).join("; ") || "no finding"}`);
  t.true(
    seconds < VERDICT_SECONDS[commands.fabric],
    `the verdict took ${seconds} s: ${JSON.stringify(findings)}`,
  );
  t.deepEqual(await onAll(LEFTOVERS), ["", "", ""]);
  return { ...result, findings, said: JSON.stringify({ job, findings }, null, 1) };
}

export function outline(findings) {
  return findings.map(({ id, nodes }) => `${id} ${nodes}`);
}

/** Breaks the applied lab, and expects these findings and no others. */
export async function finds(t, faults, expected, { asShipped, fabric, resetToApplied }) {
  await resetToApplied();
  for (const fault of faults) await lab("break", fault);
  const job = faults.map((fault) => FAULTS[fabric][fault].job).find(Boolean);
  const result = await consult(t, asShipped, ...(job ? ["--run", job] : []));
  t.is(result.status, 1, result.said);
  t.deepEqual(outline(result.findings), expected, result.said);
  return result;
}

/** The same, and a fix that is an apply must mend it. */
export async function findsAndMends(t, faults, expected, { mends = false, kind = softRoce } = {}) {
  const { asShipped } = kind;
  const result = await finds(t, faults, expected, kind);
  const applies = result.findings.flatMap(({ fix }) => /^provision apply (.*)/.exec(fix)?.[1] ?? []);
  t.is(applies.length, mends ? expected.length : 0, result.said);
  for (const flags of applies) {
    const applied = await asShipped.apply("--yes", ...flags.split(" "));
    t.is(applied.status, 0, told(applied));
  }
  if (mends) {
    const verified = await asShipped.verify();
    t.is(verified.status, 0, told(verified));
  }
  return result;
}

const HARMLESS = {
  lab1: "echo 'export EDITOR=vi OMP_NUM_THREADS=1' >>~mpi/.bashrc; sysctl -q vm.swappiness=10",
  lab2: `echo 'alias l=ls' >/etc/profile.d/alias.sh; echo 'mpi - nofile 65536' >/etc/security/limits.d/files.conf
mkdir /scratch; mount -t tmpfs -o noexec,size=16m scratch /scratch`,
  lab3: `echo '192.0.2.200 licence' >>/etc/hosts; useradd bob
nft add table inet site; nft add chain inet site input '{ type filter hook input priority 0; }'
nft add rule inet site input tcp dport 23 drop`,
};

/** Ten runs on the applied lab. Before the third, each node is made unlike the others in ways that do no harm. */
export async function findsNothing(t, { asShipped, resetToApplied } = softRoce) {
  await resetToApplied();
  for (let run = 1; run <= 10; run++) {
    if (run === 3) for (const [node, change] of Object.entries(HARMLESS)) await on(node, `set -e\n${change}`);
    const { status, findings, said } = await consult(t, asShipped);
    t.deepEqual([status, findings], [0, []], said);
  }
}
