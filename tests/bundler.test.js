// Bundler, beyond what the samples show.
import assert from "node:assert/strict";
import { test } from "node:test";
import { useGemServer } from "./support/gems.js";
import { NO_EXTRAS, SAMPLES, project, repository, run, slow, step, twinrun, verify } from "./support/processes.js";

await useGemServer();
const gemfile = (...lines) => [`source "https://gems.example"`, ...lines].join("\n");
const minitest = (body) => `require "minitest/autorun"\nrequire "tally"\nclass T < Minitest::Test\n${body}\nend\n`;
const lockfile = (version, wanted) =>
  `GEM\n  remote: https://gems.example/\n  specs:\n    tally (${version})\n\nPLATFORMS\n  arm64-darwin\n\nDEPENDENCIES\n  tally (${wanted})\n`;

test("a C extension is built on a tmpfs, and works offline from the disk", slow, async () => {
  const receipt = await verify("verified", project({
    "Gemfile": gemfile(`gemspec`, `gem "minitest"`),
    "own.gemspec": `Gem::Specification.new("own", "1") { |s| s.summary = "x"; s.authors = ["x"]; s.add_dependency "tally", "~> 1.0.0" }`,
    ".ruby-version": "9.9.9\n",
    ".bundle/config": `BUNDLE_PATH: "vendor/bundle"\nBUNDLE_DEPLOYMENT: "true"\n`,
    "test/a_test.rb": minitest(`def test_built
      assert_equal ["tmpfs", 2], [Tally::BUILT_ON, Tally.words("a b")]
      refute_equal "tmpfs", \`stat -f -c %T #{$LOADED_FEATURES.grep(/tally_native/).first}\`.strip
    end`),
  }), "tally@1.1.0");
  assert.deepEqual([receipt.upgrades, receipt.tests.after.passed], [[{ name: "tally", from: "1.0.0", to: "1.1.0" }], 1]);
  assert.match(receipt.notes[0], /^`.ruby-version` asks for Ruby 9.9.9, and the sandbox has \d/);
});

test("a Gemfile's exact Ruby gives way to another release of its line, and to no other line", slow, async () => {
  const line = /\d+\.\d+/.exec((await run("ruby", ["--version"])).stdout)[0];
  const asking = (version, more = {}) => project({
    ...more,
    "Gemfile": gemfile(`ruby "${version}"`, `gem "tally", "~> 1.0"`),
    "Gemfile.lock": `${lockfile("1.0.0", "~> 1.0")}\nRUBY VERSION\n   ruby ${version}p0\n`,
    ".github/twinrun.yml": "checks: [{name: build, run: bundle exec ruby -e 'require %(tally)'}]",
  });
  const { notes } = await verify("typecheck_only", asking(`${line}.99`), "tally@1.1.0");
  assert.match(notes.join(), /asks for Ruby \d+\.\d+\.99, and the sandbox has/);
  await verify("environment_mismatch", asking("9.9.9"), "tally@1.1.0");
  await verify("environment_mismatch", asking(`${line}.99`, { ".ruby-version": `${line}.98` }), "tally@1.1.0");
});

test("a widened range is tried at its newest release", slow, async () => {
  const side = (range) => ({ "Gemfile": gemfile(`gem "tally", "${range}"`), "Gemfile.lock": lockfile("1.0.0", range) });
  const check = { ".github/twinrun.yml": "checks: [{name: build, run: bundle exec ruby -e 'require %(tally)'}]" };
  const { upgrades } = await verify("typecheck_only", repository({ ...side("< 1.1"), ...check }, side("< 2")), ["--base", "base"]);
  assert.deepEqual(upgrades, [{ name: "tally", from: "1.0.0", to: "1.1.0" }]);
});

test("RSpec: fail-fast is off, and an ignored example, a broken one and a skipped one are told apart", async () => {
  const receipt = await verify("regression", project({
    "Gemfile": gemfile(`gem "tally", "1.0.0"`, `gem "rspec"`),
    ".rspec": "--fail-fast --format documentation",
    ".github/twinrun.yml": `ignore_tests: ["spec/a_spec.rb::T is \\"ignored\\""]`,
    ".github/workflows/ci.yml": "on: push\njobs: { a: { steps: [{ run: rspec spec }, { run: bundle exec rake release }] } }",
    "spec/a_spec.rb": `require "tally"\nRSpec.describe "T" do
      it('is "ignored"') { raise "\\xff" }
      it("breaks") { Tally.words("") }
      it("is skipped") { skip unless Tally.respond_to?(:words) }
      it("stays") { expect(1).to eq(1) }
    end`,
  }), "tally@2.0.0");
  assert.deepEqual([receipt.tests.broken, receipt.tests.vanished], [["spec/a_spec.rb::T breaks"], ["spec/a_spec.rb::T is skipped"]]);
  assert.deepEqual([step(receipt, "before/test/1").exit, receipt.tests.after.passed], [0, 1]);
  assert.match(receipt.details[0].message, /undefined method .words/);
});

