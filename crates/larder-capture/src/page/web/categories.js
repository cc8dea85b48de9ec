// The categories, nested, against their budgets.

import { textFilter } from "./controls.js";
import { el, meter, note, section } from "./dom.js";
import { withError } from "./estimate.js";
import { count, frameUnit, percent, rate, size } from "./format.js";
import { figureColumn, sortableTable } from "./table.js";
import { view } from "./view.js";

/** @import { Category } from "./data.js" */

/** Fewer are found at a glance. */
const MANY_CATEGORIES = 15;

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

/** @param {import("./selection.js").FrameSelection} selection @param {import("./category-tree.js").CategoryTree} tree */
export function categoriesSection(selection, tree) {
  const { categories } = selection.data.report;
  if (categories.length === 0) return null;
  const unit = frameUnit(selection.data.report);
  /** @type {Category[]} */
  const byId = [];
  for (const category of categories) byId[category.id] = category;
  /** @param {number[]} ids */
  const used = (ids) => ids.filter((id) => byId[id]);
  const words = () => view.get("category")?.toLowerCase().split(/\s+/).filter(Boolean) ?? [];
  const isNested = () => words().length === 0;
  let [allocations, bytes] = [tree.totals([]), tree.totals([])];
  const ofFrames = [
    figureColumn(`Per ${unit}`, (id) => allocations[id] / (selection.frames || 1), rate),
    figureColumn(`Bytes/${unit}`, (id) => bytes[id] / (selection.frames || 1), size),
  ];
  const charged = figureColumn("Charged", (id) => byId[id].charged_bytes, size);
  charged.hint = "The part of what is live that lies in arenas, pools, the GPU and the like";
  const table = sortableTable(
    "Categories",
    [
      tree.column(isNested),
      {
        title: "Peak",
        value: (id) => byId[id].peak_bytes,
        show: (id) =>
          withError({ value: byId[id].peak_bytes, error: byId[id].peak_bytes_error }, size),
      },
      figureColumn("Live at the end", (id) => byId[id].live_bytes, size),
      ...(categories.some((it) => it.charged_bytes > 0) ? [charged] : []),
      figureColumn("Live blocks", (id) => byId[id].live_blocks, count),
      figureColumn("Allocations", (id) => byId[id].allocations, count),
      figureColumn("Allocated", (id) => byId[id].allocated_bytes, size),
      ...(selection.table.length > 0 ? ofFrames : []),
      {
        title: "Peak against budget",
        value: (id) => budgetUse(byId[id]),
        show: (id) => budgetCell(byId[id]),
      },
    ],
    "Peak",
    { key: (id) => tree.key(id), children: (id) => (isNested() ? used(tree.children[id]) : []) },
  );
  view.watch(["frames", "category"], () => {
    allocations = tree.totals(selection.categoryActivity.allocations.values);
    bytes = tree.totals(selection.categoryActivity.bytes.values);
    const wanted = words();
    /** @param {Category} category */
    const matches = ({ name }) => wanted.every((word) => name.toLowerCase().includes(word));
    table.setRows(isNested() ? used(tree.roots) : categories.filter(matches).map((it) => it.id));
  });
  const hasFilter = categories.length > MANY_CATEGORIES || !isNested();
  return section(
    "Categories",
    hasFilter &&
      el(
        "div",
        "tools",
        textFilter(
          "Find a category",
          "category",
          `Find among ${count(categories.length)} categories`,
        ),
      ),
    table.element,
    categories.some((it) => it.depth > 0) &&
      note("A category’s figures include those of the categories in it."),
  );
}
