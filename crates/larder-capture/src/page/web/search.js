// Finds the sites whose stack or category has some words.

import { textFilter } from "./controls.js";
import { view } from "./view.js";

/**
 * The rows that have every word, in any letter case.
 * @param {import("./data.js").Sites} sites @param {string} query
 */
function matchingRows(sites, query) {
  const { texts, calls, node_calls, node_parents } = sites.tree;
  let rows = sites.caller.map((_, row) => row);
  for (const word of query.toLowerCase().split(/\s+/).filter(Boolean)) {
    /** @param {string} text */
    const hasWord = (text) => text.toLowerCase().includes(word);
    const [inText, inCategory] = [texts.map(hasWord), sites.category_names.map(hasWord)];
    // A node comes after its parent.
    const inStack = new Uint8Array(node_calls.length);
    node_calls.forEach((call, node) => {
      const [name, place] = calls[call];
      const parent = node_parents[node];
      inStack[node] = Number(inText[name] || inText[place] || (parent >= 0 && inStack[parent]));
    });
    rows = rows.filter(
      (row) => inStack[sites.innermost_node[row]] || inCategory[sites.category[row]],
    );
  }
  return rows;
}

/** @type {{sites: object, query: string, rows: number[]} | null} */
let lastSearch = null;

/** The rows that the view's search keeps. @param {import("./data.js").Sites} sites */
export function searchedRows(sites) {
  const query = view.get("search") ?? "";
  if (lastSearch?.sites !== sites || lastSearch.query !== query) {
    lastSearch = { sites, query, rows: matchingRows(sites, query) };
  }
  return lastSearch.rows;
}

export function searchBox() {
  return textFilter("Search the sites", "search", "Search functions, files and categories ( / )");
}

document.addEventListener("keydown", (event) => {
  const box = document.querySelector("input[data-key=search]");
  const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "checkbox";
  if (
    event.key !== "/" ||
    !(box instanceof HTMLElement) ||
    isTyping ||
    event.ctrlKey ||
    event.metaKey
  )
    return;
  event.preventDefault();
  box.focus();
});
