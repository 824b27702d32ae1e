import { findMpiRails } from "../../src/facts/rails.js";
import { rdma } from "../../src/facts/rdma.js";
import { type Cluster, mpiOf } from "../../src/model/cluster.js";
import type { Fact } from "../../src/model/fact.js";
import type { Peer } from "../../src/model/playbook.js";
import type { Hardware } from "../../src/mpi/stack.js";
import { allStacksOf, STACKS } from "../../src/mpi/stacks.js";
import { memoize } from "../../src/text/memoize.js";
import { sh } from "../../src/text/shell.js";

export type ModuleSystem = "modules" | "lmod";

export const moduleSystems: Fact<readonly ModuleSystem[]> = {
  name: "module-systems",
  probe: (scope) =>
    mpiOf(scope).length === 0
      ? ""
      : sh`
[ ! -e /usr/share/lmod/lmod/init/bash ] || echo lmod
[[ ! -e /usr/share/modules/init/bash && ! -e /usr/share/Modules/init/bash ]] || echo modules`,
  parse: (output) => (["modules", "lmod"] as const).filter((name) => output.split("\n").includes(name)),
};

const MELLANOX = "15b3:";

/** Read only for the MPI stacks that tune themselves by the CPU. */
const cpuModel: Fact<string> = {
  name: "cpu-model",
  probe: ({ cluster }) =>
    allStacksOf(cluster).some(({ stack }) => STACKS[stack].tunesByHardware)
      ? sh`local line
while read -r line && [ -n "$line" ]; do
  case \${line%%$'\t'*} in 'model name' | 'CPU part' | cpu) printf '%s\n' "\${line#*: }" ;; esac
done </proc/cpuinfo`
      : "",
  parse: (output) => output.trim(),
};

export const hardwareFacts = { cpuModel, rdma };

export const hardwareOf = memoize((cluster: Cluster) =>
  memoize((peers: readonly Peer<typeof hardwareFacts>[]): Hardware => {
    const workers = peers.filter(({ node }) => node.slots !== 0);
    const known = workers.flatMap(({ node, facts }) => {
      if (!facts) return [];
      const cards = findMpiRails({ cluster, node }, facts.rdma).found.map(
        ({ device }) => device.pci?.id ?? "soft",
      );
      return [{ cpu: facts.cpuModel, cards }];
    });
    const cards = known.flatMap((one) => one.cards);
    const mixed = new Set(known.map(({ cpu }) => cpu)).size > 1 || new Set(cards).size > 1;
    return {
      mixed: mixed || known.length === workers.length ? mixed : undefined,
      allMellanox: cards.length > 0 && cards.every((id) => id.startsWith(MELLANOX)),
    };
  }),
);
