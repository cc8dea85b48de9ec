// Each pool's figures, and the map of its blocks.

import { drawing, el, figure, inBatches, key, meter, note, section, svg } from "./dom.js";
import { count, percent, size } from "./format.js";

/** @import { Pool, PoolMap } from "./data.js" */

const BLOCK_STATES = ["Used", "Purgeable", "Pinned", "Bookkeeping", "Free"];
/** A map is read like text: in lines, from the left. */
const MAP_LINES = 8;
const MAP_WIDTH = 1000;

/** The outline of some bytes, as shares of the map. @param {number} from @param {number} to */
function mapOutline(from, to) {
  let outline = "";
  const [start, end] = [from * MAP_LINES, Math.min(1, to) * MAP_LINES];
  for (let line = Math.floor(start); line < end; line += 1) {
    const [left, right] = [Math.max(start - line, 0), Math.min(end - line, 1)];
    outline += `M${(left * MAP_WIDTH).toFixed(2)} ${line}H${(right * MAP_WIDTH).toFixed(2)}v.86H${(left * MAP_WIDTH).toFixed(2)}z`;
  }
  return outline;
}

/** What lies before and between the runs is the allocator's own. @param {PoolMap["runs"]} runs @returns {PoolMap["runs"]} */
function bookkeeping(runs) {
  let end = 0;
  return runs
    .toSorted((a, b) => a[0] - b[0])
    .flatMap(([start, length]) => {
      const from = end;
      end = Math.max(end, start + length);
      return start > from ? [[from, start - from, "Bookkeeping"]] : [];
    });
}

/** @param {Pool} pool @param {PoolMap} map */
function blockMap(pool, { runs, is_at_cap }) {
  const extent = runs.reduce(
    (end, [start, length]) => Math.max(end, start + length),
    pool.capacity || 1,
  );
  const all = [...runs, ...bookkeeping(runs)];
  const states = BLOCK_STATES.map((name) => {
    const own = all.filter((run) => run[2] === name);
    return {
      name,
      bytes: own.reduce((sum, run) => sum + run[1], 0),
      d: own
        .map(([start, length]) => mapOutline(start / extent, (start + length) / extent))
        .join(""),
    };
  }).filter((state) => state.bytes > 0);
  const label = `Blocks: ${states.map(({ name, bytes }) => `${size(bytes)} ${name}`).join(", ")}`;
  const paths = states.map(({ name, d }) => svg("path", { class: name.toLowerCase(), d }));
  const keys = states.map((it) => key(it.name.toLowerCase(), it.name, el("b", {}, size(it.bytes))));
  return [
    el("div", "map", drawing(label, MAP_WIDTH, MAP_LINES, paths)),
    el("div", "legend", ...keys),
    is_at_cap && note(`The capture keeps only the first ${count(runs.length)} runs of blocks.`),
  ];
}

/** @param {Pool} pool @param {PoolMap | null} map */
function poolCard(pool, map) {
  const share = pool.capacity > 0 ? pool.used / pool.capacity : 0;
  const inLastFrame =
    pool.frame_overflows > 0 ? `${count(pool.frame_overflows)} in the last frame` : "";
  return el(
    "article",
    "pool",
    el(
      "div",
      "top",
      el("h3", "cut", pool.name),
      pool.closed && el("span", "tag", "closed"),
      el("span", "facts", `${size(pool.used)} of ${size(pool.capacity)} · ${percent(share)}`),
    ),
    ...(map?.runs.length ? blockMap(pool, map) : [meter(share, "used")]),
    !map && note("Its map was left out, to keep the page small."),
    el(
      "dl",
      "figures",
      figure("Peak", size(pool.peak)),
      figure("Largest free", size(pool.largest_free)),
      figure("Refused", count(pool.failures)),
      figure("Overflows", count(pool.overflows), inLastFrame),
      pool.enough > 0 && figure("Needs about", size(pool.enough)),
    ),
  );
}

/** @param {import("./data.js").Data} data */
export function poolsSection({ report, maps }) {
  if (report.pools.length === 0) return null;
  const cards = el("div", "pools");
  const more = inBatches(
    cards,
    report.pools,
    12,
    (pool, index) => poolCard(pool, maps[index]),
    "pools",
  );
  return section("Pools", cards, more);
}
