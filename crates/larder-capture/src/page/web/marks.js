// The program's named moments.

/** @typedef {import("./data.js").Mark & {label: string}} LabelledMark */

/** More cannot be drawn, or found in a list. */
const MOST_MARKS = 500;

/** @type {WeakMap<object, LabelledMark[]>} */
const labelledByReport = new WeakMap();

/** A name that is repeated gets its number, as the command takes it: `level#2`. @param {import("./data.js").Report} report */
export function labelledMarks(report) {
  const known = labelledByReport.get(report);
  if (known) return known;
  /** @type {Map<string, number>} */
  const counts = new Map();
  const numbers = report.marks.map(({ name }) => {
    const number = (counts.get(name) ?? 0) + 1;
    counts.set(name, number);
    return number;
  });
  const marks = report.marks.map((mark, at) => ({
    ...mark,
    label: counts.get(mark.name) === 1 ? mark.name : `${mark.name}#${numbers[at]}`,
  }));
  labelledByReport.set(report, marks);
  return marks;
}

/** All of them, or as many as can be shown, picked evenly. @template Item @param {Item[]} items */
export function evenlyPicked(items) {
  const stride = Math.ceil(items.length / MOST_MARKS);
  return items.filter((_, at) => at % stride === 0);
}
