// What a run is given, and which projects it covers: submodules, dependants by path, and a config from elsewhere.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SAMPLES, project, repository, scratch, slow, twinrun, verify, write } from "./support/processes.js";
import { BREAKING, MS, PASSING, SIX, UPGRADE, manifest, nodeTest } from "./support/projects.js";
import { API_TOKEN, startStack } from "./support/stack.js";

const REVISIONS = ["--base", "base", "--head", "head"];
const outline = ({ projects }) => projects.map(({ folder, evidence }) => `${folder} ${evidence}`);
const git = (folder, ...args) => execFileSync("git", ["-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "protocol.file.allow=always", ...args], { stdio: "pipe" });

/** The head upgrades, and moves the submodule `plugins` to code that fails a test. Returns that, and a clone without the submodule. */
function withSubmodule() {
  const plugins = repository({ "greet.js": `module.exports = "hello";` }, { "greet.js": `module.exports = "broken";` });
  const optional = nodeTest(`if (require("node:fs").existsSync("plugins/greet.js")) test("greets", () => assert.equal(require("./plugins/greet.js"), "hello"));`);
  const [folder, clone] = [project({ "package.json": manifest(), "a.test.js": PASSING, "b.test.js": optional }), scratch()];
  git(folder, "init");
  git(folder, "submodule", "add", plugins, "plugins");
  for (const [tag, files] of Object.entries({ base: {}, head: UPGRADE })) {
    git(join(write(folder, files), "plugins"), "checkout", tag);
    git(folder, "add", "--all");
    git(folder, "commit", "--message", tag);
    git(folder, "tag", tag);
  }
  git(folder, "clone", ".", clone);
  return { folder, clone };
}

test("a moved submodule runs at each side's commit, or prevents `verified`", async () => {
  const { folder, clone } = withSubmodule();
  assert.deepEqual((await verify("regression", folder, REVISIONS)).tests.broken, ["b.test.js::greets"]);
  assert.match((await verify("unverified", clone, ["--base", "base"])).notes.join("\n"), /checkout lacks.*`plugins`/);
});

const GO_SAMPLE = SAMPLES.find((sample) => sample.folder === "go-uuid-clean");

function goModules() {
  const [uuid, version] = GO_SAMPLE.upgrade.split("@");
  const old = readFileSync(join(GO_SAMPLE.path, "go.mod"), "utf8").match(/uuid (v\S+)/)[1];
  const root = (wanted) => `module a.io/lib\n\ngo 1.21\n\nrequire ${uuid} ${wanted}\n`;
  return repository({
    "go.mod": root(old),
    "lib.go": `package lib\n\nimport "${uuid}"\n\nfunc ID() string { return uuid.Nil.String() }\n`,
    "lib_test.go": `package lib\n\nimport "testing"\n\nfunc TestID(t *testing.T) { ID() }\n`,
    "app/go.mod": `module a.io/app\n\ngo 1.21\n\nrequire a.io/lib v0.0.0\n\nrequire ${uuid} ${old} // indirect\n\nreplace a.io/lib => ../\n`,
    // With no `go.sum`, no missing checksum stops the build: only the stale `go.mod` can.
    "app/app_test.go": `package app\n\nimport (\n\t"testing"\n\n\t"a.io/lib"\n)\n\nfunc TestID(t *testing.T) { lib.ID() }\n`,
  }, { "go.mod": root(version) });
}

test("a Go module that replaces a touched one runs as the head leaves it", async () => {
  assert.deepEqual(outline(await verify("regression", goModules(), REVISIONS)), [" verified", "app regression"]);
});

test("with `--upgrade` it moves along", slow, async () => {
  const folder = goModules();
  git(folder, "checkout", "base");
  assert.deepEqual(outline(await verify("verified", folder, GO_SAMPLE.upgrade)), [" verified", "app verified"]);
});

const LINKED = {
  "lib/package.json": manifest("node --test", { name: "lib", version: "1.0.0" }),
  "lib/index.js": `require("ms")("1s"); module.exports = require("ms/package.json").version;`,
  "lib/a.test.js": PASSING,
  "app/package.json": manifest("node --test", { dependencies: { lib: "file:../lib" } }),
  "app/a.test.js": `require("node:test")("old", () => require("node:assert").equal(require("lib"), "2.1.2"));`,
};

test("an upgrade breaks a package that links to the upgraded one", async () => {
  assert.deepEqual(outline(await verify("regression", project(LINKED), MS)), ["app regression", "lib verified"]);
});

test("a head does the same", slow, async () => {
  const head = { "lib/package.json": { ...LINKED["lib/package.json"], dependencies: { ms: "2.1.3" } } };
  assert.deepEqual(outline(await verify("regression", repository(LINKED, head), REVISIONS)), ["app regression", "lib verified"]);
});

test("an upgrade breaks a Python project that installs the upgraded one from its folder", slow, async () => {
  const receipt = await verify("regression", project({
    "lib/pyproject.toml": `[project]\nname = "lib"\nversion = "1"\ndependencies = ["six==1.16.0"]\n[tool.setuptools]\npy-modules = ["lib"]\n`,
    "lib/lib.py": "from six import __version__, ensure_str\nensure_str(b'')\n",
    "lib/test_lib.py": "import lib\n\ndef test_a():\n    assert lib.__version__\n",
    "app/requirements.txt": "-e ../lib\n",
    "app/test_app.py": "import lib\n\ndef test_old():\n    assert lib.__version__ == '1.16.0'\n",
  }), SIX);
  assert.deepEqual(outline(receipt), ["app regression", "lib verified"]);
});

const CONFIG = "checks: [{name: unit, kind: TEST, run: node --test a.test.js}]\ntimeouts: {check: '120'}\n";

test("an uncommitted config is named, `--config` uses it, and its before side serves no other config", async () => {
  const folder = write(repository({ "package.json": manifest(), "a.test.js": PASSING, "b.test.js": BREAKING }, UPGRADE), { ".github/twinrun.yml": CONFIG });
  const env = { TWINRUN_REUSE_HOURS: "1" };
  const given = await verify("verified", folder, [...REVISIONS, "--config", join(folder, ".github/twinrun.yml")], env);
  assert.deepEqual([given.checks.map(({ origin }) => origin), given.notes.filter((note) => note.includes("--config")).length], [["twinrun.yml"], 1]);
  const ignored = await verify("regression", folder, REVISIONS, env);
  assert.match(ignored.notes.join("\n"), /`.github\/twinrun.yml` was not used.*not committed/);
  assert.ok(!ignored.steps.some(({ reused }) => reused));
});

test("a server learns of the config and of what was left out", slow, async (t) => {
  const stack = await startStack();
  t.after(stack.stop);
  const [server, env] = [["--server", stack.url], { TWINRUN_TOKEN: API_TOKEN }];
  const files = project({ "own.yml": CONFIG, "wrong.yml": "checks: [{name: a, run: a, folder: none}]" });
  const { clone } = withSubmodule();
  const { notes, checks } = await verify("unverified", clone, [...REVISIONS, ...server, "--config", join(files, "own.yml")], env);
  assert.match(notes.join("\n"), /checkout lacks.*`plugins`[^]*`own.yml`, given with `--config`/);
  assert.deepEqual(checks.map(({ name }) => name), ["unit"]);
  const wrong = await twinrun(["verify", clone, ...REVISIONS, ...server, "--config", join(files, "wrong.yml")], env);
  assert.deepEqual([wrong.code, /`wrong.yml` is invalid: line 1/.test(wrong.stderr)], [2, true]);
});
