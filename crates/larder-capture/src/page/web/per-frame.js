// The figures of the selected frames.

import { el, figure, fill, note } from "./dom.js";
import { count, counted, frameUnit, percent, rate, size } from "./format.js";

/** @import { FrameSelection } from "./selection.js" */

/** Which frames are selected, in words. @param {FrameSelection} selection */
export function rangeWords({ ranges, data }) {
  const unit = frameUnit(data.report);
  if (ranges.length === 0) return `no ${unit}s`;
  const [first, last] = [ranges[0].start, ranges[ranges.length - 1].end - 1];
  if (first === last) return `${unit} ${count(first)}`;
  const stretches = ranges.length > 1 ? `${count(ranges.length)} stretches of ` : "";
  return `${stretches}${unit}s ${count(first)} to ${count(last)}`;
}

/** @param {FrameSelection} selection */
function selectedFigures(selection) {
  const { steps, frames, data } = selection;
  const unit = frameUnit(data.report);
  if (steps.length === 0) return note(`There are no ${unit}s after start-up.`);
  /** @param {"allocations" | "bytes" | "allocating_frames"} name */
  const sum = (name) => steps.reduce((sum, it) => sum + it[name] * selection.share(it.frames), 0);
  const worst = steps.reduce((a, b) => (b.worst_allocations > a.worst_allocations ? b : a));
  const worstBytes = steps.reduce((most, step) => Math.max(most, step.worst_bytes), 0);
  // Medians do not add up, so only the report's own range has one.
  const median = selection.ranges === selection.initial && data.report.per_frame;
  return el(
    "dl",
    "figures",
    figure("Selected", counted(frames, unit), rangeWords(selection)),
    figure(
      `Allocations per ${unit}`,
      rate(sum("allocations") / frames),
      median ? `mean; the median is ${count(median.median_allocations)}` : "mean",
    ),
    figure(
      `Worst ${unit}`,
      count(worst.worst_allocations),
      `allocations, in ${unit} ${count(worst.worst_frame)}`,
    ),
    figure(`Bytes per ${unit}`, size(sum("bytes") / frames), `mean; at worst ${size(worstBytes)}`),
    figure(
      `Allocating ${unit}s`,
      percent(sum("allocating_frames") / frames),
      counted(sum("allocating_frames"), unit),
    ),
  );
}

/** @param {FrameSelection} selection */
export function perFrameFigures(selection) {
  const element = el("div", { id: "per-frame", "aria-live": "polite" });
  selection.watch(() => fill(element, [selectedFigures(selection)]));
  return element;
}
