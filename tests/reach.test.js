// On whose behalf a package is loaded, and what else an upgrade changes.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { useGemServer } from "./support/gems.js";
import { GROUPS, flagsFor, levels } from "./support/groups.js";
import { project, slow, verify } from "./support/processes.js";
import { MS, manifest, npmFiles } from "./support/projects.js";

await useGemServer();
const run = (evidence, files, ...upgrades) => verify(evidence, project(files), flagsFor(...upgrades));
const knockOuts = (receipt) => receipt.steps.filter(({ name }) => name.includes("knock-out"));

describe("reach", () => {
  test("Mocha's own use of a package does not count, and the project's use of the same copy does", async () => {
    const files = (body) => ({ "test/a.js": `it("a", () => { ${body} });`, "package.json": manifest("mocha", { devDependencies: { mocha: "10.8.2" }, dependencies: { debug: "4.3.7" } }) });
    assert.deepEqual(levels(await run("not_exercised", files(""), "debug@4.4.1")), { debug: "runner_only" });
    assert.deepEqual(levels(await run("verified", files(`require("debug")("a");`), "debug@4.4.1")), { debug: "loaded" });
  });

  for (const [runner, script, devDependencies, file, head] of [
    ["an ES module", "node --test", {}, "a.test.mjs", `import ms from "ms"; import it from "node:test";`],
    ["Jest", "jest", { jest: "29.7.0" }, "a.test.js", `const ms = require("ms");`],
    ["Vitest", "vitest --globals", { vitest: "3.2.4" }, "a.test.ts", `import ms from "ms";`],
  ]) {
    test(`${runner} is seen to load a package, with no further step`, runner.includes("ES") ? {} : slow, async () => {
      const receipt = await run("verified", { "package.json": manifest(script, { devDependencies }), [file]: `${head} it("a", () => void ms("1s"));` }, MS);
      assert.deepEqual([levels(receipt), knockOuts(receipt)], [{ ms: "loaded" }, []]);
    });
  }

  test("a package that is only read as data is found by knocking it out", async () => {
    const files = { "package.json": manifest(), "a.test.js": `require("node:test")("a", () => void require("node:fs").readFileSync("node_modules/ms/readme.md"));` };
    assert.deepEqual(levels(await run("verified", files, MS)), { ms: "needed" });
  });

  test("in a large group that is seen to run, the rest are knocked out only together", slow, async () => {
    const rest = [["left-pad", "1.2.0", "1.3.0"], ["isarray", "2.0.4", "2.0.5"], ["wrappy", "1.0.1", "1.0.2"], ["inherits", "2.0.3", "2.0.4"], ["vary", "1.1.1", "1.1.2"]];
    const files = {
      "package.json": manifest("node --test", { dependencies: { ms: "2.1.2", ...Object.fromEntries(rest) } }),
      "a.test.js": `require("node:test")("a", () => void require("ms")(require("node:fs").readFileSync("node_modules/vary/index.js").length));`,
    };
    const receipt = await run("verified", files, MS, ...rest.map(([name, , to]) => `${name}@${to}`));
    assert.deepEqual([levels(receipt).vary, receipt.steps.filter(({ command }) => command.includes("knock_out")).length], ["unseen", 1]);
  });

  test("types are compiled against, and the compiler is a tool", slow, async () => {
    const files = npmFiles(`test("a", () => {});`, {
      "package.json": manifest("node --test", { devDependencies: { "@types/ms": "0.7.31", typescript: "5.4.5" } }),
      "tsconfig.json": { compilerOptions: { noEmit: true, strict: true, lib: ["es5"] }, files: ["a.ts"] },
      "a.ts": `import ms = require("ms"); ms("1s");`,
    });
    assert.deepEqual(levels(await run("verified", files, "@types/ms@0.7.34", "typescript@5.5.4")), { "@types/ms": "compiled", typescript: "tool" });
  });

  test("pytest's own use does not count, and the project's use of the same package does", async () => {
    const files = { "requirements.txt": "packaging==24.1\npluggy==1.5.0\npytest==8.3.4\n", "test_a.py": "import packaging.version\ndef test_a(): packaging.version.parse('1')\n" };
    const receipt = await run("verified", files, "packaging@24.2", "pluggy@1.6.0", "pytest@8.3.5");
    assert.deepEqual(levels(receipt), { packaging: "loaded", pluggy: "runner_only", pytest: "tool" });
    assert.match(receipt.reason, /Nothing exercised `pluggy`/);
  });

  test("a plugin that pytest names only among its extras is a tool, not the runner's own need", slow, async () => {
    const files = { "requirements.txt": "hypothesis==6.100.0\npytest==8.3.4\n", "pytest.ini": "[pytest]\naddopts = --hypothesis-seed=1\n", "test_a.py": "def test_a(): pass\n" };
    assert.deepEqual(levels(await run("verified", files, "hypothesis@6.100.1")), { hypothesis: "tool" });
  });

  test("a Ruby test that leaves RubyGems stubbed does not fail for being watched", slow, async () => {
    const spec = `require "plural"\nRSpec.describe("A") { it("stubs") { at_exit { Gem.define_singleton_method(:loaded_specs) { raise "stubbed" } } } }`;
    assert.deepEqual(levels(await run("verified", { ...GROUPS.bundler.files, "spec/a_spec.rb": spec }, GROUPS.bundler.used)), { plural: "needed" });
  });

  test("a test whose name changes with each run does not make a package needed", async () => {
    const files = { "package.json": manifest(), "a.test.js": `require("node:test")(Math.random().toString(36).replace(/\\d/g, ""), () => {});` };
    assert.deepEqual(levels(await run("not_exercised", files, MS)), { ms: "unused" });
  });

  test("packages that were needed as a group are not called unused when the budget ends", async () => {
    const source = `require("node:test")("a", () => void require("node:fs").readFileSync("node_modules/ms/readme.md"));`;
    const flags = [...flagsFor(MS, GROUPS.npm.unused), "--extra-seconds", "1"];
    const { reach } = await verify("verified", project({ ...GROUPS.npm.files, "a.test.js": source }), flags);
    assert.notEqual(reach.find(({ name }) => name === "ms").needed, false);
  });

  test("a package with no code of its own stands for those that it brings", slow, async () => {
    const pom = GROUPS.maven.files["pom.xml"].replace("<groupId>junit", "<groupId>org.junit.jupiter").replace(">junit</a", ">junit-jupiter</a").replace("4.13.2", "5.11.3");
    const files = { "pom.xml": pom, "src/test/java/ATest.java": "class ATest { @org.junit.jupiter.api.Test void a() {} }" };
    assert.deepEqual(levels(await run("verified", files, "org.junit.jupiter:junit-jupiter@5.11.4")), { "org.junit.jupiter:junit-jupiter": "tool" });
  });

  test("so does a gem", slow, async () => {
    const files = { Gemfile: `source "https://gems.example"\ngem "grammar", "1.0.0"\ngem "rspec"\n`, "spec/a_spec.rb": `require "plural"\nRSpec.describe("A") { it("a") { Plural.of("a") } }` };
    assert.deepEqual(levels(await run("verified", files, "grammar@1.1.0")), { grammar: "loaded" });
  });

  test("a gem that Bundler requires is idle until it runs, and one that a file requires for its effect is not", async () => {
    const spec = `require "bundler"\nBundler.require\nrequire "plural"\nRSpec.describe("A") { it("a") {} }`;
    const files = { Gemfile: `source "https://gems.example"\ngem "plural", "1.0.0"\ngem "shout", "1.0.0"\ngem "rspec"\n`, "spec/a_spec.rb": spec };
    assert.deepEqual(levels(await run("verified", files, "plural@1.1.0", "shout@1.1.0")), { plural: "loaded", shout: "idle" });
  });

  test("a crate that no test can call is idle, also behind a script", async () => {
    const checks = [{ name: "test", run: "echo testing && RUSTFLAGS='-A unused' cargo test" }];
    const files = { ...GROUPS.cargo.files, ".github/twinrun.yml": { checks }, "src/lib.rs": "pub fn text() -> Vec<u8> { hex::decode(\"61\").unwrap() }\n#[test] fn a() {}" };
    const receipt = await run("not_exercised", files, "hex@0.4.3");
    assert.deepEqual([levels(receipt), receipt.reach[0].importers], [{ hex: "idle" }, ["src/lib.rs"]]);
  });
});

