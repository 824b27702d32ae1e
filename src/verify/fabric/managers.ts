import { portName } from "../../facts/rails.js";
import { fullGuid, placeManagers } from "../../facts/subnet-managers.js";
import type { Fabric } from "../../model/cluster.js";
import { portsIn } from "../../model/rdma.js";
import { groupBy } from "../../text/groups.js";
import { counted, listSome } from "../../text/words.js";
import { pass, warn } from "../check.js";
import type { Sessions, TestedCluster, TestedNode } from "../nodes/tested-cluster.js";
import type { ToolRun } from "../run-tool.js";
import {
  type CardPort,
  cardPorts,
  type FabricQuery,
  type FabricVerdict,
  runDiagnostic,
} from "./card-ports.js";

const APPLY = "Run provision apply --only opensm.";

const MANAGER_STATES = ["not active", "discovering", "standby", "master"] as const;

/** `run` is `sminfo`, which asks the manager that configured the port. */
export interface ManagerQueries extends FabricQuery {
  /** `saquery SMIR`: the managers that the master has met, some of which may have ended since. */
  readonly known: ToolRun;
  /** `sminfo` for each of those and for each port that should have a manager, but the master. */
  readonly others: readonly ToolRun[];
}

/** A node that should run a manager, as its own facts show it. */
type ManagerNode = { readonly name: string } & (
  | { readonly state: "not tested" | "unreachable" | "unplugged" | "stopped" | "running" }
  | { readonly state: "on another port"; readonly bound: string; readonly port: CardPort }
);

interface SubnetManager {
  readonly lid: number;
  readonly guid: string;
  readonly priority: number;
  readonly state: (typeof MANAGER_STATES)[number];
}

export async function askManagers(
  from: CardPort,
  ports: readonly CardPort[],
  sessions: Sessions,
): Promise<ManagerQueries> {
  const first = await runDiagnostic(from, sessions, "sminfo", []);
  const known = (await runDiagnostic(from, sessions, "saquery", ["SMIR"])).run;
  const [master] = readSminfo(first.run.output);
  const others: ToolRun[] = [];
  const { opensm } = from.fabric;
  // The list is lost with the master, and a standby that is about to take over still answers.
  const listed = ports.filter(
    ({ name, port }) =>
      typeof opensm === "object" && opensm.nodes.includes(name) && port.guid !== master?.guid,
  );
  const lids = [...readManagerRecords(known.output), ...listed.map(({ port }) => port)].map(({ lid }) => lid);
  for (const lid of new Set(lids)) {
    if (lid > 0 && lid !== master?.lid)
      others.push((await runDiagnostic(from, sessions, "sminfo", [lid])).run);
  }
  return { ...first, known, others };
}

export function masterGuidOf({ run }: ManagerQueries): string | undefined {
  return readSminfo(run.output).find(({ state }) => state === "master")?.guid;
}

/** A manager that answered, with its node if that is one of those under test. */
type Located = SubnetManager & { readonly node?: string };

export function judgeManagers(
  tested: TestedCluster,
  fabric: Fabric,
  queries: ManagerQueries,
): FabricVerdict[] {
  const ports = cardPorts(tested, fabric);
  const listed = managerNodes(tested, fabric);
  const { node, run, known, others } = queries;
  const output = [run, known, ...others]
    .map((one) => `${node}# ${one.command}\n${one.output}`.trim())
    .join("\n");
  const answers = groupBy(
    [run, ...others].flatMap((answer) => readSminfo(answer.output)),
    ({ guid }) => guid,
  ).map(([first]) => first);
  // With a management key only the master's own list can be had.
  const managers = (answers.length > 0 ? answers : readManagerRecords(known.output))
    .filter(({ state }) => state !== "not active")
    .map((manager): Located => ({
      ...manager,
      node: ports.find(({ port }) => port.guid === manager.guid)?.name,
    }));
  const masters = managers.filter(({ state }) => state === "master");
  const [master] = masters;

  if (!master) {
    const active = ports.some(({ port }) => port.state === "ACTIVE");
    const summary = `no master subnet manager answers, expected one${active ? "; active ports work only until a link changes" : ""}`;
    const noMaster = { status: "fail", fault: "no-master", output } as const;
    return [
      ...listed.flatMap((one) => onAnotherPort(one)),
      { ...noMaster, ...whyNoMaster(summary, fabric, listed) },
    ];
  }
  if (masters.length > 1) {
    const summary = `${masters.length} subnet managers are master (${listSome(masters.map(nameOf))}), expected one`;
    const fix = "Stop all but one. Managers with different sm_key values do not yield to each other.";
    return [{ status: "fail", summary, fix, output }];
  }
  const faults = [
    ...againstInventory(fabric, listed, managers, master),
    ...routingFellBack(fabric, ports, master),
  ];
  if (faults.length > 0) return faults.map((fault) => ({ ...fault, output }));
  const standbys = managers
    .filter((manager) => manager !== master)
    .map((one) => `${nameOf(one)} is ${one.state}`);
  return [pass(`the master is ${nameOf(master)}; ${listSome(standbys) || "there is no standby"}`)];
}

