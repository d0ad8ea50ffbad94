use proptest::prelude::*;

use super::*;

const LOCKFILE: &str = "GEM\n  remote: https://gems.example/\n  specs:\n    a (1.0.0-x86_64-linux)\n      b (>= 1)\n    b (1.2.0)\n    c (1.0)\n\n\
                        DEPENDENCIES\n  a (~> 1.0)\n  c!\n\nBUNDLED WITH\n   2.3.15\n";

fn upgraded(files: &[(&str, &str)], upgrade: &str) -> Result<Vec<(String, String)>, Fault> {
    let project = Bundler.detect(&Survey::of(files)).unwrap().unwrap();
    Ok(project.upgrade(&[upgrade.parse().unwrap()], &Needs::NONE)?.files)
}

#[test]
fn replaces_the_versions_and_keeps_the_rest() {
    for (before, after) in [
        ("gem 'a'", "gem 'a', NEW"),
        ("gem 'a', \\\n  '1', # why\n  require: false", "gem 'a', NEW, # why\n  require: false"),
        ("gem(\n  'a', # why\n  '1'\n)", "gem(\n  'a', NEW\n)"),
        (
            "  gem \"a\", \"~> 1.0\", '>= 1.0.1', require: false # why",
            "  gem \"a\", NEW, require: false # why",
        ),
        ("gem('a', '1', :group => :test) if x", "gem('a', NEW, :group => :test) if x"),
        ("gem 'a',\n  ENV.fetch('A', '1'),\n  platforms: :mri", "gem 'a', NEW,\n  platforms: :mri"),
        ("gem 'a', ENV['A'] || Pins::A unless y\ngem 'ab', '1'", "gem 'a', NEW unless y\ngem 'ab', '1'"),
        ("# gem 'a', '0'\ngroup(:x) { gem 'a', '1' }", "# gem 'a', '0'\ngroup(:x) { gem 'a', NEW }"),
        (
            "s.add_runtime_dependency(%q<a>.freeze, ['>= 1', '< 2'])",
            "s.add_runtime_dependency(%q<a>.freeze, NEW)",
        ),
    ] {
        let new = if before.contains("'a'") { "'= 2.0'" } else { "\"= 2.0\"" };
        assert_eq!(upgraded(&[("Gemfile", before)], "a@2.0").unwrap()[0].1, after.replace("NEW", new));
    }
}

#[test]
fn finds_declarations_in_the_files_that_the_gemfile_loads() {
    let spec = "s.add_dependency 'a'";
    let files = [
        ("Gemfile", "gemspec\neval_gemfile 'more/Gemfile.x'\ngem 'in', path: 'gems/in'"),
        ("more/Gemfile.x", "gem 'a'"),
        ("own.gemspec", spec),
        ("gems/in/in.gemspec", spec),
        ("other/other.gemspec", spec),
    ];
    let edited: Vec<_> = upgraded(&files, "a@2").unwrap().into_iter().map(|(path, _)| path).collect();
    assert_eq!(edited, ["gems/in/in.gemspec", "more/Gemfile.x", "own.gemspec"]);
}

#[test]
fn tells_a_transitive_gem_from_one_that_is_declared_by_code() {
    let files = [("Gemfile", "gem 'a'\n%w[c].each { |name| gem name }"), ("Gemfile.lock", LOCKFILE)];
    let locked = Bundler.detect(&Survey::of(&files)).unwrap().unwrap().dependencies().locked.clone();
    assert_eq!(
        serde_json::json!(locked),
        serde_json::json!({ "a": ["1.0.0"], "b": ["1.2.0"], "c": ["1.0"] })
    );
    assert!(upgraded(&files, "b@2").unwrap()[0].1.ends_with("\ngem 'b', '= 2', require: false\n"));
    assert!(upgraded(&[("Gemfile", "gem 'a', ENV['NEXT'] ? '2' : '1'")], "a@3").is_err());
    assert!(upgraded(&files, "c@2").unwrap_err().message.contains("use `--base`"));
}

#[test]
fn picks_checks() {
    let commands = |files: &[(&str, &str)]| -> Vec<String> {
        let checks = Bundler.detect(&Survey::of(files)).unwrap().unwrap().checks();
        checks.into_iter().map(|check| check.command.split(" -").next().unwrap().to_owned()).collect()
    };
    let (spec, test) = (("spec/a_spec.rb", ""), ("test/a_test.rb", ""));
    let rakefile = ("Rakefile", "Rake::ExtensionTask.new\nRake::TestTask.new do");
    assert_eq!(
        commands(&[("Gemfile", "gem 'rspec'"), spec, test]),
        ["bundle exec rspec", "bundle exec ruby"]
    );
    assert_eq!(
        commands(&[("Gemfile", "gem 'rake'"), rakefile, test]),
        ["bundle exec rake compile", "bundle exec rake test"]
    );
    assert_eq!(commands(&[("Gemfile", "gem 'minitest'"), rakefile, spec]), ["bundle exec ruby"]);
    assert!(commands(&[("Gemfile", "gem 'rspec'")]).is_empty());
}

