// The selected frames, and what the sites and categories did in them.

import { UNSEEN_SIZES, unseenBlocks } from "./estimate.js";
import { count, frameUnit } from "./format.js";
import {
  countUpTo,
  frameCount,
  framesAsText,
  framesOfText,
  FrameTable,
  runningTotals,
} from "./frames.js";
import { view } from "./view.js";

/** @import { Data, Frames, WindowRows } from "./data.js" */

const MANY_SITES = 5000;
/** Long enough for the browser to show one frame. */
const PAINT_MS = 20;
const PAUSE_MS = 400;

/** Sums, by row of the sites' table or by category. @param {number} length */
function emptyActivity(length) {
  const column = () => new Float64Array(length);
  const figures = () => ({ values: column(), variances: column(), unseen: column() });
  return { allocations: figures(), bytes: figures(), freedInFrame: column() };
}

/** @typedef {ReturnType<typeof emptyActivity>} Activity */

/**
 * @param {Activity} sums @param {WindowRows} rows @param {[window: number, share: number][]} shares
 * @param {number[]} [variances]
 */
function addUp({ allocations, bytes, freedInFrame }, rows, shares, variances) {
  for (const column of [...Object.values(allocations), ...Object.values(bytes), freedInFrame]) {
    column.fill(0);
  }
  for (const [window, share] of shares) {
    for (let at = rows.ends[window - 1] ?? 0; at < rows.ends[window]; at += 1) {
      const id = rows.id[at];
      allocations.values[id] += rows.allocations[at] * share;
      bytes.values[id] += rows.bytes[at] * share;
      freedInFrame[id] += (rows.allocations[at] - rows.outliving[at]) * share;
      if (!variances) continue;
      allocations.variances[id] += variances[2 * at] * share ** 2;
      bytes.variances[id] += variances[2 * at + 1] * share ** 2;
    }
  }
}

export class FrameSelection {
  /** @type {Frames[]} */
  ranges = [];
  frames = 0;
  /** Each window that it touches, and how much of it. @type {[window: number, share: number][]} */
  windows = [];
  /** If it has only a part of some window, all the frames of those that it touches. @type {Frames | null} */
  mergedInto = null;
  /** @type {number[]} */
  #starts = [];
  /** By range, how many frames are selected before it. */
  #before = new Float64Array(1);

