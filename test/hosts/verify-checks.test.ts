import test from "ava";
import { verifyCluster } from "../../src/verify/index.js";
import { exchange, exchangeAll } from "../../src/verify/pairs/exchange.js";
import { healthCheck } from "../../src/verify/health-check.js";
import { awaitPorts, trafficFailure } from "../../src/verify/pairs/health.js";
import { connectionTest } from "../../src/verify/pairs/tools.js";
import { leftovers, startCluster } from "../support/verify-hosts.js";

// The adapter is a stand-in. ssh, the limits, names, ping and the handling of processes are real.
let hosts;
test.before(async () => (hosts = await startCluster(3)));
test.after.always(() => hosts?.stop());

const PORT_STATE = "/sys/class/infiniband/rxe0/ports/1/state";

async function verify(nodes = hosts.cluster.nodes, cluster = hosts.cluster) {
  const { connector } = hosts;
  const result = await verifyCluster({ cluster, nodes, connector, onProgress() {}, onCheck() {} });
  const of = (id) => result.checks.filter((check) => check.id === id);
  const outline = (id) => of(id).map(({ status, nodes }) => `${status} ${nodes.toSorted().join()}`);
  return { ...result, of, outline };
}

async function withFault(t, index, fault, mend) {
  await hosts.nodes[index].exec(fault);
  t.teardown(() => hosts.nodes[index].exec(mend));
}

async function connect(t, index) {
  const node = hosts.cluster.nodes[index];
  const session = await hosts.connector.connect(node);
  t.teardown(() => session.close());
  return { node, session };
}

test.serial(
  "all pairs are tested, and the user's low locked-memory limit keeps the job from running",
  async (t) => {
    const { ok, checks, evidence, of, outline } = await verify();
    t.deepEqual(
      checks.map(({ id, status }) => `${id} ${status}`),
      [
        ...["node.reachable", "rdma.port", "ip.address", "ip.mtu", "ip.names", "user.ssh"].map(
          (id) => `${id} pass`,
        ),
        "user.memlock fail",
        ...["ip.path", "rdma.cm", "rdma.bandwidth", "rdma.latency"].map((id) => `${id} pass`),
        "mpi.job skip",
        "mpi.transport skip",
      ],
    );
    t.false(ok);
    t.deepEqual(outline("user.memlock"), ["fail h1,h2,h3"]);
    t.regex(of("user.memlock")[0].summary, /alice may lock 64 KiB/);
    t.is(evidence.logins.length, 6);
    t.deepEqual(evidence.links.map(({ client, server }) => [client.node, server.node].sort().join()).sort(), [
      "h1,h2",
      "h1,h3",
      "h2,h3",
    ]);
    t.regex(evidence.links[0].bandwidth.server.output, /Waiting for client.*the client came from/s);
    t.deepEqual((await Promise.all(hosts.nodes.map(leftovers))).flat(), []);
  },
);

test.serial("a port that is down skips its own node's checks and no others", async (t) => {
  await withFault(t, 2, `echo '1: DOWN' >${PORT_STATE}`, `echo '4: ACTIVE' >${PORT_STATE}`);
  const { outline } = await verify();
  t.deepEqual(outline("rdma.port"), ["pass h1,h2", "fail h3"]);
  t.deepEqual(outline("user.ssh"), ["skip h3", "pass h1,h2"]);
  t.deepEqual(outline("rdma.bandwidth"), ["pass h1,h2", "skip h3"]);
});

test.serial("a wrong name is found, and no login goes to it", async (t) => {
  await withFault(
    t,
    0,
    "sed -i '1i 127.0.0.9 h2-rdma' /etc/hosts; sed -i /h3-rdma/s/^/#/ /etc/hosts",
    "sed -i '1d; s/^#//' /etc/hosts",
  );
  const { of, evidence } = await verify();
  const [wrong] = of("ip.names");
  t.like(wrong, { status: "fail", nodes: ["h1"] });
  t.regex(wrong.summary, /^h2-rdma gives 127.0.0.9 \(expected 198[\d.]+\), h3-rdma gives no address/);
  t.deepEqual(
    evidence.logins.filter(({ run }) => run.skipped).map(({ from, to }) => from + to),
    ["h1h2", "h1h3"],
  );
});

test.serial("a refused key names the logins that failed", async (t) => {
  const keys = "/home/alice/.ssh/authorized_keys";
  await withFault(t, 1, `mv ${keys} ${keys}.off`, `mv ${keys}.off ${keys}`);
  const failed = (await verify()).of("user.ssh").find(({ status }) => status === "fail");
  t.is(failed.summary, "h1 → h2, h3 → h2: ssh as alice is refused");
  t.regex(failed.output, /Permission denied/);
});

test.serial("a node that cannot be reached fails, and the others are still tested", async (t) => {
  const [first, second, third] = hosts.cluster.nodes;
  const { ok, outline } = await verify([first, second, { ...third, ssh: { ...third.ssh, port: 9 } }]);
  t.false(ok);
  t.deepEqual(outline("node.reachable"), ["pass h1,h2", "fail h3"]);
  t.deepEqual(outline("rdma.latency"), ["pass h1,h2", "skip h3"]);
});

test.serial("a node that is alone is tested against itself, with a warning", async (t) => {
  const nodes = hosts.cluster.nodes.slice(0, 1);
  const { outline } = await verify(nodes, { ...hosts.cluster, nodes });
  t.deepEqual(outline("rdma.bandwidth"), ["warn h1"]);
});

