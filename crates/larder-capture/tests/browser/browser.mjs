// A headless browser, and what the tests do with it. $BROWSER_UNDER_TEST chooses "chromium", which
// is the default, or "firefox". Each is looked for on the PATH, unless $CHROMIUM or $FIREFOX names it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

// docs/page.md installs the tools there. NODE_PATH can name another place.
const require = createRequire(new URL("../../../../target/web/", import.meta.url));

export const BROWSER = process.env.BROWSER_UNDER_TEST ?? "chromium";

/** No test is about speed, so only a hang should reach this. */
const DEADLINE_MS = 300_000;

const find = (...names) => {
  const script = names.map((name) => `command -v ${name}`).join(" || ");
  return execFileSync("sh", ["-c", script], { encoding: "utf8" }).trim();
};

// Neither may look up a name or use a proxy, so their own services reach nothing.
const SETTINGS = {
  chromium: () => ({
    browser: "chrome",
    executablePath: process.env.CHROMIUM ?? find("chromium"),
    pipe: true,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-component-update",
      "--disable-smooth-scrolling",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      "--no-proxy-server",
      // Its sandbox does not start for root, nor in most containers.
      "--no-sandbox",
    ],
  }),
  firefox: () => ({
    browser: "firefox",
    executablePath: process.env.FIREFOX ?? find("firefox-esr", "firefox"),
    extraPrefsFirefox: {
      "browser.region.network.url": "",
      "dom.ipc.processPrelaunch.enabled": false,
      "dom.push.connection.enabled": false,
      "general.smoothScroll": false,
      "network.captive-portal-service.enabled": false,
      "network.connectivity-service.enabled": false,
      "network.dns.disabled": true,
      "network.proxy.type": 0,
      "network.trr.mode": 5,
    },
  }),
};

export function launch() {
  return require("puppeteer-core").launch({
    defaultViewport: { width: 1280, height: 720 },
    timeout: DEADLINE_MS,
    protocolTimeout: DEADLINE_MS,
    ...SETTINGS[BROWSER](),
  });
}

/** Opens a tab. `trouble` gathers what it logs and throws, and its requests outside `url`. */
export async function openPage(browser, url) {
  const [page, trouble] = [await browser.newPage(), []];
  const own = url.split("#")[0];
  page.setDefaultTimeout(DEADLINE_MS);
  page.setDefaultNavigationTimeout(DEADLINE_MS);
  page.on("console", (message) => trouble.push(message.text()));
  page.on("pageerror", (error) => trouble.push(error.message));
  // Firefox counts the empty icon of a watched page as a request.
  const isOwn = (address) => address.startsWith(own) || address === "data:,";
  page.on("request", (it) => isOwn(it.url()) || trouble.push(it.url()));
  await page.goto(url);
  return { page, trouble };
}

/** Waits until a function, which runs in the page, gives something true. */
export function until(page, condition, ...args) {
  return page.waitForFunction(condition, { polling: 50 }, ...args);
}

/** The text of the first such element, as it is shown. */
export function text(page, selector) {
  return page.$eval(selector, (it) => it.innerText);
}

/** The text of each such element, shown or not. */
export function texts(page, selector) {
  return page.evaluate(
    (selector) => Array.from(document.querySelectorAll(selector), (it) => it.textContent),
    selector,
  );
}

/** Clicks the element that has just these words. */
export async function clickText(page, selector, words) {
  const index = (await texts(page, selector)).indexOf(words);
  assert.ok(index >= 0, `no ${selector} says ${words}`);
  await (await page.$$(selector))[index].click();
}

/** Chooses from the list with this label, by an entry's words or its index. */
export async function choose(page, label, entry) {
  const selector = `select[aria-label="${label}"]`;
  const entries = await texts(page, `${selector} option`);
  const index = typeof entry === "number" ? entry : entries.indexOf(entry);
  assert.ok(index >= 0, `${label} has no ${entry}, only ${entries.join("; ")}`);
  await page.$eval(
    selector,
    (list, index) => {
      list.selectedIndex = index;
      list.dispatchEvent(new Event("change", { bubbles: true }));
    },
    index,
  );
}

/** Replaces the text in a field, as pasting does. It is one step, as a watched page is built anew. */
export function fill(page, selector, words) {
  return page.evaluate(
    (selector, words) => {
      const field = document.querySelector(selector);
      field.focus();
      field.value = words;
      field.dispatchEvent(new Event("input", { bubbles: true }));
    },
    selector,
    words,
  );
}

/** Presses keys, such as "Enter" or "Shift+ArrowRight". */
export async function press(page, ...chords) {
  for (const chord of chords) {
    const held = chord.split(/\+(?=.)/);
    const key = held.pop();
    for (const modifier of held) await page.keyboard.down(modifier);
    await page.keyboard.press(key);
    for (const modifier of held) await page.keyboard.up(modifier);
  }
}
