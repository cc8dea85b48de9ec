// Who owns the whole process's resident memory, and the memory of graphics devices.

import { el, figure, meter, note, section } from "./dom.js";
import { count, counted, pathEnd, percent, sentence, shortName, size, time } from "./format.js";
import { callLine, callOfFrame, stackList } from "./stack.js";
import { figureColumn, sortableTable } from "./table.js";
import { treemap } from "./treemap.js";
import { digest } from "./view.js";

/** @import { Origin, Report } from "./data.js" */
/** @import { Column } from "./table.js" */
/** @typedef {{name: string, bytes: number, colour: string, place?: string, inside?: Owner[]}} Owner */

/** The parts of the resident memory, which come to the kernel's figure. @param {Report} report @returns {Owner[]} */
export function residentOwners({ resident, process, mappings }) {
  if (!resident) return [];
  const own = [
    { name: "Live", bytes: resident.live_bytes, colour: "band-0" },
    { name: "Kept by the allocator", bytes: resident.kept_bytes, colour: "band-1" },
  ];
  const tracker = { name: "Tracker", bytes: resident.tracker_bytes, colour: "band-4" };
  if (!process)
    return [
      ...own,
      tracker,
      { name: "Outside the allocator", bytes: resident.outside_bytes, colour: "band-8" },
    ];

  /** @param {string} name @param {number} bytes @param {string} colour @param {Omit<Owner, "colour">[]} listed */
  const owner = (name, bytes, colour, listed) => {
    const rest = listed.reduce((rest, it) => rest - it.bytes, bytes);
    const inside = [...listed, ...(listed.length > 0 ? [{ name: "Others", bytes: rest }] : [])];
    return {
      name,
      bytes,
      colour,
      inside: inside.filter((it) => it.bytes > 0).map((it) => ({ ...it, colour })),
    };
  };
  /** @param {string} path @param {number} bytes */
  const file = (path, bytes) => ({
    name: pathEnd(path, 1) || "Unmapped since",
    place: path,
    bytes,
  });
  const mapped = mappings.map(({ stack, caller, resident_bytes: bytes }) => {
    const call = stack.length > 0 ? callOfFrame(stack[0]) : null;
    return { name: call ? shortName(call.name) : sentence(caller), place: call?.shortPlace, bytes };
  });
  return [
    ...own,
    owner("The program’s mappings", process.mapping_bytes, "band-3", mapped),
    owner("Thread stacks", process.stack_bytes, "band-6", []),
    owner(
      "Code",
      process.code_bytes,
      "band-2",
      process.modules.map((it) => file(it.path, it.code_bytes)),
    ),
    owner(
      "Modules’ data",
      process.data_bytes,
      "band-7",
      process.modules.map((it) => file(it.path, it.data_bytes)),
    ),
    owner(
      "Mapped files",
      process.file_bytes,
      "band-5",
      process.files.map((it) => file(it.path, it.resident_bytes)),
    ),
    tracker,
    { name: "Unexplained", bytes: process.unexplained_bytes, colour: "band-8" },
  ].filter((it) => it.bytes > 0);
}

/** @param {Owner} owner @returns {import("./treemap.js").Tile} */
function ownerTile(owner) {
  return { ...owner, parts: () => owner.inside?.map(ownerTile) ?? [] };
}

/** @param {Owner[]} owners @param {number} total */
function ownersTable(owners, total) {
  /** @type {Column<Owner>[]} */
  const columns = [
    {
      title: "Owner",
      isText: true,
      value: (it) => it.name.toLowerCase(),
      show: ({ name, colour, place }) =>
        el(
          "span",
          "call",
          el("i", `swatch ${colour}`),
          el("span", {}, name),
          el("span", { class: "place", title: place ?? "" }, el("bdi", { dir: "ltr" }, place)),
        ),
    },
    { title: "Resident", value: (it) => it.bytes, show: (it) => size(it.bytes) },
    {
      title: "Share",
      value: (it) => it.bytes,
      show: (it) =>
        el("span", "budget", percent(it.bytes / total), meter(it.bytes / total, it.colour)),
    },
  ];
  const table = sortableTable("Owners", columns, "Resident", {
    key: (it) => digest(`${it.colour} ${it.name} ${it.place}`),
    children: (it) => it.inside ?? [],
  });
  table.setRows(owners);
  return table.element;
}

