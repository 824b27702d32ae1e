import type { PlaybookName } from "../../../playbooks/index.js";
import { portsOf, type ExaminedNode } from "../input.js";
import { checkRule, nodeRule, portRule, type Fault, type Rule } from "../rule.js";

const MODULES = [
  { name: "ib_uverbs", id: "driver.no-uverbs", breaks: ["device"], lets: "programs use RDMA devices" },
  { name: "rdma_ucm", id: "driver.no-cm", breaks: ["cm"], lets: "programs connect by IP address (RDMA CM)" },
  { name: "ib_umad", id: "driver.no-umad", breaks: [], lets: "opensm and the InfiniBand diagnostics work" },
] as const;

const REMAKE = "Reload the kernel module that makes it, or reboot the node.";

export const driverRules: readonly Rule[] = [
  cardWithoutDevice("driver.unsigned", "signature", "Secure Boot refuses the driver's modules"),
  cardWithoutDevice("driver.wrong-kernel", "kernel", "The vendor's driver does not fit the running kernel"),
  cardWithoutDevice("driver.firmware", "firmware", "The driver rejects the card's firmware"),
  cardWithoutDevice("driver.not-loaded", "not-loaded", "A card is on the PCI bus and has no RDMA device"),
  portRule({
    id: "driver.no-device",
    layer: "driver",
    about: "The node has no RDMA device at all, or no soft-RoCE device for one of its fabrics",
    breaks: ["device"],
    needs: "device",
    find({ node, hca, fabric, rail }) {
      const names = node.facts.rdma.map(({ name }) => name);
      const isTaken = (name: string): boolean => node.ports.some((other) => other.rail?.device.name === name);
      if (rail || (fabric.type === "soft-roce" ? !names.every(isTaken) : names.length > 0)) return undefined;
      const seen = `/sys/class/infiniband ${names.length > 0 ? `has only ${names.join(", ")}` : "is empty"}, expected a device on fabric ${fabric.name}`;
      if (fabric.type !== "soft-roce") {
        const fix =
          "Look for the card with lspci. If it is not there, reseat it or try another slot; if it is, load its driver.";
        return { cause: "the node shows no RDMA card", seen, fix, playbooks: ["driver"] };
      }
      const blocked = blockingLines(node, /rdma_rxe/);
      const command = `rdma link add ${hca.device ?? `rxe${names.length}`} type rxe netdev ${hca.netdev}`;
      return {
        cause: "the soft-RoCE device does not exist, so the node cannot do RDMA",
        seen,
        more: blocked,
        ...loading(blocked, command, ["driver", "roce"]),
      };
    },
  }),
  ...MODULES.map(({ name, id, breaks, lets }) =>
    portRule({
      id,
      layer: "driver",
      about: `The kernel module ${name} is not loaded`,
      breaks,
      needs: "device",
      find({ node, fabric }) {
        const matters = name !== "ib_umad" || fabric.type === "infiniband";
        if (!matters || node.doctorFacts?.verbsAccess.modules.includes(name) !== false) return undefined;
        const blocked = blockingLines(node, new RegExp(name));
        return {
          cause: `the kernel module that lets ${lets} is not loaded`,
          seen: `no ${name} in the kernel, expected it to be loaded`,
          more: blocked,
          severity: breaks.length === 0 ? "warning" : "error",
          ...loading(blocked, `modprobe ${name}`, ["driver"]),
        };
      },
    }),
  ),
  nodeRule({
    id: "driver.next-boot",
    layer: "driver",
    about: "The kernel that boots next lacks the vendor's driver (a warning)",
    breaks: [],
    find({ doctorFacts }) {
      const { running, nextBoot } = doctorFacts?.driverModules ?? {};
      if (!running?.vendor || nextBoot?.vendor !== false) return undefined;
      return {
        severity: "warning",
        cause: "the vendor's driver will be gone after the next reboot",
        seen: `kernel ${nextBoot.kernel} boots next, and only ${running.kernel} has the driver`,
        fix: "Rebuild the driver for the new kernel before you reboot.",
        playbooks: ["driver"],
      };
    },
  }),
  portRule({
    id: "driver.device-file",
    layer: "driver",
    about: "The device's file in /dev/infiniband is missing",
    breaks: ["device"],
    needs: "device",
    find({ node, rail }) {
      const { fileOf, files } = node.doctorFacts?.verbsAccess ?? {};
      const path = fileOf?.[rail?.device.name ?? ""];
      if (path === undefined || files?.[path]?.startsWith("c")) return undefined;
      return {
        cause: "the file through which programs open the RDMA device is missing",
        seen: `no device file ${path}, expected one for ${rail?.device.name}`,
        fix: REMAKE,
      };
    },
  }),
  nodeRule({
    id: "driver.cm-file",
    layer: "driver",
    about: "/dev/infiniband/rdma_cm is missing",
    breaks: ["cm"],
    needs: "cm",
    find({ doctorFacts }) {
      const { modules, files } = doctorFacts?.verbsAccess ?? {};
      if (!modules?.includes("rdma_ucm") || files?.["/dev/infiniband/rdma_cm"]?.startsWith("c"))
        return undefined;
      return {
        cause: "the file through which programs connect by IP address (RDMA CM) is missing",
        seen: `no device file /dev/infiniband/rdma_cm, expected one since rdma_ucm is loaded`,
        fix: REMAKE,
      };
    },
  }),
  portRule({
    id: "driver.no-provider",
    layer: "driver",
    about: "libibverbs does not find a device that the kernel has",
    breaks: ["device"],
    needs: "device",
    find({ node, rail }) {
      const library = node.doctorFacts?.verbsAccess.library;
      if (!rail || !library || library.devices.includes(rail.device.name)) return undefined;

      return {
        cause: "the kernel has the RDMA device, and the verbs library lacks the part that drives it",
        seen: [
          `ibv_devices lists ${library.devices.join(", ") || "nothing"}, expected ${rail.device.name}`,
          ...library.complaints,
        ],
        fix: "Reinstall the providers (ibverbs-providers on Debian and Ubuntu, libibverbs on RHEL), with their files in /etc/libibverbs.d.",
        playbooks: ["driver"],
      };
    },
  }),
  checkRule({
    id: "driver.versions",
    layer: "driver",
    breaks: [],
    check: "node.versions",
    cause: "the node's firmware, driver or kernel differs from its peers'",
  }),
];

