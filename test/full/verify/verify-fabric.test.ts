import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "ava";
import { chromium } from "playwright-core";
import { which } from "zx";
import { htmlReport } from "../../../src/report/html.js";
import {
  judgeFabrics,
  judgeSwitches,
  queryFabrics,
  readSwitchesAfter,
} from "../../../src/verify/fabric/index.js";
import { Sessions, testedCluster } from "../../../src/verify/nodes/tested-cluster.js";
import { fakeAdapters } from "../../stand-ins/sysfs.js";
import { OCCASION, OFFLINE } from "../../support/report-results.js";
import { fatTree, portGuid, SIM_DEVICE, startFabric, until } from "../../support/ibsim.js";
import { expectFaults } from "../../support/verify-cards.js";
import { startCluster } from "../../support/verify-hosts.js";

// The real opensm, sminfo, saquery, iblinkinfo and ibqueryerrors on a simulated fabric. Only sysfs is a stand-in.
const ALL = "h1,h2,h3";

let hosts;
test.before(async () => {
  hosts = await startCluster(3, {
    adapter: (_, index) =>
      fakeAdapters([{ model: "ConnectX-3", name: SIM_DEVICE, ports: [{ guid: portGuid(index) }] }], index),
    fabric: { type: "infiniband", rate: "FDR", opensm: { nodes: ["h1", "h2"] } },
    hca: {},
  });
});
test.after.always(() => hosts?.stop());

async function start(t, links = {}) {
  const fabric = await startFabric(ALL.split(","), { hosts: hosts.nodes, link: "4xFDR", links });
  t.teardown(() => fabric.stop());
  return fabric;
}

async function startStandby(fabric, master) {
  const standby = fabric.startManager("h2", ["--priority", "14"]);
  const isKnown = async () => (await fabric.run("h3", "saquery SMIR")).stdout.includes(fabric.guid("h2"));
  // A master whose question to the starting standby got no answer asks again only in a heavy sweep.
  await until("the master knows the standby", () =>
    until("it is listed", isKnown, 6).catch(() => !master.child.kill("SIGHUP")),
  );
  await until("it stands by", async () => (await fabric.run("h2", "sminfo -D 0")).stdout.includes("STANDBY"));
  return standby;
}

/** `meanwhile` stands for the traffic tests. */
async function examine(meanwhile) {
  const { cluster, connector } = hosts;
  const sessions = new Sessions(connector);
  try {
    const nodes = await Promise.all(cluster.nodes.map((node) => sessions.open(cluster, node)));
    const tested = testedCluster(cluster, nodes);
    const before = await queryFabrics(tested, sessions, () => {});
    await meanwhile?.();
    const fabrics = JSON.parse(JSON.stringify(await readSwitchesAfter(tested, sessions, before)));
    const checks = [...judgeFabrics(tested, fabrics), ...judgeSwitches(tested, fabrics)];
    return { cluster, checks, evidence: { nodes, fabrics, links: [] } };
  } finally {
    await sessions.close();
  }
}

const diagnose = async (meanwhile) => (await examine(meanwhile)).checks;

test.serial("a narrow link and a slow one are found, on a fabric that has no manager", async (t) => {
  await start(t, { h2: "4xQDR", h3: "1xFDR" });
  const checks = await diagnose();
  expectFaults(t, checks, "ib.manager", [`fail ${ALL}`, /no master subnet manager answers/]);
  expectFaults(t, checks, "ib.links", [
    ...["fail h3", /h3 ibsim0:1 ↔ "leaf" \w+ port 3: 14 Gb\/s \(1X FDR\), expected 56 Gb\/s \(4X FDR\)/],
    ...["fail h2", /port 2: 40 Gb\/s \(4X QDR\)/],
  ]);
});

test.serial("a healthy fabric passes, until its standby and then its master end", async (t) => {
  const fabric = await start(t);
  const master = fabric.startManager("h1", ["--priority", "15"]);
  await until("the ports are active", async () => (await fabric.state("h3")) === "Active");
  const standby = await startStandby(fabric, master);

  const [managers, links] = await diagnose();
  t.like(managers, { id: "ib.manager", status: "pass" });
  t.regex(
    managers.summary,
    /the master is h1 \(LID \d, priority 15\); h2 \(LID \d, priority 14\) is standby$/,
  );
  t.like(links, { id: "ib.links", status: "pass", summary: "fabric rdma: 3 links, none degraded" });

  await standby.stop("SIGKILL");
  expectFaults(t, await diagnose(), "ib.manager", ["fail h2", /no manager answers on h2/]);

  await master.stop("SIGKILL");
  t.is(await fabric.state("h3"), "Active");
  expectFaults(t, await diagnose(), "ib.manager", [`fail ${ALL}`, /active ports work only until/]);
});

