// The flame graph.

import { categoryColour } from "./categories.js";
import { chooser, el, fill, note, placed, section } from "./dom.js";
import { estimateOf, isReliable, ofWholeRun, withError } from "./estimate.js";
import { FlameTree } from "./flame-tree.js";
import { count, frameUnit, percent, rate, shortName, size } from "./format.js";

/** @import { Box } from "./flame-tree.js" */
/** @import { FrameSelection } from "./selection.js" */

const NARROWEST_BOX = 0.004;
const DEEPEST_BOX = 32;

/** @param {FrameSelection} selection */
function measures(selection) {
  const { activity, data } = selection;
  const unit = frameUnit(data.report);
  const ofFrames = [
    { name: `Allocations per selected ${unit}`, figures: activity.allocations, format: rate },
    { name: `Bytes per selected ${unit}`, figures: activity.bytes, format: size },
  ].map((measure) => ({ ...measure, per: ` a ${unit}` }));
  const { sites } = data;
  const ofAll = [
    { name: "All allocations", figures: ofWholeRun(sites, "allocations"), format: count },
    { name: "All allocated bytes", figures: ofWholeRun(sites, "allocated_bytes"), format: size },
    { name: "Bytes live at the end", figures: ofWholeRun(sites, "live_bytes"), format: size },
  ].map((measure) => ({ ...measure, per: "" }));
  if (data.steps.length === 0) return ofAll;
  const isActive = activity.allocations.values.some(Boolean);
  return isActive ? [...ofFrames, ...ofAll] : [...ofAll, ...ofFrames];
}

/**
 * The boxes to draw, by depth and from the left: the zoomed one across the whole width, those
 * that lead to it, and those below it.
 * @param {FlameTree} tree @param {Box} zoomed @param {(box: Box) => boolean} hasSamples
 */
function layOut(tree, zoomed, hasSamples) {
  /** @type {{box: Box, left: number, width: number}[][]} */
  const levels = [];
  for (let box = zoomed.parent; box; box = box.parent)
    levels[box.depth] = [{ box, left: 0, width: 1 }];
  let [isCut, isThin] = [false, false];
  /** @param {Box} box @param {number} left */
  const visit = (box, left) => {
    const width = box.weight / zoomed.weight;
    if (width < NARROWEST_BOX || box.depth > zoomed.depth + DEEPEST_BOX) {
      isCut = true;
      return;
    }
    if (box !== zoomed && !hasSamples(box)) {
      isThin = true;
      return;
    }
    (levels[box.depth] ??= []).push({ box, left, width });
    let next = left;
    for (const child of tree.children(box)) {
      visit(child, next);
      next += child.weight / zoomed.weight;
    }
  };
  visit(zoomed, 0);
  return { levels, isCut, isThin };
}

/** The colour of the category that all its sites share. @param {import("./data.js").Data} data @param {Box} box */
function boxColour(data, { rows }) {
  const { category, category_names } = data.sites;
  const isOne = rows.every((row) => category[row] === category[rows[0]]);
  return isOne ? categoryColour(data, category_names[category[rows[0]]]) : "mixed";
}

/** @param {FrameSelection} selection */
export function flameGraph(selection) {
  const { data } = selection;
  if (data.sites.caller.length === 0) return null;
  const [tree, choices] = [new FlameTree(data.sites), measures(selection)];
  let measure = choices[0];
  let rows = data.sites.caller.map((_, row) => row);
  let root = tree.root([]);
  const graph = el("div", { class: "flame", role: "group", "aria-label": "Calls" });
  const [reading, cut] = [el("p", "flame-reading"), el("span")];
  /** @type {Map<Box, HTMLElement>} */
  const buttons = new Map();

  /** @param {Box} box */
  const estimate = (box) =>
    estimateOf(measure.figures, box.rows, measure.per ? selection.frames : 1);
  /** @param {Box} box */
  const figures = (box) =>
    `${withError(estimate(box), measure.format)}${measure.per}, ${percent(box.weight / root.weight)}`;
  /** @param {Box} box */
  const read = (box) => fill(reading, [el("b", {}, figures(box)), el("code", "cut", box.name)]);

  /** One box at a time is a stop of the Tab key. @param {Box | null | undefined} box */
  function focusBox(box) {
    const target = box && buttons.get(box);
    if (!target) return;
    buttons.forEach((button) => (button.tabIndex = button === target ? 0 : -1));
    target.focus();
  }

  /** @param {Box} box @param {Box[]} level */
  function boxButton(box, level) {
    const label = `${box.name}: ${figures(box)}`;
    const attributes = {
      class: boxColour(data, box),
      tabindex: -1,
      title: label,
      "aria-label": label,
    };
    const button = el("button", attributes, shortName(box.name));
    button.addEventListener("pointerenter", () => read(box));
    button.addEventListener("focus", () => read(box));
    button.addEventListener("click", () => {
      zoom(box);
      focusBox(box);
    });
    button.addEventListener("keydown", (event) => {
      /** @type {Record<string, Box | null | undefined>} */
      const targets = {
        ArrowUp: box.parent,
        ArrowDown: box.children?.[0],
        ArrowLeft: level[level.indexOf(box) - 1],
        ArrowRight: level[level.indexOf(box) + 1],
        Escape: root,
      };
      if (!(event.key in targets)) return;
      event.preventDefault();
      if (event.key === "Escape") zoom(root);
      focusBox(targets[event.key]);
    });
    buttons.set(box, button);
    return button;
  }

  /** @param {Box} zoomed */
  function zoom(zoomed) {
    buttons.clear();
    const { levels, isCut, isThin } = layOut(tree, zoomed, (box) => isReliable(estimate(box)));
    const lines = levels.map((level, depth) => {
      const boxes = level.map((it) => it.box);
      const line = level.map(({ box, left, width }) =>
        placed(boxButton(box, boxes), { left, width }),
      );
      return el("div", depth < zoomed.depth ? "above" : "", ...line);
    });
    fill(graph, lines);
    fill(cut, [
      isCut && " Narrower and deeper calls appear as you zoom in.",
      isThin && " Calls with too few samples are left blank.",
    ]);
    buttons.get(zoomed)?.setAttribute("tabindex", "0");
    read(zoomed);
  }

  function rebuild() {
    tree.weights = measure.figures.values;
    root = tree.root(rows);
    if (root.weight > 0) return zoom(root);
    fill(graph, [note("Nothing to draw for this measure, range and search.")]);
    [reading, cut].forEach((element) => element.replaceChildren());
  }
  selection.watch(rebuild);

  const libraries = el("input", { type: "checkbox" });
  libraries.addEventListener("change", () => {
    tree.showLibraries(libraries.checked);
    rebuild();
  });
  const names = choices.map((choice) => choice.name);
  const tools = [
    chooser("Measure", names, (index) => {
      measure = choices[index];
      rebuild();
    }),
    chooser("Direction", ["From the outermost call", "From the real callers"], (index) => {
      tree.fromCallers = index === 1;
      rebuild();
    }),
    el("label", "key", libraries, "Show calls in libraries"),
  ];
  const help =
    "Click or Enter zooms in, the arrow keys move, and Escape zooms out. Colours are categories. " +
    "The search above applies here too.";
  return {
    element: section(
      "Flame graph",
      el("div", "tools start", ...tools),
      reading,
      graph,
      note(help, cut),
    ),
    /** @param {number[]} matching */
    setRows(matching) {
      rows = matching;
      rebuild();
    },
  };
}
