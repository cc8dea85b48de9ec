// Merges stacks by their functions' names, as far as a flame graph looks.

import { callOfNode, isLibrary, nodesOutwards } from "./stack.js";

/**
 * @typedef {object} Box
 * @property {string} name
 * @property {number} depth How many calls lead to it, its own included.
 * @property {number} weight
 * @property {number[]} rows The sites that go through it.
 * @property {Box | null} parent
 * @property {Box[]} [children]
 * @property {string} [path]
 */

export class FlameTree {
  /** By row, its functions' names from the real caller outwards. @type {number[][]} */
  #paths = [];
  #withLibraries = false;
  /** By call. @type {boolean[]} */
  #inLibrary = [];

  /** @param {import("./data.js").Sites} sites */
  constructor(sites) {
    this.sites = sites;
    /** By row. @type {ArrayLike<number>} */
    this.weights = [];
    this.fromCallers = false;
  }

  /** @param {boolean} shown */
  showLibraries(shown) {
    this.#withLibraries = shown;
    this.#paths = [];
  }

  /** @param {number} node */
  #isShown(node) {
    const { tree } = this.sites;
    const call = tree.node_calls[node];
    return this.#withLibraries || !(this.#inLibrary[call] ??= isLibrary(callOfNode(tree, node)));
  }

  /** @param {number} row */
  #path(row) {
    const { tree, caller_node } = this.sites;
    return (this.#paths[row] ??= nodesOutwards(tree, caller_node[row])
      .filter((node, depth) => depth === 0 || this.#isShown(node))
      .map((node) => tree.calls[tree.node_calls[node]][0]));
  }

  /** @param {number[]} candidates @returns {Box} */
  root(candidates) {
    const rows = candidates.filter((row) => this.weights[row] > 0);
    const weight = rows.reduce((sum, row) => sum + this.weights[row], 0);
    return { name: "All", depth: 0, weight, rows, parent: null };
  }

  /** The heaviest first. @param {Box} parent */
  children(parent) {
    if (parent.children) return parent.children;
    /** @type {Map<number, Box>} */
    const boxes = new Map();
    for (const row of parent.rows) {
      const name = this.#path(row).at(this.fromCallers ? parent.depth : -1 - parent.depth);
      if (name === undefined) continue;
      let box = boxes.get(name);
      if (!box) {
        const text = this.sites.tree.texts[name];
        box = { name: text, depth: parent.depth + 1, weight: 0, rows: [], parent };
        boxes.set(name, box);
      }
      box.weight += this.weights[row];
      box.rows.push(row);
    }
    return (parent.children = [...boxes.values()].sort((a, b) => b.weight - a.weight));
  }
}
