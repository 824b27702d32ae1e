// Puts each fault of a file into the applied soft-RoCE lab, and prints the doctor's first finding beside the true cause.
// docs/development.md has the method. Usage: tsx bench/doctor-trial.ts FILE [NUMBER...]
import { readFileSync } from "node:fs";
import type { Finding } from "../src/doctor/finding.js";
import { sh } from "../src/text/shell.js";
import { provision } from "../test/support/cli.js";
import { asShipped, lab, on, onAll, resetToApplied, tryOn } from "../test/support/lab.js";

interface Fault {
  readonly title: string;
  readonly nodes: readonly string[];
  /** Run as root on each of the nodes. */
  readonly script: string;
  /** The user's command, where it is not the usual one. */
  readonly job?: string;
  readonly cause: string;
}

const USUAL_JOB = "module load mpi/openmpi; mpirun --hostfile $MPI_HOSTFILE -n 6 ./ring";
const SNAPSHOT = "with-ring";
const RING = `#include <mpi.h>
#include <stdio.h>
static char out[65536], in[65536];
int main(int argc, char **argv) {
  int rank, size, sum;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int step = 0; step < 8; step++)
    MPI_Sendrecv(out, sizeof out, MPI_CHAR, (rank + 1) % size, 0, in, sizeof in, MPI_CHAR, (rank + size - 1) % size, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%d ranks, sum %d\\n", size, sum);
  return MPI_Finalize();
}
`;

/** A cluster that was accepted once, and whose user has a program. */
async function reset(): Promise<void> {
  if ((await provision(["lab", "reset", SNAPSHOT])).status === 0) return;
  await resetToApplied();
  await onAll(sh`printf %s ${RING} >ring.c; mpicc -o ring ring.c`, "mpi");
  await on("lab1", USUAL_JOB, "mpi");
  if ((await asShipped.verify()).status !== 0) throw new Error("the applied lab does not pass verify");
  await lab("save", SNAPSHOT);
}

async function consult(job: string | undefined): Promise<{ faults: Finding[]; lines: string[] }> {
  const started = Date.now();
  const { json, stderr } = await asShipped.doctor(...(job ? ["--run", job] : []));
  const faults = ((json?.findings ?? []) as Finding[]).filter(({ severity }) => severity === "error");
  const lines = [
    `doctor${job ? " --run" : ""}: ${Math.round((Date.now() - started) / 1000)} s. ${json?.job?.summary ?? ""}`,
    ...(json?.findings ? [] : [stderr.slice(-600)]),
    ...faults.map(({ id, nodes, confidence, cause }) => `[${id} ${nodes.join()} ${confidence}] ${cause}`),
    ...faults
      .slice(0, 1)
      .flatMap(({ evidence, fix }) => [...evidence, `fix: ${fix}`].map((line) => `  ${line}`)),
  ];
  return { faults, lines };
}

const [path = "", ...numbers] = process.argv.slice(2);
for (const [at, { title, nodes, script, job, cause }] of (
  JSON.parse(readFileSync(path, "utf8")) as Fault[]
).entries()) {
  if (numbers.length > 0 && !numbers.includes(String(at + 1))) continue;
  await reset();
  console.log(`\n${at + 1}. ${title} (${nodes.join()})\ntruth: ${cause}`);
  const refused = (await Promise.all(nodes.map((node) => tryOn(node, script)))).find(
    ({ status }) => status !== 0,
  );
  if (refused) {
    console.log(`The fault could not be put in: ${refused.stderr}`);
    continue;
  }
  const first = await consult(job);
  console.log(first.lines.join("\n"));
  // Someone whose job still fails would hand it over. That also shows whether the fault breaks the job at all.
  if (first.faults.length === 0 && !job) console.log((await consult(USUAL_JOB)).lines.join("\n"));
}
