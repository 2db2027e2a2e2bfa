// usage: node browse.mjs SCENE FILE [SCENE FILE]...
// Clicks through pages in headless Chromium, and runs the `selfprof` of the path beside them.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import {
  agreesWithReport,
  box,
  boxes,
  browser,
  click,
  isInView,
  near,
  open,
  page,
  picture,
  press,
  problems,
  selfprof,
  text,
  visit,
} from "./browser.mjs";

const firstRow = () => text(".functions tbody tr");
const fitsAcross = () => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);
const eventNumber = (name) =>
  page.evaluate((name) => app.page.graphs.findIndex((graph) => graph.name === name), name);
const length = () => page.evaluate(() => app.page.tracks.length);

/** The SVG is folded by the same rule, in other code. */
async function agreesWithSvg() {
  await visit({ inline: true });
  const picture = execSync("selfprof export --format svg").toString();
  const theirs = [...picture.matchAll(/data-at="\S+ (\S+) (\d+) \d+"><title>(\S+)/g)];
  const wide = (frames) =>
    frames
      .filter(([share]) => share > 0.02)
      .map(([, ...rest]) => String(rest))
      .sort();
  assert.deepEqual(
    wide(
      (await boxes()).map(({ share, depth, name }) => [
        Number(share.toFixed(7)),
        depth,
        name.split(" ")[0],
      ]),
    ),
    wide(theirs.map(([, ...frame]) => frame)),
  );
}

