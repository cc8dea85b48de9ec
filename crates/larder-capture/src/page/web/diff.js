// Shows the comparison that is in the file.

import { callerChanges, categoryChanges, changeFigures, changeWords, COMPARED } from "./changes.js";
import { textFilter } from "./controls.js";
import { el, note, section } from "./dom.js";
import { count, pathEnd, plain, sentence } from "./format.js";
import { goTo, topBar } from "./header.js";
import { view } from "./view.js";

/** @import { CallerChange, Compared, Diff } from "./changes.js" */

/** @param {CallerChange[]} rows @param {Compared} measure @param {number} top */
function rankingSection(rows, measure, top) {
  const table = callerChanges(measure.name, rows, measure);
  const [texts, nothing] = [rows.map(changeWords), note("No caller that changed matches.")];
  view.watch(["search"], () => {
    const words = (view.get("search") ?? "").toLowerCase().split(/\s+/);
    const matching = rows.filter((_, at) => words.every((word) => texts[at].includes(word)));
    table.setRows(matching);
    [table.element.hidden, nothing.hidden] = [matching.length === 0, matching.length > 0];
  });
  const cap = `Only the ${count(top)} largest changes are here; “--top” lists more.`;
  return section(measure.name, table.element, nothing, rows.length === top && note(cap));
}

/** @param {{diff: Diff, sides: [string, string], top: number}} comparison */
function showComparison({ diff, sides, top }) {
  // A moment has neither a peak nor frames.
  const measures = Object.values(COMPARED).filter((it) => diff.before[it.id] + diff.after[it.id]);
  const rankings = measures.flatMap((measure) => {
    const rows = measure.id === "live_blocks" ? [] : diff[measure.id];
    return rows.length > 0 ? [rankingSection(rows, measure, top)] : [];
  });
  const totals = section(
    "Totals",
    ...diff.warnings.map((it) =>
      el("p", "warning", el("span", "badge", "Warning"), `${sentence(it)}.`),
    ),
    changeFigures(diff, measures),
    rankings.length === 0 && top > 0 && el("p", "clear", "No caller was seen to change."),
  );
  const sections = [totals, ...rankings];
  if (diff.categories.length > 0) {
    sections.push(section("Categories", categoryChanges("Categories", diff.categories, measures)));
  }

  document.title = `${plain(sides.map((side) => pathEnd(side, 1)).join(" → "))} · Larder`;
  const names = ["Before", "After"].map((side, at) =>
    el("span", "side", el("span", "facts", side), el("code", {}, sides[at])),
  );
  const search = textFilter("Search the callers", "search", "Search the callers ( / )");
  document.body.append(
    topBar(sections, rankings.length > 0 ? search : undefined),
    el("main", {}, el("div", "heading", el("h1", {}, "What changed"), ...names), ...sections),
  );
  goTo(view.get("part") ?? "");
}

showComparison(JSON.parse(document.getElementById("data")?.textContent ?? ""));
