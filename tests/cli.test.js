// The program as a person or a script meets it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { appendFileSync, readFileSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { NODE_TOOLS, ROOT, TWINRUN } from "../scripts/lib/paths.js";
import { useGemServer } from "./support/gems.js";
import { SAMPLES, processesWith, project, repository, run, scratch, slow, stored, twinrun, until, verify } from "./support/processes.js";
import { MS, PASSING, hangingFiles, manifest, npmFiles } from "./support/projects.js";
import { API_TOKEN, startStack } from "./support/stack.js";

const CLEAN = npmFiles(`test("a", () => {});`);

test("the result goes to standard output and progress to standard error; the folder is untouched", async () => {
  const folder = project(npmFiles(`test("breaks \\x1b[2J", () => assert.ok(!isNew, "\\x1b]0;title\\x07 the reason"));`));
  const listing = () => execFileSync("find", [folder, "-printf", "%p %s %T@\n"], { encoding: "utf8" });
  const original = listing();
  const { code, stdout, stderr } = await twinrun(["verify", folder, "--upgrade", MS]);
  assert.equal(code, 1);
  assert.match(stdout, /^regression: After the upgrade, 1 test that passed fails\.\n[^]*ms 2\.1\.2 → 2\.1\.3[^]*the reason[^]*Next\n/);
  assert.match(stderr, /before +install +running[^]*after +test +[\d.]+ s +exit 1/);
  assert.ok(!(stdout + stderr).includes("\x1b"));
  assert.equal(listing(), original);
});

test("two processes that start together build one image, and leave only that behind", slow, async () => {
  const env = { TWINRUN_HOME: scratch() };
  const receipts = await Promise.all([1, 2].map(() => verify("verified", project(CLEAN), MS, env)));
  assert.deepEqual(receipts.map(({ images }) => images[0].built).sort(), [false, true]);
  assert.deepEqual([stored(env.TWINRUN_HOME, "sessions"), stored(env.TWINRUN_HOME, "images").length], [[], 2]);
});

test("Ctrl-C leaves no process, mount or image of the run", slow, async () => {
  const [home, marker] = [scratch(), `cli-test-${process.pid}`];
  const running = twinrun(["verify", project(hangingFiles(marker)), "--upgrade", MS], { TWINRUN_HOME: home });
  await until("a check", () => processesWith(marker).length > 0);
  running.child.kill("SIGINT");
  assert.equal((await running).code, 4);
  assert.deepEqual([processesWith(marker), stored(home, "sessions"), stored(home, "images").length], [[], [], 2]);
  assert.ok(!readFileSync("/proc/self/mountinfo", "utf8").includes(home));
});

test("the answer and the exit do not wait for deleting, which is done afterwards", slow, async () => {
  const env = { TWINRUN_HOME: scratch() };
  await verify("verified", project(CLEAN), MS, env);
  const store = join(env.TWINRUN_HOME, "store-v1");
  // Whoever deletes takes this lock first, so holding it makes the disk as slow as can be.
  const holder = run("flock", [join(store, readdirSync(store)[0], "refuse"), "sh", "-c", "echo held; read -r _"]);
  try {
    await until("the lock", () => holder.output.stdout);
    await verify("verified", project(CLEAN), MS, env);
    assert.ok(stored(env.TWINRUN_HOME, "refuse").length > 0);
  } finally {
    holder.child.stdin.end();
  }
  await until("an empty folder", () => stored(env.TWINRUN_HOME, "refuse").length === 0, 60);
});

test("a regression is shown while its culprit is sought, and Ctrl-C then keeps it", slow, async () => {
  const dependencies = { ms: "2.1.2", isarray: "2.0.4" };
  // Only a trial has one upgrade without the other, and it never ends.
  const tests = `if (isNew !== (require("isarray/package.json").version === "2.0.5")) setInterval(() => {}, 1000);
    test("breaks", () => assert.ok(!isNew));`;
  const folder = project(npmFiles(tests, { "package.json": manifest("node --test", { dependencies }) }));
  const running = twinrun(["verify", folder, "--upgrade", MS, "--upgrade", "isarray@2.0.5"]);
  await until("a trial", () => running.output.stderr.includes("test, trial"));
  const early = { ...running.output };
  running.child.kill("SIGINT");
  const { code, stdout } = await running;
  assert.match(early.stderr, /^regression: After the upgrade, 1 test[^]*a\.test\.js::breaks[^]*The search for culprits goes on/m);
  assert.deepEqual([early.stdout, code], ["", 1]);
  assert.match(stdout, /^regression: [^]*The search for culprits was stopped/);
});

test("a folder as people keep it: Windows line ends, a virtualenv, node_modules, odd names", slow, async () => {
  const folder = project({
    "package.json": `\ufeff${JSON.stringify(manifest(), null, "\t").replaceAll("\n", "\r\n")}`,
    "tests with 'quotes' $(id)/é.test.js": PASSING,
    "node_modules/ms/package.json": { version: "0.0.0" },
    "env/pyvenv.cfg": "",
  });
  symlinkSync("/usr/bin/python3", join(folder, "env/python"));
  assert.equal((await verify("verified", folder, "ms@^2.1.3")).upgrades[0].from, "2.1.2");
});

