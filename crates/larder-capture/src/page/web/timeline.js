// Live memory by category, and each frame's figures, over one axis of time.

import { addBrush, pointerShare } from "./brush.js";
import { axes, highestIn } from "./chart.js";
import { viewSwitch } from "./controls.js";
import { el, fill, key, note, placed, section } from "./dom.js";
import { count, frameUnit, sentence, size, time } from "./format.js";
import { countUpTo } from "./frames.js";
import { evenlyPicked, labelledMarks } from "./marks.js";
import { perFrameFigures } from "./per-frame.js";
import { framePlot, frameSeries, livePlot, LiveSeries } from "./plots.js";
import { rangeTools } from "./range-tools.js";
import { view } from "./view.js";

/** @import { Zoom } from "./zoom.js" */

/** The pointer finds a spike that is this near. */
const SPIKE_PIXELS = 5;

/** Each name has the room up to the next mark on its line. @param {Zoom} zoom */
function markLines(zoom) {
  const all = labelledMarks(zoom.selection.data.report);
  const marks = evenlyPicked(
    all.filter((it) => it.time_us >= zoom.fromUs && it.time_us <= zoom.toUs),
  );
  const lines = marks.map(({ name, label, time_us, frame }, index) => {
    const [left, right] = [time_us, marks.at(index + 2)?.time_us ?? zoom.toUs].map((us) =>
      zoom.shareOf(us),
    );
    const title = `${label}, at ${time(time_us)}, in frame ${count(frame)}`;
    const words = el("span", { title }, el("span", "cut", name), label.slice(name.length));
    return placed(el("div", "mark", words), { left, width: right - left });
  });
  return el("div", marks.length > 40 ? "marks crowded" : "marks", ...lines);
}

/** What was so at a moment. @param {Zoom} zoom @param {LiveSeries} live @param {number} us */
function readingAt({ selection }, live, us) {
  const { table, data } = selection;
  /** @param {Node | string} name @param {string} value */
  const line = (name, value) => el("div", {}, el("span", "cut", name), el("b", {}, value));
  const record = us <= table.times[table.length] && table.length > 0 ? table.recordAt(us) : -1;
  const point = live.pointAt(us);
  const resident = data.timeline.resident_bytes[countUpTo(data.timeline.resident_us, us) - 1];
  const mark = labelledMarks(data.report).findLast((it) => it.time_us <= us);
  const bands = live.bands.map(
    (bytes, band) =>
      bytes[point] > 0 && line(key(`band-${band}`, live.names[band]), size(bytes[point])),
  );
  const ofFrame = record < 0 ? [] : frameSeries(selection);
  return [
    line(time(us), record < 0 ? "" : sentence(selection.words([table.framesOf(record)]))),
    mark && el("div", "faint", el("span", "cut", `after ${mark.label}`)),
    ...ofFrame.map(({ name, values, format }) => line(name, format(values[record]))),
    el("hr"),
    ...bands.reverse(),
    !live.isEmpty && line("Live", size(live.totals[point])),
    table.highest[record] > live.totals[point] &&
      line(key("brief", "Highest"), size(table.highest[record])),
    resident > 0 && line("Resident", size(resident)),
  ];
}

/**
 * The time that a pointer means: that of the nearest spike, where frames are too narrow to point at.
 * @param {HTMLElement} area @param {Zoom} zoom @param {MouseEvent} event
 */
function timeUnder(area, zoom, event) {
  const { table } = zoom.selection;
  const [share, reach] = [pointerShare(event, area), SPIKE_PIXELS / area.clientWidth];
  const us = zoom.timeAt(share);
  if (table.length === 0 || us > table.times[table.length]) return us;
  const plots = [...area.querySelectorAll(".plot")];
  const index = plots
    .slice(0, -1)
    .filter((it) => it.getBoundingClientRect().bottom < event.clientY).length;
  const values = [table.highest, ...frameSeries(zoom.selection).map((it) => it.values)][index];
  const [first, last] = [share - reach, share + reach].map((it) => table.recordAt(zoom.timeAt(it)));
  const [own, highest] = [table.recordAt(us), highestIn(values, { first, end: last + 1 })];
  const isWide = zoom.shareOf(table.times[own + 1]) - zoom.shareOf(table.times[own]) > reach;
  if (isWide || values[highest] <= values[own]) return us;
  return (table.times[highest] + table.times[highest + 1]) / 2;
}

/** Shows the figures under the pointer, or at a slider. @param {HTMLElement} area @param {Zoom} zoom @param {LiveSeries} live */
function addReading(area, zoom, live) {
  const box = el("div", "reading");
  const cursor = el("div", { class: "cursor", hidden: "" }, box);
  area.append(cursor);
  /** @param {number} us */
  const show = (us) => {
    const share = zoom.shareOf(us);
    cursor.hidden = !(share >= 0 && share <= 1);
    placed(cursor, { left: share }).classList.toggle("late", share > 0.5);
    if (!cursor.hidden) fill(box, readingAt(zoom, live, us));
  };
  area.addEventListener("pointermove", (event) => show(timeUnder(area, zoom, event)));
  area.addEventListener("keyup", ({ target }) => {
    if (target instanceof HTMLElement)
      show(zoom.selection.table.timeOf(Number(target.ariaValueNow) + 0.5));
  });
  for (const leaving of ["pointerleave", "focusout", "wheel"]) {
    area.addEventListener(leaving, () => (cursor.hidden = true), { passive: true });
  }
}

/** @param {Zoom} zoom @param {string} [rangeName] */
export function timelineSection(zoom, rangeName) {
  const { selection } = zoom;
  const { data, table } = selection;
  const live = new LiveSeries(data);
  const [hasResident, hasFrames] = [data.timeline.resident_us.length > 0, table.length > 0];
  if (data.timeline.end_us === 0 || (live.isEmpty && !hasResident && !hasFrames)) return null;

  const unit = frameUnit(data.report);
  const legend = el(
    "div",
    "legend",
    ...live.names.map((name, band) => key(`band-${band}`, el("span", "cut", name))),
    hasFrames && !live.isEmpty && key("brief", `Highest in a ${unit}`),
    hasResident &&
      (live.isEmpty ? el("span", "key", "Resident") : viewSwitch("Resident", "resident")),
  );
  const [drawn, axis] = [el("div"), el("div")];
  view.watch(["zoom", "resident"], () => {
    fill(drawn, [
      el("div", "live", livePlot(zoom, live)),
      ...(hasFrames ? frameSeries(selection).flatMap((series) => framePlot(zoom, series)) : []),
      data.report.marks.length > 0 && markLines(zoom),
    ]);
    fill(axis, axes(zoom));
  });
  const area = el("div", "plots", drawn);
  if (hasFrames) {
    addBrush(area, zoom, (event) => {
      const start = Math.min(
        Math.floor(table.frameAt(timeUnder(area, zoom, event))),
        table.total - 1,
      );
      return { start, end: start + 1 };
    });
  }
  addReading(area, zoom, live);
  const help = hasFrames
    ? `Click a spike for its ${unit}, or drag across several. Ctrl and the wheel zoom, Shift and the wheel pan, and a double click resets.`
    : "The capture has no frames, so there is no range to choose.";
  const charts = el("div", "charts", legend, el("div", "chart", area, axis), note(help));
  return section(
    "Timeline",
    hasFrames && rangeTools(zoom, rangeName),
    el("div", "beside", charts, hasFrames && perFrameFigures(zoom)),
  );
}
