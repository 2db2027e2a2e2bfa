// A function's cost by line, over its source or its instructions.

const LINES_AROUND = 6;

/** The folder that holds a file's `src`, or else the file. @param {string} file @returns {string} */
function packageOf(file) {
  return file.slice(0, file.lastIndexOf(file.includes("/src/") ? "/src/" : "/"));
}

/**
 * The frame whose line stands for a site when inlined functions count as their host. As in
 * `annotate`, it is the innermost of the user's own, or else of the host's library.
 * @param {Code} code @param {number[]} frames Innermost first. @returns {number}
 */
function creditedFrame({ frames: { line, owner, file }, files }, frames) {
  const host = frames[frames.length - 1];
  if (frames.length === 1) return host;
  const located = frames.filter((frame) => line[frame] > 0);
  const library = packageOf(files[file[host]]);
  return (
    located.find((frame) => owner[frame] === OWN) ??
    located.find((frame) => packageOf(files[file[frame]]) === library) ??
    host
  );
}

/**
 * Gives `visit` each function of a site that the table knows, with the frame of its line.
 * @param {Shaped} shaped @param {number} site @param {boolean} inline
 * @param {(id: number, frame: number, isTop: boolean) => void} visit @returns {void}
 */
function eachLine({ code, framesOf }, site, inline, visit) {
  const frames = framesOf[site];
  const ids = code.frames.function;
  if (!inline) visit(ids[frames[frames.length - 1]], creditedFrame(code, frames), true);
  else for (const frame of frames) visit(ids[frame], frame, frame === frames[0]);
}

const hotLinesOnce = remember(
  /** By function, a frame at its hottest line, or -1. @param {Shaped} shaped @param {Float64Array} costs @param {boolean} inline @returns {Int32Array} */
  (shaped, costs, inline) => {
    const { functions, frames } = shaped.code;
    const bySite = new Float64Array(shaped.framesOf.length);
    for (let stack = 1; stack < shaped.top.length; stack++) {
      bySite[shaped.siteOf[shaped.top[stack]]] += costs[COST * stack];
    }
    const hottest = new Int32Array(functions.name.length).fill(-1);
    const most = new Float64Array(functions.name.length);
    /** @type {Map<string, number>} */
    const sums = new Map();
    bySite.forEach((cost, site) => {
      if (cost === 0) return;
      eachLine(shaped, site, inline, (id, frame, isTop) => {
        if (!isTop || frames.line[frame] === 0) return;
        const key = `${id} ${frames.file[frame]} ${frames.line[frame]}`;
        const sum = (sums.get(key) ?? 0) + cost;
        sums.set(key, sum);
        if (sum > most[id]) [most[id], hottest[id]] = [sum, frame];
      });
    });
    return hottest;
  },
);

/** @typedef {{file: number, line: number, own: number, total: number}} LineCost */

/** A function's lines, hottest first. A stack counts for its innermost call. @param {Figures} figures @param {number} id @param {boolean} inline @returns {LineCost[]} */
function lineCosts({ shaped, selection: { costs }, code }, id, inline) {
  const { top, caller, siteOf, framesOf } = shaped;
  /** @type {Map<string, LineCost>} */
  const lines = new Map();
  /** By site. @type {({line: LineCost, isTop: boolean} | undefined)[]} */
  const found = new Array(framesOf.length);
  framesOf.forEach((frames, site) => {
    if (!frames.some((frame) => code.frames.function[frame] === id)) return;
    eachLine(shaped, site, inline, (other, frame, isTop) => {
      const [file, line] = [code.frames.file[frame], code.frames.line[frame]];
      if (other !== id || line === 0) return;
      const cost = entry(lines, `${file} ${line}`, () => ({ file, line, own: 0, total: 0 }));
      found[site] ??= { line: cost, isTop };
    });
  });
  const innermost = new Int32Array(caller.length);
  for (const step of shaped.steps)
    innermost[step] = found[siteOf[step]] ? step : innermost[caller[step]];
  for (let stack = 1; stack < top.length; stack++) {
    const step = innermost[top[stack]];
    const place = step > 0 && found[siteOf[step]];
    if (!place) continue;
    place.line.total += costs[COST * stack];
    if (place.isTop && step === top[stack]) place.line.own += costs[COST * stack];
  }
  const sampled = [...lines.values()].filter(({ total }) => total > 0);
  return sampled.sort((a, b) => b.own - a.own || b.total - a.total);
}

