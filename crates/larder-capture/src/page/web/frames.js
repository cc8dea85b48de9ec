// The capture's frames. A record is one frame, or several that a very long capture has merged.

/** @import { Frames } from "./data.js" */

/** How many of some rising values are at most this one. @param {ArrayLike<number>} values @param {number} value */
export function countUpTo(values, value) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (values[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/** Running totals, from zero before the first. @param {number} length @param {(index: number) => number} term */
export function runningTotals(length, term) {
  const totals = new Float64Array(length + 1);
  for (let at = 0; at < length; at += 1) totals[at + 1] = totals[at] + term(at);
  return totals;
}

/** @param {Frames} frames */
export function frameCount(frames) {
  return frames.end - frames.start;
}

/** Frames as the address holds them, as in `5,10-19`. @param {Frames[]} ranges */
export function framesAsText(ranges) {
  return ranges.map(({ start, end }) => (end - start > 1 ? `${start}-${end - 1}` : start)).join();
}

/** Rising, separate ranges, within so many frames. @param {string | null} text @param {number} total */
export function framesOfText(text, total) {
  /** @type {Frames[]} */
  const ranges = [];
  for (const part of text?.split(",") ?? []) {
    const [, first, last = first] = part.match(/^(\d+)(?:-(\d+))?$/) ?? [];
    const start = Math.max(Number(first), ranges.at(-1)?.end ?? 0);
    const end = Math.min(Number(last) + 1, total);
    if (start < end) ranges.push({ start, end });
  }
  return ranges;
}

export class FrameTable {
  /** @param {import("./data.js").FrameColumns} columns */
  constructor(columns) {
    const length = (this.length = columns.count);
    this.startUp = columns.start_up;
    /** By record, its first frame's number; and last, how many frames there are. */
    this.starts = runningTotals(length, (at) => 1 + (columns.merged[at] ?? 0));
    /** By record, when it began; and last, when the last one ended. */
    this.times = runningTotals(length, (at) => columns.duration_us[at] ?? 0);
    this.total = this.starts[length];
    /** Shares a column's figures among the frames of each record. @param {number[]} column */
    const perFrame = (column) => {
      const figures = new Float64Array(length);
      figures.set(column);
      columns.merged.forEach((merged, at) => (figures[at] /= 1 + merged));
      return figures;
    };
    this.allocations = perFrame(columns.allocations);
    this.bytes = perFrame(columns.bytes);
    this.durations = perFrame(columns.duration_us);
    this.isMeasured = columns.is_measured;
    this.heapUs = perFrame(columns.heap_us);
    this.pageFaults = perFrame(columns.page_faults);
    this.pageFaultUs = perFrame(columns.page_fault_us);
    /** The two overlap, so the longer one is what memory took for certain. */
    this.memoryUs = this.heapUs.map((us, at) => Math.max(us, this.pageFaultUs[at]));
    /** The most bytes that were live in each. */
    this.highest = runningTotals(length, (at) => columns.highest_change[at] ?? 0).subarray(1);
  }

  /** @param {number} record @returns {Frames} */
  framesOf(record) {
    return { start: this.starts[record], end: this.starts[record + 1] };
  }

  /** @param {number} frame */
  recordOf(frame) {
    return clamp(countUpTo(this.starts, frame) - 1, 0, this.length - 1);
  }

  /** The nearest to a time. @param {number} us */
  recordAt(us) {
    return clamp(countUpTo(this.times, us) - 1, 0, this.length - 1);
  }

  /** When a frame began. @param {number} frame */
  timeOf(frame) {
    const record = this.recordOf(frame);
    return this.times[record] + (frame - this.starts[record]) * this.durations[record];
  }

  /** How many frames had passed at a time, with a fraction. @param {number} us */
  frameAt(us) {
    const record = this.recordAt(us);
    const into = (us - this.times[record]) / (this.durations[record] || 1);
    return clamp(this.starts[record] + into, 0, this.total);
  }
}
