import { randomUUID } from "node:crypto";
import type { Fabric } from "../../model/cluster.js";
import type { Session } from "../../model/session.js";
import { sh, shellScript } from "../../text/shell.js";
import type { Problem } from "../check.js";
import { attempt, describeEnd, type ToolRun, toStatus } from "../run-tool.js";
import type { Link } from "./links.js";
import type { PairTool, Words } from "./tools.js";

/**
 * Worth a second try: a server that announced itself an instant before it listened, perftest giving up on calibrating
 * its clock because it was preempted, and a kernel that refuses to look up a path while its subnet manager changes.
 */
const PASSING_TROUBLE =
  /Couldn't connect to|RDMA_CM_EVENT_REJECTED|Correlation coefficient|^rdma_resolve_\w+: /m;

const START_SECONDS = 10;

/** Three SYNs have gone unanswered by then. The kernel answers them, however busy the server is. */
const UNANSWERED_SECONDS = 5;

const LOST_PACKETS: Record<Fabric["type"], string> = {
  infiniband:
    "Check that a subnet manager runs, that both ports are in one partition, and that one of them is a full member.",
  roce: "Check that the switches between the nodes pass UDP port 4791 at the fabric's MTU.",
  "soft-roce": "Check that no firewall drops UDP port 4791 (provision apply --only firewall).",
};

/** Those without a fix of their own mean lost packets. */
const TOOL_ERRORS: readonly (readonly [RegExp, string, string?])[] = [
  [/Failed status 12\b/, "got no answer to its RDMA packets (retry count exceeded)"],
  [/RDMA_CM_EVENT_(UNREACHABLE|CONNECT_ERROR)/, "got no answer to its connection request"],
  [
    /RDMA_CM_EVENT_(ADDR|ROUTE)_ERROR/,
    "could not resolve the peer's address to an RDMA port",
    "Check that both addresses are on the RDMA ports' interfaces, and in one subnet.",
  ],
  [
    /Couldn't allocate MR|reg_mr failed/,
    "could not register memory",
    "Check root's locked-memory limit and the node's free memory.",
  ],
];

/** A test with a server and a client. */
export interface Exchange {
  /** Its status is 0 once it listened, since we end it ourselves. */
  readonly server: ToolRun;
  /** Absent when the server never listened. */
  readonly client?: ToolRun;
  /** Gb/s, microseconds or round trips, by tool. Present only when the traffic went through. */
  readonly figure?: number;
  /** A short run went through and this longer one ran out of time, so the figure is only an upper bound. */
  readonly unfinished?: boolean;
  /** The first try failed, so this one ran without most of the others. */
  readonly isSecondTry?: boolean;
}

interface Servers {
  /** For each tool, the port on which its server listens, if it came that far. */
  readonly ports: readonly (string | undefined)[];
  /** Ends them all, and gives what each said. */
  stop(): Promise<ToolRun[]>;
}

interface ClientCall {
  readonly tool: PairTool;
  /** Where its server listens. */
  readonly port: string;
}

interface ExchangeProblem extends Problem {
  /** The two ends never met over TCP, so RDMA itself was not tried. */
  readonly reason?: "no-control-connection";
}

export interface ExchangeCall {
  /** The two may be the same one. */
  readonly client: Session;
  readonly server: Session;
  readonly tool: PairTool;
}

/** Runs them all side by side, in three round trips. */
export async function exchangeMany(calls: readonly ExchangeCall[]): Promise<Exchange[]> {
  const first = await exchangeOnce(calls);
  const again = calls.filter((call) => {
    const result = first.get(call);
    return result?.figure === undefined && PASSING_TROUBLE.test(result?.client?.output ?? "");
  });
  const results = new Map(first);
  for (const [call, result] of await exchangeOnce(again)) results.set(call, { ...result, isSecondTry: true });
  return calls.flatMap((call) => results.get(call) ?? []);
}

