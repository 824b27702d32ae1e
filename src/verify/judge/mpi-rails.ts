import { portName } from "../../facts/rails.js";
import type { Check } from "../../model/checks.js";
import type { MpiJob } from "../../model/evidence-mpi.js";
import { trafficByPort } from "../mpi/traffic.js";
import type { Member } from "../survey.js";
import { groupBy } from "../../text/groups.js";

/** Of the busiest rail's traffic. Setting up connections moves a few packets on a rail that carries no message. */
const IDLE_BELOW = 0.1;

const FIX =
  "UCX spreads large messages over rails of like speed, and libfabric uses one. Look for UCX_NET_DEVICES and UCX_MAX_RNDV_RAILS in the user's profile and in the inventory.";

/** Judges the nodes that have several rails to the job's other nodes. */
export function judgeRails(job: MpiJob, hosts: readonly Member[]): Omit<Check, "id">[] {
  const memberships = hosts.flatMap(({ ports }) => [...new Set(ports.map(({ fabric }) => fabric.name))]);
  const inCommon = new Set(
    groupBy(memberships, String).flatMap(([name, ...more]) => (more.length > 0 ? name : [])),
  );
  return hosts.flatMap((member) => {
    const rails = (trafficByPort(member, job) ?? [])
      .filter(({ rail }) => inCommon.has(rail.fabric.name))
      .map(({ rail, sent, received }) => ({ rail, bytes: sent + received }));
    if (rails.length < 2) return [];
    const nodes = [member.node.name];
    const most = Math.max(...rails.map(({ bytes }) => bytes));
    const idle = rails
      .filter(({ bytes }) => bytes < IDLE_BELOW * most)
      .map(({ rail }) => `${portName(rail)} on fabric ${rail.fabric.name}`);
    if (idle.length === 0)
      return { status: "pass", nodes, summary: `all ${rails.length} rails carried the job` };
    const summary = `${idle.join(" and ")} stayed idle, with under ${IDLE_BELOW * 100} % of the busiest rail's traffic`;
    return { status: "warn", nodes, summary, fix: FIX };
  });
}
