// The heap's totals, and where the resident memory is.

import { button, el, figure, key, note, placed, section } from "./dom.js";
import { count, counted, size, time } from "./format.js";
import { goTo } from "./header.js";
import { residentOwners } from "./process.js";
import { view } from "./view.js";

/** @param {import("./data.js").Report} report @param {import("./data.js").Resident} resident */
function residentSplit(report, resident) {
  const parts = residentOwners(report);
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
  /** @param {number} bytes @param {string} at */
  const moment = (bytes, at) => {
    const show = () => {
      view.set({ at });
      goTo("live-memory");
    };
    return button(size(bytes), show, { class: "link", title: "Show what was live" });
  };
  const heap = [
    figure("Peak", moment(report.peak_bytes, "peak"), "live at once"),
    figure(
      "Live at the end",
      moment(report.live_bytes, "end"),
      counted(report.live_blocks, "block"),
    ),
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
    ...(resident ? residentSplit(report, resident) : [note("Resident memory was not sampled.")]),
    ...(report.process || report.mappings.length > 0 ? [] : report.unseen.map((it) => note(it))),
  );
}