test("Minitest: a file that no longer loads breaks every test", async () => {
  const receipt = await verify("regression", project({
    "Gemfile": gemfile(`gem "tally", "1.0.0"`, `gem "minitest"`),
    "test/a_test.rb": minitest(`def test_a; end`),
    "test/b_test.rb": minitest(`EMPTY = Tally.words("")`),
  }), "tally@2.0.0");
  assert.deepEqual([receipt.tests.broken, receipt.tests.vanished], [["test/a_test.rb::T#test_a"], []]);
  assert.match(receipt.details[0].message, /undefined method .words/);
});

test("a head with a lockfile from another system, and one that leaves its lockfile stale", async () => {
  const base = { "Gemfile": gemfile(`gem "tally", "~> 1.0"`), "Gemfile.lock": lockfile("1.0.0", "~> 1.0"), ".github/twinrun.yml": "checks: [{name: build, run: bundle exec ruby -e 'require %(tally)'}]" };
  const change = ["--base", "base", "--head", "head"];
  const { upgrades } = await verify("typecheck_only", repository(base, { "Gemfile.lock": lockfile("1.1.0", "~> 1.0") }), change);
  assert.deepEqual(upgrades, [{ name: "tally", from: "1.0.0", to: "1.1.0" }]);
  await verify("regression", repository(base, { "Gemfile": gemfile(`gem "tally", "~> 2.0"`) }), change);
});

test("an ignored test excuses no failure of a suite's hook, or of another reporter", async () => {
  const ignored = ['spec/a_spec.rb::T is "ignored"', "test/a_test.rb::T#test_ignored"];
  const receipt = await verify("regression", project({
    "Gemfile": gemfile(`gem "tally", "1.0.0"`, `gem "rspec"`, `gem "minitest"`),
    ".github/twinrun.yml": { ignore_tests: ignored },
    "spec/a_spec.rb": `require "tally"\nRSpec.configure { |config| config.after(:suite) { Tally.words("") } }
      RSpec.describe("T") { it('is "ignored"') { raise }; it("stays") {} }`,
    "test/a_test.rb": minitest(`def test_ignored; flunk; end
      def test_stays; end
      class Gate < Minitest::AbstractReporter; def passed?; Tally.respond_to?(:words); end; end
      def Minitest.plugin_gate_init(_); reporter << Gate.new; end
      Minitest.extensions << "gate"`),
  }), "tally@2.0.0", NO_EXTRAS);
  const exits = (side) => ["spec", "test"].map((check) => step(receipt, `${side}/${check}/1`).exit);
  assert.deepEqual([exits("before"), exits("after")], [[0, 0], [1, 1]]);
});

test("the edited files that are read or run are noted", async () => {
  const files = (text, version) => ({
    "Gemfile": gemfile(`gem "tally", "${version}"`, `gem "minitest"`),
    ...Object.fromEntries(["code", "whole", "handle", "path", "untouched"].map((name) => [`lib/${name}.rb`, text])),
  });
  const base = {
    ...files("1", "1.0.0"),
    "test/a_test.rb": minitest(`def test_a
      require "pathname"
      require_relative "../lib/code"
      assert [File.read("lib/whole.rb", encoding: "UTF-8"), File.open("lib/handle.rb", mode: "r", &:read), Pathname("lib/path.rb").read].all?
      File.stub(:read, "stubbed") { assert_equal "stubbed", File.read("lib/untouched.rb") }
    end`),
    ".github/twinrun.yml": { checks: [{ name: "test", run: `bundle exec ruby test/a_test.rb; cat "$TWINRUN_REPORTS"/*.facts` }] },
  };
  const { stdout } = await twinrun(["verify", repository(base, files("2", "1.1.0")), "--base", "base", "--head", "head", "--json"], NO_EXTRAS);
  const noted = step(JSON.parse(stdout), "after/test/1").log.match(/^(read|ran)\tlib.*/gm);
  assert.deepEqual(noted.toSorted(), ["ran\tlib/code.rb", "read\tlib/handle.rb", "read\tlib/path.rb", "read\tlib/whole.rb"]);
});

test("an unknown version is bad input, and a server that is down is no evidence", async () => {
  const { path } = SAMPLES.find(({ folder }) => folder === "bundler-tally-clean");
  const unknown = await twinrun(["verify", path, "--upgrade", "tally@9.0.0"]);
  assert.deepEqual([unknown.code, /the registry has no/.test(unknown.stderr)], [2, true], unknown.stderr);
  const { url, stop } = await useGemServer();
  stop();
  const down = await twinrun(["verify", path, "--upgrade", "tally@1.1.0"], { BUNDLE_MIRROR__ALL: url });
  assert.deepEqual([down.code, /cannot be reached/.test(down.stderr)], [4, true], down.stderr);
});
