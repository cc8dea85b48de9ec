// Watches ./game, which larder-cli's tests/cli/watch.rs has built from stepped.c, with $LARDER.
// The game plays only when it is told to, so every figure is known.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { clickText, fill, launch, openPage, press, text, texts, until } from "./browser.mjs";

const browser = await launch();
const started = [];
after(() => {
  started.forEach((child) => child.kill("SIGKILL"));
  return browser.close();
});

/** Starts the command. `tell` gives the game its next lines. */
function larder(...args) {
  const child = spawn(process.env.LARDER, args);
  started.push(child);
  const address = new Promise((found) => {
    let said = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (more) => {
        const [, url] = (said += more).match(/(http:\S+)\s/) ?? [];
        if (url) found(url);
      });
    }
    child.on("close", () => found(`about:blank#${said}`));
  });
  const tell = (...lines) => child.stdin.write(lines.map((line) => `${line}\n`).join(""));
  return { child, address, tell, ended: once(child, "exit") };
}

/** Waits until some element has these words. */
function shows(page, selector, words) {
  const has = (selector, words) =>
    [...document.querySelectorAll(selector)].some((it) => it.textContent.includes(words));
  return until(page, has, selector, words).catch(async (error) => {
    assert.fail(`${selector} has no ${words}: ${await texts(page, selector)}; ${error}`);
  });
}

/** The page is built anew at each update, so an element is found and clicked in one step. */
function click(page, selector) {
  return page.evaluate((selector) => document.querySelector(selector).click(), selector);
}

