// Calls and stacks.

import { el, note } from "./dom.js";
import { pathEnd, shortName } from "./format.js";
import { digest } from "./view.js";

/** @typedef {{name: string, place: string, shortPlace: string, inlined?: boolean, library?: boolean}} Call */

const OPEN_CALLS = 12;
/** Rust's standard library, and the crates that Cargo fetched. */
const LIBRARY_FILE = /^\/rustc\/|\.cargo[/\\]registry[/\\]/;

/** @param {import("./data.js").StackFrame} frame @returns {Call} */
export function callOfFrame(frame) {
  const module = frame.module ? `${pathEnd(frame.module, 1)}+` : "";
  const line = frame.line === null ? "" : `:${frame.line}`;
  return {
    name: frame.function ?? `${module}0x${frame.offset.toString(16)}`,
    place: frame.file ? frame.file + line : (frame.module ?? ""),
    shortPlace: frame.short_file ? frame.short_file + line : pathEnd(frame.module ?? "", 1),
    inlined: frame.inlined,
  };
}

/** @param {import("./data.js").Tree} tree @param {number} node @returns {Call} */
export function callOfNode(tree, node) {
  const [name, place, inlined, library, shortPlace] = tree.calls[tree.node_calls[node]];
  return {
    name: tree.texts[name],
    place: tree.texts[place],
    shortPlace: tree.texts[shortPlace],
    inlined: inlined > 0,
    library: library > 0,
  };
}

/** A node and those that called it. @param {import("./data.js").Tree} tree @param {number} node */
export function nodesOutwards(tree, node) {
  const nodes = [];
  for (let at = node; at >= 0; at = tree.node_parents[at]) nodes.push(at);
  return nodes;
}

/** @param {Call} call */
export function isLibrary(call) {
  return call.library || LIBRARY_FILE.test(call.place);
}

/**
 * A name that loses its start first when it is cut, since names differ most at their ends, as in
 * `module+0x1f00` and `Type::method`.
 * @param {string} name
 */
export function cutName(name) {
  const [, start, end] = name.match(/^(.+)(\+0x[0-9a-f]+|::[^:<>(){}]+)$/s) ?? [];
  if (!end) return [el("span", "cut", name)];
  return [
    el("span", "cut start", start),
    el("span", end[0] === "+" ? "cut offset" : "cut", el("bdi", {}, end)),
  ];
}

/** One line, cut to fit. @param {Call} call @param {string} [name] */
export function callLine(call, name = shortName(call.name)) {
  const place = call.shortPlace;
  const isInName = name.startsWith(`${place}+0x`);
  return el(
    "span",
    "call",
    el("code", { class: "name", title: call.name }, ...cutName(name)),
    el(
      "span",
      { class: "place", title: call.place },
      !isInName && el("bdi", { dir: "ltr" }, place),
    ),
  );
}

/** @param {string} words @param {HTMLElement[]} items */
function folded(words, items) {
  return el("li", "library", el("details", {}, el("summary", {}, words), el("ol", {}, ...items)));
}

/**
 * Runs of libraries' calls are folded, and so is the outer end of a long stack.
 * @param {Call[]} calls Innermost first. @param {number} [caller] Where the real caller is.
 */
export function stackList(calls, caller = 0) {
  const kinds = calls.map((call, index) => {
    if (index === caller) return "caller";
    return index < caller || isLibrary(call) ? "library" : "own";
  });
  const lines = calls.map((call, index) =>
    el("li", kinds[index], callLine(call, call.name), call.inlined && el("span", "tag", "inlined")),
  );
  const items = [];
  for (let start = 0, end = 1; start < lines.length; start = end, end += 1) {
    if (items.length === OPEN_CALLS && lines.length - start > 1) {
      items.push(folded(`${lines.length - start} outer calls`, lines.slice(start)));
      break;
    }
    while (kinds[start] === "library" && kinds[end] === "library") end += 1;
    const run = lines.slice(start, end);
    const words = `${run.length} calls ${start < caller ? "that allocate for it" : "in libraries"}`;
    items.push(run.length > 1 ? folded(words, run) : run[0]);
  }
  return el("ol", "stack", ...items);
}

/** A stack that opens from its first call. @param {import("./data.js").StackFrame[]} stack @param {string} tag */
export function foldedStack(stack, tag) {
  if (stack.length === 0) return null;
  const calls = stack.map(callOfFrame);
  const summary = el("summary", {}, callLine(calls[0]), el("span", "tag", tag));
  const key = digest(`${calls[0].name} ${calls[0].place} ${tag}`);
  return el("details", { "data-key": key }, summary, stackList(calls));
}

/** @param {import("./data.js").Origin} origin */
export function originLine(origin) {
  return (
    foldedStack(origin.stack, origin.category) ?? note(`In ${origin.category} ${origin.caller}.`)
  );
}
