// Packages that are there twice, patches, and what ignored tests may excuse, in JavaScript, Cargo and Go.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { project, repository, slow, step, twinrun, verify } from "./support/processes.js";
import { BREAKING, IS_NEW, MS, PASSING, manifest } from "./support/projects.js";
import { passingAmong } from "./support/statuses.js";

const REVISIONS = ["--base", "base", "--head", "head"];
const using = (name) => `require("node:test")("passes", () => require("${name}")("1s"));`;
const withRanges = (dependencies, more) => manifest("node --test", { dependencies, ...more });
const configured = (config) => ({ ".github/twinrun.yml": config });
const receiptOf = async (folder, ...flags) => JSON.parse((await twinrun(["verify", folder, ...flags, "--json"])).stdout);
const logOf = (receipt, id) => step(receipt, id).log;

/** Applies the safe subset's command in the folder. */
function applySafeSubset(receipt, folder) {
  execFileSync("git", ["init", "--quiet"], { cwd: folder });
  execFileSync("bash", ["-ec", receipt.blame[0].safe.command], { cwd: folder, stdio: "pipe" });
  return (path) => readFileSync(join(folder, path), "utf8");
}

describe("a package that is there twice", () => {
  for (const packageManager of ["npm@11.0.0", "pnpm@10.18.3", "yarn@1.22.22", "yarn@4.10.3"]) {
    test(`${packageManager} moves an alias by the package's own name, and leaves an older one`, packageManager.startsWith("npm") ? {} : slow, async () => {
      const files = { "package.json": withRanges({ time: "npm:ms@2.1.2", old: "npm:ms@0.7.3" }, { packageManager }), "a.test.js": using("time") };
      const { upgrades, reach } = await verify("verified", project(files), MS);
      assert.deepEqual([upgrades, reach[0].importers], [[{ name: "ms", from: "0.7.3, 2.1.2", to: "0.7.3, 2.1.3" }], ["a.test.js"]]);
      const { code, stderr } = await twinrun(["verify", project(files), "--upgrade", "time@99.0.0"]);
      assert.deepEqual([code, /the registry has no/.test(stderr)], [2, true]);
    });
  }

  test("--outdated looks up the package behind an alias", slow, async () => {
    const files = { "package.json": withRanges({ ms: "0.7.3", time: "npm:ms@2.1.2" }), "a.test.js": using("time") };
    const { outdated } = await verify("verified", project(files), ["--outdated"]);
    assert.deepEqual(outdated.map(({ name, from }) => [name, from]), [["time", "2.1.2"]]);
  });

  test("tests of a member on the old major line prove nothing of a head that moves another", async () => {
    const member = (name, ms) => ({ [`${name}/package.json`]: { name, version: "1.0.0", dependencies: { ms } } });
    const root = { "package.json": { workspaces: ["a", "b"], scripts: { test: "node --test" } }, "a/a.test.js": using("ms") };
    await verify("not_exercised", repository({ ...root, ...member("a", "0.7.3"), ...member("b", "2.1.2") }, member("b", "2.1.3")), REVISIONS);
  });

  for (const tool of ["npm", "pnpm"]) {
    test(`${tool} moves one major line of a transitive package`, slow, async () => {
      const folder = project({ "package.json": withRanges({ a: "npm:debug@2.2.0", b: "npm:debug@4.3.4" }), "a.test.js": using("b") });
      execFileSync("npx", ["--yes", tool === "npm" ? "npm@11.0.0" : "pnpm@9.15.9", "install", tool === "npm" ? "--package-lock-only" : "--lockfile-only"], { cwd: folder });
      assert.deepEqual((await verify("verified", folder, MS)).upgrades, [{ name: "ms", from: "0.7.1, 2.1.2", to: "0.7.1, 2.1.3" }]);
    });
  }

  const crates = (source) => ({
    "Cargo.toml": `[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nitoa = "=1.0.11"\nold = { package = "itoa", version = "=0.4.7" }\n`,
    "src/lib.rs": `#[test] fn prints() { assert_eq!(${source}::Buffer::new().format(1), "1") }`,
  });

  test("Cargo: only the renamed crate's own upgrade is proved by its tests", async () => {
    await verify("not_exercised", project(crates("old")), "itoa@1.0.15");
    const { upgrades, reach } = await verify("verified", project(crates("old")), "old@0.4.8");
    assert.deepEqual([upgrades[0].to, reach[0].importers], ["0.4.8, 1.0.11", ["src/lib.rs"]]);
  });

  test("Cargo: the latest is for the newest copy, and for the project's `rust-version`", slow, async () => {
    const files = crates("itoa");
    assert.match((await verify("verified", project(files), "itoa")).upgrades[0].to, /^0\.4\.7, 1\./);
    files["Cargo.toml"] = files["Cargo.toml"].replace("edition", `rust-version = "1.60"\nedition`);
    assert.deepEqual((await verify("verified", project(files), ["--outdated"])).outdated.map(({ to }) => to), ["1.0.15"]);
  });

  test("Go: only the major version that the tests import is proved by them", async () => {
    const files = {
      "go.mod": "module example.com/a\n\ngo 1.21\n\nrequire (\n\tgithub.com/cespare/xxhash v1.0.0\n\tgithub.com/cespare/xxhash/v2 v2.1.2\n)\n",
      "a_test.go": `package a\nimport ("testing"; "github.com/cespare/xxhash")\nfunc TestA(t *testing.T) { t.Log(xxhash.Sum64(nil)) }`,
      "b/b.go": `package b\nimport _ "github.com/cespare/xxhash/v2"`,
      ...configured({ checks: [{ name: "test", run: "go test -vet=off ." }] }),
    };
    const levels = [];
    for (const version of ["v1.1.0", "v2.2.0"]) levels.push((await receiptOf(project(files), "--upgrade", `github.com/cespare/xxhash@${version}`)).reach[0].level);
    assert.deepEqual(levels, ["loaded", "unused"]);
  });
});

