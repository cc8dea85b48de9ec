// How the categories nest.

import { categoryKey } from "./callers.js";
import { digest } from "./view.js";

/** @import { Data } from "./data.js" */

export class CategoryTree {
  /** @type {number[]} */
  roots = [];
  /** By id. @type {number[][]} */
  children;
  /** @type {string[]} */
  #keys = [];

  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.names = data.sites.category_names;
    /** By id. A parent comes before those in it. */
    this.parents = data.category_parents;
    this.children = this.names.map(() => []);
    this.names.forEach((_, id) => (this.children[this.parents[id] ?? -1] ?? this.roots).push(id));
  }

  /** Each category's figure together with those of the categories in it. @param {ArrayLike<number>} own */
  totals(own) {
    const totals = new Float64Array(this.names.length);
    totals.set(own);
    for (let id = totals.length - 1; id >= 0; id -= 1) {
      const parent = this.parents[id] ?? null;
      if (parent !== null) totals[parent] += totals[id];
    }
    return totals;
  }

  /** A category and those that it lies in, outermost first. @param {number} id @returns {number[]} */
  path(id) {
    const parent = this.parents[id] ?? null;
    return parent === null ? [id] : [...this.path(parent), id];
  }

  /** Its name without its parent's. @param {number} id */
  ownName(id) {
    const parent = this.names[this.parents[id] ?? -1];
    return parent === undefined ? this.names[id] : this.names[id].slice(parent.length + 1);
  }

  /** Its name in the address. @param {number} id */
  key(id) {
    return (this.#keys[id] ??= digest(this.names[id]));
  }

  /** The first column of a table of categories. @returns {import("./table.js").Column<number>} */
  column(isNested = () => true) {
    return {
      title: "Category",
      isText: true,
      value: (id) => this.names[id].toLowerCase(),
      show: (id) =>
        categoryKey(this.data, this.names[id], isNested() ? this.ownName(id) : this.names[id]),
    };
  }
}