function whyNoMaster(
  summary: string,
  fabric: Fabric,
  listed: readonly ManagerNode[],
): Pick<FabricVerdict, "summary" | "fix" | "dueTo"> {
  const [first] = listed;
  const standbys = listed.filter((one) => !isOut(one));
  if (!first || !isOut(first) || standbys.some(({ state }) => state !== "running"))
    return { summary, fix: startFix(fabric) };
  const next = standbys[0]
    ? `the standby ${standbys[0].name} should take over within a minute`
    : "no standby is left";
  return {
    summary: `${summary}; ${describeOut(first)}, and ${next}`,
    fix: bringBack(first),
    dueTo: first.name,
  };
}

function onAnotherPort(one: ManagerNode, note = ""): FabricVerdict[] {
  if (one.state !== "on another port") return [];
  const { name, bound, port: card } = one;
  const summary = `opensm on ${name} is bound to ${bound}, expected ${portName(card)} (${card.port.guid})${note}`;
  const fix = `${APPLY} By hand, restart opensm on ${name} with --guid ${card.port.guid}.`;
  return [{ status: "fail", nodes: [name], summary, fix, fault: "manager-on-other-port" }];
}

function isOut({ state }: ManagerNode): boolean {
  return state === "unreachable" || state === "unplugged";
}

function describeOut({ name, state }: ManagerNode): string {
  return `${name} ${state === "unreachable" ? "cannot be reached" : "has no link"}`;
}

function bringBack({ name, state }: ManagerNode): string {
  return `${state === "unreachable" ? `Bring ${name} back` : `Restore the link of ${name}`}, and its manager returns by itself.`;
}

function againstInventory(
  { opensm }: Fabric,
  listed: readonly ManagerNode[],
  managers: readonly Located[],
  master: Located,
): FabricVerdict[] {
  if (opensm === undefined) return [];
  const namesOf = (some: readonly ManagerNode[]): string[] => some.map(({ name }) => name);
  const names = namesOf(listed);
  // The GUIDs of a node that was not read are unknown, so any nameless manager may be its.
  const unseen = listed.filter(({ state }) => state === "not tested" || state === "unreachable");
  const nameless = managers.filter(({ node }) => node === undefined);
  const strangers = managers.filter(({ node }) =>
    node === undefined ? opensm !== "external" && unseen.length === 0 : !names.includes(node),
  );
  const absent = listed.filter((one) =>
    unseen.includes(one)
      ? one.state === "unreachable" && nameless.length <= unseen.filter((other) => !isOut(other)).length
      : !managers.some(({ node }) => node === one.name),
  );
  const expected = opensm === "external" ? "an external one" : listSome(names);
  const [first] = listed;
  const leader =
    first && absent.includes(first) && !strangers.includes(master)
      ? `the standby has taken over, so the master is ${nameOf(master)}`
      : `the master is ${nameOf(master)}`;

  const faults: FabricVerdict[] = strangers.map((stranger) => ({
    status: stranger === master ? "fail" : "warn",
    ...(stranger.node !== undefined && { nodes: [stranger.node] }),
    summary: `a manager on ${nameOf(stranger)} is ${stranger.state}, expected only ${expected}`,
    fix: stranger.node === undefined ? "Switch that manager off. It may be in a managed switch." : APPLY,
  }));
  for (const one of absent.filter(isOut)) {
    const summary = `${describeOut(one)} and its manager does not answer; ${leader}`;
    faults.push({ status: "warn", nodes: [one.name], summary, fix: bringBack(one), dueTo: one.name });
  }
  faults.push(...absent.flatMap((one) => onAnotherPort(one, `; ${leader}`)));
  const silent = namesOf(absent.filter(({ state }) => state === "stopped" || state === "running"));
  if (silent.length > 0) {
    const summary = `no manager answers on ${listSome(silent)}, expected one on each of ${expected}; ${leader}`;
    faults.push({ status: "fail", nodes: silent, summary, fix: APPLY });
  }
  const elsewhere = unseen.filter((one) => !absent.includes(one));
  if (unseen.length > 0 && nameless.length !== elsewhere.length) {
    const summary = `${counted(nameless.length, "manager")} answered from outside the tested ports, expected ${elsewhere.length} (${listSome(namesOf(unseen))}); ${leader}`;
    faults.push(warn(summary, `Verify ${listSome(namesOf(unseen))} too, to see which it is.`));
  }
  const displaced = first !== undefined && master.node !== (unseen.includes(first) ? undefined : first.name);
  if (faults.length === 0 && displaced) {
    const fix = `A handover takes up to a minute. If this lasts, the priorities are wrong. ${APPLY}`;
    faults.push(warn(`${leader}, expected ${first.name}`, fix));
  }
  return faults;
}

