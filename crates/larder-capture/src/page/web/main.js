// Puts the page together. A section with nothing to show is left out.

import { categoriesSection } from "./categories.js";
import { readData } from "./data.js";
import { el } from "./dom.js";
import { findingsSection } from "./findings.js";
import { flameGraph } from "./flame.js";
import { heading, topBar } from "./header.js";
import { poolsSection } from "./pools.js";
import { FrameSelection } from "./selection.js";
import { sitesSection } from "./sites.js";
import { timelineSection } from "./timeline.js";
import { totalsSection } from "./totals.js";

function showPage() {
  const data = readData();
  const selection = new FrameSelection(data);
  const flame = flameGraph(selection);
  const sections = [
    findingsSection(data),
    totalsSection(data.report),
    timelineSection(selection),
    categoriesSection(data),
    sitesSection(selection, (rows) => flame?.setRows(rows)),
    flame?.element ?? null,
    poolsSection(data),
  ].filter((it) => it !== null);
  document.body.append(topBar(sections), el("main", {}, heading(data.report), ...sections));
}

showPage();