describe("the safe subset's command keeps the ranges' style", slow, () => {
  for (const once of ["^1.3.2", "~1.3.2"]) {
    test(`in npm, with ${once}`, async () => {
      const files = { "package.json": withRanges({ ms: "2.1.2", once, "left-pad": "^0.0.9" }), "a.test.js": `require("once"); require("left-pad"); ${BREAKING}` };
      const folder = project(files);
      const receipt = await verify("regression", folder, ["--upgrade", MS, "--upgrade", "once@1.3.2", "--upgrade", "left-pad@1.2.0"]);
      const read = applySafeSubset(receipt, folder);
      assert.deepEqual(JSON.parse(read("package.json")).dependencies, { ms: "2.1.2", once, "left-pad": "^1.2.0" });
      assert.equal(JSON.parse(read("package-lock.json")).packages["node_modules/left-pad"].version, "1.2.0");
    });
  }

  test("in Cargo, below the root, with the registry's spelling", async () => {
    const folder = project({
      "a/Cargo.toml": `[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nlazy_static = "0.2"\nitoa = "0.4"\n`,
      "a/src/lib.rs": `#[macro_use] extern crate lazy_static;\nlazy_static! { static ref A: u8 = 1; }\n#[test] fn prints() { itoa::write(Vec::new(), *A).unwrap(); }`,
    });
    const receipt = await verify("regression", folder, ["--upgrade", "lazy-static@1.4.0", "--upgrade", "itoa@1.0.15"]);
    assert.deepEqual(receipt.blame[0].safe.upgrades, ["lazy_static@1.4.0"]);
    const read = applySafeSubset(receipt, folder);
    assert.match(read("a/Cargo.toml") + read("a/Cargo.lock"), /lazy_static = "1.4.0"[^]*"lazy_static"\nversion = "1.4.0"/);
  });
});

describe("the install's log tells of a lost patch or too old a toolchain", () => {
  const PATCH = `diff --git a/index.js b/index.js
--- a/index.js
+++ b/index.js
@@ -25,3 +25,4 @@
 
 module.exports = function(val, options) {
+  // patched
   options = options || {};
`;
  /** That the after side's install says it, and the before side's does not. */
  function assertOnlyAfter(receipt, ...patterns) {
    for (const pattern of patterns) {
      assert.match(logOf(receipt, "after/install/1"), pattern);
      assert.doesNotMatch(logOf(receipt, "before/install/1"), pattern);
    }
  }

  test("pnpm, though the project has turned its warnings off", async () => {
    const more = { packageManager: "pnpm@9.15.9", pnpm: { patchedDependencies: { ms: "ms.patch" } } };
    const files = { "package.json": manifest("node --test", more), "ms.patch": PATCH, ".npmrc": "loglevel=error\n", "a.test.js": PASSING };
    assertOnlyAfter(await receiptOf(project(files), "--upgrade", MS), /Could not apply patch .*\/node_modules\/ms$/m, /^twinrun: ms is installed at 2.1.3$/m);
  });

  test("Yarn keeps a `patch:` on, and fails when it no longer applies", async () => {
    const files = { "package.json": withRanges({ ms: "patch:ms@npm%3A2.1.2#./ms.patch" }, { packageManager: "yarn@4.10.3" }), "ms.patch": PATCH, "a.test.js": PASSING };
    assert.match(logOf(await verify("regression", project(files), MS), "after/upgrade/1"), /Cannot apply hunk/);
  });

  test("Yarn, of a package for a later Node.js", slow, async () => {
    const engines = (node) => execFileSync("tar", ["-cz", "package"], { cwd: project({ "package/package.json": { name: "a", version: "1.0.0", engines: { node } } }) });
    const side = (file) => ({ "package.json": withRanges({ a: `file:${file}` }, { packageManager: "yarn@1.22.22" }) });
    const folder = repository({ ...side("1.tgz"), "1.tgz": engines(">=8"), "2.tgz": engines(">=99") }, side("2.tgz"));
    assertOnlyAfter(await receiptOf(folder, ...REVISIONS), /^twinrun: a@1.0.0 needs Node.js >=99, and this is \d/m);
  });

  test("Cargo, of a `[replace]` and of the project's `rust-version`", async () => {
    const files = {
      "Cargo.toml": `[package]\nname = "a"\nversion = "0.1.0"\nrust-version = "1.60"\n[dependencies]\nitoa = "=1.0.11"\n[replace]\n"itoa:1.0.11" = { path = "fork" }\n`,
      "fork/Cargo.toml": `[package]\nname = "itoa"\nversion = "1.0.11"\n`,
      "fork/src/lib.rs": "",
      "src/lib.rs": "",
      ...configured({ checks: [{ name: "build", run: "true" }] }),
    };
    assertOnlyAfter(await receiptOf(project(files), "--upgrade", "itoa@1.0.17"), /^twinrun: itoa is installed without its patch$/m, /itoa@1.0.17 requires rustc 1.68$/m);
  });
});

