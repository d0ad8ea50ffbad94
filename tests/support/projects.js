// Small projects whose tests can tell the two sides apart by the version of a real, tiny package.

export const MS = "ms@2.1.3";
export const SIX = "six@1.17.0";
export const IS_NEW = `const isNew = require("ms/package.json").version === "2.1.3";`;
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
