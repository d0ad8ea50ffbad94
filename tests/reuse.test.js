// The next upgrade of the same code takes over the before side, and nothing else does.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chmodSync, cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { useGemServer } from "./support/gems.js";
import { startGitHub } from "./support/github.js";
import { SAMPLES, project, repository, scratch, slow, step, verify, verifySample, write } from "./support/processes.js";
import { MS, PASSING, UPGRADE, manifest, npmFiles } from "./support/projects.js";
import { startStack } from "./support/stack.js";

await useGemServer();
const ON = { TWINRUN_REUSE_HOURS: "1" };
const LOAD = `node -e 'require("ms")("1s")'`;
const isReused = (receipt) => receipt.steps.some(({ reused }) => reused);
/** The store outlives the tests, so their files must be new each time. */
const unique = () => ({ unique: randomUUID() });

test("another upgrade reuses the before side, but is never blamed on its word", async () => {
  const tests = `const fs = require("node:fs"); require("is-number")(1); require("isarray")([]);
    test("starts clean", () => {
      for (const path of ["left", "node_modules/left", "/tmp/left", process.env.HOME + "/left"]) fs.writeFileSync(path, "", { flag: "wx" });
    });
    test("breaks", () => assert.ok(!isNew));`;
  const dependencies = { ms: "2.1.2", "is-number": "6.0.0", isarray: "2.0.4" };
  const folder = project(npmFiles(tests, { "package.json": manifest("node --test", { dependencies }), ...unique() }));
  assert.ok(!isReused(await verify("verified", folder, "is-number@7.0.0", ON)));

  const next = await verify("verified", folder, "isarray@2.0.5", ON);
  assert.deepEqual(next.upgrades.map(({ name, from, to }) => [name, from, to]), [["isarray", "2.0.4", "2.0.5"]]);
  assert.deepEqual([step(next, "before/test/1").reused, next.tests.before.passed, next.tests.after.passed], [true, 2, 2]);
  assert.match(next.notes.join(), /The before side is that of a run on the same files/);

  const broken = await verify("regression", folder, MS, ON);
  assert.deepEqual([isReused(broken), Boolean(step(broken, "both/rewind/1")), broken.tests.broken], [false, true, ["a.test.js::breaks"]]);
  assert.ok(step(broken, "before/test, tests in doubt/1"));
});

test("noise that is new keeps the before side, and a call that differs each time does not", slow, async () => {
  const code = `const text = require("node:fs").readFileSync("package.json", "utf8");
    const isNoisy = text.includes("2.0.5") || process.env.TWINRUN_ONLY;
    exports.word = () => require("ms")(text.includes("2.1.3") ? "2s" : "1s");
    exports.chance = () => require("ms")(isNoisy ? process.hrtime()[1] / 1e7 : 1);`;
  const dependencies = { ms: "2.1.2", "is-number": "6.0.0", isarray: "2.0.4" };
  const tests = `require("is-number")(1); require("isarray")([]);
    for (const name of ["word", "chance"]) test(name, () => assert.ok(require("./a.js")[name]()));`;
  const folder = project(npmFiles(tests, { "a.js": code, "package.json": manifest("node --test", { dependencies }), ...unique() }));
  await verify("verified", folder, "is-number@7.0.0", ON);
  const noisy = await verify("verified", folder, "isarray@2.0.5", ON);
  assert.deepEqual([isReused(noisy), noisy.steps.filter(({ name }) => name.endsWith("calls in doubt")).map(({ side }) => side).sort()], [true, ["after", "before", "before"]]);
  const changed = await verify("behaviour_changed", folder, MS, ON);
  assert.deepEqual([isReused(changed), Boolean(step(changed, "both/rewind/1"))], [false, true]);
});

test("a warning about Node.js that the kept side had too does not make it run again", slow, async () => {
  const folder = project(npmFiles(`test("a", () => require("ms")(1));`, {
    "own/package.json": { name: "own", version: "1.0.0", engines: { node: ">=999" } },
    "package.json": manifest("node --test", { dependencies: { ms: "2.1.2", own: "file:own" } }),
    ...unique(),
  }));
  assert.match(step(await verify("verified", folder, MS, ON), "before/install/1").log, /EBADENGINE/);
  assert.ok(isReused(await verify("verified", folder, MS, ON)));
});