describe("an ignored test excuses no other failure", () => {
  /** The ignored test fails in each command. Those not named `alone…` have one more failure. */
  async function assertOnlyAlonePasses(files, commands, ignored, upgrade) {
    const { passed, log } = await passingAmong(commands, { files, manifest: Object.keys(files)[0], upgrade, ignored });
    assert.deepEqual(passed, Object.keys(commands).filter((name) => name.startsWith("alone")), log);
  }
  const OLD = `it("old", () => { throw new Error(); }); const { FAULT } = process.env;`;

  test("node:test and Mocha", async () => {
    const files = {
      "package.json": manifest("true", { devDependencies: { mocha: "10.8.2" } }),
      "a.js": `const { it } = require("node:test"); ${OLD} it("ends", () => { if (FAULT) setTimeout(() => { throw new Error(); }, 50); });`,
      "b.js": OLD,
      "teardown.js": `exports.mochaGlobalTeardown = () => void setTimeout(() => { throw new Error(); }, 50);`,
      "reporter.js": `module.exports = class { done(failures, end) { end(failures + Number(process.env.MORE)); } };`,
    };
    const commands = {
      "alone-node": "node --test a.js",
      "late-error": "FAULT=1 node --test a.js",
      "alone-mocha": "MORE=0 npx mocha b.js --reporter ./reporter.js",
      "teardown": "npx mocha b.js --require ./teardown.js",
      "reporter": "MORE=1 npx mocha b.js --reporter ./reporter.js",
    };
    await assertOnlyAlonePasses(files, commands, ["a.js::old", "b.js::old"], MS);
  });

  const withFaults = `${OLD} afterAll(() => { if (FAULT === "hook") throw new Error(); }); it("ends", async () => { if (FAULT === "stray") { Promise.reject(new Error()); await new Promise((go) => setTimeout(go, 20)); } });`;

  test("Jest", async () => {
    const files = { "package.json": manifest("true", { devDependencies: { jest: "29.7.0" } }), "a.test.js": `require("./a.js"); ${withFaults}`, "a.js": "exports.a = () => 1;" };
    const commands = { alone: "npx jest", hook: "FAULT=hook npx jest", coverage: `npx jest --coverage --coverageThreshold='{"global":{"functions":100}}'` };
    await assertOnlyAlonePasses(files, commands, ["a.test.js::old"], MS);
  });

  test("Vitest", async () => {
    const files = { "package.json": manifest("true", { devDependencies: { vitest: "3.2.4" } }), "a.test.js": withFaults };
    const run = "npx vitest run --globals";
    await assertOnlyAlonePasses(files, { alone: run, hook: `FAULT=hook ${run}`, stray: `FAULT=stray ${run}` }, ["a.test.js::old"], MS);
  });

  test("Go", async () => {
    const files = {
      "go.mod": "module a\n\ngo 1.21\n\nrequire github.com/pkg/errors v0.8.1\n",
      "a_test.go": `package a\nimport ("os"; "testing")\nfunc TestOld(t *testing.T) { t.Fail() }\nfunc TestMain(m *testing.M) { code := m.Run(); if os.Getenv("FAULT") != "" { panic(1) }; os.Exit(code) }`,
    };
    await assertOnlyAlonePasses(files, { alone: "go test", teardown: "FAULT=1 go test" }, ["a::TestOld"], "github.com/pkg/errors@v0.9.1");
  });

  test("Cargo", async () => {
    const files = {
      "Cargo.toml": `[package]\nname = "a"\nversion = "0.1.0"\n[dependencies]\nitoa = "=1.0.11"\n[[test]]\nname = "own"\nharness = false\n`,
      "src/lib.rs": "#[test] fn old() { panic!() }",
      "tests/own.rs": "fn main() { panic!() }",
    };
    await assertOnlyAlonePasses(files, { alone: "cargo test --lib", harness: "cargo test --tests" }, ["a (src/lib.rs)::old"], "itoa@1.0.15");
  });
});

