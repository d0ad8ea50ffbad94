//! Picks the checks of a project that has no config.

use crate::ecosystem::{Check, Dependencies, Survey, file_name};
use crate::evidence::CheckKind;
use crate::text::pattern;

const EVERY_TEST_FILE: &str = r#"bundle exec ruby -Ilib -Itest -Ispec -e 'require "minitest/autorun"; Dir["{test,spec}/**/{*_test,test_*,*_spec}.rb"].sort.each { |file| require "./#{file}" }'"#;

pub fn is_test_file(path: &str) -> bool {
    pattern!(r"^(test_.*|.*_(test|spec))\.rb$").is_match(file_name(path))
}

pub fn choose(survey: &Survey, dependencies: &Dependencies) -> Vec<Check> {
    let bundles = |gem: &str| dependencies.includes(gem) == Some(true);
    let has_tests_in = |folder| survey.paths().any(|path| path.starts_with(folder) && is_test_file(path));
    let rakefile = survey.texts.get("Rakefile").filter(|_| bundles("rake")).map_or("", String::as_str);
    let uses_rspec = survey.has(".rspec") || ["rspec", "rspec-core", "rspec-rails"].into_iter().any(bundles);
    let minitest = |command, origin| Some(Check::new("test", CheckKind::Test, command, origin));

    let build = rakefile
        .contains("ExtensionTask")
        .then(|| Check::new("build", CheckKind::Build, "bundle exec rake compile", "the Rakefile"));
    let specs = (uses_rspec && has_tests_in("spec/"))
        .then(|| Check::new("spec", CheckKind::Test, "bundle exec rspec", "the dependency on RSpec"));
    let tests = if !has_tests_in("test/") && (uses_rspec || !has_tests_in("spec/")) {
        None
    } else if survey.has("bin/rails") {
        minitest("bundle exec ruby bin/rails test".to_owned(), "bin/rails")
    } else if pattern!(r"(?m)TestTask\.(new|create)([ (]+[:'\x22]test\b|\s*(do\b|\{|$))").is_match(rakefile) {
        minitest("bundle exec rake test".to_owned(), "the Rakefile")
    } else {
        let folders = if uses_rspec { "test" } else { "{test,spec}" };
        minitest(EVERY_TEST_FILE.replace("{test,spec}", folders), "the test files' names")
    };
    [build, specs, tests].into_iter().flatten().collect()
}

/// A Rakefile's default task can be anything.
pub fn tests_by_default(survey: &Survey) -> bool {
    let rakefile = survey.texts.get("Rakefile").map_or("", String::as_str);
    pattern!(r"(?m)^[^#\n]*(\.load_tasks\b|\btask\W+default\b.*\b(test|r?spec)\b)").is_match(rakefile)
}

pub fn recognise(command: &str, dependencies: &Dependencies, rake_tests: bool) -> Option<CheckKind> {
    let command =
        command.trim_start_matches("bundle exec ").trim_start_matches("./").trim_start_matches("bin/");
    if pattern!(r"^(rspec( |$)|rake (test|spec)$|rails test( |$))").is_match(command)
        || (rake_tests && command == "rake")
    {
        return Some(CheckKind::Test);
    }
    let lints =
        pattern!(r"^rubocop( |$)").is_match(command) && dependencies.includes("rubocop") == Some(true);
    lints.then_some(CheckKind::Lint)
}
