import type { Check } from "../../model/checks.js";
import type { MpiJob } from "../../model/evidence-mpi.js";
import { lanesOf, type Lane } from "../../mpi/launcher.js";
import { stackNamed } from "../../mpi/stacks.js";
import { markHost, markValue, readMarks, type Mark } from "../mpi/marks.js";
import { trafficByPort, type Traffic } from "../mpi/traffic.js";
import type { Member } from "../survey.js";
import { groupBy } from "../../text/groups.js";
import { figure, listSome, span } from "../../text/words.js";

type Verdict = Omit<Check, "id">;

/** Headers only add to the counters. The slack is for IP traffic that is subtracted in full. */
const LEAST_SHARE = 0.9;

const FIX =
  "Run provision apply --only mpi,modules, and look for UCX_, FI_, OMPI_ and I_MPI_ variables in the user's profile and in the inventory.";

/** Judges a job whose messages all arrived. Each node needs two witnesses: its RDMA counters, and the library's log. */
export function judgeTransport(stack: string, job: MpiJob, hosts: readonly Member[]): Verdict[] {
  if (hosts.length < 2) {
    const summary = "the job ran on one node, so nothing crossed a fabric";
    const fix = "Verify at least two working nodes that have slots.";
    return [{ status: "skip", nodes: hosts.map(({ node }) => node.name), summary, fix }];
  }
  const done = readMarks(job.run.output).filter(({ name }) => name === "done");
  const allLanes = lanesOf(stackNamed(stack).launcher, job.run.output);
  const results = hosts.map((member) => {
    const { system } = member.facts;
    const [shortName] = system.hostname.split(".");
    const lanes = allLanes.filter(({ hostname = shortName }) => hostname === shortName);
    const payload = payloadOf(done.filter(({ host }) => host === markHost(system)));
    const counted = countedOn(member, job);
    const share = counted && Math.min(counted.sent / payload.sent, counted.received / payload.received);
    const enough = share !== undefined && Number.isFinite(share) && share >= LEAST_SHARE;
    return { node: member.node.name, lanes, payload, share, enough, objection: objectionOf(lanes) };
  });

  return groupBy(results, ({ share, enough, objection }) => [share === undefined, enough, objection]).map(
    (alike) => {
      const [{ enough, objection }] = alike;
      const nodes = alike.map(({ node }) => node);
      const shares = alike.flatMap(({ share }) => (share === undefined ? [] : Math.round(share * 100)));
      const mebibytes = figure(Math.min(...alike.map(({ payload }) => payload.sent)) / 2 ** 20);
      const counters =
        shares.length > 0
          ? `the RDMA counters grew by ${span(shares, "%")} of the payload (${mebibytes} MiB or more a node)`
          : "the RDMA counters cannot be read or have stopped";
      const library =
        objection ??
        `the library used ${namesOf(
          alike.flatMap(({ lanes }) => lanes),
          "rdma",
        )}`;
      const summary = `${counters}; ${library}`;
      if (enough && objection === undefined) return { status: "pass", nodes, summary };
      if (shares.length === 0 && objection === undefined) {
        return {
          status: "skip",
          nodes,
          summary,
          fix: "If they have stopped at 2^32 - 1, reset them with perfquery -R.",
        };
      }
      return { status: "fail", nodes, summary: `not proven to use RDMA: ${summary}`, fix: FIX };
    },
  );
}

function payloadOf(marks: readonly Mark[]): Traffic {
  return total(
    marks.map((mark) => ({ sent: markValue(mark, "sent"), received: markValue(mark, "received") })),
  );
}

function countedOn(member: Member, job: MpiJob): Traffic | undefined {
  const ports = trafficByPort(member, job);
  return ports && total(ports);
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
