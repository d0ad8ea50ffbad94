// The evidence rules, end to end: real installs and real test runs, through the CLI in process.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { NO_EXTRAS, project, repository, run, slow, step, twinrun, verify, write } from "./support/processes.js";
import { BREAKING, MS, PASSING, manifest, nodeTest, npmFiles } from "./support/projects.js";
import { listen } from "./support/proxy.js";
import { SANDBOX_TOKEN, startSandboxes } from "./support/stack.js";

describe("an upgrade", () => {
  test("that makes a test file exit early with 0 is a regression", async () => {
    const { tests } = await verify("regression", project(npmFiles(`if (isNew) process.exit(0); test("a", () => {});`)), MS);
    assert.deepEqual(tests.vanished, ["a.test.js::a"]);
  });

  test("is not blamed for a test that fails once", slow, async (t) => {
    const { proxy, stop } = await startSandboxes();
    t.after(stop);
    // Attempts share nothing, so the proxy tells the first on each side that it is the first.
    let checks = 0;
    const markFirst = (spawn) => (spawn.command.includes("step check") && ++checks <= 2 ? { ...spawn, env: { ...spawn.env, FIRST: "1" } } : spawn);
    proxy.fault = ({ url }) => url === "/v1/instances" && { rewrite: markFirst };
    const body = `test("steady", () => {}); test("flaky", () => assert.ok(!(isNew && process.env.FIRST)));`;
    const receipt = await verify("verified", project(npmFiles(body)), MS, { TWINRUN_LOCAL_URL: proxy.url, TWINRUN_LOCAL_TOKEN: SANDBOX_TOKEN });
    assert.deepEqual([receipt.tests.flaky, receipt.tests.broken], [["a.test.js::flaky"], []]);
    assert.equal(step(receipt, "after/test/2").image, step(receipt, "after/test/1").image);
  });

  test("is not verified when a check brings the old version back", async () => {
    const scripts = { pretest: "mkdir -p lib/node_modules && cp -R node_modules/old lib/node_modules/ms" };
    const files = { "package.json": manifest("node --test", { scripts, devDependencies: { old: "npm:ms@2.1.2" } }), "lib/a.test.js": PASSING };
    const { reason } = await verify("unverified", project(files), MS);
    assert.equal(reason, "The checks passed, but `ms` was 2.1.2 for them, not the new version.");
  });

  test("of a transitive dependency moves it and nothing else", slow, async () => {
    const body = `test("a", () => assert.equal(require("debug/package.json").version, "4.3.4"));`;
    const files = npmFiles(body, { "package.json": manifest("node --test", { dependencies: { debug: "4.3.4" } }) });
    assert.deepEqual((await verify("verified", project(files), MS)).upgrades, [{ name: "ms", from: "2.1.2", to: "2.1.3" }]);
  });

  test("that cannot install is a regression; a project that cannot is a mismatch", async () => {
    const failing = (condition) => {
      const postinstall = `node -e "process.exitCode = +(require('ms/package.json').version ${condition})"`;
      return project({ "package.json": manifest("true", { scripts: { postinstall } }) });
    };
    const receipt = await verify("regression", failing("=== '2.1.3'"), MS);
    assert.deepEqual(receipt.steps.filter(({ exit }) => exit > 0).map(({ id }) => id), ["after/install/1", "after/install/2"]);
    await verify("environment_mismatch", failing("!== '2.1.3'"), MS);
  });

  test("during a registry outage has no evidence", async (t) => {
    const down = await listen((_, response) => response.writeHead(503).end());
    t.after(down.stop);
    // Builds the Python image while the registry is up.
    await verify("unverified", project({ "requirements.txt": "six==1.16.0" }), "six@1.17.0");
    for (const [files, upgrade] of [[npmFiles(""), MS], [{ "requirements.txt": "six==1.16.0" }, "six@1.17.0"]]) {
      const env = { npm_config_registry: down.url, UV_DEFAULT_INDEX: down.url };
      const { code, stdout } = await twinrun(["verify", project(files), "--upgrade", upgrade, "--json"], env);
      const { status, evidence, error } = JSON.parse(stdout);
      assert.deepEqual([code, status, evidence], [4, "failed", null]);
      assert.match(error.message, /registry cannot be reached/);
    }
  });
});

describe("a failure on both sides", () => {
  test("that needs the network is named, and the suggested config leaves it out", slow, async () => {
    const live = `require("node:test")("live", () => fetch("https://service.invalid"));`;
    const using = await verify("needs_live_access", project({ "package.json": manifest(), "a.test.js": PASSING, "b.test.js": `require("ms"); ${live}` }), MS);
    assert.equal(using.suggested_config, null);
    const folder = project({ "package.json": manifest(), "a.test.js": PASSING, "b.test.js": `fetch("https://service.invalid");` });
    const { suggested_config, reason } = await verify("needs_live_access", folder, MS);
    assert.match(reason, /1 whole test file failing, 1 other still passing/);
    await verify("verified", write(folder, { ".github/twinrun.yml": suggested_config }), MS);
  });

  test("that the config leaves out hides nothing that comes after it", async () => {
    const files = npmFiles(`test("old", () => assert.fail());`, {
      "package.json": manifest("node --test a.test.js && node --test b.test.js"),
      "b.test.js": BREAKING,
      ".github/twinrun.yml": `ignore_tests: ["a.test.js::old"]`,
    });
    assert.deepEqual((await verify("regression", project(files), MS)).tests.broken, ["b.test.js::breaks"]);
  });

  test("that needs a service, or is the code's own, is named", slow, async () => {
    await verify("needs_local_service", project(npmFiles(`test("db", () => fetch("http://127.0.0.1:5432"));`)), MS);
    await verify("pre_existing_failure", project(npmFiles(`test("a", () => assert.fail());`)), MS);
  });
});

