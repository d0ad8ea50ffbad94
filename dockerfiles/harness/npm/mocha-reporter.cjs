// A Mocha reporter that writes Twinrun's report, and a line for each test to the log.
"use strict";
const { describe, openTestReport } = require("./report.cjs");

/** @typedef {{ type: string, file?: string, parent?: Runnable, titlePath(): string[] }} Runnable */

/** @type {(runnable: Runnable | undefined) => string} */
const fileOf = (runnable) => (runnable ? (runnable.file ?? fileOf(runnable.parent)) : "");

// Taken now: a test may replace standard output to see what its code prints.
const print = process.stdout.write.bind(process.stdout);

module.exports = class Reporter {
  /** @param {import("node:events").EventEmitter} runner */
  constructor(runner) {
    const write = openTestReport();
    /** @type {(status: import("./report.cjs").Test["status"]) => (test: Runnable, error?: unknown) => void} */
    const record = (status) => (test, error) => {
      const title = test.titlePath().join(" > ") || "(unnamed)";
      const message = status === "failed" ? describe(error) : "";
      // After a failed hook Mocha drops the tests that were to follow, so it counts as the file's failure.
      write({ kind: "test", file: fileOf(test), name: test.type === "hook" ? "" : title, status, message });
      print(`${status.padEnd(7)} ${title}\n${message && `${message}\n`}`);
    };
    write({ kind: "start" });
    runner.on("pass", record("passed"));
    runner.on("fail", record("failed"));
    runner.on("pending", record("skipped"));
    runner.once("end", () => write({ kind: "end" }));
  }
};
