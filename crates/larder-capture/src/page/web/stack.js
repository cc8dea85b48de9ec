// Calls and stacks.

import { el } from "./dom.js";
import { pathEnd } from "./format.js";

/** @typedef {{name: string, place: string, inlined?: boolean, library?: boolean}} Call */

/** @param {import("./data.js").StackFrame} frame @returns {Call} */
export function callOfFrame(frame) {
  const module = frame.module ? `${pathEnd(frame.module, 1)}+` : "";
  const line = frame.line === null ? "" : `:${frame.line}`;
  return {
    name: frame.function ?? `${module}0x${frame.offset.toString(16)}`,
    place: frame.file ? frame.file + line : (frame.module ?? ""),
    inlined: frame.inlined,
  };
}

/** @param {import("./data.js").Tree} tree @param {number} node @returns {Call} */
export function callOfNode(tree, node) {
  const call = tree.calls[tree.node_calls[node]];
  return { ...call, name: tree.texts[call.name], place: tree.texts[call.place] };
}

/** A node and those that called it. @param {import("./data.js").Tree} tree @param {number} node */
export function nodesOutwards(tree, node) {
  const nodes = [];
  for (let at = node; at >= 0; at = tree.node_parents[at]) nodes.push(at);
  return nodes;
}

/** One line, cut to fit. @param {Call} call */
export function callLine(call) {
  const isSource = /:\d+$/.test(call.place);
  return el(
    "span",
    "call",
    el("code", { title: call.name }, call.name),
    el("span", { class: "place", title: call.place }, pathEnd(call.place, isSource ? 2 : 1)),
  );
}

/** @param {Call[]} calls Innermost first. @param {number} [caller] Where the real caller is. */
export function stackList(calls, caller = 0) {
  const items = calls.map((call, index) =>
    el(
      "li",
      index === caller ? "caller" : call.library || index < caller ? "library" : "",
      el("code", {}, call.name),
      " ",
      el("span", "place", call.place, call.inlined && " (inlined)"),
    ),
  );
  return el("ol", "stack", ...items);
}
