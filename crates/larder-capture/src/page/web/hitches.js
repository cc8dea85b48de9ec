// Frames that took much longer than their neighbours, and whether memory is why.

import { el, figure, note, section } from "./dom.js";
import { count, duration, rate, sentence } from "./format.js";
import { originLine } from "./stack.js";
import { sortableTable } from "./table.js";
import { frameLink } from "./zoom.js";

/** @import { Hitch } from "./data.js" */

/** @type {Record<string, string | undefined>} */
const HITCH_CAUSES = {
  memory: "Memory",
  possibly_memory: "Possibly memory",
  not_memory: "Not memory",
  tracker: "The tracker",
};

/** @param {Hitch} hitch */
export function causeOf({ cause }) {
  return HITCH_CAUSES[cause] ?? "Not measured";
}

/** @param {import("./zoom.js").Zoom} zoom */
export function frameTimeSection(zoom) {
  const { timing } = zoom.selection.data.report;
  if (!timing) return null;
  const doubt = timing.possible_memory_hitch_count;
  const measured = [
    figure(
      "Caused by memory",
      count(timing.memory_hitch_count),
      doubt > 0 && `and possibly ${count(doubt)} more`,
    ),
    figure("Heap’s slow paths", duration(timing.mean_heap_us), "a frame, estimated"),
    figure(
      "Page faults",
      rate(timing.mean_page_faults),
      `a frame, about ${duration(timing.mean_page_fault_us)}`,
    ),
  ];
  const figures = el(
    "dl",
    "figures",
    figure("Median frame", duration(timing.median_us)),
    figure(
      "Longest frame",
      frameLink(zoom, duration(timing.worst_us), timing.worst_frame),
      `frame ${count(timing.worst_frame)}`,
    ),
    figure(
      "Hitches",
      count(timing.hitch_count),
      timing.tracker_hitch_count > 0 && `${count(timing.tracker_hitch_count)} by the tracker`,
    ),
    ...(timing.measured_frames > 0 ? measured : []),
  );
  /** @type {import("./table.js").Column<Hitch>[]} */
  const columns = [
    {
      title: "Hitch",
      isText: true,
      value: (it) => it.frame,
      show: (it) => frameLink(zoom, `Frame ${count(it.frame)}`, it.frame),
    },
    { title: "Time", value: (it) => it.duration_us, show: (it) => duration(it.duration_us) },
    { title: "Usually", value: (it) => it.usual_us, show: (it) => duration(it.usual_us) },
    {
      title: "Cause",
      isText: true,
      value: causeOf,
      show: (it) => el("span", it.cause === "memory" ? "over" : "", causeOf(it)),
    },
    {
      title: "Evidence",
      isText: true,
      value: (it) => it.evidence,
      show: (it) =>
        el(
          "div",
          { class: "evidence", "data-key": it.frame },
          note(sentence(it.evidence)),
          it.origin && originLine(it.origin),
        ),
    },
  ];
  const table = sortableTable("Hitches", columns, "Time");
  table.setRows(timing.hitches);
  return section(
    "Frame time",
    figures,
    timing.hitches.length > 0 && table.element,
    note(
      "A hitch takes half as long again as the frames around it, and at least 2 ms longer. ",
      timing.hitch_count > timing.hitches.length &&
        `The longest ${count(timing.hitches.length)} are listed. `,
      timing.measured_frames === 0 && "This capture does not say where the time went.",
    ),
  );
}
