import { InvalidArgumentError, Option, type Command } from "commander";
import { SALLOC_OPTION } from "../slurm/settings.js";

export interface OutputFlags {
  readonly json?: boolean;
  readonly sharedDiffs?: boolean;
  readonly verbose?: boolean;
}

export interface NodeFlags extends OutputFlags {
  readonly limit?: string;
  readonly acceptNew?: boolean;
}

/** How to reach and read hosts that have no inventory. */
export interface DiscoveryFlags {
  readonly sshUser?: string;
  readonly sshPort?: number;
  readonly sshKey?: string;
  readonly sshJump?: string;
  readonly sshConfig?: string;
  readonly sshTransport?: string;
  readonly jobUser?: readonly string[];
  readonly mpiPrefix?: readonly string[];
}

export interface HostsFlags extends DiscoveryFlags {
  readonly hosts?: string;
}

export interface ReportFlags {
  readonly html?: string;
  readonly junit?: string;
  readonly save?: string;
}

export interface TestFlags {
  readonly allPairs?: boolean;
  readonly setup?: string;
  readonly ignoreSlurm?: boolean;
  readonly salloc?: readonly string[];
  /** In seconds. */
  readonly soak?: number;
  readonly baseline?: string;
}

export interface PlaybookFlags {
  readonly only?: string;
  readonly image?: string;
  readonly withKeys?: boolean;
}

export interface RolloutFlags extends NodeFlags {
  readonly yes?: boolean;
  readonly batch?: number;
  readonly maxFailures: number;
  readonly rebootTimeout: number;
}

/** For a flag that takes a list with commas. When it is repeated, the lists add up. */
export function commaList(text: string, earlier: string | undefined): string {
  return earlier === undefined ? text : `${earlier},${text}`;
}

/** `workFor` acts on these. */
export function withPlaybooks(command: Command): Command {
  return command
    .option("--only <playbooks>", "run only these playbooks, as in hosts,limits", commaList)
    .option("--image <folder>", "work on the root folder of the image that the nodes boot, and on no node")
    .option("--with-keys", "put a host key and the job users' private keys into that image");
}

export const ACCEPT_NEW_FLAG = [
  "--accept-new",
  "trust and record the key of a host that known_hosts lacks",
] as const;

function sallocOption(text: string, earlier?: readonly string[]): string[] {
  if (new RegExp(`^${SALLOC_OPTION}$`).test(text)) return repeatable(text, earlier);
  throw new InvalidArgumentError("Expected one long option of salloc, as in --salloc=--qos=debug.");
}

/** `testOptions` acts on these. */
export function withTests(command: Command): Command {
  return command
    .option("--all-pairs", "test every pair, also on a fabric of more than 32 nodes")
    .option("--salloc <option>", "one more option for Slurm's salloc; may be repeated", sallocOption)
    .option("--ignore-slurm", "test without an allocation, also on nodes that run other people's jobs");
}

export const SETUP_FLAG = [
  "--setup <command>",
  "test only the MPI that this gives the job user, as in 'module load openmpi'",
] as const;

export const BASELINE_FLAG = [
  "--baseline <file>",
  "compare cables, rates and figures with a file from verify --save",
] as const;

export function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number of ${least} or more.`);
  };
}

export function withOutput(command: Command): Command {
  return command
    .option("--json", "put one JSON document on standard output")
    .option("--verbose", "show every command that runs on a node, and whole diffs");
}

export function withInventory(command: Command): Command {
  return withOutput(command).argument(
    "[inventory]",
    "default: $PROVISION_INVENTORY, else the one last applied from this folder",
  );
}

export function withNodes(command: Command): Command {
  return withInventory(command)
    .option("--limit <nodes>", "only these nodes or groups, as in head,n[01-04]", commaList)
    .option(...ACCEPT_NEW_FLAG);
}

export function repeatable(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

export function discoveryOptions(): Option[] {
  return [
    new Option("--ssh-user <user>", "log in as root or as this user, who may use sudo"),
    new Option("--ssh-port <port>", "the hosts' ssh port").argParser(wholeNumber(1)),
    new Option("--ssh-key <file>", "a private key"),
    new Option("--ssh-jump <hosts>", "jump hosts, as for ssh -J").argParser(commaList),
    new Option("--ssh-config <file>", "read in place of ~/.ssh/config"),
    new Option("--ssh-transport <kind>", "system runs the ssh program").choices(["builtin", "system"]),
    new Option("--job-user <user>", "who runs MPI jobs; may be repeated").argParser(repeatable),
    new Option("--mpi-prefix <folder>", "also look for MPI there; may be repeated").argParser(repeatable),
  ];
}

export function withDiscovery(command: Command): Command {
  for (const option of discoveryOptions()) command.addOption(option.helpGroup("Without an inventory:"));
  return command;
}

/** `withContext` acts on these. */
export function withHosts(command: Command): Command {
  const hosts = new Option("--hosts <hosts>", "discover these hosts first, as in n[01-16]").argParser(
    commaList,
  );
  return withDiscovery(command.addOption(hosts.helpGroup("Without an inventory:")));
}

/** `writeReports` acts on these. */
export function withReports(command: Command): Command {
  return command
    .option("--html <file>", "write the results as one self-contained page")
    .option("--junit <file>", "write the results as JUnit XML");
}

export function withDiffChoice(command: Command): Command {
  return command.option("--no-diff", "list the changes without their diffs");
}

export function withRollout(command: Command): Command {
  return withNodes(command)
    .option("-y, --yes", "agree to disruptive changes without being asked")
    .option(
      "--batch <nodes>",
      "nodes disrupted at a time after the canary (default: a tenth)",
      wholeNumber(1),
    )
    .option("--max-failures <nodes>", "failed nodes that a rolling change may go on past", wholeNumber(0), 0)
    .option("--reboot-timeout <seconds>", "how long a node may take to come back", wholeNumber(1), 900);
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  provision ${line}`).join("\n")}`;
}
