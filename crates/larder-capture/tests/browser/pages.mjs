// Opens the pages that tests/capture/page.rs has written to $PAGES.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch, openPage, texts } from "./browser.mjs";

export const expected = JSON.parse(readFileSync(`${process.env.PAGES}/expected.json`, "utf8"));
const browser = await launch();
after(() => browser.close());

export const markup = (page) => page.$eval("main", (it) => it.innerHTML);
export const callers = (page) => texts(page, "#sites .opens code");

/**
 * A test on one page, which must also log nothing, request nothing and show no broken figure.
 * Its name may end in a view, as in `game#search=cull`.
 */
export function onPage(name, title, use) {
  test(title, async () => {
    const [file, view] = name.split("#");
    const url = pathToFileURL(`${process.env.PAGES}/${file}.html`).href;
    const { page, trouble } = await openPage(browser, view ? `${url}#${view}` : url);
    assert.deepEqual(trouble, []);
    await use(page, trouble);
    assert.deepEqual(trouble, []);
    assert.doesNotMatch(await markup(page), /NaN|undefined|Infinity|∞|\[object/);
    await page.close();
  });
}
