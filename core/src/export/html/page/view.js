// All that follows from the page and the state. Each step is done again only if its inputs differ.

const shapeOnce = remember(
  (/** @type {ConstructorParameters<typeof Shaped>} */ ...inputs) => new Shaped(...inputs),
);
const callsOnce = remember(callTree);
const [pictureOnce, sparingOnce] = [0, 0].map(() =>
  remember(
    (/** @type {ConstructorParameters<typeof Picture>} */ ...inputs) => new Picture(...inputs),
  ),
);
const rangeOnce = remember(appliedRange);
const selectOnce = remember(select);
const functionsOnce = remember(functionCosts);
const matchingOnce = remember(matchingFunctions);

const boxesOnce = remember(
  /** @param {Picture} drawn @param {Float64Array} costs @param {boolean} invert @returns {Box} */
  (drawn, costs, invert) => {
    const { own, total } = drawn.tree.weigh(costs, drawn.nodeOf);
    return invert ? upwards(drawn, own) : downwards(drawn, total);
  },
);

const matchesOnce = remember(
  /** @param {Box} root @param {Uint8Array | null} isMatch @returns {Box[]} */
  (root, isMatch) => (isMatch ? findBoxes(root, (box) => isMatch[box.key] === 1) : []),
);

const zoomedOnce = remember(boxAt);

/** By function. What is no regular expression is looked for as it stands. @param {Code} code @param {string} search @returns {Uint8Array | null} */
function matchingFunctions(code, search) {
  if (search === "") return null;
  const wanted = pattern(search, "i") ?? new RegExp(exactly(search).slice(1, -1), "i");
  const { name, short } = code.functions;
  return Uint8Array.from(name, (full, id) =>
    Number(id > 0 && (wanted.test(full) || (short[id] !== "" && wanted.test(short[id])))),
  );
}

/** @typedef {ReturnType<typeof functionCosts>} FunctionCosts */

/** Each function's own cost and that with its callees. @param {Code} code @param {Calls} calls @param {Float64Array} costs */
function functionCosts(code, calls, costs) {
  const { tree } = calls;
  const nodes = tree.weigh(costs, calls.nodeOf);
  const count = code.functions.name.length;
  const own = new Float64Array(COST * count);
  for (let node = 1; node < tree.size; node++) addCost(own, tree.key[node], nodes.own, node);
  const total = tree.sumOnce(nodes.total, count, (node) => tree.key[node]);
  const ids = [];
  let hottest = 0;
  for (let id = 1; id < count; id++) {
    if (hasCost(total, id)) ids.push(id);
    if (id > IDLE && own[COST * id] > own[COST * hottest]) hottest = id;
  }
  return { tree, nodes, own, total, ids, hottest, whole: costAt(nodes.total, 0) };
}

/** The chosen event's figures. */
class Figures {
  /** @param {Page} page @param {State} state @param {Graph} graph */
  constructor(page, state, graph) {
    const { focus, ignore, hide, own, recursion, inline, threads } = state;
    this.graph = graph;
    this.code = page.codes[graph.code];
    this.shaped = shapeOnce(this.code, focus, ignore, hide, own, recursion, !state.runtime);
    this.range = rangeOnce(graph, state.from, state.to, page.tracks?.length ?? 0);
    const lanes = page.tracks?.lanes.length ?? 0;
    this.selection = selectOnce(graph, this.shaped, this.range, threads, lanes);
    const { costs } = this.selection;
    this.functions = functionsOnce(this.code, callsOnce(this.shaped, inline), costs);
    this.whole = this.functions.whole[WIDTH];
    this.isMatch = matchingOnce(this.code, state.search);
    const { owner } = this.code.functions;
    const folds = !state.runtime && !own;
    let drawn = pictureOnce(this.shaped, inline, folds, null);
    if (folds && this.isMatch?.some((is, id) => is && (owner[id] === RUNTIME || drawn.leads[id]))) {
      drawn = sparingOnce(this.shaped, inline, folds, this.isMatch);
    }
    this.root = boxesOnce(drawn, costs, state.invert);
    this.zoomed = zoomedOnce(this.root, state.zoom);
    this.matches = matchesOnce(this.root, this.isMatch);
    const first = graph.change?.rows[0]?.function ?? this.functions.hottest;
    this.chosen =
      state.chosen > 0 && state.chosen in this.code.functions.name ? state.chosen : first;
    const shapes = own || recursion || focus.length + ignore.length + hide.length > 0;
    this.isFiltered = shapes || this.range !== null || threads.length > 0;
    this.knowsTotals = !this.isFiltered && !inline && (state.runtime || !graph.is_stretch);
  }

