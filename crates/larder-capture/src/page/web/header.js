// The bar on top, and what was recorded.

import { chooser, el } from "./dom.js";
import { counted, frameUnit, pathEnd, plain, time } from "./format.js";

const THEMES = [
  { name: "System theme", scheme: "light dark" },
  { name: "Light", scheme: "light" },
  { name: "Dark", scheme: "dark" },
];

/** @param {HTMLElement[]} sections */
export function topBar(sections) {
  const links = sections.map((it) => el("a", { href: `#${it.id}` }, it.getAttribute("aria-label")));
  const names = THEMES.map((theme) => theme.name);
  const theme = chooser("Theme", names, (index) => {
    document.documentElement.style.colorScheme = THEMES[index].scheme;
  });
  return el("header", {}, el("b", "brand", "Larder"), el("nav", {}, ...links), theme);
}

/** @param {import("./data.js").Report} report */
export function heading(report) {
  const program = pathEnd(report.command[0] ?? "", 1) || "Memory report";
  document.title = `${plain(program)} · Larder`;
  const facts = [
    report.duration_us > 0 && time(report.duration_us),
    report.frames > 0 && counted(report.frames, frameUnit(report)),
    report.site_count > 0 && counted(report.site_count, "site"),
    report.level && `tracking level ${report.level}`,
  ];
  return el(
    "div",
    "heading",
    el("h1", {}, program),
    el("code", { title: report.command.join(" ") }, report.command.slice(1).join(" ")),
    el("span", "facts", facts.filter(Boolean).join(" · ")),
  );
}
