// The stretch of time that the timeline shows.

import { button } from "./dom.js";
import { clamp, frameCount, framesAsText, framesOfText } from "./frames.js";
import { goTo } from "./header.js";
import { view } from "./view.js";

/** @import { Frames } from "./data.js" */

const FEWEST_FRAMES = 8;
/** Zooming to one frame leaves this many in sight. */
const FRAMES_AROUND = 40;
const ZOOM_STEP = 4;
/** However many they become. */
const ALL_FRAMES = "all";

export class Zoom {
  /** @type {Frames} */
  frames = { start: 0, end: 0 };
  fromUs = 0;
  toUs = 1;

  /** @param {import("./selection.js").FrameSelection} selection @param {Frames} [initial] */
  constructor(selection, initial) {
    const { table, data } = (this.selection = selection);
    this.hasInitial = initial !== undefined;
    view.watch(["zoom"], () => {
      const chosen = framesOfText(view.get("zoom"), table.total).at(0);
      const unchosen = view.get("zoom") === ALL_FRAMES ? undefined : initial;
      this.frames = chosen ?? unchosen ?? { start: 0, end: table.total };
      this.fromUs = this.isWhole ? 0 : table.timeOf(this.frames.start);
      const end = this.isWhole ? data.timeline.end_us : table.timeOf(this.frames.end);
      this.toUs = Math.max(end, this.fromUs + 1);
    });
  }

  get isWhole() {
    return frameCount(this.frames) >= this.selection.table.total;
  }

  /** How far across a time is. It is from 0 to 1 while it is in sight. @param {number} us */
  shareOf(us) {
    return (us - this.fromUs) / (this.toUs - this.fromUs);
  }

  /** @param {number} share */
  timeAt(share) {
    return this.fromUs + share * (this.toUs - this.fromUs);
  }

  /** As the view holds it. @param {number} start @param {number} length */
  #text(start, length) {
    const { total } = this.selection.table;
    const frames = Math.round(clamp(length, Math.min(FEWEST_FRAMES, total), total));
    const first = Math.round(clamp(start, 0, total - frames));
    if (frames === total) return this.hasInitial ? ALL_FRAMES : null;
    return framesAsText([{ start: first, end: first + frames }]);
  }

  /** @param {number} length @param {Frames} middle */
  #around(length, middle) {
    return this.#text((middle.start + middle.end - length) / 2, length);
  }

  /** Keeps what is at `share` in its place. @param {number} factor @param {number} share */
  scale(factor, share) {
    const length = frameCount(this.frames);
    const fixed = this.selection.table.frameAt(this.timeAt(share));
    const next = factor > 1 ? Math.ceil(length * factor) : Math.floor(length * factor);
    const start = fixed - ((fixed - this.frames.start) * Math.max(next, FEWEST_FRAMES)) / length;
    view.set({ zoom: this.#text(start, next) }, true);
  }

  /** @param {number} share Of what is in sight. */
  pan(share) {
    const length = frameCount(this.frames);
    const frames = Math.sign(share) * Math.ceil(Math.abs(share) * length);
    view.set({ zoom: this.#text(this.frames.start + frames, length) }, true);
  }

  /** To the chosen frames, and from there on by steps. */
  closer() {
    const { extent, isChosen } = this.selection;
    const length = frameCount(this.frames);
    const fitted = Math.max(FRAMES_AROUND, frameCount(extent) * 1.2);
    const fits = isChosen && fitted < length * 0.9;
    const middle =
      fits || (isChosen && frameCount(extent) < length / ZOOM_STEP) ? extent : this.frames;
    view.set({ zoom: this.#around(fits ? fitted : length / ZOOM_STEP, middle) });
  }

  further() {
    view.set({ zoom: this.#around(frameCount(this.frames) * ZOOM_STEP, this.frames) });
  }

  showAll() {
    view.set({ zoom: this.#text(0, Infinity) });
  }

  /** Selects frames, and brings them into sight. @param {Frames} range @param {boolean} [isGradual] */
  goTo(range, isGradual) {
    const isInSight = range.start >= this.frames.start && range.end <= this.frames.end;
    const length = Math.max(frameCount(this.frames), frameCount(range));
    const zoom = isInSight ? view.get("zoom") : this.#around(length, range);
    view.set({ frames: framesAsText([range]), zoom }, isGradual);
  }
}

/** Words that select a frame, and scroll to the timeline. @param {Zoom} zoom @param {string} words @param {number} start */
export function frameLink(zoom, words, start) {
  const frames = { start, end: start + 1 };
  const follow = () => {
    if (!link.closest("#timeline")) goTo("timeline");
    zoom.goTo(frames);
  };
  const link = button(words, follow, {
    class: "link",
    title: `Select ${zoom.selection.words([frames])}`,
  });
  return link;
}
