// What the page shows, and what it must never do. jobs.mjs has the jobs that it is for.

import assert from "node:assert/strict";
import { BROWSER, choose, clickText, fill, press, text, texts, until } from "./browser.mjs";
import "./jobs.mjs";
import { callers, expected, markup, onPage } from "./pages.mjs";

const focused = (page) => page.evaluate(() => document.activeElement.textContent);

/** The page's figures and ranking are those that the analysis gives for the same frames. */
async function assertAgrees(page, figures) {
  const near = (text, value) =>
    assert.ok(Math.abs(parseFloat(text) - value) <= 0.051, `${text} is not ${value}`);
  const [frames, mean, worst] = await texts(page, "#per-frame b");
  near(frames, figures.frames);
  near(mean, figures.mean_allocations);
  near(worst, figures.worst_allocations);
  const [names, rates] = [await callers(page), await texts(page, "#sites td:nth-child(3)")];
  const shortLived = await texts(page, "#sites td:nth-child(5)");
  assert.ok(figures.callers.length > 0);
  figures.callers.forEach((caller, rank) => {
    assert.equal(names[rank], caller.stack[0].function);
    near(rates[rank], caller.allocations_per_frame);
    near(shortLived[rank], Math.round(100 * caller.freed_in_frame));
  });
}

onPage("game", "findings come first, and every part is there", async (page) => {
  assert.deepEqual(await texts(page, "h2"), [
    "Findings",
    "Totals",
    "Timeline",
    "Sites",
    "Flame graph",
    "Live memory",
    "Categories",
    "Frame time",
    "Pools",
  ]);
  assert.match(await text(page, "[data-kind=Budget]"), /Render is .* over its budget/);
  assert.match(await text(page, "[data-kind=Growth]"), /spawn/);
  assert.match(await text(page, "[data-kind=Advice]"), /frame arena[^]*cull/);
  assert.deepEqual(await texts(page, "#totals .key b"), ["1.0 MiB", "2.0 MiB", "0 B", "7.0 MiB"]);
  const fills = await page.$$eval(".map path", (all) => all.map((it) => getComputedStyle(it).fill));
  assert.equal(new Set(fills).size, 4);
});

onPage(
  "sampled",
  "estimates have the analysis's errors, and few samples are not ranked",
  async (page) => {
    assert.deepEqual(await callers(page), ["label", "upload", "rare"]);
    const rates = await texts(page, "#sites td:nth-child(3)");
    const { callers: ranked, unranked_callers } = expected.sampled;
    assert.equal(ranked.length, 2);
    ranked.forEach(({ allocations_per_frame: value, allocations_per_frame_error: error }, rank) => {
      const shown = Number(rates[rank].match(/ ±(\d+)%$/)[1]);
      // The page's rule for what went unsampled is simpler, and errs on the wide side.
      const excess = shown - (100 * error) / value;
      assert.ok(excess >= 0 && excess <= 3, `${rates[rank]} is not ±${error}`);
    });
    assert.equal(rates[2], `<${unranked_callers.at_most.toFixed(1)}`);
    assert.deepEqual(await texts(page, ".flame button"), ["All", "main", "label", "upload"]);
    assert.match(await text(page, ".flame-reading"), /±\d+% a frame/);
  },
);

onPage("levels", "it opens on the frames that were selected", async (page) => {
  await assertAgrees(page, expected.levels);
  assert.match(await text(page, "#per-frame"), /4 stretches/);
});

onPage("game", "a range between marks ranks as the analysis does", async (page) => {
  assert.equal((await callers(page))[0], "cull");
  await choose(page, "Range", "level 1 → loading 2");
  await assertAgrees(page, expected.firstLevel);
  assert.deepEqual(await texts(page, ".flame div:nth-child(3) button"), [
    "think",
    "draw",
    "shadows",
  ]);
});

onPage("game", "dragging selects frames, and a double click resets them", async (page) => {
  const before = await text(page, "#per-frame");
  await page.$eval(".plots", (it) => it.scrollIntoView({ block: "center" }));
  const { x, y, width } = await (await page.$(".plots")).boundingBox();
  await page.mouse.move(x + (width * 52) / 205, y + 100);
  await page.mouse.down();
  await page.mouse.move(x + (width * 2) / 205, y + 100, { steps: 3 });
  await page.mouse.up();
  await assertAgrees(page, expected.firstLevel);
  assert.match(await text(page, ".reading"), /Render/);
  const dragged = await page.evaluate(() => location.hash);
  // Firefox counts two clicks as a double one only if they come soon enough, so the second is made up.
  await page.mouse.click(x + width / 2, y + 100);
  await page.$eval(".plots", (it) => it.dispatchEvent(new MouseEvent("dblclick")));
  assert.equal(await text(page, "#per-frame"), before);
  await page.evaluate(() => history.back());
  await until(page, () => location.hash !== "");
  assert.equal(await page.evaluate(() => location.hash), dragged);
});

