// usage: node time.mjs FILE
// Prints as JSON how many milliseconds a page takes to be painted, and to answer each action.
import { browser, open, page } from "./browser.mjs";

await open(process.argv[2]);
// The body is empty until the script has drawn all of it.
const paint = () => performance.getEntriesByName("first-contentful-paint")[0]?.startTime;
const painted = await (await page.waitForFunction(paint)).jsonValue();
const actions = await page.evaluate(async () => {
  const { root, code, chosen } = app.view.figures;
  const { length } = app.page.tracks;
  let deep = root;
  while (deep.depth < 4 && deep.children().length > 0) deep = deep.children()[0];
  const name = exactly(code.functions.name[chosen]);
  const changes = {
    zoom: { zoom: pathOf(deep) },
    "time range": { from: Math.round(length / 4), to: Math.round(length / 2) },
    thread: { threads: [0] },
    search: { search: name },
    focus: { focus: [name] },
    hide: { hide: [name] },
    invert: { invert: true },
  };
  const nextFrame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const times = {};
  for (const [action, change] of Object.entries(changes)) {
    await new Promise((done) => setTimeout(done, 200));
    const start = performance.now();
    app.update(change);
    await nextFrame();
    times[action] = Math.round(performance.now() - start);
    app.update(app.first);
  }
  return times;
});
console.log(JSON.stringify({ painted: Math.round(painted), ...actions }));
await browser.close();
