import { adapterDetails } from "../../facts/adapter-details.js";
import { rows } from "../../facts/fields.js";
import { network } from "../../facts/network.js";
import { rdma } from "../../facts/rdma.js";
import { subnetManagers } from "../../facts/subnet-managers.js";
import { system } from "../../facts/system.js";
import type { Fact, Facts } from "../../model/fact.js";
import { slurmOnNode } from "../../slurm/on-node.js";
import { sh } from "../../text/shell.js";
import { errorCounters } from "../../facts/counters.js";
import { wrongNames } from "./names.js";

export interface Account {
  readonly name: string;
  readonly uid: number;
  readonly gid: number;
  readonly home: string;
  readonly shell: string;
}

/** The inventory's job users that the node knows. */
export const users: Fact<readonly Account[]> = {
  name: "users",
  probe: ({ cluster }) => (cluster.users.length > 0 ? sh`getent passwd ${cluster.users}` : ""),
  parse: (output) =>
    output.split("\n").flatMap((line) => {
      const [name, , uid, gid, , home, shell] = line.split(":");
      return name && home ? [{ name, uid: Number(uid), gid: Number(gid), home, shell: shell ?? "" }] : [];
    }),
};

/** Each program that verify runs, with the package that holds it. */
export const TEST_TOOLS = {
  ping: "iputils-ping or iputils",
  rping: "rdmacm-utils or librdmacm-utils",
  ib_write_bw: "perftest",
  ib_send_lat: "perftest",
} as const;

export type TestTool = keyof typeof TEST_TOOLS;

/** Those that are installed. */
export const testTools: Fact<readonly string[]> = {
  name: "testTools",
  probe: () => sh`
local tool
for tool in ${Object.keys(TEST_TOOLS)}; do type -P $tool >/dev/null && echo $tool; done`,
  parse: (output) => rows(output).flat(),
};

export const SCRATCH_CANDIDATES = ["/run", "/var/tmp", "/tmp", "/var/lib", "/dev/shm"];

const SHARED_FILE_SYSTEM = /^(nfs|lustre|gpfs|beegfs|ceph|cifs|fuse)/;

/** The candidates, best first, that are the node's own, can be written and let a program run. */
export const scratchFolders: Fact<readonly string[]> = {
  name: "scratchFolders",
  probe: () => sh`
local folder
for folder in ${SCRATCH_CANDIDATES}; do
  [ -w $folder ] && echo $folder && findmnt -rno FSTYPE,OPTIONS -T $folder
done`,
  parse: (output) =>
    // Where mounts are stacked, the last line is the one in force.
    [...output.matchAll(/^(\/\S*)\n(?:[^/\n].*\n)*([^/\s]\S*) (\S+)$/gm)]
      .filter(
        ([, , type = "", options = ""]) =>
          !SHARED_FILE_SYSTEM.test(type) && !options.split(",").includes("noexec"),
      )
      .map(([, folder = ""]) => folder),
};

/** The node shows no sign of an `apply`. */
export const neverApplied: Fact<boolean> = {
  name: "neverApplied",
  probe: () => "[[ -e /etc/provision || -e /var/lib/provision/journal.json ]] || echo yes",
  parse: (output) => output !== "",
};

/** What the evidence holds about each node. */
export const verifyFacts = {
  system,
  rdma,
  network,
  users,
  wrongNames,
  testTools,
  scratchFolders,
  adapterDetails,
  errorCounters,
  subnetManagers,
  neverApplied,
  slurmOnNode,
};

export type VerifyFacts = Facts<typeof verifyFacts>;
