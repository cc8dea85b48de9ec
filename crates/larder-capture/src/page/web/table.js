// A table that sorts by any column, and shows its rows in batches.

import { button, el, fill, inBatches } from "./dom.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} value What it sorts by.
 * @property {(row: Row) => import("./dom.js").Child} show
 * @property {boolean} [isText]
 * @property {string} [hint]
 */

const FIRST_ROWS = 15;

/**
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {string} firstSort The title of the column to sort by at first.
 */
export function sortableTable(label, columns, firstSort) {
  /** @type {Row[]} */
  let rows = [];
  let sortedBy = columns.findIndex((column) => column.title === firstSort);
  let ascending = false;
  const [body, footer] = [el("tbody"), el("div")];
  const kinds = columns.map((column) => (column.isText ? "text" : "number"));

  const heads = columns.map((column, index) => {
    const sort = button(column.title, () => {
      ascending = index === sortedBy ? !ascending : Boolean(column.isText);
      sortedBy = index;
      draw();
    });
    return el("th", { scope: "col", class: kinds[index], title: column.hint ?? "" }, sort);
  });

  /** @param {Row} row */
  const showRow = (row) =>
    el("tr", {}, ...columns.map((column, index) => el("td", kinds[index], column.show(row))));

  function draw() {
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[sortedBy].setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const sign = ascending ? 1 : -1;
    const sorted = rows
      .map((row) => ({ row, value: columns[sortedBy].value(row) }))
      .sort((a, b) => sign * (Number(a.value > b.value) - Number(a.value < b.value)))
      .map(({ row }) => row);
    body.replaceChildren();
    fill(footer, [inBatches(body, sorted, FIRST_ROWS, showRow)]);
  }

  const head = el("thead", {}, el("tr", {}, ...heads));
  const table = el("table", { "aria-label": label }, head, body);
  return {
    element: el("div", {}, el("div", "scrolls", table), footer),
    /** @param {Row[]} next */
    setRows(next) {
      rows = next;
      draw();
    },
  };
}
