// Repositories of several projects, and workspaces whose members have checks of their own.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SAMPLES, project, repository, scratch, slow, step, verify, write } from "./support/processes.js";
import { BREAKING, MS, PASSING, SIX, manifest } from "./support/projects.js";

const FAILING = `require("node:test")("fails", () => { throw new Error("always"); });`;
const outline = ({ projects }) => projects.map(({ folder, ecosystem, evidence }) => `${folder} ${ecosystem} ${evidence}`);

test("only the projects that an upgrade touches run, and the weakest decides", slow, async () => {
  const receipt = await verify("regression", project({
    "api/requirements.txt": "six==1.16.0\n",
    "api/test_a.py": "import six\n\ndef test_a():\n    assert six.PY3\n\ndef test_old():\n    assert False\n",
    "apps/my web/package.json": manifest(),
    "apps/my web/a.test.js": BREAKING,
    "apps/other/package.json": manifest("node --test", { dependencies: {} }),
    "apps/other/a.test.js": FAILING,
    "examples/one/package.json": manifest("exit 1"),
    ".github/twinrun.yml": `checks: [{name: unit, folder: api, run: pytest}]\nignore_tests: ["api/test_a.py::test_old"]`,
  }), ["--upgrade", MS, "--upgrade", SIX]);
  assert.deepEqual(outline(receipt), ["api python verified", "apps/my web npm regression"]);
  assert.match(receipt.reason, /^In `apps\/my web`: After the upgrade, 1 test/);
  assert.deepEqual([receipt.tests.broken, receipt.culprits], [["apps/my web/a.test.js::breaks"], ["ms"]]);
  assert.deepEqual(receipt.upgrades.map(({ folder, name }) => `${folder} ${name}`), ["api six", "apps/my web ms"]);
  assert.deepEqual([step(receipt, "after/api: unit/1").exit, receipt.images.length], [0, 2]);
});

test("a head that upgrades two projects is as weak as the one that rewrites its test", slow, async () => {
  const upgraded = manifest("node --test", { dependencies: { ms: "2.1.3" } });
  const folder = repository(
    { "a/package.json": manifest(), "a/a.test.js": PASSING, "b/package.json": manifest(), "b/b.test.js": BREAKING },
    { "a/package.json": upgraded, "b/package.json": upgraded, "b/b.test.js": PASSING },
  );
  const receipt = await verify("tests_changed", folder, ["--base", "base", "--head", "head"]);
  assert.deepEqual([outline(receipt), receipt.changed_test_files], [["a npm verified", "b npm tests_changed"], ["b/b.test.js"]]);
});

test("projects run side by side, and a fault in one does not hide another's regression", slow, async () => {
  const receipt = await verify("regression", project({
    "a/package.json": manifest("node --test", { dependencies: { isarray: "2.0.4" } }),
    "a/a.test.js": FAILING,
    "b/package.json": manifest(),
    "b/a.test.js": BREAKING,
  }), ["--upgrade", "isarray@99.0.0", "--upgrade", MS]);
  assert.deepEqual([outline(receipt), receipt.culprits], [["b npm regression"], ["ms"]]);
  assert.match(receipt.notes.join("\n"), /The run stopped at `a`: the registry has no `isarray@99.0.0`/);
  assert.ok(step(receipt, "both/b: checkout/1").started_at < step(receipt, "after/a: upgrade/1").started_at);
});

test("Go and Cargo projects run in their own folders", slow, async () => {
  const folder = scratch();
  const samples = ["cargo-itoa-clean", "go-uuid-clean"].map((name) => SAMPLES.find((sample) => sample.folder === name));
  for (const sample of samples) cpSync(sample.path, join(folder, "parts", sample.folder), { recursive: true });
  write(folder, { "go.work": "go 1.21\n" });
  const receipt = await verify("verified", folder, samples.flatMap(({ upgrade }) => ["--upgrade", upgrade]));
  assert.match(receipt.reason, /^In each of 2 projects/);
});

const member = (name, dependencies, script = "node --test") => ({ name, version: "1.0.0", dependencies, scripts: { test: script } });
const WORKSPACE = {
  "package.json": { private: true, workspaces: ["p/*"], scripts: { test: "npm test --workspaces" } },
  "p/user/package.json": member("user", { ms: "2.1.2" }),
  "p/user/a.test.js": PASSING,
  "p/apart/package.json": member("apart", { wrappy: "1.0.2" }),
  "p/apart/a.test.js": FAILING,
};

test("in a workspace, a member runs if it depends on what changed, declared or not", async () => {
  const receipt = await verify("regression", project({
    ...WORKSPACE,
    "p/through/package.json": member("through", { user: "1.0.0" }, "true"),
    "p/hoisted/package.json": member("hoisted", {}),
    "p/hoisted/a.test.js": BREAKING,
    "p/aliased/package.json": member("aliased", {}, "true"),
    "p/aliased/a.ts": `import "@app/time";`,
    "p/computed/package.json": member("computed", {}, "true"),
    "p/computed/a.js": `require("m" + "s");`,
    "p/named/package.json": member("named", {}, "true"),
    "p/named/settings.json": { plugins: ["ms"] },
    "p/starts/package.json": member("starts", {}, "true"),
    "p/starts/a.js": `require("node:child_process");`,
  }), MS);
  assert.deepEqual(receipt.comparison.map(({ name }) => name), ["aliased", "computed", "hoisted", "named", "starts", "user", "through"].map((name) => `test in p/${name}`));
  assert.match(receipt.notes.join("\n"), /Checks of `p\/apart` were left out/);
});

test("a member that uses the package and has no test keeps a workspace from `verified`", async () => {
  await verify("verified", project(WORKSPACE), MS);
  const { reason } = await verify("unverified", project({ ...WORKSPACE, "p/bare/package.json": { name: "bare", dependencies: { ms: "2.1.2" } } }), MS);
  assert.match(reason, /`p\/bare` uses an upgraded package and has no passing test/);
});

test("one member moves, to a version that another has already", slow, async () => {
  const files = { ...WORKSPACE, "p/apart/package.json": member("apart", { ms: "2.1.3" }), "p/apart/a.test.js": PASSING };
  await verify("verified", project(files), MS);
  const base = { ...files, "p/apart/package.json": member("apart", { ms: "2.1.2" }) };
  await verify("verified", repository(base, files), ["--base", "base", "--head", "head"]);
});

test("uv: a member's requirement moves", slow, async () => {
  const { upgrades } = await verify("verified", project({
    "pyproject.toml": `[tool.uv.workspace]\nmembers = ["libs/*"]\n`,
    "libs/a/pyproject.toml": `[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ["Six<1.17"]\n[dependency-groups]\ndev = ["pytest"]\n`,
    "libs/a/test_a.py": "import six\n\ndef test_a():\n    assert six.PY3\n",
  }), SIX);
  assert.deepEqual(upgrades, [{ name: "six", from: "1.16.0", to: "1.17.0" }]);
});
