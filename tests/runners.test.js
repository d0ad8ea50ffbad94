// Each test runner reports test by test, whatever flags the project starts it with.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { VENV } from "../scripts/lib/paths.js";
import { NO_EXTRAS, project, repository, slow, step, verify } from "./support/processes.js";
import { IS_NEW, MS, SIX, manifest } from "./support/projects.js";

/** The first test breaks, so fail-fast would lose the rest; and a second file no longer loads. */
function assertWholePicture({ tests, details }, first, unloadable) {
  assert.deepEqual(tests.before, { passed: 3, failed: 0, skipped: 1 });
  assert.deepEqual(tests.after, { passed: 1, failed: 2, skipped: 1 });
  assert.deepEqual([tests.broken, tests.vanished], [[first, unloadable], []]);
  assert.match(details[0].message, /changed behaviour/);
  assert.match(details[1].message, /cannot load/);
}

const ignoring = (ids) => ({ ".github/twinrun.yml": `ignore_tests: ${JSON.stringify(ids)}` });

describe("JavaScript", () => {
  const suite = (imports) => ({
    "test/a.test.js": `${imports} ${IS_NEW}
      describe("suite", () => {
        it("breaks", () => { if (isNew) throw new Error("changed behaviour"); });
        it("stays", () => {});
        it.skip("waits", () => {});
      });`,
    "test/b.test.js": `${imports} ${IS_NEW} if (isNew) throw new Error("cannot load"); it("loads", () => {});`,
  });
  const withRunner = (script, devDependencies, files) => project({ "package.json": manifest(script, { devDependencies }), ...files });

  for (const [name, script, devDependencies, imports] of [
    ["node:test", "NODE_OPTIONS=--no-warnings node --test --test-reporter tap", {}, `const { describe, it } = require("node:test");`],
    ["jest", "NODE_OPTIONS=--no-warnings jest --bail --runInBand", { jest: "29.7.0" }, ""],
    ["vitest", "vitest --globals --bail 1 --reporter dot", { vitest: "3.2.4" }, ""],
  ]) {
    test(name, async () => {
      const receipt = await verify("regression", withRunner(script, devDependencies, suite(imports)), MS);
      assertWholePicture(receipt, "test/a.test.js::suite > breaks", "test/b.test.js::loads");
    });
  }

  test("mocha", async () => {
    const files = { ...suite(""), ".mocharc.json": { bail: true, reporter: "dot" } };
    // Mocha runs nothing when a file does not load, so here a hook fails instead.
    files["test/b.test.js"] = `${IS_NEW} describe("b", () => { before(() => { if (isNew) throw new Error("cannot load"); }); it("loads", () => { process.stdout.write = () => { throw new Error("printed"); }; }); });`;
    const receipt = await verify("regression", withRunner("mocha -b -R min", { mocha: "10.8.2" }, files), MS);
    assertWholePicture(receipt, "test/a.test.js::suite > breaks", "test/b.test.js::b > loads");
  });

  // One test fails on both sides, and the config keeps it from failing the runner.
  const withKnownFailure = { ...suite(""), "test/c.test.js": `it("old", () => { throw new Error(); });`, ...ignoring(["test/c.test.js::old"]) };
  for (const [script, name, from, to] of [
    ["jest", "jest", "29.7.0", "30.2.0"],
    ["vitest run --globals", "vitest", "1.6.1", "3.2.4"],
    ["mocha", "mocha", "9.2.2", "11.7.5"],
  ]) {
    test(`a harmless major upgrade of ${name} itself is verified`, slow, async () => {
      const receipt = await verify("verified", withRunner(script, { [name]: from }, withKnownFailure), `${name}@${to}`);
      assert.deepEqual([receipt.upgrades, receipt.tests.passing_on_both], [[{ name, from, to }], 3]);
    });
  }

  test("tap", slow, async () => {
    const files = {
      "test/a.test.js": `const t = require("tap"); ${IS_NEW}
        t.test("breaks", async (t) => t.notOk(isNew, "changed behaviour"));
        t.test("stays", async (t) => t.pass());`,
      "test/b.test.js": `const t = require("tap"); ${IS_NEW} if (isNew) throw new Error("cannot load"); t.pass("loads");`,
    };
    const { tests, details } = await verify("regression", withRunner("tap --bail --disable-coverage", { tap: "21.1.0" }, files), MS, NO_EXTRAS);
    assert.deepEqual([tests.before.passed, tests.after.passed, tests.broken[0]], [3, 1, "test/a.test.js::breaks"]);
    assert.match(details[0].message, /changed behaviour/);
  });

  test("a runner that gives only totals is compared by counts, and the receipt says so", async () => {
    const tape = `${IS_NEW} require("tape")("a", (t) => { t.pass(); if (!isNew) t.pass(); t.end(); });`;
    const receipt = await verify("regression", withRunner("node a.js", { tape: "4.0.0" }, { "a.js": tape }), MS);
    assert.deepEqual([receipt.tests.before.passed, receipt.tests.after.passed], [2, 1]);
    assert.match(receipt.notes.join(), /counts were compared/);
  });

  test("workspaces are upgraded and tested where they are", slow, async () => {
    const files = {
      "package.json": { workspaces: ["packages/*"] },
      "packages/a/package.json": manifest(),
      "packages/a/a.test.js": `${IS_NEW} require("node:test")("breaks", () => require("node:assert")(!isNew));`,
    };
    assert.deepEqual((await verify("regression", project(files), MS)).tests.broken, ["packages/a/a.test.js::breaks"]);
  });
});

