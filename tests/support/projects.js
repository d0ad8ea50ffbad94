// Small projects whose tests can tell the two sides apart by the version of a real, tiny package.
import assert from "node:assert/strict";

export const MS = "ms@2.1.3";
export const SIX = "six@1.17.0";
/** It calls the package too, as one that never runs is not exercised. */
export const IS_NEW = `require("ms")("1s"); const isNew = require("ms/package.json").version === "2.1.3";`;
const PRELUDE = `const assert = require("node:assert/strict"); const { test, describe } = require("node:test"); ${IS_NEW}`;

export const manifest = (test = "node --test", more = {}) => ({
  name: "fixture",
  dependencies: { ms: "2.1.2" },
  ...more,
  scripts: { test, ...more.scripts },
});

export const UPGRADE = { "package.json": manifest("node --test", { dependencies: { ms: "2.1.3" } }) };

export const nodeTest = (body) => `${PRELUDE}\n${body}\n`;
export const PASSING = nodeTest(`test("passes", () => assert.equal(require("ms")("1s"), 1000));`);
export const BREAKING = nodeTest(`test("breaks", () => assert.ok(!isNew, "not with the new version"));`);

export const npmFiles = (body, more = {}) => ({ "package.json": manifest(), "a.test.js": nodeTest(body), ...more });

/** A check that goes on until it is killed, and can be found among the processes by `marker`. */
export const hangingFiles = (marker) => ({
  "package.json": manifest(`echo started && node -e "setInterval(() => {}, 1000)" ${marker}`),
});

const TEXT = "naïve ✓ 日本";
/** Prints its text a byte at a time, over a few seconds, and breaks. */
export const SLOW = npmFiles(`test("breaks", () => assert.ok(!isNew));`, {
  "package.json": manifest("node slow.js && node --test"),
  "slow.js": `[...Buffer.from("${TEXT}\\n")].forEach((byte, index) => setTimeout(() => process.stdout.write(Buffer.of(byte)), index * 150));`,
});

/** That a run of `SLOW` has its evidence, and whole logs. */
export function assertUndisturbed(receipt) {
  assert.deepEqual([receipt.evidence, receipt.tests.broken], ["regression", ["a.test.js::breaks"]], receipt.error?.message);
  const checks = receipt.steps.filter(({ name, state }) => name.startsWith("test") && state === "finished");
  assert.ok(checks.length >= 4);
  for (const { log } of checks) assert.equal(log.split(`\n${TEXT}\n`).length, 2, log);
}

/** A check that writes the report of a suite without running one. After the upgrade, its first `breaking` tests fail. */
export const reportingFiles = ({ tests, breaking = 0, nameBytes = 40 }) => ({
  "package.json": manifest("node report.js"),
  "report.js": `${IS_NEW}
    const test = (_, number) => {
      const outcome = isNew && number < ${breaking} ? { status: "failed", message: "expected 1, got " + number + "\\n    at somewhere".repeat(10) } : { status: "passed" };
      return { kind: "test", file: "test/" + Math.floor(number / 50) + ".js", name: ("case " + number).padEnd(${nameBytes}, "."), ...outcome };
    };
    const lines = [{ kind: "start" }, ...Array.from({ length: ${tests} }, test), { kind: "end" }];
    require("node:fs").writeFileSync(process.env.TWINRUN_REPORTS + "/suite.jsonl", lines.map((line) => JSON.stringify(line) + "\\n").join(""));
    process.exitCode = Number(isNew && ${breaking} > 0);`,
});