#[test]
fn compares_versions_as_rubygems_does() {
    for (version, requirement, expected) in [
        ("2.0.0", "2", Some(true)),
        ("2.0.1", "2", Some(false)),
        ("1.10", "~> 1.9", Some(true)),
        ("1.10", "~> 1.9.0", Some(false)),
        ("2.0", "~> 1", Some(false)),
        ("2.0.0.rc1", ">=2", Some(false)),
        ("1.5", ">= 1, < 2, != 1.4", Some(true)),
        ("1.5", "latest", None),
        ("1.5", "", None),
    ] {
        assert_eq!(Bundler.satisfies(version, requirement), expected, "{version} in {requirement}");
    }
}

const BY_RUBY: &str = "if RUBY_VERSION < '3'\n  gem 'a', '~> 0.9'\nelse\n  gem 'a', '~> 1.0'\nend\n";

#[test]
fn leaves_the_declaration_for_another_ruby() {
    let files = [("Gemfile", BY_RUBY), ("Gemfile.lock", LOCKFILE)];
    assert_eq!(upgraded(&files, "a@2.1.3").unwrap()[0].1, BY_RUBY.replace("~> 1.0", "= 2.1.3"));
    let keeps = |gemfile| {
        let project = Bundler.detect(&Survey::of(&[("Gemfile", gemfile)])).unwrap().unwrap();
        project.keeps_older_releases(&["a".to_owned()], "3.2")
    };
    assert!(keeps(BY_RUBY) && !keeps("gem 'a', '~> 1.0'"));
}

#[test]
fn by_hand_the_style_of_a_requirement_comes_back() {
    let project = Bundler.detect(&Survey::of(&[("Gemfile", "gem 'a', '~> 1.0'\n")])).unwrap().unwrap();
    let edit = project.upgrade(&["a@2.1.3".parse().unwrap()], &Needs::NONE).unwrap();
    let ByHand::AfterFiles(command) = edit.by_hand else { panic!() };
    let words = shlex::split(&command).unwrap();
    assert!(words.windows(2).any(|pair| pair == ["-gem 'a', '= 2.1.3'", "+gem 'a', '~> 2.1'"]), "{command}");
}

#[test]
fn reads_which_ruby_a_release_needs() {
    for (log, expected) in [
        (
            "Bundler found conflicting requirements for the Ruby\0 version:\n  In Gemfile:\n    a (= 2.0.0) was resolved to 2.0.0, which depends on\n      Ruby\0 (>= 3.2)\n\n  Current Ruby\0 version:\n    Ruby\0 (= 3.1.2)",
            Some("3.2"),
        ),
        (
            "Because a >= 2 depends on Ruby >= 3.2.0\n  and Gemfile depends on a = 2,\n  Ruby >= 3.2.0 is required.\nSo, because current Ruby version is = 3.1.6,\n  version solving has failed.",
            Some("3.2.0"),
        ),
        (
            "a-2.0.0 requires ruby version < 4.1.dev, >= 3.2, which is incompatible with the current\nversion, ruby 3.1.2p20",
            Some("3.2"),
        ),
        ("Because a >= 2 depends on Ruby >= 2.5, < 3.1\nSo, because current Ruby version is = 3.1.6,", None),
        ("Could not find gem 'a (= 9)' in rubygems repository", None),
    ] {
        assert_eq!(Bundler.toolchain_needed(log).as_deref(), expected, "{log}");
    }
    let gemspec =
        Survey::of(&[("own.gemspec", "s.required_ruby_version = Gem::Requirement.new('>= 2.7.0')")]);
    assert_eq!(Bundler.wanted_toolchain(&gemspec).unwrap().version, ">=2.7.0");
}

#[test]
fn runners_name_tests_and_libraries_do_not() {
    assert!(
        Bundler.names_tests("rspec-core") && Bundler.names_tests("minitest") && !Bundler.names_tests("rack")
    );
}

proptest! {
    #![proptest_config(crate::text::seeded(300))]

    #[test]
    fn an_edit_changes_no_other_gem(noise in "(gem 'a'|, |'1'|\\[|\\]|\\(|\\)|x|: |\n|é| ){0,16}") {
        let text = format!("gem 'b', '~> 1'\n{noise}");
        prop_assert!(gemfile::with_versions(&text, "a", |_| Some(", '2'".into())).starts_with("gem 'b', '~> 1'\n"));
        prop_assert_eq!(gemfile::with_versions(&text, "c", |_| Some(", '2'".into())), text);
    }
}
