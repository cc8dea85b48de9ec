// Prints how long a page takes to open, and to answer: node open-time.mjs PAGE.html

import { pathToFileURL } from "node:url";
import { launch } from "./browser.mjs";

const RUNS = 5;
const browser = await launch();
const times = { "open (target: under 2000)": [], "move the range": [], search: [] };
for (let run = 0; run < RUNS; run += 1) {
  const page = await browser.newPage();
  await page.goto(pathToFileURL(process.argv[2]).href);
  const taken = await page.evaluate(async () => {
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const until = async (start, act) => {
      act();
      await painted();
      return performance.now() - start;
    };
    const [handle, search] = [".handle", "[type=search]"].map((it) => document.querySelector(it));
    return [
      await until(0, () => (search.value = "update_1")),
      await until(performance.now(), () =>
        handle.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" })),
      ),
      await until(performance.now(), () => search.dispatchEvent(new Event("input"))),
    ];
  });
  Object.values(times).forEach((list, index) => list.push(Math.round(taken[index])));
  await page.close();
}
await browser.close();
for (const [name, list] of Object.entries(times)) {
  list.sort((a, b) => a - b);
  console.log(`${name}: median ${list[RUNS >> 1]} ms, worst ${list.at(-1)} ms`);
}
