// Replaces parts of the page without the user losing their place in them.

/** The elements like this one under its nearest `data-key` or section. @param {Element} element */
function placeOf(element) {
  const owners = [];
  for (let at = element.closest("[data-key], section"); at;) {
    const key = at.getAttribute("data-key");
    owners.unshift(key === null ? `#${CSS.escape(at.id)}` : `[data-key="${CSS.escape(key)}"]`);
    at = at.parentElement?.closest("[data-key], section") ?? null;
  }
  const selector = [...owners, element.hasAttribute("data-key") ? "" : element.localName].join(" ");
  return { selector, index: [...document.querySelectorAll(selector)].indexOf(element) };
}

/** @param {{selector: string, index: number}} place */
function elementAt({ selector, index }) {
  return document.querySelectorAll(selector)[index];
}

/**
 * Keeps the focus, the caret and what is unfolded under an element, while its contents are replaced.
 * @param {Element} root @param {() => void} replace
 */
export function keepingPlace(root, replace) {
  const focused = document.activeElement;
  const focus = focused && root.contains(focused) ? placeOf(focused) : null;
  const unfolded = [...root.querySelectorAll("details[open]")].map(placeOf);
  replace();
  for (const place of unfolded) elementAt(place)?.setAttribute("open", "");
  const next = focus && elementAt(focus);
  if (!(next instanceof HTMLElement) || next === document.activeElement) return;
  next.focus({ preventScroll: true });
  if (next instanceof HTMLInputElement && focused instanceof HTMLInputElement) {
    if (focused.selectionStart === null) return;
    next.value = focused.value;
    next.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  }
}

/** Keeps the topmost section in sight where it is, whatever grows above it. @param {() => void} replace */
export function keepingScroll(replace) {
  const sections = [...document.querySelectorAll("section")];
  const first = sections.find((it) => it.getBoundingClientRect().top >= 0) ?? sections.at(-1);
  const [top, wasScrolled] = [first?.getBoundingClientRect().top ?? 0, scrollY > 0];
  replace();
  const now = first && wasScrolled ? document.getElementById(first.id) : null;
  if (now) scrollBy(0, now.getBoundingClientRect().top - top);
}

/** Whether the user has selected some of the figures' text, as for copying. */
export function isTextSelected() {
  const [selection, main] = [getSelection(), document.querySelector("main")];
  if (!selection || !main || selection.isCollapsed) return false;
  return selection.getRangeAt(0).intersectsNode(main);
}

/** A list that was opened and left alone does not hold the page for longer. */
const LIST_WAIT_MS = 10_000;

/** Puts work off while it would end a drag, close a list or unselect text. Only the latest is then done. */
export class Patience {
  #isBusy = false;
  #isDragging = false;
  #timer = 0;
  /** @type {(() => void) | null} */
  #waiting = null;

  constructor() {
    /** @param {Event} event */
    const isOnList = ({ target }) => target instanceof Element && target.closest("select") !== null;
    const listen = (/** @type {string} */ type, /** @type {(event: Event) => void} */ listener) =>
      document.addEventListener(type, listener, true);
    listen("pointerdown", (event) => this.#hold(isOnList(event)));
    listen("keydown", (event) => isOnList(event) && this.#hold(true));
    listen("pointerup", (event) => isOnList(event) || this.#release());
    listen("focusout", (event) => isOnList(event) && !this.#isDragging && this.#release());
    for (const type of ["pointercancel", "contextmenu", "change"]) {
      listen(type, () => this.#release());
    }
    listen("selectionchange", () => this.#waiting && this.whenIdle(this.#waiting));
  }

  /** @param {boolean} isList */
  #hold(isList) {
    clearTimeout(this.#timer);
    [this.#isBusy, this.#isDragging] = [true, !isList];
    if (isList) this.#timer = setTimeout(() => this.#release(), LIST_WAIT_MS);
  }

  /** After the click that may follow. */
  #release() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      const work = this.#waiting;
      [this.#isBusy, this.#isDragging, this.#waiting] = [false, false, null];
      if (work) this.whenIdle(work);
    });
  }

  /** @param {() => void} work */
  whenIdle(work) {
    this.#waiting = this.#isBusy || isTextSelected() ? work : null;
    if (!this.#waiting) work();
  }
}
