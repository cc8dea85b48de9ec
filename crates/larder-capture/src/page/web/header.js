// The bar on top, and what was recorded.

import { chooser, el } from "./dom.js";
import { counted, frameUnit, pathEnd, plain, time } from "./format.js";
import { view } from "./view.js";

const THEMES = [
  { name: "System theme", scheme: "light dark" },
  { name: "Light", scheme: "light" },
  { name: "Dark", scheme: "dark" },
];

/** Scrolls to a section, and takes the keyboard there. @param {string} id */
export function goTo(id) {
  const section = document.getElementById(id);
  section?.setAttribute("tabindex", "-1");
  section?.focus({ preventScroll: true });
  section?.scrollIntoView();
}

/** A link to each section. The address notes the last one followed. @param {HTMLElement[]} sections */
export function sectionLinks(sections) {
  return sections.map(({ id, ariaLabel }) => {
    const link = el("a", { href: `#part=${id}`, "data-key": id }, ariaLabel);
    link.addEventListener("click", (event) => {
      event.preventDefault();
      view.set({ part: id });
      goTo(id);
    });
    return link;
  });
}

/** @param {HTMLElement[]} sections @param {HTMLElement} [tools] */
export function topBar(sections, tools) {
  const names = THEMES.map((theme) => theme.name);
  const theme = chooser("Theme", names, (index) => {
    document.documentElement.style.colorScheme = THEMES[index].scheme;
  });
  const links = el("nav", {}, ...sectionLinks(sections));
  return el("header", {}, el("b", "brand", "Larder"), links, tools, theme);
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
