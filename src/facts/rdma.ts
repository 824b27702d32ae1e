import type { Fact } from "../model/fact.js";
import type { PciLink, RdmaDevice, RdmaPort } from "../model/rdma.js";
import { shellScript } from "../text/shell.js";
import { namedCards, withRecords } from "./device-names.js";
import { keysMatching, leadingNumber, shown } from "./fields.js";

const CLASS = "/sys/class/infiniband/";

type Files = ReadonlyMap<string, string>;

export const rdma: Fact<readonly RdmaDevice[]> = {
  name: "rdma",
  probe: (scope) => `${namedCards.probe(scope)}\n${shellScript("src/facts/rdma.sh")}`,
  parse(output) {
    const all = below(shown(output), CLASS);
    const devices = keysMatching(all, /^([^/]+)\//).map((name) => {
      const files = below(all, `${name}/`);
      return {
        name,
        parent: files.get("parent"),
        pci: parsePci(below(files, "device/")),
        firmware: files.get("fw_ver"),
        boardId: files.get("board_id"),
        ports: keysMatching(files, /^ports\/(\d+)\//).map((number) => parsePort(Number(number), files)),
      };
    });
    return withRecords(devices, namedCards.parse(output));
  },
};

function below(files: Files, folder: string): Files {
  const inside = [...files].filter(([path]) => path.startsWith(folder));
  return new Map(inside.map(([path, value]) => [path.slice(folder.length), value]));
}

function parsePci(files: Files): PciLink | undefined {
  const address = files.get("PCI_SLOT_NAME");
  if (address === undefined) return undefined;
  const numaNode = Number(files.get("numa_node"));
  return {
    address,
    id: (files.get("PCI_ID") ?? "").toLowerCase(),
    driver: files.get("DRIVER") ?? "",
    virtualFunction: files.has("physfn/vendor"),
    numaNode: numaNode >= 0 ? numaNode : undefined,
    speed: leadingNumber(files.get("current_link_speed")),
    width: leadingNumber(files.get("current_link_width")),
    maxSpeed: leadingNumber(files.get("max_link_speed")),
    maxWidth: leadingNumber(files.get("max_link_width")),
  };
}

function parsePort(number: number, device: Files): RdmaPort {
  const files = below(device, `ports/${number}/`);
  const withoutCode = (file: string): string => (files.get(file) ?? "").replace(/^\d+: /, "");
  const [, lanes, speed] = /\((\d+)X(?: (\w+))?\)/.exec(files.get("rate") ?? "") ?? [];
  const linkLayer = files.get("link_layer") ?? "Unknown";
  const gids = [...below(files, "gids/")].map(([index, gid]) => ({
    index: Number(index),
    gid,
    type: files.get(`gid_attrs/types/${index}`),
    netdev: files.get(`gid_attrs/ndevs/${index}`),
  }));
  // The lower half of an InfiniBand port's first GID is its GUID.
  const guid = linkLayer === "InfiniBand" ? files.get("gids/0")?.replaceAll(":", "").slice(16) : undefined;
  // A bond shows only in the GID table.
  const netdev =
    device.get("parent") ?? gids[0]?.netdev ?? netdevOfPort(number, below(device, "device/net/"));
  // Older kernels give any Ethernet rate above 40 Gb/s as 100, unless the card's driver knows better.
  const megabits = linkLayer === "Ethernet" ? Number(device.get(`device/net/${netdev}/speed`)) : 0;
  const isOwnRate = (device.get("device/DRIVER") ?? "").startsWith("mlx");
  return {
    number,
    state: withoutCode("state"),
    physicalState: withoutCode("phys_state"),
    linkLayer,
    rateGbps: megabits > 0 && !isOwnRate ? megabits / 1000 : leadingNumber(files.get("rate")),
    lanes: leadingNumber(lanes),
    speed,
    lid: Number(files.get("lid")) || 0,
    smLid: Number(files.get("sm_lid")) || 0,
    guid: guid && `0x${guid}`,
    netdev,
    gids,
    pkeys: [...below(files, "pkeys/")].map(([index, pkey]) => ({ index: Number(index), pkey: Number(pkey) })),
  };
}

function netdevOfPort(port: number, interfaces: Files): string | undefined {
  return keysMatching(interfaces, /^([^/]+)\//).find((name) => {
    // Old kernels count IPoIB ports in dev_id and leave dev_port at 0.
    const index = Number(interfaces.get(`${name}/dev_port`)) || Number(interfaces.get(`${name}/dev_id`)) || 0;
    return index === port - 1 && !interfaces.has(`${name}/parent`);
  });
}
