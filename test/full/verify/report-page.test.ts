import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "ava";
import { chromium } from "playwright-core";
import { which } from "zx";
import { htmlReport } from "../../../src/report/html.js";
import { junitReport } from "../../../src/report/junit.js";
import { findingOf, HOSTILE, OCCASION, OFFLINE, resultsOf } from "../../support/report-results.js";

const SHOWN = HOSTILE.replace("\u001b", "\\x1b");
const folder = await mkdtemp(join(tmpdir(), "provision-report-"));
const browser = await chromium.launch({ executablePath: await which("chromium"), args: OFFLINE, timeout: 0 });
test.after.always(async () => {
  await browser.close();
  await rm(folder, { recursive: true });
});

async function open(t, results) {
  const [path, html] = [join(folder, "report.html"), htmlReport(results, OCCASION)];
  await writeFile(path, html);
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
  t.teardown(() => page.close());
  page.setDefaultTimeout(300_000);
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(`file://${path}`);
  t.is(requests.length, 1);
  const texts = (selector) => page.locator(selector).allTextContents();
  const fits = () => page.evaluate("document.documentElement.scrollWidth <= innerWidth");
  return { page, html, texts, fits };
}

/** The grey, from 0 to 255, that an element is painted in. */
async function greys(page, selector, property) {
  const colours = await page.$$eval(
    selector,
    (all, name) => all.map((one) => globalThis.getComputedStyle(one)[name]),
    property,
  );
  return colours.map((colour) => {
    const [red, green, blue] = colour.match(/\d+/g).map(Number);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  });
}

const FAILED = { id: "rdma.bandwidth", status: "fail", nodes: ["n002"], summary: "too slow" };

test.serial(
  "three nodes: verdict and cause first, figures in the map, and the odd version marked",
  async (t) => {
    const { page, texts, fits } = await open(
      t,
      resultsOf(3, (from, to) => ({ 12: 24, 13: 96, 23: null })[`${from}${to}`], {
        checks: [FAILED],
        findings: [findingOf()],
        kernel: (number) => (number === 3 ? "6.1.9" : "6.1.0"),
      }),
    );
    t.deepEqual(await texts("h1, .reason"), ["✗Not accepted", "n002: the link runs on one lane of four"]);
    t.deepEqual(await page.$$eval("section", (all) => all.map(({ id }) => id)), [
      "findings",
      "pairs",
      "nodes",
      "checks",
      "to-do",
    ]);
    t.deepEqual(await texts("figure:first-child td[class]"), ["", "24", "96", "24", "", "✗", "96", "✗", ""]);
    t.deepEqual(await texts(".versions mark"), ["≠\u00a06.1.9"]);

    const shades = await greys(page, "figure:first-child .legend i:not(.shade-none)", "backgroundColor");
    t.is(shades.length, 6);
    t.true(
      shades.slice(1).every((grey, at) => grey < shades[at] - 20),
      `each shade is darker than the last: ${shades}`,
    );
    await page.setViewportSize({ width: 400, height: 800 });
    t.true(await fits());
  },
);

test.serial("500 nodes: a bad node and one bad pair are named and drawn, on a small page", async (t) => {
  const gbps = (from, to) =>
    from === 333 || to === 333 ? null : from === 120 && to === 410 ? 40 : 95 + ((from * to) % 3);
  const { page, html, texts, fits } = await open(t, resultsOf(500, gbps, { checks: [FAILED] }));
  t.true(html.length < 200_000);
  t.true(await fits());
  t.regex((await texts("figcaption"))[0], /124,750 of 124,750 pairs · median 9\d Gb\/s · 499 failed/);
  t.regex((await texts("figcaption"))[1], /In no pair: n333/);
  t.deepEqual(await texts("figure:first-child .worst tr:first-child"), ["n333failed", "n120 → n41040 Gb/s"]);
  t.deepEqual(await texts("figure:first-child circle"), ["n120 → n410: 40 Gb/s"]);

  const frame = page.locator("figure:first-child rect");
  await frame.scrollIntoViewIfNeeded();
  const { x, y, width } = await page.locator("figure:first-child .squares").evaluate((squares) => {
    const { a, e, f } = squares.getScreenCTM();
    return { x: e, y: f, width: a };
  });
  t.true(width >= 2, `a square is ${width} pixels wide`);
  const shadeAt = (from, to) => {
    const [left, top] = [to, from].map((node) => (Math.floor((node - 1) / 3) + 0.5) * width);
    return page.evaluate(
      `document.elementsFromPoint(${x + left}, ${y + top}).find((one) => one.tagName === "path").classList[0]`,
    );
  };
  t.deepEqual(
    await Promise.all([
      shadeAt(333, 50),
      shadeAt(50, 333),
      shadeAt(120, 410),
      shadeAt(410, 120),
      shadeAt(50, 200),
    ]),
    ["shade-5", "shade-5", "shade-4", "shade-4", "shade-1"],
  );
});

test.serial("text from nodes stays text, in the page and in JUnit", async (t) => {
  for (const count of [3, 40]) {
    const check = {
      id: HOSTILE,
      status: "fail",
      nodes: [HOSTILE],
      summary: HOSTILE,
      fix: HOSTILE,
      output: HOSTILE,
    };
    const finding = findingOf({ id: HOSTILE, nodes: [], cause: HOSTILE, evidence: [HOSTILE], fix: HOSTILE });
    const plain = resultsOf(count, () => 96, { checks: [check], findings: [finding], kernel: () => HOSTILE });
    const results = JSON.parse(JSON.stringify(plain).replaceAll('"n001"', JSON.stringify(HOSTILE)));
    const { page, texts } = await open(t, results);
    t.is(await page.locator("script, img").count(), 0);
    t.is(await page.title(), "oak: Not accepted");
    t.deepEqual(await texts(".reason, .fix, pre"), [SHOWN, SHOWN, SHOWN]);
    t.true((await texts(".versions td")).includes(SHOWN));

    const messages = await page.evaluate(
      (xml) => {
        const document = new globalThis.DOMParser().parseFromString(xml, "application/xml");
        return [...document.querySelectorAll("parsererror, failure")].map((one) =>
          one.getAttribute("message"),
        );
      },
      junitReport(results, OCCASION),
    );
    t.deepEqual(messages, Array(2).fill(SHOWN.replace("\uffff", "\ufffd")));
  }
});
