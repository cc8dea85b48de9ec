// Beside the timeline: the figures of the selected frames, and who allocated in them.

import { byCaller, callerKey, callOf, categoryKey, rowsWith } from "./callers.js";
import { button, el, figure, fill, note } from "./dom.js";
import { estimateOf, isReliable, withError } from "./estimate.js";
import {
  count,
  counted,
  duration,
  frameUnit,
  percent,
  rate,
  sentence,
  size,
  time,
} from "./format.js";
import { frameCount } from "./frames.js";
import { causeOf } from "./hitches.js";
import { keepingPlace } from "./rebuild.js";
import { callLine } from "./stack.js";
import { revealRow } from "./table.js";
import { threadActivity } from "./threads.js";
import { frameLink } from "./zoom.js";

/** @import { FrameSelection } from "./selection.js" */
/** @import { Zoom } from "./zoom.js" */

/** @param {FrameSelection} selection @param {Float64Array} values By record, a frame's figure. */
function summaryOf(selection, values) {
  let [sum, above, worst, worstFrame] = [0, 0, -1, 0];
  selection.eachRecord((record, first, frames) => {
    sum += values[record] * frames;
    if (values[record] > 0) above += frames;
    if (Math.ceil(values[record]) > worst) [worst, worstFrame] = [Math.ceil(values[record]), first];
  });
  return { sum, mean: sum / selection.frames, above, worst, worstFrame };
}

/** @param {FrameSelection} selection @param {Float64Array} values */
function medianOf(selection, values) {
  /** @type {Map<number, number>} */
  const counts = new Map();
  selection.eachRecord((record, _, frames) => {
    const value = Math.ceil(values[record]);
    counts.set(value, (counts.get(value) ?? 0) + frames);
  });
  let seen = 0;
  const rising = Float64Array.from(counts.keys()).sort();
  return rising.find((value) => (seen += counts.get(value) ?? 0) >= selection.frames / 2) ?? 0;
}

/** @param {Zoom} zoom */
function figuresOfRange(zoom) {
  const { selection } = zoom;
  const { table, frames } = selection;
  const unit = frameUnit(selection.data.report);
  const columns = [table.allocations, table.bytes, table.durations];
  const [blocks, bytes, us] = columns.map((values) => summaryOf(selection, values));
  const median = medianOf(selection, table.allocations);
  return [
    figure("Selected", counted(frames, unit), time(us.sum)),
    figure(`Allocations per ${unit}`, rate(blocks.mean), `median ${count(median)}`),
    figure(
      `Worst ${unit}`,
      frameLink(zoom, count(blocks.worst), blocks.worstFrame),
      "in ",
      frameLink(zoom, `${unit} ${count(blocks.worstFrame)}`, blocks.worstFrame),
    ),
    figure(
      `Bytes per ${unit}`,
      size(bytes.mean),
      "at worst ",
      frameLink(zoom, size(bytes.worst), bytes.worstFrame),
    ),
    figure(
      `Time per ${unit}`,
      duration(us.mean),
      "at worst ",
      frameLink(zoom, duration(us.worst), us.worstFrame),
    ),
    figure(`Allocating ${unit}s`, percent(blocks.above / frames), counted(blocks.above, unit)),
  ];
}

/** @param {FrameSelection} selection */
function figuresOfFrame(selection) {
  const { table, extent } = selection;
  const record = table.recordOf(extent.start);
  const merged = frameCount(table.framesOf(record));
  const mean = merged > 1 && `mean of ${count(merged)}`;
  const measured = [
    figure("Heap’s slow paths", duration(table.heapUs[record]), mean),
    figure(
      "Page faults",
      count(table.pageFaults[record]),
      mean || (table.pageFaults[record] > 0 && `about ${duration(table.pageFaultUs[record])}`),
    ),
  ];
  return [
    figure("Allocations", count(table.allocations[record]), mean),
    figure("Bytes", size(table.bytes[record]), mean),
    figure(
      "Time",
      duration(table.durations[record]),
      mean || `from ${time(table.timeOf(extent.start))}`,
    ),
    figure("Highest live", size(table.highest[record])),
    ...(table.isMeasured[record] ? measured : []),
  ];
}

