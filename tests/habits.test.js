// What a person types without reading the manual.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { TWINRUN } from "../scripts/lib/paths.js";
import { useGemServer } from "./support/gems.js";
import { GROUPS, nameOf } from "./support/groups.js";
import { SAMPLES, assertEvidence, project, repository, run, scratch, slow, twinrun, verify, write } from "./support/processes.js";
import { BREAKING, MS, PASSING, UPGRADE, manifest, nodeTest } from "./support/projects.js";
import { startSandboxes } from "./support/stack.js";

await useGemServer();
const CLEAN = { "package.json": manifest(), "a.test.js": PASSING };
const inFolder = (folder, ...args) => run("env", ["-C", folder, TWINRUN, ...args]);

describe("with no arguments", () => {
  test("the branch is compared with its merge base, whatever the default branch has gained", async () => {
    const folder = repository(CLEAN, { "b.test.js": BREAKING });
    execFileSync("git", ["-C", folder, "checkout", "--quiet", "-b", "upgrade", "base"]);
    const { upgrades, tests } = assertEvidence(await inFolder(write(folder, UPGRADE), "verify", "--json"), "verified");
    assert.deepEqual([upgrades, tests.before.passed], [[{ name: "ms", from: "2.1.2", to: "2.1.3" }], 1]);
  });

  test("on the default branch it is the last commit, and outside a repository the flags are named", async () => {
    const unchanged = await inFolder(repository(CLEAN, UPGRADE), "verify");
    assert.equal(unchanged.code, 2);
    assert.match(unchanged.stderr, /with [0-9a-f]{12}, the last commit[^]*moves no dependency/);
    const outside = await inFolder(project(CLEAN), "verify");
    assert.deepEqual([outside.code, /no branch to compare.*--upgrade NAME/.test(outside.stderr)], [2, true]);
  });
});

describe("the latest version", () => {
  for (const [ecosystem, { files, used, unused }] of Object.entries(GROUPS)) {
    test(`--outdated in ${ecosystem}`, slow, async () => {
      const { outdated, culprits } = await verify("regression", project(files), ["--outdated"]);
      const safety = (name) => outdated.find((one) => one.name === name)?.safety;
      assert.deepEqual([nameOf(used), nameOf(unused), ...culprits].map(safety), ["safe", "not_exercised", "breaks"], JSON.stringify(outdated));
    });
  }

  test("--outdated prints what is safe, and exits with 0 when nothing is outdated", slow, async () => {
    const gems = (version) => ({ ...GROUPS.bundler.files, Gemfile: `source "https://gems.example"\ngem "plural", "${version}"\n`, ".github/twinrun.yml": { checks: [{ name: "build", run: "true" }] } });
    const old = await twinrun(["verify", project(gems("1.0.0")), "--outdated"]);
    assert.match(old.stdout, /Outdated dependencies\n {2}Not shown to be safe:\n {4}plural 1\.0\.0 → 1\.1\.0\n/);
    const [page, summary] = ["run.html", "run.md"].map((name) => join(scratch(), name));
    const { code, stdout } = await twinrun(["verify", project(gems("1.1.0")), "--outdated", "--html", page, "--markdown", summary]);
    for (const file of [page, summary]) assert.match(readFileSync(file, "utf8"), /skipped[^]*There is nothing to try/i);
    assert.deepEqual([code, stdout], [0, "Nothing to try: every direct dependency is at its latest version.\n"]);
  });

  for (const packageManager of ["pnpm@9.15.9", "pnpm@10.18.3"]) {
    test(`--outdated moves a catalog's entry with ${packageManager}`, slow, async () => {
      const folder = project({
        ...CLEAN,
        "package.json": manifest("node --test", { packageManager, dependencies: { ms: "catalog:" } }),
        "pnpm-workspace.yaml": "packages: [.]\ncatalog:\n  ms: 2.1.2 # shared\n",
        "b.test.js": nodeTest(`const read = (file) => require("node:fs").readFileSync(file, "utf8");
          test("the layout stays", () => assert.match(read("package.json") + read("pnpm-workspace.yaml"), /"catalog:"[^]*# shared/));`),
      });
      const { outdated } = await verify("verified", folder, ["--outdated"]);
      assert.deepEqual(outdated.map(({ name, from, safety }) => [name, from, safety]), [["ms", "2.1.2", "safe"]]);
    });
  }

  test("--outdated keeps to the oldest Python that the project supports", slow, async () => {
    // iniconfig 2.1.0 is the last for Python 3.8, and zipp 3.21.0 the first that needs 3.9.
    const needs = `["iniconfig==2.0.0", "zipp==3.21.0; python_version >= '3.9'"]`;
    const folder = project({
      "pyproject.toml": `[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = ${needs}\n`,
      "test_a.py": "import unittest, iniconfig, zipp\nclass A(unittest.TestCase):\n    def test_a(self): assert iniconfig.IniConfig('a', '') and not zipp.CompleteDirs._implied_dirs([])\n",
    });
    const { outdated } = await verify("verified", folder, ["--outdated"]);
    assert.deepEqual(outdated.map(({ name, safety }) => [name, safety]), [["iniconfig", "safe"], ["zipp", "safe"]]);
    assert.equal(outdated[0].to, "2.1.0");
  });

  for (const { folder, path, upgrade } of SAMPLES.filter((sample) => /^(?!bundler).*-clean$/.test(sample.folder))) {
    test(`--upgrade NAME in ${folder}`, slow, async () => {
      const [{ from, to }] = (await verify("verified", path, nameOf(upgrade))).upgrades;
      assert.ok(to !== from && to.localeCompare(upgrade.split("@")[1], "en", { numeric: true }) >= 0, to);
    });
  }
});

