// What a watched program has gained since the user set a baseline.

import { callerChanges, categoryChanges, changeFigures, changeIn, COMPARED } from "./changes.js";
import { button, el, note, section } from "./dom.js";
import { count, counted, frameUnit } from "./format.js";
import { view } from "./view.js";

/** @typedef {{from: number, to: number, top: number, diff: import("./changes.js").Diff}} Gains Both count the frames that had ended. */

/** @param {Gains} gains @param {import("./data.js").Report} report */
export function baselineSection({ from, to, top, diff }, report) {
  const { live, blocks } = COMPARED;
  const unit = frameUnit(report);
  const since = from > 0 ? `the end of ${unit} ${count(from - 1)}` : "the start";
  const clear = button("Clear the baseline", () => view.set({ baseline: null }));
  const callers = diff.live_bytes;
  const categories = diff.categories.filter((it) => changeIn(it, live) || changeIn(it, blocks));
  const hasCategories = report.categories.length > 1 && categories.length > 0;
  const nothing =
    report.site_count === 0
      ? "No call stacks are recorded at this level, so no caller can be named."
      : "No caller is seen to hold more than it did at the baseline.";
  return section(
    "Gained",
    el(
      "div",
      "tools",
      note(`In ${counted(to - from, unit)}, since ${since}`),
      el("span", "joined", clear),
    ),
    changeFigures(diff, [live, blocks]),
    callers.length > 0 ? callerChanges("Gains", callers, live, [blocks]).element : note(nothing),
    callers.length > 0 &&
      note("Callers count the bytes that they asked for, and totals those that the heap gave."),
    callers.length === top && note(`Only the ${count(top)} largest gains are listed.`),
    hasCategories && categoryChanges("Gains by category", categories, [live, blocks]),
  );
}
