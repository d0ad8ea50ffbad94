// The version of its language that a project asks for is used, or the mismatch is named.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { test } from "node:test";
import { useGemServer } from "./support/gems.js";
import { SAMPLES, project, repository, scratch, slow, step, verify, write } from "./support/processes.js";
import { MS, SIX, manifest } from "./support/projects.js";

// The oldest that is supported, on which the harness must run too.
test("Node.js is fetched at the version of a `.nvmrc` above the project", slow, async () => {
  const { projects, notes, tests, reach } = await verify("verified", project({
    ".nvmrc": "v14.18\r\n",
    "web/package.json": manifest("mocha", { devDependencies: { mocha: "10.8.2" } }),
    "web/test/a.js": `require("ms")("1s"); it("runs on 14", () => require("assert").match(process.version, /^v14\\./));`,
  }), MS);
  assert.match(projects[0].toolchain.version, /^14\.18\./);
  assert.deepEqual(reach.map(({ level }) => level), ["loaded"]);
  assert.deepEqual([projects[0].toolchain.as_wanted, tests.after.passed, notes.filter((note) => note.includes("asks for"))], [true, 1, []]);
});

test("a Python that cannot be had is named, whether or not the project installs without it", slow, async () => {
  const files = { "requirements.txt": "six==1.16.0\n", "test_a.py": "import six\n\ndef test_a():\n    assert six.PY3\n" };
  const { notes } = await verify("verified", project({ ...files, ".python-version": "3.99.1\n" }), SIX);
  assert.match(notes[0], /^`.python-version` asks for Python 3.99.1, and the sandbox has 3\./);
  const pyproject = `[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.99"\ndependencies = ["six"]\n[build-system]\nrequires = ["setuptools"]\n`;
  const { next } = await verify("environment_mismatch", project({ "pyproject.toml": pyproject }), SIX);
  assert.match(next, /^`pyproject.toml` asks for Python >=3.99, and the sandbox has 3\./);
});

test("a head stays on the Python of the matrix that its base got", slow, async () => {
  const job = { strategy: { matrix: { python: ["3.13", "3.14"] } }, steps: [{ uses: "actions/setup-python@v5", with: { "python-version": "${{ matrix.python }}" } }, { run: "python -m unittest" }] };
  const base = {
    ".github/workflows/ci.yml": JSON.stringify({ on: "push", jobs: { job } }),
    "requirements.txt": "six==1.16.0\n",
    "test_a.py": "import six, unittest\n\nclass A(unittest.TestCase):\n    def test_a(self):\n        assert six.PY3\n",
  };
  const { projects } = await verify("verified", repository(base, { "requirements.txt": "six==1.17.0\n" }), ["--base", "base"]);
  assert.match(projects[0].toolchain.version, /^3\.1[34]\./);
});

const sample = (name, files) => {
  const { path, upgrade } = SAMPLES.find(({ folder }) => folder === name);
  const folder = scratch();
  cpSync(path, folder, { recursive: true });
  return [write(folder, files), upgrade];
};

for (const [name, file, version] of [
  ["python-packaging-clean", ".python-version", "3.14"],
  ["bundler-tally-clean", ".ruby-version", "3.3"],
  ["cargo-itoa-clean", "rust-toolchain", "1.85"],
  ["maven-lang-clean", ".java-version", "25"],
]) {
  test(`${name} runs on ${version} from conda-forge, which is fetched once`, slow, async (t) => {
    t.after((await useGemServer()).stop);
    const [folder, upgrade] = sample(name, { [file]: version });
    const [{ toolchain }] = (await verify("verified", folder, upgrade)).projects;
    assert.deepEqual([toolchain.version.startsWith(version), toolchain.as_wanted], [true, true], toolchain.version);
    if (name.startsWith("python")) assert.equal(step(await verify("verified", folder, upgrade), "both/provide/1"), undefined);
  });
}
