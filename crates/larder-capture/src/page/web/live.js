// Follows a capture that is being written, by asking `larder watch` for its figures again and again.

import { baselineSection } from "./baseline.js";
import { button, el, fill } from "./dom.js";
import { frameUnit } from "./format.js";
import { framesAsText, framesOfText } from "./frames.js";
import { goTo } from "./header.js";
import { showPage } from "./page.js";
import { isTextSelected } from "./rebuild.js";
import { view } from "./view.js";

/** @import { Data, Frames } from "./data.js" */

/** @typedef {{shown: Frames, ranked: Frames}} Newest What the timeline and the ranking follow. */
/** @typedef {Newest & {data: Data, gains: import("./baseline.js").Gains | null}} LiveFigures */

/**
 * The Rust side explains these, in watch/mod.rs.
 * @typedef {object} Answer
 * @property {keyof typeof STATE_WORDS} state
 * @property {string} file
 * @property {string | null} problem
 * @property {string | null} ending
 * @property {number} run
 * @property {number} revision
 * @property {LiveFigures | null} figures
 */

const ASK_EVERY_MS = 150;
const RETRY_AFTER_MS = 2000;
const SEARCH_LENGTH = 500;

/** A word for the top bar, and what it means. */
const STATE_WORDS = {
  waiting: ["Waiting", "Nothing has been recorded yet. This page starts when the program does."],
  live: ["Live", ""],
  paused: ["Paused", "The program is still there, but writes nothing, as under a debugger."],
  silent: [
    "Stopped",
    "The capture has stopped growing: the program crashed, was killed or is paused.",
  ],
  crashed: ["Crashed", "The program crashed or was killed. These are its last figures."],
  ended: ["Ended", "The program has ended. These are its final figures."],
  lost: ["Disconnected", "The larder command has stopped, so these figures are no longer updated."],
};

/** @param {Answer} answer */
function stateSentence({ state, ending, problem, file }) {
  const known = {
    waiting: `The program ${ending}, and recorded nothing.`,
    crashed: `The program ${ending}. These are its last figures.`,
    ended: `The program ${ending}. These are its final figures.`,
  };
  const words =
    ending && state in known ? known[/** @type {"ended"} */ (state)] : STATE_WORDS[state][1];
  return problem ? `Cannot read ${file}: ${problem}.` : words;
}

/** The frames from the first to the last that a name in the view has. @param {string} name */
function extentInView(name) {
  const ranges = framesOfText(view.get(name), Number.MAX_SAFE_INTEGER);
  return ranges.length > 0 ? { start: ranges[0].start, end: ranges[ranges.length - 1].end } : null;
}

function isHeld() {
  return extentInView("frames") !== null || extentInView("zoom") !== null;
}

function baselineInView() {
  return view.get("baseline")?.match(/^\d{1,15}$/)?.[0] ?? null;
}

class LivePage {
  /** @type {Answer | null} */
  #answer = null;
  /** @type {LiveFigures | null} */
  #figures = null;
  /** What is followed on the screen. It stands still while the user holds the view. @type {Newest | null} */
  #onScreen = null;
  #wasHeld = isHeld();
  #goesToGains = false;
  #isLost = false;
  /** Whether the last change of the view cleared an earlier run's frames. */
  #hasLeftRun = false;
  /** The held frames that the last answer was for. */
  #heldAnswered = "";
  #wake = () => {};

