import type { Entry } from "../inventory/entry.js";
import { described, integer, list, section, text, type ValueOf } from "../inventory/schema/kinds.js";
import { PRINTABLE } from "../inventory/schema/values.js";
import type { SlurmSettings } from "../model/cluster.js";
import { DEFAULT_SLURM, SALLOC_OPTION } from "./settings.js";

const name = text(String.raw`\w[\w.@+-]{0,127}`, "a name of letters, digits, dots, dashes and underscores");
const THIRTY_DAYS = 30 * 24 * 3600;

export const slurm = section(
  "slurm",
  "The cluster runs Slurm: nodes are drained for disruptive changes, and verify runs in an allocation. `{}` is enough.",
  {
    account: described("The account for verify's allocation. Default: the job user's own.", name),
    partition: described("The partition for verify's allocation. Default: those that have the nodes.", name),
    reservation: described("A reservation for verify's allocation.", name),
    options: described(
      "More options for verify's salloc, such as --qos=debug or --gres=gpu:1.",
      list(text(SALLOC_OPTION, "one long option of salloc, such as --qos=debug")),
    ),
    programs: described(
      "The folder of srun and scontrol on the nodes, where they are not in PATH.",
      text(`/(?:(?!:)${PRINTABLE})*`, "an absolute path without a colon"),
    ),
    drain_timeout: described(
      "Seconds that a disruptive change waits for a node's jobs. Default: 86400.",
      integer(1, THIRTY_DAYS),
    ),
    queue_timeout: described(
      "Seconds that verify waits for its allocation. Default: 300.",
      integer(1, 65535),
    ),
  },
);

export function resolveSlurm(section: Entry<ValueOf<typeof slurm>>): SlurmSettings {
  return {
    account: section.get("account").value,
    partition: section.get("partition").value,
    reservation: section.get("reservation").value,
    ...(section.get("options").present && { options: section.get("options").values() }),
    programs: section.get("programs").value,
    drainSeconds: section.get("drain_timeout").value ?? DEFAULT_SLURM.drainSeconds,
    queueSeconds: section.get("queue_timeout").value ?? DEFAULT_SLURM.queueSeconds,
  };
}
