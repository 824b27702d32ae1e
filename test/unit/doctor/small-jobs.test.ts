import test from "ava";
import { table } from "../../support/doctor-cases.js";

const cpus = (models) =>
  Object.fromEntries(models.map((cpuModel, index) => [`n${index + 1}`, { machine: { cpuModel } }]));
const TWELVE_AND_FOUR = Array.from({ length: 16 }, (_, index) =>
  index % 4 === 3 ? "Xeon X5650" : ["Xeon E5520", "Xeon E5440", "Xeon X5355"][index % 4],
);
const acrossCpus = (nodes) =>
  new Set(nodes.map((name) => Number(name.slice(1)) % 4 === 0)).size > 1 && "hung";

table(test, [
  [
    "twelve and four, split by the CPU",
    { count: 16, card: true, ...cpus(TWELVE_AND_FOUR), job: acrossCpus, matrix: true },
    "mpi.islands n4,n8,n12,n16",
    /correlation and not proof.*CPU: Xeon E5440, Xeon E5520, Xeon X5355 on .*; Xeon X5650 on n\[4,8,12,16\]/,
  ],
  [
    "any one node works and any two hang",
    { count: 6, job: (nodes) => nodes.length > 1 && "hung", matrix: true },
    "mpi.everywhere n1,n2,n3,n4,n5,n6",
  ],
  [
    "a node that fails even alone",
    { count: 4, job: (nodes) => nodes.includes("n3") && "hung", matrix: true },
    "mpi.node n3",
  ],
  [
    "one bad pair of MPI nodes",
    { job: (nodes) => nodes.includes("n1") && nodes.includes("n2") && "hung", matrix: true },
    "mpi.pair n1,n2",
  ],
  [
    "a job that fails only as a whole is never called healthy",
    { count: 4, job: (nodes) => nodes.length > 2 && "fatal: tree", matrix: true },
    "mpi.failed n1,n2,n3,n4",
    /"suspected".*fatal: tree/,
  ],
]);
