import type { ManagerQueries } from "../../model/evidence-hardware.js";
import type { Fabric } from "../../model/fabric.js";
import { counted, listSome } from "../../text/words.js";
import type { CardPort, FabricVerdict } from "./card-ports.js";
import { readManagerRecords, readSminfo, type Manager } from "./diagnostics-output.js";

const APPLY = "Run provision apply --only opensm.";

/** A manager that answered, with its node if that is one of those under test. */
type Located = Manager & { readonly node?: string };

export function judgeManagers(
  fabric: Fabric,
  ports: readonly CardPort[],
  queries: ManagerQueries,
): FabricVerdict[] {
  const { node, run, known, others } = queries;
  const output = [run, known, ...others]
    .map((one) => `${node}# ${one.command}\n${one.output}`.trim())
    .join("\n");
  const answers = [run, ...others].flatMap((answer) => readSminfo(answer.output));
  // With a management key only the master's own list can be had.
  const managers = (answers.length > 0 ? answers : readManagerRecords(known.output))
    .filter(({ state }) => state !== "not active")
    .map((manager): Located => ({
      ...manager,
      node: ports.find(({ port }) => port.guid === manager.guid)?.member.node.name,
    }));
  const masters = managers.filter(({ state }) => state === "master");
  const [master] = masters;

  if (!master) {
    const active = ports.some(({ port }) => port.state === "ACTIVE");
    const summary = `no master subnet manager answers, expected one${active ? "; active ports work only until a link changes" : ""}`;
    return [{ status: "fail", summary, fix: startFix(fabric), output }];
  }
  if (masters.length > 1) {
    const summary = `${masters.length} subnet managers are master (${listSome(masters.map(nameOf))}), expected one`;
    const fix = "Stop all but one. Managers with different sm_key values do not yield to each other.";
    return [{ status: "fail", summary, fix, output }];
  }
  const faults = againstInventory(fabric, ports, managers, master);
  if (faults.length > 0) return faults.map((fault) => ({ ...fault, output }));
  const standbys = managers
    .filter((manager) => manager !== master)
    .map((one) => `${nameOf(one)} is ${one.state}`);
  return [
    {
      status: "pass",
      summary: `the master is ${nameOf(master)}; ${listSome(standbys) || "there is no standby"}`,
    },
  ];
}

function againstInventory(
  { opensm }: Fabric,
  ports: readonly CardPort[],
  managers: readonly Located[],
  master: Located,
): FabricVerdict[] {
  if (opensm === undefined) return [];
  const listed = opensm === "external" ? [] : opensm.nodes;
  // The GUIDs of a node that is not under test are unknown, so any nameless manager may be its.
  const unseen = listed.filter((name) => !ports.some(({ member }) => member.node.name === name));
  const nameless = managers.filter(({ node }) => node === undefined);
  const strangers = managers.filter(({ node }) =>
    node === undefined ? opensm !== "external" && unseen.length === 0 : !listed.includes(node),
  );
  const silent = listed.filter(
    (name) => !unseen.includes(name) && !managers.some(({ node }) => node === name),
  );
  const expected = opensm === "external" ? "an external one" : listSome(listed);

  const faults: FabricVerdict[] = strangers.map((stranger) => ({
    status: stranger === master ? "fail" : "warn",
    ...(stranger.node !== undefined && { nodes: [stranger.node] }),
    summary: `a manager on ${nameOf(stranger)} is ${stranger.state}, expected only ${expected}`,
    fix: stranger.node === undefined ? "Switch that manager off. It may be in a managed switch." : APPLY,
  }));
  if (silent.length > 0) {
    const summary = `no manager answers on ${listSome(silent)}, expected one on each of ${expected}; the master is ${nameOf(master)}`;
    faults.push({ status: "fail", nodes: silent, summary, fix: APPLY });
  }
  if (unseen.length > 0 && nameless.length !== unseen.length) {
    const summary = `${counted(nameless.length, "manager")} answered from outside the tested ports, expected ${unseen.length} (${listSome(unseen)})`;
    faults.push({ status: "warn", summary, fix: "Verify the whole cluster to see which it is." });
  }
  const [first] = listed;
  const displaced = first !== undefined && master.node !== (unseen.includes(first) ? undefined : first);
  if (faults.length === 0 && displaced) {
    const fix = `A handover takes up to a minute. If this lasts, the priorities are wrong. ${APPLY}`;
    faults.push({ status: "warn", summary: `the master is ${nameOf(master)}, expected ${first}`, fix });
  }
  return faults;
}

function nameOf({ node, guid, lid, priority }: Located): string {
  return `${node ?? `port ${guid}`} (LID ${lid}, priority ${priority})`;
}

function startFix({ opensm }: Fabric): string {
  if (opensm === "external") return "Switch on the subnet manager in the managed switch.";
  return opensm ? APPLY : "Give the fabric an opensm in the inventory, then run provision apply.";
}
