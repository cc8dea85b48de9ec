// A plot over time, with its axes. Shapes are drawn in a square of `PLOT` units.

import { drawing, el, placed, svg } from "./dom.js";
import { count, frameUnit, time } from "./format.js";
import { clamp, countUpTo, frameCount } from "./frames.js";

/** @import { Zoom } from "./zoom.js" */

const PLOT = 1000;
/** Records that are narrower than a plot's width over this share a bar, so that a spike is seen. */
const BARS = 400;
/** A plot is logarithmic if its highest bar is this many times its usual one. */
const LINEAR_SPREAD = 20;

/** The least of 1, 2, 5, 10 and so on that reaches a value. @param {number} value */
function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return power * ([1, 2, 5].find((factor) => factor * power >= value) ?? 10);
}

/** @param {number} step @param {number} last */
function multiples(step, last, first = 0) {
  const from = Math.ceil(first / step);
  return Array.from({ length: Math.floor(last / step) - from + 1 }, (_, at) => (from + at) * step);
}

/**
 * @typedef {object} Scale
 * @property {number[]} ticks
 * @property {(value: number) => number} share How far up a value is, from 0 to 1.
 * @property {boolean} [isLogarithmic]
 */

/** @param {number} highest @param {boolean} isBytes @param {number} lines @returns {Scale} */
export function linearScale(highest, isBytes, lines) {
  const top = Math.max(4, highest * 1.05);
  const step = isBytes ? 2 ** Math.ceil(Math.log2(top / lines)) : roundStep(top / lines);
  return { ticks: multiples(step, top), share: (value) => value / top };
}

/** Linear, unless loading would then flatten play. @param {number[]} heights @param {boolean} isBytes @returns {Scale} */
export function fittingScale(heights, isBytes) {
  const sorted = heights.filter((it) => it > 0).sort((a, b) => a - b);
  const [usual, highest] = [sorted[sorted.length >> 1] ?? 0, sorted.at(-1) ?? 0];
  if (highest <= usual * LINEAR_SPREAD) return linearScale(highest, isBytes, 3);
  const base = isBytes ? 32 : 10;
  /** @param {number} value */
  const level = (value) => Math.log(value) / Math.log(base);
  const [bottom, top] = [level(usual / 8), level(highest * 1.3)];
  const powers = multiples(
    Math.ceil((top - bottom) / 3),
    top,
    Math.max(0, bottom + (top - bottom) / 4),
  );
  return {
    ticks: [0, ...powers.map((power) => base ** power)],
    share: (value) => (value > 0 ? Math.max(0.02, (level(value) - bottom) / (top - bottom)) : 0),
    isLogarithmic: true,
  };
}

/**
 * Neighbouring records that are drawn as one.
 * @typedef {object} Bar
 * @property {number} left
 * @property {number} right
 * @property {number} first
 * @property {number} end
 */

/**
 * @param {Zoom} zoom
 * @param {ArrayLike<number>} times When each record begins, and last when the last one ends.
 */
export function barsInSight(zoom, times) {
  /** @type {Bar[]} */
  const bars = [];
  const [length, width] = [times.length - 1, (zoom.toUs - zoom.fromUs) / BARS];
  let first = Math.max(0, countUpTo(times, zoom.fromUs) - 1);
  if (zoom.fromUs === 0) first = 0;
  while (first < length && times[first] < zoom.toUs) {
    // A long record has a bar of its own.
    let end = first + 1;
    const isShort = () => times[end + 1] - times[end] < width;
    while (end < length && times[end] - times[first] < width && times[end] < zoom.toUs && isShort())
      end += 1;
    bars.push({ left: zoom.shareOf(times[first]), right: zoom.shareOf(times[end]), first, end });
    first = end;
  }
  return bars;
}

/** The first of the highest records. @param {ArrayLike<number>} values @param {{first: number, end: number}} records */
export function highestIn(values, { first, end }) {
  let highest = first;
  for (let at = first + 1; at < end; at += 1) if (values[at] > values[highest]) highest = at;
  return highest;
}

/** A point of a path. @param {number} across @param {number} up Both from 0 to 1. */
export function at(across, up) {
  return `${(clamp(across, 0, 1) * PLOT).toFixed(2)},${((1 - clamp(up, 0, 1)) * PLOT).toFixed(1)}`;
}

/**
 * The area under some bars. None is too thin to see, and wide ones stand apart.
 * @param {string} name Its class. @param {Bar[]} bars @param {number[]} heights From 0 to 1.
 */
export function barShape(name, bars, heights, standApart = false) {
  const outlines = bars.map(({ left, right }, bar) => {
    const gap = standApart && right - left > 3 / BARS ? 0.5 / BARS : 0;
    const [from, to] = [left, Math.max(right - gap, left + 1 / BARS)];
    return `M${at(from, 0)} ${at(from, heights[bar])} ${at(to, heights[bar])} ${at(to, 0)}z`;
  });
  return svg("path", { class: name, d: outlines.join("") });
}

/**
 * @param {string} label @param {Scale} scale @param {(value: number) => string} format
 * @param {SVGElement[]} shapes
 */
export function plot(label, scale, format, shapes) {
  const lines = scale.ticks.map((tick) =>
    placed(el("div", "grid", el("span", {}, format(tick).replace(/\.0+ /, " "))), {
      bottom: scale.share(tick),
    }),
  );
  return el("div", "plot", ...lines, drawing(label, PLOT, PLOT, shapes));
}

/** With the digits that tell it from the next tick. @param {number} us @param {number} step */
function tickTime(us, step) {
  if (us < 1e6 || (us < 60e6 && step >= 1e4) || step >= 1e6) return time(us);
  const [minutes, seconds] = [Math.floor(us / 60e6), (us % 60e6) / 1e6];
  return `${minutes > 0 ? `${minutes} min ` : ""}${seconds.toFixed(6 - Math.floor(Math.log10(step)))} s`;
}

/** Leaves out those that would overlap. @param {{left: number, words: string}[]} ticks */
function axisLine(ticks) {
  let last = -1;
  const apart = ticks.filter(
    ({ left }) => left <= 0.98 && left - last > 0.09 && (last = left) >= 0,
  );
  return el(
    "div",
    "axis",
    ...apart.map(({ left, words }) => placed(el("span", {}, words), { left })),
  );
}

/** The times, and under them the frames' numbers. @param {Zoom} zoom */
export function axes(zoom) {
  const { table, data } = zoom.selection;
  const span = zoom.toUs - zoom.fromUs;
  const unit = span >= 240e6 ? 60e6 : 1;
  const step = unit * roundStep(span / 8 / unit);
  const times = multiples(step, zoom.toUs, zoom.fromUs).map((us) => ({
    left: zoom.shareOf(us),
    words: tickTime(us, step),
  }));
  const { start, end } = zoom.frames;
  const frames = multiples(roundStep(frameCount(zoom.frames) / 8), end - 1, start).map((frame) => ({
    left: zoom.shareOf(table.timeOf(frame + 0.5)),
    words: `${frameUnit(data.report)} ${count(frame)}`,
  }));
  return [axisLine(times), axisLine(frames)];
}
