// All that the package exports. Later releases add to it, and never take from it.
export type { Context, Node, Playbook, Port, Resource } from "./types.js";
export { block, file, packages, playbook, refusal, service, sh, task } from "./builders.js";
export { sysctl } from "./builders.js";
