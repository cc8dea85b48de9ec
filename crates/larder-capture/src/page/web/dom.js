// Builds elements. All text enters the page here, and only as text.

import { count, plain, slug } from "./format.js";

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

/** Replaces an element's children. @param {Element} parent @param {Child[]} children */
export function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) {
    if (child) parent.append(typeof child === "string" ? plain(child) : child);
  }
}

/** @param {Element} element @param {Attributes} attributes */
export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, plain(String(value)));
  }
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string is the class.
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  setAttributes(element, typeof attributes === "string" ? { class: attributes } : attributes);
  fill(element, children);
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  fill(element, children);
  return element;
}

/**
 * A picture that stretches to its box.
 * @param {string} label @param {number} width @param {number} height @param {Child[]} shapes
 */
export function drawing(label, width, height, shapes) {
  const viewBox = `0 0 ${width} ${height}`;
  const attributes = { viewBox, preserveAspectRatio: "none", role: "img", "aria-label": label };
  return svg("svg", attributes, ...shapes);
}

/**
 * Sets lengths as shares of the parent's.
 * @template {HTMLElement} Placed
 * @param {Placed} element @param {Record<string, number>} shares
 */
export function placed(element, shares) {
  for (const [property, share] of Object.entries(shares)) {
    element.style.setProperty(property, `${100 * Math.min(1, Math.max(0, share || 0))}%`);
  }
  return element;
}

/** @param {Child} label @param {() => void} act @param {Attributes} attributes */
export function button(label, act, attributes = {}) {
  const element = el("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", act);
  return element;
}

/** @param {string} label @param {string[]} options @param {(index: number) => void} choose */
export function chooser(label, options, choose) {
  const select = el(
    "select",
    { "aria-label": label, autocomplete: "off" },
    ...options.map((it) => el("option", {}, it)),
  );
  select.addEventListener("change", () => choose(select.selectedIndex));
  return select;
}

/** @param {string} title @param {Child[]} children */
export function section(title, ...children) {
  return el("section", { id: slug(title), "aria-label": title }, el("h2", {}, title), ...children);
}

/** @param {Child[]} words */
export function note(...words) {
  return el("p", "note", ...words);
}

/** A colour with its meaning. @param {string} colour @param {Child[]} words */
export function key(colour, ...words) {
  return el("span", "key", el("i", `swatch ${colour}`), ...words);
}

/** @param {number} share @param {string} colour */
export function meter(share, colour) {
  return el("span", `meter ${colour}`, placed(el("i"), { width: share }));
}

/** @param {string} label @param {Child} value @param {Child[]} details */
export function figure(label, value, ...details) {
  const small = details.some(Boolean) && el("small", {}, ...details);
  return el("div", "figure", el("dt", {}, label), el("dd", {}, el("b", {}, value), small));
}

/** By a list's name, how many of its items the user has asked to see. @type {Map<string, number>} */
export const shownCounts = new Map();

/**
 * Appends the first items to a parent, and gives the button that appends more.
 * @template Item
 * @param {Element} parent @param {Item[]} items @param {number} first
 * @param {(item: Item, index: number) => HTMLElement} show
 * @param {string} [name] A list with a name is as long when it is built again.
 */
export function inBatches(parent, items, first, show, name) {
  let shown = 0;
  /** @param {number} batch */
  const append = (batch) => {
    const added = items.slice(shown, shown + batch).map((item, at) => show(item, shown + at));
    parent.append(...added);
    shown += added.length;
    more.hidden = shown === items.length;
    more.textContent = `Show more (${count(items.length - shown)} left)`;
    return added[0];
  };
  const more = button("", () => {
    const next = append(4 * first);
    if (name) shownCounts.set(name, shown);
    // The keyboard carries on from the first new item.
    next.tabIndex = -1;
    next.focus({ preventScroll: true });
  });
  more.className = "more";
  append(shownCounts.get(name ?? "") ?? first);
  return more;
}