describe("bad input is exit 2, with the cause", () => {
  const withLink = () => {
    const folder = project(CLEAN);
    symlinkSync("/etc/passwd", join(folder, "link"));
    return folder;
  };
  const oversized = () => {
    const [folder, noise] = [project(CLEAN), randomBytes(10_000_000)];
    for (let count = 0; count < 21; count++) appendFileSync(join(folder, "large"), noise);
    return folder;
  };
  const script = (version) => `# /// script\n# dependencies = ["rich==${version}"]\n# ///\n`;
  const python = () => project({ "requirements.txt": "six==1.16.0" });
  for (const [what, folder, flags, words, options = {}] of [
    ["no such folder", () => join(scratch(), "missing"), ["--upgrade", MS], /cannot open/],
    ["no manifest", () => project({ "a.js": "" }), ["--upgrade", MS], /no manifest/],
    ["a broken manifest", () => project({ "package.json": "{\n,}" }), ["--upgrade", MS], /`package.json` is invalid.* line 2/],
    ["a broken config", () => project({ ...CLEAN, ".github/twinrun.yml": "\ncheks: []" }), ["--upgrade", MS], /line 2/],
    ["a package that is not in the lockfile", () => SAMPLES[0].path, ["--upgrade", "left-pad@1.3.0"], /`left-pad` is not a dependency/],
    ["an unknown npm package", () => project(CLEAN), ["--upgrade", "twinrun-unknown@1.0.0"], /`twinrun-unknown` is not a dependency/, slow],
    ["an unknown npm version", () => project(CLEAN), ["--upgrade", "ms@99.0.0"], /registry has no `ms@99.0.0`/],
    ["an unknown npm tag", () => project(CLEAN), ["--upgrade", "ms@newest"], /registry has no `ms@newest`/, slow],
    ["a malformed npm version", () => project(CLEAN), ["--upgrade", "ms@2,1,3"], /registry has no `ms@2,1,3`/, slow],
    ["an unknown Python package", python, ["--upgrade", "twinrun-unknown@1"], /`twinrun-unknown` is not a dependency/, slow],
    ["an unknown Python version", python, ["--upgrade", "six@99"], /registry has no `six@99`/],
    ["an empty Python range", python, ["--upgrade", "six@>=99"], /registry has no `six@>=99`/, slow],
    ["a malformed Python version", python, ["--upgrade", "six@^1"], /no Python version/],
    ["a link that leaves the folder", withLink, ["--upgrade", MS], /"link" points to "\/etc\/passwd"/],
    ["a folder over 200 MB", oversized, ["--upgrade", MS], /larger than 200 MB/, slow],
    ["--base outside git", () => project(CLEAN), ["--base", "main"], /not a git repository/],
    ["an unknown revision", () => repository(CLEAN, {}), ["--base=--help"], /`--help` is no revision/],
    ["revisions with no upgrade", () => repository(CLEAN, { "b.js": "" }), ["--base", "base"], /moves no dependency/],
    ["a bump of inline script metadata", () => repository({ "a.py": script(1) }, { "a.py": script(2) }), ["--base", "base"], /`a.py` \(inline script metadata\)/],
    ["a config that is not there", () => project(CLEAN), ["--upgrade", MS, "--config", "missing.yml"], /cannot read the config `missing.yml`/],
    ["no key for Token Factory", () => project(CLEAN), ["--upgrade", MS, "--public", "--backend", "token-factory"], /TOKEN_FACTORY_API_KEY/],
  ]) {
    test(what, options, async () => {
      const { code, stdout, stderr } = await twinrun(["verify", folder(), ...flags, "--json"]);
      assert.match(stderr, words);
      assert.match(JSON.parse(stdout).error.message, words);
      assert.equal(code, 2);
    });
  }

  test("flags that make no sense", async () => {
    for (const flags of [[], ["--upgrade", "a@1;id"], ["--upgrade", MS, "--base", "main"], ["--upgrade", MS, "--head", "x"]]) {
      const { code, stdout } = await twinrun(["verify", project(CLEAN), ...flags]);
      assert.deepEqual([code, stdout], [2, ""]);
    }
  });
});

describe("doctor", () => {
  async function assertWorking(flags, ecosystems) {
    const { code, stdout } = await twinrun(["doctor", "--json", ...flags]);
    const { findings } = JSON.parse(stdout);
    assert.deepEqual([code, findings.map(({ name, ok }) => [name, ok])], [0, ["backend", ...ecosystems].map((name) => [name, true])]);
  }

  test("tries one ecosystem in a sandbox", slow, () => assertWorking(["--only", "python"], ["python"]));

  test("tries each ecosystem in a sandbox", slow, async () => {
    await useGemServer();
    await assertWorking([], ["npm", "python", "go", "cargo", "bundler", "maven", "gradle"]);
  });

  test("says what to install", async () => {
    const { code, stdout } = await run(TWINRUN, ["doctor"], { PATH: scratch() });
    assert.equal(code, 4);
    assert.match(stdout, /^FAIL +backend .*apt-get install bubblewrap/);
  });

  test("checks a server, its token and its backend", slow, async (t) => {
    const stack = await startStack();
    t.after(stack.stop);
    const examine = (TWINRUN_TOKEN) => twinrun(["doctor", "--server", stack.url], { TWINRUN_TOKEN });
    assert.equal((await examine(API_TOKEN)).code, 0);
    assert.match((await examine("wrong")).stdout, /^FAIL.*401/);
    await stack.sandboxd.stop();
    assert.match((await examine(API_TOKEN)).stdout, /^FAIL.*cannot reach the sandbox service/m);
  });
});

test("`npm start -- --once` verifies two samples and prints a page", slow, async () => {
  const { code, stdout, stderr } = await run(join(NODE_TOOLS, "node"), [join(ROOT, "scripts/start.js"), "--once", "--port", "0"]);
  assert.equal(code, 0, stderr);
  assert.match(stdout, /^regression: [^]*\nbehaviour_changed: [^]*Run page: http:\/\/127\.0\.0\.1:\d+\/runs\/[0-9a-f]{32}\n$/);
});
