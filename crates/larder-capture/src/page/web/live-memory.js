// What was live at one moment, as a treemap and a table.

import {
  byCaller,
  callerColumns,
  callerKey,
  callerStacks,
  callOf,
  categoryColour,
  rowsWith,
  sumOf,
} from "./callers.js";
import { viewChooser } from "./controls.js";
import { button, chooser, el, fill, meter, note, section } from "./dom.js";
import { estimateOf, isReliable, withError } from "./estimate.js";
import { count, counted, frameUnit, percent, shortName, size } from "./format.js";
import { evenlyPicked, labelledMarks } from "./marks.js";
import { chosenMoment } from "./moment.js";
import { keepingPlace } from "./rebuild.js";
import { searchedRows } from "./search.js";
import { figureColumn, revealRow, sortableTable } from "./table.js";
import { LEAST_TILE_SHARE, smallerTile, treemap } from "./treemap.js";
import { view } from "./view.js";

/** @import { Caller } from "./callers.js" */
/** @import { CategoryTree } from "./category-tree.js" */
/** @import { FrameSelection } from "./selection.js" */
/** @import { Tile } from "./treemap.js" */

const LIVE_CALLERS = "Live callers";

/** A moment's memory, within the view's category and search. */
class Holdings {
  /** @param {FrameSelection} selection @param {CategoryTree} tree */
  constructor(selection, tree) {
    const { sites } = selection.data;
    this.tree = tree;
    const moment = (this.moment = chosenMoment(selection));
    this.bytes = tree.totals(moment.categories.bytes);
    this.blocks = tree.totals(moment.categories.blocks);
    /** The category that is zoomed to, or -1. */
    const within = (this.within = tree.names.indexOf(view.get("within") ?? ""));
    this.outermost = within < 0 ? tree.roots : [within];
    this.total =
      moment.rough && within < 0 ? moment.rough.value : sumOf(this.bytes, this.outermost);
    this.isSearched = view.get("search") !== null && sites.caller.length > 0;

    const { errors } = sites;
    const values = moment.sites.bytes;
    /** @type {import("./estimate.js").Figures} */
    this.figures = {
      values,
      unseen: errors?.allocated_bytes.unseen,
      variances: errors?.byte_weights.map((weight, row) =>
        Math.min(errors.allocated_bytes.variances[row], weight * values[row]),
      ),
    };
    /** @param {number} row */
    const isShown = (row) =>
      values[row] > 0 && (within < 0 || tree.path(sites.category[row]).includes(within));
    this.callers = byCaller(
      sites,
      (this.isSearched ? searchedRows(sites) : rowsWith(values)).filter(isShown),
    );
    /** By category. @type {Caller[][]} */
    this.callersIn = [];
    const own = new Float64Array(tree.names.length);
    for (const caller of this.callers) {
      const category = sites.category[caller[0]];
      (this.callersIn[category] ??= []).push(caller);
      own[category] += sumOf(values, caller);
    }
    /** By category, what its callers asked for. */
    this.traced = tree.totals(own);
  }

