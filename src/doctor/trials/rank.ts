import type { Kind } from "./conditions.js";

/** How often a difference of this kind is the cause. A file comes before the variable that it sets: it is the place to change. */
const WEIGHTS: Readonly<Record<Kind, number>> = {
  content: 6,
  mode: 6,
  cgroup: 5,
  variable: 4,
  limit: 4,
  mount: 4,
  interface: 4,
  identity: 4,
  login: 3,
  machine: 3,
  library: 3,
  filter: 3,
  sysctl: 3,
  route: 2,
  program: 2,
  listener: 1,
  module: 0,
  process: 0,
};

const OF_LOGINS = /ssh|pam|security|login|passwd|shells|hosts\.(deny|allow)|rc\b|profile/i;
const OF_JOBS =
  /uc[xtsp]|mpi|opal|prte|pmix|hydra|verbs|rdma|infiniband|fabric|\b(ib|fi|ld)_|hwloc|ld\.so|limit|memlock|environment|rc\b|profile|tmp|shm|device/i;

const OF_NETWORKS = /^\/proc\/sys\/net\/|^\/etc\/(hosts|nsswitch|resolv|gai)\b/;
const NETWORK_KINDS: readonly Kind[] = ["filter", "route", "interface", "identity"];

/** They name every node, as most errors do, and only ssh reads them. */
const KEY_LIST = /^\S*(known_hosts|authorized_keys)/;

/** A path, a variable, a file's name or a number, unlike the words of any sentence. */
const DISTINCTIVE = /[\w+-]*[_/.\d][\w+/.-]*\w|\b[A-Z]{4,}\b/g;
const MOST_FOR_MENTIONS = 12;

export interface Symptom {
  /** All that the failing programs printed. */
  readonly said: string;
  readonly isLogin: boolean;
  /** What fails involves more than one node. */
  readonly isBetweenNodes?: boolean;
}

function distinctiveWords(text: string): string[] {
  return [...new Set(text.match(DISTINCTIVE))].filter(
    (word) => word.length > 3 && !/^(\/usr|\/etc|\/home|PATH)$/.test(word),
  );
}

/** More than 0 if the error has a distinctive word of the text, or the text one of the error's. */
export function mentions({ said, isLogin }: Symptom, text: string): number {
  if (KEY_LIST.test(text) && !isLogin && !/\bssh\b|host key|publickey/i.test(said)) return 0;
  const words = distinctiveWords(text).flatMap((word) => [
    word,
    ...distinctiveWords(word.replace(/.*\//, "")),
  ]);
  const shared = new Set([
    // An error about libfoo.so.1 is not about libfoo.so.
    ...words.filter((word) =>
      said
        .split(word)
        .slice(1)
        .some((after) => !/^\.?\w/.test(after)),
    ),
    ...(said.match(/\b[A-Z][A-Z\d]*_\w{3,}/g) ?? []).filter((word) => text.includes(word)),
  ]);
  return shared.size === 0 ? 0 : Math.min(MOST_FOR_MENTIONS, 8 + [...shared].join("").length / 4);
}

export function isRelated({ isLogin, isBetweenNodes }: Symptom, kind: Kind, text: string): boolean {
  const isOfNetwork = NETWORK_KINDS.includes(kind) || OF_NETWORKS.test(text);
  return (isLogin ? OF_LOGINS : OF_JOBS).test(text) || (isBetweenNodes === true && isOfNetwork);
}

/** Higher is likelier. `text` is the suspect's name and value. */
export function likelihood(symptom: Symptom, kind: Kind, text: string, hasChanged: boolean): number {
  // "Access denied" points at access.conf.
  const stem = /\/(?:pam_)?([a-z]{5,})(?:\.\w+)?(?: |$)/.exec(text)?.[1];
  const echo = stem !== undefined && symptom.said.toLowerCase().includes(stem) ? 2 : 0;
  return (
    echo +
    WEIGHTS[kind] +
    mentions(symptom, text) +
    (isRelated(symptom, kind, text) ? 5 : 0) +
    (hasChanged ? 3 : 0)
  );
}
