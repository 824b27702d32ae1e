import { randomBytes } from "node:crypto";
import type { Cluster } from "../../model/cluster.js";
import { raw, sh, shellScript } from "../../text/shell.js";
import { type Counters, trafficCounters } from "../../facts/counters.js";
import { type Account, SCRATCH_CANDIDATES } from "../nodes/facts.js";
import { Sessions, type TestedNode } from "../nodes/tested-cluster.js";
import { attempt, type ToolRun } from "../run-tool.js";

const TAG_PREFIX = "provision-job-";
const STEP_SECONDS = 20;

/** A node that takes part in a job, and the job user there. */
export interface JobHost {
  readonly testedNode: TestedNode;
  readonly account: Account;
}

/** The best folder that can hold a program on all the hosts. */
export function commonScratchFolder(hosts: readonly JobHost[]): string | undefined {
  return SCRATCH_CANDIDATES.find((folder) =>
    hosts.every(({ testedNode }) => testedNode.facts.scratchFolders.includes(folder)),
  );
}

/** A job's folder and the tag of its processes, the same on all its hosts. Lists follow the order of the hosts. */
export class Workspace {
  private readonly id = randomBytes(12).toString("hex");
  readonly tag = TAG_PREFIX + this.id;
  /** Belongs to root. */
  readonly folder: string;
  /** Belongs to the job user. */
  readonly userFolder: string;
  /** Runs ssh. A launcher that passes this path on to its helpers tags them. */
  readonly taggedSsh: string;

  constructor(
    parent: string,
    private readonly hosts: readonly JobHost[],
    private readonly sessions: Sessions,
  ) {
    // The folder's name is not the tag: looking into the folder must not make a process ours.
    this.folder = `${parent}/provision-verify-${randomBytes(6).toString("hex")}`;
    this.userFolder = `${this.folder}/job`;
    this.taggedSsh = `${this.folder}/${this.tag}-ssh`;
  }

  on({ testedNode }: JobHost, label: string, script: string, seconds = STEP_SECONDS): Promise<ToolRun> {
    return attempt(this.sessions.of(testedNode.name), script, { label, seconds });
  }

  onAll(label: string, scriptFor: (host: JobHost) => string): Promise<ToolRun[]> {
    return Promise.all(this.hosts.map((host) => this.on(host, label, scriptFor(host))));
  }

  /** A host that was lost has none. */
  readCounters(cluster: Cluster): Promise<(Counters | undefined)[]> {
    const read = async ({ testedNode }: JobHost): Promise<Counters | undefined> =>
      (await this.sessions.read(cluster, testedNode.node, { trafficCounters }))?.trafficCounters;
    return Promise.all(this.hosts.map(read));
  }

  /**
   * Makes the folder and leaves a watchdog, which clears up after `seconds` if the controller has not.
   * The watchdog's `sleep` carries the tag, so clearing up in time dismisses it.
   */
  openScript({ uid, gid }: Account, files: Readonly<Record<string, Buffer>>, seconds: number): string {
    const watchdog = sh`echo detached; exec >/dev/null 2>&1
id=${this.id}
PROVISION_VERIFY=${TAG_PREFIX}$id sleep ${seconds} || exit
${raw(this.clearScript())}`;
    return shellScript("src/verify/mpi/open-workspace.sh", {
      folder: this.folder,
      user_folder: this.userFolder,
      uid,
      gid,
      watchdog,
      names: Object.keys(files),
      contents: Object.values(files).map((content) => content.toString("base64")),
    });
  }

  /**
   * Defines `find_tagged`, which sets `pids` to the processes that have the tag, or one of the other marks, in their environment or arguments.
   * The tag is put together as the script runs, so that the shell that runs it never matches.
   */
  findTagged(marks: readonly string[] = []): string {
    return sh`find_tagged() { id=${this.id} pids=
for file in $(printf '%s\n' ${TAG_PREFIX}$id ${marks} | grep -lsFf - /proc/[0-9]*/{environ,cmdline}); do
  pids+=" \${file//[^0-9]/}"
done; }`;
  }

  /** Ends those processes and removes the folder. It fails if any is left. */
  clearScript(marks: readonly string[] = []): string {
    const clear = shellScript("src/verify/mpi/clear-workspace.sh", { folder: this.folder });
    return `${this.findTagged(marks)}\n${clear}`;
  }
}
