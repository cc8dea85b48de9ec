// The selected frames, and the sums of the prepared series over them.

import { UNSEEN_SIZES, unseenBlocks } from "./estimate.js";

/** @import { Data, Frames, Step } from "./data.js" */

/** How many of some frames are in rising, separate ranges. @param {Frames[]} ranges @param {Frames} frames */
function overlap(ranges, frames) {
  let sum = 0;
  for (const { start, end } of ranges) {
    if (start >= frames.end) break;
    sum += Math.max(0, Math.min(end, frames.end) - Math.max(start, frames.start));
  }
  return sum;
}

/** @param {Frames} frames */
export function frameCount(frames) {
  return Math.max(1, frames.end - frames.start);
}

export class FrameSelection {
  /** @type {(() => void)[]} */
  #listeners = [];

  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    /** What the report was made for. */
    this.initial = data.report.per_frame?.ranges ?? [];
    this.ranges = this.initial;
    this.frames = 0;
    /** @type {Step[]} */
    this.steps = [];
    const column = () => new Float64Array(data.sites.caller.length);
    const figures = () => ({ values: column(), variances: column(), unseen: column() });
    /** By row of the sites' table. */
    this.activity = { allocations: figures(), bytes: figures(), freedInFrame: column() };
    this.select(this.initial);
  }

  /** Calls a listener now, and after each change. @param {() => void} listener */
  watch(listener) {
    this.#listeners.push(listener);
    listener();
  }

  /** @param {Frames[]} ranges */
  select(ranges) {
    this.ranges = ranges;
    this.frames = ranges.reduce((sum, range) => sum + frameCount(range), 0);
    this.steps = this.data.steps.filter((step) => this.share(step.frames) > 0);
    const { allocations, bytes, freedInFrame } = this.activity;
    const columns = [...Object.values(allocations), ...Object.values(bytes), freedInFrame];
    columns.forEach((column) => column.fill(0));
    const spans = this.data.spans.filter((span) => this.share(span.frames) > 0);
    for (const { frames, rows, sampled } of spans) {
      const share = this.share(frames);
      for (let at = 0; at < rows.length; at += 4) {
        const row = rows[at];
        allocations.values[row] += rows[at + 1] * share;
        bytes.values[row] += rows[at + 2] * share;
        freedInFrame[row] += (rows[at + 1] - rows[at + 3]) * share;
        if (!sampled) continue;
        allocations.variances[row] += sampled.variances[at / 2] * share ** 2;
        bytes.variances[row] += sampled.variances[at / 2 + 1] * share ** 2;
      }
    }
    const { errors, max_size } = this.data.sites;
    const unseen = unseenBlocks(spans.flatMap((span) => span.sampled ?? []));
    errors?.allocations.unseen.forEach((inWholeRun, row) => {
      allocations.unseen[row] = Math.min(unseen, inWholeRun);
      const most = allocations.unseen[row] * max_size[row] * UNSEEN_SIZES;
      bytes.unseen[row] = Math.min(most, errors.allocated_bytes.unseen[row]);
    });
    this.#listeners.forEach((listener) => listener());
  }

  /** How much of some frames is selected, from 0 to 1. @param {Frames} frames */
  share(frames) {
    return overlap(this.ranges, frames) / frameCount(frames);
  }

  /** Whether it has only a part of some frames whose sites the capture has merged. */
  cutsMergedFrames() {
    return this.data.spans.some((span) => this.share(span.frames) % 1 !== 0);
  }
}
