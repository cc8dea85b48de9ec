// Live memory by category, and allocations per frame, over one axis of time.

import { addBrush, pointerShare, rangeChooser } from "./brush.js";
import { at, byteScale, countScale, plot, timeAxis } from "./chart.js";
import { el, fill, key, note, placed, section, svg } from "./dom.js";
import { count, counted, frameUnit, rate, size, time } from "./format.js";
import { perFrameFigures } from "./per-frame.js";
import { frameCount } from "./selection.js";

/** @import { Data, Point, Timeline } from "./data.js" */

/** @param {number[]} values */
function total(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

/** @param {Timeline} timeline */
function bandNames({ bands, others }) {
  return others > 0 ? [...bands, `${count(others)} others`] : bands;
}

/** @param {Timeline} timeline @param {boolean} withResident */
function livePlot(timeline, withResident) {
  const { live, end_us } = timeline;
  const resident = withResident ? timeline.resident : [];
  const scale = byteScale(Math.max(0, ...[...live, ...resident].map((point) => total(point[1]))));
  /** The top of the first bands. @param {Point[]} points @param {number} bands */
  const edge = (points, bands) =>
    points.map(([us, bytes]) => at(us / end_us, scale.share(total(bytes.slice(0, bands)))));
  /** Each figure holds until the next. @type {Point[]} */
  const points = live.flatMap((point, index) => [
    point,
    [live[index + 1]?.[0] ?? end_us, point[1]],
  ]);
  const shapes = bandNames(timeline).map((_, band) => {
    const outline = [...edge(points, band + 1), ...edge(points, band).reverse()];
    return svg("polygon", { class: `area band-${band}`, points: outline.join(" ") });
  });
  shapes.push(svg("polyline", { class: "resident", points: edge(resident, 1).join(" ") }));
  return plot("Live memory over time, stacked by category", scale, size, shapes);
}

/** @param {Data} data */
function allocationPlot({ steps, timeline, report }) {
  const scale = countScale(steps.reduce((most, it) => Math.max(most, it.worst_allocations), 0));
  /** @param {string} name @param {(step: import("./data.js").Step) => number} value */
  const bars = (name, value) => {
    const tops = steps.flatMap((step, index) => {
      const times = [steps[index - 1]?.end_us ?? 0, step.end_us];
      return times.map((us) => at(us / timeline.end_us, scale.share(value(step))));
    });
    const end = at(steps[steps.length - 1].end_us / timeline.end_us, 0);
    return svg("polygon", { class: name, points: [at(0, 0), ...tops, end].join(" ") });
  };
  return plot(`Allocations per ${frameUnit(report)} over time`, scale, count, [
    bars("worst", (step) => step.worst_allocations),
    bars("mean", (step) => step.allocations / frameCount(step.frames)),
  ]);
}

/** Each name has the room up to the next mark on its line. @param {Data} data */
function markLines({ report: { marks }, timeline }) {
  const lines = marks.map((mark, index) => {
    const [left, next] = [mark.time_us, marks.at(index + 2)?.time_us ?? timeline.end_us];
    const name = el("span", { title: `${mark.name}, at ${time(left)}` }, mark.name);
    const shares = { left: left / timeline.end_us, width: (next - left) / timeline.end_us };
    return placed(el("div", "mark", name), shares);
  });
  return el("div", marks.length > 40 ? "marks crowded" : "marks", ...lines);
}

/** What was so at a moment. @param {Data} data @param {number} us */
function readingAt({ timeline, steps, report }, us) {
  /** @param {Node | string} name @param {string} value */
  const line = (name, value) => el("div", {}, el("span", "cut", name), el("b", {}, value));
  /** @param {Point[]} points */
  const bytesIn = (points) => points.findLast((point) => point[0] <= us)?.[1];
  const [live, resident] = [bytesIn(timeline.live) ?? [], bytesIn(timeline.resident)];
  const step = steps.find((it) => it.end_us >= us);
  const mark = report.marks.findLast((it) => it.time_us <= us);
  const names = bandNames(timeline);
  const frames = step ? frameCount(step.frames) : 0;
  return [
    line(time(us), step ? `${frameUnit(report)} ${count(step.frames.start)}` : ""),
    mark && el("div", "faint", el("span", "cut", `after ${mark.name}`)),
    ...live.map((bytes, band) => line(key(`band-${band}`, names[band]), size(bytes))).reverse(),
    line("Live", size(total(live))),
    resident && line("Resident", size(resident[0])),
    step && frames > 1 && line(`Mean of ${count(frames)}`, rate(step.allocations / frames)),
    step && line(frames > 1 ? "Most allocations" : "Allocations", count(step.worst_allocations)),
  ];
}

/** Shows the figures under the pointer, or at a slider. @param {HTMLElement} area @param {Data} data */
function addReading(area, data) {
  const box = el("div", "reading");
  const cursor = el("div", { class: "cursor", hidden: "" }, box);
  area.append(cursor);
  /** @param {number} share */
  const show = (share) => {
    cursor.hidden = !(share >= 0 && share <= 1);
    placed(cursor, { left: share }).classList.toggle("late", share > 0.5);
    if (!cursor.hidden) fill(box, readingAt(data, share * data.timeline.end_us));
  };
  area.addEventListener("pointermove", (event) => show(pointerShare(event, area)));
  area.addEventListener("keyup", ({ target }) => {
    if (target instanceof HTMLElement) show(parseFloat(target.style.left) / 100);
  });
  for (const leaving of ["pointerleave", "focusout"]) {
    area.addEventListener(leaving, () => (cursor.hidden = true));
  }
}

/** @param {Data} data */
function resolution({ steps, report, mark_count }) {
  const unit = frameUnit(report);
  const longest = steps.reduce((most, step) => Math.max(most, frameCount(step.frames)), 1);
  return note(
    steps.length > 0
      ? `Drag across the charts, or move a handle with the arrow keys, to rank sites for those ${unit}s. ` +
          `The range moves by ${longest > 1 ? `up to ${counted(longest, unit)}` : `single ${unit}s`}; a double click resets it.`
      : "The capture has no frames, so there is no range to choose.",
    mark_count > report.marks.length &&
      ` ${count(report.marks.length)} of ${count(mark_count)} marks are shown, evenly picked.`,
  );
}

/** @param {import("./selection.js").FrameSelection} selection */
export function timelineSection(selection) {
  const { data } = selection;
  const { timeline, steps, report } = data;
  const hasLive = timeline.live.length > 0 && timeline.bands.length > 0;
  const [hasResident, hasFrames] = [timeline.resident.length > 0, steps.length > 0];
  if (timeline.end_us === 0 || !(hasLive || hasResident || hasFrames)) return null;

  const live = el("div", "live", livePlot(timeline, !hasLive));
  const resident = el("input", { type: "checkbox" });
  resident.addEventListener("change", () => fill(live, [livePlot(timeline, resident.checked)]));
  const legend = el(
    "div",
    "legend",
    ...bandNames(timeline).map((name, band) => key(`band-${band}`, el("span", "cut", name))),
    hasResident && el("label", "key", hasLive && resident, "Resident"),
  );

  const isMerged = steps.some((step) => frameCount(step.frames) > 1);
  const caption = el(
    "div",
    "legend caption",
    el("b", {}, `Allocations per ${frameUnit(report)}`),
    "logarithmic",
    ...(isMerged ? [key("mean", "mean"), key("worst", "worst")] : []),
  );
  const area = el("div", "plots", live, ...(hasFrames ? [caption, allocationPlot(data)] : []));
  if (report.marks.length > 0) area.append(markLines(data));
  if (hasFrames) addBrush(area, selection);
  addReading(area, data);
  return section(
    "Timeline",
    el("div", "tools", legend, hasFrames && rangeChooser(selection)),
    el("div", "chart", area, timeAxis(timeline.end_us)),
    hasFrames && perFrameFigures(selection),
    resolution(data),
  );
}
