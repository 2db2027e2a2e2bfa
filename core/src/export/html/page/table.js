// A table that sorts by any column, and shows its rows a screenful at a time.

const ROWS_AT_A_TIME = 25;

/**
 * @param {string[]} columns
 * @param {Cell[][]} rows
 * @param {((row: number) => void)=} choose Makes each row's last cell a button.
 * @returns {HTMLElement}
 */
function sortableTable(columns, rows, choose) {
  const order = rows.map((_, index) => index);
  const body = make("tbody");
  let shown = ROWS_AT_A_TIME;
  const more = button("Show more rows", () => {
    shown *= 4;
    fill();
  });
  const isFigure = columns.map((_, column) => rows.some((row) => row[column][1] !== null));

  /** @returns {void} */
  function fill() {
    const lines = order.slice(0, shown).map((index) => {
      const cells = rows[index].map(([text], column) => {
        const chooses = choose && column === columns.length - 1;
        const content = chooses ? button(text, () => choose(index)) : text;
        return make("td", { className: isFigure[column] ? "figure" : "" }, [content]);
      });
      return make("tr", {}, cells);
    });
    body.replaceChildren(...lines);
    more.hidden = shown >= rows.length;
  }

  /** @type {HTMLTableCellElement[]} */
  const heads = columns.map((name, column) => {
    const sort = button(name, () => {
      const before = heads[column].ariaSort;
      const descends = before ? before === "ascending" : isFigure[column];
      for (const head of heads) head.ariaSort = null;
      heads[column].ariaSort = descends ? "descending" : "ascending";
      order.sort((a, b) => {
        const [[aText, aValue], [bText, bValue]] = [rows[a][column], rows[b][column]];
        return (descends ? -1 : 1) * ((aValue ?? 0) - (bValue ?? 0) || aText.localeCompare(bText));
      });
      fill();
    });
    return make("th", { className: isFigure[column] ? "figure" : "" }, [sort]);
  });
  fill();
  const table = make("table", {}, [make("thead", {}, [make("tr", {}, heads)]), body]);
  return make("div", { className: "table" }, [table, more]);
}