describe("Python", () => {
  const isNew = `import six\nis_new = six.PY3 and six.__version__ == "1.17.0"\n`;
  const unloadable = `${isNew}assert not is_new, "cannot load"\n`;
  const passing = "import six\n\ndef test_a():\n    assert six.PY3\n";

  test("pytest", async () => {
    const files = {
      "pyproject.toml": `[project]\nname = "fixture"\nversion = "1"\ndependencies = ["Six<1.17"]\n[project.optional-dependencies]\ntest = ["pytest"]\n[tool.pytest.ini_options]\naddopts = "-x"`,
      "tests/test_a.py": `${isNew}import pytest
class TestSuite:
    def test_breaks(self): assert not is_new, "changed behaviour"
    @pytest.mark.parametrize("where", [repr(object())])
    def test_stays(self, where): pass
    @pytest.mark.xfail
    def test_waits(self): assert False`,
      "tests/test_b.py": `${unloadable}def test_loads(): pass`,
    };
    assertWholePicture(await verify("regression", project(files), SIX), "tests/test_a.py::TestSuite::test_breaks", "tests/test_b.py::test_loads");
  });

  test("unittest", async () => {
    const files = {
      // As PowerShell's `pip freeze >` saves it.
      "requirements.txt": Buffer.from("\ufeffSIX==1.16.0\r\n", "utf16le"),
      ".github/twinrun.yml": "checks:\n  - name: test\n    run: PYTHONPATH=. python -m unittest --failfast\n",
      "tests/__init__.py": "",
      "tests/test_a.py": `${isNew}import unittest
class Suite(unittest.TestCase):
    def test_breaks(self):
        with self.subTest(): self.assertFalse(is_new, "changed behaviour")
    def test_stays(self): pass
    @unittest.skip("later")
    def test_waits(self): pass`,
      "tests/test_b.py": `${unloadable}import unittest\nclass B(unittest.TestCase):\n    def test_loads(self): pass`,
    };
    assertWholePicture(await verify("regression", project(files), SIX), "tests/test_a.py::Suite::test_breaks", "tests/test_b.py::B::test_loads");
  });

  test("a harmless major upgrade of pytest itself is verified", slow, async () => {
    const files = { "requirements.txt": "six==1.16.0\n", "requirements-dev.txt": "-r requirements.txt\npytest==7.4.4\n", "test_a.py": passing };
    Object.assign(files, { "test_b.py": "import missing", "test_c.py": "def test_old(): assert False" }, ignoring(["test_b.py", "test_c.py::test_old"]));
    assert.deepEqual((await verify("verified", project(files), "pytest@8.4.2")).upgrades, [{ name: "pytest", from: "7.4.4", to: "8.4.2" }]);
  });

  test("mypy runs where the project has it, and a new error is a regression", slow, async () => {
    const files = {
      "requirements.txt": "httpx==0.27.2\nmypy\n",
      "mypy.ini": "[mypy]\nfollow_imports = silent\n",
      "client.py": "import httpx\n\nclient = httpx.Client(proxies=None)\n",
    };
    const { details } = await verify("regression", project(files), "httpx@0.28.1");
    assert.deepEqual(details.map(({ kind, id }) => [kind, id]), [["new_errors", "client.py"]]);
  });

  const locked = (range) => ({
    "pyproject.toml": `[project]\nname = "fixture"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ["six${range}"]\n[dependency-groups]\ndev = ["pytest"]`,
    ".github/twinrun.yml": "checks:\n  - name: test\n    run: uv run pytest\n",
    "test_a.py": passing,
  });

  function lockfile(files) {
    const folder = project(files);
    execFileSync(join(VENV, "bin/uv"), ["lock", "--quiet", "--python", join(VENV, "bin/python")], { cwd: folder });
    return readFileSync(join(folder, "uv.lock"));
  }

  test("uv.lock is followed, and a stale one is not verified", async () => {
    const files = { ...locked(">=1.16"), "uv.lock": lockfile(locked("==1.16.0")) };
    const receipt = await verify("verified", project(files), SIX);
    assert.deepEqual(receipt.upgrades, [{ name: "six", from: "1.16.0", to: "1.17.0" }]);
    assert.match(step(receipt, "before/install/1").command, /^uv sync --frozen/);
    const { reason } = await verify("unverified", repository(files, locked(">=1.17")), ["--base", "base", "--head", "head"]);
    assert.match(reason, /`six` was 1.16.0/);
  });

  test("a copy in the repository that shadows the package is not verified", async () => {
    const files = { "requirements.txt": "six==1.16.0\n", "six.py": "PY3 = True\n", "test_a.py": passing };
    assert.match((await verify("unverified", project(files), SIX)).reason, /a copy at \/work\/six.py/);
  });

  test("a version from git, tox's test dependencies and generated pins", slow, async () => {
    const files = {
      "pyproject.toml": `[project]\nname = "fixture"\ndynamic = ["version"]\n[build-system]\nrequires = ["setuptools", "setuptools-scm"]\n[tool.setuptools_scm]`,
      "requirements.txt": "httpcore==0.17.3\n    # via httpx\nhttpx==0.24.1\n",
      "tox.ini": "[testenv]\ndeps =\n    pytest-mock\n    old: nose\n",
      "src/fixture.py": "import httpx\n\nHOME = httpx.URL('/')",
      "tests/test_a.py": "import fixture\n\ndef test_a(mocker): pass\n",
    };
    await verify("verified", project(files), "httpx@0.28.1");
  });

  test("pins compiled from a .in file move with the upgrade that needs them to", slow, async () => {
    const files = {
      "requirements.in": "httpx\n",
      "requirements.txt": "httpx==0.24.1\n    # via -r requirements.in\nhttpcore==0.17.3\nidna==3.4\n",
      "test_a.py": `import httpx, idna\n\ndef test_a():\n    assert httpx.URL("/") and idna.__version__ == "3.4"\n`,
    };
    assert.deepEqual((await verify("verified", project(files), "httpx@0.28.1")).upgrades, [{ name: "httpx", from: "0.24.1", to: "0.28.1" }]);
  });
});
