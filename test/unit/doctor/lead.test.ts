import test from "ava";
import { diagnose } from "../../../src/doctor/diagnose.js";
import { leadOf } from "../../../src/doctor/lead.js";
import { testedCluster } from "../../../src/verify/nodes/tested-cluster.js";
import { caseOf, LINK, run, setting } from "../../support/doctor-cases.js";

const BOTH_FAIL = {
  card: true,
  link: (from, to) => from + to === "n2n3" && LINK.noCm,
  job: () => "fatal: no port",
};

function leadFor(description) {
  const results = caseOf(description);
  const findings = diagnose(results);
  const tested = testedCluster(results.cluster, results.evidence.nodes);
  return { findings, lead: leadOf({ tested, results }, findings) };
}

test("a job whose failure has a known cause is not used to explain another fault", (t) => {
  const n1 = { login: { settings: [setting("UCX_NET_DEVICES", "mlx5_0:2")] } };
  const { findings, lead } = leadFor({ ...BOTH_FAIL, n1 });
  t.like(findings, [{ id: "cm.failed" }, { id: "mpi.device" }]);
  t.like(lead, { nodes: ["n2", "n3"], failedJob: undefined });
  t.notRegex(lead.said, /no port/);
});

test("a job whose failure has no known cause is tried again", (t) => {
  t.regex(leadFor(BOTH_FAIL).lead.failedJob.output, /no port/);
});

test("a call that the kernel refused rping is quoted", (t) => {
  const refusal = "rdma_resolve_route: Resource temporarily unavailable";
  const cm = { server: run(0, "", "rping -s"), client: run(255, refusal) };
  t.regex(leadFor({ link: () => ({ cm }) }).findings[0].evidence[0], new RegExp(refusal));
});
