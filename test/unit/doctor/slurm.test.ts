import test from "ava";
import { diagnose } from "../../../src/doctor/diagnose.js";
import { judgeRankLimit } from "../../../src/slurm/first-tasks.js";
import { caseOf, run } from "../../support/doctor-cases.js";

function underSlurm({ tasks = {}, checks = [], ...description }) {
  const { evidence, ...given } = caseOf(description);
  const all = ["n1", "n2", "n3"].map((node) => ({
    node,
    name: node,
    run: run(0),
    memlock: "unlimited",
    ...tasks[node],
  }));
  return diagnose({
    ...given,
    evidence: { ...evidence, logins: [], allocation: { tasks: all } },
    checks: [...given.checks, ...all.flatMap((task) => judgeRankLimit(task, "alice")), ...checks],
  });
}

const outline = (findings) => findings.map(({ id, nodes }) => `${id} ${nodes}`);

test("a healthy allocation has no finding", (t) => t.deepEqual(underSlurm({}), []));

test("the limit of a login does not count where jobs have their own", (t) =>
  t.deepEqual(underSlurm({ all: { login: { limits: { l: "64" } } } }), []));

test("slurmd's low limit is one finding, which apply mends", (t) => {
  const findings = underSlurm({
    tasks: { n2: { memlock: 64 } },
    n2: { policy: { daemons: [{ name: "slurmd", memlockKib: 64 }] } },
  });
  t.deepEqual(outline(findings), ["slurm.memlock n2"]);
  t.deepEqual(findings[0].playbooks, ["limits"]);
});

test("a low limit that slurmd does not have was passed on by srun", (t) => {
  const findings = underSlurm({ tasks: { n2: { memlock: 64 } } });
  t.deepEqual(outline(findings), ["slurm.memlock n2"]);
  t.regex(findings[0].fix, /PropagateResourceLimitsExcept/);
});

test("a task that does not start gives srun's error", (t) => {
  const findings = underSlurm({
    tasks: { n3: { memlock: undefined, run: run(1, "srun: error: Task launch failed") } },
  });
  t.deepEqual(outline(findings), ["slurm.no-task n3"]);
  t.true(findings[0].evidence.includes("srun: error: Task launch failed"));
});

for (const [status, id] of [
  ["fail", "slurm.no-allocation"],
  ["skip", "slurm.out-of-reach"],
]) {
  test(`${id} explains the tests that were skipped for it`, (t) => {
    const said = { nodes: ["n3"], summary: "no", fix: "Ask." };
    const skipped = ["ip.path", "rdma.bandwidth", "mpi.job"];
    const findings = underSlurm({
      checks: [
        { ...said, id: "slurm.allocation", status },
        ...skipped.map((check) => ({ ...said, id: check, status: "skip" })),
      ],
    });
    t.deepEqual(outline(findings), [`${id} n3`]);
    t.deepEqual(findings[0].consequences.map((one) => one.id).sort(), [...skipped].sort());
  });
}