  #state = el("span", { id: "state" });
  #notice = el("p", { id: "notice", role: "status" });
  #holdButton = button("", () => this.#toggleHold(), { id: "hold" });
  #baselineButton = button("Set baseline", () => this.#setBaseline(), {
    id: "baseline",
    title: "See what the program gains from now on",
  });
  #tools = el(
    "div",
    "live-tools",
    this.#state,
    el("span", "joined", this.#holdButton, this.#baselineButton),
  );

  constructor() {
    document.body.append(this.#notice);
    document.addEventListener("visibilitychange", () => this.#wake());
    document.addEventListener("selectionchange", () => this.#showState());
    view.addEventListener("change", () => {
      // What the user asks for must not wait.
      if (isTextSelected()) getSelection()?.removeAllRanges();
      this.#hasLeftRun = false;
      this.#leaveEarlierRun();
      const isReleased = this.#wasHeld && !isHeld();
      const isCleared = this.#figures?.gains && baselineInView() === null;
      this.#wasHeld = isHeld();
      if (isReleased || isCleared) this.#show();
      this.#showState();
      this.#wake();
    });
  }

  async follow() {
    for (;;) {
      const isAnswered = await this.#ask();
      this.#showState();
      // Nothing is worked out for a tab that nobody sees.
      do {
        await new Promise((done) => {
          this.#wake = () => done(null);
          if (!document.hidden) setTimeout(done, isAnswered ? ASK_EVERY_MS : RETRY_AFTER_MS);
        });
      } while (document.hidden);
    }
  }

  #question() {
    const query = new URLSearchParams();
    const [baseline, search] = [baselineInView(), view.get("search")];
    if (this.#answer) query.set("seen", `${this.#answer.revision}`);
    if (search !== null) query.set("search", search.slice(0, SEARCH_LENGTH));
    if (baseline !== null) query.set("baseline", baseline);
    const held = [
      extentInView("zoom") ?? this.#onScreen?.shown,
      extentInView("frames") ?? this.#onScreen?.ranked,
    ];
    for (const it of isHeld() ? held : []) if (it) query.append("held", `${it.start}-${it.end}`);
    return query;
  }

  /** Frame numbers of an earlier run, as Back may bring, would now mean other frames. */
  #leaveEarlierRun() {
    const noted = history.state;
    if (view.run === null || noted === view.run) return;
    history.replaceState(view.run, "");
    if (noted === null || (!isHeld() && baselineInView() === null)) return;
    const zoom = extentInView("zoom") ? null : view.get("zoom");
    view.amend(() => view.set({ frames: null, baseline: null, zoom }));
    this.#hasLeftRun = true;
  }

  async #ask() {
    const question = this.#question();
    /** @type {Answer | null} */
    const answer = await fetch(`update?${question}`)
      .then((response) => (response.ok ? response.json() : null))
      .catch(() => null);
    const before = this.#answer;
    this.#isLost = !answer;
    if (!answer) {
      // How the program ended stays true.
      if (before?.ending || before?.state === "ended" || before?.state === "crashed") return false;
      const none = { file: "", run: 0, revision: 0, figures: null };
      this.#answer = { ...(before ?? none), state: "lost", problem: null, ending: null };
      return false;
    }
    this.#answer = answer;
    this.#heldAnswered = question.getAll("held").join();
    if (answer.run !== before?.run) [this.#figures, this.#onScreen] = [null, null];
    if (answer.figures) view.run = answer.run;
    this.#leaveEarlierRun();
    this.#figures = answer.figures ?? this.#figures;
    if (answer.figures) this.#show();
    return true;
  }

  /** It is asked as the page is built, which may be long after a drag has put that off. @param {LiveFigures} figures */
  #followed({ shown, ranked }) {
    if (isHeld() && this.#onScreen) return this.#onScreen;
    if (this.#answer?.state === "ended" || ranked.start >= ranked.end)
      return (this.#onScreen = null);
    // An address may name frames that have long left the timeline.
    const chosen = extentInView("frames");
    if (chosen && chosen.start < shown.start) {
      const margin = Math.max(0, (shown.end - shown.start - (chosen.end - chosen.start)) >> 1);
      shown = {
        start: Math.max(0, chosen.start - margin),
        end: Math.min(shown.end, chosen.end + margin),
      };
    }
    return (this.#onScreen = { shown, ranked });
  }

  #show() {
    const figures = this.#figures;
    if (!figures) return;
    const { data, gains } = figures;
    const followed = () => this.#followed(figures);
    showPage(data, {
      get ranges() {
        const newest = followed();
        return newest ? [newest.ranked] : undefined;
      },
      get rangeName() {
        return followed() ? `The newest ${frameUnit(data.report)}s` : undefined;
      },
      get zoom() {
        return followed()?.shown;
      },
      first: ["gained", "timeline"],
      tools: this.#tools,
      sections: () => {
        if (!gains || `${gains.from}` !== baselineInView()) return [];
        if (this.#goesToGains) queueMicrotask(() => goTo("gained"));
        this.#goesToGains = false;
        return [baselineSection(gains, data.report)];
      },
    });
    const header = document.querySelector("header");
    if (header && this.#notice.parentElement !== header) header.append(this.#notice);
  }

  #showState() {
    const answer = this.#answer;
    if (!answer) return;
    const isFollowing = !isHeld();
    const isOver = !["live", "paused", "silent"].includes(answer.state);
    // While it is live, a notice would move the text that is being selected.
    const isSelecting = isTextSelected() && answer.state === "live";
    const sentences = [
      stateSentence(answer),
      this.#isLost && answer.state !== "lost" && "The larder command has stopped.",
      this.#hasLeftRun &&
        "The frames or baseline that you chose were of an earlier run, and have been cleared.",
    ];
    const words = [
      isSelecting ? "Selecting" : STATE_WORDS[answer.state][0],
      sentences.filter(Boolean).join(" "),
      isFollowing ? "Hold" : "Follow",
    ];
    // A screen reader repeats a text that is set again.
    [this.#state, this.#notice, this.#holdButton].forEach((element, at) => {
      if (element.dataset.words !== words[at]) fill(element, [words[at]]);
      element.dataset.words = words[at];
    });
    document.body.dataset.state = answer.problem ? "problem" : answer.state;
    const isAnswered = this.#question().getAll("held").join() === this.#heldAnswered;
    document.body.classList.toggle("is-reading", !isAnswered && !this.#isLost);
    this.#state.title = isSelecting ? "Updates wait while text is selected" : answer.file;
    const followed = answer.state === "ended" ? "the whole run" : "the newest frames";
    this.#holdButton.title = isFollowing ? "Stay on these frames" : `Go back to ${followed}`;
    this.#holdButton.hidden = isFollowing ? isOver || !this.#onScreen : !this.#figures;
    this.#holdButton.classList.toggle("held", !isFollowing);
    this.#baselineButton.hidden = isOver;
  }

  #toggleHold() {
    if (isHeld() || !this.#onScreen) return view.set({ frames: null, zoom: null });
    const { shown, ranked } = this.#onScreen;
    view.set({ frames: framesAsText([ranked]), zoom: view.get("zoom") ?? framesAsText([shown]) });
  }

  #setBaseline() {
    const baseline = `${this.#figures?.shown.end ?? 0}`;
    this.#goesToGains = baseline !== baselineInView();
    if (this.#goesToGains) view.set({ baseline });
    else goTo("gained");
  }
}

new LivePage().follow();
