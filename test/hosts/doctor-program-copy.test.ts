import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "ava";
import { $ } from "zx";
import { readProgramCopy } from "../../src/doctor/gather/program-copy.js";
import { shellScript } from "../../src/text/shell.js";

const MPI_PROGRAM = "int MPI_Init(void) { return 0; } int main(void) { return MPI_Init(); }";
const compiled =
  (source, ...flags) =>
  (path) =>
    $({ input: source })`gcc ${flags} -x c -o ${path} -`;

async function forAnotherProcessor(path) {
  await compiled(MPI_PROGRAM)(path);
  const bytes = readFileSync(path);
  const [machineField, s390] = [18, 22];
  bytes.writeUInt16LE(s390, machineField);
  writeFileSync(path, bytes);
}

for (const [what, make, isStatic] of [
  ["a static MPI program", compiled(MPI_PROGRAM, "-static"), true],
  ["a static, position-independent one", compiled(MPI_PROGRAM, "-static-pie"), true],
  ["a dynamic one", compiled(MPI_PROGRAM), false],
  ["a dynamic one for another processor", forAnotherProcessor, false],
  ["a static program without MPI", compiled("int main(void) { return 0; }", "-static"), false],
  ["a script", (path) => writeFileSync(path, "#!/bin/sh\n# Its MPI_Init needs these.\nexec ./app\n"), false],
]) {
  test(`${what} is ${isStatic ? "" : "not "}reported as static`, async (t) => {
    const folder = mkdtempSync(join(tmpdir(), "provision-program-"));
    t.teardown(() => rmSync(folder, { recursive: true }));
    const program = join(folder, "app");
    await make(program);
    chmodSync(program, 0o755);
    const script = shellScript("src/doctor/gather/program-copy.sh", { program, libraries: "" });
    const { stdout } = await $({ input: script })`bash`;
    t.like(readProgramCopy(stdout), { isStatic, isUnreadable: false });
  });
}
