// The flame graph.

import { categoryColour } from "./callers.js";
import { viewChooser, viewSwitch } from "./controls.js";
import { el, fill, note, placed, section } from "./dom.js";
import { estimateOf, isReliable, ofWholeRun, withError } from "./estimate.js";
import { FlameTree } from "./flame-tree.js";
import { count, frameUnit, percent, rate, shortName, size } from "./format.js";
import { keepingPlace } from "./rebuild.js";
import { searchedRows } from "./search.js";
import { cutName } from "./stack.js";
import { digest, listInView, view } from "./view.js";

/** @import { Box } from "./flame-tree.js" */
/** @import { FrameSelection } from "./selection.js" */

const NARROWEST_BOX = 0.004;
/** A narrower box shows too few letters for its name to be worth cutting with care. */
const NARROWEST_LABEL = 0.02;
const DEEPEST_BOX = 32;

/** @param {FrameSelection} selection */
function measures(selection) {
  const { activity, data } = selection;
  const unit = frameUnit(data.report);
  const ofFrames = [
    {
      id: "per-frame",
      name: `Allocations per selected ${unit}`,
      figures: activity.allocations,
      format: rate,
    },
    {
      id: "bytes-frame",
      name: `Bytes per selected ${unit}`,
      figures: activity.bytes,
      format: size,
    },
  ].map((measure) => ({ ...measure, per: ` a ${unit}` }));
  const { sites } = data;
  const ofAll = [
    {
      id: "allocations",
      name: "All allocations",
      figures: ofWholeRun(sites, "allocations"),
      format: count,
    },
    {
      id: "allocated",
      name: "All allocated bytes",
      figures: ofWholeRun(sites, "allocated_bytes"),
      format: size,
    },
    {
      id: "live",
      name: "Bytes live at the end",
      figures: ofWholeRun(sites, "live_bytes"),
      format: size,
    },
  ].map((measure) => ({ ...measure, per: "" }));
  if (selection.table.length === 0) return ofAll;
  const isActive = data.report.per_frame?.mean_allocations;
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

/** Its name in the address. @param {Box} box @returns {string} */
function pathOf(box) {
  if (!box.parent) return "";
  return (box.path ??= (box.depth > 1 ? `${pathOf(box.parent)}.` : "") + digest(box.name));
}

/** @param {FrameSelection} selection */
export function flameSection(selection) {
  const { data } = selection;
  if (data.sites.caller.length === 0) return null;
  const tree = new FlameTree(data.sites);
  const measureChooser = viewChooser("Measure", "measure", measures(selection));
  const direction = viewChooser("Direction", "direction", [
    { id: "inwards", name: "From the outermost call" },
    { id: "outwards", name: "From the real callers" },
  ]);
  let measure = measureChooser.chosen();
  let root = tree.root([]);
  const graph = el("div", {
    class: "flame",
    role: "group",
    "aria-label": "Calls",
    "data-key": "calls",
  });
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
    target.focus({ preventScroll: true });
  }

  /** @param {Box} box @param {Box[]} level @param {number} width */
  function boxButton(box, level, width) {
    const label = `${box.name}: ${figures(box)}`;
    const attributes = {
      class: boxColour(data, box),
      tabindex: -1,
      "data-key": `in ${pathOf(box)}`,
      title: label,
    };
    const button = el(
      "button",
      attributes,
      ...(width < NARROWEST_LABEL ? [box.name] : cutName(shortName(box.name))),
    );
    button.addEventListener("pointerenter", () => read(box));
    button.addEventListener("focus", () => read(box));
    button.addEventListener("click", () => {
      zoomTo(box);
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
      if (event.key === "Escape") zoomTo(root);
      focusBox(targets[event.key]);
      document.activeElement?.scrollIntoView({ block: "nearest" });
    });
    buttons.set(box, button);
    return button;
  }

  /** The graph keeps its height, or the page would scroll another box under the pointer. @param {Box} box */
  function zoomTo(box) {
    graph.style.minHeight = `${graph.offsetHeight}px`;
    view.set({ flame: pathOf(box) });
  }

  /** As far as the view's path can be followed in this measure, range and search. */
  function draw() {
    let [zoomed, isReached] = [root, true];
    for (const step of listInView("flame")) {
      const next = tree.children(zoomed).find((box) => digest(box.name) === step);
      isReached = next !== undefined;
      if (!next) break;
      zoomed = next;
    }
    buttons.clear();
    const { levels, isCut, isThin } = layOut(tree, zoomed, (box) => isReliable(estimate(box)));
    const lines = levels.map((level, depth) => {
      const boxes = level.map((it) => it.box);
      const line = level.map(({ box, left, width }) =>
        placed(boxButton(box, boxes, width), { left, width }),
      );
      return el("div", depth < zoomed.depth ? "above" : "", ...line);
    });
    keepingPlace(graph, () => fill(graph, lines));
    fill(cut, [
      !isReached && " The call that you zoomed to has nothing here, so the nearest one is shown.",
      isCut && " Narrower and deeper calls appear as you zoom in.",
      isThin && " Calls with too few samples are left blank.",
    ]);
    buttons.get(zoomed)?.setAttribute("tabindex", "0");
    read(zoomed);
  }

  view.watch(["libraries"], () => tree.showLibraries(view.get("libraries") !== null));
  function weigh() {
    measure = measureChooser.chosen();
    tree.weights = measure.figures.values;
    tree.fromCallers = direction.chosen().id === "outwards";
    root = tree.root(searchedRows(data.sites));
  }
  function show() {
    if (root.weight > 0) return draw();
    fill(graph, [note("Nothing to draw for this measure, range and search.")]);
    [reading, cut].forEach((element) => element.replaceChildren());
  }
  const settings = ["search", "measure", "direction", "libraries"];
  view.watch(settings, weigh);
  view.watch([...settings, "flame"], show);

  const tools = [
    measureChooser.element,
    direction.element,
    viewSwitch("Show calls in libraries", "libraries"),
  ];
  const help =
    "Click or Enter zooms in, the arrow keys move, and Escape zooms out. Colours are categories. " +
    "The search above applies here too.";
  const part = section(
    "Flame graph",
    el("div", "tools", ...tools),
    reading,
    graph,
    note(help, cut),
  );
  selection.afterChange(part, () => {
    weigh();
    show();
  });
  return part;
}
