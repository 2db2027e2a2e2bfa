// usage: node browse.mjs SCENE FILE [EXPECTED_SAMPLES]
// Clicks through a page in headless Chromium. SELFPROF_SCREENSHOTS names a folder for pictures.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { resolve } from "node:path";
import { chromium } from "playwright-core";

const [scene, file, samples] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath: execSync("command -v chromium").toString().trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
});
const page = await browser.newPage({ viewport: { width: 1300, height: 1000 } });
page.setDefaultTimeout(120_000);
const problems = [];
page.on("pageerror", (error) => problems.push(error));
page.on("console", (message) => problems.push(message.text()));
page.on("request", (request) => request.url().startsWith("file:") || problems.push(request.url()));
await page.goto(`file://${resolve(file)}`);

const frame = (name) => page.locator(".flame").getByRole("button", { name, exact: true }).first();
const share = async (name) =>
  (await frame(name).boundingBox()).width / (await frame("all").boundingBox()).width;
const text = (selector) => page.locator(selector).first().innerText();
const shown = async () =>
  Number((await text("#total")).match(/([\d,]+) samples/)[1].replaceAll(",", ""));
const near = (actual, expected) =>
  assert.ok(Math.abs(actual - expected) < 0.1, `${actual} ≠ ${expected}`);
const picture = async (name) => {
  const folder = process.env.SELFPROF_SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true });
};

const scenes = {
  async calls() {
    assert.equal(await shown(), Number(samples));
    near(await share("recurse"), 0.5);
    await frame("left").click();
    near(await share("left"), 1);
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    assert.equal(await text("h3"), "leaf");
    assert.match(await text("[aria-label=callers]"), /recurse[\s\S]*left/);
    assert.match(await text(".annotation"), /void leaf\(double ms\)/);
    await page.keyboard.press("Escape");
    await page.getByRole("searchbox").fill("RECURSE");
    near(parseFloat((await text("section output")).split(" ")[1]) / 100, 0.5);
    await picture("calls");
    await page.getByLabel("Invert").check();
    near(await share("leaf"), 0.75);

    const functions = page.getByRole("region", { name: "Functions" });
    assert.match(await functions.locator("tbody tr").first().innerText(), /leaf$/);
    await functions.getByRole("button", { name: "total" }).click();
    assert.match(await functions.locator("tbody tr").first().innerText(), /_start$|main$/);

    const lanes = await page.locator(".strips").boundingBox();
    await page.mouse.move(lanes.x + 0.97 * lanes.width, lanes.y + 5);
    await page.mouse.down();
    await page.mouse.move(lanes.x + 0.6 * lanes.width, lanes.y + 5);
    await page.mouse.up();
    assert.ok((await shown()) > 0 && (await shown()) < Number(samples));
    assert.equal(await frame("left").count(), 0);
    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await page.getByRole("button", { name: "Light or dark" }).click();
    assert.notEqual(await paper(), light);
    await picture("calls-dark");
    await page.getByRole("button", { name: "All time" }).click();
    assert.equal(await shown(), Number(samples));
  },

  async odd() {
    assert.equal(await shown(), Number(samples));
    await frame("</script><b>&amp;").click();
    assert.equal(await text("h3"), "</script><b>&amp;");
    assert.equal(await page.locator("b").count(), 0);
    await page.getByRole("button", { name: /^7 8 / }).click();
    near((await shown()) / Number(samples), 1 / 6);
  },

  async change() {
    assert.equal(await frame("gone").getAttribute("class"), "gone");
    await frame("caller").focus();
    assert.match(await text(".detail"), /→ .* [3-5]\.\d\d×$/);
    assert.match(await text("table"), /slower.*grows/);
    assert.match(await text("pre"), /hot chain pair 1:/);
    await picture("change");
  },

  async supervision() {
    assert.match(await text(".names"), /ring fill, peak/);
    assert.match(await text(".legend"), /record\.drain[\s\S]*report\.load/);
    assert.match(await text("table"), /record\.unwind/);
    await picture("supervision");
  },

  async svg() {
    assert.equal(await page.locator("parsererror").count(), 0);
    const titles = await page.locator("g > title").allTextContents();
    assert.ok(
      titles.some((title) => title.startsWith("</script><b>&amp; odd")),
      titles.join("\n"),
    );
  },

  // Not a test, since it depends on the machine.
  async time() {
    // The body is empty until the script has built all of it.
    const paint = () => performance.getEntriesByName("first-contentful-paint")[0]?.startTime;
    const loaded = await (await page.waitForFunction(paint)).jsonValue();
    console.log(`${await shown()} samples drawn after ${loaded.toFixed(0)} ms`);
    await picture("time");
  },
};

try {
  await scenes[scene]();
  assert.deepEqual(problems, []);
} finally {
  await browser.close();
}
