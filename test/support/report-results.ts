import { factsOf } from "./verify-evidence.js";

export const OCCASION = { command: "verify", cluster: "oak", at: new Date(0), version: "0.1.0" };

/** Chromium's flags. */
export const OFFLINE = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export const HOSTILE = `</title></style></pre>"'><script>document.title="run"</script><img src=x>]]>&amp;\u001b[2J\uffff`;

/** Results for nodes n001, n002… `gbps(from, to)` counts from 1, and gives null for a pair that fails. */
export function resultsOf(count, gbps, { checks = [], findings = [], kernel = () => "6.1.0" } = {}) {
  const name = (number) => `n${String(number).padStart(3, "0")}`;
  const numbers = Array.from({ length: count }, (_, at) => at + 1);
  const nodes = numbers.map((number) => {
    const system = { distribution: "debian", release: "12", architecture: "x86_64", kernel: kernel(number) };
    return { name: name(number), facts: { ...factsOf(number), system } };
  });
  const links = numbers.flatMap((from) =>
    numbers.slice(from).map((to) => {
      const figure = gbps(from, to) ?? undefined;
      const [client, server] = [from, to].map((number) => ({ node: name(number) }));
      const latency = figure ? { figure: 150 / figure } : { skipped: "no bandwidth" };
      return { fabric: "ib", client, server, bandwidth: { figure }, latency };
    }),
  );
  return {
    ok: checks.every(({ status }) => status !== "fail"),
    checks,
    findings,
    evidence: { nodes, links },
  };
}

export function findingOf(more = {}) {
  return {
    id: "link.narrow",
    severity: "error",
    layer: "link",
    nodes: ["n002"],
    cause: "the link runs on one lane of four",
    evidence: ["mlx5_0:1 has 25 Gb/s (1X EDR), expected 100 Gb/s (4X EDR)"],
    fix: "Reseat the cable at both ends, and replace it if the link stays narrow.",
    consequences: [{ id: "rdma.bandwidth", nodes: ["n002"] }],
    ...more,
  };
}
