// The sites, gathered under their real callers.

import { byCaller, callerColumns, callerKey, callerStacks, sumOf } from "./callers.js";
import { el, fill, note, section } from "./dom.js";
import { estimateOf, isReliable, ofWholeRun, shareOf, withError } from "./estimate.js";
import { count, counted, frameUnit, percent, rate, size } from "./format.js";
import { searchBox, searchedRows } from "./search.js";
import { sortableTable } from "./table.js";
import { view } from "./view.js";

/** @import { Caller } from "./callers.js" */
/** @import { Sites } from "./data.js" */
/** @import { Estimate, Figures } from "./estimate.js" */
/** @import { FrameSelection } from "./selection.js" */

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
    : `<${size(atMost + callerError)}`;
  return { ...estimate, words: isAll ? withError(estimate, size) : bound };
}

/** @param {FrameSelection} selection @param {number} row */
function siteFacts({ data: { sites, report }, activity, frames }, row) {
  const [least, most] = [size(sites.min_size[row]), size(sites.max_size[row])];
  const blocks = estimateOf(ofWholeRun(sites, "allocations"), [row]);
  const made =
    blocks.error > 0 ? `${withError(blocks, count)} blocks` : counted(blocks.value, "block");
  return [
    `${made} of ${least === most ? most : `${least} to ${most}`}`,
    frames > 0 &&
      `${withError(estimateOf(activity.allocations, [row], frames), rate)} a ${frameUnit(report)}`,
    `peak ${peakOf(sites, [row], false).words}`,
    `${withError(estimateOf(ofWholeRun(sites, "live_bytes"), [row]), size)} live at the end`,
  ];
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
    ...callerColumns(data),
    ...(selection.table.length > 0 ? ofFrames : []),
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

/** @param {FrameSelection} selection */
export function sitesSection(selection) {
  const { data } = selection;
  const { sites } = data;
  if (sites.caller.length === 0) {
    const why =
      "No call stacks were recorded. Track at level “sampled” or “full” to see who allocates.";
    return data.report.allocations > 0 ? section("Sites", note(why)) : null;
  }
  const unit = frameUnit(data.report);
  const columns = siteColumns(selection);
  const firstSort = data.report.per_frame?.mean_allocations ? `Per ${unit}` : "Allocations";
  const table = sortableTable("Sites", columns, firstSort, {
    key: (caller) => callerKey(sites, caller),
    details: (caller, sorted) =>
      callerStacks(sites, caller, sorted, (row) => siteFacts(selection, row)),
  });
  const status = el("span", { class: "facts", role: "status" });
  /** @type {Caller[]} */
  let callers = [];
  view.watch(["search"], () => (callers = byCaller(sites, searchedRows(sites))));
  const draw = () => {
    table.setRows(callers);
    fill(status, [
      callers.length > 0 ? counted(callers.length, "caller") : "No caller matches",
      selection.table.length > 0 && ` · per-${unit} figures are for ${selection.words()}`,
      selection.mergedInto && `, in proportion where the capture merged ${unit}s`,
    ]);
  };
  view.watch(["search"], draw);
  const estimated =
    sites.errors &&
    note(
      "These are estimates from samples. One with too few is not ranked, and shows its limit after “<”.",
    );
  const tools = el("div", "tools", status, searchBox());
  const part = section("Sites", tools, table.element, estimated, leftOut(data));
  selection.afterChange(part, draw);
  return part;
}
