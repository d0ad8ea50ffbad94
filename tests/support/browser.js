import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { CACHE } from "../../scripts/lib/paths.js";

export function startBrowser() {
  const executablePath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
  return chromium.launch({ executablePath, args: ["--disable-quic", "--disable-background-networking", "--disable-component-update"] });
}

export const screenshot = (page, name) => page.screenshot({ path: join(CACHE, "screenshots", `${name}.png`), fullPage: true });
