import type { Rail } from "../../facts/rails.js";
import type { Check } from "../../model/checks.js";
import type { Fabric } from "../../model/fabric.js";
import { commonest } from "../../text/groups.js";
import type { Member, Survey } from "../survey.js";
import { portRate, type Rate } from "./rates.js";

export type Verdict = Omit<Check, "id" | "nodes">;

/** A verdict on a fabric. Without `nodes` it concerns every node on it. */
export type FabricVerdict = Verdict & { readonly nodes?: readonly string[] };

/** A port of a real card that has a link. It may still be waiting for a subnet manager. */
export interface CardPort extends Rail {
  readonly member: Member;
}

export function cardPorts({ members }: Survey, fabric?: Fabric): CardPort[] {
  return members.flatMap((member) =>
    member.ports.flatMap(({ rail }) =>
      rail &&
      rail.fabric.type !== "soft-roce" &&
      rail.port.state !== "DOWN" &&
      rail.fabric === (fabric ?? rail.fabric)
        ? { ...rail, member }
        : [],
    ),
  );
}

export function checkPorts(
  id: string,
  ports: readonly CardPort[],
  judge: (port: CardPort) => readonly Verdict[],
): Check[] {
  return ports.flatMap((port) =>
    judge(port).map((verdict) => ({ id, nodes: [port.member.node.name], ...verdict })),
  );
}

/** The rate that most of them have, and the faster on a tie. */
export function usualRate(rates: readonly (Rate | undefined)[]): Rate | undefined {
  return commonest(rates.filter((rate) => rate !== undefined).sort((a, b) => b.dataGbps - a.dataGbps));
}

export function usualPortRate(ports: readonly CardPort[]): Rate | undefined {
  return usualRate(ports.map(({ port }) => portRate(port)));
}
