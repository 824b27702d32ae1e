import type { Check } from "../../model/checks.js";
import { groupBy } from "../../text/groups.js";
import { listSome } from "../../text/words.js";
import type { Survey } from "../survey.js";
import { cardPorts, type CardPort } from "./card-ports.js";

interface Subject {
  /** Versions compare only within one of these. */
  name(card: CardPort): string | undefined;
  version(card: CardPort): string | undefined;
  readonly fix: string;
}

const SUBJECTS: readonly Subject[] = [
  {
    name: ({ device }) => device.boardId && `firmware of ${device.boardId}`,
    version: ({ device }) => device.firmware,
    fix: "Name one image for this PSID under firmware in the inventory, then run provision apply.",
  },
  {
    name: ({ device }) => device.pci?.driver && `driver ${device.pci.driver}`,
    version: ({ device, member }) =>
      member.facts.adapterDetails.driverVersions[device.pci?.driver ?? ""] ?? "inbox",
    fix: "Name one driver in the inventory, then run provision apply.",
  },
  {
    name: () => "kernel",
    version: ({ member }) => member.facts.system.kernel,
    fix: "Boot the same kernel on all nodes.",
  },
];

/** Unlike versions often work together, so they only warn. Nothing is said where there is nothing to compare. */
export function judgeVersions(survey: Survey): Check[] {
  const cards = cardPorts(survey);
  const compared = SUBJECTS.flatMap((subject) => {
    const seen = cards.flatMap((card) => {
      const [name, version] = [subject.name(card), subject.version(card)];
      return name && version ? { name, version, node: card.member.node.name } : [];
    });
    return groupBy(seen, ({ name }) => name).map((alike) => {
      const [usual, ...odd] = groupBy(alike, ({ version }) => version).sort((a, b) => b.length - a.length);
      return { name: alike[0].name, fix: subject.fix, usual: usual ?? alike, odd };
    });
  });
  const nodesOf = (seen: readonly { node: string }[]): string[] => [...new Set(seen.map(({ node }) => node))];
  const same = compared.filter(({ usual, odd }) => odd.length === 0 && nodesOf(usual).length > 1);
  const checks = compared.flatMap(({ name, fix, usual, odd }) =>
    odd.map((group): Check => {
      const summary = `${name} is ${group[0].version}, expected ${usual[0].version} as on ${listSome(nodesOf(usual))}`;
      return { id: "node.versions", status: "warn", nodes: nodesOf(group), summary, fix };
    }),
  );
  if (same.length === 0) return checks;
  const summary = `alike: ${listSome(same.map(({ name, usual }) => `${name} ${usual[0].version}`))}`;
  return [
    { id: "node.versions", status: "pass", nodes: nodesOf(same.flatMap(({ usual }) => usual)), summary },
    ...checks,
  ];
}
