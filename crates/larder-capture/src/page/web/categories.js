// The categories against their budgets.

import { el, key, meter, section } from "./dom.js";
import { count, percent, size } from "./format.js";
import { sortableTable } from "./table.js";

/** @import { Category, Data } from "./data.js" */

/** A category has one colour all over the page. @param {Data} data @param {string} name */
export function categoryColour(data, name) {
  const band = data.timeline.bands.indexOf(name);
  return `band-${band < 0 ? 8 : band}`;
}

/** @param {Category} category */
function budgetUse({ budget, peak_bytes }) {
  return budget === null ? -1 : peak_bytes / Math.max(1, budget);
}

/** @param {Category} category */
function budgetCell(category) {
  if (category.budget === null) return el("span", "faint", "none");
  const [share, colour] = [budgetUse(category), category.over_budget ? "over" : "within"];
  const words = el("span", colour, `${percent(share)} of ${size(category.budget)}`);
  return el("span", "budget", words, meter(share, colour));
}

/** @param {Data} data */
export function categoriesSection(data) {
  if (data.report.categories.length === 0) return null;
  /**
   * @param {string} title @param {(row: Category) => number} value @param {typeof size} format
   * @returns {import("./table.js").Column<Category>}
   */
  const column = (title, value, format) => ({ title, value, show: (row) => format(value(row)) });
  const table = sortableTable(
    "Categories",
    [
      {
        title: "Category",
        isText: true,
        value: (row) => row.name.toLowerCase(),
        show: (row) => key(categoryColour(data, row.name), el("span", "cut", row.name)),
      },
      column("Peak", (row) => row.peak_bytes, size),
      column("Live at the end", (row) => row.live_bytes, size),
      column("Live blocks", (row) => row.live_blocks, count),
      column("Allocations", (row) => row.allocations, count),
      column("Allocated", (row) => row.allocated_bytes, size),
      { title: "Peak against budget", value: budgetUse, show: budgetCell },
    ],
    "Peak",
  );
  table.setRows(data.report.categories);
  return section("Categories", table.element);
}