export async function exchangeAll(
  client: Session,
  server: Session,
  tools: readonly PairTool[],
): Promise<Map<PairTool, Exchange>> {
  const results = await exchangeMany(tools.map((tool) => ({ client, server, tool })));
  return new Map(tools.flatMap((tool, at) => (results[at] ? [[tool, results[at]] as const] : [])));
}

export async function exchange(client: Session, server: Session, tool: PairTool): Promise<Exchange> {
  const result = (await exchangeAll(client, server, [tool])).get(tool);
  if (!result) throw new Error(`${tool.name} has no result`);
  return result;
}

function bySession(calls: readonly ExchangeCall[], end: "client" | "server"): [Session, ExchangeCall[]][] {
  const groups = new Map<Session, ExchangeCall[]>();
  for (const call of calls) groups.set(call[end], [...(groups.get(call[end]) ?? []), call]);
  return [...groups];
}

async function exchangeOnce(calls: readonly ExchangeCall[]): Promise<Map<ExchangeCall, Exchange>> {
  const started = await Promise.all(
    bySession(calls, "server").map(async ([session, own]) => ({
      own,
      servers: await startServers(
        session,
        own.map(({ tool }) => tool),
      ),
    })),
  );
  const ports = new Map(
    started.flatMap(({ own, servers }) => own.map((call, at) => [call, servers.ports[at]] as const)),
  );
  const clientRuns = new Map<ExchangeCall, ToolRun | undefined>();
  await Promise.all(
    bySession(
      calls.filter((call) => ports.get(call) !== undefined),
      "client",
    ).map(async ([session, own]) => {
      const runs = await runClients(
        session,
        own.map((call) => ({ tool: call.tool, port: ports.get(call) ?? "" })),
      );
      for (const [at, call] of own.entries()) clientRuns.set(call, runs[at]);
    }),
  );
  const results = new Map<ExchangeCall, Exchange>();
  await Promise.all(
    started.map(async ({ own, servers }) => {
      const serverRuns = await servers.stop();
      for (const [at, call] of own.entries()) {
        const [server, client] = [serverRuns[at], clientRuns.get(call)];
        const figure = client?.status === 0 ? call.tool.figure(client.output) : undefined;
        if (server) results.set(call, { server, client, figure });
      }
    }),
  );
  return results;
}

/** Starts each tool's server in one round trip, and returns once they listen. */
async function startServers(session: Session, tools: readonly PairTool[]): Promise<Servers> {
  const tag = randomUUID();
  const names = tools.map(({ name }) => name).join(" and ");
  const call = { command: names, seconds: START_SECONDS * tools.length };
  const start = await attempt(session, startScript(tools, tag), { ...call, label: `starting ${names}` });
  const fields = start.output.split("\0");
  const holder = /^\d+$/.exec(fields[2 * tools.length] ?? "")?.[0];
  const servers = tools.map(({ server }, index) => {
    const [output = "", state = ""] = fields.slice(2 * index);
    const [, port, pid = "", pipe = ""] = (holder && /^listening (\d+) (\d+) (\d+)$/.exec(state)) || [];
    const status = /^\d+$/.test(state) ? toStatus(Number(state)) : start.status;
    const run = { command: sh`${server}`, status, output: output || (holder ? "" : start.output) };
    return { run, port, pid, pipe };
  });
  const listening = servers.filter(({ port }) => port !== undefined);

  async function stop(): Promise<ToolRun[]> {
    if (holder === undefined || listening.length === 0) return servers.map(({ run }) => run);
    const [pids, pipes] = [listening.map(({ pid }) => pid), listening.map(({ pipe }) => pipe)];
    const script = shellScript("src/verify/pairs/stop-servers.sh", { tag, holder, pids, pipes });
    const { status, output } = await attempt(session, script, { ...call, label: `ending ${names}` });
    const rests = output.split("\0");
    return servers.map((server) => {
      const { run, port } = server;
      if (port === undefined) return run;
      const rest = rests[listening.indexOf(server)] ?? "";
      return { command: `${run.command} -p ${port}`, status, output: run.output + rest };
    });
  }
  return { ports: servers.map(({ port }) => port), stop };
}