describe("a head", () => {
  const base = { "package.json": manifest(), "test/a.test.js": PASSING, "test/b.test.js": BREAKING };
  const upgraded = (script, more) => manifest(script, { dependencies: { ms: "2.1.3" }, ...more });
  const verifyHead = (evidence, head, files = base) =>
    verify(evidence, repository(files, { "package.json": upgraded(), ...head }), ["--base", "base", "--head", "head"]);

  for (const [what, file, head] of [
    ["deletes the failing test", "test/b.test.js", null],
    ["swaps the test script for `true`", "package.json", upgraded("true")],
  ]) {
    test(`that ${what} is not verified`, async () => {
      const receipt = await verifyHead("tests_changed", { [file]: head });
      assert.deepEqual([receipt.changed_test_files, receipt.tests.broken], [[file], ["test/b.test.js::breaks"]]);
    });
  }

  test("that rewrites a test in a file of any name is not verified", async () => {
    const files = { "package.json": manifest(), "a.test.js": `require("./lib/checks.js");`, "lib/checks.js": BREAKING };
    const receipt = await verifyHead("tests_changed", { "lib/checks.js": nodeTest(`test("breaks", () => {});`) }, files);
    assert.deepEqual(receipt.changed_test_files, ["lib/checks.js"]);
  });

  test("that only widens a range, with no lockfile, gets the newest version in it", slow, async () => {
    await verifyHead("regression", { "package.json": manifest(undefined, { dependencies: { ms: "~2.1.2" } }) });
    const python = { "requirements.txt": "six<1.17", "test_a.py": "import six\ndef test_a(): assert six.PY3 and six.__version__ == '1.16.0'" };
    await verify("regression", repository(python, { "requirements.txt": "six<1.18" }), ["--base", "base"]);
  });

  test("whose generated pins no longer fit together does not install, unless they never did", async () => {
    const pins = (dateutil, six) => ({ "requirements.txt": `python-dateutil==${dateutil}\nsix==${six}\n    # via python-dateutil\n` });
    const code = { "test_a.py": "import unittest, dateutil.easter\nclass A(unittest.TestCase):\n    def test_a(self): assert dateutil.easter.easter(2000)\n" };
    // Release 2.8 needs six 1.5, and 2.2 takes any.
    const { reason } = await verify("regression", repository({ ...pins("2.2", "1.4.1"), ...code }, pins("2.8.2", "1.4.1")), ["--base", "base"], NO_EXTRAS);
    assert.match(reason, /install/);
    await verify("verified", repository({ ...pins("2.8.1", "1.4.1"), ...code }, pins("2.8.2", "1.4.1")), ["--base", "base"]);
  });

  test("that widens a range in Cargo gets the newest version in it", slow, async () => {
    const crate = (range) => ({ "Cargo.toml": `[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nhex = "${range}"\n` });
    const locked = project({ ...crate(">=0.4.0, <0.4.3"), "src/lib.rs": `#[test] fn a() { assert!(hex::decode("61").is_ok()) }` });
    await run("env", ["-C", locked, "cargo", "generate-lockfile"]);
    const base = Object.fromEntries(["Cargo.toml", "Cargo.lock", "src/lib.rs"].map((name) => [name, readFileSync(join(locked, name), "utf8")]));
    const { upgrades } = await verify("verified", repository(base, crate(">=0.4.0, <0.4.4")), ["--base", "base"]);
    assert.deepEqual(upgrades, [{ name: "hex", from: "0.4.2", to: "0.4.3" }]);
  });

  test("that upgrades one workspace may leave another as it is", slow, async () => {
    const files = {
      "package.json": { workspaces: ["a", "b"] },
      "a/package.json": { ...manifest(), name: "a" },
      "a/a.test.js": PASSING,
      "b/package.json": { name: "b", dependencies: { ms: "2.1.2" } },
    };
    await verifyHead("verified", { "package.json": files["package.json"], "a/package.json": { ...upgraded(), name: "a" } }, files);
  });

  test("cannot choose its own checks", async () => {
    const config = `checks: [{name: test, run: "true"}]\nignore_tests: ["test/b.test.js::breaks"]`;
    await verifyHead("regression", { ".github/twinrun.yml": config });
  });

  test("that adapts the code and adds a test is verified, committed or not", slow, async () => {
    const files = {
      "package.json": manifest(),
      "lib.js": `module.exports = "2.1.2";`,
      "a.test.js": nodeTest(`test("fits", () => assert.equal(require("./lib"), require("ms/package.json").version));`),
      ".gitattributes": "*.test.js export-ignore\n",
    };
    const folder = write(repository(files, {}), { "package.json": upgraded(), "lib.js": `module.exports = "2.1.3";`, "b.test.js": PASSING });
    const { tests } = await verify("verified", folder, ["--base", "base"]);
    assert.deepEqual([tests.before.passed, tests.after.passed], [1, 2]);
  });
});
