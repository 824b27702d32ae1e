import { diagnose } from "../../src/doctor/diagnose.js";
import { nextRound } from "../../src/doctor/matrix.js";
import { judgeLogins, ringTargets } from "../../src/verify/access/ssh.js";
import { judgeErrors } from "../../src/verify/fabric/errors.js";
import { judgeFabrics, judgeSwitches } from "../../src/verify/fabric/index.js";
import { judgeMpi } from "../../src/verify/mpi/checks.js";
import { planJob } from "../../src/verify/mpi/plan.js";
import { judgeNodes } from "../../src/verify/nodes/checks.js";
import { testedCluster } from "../../src/verify/nodes/tested-cluster.js";
import { judgeLinks } from "../../src/verify/pairs/checks.js";
import { childPairs, judgeChildPaths } from "../../src/verify/pairs/child-interfaces.js";
import { linksBetween } from "../../src/verify/pairs/links.js";
import { pairRounds } from "../../src/verify/pairs/schedule.js";
import { guidOf, rate } from "./verify-cards.js";
import { clusterOf, factsOf, portOf } from "./verify-evidence.js";

export const run = (status, output = "", command = "ib_write_bw -p 18515") => ({ command, status, output });
export const measured = (figure) => ({ server: run(0), client: run(0), figure });
export const setting = (name, value, origin = "/home/alice/.bashrc") => ({
  name,
  value,
  kind: "shell",
  origin,
});

const NOT_RUN = { bandwidth: { skipped: "no path" }, latency: { skipped: "no path" } };
const NO_CM = {
  server: run(0, "", "rping"),
  client: run(1, "cma event RDMA_CM_EVENT_UNREACHABLE, error -110"),
};
const NO_WRITES = {
  bandwidth: { server: run(0), client: run(1, "Failed status 12: wr_id 0") },
  latency: { skipped: "no writes" },
};

/** What a link shows under each kind of trouble. */
export const LINK = {
  dead: { ping: { bytes: 9000, full: run(1), small: run(1) }, cm: NO_CM, ...NOT_RUN },
  narrow: { ping: { bytes: 9000, full: run(1), small: run(0) }, ...NOT_RUN },
  noRdma: { cm: NO_CM, ...NO_WRITES },
  noWrites: NO_WRITES,
  noCm: { cm: NO_CM },
};

export const touching = (node, trouble) => (from, to) => [from, to].includes(node) && trouble;

function nodeFacts(number, isCard, { port, pci, device, netdev, facts }) {
  const soft = factsOf(number);
  const card = {
    name: "mlx5_0",
    firmware: "16.35.3006",
    boardId: "MT_8",
    pci: { driver: "mlx5_core", speed: 8, width: 16, maxSpeed: 8, maxWidth: 16, ...pci },
    ports: [
      portOf(1, {
        ...rate(100, 4, "EDR"),
        netdev: "eth1",
        guid: guidOf(number),
        pkeys: [{ index: 0, pkey: 0xffff }],
      }),
    ],
  };
  const own = isCard ? card : soft.rdma[0];
  return {
    ...soft,
    system: { ...soft.system, kernel: "6.1.0" },
    users: [{ name: "alice", uid: 1000, shell: "/bin/bash" }],
    rdma: [{ ...own, ports: [{ ...own.ports[0], ...port }], ...device }],
    network: [{ ...soft.network[0], hardwareAddress: `02:00:00:00:00:0${number}`, ...netdev }],
    ...facts,
  };
}

