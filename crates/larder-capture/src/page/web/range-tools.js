// The controls above the timeline: a list of ranges, a frame's number, and the zoom.

import { button, chooser, el } from "./dom.js";
import { count, frameUnit } from "./format.js";
import { clamp, frameCount, framesAsText } from "./frames.js";
import { evenlyPicked, labelledMarks } from "./marks.js";
import { view } from "./view.js";

/** @import { Zoom } from "./zoom.js" */

/** The first range, the whole, and from each mark to the next. @param {Zoom} zoom @param {string} firstName */
function rangeChooser(zoom, firstName) {
  const { selection } = zoom;
  const [marks, { total }] = [labelledMarks(selection.data.report), selection.table];
  // As on the command line, a frame that a mark cuts is outside.
  const stretches = marks.flatMap((mark, index) => {
    const next = marks.at(index + 1);
    const range = { start: mark.frame + 1, end: Math.min(next?.frame ?? total, total) };
    return range.start < range.end
      ? [{ name: `${mark.label} → ${next?.label ?? "the end"}`, range }]
      : [];
  });
  const choices = [
    { name: "Everything, with start-up", range: { start: 0, end: total } },
    ...evenlyPicked(stretches),
  ];
  const names = [firstName, ...choices.map((choice) => choice.name), "Chosen by hand"];
  const select = chooser("Range", names, (index) =>
    index === 0 ? view.set({ frames: null, zoom: null }) : zoom.goTo(choices[index - 1].range),
  );
  select.options[names.length - 1].disabled = true;
  selection.watch(() => {
    const text = framesAsText(selection.ranges);
    const chosen = choices.findIndex((choice) => framesAsText([choice.range]) === text);
    select.selectedIndex = !selection.isChosen ? 0 : chosen < 0 ? names.length - 1 : chosen + 1;
  });
  return select;
}

/** Takes a number or two, as in `1,200-1,300`. @param {Zoom} zoom */
function frameInput(zoom) {
  const { selection } = zoom;
  const [unit, { total }] = [frameUnit(selection.data.report), selection.table];
  const label = `Go to ${unit}`;
  const input = el("input", {
    type: "text",
    autocomplete: "off",
    placeholder: label,
    "aria-label": label,
    "data-key": "go",
  });
  input.addEventListener("input", () => input.setCustomValidity(""));
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    const typed = input.value.replace(/[\s,_]/g, "");
    if (typed === "") return view.set({ frames: null });
    const [, first, last = first] = typed.match(/^(\d+)(?:(?:-|–|\.\.|to)(\d+))?$/) ?? [];
    const [start, end] = [Math.min(+first, +last), Math.max(+first, +last) + 1];
    if (end <= total) return zoom.goTo({ start, end });
    input.setCustomValidity(
      `Type a ${unit} from 0 to ${count(total - 1)}, or two with “-” between them.`,
    );
    input.reportValidity();
  });
  selection.watch(() => {
    input.value =
      selection.isChosen && selection.ranges.length === 1 ? framesAsText(selection.ranges) : "";
    input.setCustomValidity("");
  });
  /** @param {number} way */
  const step = (way) => () => {
    const { extent, isChosen } = selection;
    const length = isChosen ? frameCount(extent) : 1;
    const from = isChosen ? extent.start + way * length : way > 0 ? extent.start : extent.end - 1;
    const start = clamp(from, 0, total - length);
    zoom.goTo({ start, end: start + length }, true);
  };
  return el(
    "span",
    "joined",
    button("‹", step(-1), { "aria-label": `Previous ${unit}`, title: `Previous ${unit}` }),
    input,
    button("›", step(1), { "aria-label": `Next ${unit}`, title: `Next ${unit}` }),
  );
}

/** @param {Zoom} zoom @param {string} firstName */
export function rangeTools(zoom, firstName = "The report’s range") {
  const widening = [button("Zoom out", () => zoom.further()), button("All", () => zoom.showAll())];
  view.watch(["zoom"], () => widening.forEach((it) => (it.ariaDisabled = String(zoom.isWhole))));
  const zooming = el(
    "span",
    "joined",
    button("Zoom in", () => zoom.closer()),
    ...widening,
  );
  return el("div", "tools", rangeChooser(zoom, firstName), frameInput(zoom), zooming);
}
