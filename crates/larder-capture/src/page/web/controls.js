// Controls that show a part of the view, and change it.

import { chooser, el } from "./dom.js";
import { view } from "./view.js";

/**
 * A list. Its first choice is the default, unless the view names another.
 * @template {{id: string, name: string}} Choice
 * @param {string} label @param {string} name @param {Choice[]} choices
 */
export function viewChooser(label, name, choices) {
  const index = () =>
    Math.max(
      0,
      choices.findIndex((it) => it.id === view.get(name)),
    );
  const names = choices.map((it) => it.name);
  const element = chooser(label, names, (at) =>
    view.set({ [name]: at > 0 ? choices[at].id : null }),
  );
  view.watch([name], () => (element.selectedIndex = index()));
  return { element, chosen: () => choices[index()] };
}

/** A checkbox. @param {string} label @param {string} name */
export function viewSwitch(label, name) {
  const box = el("input", { type: "checkbox", autocomplete: "off", "data-key": name });
  box.addEventListener("change", () => view.set({ [name]: box.checked ? "on" : null }));
  view.watch([name], () => (box.checked = view.get(name) !== null));
  return el("label", "key", box, label);
}

/** A field that filters as one types. @param {string} label @param {string} name @param {string} placeholder */
export function textFilter(label, name, placeholder) {
  const box = el("input", {
    type: "search",
    autocomplete: "off",
    placeholder,
    "aria-label": label,
    "data-key": name,
  });
  box.addEventListener("input", () => view.set({ [name]: box.value }, true));
  view.watch([name], () => {
    const words = view.get(name) ?? "";
    if (box.value !== words) box.value = words;
  });
  return box;
}
