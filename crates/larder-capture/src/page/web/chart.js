// A plot over time, with its axes. Shapes are drawn in a square of `PLOT` units.

import { drawing, el, placed } from "./dom.js";
import { time } from "./format.js";

export const PLOT = 1000;

/** The least of 1, 2, 5, 10 and so on that reaches a value. @param {number} value */
function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return power * ([1, 2, 5].find((factor) => factor * power >= value) ?? 10);
}

/** @param {number} step @param {number} last */
function multiples(step, last) {
  return Array.from({ length: Math.floor(last / step) + 1 }, (_, index) => index * step);
}

/**
 * @typedef {object} Scale
 * @property {number[]} ticks
 * @property {(value: number) => number} share How far up a value is, from 0 to 1.
 */

/** With ticks that are round in KiB, MiB and so on. @param {number} highest @returns {Scale} */
export function byteScale(highest) {
  const top = Math.max(4, highest * 1.05);
  const step = 2 ** Math.ceil(Math.log2(top / 5));
  return { ticks: multiples(step, top), share: (value) => value / top };
}

/** Logarithmic, so that loading does not flatten play. @param {number} highest @returns {Scale} */
export function countScale(highest) {
  const top = Math.log10(1 + Math.max(10, highest)) * 1.05;
  const powers = multiples(Math.ceil(top / 4), top).map((power) => 10 ** power);
  return { ticks: [0, ...powers.slice(1)], share: (value) => Math.log10(1 + value) / top };
}

/** A point of a path. @param {number} across @param {number} up Both from 0 to 1. */
export function at(across, up) {
  return `${(across * PLOT).toFixed(2)},${((1 - up) * PLOT).toFixed(1)}`;
}

/**
 * @param {string} label @param {Scale} scale @param {(value: number) => string} format
 * @param {SVGElement[]} shapes
 */
export function plot(label, scale, format, shapes) {
  const lines = scale.ticks.map((tick) =>
    placed(el("div", "grid", el("span", {}, format(tick).replace(".0 ", " "))), {
      bottom: scale.share(tick),
    }),
  );
  return el("div", "plot", ...lines, drawing(label, PLOT, PLOT, shapes));
}

/** @param {number} endUs */
export function timeAxis(endUs) {
  const unit = endUs >= 240e6 ? 60e6 : 1;
  const ticks = multiples(unit * roundStep(endUs / 9 / unit), endUs * 0.97);
  const labels = ticks.map((tick) => placed(el("span", {}, time(tick)), { left: tick / endUs }));
  return el("div", "axis", ...labels);
}
