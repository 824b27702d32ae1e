import { clusterOf, factsOf, portOf, testedClusterOf } from "./verify-evidence.js";

export const guidOf = (number) => `0x0002c9030000${String(number).padStart(4, "0")}`;

export const rate = (rateGbps, lanes, speed) => ({ rateGbps, lanes, speed });

/**
 * Nodes n1, n2… with one EDR card each on fabric "ib".
 * `changes` holds, by node name, what differs in its `port`, `pci`, `device`, `hca` and other `facts`; `all` is for every node.
 */
export function cardSurvey({ count = 3, fabric = {}, ...changes } = {}) {
  const cluster = clusterOf(count, {
    fabrics: { ib: { type: "infiniband", ...fabric } },
    nodes: Object.fromEntries(
      Array.from({ length: count }, (_, at) => [
        `n${at + 1}`,
        {
          hcas: [
            {
              fabric: "ib",
              ...(fabric.subnet && { address: `192.0.2.${at + 1}` }),
              ...changes[`n${at + 1}`]?.hca,
            },
          ],
        },
      ]),
    ),
  });
  const facts = cluster.nodes.map(({ name }, index) => {
    const own = (part) => ({ ...changes.all?.[part], ...changes[name]?.[part] });
    const pkeys = [{ index: 0, pkey: 0xffff }];
    const port = portOf(1, { ...rate(100, 4, "EDR"), guid: guidOf(index + 1), pkeys, ...own("port") });
    const pci = { driver: "mlx5_core", speed: 8, width: 16, maxSpeed: 8, maxWidth: 16, ...own("pci") };
    const device = {
      name: "mlx5_0",
      firmware: "16.35.3006",
      boardId: "MT_8",
      pci,
      ports: [port],
      ...own("device"),
    };
    const system = { ...factsOf(index + 1).system, kernel: "6.1.0" };
    return [name, { rdma: [device], system, ...own("facts") }];
  });
  return testedClusterOf(cluster, Object.fromEntries(facts));
}

/** Asserts the checks of one id that did not pass: each as "status nodes" and a pattern for its summary. */
export function expectFaults(t, checks, id, expected) {
  const own = checks.filter((check) => check.id === id);
  const faults = own.filter(({ status }) => status !== "pass");
  t.not(own.length, 0);
  t.deepEqual(
    faults.map(({ status, nodes }) => `${status} ${nodes.toSorted().join()}`),
    expected.filter((_, index) => index % 2 === 0),
    faults.map(({ summary }) => summary).join("\n"),
  );
  for (const [index, { status, summary, fix }] of faults.entries()) {
    t.regex(summary, expected[index * 2 + 1]);
    if (status !== "skip") t.truthy(fix);
  }
}