describe("what else changed", () => {
  test("npm: a package added, an install script and a deprecation", slow, async () => {
    const files = { ...GROUPS.npm.files, "package.json": manifest("node --test", { dependencies: { ms: "2.1.2", uuid: "3.4.0", "es5-ext": "0.10.53" }, overrides: { d: "1.0.1", "es6-symbol": "3.1.3" } }) };
    const [effects] = (await run("verified", files, "uuid@7.0.3", "es5-ext@0.10.64")).side_effects;
    assert.deepEqual(effects.new_install_scripts, ["es5-ext"]);
    assert.deepEqual(effects.packages.find(({ name }) => name === "esniff").from, []);
    assert.match(effects.new_deprecations.join("\n"), /Deep requiring/);
  });

  test("Python: a package removed, and a deprecation", slow, async () => {
    const files = { "requirements.txt": "packaging==20.4\npytest==7.4.4\n", "test_a.py": `from packaging import version\ndef test_a(): version.parse("any text")\n` };
    const [effects] = (await run("verified", files, "packaging@21.3")).side_effects;
    assert.deepEqual(effects.packages.map(({ name, to }) => [name, to]), [["six", []]]);
    assert.match(effects.new_deprecations.join("\n"), /LegacyVersion/);
  });

  test("Cargo: a crate removed, and a build script", slow, async () => {
    const files = {
      "Cargo.toml": `[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nsemver = "=0.9.0"\n`,
      "src/lib.rs": `#[test] fn a() { semver::Version::parse("1.0.0").unwrap(); }`,
    };
    const [effects] = (await run("verified", files, "semver@1.0.20")).side_effects;
    assert.deepEqual([effects.packages, effects.new_install_scripts], [[{ name: "semver-parser", from: ["0.7.0"], to: [] }], ["semver"]]);
  });

  test("Go: a module removed", slow, async () => {
    const files = {
      "go.mod": "module example.com/a\n\ngo 1.21\n\nrequire sigs.k8s.io/yaml v1.3.0\n",
      "a_test.go": `package a\nimport ("testing"; "sigs.k8s.io/yaml")\nfunc TestA(t *testing.T) { yaml.Marshal(1) }`,
    };
    const [effects] = (await run("verified", files, "sigs.k8s.io/yaml@v1.4.0")).side_effects;
    assert.deepEqual(effects.packages.map(({ name, to }) => [name, to]), [["gopkg.in/yaml", []]]);
  });

  test("Bundler: a deprecation, and how many tests call into the gem", slow, async () => {
    const { side_effects, reach } = await run("verified", GROUPS.bundler.files, GROUPS.bundler.used);
    assert.deepEqual([side_effects[0].new_deprecations, reach[0].tests_calling], [["Plural.of is deprecated; use Plural.call"], 1]);
  });

  test("Maven: a package moved", slow, async () => {
    const pom = GROUPS.maven.files["pom.xml"].replace("commons-lang3", "commons-text").replace("3.14.0", "1.11.0");
    const source = `public class ATest { @org.junit.Test public void a() { org.apache.commons.text.WordUtils.capitalize("a"); } }`;
    const [effects] = (await run("verified", { "pom.xml": pom, "src/test/java/ATest.java": source }, "org.apache.commons:commons-text@1.12.0")).side_effects;
    assert.deepEqual(effects.packages, [{ name: "org.apache.commons:commons-lang3", from: ["3.13.0"], to: ["3.14.0"] }]);
  });
});