/**
 * The callers with the most of a figure, or without stacks the categories.
 * @param {FrameSelection} selection @param {"allocations" | "bytes"} name @param {number} most
 */
function leaders(selection, name, most) {
  const { data, frames } = selection;
  const { sites } = data;
  const hasSites = sites.caller.length > 0;
  const figures = (hasSites ? selection.activity : selection.categoryActivity)[name];
  const active = rowsWith(figures.values);
  const groups = hasSites ? byCaller(sites, active) : active.map((id) => [id]);
  const ranked = groups
    .map((rows) => ({ rows, estimate: estimateOf(figures, rows, frames) }))
    .filter(({ estimate }) => isReliable(estimate))
    .sort((a, b) => b.estimate.value - a.estimate.value);
  const format = name === "bytes" ? size : frames === 1 && !selection.mergedInto ? count : rate;
  const items = ranked.slice(0, most).map(({ rows, estimate }) => {
    const show = () => revealRow("Sites", callerKey(sites, rows), { search: null });
    const who = hasSites
      ? button(callLine(callOf(sites, rows)), show, { title: "Show its stacks" })
      : categoryKey(data, sites.category_names[rows[0]]);
    return el("li", {}, who, el("b", {}, withError(estimate, format)));
  });
  if (items.length === 0)
    return (
      name === "allocations" &&
      active.length > 0 &&
      note("There are too few samples to rank callers.")
    );
  const per = frames > 1 ? ` per ${frameUnit(data.report)}` : "";
  return el(
    "div",
    { class: "leaders", "data-key": name },
    el("h4", {}, `Most ${name}${per}`),
    el("ol", {}, ...items),
  );
}

/** The threads that allocate most. @param {FrameSelection} selection */
function busiestThreads(selection) {
  const busy = threadActivity(selection).filter((it) => it.allocations > 0);
  if (busy.length === 0) return null;
  busy.sort((a, b) => b.allocations - a.allocations);
  const format = selection.frames === 1 && !selection.mergedInto ? count : rate;
  const items = busy
    .slice(0, 3)
    .map(({ name, allocations }) =>
      el("li", {}, el("span", "cut", name), el("b", {}, format(allocations / selection.frames))),
    );
  return el(
    "div",
    { class: "leaders", "data-key": "threads" },
    el("h4", {}, "Allocations by thread"),
    el("ol", {}, ...items),
  );
}

/** @param {FrameSelection} selection */
function hitchTag({ data, frames, extent }) {
  const hitch = frames === 1 && data.report.timing?.hitches.find((it) => it.frame === extent.start);
  return (
    hitch &&
    el(
      "span",
      { class: "tag over", title: hitch.evidence },
      `Hitch: ${causeOf(hitch).toLowerCase()}`,
    )
  );
}

/** Says that callers' figures are shared out, where that matters. @param {Zoom} zoom */
function mergedNote(zoom) {
  const { selection } = zoom;
  const { mergedInto, frames, extent } = selection;
  if (!mergedInto || frameCount(mergedInto) - frameCount(extent) < frames / 10) return null;
  const link = button(selection.words([mergedInto]), () => zoom.goTo(mergedInto), {
    class: "link",
  });
  return el(
    "p",
    "warning",
    el("span", "once-read", "This long capture keeps callers only for "),
    el("span", "while-reading", "The exact callers are being read. Until then, it shows "),
    link,
    " together. These are their means.",
  );
}

/** @param {Zoom} zoom */
function selectedFigures(zoom) {
  const { selection } = zoom;
  if (selection.frames === 0)
    return [note(`There are no ${frameUnit(selection.data.report)}s after start-up.`)];
  const figures = selection.frames === 1 ? figuresOfFrame(selection) : figuresOfRange(zoom);
  return [
    el("div", "top", el("h3", {}, sentence(selection.words())), hitchTag(selection)),
    el("dl", "figures", ...figures),
    mergedNote(zoom),
    leaders(selection, "allocations", 3),
    leaders(selection, "bytes", 2),
    busiestThreads(selection),
  ];
}

/** @param {Zoom} zoom */
export function perFrameFigures(zoom) {
  const element = el("aside", { id: "per-frame", "data-key": "per-frame" });
  zoom.selection.watch(() => keepingPlace(element, () => fill(element, selectedFigures(zoom))));
  return element;
}
