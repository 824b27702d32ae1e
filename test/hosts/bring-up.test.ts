import test from "ava";
import { apply } from "../../src/engine/apply.js";
import { loadInventory } from "../../src/inventory/load.js";
import { task } from "../../src/resources/task.js";
import { createConnector } from "../../src/transport/connector.js";
import { healthCheck } from "../../src/verify/health-check.js";
import { fakeAdapters } from "../stand-ins/sysfs.js";
import { onHosts } from "../support/cli.js";
import { withEngine } from "../support/engine.js";
import { startHosts } from "../support/hosts.js";
import { INSTALL_TOOLS, softRoce } from "../support/verify-hosts.js";

const DEAD = { ports: [{ state: "INIT" }] };
const ETHERNET = { ports: [{ linkLayer: "Ethernet" }] };

function step(id, effects = [], script = "") {
  const steps = [{ script: `${script}\n: >/srv/${id}` }];
  return task(id, { summary: id, check: `[ -e /srv/${id} ]`, steps, effects });
}

/** Gives three hosts a new driver, managers and a network, and tells in which order, and when traffic was checked. */
async function bringUp(
  t,
  {
    cards,
    managers = { ib: "h3" },
    driver = "",
    setupOf = {},
    driverOf = () => step("driver", [{ kind: "driver-reload" }], driver),
    ...options
  },
) {
  const hosts = await startHosts(3, {
    setup: ({ name, index }) => `${setupOf[name] ?? ""}\n${fakeAdapters(cards, index)}`,
  });
  t.teardown(hosts.stop);
  const hcas = Object.keys(managers).map((fabric, index) => ({ fabric, device: `mlx5_${index}` }));
  const { path } = await onHosts(hosts, {
    fabrics: Object.fromEntries(
      Object.entries(managers).map(([name, node]) => [
        name,
        { type: "infiniband", opensm: { nodes: [node] } },
      ]),
    ),
    nodes: { "h[1-3]": { hcas } },
  });
  const playbooks = [
    { name: "driver", stage: "driver", intents: ({ node }) => [driverOf(node)] },
    {
      name: "manager",
      stage: "manager",
      intents: ({ node }) => (Object.values(managers).includes(node.name) ? [step("manager")] : []),
    },
    { name: "network", stage: "network", intents: () => [step("network")] },
  ];
  const events = [];
  const activity = (node, text) =>
    playbooks.some(({ name }) => name === text) && events.push(`${text} ${node}`);
  const report = await withEngine((await loadInventory(path)).cluster, (all) => apply(playbooks, all), {
    progress: { activity, finished() {} },
    rebootSeconds: 1,
    checkHealth: async ({ name }, _, __, fabrics) => fabrics.length > 0 && events.push(`traffic ${name}`),
    ...options,
  });
  return { events, nodes: report.nodes, statuses: report.nodes.map(({ status }) => status).join(" ") };
}

const kinds = (events) => events.map((event) => event.split(" ")[0]).join(" ");
const THEN_EACH = "network traffic network traffic network traffic";

test.serial(
  "on a dead fabric all cards come first, then the manager, and only then any traffic",
  async (t) => {
    const { events, statuses } = await bringUp(t, { cards: [DEAD, ETHERNET] });
    t.deepEqual(
      [statuses, kinds(events)],
      ["changed changed changed", `driver driver driver manager ${THEN_EACH}`],
    );
  },
);

test.serial("two dead fabrics get both their masters before any traffic", async (t) => {
  const { events } = await bringUp(t, { cards: [DEAD, DEAD], managers: { a: "h2", b: "h3" } });
  t.is(kinds(events), `driver driver driver manager manager ${THEN_EACH}`);
});

test.serial("a canary on a dead fabric still stops the rollout if its card is gone", async (t) => {
  const { nodes, statuses } = await bringUp(t, { cards: [DEAD], driver: "rm /sys/class/infiniband/*" });
  t.is(statuses, "failed skipped skipped");
  t.regex(nodes[0].errors[0].message, /card does not answer/);
});

