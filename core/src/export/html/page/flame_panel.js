// The flame graph with the controls above it and the figures below.

const PATTERN_LISTS = /** @type {const} */ (["focus", "ignore", "hide"]);
const PATTERN_HELP = {
  focus: "Keep only samples whose stack has such a frame",
  ignore: "Drop samples whose stack has such a frame",
  hide: "Take such frames out; their own time goes to their caller",
};
const SWITCHES = /** @type {const} */ ([
  ["invert", "Invert", "Start from the sampled functions, with their callers below (i)"],
  ["own", "Own code", "Charge libraries and the kernel to your code that called them (o)"],
  ["inline", "Inlined", "Show inlined functions apart from their hosts"],
  ["runtime", "All frames", "Fold no runtime frames (a)"],
  ["recursion", "Fold recursion", "Let a function stand once in a stack"],
]);

/** Focus, Ignore and Hide. @param {State} state @param {Update} update @param {string} text @param {Partial<State>} also @returns {HTMLElement[]} */
function patternButtons(state, update, text, also = {}) {
  return PATTERN_LISTS.map((list) =>
    button(
      list[0].toUpperCase() + list.slice(1),
      () => update({ [list]: toggled(state[list], text), ...also }),
      { title: PATTERN_HELP[list], ariaPressed: String(state[list].includes(text)), name: list },
    ),
  );
}

/** @param {Update} update @param {Flame} flame @returns {Part} */
function searchBox(update, flame) {
  const placeholder = "Search by regular expression  /";
  const field = make("input", { type: "search", id: "search", ariaLabel: "Search", placeholder });
  const found = make("output", { id: "found" });
  const steps = [
    button("‹", () => step(-1), { ariaLabel: "Previous match" }),
    button("›", () => step(1), { ariaLabel: "Next match" }),
  ];
  const actions = div("group");
  const results = div("results", [div("group", steps), found, actions]);

  /** @param {number} by @returns {void} */
  function step(by) {
    const { view } = flame;
    const matches = view?.figures?.matches ?? [];
    if (!view || matches.length === 0) return;
    const match = (view.state.match + by + matches.length) % matches.length;
    const zoom = flame.zoomFor(matches[match]);
    update({ match, zoom, ...flame.choiceOf(matches[match]) }, true);
  }

  field.spellcheck = false;
  field.oninput = () => {
    update({ search: field.value, match: 0 }, flame.view?.state.search !== "");
    const first = flame.view?.figures?.matches[0];
    const zoom = first && flame.zoomFor(first);
    if (zoom && zoom !== flame.view?.state.zoom) update({ zoom }, true);
  };
  field.onkeydown = (event) => event.key !== "Enter" || step(event.shiftKey ? -1 : 1);
  return {
    element: div("search", [field, results]),
    draw({ state, figures }) {
      field.value = state.search;
      results.hidden = !figures?.isMatch;
      if (!figures?.isMatch) return;
      const { isMatch, matches, functions } = figures;
      const { tree, nodes } = functions;
      const sum = tree.sumOnce(nodes.total, 2, (node) => isMatch[tree.key[node]])[COST];
      const isPattern = pattern(state.search) !== null;
      const place = `${Math.min(state.match + 1, matches.length)} of ${wholeNumber(matches.length)}`;
      const share = sum > 0 && !figures.graph.change ? ` · ${percent(sum, figures.whole)}` : "";
      found.value =
        (matches.length > 0 ? place : "no frame") + share + (isPattern ? "" : " (as text)");
      // A search ignores case, and so must the pattern that is made of it.
      const text = state.search.startsWith("(?i)") ? state.search : `(?i)${state.search}`;
      actions.hidden = !isPattern || figures.graph.change !== null;
      actions.replaceChildren(...patternButtons(state, update, text, { search: "" }));
    },
  };
}

/** What narrows the view, each with a way to undo it. @param {Page} page @param {View} view @param {Figures} figures @param {Update} update @returns {HTMLElement[]} */
function chips(page, { state }, figures, update) {
  /** @param {string} kind @param {string} text @param {Partial<State>} undo @returns {HTMLElement} */
  const chip = (kind, text, undo) =>
    make("button", { className: "chip", title: `Remove: ${text}`, onclick: () => update(undo) }, [
      span("muted", kind),
      span("code", text),
      "×",
    ]);
  const names = state.threads.map((lane) => page.tracks?.lanes[lane]?.name ?? "?");
  const times = figures.range?.map((time) => (Math.max(0, time) / 1e6).toFixed(1));
  return [
    times && chip("time", `${times.join("–")} ms`, { from: null, to: null }),
    names.length > 0 && chip("threads", names.join(", "), { threads: [] }),
    ...PATTERN_LISTS.flatMap((list) =>
      state[list].map((text) =>
        chip(figures.shaped.unmatched.has(text) ? `${list} (matches nothing)` : list, text, {
          [list]: toggled(state[list], text),
        }),
      ),
    ),
    figures.zoomed.parent &&
      chip("zoom", fitted(labelOf(figures, figures.zoomed), 40), { zoom: [] }),
  ].flatMap((element) => element || []);
}

/** @param {Page} page @param {Update} update @returns {Part & {flame: Flame}} */
function flamePanel(page, update) {
  const flame = new Flame(update);
  const search = searchBox(update, flame);
  const isChange = page.graphs[0].change !== null;
  const offered = SWITCHES.filter(([name]) => !isChange || name === "invert" || name === "runtime");
  const switches = offered.map(([name, label, title]) =>
    button(label, () => update({ [name]: !flame.view?.state[name] }), { title }),
  );
  const [total, filters, key] = [make("output", { id: "total" }), div("chips"), div("legend")];
  const [merged, empty] = [div("notice"), div("empty", ["No samples pass these filters."])];
  const element = panel("graph", "Flame graph", [
    div("toolbar", [search.element, div("group switches", switches)]),
    div("status", [total, filters, key]),
    merged,
    empty,
    flame.element,
  ]);
  return {
    element,
    flame,
    draw(view) {
      const { state, figures } = view;
      if (!figures) return;
      const { graph, selection, functions } = figures;
      search.draw(view);
      switches.forEach((control, at) => {
        control.ariaPressed = String(state[offered[at][0]]);
      });
      const all = figures.isFiltered && columnsOf(graph.samples).period.reduce((a, b) => a + b, 0);
      const share = all ? ` · ${percent(figures.whole, all, 1)} of all` : "";
      total.value = `${graph.label}: ${figures.describe(functions.whole)}${share}`;
      const idle = functions.own[COST * IDLE];
      const apart =
        idle > 0 ? [span("muted", `${figures.amount(idle)} of idle threads is not drawn`)] : [];
      filters.replaceChildren(...apart, ...chips(page, view, figures, update));
      key.replaceChildren(
        ...legend(
          graph.change
            ? [
                ["grew", "grew beyond noise"],
                ["shrank", "shrank beyond noise"],
                ["runtime", "within noise"],
              ]
            : OWNER_LEGEND.filter(([name]) => name !== "wait" || graph.is_stretch),
        ),
      );
      merged.textContent = selection.samples.merged;
      merged.hidden = selection.samples.merged === null;
      empty.hidden = figures.whole > 0;
      flame.draw(view);
    },
  };
}
