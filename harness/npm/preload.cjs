// Loaded into every Node.js process of a check. When the process is Jest, Vitest, Mocha or tap, it changes
// the arguments so that the runner writes a report and does not stop at the first failure.
"use strict";
const { existsSync, realpathSync, writeFileSync } = require("node:fs");
const only = require("./only.cjs");
const { forgiveJestOrVitest } = require("./ignored.cjs");
const { newReportPath } = require("./report.cjs");

/** Left empty, it tells of a runner that never finished. @param {string} extension */
function emptyReport(extension) {
  const path = newReportPath(extension);
  writeFileSync(path, "");
  return path;
}

function emptyJestReport() {
  const path = emptyReport("jest.json");
  forgiveJestOrVitest(path);
  return path;
}

/** @type {{ script: RegExp, switches: string[], options: string[], builtInReporters?: RegExp, added: () => string[], narrowed: string[], takesFiles?: true }[]} */
const RUNNERS = [
  {
    script: /\/node_modules\/jest(-cli)?\/bin\/jest\.js$/,
    switches: ["--json", "--bail", "-b"],
    options: ["--outputFile"],
    added: () => ["--json", `--outputFile=${emptyJestReport()}`, "--bail=0"],
    narrowed: [`--testNamePattern=${only.pattern}`, ...only.files.map(only.escaped)],
  },
  {
    script: /\/node_modules\/vitest\/vitest\.mjs$/,
    switches: ["--bail"],
    options: ["--reporter", "--outputFile"],
    builtInReporters: /^(default|basic|verbose|dot|tree|json|junit|tap|tap-flat|html|blob|github-actions|hanging-process)$/,
    added: () => ["--reporter=default", "--reporter=json", `--outputFile.json=${emptyJestReport()}`, "--bail=0"],
    narrowed: [`--testNamePattern=${only.pattern}`, ...only.files],
  },
  {
    script: /\/node_modules\/mocha\/bin\/_?mocha(\.[cm]?js)?$/,
    switches: ["--bail", "-b"],
    options: ["--reporter", "-R"],
    added: () => ["--no-bail", "--reporter", require.resolve("./mocha-reporter.cjs")],
    narrowed: [`--grep=/${only.pattern}/`],
  },
  {
    script: /\/node_modules\/tap\/(bin\/run\.js|dist\/(esm|mjs)\/run\.mjs)$/,
    switches: ["--bail", "-b"],
    options: ["--output-file", "-o"],
    added: () => ["--no-bail", `--output-file=${emptyReport("tap")}`],
    narrowed: only.files,
    takesFiles: true,
  },
];

const RUNS_NO_TESTS = ["--version", "--help", "--listTests", "--showConfig", "--clearCache", "list", "bench", "report"];

/**
 * @param {string[]} words
 * @param {(typeof RUNNERS)[number]} runner
 */
function withoutOwnFlags(words, { switches, options, builtInReporters }) {
  const kept = [];
  for (let index = 0; index < words.length; index++) {
    const word = words[index] ?? "";
    const flag = word.split(/[=.]/, 1)[0] ?? "";
    const takesNext = options.includes(flag) || (switches.includes(flag) && /^\d+$/.test(words[index + 1] ?? ""));
    const value = word.includes("=") ? word.slice(word.indexOf("=") + 1) : (words[index + 1] ?? "");
    // A reporter of the project's own may fail the run.
    const stays = flag === "--reporter" && builtInReporters !== undefined && !builtInReporters.test(value);
    if (stays || (!options.includes(flag) && !switches.includes(flag))) kept.push(word);
    else if (takesNext && !word.includes("=")) index++;
  }
  return kept;
}

function mainScript() {
  try {
    return realpathSync(process.argv[1] ?? "");
  } catch {
    return "";
  }
}

// For npm's own process alone, which would else compile itself anew in each step.
if (mainScript().endsWith("/npm/bin/npm-cli.js")) require("node:module").enableCompileCache?.("/var/twinrun/compiled");
// The watch goes around the recorder, and so sees who reads a file.
if (process.env.TWINRUN_CALLS && !require("./calls/origins.cjs").isLoadersThread) require("./calls/loading.cjs");
if (process.env.TWINRUN_LOADED) require("./watch.cjs");
const isNarrowed = only.files.length > 0 && !process.env.TWINRUN_IN_RUNNER;
if (isNarrowed && process.env.NODE_TEST_CONTEXT && !only.files.includes(mainScript())) process.exit(0);

// A runner that a test starts is that test's business, and its results are not the suite's.
if (process.env.NODE_TEST_CONTEXT) process.env.TWINRUN_IN_RUNNER = "1";
if (process.env.TWINRUN_REPORTS && !process.env.TWINRUN_IN_RUNNER) {
  const script = mainScript();
  const runner = RUNNERS.find((candidate) => candidate.script.test(script));
  const words = process.argv.slice(2);
  if (runner && !words.some((word) => RUNS_NO_TESTS.includes(word))) {
    process.env.TWINRUN_IN_RUNNER = "1";
    process.env.TWINRUN_RUNNER_WORDS = JSON.stringify([script, ...words]);
    const end = words.includes("--") ? words.indexOf("--") : words.length;
    const own = withoutOwnFlags(words.slice(0, end), runner);
    // One after a flag may be its value.
    const isOtherFile = (/** @type {string} */ word, /** @type {number} */ index) => existsSync(word) && !/^-[^=]*$/.test(own[index - 1] ?? "");
    const kept = isNarrowed && runner.takesFiles ? own.filter((word, index) => !isOtherFile(word, index)) : own;
    process.argv.splice(2, end, ...kept, ...runner.added(), ...(isNarrowed ? runner.narrowed : []));
  }
}
