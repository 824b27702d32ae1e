import { rowsOf } from "../../facts/fields.js";

/** The user's program as one node has it. With no `checksum`, `obstacle` or `isUnreadable`, it is not there. */
export interface ProgramCopy {
  readonly checksum?: string;
  readonly ldd: string;
  /** An MPI program that is linked statically. */
  readonly isStatic?: boolean;
  /** The user may run it, and not read it. */
  readonly isUnreadable?: boolean;
  /** Why the user may not run it. `path` is the program, or a folder on the way to it. */
  readonly obstacle?:
    | { readonly kind: "noexec"; readonly point: string }
    | { readonly kind: "closed"; readonly path: string; readonly mode: string; readonly owner: string };
}

/** Reads what program-copy.sh prints. */
export function readProgramCopy(output: string): ProgramCopy {
  const of = rowsOf(output);
  const [point] = of("noexec").flat();
  if (point !== undefined) return { ldd: "", obstacle: { kind: "noexec", point } };
  const [path, mode = "", owner = ""] = of("closed").flat();
  if (path !== undefined) return { ldd: "", obstacle: { kind: "closed", path, mode, owner } };
  const checksum = /^(\d+) \d+$/m.exec(output)?.[1];
  const isStatic = /^static$/m.test(output);
  return {
    checksum,
    ldd: output,
    isStatic,
    isUnreadable: checksum === undefined && /^present$/m.test(output),
  };
}
