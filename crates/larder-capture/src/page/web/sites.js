// The sites, gathered under their real callers.

import { categoryColour } from "./categories.js";
import { el, fill, inBatches, key, note, section } from "./dom.js";
import { estimateOf, isReliable, ofWholeRun, shareOf, withError } from "./estimate.js";
import { count, counted, frameUnit, percent, rate, shortName, size } from "./format.js";
import { rangeWords } from "./per-frame.js";
import { matchingRows } from "./search.js";
import { sortableTable } from "./table.js";
import { callLine, callOfNode, nodesOutwards, stackList } from "./stack.js";

/** @import { Sites } from "./data.js" */
/** @import { Estimate, Figures } from "./estimate.js" */
/** @import { FrameSelection } from "./selection.js" */
/** @typedef {number[]} Caller The rows of one real caller. */

/** @param {Sites} sites @param {number[]} rows @returns {Caller[]} */
function byCaller(sites, rows) {
  /** @type {Map<number, Caller>} */
  const callers = new Map();
  for (const row of rows) {
    const known = callers.get(sites.caller[row]);
    if (known) known.push(row);
    else callers.set(sites.caller[row], [row]);
  }
  return [...callers.values()];
}

/** @param {ArrayLike<number>} column @param {Caller} caller */
function sumOf(column, caller) {
  return caller.reduce((sum, row) => sum + column[row], 0);
}

/**
 * The most that some rows of one caller are known to have held together, and those words. The peaks of
 * several sites may also have fallen together inside a frame.
 * @param {Sites} sites @param {number[]} rows @param {boolean} isWhole They are all of the caller's.
 */
function peakOf(sites, rows, isWhole) {
  const [ofCaller, atMost, callerError] = sites.caller_peaks[sites.caller[rows[0]]];
  const top = rows.reduce((a, b) => (sites.peak_bytes[b] > sites.peak_bytes[a] ? b : a));
  const estimate = isWhole
    ? { value: ofCaller, error: callerError }
    : { value: sites.peak_bytes[top], error: sites.peak_errors[top] ?? 0 };
  const isAll = sumOf(sites.site_count, rows) === 1 || size(estimate.value) === size(atMost);
  const bound = isReliable(estimate)
    ? `≥ ${withError(estimate, size)}`
    : `< ${size(atMost + callerError)}`;
  return { ...estimate, words: isAll ? withError(estimate, size) : bound };
}

/** @param {FrameSelection} selection @param {number} row */
function siteStack({ data: { sites, report }, activity, frames }, row) {
  const nodes = nodesOutwards(sites.tree, sites.innermost_node[row]);
  const calls = nodes.map((node) => callOfNode(sites.tree, node));
  const [least, most] = [size(sites.min_size[row]), size(sites.max_size[row])];
  const blocks = estimateOf(ofWholeRun(sites, "allocations"), [row]);
  const made =
    blocks.error > 0 ? `${withError(blocks, count)} blocks` : counted(blocks.value, "block");
  const facts = [
    `${made} of ${least === most ? most : `${least} to ${most}`}`,
    frames > 0 &&
      `${withError(estimateOf(activity.allocations, [row], frames), rate)} a ${frameUnit(report)}`,
    `peak ${peakOf(sites, [row], false).words}`,
    `${withError(estimateOf(ofWholeRun(sites, "live_bytes"), [row]), size)} live at the end`,
    row >= sites.listed && `${counted(sites.site_count[row], "site")} together`,
  ];
  const stack = stackList(calls, nodes.indexOf(sites.caller_node[row]));
  return el("div", {}, el("p", "facts", facts.filter(Boolean).join(" · ")), stack);
}

/** A caller's name, which opens its stacks in a row below. @param {FrameSelection} selection @param {Caller} caller */
function callerCell(selection, caller) {
  const { sites } = selection.data;
  const stacks = sumOf(sites.site_count, caller);
  const toggle = el(
    "button",
    { type: "button", class: "opens", "aria-expanded": "false" },
    callLine(callOfNode(sites.tree, sites.caller_node[caller[0]])),
    stacks > 1 && el("span", "tag", counted(stacks, "stack")),
  );
  toggle.addEventListener("click", () => {
    const [row, wasOpen] = [toggle.closest("tr"), toggle.ariaExpanded === "true"];
    toggle.ariaExpanded = String(!wasOpen);
    if (wasOpen) return row?.nextElementSibling?.remove();
    const allocations = selection.activity.allocations.values;
    const busiest = caller.toSorted((a, b) => allocations[b] - allocations[a]);
    const list = el("div");
    const more = inBatches(list, busiest, 2, (site) => siteStack(selection, site));
    row?.after(el("tr", "stacks", el("td", { colspan: row.cells.length }, list, more)));
  });
  return toggle;
}

