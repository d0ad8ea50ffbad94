// Whether any code of an upgraded package ran for the repository, beyond what loads it. `uses.cjs` reads what this lists.
// V8's coverage is on only while a package is loaded, a test runs, and no process has seen the package run.
"use strict";
const { appendFileSync, readFileSync } = require("node:fs");
const { nameIn } = require("./origins.cjs");

const { TWINRUN_LOADED: list = "", TWINRUN_PACKAGES, NODE_V8_COVERAGE, TWINRUN_RUNNER_WORDS = "" } = process.env;
/** V8 has one set of counts for all who ask. */
const canWatch = !NODE_V8_COVERAGE && !TWINRUN_RUNNER_WORDS.includes("--coverage") && !process.versions.bun;
/** @type {Set<string>} */
const upgraded = new Set(JSON.parse(TWINRUN_PACKAGES ?? "[]"));
const [watched, listed] = [new Set(), new Set()];
let isInTest = false;
/** How many of the repository's own imports are under way. */
let imports = 0;
/** @type {import("node:inspector").Session | undefined} */
let session;

/** @type {(kind: "ran" | "set-up" | "rewritten", subject: string) => void} */
function note(kind, subject) {
  const line = `${kind}\t${subject}\n`;
  if (!listed.has(line)) appendFileSync(list, line);
  listed.add(line);
}

/** Where nothing is watched, as outside a test, what the package depends on may have run too. @param {string} name */
function saw(name) {
  if (!canWatch || !isInTest || imports > 0) note("set-up", name);
  if (upgraded.delete(name)) note("ran", name);
  watched.delete(name);
}

/** Its function is a value, which other code may call where nothing is watched. @type {(name: string, isHandedOn: boolean) => void} */
function sawNamed(name, isHandedOn) {
  if (!canWatch || (isHandedOn && !isInTest)) saw(name);
}

/** @param {string} path */
function sawLoad(path) {
  const name = nameIn(path);
  if (!upgraded.has(name) || watched.has(name)) return;
  // A package that another loads in the midst of a test is about to be used.
  if (isInTest && imports === 0) saw(name);
  else if (canWatch) watched.add(name);
}

function look() {
  session?.post("Profiler.takePreciseCoverage", (_error, coverage) => {
    for (const { url, functions } of coverage?.result ?? []) {
      if (watched.has(nameIn(url)) && functions.some(({ ranges }) => ranges[0]?.count)) saw(nameIn(url));
    }
  });
  if (watched.size > 0) return;
  session?.disconnect();
  session = undefined;
}

/** What has run since the last look does not count. */
function watchFromHere() {
  session?.post("Profiler.takePreciseCoverage");
  if (session || watched.size === 0) return;
  const others = readFileSync(list, "utf8");
  for (const name of watched) if (others.includes(`ran\t${name}\n`)) saw(name);
  if (watched.size === 0) return;
  session = new (require("node:inspector").Session)();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: false });
  session.post("Profiler.takePreciseCoverage");
  process.once("exit", look);
}

/** @param {boolean} isTest */
function beginTest(isTest) {
  look();
  [isInTest, imports] = [isTest, 0];
  if (isTest && !session) watchFromHere();
}

function beginImport() {
  if (imports++ === 0) look();
}

function endImport() {
  imports = Math.max(imports - 1, 0);
  if (imports === 0 && isInTest) watchFromHere();
}

module.exports = { beginImport, endImport, beginTest, look, note, saw, sawLoad, sawNamed };
