import { rowsOf } from "../facts/fields.js";
import type { Fact } from "../model/fact.js";
import { shellScript } from "../text/shell.js";

export interface SlurmOnNode {
  readonly runsSlurmd: boolean;
  readonly runsJob: boolean;
  /** The folder of Slurm's programs, where it is not in root's PATH. */
  readonly programs?: string;
}

/** Goes by the node's processes, so it needs no answer from Slurm. */
export const slurmOnNode: Fact<SlurmOnNode> = {
  name: "slurmOnNode",
  probe: () => shellScript("src/slurm/on-node.sh"),
  parse(output) {
    const of = rowsOf(output);
    return {
      runsSlurmd: of("slurmd").length > 0,
      runsJob: of("job").length > 0,
      programs: of("programs")[0]?.[0],
    };
  },
};
