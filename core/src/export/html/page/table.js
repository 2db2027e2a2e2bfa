// A table that sorts by any column, and makes its rows as they come into sight.

const ROWS_AT_A_TIME = 25;

/** @template Row */
class Table {
  /**
   * @param {string} id Its name in the state.
   * @param {Update} update @param {((row: Row) => void) | null} choose
   */
  constructor(id, update, choose) {
    this.id = id;
    this.update = update;
    this.choose = choose;
    this.head = make("tr");
    this.body = make("tbody");
    const table = make("table", {}, [make("thead", {}, [this.head]), this.body]);
    this.element = div("scrolls", [table]);
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Column<Row>[]} */
    this.columns = [];
    this.element.onscroll = () => {
      const { scrollTop, scrollHeight, clientHeight } = this.element;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.grow(this.body.rows.length);
    };
    if (!choose) this.element.tabIndex = 0;
    this.body.onkeydown = (event) => {
      const by = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
      if (by === undefined || !(event.target instanceof HTMLTableRowElement)) return;
      event.preventDefault();
      const at = event.target.sectionRowIndex + by;
      this.grow(at);
      this.body.rows[at]?.focus();
      this.body.rows[at]?.click();
    };
  }

  /** `rows` stand in their order until the state has one. @param {Column<Row>[]} columns @param {Row[]} rows @param {string[]} sorts @returns {void} */
  fill(columns, rows, sorts) {
    const others = sorts.filter((sort) => !sort.startsWith(`${this.id}.`));
    const [, by, direction] = sorts.find((sort) => !others.includes(sort))?.split(".") ?? [];
    const column = columns.find(({ title }) => title === by);
    const sign = direction === "ascending" ? 1 : -1;
    const keyed = rows.map((row) => ({ row, key: column?.order(row) ?? 0 }));
    if (column) keyed.sort((a, b) => (a.key < b.key ? -sign : a.key > b.key ? sign : 0));
    this.rows = keyed.map(({ row }) => row);
    this.columns = columns;
    const heads = columns.map(({ title, className }) => {
      const isAscending = title === by ? sign < 0 : !className.includes("figure");
      const sort = [...others, `${this.id}.${title}.${isAscending ? "ascending" : "descending"}`];
      const control = button(title, () => this.update({ sort }), { name: `${this.id}.${title}` });
      return make("th", { className, ariaSort: title === by ? direction : null }, [control]);
    });
    this.head.replaceChildren(...heads);
    this.body.replaceChildren();
    this.element.scrollTop = 0;
    this.grow(0);
  }

  /** Makes the rows up to a little past `index`. @param {number} index @returns {void} */
  grow(index) {
    for (const row of this.rows.slice(this.body.rows.length, index + ROWS_AT_A_TIME)) {
      const cells = this.columns.map(({ className, cell }) =>
        make("td", { className }, [cell(row)]),
      );
      const line = make("tr", {}, cells);
      if (this.choose) {
        line.tabIndex = this.body.rows.length === 0 ? 0 : -1;
        line.onclick = () => this.choose?.(row);
      }
      this.body.append(line);
    }
  }

  /** Marks the chosen row, and shows it if it is among the first. @param {(row: Row) => boolean} isChosen @returns {void} */
  mark(isChosen) {
    const at = this.rows.findIndex(isChosen);
    if (at >= this.body.rows.length && at < 8 * ROWS_AT_A_TIME) this.grow(at);
    const chosen = this.body.rows[at];
    for (const line of this.body.rows) line.ariaSelected = String(line === chosen);
    if (chosen && at > 0) bringIntoView(this.element, chosen);
  }
}

/** A heading, with any of lines, a table, and text of fixed width. @param {Section} content @param {number} index @param {Update} update @returns {Part} */
function sectionPanel({ title, lines, columns, rows, verbatim }, index, update) {
  /** @type {Table<Cell[]>} */
  const table = new Table(`section${index}`, update, null);
  const described = columns.map((name, at) => {
    const isFigure = rows.some((row) => row[at][1] !== null);
    const most = rows.reduce((largest, row) => Math.max(largest, row[at][1] ?? 0), 0);
    /** @type {Column<Cell[]>} */
    const column = {
      title: name,
      className: `${isFigure ? "figure" : "code"}${at > 2 ? " minor" : ""}`,
      cell: (row) =>
        at === 1 && isFigure ? withBar(row[at][0], (row[at][1] ?? 0) / most) : row[at][0],
      order: (row) => (isFigure ? (row[at][1] ?? -1) : row[at][0]),
    };
    return column;
  });
  const fill = remember((/** @type {string[]} */ sorts) => table.fill(described, rows, sorts));
  const element = make("details", { className: "panel plain", open: rows.length > 0 }, [
    make("summary", {}, [make("h2", {}, [title])]),
    ...lines.map((line) => make("p", {}, [line])),
    rows.length > 0 && table.element,
    verbatim.length > 0 && make("pre", { tabIndex: 0 }, [verbatim.join("\n")]),
  ]);
  return { element, draw: ({ state }) => fill(state.sort) };
}
