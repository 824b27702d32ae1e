import test from "ava";
import { FILE, mpiCluster } from "./support.js";

const own = { stack: "mpich", version: "4.3" };

const mistakes = [
  [[{ stack: "hpcx" }], /have no package of hpcx.*Give archive, or the prefix/],
  [[{ stack: "mpich", prefix: "/sw" }], /mpich has no version/],
  [[{ ...own, archive: FILE, source: FILE }], /both archive and source/],
  [[{ ...own, archive: { path: "/a" } }], /sha256/],
  [[{ ...own, installer: FILE }], /mpich cannot be installed with installer/],
  [[{ ...own, prefix: "/sw/../etc" }], /must be an absolute path/],
  [[{ ...own, prefix: "/" }], /must be an absolute path/],
  [[{ ...own, archive: FILE, configure: ["--x"] }], /no source to build/],
  [[{ ...own, source: FILE, configure: ["CFLAGS=-O2 -march=native"] }], /ties the build to the CPU/],
  [[{ ...own, source: FILE, configure: ["--prefix=/sw"] }], /cannot set the prefix/],
  [[{ stack: "intel", version: "2021", installer: FILE }], /accept_license: true/],
  [[{ stack: "mpich", dapl: true }], /does not use uDAPL/],
  [[{ stack: "mpich", env: { PLAIN: "a ~b", SITE: "Zürich €" } }], /SITE holds .*ü.*expected ASCII/],
  [
    [
      { ...own, prefix: "/a" },
      { ...own, prefix: "/b" },
    ],
    /duplicate MPI stack mpich 4.3/,
  ],
  [
    [
      { ...own, prefix: "/a" },
      { ...own, version: "5", prefix: "/a/" },
    ],
    /duplicate MPI prefix \/a/,
  ],
];

for (const [index, [mpi, message]] of mistakes.entries()) {
  test(`mistake ${index + 1} is one error: ${message.source}`, (t) => {
    const errors = t.throws(() => mpiCluster(mpi), { message }).message;
    t.is(JSON.parse(errors).length, 1, errors);
  });
}

test("versions of one stack live together, each in its own prefix", (t) => {
  const { mpi } = mpiCluster([{ stack: "mpich" }, { ...own, source: FILE, configure: ["--x"] }]);
  const origin = { method: "source", source: FILE.path, sha256: FILE.sha256, configure: ["--x"] };
  t.deepEqual(mpi, [
    { stack: "mpich", env: {} },
    { ...own, prefix: "/opt/provision/mpich-4.3", origin, env: {} },
  ]);
});
