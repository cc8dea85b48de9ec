// Chooses frames on the timeline: by a click, by dragging, or with two sliders.

import { el, fill, placed, setAttributes } from "./dom.js";
import { count, frameUnit, time } from "./format.js";
import { clamp, frameCount } from "./frames.js";
import { view } from "./view.js";

/** @import { Frames } from "./data.js" */
/** @import { Zoom } from "./zoom.js" */

/** A shorter drag is a click. */
const DRAG_PIXELS = 3;
const NARROWEST_SHADED = 0.03;

/** It outlasts the plots, which a watched page may replace between two clicks. */
let hasClickMadeStep = false;

/** A double click is one step for Back. @param {boolean} isRepeat @param {() => void} change */
function changeByClick(isRepeat, change) {
  if (isRepeat && hasClickMadeStep) return view.amend(change);
  const before = location.hash;
  change();
  hasClickMadeStep = location.hash !== before;
}

/** How far across the plots a pointer is. @param {MouseEvent} event @param {Element} area */
export function pointerShare(event, area) {
  const box = area.getBoundingClientRect();
  return (event.clientX - box.left) / box.width;
}

/** The wheel zooms with Ctrl, as a pinch does, and sideways it pans. @param {HTMLElement} area @param {Zoom} zoom */
function addWheel(area, zoom) {
  /** @param {WheelEvent} event */
  const turn = (event) => {
    const { deltaX, deltaY, ctrlKey, metaKey, shiftKey } = event;
    const sideways = shiftKey ? deltaX + deltaY : Math.abs(deltaX) > Math.abs(deltaY) ? deltaX : 0;
    if (ctrlKey || metaKey)
      zoom.scale(2 ** (clamp(deltaY, -50, 50) / 50), pointerShare(event, area));
    else if (sideways !== 0 && !zoom.isWhole) zoom.pan(sideways / area.clientWidth);
    else return;
    event.preventDefault();
  };
  area.addEventListener("wheel", turn, { passive: false });
}

/**
 * Lays the brush over the plots.
 * @param {HTMLElement} area @param {Zoom} zoom
 * @param {(event: MouseEvent) => Frames} framesUnder What a click selects.
 */
export function addBrush(area, zoom, framesUnder) {
  const { selection } = zoom;
  const { table, data } = selection;
  /** @param {number} border The number of the frame that begins there. */
  const shareAt = (border) => clamp(zoom.shareOf(table.timeOf(border)), 0, 1);
  /** @param {PointerEvent} event */
  const nearest = (event) =>
    Math.round(table.frameAt(zoom.timeAt(clamp(pointerShare(event, area), 0, 1))));
  /** The frames between two borders, at least one. @param {number} a @param {number} b */
  const between = (a, b) => {
    const start = Math.min(a, b, table.total - 1);
    return [{ start, end: Math.max(a, b, start + 1) }];
  };

  const ends = () => [selection.extent.start, selection.extent.end];
  const shades = el("div", "shades");
  const handles = ["Start of the range", "End of the range"].map((label) =>
    el("div", {
      class: "handle",
      role: "slider",
      tabindex: 0,
      "aria-label": label,
      "data-key": label,
    }),
  );
  area.append(shades, ...handles);

  /** @param {Frames[]} ranges */
  function draw(ranges) {
    const edges = ranges.flatMap((range) => [range.start, range.end]);
    const shares = [0, ...edges.map(shareAt), 1];
    const gaps = Array.from({ length: ranges.length + 1 }, (_, gap) => {
      const [left, right] = [shares[2 * gap], shares[2 * gap + 1]];
      return right > left && placed(el("div", "shade"), { left, width: right - left });
    });
    // Around a single spike, shading would only hide the others.
    const isWide = shares[shares.length - 2] - shares[1] > NARROWEST_SHADED;
    fill(shades, ranges.length > 0 && isWide ? gaps : []);
    [edges[0] ?? 0, edges.at(-1) ?? table.total].forEach((border, side) => {
      const when = time(table.timeOf(border));
      setAttributes(placed(handles[side], { left: shareAt(border) }), {
        "aria-valuemin": 0,
        "aria-valuemax": table.total - 1,
        "aria-valuenow": border - side,
        "aria-valuetext": `${frameUnit(data.report)} ${count(border - side)}, ${when}`,
      });
      handles[side].classList.toggle(
        "beyond",
        border < zoom.frames.start || border > zoom.frames.end,
      );
    });
  }
  view.watch(["frames", "zoom"], () => draw(selection.ranges));

  handles.forEach((handle, side) => {
    handle.addEventListener("keydown", (event) => {
      const [near, far] = [event.shiftKey ? 10 : 1, Math.ceil(frameCount(zoom.frames) / 10)];
      /** @type {Record<string, number | undefined>} */
      const moves = {
        ArrowLeft: -near,
        ArrowDown: -near,
        ArrowRight: near,
        ArrowUp: near,
        PageDown: -far,
        PageUp: far,
        Home: -table.total,
        End: table.total,
      };
      const move = moves[event.key];
      if (move === undefined || event.altKey) return;
      event.preventDefault();
      const [own, other] = [ends()[side], ends()[1 - side]];
      const [least, most] = side === 0 ? [0, other - 1] : [other + 1, table.total];
      selection.select(between(clamp(own + move, least, most), other), true);
    });
  });

  /** @type {{anchor: number, x: number, moved: boolean} | null} */
  let drag = null;
  // Only mouse events count clicks.
  let isRepeat = false;
  area.addEventListener("mousedown", (event) => (isRepeat = event.detail > 1));
  area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const side = handles.findIndex((handle) => handle === event.target);
    drag = { anchor: side < 0 ? nearest(event) : ends()[1 - side], x: event.clientX, moved: false };
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener("pointermove", (event) => {
    if (!drag) return;
    drag.moved ||= Math.abs(event.clientX - drag.x) >= DRAG_PIXELS;
    if (drag.moved) draw(between(drag.anchor, nearest(event)));
  });
  area.addEventListener("pointerup", (event) => {
    if (!drag) return;
    const ranges = drag.moved ? between(drag.anchor, nearest(event)) : [framesUnder(event)];
    changeByClick(isRepeat && !drag.moved, () => selection.select(ranges));
    [drag, isRepeat] = [null, false];
  });
  area.addEventListener("pointercancel", () => {
    drag = null;
    draw(selection.ranges);
  });
  area.addEventListener("dblclick", () =>
    changeByClick(true, () => view.set({ frames: null, zoom: null })),
  );
  addWheel(area, zoom);
}
