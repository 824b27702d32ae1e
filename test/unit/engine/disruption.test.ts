import test from "ava";
import fc from "fast-check";
import { disruptionsOf, isCovered, NO_USAGE, usageOf } from "../../../src/engine/plan/disruption.js";
import { wavesOf } from "../../../src/engine/rollout/waves.js";

const [reboot, reload] = [{ kind: "reboot" }, { kind: "driver-reload" }];
const link = (netdev) => ({ kind: "link", netdev });
const manager = { kind: "manager", fabric: "ib" };
const overIb = { sshInterfaces: ["ib0"], adapterInterfaces: ["ib0"] };
const mounted = { sshInterfaces: ["eth0"], adapterInterfaces: ["ib0"], rdmaMounts: ["/scratch"] };

for (const [name, effect, usage, kinds] of [
  ["a reload under our ssh", reload, overIb, ["ssh-link"]],
  ["a change to the link of our ssh", link("ib0"), overIb, ["ssh-link"]],
  ["a change to another link", link("ib1"), overIb, []],
  ["a reload under a mount", reload, mounted, ["rdma-mount"]],
  ["a change to the link of a mount", link("ib0"), mounted, ["rdma-mount"]],
  ["a change to Ethernet beside a mount", link("eth1"), mounted, []],
  ["a reboot of the only manager", reboot, { ...overIb, onlyManager: true }, ["only-manager"]],
  ["a restart of the only manager", manager, { ...mounted, onlyManager: true }, ["only-manager"]],
  ["a restart of one manager of two", manager, { runsManager: true }, []],
]) {
  test(`the plan shows ${name}`, (t) => {
    const shown = disruptionsOf([effect, effect], { ...NO_USAGE, ...usage }).map(({ kind }) => kind);
    t.deepEqual(shown, [effect.kind, ...kinds]);
  });
}

test("a yes covers the same and less, never more", (t) => {
  t.true(isCovered(reload, [reboot]));
  t.true(isCovered(link("ib0"), [link("ib0")]));
  t.false(isCovered(reboot, [reload, manager]));
  t.false(isCovered(link("ib1"), [link("ib0")]));
});

test("usage knows the ports under our ssh, and managers on the same fabric only", (t) => {
  const cluster = { fabrics: ["a", "b"].map((name) => ({ name, type: "infiniband" })) };
  const network = [
    { name: "bond0", addresses: ["192.0.2.1/24"] },
    { name: "ib0", addresses: [], master: "bond0" },
    { name: "eth0", addresses: [] },
  ];
  const managing = (fabric) => ({
    node: { hcas: [{ fabric }] },
    facts: { network, mounts: [], rdma: [], runningManager: true },
    nodeAddress: "192.0.2.1",
  });
  const own = managing("a");
  t.like(usageOf(cluster, own, [own, managing("b")]), { sshInterfaces: ["bond0", "ib0"], onlyManager: true });
  t.false(usageOf(cluster, own, [own, managing("a")]).onlyManager);
});

const node = (name, more) => ({ name, unchecked: false, isController: false, ...more });

test("managers go last on a working fabric", (t) => {
  const nodes = [
    node("master", { managerRank: 0 }),
    node("standby", { managerRank: 1 }),
    ...[..."abc"].map((name) => node(name)),
  ];
  t.deepEqual(
    wavesOf(nodes, 2).map((wave) => wave.map(({ name }) => name).join()),
    ["a", "b,c", "standby", "master"],
  );
});

test("any rollout has a lone canary, never two managers together, and the controller last", (t) => {
  const attributes = fc.record({
    managerRank: fc.option(fc.nat(3), { nil: undefined, freq: 2 }),
    unchecked: fc.boolean(),
  });
  const rollouts = fc.tuple(
    fc.array(attributes, { minLength: 1, maxLength: 30 }),
    fc.integer({ min: 1, max: 8 }),
    fc.nat(15),
  );
  for (const [all, batch, controller] of fc.sample(rollouts, { seed: 3, numRuns: 500 })) {
    const nodes = all.map((more, index) =>
      node(`n${index}`, { ...more, isController: index === controller }),
    );
    const waves = wavesOf(nodes, batch);
    t.deepEqual(
      waves
        .flat()
        .map(({ name }) => name)
        .sort(),
      nodes.map(({ name }) => name).sort(),
    );
    t.is(waves[0].length, 1);
    t.true(waves.every((wave) => wave.length <= batch));
    t.true(waves.every((wave) => wave.filter(({ managerRank }) => managerRank !== undefined).length <= 1));
    if (nodes[controller]) t.deepEqual(waves.at(-1), [nodes[controller]]);
  }
});
