import { getSystemErrorMap } from "node:util";

/** As in "permission denied", without the call and the path that Node.js adds. */
export function reasonOf(error: unknown): string {
  const { errno = 0, message } = error as NodeJS.ErrnoException;
  return getSystemErrorMap().get(errno)?.[1] ?? message;
}