/** opensm goes on to the next engine, and in the end to minhop, with no sign but a line in its log. */
function routingFellBack({ opensm }: Fabric, ports: readonly CardPort[], master: Located): FabricVerdict[] {
  const engines = typeof opensm === "object" ? opensm.routing?.split(",") : undefined;
  const wanted = engines?.find((engine) => engine !== "no_fallback");
  const card = ports.find(({ port }) => port.guid === master.guid);
  if (wanted === undefined || !card) return [];
  const { subnetManagers, rdma } = card.testedNode.facts;
  const used = placeManagers(subnetManagers.processes, rdma, []).find(
    ({ port }) => port?.guid === master.guid,
  )?.process.routedBy;
  if (used === undefined || used.toLowerCase() === wanted.toLowerCase()) return [];
  const summary = `the master on ${card.name} routed the fabric with ${used}, expected ${wanted}`;
  const fix = `Its log on ${card.name} says why. An engine for trees may need the spine switches as root_guid_file, under opensm.files.`;
  return [{ ...warn(summary, fix), nodes: [card.name] }];
}

function nameOf({ node, guid, lid, priority }: Located): string {
  return `${node ?? `port ${guid}`} (LID ${lid}, priority ${priority})`;
}

function startFix({ opensm }: Fabric): string {
  if (opensm === "external") return "Switch on the subnet manager in the managed switch.";
  return opensm ? APPLY : "Give the fabric an opensm in the inventory, then run provision apply.";
}

/** The master, then the standbys. */
function managerNodes(tested: TestedCluster, fabric: Fabric): ManagerNode[] {
  const ports = cardPorts(tested, fabric);
  return (typeof fabric.opensm === "object" ? fabric.opensm.nodes : []).map((name): ManagerNode => {
    if (tested.unreachable.some(({ node }) => node.name === name)) return { name, state: "unreachable" };
    const testedNode = tested.reachable.find(({ node }) => node.name === name);
    if (!testedNode) return { name, state: "not tested" };
    const own = ports.filter((port) => port.testedNode === testedNode);
    const [port] = own;
    if (!port) return { name, state: "unplugged" };
    const guids = boundGuids(testedNode, fabric);
    if (own.some((card) => guids.includes(card.port.guid))) return { name, state: "running" };
    if (guids.length === 0) return { name, state: "stopped" };
    return { name, state: "on another port", bound: describePort(testedNode, guids[0]), port };
  });
}

/** The ports of the node's managers, except those that serve its other fabrics. */
function boundGuids({ facts, ports }: TestedNode, fabric: Fabric): (string | undefined)[] {
  const chosenByOpensm = facts.rdma
    .flatMap((device) => device.ports)
    .find(({ linkLayer, state }) => linkLayer === "InfiniBand" && state !== "DOWN");
  return facts.subnetManagers.processes.flatMap(({ fabric: meantFor, guid = chosenByOpensm?.guid }) => {
    const served = meantFor ?? ports.find(({ rail }) => rail?.port.guid === guid)?.fabric.name;
    return (served ?? fabric.name) === fabric.name ? [guid] : [];
  });
}

function describePort({ facts }: TestedNode, guid: string | undefined): string {
  const found = portsIn(facts.rdma).find(({ port }) => port.guid === guid);
  return found
    ? `${portName(found)} (${guid}, ${found.port.physicalState})`
    : `${guid}, which is no port of the node`;
}

function readSminfo(output: string): SubnetManager[] {
  return readManagers(output, /sm lid (\d+) sm guid (\w+), activity count \d+ priority (\d+) state (\d)/g);
}

/** `saquery SMIR`. */
function readManagerRecords(output: string): SubnetManager[] {
  return readManagers(output, /\bLID\.+(\d+)\s.*?GUID\.+(\w+)\s.*?Priority\.+(\d+)\s+SMState\.+(\d)/gs);
}

function readManagers(output: string, pattern: RegExp): SubnetManager[] {
  return [...output.matchAll(pattern)].map(([, lid, guid = "", priority, state]) => ({
    lid: Number(lid),
    guid: fullGuid(guid) ?? guid,
    priority: Number(priority),
    state: MANAGER_STATES[Number(state)] ?? "not active",
  }));
}