const scenes = {
  async calls() {
    // The first screen.
    assert.equal(await page.evaluate(() => document.documentElement.scrollHeight), 800);
    assert.match(await text("header"), /calls[\s\S]*elapsed/);
    assert.match(await firstRow(), /leaf\s+calls\.c\s*:5/);
    assert.equal(await text("h3"), "leaf");
    assert.match(await text(".hottest"), /void leaf\(double ms\)/);
    assert.ok(await isInView(".hottest"));
    assert.match(await text("[aria-label=Callers]"), /recurse[\s\S]*left/);
    assert.deepEqual([(await box("[runtime]")).depth, (await box("main")).depth], [1, 2]);
    assert.equal((await box("main")).paint[0], "own");
    await picture("calls");

    // Zooming, by pointer and by keys; and choices outlast a filter, a reload and Back.
    await click("left");
    near((await box("left")).share, 1, 0.001);
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    assert.equal(await text("h3"), "leaf");
    await press("total");
    await page.getByLabel("From, in ms").fill("1");
    await page.keyboard.press("Enter");
    const screen = async () => [await text(".status"), await text(".lower"), await boxes()];
    const filtered = await screen();
    assert.match(await text(".chips"), /time[\s\S]*zoom\s+leaf/);
    assert.equal(await text("[aria-sort=descending]"), "total");
    await page.reload();
    assert.deepEqual(await screen(), filtered);
    await page.getByLabel("To, in ms").fill("0.5");
    await page.keyboard.press("Enter");
    assert.match(await text("[role=alert]"), /ends before it starts/);
    assert.equal(await page.getByLabel("From, in ms").inputValue(), "1");
    await page.goBack();
    assert.deepEqual(await screen(), filtered);

    await visit({});
    await page.locator("h1").click();
    await page.keyboard.press("/");
    await page.keyboard.type("^(left|RECURSE)$");
    assert.match(await text("#found"), /^1 of 6 · \d/);
    assert.equal(await page.locator(".functions tbody tr").count(), 2);
    await page.keyboard.press("Shift+Enter");
    assert.match(await text("#found"), /^6 of 6/);
    await page.getByRole("searchbox").fill("leaf(");
    assert.match(await text("#found"), /no frame \(as text\)/);
    await visit({ invert: true });
    assert.equal((await boxes())[1].name, "leaf");

    const axis = await page.locator(".axis").boundingBox();
    await page.mouse.move(axis.x + 0.97 * axis.width, axis.y + 25);
    await page.mouse.down();
    await page.mouse.move(axis.x + 0.05 * axis.width, axis.y + 25);
    await page.mouse.up();
    assert.match(page.url(), /from=\d+&to=\d+/);
    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await press("Light or dark");
    assert.notEqual(await paper(), light);
    await page.setViewportSize({ width: 390, height: 800 });
    assert.ok(await fitsAcross());
    await picture("calls-phone");
  },

  async shaping() {
    const whole = await agreesWithReport({});
    const third = Math.round((await length()) / 3);
    assert.ok((await agreesWithReport({ from: third, to: 2 * third, inline: true })) < whole);
    assert.ok((await agreesWithReport({ focus: "^leaf$", ignore: "^left$" })) < whole);
    assert.equal(await agreesWithReport({ hide: "^(leaf|host)$", recursion: true }), whole);
    assert.equal((await boxes()).filter(({ name }) => name === "recurse").length, 1);
    assert.equal(await agreesWithReport({ own: true }), whole);
    assert.equal(await agreesWithReport({ hide: "." }), whole);
    await visit({});
    await press("Hide");
    assert.equal(await box("leaf"), undefined);

    // A search ignores case, and so does the pattern that is made of it.
    await visit({ search: "LEAF" });
    await page.locator(".results").getByRole("button", { name: "Hide" }).click();
    assert.equal(await box("leaf"), undefined);
    await visit({ runtime: true });
    assert.match(await page.locator("#command").textContent(), /--all-frames/);
    await agreesWithSvg();
  },

  async pool() {
    assert.deepEqual([(await box("job")).depth, await box("dispatch")], [2, undefined]);
    assert.deepEqual([(await box("find_work")).depth, (await box("mix")).depth], [3, 4]);
    await visit({ search: "^dispatch$" });
    assert.deepEqual([(await box("dispatch")).depth, (await box("job")).depth], [3, 4]);
    await agreesWithSvg();
  },

  async waits() {
    const [blocked, wall] = [await eventNumber("off-cpu"), await eventNumber("wall-clock")];
    const { threads } = selfprof("selfprof threads --limit 1000");
    const lanes = await page.evaluate(() => app.page.tracks.lanes.map(({ tids }) => tids[0]));
    assert.ok(lanes.length > 300);
    const busiest = (figure) => threads.reduce((a, b) => (a[figure] > b[figure] ? a : b));
    const ticker = busiest("voluntary_switches");
    const napper = threads.find(
      ({ tid, pid, blocked_ns }) => ![pid, ticker.tid].includes(tid) && blocked_ns > 6e8,
    );

    // A thread that is blocked throughout a range is blocked for just that long.
    const origin = await page.evaluate(() => Number(app.page.tracks.origin));
    const from = napper.start_ns - origin + napper.running_ns + napper.preempted_ns + 1e8;
    const range = { from, to: from + 201e6, runtime: true };
    const alone = { ...range, event: blocked, threads: lanes.indexOf(napper.tid) };
    near(await agreesWithReport(alone, { within: 10 }), 201e6, 10);
    await visit({ ...alone, runtime: false });
    assert.match(await firstRow(), /201 ms[\s\S]*nap \[sleep\]\s+crowd\.c\s*:17/);
    assert.match(await text(".hottest"), /usleep/);
    await agreesWithReport({ ...range, event: blocked, focus: "ticker|nap" }, { within: 1000 });
    await agreesWithReport({ event: wall, runtime: true });
    await agreesWithReport(
      { ...range, event: wall },
      { within: 0.02 * 3 * 201e6, wholeOnly: true },
    );
    await picture("waits");
    await press("CPU time");
    await page.goBack();
    assert.equal(await text(".events [aria-pressed=true]"), "Wall time");
    assert.match(await text("#total"), /^Wall time/);

    // A pixel shows its true mix.
    await visit({});
    const lane = page.locator(".lanes .track").filter({ hasText: ` ${ticker.tid}` });
    const painted = await lane.locator("canvas").evaluate((canvas) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      const [running, ...others] = ["running", "preempted", "blocked"].map((name) =>
        Number.parseInt(colour(name, "light").slice(4), 10),
      );
      const background = Math.min(...others);
      let sum = 0;
      for (let at = 0; at < data.length; at += 4) {
        sum += (Math.max(0, background - data[at]) / (background - running)) * (data[at + 3] / 255);
      }
      return sum / (data.length / 4);
    });
    near(painted, ticker.running_ns / (await length()), 0.04, "the share painted as running");
    assert.match(
      await lane.innerText(),
      new RegExp(`ran ${((100 * ticker.running_ns) / ticker.lifetime_ns).toFixed(0)}%`),
    );
    await agreesWithReport({
      threads: lanes
        .slice(1, 200)
        .map((_, at) => at + 1)
        .join("."),
    });
  },

  async losses() {
    assert.match(await text(".facts"), /lost samples/);
    const from = Math.round((await length()) / 5);
    await agreesWithReport({ from, to: 3 * from });
    const event = await eventNumber("off-cpu");
    await agreesWithReport({ event, from, to: 3 * from, runtime: true }, { within: 1000 });
  },

  async heap() {
    assert.match(await text(".tracks"), /Live bytes\s+peak 30\.0 MB/);
    await press("Leaked");
    assert.match(await text("#total"), /^Leaked: 10\.0 MB/);
    await agreesWithReport({ event: await eventNumber("heap-peak"), own: true });
    assert.match(await firstRow(), /30\.0 MB[\s\S]*hoard\s+hoard\.c\s*:7/);
  },

  async large() {
    assert.match(await text(".graph .notice"), /paths of callers under [\d.]+% are \[merged\]/);
    assert.match(await text("[aria-label=Callers]"), /\[merged\]/);
    await agreesWithReport({});
    const from = Math.round((await length()) / 3);
    await agreesWithReport({ from, to: 2 * from, threads: "0.5" });
    await picture("large");
  },

  async odd() {
    await click("</script><b>&amp;");
    assert.equal(await text("h3"), "</script><b>&amp;");
    assert.equal(await page.locator("b").count(), 0);
    await page.getByRole("button", { name: /^7 8 / }).click();
    near(Number.parseFloat((await text("#total")).split("·").at(-1)), 100 / 6, 10);
  },

  async change() {
    assert.match(await text("#verdict"), /^Slower: CPU time.* rose by/);
    assert.match(await text("[aria-label=Grew]"), /grows/);
    assert.match(await text("[aria-label=Vanished]"), /gone/);
    assert.doesNotMatch(await text(".cards"), /stays/);
    assert.match(await text(".functions thead"), /old\s+new/);
    assert.match(await firstRow(), /slower\s+grows/);
    const [event] = selfprof("selfprof diff").events;
    const whole = await page.evaluate(() => [...app.view.figures.functions.whole.slice(1, 3)]);
    assert.deepEqual(whole, [event.old.period, event.new.period]);
    assert.deepEqual((await box("caller")).paint, ["grew", 1]);
    assert.equal((await box("gone")).paint[0], "shrank");
    assert.ok((await box("stays")).paint[1] <= 0.1);
    assert.match(await page.locator(".plain pre").textContent(), /hot chain pair 1:/);
    await picture("change");
    await page.setViewportSize({ width: 390, height: 800 });
    assert.ok((await fitsAcross()) && (await isInView("#verdict")));
  },

  async supervision() {
    assert.match(await text("#verdict"), /The recorder used/);
    assert.match(await text(".cards"), /Lost[\s\S]*To change/i);
    assert.match(await text(".tracks"), /ring fill\s+peak/);
    const phases = await page.locator("tbody td:first-child").allInnerTexts();
    const coloured = await page.locator(".legend > span").allInnerTexts();
    assert.ok(phases.includes("record.unwind") && coloured.length <= 9);
    assert.ok(coloured.slice(0, -1).every((name) => phases.indexOf(name) < 8));
    await picture("supervision");
  },

  async svg() {
    assert.equal(await page.locator("parsererror").count(), 0);
    const frames = page.locator("#frames > g:not([display=none])");
    const odd = frames.filter({ hasText: "</script><b>&amp; odd" }).first();
    const width = async () => Number(await odd.locator("rect").getAttribute("width"));
    const before = await width();
    await odd.click();
    near(await width(), 1180, 0.1);
    assert.equal(await odd.locator("text").textContent(), "</script><b>&amp;");
    await page.keyboard.press("Escape");
    near(await width(), before, 0.1);
    await page.getByRole("searchbox").fill("^</scr.pt>");
    assert.match(await page.locator("#status").textContent(), /^Matched: [123]\d\.\d+%/);
    assert.equal(await odd.getAttribute("class"), "match");
  },
};

try {
  for (const words = process.argv.slice(2); words.length > 0; ) {
    const [scene, file] = words.splice(0, 2);
    await page.setViewportSize({ width: 1280, height: 800 });
    await page.goto("about:blank");
    await open(file);
    await scenes[scene]();
  }
} catch (error) {
  problems.push(error);
} finally {
  await browser.close();
}
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