function closerLook(device, { machine, routing, access, policy, doctorFacts, login, remote, hostnames }) {
  const shell = {
    limits: { l: "unlimited", n: "1024" },
    closed: [],
    programs: { orted: "/usr/bin/orted" },
    settings: [],
  };
  const files = Object.fromEntries(
    ["uverbs0", "rdma_cm"].map((name) => [`/dev/infiniband/${name}`, "crw-rw-rw- root:root"]),
  );
  return {
    facts: {
      cards: [],
      driverModules: { loaded: [] },
      driverStack: {},
      dropRules: [],
      loginPolicy: { limits: [], sshdAppliesLimits: true, daemons: [], refusals: [], ...policy },
      machine: {
        cpuModel: "Xeon",
        cpuExtensions: [],
        cpus: 8,
        freeKib: {},
        settings: {},
        packages: {},
        ...machine,
      },
      routing: { routes: [], fixedNeighbours: [], shapers: [], arpIgnore: {}, ...routing },
      verbsAccess: {
        modules: ["ib_uverbs", "rdma_ucm", "ib_umad"],
        fileOf: { [device]: "/dev/infiniband/uverbs0" },
        files,
        library: { devices: [device], complaints: [] },
        blocked: [],
        kernelLog: [],
        ...access,
      },
      ...doctorFacts,
    },
    hostnames,
    login: {
      ...shell,
      mpiVersion: "Open MPI 4.1.6",
      ucxTransports: [`rc_verbs/${device}:1`],
      ...login,
    },
    remote: { ...shell, ...remote },
  };
}

/** `outcome` is absent for a pass, "tcp", "hung", "hung elsewhere" than on the first node, or the words with which the job fails. */
function jobResult({ hosts }, device, outcome) {
  const lane = outcome === "tcp" ? "tcp/eth0" : `rc_verbs/${device}:1`;
  const reached = outcome && outcome !== "tcp" ? ["started"] : ["started", "init", "message", "done"];
  const lines = hosts.flatMap(({ node }, rank) => [
    `[1.0] [${node}:7 :0] ucp_worker.c:1 UCX  INFO    ep_cfg[1]: tag(${lane})`,
    ...(outcome === "hung elsewhere" && rank > 0 ? [] : reached).map(
      (mark) =>
        `provision-mpi ${mark} host=${node}.example.org/boot${node.slice(1)} rank=${rank} sent=4096 received=4096`,
    ),
  ]);
  const files = [
    "hw_counters/sent_pkts",
    "hw_counters/rcvd_pkts",
    "counters/port_xmit_data",
    "counters/port_rcv_data",
  ];
  const at = (count) =>
    Object.fromEntries(
      files.map((file) => [`/sys/class/infiniband/${device}/ports/1/${file}`, String(count)]),
    );
  const counters = Object.fromEntries(
    hosts.map(({ node }) => [node, { before: at(0), after: at(outcome ? 0 : 2000) }]),
  );
  const status = ["hung", "hung elsewhere"].includes(outcome) ? "deadline" : reached.length === 1 ? 1 : 0;
  return {
    stage: "run",
    ranks: hosts.length,
    seconds: 15,
    run: run(status, [...lines, status === 1 ? outcome : ""].join("\n")),
    counters,
    untidy: [],
  };
}

/**
 * The evidence of nodes n1, n2… that are healthy except as described: by node name, for `all`, and through `link`,
 * `childPing`, `login`, `callback` and `job`, which are asked about each pair or job. `obstacle` keeps the job from
 * starting, and `checks` are added to those that the evidence gives.
 */