  /** @param {number} id @returns {string} */
  shortName(id) {
    return this.code.functions.short[id] || this.code.functions.name[id];
  }

  /** @param {number} id @returns {HTMLElement} */
  name(id) {
    return nameElement(this.shortName(id), this.code.functions.name[id]);
  }

  /** @param {number} id @returns {string} */
  binary(id) {
    return this.code.binaries[this.code.functions.binary[id]];
  }

  /** @param {number} cost @returns {string} */
  amount(cost) {
    return amount(this.graph.unit, cost);
  }

  /** A function's cost with its callees, and `≥` if merged stacks may hold more. @param {number} id @returns {[number, string]} */
  total(id) {
    const known = this.knowsTotals ? this.graph.totals?.[id] : undefined;
    const isLeast = known === undefined && this.selection.samples.merged !== null;
    return [known ?? this.functions.total[COST * id], isLeast ? "≥" : ""];
  }

  /** @param {Float64Array} cost @returns {string} */
  describe(cost) {
    if (this.graph.change) {
      const [old, now] = [cost[OLD], cost[NEW]];
      const ratio = old && now ? `${(now / old).toFixed(2)}×` : old ? "vanished" : "appeared";
      return `old ${this.amount(old)} → new ${this.amount(now)}, ${ratio}`;
    }
    const waits = cost[WAITING] > 0 && cost[WAITING] < cost[WIDTH];
    const parts = [
      this.amount(cost[WIDTH]),
      !this.graph.is_stretch && counted(cost[SAMPLES], "sample"),
      waits && `${percent(cost[WAITING], cost[WIDTH], 0)} of it waiting`,
    ];
    return parts.filter(Boolean).join(" · ");
  }
}

class View {
  /** @param {Page} page @param {State} state */
  constructor(page, state) {
    this.state = state;
    const isDark = matchMedia("(prefers-color-scheme: dark)").matches;
    this.theme = ["light", "dark"].includes(state.theme) ? state.theme : isDark ? "dark" : "light";
    const graph = page.graphs[state.event] ?? page.graphs[0];
    this.figures = graph ? new Figures(page, state, graph) : null;
  }
}

/** The command that prints the same figures. @param {Page} page @param {State} state @param {Figures} figures @returns {string} */
function commandFor(page, state, { graph, range }) {
  /** @param {number} time @returns {string} */
  function seconds(time) {
    const digits = String(BigInt(page.tracks?.origin ?? 0) + BigInt(time)).padStart(10, "0");
    return `${digits.slice(0, -9)}.${digits.slice(-9)}`;
  }
  const tids = state.threads.flatMap((lane) => page.tracks?.lanes[lane]?.tids ?? []);
  const words = [
    ...["selfprof", "report", ...page.arguments],
    ...(graph.name === "wall-clock" ? ["--wall"] : ["--event", graph.name]),
    ...(range ? ["--time", range.map(seconds).join(",")] : []),
    ...(tids.length > 0 ? ["--tid", tids.join(",")] : []),
    ...PATTERN_LISTS.flatMap((list) => state[list].map((text) => `--${list}=${text}`)),
    ...(state.own ? ["--own"] : []),
    ...(state.recursion ? ["--fold-recursion"] : []),
    ...(state.inline ? ["--inline"] : []),
    ...(state.runtime ? ["--all-frames"] : []),
  ];
  return words.map(shellWord).join(" ");
}
