// Fetches the files that differ, from the failing node and from one that works.

import { createHash } from "node:crypto";
import { rows } from "../../facts/fields.js";
import { asUser, sh } from "../../text/shell.js";
import type { JobHost } from "../../verify/mpi/workspace.js";
import type { Sessions } from "../../verify/nodes/tested-cluster.js";
import { attempt } from "../../verify/run-tool.js";
import type { Difference } from "./compare.js";
import { type Conditions, type FileMode, inHomeOf, modeOf, SETTINGS_FILES, valueOf } from "./conditions.js";
import { likelihood, type Symptom } from "./rank.js";
import type { Comparison } from "./suspect.js";

const MOST_FILES = 24;
const MOST_BYTES = 4 * 2 ** 20;
const SECONDS = 30;

/** They can set a variable for every login. */
const PROFILE = /^\/etc\/(profile|bash\.bashrc|bashrc|csh\.cshrc|profile\.d\/[^/]+)$/;

export interface ComparedHost extends JobHost {
  readonly conditions: Conditions;
}

export function isSettingsFile({ account }: JobHost, path: string): boolean {
  return PROFILE.test(path) || SETTINGS_FILES.some((one) => inHomeOf(account.home, one) === path);
}

export async function withContents(
  host: ComparedHost,
  differences: readonly Difference[],
  others: readonly ComparedHost[],
  symptom: Symptom,
  sessions: Sessions,
): Promise<Omit<Comparison, "others">> {
  const score = ({ kind, name, hasChanged }: Difference): number =>
    likelihood(symptom, kind, name, hasChanged);
  const files = differences
    .filter(({ kind }) => kind === "content")
    .sort((a, b) => score(b) - score(a))
    .slice(0, MOST_FILES);
  const settings = Object.keys(host.conditions.values.content ?? {}).filter((path) =>
    isSettingsFile(host, path),
  );
  const own = await readFiles(host, [...files.map(({ name }) => name), ...settings], sessions);

  const references = new Map<string, { content: string; mode: FileMode }>();
  // Root reads some of these files in a trial, so one node's word is not enough for their content.
  const vouchedFor = files.filter(({ peers, hasChanged }) => peers.length + Number(hasChanged) > 1);
  for (const peer of others) {
    const paths = vouchedFor.filter(({ peers }) => peers[0] === peer.testedNode.name).map(({ name }) => name);
    for (const [path, content] of await readFiles(peer, paths, sessions)) {
      const mode = modeOf(valueOf(peer.conditions, "mode", path));
      if (mode) references.set(path, { content, mode });
    }
  }
  return {
    node: host.testedNode.name,
    home: host.account.home,
    own: host.conditions,
    differences,
    files: own,
    references,
  };
}

/** Read as the job user, who thereby learns nothing new from a trial. Private keys stay on the node. */
async function readFiles(
  { testedNode, account, conditions }: ComparedHost,
  paths: readonly string[],
  sessions: Sessions,
): Promise<Map<string, string>> {
  const present = [...new Set(paths)].filter(
    (path) => modeOf(valueOf(conditions, "mode", path))?.type === "f",
  );
  if (present.length === 0) return new Map();
  const script = sh`for path in ${present}; do
  grep -qs 'PRIVATE KEY---' -- "$path" || { printf '\n%s\t' "$path"; head -c ${MOST_BYTES} -- "$path" | base64 -w 0; }
done 2>/dev/null`;
  const call = { label: "reading the files that differ", seconds: SECONDS };
  const { output } = await attempt(sessions.of(testedNode.name), asUser(account.name, script), call);
  return new Map(
    rows(output).flatMap(([path = "", encoded = ""]) => {
      const bytes = Buffer.from(encoded, "base64");
      const isWhole =
        createHash("sha256").update(bytes).digest("hex") === valueOf(conditions, "content", path);
      return isWhole ? [[path, bytes.toString("latin1")] as const] : [];
    }),
  );
}
