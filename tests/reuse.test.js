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
