// Only the tests in doubt run again. groups.test.js shows it for the other runners.
import assert from "node:assert/strict";
import { test } from "node:test";
import { useGemServer } from "./support/gems.js";
import { GROUPS } from "./support/groups.js";
import { project, slow, step, verify } from "./support/processes.js";
import { IS_NEW, MS, SIX, manifest } from "./support/projects.js";

await useGemServer();
const script = (command, devDependencies) => ({
  "package.json": manifest(command, { devDependencies }),
  "test/a.test.js": `${IS_NEW} describe("suite (1)", () => {
    it("breaks [a+b] $HOME", () => { if (isNew) throw new Error(); });
    it("bystander", () => { if (process.env.TWINRUN_ONLY) throw new Error(); });
  });`,
});
const unittest = {
  "requirements.txt": "six==1.16.0\n",
  ".github/twinrun.yml": { checks: [{ name: "test", run: "python -m unittest" }] },
  "test_a.py": `import os, six, unittest
class Suite(unittest.TestCase):
    def test_breaks(self): self.assertEqual(six.__version__, "1.16.0")
    def test_bystander(self): self.assertNotIn("TWINRUN_ONLY", os.environ)`,
};
const minitest = {
  "Gemfile": `source "https://gems.example"\ngem "tally", "1.0.0"\ngem "minitest"`,
  "test/a_test.rb": `require "minitest/autorun"\nrequire "tally"\nclass T < Minitest::Test
    def test_breaks; Tally.words(""); end
    def test_bystander; assert_nil ENV["TWINRUN_ONLY"]; end
  end`,
};

for (const [runner, files, upgrade, options] of [
  ["Jest", script("jest", { jest: "29.7.0" }), MS, slow],
  ["Vitest", script("vitest --globals", { vitest: "3.2.4" }), MS, slow],
  ["Mocha", script("mocha", { mocha: "10.8.2" }), MS, {}],
  ["unittest", unittest, SIX, {}],
  ["Minitest", minitest, "tally@2.0.0", {}],
]) {
  test(runner, options, async () => {
    const receipt = await verify("regression", project(files), upgrade);
    const exits = (side) => receipt.steps.filter((one) => one.side === side && one.name.endsWith("tests in doubt")).map(({ exit }) => exit);
    assert.deepEqual([exits("before"), exits("after"), step(receipt, "after/test/2")], [[0, 0, 0], [1, 1, 1], undefined]);
  });
}

test("Go builds only the packages with tests in doubt", slow, async () => {
  const { files, culprit } = GROUPS.go;
  const checks = [{ name: "test", run: "go test -run . -coverpkg ./... ./... -timeout 5m" }];
  const other = `package other\nimport "testing"\nfunc TestOther(t *testing.T) {}`;
  const receipt = await verify("regression", project({ ...files, "other/a_test.go": other, ".github/twinrun.yml": { checks } }), culprit);
  const builtOther = (id) => step(receipt, id).log.includes("example.com/a/other");
  assert.deepEqual([builtOther("before/test/1"), builtOther("before/test, tests in doubt/1")], [true, false]);
});