test("--html saves a page that needs nothing else, and a file that cannot be written is refused first", slow, async () => {
  const file = join(scratch(), "run.html");
  await verify("verified", project(CLEAN), ["--upgrade", MS, "--html", file]);
  assert.match(readFileSync(file, "utf8"), /^(?![^]*(src|href)="(\/|http))[^]*<style>[^]*<h1[^>]*>Verified/);
  const { code, stderr } = await twinrun(["verify", project(CLEAN), "--upgrade", MS, "--html", join(file, "below")]);
  assert.deepEqual([code, stderr.startsWith("error: cannot write")], [2, true]);
});

test("the store is shown, and cleared unless it is in use", slow, async () => {
  const env = { TWINRUN_HOME: project({ "not-ours": "" }), TWINRUN_REUSE_HOURS: "1" };
  const store = async (...words) => JSON.parse((await twinrun(["store", ...words, "--json"], env)).stdout);
  await verify("verified", project(CLEAN), MS, env);
  const full = await store();
  assert.ok(full.images > 1 && full.image_bytes > 10_000 && full.before_sides === 1, JSON.stringify(full));
  const sandboxes = await startSandboxes({ env });
  const refused = await store("clear");
  await sandboxes.stop();
  assert.match(refused.error.message, /is using it/);
  const empty = await store("clear");
  assert.deepEqual([empty.images, empty.before_sides, existsSync(join(env.TWINRUN_HOME, "not-ours"))], [0, 0, true]);
  await verify("verified", project(CLEAN), MS, env);
});

test("bash completes a flag, and every command's help has examples", async () => {
  const script = `source <("$0" completions bash); COMP_WORDS=(twinrun verify --outd); COMP_CWORD=2; _twinrun twinrun --outd verify; echo "\${COMPREPLY[@]}"`;
  assert.equal((await run("bash", ["-c", script, TWINRUN])).stdout, "--outdated\n");
  const commands = [...(await twinrun(["--help"])).stdout.split("Options:")[0].matchAll(/^ {2}(?!help)(\w+) {2}/gm)].map(([, name]) => name);
  assert.ok(commands.length >= 8);
  for (const name of commands) assert.match((await twinrun([name, "--help"])).stdout, new RegExp(`Examples:\\n.*twinrun ${name}`));
});

test("a missing program comes with the command that installs it", async () => {
  const { code, stderr } = await twinrun(["verify", repository(CLEAN, UPGRADE), "--base", "base"], { PATH: scratch() });
  assert.deepEqual([code, /sudo apt-get install git/.test(stderr)], [2, true]);
});