onPage("game", "the keyboard alone does everything", async (page) => {
  const tabTo = async (selector) => {
    for (let stops = 0; !(await page.$(`${selector}:focus`)); stops += 1) {
      assert.ok(stops < 60, `Tab does not reach ${selector}`);
      await press(page, "Tab");
    }
  };
  await tabTo("[data-kind=Growth] summary");
  await press(page, "Enter");
  assert.match(await text(page, "[data-kind=Growth]"), /think/);

  await tabTo(".handle");
  await press(page, "Home", "Tab", "Home", "Shift+ArrowRight", "ArrowLeft");
  await assertAgrees(page, expected.firstFrames);

  await press(page, "/");
  await page.keyboard.type("cull");
  await tabTo(".opens");
  await press(page, "Enter");
  assert.deepEqual(await texts(page, ".stacks .caller code"), ["cull", "cull"]);

  await tabTo(".flame button");
  await press(page, "ArrowDown", "ArrowDown", "ArrowRight", "Enter");
  assert.equal(await focused(page), "shadows");
  assert.deepEqual(await texts(page, ".flame button"), ["All", "main", "shadows", "cull"]);
  await press(page, "Escape");
  assert.ok((await texts(page, ".flame button")).includes("draw"));
});

onPage("game", "sites sort by any column, both ways", async (page) => {
  const sortBy = (name) => clickText(page, "#sites th button", name);
  await sortBy("Live");
  assert.deepEqual((await callers(page)).slice(0, 2), ["load", "spawn"]);
  await sortBy("Caller");
  assert.deepEqual(await callers(page), ["cull", "load", "path", "spawn"]);
  await sortBy("Caller");
  assert.deepEqual(await callers(page), ["spawn", "path", "load", "cull"]);
});

onPage("game", "search looks through whole stacks, and counts only what matches", async (page) => {
  await fill(page, "[type=search]", "THINK");
  assert.deepEqual(await callers(page), ["path", "spawn"]);
  await fill(page, "[type=search]", "render shadows");
  assert.deepEqual(await texts(page, "#sites td:nth-child(6)"), ["1,600"]);
  await choose(page, "Direction", 1);
  assert.deepEqual(await texts(page, ".flame button"), ["All", "cull", "shadows", "main"]);
  await fill(page, "[type=search]", "(.*");
  assert.match(await text(page, "#sites"), /No caller matches/);
});

onPage("game", "it follows the system's theme, unless one is chosen", async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  // Firefox cannot be told what the system prefers.
  if (BROWSER === "firefox") await choose(page, "Theme", "Dark");
  else await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
  assert.notEqual(await background(), light);
  await choose(page, "Theme", "Light");
  assert.equal(await background(), light);
});

for (const name of ["game", "hostile"]) {
  onPage(name, `the ${name} page fits a narrow window`, async (page) => {
    await page.setViewport({ width: 360, height: 700 });
    assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= 360);
  });
}

onPage("hostile", "names stay text", async (page) => {
  await page.click("#sites .opens");
  await page.hover(".plots");
  const shown = expected.hostile.replace("\u202e", "\\u{202e}");
  const places = [
    ".finding b",
    ".mark",
    ".reading",
    "#categories td",
    "#sites .opens",
    ".stacks",
    ".flame",
    ".pool h3",
    ".treemap",
  ];
  for (const selector of places)
    assert.ok((await texts(page, selector))[0].includes(shown), selector);
  assert.doesNotMatch((await markup(page)) + (await page.title()), /\u202e/);
  assert.equal((await page.$$("img, script")).length, 2);
  assert.match(await text(page, "[data-kind=Fault]"), /0xffffffffffffffff/);
});

onPage("game", "the policy refuses anything but the page's own code", async (page, trouble) => {
  const refused = await page.evaluate(() => {
    document.head.append(Object.assign(document.createElement("style"), { textContent: "a{}" }));
    return new Promise((done) =>
      document.addEventListener("securitypolicyviolation", (it) => done(it.effectiveDirective)),
    );
  });
  assert.equal(refused, "style-src-elem");
  assert.equal(
    await page.evaluate(() =>
      fetch("data:,").then(
        () => "loaded",
        () => "refused",
      ),
    ),
    "refused",
  );
  await assert.rejects(
    page.evaluate(() => (document.body.innerHTML = "<b>")),
    /TrustedHTML|Sink type mismatch/,
  );
  trouble.length = 0;
});

onPage("empty", "an empty capture says so", async (page) => {
  assert.deepEqual(await texts(page, "h2"), ["Findings"]);
  assert.match(await text(page, "#findings"), /holds no allocations/);
});

onPage("categories", "without stacks it says how to get them", async (page) => {
  assert.match(await text(page, "#sites"), /No call stacks were recorded/);
  assert.deepEqual((await texts(page, "#per-frame b")).slice(0, 2), ["9 frames", "3.0"]);
  assert.deepEqual(await texts(page, ".leaders li"), ["Render3.0", "Render300 B"]);
});

onPage("frameless", "without frames it ranks the whole capture", async (page) => {
  assert.deepEqual(await texts(page, "#sites th[aria-sort]"), ["Allocations"]);
  assert.equal((await callers(page)).length, 1);
  assert.match(await text(page, ".flame-reading"), /^5, 100%/);
});

onPage("capped", "it says what the caps left out", async (page) => {
  assert.match(await text(page, "#sites"), /50,000 weightiest of 70,100 .* 100 that share/);
  const first = (await callers(page)).length;
  await page.click("#sites .more");
  assert.ok((await callers(page)).length > first);
});