function blockingLines({ doctorFacts }: ExaminedNode, module: RegExp): string[] {
  return doctorFacts?.verbsAccess.blocked.filter((line) => module.test(line)) ?? [];
}

/** `modprobe` by name overrides a blacklist, and not an install line. */
function loading(
  blocked: readonly string[],
  command: string,
  playbooks: PlaybookName[],
): Pick<Fault, "fix" | "playbooks"> {
  const [file] = blocked[0]?.split(":") ?? [];
  if (file === undefined) return { fix: `Run ${command}, and have that done at every boot.`, playbooks };
  return { fix: `Remove the line from ${file}, then run ${command}.` };
}

type NoDevice = Omit<Fault, "nodes"> & {
  readonly reason: "signature" | "kernel" | "firmware" | "not-loaded";
};

function whyNoDevice({ name, doctorFacts, facts }: ExaminedNode): NoDevice {
  const log = doctorFacts?.verbsAccess.kernelLog ?? [];
  const { running } = doctorFacts?.driverModules ?? {};
  const evidence = [
    `${name}: the card at ${doctorFacts?.cards.map(({ address }) => address).join(", ")} has no RDMA device, expected one in /sys/class/infiniband`,
    ...log.map((line) => `${name}: the kernel says: ${line}`),
  ];
  if (log.some((line) => /key (was|is) rejected|unsigned module|unavailable key/i.test(line))) {
    const fix =
      "Enrol the driver's signing key with mokutil, use the distribution's driver, or switch Secure Boot off.";
    const cause = "Secure Boot refuses the card's driver, whose signature it does not know";
    return { reason: "signature", cause, evidence, fix };
  }
  if (running?.vendor === false || log.some((line) => /unknown symbol|disagree|version magic/i.test(line))) {
    return {
      reason: "kernel",
      cause: "the card's driver was built for another kernel than the one that runs",
      evidence: [...evidence, `${name}: the kernel is ${facts.system.kernel}`],
      fix: "Rebuild the driver for this kernel (mlnxofedinstall --add-kernel-support), or boot the kernel that it was built for.",
      playbooks: ["driver"],
    };
  }
  // mlx5_core prints the version at every start.
  if (log.some((line) => /firmware(?! version: )|\bfw\b/i.test(line))) {
    const fix =
      "Update the card's firmware: name an image for its PSID under firmware in the inventory, and run provision apply.";
    return { reason: "firmware", cause: "the driver gave up on the card's firmware", evidence, fix };
  }
  const blocked = doctorFacts?.verbsAccess.blocked ?? [];
  return {
    reason: "not-loaded",
    cause: "the node has a card, and no driver has made an RDMA device of it",
    evidence: [...evidence, ...blocked],
    ...loading(blocked, "modprobe mlx5_ib (mlx4_ib for ConnectX-3 and older)", ["driver"]),
  };
}

function cardWithoutDevice(id: string, reason: NoDevice["reason"], about: string): Rule {
  return {
    id,
    layer: "driver",
    about,
    breaks: ["device", "ip"],
    find: (input) =>
      portsOf(input)
        .filter(
          ({ fabric, node }) =>
            fabric.type !== "soft-roce" && node.facts.rdma.length === 0 && node.doctorFacts?.cards[0],
        )
        .map(({ node }) => ({ nodes: [node.name], ...whyNoDevice(node) }))
        .filter((fault) => fault.reason === reason),
  };
}
