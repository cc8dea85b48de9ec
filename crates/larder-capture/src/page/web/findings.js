// What needs attention: warnings, faults, broken budgets, growth and advice.

import { drawing, el, inBatches, note, section, svg } from "./dom.js";
import { withError } from "./estimate.js";
import { count, counted, duration, frameUnit, rate, sentence, size } from "./format.js";
import { foldedStack, originLine } from "./stack.js";
import { frameLink } from "./zoom.js";

/** @import { Advice, Data, Fault, Growth } from "./data.js" */
/** @import { Child } from "./dom.js" */

const FIRST_FINDINGS = 4;

/** @param {string} kind @param {string} title @param {Child} aside @param {Child[]} body */
function finding(kind, title, aside, ...body) {
  const top = el("div", "top", el("span", "badge", kind), el("b", {}, title), aside);
  return el("li", { class: "finding", "data-kind": kind }, top, ...body);
}

/** @param {Fault} fault @param {string} address */
function faultFinding(fault, address) {
  const facts = [
    `In frame ${count(fault.frame)}`,
    fault.address > 0 && `at ${address}`,
    fault.size > 0 && size(fault.size),
  ];
  return finding(
    "Fault",
    fault.kind,
    null,
    note(`${facts.filter(Boolean).join(", ")}. ${fault.detail}`),
    foldedStack(fault.stack, "happened here"),
    foldedStack(fault.allocated_at, "allocated here"),
    foldedStack(fault.freed_at, "freed here"),
  );
}

/** @param {Growth} growth @param {string} doubt */
function growthFinding(growth, doubt) {
  const { floors } = growth;
  const lowest = Math.min(...floors);
  const span = Math.max(1, Math.max(...floors) - lowest);
  const bars = floors.map((floor, x) => {
    const height = Math.max(0.04, (floor - lowest) / span);
    return svg("rect", { x, y: 1 - height, width: 0.75, height });
  });
  const label = `The least that was live in each period: ${floors.map(size).join(", ")}`;
  const blocks = growth.blocks > 0 ? ` in ${counted(growth.blocks, "block")}` : "";
  const error = growth.bytes_error > 0 ? ` ± ${size(growth.bytes_error)}` : "";
  return finding(
    "Growth",
    `${size(growth.bytes)}${error}${blocks}, rising ${growth.across === "marks" ? "from mark to mark" : "with time"}${doubt}`,
    el("span", { class: "floors", title: label }, drawing(label, floors.length, 1, bars)),
    originLine(growth),
  );
}

/** @param {Advice} advice */
function savingFinding({ kind, action, saves_bytes, evidence, origins }) {
  const aside = el(
    "span",
    "top",
    el("span", "tag", kind),
    el("span", "saves", `saves ${size(saves_bytes)}`),
  );
  return finding(
    "Saving",
    sentence(action),
    aside,
    note(`${sentence(evidence)}.`),
    ...origins.map(originLine),
  );
}

/** The longest hitch that memory caused. @param {import("./zoom.js").Zoom} zoom */
function hitchFindings(zoom) {
  const { timing } = zoom.selection.data.report;
  const worst = timing?.hitches.find((it) => it.cause === "memory");
  if (!timing || !worst) return null;
  const hitches = timing.memory_hitch_count;
  const title = `Memory caused ${count(hitches)} ${hitches === 1 ? "hitch of" : "hitches of up to"} ${duration(worst.duration_us)}`;
  const link = frameLink(zoom, `Frame ${count(worst.frame)}`, worst.frame);
  const origin = worst.origin && originLine(worst.origin);
  return findingList("hitches", [
    finding("Hitch", title, link, note(`${sentence(worst.evidence)}.`), origin),
  ]);
}

/** @param {Data} data */
function savings({ plan, more_savings }) {
  return findingList(
    "savings",
    plan.advice.filter((it) => it.saves_bytes > 0).map(savingFinding),
    more_savings && note("These are the largest savings; “larder advise” has them all."),
  );
}

