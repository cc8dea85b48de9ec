// The jobs of an investigation, done as a user would. tests/capture/page_games.rs has their answers.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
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
  await clickPlot(page, 1, 3456.5 / 5003);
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

onPage(
  "merged",
  "an outlier frame is exact among merged ones, which say that they are",
  async (page) => {
    await goToFrame(page, "12345");
    assert.deepEqual(await texts(page, ".leaders[data-key=allocations] b"), ["900", "2"]);
    assert.equal(await page.$("#per-frame .warning"), null);
    await goToFrame(page, "12000");
    assert.deepEqual(await texts(page, ".leaders[data-key=allocations] b"), ["2.0"]);
    assert.match(
      await text(page, "#per-frame .warning"),
      /only for frames 1\d,\d+ to 12,\d+ together/,
    );
  },
);

onPage("long", "what was live at the peak, at a mark and after a frame", async (page) => {
  const assertAgrees = async (moment) => {
    assert.equal(await text(page, "#live-memory .moment b"), moment.total);
    assert.deepEqual(await texts(page, "#live-memory .opens code"), moment.callers);
    assert.deepEqual(await texts(page, "#live-memory td:nth-child(3)"), moment.sizes);
  };
  await assertAgrees(expected.moments.peak);
  assert.match(
    await text(page, "#live-memory .moment"),
    /66.3 MiB[^]*at the peak, in frame 1,?234/,
  );
  const area = async (title) => {
    const { width, height } = await (await page.$(`.face[title^="${title}"]`)).boundingBox();
    return width * height;
  };
  const ratio = (await area("unpack")) / (await area("load"));
  assert.ok(ratio > 30 && ratio < 35, `64 MiB is ${ratio} times 2 MiB`);
  await page.click('.face[title^="unpack"]');
  assert.deepEqual(await texts(page, "#live-memory .stacks code"), ["unpack", "stream", "main"]);

  await goToFrame(page, "2500");
  await assertAgrees(expected.moments["2500"]);
  await choose(page, "Moment", "At level#4");
  await assertAgrees(expected.moments["level#4"]);
});

onPage(
  "long",
  "a brief spike is drawn, and bytes, time and threads lead to their frames",
  async (page) => {
    const heights = await page.$$eval(".live :is(.brief, .area)", (all) =>
      all.map((it) => it.getBBox().height),
    );
    assert.ok(heights[0] > 900 && heights[1] < 100, `the spike and the levels are ${heights} high`);
    const titles = ["Allocations per frame", "Bytes per frame", "Time per frame"];
    assert.deepEqual(await texts(page, ".caption b"), titles);
    for (const plot of [0, 2]) {
      await clickPlot(page, 3, 4000.5 / 5003);
      assert.match(
        await text(page, "#per-frame"),
        /^Frame 4,000\s+Hitch: memory[^]*50.0 ms[^]*30.0 ms/,
      );
      await clickPlot(page, plot, 1234.5 / 5003);
      assert.match(
        await text(page, "#per-frame"),
        /^Frame 1,234[^]*Highest live\s+66.3 MiB[^]*unpack/,
      );
    }
    assert.match(await text(page, "[data-kind=Hitch]"), /Memory caused 1 hitch of 50.0 ms/);

    const audio = async () =>
      (await texts(page, "#threads tr")).find((it) => it.startsWith("audio"));
    assert.match(await audio(), /none/);
    await choose(page, "Range", 0);
    assert.match(await audio(), /<1%/);
    await clickText(page, "#threads .link", "900");
    assert.equal(await selected(page), "Frame 3,456");
    assert.deepEqual(await leaders(page, "threads"), ["audio900", "main22"]);
  },
);

onPage("engine", "the whole process, the GPU, savings and a pool's bookkeeping", async (page) => {
  assert.deepEqual(await texts(page, '[aria-label="Owners"] td:nth-child(-n+2)'), [
    ...["The program’s mappings", "20.0 MiB", "Code", "8.0 MiB", "Mapped files", "4.0 MiB"],
    ...["Live", "3.0 MiB", "Kept by the allocator", "2.0 MiB", "Thread stacks", "2.0 MiB"],
    ...["Modules’ data", "1.0 MiB"],
  ]);
  await clickText(page, "#process .opens", "Mapped files");
  assert.match(await text(page, '[aria-label="Owners"]'), /music.pak/);
  assert.match(await text(page, '[aria-label="Mappings"]'), /map_heap[^]*20.0 MiB/);
  assert.match(await text(page, "#gpu table"), /upload[^]*Device heap 0\s+512.0 MiB/);

  const savings = await texts(page, "[data-kind=Saving]");
  assert.equal(savings.length, 2);
  assert.match(savings[0], /untouched.*saves 2.0 MiB.*staging/);
  assert.match(savings[1], /duplicate.*saves 512.0 KiB.*atlas/);
  assert.deepEqual(await texts(page, ".pool .key"), [
    "Used1.2 KiB",
    "Bookkeeping768 B",
    "Free1.8 KiB",
  ]);
  assert.match(await text(page, ".pool .top"), /1.2 KiB of 3.0 KiB/);
});

onPage("engine#at=end", "the largest of 16,000 nested categories is found", async (page) => {
  const names = () => texts(page, "#categories td:first-child .cut");
  assert.deepEqual(await names(), ["Assets", "Render"]);
  await clickText(page, "#categories .opens", "Assets");
  await clickText(page, "#categories .opens", "Pack 7");
  assert.deepEqual((await names()).slice(0, 3), ["Assets", "Pack 7", "asset 77"]);
  assert.ok((await names()).length < 40);
  await fill(page, "[data-key=category]", "pack 12/asset 999");
  assert.deepEqual(await names(), ["Assets/Pack 12/asset 999"]);

  assert.ok(await page.$('.face[title^="asset 77 · 5.0 MiB"]'));
  assert.ok((await page.$$("#live-memory .tile")).length < 100);
  await page.$eval('.face[title^="Pack 7 "]', (it) => it.click());
  assert.match(
    await text(page, "#live-memory .moment"),
    /^5.0 MiB\s+in 1,000 blocks[^]*All › Assets › Pack 7/,
  );
});

test("figures are rounded as the command rounds them", async () => {
  const source = readFileSync(new URL("../../src/page/web/format.js", import.meta.url));
  const format = await import(`data:text/javascript;base64,${source.toString("base64")}`);
  for (const [name, pairs] of Object.entries(expected.roundings)) {
    for (const [value, words] of pairs) assert.equal(format[name](value), words);
  }
  const shares = [0, 0.001, 0.125, 0.999, 1, 1.001].map(format.percent);
  assert.deepEqual(shares, ["0%", "<1%", "12%", ">99%", "100%", ">100%"]);
});
