// The rows of the sites' table, gathered under their real callers.

import { el, inBatches, key } from "./dom.js";
import { counted, shortName } from "./format.js";
import { callLine, callOfNode, nodesOutwards, stackList } from "./stack.js";
import { digest } from "./view.js";

/** @import { Data, Sites } from "./data.js" */
/** @import { Column } from "./table.js" */
/** @typedef {number[]} Caller The rows of one real caller. */

/** @param {Sites} sites @param {number[]} rows @returns {Caller[]} */
export function byCaller(sites, rows) {
  /** @type {Caller[]} */
  const callers = [];
  const places = new Int32Array(sites.caller_peaks.length).fill(-1);
  for (const row of rows) {
    const place = places[sites.caller[row]];
    if (place >= 0) callers[place].push(row);
    else places[sites.caller[row]] = callers.push([row]) - 1;
  }
  return callers;
}

/** The rows that have some of a figure. @param {ArrayLike<number>} column */
export function rowsWith(column) {
  const rows = [];
  for (let row = 0; row < column.length; row += 1) if (column[row] > 0) rows.push(row);
  return rows;
}

/** @param {ArrayLike<number>} column @param {Caller} caller */
export function sumOf(column, caller) {
  let sum = 0;
  for (let at = 0; at < caller.length; at += 1) sum += column[caller[at]];
  return sum;
}

/** @param {Sites} sites @param {Caller} caller */
export function callOf(sites, caller) {
  return callOfNode(sites.tree, sites.caller_node[caller[0]]);
}

/** @type {WeakMap<Sites, string[]>} */
const callerKeys = new WeakMap();

/** Its name in the address. @param {Sites} sites @param {Caller} caller */
export function callerKey(sites, caller) {
  const keys = callerKeys.get(sites) ?? new Array(sites.caller_peaks.length);
  callerKeys.set(sites, keys);
  const make = () => {
    const { name, shortPlace } = callOf(sites, caller);
    return digest(`${name} ${shortPlace} ${sites.category_names[sites.category[caller[0]]]}`);
  };
  return (keys[sites.caller[caller[0]]] ??= make());
}

/** A category has one colour all over the page. @param {Data} data @param {string} name */
export function categoryColour({ timeline: { bands } }, name) {
  const band = bands.includes(name) ? bands.indexOf(name) : bands.indexOf(name.split("/")[0]);
  return `band-${band < 0 ? 8 : band}`;
}

/** @param {Data} data @param {string} name */
export function categoryKey(data, name, shown = name) {
  return key(categoryColour(data, name), el("span", { class: "cut", title: name }, shown));
}

/** The first columns of a table of callers. @param {Data} data @returns {Column<Caller>[]} */
export function callerColumns(data) {
  const { sites } = data;
  /** @param {Caller} caller */
  const category = (caller) => sites.category_names[sites.category[caller[0]]];
  return [
    {
      title: "Caller",
      isText: true,
      value: (caller) => shortName(callOf(sites, caller).name).toLowerCase(),
      show: (caller) => {
        const stacks = sumOf(sites.site_count, caller);
        const line = callLine(callOf(sites, caller));
        if (stacks > 1) line.append(el("span", "tag", counted(stacks, "stack")));
        return line;
      },
    },
    {
      title: "Category",
      isText: true,
      value: (caller) => category(caller).toLowerCase(),
      show: (caller) => categoryKey(data, category(caller)),
    },
  ];
}

/**
 * A caller's stacks, in the order of its table.
 * @param {Sites} sites @param {Caller} caller @param {(rows: Caller[]) => Caller[]} sorted
 * @param {(row: number) => (string | false)[]} facts
 */
export function callerStacks(sites, caller, sorted, facts) {
  /** @param {Caller} site */
  const show = ([row]) => {
    const nodes = nodesOutwards(sites.tree, sites.innermost_node[row]);
    const calls = nodes.map((node) => callOfNode(sites.tree, node));
    const together = row >= sites.listed && `${counted(sites.site_count[row], "site")} together`;
    return el(
      "div",
      { "data-key": digest(calls.map((call) => call.name + call.place).join()) },
      el("p", "facts", [...facts(row), together].filter(Boolean).join(" · ")),
      stackList(calls, nodes.indexOf(sites.caller_node[row])),
    );
  };
  const list = el("div");
  const stacks = sorted(caller.map((row) => [row]));
  return [list, inBatches(list, stacks, 2, show, callerKey(sites, caller))];
}