function startScript(tools: readonly PairTool[], tag: string): string {
  const lifetime = START_SECONDS + Math.max(...tools.map(({ seconds }) => seconds)) + 5;
  return [
    shellScript("src/verify/pairs/start-servers.sh", { tag, lifetime, start_seconds: START_SECONDS }),
    ...tools.map(({ firstPort, server }) => sh`launch ${firstPort} ${server}`),
    ...tools.map(({ listening }, index) => sh`await ${index} ${listening}`),
    "hold",
  ].join("\n");
}

/** Runs the clients side by side in one round trip, so that their time limits do not add up. */
async function runClients(session: Session, calls: readonly ClientCall[]): Promise<ToolRun[]> {
  if (calls.length === 0) return [];
  const names = calls.map(({ tool }) => tool.name).join(" and ");
  const seconds = Math.max(...calls.map(({ tool }) => tool.seconds));
  const whole = await attempt(session, clientScript(calls), { label: `running ${names}`, seconds });
  const fields = whole.output.split("\0");
  return calls.map((call, index) => {
    const command = sh`${wordsOf(call)}`;
    const [output = "", status = ""] = fields.slice(2 * index);
    if (/^\d+$/.test(status)) return { command, status: toStatus(Number(status)), output };
    return { ...whole, command, output: whole.status === "lost" ? whole.output : output };
  });
}

function wordsOf({ tool: { client, host }, port }: ClientCall): Words {
  return [...client, "-p", port, ...(host === undefined ? [] : [host])];
}

function clientScript(calls: readonly ClientCall[]): string {
  return [
    shellScript("src/verify/pairs/run-clients.sh", { unanswered_seconds: UNANSWERED_SECONDS }),
    ...calls.map((call) => sh`client ${call.port} ${call.tool.seconds} stdbuf -oL ${wordsOf(call)}`),
    "collect",
  ].join("\n");
}

/** Why an exchange gave no figure. The advice on lost packets needs the type of the fabric. */
export function exchangeProblem({ server, client }: Exchange, type?: Fabric["type"]): ExchangeProblem {
  const lostPackets = type && `RDMA packets do not get through. ${LOST_PACKETS[type]}`;
  const [tool] = server.command.replace(/^taskset -c \S+ /, "").split(" ");
  if (!client) {
    const end = typeof server.status === "number" ? "ended before it listened" : describeEnd(server);
    return { summary: `the ${tool} server ${end}` };
  }
  const known = TOOL_ERRORS.find(([pattern]) => pattern.test(client.output) || pattern.test(server.output));
  if (known) return { summary: `${tool} ${known[1]}`, fix: known[2] ?? lostPackets };
  // perftest prints its settings as soon as the two ends have met over TCP.
  const hung = client.status === "deadline";
  if (
    tool !== "rping" &&
    (client.output.includes("Couldn't connect to") || (hung && client.output.trim() === ""))
  ) {
    return {
      summary: `${tool} could not open its TCP control connection to port ${server.command.split(" ").at(-1)}`,
      fix: "Let the cluster's addresses through the server's firewall: provision apply --only firewall.",
      reason: "no-control-connection",
    };
  }
  return { summary: `${tool} ${describeEnd(client)}`, fix: hung ? lostPackets : undefined };
}

export function exchangeOutput(link: Link, { server, client }: Exchange): string {
  const sides = [
    [link.server.node, server] as const,
    ...(client ? [[link.client.node, client] as const] : []),
  ];
  return sides
    .map(([node, { command, output }]) => `${node}# ${command}\n${lastLines(output)}`.trim())
    .join("\n");
}

/** Both tools end with their complaint, after a screen of settings. */
function lastLines(output: string): string {
  return output
    .split("\n")
    .filter((line) => /\w/.test(line))
    .slice(-6)
    .join("\n");
}
