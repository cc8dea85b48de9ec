// The moments whose live memory can be shown.

import { count, frameUnit, time } from "./format.js";
import { countUpTo } from "./frames.js";
import { labelledMarks } from "./marks.js";
import { view } from "./view.js";
import { liveAfter, windowsThrough } from "./windows.js";

/** @import { Data, Held } from "./data.js" */
/** @import { FrameSelection } from "./selection.js" */
/** @typedef {{id: string, words: string, sites: Held, categories: Held, caveat?: string | null}} Moment */

/** @param {FrameSelection} selection @returns {Moment | null} */
function peakMoment({ data: { peak, report } }) {
  if (!peak) return null;
  const words = `at the peak, ${time(peak.time_us)} in, in ${frameUnit(report)} ${count(peak.frame)}`;
  return { id: "peak", words, ...peak };
}

/** The end of the selection, or of the frames that the capture merged that one with. @param {FrameSelection} selection @returns {Moment} */
function frameMoment(selection) {
  const { data, extent, table } = selection;
  const windows = windowsThrough(data, extent.end - 1);
  const { first_frame, frame_count } = data.windows;
  const kept = Math.min(first_frame[windows - 1] + frame_count[windows - 1], table.total);
  const end = kept > extent.end ? kept : extent.end;
  return {
    id: "selection",
    words: `at the end of ${selection.words([{ start: end - 1, end }])}`,
    caveat:
      end > extent.end ? "This long capture keeps no nearer moment after the selected one." : null,
    ...liveAfter(data, windows),
  };
}

/** The view's moment. Unless it names one, that is the peak, or the end of frames that were chosen elsewhere. @param {FrameSelection} selection @returns {Moment} */
export function chosenMoment(selection) {
  const { data, isChosen } = selection;
  const id = view.get("at");
  const mark = labelledMarks(data.report).find((it) => `mark:${it.label}` === id);
  if (id && mark) {
    const windows = countUpTo(data.windows.end_us, mark.time_us);
    return {
      id,
      words: `at the mark ${mark.label}, ${time(mark.time_us)} in`,
      ...liveAfter(data, windows),
    };
  }
  const hasPeak = data.peak && selection.overlap(data.peak.frame, data.peak.frame + 1) > 0;
  const follows = id === "selection" || (id === null && isChosen && !hasPeak);
  if (follows && selection.frames > 0) return frameMoment(selection);
  const peak = id === "end" ? null : peakMoment(selection);
  return peak ?? { id: "end", words: "at the end", ...liveAtEnd(data) };
}

/** @param {Data} data */
function liveAtEnd({ sites, end_categories }) {
  return {
    sites: { bytes: sites.live_bytes, blocks: sites.live_blocks },
    categories: end_categories,
  };
}