test.serial("a switch's errors count only when they grow during the tests", async (t) => {
  const fabric = await start(t);
  fabric.startManager("h1");
  await until("the ports are active", async () => (await fabric.state("h3")) === "Active");
  const count = (errors) => () =>
    fabric.command(`PerformanceSet "leaf"[3] PortCounters.PortRcvErrors=${errors}`);
  await count(5)();
  expectFaults(t, await diagnose(count(5)), "ib.errors", []);
  expectFaults(t, await diagnose(count(45)), "ib.errors", [
    "fail h3",
    /h3 ibsim0:1 ↔ "leaf" \w+ port 3: PortRcvErrors \+40 /,
  ]);
  await count(65535)();
  expectFaults(t, await diagnose(count(65535)), "ib.errors", ["warn h3", /the most it can count/]);
});

test.serial(
  "on a fat tree of 1,000 hosts, every planted fault is found and drawn, and no other",
  async (t) => {
    const lost = Array.from({ length: 7 }, (_, at) => [`leaf9 spine${at + 2}`, null]);
    const links = { h2: "4xQDR", h777: "1xFDR", "leaf20 spine3": "1xFDR", ...Object.fromEntries(lost) };
    const text = fatTree({ leaves: 36, spines: 8, hosts: 28, links });
    const fabric = await startFabric(ALL.split(","), { hosts: hosts.nodes, text });
    t.teardown(() => fabric.stop());
    const master = fabric.startManager("h1", ["--priority", "15"]);
    await until("the ports are active", async () => (await fabric.state("h3")) === "Active", 300);
    await startStandby(fabric, master);
    await fabric.command('PerformanceSet "leaf30"[33] PortCounters.LinkDownedCounter=120');

    const started = Date.now();
    const results = await examine(() =>
      fabric.command('PerformanceSet "spine6"[14] PortCounters.PortRcvErrors=30000'),
    );
    const seconds = (Date.now() - started) / 1000;
    t.log(`${seconds} s`);
    t.true(seconds < 60);
    const { checks } = results;
    expectFaults(t, checks, "ib.manager", []);
    // prettier-ignore
    expectFaults(t, checks.toSorted((a, b) => a.summary.localeCompare(b.summary)), "ib.links", [
    `warn ${ALL}`, /"leaf28" \w+ port 21 ↔ "h777" \w+ port 1: 14 Gb\/s/,
    `fail ${ALL}`, /"spine3" \w+ port 20 ↔ "leaf20" \w+ port 31: 14 Gb\/s/,
    "fail h2", /h2 ibsim0:1 ↔ "leaf1" \w+ port 2: 40 Gb\/s/,
  ]);
    expectFaults(t, checks, "ib.uplinks", [
      `fail ${ALL}`,
      /"leaf9" \w+ has 1 uplink for 28 hosts, expected 8/,
    ]);
    // prettier-ignore
    expectFaults(t, checks.toSorted((a, b) => a.status.localeCompare(b.status)), "ib.errors", [
    `fail ${ALL}`, /"spine6" \w+ port 14 ↔ "leaf14" \w+ port 34: PortRcvErrors \+30000/,
    `warn ${ALL}`, /"spine5" \w+ port 30 ↔ "leaf30" \w+ port 33: LinkDownedCounter 120 from before/,
  ]);

    const path = join(fabric.directory, "report.html");
    await writeFile(path, htmlReport({ ok: false, ...results }, OCCASION));
    const browser = await chromium.launch({ executablePath: await which("chromium"), args: OFFLINE });
    t.teardown(() => browser.close());
    const page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
    await page.goto(`file://${path}`);
    const counts = [
      ".host",
      ".switch",
      ".host.fail",
      ".host.warn",
      ".switch.fail",
      ".cable.fail",
      ".cable.warn",
    ];
    t.deepEqual(
      await Promise.all(counts.map((one) => page.locator(`svg ${one}`).count())),
      [1008, 44, 1, 1, 1, 2, 1],
    );
    t.true(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"));
  },
);
