// The chosen function: its figures, its callers and callees, and its source.

const NEIGHBOURS_SHOWN = 25;

/** @param {Figures} figures @param {"Callers" | "Callees"} title @param {Update} update @returns {HTMLElement} */
function neighbours(figures, title, update) {
  const { functions, chosen, code, graph } = figures;
  const { key, parent } = functions.tree;
  /** @type {(node: number) => number} */
  const other =
    title === "Callers"
      ? (node) => (key[node] === chosen ? key[parent[node]] : 0)
      : (node) => (key[parent[node]] === chosen ? key[node] : 0);
  const sums = functions.tree.sumOnce(functions.nodes.total, code.functions.name.length, other);
  const ids = functions.ids.filter((id) => hasCost(sums, id));
  ids.sort((a, b) => sums[COST * b] - sums[COST * a]);
  const rows = ids.slice(0, NEIGHBOURS_SHOWN).map((id) => {
    const cost = costAt(sums, id);
    const change = cost[NEW] - cost[OLD];
    const figure = graph.change
      ? (change > 0 ? "+" : "") + figures.amount(change)
      : percent(cost[WIDTH], figures.whole);
    const bar = withBar(figure, cost[WIDTH] / functions.total[COST * chosen]);
    bar.title = figures.describe(cost);
    const onclick = () => update({ chosen: id, file: 0 });
    return make("button", { className: "neighbour", name: title, onclick }, [
      bar,
      figures.name(id),
    ]);
  });
  const rest = ids.length - rows.length;
  return make("div", { role: "group", ariaLabel: title }, [
    make("h2", {}, [title]),
    div("scrolls", [
      ...rows,
      (rest > 0 || !rows.length) && div("none", [rest ? `${rest} more` : "none"]),
    ]),
  ]);
}

/** @param {Figures} figures @returns {string} */
function chosenFigures(figures) {
  const { chosen, functions, whole, graph } = figures;
  if (graph.change) return `With callees: ${figures.describe(costAt(functions.total, chosen))}`;
  const own = costAt(functions.own, chosen);
  const [total, least] = figures.total(chosen);
  return [
    figures.binary(chosen),
    `self ${percent(own[WIDTH], whole)} (${figures.describe(own).replaceAll(" · ", ", ")})`,
    `total ${least}${percent(total, whole)} (${figures.amount(total)})`,
  ].join(" · ");
}

/** @param {Update} update @returns {Part} */
function detailsPanel(update) {
  const element = panel("details", "Function", []);
  /** @type {View} */
  let view;
  const fill = remember((/** @type {unknown[]} */ ..._inputs) => {
    const { figures, state } = view;
    if (!figures?.chosen) {
      element.replaceChildren(div("empty", ["Choose a function for its callers and callees."]));
      return;
    }
    const { chosen, code, graph } = figures;
    const name = code.functions.name[waitFramesOnce(code).waiter.get(chosen) ?? chosen];
    const actions = patternButtons(state, update, exactly(name));
    element.replaceChildren(
      div("toolbar", [
        div("heading", [
          make("h3", {}, [figures.name(chosen)]),
          make("output", { className: "muted" }, [chosenFigures(figures)]),
        ]),
        !graph.change && chosen > IDLE && div("group", actions),
      ]),
      div("beside", [
        div("neighbours", [
          neighbours(figures, "Callers", update),
          neighbours(figures, "Callees", update),
        ]),
        !graph.change && sourcePane(figures, state, update),
      ]),
    );
    const [listing, hottest] = [".listing", ".hottest"].map((kind) => element.querySelector(kind));
    if (listing instanceof HTMLElement && hottest) bringIntoView(listing, hottest);
  });
  return {
    element,
    draw(next) {
      view = next;
      fill(next.figures?.functions, next.figures?.chosen, next.state.file, next.state.tab);
    },
  };
}
