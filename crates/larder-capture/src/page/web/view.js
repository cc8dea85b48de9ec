// What the user has chosen to look at. The address's fragment holds it, so that a reload, Back and a
// link all show the same view. A name that is absent has its default.

/** Browsers refuse more than about this many changes of the address in ten seconds. */
const MOST_WRITES = 80;

class View extends EventTarget {
  #values = new URLSearchParams(location.hash.slice(1));
  /** @type {{names: string[], listener: () => void}[]} */
  #watchers = [];
  /** The names in the last change, if the next one may take its place in the history. */
  #gesture = "";
  #writes = 0;
  #isUnwritten = false;
  #isAmending = false;
  /** Which run of a watched program the frame numbers are of. Each step in the history notes it. @type {number | null} */
  run = null;

  constructor() {
    super();
    addEventListener("popstate", () => {
      [this.#gesture, this.#isUnwritten] = ["", false];
      this.#take(new URLSearchParams(location.hash.slice(1)));
    });
  }

  /** @param {string} name */
  get(name) {
    return this.#values.get(name);
  }

  /**
   * @param {Record<string, string | null>} changes Null or an empty text restores a default.
   * @param {boolean} [isGradual] A run of such changes, as in typing, is one step for Back.
   */
  set(changes, isGradual = false) {
    const values = new URLSearchParams(this.#values);
    for (const [name, value] of Object.entries(changes)) {
      if (value) values.set(name, value);
      else values.delete(name);
    }
    if (String(values) === String(this.#values)) return;
    const gesture = isGradual ? Object.keys(changes).join() : "";
    this.#write(values, this.#isAmending || (gesture !== "" && gesture === this.#gesture));
    this.#gesture = gesture;
    this.#take(values);
  }

  /** Makes changes that take the place of the last step in the history. @param {() => void} change */
  amend(change) {
    this.#isAmending = true;
    try {
      change();
    } finally {
      this.#isAmending = false;
    }
  }

  /**
   * Calls a listener now, and whenever one of these names changes, until the page is shown anew.
   * @param {string[]} names @param {() => void} listener
   */
  watch(names, listener) {
    this.#watchers.push({ names, listener });
    listener();
  }

  forgetWatchers() {
    this.#watchers = [];
  }

  /** @param {URLSearchParams} values */
  #take(values) {
    const before = this.#values;
    this.#values = values;
    for (const { names, listener } of this.#watchers) {
      if (names.some((name) => values.get(name) !== before.get(name))) listener();
    }
    this.dispatchEvent(new Event("change"));
  }

  /** @param {URLSearchParams} values @param {boolean} replaces */
  #write(values, replaces) {
    this.#isUnwritten = this.#writes >= MOST_WRITES;
    if (this.#isUnwritten) return;
    const address = new URL(location.href);
    address.hash = String(values);
    history[replaces ? "replaceState" : "pushState"](this.run, "", address);
    this.#writes += 1;
    setTimeout(() => {
      this.#writes -= 1;
      if (this.#isUnwritten) this.#write(this.#values, true);
    }, 10_000);
  }
}

export const view = new View();

/** A short name for the address, the same in every page of one program. @param {string} text */
export function digest(text) {
  let [low, high] = [0x811c9dc5, 0];
  for (let at = 0; at < text.length; at += 1) {
    low = Math.imul(low ^ text.charCodeAt(at), 0x01000193);
    high = Math.imul(high + (low >>> 15), 0x2c1b3c6d);
  }
  return ((low >>> 0) * 2 ** 16 + (high >>> 16)).toString(36);
}

/** A name's value as a list. @param {string} name */
export function listInView(name) {
  return view.get(name)?.split(".") ?? [];
}
