// Puts the page together.

/** @param {Section} content @returns {HTMLElement} */
function plainSection({ title, lines, columns, rows, verbatim }) {
  /** @type {HTMLElement[]} */
  const parts = lines.map((line) => make("p", {}, [line]));
  if (rows.length > 0) parts.push(sortableTable(columns, rows));
  if (verbatim.length > 0) parts.push(make("pre", { tabIndex: 0 }, [verbatim.join("\n")]));
  return section(title, parts);
}

/** @param {Page} page @returns {HTMLElement} */
function header(page) {
  const theme = button("Light or dark", () => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme
      ? style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
  });
  const parts = [
    theme,
    make("h1", {}, [page.title]),
    ...page.notes.map((note) => make("p", {}, [note])),
  ];
  const warnings = page.warnings.map((warning) => make("li", {}, [warning]));
  return make("header", {}, [
    ...parts,
    make(
      "ul",
      { className: "warnings", ariaLabel: "Warnings", hidden: !warnings.length },
      warnings,
    ),
  ]);
}

/** The parts that follow the chosen event and the filter. @param {Page} page @param {Filter} filter @returns {[HTMLElement[], () => void]} */
function graphSections(page, filter) {
  const options = page.graphs.map(({ name }) => make("option", {}, [name]));
  const event = make("select", { ariaLabel: "Event", onchange: update }, options);
  const [total, list, details] = [make("output", { id: "total" }), make("div"), make("div")];
  let chosen = 0;
  let model = filtered();
  const flame = new Flame(model, choose);

  /** @returns {Model} */
  function filtered() {
    const graph = page.graphs[event.selectedIndex];
    return new Model(graph, page.stacks[graph.stacks], filter);
  }

  /** @param {number} id @returns {void} */
  function choose(id) {
    const hadFocus = details.contains(document.activeElement);
    chosen = id;
    details.replaceChildren(...(id > 0 ? [functionSection(page, model, id, choose)] : []));
    if (hadFocus) details.querySelector("button")?.focus();
  }

  /** @returns {void} */
  function show() {
    total.value = model.describe(model.totals[0]).replace(/^[\d.]+%, /, "");
    flame.show(model);
    list.replaceChildren(...(model.graph.is_change ? [] : [functionsSection(model, choose)]));
    choose(chosen);
  }

  /** @returns {void} */
  function update() {
    const { stacks } = model;
    model = filtered();
    if (model.stacks !== stacks) chosen = 0;
    show();
  }

  show();
  const columns = make("div", { className: "columns" }, [list, details]);
  return [[make("p", { className: "controls" }, [event, total]), flame.element, columns], update];
}

/** @returns {void} */
function main() {
  /** @type {Page} */
  const page = JSON.parse(document.getElementById("data")?.textContent ?? "");
  /** @type {Filter} */
  const filter = { slices: null, lanes: new Set() };
  const [graphs, update] = page.graphs.length > 0 ? graphSections(page, filter) : [[], () => {}];
  const timeline = page.timeline?.lanes.length
    ? [timelineSection(page.timeline, filter, update)]
    : [];
  document.title = `selfprof: ${page.title}`;
  document.body.append(
    header(page),
    make("main", {}, [...timeline, ...graphs, ...page.sections.map(plainSection)]),
  );
}

main();
