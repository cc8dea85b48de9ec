// The heap's totals, and where the resident memory is.

import { el, figure, key, note, placed, section } from "./dom.js";
import { count, counted, size, time } from "./format.js";

/** @param {import("./data.js").Resident} resident */
function residentSplit(resident) {
  const parts = [
    { name: "Live", bytes: resident.live_bytes, colour: "band-0" },
    { name: "Kept by the allocator", bytes: resident.kept_bytes, colour: "band-1" },
    { name: "Tracker", bytes: resident.tracker_bytes, colour: "band-4" },
    { name: "Outside the allocator", bytes: resident.outside_bytes, colour: "band-8" },
  ];
  const bars = parts.map(({ bytes, colour }) =>
    placed(el("i", colour), { width: bytes / resident.resident_bytes }),
  );
  const keys = parts.map(({ name, bytes, colour }) => key(colour, name, el("b", {}, size(bytes))));
  return [el("div", "split", ...bars), el("div", "legend", "Resident:", ...keys)];
}

/** @param {import("./data.js").Report} report */
export function totalsSection(report) {
  const { resident } = report;
  const isCounted = report.allocations > 0;
  if (!isCounted && !resident) return null;
  const heap = [
    figure("Peak", size(report.peak_bytes), "live at once"),
    figure("Live at the end", size(report.live_bytes), counted(report.live_blocks, "block")),
    figure("Allocations", count(report.allocations), counted(report.frees, "free")),
    figure("Allocated", size(report.allocated_bytes), "in all"),
  ];
  return section(
    "Totals",
    el(
      "dl",
      "figures",
      ...(isCounted ? heap : []),
      resident &&
        figure(
          "Resident at the peak",
          size(resident.resident_bytes),
          `${resident.estimated ? "split estimated, before" : "at"} ${time(resident.time_us)}`,
        ),
    ),
    ...(resident ? residentSplit(resident) : [note("Resident memory was not sampled.")]),
  );
}
