// Bun, PDM and Pipenv, and a change that only widens a range.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { GROUPS, flagsFor, levels } from "./support/groups.js";
import { NO_EXTRAS, project, repository, run, slow, twinrun, verify } from "./support/processes.js";
import { MS, SIX, manifest } from "./support/projects.js";

const workflow = (...commands) => ({ ".github/workflows/ci.yml": `on: push\njobs:\n  unit:\n    steps:\n${commands.map((command) => `      - run: ${command}\n`).join("")}` });
const moves = ({ upgrades }) => upgrades.map(({ name, from, to }) => `${name} ${from} ${to}`);

async function assertUnknown(folder, upgrade) {
  const { code, stderr } = await twinrun(["verify", folder, "--upgrade", upgrade]);
  assert.deepEqual([code, /the registry has no/.test(stderr)], [2, true], stderr);
}

async function assertWidens(base, head, expected) {
  const receipt = await verify("verified", repository(base, head), ["--base", "base"]);
  assert.deepEqual(moves(receipt), [expected]);
  assert.match(receipt.notes.join(), /only widens the range/);
}

async function assertOutdated(files, expected) {
  const { outdated } = await verify("verified", project(files), ["--outdated"]);
  assert.deepEqual(Object.fromEntries(outdated.map(({ name, safety }) => [name, safety])), expected);
}

describe("Bun", () => {
  const PRELUDE = `import { describe, expect, test } from "bun:test"; require("ms")("1s"); const isNew = require("ms/package.json").version === "2.1.3";`;

  test("a package that is only mocked is not exercised", async () => {
    const folder = project({
      "package.json": { packageManager: "bun@1.2.2", dependencies: { ms: "2.1.2" } },
      "a.test.ts": `import { mock, test } from "bun:test"; mock.module("ms", () => ({ default: () => 1 })); test("a", async () => { (await import("ms")).default(); });`,
    });
    await verify("not_exercised", folder, MS);
  });

  test("bunx starts an installed package's program, and another runner reports", slow, async () => {
    const folder = project({
      "package.json": manifest("bunx @own/tool && bun x mocha a.js", { packageManager: "bun@1.2.2", devDependencies: { "@own/tool": "file:tool", mocha: "10.8.2" } }),
      "tool/package.json": { name: "@own/tool", version: "1.0.0", bin: { other: "index.js" } },
      "tool/index.js": "#!/usr/bin/env node\n",
      "a.js": `it("a", () => require("ms")("1s"));`,
    });
    assert.deepEqual(levels(await verify("verified", folder, MS)), { ms: "loaded" });
  });

  test("--outdated tries each direct dependency, and sees a call of what an ES module requires", async () => {
    const files = { "package.json": { packageManager: "bun@1.3.11", dependencies: { "left-pad": "1.2.0", ms: "2.1.2" } }, "a.test.ts": `import { test } from "bun:test"; test("a", () => { require("ms")("1s"); });` };
    await assertOutdated(files, { "left-pad": "not_exercised", ms: "safe" });
  });

  test("a binary lockfile is installed as it is", slow, async () => {
    const sideWith = async (ms) => {
      const files = { "package.json": { packageManager: "bun@1.1.38", dependencies: { ms } }, "a.test.ts": `${PRELUDE} test("a", () => expect(isNew).toBe(false));` };
      const folder = project(files);
      await run("env", ["-C", folder, "npx", "--yes", "bun@1.1.38", "install"]);
      return { ...files, "bun.lockb": readFileSync(join(folder, "bun.lockb")) };
    };
    const receipt = await verify("regression", repository(await sideWith("2.1.2"), await sideWith("2.1.3")), ["--base", "base"], NO_EXTRAS);
    assert.deepEqual([moves(receipt), receipt.tests.broken], [["ms 2.1.2 2.1.3"], ["a.test.ts::a"]]);
  });

  for (const version of ["1.2.2", "1.3.11"]) {
    const packageManager = `bun@${version}`;

    test(`${version} names each broken test of a workspace, and reruns only those`, slow, async () => {
      const folder = project({
        "package.json": { packageManager, workspaces: ["a"] },
        "a/package.json": { name: "a", scripts: { test: "bun test --bail" }, dependencies: { ms: "2.1.2", once: "1.3.2" } },
        "a/a.test.ts": `${PRELUDE} describe("out", () => describe("<in>", () => test("breaks", () => expect(isNew).toBe(false))));
          test("bystander", () => expect(process.env.TWINRUN_ONLY).toBeUndefined());`,
      });
      const receipt = await verify("regression", folder, flagsFor(MS, "wrappy@1.0.1"));
      assert.deepEqual(moves(receipt), ["ms 2.1.2 2.1.3", "wrappy 1.0.2 1.0.1"]);
      assert.deepEqual([receipt.tests.broken, receipt.tests.after.passed, receipt.culprits], [["a/a.test.ts::out > <in> > breaks"], 1, ["ms"]]);
      assert.match(JSON.stringify(receipt.details), /Expected: false/);
      assert.deepEqual(receipt.steps.filter(({ side, name }) => side === "before" && name.endsWith(", tests in doubt")).map(({ exit }) => exit), [0, 0, 0]);
      await assertUnknown(folder, "ms@99.0.0");
    });

    test(`${version} forgives an ignored test, and not a file that no longer loads`, slow, async () => {
      const files = {
        "package.json": { packageManager, dependencies: { ms: "2.1.2" } },
        ".github/twinrun.yml": `ignore_tests: ["a.test.ts::fails"]`,
        "a.test.ts": `${PRELUDE} import ms from "ms"; test("fails", () => expect(1).toBe(2)); test("passes", () => expect(ms("1s")).toBe(1000));`,
      };
      assert.deepEqual(levels(await verify("verified", project(files), MS)), { ms: "loaded" });
      const unloadable = { "b.test.ts": `${PRELUDE} if (isNew) throw new Error("no longer loads"); test("b", () => {});` };
      const receipt = await verify("regression", project({ ...files, ...unloadable }), MS, NO_EXTRAS);
      assert.match(JSON.stringify(receipt.details), /no longer loads/);
    });
  }
});

