// bun-test.cjs BUN WORD…: runs `bun test` so that it does not stop at the first failure, and reports each test.
"use strict";
const { execFileSync, spawn } = require("node:child_process");
const { existsSync, promises, readFileSync } = require("node:fs");
const { constants } = require("node:os");
const { resolve } = require("node:path");
const { readLog, resultsIn } = require("./bun-results.cjs");
const { isIgnored } = require("./ignored.cjs");
const only = require("./only.cjs");
const { openReport } = require("./report.cjs");

const [bun = "", ...words] = process.argv.slice(2);
const junit = `/var/twinrun/step/bun-${process.pid}.xml`;
const LONGEST_LOG = 32 << 20;
const FIRST_WITH_JUNIT = "1.1.37";

const version = execFileSync(bun, ["--version"], { encoding: "utf8" }).trim();
const canReport = version.localeCompare(FIRST_WITH_JUNIT, "en", { numeric: true }) >= 0 && !words.includes("--help");
const valueOf = (/** @type {string} */ option) => words.flatMap((word, index) => (word === option ? words[index + 1] : word.split(`${option}=`)[1]) ?? [])[0];
const folder = resolve(valueOf("--cwd") ?? ".");

const recording = process.env.TWINRUN_CALLS && canReport ? [`--preload=${require.resolve("./calls/bun.cjs")}`] : [];

function instrumented() {
  const isOwn = (/** @type {string} */ word) => /^--(bail|dots|reporter(-outfile|-junit-suites)?)(=|$)/.test(word);
  const isItsValue = (/** @type {string} */ word, before = "") => /^--reporter[\w-]*$/.test(before) || (before === "--bail" && /^\d+$/.test(word));
  const kept = words.filter((word, index) => !isOwn(word) && !isItsValue(word, words[index - 1]));
  // Bun adds the files that it is given to the command's own, so the names alone narrow a run.
  const narrowed = only.files.length > 0 ? [`--test-name-pattern=${only.pattern}`] : [];
  const added = ["--reporter=junit", `--reporter-outfile=${junit}`, `--preload=${require.resolve("./bun-preload.cjs")}`, ...recording, ...narrowed];
  const end = kept.includes("--") ? kept.indexOf("--") : kept.length;
  return [...kept.slice(0, end), ...added, ...kept.slice(end)];
}

const write = canReport ? openReport() : () => {};

/** @type {(log: string, status: number) => number} */
function report(log, status) {
  if (!canReport || !existsSync(junit)) return status;
  const xml = readFileSync(junit, "utf8");
  // A later step may read the report that the command asked for.
  const asked = valueOf("--reporter-outfile");
  if (asked) promises.writeFile(resolve(folder, asked), xml).catch(() => {});
  const printed = readLog(log);
  const tests = resultsIn(xml, printed).map((test) => ({ ...test, file: resolve(folder, test.file) }));
  for (const test of tests) write({ kind: "test", ...test });
  if (xml.includes("</testsuites>")) write({ kind: "end" });
  const failed = tests.filter((test) => test.status === "failed");
  // Bun does not say when a coverage threshold is what fails it.
  const settings = resolve(folder, "bunfig.toml");
  const hasThreshold = /\| % Lines/.test(log) && existsSync(settings) && readFileSync(settings, "utf8").includes("coverageThreshold");
  return status === 1 && failed.length > 0 && failed.every(isIgnored) && !hasThreshold ? 0 : status;
}

write({ kind: "start" });
const { TWINRUN_BUN_NODE_OPTIONS, ...inherited } = process.env;
// The options are for the programs that tests start. A tail call would hide who calls a function.
const forRecording = recording.length > 0 && { BUN_OPTIONS: `${inherited.BUN_OPTIONS ?? ""} ${recording}`, BUN_JSC_useTailCalls: "0" };
const env = { ...inherited, ...forRecording, NODE_OPTIONS: TWINRUN_BUN_NODE_OPTIONS, TWINRUN_IN_RUNNER: "1" };
const child = spawn(bun, canReport ? instrumented() : words, { argv0: "bun", env, stdio: ["inherit", "inherit", "pipe"] });
let log = "";
child.stderr.setEncoding("utf8").on("data", (text) => {
  process.stderr.write(text);
  if (log.length < LONGEST_LOG) log += text;
});
// What a test left running may hold the pipe open.
child.on("exit", () => setTimeout(() => child.stderr.destroy(), 1000).unref());
child.on("close", (code, signal) => {
  process.exitCode = report(log, code ?? 128 + constants.signals[signal ?? "SIGKILL"]);
});
