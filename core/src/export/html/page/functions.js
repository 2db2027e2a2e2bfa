// The table of functions, and one function's callers, callees and source.

/** @param {Model} model @param {(id: number) => void} choose @returns {HTMLElement} */
function functionsSection(model, choose) {
  const own = model.ownByFunction();
  const whole = model.totals[0][0];
  const sums = [...model.sumBy((id) => id)].map(([id, total]) => ({
    id,
    total,
    self: own.get(id) ?? noCost(),
  }));
  sums.sort((a, b) => b.self[0] - a.self[0] || b.total[0] - a.total[0]);
  /** @type {Cell[][]} */
  const rows = sums.map(({ id, total, self }) => {
    const { name, dso, kind } = model.stacks.functions[id];
    return [
      [percent(self[0], whole), self[0]],
      [percent(total[0], whole), total[0]],
      [wholeNumbers.format(self[1]), self[1]],
      [dso, null],
      [kind === "inlined" ? `${name} (inlined)` : name, null],
    ];
  });
  const columns = ["self", "total", "samples", "binary", "function"];
  return section("Functions", [sortableTable(columns, rows, (row) => choose(sums[row].id))]);
}

/** @param {Page} page @param {Model} model @param {number} id @param {(id: number) => void} choose @returns {HTMLElement} */
function functionSection(page, model, id, choose) {
  /** @param {string} title @param {Map<number, Cost>} sums @returns {HTMLElement} */
  function neighbours(title, sums) {
    const sorted = [...sums].sort((a, b) => b[1][0] - a[1][0]);
    /** @type {Cell[][]} */
    const rows = sorted.map(([other, cost]) => [
      [model.describe(cost), cost[0]],
      [model.stacks.functions[other].name, null],
    ]);
    const table = sortableTable(["cost", title], rows, (row) => choose(sorted[row][0]));
    return Object.assign(table, { role: "group", ariaLabel: title });
  }

  const parts = [
    make("h3", {}, [model.stacks.functions[id].name]),
    neighbours(
      "callers",
      model.sumBy((callee, caller) => (callee === id ? caller : undefined)),
    ),
    neighbours(
      "callees",
      model.sumBy((callee, caller) => (caller === id ? callee : undefined)),
    ),
  ];
  const annotation = page.annotations[id];
  if (annotation) {
    const lines = annotation.map(({ kind, text, heat }) => {
      const line = make("div", { className: kind }, [text || " "]);
      line.style.background = `color-mix(in srgb, var(--grew) ${60 * heat}%, transparent)`;
      return line;
    });
    parts.push(
      make("p", { className: "legend" }, ["The annotation covers all threads and all time."]),
    );
    parts.push(make("pre", { className: "annotation", tabIndex: 0 }, lines));
  } else if (!model.graph.is_change) {
    parts.push(
      make("p", { className: "legend" }, [
        "Only the hottest functions are annotated here, with what is inlined in them; `selfprof annotate` shows any.",
      ]),
    );
  }
  return section("Function", parts);
}
