// What was live at the end of a window: a stretch of time for which the capture says what each site
// and category did. It is a frame, a part of one that a mark cuts, or several that were merged.

import { countUpTo } from "./frames.js";

/** @import { Data, WindowRows } from "./data.js" */

/** @param {WindowRows} rows @param {number} windowCount */
function heldAfter(rows, windowCount) {
  const blocks = Float64Array.from(rows.at_start.blocks);
  const bytes = Float64Array.from(rows.at_start.bytes);
  const { id, live_blocks_change, live_bytes_change } = rows;
  for (let at = 0, end = rows.ends[windowCount - 1] ?? 0; at < end; at += 1) {
    blocks[id[at]] += live_blocks_change[at];
    bytes[id[at]] += live_bytes_change[at];
  }
  return { blocks, bytes };
}

/** By row of the sites' table, and by category. @param {Data} data @param {number} windowCount */
export function liveAfter({ windows }, windowCount) {
  return {
    sites: heldAfter(windows.sites, windowCount),
    categories: heldAfter(windows.categories, windowCount),
  };
}

/** How many windows begin before a frame ends. @param {Data} data @param {number} frame */
export function windowsThrough({ windows }, frame) {
  return countUpTo(windows.first_frame, frame);
}

/** The live bytes of each of the timeline's bands, before the first window and after each. @param {Data} data */
export function liveByBand({ windows, timeline }) {
  const { ends, id, live_bytes_change, at_start } = windows.categories;
  const length = timeline.bands.length + Number(timeline.others > 0);
  const bands = Array.from({ length }, () => new Float64Array(ends.length + 1));
  /** @param {number} category @param {number} point @param {number} bytes */
  const add = (category, point, bytes) => {
    const band = bands[timeline.band_of[category]];
    if (band) band[point] += bytes;
  };
  at_start.bytes.forEach((bytes, category) => add(category, 0, bytes));
  ends.forEach((end, window) => {
    for (const band of bands) band[window + 1] = band[window];
    for (let at = ends[window - 1] ?? 0; at < end; at += 1) {
      add(id[at], window + 1, live_bytes_change[at]);
    }
  });
  return bands;
}
