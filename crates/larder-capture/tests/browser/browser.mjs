// Headless Chromium: the one that $CHROMIUM names, or the one on the PATH.

import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

// docs/page.md installs the tools there. NODE_PATH can name another place.
const require = createRequire(new URL("../../../../target/web/", import.meta.url));

export function launch() {
  const find = () => execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return require("playwright-core").chromium.launch({
    executablePath: process.env.CHROMIUM ?? find(),
    args: ["--disable-gpu", "--disable-quic"],
  });
}
