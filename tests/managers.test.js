// Each package manager, beyond what the samples show.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { NO_EXTRAS, SAMPLES, project, repository, scratch, slow, step, twinrun, verify, write } from "./support/processes.js";
import { BREAKING, MS, PASSING, manifest } from "./support/projects.js";

async function assertUnknown(folder, upgrade) {
  const { code, stderr } = await twinrun(["verify", folder, "--upgrade", upgrade]);
  assert.match(stderr, /the registry has no/);
  assert.equal(code, 2);
}

function sample(name, files) {
  const folder = scratch();
  cpSync(SAMPLES.find(({ folder }) => folder === name).path, folder, { recursive: true });
  return write(folder, files);
}

/** A package that does not load unless its install script has run. */
const NEEDS_ITS_SCRIPT = execFileSync("tar", ["-cz", "package"], {
  cwd: project({ "package/package.json": { name: "built", version: "1.0.0", scripts: { postinstall: "touch index.js" } } }),
});

for (const packageManager of ["npm@11.0.0", "pnpm@9.15.9", "yarn@1.22.22", "yarn@4.10.3"]) {
  test(`${packageManager} upgrades a workspace's dependency and a transitive one, and runs install scripts`, async () => {
    const folder = project({
      "package.json": { private: true, packageManager, workspaces: ["a"] },
      ...(packageManager.startsWith("pnpm") && { "pnpm-workspace.yaml": "packages: [a]" }),
      "a/package.json": manifest("node --test", { version: "1.0.0", dependencies: { ms: "2.1.2", once: "1.3.2", built: "file:../built.tgz" } }),
      "a/a.test.js": `require("built"); ${PASSING}`,
      "built.tgz": NEEDS_ITS_SCRIPT,
      "a/b.test.js": BREAKING,
    });
    const receipt = await verify("regression", folder, ["--upgrade", MS, "--upgrade", "wrappy@1.0.1"], NO_EXTRAS);
    assert.deepEqual(receipt.upgrades, [{ name: "ms", from: "2.1.2", to: "2.1.3" }, { name: "wrappy", from: "1.0.2", to: "1.0.1" }]);
    assert.deepEqual([receipt.tests.broken, receipt.tests.after.passed], [["a/b.test.js::breaks"], 1]);
    assert.match(step(receipt, "after/install/1").command, new RegExp(`^${packageManager.split("@")[0]} (install|ci)`, "m"));
    await assertUnknown(folder, "ms@99.0.0");
  });
}

test("Poetry, with the checks that the workflow runs", async () => {
  const folder = project({
    "pyproject.toml": `[tool.poetry]\nname = "no-package"\nversion = "1"\n[tool.poetry.dependencies]\npython = "^3.9"\nSix = { version = "~1.16" }\n[tool.poetry.group.dev.dependencies]\npytest = "^8"`,
    ".github/workflows/ci.yml": "on: push\njobs:\n  unit:\n    steps:\n      - run: poetry install\n      - run: poetry run pytest checks.py\n      - run: poetry publish",
    "checks.py": "import six\n\ndef test_a():\n    assert six.PY3\n",
  });
  const { upgrades, checks } = await verify("verified", folder, "six@1.17.0");
  assert.deepEqual(upgrades, [{ name: "six", from: "1.16.0", to: "1.17.0" }]);
  assert.deepEqual(checks.map(({ command, origin }) => [command, origin]), [["poetry run pytest checks.py", "the job `unit` in .github/workflows/ci.yml"]]);
});

test("Go: a workspace with a replaced module, an ignored test and an unknown version", async () => {
  const failing = {
    "old_test.go": `package keys\n\nimport "testing"\n\nfunc TestOld(t *testing.T) { t.Fail() }\n`,
    ".github/twinrun.yml": `checks: [{name: test, run: go test -failfast ./...}]\nignore_tests: ["example.com/keys::TestOld"]`,
    "go.work": "go 1.21\nuse .\nreplace github.com/google/uuid => github.com/google/uuid v1.5.0\n",
  };
  const { reason } = await verify("unverified", sample("go-uuid-clean", failing), "github.com/google/uuid@v1.6.0");
  assert.match(reason, /^The checks passed, but .* was v1\.5\.0 for them/);
  await assertUnknown(sample("go-uuid-clean", {}), "github.com/google/uuid@v1.99.0");
});

test("Cargo: a head that rewrites a test inside the source, an ignored test and an unknown version", async () => {
  const cargoToml = readFileSync(join(sample("cargo-itoa-clean", {}), "Cargo.toml"), "utf8");
  const source = (check) => `#[test]\nfn old() { panic!() }\n#[test]\nfn stays() {}\n#[test]\nfn breaks() { assert!(${check}) }\n`;
  const base = {
    "Cargo.toml": cargoToml,
    "src/lib.rs": source(`include_str!("../Cargo.toml").contains("1.0.11")`),
    ".github/twinrun.yml": `ignore_tests: ["labels (src/lib.rs)::old"]`,
  };
  const folder = repository(base, { "Cargo.toml": cargoToml.replace("1.0.11", "1.0.15"), "src/lib.rs": source("true") });
  const receipt = await verify("tests_changed", folder, ["--base", "base", "--head", "head"]);
  assert.deepEqual([receipt.tests.broken, step(receipt, "before/test/1").exit], [["labels (src/lib.rs)::breaks"], 0]);
  await assertUnknown(folder, "itoa@99.0.0");
});

test("Maven: a module's integration test, which only the workflow's command runs", slow, async () => {
  const pom = readFileSync(join(sample("maven-lang-clean", {}), "pom.xml"), "utf8");
  const failsafe = "<plugin><artifactId>maven-failsafe-plugin</artifactId><version>3.5.2</version><executions><execution><goals><goal>integration-test</goal><goal>verify</goal></goals></execution></executions></plugin>";
  const folder = project({
    "java/pom.xml": "<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>all</artifactId><version>1</version><packaging>pom</packaging><modules><module>m</module></modules></project>",
    "java/m/pom.xml": pom.replace("<plugins>", `<plugins>${failsafe}`),
    "java/m/src/test/java/LangIT.java": `public class LangIT { @org.junit.Test public void loads() { org.apache.commons.lang3.StringUtils.trim(""); } }`,
    ".github/workflows/ci.yml": "on: push\njobs: { a: { steps: [{ run: cd java && mvn -B verify }] } }",
  });
  const { tests } = await verify("verified", folder, "org.apache.commons:commons-lang3@3.17.0");
  assert.equal(tests.passing_on_both, 1);
});

test("Maven: a very long chain of calls compiles", slow, async () => {
  const chain = `class Chain { Object text = new StringBuilder()${".append(1)".repeat(1500)}; }`;
  await verify("verified", sample("maven-lang-clean", { "src/main/java/Chain.java": chain }), "org.apache.commons:commons-lang3@3.17.0");
});

test("Maven: a check that puts the old version back is seen", async () => {
  const pom = readFileSync(join(sample("maven-lang-clean", {}), "pom.xml"), "utf8");
  const checks = [{ name: "test", run: "mvn -B test" }, { name: "undo", run: "cp old.txt pom.xml" }];
  await verify("unverified", sample("maven-lang-clean", { "old.txt": pom, ".github/twinrun.yml": { checks } }), "org.apache.commons:commons-lang3@3.17.0");
});

test("Maven: an unknown version", slow, () => assertUnknown(sample("maven-lang-clean", {}), "org.apache.commons:commons-lang3@99"));
