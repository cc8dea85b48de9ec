// The jobs of an investigation, done as a user would. tests/capture/page_games.rs has their answers.

import assert from "node:assert/strict";
import { choose, clickText, fill, press, text, texts, until } from "./browser.mjs";
import { callers, expected, onPage } from "./pages.mjs";

const selected = (page) => text(page, "#per-frame h3");
const leaders = (page, figure) => texts(page, `.leaders[data-key=${figure}] li`);
const valueOf = (page, selector) => page.$eval(selector, (it) => it.value);
const chosen = (page, label) => valueOf(page, `select[aria-label="${label}"]`);
const sortBy = (page, title) => clickText(page, "#sites th button", title);
const openCaller = (page, name) => clickText(page, "#sites .opens code", name);

async function goToFrame(page, words) {
  await fill(page, "[data-key=go]", words);
  await press(page, "Enter");
}

/** Clicks in the plot with this index, two pixels beside a share of its width. */
async function clickPlot(page, index, share) {
  await page.$eval(".plots", (it) => it.scrollIntoView({ block: "center" }));
  const { x, y, width, height } = await (await page.$$(".plot"))[index].boundingBox();
  await page.mouse.click(x + width * share + 2, y + height / 2);
}

onPage("long", "who allocated in the worst frame", async (page) => {
  const inWorst = ["explodegame.rs:60900", "cullgame.rs:2012", "labelgame.rs:508"];
  await clickText(page, "#per-frame .link", "922");
  assert.equal(await selected(page), "Frame 3,456");
  assert.deepEqual((await leaders(page, "allocations")).slice(0, 3), inWorst);
  await page.click(".leaders button");
  assert.deepEqual(await texts(page, "#sites .stacks code"), ["explode", "think", "main"]);

  await page.click('[aria-label="Next frame"]');
  assert.equal(await selected(page), "Frame 3,457");
  assert.equal((await callers(page))[0], "cull");
  assert.doesNotMatch((await leaders(page, "allocations")).join(), /explode/);
  await clickPlot(page, 1, 3456.5 / 5001);
  assert.equal(await selected(page), "Frame 3,456");

  // Forty frames are in sight, from 3,437 on.
  await clickText(page, "#timeline button", "Zoom in");
  await clickPlot(page, 1, 18.5 / 40);
  assert.equal(await selected(page), "Frame 3,455");
  await goToFrame(page, "1,234");
  assert.match((await leaders(page, "bytes"))[0], /^unpack.*64.0 MiB$/);
  assert.ok((await texts(page, ".axis span")).includes("frame 1,235"));
  await goToFrame(page, "5001");
  assert.match(await page.$eval("[data-key=go]", (it) => it.validationMessage), /0 to 5,000/);
  assert.equal(await selected(page), "Frame 1,234");
});

onPage("long", "the address holds the view, and Back restores it", async (page) => {
  const state = async () => [
    await text(page, "#per-frame"),
    await text(page, "#sites"),
    await text(page, "#live-memory"),
    await texts(page, ".axis, .flame button, th[aria-sort]"),
    await page.$$eval("main :is(input, select)", (all) => all.map((it) => [it.value, it.checked])),
  ];
  const steps = [
    () => choose(page, "Range", "level#2 → level#3"),
    () => clickText(page, "#timeline button", "Zoom in"),
    () => page.type("[data-key=search]", "main"),
    () => sortBy(page, "Live"),
    () => openCaller(page, "label"),
    () => choose(page, "Measure", "Bytes live at the end"),
    () => clickText(page, ".flame button", "chat"),
    () => choose(page, "Moment", "At level#4"),
  ];
  const earlier = [];
  for (const step of steps) {
    earlier.push([await page.evaluate(() => location.hash), await state()]);
    await step();
  }
  const last = await state();
  assert.equal(await selected(page), "Frames 1,002 to 2,000");
  await page.reload();
  assert.deepEqual(await state(), last);
  for (const [hash, then] of earlier.reverse()) {
    await page.evaluate(() => {
      window.isBack = false;
      addEventListener("popstate", () => (window.isBack = true), { once: true });
      history.back();
    });
    await until(page, () => window.isBack);
    assert.equal(await page.evaluate(() => location.hash), hash);
    assert.deepEqual(await state(), then);
  }
});

const NONSENSE =
  "frames=9-2,x,77777&zoom=-1&sort-sites=no&open-sites=%22]&flame=a.b&at=mark:no&within=no&measure=no&part=%00";
onPage(`long#${NONSENSE}`, "an address that means nothing shows the first view", async (page) => {
  assert.equal(await selected(page), "Frames 1 to 5,000");
  assert.equal(await chosen(page, "Range"), "The report’s range");
  assert.equal((await callers(page))[0], "cull");
});

onPage(
  "long",
  "stacks follow the sort, and they and the flame graph outlast a new range",
  async (page) => {
    const secondCalls = () => texts(page, "#sites .stack > li:nth-child(2) code");
    await openCaller(page, "label");
    assert.deepEqual(await secondCalls(), ["hud", "chat"]);
    await sortBy(page, "Live");
    assert.deepEqual(await secondCalls(), ["chat", "hud"]);
    await clickText(page, ".flame button", "hud");
    await goToFrame(page, "100-199");
    assert.equal(await selected(page), "Frames 100 to 199");
    assert.deepEqual(await secondCalls(), ["chat", "hud"]);
    assert.deepEqual(await texts(page, ".flame button"), ["All", "main", "hud", "label"]);
  },
);

onPage(
  "long",
  "a zoomed box stays under the pointer, and a cut label keeps its offset",
  async (page) => {
    // With nothing below the graph, a shorter one would scroll the page.
    await page.$$eval("#flame-graph ~ section", (all) => all.forEach((it) => it.remove()));
    await choose(page, "Direction", 1);
    await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
    const offsets = await page.$$eval(".flame button:has(.offset)", (all) =>
      all.map((box) => [...box.children].map((it) => it.scrollWidth > it.clientWidth)),
    );
    assert.deepEqual(offsets, [
      [true, false],
      [true, false],
    ]);
    await choose(page, "Measure", "All allocations");
    const box = await page.$('.flame button[title^="explode"], .flame button[title^="label"]');
    const { x, y, width, height } = await box.boundingBox();
    const [name, point] = [
      await box.evaluate((it) => it.textContent),
      [x + width / 2, y + height / 2],
    ];
    await page.mouse.click(...point);
    const under = ([x, y]) => document.elementFromPoint(x, y).closest("button").textContent;
    assert.equal(await page.evaluate(under, point), name);
    assert.deepEqual(await texts(page, ".flame div:nth-child(2) button"), [name]);
  },
);