describe("what the harness notes", () => {
  /** The facts of these kinds that a command leaves on the after side. */
  async function factsOf(command, kinds, files, head) {
    const checks = [{ name: "test", run: `${command}\ncat "$TWINRUN_REPORTS"/*.facts` }];
    const log = logOf(await receiptOf(repository({ ...files, ...configured({ checks }) }, head), ...REVISIONS), "after/test/1");
    return [...new Set(log.split("\n").filter((line) => kinds.includes(line.split("\t")[0])))].map((line) => line.replace("\t", " ")).sort();
  }

  for (const [command, devDependencies, ending, start] of [
    ["node --test", {}, "mjs", `import { it } from "node:test"; import { readFileSync } from "node:fs"; import "./code.mjs";`],
    ["npx jest", { jest: "29.7.0" }, "js", `const { readFileSync } = require("node:fs"); require("./code.js");`],
    ["npx vitest run --globals", { vitest: "3.2.4" }, "mjs", `import { readFileSync } from "node:fs"; import "./code.mjs";`],
  ]) {
    test(`the edited files that are read, and those that run, under ${command}`, async () => {
      const side = (ms) => ({
        "package.json": manifest(command, { dependencies: { ms }, devDependencies }),
        ...Object.fromEntries([`code.${ending}`, "golden.js", "other.js"].map((path) => [path, `// ${ms}`])),
      });
      const tests = { [`a.test.${ending}`]: `${start} it("reads", () => { readFileSync("golden.js"); readFileSync("code.${ending}"); });` };
      const facts = await factsOf(command, ["read", "ran"], { ...side("2.1.2"), ...tests }, side("2.1.3"));
      assert.deepEqual(facts.filter((fact) => !fact.endsWith(".json")), [`ran code.${ending}`, `read code.${ending}`, "read golden.js"]);
    });
  }

  test("the JavaScript tests that lead to no upgraded package", async () => {
    const tests = {
      "apart.js": `require("./plain"); require("once"); throw new Error();`,
      "direct.js": IS_NEW,
      "through-a-file.js": `require("./direct");`,
      "through-a-package.js": `require("debug");`,
      "computed.js": "require(process.env.NAME);",
      "unresolved.js": `import "@app/time";`,
      "with-set-up/a.js": "",
    };
    const side = (ms) => ({ "package.json": manifest("true", { dependencies: { ms, debug: "4.3.4", once: "1.4.0" } }) });
    const files = { ...side("2.1.2"), ...tests, "plain.js": "", "with-set-up/.mocharc.json": { require: "../direct.js" } };
    assert.deepEqual(await factsOf(`/opt/twinrun/packages apart ${Object.keys(tests).join(" ")}`, ["apart"], files, side("2.1.3")), ["apart apart.js"]);
  });

  test("the Go packages that lead to no upgraded module", slow, async () => {
    const side = (version) => ({ "go.mod": `module m\n\ngo 1.21\n\nrequire github.com/pkg/errors ${version}\n` });
    const files = { ...side("v0.8.1"), "a/a.go": `package a\nimport _ "github.com/pkg/errors"`, "b/b_test.go": `package b\nimport _ "m/a"`, "c/c_test.go": "package c" };
    assert.deepEqual(await factsOf("/opt/twinrun/packages apart m/a m/b m/c", ["apart"], files, side("v0.9.1")), ["apart m/c"]);
  });
});

test("without a lockfile, the before side is below the bound that a bot raises", slow, async () => {
  const wanting = (range) => ({ "package.json": manifest("node --test", { dependencies: { ms: range } }) });
  const folder = repository({ ...wanting("^2.0.0"), ".npmrc": "package-lock=false", "a.test.js": PASSING }, wanting("^2.1.3"));
  const { upgrades } = await verify("verified", folder, ["--base", "base"]);
  assert.deepEqual(upgrades.map(({ from, to }) => [from, to]), [["2.1.2", "2.1.3"]]);
});
