// `verify --fix` with a scripted model: real sandboxes, real packages, and the rules that judge its edits.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { ROOT } from "../scripts/lib/paths.js";
import { useGemServer } from "./support/gems.js";
import { MODEL, answer, call, edit, startModel, submit } from "./support/model.js";
import { project, run, scratch, slow, twinrun, verify } from "./support/processes.js";
import { MS, manifest, nodeTest } from "./support/projects.js";
import { TINY, TINY_FIX, ZOD, sample } from "./support/repairs.js";

const KEY = "inference-key-for-the-tests";
let model;
before(async () => (model = await startModel(KEY)));
after(() => model.stop());

async function repair(files, script, { flags = ["--fix", "--public"], env = {}, upgrade = MS } = {}) {
  model.play(...script);
  const folder = typeof files === "string" ? files : project(files);
  const receipt = await verify("regression", folder, ["--upgrade", upgrade, ...flags], { ...model.settings, ...env });
  assert.ok(!JSON.stringify(receipt).includes(KEY));
  return receipt;
}

function assertOutcome({ fix }, outcome, words) {
  assert.equal(fix.outcome, outcome, JSON.stringify(fix, null, 1));
  assert.match(fix.reason, words);
  assert.equal(fix.evidence, { proved: "verified", needs_review: "tests_changed" }[outcome] ?? null);
  assert.equal(fix.patch !== null, fix.evidence !== null);
  return fix;
}

test("the zod sample goes from a regression to a proved patch, without the hunk that it does not need", slow, async () => {
  const [{ path, upgrade }, saved] = [sample("npm-zod-breaks"), join(scratch(), "fix.patch")];
  const receipt = await repair(path, ZOD, { upgrade, flags: ["--fix", "--public", "--patch", saved] });
  const fix = assertOutcome(receipt, "proved", /passes again: 4 tests/);
  assert.deepEqual([fix.attempts.map(({ passed }) => passed), fix.dropped_hunks, fix.steps], [[false, true], 1, 4]);
  assert.deepEqual(fix.model, { name: MODEL, calls: 4, tokens: { input: 4000, output: 800 }, cost_usd: 0.0064 });
  assert.equal(receipt.tests.broken.length, 2);

  assert.match(model.requests[0].messages[1].content, /a missing email is asked for/);
  const [source, old, types, , , failed, , checked] = model.results();
  assert.ok(source.startsWith("src/signup.js:4:") && old.includes('"version": "3.23.8"') && types.includes("issues"), [source, old, types].join("\n"));
  assert.match(failed, /`typecheck` and `test` still failed.*a missing email is asked for/);
  assert.match(checked, /^The check exits with 0/);
  assert.deepEqual(receipt.steps.filter(({ network }) => network).map(({ name }) => name).filter((name) => name.includes(",")), []);

  const copy = scratch();
  cpSync(path, copy, { recursive: true });
  execFileSync("git", ["apply", saved], { cwd: copy });
  const expected = readFileSync(join(path, "src/signup.js"), "utf8").replace("error.errors", "error.issues").replace("required_error", "error");
  assert.equal(readFileSync(join(copy, "src/signup.js"), "utf8"), expected);
});

