// The timeline's plots: live memory, and each frame's allocations, bytes and time.

import { at, barShape, barsInSight, fittingScale, highestIn, linearScale, plot } from "./chart.js";
import { el, key, svg } from "./dom.js";
import { count, duration, frameUnit, size } from "./format.js";
import { countUpTo, frameCount } from "./frames.js";
import { view } from "./view.js";
import { liveByBand } from "./windows.js";

/** @import { Data } from "./data.js" */
/** @import { Zoom } from "./zoom.js" */

/** Live bytes by band. Each window is drawn with what was live at its end. */
export class LiveSeries {
  /** @param {Data} data */
  constructor(data) {
    const { timeline, windows } = data;
    this.bands = liveByBand(data);
    this.names =
      timeline.others > 0
        ? [...timeline.bands, `${count(timeline.others)} others`]
        : timeline.bands;
    this.times = [0, ...windows.start_us, timeline.end_us];
    this.totals = new Float64Array(this.times.length - 1);
    for (const band of this.bands) band.forEach((bytes, point) => (this.totals[point] += bytes));
    this.isEmpty = this.bands.length === 0 || windows.start_us.length === 0;
  }

  /** @param {number} us */
  pointAt(us) {
    return Math.min(countUpTo(this.times, us), this.totals.length) - 1;
  }
}

/** @param {Zoom} zoom @param {LiveSeries} live */
export function livePlot(zoom, live) {
  const { table, data } = zoom.selection;
  const { resident_us, resident_bytes, end_us } = data.timeline;
  const bars = live.isEmpty ? [] : barsInSight(zoom, live.times);
  const points = bars.map((bar) => highestIn(live.totals, bar));
  // Start-up is one long frame. Its highest moment is drawn where its windows are highest.
  const frameBars = barsInSight(zoom, table.times).map((bar) => {
    if (bar.first > 0 || bar.end > 1 || live.isEmpty) return bar;
    const top = highestIn(live.totals, { first: 0, end: live.pointAt(table.times[1] - 1) + 1 });
    const [left, right] = [top, top + 1].map((point) => zoom.shareOf(live.times[point]));
    return { ...bar, left, right };
  });
  const highest = frameBars.map((bar) => table.highest[highestIn(table.highest, bar)]);
  const withResident = live.isEmpty || view.get("resident") !== null;
  const residentBars = withResident ? barsInSight(zoom, [...resident_us, end_us]) : [];
  const resident = residentBars.map((bar) => resident_bytes[highestIn(resident_bytes, bar)]);
  const most = Math.max(0, ...points.map((point) => live.totals[point]), ...highest, ...resident);
  const scale = linearScale(most, true, 5);

  // Each band is drawn from the bottom, over those that lie above it.
  let tops = points.map(() => 0);
  const areas = live.bands.map((bytes, band) => {
    tops = tops.map((top, bar) => top + bytes[points[bar]]);
    return barShape(`area band-${band}`, bars, tops.map(scale.share));
  });
  const line = residentBars.flatMap(({ left, right }, bar) =>
    [left, right].map((across) => at(across, scale.share(resident[bar]))),
  );
  return plot("Live memory over time, stacked by category", scale, size, [
    barShape("brief", frameBars, highest.map(scale.share)),
    ...areas.reverse(),
    svg("polyline", { class: "resident", points: line.join(" ") }),
  ]);
}

/** The figures that each frame has a plot of. @param {import("./selection.js").FrameSelection} selection */
export function frameSeries({ table }) {
  return [
    { name: "Allocations", values: table.allocations, format: count },
    { name: "Bytes", values: table.bytes, format: size },
    {
      name: "Time",
      values: table.durations,
      format: duration,
      memory: table.isMeasured.length > 0 && table.memoryUs,
    },
  ];
}

/** A caption and a plot. @param {Zoom} zoom @param {ReturnType<typeof frameSeries>[number]} series */
export function framePlot(zoom, { name, values, format, memory }) {
  const { table, data } = zoom.selection;
  const bars = barsInSight(zoom, table.times);
  const records = bars.map((bar) => highestIn(values, bar));
  const worst = records.map((record) => values[record]);
  const areShared = frameCount(zoom.frames) > 3 * bars.length;
  const means = bars.map(({ first, end }, bar) => {
    if (!areShared) return worst[bar];
    // A frame that is long enough for a bar of its own is among the worst in time.
    const isLong = table.starts[end] - table.starts[first] === 1 && first >= table.startUp;
    if (isLong && values === table.durations) return 0;
    let sum = 0;
    for (let at = first; at < end; at += 1)
      sum += values[at] * (table.starts[at + 1] - table.starts[at]);
    return sum / (table.starts[end] - table.starts[first]);
  });
  // Start-up may run off the top.
  const inPlay = worst.filter((_, bar) => bars[bar].end > table.startUp);
  const scale = fittingScale(inPlay.length > 0 ? inPlay : worst, format === size);
  // A share of the bar's height, which a logarithmic scale would exaggerate.
  const inMemory = records.map((record) =>
    memory && values[record] > 0
      ? scale.share(values[record]) * Math.min(1, memory[record] / values[record])
      : 0,
  );
  const title = `${name} per ${frameUnit(data.report)}`;
  return [
    el(
      "div",
      "legend caption",
      el("b", {}, title),
      scale.isLogarithmic && el("span", {}, "logarithmic"),
      ...(areShared ? [key("mean", "mean"), key("worst", "worst")] : []),
      memory && key("memory", "share in the heap or page faults"),
    ),
    plot(`${title} over time`, scale, format, [
      barShape("worst", bars, worst.map(scale.share), true),
      barShape("mean", bars, means.map(scale.share), true),
      barShape("memory", bars, inMemory, true),
    ]),
  ];
}