test.serial("without its only manager, a dead fabric's nodes get their cards and wait for it", async (t) => {
  const driverOf = ({ name }) => step("driver", [{ kind: "driver-reload" }], name === "h3" ? "false" : "");
  const { events, nodes, statuses } = await bringUp(t, { cards: [DEAD], driverOf });
  t.deepEqual([statuses, kinds(events)], ["skipped skipped failed", "driver driver driver"]);
  t.regex(nodes[0].errors[0].message, /fabric ib has no subnet manager until h3 is set up/);
});

test.serial(
  "a controller that is to manage a dead fabric asks for its reboot, and the others wait",
  async (t) => {
    const { events, nodes, statuses } = await bringUp(t, {
      cards: [DEAD],
      setupOf: {
        h3: "echo ours >/run/boot_id; mount -n --bind /run/boot_id /proc/sys/kernel/random/boot_id",
      },
      controllerBootId: "ours",
      driverOf: ({ name }) => step("driver", [{ kind: name === "h3" ? "reboot" : "driver-reload" }]),
    });
    t.deepEqual([statuses, kinds(events)], ["skipped skipped failed", "driver driver driver"]);
    t.is(nodes[2].errors[0].fix, "Reboot it yourself, then run apply again.");
    t.regex(nodes[0].errors[0].fix, /the error of h3/);
  },
);

test.serial("a new node is tested only against those that have their network", async (t) => {
  const checks = [];
  const checkHealth = async (_, __, peers, fabrics) => fabrics.length > 0 && checks.push(peers.length);
  await bringUp(t, { cards: [DEAD], checkHealth });
  t.deepEqual(checks, [0, 1, 2]);
});

test.serial("on a working fabric each node shows traffic before the next is disrupted", async (t) => {
  const { events } = await bringUp(t, { cards: [{}] });
  t.regex(kinds(events.filter((event) => /driver|traffic/.test(event))), /^(driver traffic ?){3}$/);
});

test.serial("a peer that has no test tools yet does not fail a healthy node", async (t) => {
  const bare = "for tool in rping ib_write_bw; do rm -f /usr/bin/$tool; done";
  const hosts = await startHosts(3, {
    setup: (host) => `${softRoce(host)}\n${host.index === 0 ? INSTALL_TOOLS : bare}`,
  });
  const connector = createConnector({ acceptNew: false });
  t.teardown(() => connector.close().then(hosts.stop));
  const { path } = await onHosts(hosts, {
    fabrics: { rdma: { type: "soft-roce", subnet: "198.18.0.0/15" } },
    nodes: Object.fromEntries(
      hosts.nodes.map(({ name, address }) => [name, { hcas: [{ fabric: "rdma", netdev: "eth0", address }] }]),
    ),
  });
  const { cluster } = await loadInventory(path);
  const [subject, ...peers] = cluster.nodes;
  await t.notThrowsAsync(
    healthCheck(cluster, connector)(subject, await connector.connect(subject), peers, ["rdma"]),
  );
});

test.serial("an RDMA mount that does not come back stops the rollout until it is given up", async (t) => {
  // Only its name makes this Lustre over RDMA.
  const setup = "mkdir /srv/scratch; mount -n -t tmpfs 192.0.2.1@o2ib:/scratch /srv/scratch";
  const hosts = await startHosts(2, { setup });
  t.teardown(hosts.stop);
  const { cluster } = await loadInventory((await onHosts(hosts)).path);
  const intents = () => [step("driver", [{ kind: "driver-reload" }], "umount -n /srv/scratch")];
  const run = async (drop) => {
    const applying = (options) => apply([{ name: "driver", stage: "driver", intents }], options);
    return (await withEngine(cluster, applying, { drop, rebootSeconds: 1, async checkHealth() {} })).nodes;
  };
  for (let tries = 0; tries < 2; tries++) {
    const nodes = await run([]);
    t.like(nodes, [{ status: "failed" }, { status: "skipped" }]);
    t.regex(nodes[0].errors[0].fix, /--drop mount:\/srv\/scratch/);
  }
  t.like(await run(["mount:/srv/scratch"]), [{ status: "unchanged" }, { status: "changed" }]);
});