test.serial("a node that was chosen alone gets a partner, though its neighbour is off", async (t) => {
  const [first, second, third] = hosts.cluster.nodes;
  const nodes = [first, { ...second, ssh: { ...second.ssh, port: 9 } }, third];
  const { of, outline } = await verify([first], { ...hosts.cluster, nodes });
  t.deepEqual(outline("node.reachable"), ["pass h1", "pass h3"]);
  t.regex(of("node.reachable")[0].summary, /passed over h2: refused the connection$/);
  t.regex(of("node.reachable")[1].summary, /as a partner/);
  t.deepEqual(outline("rdma.bandwidth"), ["pass h1,h3"]);
});

test.serial("a fast path gets a longer run, and is slow and not dead when that does not end", async (t) => {
  const pair = hosts.cluster.nodes.slice(0, 2);
  for (const index of [0, 1])
    await withFault(t, index, "echo 3000 >/run/rdma-mebibytes", "rm -f /run/rdma-mebibytes /run/rdma-stalls");
  const [fast] = (await verify(pair)).evidence.links;
  t.regex(fast.bandwidth.client.command, / -s 65536 -q 4 -n 6000 /);
  t.regex(fast.latency.client.command, / -n 629 /);

  for (const node of hosts.nodes.slice(0, 2)) await node.exec("touch /run/rdma-stalls");
  const { of, outline } = await verify(pair);
  t.deepEqual(outline("rdma.bandwidth"), ["warn h1,h2"]);
  t.regex(of("rdma.bandwidth")[0].summary, /slows down .*: 0.629 Gb\/s$/);
  t.deepEqual(outline("rdma.latency"), ["pass h1,h2"]);
});

test.serial("a hung pair costs one deadline and leaves no process", async (t) => {
  await withFault(t, 1, "touch /run/rdma-silent", "rm /run/rdma-silent");
  const [client, server] = [await connect(t, 0), await connect(t, 1)];
  const tool = { ...connectionTest(hosts.nodes[0].address, hosts.nodes[1].address), seconds: 3 };
  // The second client ends only once the first runs.
  const waiter = "until pgrep -f '[r]ping -c' >/dev/null; do sleep 0.1; done; echo together";
  const beside = { ...tool, firstPort: 19_000, seconds: 30, client: ["sh", "-c", waiter] };
  const results = await exchangeAll(client.session, server.session, [beside, tool]);
  t.like(results.get(tool), { client: { status: "deadline", output: "connected\n" }, figure: undefined });
  t.like(results.get(beside), { client: { status: 0, output: "together\n" } });
  t.is(client.session.roundTrips + server.session.roundTrips, 3);
  t.deepEqual((await Promise.all(hosts.nodes.map(leftovers))).flat(), []);
});

test.serial("a control connection that a firewall drops is given up long before the deadline", async (t) => {
  await withFault(
    t,
    1,
    "nft 'add table inet t; add chain inet t in { type filter hook input priority 0; }; add rule inet t in tcp dport 19000 drop'",
    "nft delete table inet t",
  );
  const [client, server] = [await connect(t, 0), await connect(t, 1)];
  const tool = {
    ...connectionTest(hosts.nodes[0].address, hosts.nodes[1].address),
    firstPort: 19_000,
    seconds: 3600,
  };
  t.like(await exchange(client.session, server.session, tool), {
    client: { status: "deadline", output: "" },
  });
  t.deepEqual((await Promise.all(hosts.nodes.map(leftovers))).flat(), []);
});

test.serial(
  "a server that cannot start is reported in its own words, and no client waits for it",
  async (t) => {
    const { session } = await connect(t, 0);
    const tool = {
      ...connectionTest("127.0.0.1", "127.0.0.1"),
      server: ["sh", "-c", "printf 'no device'; exit 1"],
    };
    const result = await exchange(session, session, tool);
    t.like(result, { server: { status: 1, output: "no device" }, client: undefined });
  },
);

test.serial("a client whose path lookup is refused gets one more try", async (t) => {
  const { session } = await connect(t, 0);
  const tool = {
    ...connectionTest("127.0.0.1", "127.0.0.1"),
    server: ["sh", "-c", "echo rdma_listen; exec sleep 9"],
    client: [
      "sh",
      "-c",
      "echo >>/run/tries; echo 'rdma_resolve_route: Resource temporarily unavailable'; exit 255",
    ],
  };
  t.like(await exchange(session, session, tool), { isSecondTry: true, figure: undefined });
  t.is((await hosts.nodes[0].exec("wc -l </run/tries")).stdout.trim(), "2");
});

test.serial("the health check waits for the port, then sends traffic", async (t) => {
  const [subject, peer] = [await connect(t, 0), await connect(t, 1)];
  await withFault(t, 0, `echo '1: DOWN' >${PORT_STATE}`, `echo '4: ACTIVE' >${PORT_STATE}`);
  t.regex(await awaitPorts(hosts.cluster, subject, ["rdma"], 0), /rxe0:1 on fabric rdma is DOWN/);
  const waiting = awaitPorts(hosts.cluster, subject, ["rdma"]);
  await subject.session.run(`echo '4: ACTIVE' >${PORT_STATE}`, { label: "raising the port", seconds: 10 });
  t.is(await waiting, undefined);

  await withFault(
    t,
    1,
    "printf '#!/bin/sh\\necho no device; exit 1' >/usr/local/bin/rping",
    "cp /run/pair-tool /usr/local/bin/rping",
  );
  const failure = await trafficFailure(hosts.cluster, subject, peer, ["rdma"]);
  t.regex(failure.message, /^no RDMA from rxe0:1 to h2 .*\(no device\)$/);
  const check = healthCheck(hosts.cluster, hosts.connector);
  await t.notThrowsAsync(
    check(subject.node, subject.session, [peer.node], ["rdma"]),
    "a bare peer is passed over",
  );
  await t.throwsAsync(check(peer.node, peer.session, [subject.node], ["rdma"]), {
    message: /no RDMA from rxe0:1 to h1/,
  });
});
