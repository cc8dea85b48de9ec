// The moments whose live memory can be shown. The rules are analysis/instant.rs's.

import { count, frameUnit, size, time } from "./format.js";
import { countUpTo } from "./frames.js";
import { labelledMarks } from "./marks.js";
import { view } from "./view.js";
import { liveAfter } from "./windows.js";

/** @import { Data, Held } from "./data.js" */
/** @import { FrameSelection } from "./selection.js" */

/**
 * @typedef {object} Moment
 * @property {string} id Its name in the address.
 * @property {string} words
 * @property {Held} sites
 * @property {Held} categories
 * @property {string[]} notes
 * @property {{value: number, error: number}} [rough] The total, if the categories' bytes are not exact and their blocks are unknown.
 */

/** An older capture knows only the ends of its windows. @param {FrameSelection} selection @returns {Moment} */
function highestWindowEnd({ data }) {
  const { ends, live_bytes_change } = data.windows.categories;
  let [live, most, windows, at] = [0, 0, 0, 0];
  ends.forEach((end, window) => {
    while (at < end) live += live_bytes_change[at++];
    if (live > most) [most, windows] = [live, window + 1];
  });
  const held = liveAfter(data, windows);
  const isPeak =
    size(held.categories.bytes.reduce((sum, it) => sum + it, 0)) === size(data.report.peak_bytes);
  return {
    id: "peak",
    words: `at the highest moment that was kept, ${time(data.windows.end_us[windows - 1] ?? 0)} in`,
    notes: isPeak
      ? []
      : [`This capture does not say what was live at its peak of ${size(data.report.peak_bytes)}.`],
    ...held,
  };
}

/** @param {FrameSelection} selection @returns {Moment} */
function peakMoment(selection) {
  const { peak, report, windows } = selection.data;
  if (!peak || !report.at_peak)
    return windows.end_us.length > 0 ? highestWindowEnd(selection) : endMoment(selection.data);
  const { description, notes, live_bytes, live_bytes_error, live_blocks } = report.at_peak;
  const value = live_bytes + report.at_peak.charged_outside_bytes;
  const rough = live_blocks === null ? { value, error: live_bytes_error } : undefined;
  return { id: "peak", words: `at ${description}`, notes, rough, ...peak };
}

/** @param {Data} data @returns {Moment} */
function endMoment({ sites, end_categories: categories }) {
  const held = { bytes: sites.live_bytes, blocks: sites.live_blocks };
  return { id: "end", words: "at the end", notes: [], sites: held, categories };
}

/**
 * At this time if no window spans it, and otherwise at that window's nearer end.
 * @param {FrameSelection} selection @param {number} us
 * @param {boolean} isExact Otherwise the time is itself only the nearest that is known.
 */
function liveNear({ data, table }, us, isExact) {
  const { start_us, end_us } = data.windows;
  let [windows, shownUs] = [countUpTo(end_us, us), us];
  if (start_us[windows] < us) {
    const isEarly = us - start_us[windows] < end_us[windows] - us;
    [shownUs, windows] = isEarly ? [start_us[windows], windows] : [end_us[windows], windows + 1];
  }
  const nearest = () =>
    `${frameUnit(data.report)} ${count(Math.max(0, Math.round(table.frameAt(shownUs)) - 1))}`;
  const notes =
    isExact && shownUs === us
      ? []
      : [
          `This part of the capture was merged to keep it small, so these figures are the nearest: those at the end of ${nearest()}.`,
        ];
  return { notes, ...liveAfter(data, windows) };
}

/**
 * The view's moment. Unless it names one, that is the peak, or the end of chosen frames that lack the peak.
 * @param {FrameSelection} selection @returns {Moment}
 */
export function chosenMoment(selection) {
  const { data, table, isChosen, extent } = selection;
  const id = view.get("at");
  if (id === "end") return endMoment(data);
  const mark = labelledMarks(data.report).find((it) => `mark:${it.label}` === id);
  if (id && mark) {
    const words = `at the mark ${mark.label}, in ${frameUnit(data.report)} ${count(mark.frame)}`;
    return { id, words, ...liveNear(selection, mark.time_us, true) };
  }
  const peakFrame = data.report.at_peak?.frame ?? -1;
  const follows =
    id === "selection" || (id === null && isChosen && !selection.overlap(peakFrame, peakFrame + 1));
  if (!follows || selection.frames === 0) return peakMoment(selection);
  const next = table.recordOf(extent.end - 1) + 1;
  return {
    id: "selection",
    words: `at the end of ${selection.words([{ start: extent.end - 1, end: extent.end }])}`,
    ...liveNear(selection, table.times[next], table.starts[next] === extent.end),
  };
}
