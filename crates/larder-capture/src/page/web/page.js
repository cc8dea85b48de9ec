// Puts the page together. A section with nothing to show is left out.

import { categoriesSection } from "./categories.js";
import { CategoryTree } from "./category-tree.js";
import { el, fill } from "./dom.js";
import { findingsSection } from "./findings.js";
import { flameSection } from "./flame.js";
import { goTo, heading, sectionLinks, topBar } from "./header.js";
import { frameTimeSection } from "./hitches.js";
import { liveMemorySection } from "./live-memory.js";
import { poolsSection } from "./pools.js";
import { deviceSection, processSection } from "./process.js";
import { keepingPlace, keepingScroll, Patience } from "./rebuild.js";
import { FrameSelection } from "./selection.js";
import { sitesSection } from "./sites.js";
import { threadsSection } from "./threads.js";
import { timelineSection } from "./timeline.js";
import { totalsSection } from "./totals.js";
import { view } from "./view.js";
import { Zoom } from "./zoom.js";

/** @import { Data, Frames } from "./data.js" */

/**
 * @typedef {object} PageOptions
 * @property {Frames[]} [ranges] What is selected until the user chooses, in place of the report's range.
 * @property {string} [rangeName] What the list of ranges calls that.
 * @property {Frames} [zoom] What the timeline shows until the user zooms.
 * @property {string[]} [first] The ids of the sections to put on top.
 * @property {HTMLElement} [tools] Stays in the top bar, from the first showing on.
 * @property {(selection: FrameSelection) => (HTMLElement | null)[]} [sections] Come first.
 */

const patience = new Patience();

/** @param {Data} data @param {PageOptions} options */
function buildSections(data, options) {
  view.forgetWatchers();
  const selection = new FrameSelection(data, options.ranges);
  const zoom = new Zoom(selection, options.zoom);
  const categories = new CategoryTree(data);
  const sections = [
    ...(options.sections?.(selection) ?? []),
    findingsSection(zoom),
    totalsSection(data.report),
    timelineSection(zoom, options.rangeName),
    sitesSection(selection),
    flameSection(selection),
    liveMemorySection(selection, categories),
    processSection(data.report),
    deviceSection(data.report),
    categoriesSection(selection, categories),
    threadsSection(zoom),
    frameTimeSection(zoom),
    poolsSection(data),
  ].filter((it) => it !== null);
  const first = options.first?.flatMap((id) => sections.filter((it) => it.id === id)) ?? [];
  return [...new Set([...first, ...sections])];
}

/** Shows these figures in place of any earlier ones, in the same view. @param {Data} data @param {PageOptions} options */
export function showPage(data, options = {}) {
  const [main, links] = [document.querySelector("main"), document.querySelector("nav")];
  if (!main || !links) {
    const sections = buildSections(data, options);
    const main = el("main", {}, heading(data.report), ...sections);
    document.body.append(topBar(sections, options.tools), main);
    return goTo(view.get("part") ?? "");
  }
  const replace = () => {
    const sections = buildSections(data, options);
    fill(links, sectionLinks(sections));
    fill(main, [heading(data.report), ...sections]);
  };
  patience.whenIdle(() => keepingScroll(() => keepingPlace(document.body, replace)));
}