  /** @param {Caller} caller @returns {Tile} */
  #callerTile(caller) {
    const { data } = this.tree;
    const [call, key] = [callOf(data.sites, caller), callerKey(data.sites, caller)];
    const estimate = estimateOf(this.figures, caller);
    return {
      name: shortName(call.name),
      place: call.shortPlace,
      bytes: isReliable(estimate) ? estimate.value : 0,
      colour: categoryColour(data, this.tree.names[data.sites.category[caller[0]]]),
      words: withError(estimate, size),
      key,
      choose: () => revealRow(LIVE_CALLERS, key, { "live-by": null }),
    };
  }

  /** @param {number} id @returns {Tile} */
  categoryTile(id) {
    const { tree } = this;
    const colour = categoryColour(tree.data, tree.names[id]);
    const shown = this.isSearched ? this.traced : this.bytes;
    const bytes = shown[id];
    const parts = () => {
      const least = sumOf(shown, this.outermost) * LEAST_TILE_SHARE;
      /** @type {Tile[]} */
      const tiles = [];
      let [smaller, smallerBytes] = [0, 0];
      /** @param {number} bytes @param {() => Tile} tile */
      const add = (bytes, tile) => {
        if (bytes >= least) return tiles.push(tile());
        smaller += Number(bytes > 0);
        smallerBytes += bytes;
      };
      for (const child of tree.children[id]) add(shown[child], () => this.categoryTile(child));
      for (const caller of this.callersIn[id] ?? []) {
        add(sumOf(this.figures.values, caller), () => this.#callerTile(caller));
      }
      if (smaller > 0) tiles.push(smallerTile(smaller, smallerBytes, colour));
      const rest = tiles.reduce((rest, it) => rest - it.bytes, bytes);
      const name = tree.data.sites.caller.length > 0 ? "Rounding, charges, or no stack" : "Its own";
      return tiles.length > 0 ? [...tiles, { name, bytes: rest, colour: `${colour} rest` }] : [];
    };
    const choose = () => view.set({ within: id === this.within ? null : tree.names[id] });
    return { name: tree.ownName(id), bytes, colour, parts, choose, key: tree.key(id) };
  }

  /** How the table's rows come to the total. */
  sum() {
    const traced = sumOf(this.traced, this.outermost);
    const callers = counted(this.callers.length, "caller");
    if (this.isSearched)
      return `The search keeps ${callers}, with ${size(traced)} of the ${size(this.total)}.`;
    const rest = size(Math.abs(this.total - traced));
    if (this.tree.data.report.categories.some((it) => it.charged_bytes > 0))
      return `${callers} asked for ${size(traced)}. Bytes that are charged to a category have no caller there.`;
    if (traced > this.total && !this.tree.data.sites.errors)
      return `${callers} asked for ${size(traced)}. Other threads were just allocating or freeing ${rest} of it.`;
    if (traced === this.total) return `${callers} asked for all of it.`;
    const why = this.tree.data.sites.errors
      ? "the samples’ error, and sizes that were rounded up"
      : "sizes that were rounded up, and blocks with no stack";
    return `${callers} asked for ${size(traced)}. The ${traced > this.total ? "excess of" : "other"} ${rest} is ${why}.`;
  }
}

/** @param {FrameSelection} selection */
function momentChooser({ data, table }) {
  const marks = labelledMarks(data.report);
  const isNamed = marks.find((it) => `mark:${it.label}` === view.get("at"));
  const choices = [
    (data.peak || data.windows.end_us.length > 0) && { id: "peak", name: "At the peak" },
    table.length > 0 && { id: "selection", name: `After the selected ${frameUnit(data.report)}s` },
    { id: "end", name: "At the end" },
    ...[...new Set([...evenlyPicked(marks), ...(isNamed ? [isNamed] : [])])].map((it) => ({
      id: `mark:${it.label}`,
      name: `At ${it.label}`,
    })),
  ].filter((it) => !!it);
  const list = chooser(
    "Moment",
    choices.map((it) => it.name),
    (at) => view.set({ at: choices[at].id }),
  );
  return {
    list,
    show: (/** @type {string} */ id) =>
      (list.selectedIndex = choices.findIndex((it) => it.id === id)),
  };
}

/** The way back out of a category. @param {Holdings} holdings */
function trail({ tree, within }) {
  if (within < 0) return null;
  /** @param {string} words @param {string | null} name */
  const link = (words, name) => [
    button(words, () => view.set({ within: name }), { class: "link" }),
    " › ",
  ];
  const outer = tree
    .path(within)
    .slice(0, -1)
    .flatMap((id) => link(tree.ownName(id), tree.names[id]));
  return el("span", "trail", ...link("All", null), ...outer, tree.ownName(within));
}