/** @param {Advice} advice @param {string} unit */
function adviceFinding(advice, unit) {
  const saved = { value: advice.saves_per_frame, error: advice.saves_per_frame_error };
  const saves = `saves ${withError(saved, rate)} a ${unit}`;
  return finding(
    "Advice",
    sentence(advice.action),
    advice.saves_per_frame > 0 && el("span", { class: "saves", title: "Heap allocations" }, saves),
    note(`${sentence(advice.evidence)}.`),
    ...advice.origins.map(originLine),
  );
}

/** @param {string} name @param {HTMLElement[]} items @param {Child[]} after */
function findingList(name, items, ...after) {
  if (items.length === 0) return null;
  const list = el("ul", "findings");
  const more = inBatches(list, items, FIRST_FINDINGS, (item) => item, name);
  return el("div", { "data-key": name }, list, more, ...after);
}

/** @param {Data} data */
function problems({ report, fault_addresses }) {
  const faults = report.faults.map((fault, index) => faultFinding(fault, fault_addresses[index]));
  const budgets = report.categories
    .filter((category) => category.over_budget)
    .map(({ name, peak_bytes, budget }) => {
      const title = `${name} is ${size(peak_bytes - (budget ?? 0))} over its budget`;
      const why = `Its peak was ${size(peak_bytes)}, and its budget is ${size(budget ?? 0)}.`;
      return finding("Budget", title, null, note(why));
    });
  const pools = report.pools
    .filter((pool) => pool.failures > 0)
    .map(({ name, failures, peak, capacity }) => {
      const why = `Its peak was ${size(peak)} of ${size(capacity)}.`;
      return finding("Pool", `${name} refused ${counted(failures, "request")}`, null, note(why));
    });
  const unlisted = report.growth.reduce((rest, it) => rest - it.bytes, report.growth_bytes);
  return [
    findingList(
      "faults",
      faults,
      report.fault_count > faults.length &&
        note(
          `The first ${count(faults.length)} of ${count(report.fault_count)} faults are listed.`,
        ),
    ),
    findingList("limits", [...budgets, ...pools]),
    findingList(
      "growth",
      [
        ...report.growth.map((it) => growthFinding(it, "")),
        ...report.possible_growth.map((it) => growthFinding(it, ", which may be no leak")),
      ],
      unlisted > report.growth_bytes / 8 &&
        note(`All growth comes to ${size(report.growth_bytes)}, with what is not listed.`),
    ),
  ].filter(Boolean);
}

/** @param {Data} data */
function changes({ report, plan, more_advice }) {
  const listed = plan.advice.filter((it) => it.saves_bytes === 0);
  const layout = plan.region_layout?.split("\n").map((line) => el("div", {}, line));
  return findingList(
    "advice",
    listed.map((advice) => adviceFinding(advice, frameUnit(report))),
    more_advice && note(`Advice stops at ${count(listed.length)}; “larder advise” has it all.`),
    layout &&
      el(
        "details",
        {},
        el("summary", {}, "The pools as a region layout"),
        el("pre", {}, ...layout),
      ),
  );
}

/** @param {import("./zoom.js").Zoom} zoom */
export function findingsSection(zoom) {
  const { data } = zoom.selection;
  const { report, plan } = data;
  const warnings = [...report.warnings, ...plan.warnings].map((warning) =>
    el("p", "warning", el("span", "badge", "Warning"), `${sentence(warning)}.`),
  );
  const found = [...problems(data), hitchFindings(zoom), savings(data), changes(data)].filter(
    Boolean,
  );
  const nothing =
    report.allocations > 0
      ? el("p", "clear", "No faults, broken budgets, growth, savings or advice were found.")
      : note("The capture holds no allocations.");
  const least = report.least_visible_growth_bytes;
  const verdict = report.possible_growth_bytes > 0 ? "No growth is certain" : "Nothing grows";
  const still = least ? [note(`${verdict}. A steady leak of ${size(least)} would show.`)] : [];
  return section("Findings", ...warnings, ...(found.length > 0 ? found : [nothing]), ...still);
}
