// The recorders of Go, the JVM, Cargo and Ruby, on releases that change a result which no test asserts.
import assert from "node:assert/strict";
import { test } from "node:test";
import { useGemServer } from "./support/gems.js";
import { GROUPS, flagsFor, levels } from "./support/groups.js";
import { NO_EXTRAS, project, slow, step, verify } from "./support/processes.js";

await useGemServer();
const run = (evidence, files, ...upgrades) => verify(evidence, project(files), flagsFor(...upgrades), NO_EXTRAS);
const changes = ({ changed_calls }) => changed_calls.map(({ file, line, callee, before, after }) => [`${file}:${line}`, callee, before, after]);
const only = (command) => ({ ".github/twinrun.yml": { checks: [{ name: "test", run: command }] } });

const GO = {
  "go.mod": "module example.com/a\n\ngo 1.16\n\nrequire (\n\tgithub.com/google/uuid v1.3.0\n\tgopkg.in/yaml.v2 v2.3.0\n)\n",
  "a.go": `package a
    import ("github.com/google/uuid"; "gopkg.in/yaml.v2")
    func Save(note string) (string, error) {
      text, err := yaml.Marshal(map[string]string{"note": note})
      return string(text), err
    }
    func Key() string { return uuid.New().String() }`,
  "a_test.go": `package a\nimport ("strings"; "testing")
    func TestSave(t *testing.T) { t.Run("long", func(t *testing.T) { t.Parallel(); for i := 0; i < 120; i++ { Save("a") }; Save(strings.Repeat("word ", 20) + "end") }) }`,
};

test("Go: a line that is folded again, with coverage on, beside a module that never runs", slow, async () => {
  const receipt = await run("behaviour_changed", { ...GO, ...only("go test -cover ./... | cat") }, "gopkg.in/yaml.v2@v2.4.0", "github.com/google/uuid@v1.6.0");
  assert.deepEqual(changes(receipt).map((change) => change.slice(0, 2)), [["a.go:4", "yaml.Marshal"]]);
  assert.equal(receipt.changed_calls[0].test, "example.com/a::TestSave/long");
  assert.deepEqual(levels(receipt), { "github.com/google/uuid": "idle", "gopkg.in/yaml": "loaded" });
  assert.match(step(receipt, "after/test/1").log, /coverage: 66\.7%/);
  assert.equal(step(receipt, "both/rewind, anew for test/1").exit, 0);
});

const LANG = "org.apache.commons:commons-lang3";
const CODEC = "commons-codec:commons-codec";
const JAVA = {
  "src/main/java/Names.java": `public class Names {
    static String plain(String name) {
      try { return org.apache.commons.lang3.StringUtils.stripAccents(name); } catch (RuntimeException error) { return name; }
    }
    static String digest(String name) { return org.apache.commons.codec.digest.DigestUtils.md5Hex(name); }
  }`,
  "src/test/java/NamesTest.java": `public class NamesTest { @org.junit.Test public void plain() { for (int i = 0; i < 120; i++) Names.plain("a"); Names.plain("\\u0141\\u00f3d\\u017a"); } }`,
};
const BUILDS = {
  Maven: { "pom.xml": GROUPS.maven.files["pom.xml"].replace("3.14.0", "3.4") },
  Gradle: {
    "settings.gradle": "",
    "build.gradle": `plugins { id 'java' }\nrepositories { mavenCentral() }
      dependencies { implementation '${LANG}:3.4'\nimplementation '${CODEC}:1.16.1'\ntestImplementation 'junit:junit:4.13.2' }`,
  },
};

for (const [tool, build] of Object.entries(BUILDS)) {
  test(`${tool}: a letter that now loses its stroke, beside a package that never runs`, slow, async () => {
    const receipt = await run("behaviour_changed", { ...build, ...JAVA }, `${LANG}@3.5`, `${CODEC}@1.17.1`);
    assert.deepEqual(changes(receipt), [["src/main/java/Names.java:3", "StringUtils.stripAccents", '"Łodz"', '"Lodz"']]);
    assert.deepEqual(levels(receipt), { [CODEC]: "idle", [LANG]: "loaded" });
  });
}

const crate = (dependency) => `[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\n${dependency}\n`;

test("Cargo: another unit in a field of the project's own type, late in a table", slow, async () => {
  const source = `#![deny(warnings)]
    pub struct Row<'a> { pub name: &'a str, pub size: String }
    pub fn rows(name: &str) -> Result<Vec<Row<'_>>, std::num::ParseIntError> {
      Ok(vec![Row { name, size: bytesize::ByteSize(name.parse()?).to_string() }])
    }
    #[test] fn has_a_row() { for size in 0..120 { rows(&size.to_string()).unwrap(); } assert_eq!(rows("2048").unwrap().len(), 1); }`;
  const receipt = await run("behaviour_changed", { "Cargo.toml": crate(`bytesize = "=1.3.0"`), "src/lib.rs": source }, "bytesize@2.0.1");
  assert.deepEqual(changes(receipt), [["src/lib.rs:3", "rows", '"2.0 KB"', '"2.0 KiB"']]);
});

test("Cargo: a crate runs in the program that a test starts", slow, async () => {
  const files = {
    "Cargo.toml": crate(`hex = "=0.4.2"`),
    "src/main.rs": `fn main() { println!("{}", hex::encode("a")); }`,
    "tests/program.rs": `#[test] fn runs() { assert!(std::process::Command::new(env!("CARGO_BIN_EXE_a")).output().unwrap().status.success()); }`,
  };
  assert.deepEqual(levels(await run("verified", files, "hex@0.4.3")), { hex: "loaded" });
});

const RUBY_TESTS = {
  rspec: { "spec/a_spec.rb": `require_relative "../lib/a"\nRSpec.describe("A") { it("counts") { expect(A.many("bus")).to start_with("2 bus") } }` },
  minitest: { "test/a_test.rb": `require "minitest/autorun"\nrequire_relative "../lib/a"\nclass T < Minitest::Test\ndef test_a; 120.times { A.many("cat") }; assert A.many("bus"); end\nend` },
};

for (const [runner, tests] of Object.entries(RUBY_TESTS)) {
  test(`${runner}: another plural, where a dropped result does not count, beside a gem that never runs`, slow, async () => {
    const files = {
      "Gemfile": `source "https://gems.example"\ngem "plural", "1.0.0"\ngem "shout", "1.0.0"\ngem "${runner}"\n`,
      "lib/a.rb": `require "plural"\nrequire "shout"\nmodule A
        def self.many(word)
          Plural.of("loss")
          "2 #{Plural.of(word)}"
        end
        def self.loud(word); Shout.call(word); end\nend`,
    };
    const receipt = await run("behaviour_changed", { ...files, ...tests }, "plural@1.1.0", "shout@1.1.0");
    assert.deepEqual(changes(receipt), [["lib/a.rb:6", "Plural.of", '"buss"', '"buses"']]);
    assert.deepEqual(levels(receipt), { plural: "loaded", shout: "idle" });
  });
}
