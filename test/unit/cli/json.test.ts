import test from "ava";
import fc from "fast-check";
import { piecesOfJson } from "../../../src/cli/output.js";
import { withSharedDiffs } from "../../../src/report/shared-diffs.js";

test("a document's pieces add up to its JSON", (t) => {
  const printed = (document) => [...piecesOfJson(document)].join("");
  fc.assert(
    fc.property(
      fc.dictionary(fc.stringMatching(/^[a-z]{1,4}$/), fc.jsonValue(), { minKeys: 1 }),
      (document) => t.deepEqual(JSON.parse(printed(document)), JSON.parse(JSON.stringify(document))),
    ),
  );
  const document = { ok: true, absent: undefined, nodes: [{ changes: [{ diff: "a\nb" }] }, {}], errors: [] };
  t.is(printed(document), `${JSON.stringify(document, null, 2)}\n`);
});

test("no piece holds more than one long item", (t) => {
  const pieces = [...piecesOfJson({ nodes: Array(50).fill("x".repeat(100_000)) })];
  t.true(pieces.every(({ length }) => length < 101_000));
});

test("shared diffs stand once, and each change points to its own", (t) => {
  const node = (diff) => ({ changes: [{ id: "same", diff: "+a" }, { id: "own", diff }, { id: "task" }] });
  const { diffs, nodes } = withSharedDiffs({ nodes: [node("+b"), node("+c")] });
  t.deepEqual(diffs, ["+a", "+b", "+c"]);
  t.deepEqual(nodes[1].changes, [{ id: "same", diffIndex: 0 }, { id: "own", diffIndex: 2 }, { id: "task" }]);
});
