import { execFileSync } from "node:child_process";
import test from "ava";
import { compare } from "../../../src/doctor/trials/compare.js";
import { readFiles } from "../../../src/doctor/trials/conditions.js";
import { fewestThatMend } from "../../../src/doctor/trials/halve.js";
import { withInvestigation } from "../../../src/doctor/trials/investigation.js";
import { withoutSecrets } from "../../../src/doctor/trials/last-verified.js";
import { editsTowards, everyLine, withEdits } from "../../../src/doctor/trials/lines.js";
import { mentions } from "../../../src/doctor/trials/rank.js";
import { shownLine } from "../../../src/doctor/trials/secrets.js";
import { tryOut } from "../../../src/doctor/trials/try-out.js";
import { suspectsOf } from "../../../src/doctor/trials/suspects.js";

const conditions = (values) => ({ values, folders: ["/etc"] });
const peers = (...all) => new Map(all.map((values, at) => [`n${at + 2}`, conditions(values)]));
const namesOf = (differences) => differences.map(({ kind, name }) => `${kind} ${name}`);
const numbers = (count) => Array.from({ length: count }, (_, at) => at);

test("what differs among healthy nodes too is no difference", (t) => {
  const node = (key, mode = "f 600 alice:alice") => ({
    content: { "/etc/key": key },
    mode: { "/etc/key": mode },
  });
  const found = compare(conditions(node("a", "f 640 alice:alice")), {
    peers: peers(node("b"), node("c")),
    earlier: [],
  });
  t.deepEqual(namesOf(found), ["mode /etc/key"]);
});

test("what a node had when verify passed is no difference, and a change of what it has alone is one", (t) => {
  const values = (own, address) => ({ variable: { OWN: own, ADDRESS: address } });
  const references = {
    peers: peers(values("", "2"), values("", "3")),
    earlier: [conditions(values("yes", "1"))],
  };
  t.like(compare(conditions(values("yes", "9")), references), [
    { name: "ADDRESS", expected: "1", hasChanged: true },
  ]);
  t.deepEqual(compare(conditions(values("yes", "1")), references), []);
});

test("a file is missing only where its folder was listed, and a kind that was not read differs in nothing", (t) => {
  const peer = { content: { "/etc/a": "1", "/opt/b": "1" }, variable: { A: "1" } };
  t.deepEqual(namesOf(compare(conditions({ content: {} }), { peers: peers(peer), earlier: [] })), [
    "content /etc/a",
  ]);
});

test("a listing gives nothing if it was cut off, and nothing that was not asked for", (t) => {
  const places = { paths: ["/home/alice/.bashrc"], folders: [] };
  const forged = "file\t/etc/pam.d/sshd\tf\t644\troot:root\t9\t\n";
  t.deepEqual(readFiles(forged, places).mode, {});
  t.deepEqual(readFiles(`${forged}listed\n`, places).mode, { "/home/alice/.bashrc": "" });
});

test("the record keeps no value that may be a secret, and no checksum of a private file", (t) => {
  const { values } = withoutSecrets(
    conditions({
      variable: { DB: "hunter2", UCX_TLS: "rc", UCX_TOKEN: "x", PATH: "/bin" },
      content: { "/etc/open": "aa", "/etc/closed": "bb" },
      mode: { "/etc/open": "f 644 root:root", "/etc/closed": "f 640 root:root" },
    }),
  );
  t.deepEqual(values.variable, { DB: "?", UCX_TLS: "rc", UCX_TOKEN: "?", PATH: "/bin" });
  t.deepEqual(values.content, { "/etc/open": "aa", "/etc/closed": "?" });
});

test("a line is shown without its secret, and a partition key is none", (t) => {
  t.deepEqual(["export HF_TOKEN=abc def", "m_key 0x1", "UCX_IB_PKEY=0x1"].map(shownLine), [
    "export HF_TOKEN=(hidden)",
    "m_key (hidden)",
    "UCX_IB_PKEY=0x1",
  ]);
});

test("a password in an address and a long token are hidden too", (t) => {
  t.deepEqual(
    ["https_proxy=http://u:pw@proxy:3128", "MYSQL_PWD=x", "GH=ghp_0123456789abcdefghijklmnop"].map(shownLine),
    ["https_proxy=http://(hidden)@proxy:3128", "MYSQL_PWD=(hidden)", "GH=(hidden)"],
  );
});

test("a token is hidden to its end, though it has a slash", (t) => {
  t.is(shownLine("A=0123456789abcdefghijklmnop/qrs+tuv== B=1"), "A=(hidden) B=1");
});

