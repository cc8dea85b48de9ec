// Figures and names as people read them.

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
/** Control characters, and those that reorder the text around them. */
const UNSEEN = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** Spells out the characters that would hide or disguise a name. @param {string} text */
export function plain(text) {
  return text.replace(UNSEEN, (unseen) => `\\u{${unseen.charCodeAt(0).toString(16)}}`);
}

/** Rounds an exact half to the even digit, as the command does. @param {number} value @param {number} places */
function fixed(value, places) {
  const isHalf = (value * 2 ** (places + 1)) % 2 === 1;
  const scale = 10 ** places;
  return (isHalf ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(places);
}

/** @param {number} bytes */
export function size(bytes) {
  let [value, unit] = [Math.round(bytes), 0];
  while (value >= 1023.95 && unit + 1 < SIZE_UNITS.length) {
    value /= 1024;
    unit += 1;
  }
  return `${fixed(value, unit > 0 ? 1 : 0)} ${SIZE_UNITS[unit]}`;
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
  if (value === 0 || value >= 99.95) return count(value);
  return value < 0.005 ? "<0.01" : fixed(value, value < 0.995 ? 2 : 1);
}

/** Only none is 0%, and only all is 100%. @param {number} share */
export function percent(share) {
  const points = share * 100;
  if (points > 0 && points < 0.5) return "<1%";
  if (points >= 99.5 && points < 99.999999) return ">99%";
  if (points > 100.000001 && points <= 100.5) return ">100%";
  return `${count(Number(fixed(points, 0)))}%`;
}

/** How long something took, as the command says it. @param {number} microseconds */
export function duration(microseconds) {
  return microseconds < 1e7 ? `${rate(microseconds / 1e3)} ms` : `${rate(microseconds / 1e6)} s`;
}

/** @param {number} microseconds */
export function time(microseconds) {
  const seconds = microseconds / 1e6;
  if (seconds === 0) return "0";
  if (seconds < 0.0009995) return `${Number(microseconds.toPrecision(3))} µs`;
  if (seconds < 0.9995) return `${Number((seconds * 1000).toPrecision(3))} ms`;
  if (seconds < 59.995) return `${Number(seconds.toFixed(2))} s`;
  const [minutes, rest] = [Math.floor(Math.round(seconds) / 60), Math.round(seconds) % 60];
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

/** @param {string} words */
export function sentence(words) {
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** A title as a name in the address. @param {string} title */
export function slug(title) {
  return title.toLowerCase().replace(/[^a-z0-9]+/g, "-");
}
