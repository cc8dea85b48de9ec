// Prints how long a page takes to open, and to answer: node open-time.mjs PAGE.html

import { pathToFileURL } from "node:url";
import { launch } from "./browser.mjs";

const RUNS = 5;
const browser = await launch();
const times = new Map();
for (let run = 0; run < RUNS; run += 1) {
  const page = await browser.newPage();
  await page.goto(pathToFileURL(process.argv[2]).href);
  const taken = await page.evaluate(async () => {
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const until = async (act, start = performance.now()) => {
      act();
      await painted();
      return performance.now() - start;
    };
    const find = (selector) => document.querySelector(selector);
    const press = (selector, key) =>
      find(selector).dispatchEvent(new KeyboardEvent("keydown", { key }));
    const type = (selector, words) => {
      find(selector).value = words;
      find(selector).dispatchEvent(new Event("input"));
    };
    return [
      ["open (target: under 2000)", await until(() => find("#timeline").scrollIntoView(), 0)],
      ["move the whole range", await until(() => press(".handle", "ArrowRight"))],
      [
        "select the worst frame (target: under 100)",
        await until(() => find("#per-frame .link").click()),
      ],
      [
        "select the last frame (target: under 100)",
        await until(() => {
          type("[data-key=go]", find(".handle").ariaValueMax);
          press("[data-key=go]", "Enter");
        }),
      ],
      ["zoom in", await until(() => find("#timeline .joined + .joined button").click())],
      ["search", await until(() => type("[data-key=search]", "update_1"))],
    ];
  });
  for (const [name, ms] of taken) times.set(name, [...(times.get(name) ?? []), Math.round(ms)]);
  await page.close();
}
await browser.close();
for (const [name, list] of times) {
  list.sort((a, b) => a - b);
  console.log(`${name}: median ${list[RUNS >> 1]} ms, worst ${list.at(-1)} ms`);
}