const USES_SIX = { "test_a.py": "import unittest, six\nclass A(unittest.TestCase):\n    def test_a(self): assert six.PY3\n" };
const list = (requirements) => JSON.stringify(requirements.map(([name, range]) => name + range));

/** Each makes a project of pairs of a name and a range, which is locked at `locked`. PDM takes a lockfile without hashes. */
const PYTHON_MANAGERS = {
  pdm: (requirements, locked) => ({
    "pyproject.toml": `[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ${list(requirements)}\n[tool.pdm]\ndistribution = false\n[tool.pdm.scripts]\nunit = "python -m unittest"\n`,
    "pdm.lock": `[metadata]\ngroups = ["default"]\nstrategy = ["inherit_metadata"]\nlock_version = "4.5.0"\n[[metadata.targets]]\nrequires_python = ">=3.9"\n${Object.entries(locked)
      .map(([name, version]) => `\n[[package]]\nname = "${name}"\nversion = "${version}"\ngroups = ["default"]\n${name === "python-dateutil" ? 'dependencies = ["six>=1.5"]\n' : ""}`)
      .join("")}`,
  }),
  pipenv: (requirements, locked) => ({
    Pipfile: `[packages]\n${requirements.map(([name, range]) => `${name} = "${range || "*"}"\n`).join("")}[scripts]\nunit = "python -m unittest"\n`,
    "Pipfile.lock": JSON.stringify({
      _meta: { hash: { sha256: "" }, "pipfile-spec": 6, requires: {}, sources: [{ name: "pypi", url: "https://pypi.org/simple", verify_ssl: true }] },
      default: Object.fromEntries(Object.entries(locked).map(([name, version]) => [name, { version: `==${version}` }])),
      develop: {},
    }),
  }),
};

