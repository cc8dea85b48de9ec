// What the threads of each name allocate.

import { el, note, section } from "./dom.js";
import { withError } from "./estimate.js";
import { count, frameUnit, percent, rate, size } from "./format.js";
import { originLine } from "./stack.js";
import { figureColumn, sortableTable } from "./table.js";
import { digest } from "./view.js";
import { frameLink } from "./zoom.js";

/** @import { FrameSelection } from "./selection.js" */

/** By name, in the selected frames. The rules are analysis/threads.rs's. @param {FrameSelection} selection */
export function threadActivity(selection) {
  const { first_frame, frame_count, threads: rows } = selection.data.windows;
  const all = rows.names.map((name) => ({
    name,
    allocations: 0,
    bytes: 0,
    allocatingFrames: 0,
    worst: 0,
    worstFrame: 0,
    isMerged: false,
    // A frame with a mark in it has several windows.
    lastFrame: -1,
    inLastFrame: 0,
  }));
  for (const [window, share] of selection.windows) {
    const [frame, frames] = [first_frame[window], frame_count[window]];
    for (let at = rows.ends[window - 1] ?? 0; at < rows.ends[window]; at += 1) {
      const [thread, blocks] = [all[rows.id[at]], rows.allocations[at]];
      thread.allocations += blocks * share;
      thread.bytes += rows.bytes[at] * share;
      thread.isMerged ||= frames > 1;
      if (thread.lastFrame !== frame) {
        [thread.lastFrame, thread.inLastFrame] = [frame, 0];
        thread.allocatingFrames += Math.min(blocks, frames * share);
      }
      thread.inLastFrame += blocks / frames;
      const each = Math.ceil(thread.inLastFrame);
      if (each > thread.worst) [thread.worst, thread.worstFrame] = [each, frame];
    }
  }
  return all;
}

/** @param {import("./data.js").Thread} thread */
function threadCallers({ callers }) {
  if (callers.length === 0) return [note("No stacks are listed for it.")];
  return callers.flatMap((caller) => {
    const blocks = withError({ value: caller.allocations, error: caller.allocations_error }, count);
    const bytes = withError(
      { value: caller.allocated_bytes, error: caller.allocated_bytes_error },
      size,
    );
    return [
      el("p", "facts", `Allocations in the whole capture: ${blocks}, of ${bytes} in all`),
      originLine(caller),
    ];
  });
}

/** @param {import("./zoom.js").Zoom} zoom */
export function threadsSection(zoom) {
  const { selection } = zoom;
  const { threads } = selection.data.report;
  if (threads.length === 0) return null;
  const unit = frameUnit(selection.data.report);
  /** By place in the report. @type {ReturnType<typeof threadActivity>} */
  let now = [];
  /** @param {number} sum */
  const perFrame = (sum) => sum / (selection.frames || 1);
  /** @type {import("./table.js").Column<number>[]} */
  const ofFrames = [
    figureColumn(`Per ${unit}`, (id) => perFrame(now[id].allocations), rate),
    figureColumn(`Bytes/${unit}`, (id) => perFrame(now[id].bytes), size),
    {
      title: `Allocating ${unit}s`,
      value: (id) => now[id].allocatingFrames,
      show: (id) => {
        const share = Math.min(1, perFrame(now[id].allocatingFrames));
        return share > 0
          ? `${now[id].isMerged ? "up to " : ""}${percent(share)}`
          : el("span", "faint", "none");
      },
    },
    {
      title: `Worst ${unit}`,
      value: (id) => now[id].worst,
      show: (id) =>
        now[id].worst > 0 &&
        frameLink(
          zoom,
          `${now[id].isMerged ? "≥ " : ""}${count(now[id].worst)}`,
          now[id].worstFrame,
        ),
    },
  ];
  const table = sortableTable(
    "Threads",
    [
      {
        title: "Thread",
        isText: true,
        value: (id) => threads[id].name.toLowerCase(),
        show: (id) =>
          el(
            "span",
            "call",
            el("span", {}, threads[id].name),
            threads[id].count > 1 && el("span", "tag", `${count(threads[id].count)} threads`),
          ),
      },
      ...(selection.table.length > 0 ? ofFrames : []),
      figureColumn("Allocations", (id) => threads[id].allocations, count),
      figureColumn("Allocated", (id) => threads[id].allocated_bytes, size),
    ],
    selection.table.length > 0 ? `Per ${unit}` : "Allocations",
    { key: (id) => digest(threads[id].name), details: (id) => threadCallers(threads[id]) },
  );
  const status = el("span", "facts");
  selection.watch(() => {
    const byName = new Map(threadActivity(selection).map((it) => [it.name, it]));
    now = threads.flatMap(({ name }) => byName.get(name) ?? []);
    table.setRows(now.map((_, id) => id));
    if (selection.table.length > 0)
      status.textContent = `Per-${unit} figures are for ${selection.words()}`;
  });
  return section("Threads", el("div", "tools", status), table.element);
}
