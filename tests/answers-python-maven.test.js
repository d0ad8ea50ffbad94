// Answers for Python and Maven that only the real tools can show to be right.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT, VENV } from "../scripts/lib/paths.js";
import { NO_EXTRAS, project, repository, slow, step, twinrun, verify } from "./support/processes.js";
import { passingAmong } from "./support/statuses.js";

const unittest = (imports) => `import unittest\n${imports}\nclass T(unittest.TestCase):\n    def test_a(self): pass\n`;
const moves = ({ upgrades }) => upgrades.map(({ from, to }) => `${from} ${to}`);

test("requirements: lines end as pip ends them, and the one whose marker holds moves", async () => {
  const lines = ["# Pins", "six==1.15.0; python_version < '3.8'", "six \\", "  ==1.16.0; python_version >= '3.8'\finiconfig==2.0.0"];
  const folder = project({ "requirements.txt": lines.join("\r"), "test_a.py": unittest("from six import PY3") });
  assert.deepEqual(moves(await verify("verified", folder, "six@1.17.0", NO_EXTRAS)), ["1.16.0 1.17.0"]);
});

test("requirements: the line moves for the Python that runs, where that is not the one asked for", slow, async () => {
  const lines = "six==1.16.0; python_version < '3.19'\nsix==1.15.0; python_version >= '3.19'\n";
  const folder = project({ "requirements.txt": lines, ".python-version": "3.19", "test_a.py": unittest("from six import PY3") });
  assert.deepEqual(moves(await verify("verified", folder, "six@1.17.0", NO_EXTRAS)), ["1.16.0 1.17.0"]);
});

test("uv.lock: the fork that runs moves alone", async () => {
  const pyproject = (range) => ({ "pyproject.toml": `[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ["click${range}"]\n` });
  const folder = project({ ...pyproject(">=8.1,<8.2.2"), "test_a.py": unittest("import click; click.unstyle('a')") });
  execFileSync(join(VENV, "bin/uv"), ["lock", "--quiet", "--python", join(VENV, "bin/python")], { cwd: folder });
  assert.deepEqual(moves(await verify("verified", folder, "click@8.3.0", NO_EXTRAS)), ["8.2.1 8.3.0"]);
});

test("Poetry: of several constraints, the one that holds moves", slow, async () => {
  const click = `click = [{ version = "8.1.8", python = "<3.10" }, { version = "8.2.1", python = ">=3.10" }]`;
  const pyproject = `[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.9"\n${click}\n`;
  const folder = project({ "pyproject.toml": pyproject, "test_a.py": unittest("import click; click.unstyle('a')") });
  assert.deepEqual(moves(await verify("verified", folder, "click@8.3.0", NO_EXTRAS)), ["8.2.1 8.3.0"]);
});

test("unittest: an ignored set-up excuses no teardown", async () => {
  const classes = `import six, unittest
class Broken(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_a(self): pass
class Sound(unittest.TestCase):
    @classmethod
    def tearDownClass(cls): assert six.__version__ == "1.16.0"
    def test_a(self): pass`;
  const folder = project({ "requirements.txt": "six==1.16.0", "test_a.py": classes, ".github/twinrun.yml": "ignore_tests: [test_a.py]" });
  await verify("regression", folder, "six@1.17.0", NO_EXTRAS);
});

test("Python notes the edited files that are read or run, and the tests that are apart from the package", async () => {
  const others = {
    "alone.py": "import json, iniconfig\nfrom app.plain import x",
    "through_own.py": "from app import store",
    "through_package.py": "import dateutil",
    "by_name.py": "TARGET = 'app.store.six'",
    "by_code.py": "import importlib\nimportlib.import_module('s' + 'ix')",
    "missing.py": "import not_installed",
    "sub/by_conftest.py": "",
  };
  const edited = (text) => ({ "app/plain.py": `x = ${text}`, "golden.py": text, "untouched.py": text });
  const facts = `python -m pytest test_a.py; /opt/twinrun/packages apart ${Object.keys(others).join(" ")}; cat "$TWINRUN_REPORTS"/*.facts`;
  const requirements = (six) => ({ "requirements.txt": `six==${six}\npython-dateutil==2.9.0.post0\npytest==8.3.4` });
  const base = {
    ...others,
    ...edited("1"),
    ...requirements("1.16.0"),
    "app/__init__.py": "",
    "app/store.py": "from . import driver",
    "app/driver.py": "def connect():\n    import six",
    "sub/conftest.py": "import six",
    "test_a.py": "import pathlib, six, app.plain\ndef test_a(): assert pathlib.Path('golden.py').read_text()",
    ".github/twinrun.yml": { checks: [{ name: "test", run: facts }] },
  };
  const folder = repository(base, { ...edited("2"), ...requirements("1.17.0") });
  const { stdout } = await twinrun(["verify", folder, "--base", "base", "--head", "head", "--json"], NO_EXTRAS);
  const noted = step(JSON.parse(stdout), "after/test/1").log.match(/^(apart|read|ran)\t.*/gm);
  assert.deepEqual(noted.toSorted(), ["apart\talone.py", "ran\tapp/plain.py", "read\tgolden.py"]);
});

test("Maven: an ignored test excuses no crash after the last test, nor a failure that no report names", async () => {
  const halts = `if (System.getenv("FAULT") != null) Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(134)));`;
  const files = {
    // From 3.0 on, Surefire itself refuses to ignore a crash.
    "pom.xml": readFileSync(join(ROOT, "samples/maven-lang-clean/pom.xml"), "utf8").replace("3.5.2", "2.22.2"),
    "src/test/java/ATest.java": `import org.junit.*;\npublic class ATest { @Test public void halts() { ${halts} } @Test public void fails() { Assert.fail(); } }`,
  };
  const again = "rm -r target/surefire-reports;";
  const commands = { alone: "mvn -q test >/dev/null", crash: `${again} FAULT=1 mvn -q test >/dev/null`, unnamed: `${again} mvn -B test -DdisableXmlReport` };
  const { passed, log } = await passingAmong(commands, { files, manifest: "pom.xml", upgrade: "org.apache.commons:commons-lang3@3.17.0", ignored: ["ATest::fails"] });
  assert.deepEqual(passed, ["alone"], log);
  assert.match(log, /^unnamed\| .*Maven went on past a failure/m);
});