/** @param {FrameSelection} selection @returns {import("./table.js").Column<Caller>[]} */
function siteColumns(selection) {
  const { data, activity } = selection;
  const { sites } = data;
  const unit = frameUnit(data.report);
  /**
   * A figure with too few samples is not ranked.
   * @template {Estimate} Figure
   * @param {string} title @param {string} hint
   * @param {(caller: Caller) => Figure} figure @param {(figure: Figure) => string} words
   */
  const column = (title, hint, figure, words) => {
    /** @param {Estimate} estimate */
    const ranked = (estimate) => (isReliable(estimate) ? estimate.value : 0);
    /** @param {Figure} it */
    const show = (it) => (ranked(it) > 0 ? words(it) : el("span", "faint", words(it)));
    return {
      title,
      hint,
      value: (/** @type {Caller} */ caller) => ranked(figure(caller)),
      show: (/** @type {Caller} */ caller) => show(figure(caller)),
    };
  };
  /** @param {typeof size} format @returns {(estimate: Estimate) => string} */
  const as = (format) => (estimate) => withError(estimate, format);
  /** @param {Figures} figures @returns {(caller: Caller) => Estimate} */
  const perFrame = (figures) => (caller) =>
    estimateOf(figures, caller, Math.max(1, selection.frames));
  /** @param {Parameters<typeof ofWholeRun>[1]} name @returns {(caller: Caller) => Estimate} */
  const whole = (name) => (caller) => estimateOf(ofWholeRun(sites, name), caller);
  /** @param {Caller} caller */
  const freed = (caller) =>
    shareOf(sumOf(activity.freedInFrame, caller), activity.allocations, caller);
  /** @param {Estimate} share */
  const points = ({ value, error }) =>
    percent(value) + (error > 0 ? ` ±${Math.ceil(error * 100)}` : "");
  const rowCounts = new Uint32Array(sites.caller_peaks.length);
  sites.caller.forEach((caller) => rowCounts[caller]++);
  /** @param {Caller} caller */
  const peak = (caller) =>
    peakOf(sites, caller, caller.length === rowCounts[sites.caller[caller[0]]]);
  /** @param {Caller} caller */
  const category = (caller) => sites.category_names[sites.category[caller[0]]];
  const ofFrames = [
    column(
      `Per ${unit}`,
      `Mean allocations in a selected ${unit}`,
      perFrame(activity.allocations),
      as(rate),
    ),
    column(`Bytes/${unit}`, `Mean bytes in a selected ${unit}`, perFrame(activity.bytes), as(size)),
    column("Short-lived", `Blocks freed in the ${unit} that allocated them`, freed, points),
  ];
  return [
    {
      title: "Caller",
      isText: true,
      value: (caller) =>
        shortName(callOfNode(sites.tree, sites.caller_node[caller[0]]).name).toLowerCase(),
      show: (caller) => callerCell(selection, caller),
    },
    {
      title: "Category",
      isText: true,
      value: (caller) => category(caller).toLowerCase(),
      show: (it) => key(categoryColour(data, category(it)), el("span", "cut", category(it))),
    },
    ...(data.steps.length > 0 ? ofFrames : []),
    column("Allocations", "In the whole capture", whole("allocations"), as(count)),
    column("Allocated", "In the whole capture", whole("allocated_bytes"), as(size)),
    column("Peak", "The most that it is known to have held", peak, (it) => it.words),
    column("Live", "At the end of the capture", whole("live_bytes"), as(size)),
  ];
}

/** @param {import("./data.js").Data} data */
function leftOut({ sites, report }) {
  if (sites.listed === report.site_count) return null;
  return note(
    `The ${count(sites.listed)} weightiest of ${count(report.site_count)} sites have their stacks here. `,
    "The others count under their callers",
    sites.unnamed > 0 ? `, but for ${count(sites.unnamed)} that share one row.` : ".",
  );
}

/** @param {FrameSelection} selection @param {(rows: number[]) => void} onSearch Is given the rows that match. */
export function sitesSection(selection, onSearch) {
  const { data } = selection;
  const { sites } = data;
  if (sites.caller.length === 0) {
    const why =
      "No call stacks were recorded. Track at level “sampled” or “full” to see who allocates.";
    return data.report.allocations > 0 ? section("Sites", note(why)) : null;
  }
  const unit = frameUnit(data.report);
  const columns = siteColumns(selection);
  const firstSort = selection.activity.allocations.values.some(Boolean)
    ? `Per ${unit}`
    : "Allocations";
  const table = sortableTable("Sites", columns, firstSort);
  const status = el("span", { class: "facts", role: "status" });
  let callers = byCaller(sites, matchingRows(sites, ""));

  const draw = () => {
    table.setRows(callers);
    fill(status, [
      callers.length > 0 ? counted(callers.length, "caller") : "No caller matches",
      data.steps.length > 0 && ` · per-${unit} figures are for ${rangeWords(selection)}`,
      selection.cutsMergedFrames() && `, in proportion where the capture merged ${unit}s`,
    ]);
  };
  selection.watch(draw);

  const placeholder = "Search functions, files and categories ( / )";
  const search = el("input", { type: "search", placeholder, "aria-label": "Search the sites" });
  search.addEventListener("input", () => {
    const rows = matchingRows(sites, search.value);
    callers = byCaller(sites, rows);
    draw();
    onSearch(rows);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.focus();
  });
  const estimated =
    sites.errors &&
    note(
      "These are estimates from samples. One with too few is not ranked, and shows its limit after “<”.",
    );
  const tools = el("div", "tools", search, status);
  return section("Sites", tools, table.element, estimated, leftOut(data));
}
