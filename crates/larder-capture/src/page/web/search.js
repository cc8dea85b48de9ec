// Finds the sites whose stack or category has some words.

/**
 * The rows that have every word, in any letter case.
 * @param {import("./data.js").Sites} sites @param {string} query
 */
export function matchingRows(sites, query) {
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
