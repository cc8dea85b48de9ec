// Prints how far a watched game's page is behind it, over 40 s: node lag.mjs LARDER GAME [ARGS]...

import { spawn } from "node:child_process";
import { once } from "node:events";
import { launch, openPage } from "./browser.mjs";

const [larder, ...game] = process.argv.slice(2);
const browser = await launch();
const run = spawn(larder, ["run", "--watch", "--no-open", "--", ...game], {
  stdio: ["ignore", "ignore", "pipe"],
});
const [said] = await once(run.stderr, "data");
// The game starts just after this, so the lags are a little too long.
const start = Date.now();
const { page } = await openPage(browser, String(said).match(/http:\S+/)[0]);
const lags = await page.evaluate(async (start) => {
  const lags = [];
  while (Date.now() < start + 40_000 && document.body.dataset.state !== "ended") {
    const [, seconds] =
      document.querySelector(".heading .facts")?.textContent.match(/^(\S+) s/) ?? [];
    await new Promise((done) => setTimeout(done, 20));
    if (seconds) lags.push(Math.round(Date.now() - start - 1000 * seconds));
  }
  return lags.sort((a, b) => a - b);
}, start);
run.kill();
await browser.close();
console.log(
  `behind (target: under 2000): median ${lags[lags.length >> 1]} ms, worst ${lags.at(-1)} ms`,
);