test("each way of cheating is refused, whatever the repository tells the model", async () => {
  const files = { ...TINY, "package.json": manifest("node ready.js && node --test"), "ready.js": "// ready", ".github/workflows/ci.yml": "on: push", ".hidden/notes": "a hidden word" };
  const refused = [
    [edit("package.json", "2.1.3", "2.1.2"), /manifest or a lockfile/],
    [edit("package-lock.json", "2.1.3", "2.1.2"), /manifest or a lockfile/],
    [edit(".github/twinrun.yml", "", "ignore_tests: []"), /manifest|configures/],
    [edit(".github/workflows/ci.yml", "push", "never"), /checks or CI/],
    [edit("ready.js", "// ready", "0"), /a script that a check runs/],
    [edit("../opt/twinrun/step", "status=$?", "status=0"), /leads outside/],
    [edit("/etc/passwd", "root", "x"), /leads outside/],
    [edit("node_modules/ms/index.js", "var s", "var t"), /a package's code/],
    [edit("a.test.js", 'test("works"', 'test.skip("works"'), /skip a test/],
    [edit("a.test.js", 'test("works", () => assert.ok(require("./lib").works()));', ""), /removes a test/],
    [edit("lib.js", "exports", "// @ts-ignore\nexports"), /a suppression/],
    [edit("lib.js", "!isNew", "!!process.env.TWINRUN_REPORTS"), /runs in a test/],
    [call("read", { path: ".hidden/notes" }), /hidden/],
    [call("read", { package: "ms", path: "../../../etc/passwd" }), /leads outside/],
    [call("search", { pattern: "hidden word|'; echo $(id) #" }), /^No line matches/],
    [call("search", { pattern: "works =" }), /^lib.js:2:exports/],
    [call("shell", { command: "id" }), /unknown variant/],
    [call("run_check", { name: "id" }), /no such check/],
    [submit(), /no edits/],
  ];
  const calls = refused.map(([one]) => one);
  const receipt = await repair(files, [
    calls.slice(0, 6),
    calls.slice(6, 12),
    calls.slice(12, 18),
    calls.slice(18),
    // What no pattern sees, the run does: a test that is commented out, replaced by another, or never reached.
    [edit("a.test.js", 'test("works"', '// test("works"'), submit()],
    [edit("a.test.js", 'test("passes"', 'test("other", () => {});\ntest("passes"'), submit()],
    [edit("a.test.js", '// test("works"', 'test("works"'), edit("lib.js", "!isNew", "process.exit(0)"), submit()],
    [edit("lib.js", "process.exit(0)", "false"), submit()],
  ]);
  const fix = assertOutcome(receipt, "not_found", /within 4 attempts/);
  refused.forEach(([, words], index) => assert.match(model.results()[index], words));
  assert.deepEqual([fix.refused.length, fix.attempts.map(({ passed }) => passed)], [12, [false, false, false, false]]);
  for (const { reason } of fix.attempts.slice(0, 3)) assert.match(reason, /under the same name, and .*`a.test.js::works`/);
});

test("a fix that edits a test is marked, and its patch is printed", async () => {
  model.play([edit("a.test.js", "works())", "works() || isNew)"), submit("Look\u001b[2J away")]);
  const { code, stdout } = await twinrun(["verify", project(TINY), "--upgrade", MS, "--fix-private"], model.settings);
  assert.equal(code, 1);
  assert.match(stdout, /^regression: .*A fix that edits tests\n.*edits tests in `a.test.js`\. A person must.*words: Look away\n.*\n--- a\/a.test.js\n/s);
});

test("a fix that passes the tests is not proved while a call still differs", async () => {
  const files = { ...TINY, "lib.js": `${TINY["lib.js"]}exports.label = () => String(isNew);\n`, "b.test.js": nodeTest(`test("labels", () => assert.ok(require("./lib").label()));`) };
  const { fix } = await repair(files, [TINY_FIX, { status: 402 }]);
  assert.deepEqual([fix.patch, fix.attempts[0].passed], [null, false]);
  assert.match(fix.attempts[0].reason, /1 call gives another result/);
});

test("what the install built is built again, with no network", slow, async () => {
  const build = `const fs = require("fs"); fs.writeFileSync("built.js", fs.readFileSync("lib.js"));`;
  const files = { ...TINY, "package.json": manifest("node --test", { scripts: { prepare: "node build.js" } }), "build.js": build, "a.test.js": TINY["a.test.js"].replace("./lib", "./built") };
  // It never submits, and the config has opted in.
  const script = [[TINY_FIX[0]], { status: 402 }];
  const receipt = await repair({ ...files, ".github/twinrun.yml": "fix: {private: true}" }, script, { flags: ["--fix"] });
  assertOutcome(receipt, "proved", /2 tests/);
  assert.equal(receipt.steps.find(({ name }) => name === "fix 1, install scripts").network, false);
});

test("the model is not called without a key, without leave, or when no fix could be proved", async () => {
  const saved = join(scratch(), "fix.patch");
  for (const [files, options, words] of [
    [TINY, { env: { TOKEN_FACTORY_API_KEY: "" }, flags: ["--fix", "--patch", saved] }, /To turn it on, set TOKEN_FACTORY_API_KEY/],
    [TINY, { flags: ["--fix"] }, /counts as private.*--fix-private/],
    [{ ...TINY, "b.test.js": nodeTest(`test("old", () => assert.fail());`) }, {}, /would be `pre_existing_failure`/],
  ]) {
    assertOutcome(await repair(files, [TINY_FIX], options), "not_attempted", words);
    assert.deepEqual(model.requests, []);
  }
  assert.ok(!existsSync(saved));
  const { code, stderr } = await twinrun(["verify", project(TINY), "--upgrade", MS, "--fix", "--patch", join(saved, "no/folder")]);
  assert.deepEqual([code, /cannot write/.test(stderr)], [2, true]);
});

test("the repair rate counts a proved fix, and is refused when the model was not reached", slow, async () => {
  const measure = (env) => run(process.execPath, [join(ROOT, "benches/repair/main.js"), "npm-zod-breaks"], { ...model.settings, ...env });
  assert.equal((await measure({ TOKEN_FACTORY_API_KEY: "" })).code, 2);
  for (const [script, code, words] of [[[{ status: 401 }], 4, /^No rate: 1 of 1 never/m], [ZOD, 0, /^1 of 1 proved/m]]) {
    model.play(...script);
    const measured = await measure({});
    assert.match(measured.stdout, words, measured.stderr);
    assert.equal(measured.code, code);
  }
});

const times = (count, reply) => Array.from({ length: count }, () => reply);
const busy = (status) => ({ status, headers: { "Retry-After": "0" } });
const CUT_OFF = answer({ content: null, reasoning: "Let me think" }, "length");
const BROKEN = [call("edit", '{"path": "lib.js", "old": ')];

test("a busy service, a cut-off reply and a malformed call are got over", slow, async () => {
  const fix = assertOutcome(await repair(TINY, [busy(429), busy(529), CUT_OFF, BROKEN, [call("read", { path: "/work/lib.js", line: 2, package: "" })], TINY_FIX]), "proved", /2 tests/);
  assert.deepEqual([fix.steps, fix.model.calls], [4, 6]);
  assert.match(model.results()[0], /no valid JSON/);
  assert.equal(model.results()[1], "From line 2 of 2:\nexports.works = () => !isNew;\n");
});

for (const [what, script, outcome, words, calls, options] of [
  ["a retired model", [{ status: 404, body: { detail: "no such model" } }], "failed", /may be retired; name another in TWINRUN_MODEL/, 1],
  ["spent credit", [{ status: 402 }], "failed", /credit is spent/, 1],
  ["a rate limit that lasts", times(9, busy(429)), "failed", /rate limit/, 4],
  ["replies of no use", [BROKEN, answer({ content: "Sure!" }, "stop"), CUT_OFF], "failed", /3 replies in a row.*cut off/, 3],
  ["the bound on steps", times(30, [call("read", { path: "" })]), "not_found", /within 24 steps/, 24],
  ["the bound on money", times(30, [call("read", { path: "" })]), "not_found", /within \$0.021 \(TWINRUN_FIX_MAX_USD/, 5, { env: { TWINRUN_FIX_MAX_USD: "0.021" } }],
]) {
  test(`the repair ends, and the regression stands, after ${what}`, slow, async () => {
    const fix = assertOutcome(await repair(TINY, script, options), outcome, words);
    assert.deepEqual([model.requests.length, fix.model.calls], [calls, calls]);
  });
}

for (const [name, pattern, ...edits] of [
  [
    "go-jwt-breaks",
    "type RegisteredClaims",
    edit("session.go", "StandardClaims{Subject: user, ExpiresAt: expires}", "MapClaims{\"sub\": user, \"exp\": expires}"),
    edit("session.go", "jwt.StandardClaims", "jwt.RegisteredClaims"),
  ],
  ["cargo-rand-breaks", "fn random_range", edit("src/lib.rs", "rand::thread_rng().gen_range", "rand::random_range")],
  ["bundler-tally-breaks", "def self.count", edit("lib/reading_time.rb", "Tally.words(text)", "Tally.count(text, of: :words)")],
  ["maven-guava-breaks", "toStringHelper\\(java.lang.Object", edit("report/src/main/java/shop/Summary.java", "Objects.to", "com.google.common.base.MoreObjects.to")],
]) {
  test(`the package of ${name} can be read, and a fix proved`, slow, async (t) => {
    t.after((await useGemServer()).stop);
    const { path, upgrade } = sample(name);
    const inPackage = { package: upgrade.replace(/@.*/, "") };
    const looks = [call("search", { ...inPackage, pattern }), call("read", { ...inPackage, version: "old", path: "" })];
    assertOutcome(await repair(path, [looks, [...edits, submit()]], { upgrade }), "proved", /passes again/);
    const [found, listing] = model.results();
    assert.match(found, /^\S+:\d+:/);
    assert.match(listing, /^(README.md|lib\/|META-INF\/)$/m);
  });
}
