// Figures and names as people read them.

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
/** Control characters, and those that reorder the text around them. */
const UNSEEN = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** Spells out the characters that would hide or disguise a name. @param {string} text */
export function plain(text) {
  return text.replace(UNSEEN, (unseen) => `\\u{${unseen.charCodeAt(0).toString(16)}}`);
}

/** @param {number} bytes */
export function size(bytes) {
  let [value, unit] = [bytes, 0];
  while (value >= 1023.95 && unit + 1 < SIZE_UNITS.length) {
    value /= 1024;
    unit += 1;
  }
  if (value > 0 && value < 1) return "< 1 B";
  return `${value.toFixed(unit > 0 ? 1 : 0)} ${SIZE_UNITS[unit]}`;
}

/** @param {number} value */
export function count(value) {
  return WHOLE.format(value);
}

/** @param {number} value @param {string} noun */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** A mean, which may be far below one. @param {number} value */
export function rate(value) {
  if (value === 0 || value >= 100) return count(value);
  return value < 0.01 ? "< 0.01" : value.toFixed(value < 1 ? 2 : 1);
}

/** @param {number} share From 0 to 1. */
export function percent(share) {
  return share > 0 && share < 0.01 ? "< 1%" : `${count(share * 100)}%`;
}

/** @param {number} microseconds */
export function time(microseconds) {
  const seconds = microseconds / 1e6;
  if (seconds === 0) return "0";
  if (seconds < 1) return `${Number((seconds * 1000).toPrecision(3))} ms`;
  if (seconds < 60) return `${Number(seconds.toFixed(2))} s`;
  const [minutes, rest] = [Math.floor(seconds / 60), Math.floor(seconds % 60)];
  return rest > 0 ? `${minutes} min ${rest} s` : `${minutes} min`;
}

/** @param {string} path @param {number} parts How many to keep of its end. */
export function pathEnd(path, parts) {
  return path.split(/[/\\]/).slice(-parts).join("/");
}

/** A function's name, with each path in it cut to its last two parts. @param {string} name */
export function shortName(name) {
  return name.replace(/\b(?:\w+::)+(?=\w+::\w)/g, "");
}

/** @param {import("./data.js").Report} report */
export function frameUnit(report) {
  return report.frame_kind === "marks" ? "frame" : "slice";
}