/** @param {string[]} figures @param {string} label @param {string} text @param {number} heat @returns {HTMLElement} */
function codeRow(figures, label, text, heat) {
  const cells = figures.map((figure) => span("share", figure));
  const row = div("line", [...cells, span("number", label), span("text", text)]);
  row.style.setProperty("--heat", `${heat > 0 ? 10 + 50 * heat : 0}%`);
  return row;
}

/** The sampled lines of one file, among their neighbours. @param {Figures} figures @param {LineCost[]} lines @returns {HTMLElement[]} */
function sourceRows({ code, whole }, lines) {
  const source = code.sources[lines[0].file];
  const costs = new Map(lines.map((cost) => [cost.line, cost]));
  const numbers = new Set(costs.keys());
  for (const { line } of lines) {
    for (let near = line - LINES_AROUND; near <= line + LINES_AROUND; near++) {
      if (source?.lines[near] !== undefined) numbers.add(near);
    }
  }
  const sorted = [...numbers].sort((a, b) => a - b);
  const texts = sorted.map((number) => source?.lines[number]?.replaceAll("\t", "    ") ?? "");
  const margin = Math.min(...texts.map((text) => (text.trim() ? text.search(/\S/) : 99)));
  const measure = lines[0].own > 0 ? "own" : "total";
  const rows = sorted.flatMap((number, at) => {
    const cost = costs.get(number);
    const shares = [cost?.own, cost?.total].map((part) => (part ? percent(part, whole) : ""));
    const heat = (cost?.[measure] ?? 0) / lines[0][measure];
    const row = codeRow(shares, String(number), texts[at].slice(margin), heat);
    row.classList.toggle("hottest", cost === lines[0]);
    return at > 0 && sorted[at - 1] < number - 1 && texts[at] ? [div("gap"), row] : [row];
  });
  const head = codeRow(
    ["self", "total"],
    "line",
    "Darker is hotter; the hottest line is marked",
    0,
  );
  head.classList.add("head");
  const problem = source ? source.problem : "the page has no room for this file's text";
  if (problem) head.lastChild?.replaceWith(span("text"));
  return [...(problem ? [div("notice", [`No source text: ${problem}.`])] : []), head, ...rows];
}

/** @param {Listing} listing @param {number[]} shares @returns {HTMLElement[]} */
function instructionRows({ address, text, line }, shares) {
  const most = Math.max(1, ...shares);
  const about = "Of this function, in all threads and all time, corrected for skid";
  const head = codeRow(["share"], "line", about, 0);
  head.classList.add("head");
  const rows = shares.map((part, at) => {
    if (address[at] === "") return div("gap");
    const share = part ? percent(part, 1000, 1) : "";
    const row = codeRow(
      [share],
      String(line[at] || ""),
      `${address[at]}  ${text[at]}`,
      part / most,
    );
    row.classList.toggle("hottest", at === shares.indexOf(most));
    return row;
  });
  return [head, ...rows];
}

/** @param {Figures} figures @param {State} state @param {Update} update @returns {HTMLElement} */
function sourcePane(figures, state, update) {
  const { code, chosen, graph } = figures;
  const lines = lineCosts(figures, chosen, state.inline);
  const files = [...new Set(lines.map(({ file }) => file))];
  const file = files.includes(state.file) ? state.file : files[0];
  const listing = code.listings[chosen];
  const shares = listing?.shares[graph.name];
  const showsInstructions = listing && shares && (state.tab === "instructions" || !files.length);
  const noLines = `No source lines: ${figures.binary(chosen) || "it"} has no debug information for this.`;
  const rows = showsInstructions
    ? instructionRows(listing, shares)
    : files.length > 0
      ? sourceRows(
          figures,
          lines.filter((line) => line.file === file),
        )
      : [div("empty", [hasCost(figures.functions.total, chosen) ? noLines : "No samples here."])];
  const options = files.map((id) => {
    const folders = code.files[id].split("/").slice(-4, -1).join("/");
    const properties = { value: String(id), selected: id === file };
    return make("option", properties, [`${fileName(code.files[id])}  ${folders}`]);
  });
  const picker = make(
    "select",
    { ariaLabel: "File", name: "file", title: code.files[file] },
    options,
  );
  picker.onchange = () => update({ file: Number(picker.value), tab: "source" });
  const tabs = ["Source", "Instructions"].map((label, at) =>
    button(label, () => update({ tab: label.toLowerCase() }), {
      name: label,
      ariaPressed: String(Boolean(at) === Boolean(showsInstructions)),
      disabled: at ? !shares : files.length === 0,
    }),
  );
  const text = make("div", { className: "scrolls listing", tabIndex: 0 }, [div("", rows)]);
  return div("source", [div("toolbar", [files.length > 0 && picker, div("group", tabs)]), text]);
}
