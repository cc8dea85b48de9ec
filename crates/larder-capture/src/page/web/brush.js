// Chooses frames on the timeline: by dragging, with two sliders, or from a list.

import { chooser, el, fill, placed, setAttributes } from "./dom.js";
import { count, frameUnit, time } from "./format.js";

/** @import { Data, Frames } from "./data.js" */
/** @import { FrameSelection } from "./selection.js" */

/** A shorter drag is a click. */
const DRAG_PIXELS = 3;

/** The places where a range can begin or end. @param {Data} data */
function bordersOf({ steps }) {
  const ends = steps.map((step) => ({ frame: step.frames.end, timeUs: step.end_us }));
  return [{ frame: 0, timeUs: 0 }, ...ends];
}

/** How far across the plots a pointer is. @param {PointerEvent} event @param {Element} area */
export function pointerShare(event, area) {
  const box = area.getBoundingClientRect();
  return (event.clientX - box.left) / box.width;
}

/** Lays the brush over the plots. @param {HTMLElement} area @param {FrameSelection} selection */
export function addBrush(area, selection) {
  const { data } = selection;
  const borders = bordersOf(data);
  const last = borders.length - 1;
  /** @param {number} border */
  const shareAt = (border) => borders[border].timeUs / data.timeline.end_us;
  const byFrame = new Map(borders.map((border, index) => [border.frame, index]));
  /** @param {number} frame */
  const borderOf = (frame) => byFrame.get(frame) ?? borders.findIndex((it) => it.frame >= frame);
  /** @param {PointerEvent} event */
  const nearest = (event) => {
    const share = pointerShare(event, area);
    /** @param {number} border */
    const distance = (border) => Math.abs(shareAt(border) - share);
    return borders.reduce((best, _, next) => (distance(next) < distance(best) ? next : best), 0);
  };
  /** The frames between two borders, at least a step. @param {number} a @param {number} b */
  const between = (a, b) => {
    const from = Math.min(a, b, last - 1);
    return [{ start: borders[from].frame, end: borders[Math.max(a, b, from + 1)].frame }];
  };

  let ends = [0, last];
  const shades = el("div", "shades");
  const handles = ["Start of the range", "End of the range"].map((label) =>
    el("div", { class: "handle", role: "slider", tabindex: 0, "aria-label": label }),
  );
  area.append(shades, ...handles);

  /** @param {Frames[]} ranges */
  function draw(ranges) {
    const edges = ranges.flatMap((range) => [borderOf(range.start), borderOf(range.end)]);
    ends = [edges[0] ?? 0, edges.at(-1) ?? last];
    const shares = [0, ...edges.map(shareAt), 1];
    const gaps = Array.from({ length: ranges.length + 1 }, (_, gap) => {
      const [left, right] = [shares[2 * gap], shares[2 * gap + 1]];
      return placed(el("div", "shade"), { left, width: right - left });
    });
    fill(shades, ranges.length > 0 ? gaps : []);
    handles.forEach((handle, side) => {
      const { frame, timeUs } = borders[ends[side]];
      setAttributes(placed(handle, { left: shareAt(ends[side]) }), {
        "aria-valuemin": 0,
        "aria-valuemax": borders[last].frame - 1,
        "aria-valuenow": frame - side,
        "aria-valuetext": `${frameUnit(data.report)} ${count(frame - side)}, ${time(timeUs)}`,
      });
    });
  }
  selection.watch(() => draw(selection.ranges));

  handles.forEach((handle, side) => {
    handle.addEventListener("keydown", (event) => {
      const [near, far] = [event.shiftKey ? 10 : 1, Math.ceil(last / 10)];
      /** @type {Record<string, number | undefined>} */
      const moves = {
        ArrowLeft: -near,
        ArrowDown: -near,
        ArrowRight: near,
        ArrowUp: near,
        PageDown: -far,
        PageUp: far,
        Home: -last,
        End: last,
      };
      const move = moves[event.key];
      if (move === undefined) return;
      event.preventDefault();
      const [least, most] = side === 0 ? [0, ends[1] - 1] : [ends[0] + 1, last];
      const moved = Math.min(most, Math.max(least, ends[side] + move));
      selection.select(between(moved, ends[1 - side]));
    });
  });

  /** @type {{anchor: number, x: number, moved: boolean} | null} */
  let drag = null;
  area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const side = handles.findIndex((handle) => handle === event.target);
    drag = { anchor: side < 0 ? nearest(event) : ends[1 - side], x: event.clientX, moved: false };
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener("pointermove", (event) => {
    if (!drag) return;
    drag.moved ||= Math.abs(event.clientX - drag.x) >= DRAG_PIXELS;
    if (drag.moved) draw(between(drag.anchor, nearest(event)));
  });
  area.addEventListener("pointerup", (event) => {
    if (drag?.moved) selection.select(between(drag.anchor, nearest(event)));
    drag = null;
  });
  area.addEventListener("pointercancel", () => {
    drag = null;
    draw(selection.ranges);
  });
  area.addEventListener("dblclick", () => selection.select(selection.initial));
}

/** The list of ranges: the report's, the whole, and from each mark to the next. @param {FrameSelection} selection */
export function rangeChooser(selection) {
  const { report, steps } = selection.data;
  const frames = steps.at(-1)?.frames.end ?? 0;
  // As on the command line, a frame that a mark cuts is outside.
  const stretches = report.marks.flatMap((mark, index) => {
    const next = report.marks.at(index + 1);
    const range = { start: mark.frame + 1, end: Math.min(next?.frame ?? frames, frames) };
    const name = `${mark.name} → ${next?.name ?? "the end"}`;
    return range.start < range.end ? [{ name, ranges: [range] }] : [];
  });
  const choices = [
    { name: "The report’s range", ranges: selection.initial },
    { name: "Everything, with start-up", ranges: [{ start: 0, end: frames }] },
    ...stretches,
  ];
  const names = [...choices.map((choice) => choice.name), "Brushed by hand"];
  const select = chooser("Range", names, (index) => selection.select(choices[index].ranges));
  select.options[choices.length].disabled = true;
  selection.watch(() => {
    const chosen = choices.findIndex((choice) => choice.ranges === selection.ranges);
    select.selectedIndex = chosen < 0 ? choices.length : chosen;
  });
  return select;
}