test("a changed file or mode, a failing before side and `--fresh` each make it run again", async () => {
  const folder = project({ "package.json": manifest("sh check"), check: `${LOAD} && echo '# pass 1'`, ...unique() });
  const reuses = async (evidence, ...flags) => Boolean(step(await verify(evidence, folder, ["--upgrade", MS, ...flags], ON), "both/rewind/1"));
  assert.equal(await reuses("verified"), false);
  assert.equal(await reuses("verified", "--fresh"), false);
  assert.equal(await reuses("verified"), true);
  chmodSync(join(folder, "check"), 0o755);
  assert.equal(await reuses("verified"), false);
  write(folder, { check: "echo '# fail 1'; exit 1" });
  assert.deepEqual([await reuses("pre_existing_failure"), await reuses("pre_existing_failure")], [false, false]);
});

/** Each run of its check adds a line to a file among npm's caches, and prints those that it found there. */
const marking = (commit, dependencies = { ms: "2.1.2" }) => ({
  "package.json": manifest("sh check", { dependencies }),
  check: `set -e; ${LOAD}; marks=~/.npm/_cacache/marks; touch $marks; echo "found: $(paste -sd, $marks)"
    echo "${commit} $(node -p 'require("ms/package.json").version')" >>$marks; echo '# pass 1'`,
});
const marksFound = (receipt) => ["before", "after"].map((side) => step(receipt, `${side}/test/1`).log.match(/^found: (.*)$/m)[1]);
const git = (folder, ...words) => execFileSync("git", ["-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com", ...words], { stdio: "pipe" });
const commit = (folder, files) => git(write(folder, files), "commit", "--all", "--message", "next");

test("a new commit gets the caches of the default branch's before side, and nothing that an after side or another branch wrote", async () => {
  const folder = repository({}, { ...marking("first"), ...unique() });
  const found = async (...change) => marksFound(await verify("verified", folder, change.length > 0 ? change : MS, ON));
  git(folder, "switch", "--create", "theirs");
  commit(folder, marking("theirs"));
  assert.deepEqual(await found(), ["", ""]);
  git(folder, "switch", "main");
  assert.deepEqual(await found(), ["", ""]);
  commit(folder, marking("second"));
  assert.deepEqual(await found(), ["first 2.1.2", "first 2.1.2"]);
});

test("caches stay with their folder, `--fresh` replaces them, and a before side that fails with them starts again", slow, async () => {
  const folder = repository({}, { ...marking("first"), ...unique() });
  const run = (place, ...flags) => verify("verified", place, ["--upgrade", MS, ...flags], ON);
  await run(folder);
  assert.deepEqual(marksFound(await run(repository({}, { ...marking("other"), ...unique() }))), ["", ""]);
  commit(folder, marking("second"));
  assert.deepEqual(marksFound(await run(folder, "--fresh")), ["", ""]);
  commit(folder, marking("third"));
  assert.equal(marksFound(await run(folder))[0], "second 2.1.2");
  commit(folder, { check: `set -e; [ ! -e ~/.npm/_cacache/marks ]; ${LOAD}; echo '# pass 1'` });
  assert.match((await run(folder)).restarts.join(), /with the caches of an earlier commit/);
});

test("a new commit is built from its own code, and finds no program of the commit before", slow, async () => {
  const { path, upgrade } = SAMPLES.find(({ folder }) => folder === "cargo-itoa-clean");
  const [manifest, source] = ["Cargo.toml", "src/lib.rs"].map((file) => readFileSync(join(path, file), "utf8"));
  const checks = [{ name: "test", run: "find $CARGO_TARGET_DIR -type f -name 'gone*' || true; cargo build && cargo test" }];
  const folder = repository({}, { "Cargo.toml": manifest, "src/lib.rs": source, "src/bin/gone.rs": "fn main() {}", ".github/twinrun.yml": { checks }, ...unique() });
  await verify("verified", folder, upgrade, ON);
  commit(folder, { "src/bin/gone.rs": null, "src/lib.rs": `${source}\n#[test] fn is_new() {}` });
  const receipt = await verify("verified", folder, upgrade, ON);
  assert.ok(step(receipt, "both/checkout with caches/1"));
  assert.match(step(receipt, "before/test/1").log, /is_new \.\.\. ok/);
  assert.doesNotMatch(step(receipt, "before/test/1").log, /gone|Compiling itoa/);
});