  /** @param {Data} data @param {Frames[]} [initial] What is selected until the user chooses. */
  constructor(data, initial = data.report.per_frame?.ranges ?? []) {
    this.data = data;
    this.initial = initial;
    this.table = new FrameTable(data.frames);
    this.activity = emptyActivity(data.sites.caller.length);
    this.categoryActivity = emptyActivity(data.sites.category_names.length);
    this.watch(() => this.#follow());
  }

  /** Calls a listener now, and after each change. @param {() => void} listener */
  watch(listener) {
    view.watch(["frames"], listener);
  }

  /**
   * Redraws a part of the page after each change. With many sites that waits until the timeline has
   * answered. A part that is out of sight also waits for a pause, or it would hold up the next change.
   * @param {Element} part @param {() => void} redraw
   */
  afterChange(part, redraw) {
    let [changes, drawn] = [-1, 0];
    const catchUp = () => {
      if (drawn === changes) return;
      drawn = changes;
      redraw();
    };
    this.watch(() => {
      const change = (changes += 1);
      if (change === 0 || this.data.sites.caller.length < MANY_SITES) return catchUp();
      const afterPaint = () => {
        const { top, bottom } = part.getBoundingClientRect();
        if (bottom > 0 && top < innerHeight) catchUp();
        else setTimeout(() => change === changes && catchUp(), PAUSE_MS);
      };
      requestAnimationFrame(() => setTimeout(afterPaint, PAINT_MS));
    });
  }

  /** @param {Frames[]} ranges @param {boolean} [isGradual] */
  select(ranges, isGradual) {
    view.set({ frames: ranges === this.initial ? null : framesAsText(ranges) }, isGradual);
  }

  get isChosen() {
    return this.ranges !== this.initial;
  }

  /** From the first selected frame to the last. @returns {Frames} */
  get extent() {
    return { start: this.ranges[0]?.start ?? 0, end: this.ranges.at(-1)?.end ?? this.table.total };
  }

  #follow() {
    const chosen = framesOfText(view.get("frames"), this.table.total);
    const ranges = (this.ranges = chosen.length > 0 ? chosen : this.initial);
    this.#starts = ranges.map((range) => range.start);
    this.#before = runningTotals(ranges.length, (at) => frameCount(ranges[at]));
    this.frames = this.#before[ranges.length];

    const { first_frame, frame_count, sites, categories, sampled } = this.data.windows;
    const { extent } = this;
    this.windows = [];
    for (let window = 0; window < first_frame.length; window += 1) {
      const [start, end] = [first_frame[window], first_frame[window] + frame_count[window]];
      if (end <= extent.start || start >= extent.end) continue;
      const selected = this.overlap(start, end);
      if (selected > 0) this.windows.push([window, selected / frame_count[window]]);
    }
    const cut = this.windows.filter(([, share]) => share < 1).map(([window]) => window);
    const last = cut[cut.length - 1];
    this.mergedInto =
      cut.length === 0
        ? null
        : {
            start: Math.min(extent.start, first_frame[cut[0]]),
            end: Math.min(
              Math.max(extent.end, first_frame[last] + frame_count[last]),
              this.table.total,
            ),
          };
    addUp(this.activity, sites, this.windows, sampled?.variances);
    addUp(this.categoryActivity, categories, this.windows);
    if (sampled) this.#addUnseen(sampled.weight);
  }

  /** @param {number[]} weights */
  #addUnseen(weights) {
    const { ends, allocations: counts } = this.data.windows.categories;
    const rates = this.windows.map(([window]) => ({
      weight: weights[window],
      allocations: counts.slice(ends[window - 1] ?? 0, ends[window]).reduce((a, b) => a + b, 0),
    }));
    const unseen = unseenBlocks(rates);
    const [{ errors, max_size }, { allocations, bytes }] = [this.data.sites, this.activity];
    errors?.allocations.unseen.forEach((inWholeRun, row) => {
      allocations.unseen[row] = Math.min(unseen, inWholeRun);
      const most = allocations.unseen[row] * max_size[row] * UNSEEN_SIZES;
      bytes.unseen[row] = Math.min(most, errors.allocated_bytes.unseen[row]);
    });
  }

  /** @param {number} frame */
  #countBefore(frame) {
    const at = countUpTo(this.#starts, frame) - 1;
    return at < 0 ? 0 : this.#before[at] + Math.min(frame, this.ranges[at].end) - this.#starts[at];
  }

  /** How many frames from `start` to before `end` are selected. @param {number} start @param {number} end */
  overlap(start, end) {
    return this.#countBefore(end) - this.#countBefore(start);
  }

  /** Visits the selected frames of each record. @param {(record: number, first: number, frames: number) => void} visit */
  eachRecord(visit) {
    const { starts, length } = this.table;
    for (const { start, end } of this.ranges) {
      for (let at = this.table.recordOf(start); at < length && starts[at] < end; at += 1) {
        const first = Math.max(start, starts[at]);
        visit(at, first, Math.min(end, starts[at + 1]) - first);
      }
    }
  }

  /** Which frames some are, in words. @param {Frames[]} ranges */
  words(ranges = this.ranges) {
    const unit = frameUnit(this.data.report);
    if (ranges.length === 0) return `no ${unit}s`;
    const [first, last] = [ranges[0].start, ranges[ranges.length - 1].end - 1];
    if (first === last) return `${unit} ${count(first)}`;
    const stretches = ranges.length > 1 ? `${count(ranges.length)} stretches of ` : "";
    return `${stretches}${unit}s ${count(first)} to ${count(last)}`;
  }
}
