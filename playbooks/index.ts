import type { Playbook } from "../src/model/playbook.js";
import { driver } from "./driver.js";
import { firewall } from "./firewall.js";
import { firmware } from "./firmware.js";
import { healthCheck } from "./health-check.js";
import { hostfiles } from "./hostfiles.js";
import { hosts } from "./hosts.js";
import { ipoib } from "./ipoib.js";
import { limits } from "./limits.js";
import { modules } from "./modules.js";
import { mpi } from "./mpi.js";
import { opensm } from "./opensm.js";
import { roce } from "./roce.js";
import { sshTrust } from "./ssh-trust.js";

/** Each under its own name. Within a stage, they run in this order. */
const BUILT_IN = {
  driver,
  firmware,
  opensm,
  ipoib,
  roce,
  limits,
  hosts,
  "ssh-trust": sshTrust,
  firewall,
  mpi,
  hostfiles,
  modules,
  "health-check": healthCheck,
} satisfies Record<string, Playbook | readonly Playbook[]>;

/** As in `--only`, and under `manage` in the inventory. */
export type PlaybookName = keyof typeof BUILT_IN;

export const BUILT_IN_NAMES = Object.keys(BUILT_IN) as readonly PlaybookName[];

export const PLAYBOOKS: readonly Playbook[] = Object.values(BUILT_IN).flat();