/** @param {FrameSelection} selection @param {CategoryTree} tree */
export function liveMemorySection(selection, tree) {
  const { data } = selection;
  const { sites } = data;
  if (data.report.peak_bytes === 0 && data.report.live_bytes === 0) return null;
  /** @type {Holdings} */
  let now;

  /** @template Row @param {(row: Row) => number} bytes @returns {import("./table.js").Column<Row>} */
  const shareColumn = (bytes) => ({
    title: "Share",
    value: bytes,
    show: (row) => {
      const share = bytes(row) / (now.total || 1);
      return el("span", "budget", percent(share), meter(share, "used"));
    },
  });
  /** @param {Caller} caller */
  const held = (caller) => estimateOf(now.figures, caller);
  /** @param {Caller} caller */
  const ranked = (caller) => (isReliable(held(caller)) ? held(caller).value : 0);
  /** @param {Caller} caller */
  const blocks = (caller) =>
    `${held(caller).error > 0 ? "about " : ""}${count(sumOf(now.moment.sites.blocks, caller))}`;
  const callerTable = sortableTable(
    LIVE_CALLERS,
    [
      ...callerColumns(data),
      { title: "Live", value: ranked, show: (caller) => withError(held(caller), size) },
      shareColumn(ranked),
      { title: "Blocks", value: (caller) => sumOf(now.moment.sites.blocks, caller), show: blocks },
    ],
    "Live",
    {
      key: (caller) => callerKey(sites, caller),
      details: (caller, sorted) =>
        callerStacks(sites, caller, sorted, (row) => [
          withError(held([row]), size),
          `blocks: ${blocks([row])}`,
        ]),
    },
  );
  /** @param {number[]} ids */
  const holding = (ids) => ids.filter((id) => now.bytes[id] > 0);
  const categoryTable = sortableTable(
    "Live categories",
    [
      tree.column(),
      figureColumn(
        "Live",
        (id) => now.bytes[id],
        (bytes) => `${now.moment.rough?.error ? "about " : ""}${size(bytes)}`,
      ),
      shareColumn((/** @type {number} */ id) => now.bytes[id]),
      {
        title: "Blocks",
        value: (id) => now.blocks[id],
        show: (id) => (now.moment.rough ? el("span", "faint", "unknown") : count(now.blocks[id])),
      },
    ],
    "Live",
    { key: (id) => tree.key(id), children: (id) => holding(tree.children[id]) },
  );
  const grouping = viewChooser("Table", "live-by", [
    ...(sites.caller.length > 0 ? [{ id: "caller", name: "Table by caller" }] : []),
    { id: "category", name: "Table by category" },
  ]);

  const [picture, tables] = [
    el("div", { class: "holdings", "data-key": "treemap" }),
    el("div", "holdings"),
  ];
  const moments = momentChooser(selection);
  function draw() {
    now = new Holdings(selection, tree);
    const { moment, total, outermost } = now;
    moments.show(moment.id);
    const blocks = counted(sumOf(now.blocks, outermost), "block");
    const heading = el(
      "p",
      "moment",
      el("b", {}, withError({ value: total, error: moment.rough?.error ?? 0 }, size)),
      el("span", {}, moment.rough ? moment.words : `in ${blocks} ${moment.words}`),
      trail(now),
    );
    const map =
      total > 0 &&
      treemap(
        "Live memory by category and caller",
        outermost.map((id) => now.categoryTile(id)),
      );
    keepingPlace(picture, () =>
      fill(picture, [heading, ...moment.notes.map((it) => note(it)), map]),
    );

    const isByCaller = grouping.chosen().id === "caller";
    if (isByCaller) callerTable.setRows(now.callers);
    else categoryTable.setRows(holding(now.outermost));
    fill(tables, isByCaller ? [callerTable.element, note(now.sum())] : [categoryTable.element]);
  }
  view.watch(["at", "within", "search", "live-by"], draw);
  const tools = [moments.list, sites.caller.length > 0 && grouping.element];
  const part = section("Live memory", el("div", "tools", ...tools), picture, tables);
  selection.afterChange(part, draw);
  return part;
}
