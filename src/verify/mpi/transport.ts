import type { NetworkInterface } from "../../facts/network.js";
import { portName, type Rail } from "../../facts/rails.js";
import { carriesMpi } from "../../model/cluster.js";
import { type Lane, lanesOf } from "../../mpi/launcher.js";
import { stackNamed } from "../../mpi/stacks.js";
import { groupBy } from "../../text/groups.js";
import { figure, listSome, span } from "../../text/words.js";
import { type NodesVerdict, skip } from "../check.js";
import type { Counters } from "../../facts/counters.js";
import type { TestedNode } from "../nodes/tested-cluster.js";
import type { MpiJob } from "./job.js";
import { type Mark, markHost, markValue, readMarks } from "./program.js";

/** Headers only add to the counters. The slack is for IP traffic that is subtracted in full. */
const LEAST_SHARE = 0.9;

const TRANSPORT_FIX =
  "Run provision apply --only mpi,modules, and look for UCX_, FI_, OMPI_ and I_MPI_ variables in the user's profile and in the inventory.";

const PLAIN_VERBS_NOTE =
  "UCX did not use its faster mlx5 transports, which RPM systems have in the package ucx-ib-mlx5";

/** Of the busiest rail's traffic. Setting up connections moves a few packets on a rail that carries no message. */
const IDLE_BELOW = 0.1;

const RAILS_FIX =
  "UCX spreads large messages over rails of like speed, and libfabric uses one. Look for UCX_NET_DEVICES and UCX_MAX_RNDV_RAILS in the user's profile and in the inventory.";

const FILES = {
  // Broadcom's and Intel's drivers count RDMA's bytes under names of their own.
  sent: {
    words: "counters/port_xmit_data",
    bytes: ["tx_bytes", "ip4OutOctets"],
    packets: "hw_counters/sent_pkts",
    netdev: "tx_bytes",
  },
  received: {
    words: "counters/port_rcv_data",
    bytes: ["rx_bytes", "ip4InOctets"],
    packets: "hw_counters/rcvd_pkts",
    netdev: "rx_bytes",
  },
} as const;

/** Old cards have 32-bit counters, which stop here. */
const SATURATED = String(2 ** 32 - 1);
const ROCE_HEADER_BYTES = 80;

/** In bytes. */
export interface Traffic {
  readonly sent: number;
  readonly received: number;
}

/** Judges a job whose messages all arrived. Each node needs two proofs: its RDMA counters, and the library's log. */
export function judgeTransport(stack: string, job: MpiJob, hosts: readonly TestedNode[]): NodesVerdict[] {
  if (hosts.length < 2) {
    const summary = "the job ran on one node, so nothing crossed a fabric";
    const fix = "Verify at least two working nodes that have slots.";
    return [{ status: "skip", nodes: hosts.map(({ name }) => name), summary, fix }];
  }
  const done = readMarks(job.run.output).filter(({ name }) => name === "done");
  const allLanes = lanesOf(stackNamed(stack).launcher, job.run.output);
  const results = hosts.map((testedNode) => {
    const { system } = testedNode.facts;
    const [shortName] = system.hostname.split(".");
    const lanes = allLanes.filter(({ hostname = shortName }) => hostname === shortName);
    const payload = payloadOf(done.filter(({ host }) => host === markHost(system)));
    const ports = trafficByPort(testedNode, job);
    const counted = ports && total(ports);
    const share = counted && Math.min(counted.sent / payload.sent, counted.received / payload.received);
    const enough = share !== undefined && Number.isFinite(share) && share >= LEAST_SHARE;
    const plainVerbs = drivesMlx5ByVerbs(testedNode, lanes);
    return {
      node: testedNode.name,
      lanes,
      payload,
      share,
      enough,
      objection: objectionOf(lanes),
      plainVerbs,
    };
  });

  return groupBy(results, ({ share, enough, objection, plainVerbs }) => [
    share === undefined,
    enough,
    objection,
    plainVerbs,
  ]).map((alike) => {
    const [{ enough, objection, plainVerbs }] = alike;
    const nodes = alike.map(({ node }) => node);
    const shares = alike.flatMap(({ share }) => (share === undefined ? [] : Math.round(share * 100)));
    const mebibytes = figure(Math.min(...alike.map(({ payload }) => payload.sent)) / 2 ** 20);
    const payload = `the payload (${mebibytes} MiB or more a node)`;
    const counters = enough
      ? `the RDMA counters account for ${payload}`
      : shares.length > 0
        ? `the RDMA counters grew by ${span(shares, "%")} of ${payload}, expected at least ${LEAST_SHARE * 100} %`
        : "the RDMA counters cannot be read or have stopped";
    const lanes = alike.flatMap((result) => result.lanes);
    const library = objection ?? `the library used ${namesOf(lanes, "rdma")}`;
    const summary = `${counters}; ${library}`;
    if (enough && objection === undefined)
      return { status: "pass", nodes, summary: plainVerbs ? `${summary}. ${PLAIN_VERBS_NOTE}` : summary };
    if (shares.length === 0 && objection === undefined)
      return { nodes, ...skip(summary, "If they have stopped at 2^32 - 1, reset them with perfquery -R.") };
    return { status: "fail", nodes, summary: `not proven to use RDMA: ${summary}`, fix: TRANSPORT_FIX };
  });
}

function drivesMlx5ByVerbs({ ports }: TestedNode, lanes: readonly Lane[]): boolean {
  const uses = (name: string): boolean => lanes.some((lane) => lane.name === name);
  return ports.some(
    ({ rail }) => rail?.device.pci?.driver === "mlx5_core" && uses(`rc_verbs/${portName(rail)}`),
  );
}

