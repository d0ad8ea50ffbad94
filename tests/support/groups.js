// For each ecosystem, a project on three packages: one whose upgrade breaks it, one that its tests use, and one that they do not.
// Its `bystander` test fails if it runs when only the tests in doubt should.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/lib/paths.js";
import { manifest } from "./projects.js";

const sample = (path) => readFileSync(join(ROOT, "samples", path), "utf8");
const dependency = (group, artifact, version) => `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version></dependency>`;

export const GROUPS = {
  npm: {
    culprit: "uuid@8.3.2",
    used: "ms@2.1.3",
    unused: "left-pad@1.3.0",
    range: ["7.0.3", "8.0.0"],
    importers: ["scripts/report.js"],
    files: {
      "package.json": manifest("node --test", { dependencies: { "left-pad": "1.2.0", ms: "2.1.2", uuid: "3.4.0" } }),
      "scripts/report.js": `console.log(require("left-pad")("a", 3));`,
      "a.test.js": `const test = require("node:test");
        test("breaks", () => require("uuid/v4")());
        test("bystander", () => require("node:assert")(require("ms")("1s") && !process.env.TWINRUN_ONLY));`,
    },
  },
  python: {
    culprit: "packaging@24.2",
    used: "six@1.17.0",
    unused: "idna@3.10",
    range: ["21.3", "22.0"],
    importers: ["scripts/report.py"],
    files: {
      "requirements.txt": "idna==3.6\npackaging==21.0\nsix==1.16.0\npytest==7.4.4\n",
      "scripts/report.py": "import os, idna\n",
      "test_a.py": `import os, six\nfrom packaging import version
def test_breaks(): version.parse("any text")
def test_bystander(): assert six.PY3 and "TWINRUN_ONLY" not in os.environ`,
    },
  },
  go: {
    culprit: "github.com/google/uuid@v1.6.0",
    used: "github.com/pkg/errors@v0.9.1",
    unused: "github.com/mitchellh/go-homedir@v1.1.0",
    range: ["v1.4.0", "v1.5.0"],
    importers: ["report.go"],
    files: {
      "go.mod": "module example.com/a\n\ngo 1.21\n\nrequire (\n\tgithub.com/google/uuid v1.3.0\n\tgithub.com/mitchellh/go-homedir v1.0.0\n\tgithub.com/pkg/errors v0.8.1\n)\n",
      "report.go": `//go:build windows\n\npackage a\n\nimport "github.com/mitchellh/go-homedir"\n\nvar _, _ = homedir.Dir()\n`,
      "a.go": "package a\n",
      "a_test.go": `package a\nimport ("os"; "regexp"; "testing"; "github.com/google/uuid"; "github.com/pkg/errors")
        func TestBreaks(t *testing.T) { if text, _ := os.ReadFile("go.mod"); regexp.MustCompile("uuid v1.[5-9]").Match(text) { t.Fatal(uuid.New()) } }
        func TestBystander(t *testing.T) { if ran := errors.New("ran"); os.Getenv("TWINRUN_ONLY") != "" { t.Fatal(ran) } }`,
    },
  },
  cargo: {
    culprit: "humantime@2.1.0",
    used: "hex@0.4.3",
    unused: "fnv@1.0.7",
    range: ["1.3.0", "2.0.0"],
    importers: ["src/report.rs"],
    files: {
      "Cargo.toml": `[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nfnv = "=1.0.6"\nhex = "=0.4.2"\nhumantime = "=1.2.0"\n`,
      "src/report.rs": "pub use fnv::FnvHashMap;\n",
      "src/lib.rs": `#[cfg(windows)] pub mod report;
        #[test] fn breaks() { assert!(format!("{:?}", humantime::parse_duration("1x")).contains("UnknownUnit(")) }
        #[test] fn bystander() { assert!(hex::decode("61").is_ok() && std::env::var("TWINRUN_ONLY").is_err()) }`,
    },
  },
  bundler: {
    culprit: "tally@2.0.0",
    used: "plural@1.1.0",
    unused: "shout@1.1.0",
    range: ["1.1.0", "2.0.0"],
    importers: ["lib/report.rb"],
    files: {
      "Gemfile": `source "https://gems.example"\n${["plural", "shout", "tally"].map((name) => `gem "${name}", "1.0.0"\n`).join("")}gem "rspec"\n`,
      "lib/report.rb": `require "shout"\n`,
      "spec/a_spec.rb": `require "plural"\nrequire "tally"\nRSpec.describe "A" do
        it("breaks") { Tally.words("") }
        it("bystander") { expect([Plural.of("a"), ENV["TWINRUN_ONLY"]]).to eq(["as", nil]) }
      end`,
    },
  },
  maven: {
    culprit: "org.apache.commons:commons-lang3@3.17.0",
    used: "commons-codec:commons-codec@1.17.1",
    unused: "commons-io:commons-io@2.17.0",
    range: ["3.15.0", "3.16.0"],
    importers: ["scripts/Report.java"],
    files: {
      "pom.xml": sample("maven-lang-clean/pom.xml").replace(
        "<dependencies>",
        `$&\n${dependency("commons-codec", "commons-codec", "1.16.1")}\n${dependency("commons-io", "commons-io", "2.16.0")}`,
      ),
      "scripts/Report.java": "import org.apache.commons.io.FileUtils;\n",
      "src/test/java/ATest.java": `import static org.junit.Assert.*; public class ATest {
        @org.junit.Test public void breaks() { assertTrue(org.apache.commons.lang3.StringUtils.class.getPackage().getImplementationVersion().compareTo("3.16") < 0); }
        @org.junit.Test public void bystander() { new org.apache.commons.codec.binary.Hex(); assertNull(System.getenv("TWINRUN_ONLY")); }
      }`,
    },
  },
};

export const nameOf = (upgrade) => upgrade.slice(0, upgrade.lastIndexOf("@"));
export const flagsFor = (...upgrades) => upgrades.flatMap((upgrade) => ["--upgrade", upgrade]);
export const levels = (receipt) => Object.fromEntries(receipt.reach.map(({ name, level }) => [name, level]));
