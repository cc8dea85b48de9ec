// Nested boxes whose areas are their bytes. The layout is Bruls, Huizing and van Wijk's squarified one.

import { button, el, placed } from "./dom.js";
import { count, percent, size } from "./format.js";
import { cutName } from "./stack.js";

/**
 * @typedef {object} Tile
 * @property {string} name
 * @property {number} bytes
 * @property {string} colour Its class.
 * @property {string} [words] Its bytes in words, if they are an estimate.
 * @property {number} [standsFor] How many parts it gathers, if they are too small for tiles.
 * @property {string} [place]
 * @property {string} [key]
 * @property {() => void} [choose]
 * @property {() => Tile[]} [parts]
 */

/** @typedef {{left: number, top: number, width: number, height: number}} Rectangle */

/** The shape that the layout aims at, in pixels. The style sheet stretches it to fit. */
const TREEMAP = { left: 0, top: 0, width: 1200, height: 320 };
const TILE_HEAD = 22;
/** Smaller tiles share one. */
const LEAST_TILE_AREA = 700;
/** So a part with a smaller share of the whole has no tile. */
export const LEAST_TILE_SHARE = LEAST_TILE_AREA / (TREEMAP.width * TREEMAP.height);

/** @param {number[]} areas Falling, and as large as the room together. @param {Rectangle} room */
function squarify(areas, room) {
  /** @type {Rectangle[]} */
  const placedAreas = [];
  let { left, top, width, height } = room;
  while (placedAreas.length < areas.length) {
    const [first, side] = [placedAreas.length, Math.min(width, height)];
    /** @param {number} sum @param {number} least */
    const stretch = (sum, least) =>
      Math.max((side ** 2 * areas[first]) / sum ** 2, sum ** 2 / (side ** 2 * least));
    let [end, sum] = [first + 1, areas[first]];
    while (
      end < areas.length &&
      stretch(sum + areas[end], areas[end]) <= stretch(sum, areas[end - 1])
    ) {
      sum += areas[end++];
    }
    const [thickness, isColumn] = [sum / side, width >= height];
    let along = 0;
    for (const area of areas.slice(first, end)) {
      const length = area / thickness;
      placedAreas.push(
        isColumn
          ? { left, top: top + along, width: thickness, height: length }
          : { left: left + along, top, width: length, height: thickness },
      );
      along += length;
    }
    if (isColumn) [left, width] = [left + thickness, width - thickness];
    else [top, height] = [top + thickness, height - thickness];
  }
  return placedAreas;
}

/** @param {number} parts @param {number} bytes @param {string} colour @returns {Tile} */
export function smallerTile(parts, bytes, colour) {
  return { name: `${count(parts)} smaller`, bytes, colour: `${colour} rest`, standsFor: parts };
}

/** @param {Tile[]} all @param {number} width @param {number} height @param {number} whole The bytes of the whole map. @returns {HTMLElement[]} */
function tilesIn(all, width, height, whole) {
  const sorted = all.filter((it) => it.bytes > 0).sort((a, b) => b.bytes - a.bytes);
  /** @param {Tile[]} tiles */
  const bytesOf = (tiles) => tiles.reduce((sum, it) => sum + it.bytes, 0);
  const areaOfByte = (width * height) / bytesOf(sorted);
  /** @param {Tile} tile */
  const hasRoom = (tile) => !tile.standsFor && tile.bytes * areaOfByte >= LEAST_TILE_AREA;
  const tiles = sorted.filter((it) => hasRoom(it));
  const rest = sorted.filter((it) => !hasRoom(it));
  if (rest.length === 1) tiles.push(rest[0]);
  if (rest.length > 1) {
    const [first] = rest[0].colour.split(" ");
    const colour = rest.every((it) => it.colour.startsWith(first)) ? first : "mixed";
    const parts = rest.reduce((sum, it) => sum + (it.standsFor ?? 1), 0);
    tiles.push(smallerTile(parts, bytesOf(rest), colour));
  }
  tiles.sort((a, b) => b.bytes - a.bytes);
  const rooms = squarify(
    tiles.map((it) => it.bytes * areaOfByte),
    { left: 0, top: 0, width, height },
  );
  return tiles.map((tile, index) => {
    const room = rooms[index];
    const words = tile.words ?? size(tile.bytes);
    const title = [tile.name, tile.place, `${words}, ${percent(tile.bytes / whole)}`]
      .filter(Boolean)
      .join(" · ");
    const attributes = { title, "aria-label": title, ...(tile.key && { "data-key": tile.key }) };
    const face = tile.choose ? button(null, tile.choose, attributes) : el("div", { title });
    face.classList.add("face");
    const parts = room.width > 60 && room.height > 2 * TILE_HEAD ? (tile.parts?.() ?? []) : [];
    if (room.width > 36 && room.height > 18) {
      face.append(el("span", "name", ...cutName(tile.name)));
      const isRoomy = room.width > (parts.length > 0 ? 140 : 64) && room.height > 34;
      if (isRoomy) face.append(el("small", {}, words));
    } else face.tabIndex = -1;
    const inside =
      parts.length > 0 &&
      el("div", "parts", ...tilesIn(parts, room.width, room.height - TILE_HEAD, whole));
    return placed(el("div", `tile ${tile.colour}`, face, inside), {
      left: room.left / width,
      top: room.top / height,
      width: room.width / width,
      height: room.height / height,
    });
  });
}

/** @param {string} label @param {Tile[]} tiles */
export function treemap(label, tiles) {
  const whole = tiles.reduce((sum, it) => sum + Math.max(0, it.bytes), 0);
  const attributes = { class: "treemap", role: "group", "aria-label": label };
  return el("div", attributes, ...tilesIn(tiles, TREEMAP.width, TREEMAP.height, whole));
}
