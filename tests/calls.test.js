// The recorders of Python and JavaScript. The rules on what they record are tested in Rust.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT } from "../scripts/lib/paths.js";
import { project, repository, slow, twinrun, verify, write } from "./support/processes.js";
import { MS, SIX, manifest, npmFiles } from "./support/projects.js";

const fixture = (path) => readFileSync(join(ROOT, "tests/fixtures/calls", path), "utf8");
const config = (setUp, run) => ({ checks: [{ name: "replace", kind: "setup", run: setUp }, { name: "test", run }] });
const places = (receipt) => receipt.changed_calls.map(({ file, line }) => `${file}:${line}`);
const isUndisturbed = (receipt) => receipt.steps.every(({ exit }) => exit === 0);

/** Each line that is marked in the source is a finding, and no other is. */
function assertFindsEach(receipt, file, source) {
  const marked = source.split("\n").flatMap((text, index) => (/(#|\/\/) changed$/.test(text) ? `${file}:${index + 1}` : []));
  assert.deepEqual(places(receipt), marked);
  assert.ok(isUndisturbed(receipt), JSON.stringify(receipt.steps.find(({ exit }) => exit !== 0)));
  assert.deepEqual(receipt.reach[0].calls.places_never_run.length, 1);
}

test("each shape of call in Python, while coverage and the code itself notice nothing", async () => {
  const files = {
    "requirements.txt": "six==1.16.0\npytest==8.3.4\ncoverage==7.6.10\n",
    "package.txt": fixture("python/package.py"),
    "app.py": fixture("python/app.py"),
    "test_app.py": fixture("python/check_app.py"),
    ".github/twinrun.yml": config(
      `cp --remove-destination package.txt "$(python -Bc 'import six; print(six.__file__)')"`,
      `coverage run --branch --include=app.py -m pytest -q && { [ -n "$TWINRUN_ONLY" ] || coverage report -m --fail-under=100; }`,
    ),
  };
  const receipt = await verify("behaviour_changed", project(files), SIX);
  assertFindsEach(receipt, "app.py", files["app.py"]);
  const { package: name, callee, arguments: given, part, before, after, test: id } = receipt.changed_calls.find((call) => call.callee === "fill");
  assert.deepEqual([name, callee, given, part, before, after, id], ["six", "fill", "[]", "arguments[0][0]", "0", "1", "test_app.py::test_function[argument]"]);
  assert.deepEqual(receipt.culprits, ["six"]);
  const drawn = receipt.steps.flatMap(({ log }) => /^drew .*/m.exec(log) ?? []);
  assert.deepEqual([drawn[0], new Set(drawn).size], [drawn[1], drawn.length - 1], "only the first runs share their random values");
  const saved = write(project({}), { "receipt.json": receipt });
  assert.equal((await twinrun(["replay", join(saved, "receipt.json")])).code, 0);
});

const COMMONJS = { start: `const ms = require("ms"), { LIMIT } = require("ms");`, end: "exports.uses = uses;", uses: `const { uses } = require("./app");` };
const MODULE = { start: `import ms, { LIMIT } from "ms";`, end: "export { uses };", uses: `import { uses } from "./app.js";` };
const NAMES = [...fixture("node/app.js").matchAll(/^ {2}(?:async )?(\w+)(?:: |\()/gm)].map(([, name]) => name).filter((name) => name !== "use" && name !== "echo");
const TYPES = "interface Unused {\n  name: string;\n}\n";

/** With types, the compiler moves every line. */
async function assertRunner({ run, form, runner = "", extension = "js", more = {}, files = {} }) {
  const source = `${extension === "ts" ? TYPES : ""}${form.start} ${fixture("node/app.js")}${form.end}\n`;
  const all = {
    "package.json": manifest(run, more),
    "package.txt": fixture("node/package.js"),
    [`app.${extension}`]: source,
    [`app.test.${extension}`]: `${runner}\n${form.uses}\n${NAMES.map((name) => `it("${name}", async () => { await uses.${name}(); });`).join("\n")}
      it("reads the manifest", () => { uses.echo("./package.json"); });
      it("reads a function", () => { if (!process.versions.bun && /twinrun/.test(String((one) => one.two()))) throw new Error("rewritten"); });`,
    ".github/twinrun.yml": config("cp --remove-destination package.txt node_modules/ms/index.js", run.startsWith("bun") ? run : "npm test"),
    ...files,
  };
  assertFindsEach(await verify("behaviour_changed", project(all), MS), `app.${extension}`, source);
}

test("each shape of call in an ES module", () =>
  assertRunner({ run: "node --test", form: MODULE, runner: `import { it } from "node:test";`, more: { type: "module" } }));

const RUNNERS = {
  "CommonJS under Mocha": { run: "mocha app.test.js", form: COMMONJS, more: { devDependencies: { mocha: "11.1.0" } } },
  "an ES module under Mocha": { run: "mocha app.test.js", form: MODULE, more: { type: "module", devDependencies: { mocha: "11.7.1" } } },
  "CommonJS under Jest, with coverage": { run: "jest --coverage", form: COMMONJS, more: { devDependencies: { jest: "30.0.5" } } },
  "TypeScript under Jest": {
    run: "jest",
    form: { ...MODULE, uses: `import { uses } from "./app";` },
    extension: "ts",
    more: { jest: { transform: { "\\.ts$": ["ts-jest", { diagnostics: false }] } }, devDependencies: { jest: "29.7.0", "ts-jest": "29.2.5", typescript: "5.7.3" } },
    files: { "tsconfig.json": { compilerOptions: { target: "es2016", esModuleInterop: true, isolatedModules: true } } },
  },
  "TypeScript under Vitest": { run: "vitest run --globals", form: MODULE, extension: "ts", more: { type: "module", devDependencies: { vite: "6.3.5", vitest: "3.2.4" } } },
  "TypeScript under tsx": {
    run: "node --import tsx --test app.test.ts",
    form: MODULE,
    runner: `import { it } from "node:test";`,
    extension: "ts",
    more: { type: "module", devDependencies: { tsx: "4.19.2" } },
  },
  "TypeScript under Bun": { run: "bun test", form: MODULE, runner: `import { it } from "bun:test";`, extension: "ts", more: { type: "module", packageManager: "bun@1.5.0" } },
};
for (const [name, runner] of Object.entries(RUNNERS)) test(`each shape of call in ${name}`, slow, () => assertRunner(runner));

test("a package that is loaded and never runs is not exercised", async () => {
  const node = npmFiles("", {
    "a.test.js": `require("node:test").test("adds", () => require("./lib.js").add(1, 1));`,
    "lib.js": `const ms = require("ms");\nexports.add = (a, b) => a + b;\nexports.parse = (text) => ms(text);\n`,
  });
  const python = {
    "requirements.txt": "six==1.16.0\n",
    ".github/twinrun.yml": config("python lib.py", "python -m unittest"),
    "lib.py": "import six\ndef add(a, b): return a + b\ndef text(value): return six.ensure_str(value)\n",
    "test_lib.py": "import unittest, lib\nclass T(unittest.TestCase):\n  def test_adds(self): self.assertEqual(lib.add(1, 1), 2)\n",
  };
  for (const [files, upgrade, unrun] of [[node, MS, "lib.js:3"], [python, SIX, "lib.py:3"]]) {
    const { reach } = await verify("not_exercised", project(files), upgrade);
    assert.deepEqual([reach[0].level, reach[0].calls.places_never_run], ["idle", [unrun]]);
  }
});

test("a package that is mocked away is not exercised", async () => {
  const files = {
    "package.json": manifest("jest --coverage", { dependencies: { qs: "6.12.0" }, devDependencies: { jest: "29.7.0" } }),
    "lib.js": `const qs = require("qs");\nexports.read = (text) => qs.parse(text);\n`,
    "automatic.test.js": `jest.mock("qs");\nconst qs = require("qs");
      it("a", () => { qs.parse.mockReturnValue(1); require("./lib.js").read("a"); expect(qs.parse.mock.calls[0].slice(0)).toEqual(["a"]); expect(qs.parse).toHaveBeenCalled(); });`,
    "spied.test.js": `const qs = require("qs");\nbeforeEach(() => { jest.spyOn(qs, "parse").mockReturnValue(1); });\nit("a", () => void require("./lib.js").read("a"));`,
  };
  assert.equal((await verify("not_exercised", project(files), "qs@6.12.1")).reach[0].level, "idle");
});

test("what a set-up step leaves to chance, and the size of a manifest, are no changed calls", async () => {
  const files = npmFiles(`test("reads", () => void [require("ms")(1), require("./lib.js").seed(), require("./lib.js").sizes()]);`, {
    "lib.js": `const fs = require("node:fs");
      exports.seed = () => fs.readFileSync("seed.txt", "utf8");
      exports.sizes = () => fs.readdirSync(".").filter((name) => name.endsWith(".json")).map((name) => [fs.statSync(name).size, fs.statSync(name).mtimeMs]);`,
    ".github/twinrun.yml": config("echo $SRANDOM$SRANDOM >seed.txt", "node --test"),
  });
  const { steps } = await verify("verified", project(files), MS);
  assert.ok(steps.some(({ name }) => name === "install, anew for test"));
});

test("a package that runs only for another one is exercised", slow, async () => {
  const files = npmFiles("", { "a.test.js": `const humanize = require("humanize-ms");\nrequire("node:test").test("reads", () => humanize("1s"));` });
  files["package.json"].dependencies["humanize-ms"] = "1.2.1";
  await verify("verified", project(files), MS);
});

test("a committed bundle that nothing builds again prevents verified", async () => {
  const files = npmFiles(`test("both", () => assert.equal(require("./dist/index.js")("1s"), require("ms")("1s")));`, {
    "package.json": manifest("node --test", { scripts: { bundle: "cp node_modules/ms/index.js dist" } }),
    "dist/index.js": "module.exports = () => 1000;",
  });
  assert.match((await verify("unverified", project(files), MS)).reason, /`dist\/index\.js`, which was built before/);
});

test("a test that notices the recorder is judged without it", async () => {
  const body = `test("reads its own column", () =>\nassert.match(new Error().stack, /a.test.js:\\d+:14\\b/));`;
  const receipt = await verify("verified", project(npmFiles(body)), MS);
  assert.ok(receipt.notes.some((note) => note.startsWith("Recording calls made a check fail")));
});

test("a package that reads its caller's name from the stack does not find the recorder there", slow, async () => {
  const body = `test("named", () => assert.match(require("fastify-plugin")(() => {})[Symbol.for("fastify.display-name")], /^a\\b/));`;
  const dependencies = { ms: "2.1.2", "fastify-plugin": "5.0.1" };
  assert.ok(isUndisturbed(await verify("verified", project(npmFiles(body, { "package.json": manifest("node --test", { dependencies }) })), MS)));
});

const WEEKS = {
  "package.json": manifest("node --test", { dependencies: { ms: "2.0.0", "is-number": "6.0.0" } }),
  "lib.js": `const ms = require("ms");\nexports.read = (text) => ms(text) ?? 0;\nexports.is = (text) => require("is-number")(text);\n`,
  "a.test.js": `const { read, is } = require("./lib.js");\nrequire("node:test").test("reads", () => require("node:assert").ok(is(read("1w"))));`,
};

test("in a group it names the package, and the safe subset leaves it out", slow, async () => {
  const receipt = await verify("behaviour_changed", project(WEEKS), ["--upgrade", MS, "--upgrade", "is-number@7.0.0"]);
  assert.deepEqual([receipt.changed_calls.map((call) => call.package), receipt.culprits], [["ms"], ["ms"]]);
  assert.deepEqual([receipt.blame[0].safe.upgrades, receipt.blame[0].safe.evidence], [["is-number@7.0.0"], "verified"]);
});

test("a call is found again in a file that the head edits", slow, async () => {
  const head = { "package.json": manifest("node --test", { dependencies: { ms: "2.1.3", "is-number": "6.0.0" } }), "lib.js": `// Moved.\n${WEEKS["lib.js"]}` };
  assert.deepEqual(places(await verify("behaviour_changed", repository(WEEKS, head), ["--base", "base", "--head", "head"])), ["lib.js:3"]);
});

test("the calls in Django's workers belong to their tests, which then run again alone", slow, async () => {
  const suite = (name, body) => `class ${name}(SimpleTestCase):\n    def test_it(self): ${body}\n`;
  const receipt = await verify("behaviour_changed", project({
    "requirements.txt": "six==1.16.0\ndjango==4.2.16\n",
    "settings.py": `SECRET_KEY = "a"\n`,
    "app.py": `import six\ndef word(): return six.ensure_str("a" if six.__version__ == "1.16.0" else "b")\n`,
    "test_app.py": `import app\nfrom django.test import SimpleTestCase\n${suite("A", "app.word()")}${suite("B", "pass")}${suite("C", "pass")}`,
    ".github/twinrun.yml": { checks: [{ name: "test", run: "python -m django test --settings settings --parallel 2" }] },
  }), SIX);
  assert.deepEqual([...new Set(receipt.changed_calls.map((call) => call.test))], ["test_app.py::A::test_it"]);
  assert.match(receipt.steps.find(({ name }) => name.endsWith("calls in doubt")).log, /Ran 1 test /);
});

test("the calls in a class's set-up cost reruns of its file alone", slow, async () => {
  const suite = (body) => `import app, unittest\nclass A(unittest.TestCase):\n    @classmethod\n    def setUpClass(cls): ${body}\n    def test_it(self): pass\n`;
  const receipt = await verify("behaviour_changed", project({
    "requirements.txt": "six==1.16.0\n",
    "app.py": `import six\ndef word(): return six.ensure_str("a" if six.__version__ == "1.16.0" else "b")\n`,
    "test_a.py": suite("app.word()"),
    "test_b.py": suite("pass"),
    ".github/twinrun.yml": { checks: [{ name: "test", run: "python -m unittest" }] },
  }), SIX);
  assert.deepEqual([...new Set(receipt.changed_calls.map((call) => call.test))], ["test_a.py::A::setUpClass"]);
  assert.match(receipt.steps.find(({ name }) => name.endsWith("calls in doubt")).log, /Ran 1 test /);
});

test("an error may leave a recorded function under branch coverage on Python 3.14", slow, async () => {
  const receipt = await verify("verified", project({
    ".python-version": "3.14",
    "requirements.txt": "six==1.16.0\ncoverage==7.11.0\n",
    "app.py": "import six\ndef word(): return six.ensure_str(1)\n",
    "test_a.py": "import app, unittest\nclass A(unittest.TestCase):\n    def test_it(self): self.assertRaises(TypeError, app.word)\n",
    ".github/twinrun.yml": { checks: [{ name: "test", run: "COVERAGE_CORE=sysmon coverage run --branch -m unittest" }] },
  }), SIX);
  assert.deepEqual(receipt.steps.filter(({ exit }) => exit), []);
});
