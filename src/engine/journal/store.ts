import { type Mount, networkLocation } from "../../facts/mounts.js";
import type { Fact } from "../../model/fact.js";
import { runChecked, type Session } from "../../model/session.js";

import { sh, shellScript } from "../../text/shell.js";
import { type Journal, journalText, parseJournal, parseRunRecord, type RunRecord } from "./format.js";

const FOLDER = "/var/lib/provision";
const CACHE = "/var/cache/provision";
const SECONDS = 60;
const READING = { label: "reading the journal", seconds: SECONDS };

/** How each change of a record starts. A record may hold whole files, so `history` fetches no more than this. */
const CHANGE_HEAD = String.raw`\{"playbook":"([^"\\]|\\.)*","stage":"[a-z]+","summary":"([^"\\]|\\.)*"`;

export interface ChangeSummary {
  readonly playbook: string;
  readonly summary: string;
}

/** The journal's text at both of its possible places. A file that exists gives at least a space. */
export const journalTexts: Fact<readonly string[]> = {
  name: "journal",
  probe: ({ node }) => sh`local folder
for folder in ${[FOLDER, sharedFolder(node.name)]}; do
  if [ -e "$folder/journal.json" ]; then printf ' %s' "$(<"$folder/journal.json")"; fi
  printf '\f'
done`,
  parse: (output) => output.split("\f"),
};

function sharedFolder(nodeName: string): string {
  return `${FOLDER}/nodes/${nodeName}`;
}

/** One node's journal and run records, on that node. */
export class JournalStore {
  private readonly folder: string;

  constructor(nodeName: string, mounts: readonly Mount[]) {
    this.folder = networkLocation(mounts, FOLDER) === undefined ? FOLDER : sharedFolder(nodeName);
  }

  parse([local = "", shared = ""]: readonly string[]): Journal {
    return parseJournal(
      `${this.folder}/journal.json`,
      (this.folder === FOLDER ? local : shared) || undefined,
    );
  }

  async write(session: Session, journal: Journal, record?: RunRecord): Promise<void> {
    const draft = (path: string, document: Journal | RunRecord): string =>
      sh`draft ${path} ${journalText(document)}`;
    const script = [
      shellScript("src/engine/journal/write.sh", { folder: this.folder }),
      record?.changes.length ? draft(this.recordPath(record.id), record) : "",
      draft(`${this.folder}/journal.json`, journal),
      "commit",
      record?.changes.length === 0 ? sh`rm -f -- ${this.recordPath(record.id)}` : "",
    ].join("\n");
    await runChecked(session, script, { label: "writing the journal", seconds: SECONDS, secret: true });
  }

  async readRecord(session: Session, id: string): Promise<RunRecord> {
    const path = this.recordPath(id);
    const { stdout } = await runChecked(session, sh`[ ! -e ${path} ] || { echo; cat -- ${path}; }`, READING);
    return parseRunRecord(path, stdout.toString() || undefined);
  }

  /** What each of these applies changed. */
  async readSummaries(session: Session, ids: readonly string[]): Promise<ChangeSummary[][]> {
    const script = sh`for record in ${ids.map((id) => this.recordPath(id))}; do
  grep -saoE ${CHANGE_HEAD} -- "$record"
  printf '\0'
done`;
    const records = (await runChecked(session, script, READING)).stdout.toString().split("\0");
    return records.map((heads) =>
      (heads.match(/[^\n]+/g) ?? []).map((head) => JSON.parse(`${head}}`) as ChangeSummary),
    );
  }

  /** Gives the number of bytes that were freed. */
  async prune(session: Session, ids: readonly string[]): Promise<number> {
    const script = shellScript("src/engine/journal/prune.sh", { folder: this.folder, cache: CACHE, ids });
    const { stdout } = await runChecked(session, script, {
      label: "deleting old records",
      seconds: 10 * SECONDS,
    });
    return Number(stdout.toString());
  }

  /** Where an apply keeps what it removes and cannot make again. */
  keptFolder(id: string): string {
    return `${this.folder}/runs/${id}.kept`;
  }

  private recordPath(id: string): string {
    return `${this.folder}/runs/${id}.json`;
  }
}
