import { groupBy } from "../../text/groups.js";
import { hasFailed } from "../jobs.js";
import { unexplainedJobs } from "../unexplained.js";
import type { Rule } from "../rule.js";

const HYDRA_STACKS = /mpich|mvapich|intel/;

export const nameRules: readonly Rule[] = [
  {
    id: "names.wrong",
    layer: "address",
    about: "A node's name does not resolve, or resolves to the wrong address",
    breaks: ["names"],
    find: ({ nodes, checks }) =>
      nodes
        .filter(({ name }) =>
          checks.some((one) => one.id === "ip.names" && one.status === "fail" && one.nodes.includes(name)),
        )
        .map(({ name: node, facts: { wrongNames } }) => {
          const astray = wrongNames.some(({ seen }) => seen !== undefined);
          return {
            nodes: [node],
            cause: astray
              ? "a host name leads to the wrong address here"
              : "the node cannot look up the host names of the cluster",
            evidence: wrongNames.map(
              ({ name, seen, expected }) =>
                `${node}: ${name} resolves to ${seen ?? "nothing"}, expected ${expected}`,
            ),
            fix: "Leave one right line for the name in /etc/hosts, or correct it in DNS. Check that nsswitch.conf has files among its hosts.",
            playbooks: ["hosts"],
          };
        }),
  },
];

/** Launchers that hand out their own host name depend on these. Others do not, so a job must have failed. */
export const hostnameRules: readonly Rule[] = [
  {
    id: "names.same-hostname",
    layer: "address",
    about: "Two nodes have the same host name",
    breaks: ["mpi"],
    find: ({ nodes, jobs }) =>
      groupBy(nodes, ({ facts }) => facts.system.hostname.split(".")[0])
        .filter((twins) => twins.length > 1)
        .map((twins) => {
          const { hostname } = twins[0].facts.system;
          const impostors = twins.filter(({ name }) => name !== hostname.split(".")[0]);
          return {
            nodes: impostors.map(({ name }) => name),
            severity: jobs.some(hasFailed) ? "error" : "warning",
            cause: "the node has the same host name as another, so MPI may take them for one machine",
            evidence: [
              `${twins.map(({ name }) => name).join(" and ")} are called ${hostname}, expected a name each`,
            ],
            fix: "Give the node its own name with hostnamectl set-hostname.",
          };
        }),
  },
  ...(["names.loopback", "names.launcher"] as const).map((id): Rule => ({
    id,
    layer: "address",
    about:
      id === "names.loopback"
        ? "The launching node's own name resolves to 127.x, which Hydra hands to its peers"
        : "Other nodes cannot resolve the host name by which Hydra asks them to call back",
    breaks: ["mpi"],
    find: (chart) =>
      unexplainedJobs(chart).flatMap(({ stack = "", nodes: [first = "", ...others], outcome, whose }) => {
        const launcher = chart.named(first);
        const hostname = launcher?.facts.system.hostname ?? "";
        // Our module gives Hydra an address to hand out.
        const isPinned = whose === "test" && chart.managed;
        if (!HYDRA_STACKS.test(stack) || isPinned || !/failed|hung/.test(outcome)) return [];
        const held = launcher?.facts.network.flatMap(({ addresses }) =>
          addresses.map((one) => one.split("/")[0]),
        );
        return (id === "names.loopback" ? [first] : others).flatMap((name) => {
          const table = chart.named(name)?.hostnames;
          const seen = table?.[hostname];
          const isLoopback = seen?.startsWith("127.") ?? false;
          if (!table || (name === first ? !isLoopback : held?.includes(seen) && !isLoopback)) return [];
          return {
            nodes: [first],
            cause: `the launcher tells the other nodes to call back to its host name, which ${name === first ? "leads to its loopback address" : "does not lead them to it"}`,
            evidence: [
              `${name}: ${hostname} resolves to ${seen ?? "nothing"}, expected an address at which the others reach ${first}`,
            ],
            fix: "Map that name to the node's real address in /etc/hosts on every node, or pass -localhost ADDRESS to mpirun.",
          };
        });
      }),
  })),
];
