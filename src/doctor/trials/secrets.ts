// What of a user's environment and a node's files may be kept or shown.

import { MPI_VARIABLE } from "../gather/shell-view.js";

const SECRET_NAME = /pass(w|\b)|_pwd\b|secret|token|credential|(?<![a-z])(api|m_|sm_|sa_)?key(?![a-z])/i;
const USER_IN_URL = /(?<=:\/\/)[^\s/@]+(?=@)/g;
const LIKE_A_TOKEN = /(?<![\w/.-])(?=[\w+-]*\d)(?=[\w+-]*[a-z])[\w+-]{24}[\w+/=-]*/g;
const MOST_CHARACTERS = 200;

/** It steers MPI or names folders, and holds no secret. */
export function isHarmlessVariable(name: string): boolean {
  return !SECRET_NAME.test(name) && (MPI_VARIABLE.test(name) || /PATH$|^(TMPDIR$|HWLOC_|OMP_)/.test(name));
}

/** A line or a setting without what looks like a secret. */
export function shownLine(line: string): string {
  const at = SECRET_NAME.exec(line)?.index ?? line.length;
  const text = line.slice(0, at) + line.slice(at).replace(/([=\s:]).*/s, "$1(hidden)");
  return text
    .replace(USER_IN_URL, "(hidden)")
    .replace(LIKE_A_TOKEN, "(hidden)")
    .trim()
    .replace(/\s+/g, " ")
    .slice(0, MOST_CHARACTERS);
}
