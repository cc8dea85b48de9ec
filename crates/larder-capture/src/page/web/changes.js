// Tables of what changed between two captures, or since a baseline.

import { el, figure, placed } from "./dom.js";
import { withError } from "./estimate.js";
import { count, counted, percent, rate, size } from "./format.js";
import { callLine, callOfFrame, stackList } from "./stack.js";
import { sortableTable } from "./table.js";
import { digest } from "./view.js";

/** @import { Origin } from "./data.js" */
/** @import { Column } from "./table.js" */

/** @typedef {"live_bytes" | "peak_bytes" | "allocations" | "allocations_per_frame"} Ranked */
/** @typedef {Record<Ranked | "live_blocks", number>} SideFigures */
/** @typedef {{before: SideFigures, after: SideFigures}} Sides */
/** @typedef {Sides & {name: string}} CategoryChange */
/** @typedef {Sides & Origin & Record<"before_error" | "after_error" | "change_error", SideFigures>} CallerChange */
/** @typedef {Sides & Record<Ranked, CallerChange[]> & {warnings: string[], categories: CategoryChange[]}} Diff */
/** @typedef {{id: keyof SideFigures, name: string, format: (value: number) => string}} Compared */

/** @satisfies {Record<string, Compared>} */
export const COMPARED = {
  perFrame: { id: "allocations_per_frame", name: "Allocations per frame", format: rate },
  peak: { id: "peak_bytes", name: "Peak bytes", format: size },
  live: { id: "live_bytes", name: "Live bytes", format: size },
  blocks: { id: "live_blocks", name: "Live blocks", format: count },
  allocations: { id: "allocations", name: "Allocations", format: count },
};

/** @param {Sides} sides @param {Compared} measure */
export function changeIn({ before, after }, { id }) {
  return Math.abs(after[id] - before[id]) < 0.005 ? 0 : after[id] - before[id];
}

/** @param {number} change */
function directionOf(change) {
  return change > 0 ? "rise" : change < 0 ? "fall" : "faint";
}

/** With its sign. @param {Sides} sides @param {Compared} measure */
function changeText(sides, measure, error = 0) {
  const change = changeIn(sides, measure);
  const amount = withError({ value: Math.abs(change), error }, measure.format);
  const words = change === 0 ? "=" : `${change > 0 ? "+" : "−"}${amount}`;
  return el("span", directionOf(change), words);
}

/** @param {Sides} totals @param {Compared[]} measures */
export function changeFigures(totals, measures) {
  const figures = measures.map((measure) => {
    const [before, after] = [totals.before[measure.id], totals.after[measure.id]];
    const change = changeIn(totals, measure);
    const way = change > 0 ? "more" : "less";
    const share = before > 0 && change ? `, ${percent(Math.abs(change) / before)} ${way}` : "";
    const both = `${measure.format(before)} → ${measure.format(after)}${share}`;
    return figure(measure.name, changeText(totals, measure), both);
  });
  return el("dl", "figures", ...figures);
}

/** @param {string} label @param {CategoryChange[]} rows @param {Compared[]} measures */
export function categoryChanges(label, rows, measures) {
  /** @type {Column<CategoryChange>[]} */
  const columns = measures.map((measure) => ({
    title: measure.name,
    value: (row) => Math.abs(changeIn(row, measure)),
    show: (row) => {
      const [before, after] = [row.before, row.after].map((it) => measure.format(it[measure.id]));
      return el("span", { title: `${before} → ${after}` }, changeText(row, measure));
    },
  }));
  columns.unshift({
    title: "Category",
    isText: true,
    value: (row) => row.name.toLowerCase(),
    show: (row) => el("span", "key", el("span", "cut", row.name)),
  });
  const table = sortableTable(label, columns, COMPARED.live.name);
  table.setRows(rows);
  return table.element;
}

/** @param {CallerChange} row */
function changedCaller({ stack, site_count }) {
  if (stack.length === 0) return el("span", "call faint", "(no stack was recorded)");
  const stacks = site_count > 1 && el("span", "tag", counted(site_count, "stack"));
  return el("span", "caller-line", callLine(callOfFrame(stack[0])), stacks);
}

/** Everything that a search looks through. @param {CallerChange} row */
export function changeWords({ category, via, stack }) {
  const calls = stack.map(callOfFrame).flatMap((call) => [call.name, call.place]);
  return [category, via, ...calls].join("\n").toLowerCase();
}

/**
 * Callers, with the largest change first. Each opens its stack that changed most.
 * @param {string} label @param {CallerChange[]} rows @param {Compared} measure @param {Compared[]} [beside]
 */
export function callerChanges(label, rows, measure, beside = []) {
  const { id, format } = measure;
  const largest = rows.reduce((most, row) => Math.max(most, Math.abs(changeIn(row, measure))), 0);
  /** @param {string} title @param {"before" | "after"} side @returns {Column<CallerChange>} */
  const sideColumn = (title, side) => ({
    title,
    value: (row) => row[side][id],
    show: (row) => withError({ value: row[side][id], error: row[`${side}_error`][id] }, format),
  });
  /** @param {CallerChange} row */
  const withBar = (row) => {
    const change = changeIn(row, measure);
    const bar = placed(el("i"), { width: Math.abs(change) / largest });
    const words = changeText(row, measure, row.change_error[id]);
    return el("span", "budget", words, el("span", `meter ${directionOf(change)}`, bar));
  };
  /** @type {Column<CallerChange>[]} */
  const columns = [
    {
      title: "Caller",
      isText: true,
      value: (row) => (row.stack[0]?.function ?? "").toLowerCase(),
      show: changedCaller,
    },
    {
      title: "Category",
      isText: true,
      value: (row) => row.category.toLowerCase(),
      show: (row) => el("span", "key", el("span", "cut", row.category)),
    },
    { title: "Change", value: (row) => Math.abs(changeIn(row, measure)), show: withBar },
    ...beside.map((other) => ({
      title: other.name,
      value: (/** @type {CallerChange} */ row) => Math.abs(changeIn(row, other)),
      show: (/** @type {CallerChange} */ row) => changeText(row, other, row.change_error[other.id]),
    })),
    sideColumn("Before", "before"),
    sideColumn("After", "after"),
  ];
  const table = sortableTable(label, columns, "Change", {
    key: ({ category, stack }) => {
      const { name = "", place = "" } = stack.length > 0 ? callOfFrame(stack[0]) : {};
      return digest([category, name, place, place.includes(":") || stack[0]?.offset].join());
    },
    details: ({ via, site_count, stack }) => {
      const facts = [
        via && `It allocates through ${via}`,
        site_count > 1 && `Of ${counted(site_count, "stack")}, this one changed most`,
      ];
      return [
        el("p", "facts", facts.filter(Boolean).join(" · ")),
        stackList(stack.map(callOfFrame)),
      ];
    },
  });
  table.setRows(rows);
  return table;
}
