// A page in headless Chromium, and the ways in which the scenes read and work it.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { resolve } from "node:path";
import { chromium } from "playwright-core";

export const browser = await chromium.launch({
  executablePath: execSync("command -v chromium").toString().trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
});
export const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
export const problems = [];
page.setDefaultTimeout(120_000);
page.on("pageerror", (error) => problems.push(error));
page.on("console", (message) => problems.push(message.text()));
page.on("request", (request) => request.url().startsWith("file:") || problems.push(request.url()));

export const open = (file) => page.goto(`file://${resolve(file)}`);
export const text = (selector) => page.locator(selector).first().innerText();
export const press = (name) => page.getByRole("button", { name, exact: true }).first().click();
export const selfprof = (command) =>
  JSON.parse(execSync(`${command} --format json`, { maxBuffer: 1e9 }));

export function near(actual, expected, within, what = "") {
  assert.ok(Math.abs(actual - expected) <= within, `${what}: ${actual} is not ${expected}`);
}

/** SELFPROF_SCREENSHOTS names a folder for pictures. */
export async function picture(name) {
  const folder = process.env.SELFPROF_SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true });
}

/** Goes to the view that an address holds. */
export function visit(fields) {
  return page.evaluate(
    (address) => {
      location.hash = address;
      return new Promise((done) => setTimeout(done));
    },
    String(new URLSearchParams(fields)),
  );
}

/** The boxes that the flame graph has laid out. */
export function boxes() {
  return page.evaluate(() => {
    const { rows, element, view } = app.graph.flame;
    const { x, y } = element.getBoundingClientRect();
    return rows.flat().map(({ box, left, width }) => ({
      name: view.figures.code.functions.name[box.key],
      depth: box.depth,
      frames: box.frames,
      cost: box.cost[WIDTH],
      share: width / element.clientWidth,
      paint: paintOf(view.figures, box),
      x: x + left + width / 2,
      y: y + ROW * (box.depth + 0.5) - element.scrollTop,
    }));
  });
}

export const box = async (name) => (await boxes()).find((found) => found.name === name);

export async function click(name) {
  const { x, y } = await box(name);
  await page.mouse.click(x, y);
}

export async function isInView(selector) {
  return page
    .locator(selector)
    .first()
    .evaluate((element) => {
      const { left, top, height } = element.getBoundingClientRect();
      return element.contains(document.elementFromPoint(left + 4, top + height / 2));
    });
}

/**
 * Checks the view's figures against the command that the page says prints the same: the whole, and
 * each function alone and with its callees. Returns the whole.
 */
export async function agreesWithReport(fields, { within = 0, wholeOnly = false } = {}) {
  await visit(fields);
  const command = await page.locator("#command").textContent();
  const [event] = selfprof(`${command} --children --percent-limit 0`).events;
  const shown = await page.evaluate(() => {
    const { figures } = app.view;
    const rows = figures.functions.ids.map((id) => ({
      symbol: figures.code.functions.name[id],
      dso: figures.binary(id),
      period: figures.functions.own[COST * id],
      total_period: figures.total(id)[0],
      isLeast: figures.total(id)[1] !== "",
    }));
    return { whole: figures.whole, words: figures.amount(figures.whole), rows };
  });
  near(shown.whole, event.period, within, command);
  assert.ok((await text("#total")).includes(shown.words));
  if (wholeOnly) return shown.whole;
  const sum = (rows, { symbol, dso }, figure) =>
    rows.reduce(
      (all, row) => all + (row.symbol === symbol && row.dso === dso ? row[figure] : 0),
      0,
    );
  for (const row of [...event.rows, ...shown.rows.filter(({ symbol }) => symbol !== "[merged]")]) {
    const isLeast = shown.rows.some((ours) => ours.symbol === row.symbol && ours.isLeast);
    for (const figure of ["period", "total_period"]) {
      const [ours, theirs] = [shown.rows, event.rows].map((rows) => sum(rows, row, figure));
      if (isLeast && figure !== "period") assert.ok(ours <= theirs, `${row.symbol}: ≥ ${ours}`);
      else near(ours, theirs, within, `${figure} of ${row.symbol} in ${command}`);
    }
  }
  return shown.whole;
}
