import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { CACHE } from "../../scripts/lib/paths.js";

export function startBrowser() {
  const executablePath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
  return chromium.launch({ executablePath, args: ["--disable-quic", "--disable-background-networking", "--disable-component-update"] });
}

export const screenshot = (page, name) => page.screenshot({ path: join(CACHE, "screenshots", `${name}.png`), fullPage: true });

/** Runs in the page: whether it scrolls sideways, its background's luminance, and its text's worst contrast. */
export function measure() {
  const luminance = (colour) => {
    const [red, green, blue] = colour.match(/[\d.]+/g).map((part) => (part / 255 <= 0.04045 ? part / 255 / 12.92 : ((part / 255 + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : luminance(colour);
  };
  const contrasts = [...document.querySelectorAll("main *")].map((element) => {
    const pair = [luminance(getComputedStyle(element).color), behind(element)];
    return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
  });
  return { overflows: document.documentElement.scrollWidth > innerWidth, page: behind(document.body), contrast: Math.min(...contrasts) };
}

/** Runs in the page: the words that are split over two lines. One that is longer than a phone's line may be. */
export function brokenWords() {
  const [texts, range, broken] = [document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), new Range(), []];
  while (texts.nextNode()) {
    const text = texts.currentNode;
    for (const run of text.data.matchAll(/\S+/g)) {
      for (const { 0: word, index } of run[0].length > 20 ? [] : run[0].matchAll(/\w+/g)) {
        range.setStart(text, run.index + index);
        range.setEnd(text, run.index + index + word.length);
        if (new Set([...range.getClientRects()].filter(({ width }) => width > 0).map(({ top }) => top)).size > 1) broken.push(word);
      }
    }
  }
  return broken;
}
