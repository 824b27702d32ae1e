import { nodeScriptIn } from "./paths.js";
import type { RuntimeContext, Script } from "./stack.js";

/** Each wrapper, then the ones that do the same where a stack lacks it. */
const WRAPPERS = [
  ["mpicc"],
  ["mpicxx"],
  ["mpic++", "mpicxx"],
  ["mpiCC", "mpicxx"],
  ["mpif77"],
  ["mpif90"],
  ["mpifort", "mpif90"],
] as const;

function command(path: string, ...words: string[]): Script {
  return { path, template: "mpi/command", data: { words } };
}

/** Starts a launcher's daemon with this node's settings, which its ranks inherit. */
export function daemon({ folder, installation }: RuntimeContext, path: string, program: string): Script {
  return command(path, nodeScriptIn(folder), `${installation.programFolder}/${program}`);
}

/** Covers every wrapper's name that would otherwise lead to another stack's, further down PATH. */
export function wrappers({ installation }: RuntimeContext, title: string): Script[] {
  const { programFolder, programs, suffix } = installation;
  return WRAPPERS.flatMap((names) => {
    const [name] = names;
    const program = names.map((one) => one + suffix).find((one) => programs.includes(one));
    if (program === name) return [];
    if (program !== undefined) return [command(`bin/${name}`, `${programFolder}/${program}`)];
    const message = `${name}: ${title} has none in ${programFolder}`;
    return [{ path: `bin/${name}`, template: "mpi/missing", data: { message } }];
  });
}