test("a list of ssh keys is not blamed for naming the node that an error names, unless ssh fails", (t) => {
  const line = "/etc/ssh/ssh_known_hosts n2,192.0.2.2 ssh-ed25519";
  t.is(mentions({ said: "rping -a 192.0.2.2 failed" }, line), 0);
  t.not(mentions({ said: "No host key is known for 192.0.2.2" }, line), 0);
  t.not(mentions({ said: "192.0.2.2 closed the connection", isLogin: true }, line), 0);
});

test("a file in a closed folder is private, whatever its own mode", (t) => {
  const values = {
    content: { "/etc/app/a": "aa" },
    mode: { "/etc/app": "d 700 root:root", "/etc/app/a": "f 644 root:root" },
  };
  t.deepEqual(withoutSecrets(conditions(values)).values.content, { "/etc/app/a": "?" });
});

test("a path with .. is not taken from a listing", (t) => {
  const output = "file\t/home/alice/.ssh/../../../etc/passwd\tf\t644\troot:root\t9\t\nlisted\n";
  t.deepEqual(readFiles(output, { paths: [], folders: ["/home/alice/.ssh"] }).mode, {});
});

test("root copies a closed file only if the same one is public elsewhere, and touches none outside the system's folders", (t) => {
  const correction = (path, theirs) => {
    const file = (checksum, bits) => ({
      content: { [path]: checksum },
      mode: { [path]: `f ${bits} root:root` },
    });
    const [own, others] = [
      { values: file("own", 600), folders: [] },
      peers(...theirs.map((one) => file(one, 644))),
    ];
    const differences = compare(own, { peers: others, earlier: [] });
    const comparison = {
      node: "n1",
      home: "/home/alice",
      own,
      others: [...others.values()],
      differences,
      files: new Map(),
      references: new Map(),
    };
    return suspectsOf([comparison], { said: "" })[0].corrections.n1;
  };
  t.like(correction("/etc/a", ["own", "own"]), { kind: "mode", publicChecksum: "own" });
  t.like(correction("/etc/a", ["x", "y"]), { kind: "mode", publicChecksum: undefined });
  t.is(correction("/srv/a", ["own", "own"]), undefined);
});

const unsetting = (name) => ({ tried: name, corrections: { n1: { kind: "variable", name } } });

test("a failure that comes and goes proves nothing", async (t) => {
  for (const outcomes of [
    [true, true],
    [true, false, false],
  ])
    t.is(
      await tryOut(
        [[unsetting("A")]],
        ["n1"],
        async () => outcomes.shift(),
        () => {},
      ),
      undefined,
    );
});

test("where a layer helps by itself, the suspects that need none are still tried", async (t) => {
  const line = { corrections: { n1: { kind: "hide", path: "/home/a/.bashrc", folder: "/home/a" } } };
  const trial = async (on) => on("n1").some(({ folder, name }) => folder || name === "A");
  t.like(await tryOut([[line, unsetting("A")]], ["n1"], trial, () => {}), {
    suspects: [{ tried: "A" }],
    isCutShort: false,
  });
});

const SCRIPT = `if [ -n "$A" ]; then\n  export B=1\nfi\ncase $- in\n  *i*) ;;\n  *) return;;\nesac\n# note\nif true; then C=1; fi\nD=1\n`;

test("a script still parses without any line that may be left out", (t) => {
  const edits = everyLine("/home/alice/.bashrc", SCRIPT);
  t.deepEqual(
    edits.map(({ number }) => number),
    [2, 9, 10],
  );
  for (const edit of edits)
    t.notThrows(() => execFileSync("bash", ["-n"], { input: withEdits(".bashrc", SCRIPT, [edit]) }));
});

test("all edits together give the other file's lines, and a new block is one edit", (t) => {
  const [own, other] = ["a=1\nb=2\nnew=1\nd=4\n", "a=1\nb=3\nd=4\ne=5\nf=6\n"];
  t.deepEqual(withEdits("x.conf", own, editsTowards("x.conf", own, other)).split(/\n+/), other.split("\n"));
  t.like(editsTowards(".bashrc", `if x; then\ny\nfi\n${SCRIPT}`, SCRIPT), { length: 1 });
});

test("the suspect that the error names comes first", (t) => {
  const own = conditions({ variable: { A_ONE: "1", HWLOC_XMLFILE: "/opt/old.xml", UCX_A: "1" } });
  const differences = compare(own, { peers: peers({ variable: {} }), earlier: [] });
  const comparison = { node: "n1", own, differences, files: new Map(), references: new Map() };
  const ranked = suspectsOf([comparison], { said: "cannot read /opt/old.xml", isLogin: false });
  t.deepEqual(
    ranked.map(({ tried }) => tried),
    ["HWLOC_XMLFILE unset", "UCX_A unset", "A_ONE unset"],
  );
});

