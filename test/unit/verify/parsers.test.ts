import test from "ava";
import { formatCheck } from "../../../src/report/results.js";
import { scratchFolders } from "../../../src/verify/nodes/facts.js";
import { wrongNames } from "../../../src/verify/nodes/names.js";
import { readBandwidth, readLatency } from "../../../src/verify/pairs/tools.js";

const bandwidth = (unit, average) => ` Mtu             : 4096[B]
 #bytes     #iterations    BW peak[${unit}/sec]    BW average[${unit}/sec]   MsgRate[Mpps]
Conflicting CPU frequency values detected: 1200.0 != 2400.0. CPU Frequency is not max.
 65536      100              12000.00            ${average}\t\t   0.176000
`;

test("bandwidth is the average, in either spelling of 2^20 bytes", (t) => {
  t.is(readBandwidth(bandwidth("MB", "1000.00")), 8.388608);
  t.is(readBandwidth(bandwidth("MiB", "1000.00")), 8.388608);
  t.is(readBandwidth(bandwidth("MB", "0.00")), undefined);
  t.is(readBandwidth(bandwidth("MB", "").split("Conflicting")[0]), undefined);
});

test("latency is the median, and an uncalibrated clock gives none", (t) => {
  const heading = " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]\n";
  t.is(readLatency(`${heading} 2       1000          0.91           3.20         1.05  \t 1.10\n`), 1.05);
  t.is(readLatency(`${heading} 2       1000          inf           inf         inf  \t inf\n`), undefined);
});

const answer = (...addresses) =>
  [...addresses, "0.0.0.1"].map((address) => `${address}  STREAM x\n${address}  DGRAM\n`).join("");

test("a name's second address is wrong on the fabric, and no matter on another network", (t) => {
  const asked = "subnet 10.0.0.0/24\na\t10.0.0.1\nb\t10.0.0.2\n";
  t.deepEqual(wrongNames.parse(asked + answer("10.0.0.1", "10.0.0.99") + answer("10.0.0.2", "10.1.0.2")), [
    { name: "a", expected: "10.0.0.1", seen: "10.0.0.99" },
  ]);
});

test("a name is wrong when its first address is or when it has none, and untried when the time ran out", (t) => {
  const asked = "a\t10.0.0.1\nb\t10.0.0.2\nc\t10.0.0.3\nd\t10.0.0.4\n";
  t.deepEqual(wrongNames.parse(asked + answer() + answer("10.0.0.2") + answer("127.0.1.1", "10.0.0.3")), [
    { name: "a", expected: "10.0.0.1", seen: undefined },
    { name: "c", expected: "10.0.0.3", seen: "127.0.1.1" },
    { name: "d", expected: "10.0.0.4", isUntried: true },
  ]);
});

test("a scratch folder is local and lets programs run", (t) => {
  const output =
    "/run\ntmpfs rw,noexec\n/var/tmp\nnfs4 rw\n/tmp\next4 rw\ntmpfs rw,noexec\n/var/lib\next4 rw\n";
  t.deepEqual(scratchFolders.parse(output), ["/var/lib"]);
});

test("a check is shown with folded names, and a node's text stays text", (t) => {
  const check = {
    id: "rdma.cm",
    status: "fail",
    nodes: ["n2", "n1"],
    summary: "no",
    fix: "Mend.",
    output: "a\x1b[2J\n\nb\n",
  };
  t.is(formatCheck(check, false), "✗ rdma.cm          n[1-2]: no\n    | a\\x1b[2J\n    | b\n    fix Mend.");
  t.true(formatCheck(check, true).startsWith("\x1b[31m✗"));
  t.is(formatCheck({ ...check, output: "x\n".repeat(500) }, false).split("\n").length, 23);
});