/**
 * A row for each caller, which opens its stack. Columns take a row's place in the list.
 * @param {string} label @param {(Origin & {heap?: string})[]} origins @param {Column<number>[]} columns
 */
function originsTable(label, origins, columns) {
  /** @type {Column<number>} */
  const caller = {
    title: "Caller",
    isText: true,
    value: (id) => origins[id].caller,
    show: (id) => {
      const { stack, caller } = origins[id];
      return stack.length > 0
        ? callLine(callOfFrame(stack[0]))
        : el("span", "call", sentence(caller));
    },
  };
  const table = sortableTable(label, [caller, ...columns], "Peak", {
    key: (id) =>
      digest(origins[id].heap + origins[id].stack.map((it) => `${it.module} ${it.offset}`).join()),
    details: (id) => [
      origins[id].stack.length > 0
        ? stackList(origins[id].stack.map(callOfFrame))
        : note("It has no stack."),
    ],
  });
  table.setRows(origins.map((_, id) => id));
  return table.element;
}

/** @param {Report} report */
export function processSection(report) {
  const { process, mappings, unseen } = report;
  if (!process && mappings.length === 0) return null;
  const owners = process ? residentOwners(report) : [];
  const split = process && [
    el(
      "p",
      "moment",
      el("b", {}, size(process.resident_bytes)),
      el(
        "span",
        {},
        `resident at the program’s peak, ${process.estimated ? "estimated, before" : "at"} ${time(process.time_us)}`,
      ),
    ),
    treemap("Resident memory by owner", owners.map(ownerTile)),
    ownersTable(owners, process.resident_bytes || 1),
    process.unexplained_bytes < 0 &&
      note(
        `The parts are measured one by one, and come to ${size(-process.unexplained_bytes)} more than the kernel’s figure.`,
      ),
  ];
  /** Of what no call was seen to map, only the resident bytes are known. @param {Column<number>} column @returns {Column<number>} */
  const ifSeen = (column) => ({
    ...column,
    show: (id) => (mappings[id].peak_bytes > 0 ? column.show(id) : el("span", "faint", "-")),
  });
  const mapped = mappings.length > 0 && [
    el("h3", {}, "The program’s own mappings"),
    originsTable("Mappings", mappings, [
      figureColumn("Resident then", (id) => mappings[id].resident_bytes, size),
      ifSeen(figureColumn("Peak", (id) => mappings[id].peak_bytes, size)),
      ifSeen(figureColumn("Mapped at the end", (id) => mappings[id].live_bytes, size)),
      ifSeen(figureColumn("Mappings", (id) => mappings[id].live_mappings, count)),
    ]),
  ];
  return section("Process", ...(split || []), ...(mapped || []), ...unseen.map((it) => note(it)));
}

/** @param {Report} report */
export function deviceSection({ device_memory: device }) {
  if (!device || device.heaps.length === 0) return null;
  const { heaps, callers } = device;
  const figures = heaps.map((it) =>
    figure(
      it.heap,
      size(it.peak_bytes),
      `at its peak; ${size(it.live_bytes)} in ${counted(it.live_allocations, "allocation")} at the end`,
    ),
  );
  return section(
    "GPU",
    el("dl", "figures", ...figures),
    originsTable("GPU callers", callers, [
      {
        title: "Heap",
        isText: true,
        value: (id) => callers[id].heap,
        show: (id) =>
          el(
            "span",
            "key",
            el("span", { class: "cut", title: callers[id].heap }, callers[id].heap),
          ),
      },
      figureColumn("Peak", (id) => callers[id].peak_bytes, size),
      figureColumn("Live at the end", (id) => callers[id].live_bytes, size),
      figureColumn("Live allocations", (id) => callers[id].live_allocations, count),
    ]),
    heaps.some((it) => it.in_process) &&
      note("This driver takes its memory from the process, so the other figures count it already."),
  );
}
