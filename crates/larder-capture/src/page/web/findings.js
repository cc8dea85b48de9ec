// What needs attention: warnings, faults, broken budgets, growth and advice.

import { drawing, el, inBatches, note, section, svg } from "./dom.js";
import { withError } from "./estimate.js";
import { count, counted, frameUnit, rate, sentence, size } from "./format.js";
import { callLine, callOfFrame, stackList } from "./stack.js";
import { digest } from "./view.js";

/** @import { Advice, Data, Fault, Growth, Origin, StackFrame } from "./data.js" */
/** @import { Child } from "./dom.js" */

const FIRST_FINDINGS = 4;

/** @param {string} kind @param {string} title @param {Child} aside @param {Child[]} body */
function finding(kind, title, aside, ...body) {
  const top = el("div", "top", el("span", "badge", kind), el("b", {}, title), aside);
  return el("li", { class: "finding", "data-kind": kind }, top, ...body);
}

/** A stack that opens from its first call. @param {StackFrame[]} stack @param {string} tag */
function foldedStack(stack, tag) {
  if (stack.length === 0) return null;
  const calls = stack.map(callOfFrame);
  const summary = el("summary", {}, callLine(calls[0]), el("span", "tag", tag));
  const key = digest(`${calls[0].name} ${calls[0].place} ${tag}`);
  return el("details", { "data-key": key }, summary, stackList(calls));
}

/** @param {Origin} origin */
function originLine(origin) {
  return foldedStack(origin.stack, origin.category) ?? note(`In the category ${origin.category}.`);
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
  const layout = plan.region_layout?.split("\n").map((line) => el("div", {}, line));
  return findingList(
    "advice",
    plan.advice.map((advice) => adviceFinding(advice, frameUnit(report))),
    more_advice &&
      note(`Advice stops at ${count(plan.advice.length)}; “larder advise” has it all.`),
    layout &&
      el(
        "details",
        {},
        el("summary", {}, "The pools as a region layout"),
        el("pre", {}, ...layout),
      ),
  );
}

/** @param {Data} data */
export function findingsSection(data) {
  const { report, plan } = data;
  const warnings = [...report.warnings, ...plan.warnings].map((warning) =>
    el("p", "warning", el("span", "badge", "Warning"), `${sentence(warning)}.`),
  );
  const found = [...problems(data), changes(data)].filter(Boolean);
  const nothing =
    report.allocations > 0
      ? el("p", "clear", "No faults, broken budgets, growth or advice were found.")
      : note("The capture holds no allocations.");
  const least = report.least_visible_growth_bytes;
  const verdict = report.possible_growth_bytes > 0 ? "No growth is certain" : "Nothing grows";
  const still = least ? [note(`${verdict}. A steady leak of ${size(least)} would show.`)] : [];
  return section("Findings", ...warnings, ...(found.length > 0 ? found : [nothing]), ...still);
}
