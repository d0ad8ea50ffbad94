// The facts that `verified` is made of, as real runs gather them. The rules on them are tables in src/evidence/tests.
import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { project, repository, slow, twinrun, verify } from "./support/processes.js";
import { MS, PASSING, UPGRADE, manifest, nodeTest, npmFiles } from "./support/projects.js";

const verifyHead = (evidence, base, head) => verify(evidence, repository(base, head), ["--base", "base", "--head", "head"]);

describe("a budget of 0", () => {
  const flags = ["--upgrade", MS, "--extra-seconds", "0"];

  test("still sees a package that is loaded", slow, async () => {
    const { reach } = await verify("verified", project({ "package.json": manifest(), "a.test.js": PASSING }), flags);
    assert.equal(reach[0].level, "loaded");
  });

  test("does not verify one that is not", async () => {
    const { reach, steps } = await verify("unverified", project({ "package.json": manifest(), "a.test.js": `require("node:test")("a", () => {});` }), flags);
    assert.deepEqual([reach[0].level, reach[0].needed, steps.filter(({ name }) => name.includes("knock-out"))], ["unseen", null, []]);
  });
});

test("a group of which a constraint holds one member is not verified, and replay says the same", async () => {
  const base = {
    "requirements.txt": "-c constraints.txt\nidna>=3,<3.7\nsix==1.16.0\n",
    "constraints.txt": "idna==3.6\n",
    "test_a.py": "import idna, six, unittest\nclass T(unittest.TestCase):\n    def test_a(self): self.assertTrue(six.PY3)\n",
  };
  const receipt = await verifyHead("unverified", base, { "requirements.txt": "-c constraints.txt\nidna>=3,<4\nsix==1.17.0\n" });
  assert.match(receipt.reason, /both sides install `idna` 3\.6/);

  const replay = async () => JSON.parse((await twinrun(["replay", join(project({ receipt }), "receipt"), "--json"])).stdout).derived;
  assert.deepEqual(await replay(), { evidence: "unverified", differing: [] });
  receipt.record.projects[0].packages.forEach((one) => (one.arrival = "upgraded"));
  assert.equal((await replay()).evidence, "unverified");
});

describe("a file that a head edits", () => {
  const reading = (path) => nodeTest(`test("a", () => assert.equal(String(isNew), require("node:fs").readFileSync("${path}", "utf8")));`);

  for (const path of ["any name/vendor/out.sum", "reference/out.js"]) {
    test(`is a test file when a test reads what it expects from it: ${path}`, async () => {
      const receipt = await verifyHead("tests_changed", { "package.json": manifest(), "a.test.js": reading(path), [path]: "false" }, { ...UPGRADE, [path]: "true" });
      assert.deepEqual([receipt.changed_test_files, receipt.tests.broken], [[path], ["a.test.js::a"]]);
    });
  }

  test("is none when no test needs the edit", slow, async () => {
    const receipt = await verifyHead("verified", { "package.json": manifest(), "a.test.js": PASSING, "README.md": "old" }, { ...UPGRADE, "README.md": "new" });
    assert.deepEqual(receipt.changed_test_files, []);
  });
});

test("committed files that the sides leave different are named, but not those that differ from run to run", async () => {
  const body = `const fs = require("node:fs");
    test("a", () => {
      fs.writeFileSync("last run.log", String(process.hrtime.bigint()));
      fs.writeFileSync("stamped.snap", process.hrtime.bigint() + " " + isNew);
      fs.writeFileSync("same.txt", "new");
      fs.writeFileSync("uncommitted.txt", String(isNew));
      fs.writeFileSync("a\\\\b.snap", String(isNew));
      if (isNew) fs.rmSync("obsolete.snap");
    });`;
  const files = npmFiles(body, { "last run.log": "", "same.txt": "old", "a\\b.snap": "false", "obsolete.snap": "", "stamped.snap": "", "made.txt": "" });
  files["package.json"] = manifest("node --test", { scripts: { prepare: "cp node_modules/ms/package.json made.txt" } });
  assert.deepEqual((await verify("unverified", project(files), MS)).rewritten_files, ["a\\b.snap", "made.txt", "obsolete.snap", "stamped.snap"]);
});

test("an edit that fails with the old version too is not blamed on the upgrade", async () => {
  // It stands for any project that Twinrun's way of writing a manifest breaks.
  const preinstall = `node -e "process.exitCode = +('overrides' in require('./package.json'))"`;
  const files = { "package.json": manifest("node --test", { dependencies: { debug: "4.3.4" }, scripts: { preinstall } }), "a.test.js": PASSING };
  const { reason, upgrades, culprits } = await verify("unverified", project(files), MS);
  assert.match(reason, /^Twinrun's own edit/);
  assert.deepEqual([upgrades, culprits], [[{ name: "ms", from: "2.1.2", to: "2.1.3" }], []]);
});

test("a regression shows the log of the check that broke", slow, async () => {
  const checks = [{ name: "lint", run: "echo always wrong; exit 1" }, { name: "build", run: "! grep -H 2.1.3 node_modules/ms/package.json" }];
  const { stdout } = await twinrun(["verify", project({ "package.json": manifest(), ".github/twinrun.yml": { checks } }), "--upgrade", MS]);
  assert.match(stdout, /^regression[^]*End of the log of after build\n.*2\.1\.3[^]*Holding it back/);
  assert.doesNotMatch(stdout, /Culprits|breaks it by itself/);
});

test("a bump in requirements of any name is not skipped, unless the project includes them and so runs them", async () => {
  const base = { "requirements.txt": "idna==3.6\n", "deps/prod.txt": "six==1.16.0\n", "test_a.py": "import six, unittest\nclass T(unittest.TestCase):\n    def test_a(self): assert six.PY3\n" };
  const head = { "deps/prod.txt": "six==1.17.0\n" };
  const { error } = JSON.parse((await twinrun(["verify", repository(base, head), "--base", "base", "--json"])).stdout);
  assert.deepEqual([error.kind, error.message.includes("`deps/prod.txt`")], ["bad_input", true]);
  await verifyHead("verified", { ...base, "requirements.txt": "-r deps/prod.txt\n" }, head);
});
