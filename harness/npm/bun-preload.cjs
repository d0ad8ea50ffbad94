// Loaded by `bun test`. When the tests are over, it lists the modules that ran, as `watch.cjs` does for Node.js.
"use strict";
const { appendFileSync, readFileSync } = require("node:fs");
const { note } = require("./report.cjs");

const MOCK = /\b(?:module|mock|doMock)\(\s*["'`]((?:@[\w.-]+\/)?\w[\w.-]*)/g;
const log = process.env.TWINRUN_LOADED;
/** @type {string[]} */
const edited = JSON.parse(process.env.TWINRUN_EDITED ?? "[]");
const listed = new Set();

/** @type {(path: string) => string} */
function textOf(path) {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

function listModules() {
  const paths = Object.keys(require.cache).filter((path) => path.startsWith("/work/"));
  const own = paths.filter((path) => !path.includes("/node_modules/"));
  const fresh = own.filter((path) => !listed.has(path));
  // A mock stands in the cache under its package's path, though none of that package ran.
  const mocked = own.flatMap((path) => [...textOf(path).matchAll(MOCK)].map(([, name]) => `/node_modules/${name}`));
  const folders = paths.flatMap((path) => /^.*\/node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  const ran = new Set([...fresh, ...folders.filter((folder) => !mocked.some((end) => folder.endsWith(end)))]);
  for (const path of fresh) listed.add(path);
  if (log) appendFileSync(log, [...ran].map((path) => `run\t${path}\n`).join(""));
  // Bun's own ways to read a file cannot be watched, so one that a loaded file names counts as read.
  const texts = edited.length > 0 ? own.map(textOf) : [];
  const isNamed = (/** @type {string} */ path) => texts.some((text) => text.includes(path.split("/").pop() ?? path));
  note(...edited.flatMap((path) => (listed.has(`/work/${path}`) ? [["ran", path]] : isNamed(path) ? [["read", path]] : [])));
}

// @ts-expect-error Only Bun has this module.
require("bun:test").afterAll(() => {
  try {
    listModules();
  } catch {
    // The packages then count as not seen, and the checks are tried without them.
  }
});
