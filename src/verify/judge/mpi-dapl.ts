import type { Check } from "../../model/checks.js";
import type { DaplEvidence } from "../../model/evidence-mpi.js";
import { DAT_CONF } from "../../mpi/dapl.js";
import { portKey } from "../../model/evidence-pairs.js";
import { describeEnd } from "../run-tool.js";
import { UNREACHABLE, type Survey } from "../survey.js";
import { exchangeOutput } from "./exchanges.js";
import { foldChecks } from "./fold.js";

const id = "mpi.dapl";
const FIX = `Run provision apply --only mpi, which installs uDAPL and writes ${DAT_CONF}.`;

export function judgeDapl(
  { members, unreachable }: Survey,
  tests: readonly DaplEvidence[] | undefined,
): Check[] {
  if (!tests) return [];
  const tested = new Set(tests.flatMap(({ client, server }) => [client, server].map(portKey)));
  const untested = members.filter(({ node, ports }) =>
    ports.some(
      ({ rail }) =>
        !rail || !tested.has(portKey({ node: node.name, device: rail.device.name, port: rail.port.number })),
    ),
  );
  const skip = (node: string, summary: string): Check => ({ id, status: "skip", nodes: [node], summary });
  return foldChecks([
    ...tests.map(judgeTransfer),
    ...untested.map(({ node }) => skip(node.name, "a port has no peer with which RDMA writes work")),
    ...unreachable.flatMap(({ node }) => (node.hcas.length > 0 ? skip(node.name, UNREACHABLE) : [])),
  ]);
}

function judgeTransfer(test: DaplEvidence): Check {
  const { fabric, client, server, transfer } = test;
  const nodes = [...new Set([client.node, server.node])];
  if (transfer.figure !== undefined) {
    const summary = `dapltest sends, writes and reads through uDAPL on fabric ${fabric}`;
    return { id, status: "pass", nodes, summary };
  }
  const failure = { id, status: "fail", fix: FIX, output: exchangeOutput(test, transfer) } as const;
  if (!transfer.client) {
    const summary = `the dapltest server did not start on ${server.device}:${server.port}`;
    return { ...failure, nodes: [server.node], summary };
  }
  const summary = `${portKey(client)} → ${portKey(server)}: dapltest ${describeEnd(transfer.client)}`;
  return { ...failure, nodes, summary };
}