export function caseOf({
  count = 3,
  card = false,
  fabric = {},
  hca = {},
  mpi = [{ stack: "openmpi" }],
  neverApplied = false,
  ...trouble
} = {}) {
  const hcas = [
    { fabric: "rdma", ...(!card && { netdev: "eth1" }), address: `192.0.2.[1-${count}]`, ...hca },
  ];
  const fabrics = { rdma: { type: card ? "infiniband" : "soft-roce", subnet: "192.0.2.0/24", ...fabric } };
  const cluster = clusterOf(count, { fabrics, mpi, nodes: { [`n[1-${count}]`]: { hcas } } });
  // No inventory may say this of RoCE, but --hosts can find it.
  if (trouble.noAddresses) for (const node of cluster.nodes) node.hcas[0].address = undefined;
  const device = card ? "mlx5_0" : "rxe0";
  const own = (name) => structuredClone({ ...trouble.all, ...trouble[name] });
  const nodes = cluster.nodes.map(({ name }, index) =>
    own(name).failure
      ? { name, failure: own(name).failure }
      : { name, facts: { ...nodeFacts(index + 1, card, own(name)), neverApplied } },
  );
  const tested = testedCluster(cluster, nodes);
  const { reachable } = tested;
  const healthy = {
    ping: { bytes: 9000, full: run(0) },
    cm: measured(3),
    bandwidth: measured(95),
    latency: measured(1),
  };
  const test = (pairs) =>
    pairs
      .flatMap(([a, b]) => linksBetween(a, b))
      .map(({ link }) => ({ ...link, ...healthy, ...trouble.link?.(link.client.node, link.server.node) }));
  const pairs = [...pairRounds(reachable)].flat();
  const links = test(pairs);
  const ring = reachable.flatMap(({ node }, index) =>
    ringTargets(reachable, index).map((to) => ({ from: node.name, to: to.node.name })),
  );
  const logins = ring.map(({ from, to }) => {
    const said = trouble.login?.(from, to);
    return said
      ? { from, to, run: run(255, said) }
      : { from, to, run: run(0), memlock: own(to).memlock ?? "unlimited" };
  });
  const jobOn = (launch) => ({
    launch,
    result: launch && jobResult(launch, device, trouble.job?.(launch.hosts.map(({ node }) => node))),
  });
  const plan = planJob(tested, { logins, links }, mpi[0].stack);
  const job = { ...plan, ...jobOn(plan.launch), ...(trouble.obstacle && { result: trouble.obstacle }) };

  const smallJobs = [];
  const results = [];
  for (
    let round;
    trouble.matrix &&
    (round = nextRound(
      reachable.map(({ node }) => node.name),
      results,
    )).length > 0;
  ) {
    for (const chosen of round) {
      smallJobs.push({
        ...plan,
        ...jobOn({ ...plan.launch, hosts: plan.launch.hosts.filter(({ node }) => chosen.includes(node)) }),
      });
      results.push({ from: chosen[0], to: chosen.at(-1), passed: !trouble.job(chosen) });
    }
  }
  const childPaths = childPairs(tested).map((ends) => {
    const [from, to] = ends.map(({ testedNode, address }) => ({ node: testedNode.name, address }));
    const { ping } = trouble.childPing?.(from.node, to.node) || healthy;
    return { fabric: "rdma", partition: ends[0].partition.name, from, to, ping };
  });
  const evidence = {
    childPaths,
    allocation: trouble.allocation,
    nodes,
    fabrics: trouble.fabrics ?? [],
    logins,
    links,
    dapl: [],
    mpi: [job],
    errorsAfter: trouble.errorsAfter ?? {},
  };
  const checks = [
    ...judgeNodes(tested),
    ...(trouble.fabrics ? judgeFabrics(tested, evidence.fabrics) : []),
    ...judgeLogins(tested, logins),
    ...judgeLinks(tested, links),
    ...judgeChildPaths(tested, childPaths),
    ...judgeMpi(tested, job),
    ...judgeSwitches(tested, evidence.fabrics),
    ...judgeErrors(tested, evidence.errorsAfter),
    ...(trouble.checks ?? []),
  ];
  const examination = {
    nodes: Object.fromEntries(reachable.map(({ node }) => [node.name, closerLook(device, own(node.name))])),
    callbacks: ring.map((ends) => ({
      ...ends,
      port: 50000,
      error: trouble.callback?.(ends.from, ends.to) || undefined,
    })),
    reversed: trouble.reversed ? test(pairs.map((pair) => pair.toReversed())) : [],
    smallJobs,
    drift: trouble.drift,
    userJob: trouble.userJob,
  };
  return { cluster, evidence, checks, examination };
}

export const findingsOf = (description) => diagnose(caseOf(description));

/** One test for each row: a title, the case, and every finding as "id nodes", then perhaps a pattern for the first. */
export function table(test, rows) {
  for (const [title, description, ...expected] of rows) {
    test(title, (t) => {
      const findings = findingsOf(description);
      const said = JSON.stringify(findings, null, 1);
      t.deepEqual(
        findings.map(({ id, nodes }) => `${id} ${nodes}`),
        expected.filter((one) => typeof one === "string"),
        said,
      );
      for (const pattern of expected.filter((one) => one instanceof RegExp))
        t.regex(JSON.stringify(findings[0]), pattern);
      for (const { cause, evidence, fix } of findings)
        t.true(Boolean(cause && fix) && evidence.length > 0, said);
      t.notRegex(said, /undefined|NaN/);
    });
  }
}
