import { groupBy } from "../text/groups.js";
import { expandRange, foldNames } from "../text/ranges.js";
import { counted } from "../text/words.js";
import type { Keys, Noted } from "./draft.js";
import type { PortKeys } from "./ports.js";

export interface HcaDraft extends PortKeys {
  readonly fabric: string;
  readonly netdev?: string;
  readonly address?: string;
  readonly name?: string;
}

export interface NodeDraft {
  readonly name: string;
  readonly slots?: number;
  readonly ssh?: Keys;
  readonly driver?: Keys;
  readonly hcas: readonly HcaDraft[];
  readonly note?: string;
}

/** One entry for all nodes that differ only in their names and addresses. The others say how they differ. */
export function foldNodes(nodes: readonly NodeDraft[]): [string, Noted<Keys>][] {
  const groups = groupBy(nodes, (node) => [propertiesOf(node), node.note]);
  const [usual] = groups.filter(([{ hcas }]) => hcas.length > 0).sort((a, b) => b.length - a.length);
  const keyOf = (alike: readonly NodeDraft[]): string => foldNames(alike.map(({ name }) => name));
  return groups.map((alike) => {
    const [{ slots, ssh, driver, hcas, note }] = alike;
    const byName = new Map(alike.map((node) => [node.name, node]));
    const ordered = expandRange(keyOf(alike)).map((name) => byName.get(name));
    const paired = (index: number, key: "address" | "name"): string | undefined =>
      hcas[index]?.[key] && foldInOrder(ordered.map((node) => node?.hcas[index]?.[key] ?? ""));
    const folded = hcas.map((hca, at) => ({
      ...hca,
      address: paired(at, "address"),
      name: paired(at, "name"),
    }));
    const odd =
      usual && usual !== alike ? [`Unlike ${keyOf(usual)}: ${differences(alike[0], usual[0])}`] : [];
    const host = ssh?.host && foldInOrder(ordered.map((node) => String(node?.ssh?.host)));
    const value = {
      slots,
      ssh: ssh && { ...ssh, host },
      driver,
      hcas: folded.length > 0 ? folded : undefined,
    };
    return [keyOf(alike), { value, notes: note === undefined ? odd : [note] }];
  });
}

function propertiesOf({ slots, ssh = {}, driver, hcas }: NodeDraft): string[] {
  const login = Object.entries(ssh).map(([key, value]) => (key === "host" ? key : `${key} ${String(value)}`));
  return [
    login.length > 0 ? `ssh with its own ${login.join(" and ")}` : "the default login",
    slots === undefined ? "the default slots" : counted(slots, "slot"),
    driver ? `driver ${Object.values(driver).join(" ")}` : "another driver",
    ...hcas.flatMap(({ fabric, device, pci, guid, port, netdev, address, name }) => [
      `on ${fabric} through ${[device, pci, guid, port && `port ${port}`, netdev].filter(Boolean).join(" ") || "its only port"}`,
      `${address === undefined ? "no" : "an"} address on ${fabric}`,
      ...(address === undefined
        ? []
        : [`${name === undefined ? "the default" : "another"} name on ${fabric}`]),
    ]),
  ];
}

function differences(node: NodeDraft, usual: NodeDraft): string {
  const common = propertiesOf(usual);
  const absent = usual.hcas.filter(({ fabric }) => !node.hcas.some((hca) => hca.fabric === fabric));
  const all = [
    ...propertiesOf(node).filter((property) => !common.includes(property)),
    ...absent.map(({ fabric }) => `not on ${fabric}`),
  ];
  return [...new Set(all)].join(", ") || "fewer ports";
}

/** A range that expands to these values in this order, as a range that pairs up with the nodes must. */
function foldInOrder(values: readonly string[]): string {
  const folded = foldNames(values);
  if (values.length < 2 || expandRange(folded).join() === values.join()) return folded;
  const lastNumber = (value: string): [string, number] => {
    const [, digits = "", rest = ""] = /(\d+)(\D*)$/.exec(value) ?? [];
    return [`${value.slice(0, value.length - digits.length - rest.length)}\0${rest}`, Number(digits)];
  };
  const runs: string[][] = [];
  for (const value of values) {
    const run = runs.at(-1);
    const [[frame, number], [lastFrame, last]] = [lastNumber(value), lastNumber(run?.at(-1) ?? "")];
    if (run && frame === lastFrame && number > last) run.push(value);
    else runs.push([value]);
  }
  return runs
    .map((run) => (expandRange(foldNames(run)).join() === run.join() ? foldNames(run) : run))
    .join(",");
}
