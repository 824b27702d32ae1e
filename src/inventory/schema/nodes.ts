import { BUILT_IN_NAMES } from "../../../playbooks/index.js";
import { driver, firmware } from "./driver-and-firmware.js";
import { groupHcas, hcas } from "./hcas.js";
import { described, either, flag, integer, list, named, section, text, type ValueOf } from "./kinds.js";
import { mpi } from "./mpi.js";
import { ssh } from "./ssh.js";
import { addressRange, hostRange, label, nodeSelection } from "./values.js";

/** A playbook goes by its own name, as in `--only`, and by the snake_case of all other keys. */
export function spellingsOf(playbook: string): string[] {
  return [...new Set([playbook.replaceAll("-", "_"), playbook])];
}

const manage = section(
  "manage",
  "Set a playbook to false when its subject belongs to someone else: it is verified, never changed.",
  Object.fromEntries(
    BUILT_IN_NAMES.flatMap((playbook) =>
      spellingsOf(playbook).map((key) => [key, described(`Whether the ${playbook} playbook runs.`, flag)]),
    ),
  ),
);

/** What may stand at the top level, in a group and in a node. */
export const sharedKeys = {
  ssh,
  driver,
  firmware,
  mpi,
  manage,
  slots: described(
    "MPI ranks on a node; 0 keeps it out of the hostfiles. Default: one for each physical core.",
    integer(0, 65536),
  ),
  vars: described(
    "Values for your own playbooks. They are merged name by name.",
    named(label, either(text(String.raw`[^\x00]*`, "text or a number"), flag)),
  ),
};

const nodeKeys = {
  address: described(
    "Management address: it gets a host entry and passes the firewall. A range pairs up with the nodes.",
    addressRange,
  ),
  ...sharedKeys,
  hcas,
};

const override = section("override", "What differs for some nodes of a range.", nodeKeys);

export const node = section("node", "One node, or a range of nodes.", {
  ...nodeKeys,
  overrides: described("What differs for some nodes of this range.", named(hostRange, override)),
  exclude: described("Nodes of this range to leave out. The others keep their addresses.", list(hostRange)),
});

export const group = section(
  "group",
  "A name for some nodes, and the settings that they share.",
  {
    nodes: described("The members. Groups named here must stand further up.", nodeSelection),
    ...sharedKeys,
    hcas: groupHcas,
  },
  ["nodes"],
);

export type Settings = ValueOf<typeof override>;
export type NodeInput = ValueOf<typeof node>;
