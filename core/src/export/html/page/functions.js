// The table of functions, for a recording and for a comparison.

/** Idle threads come last, so that they bury nothing. @param {number} id @param {number} cost @returns {number} */
function rank(id, cost) {
  return id === IDLE ? Number.MIN_VALUE : cost;
}

/** @param {Figures} figures @param {boolean} inline @returns {Column<number>[]} */
function functionColumns(figures, inline) {
  const { functions, whole, code, shaped, selection } = figures;
  const { own, hottest } = functions;
  const hotLines = hotLinesOnce(shaped, selection.costs, inline);
  /** @param {number} id @returns {string} */
  function place(id) {
    const frame = hotLines[id];
    if (frame < 0 || code.frames.line[frame] === 0)
      return figures.binary(id).replace(".kallsyms]", "]");
    return `${fileName(code.files[code.frames.file[frame]])}:${code.frames.line[frame]}`;
  }
  return [
    {
      title: "self",
      className: "figure",
      cell: (id) => withBar(percent(own[COST * id], whole), own[COST * id] / own[COST * hottest]),
      order: (id) => own[COST * id],
    },
    {
      title: { ns: "time", bytes: "bytes", count: "count" }[figures.graph.unit],
      className: "figure minor",
      cell: (id) => figures.amount(own[COST * id]),
      order: (id) => own[COST * id],
    },
    {
      title: "total",
      className: "figure",
      cell: (id) => figures.total(id)[1] + percent(figures.total(id)[0], whole),
      order: (id) => figures.total(id)[0],
    },
    {
      title: "function",
      className: "name",
      cell: (id) =>
        div("named", [swatch(OWNERS[unfolded(code.functions.owner[id])]), figures.name(id)]),
      order: (id) => figures.shortName(id),
    },
    {
      title: "hot line",
      className: "place minor",
      cell(id) {
        const [, file, line = ""] = place(id).match(/^(.*?)(:\d+)?$/s) ?? [];
        const title = `${place(id)} in ${figures.binary(id)}`;
        return make("span", { className: "symbol", title }, [
          span("path", file),
          span("last", line),
        ]);
      },
      order: place,
    },
  ];
}

/** @param {Figures} figures @returns {Column<ChangeRow>[]} */
function changeColumns(figures) {
  /** @param {ChangeRow} row @returns {string} */
  const signed = (row) => (row.new > row.old ? "+" : "") + figures.amount(row.new - row.old);
  return [
    {
      title: "verdict",
      className: "word",
      cell: (row) => span(`verdict ${row.verdict}`, row.verdict),
      order: (row) => ["slower", "faster", "unclear"].indexOf(row.verdict),
    },
    {
      title: "function",
      className: "name",
      cell: (row) =>
        nameElement(row.function ? figures.shortName(row.function) : row.name, row.name),
      order: (row) => row.name,
    },
    { title: "in", className: "place minor", cell: (row) => row.place, order: (row) => row.place },
    .../** @type {const} */ (["old", "new"]).map((side) => ({
      title: side,
      className: "figure minor",
      cell: (/** @type {ChangeRow} */ row) => figures.amount(row[side]),
      order: (/** @type {ChangeRow} */ row) => row[side],
    })),
    { title: "change", className: "figure", cell: signed, order: (row) => row.new - row.old },
    {
      title: "ratio",
      className: "figure",
      cell: (row) => row.ratio,
      order: (row) => row.new / row.old,
    },
    {
      title: "95% interval",
      className: "figure minor muted",
      cell: (row) => row.interval,
      order: (row) => Number.parseFloat(row.interval),
    },
  ];
}

/** @param {Update} update @param {() => void} chosen Called when the reader has chosen one. @returns {Part} */
function functionsPanel(update, chosen) {
  /** @param {number} id @returns {void} */
  function choose(id) {
    update({ chosen: id, file: 0 });
    chosen();
  }
  /** @type {Table<number>} */
  const costs = new Table("functions", update, choose);
  /** @type {Table<ChangeRow>} */
  const changes = new Table("functions", update, (row) => choose(row.function));
  const element = panel("functions", "Functions", []);
  /** @type {Figures} */
  let figures;
  const fill = remember(
    /** @param {FunctionCosts} functions @param {Uint8Array | null} isMatch @param {string[]} sort @param {boolean} inline */
    ({ ids, own, total }, isMatch, sort, inline) => {
      const { change } = figures.graph;
      const table = change ? changes : costs;
      if (element.firstChild !== table.element) element.replaceChildren(table.element);
      if (change) {
        const rows = change.rows.filter((row) => !isMatch || isMatch[row.function]);
        changes.fill(changeColumns(figures), rows, sort);
        return rows;
      }
      const { owner } = figures.code.functions;
      const rows = ids.filter((id) => !isMatch || isMatch[id]);
      rows.sort(
        (a, b) =>
          rank(b, own[COST * b]) - rank(a, own[COST * a]) ||
          owner[a] - owner[b] ||
          total[COST * b] - total[COST * a],
      );
      costs.fill(functionColumns(figures, inline), rows, sort);
      return rows;
    },
  );
  const mark = remember((/** @type {unknown} */ _rows, /** @type {number} */ id) => {
    if (figures.graph.change) changes.mark((row) => id > 0 && row.function === id);
    else costs.mark((row) => row === id);
  });
  return {
    element,
    draw(view) {
      if (!view.figures) return;
      figures = view.figures;
      const { sort, inline } = view.state;
      mark(fill(figures.functions, figures.isMatch, sort, inline), figures.chosen);
    },
  };
}
