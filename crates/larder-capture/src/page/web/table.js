// A table that sorts by any column, shows its rows in batches, and may open them. The view holds its
// order and its open rows.

import { button, el, fill, shownCounts } from "./dom.js";
import { count, slug } from "./format.js";
import { keepingPlace } from "./rebuild.js";
import { listInView, view } from "./view.js";

/** @import { Child } from "./dom.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} value What it sorts by.
 * @property {(row: Row) => Child} show
 * @property {boolean} [isText]
 * @property {string} [hint]
 */

/**
 * A row opens into `details`, or into further rows.
 * @template Row
 * @typedef {object} Opening
 * @property {(row: Row) => string} key Its name in the address.
 * @property {(row: Row, sorted: (rows: Row[]) => Row[]) => Child[]} [details]
 * @property {(row: Row) => Row[]} [children]
 */

const FIRST_ROWS = 15;

/**
 * @param {string} title @param {(id: number) => number} value @param {(value: number) => string} format
 * @returns {Column<number>}
 */
export function figureColumn(title, value, format) {
  return {
    title,
    value,
    show: (id) => (value(id) ? format(value(id)) : el("span", "faint", format(0))),
  };
}

/** Opens a row of a table, and scrolls to it. @param {string} label @param {string} key @param {Record<string, null>} changes To the view. */
export function revealRow(label, key, changes = {}) {
  const name = `open-${slug(label)}`;
  view.set({ ...changes, [name]: [...new Set([...listInView(name), key])].join(".") });
  const opens = document.querySelector(`table[aria-label="${label}"] [data-key="${key}"] .opens`);
  if (!(opens instanceof HTMLElement)) return;
  opens.focus({ preventScroll: true });
  opens.scrollIntoView({ block: "center" });
}

/**
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {string} firstSort The title of the column to sort by at first.
 * @param {Opening<Row>} [opening]
 */
export function sortableTable(label, columns, firstSort, opening) {
  /** @type {Row[]} */
  let rows = [];
  const [sortName, openName] = [`sort-${slug(label)}`, `open-${slug(label)}`];
  const first = columns.find((column) => column.title === firstSort) ?? columns[0];
  const [body, footer] = [el("tbody"), el("div")];
  const kinds = columns.map((column) => (column.isText ? "text" : "number"));

  function order() {
    const [name, way] = listInView(sortName);
    return {
      column: columns.find((it) => slug(it.title) === name) ?? first,
      ascending: way === "up",
    };
  }

  const heads = columns.map((column, index) => {
    const sort = button(column.title, () => {
      const now = order();
      const ascending = column === now.column ? !now.ascending : column.isText;
      view.set({ [sortName]: slug(column.title) + (ascending ? ".up" : "") });
    });
    return el("th", { scope: "col", class: kinds[index], title: column.hint ?? "" }, sort);
  });

  /** Rows that are equal keep the first order. @param {Row[]} some @returns {Row[]} */
  function sorted(some, { column, ascending } = order()) {
    const ordered =
      column.isText && column !== first ? sorted(some, { column: first, ascending: false }) : some;
    const sign = ascending ? 1 : -1;
    return ordered
      .map((row) => ({ row, value: column.value(row) }))
      .sort((a, b) => sign * (Number(a.value > b.value) - Number(a.value < b.value)))
      .map(({ row }) => row);
  }

  /** @param {Row} row @param {number} depth @param {Set<string>} open @returns {HTMLElement[]} */
  function rowElements(row, depth, open) {
    const cells = columns.map((column, index) => el("td", kinds[index], column.show(row)));
    if (!opening) return [el("tr", {}, ...cells)];
    const [key, children] = [opening.key(row), opening.children?.(row) ?? []];
    const toggle = () => {
      if (!open.delete(key)) open.add(key);
      view.set({ [openName]: [...open].join(".") });
    };
    const name = cells[0].firstChild;
    const opens = opening.details || children.length > 0;
    const attributes = { class: "opens", "aria-expanded": String(open.has(key)) };
    fill(cells[0], [opens ? button(name, toggle, attributes) : el("span", "leaf", name)]);
    cells[0].style.setProperty("--depth", String(depth));
    const line = el("tr", { "data-key": key }, ...cells);
    if (!opens || !open.has(key)) return [line];
    if (opening.details) {
      const cell = el("td", { colspan: columns.length }, ...opening.details(row, sorted));
      return [line, el("tr", { class: "stacks", "data-key": `${key} open` }, cell)];
    }
    const { lines, more } = batch(children, depth + 1, open, `${label} ${key}`);
    const cell = el("td", { class: "text", colspan: columns.length }, more);
    cell.style.setProperty("--depth", String(depth + 2));
    return [line, ...lines, ...(more ? [el("tr", {}, cell)] : [])];
  }

  /**
   * Leaves out the rows that cannot be among the first, since sorting them all would be slow.
   * @param {Row[]} some @param {number} length @param {(row: Row) => unknown} isKept
   */
  function contenders(some, length, isKept) {
    const { column, ascending } = order();
    if (column.isText || some.length <= length) return some;
    const ranks = new Float64Array(some.length);
    some.forEach((row, at) => (ranks[at] = (ascending ? 1 : -1) * Number(column.value(row))));
    const last = ranks.toSorted()[length - 1];
    let ties = length;
    return some.filter(
      (row, at) => ranks[at] < last || (ranks[at] === last && ties-- > 0) || isKept(row),
    );
  }

  /**
   * The first rows, and the open ones wherever they rank.
   * @param {Row[]} some @param {number} depth @param {Set<string>} open @param {string} name
   */
  function batch(some, depth, open, name) {
    const length = shownCounts.get(name) ?? FIRST_ROWS;
    /** @param {Row} row */
    const isOpen = (row) => open.size > 0 && opening && open.has(opening.key(row));
    const shown = sorted(contenders(some, length, isOpen)).filter(
      (row, rank) => rank < length || isOpen(row),
    );
    const showMore = () => {
      shownCounts.set(name, length + 4 * FIRST_ROWS);
      draw();
    };
    const words = `Show more (${count(some.length - shown.length)} left)`;
    return {
      lines: shown.flatMap((row) => rowElements(row, depth, open)),
      more:
        shown.length < some.length &&
        button(words, showMore, { class: "more", "data-key": `more ${name}` }),
    };
  }

  function draw() {
    const { column, ascending } = order();
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[columns.indexOf(column)].setAttribute(
      "aria-sort",
      ascending ? "ascending" : "descending",
    );
    const { lines, more } = batch(rows, 0, new Set(listInView(openName)), label);
    keepingPlace(element, () => {
      fill(body, lines);
      fill(footer, [more]);
    });
  }

  const head = el("thead", {}, el("tr", {}, ...heads));
  const table = el("table", { "aria-label": label }, head, body);
  const element = el("div", { "data-key": label }, el("div", "scrolls", table), footer);
  view.watch([sortName, openName], draw);
  return {
    element,
    /** @param {Row[]} next */
    setRows(next) {
      rows = next;
      draw();
    },
  };
}
