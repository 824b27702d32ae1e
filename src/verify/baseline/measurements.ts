// What a verify found, as numbers: for `--json`, `--save` and `--baseline`.

import { portName } from "../../facts/rails.js";
import { cardPorts } from "../fabric/card-ports.js";
import { portRate } from "../../model/rates.js";
import { type CableEnd, topologyOf } from "../fabric/topology.js";
import type { FabricEvidence } from "../fabric/index.js";
import type { LoadEvidence } from "../load/gather.js";
import type { MpiEvidence } from "../mpi/job.js";
import type { LinkEvidence } from "../pairs/test-link.js";
import { type Stream, totalOf } from "../load/streams.js";
import { mpiSpeeds } from "../mpi/speed.js";
import type { TestedCluster } from "../nodes/tested-cluster.js";
import { portKey } from "../pairs/links.js";
import { bestFigures } from "../pairs/slow-ports.js";

export interface PortRecord {
  readonly node: string;
  readonly fabric: string;
  /** The HCA's host name, which unlike the device's name outlasts a reboot. */
  readonly name: string;
  /** As in "mlx5_0:1". */
  readonly device: string;
  readonly guid?: string;
  readonly kernel: string;
  readonly driver?: string;
  readonly firmware?: string;
  readonly rateGbps?: number;
  readonly pcieSpeed?: number;
  readonly pcieWidth?: number;
  /** The best of its pairs. */
  readonly bandwidthGbps?: number;
  readonly latencyUs?: number;
}

export interface CableRecord {
  readonly ends: readonly CableEnd[];
  /** Of data, in which QDR and FDR10 differ. */
  readonly dataGbps?: number;
}

export interface FabricRecord {
  readonly name: string;
  /** Both are absent where the fabric could not be walked. */
  readonly switches?: readonly { readonly guid: string; readonly description: string }[];
  readonly cables?: readonly CableRecord[];
  /** What `bisectionPorts` sent together. */
  readonly bisectionGbps?: number;
  readonly bisectionPorts?: number;
  readonly manyToOneGbps?: number;
}

export interface Measurements {
  readonly ports: readonly PortRecord[];
  readonly fabrics: readonly FabricRecord[];
  readonly mpi: readonly {
    readonly stack: string;
    readonly from: string;
    readonly to: string;
    readonly bandwidthGbps: number;
    readonly latencyUs: number;
  }[];
}

interface Measured {
  readonly links: readonly LinkEvidence[];
  readonly fabrics: readonly FabricEvidence[];
  readonly load?: LoadEvidence;
  readonly mpi: readonly MpiEvidence[];
}

const rounded = (figure: number | undefined): number | undefined => figure && Number(figure.toPrecision(4));

export function measurementsOf(tested: TestedCluster, { links, fabrics, load, mpi }: Measured): Measurements {
  const between = links.filter(({ client, server }) => client.node !== server.node);
  const [bandwidths, latencies] = [bestFigures(between, "bandwidth"), bestFigures(between, "latency")];
  const ports = tested.reachable.flatMap(({ name: node, ports: own, facts }) =>
    own.flatMap(({ rail }): PortRecord | [] => {
      if (!rail) return [];
      const { device, port, hca } = rail;
      const key = portKey({ node, device: device.name, port: port.number });
      const both = ({ sending, receiving }: typeof bandwidths): number[] =>
        [sending, receiving].flatMap((best) => best.get(key) ?? []);
      return {
        node,
        fabric: hca.fabric,
        name: hca.name,
        device: portName(rail),
        guid: port.guid,
        kernel: facts.system.kernel,
        driver: facts.adapterDetails.driverVersions[device.pci?.driver ?? ""],
        firmware: device.firmware,
        rateGbps: device.parent === undefined && port.state !== "DOWN" ? portRate(port)?.gbps : undefined,
        pcieSpeed: device.pci?.speed,
        pcieWidth: device.pci?.width,
        bandwidthGbps: rounded(both(bandwidths).sort((a, b) => b - a)[0]),
        latencyUs: rounded(both(latencies).sort((a, b) => a - b)[0]),
      };
    }),
  );
  return {
    ports,
    fabrics: tested.cluster.fabrics.map((fabric): FabricRecord => {
      const walk = fabrics.find((seen) => seen.fabric === fabric.name)?.links;
      const topology = walk && topologyOf(walk, cardPorts(tested, fabric));
      const whole = (all: readonly Stream[] = []): Stream[] => {
        const own = all.filter((stream) => stream.fabric === fabric.name);
        return own.some(({ failure }) => failure) ? [] : own;
      };
      const across = whole(load?.across);
      return {
        name: fabric.name,
        switches: topology && [...topology.switches].map(([guid, description]) => ({ guid, description })),
        cables: topology?.cables.map(({ ends, rate }) => ({ ends, dataGbps: rate?.dataGbps })),
        bisectionGbps: rounded(totalOf(across)) || undefined,
        bisectionPorts: across.length || undefined,
        manyToOneGbps: rounded(totalOf(whole(load?.manyToOne))) || undefined,
      };
    }),
    mpi: mpi.flatMap(({ stack, result }) =>
      result?.stage === "run"
        ? mpiSpeeds(result.run.output, tested.reachable).map((speed) => ({ stack, ...speed }))
        : [],
    ),
  };
}