for (const [manager, filesFor] of Object.entries(PYTHON_MANAGERS)) {
  describe(manager, () => {
    const ci = workflow(`${manager} install`, `${manager} run unit`);
    const withDates = { ...filesFor([["python-dateutil", ">=2.8"]], { "python-dateutil": "2.8.1", six: "1.15.0" }), ...ci, ...USES_SIX };

    test("a head whose lockfile has the old version is not verified", async () => {
      const [base, head] = ["==1.16.0", "==1.17.0"].map((pin) => ({ ...filesFor([["six", pin]], { six: "1.16.0" }), ...USES_SIX }));
      const { stdout } = await twinrun(["verify", repository(base, head), "--base", "base", "--json"], NO_EXTRAS);
      const receipt = JSON.parse(stdout);
      assert.deepEqual([receipt.evidence === "verified", moves(receipt)], [false, ["six 1.16.0 1.16.0"]], receipt.reason);
    });

    test("an upgrade moves nothing else, be it direct or transitive", slow, async () => {
      const staying = { "test_b.py": "import unittest, six, dateutil.easter\nclass B(unittest.TestCase):\n    def test_b(self): assert dateutil.easter.easter(2000) and six.__version__ == '1.15.0'\n" };
      const receipt = await verify("verified", project({ ...withDates, ...staying }), "python-dateutil@2.8.2");
      assert.deepEqual([moves(receipt), receipt.checks.map(({ command }) => command)], [["python-dateutil 2.8.1 2.8.2"], [`${manager} run unit`]]);
      assert.deepEqual(moves(await verify("verified", project(withDates), SIX)), ["six 1.15.0 1.17.0"]);
      await assertUnknown(project(withDates), "python-dateutil@99.0");
    });

    test("a change that moves only the export that CI installs is verified", slow, async () => {
      const rest = { ...filesFor([["six", ""]], { six: "1.16.0" }), ...workflow("pip install -r requirements.txt", "python -m unittest"), ...USES_SIX };
      const [base, head] = ["1.16.0", "1.17.0"].map((version) => ({ ...rest, "requirements.txt": `six==${version}\n` }));
      assert.deepEqual(moves(await verify("verified", repository(base, head), ["--base", "base"])), ["six 1.16.0 1.17.0"]);
    });

    test("the culprit of a group is found", slow, async () => {
      const { culprit, used, unused, files: { "requirements.txt": _, ...code } } = GROUPS.python;
      const locked = { idna: "3.6", packaging: "21.0", pyparsing: "3.1.0", six: "1.16.0" };
      const files = filesFor([["idna", "~=3.6"], ["packaging", "==21.0"], ["six", ""]], locked);
      const { culprits, blame } = await verify("regression", project({ ...files, ...code }), flagsFor(culprit, used, unused));
      assert.deepEqual([culprits, blame[0].safe.upgrades], [["packaging"], [unused, used]]);
      assert.match(blame[0].safe.command, new RegExp(`^${manager} `, "m"));
    });

    test("--outdated tries each direct dependency", slow, async () => {
      await assertOutdated({ ...filesFor([["idna", "~=3.6"], ["six", "==1.16.0"]], { idna: "3.6", six: "1.16.0" }), ...USES_SIX }, { idna: "not_exercised", six: "safe" });
    });

    test("a widened range is tried at its newest release", slow, async () => {
      const [base, head] = ["<1.16", "<1.17"].map((range) => ({ ...filesFor([["six", range]], { six: "1.15.0" }), ...USES_SIX }));
      await assertWidens(base, head, "six 1.15.0 1.16.0");
    });
  });
}

for (const packageManager of ["npm@11.0.0", "pnpm@9.15.9", "yarn@1.22.22", "yarn@4.10.3", "bun@1.3.11"]) {
  test(`${packageManager} tries a widened range at its newest release`, slow, async () => {
    const [base, head] = ["~2.0.0", "~2.0.0 || 2.1.2"].map((ms) => ({
      "package.json": { name: "p", packageManager, scripts: { test: "node --test" }, dependencies: { ms } },
      "a.test.js": `require("node:test")("a", () => require("ms")("1s"));`,
    }));
    await assertWidens(base, head, "ms 2.0.0 2.1.2");
  });
}

test("a manager's commands work offline from inside a script", slow, async () => {
  const folder = project({
    "requirements.txt": "six==1.16.0\n",
    ".github/twinrun.yml": "checks: [{name: test, run: sh ./all.sh}]",
    "all.sh": "set -e\nuv sync --locked\npoetry install\nuv run --isolated --python 3.99 --with=six poetry run pipenv run python -m unittest\n",
    ...USES_SIX,
  });
  assert.equal((await verify("verified", folder, SIX)).tests.after.passed, 1);
});

test("a Makefile's own virtual environment starts the install's programs", slow, async () => {
  const folder = project({
    "requirements.txt": "six==1.16.0\n",
    Makefile: "VENV ?= .venv\ntest:\n\t. $(VENV)/bin/activate && $(VENV)/bin/python -m unittest\n\ttest -z \"$$(git status --porcelain .venv)\"\n",
    ...workflow("python -m venv .venv", ".venv/bin/pip install -r requirements.txt", "make test"),
    ...USES_SIX,
  });
  const receipt = await verify("verified", folder, SIX);
  assert.deepEqual([receipt.checks.map(({ command }) => command), levels(receipt)], [["make test"], { six: "loaded" }]);
});

test("tox's commands run with its settings, and the tools that CI names are there", slow, async () => {
  const folder = project({
    "requirements.txt": "six==1.16.0\n",
    "tox.ini": "[testenv]\ndeps = coverage\nsetenv = HERE = {toxinidir}\ncommands = coverage run -m unittest {posargs}\n",
    "test_b.py": "import os, unittest, idna\nclass B(unittest.TestCase):\n    def test_b(self): assert os.environ['HERE'] == os.getcwd()\n",
    ...workflow("pip install tox idna six==1.16.0", "tox -e py"),
    ...USES_SIX,
  });
  const receipt = await verify("verified", folder, SIX);
  assert.deepEqual([moves(receipt), receipt.tests.after.passed], [["six 1.16.0 1.17.0"], 2]);
});
