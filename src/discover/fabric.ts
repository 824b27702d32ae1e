import { modelOf } from "../../playbooks/driver/card-models.js";
import { LINK_RATES } from "../model/fabric.js";
import { prefixLength } from "../text/ipv4.js";
import { portRate } from "../verify/hardware/rates.js";
import { contrast, unanimous, type Keys, type Noted, type Remark } from "./draft.js";
import { managersOf } from "./managers.js";
import type { Network } from "./networks.js";
import type { Candidate } from "./ports.js";

interface FabricDraft extends Noted<Keys> {
  /** Playbooks that would disturb what is there, with the reason. */
  readonly unmanaged: Readonly<Record<string, string>>;
}

const HALF_WIDTH: Readonly<Record<string, string>> = { HDR: "HDR100", NDR: "NDR200" };

/** States only what all ports agree on. What differs goes into a comment, and is left to the tests. */
export function describeFabric(network: Network): FabricDraft {
  const { type, subnet, routed, ports } = network;
  const linked = type === "soft-roce" ? [] : ports.filter(({ cabled }) => cabled);
  const addressed = ports.filter(({ cidr }) => cidr);
  const said = (some: readonly Candidate[], of: (one: Candidate) => string | number | undefined): Remark[] =>
    some.flatMap((one) => (of(one) === undefined ? [] : { node: one.node.name, text: String(of(one)) }));
  const ifOdd = (subject: string, remarks: readonly Remark[]): string[] =>
    unanimous(remarks.map(({ text }) => text)) === undefined ? contrast(subject, remarks) : [];
  const managers = type === "infiniband" ? managersOf(network) : undefined;
  const mtu = unanimous(addressed.map(({ holder }) => holder?.mtu));
  const mode = type === "infiniband" ? unanimous(addressed.map(({ holder }) => holder?.mode)) : undefined;
  const isStatable = type !== "infiniband" || mode === "connected" || (mtu ?? 0) <= 4092;
  const addresses = type === "infiniband" ? "ipoib" : "roce";
  const children = ports.flatMap(({ node, port }) =>
    node.facts.network.filter(({ parent, pkey }) => pkey !== undefined && parent && parent === port.netdev),
  );
  return {
    value: {
      type,
      subnet,
      rate: unanimous(linked.map(rateOf)),
      mtu: isStatable && (mtu ?? 0) >= 576 ? mtu : undefined,
      mode: mode === "connected" || mode === "datagram" ? mode : undefined,
      opensm: managers?.value,
    },
    notes: [
      ...contrast("Card", said(type === "soft-roce" ? [] : ports, cardOf)),
      ...contrast(
        "Link",
        said(linked, ({ port }) => portRate(port)?.text),
      ),
      ...ifOdd(
        "MTU",
        said(addressed, ({ holder }) => holder?.mtu),
      ),
      ...ifOdd(
        "IPoIB mode",
        said(addressed, ({ holder }) => holder?.mode),
      ),
      ...ifOdd(
        "Prefix length",
        said(addressed, ({ cidr = "" }) => prefixLength(cidr)),
      ),
      ...(subnet === undefined
        ? []
        : ifOdd(
            "IP",
            said(ports, ({ cidr }) => (cidr ? "an address" : "no address")),
          )),
      ...(routed ? ["Its addresses are in several subnets: it is routed, or an address is wrong."] : []),
      ...(children.length > 0
        ? [`Left out the partition interfaces ${[...new Set(children.map(({ name }) => name))].join(", ")}.`]
        : []),
      ...(managers?.notes ?? []),
    ],
    unmanaged: {
      ...(managers?.value && { opensm: "apply would replace the subnet managers' own set-up" }),
      ...(children.length > 0 && { ipoib: "the partition interfaces are not listed here" }),
      ...(routed && { [addresses]: "apply would give every address the fabric's prefix length" }),
      ...(ports.some(({ management }) => management === "route") && {
        [addresses]: "the fabric is the management network too",
      }),
    },
  };
}

function cardOf({ device: { pci, firmware, boardId } }: Candidate): string | undefined {
  const [vendor, device = ""] = pci?.id.split(":") ?? [];
  const model = vendor === "15b3" ? modelOf({ address: "", device }) : undefined;
  return [model, boardId, firmware && `firmware ${firmware}`].filter(Boolean).join(", ") || undefined;
}

/** A link that has lost lanes has no name, and must not become the rate that is expected. */
function rateOf({ type, port: { lanes, speed = "SDR", rateGbps } }: Candidate): string | number | undefined {
  if (type !== "infiniband") return rateGbps || undefined;
  const name = lanes === 4 ? speed : lanes === 2 ? HALF_WIDTH[speed] : undefined;
  return LINK_RATES.find((known) => known === name);
}
