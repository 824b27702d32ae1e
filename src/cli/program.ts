import { Command } from "commander";
import { packageVersion } from "../text/package-path.js";
import {
  ACCEPT_NEW_FLAG,
  SETUP_FLAG,
  withTests,
  BASELINE_FLAG,
  examples,
  withPlaybooks,
  repeatable,
  wholeNumber,
  withDiffChoice,
  withDiscovery,
  withHosts,
  withInventory,
  withNodes,
  withOutput,
  withReports,
  withRollout,
} from "./flags.js";
import { labCommand } from "./lab.js";

/** Loads a command's code only when it runs, which keeps --help quick. */
function lazily<Argument, Flags>(
  load: () => Promise<{ run(argument: Argument, flags: Flags): Promise<void> }>,
) {
  return async (argument: Argument, flags: Flags): Promise<void> => (await load()).run(argument, flags);
}

function throwingOnExit(command: Command): Command {
  command.commands.forEach(throwingOnExit);
  return command.exitOverride();
}

/** For the commands that compare the nodes with their journals, and report changes. */
function withJournalFlags(command: Command): Command {
  return command
    .option("--shared-diffs", "with --json, give each distinct diff once and not for each node")
    .option("--take-over", "also work on nodes that belong to a cluster of another name")
    .option(
      "--drop <id>",
      "give up what an error names, such as a handler that keeps failing; may be repeated",
      repeatable,
    );
}

export function program(): Command {
  const root = new Command("provision")
    .description("Takes InfiniBand and RoCE clusters from bare machines to MPI that provably runs over RDMA.")
    .version(packageVersion())
    .addHelpText(
      "after",
      examples("discover 'n[01-16]' >cluster.yaml", "plan cluster.yaml", "apply cluster.yaml", "help apply") +
        "\n\nExit status: 0 in order, 1 a node or check failed, 2 bad usage or inventory, 3 plan found changes.",
    );

  withDiscovery(withOutput(root.command("discover")))
    .description("print an inventory of what is there, changing nothing")
    .argument("[hosts...]", "names, addresses and ranges")
    .option("--hostfile <file>", "also the hosts of this MPI hostfile or Ansible inventory")
    .option("--slurm [partition]", "also the nodes that Slurm's sinfo lists")
    .option("--name <name>", "the cluster's name (default: cluster)")
    .option(...ACCEPT_NEW_FLAG)
    .addHelpText(
      "after",
      examples(
        "discover 'n[01-16]' >cluster.yaml",
        "discover --hostfile hosts.txt --ssh-user admin --job-user alice",
        "discover --slurm batch --name oak",
      ),
    )
    .action(lazily(() => import("./commands/discover.js")));

  withInventory(root.command("validate"))
    .description("check the inventory without touching a node")
    .addHelpText("after", examples("validate cluster.yaml"))
    .action(lazily(() => import("./commands/validate.js")));

  withDiffChoice(withJournalFlags(withPlaybooks(withNodes(root.command("plan")))))
    .description("show what would change, with diffs and disruptions")

    .option("--export <folder>", "write each node's managed files there, as for an overlay")
    .addHelpText("after", examples("plan cluster.yaml", "plan --limit 'n[01-04]' --only hosts,limits"))
    .action(lazily(() => import("./commands/plan.js")));

  withTests(withJournalFlags(withPlaybooks(withRollout(root.command("apply")))))
    .description("make it so, then run the acceptance tests")

    .option("--no-verify", "leave out the acceptance tests")

    .addHelpText(
      "after",
      examples(
        "apply cluster.yaml",
        "apply --yes --batch 8 --max-failures 2",
        "apply --image /srv/images/compute --limit compute",
      ),
    )
    .action(lazily(() => import("./commands/apply.js")));

  withHosts(withTests(withReports(withNodes(root.command("verify")))))
    .description("run the acceptance tests, with real RDMA and MPI traffic")

    .option(...SETUP_FLAG)
    .option("--soak <seconds>", "also load all ports both ways for this long", wholeNumber(1))
    .option("--save <file>", "write the cabling, rates, versions and figures as a baseline")
    .option(...BASELINE_FLAG)
    .addHelpText(
      "after",
      examples(
        "verify cluster.yaml",
        "verify --limit n01,n02 --json",
        "verify --soak 3600 --save accepted.json",
        "verify --hosts 'n[01-16]' --job-user alice --html report.html",
      ),
    )
    .action(lazily(() => import("./commands/verify.js")));

  withHosts(withTests(withReports(withNodes(root.command("doctor")))))
    .description("name the root cause of what fails, with the evidence and the fix")
    .option("--run <command>", "first watch your own job, run as the job user in its home folder")
    .option("--from <node>", "where --run starts (default: the first node with slots)")
    .option("--timeout <seconds>", "how long --run may take", wholeNumber(1), 30)
    .option(...SETUP_FLAG)

    .option(...BASELINE_FLAG)
    .addHelpText(
      "after",
      examples(
        "doctor cluster.yaml",
        "doctor --hosts 'n[01-16]' --job-user alice",
        "doctor --run 'module load mpi && mpirun --hostfile $MPI_HOSTFILE ./app'",
      ),
    )
    .action(lazily(() => import("./commands/doctor.js")));

  withJournalFlags(withRollout(root.command("rollback")))
    .description("undo the last apply that changed something")
    .option("--dry-run", "show what would be undone, and change nothing")
    .option("--force", "also discard edits made since, and pass over an apply whose record is lost")
    .addHelpText("after", examples("rollback --dry-run", "rollback", "rollback --limit n07 --force"))
    .action(lazily(() => import("./commands/rollback.js")));

  withNodes(root.command("history"))
    .description("list past applies: who, when, which nodes and what")
    .option("--prune", "delete old applies' records and the cached archives that only they need")
    .option("--keep <applies>", "how many applies --prune keeps (default: 5)", wholeNumber(0))
    .addHelpText("after", examples("history", "history --limit n07", "history --prune --keep 2"))
    .action(lazily(() => import("./commands/history.js")));

  return throwingOnExit(root.addCommand(labCommand()));
}