const hasPlayed = (page, frames) => shows(page, ".heading .facts", ` ${frames} frames`);
const callers = (page, section) => texts(page, `${section} .opens code`);
const isSound = async (page) =>
  assert.doesNotMatch((await texts(page, "main"))[0], /NaN|undefined|Infinity|∞|\[object/);

test("it follows a game, keeps what the user holds, finds a leak and outlasts a crash", async () => {
  const game = larder("run", "--watch", "--no-open", "./game");
  const { page, trouble } = await openPage(browser, await game.address);
  game.tell("play 100", "spike", "play 49");
  await shows(page, "#per-frame", "Frames 30 to 149");
  assert.deepEqual(await callers(page, "#sites"), ["find_path", "draw_label", "mix_audio", "main"]);
  game.tell("play 100");
  await shows(page, "#per-frame", "Frames 130 to 249");
  assert.equal((await callers(page, "#sites"))[0], "draw_label");
  await shows(page, "#state", "Live");

  // The user takes hold of the spike, searches, and opens a stack.
  await fill(page, "[data-key=go]", "100");
  await press(page, "Enter");
  await shows(page, "#hold", "Follow");
  await fill(page, "[data-key=search]", "find_");
  await click(page, "#sites .opens");
  game.tell("play 50");
  await hasPlayed(page, 300);
  await page.keyboard.type("path");
  game.tell("play 10");
  await hasPlayed(page, 310);
  assert.match((await texts(page, "#per-frame"))[0], /^Frame 100/);
  assert.deepEqual(await texts(page, "#sites td:nth-child(3)"), ["900"]);
  assert.deepEqual(await texts(page, "#sites .stacks .caller code"), ["find_path"]);
  assert.equal(await page.evaluate(() => document.activeElement.value), "find_path");
  await page.click("#hold");
  await shows(page, "#per-frame", "Frames 190 to 309");
  assert.deepEqual(await texts(page, "#sites .stacks .caller code"), ["find_path"]);

  // A level loads 1 MiB and frees it, and leaves 1,000 bytes behind in each frame.
  await page.click("#baseline");
  await shows(page, "#gained", "since the end of frame 309");
  assert.deepEqual(await callers(page, "#gained"), []);
  game.tell("level 40", "play 10");
  await shows(page, "#gained", "In 50 frames");
  const gain = ["+39.1 KiB", "+40", "0 B", "39.1 KiB"];
  assert.deepEqual(await callers(page, "#gained"), ["spawn_enemy"]);
  assert.deepEqual(await texts(page, "#gained td.number"), gain);
  await click(page, "#gained .opens");
  await shows(page, "#gained .stacks", "play_level");
  await isSound(page);

  // Selected text outlasts an update.
  await page.evaluate(() => {
    window.heading = document.querySelector("#gained h2");
    getSelection().selectAllChildren(window.heading);
  });
  game.tell("crash");
  await shows(page, "#notice", "signal 11");
  assert.equal(await text(page, "#state"), "Crashed");
  assert.ok(await page.evaluate(() => window.heading.isConnected));
  await page.evaluate(() => getSelection().removeAllRanges());
  assert.deepEqual(trouble, []);
  await page.reload();
  await shows(page, "#gained .stacks", "play_level");
  assert.deepEqual(await texts(page, "#gained td.number"), gain);

  game.child.kill("SIGTERM");
  assert.deepEqual(await game.ended, [null, "SIGSEGV"]);
  await shows(page, "#notice", "The larder command has stopped");
  assert.match(await text(page, "#notice"), /signal 11/);
  assert.equal(await text(page, "#state"), "Crashed");
  await hasPlayed(page, 360);
  await page.close();
});

test("it waits for a file, and follows one run after another", async () => {
  rmSync("game.larder", { force: true });
  const watcher = larder("watch", "--no-open", "game.larder");
  const { page, trouble } = await openPage(browser, await watcher.address);
  await shows(page, "#notice", "Nothing has been recorded yet");

  const first = larder("run", "-o", "game.larder", "./game");
  first.tell("level 30");
  await shows(page, "#per-frame", "Frames 1 to 29");
  await page.click("#baseline");
  await shows(page, "#gained", "since the end of frame 29");
  await page.click("#hold");
  await fill(page, "[data-key=search]", "draw");
  first.tell("exit 0");
  await shows(page, "#state", "Ended");
  await first.ended;
  assert.equal(await page.$eval("#hold", (it) => !it.hidden && it.textContent), "Follow");

  // The search stays, but frame numbers now mean other frames.
  const second = larder("run", "-o", "game.larder", "./game");
  second.tell("play 12");
  await shows(page, "#per-frame", "Frames 1 to 11");
  assert.deepEqual(await callers(page, "#sites"), ["draw_label"]);
  assert.equal(new URL(await page.evaluate(() => location.href)).hash, "#search=draw");
  await page.evaluate(() => history.back());
  await until(page, () => location.hash === "");
  await shows(page, "#notice", "of an earlier run");

  // That kills the game too, which then has no chance to say so.
  second.child.kill("SIGKILL");
  await shows(page, "#state", "Crashed");
  await hasPlayed(page, 12);
  await isSound(page);
  assert.deepEqual(trouble, []);
  await page.close();
});

test("a comparison is a page that sorts, searches and opens stacks", async () => {
  const run = (input, ...args) => execFileSync(process.env.LARDER, args, { input });
  const later = "<b>later.larder";
  run("play 1\nspike\nplay 9\n", "run", "-q", "-o", "before.larder", "./game");
  run("play 1\nlevel 10\n", "run", "-q", "-o", later, "./game");
  assert.equal(run("", "diff", "before.larder", later, "--html", "diff.html").length, 0);
  const { page, trouble } = await openPage(browser, pathToFileURL("diff.html").href);
  assert.deepEqual(await texts(page, ".heading code"), ["before.larder", later]);
  const perFrame = "#allocations-per-frame";
  assert.deepEqual(await callers(page, perFrame), ["find_path", "spawn_enemy", "load_terrain"]);
  assert.deepEqual(await texts(page, `${perFrame} td:nth-child(3)`), ["−90.0", "+1.0", "+0.10"]);
  assert.deepEqual(await texts(page, "#live-bytes td.number"), ["+9.8 KiB", "0 B", "9.8 KiB"]);
  assert.equal((await callers(page, "#peak-bytes"))[0], "load_terrain");

  await clickText(page, `${perFrame} th button`, "Caller");
  await fill(page, "[data-key=search]", "play_level");
  await page.click(`${perFrame} .opens`);
  await page.reload();
  assert.deepEqual(await callers(page, perFrame), ["load_terrain", "spawn_enemy"]);
  assert.match(await text(page, `${perFrame} .stacks`), /load_terrain[^]*play_level[^]*main/);
  await isSound(page);
  assert.deepEqual(trouble, []);
  await page.close();
});