function payloadOf(marks: readonly Mark[]): Traffic {
  return total(
    marks.map((mark) => ({ sent: markValue(mark, "sent"), received: markValue(mark, "received") })),
  );
}

function total(parts: readonly Traffic[]): Traffic {
  const sum = (key: keyof Traffic): number => parts.reduce((bytes, part) => bytes + part[key], 0);
  return { sent: sum("sent"), received: sum("received") };
}

/** What in the library's log speaks against RDMA. */
function objectionOf(lanes: readonly Lane[]): string | undefined {
  if (namesOf(lanes, "tcp")) return `the library used TCP (${namesOf(lanes, "tcp")})`;
  if (namesOf(lanes, "other"))
    return `the library used ${namesOf(lanes, "other")}, which names no RDMA transport`;
  return namesOf(lanes, "rdma") ? undefined : "the library's log names no RDMA transport";
}

function namesOf(lanes: readonly Lane[], wanted: Lane["kind"]): string {
  return listSome([...new Set(lanes.flatMap(({ kind, name }) => (kind === wanted ? name : [])))].sort());
}

/** Judges the nodes that have several rails to the job's other nodes. */
export function judgeRails(job: MpiJob, hosts: readonly TestedNode[]): NodesVerdict[] {
  const memberships = hosts.flatMap(({ ports }) => [...new Set(ports.map(({ fabric }) => fabric.name))]);
  const inCommon = new Set(
    groupBy(memberships, String).flatMap(([name, ...more]) => (more.length > 0 ? name : [])),
  );
  return hosts.flatMap((testedNode) => {
    const rails = (trafficByPort(testedNode, job) ?? [])
      .filter(({ rail }) => carriesMpi(rail) && inCommon.has(rail.fabric.name))
      .map(({ rail, sent, received }) => ({ rail, bytes: sent + received }));
    if (rails.length < 2) return [];
    const nodes = [testedNode.name];
    const most = Math.max(...rails.map(({ bytes }) => bytes));
    const idle = rails
      .filter(({ bytes }) => bytes < IDLE_BELOW * most)
      .map(({ rail }) => `${portName(rail)} on fabric ${rail.fabric.name}`);
    if (idle.length === 0)
      return { status: "pass", nodes, summary: `all ${rails.length} rails carried the job` };
    const summary = `${idle.join(" and ")} stayed idle, with under ${IDLE_BELOW * 100} % of the busiest rail's traffic`;
    return { status: "warn", nodes, summary, fix: RAILS_FIX };
  });
}

/** What each of the node's ports for MPI carried during the job. Undefined unless all of them can tell. */
function trafficByPort(
  { node, ports, facts }: TestedNode,
  { counters }: MpiJob,
): (Traffic & { readonly rail: Rail })[] | undefined {
  const { before, after } = counters[node.name] ?? {};
  if (!before || !after) return undefined;
  // Only our module keeps MPI off a fabric.
  const known = ports
    .filter((port) => carriesMpi(port) || facts.neverApplied)
    .flatMap(({ rail }) => {
      const traffic = rail && rdmaTraffic(rail, facts.network, before, after);
      return traffic ? { rail, ...traffic } : [];
    });
  return known.filter(({ rail }) => carriesMpi(rail)).length === ports.filter(carriesMpi).length
    ? known
    : undefined;
}

/** How much RDMA traffic went through the port between two readings. Undefined when its counters cannot tell. */
export function rdmaTraffic(
  rail: Rail,
  interfaces: readonly NetworkInterface[],
  before: Counters,
  after: Counters,
): Traffic | undefined {
  const { device, port } = rail;
  const growth = (path: string): number | undefined => {
    const [from, to] = [before[path], after[path]];
    if (from === undefined || to === undefined || to === SATURATED || BigInt(to) < BigInt(from))
      return undefined;
    return Number(BigInt(to) - BigInt(from));
  };
  const folder = `/sys/class/infiniband/${device.name}/ports/${port.number}`;

  const [sent, received] = [FILES.sent, FILES.received].map((files) => {
    if (device.parent !== undefined) {
      const packets = growth(`${folder}/${files.packets}`);
      return packets && packets * pathMtu(interfaces.find(({ name }) => name === device.parent)?.mtu ?? 0);
    }
    const bytes = files.bytes.flatMap((name) => growth(`${folder}/hw_counters/${name}`) ?? []);
    if (bytes.length > 0) return bytes[0];
    const words = growth(`${folder}/${files.words}`);
    const overIp = countedInterfaces(rail, interfaces)
      .map(({ name }) => growth(`/sys/class/net/${name}/statistics/${files.netdev}`) ?? 0)
      .reduce((sum, bytes) => sum + bytes, 0);
    return words && Math.max(0, words * 4 - overIp);
  });
  return sent === undefined || received === undefined ? undefined : { sent, received };
}

/** The interfaces whose IP traffic may be in the port's counters too. mlx5 keeps Ethernet traffic out of them. */
function countedInterfaces(
  { device, port }: Rail,
  interfaces: readonly NetworkInterface[],
): NetworkInterface[] {
  if (port.netdev === undefined || (port.linkLayer === "Ethernet" && device.pci?.driver === "mlx5_core"))
    return [];
  return interfaces.filter(({ name, parent }) => name === port.netdev || parent === port.netdev);
}

/** The most payload that one soft-RoCE packet holds. */
function pathMtu(interfaceMtu: number): number {
  return [4096, 2048, 1024, 512].find((mtu) => mtu + ROCE_HEADER_BYTES <= interfaceMtu) ?? 256;
}
