import type { FileResource } from "../../src/model/resource.js";
import { nodeScriptIn } from "../../src/mpi/paths.js";
import { file } from "../../src/resources/file.js";
import type { Module } from "./describe.js";

export function modulefile(folder: string, module: Module): FileResource {
  return file(`${folder}/${module.name}/${module.version}`, { template: "mpi/modulefile", data: module });
}

/** The first stack is the default one, and the first version of each stack is that stack's default. */
export function defaultFiles(folder: string, modules: readonly Module[]): FileResource[] {
  const choose = (name: string, version: string): FileResource =>
    file(`${folder}/${name}/.version`, { template: "mpi/default", data: { version } });
  return [
    ...modules.slice(0, 1).map(({ stack }) => choose("mpi", stack)),
    ...modules
      .filter((module) => module === modules.find(({ name }) => name === module.name))
      .map(({ name, version }) => choose(name, version)),
  ];
}

export function scripts(module: Module): FileResource[] {
  return [
    file(nodeScriptIn(module.folder), { template: "mpi/mpi-env", data: module, mode: 0o755 }),
    ...module.scripts.map(({ path, ...content }) =>
      file(`${module.folder}/${path}`, { ...content, mode: 0o755 }),
    ),
  ];
}