test("a before side that fails only with the kept caches is run afresh", slow, async () => {
  const check = `set -e; mkdir -p ~/.npm/_cacache; mkdir ~/.npm/_cacache/once; ${LOAD}; echo '# pass 1'`;
  const folder = project({ "package.json": manifest("sh check"), check, ...unique() });
  await verify("verified", folder, MS, ON);
  assert.match((await verify("verified", folder, MS, ON)).restarts.join(), /not with that run's caches/);
});

test("the App reuses a public repository's before side, and keeps nothing of a private one's", async (t) => {
  const github = await startGitHub();
  const stack = await startStack({ settings: { ...github.site, ...github.credentials, ...ON } });
  t.after(() => stack.stop().then(github.stop));
  github.worker = stack.url;
  for (const visibility of ["private", "public"]) {
    const repository = github.create({ "package.json": manifest(), "a.test.js": PASSING }, { visibility });
    const check = async (files) => {
      const { conclusion, details_url } = await github.concluded(repository, (await github.open(repository, files)).sha);
      assert.equal(conclusion, "success");
      return stack.receipt(details_url.split("/").pop());
    };
    assert.ok(!isReused(await check(UPGRADE)));
    const isPublic = visibility === "public";
    assert.equal(stack.proxy.exchanges.some(({ requestBody }) => requestBody.includes("twinrun/before:")), isPublic);
    if (isPublic) assert.ok(isReused(await check({ ...UPGRADE, "README.md": "" })));
  }
});

test("in the App, caches come from the default branch's tip alone, whatever a pull request starts from or aims at", slow, async (t) => {
  const github = await startGitHub();
  const stack = await startStack({ settings: { ...github.site, ...github.credentials, ...ON } });
  t.after(() => stack.stop().then(github.stop));
  github.worker = stack.url;
  const repository = github.create({ ...marking("old"), ...unique() }, { visibility: "public" });
  const upgrade = { "package.json": marking("", { ms: "2.1.3" })["package.json"] };
  const found = async (files, options) => {
    const { details_url } = await github.concluded(repository, (await github.open(repository, files, options)).sha);
    return marksFound(await stack.receipt(details_url.split("/").pop()));
  };
  repository.commit("behind", upgrade);
  repository.commit("main", marking("first"));
  assert.deepEqual(await found(null, { head: "behind" }), ["", ""]);
  repository.commit("theirs", marking("theirs"));
  repository.git("branch", "onto-theirs", "theirs");
  assert.deepEqual(await found(upgrade, { base: "theirs", head: "onto-theirs" }), ["", ""]);
  assert.deepEqual(await found(upgrade), ["", ""]);
  repository.commit("main", marking("second"));
  assert.deepEqual(await found(upgrade), ["first 2.1.2", "first 2.1.2"]);
});

for (const sample of SAMPLES.filter(({ folder }) => /^(?!npm).*-clean$/.test(folder))) {
  test(`samples/${sample.folder}`, slow, async () => {
    const path = write(scratch(), unique());
    cpSync(sample.path, path, { recursive: true });
    const [first, second] = [await verifySample({ ...sample, path }, [], ON), await verifySample({ ...sample, path }, [], ON)];
    assert.deepEqual([isReused(first), isReused(second), second.upgrades, second.tests], [false, true, first.upgrades, first.tests]);
  });
}

test("a kept build never stands in for the head's own code", async () => {
  const { path, upgrade } = SAMPLES.find(({ folder }) => folder === "cargo-itoa-clean");
  const [manifest, source] = ["Cargo.toml", "src/lib.rs"].map((file) => readFileSync(join(path, file), "utf8"));
  const base = { "Cargo.toml": manifest, "src/lib.rs": source, ...unique() };
  const folder = repository(base, { "Cargo.toml": manifest.replace("1.0.11", "1.0.15"), "src/lib.rs": source.replace('join("-")', 'join("+")') });
  // The nearest tag is a part of the before side, so both runs need the same.
  execFileSync("git", ["checkout", "--quiet", "base"], { cwd: folder });
  await verify("verified", folder, upgrade, ON);
  assert.ok(step(await verify("regression", folder, ["--base", "base", "--head", "head"], ON), "both/rewind/1"));
});