test("halving finds any one of 64 suspects in at most 14 trials", async (t) => {
  for (const guilty of numbers(64)) {
    let trials = 0;
    t.deepEqual(await fewestThatMend(numbers(64), async (some) => (trials++, some.includes(guilty))), [
      guilty,
    ]);
    t.true(trials <= 14);
  }
});

test("halving finds two that only help together, one whose neighbour does harm, and none where none helps", async (t) => {
  t.deepEqual(await fewestThatMend(numbers(9), async (some) => some.includes(2) && some.includes(7)), [2, 7]);
  t.deepEqual(await fewestThatMend(numbers(9), async (some) => some.includes(1) && !some.includes(5)), [1]);
  t.is(await fewestThatMend(numbers(9), async () => false), undefined);
});

const UNSURE = {
  id: "mpi.node",
  severity: "error",
  confidence: "suspected",
  layer: "library",
  nodes: ["n1"],
  cause: "MPI fails",
  evidence: [],
  fix: "Look.",
};
const suspect = (cause) => ({
  likelihood: 5,
  nodes: ["n1"],
  cause,
  expected: "",
  tried: "it put right",
  fix: `Mend ${cause}.`,
});
const after = (more, finding = UNSURE) =>
  withInvestigation([finding], {
    test: "alone",
    nodes: ["n1"],
    working: ["n2"],
    examined: ["n1", "n2"],
    node: "n1",
    suspects: [],
    ...more,
  })[0];

test("only a trial that made the job run proves a cause", (t) => {
  t.like(after({ proof: [suspect("a")] }), { id: "mpi.node", confidence: "proven", fix: "Mend a." });
  t.like(after({ proof: [suspect("a")], isPartial: true }), { confidence: "suspected" });
  t.like(after({ proof: [..."abcd"].map(suspect) }), { confidence: "suspected", fix: "Look." });
  t.like(after({ suspects: [suspect("a")] }), {
    confidence: "suspected",
    cause: "MPI fails; the likeliest cause is that a",
  });
});

test("a finding that a rule has observed stays as it is", (t) => {
  const observed = { ...UNSURE, confidence: "observed" };
  t.deepEqual(after({ proof: [suspect("a")] }, observed), observed);
});

test("an unproven suspect is named if the error mentions it or few are as likely, with its node if that is another", (t) => {
  const crowd = [..."bcd"].map(suspect);
  const causeWith = (first, more) =>
    after({ suspects: [{ ...suspect("a"), ...first }, ...crowd], ...more }).cause;
  t.is(causeWith({}), "MPI fails");
  t.is(causeWith({ isMentioned: true }), "MPI fails; the likeliest cause is that a");
  t.is(causeWith({ likelihood: 8, nodes: ["n2"] }), "MPI fails; the likeliest cause is that on n2 a");
  t.is(causeWith({ likelihood: 8 }, { isOnlyCompared: true }), "MPI fails");
});

test("a comparison adds to an observed finding only what bears on it, and leaves its cause alone", (t) => {
  const observed = { ...UNSURE, confidence: "observed", evidence: ["n1: seen"] };
  const suspects = [
    { ...suspect("elsewhere"), nodes: ["n2"], isRelated: true },
    suspect("harmless"),
    { ...suspect("line 2 of /etc/new"), isRelated: true },
  ];
  t.deepEqual(after({ isOnlyCompared: true, suspects }, observed), {
    ...observed,
    evidence: ["n1: seen", "n1: also, line 2 of /etc/new"],
  });
});

test("a host name is compared with the node's own past, and with no other node", (t) => {
  const named = (name) => ({ identity: { "the host name": name } });
  const references = { peers: peers(named("n2")), earlier: [conditions(named("n1"))] };
  t.deepEqual(compare(conditions(named("localhost")), references), []);
  t.like(compare(conditions(named("localhost")), { ...references, hasOwnRecord: true }), [
    { expected: "n1" },
  ]);
});

test("an error about one name of a library does not mention a shorter one", (t) => {
  const said = "libopen-rte.so.40: cannot open shared object file";
  t.is(mentions({ said }, "/usr/lib/libopen-rte.so"), 0);
  t.true(mentions({ said }, "/usr/lib/libopen-rte.so.40") > 0);
});

test("a folder that the error misses is wanted on the other nodes, and is not blamed where it is", (t) => {
  const own = conditions({ content: { "/data/run": "folder" } });
  const differences = compare(own, { peers: peers({ content: { "/data/run": "" } }), earlier: [] });
  const comparison = { node: "n1", own, differences, files: new Map(), references: new Map() };
  const said = "it could not\nchange to the working directory /data/run";
  t.like(suspectsOf([comparison], { said, isLogin: false }), [
    { nodes: ["n2"], cause: "/data/run is missing" },
  ]);
});
