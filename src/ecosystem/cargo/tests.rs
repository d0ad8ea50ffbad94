use super::*;

fn meant(project: &dyn Project, upgrade: &str) -> Result<Upgrade, Fault> {
    project.dependencies().as_meant(&upgrade.parse()?, &Cargo).map(Option::unwrap)
}

#[test]
fn moves_the_copy_that_is_meant_under_any_of_its_names() {
    let text =
        "[workspace.dependencies]\na_b = \"1.0\" # why\nold = { package = 'a_b', version = \"~0.9\" }\n";
    let project = Cargo.detect(&Survey::of(&[("Cargo.toml", text)])).unwrap().unwrap();
    for (asked, old, pinned, styled, kept) in [
        ("a-b@1.0.5", "1.0", "=1.0.5", "1.0.5", "a_b 0.9"),
        ("A_B@2.0.0", "1.0", "=2.0.0", "2.0.0", "a_b 0.9"),
        ("a_b", "1.0", ">=1.0.0", "*", "a_b 0.9"),
        ("a_b@0.11.0", "~0.9", "=0.11.0", "~0.11.0", "a_b 1"),
        ("old@0.9.1", "~0.9", "=0.9.1", "~0.9.1", "a_b 1"),
        ("old", "~0.9", "0.9", "0.9", "a_b 1"),
    ] {
        let upgrade = meant(&*project, asked).unwrap();
        assert_eq!(Target::kept_copies(&[project.target(&upgrade)]), kept);
        let edit = project.upgrade(&[upgrade], &Needs::NONE).unwrap();
        assert_eq!(edit.files[0].1, text.replace(old, pinned));
        let ByHand::Instead(command) = edit.by_hand else { panic!() };
        let words = shlex::split(&command).unwrap();
        assert!(
            words.iter().any(|line| line.starts_with('+') && line.contains(&format!("\"{styled}\""))),
            "{command}"
        );
        assert!(command.replace('\'', "").contains("cargo update a_b"), "{command}");
    }
    assert!(meant(&*project, "old@1.0.5").unwrap_err().message.contains("write `a_b@1.0.5`"));
}

#[test]
fn reads_the_rust_that_a_release_needs() {
    for (log, expected) in [
        (
            "error: rustc 1.95.0 is not supported by the following packages:\n  a@1.0.0 requires rustc 1.99\n  b@1.0.0 requires rustc 1.100",
            Some("1.100"),
        ),
        (
            "error: package `a v1.0.0` cannot be built because it requires rustc 1.70.0 or newer, while",
            Some("1.70.0"),
        ),
        ("Caused by:\n  feature `edition2024` is required", Some("1.85")),
        ("  this version of Cargo is older than the `2027` edition, and only supports", Some("")),
        ("      Adding itoa v1.0.15 (available: v1.0.19, requires Rust 1.68)", None),
    ] {
        assert_eq!(Cargo.toolchain_needed(log).as_deref(), expected, "{log}");
    }
}

#[test]
fn asks_after_its_patches_and_its_oldest_rust() {
    let text = "package.rust-version = '1.70'\n[patch.crates-io]\nx = { package = 'a', path = 'a' }\n[replace]\n'b:1.0.0' = { path = 'b' }";
    let survey = Survey::of(&[("Cargo.toml", text)]);
    let project = Cargo.detect(&survey).unwrap().unwrap();
    let install = project.install(&Needs::NONE);
    assert_eq!(install, "cargo fetch --locked\nname_unpatched a b\nname_too_new_for 1.70");
    assert_eq!(Cargo.wanted_toolchain(&survey).unwrap().version, ">=1.70");
    let log = "warning: patch `a v1.0.11 (/work/a)` was not used in the crate graph\ntwinrun: b is installed without its patch";
    assert_eq!(project.unapplied_patches(&[].into(), log), ["a", "b"]);
}

#[test]
fn edits_the_requirement_wherever_the_workspace_states_it() {
    let survey = Survey::of(&[
        ("Cargo.toml", "[workspace]\nmembers = ['crates/*']\n[workspace.dependencies]\nA_b = '1'\n"),
        ("crates/x/Cargo.toml", "[dependencies]\nA_b.workspace = true\ny = { path = '../../y' }\n"),
        (
            "y/Cargo.toml",
            "[target.'cfg(unix)'.dev-dependencies]\nother = { package = 'A_b', version = '1', optional = true }\n",
        ),
        ("stranger/Cargo.toml", "[dependencies]\nA_b = '1'\n"),
    ]);
    let project = Cargo.detect(&survey).unwrap().unwrap();
    let upgrades = ["a-b@2.0.0", "c@3.0.1"].map(|text| meant(&*project, text).unwrap());
    let edit = project.upgrade(&upgrades, &Needs::NONE).unwrap();
    assert_eq!(edit.files.iter().map(|(path, _)| path).collect::<Vec<_>>(), ["Cargo.toml", "y/Cargo.toml"]);
    for (path, text) in &edit.files {
        assert_eq!(*text, survey.texts[path].replace("'1'", "\"=2.0.0\""));
    }
    assert_eq!(edit.command.replace('\'', ""), "cargo update --workspace\nupdate_crate c@3 --precise 3.0.1");
}

#[test]
fn an_edit_to_tests_in_source_is_told_from_an_edit_to_code() {
    let source =
        "/// Adds.\n/// ```\n/// assert!(one);\n/// ```\nfn code() {}\n#[cfg(test)]\nmod tests { two }";
    for (old, is_test) in [("Adds", false), ("code", false), ("one", true), ("two", true)] {
        assert_eq!(tests_in(source) != tests_in(&source.replace(old, "new")), is_test, "{old}");
    }
}

#[test]
fn a_whole_version_is_exact_and_a_part_is_a_range() {
    assert_eq!(Cargo.satisfies("0.10.2", "0.10"), Some(true));
    assert_eq!(Cargo.satisfies("1.0.2", "1.0.1"), Some(false));
    assert_eq!(Cargo.satisfies("1.0.2", "^1.0.1"), Some(true));
}

#[test]
fn turns_on_the_features_that_use_an_optional_crate() {
    let manifest = "[package]\nname = 'p'\n[features]\ndefault = ['std']\nstd = ['dep:on']\nwire = ['dep:named']\nnightly = ['dep:named']\n\
                    [dependencies]\non = { version = '1', optional = true }\nnamed = { version = '1', optional = true }\n\
                    plain = { package = 'real', version = '1', optional = true }\nother = { version = '1', optional = true }";
    let project = Cargo.detect(&Survey::of(&[("Cargo.toml", manifest)])).unwrap().unwrap();
    let mut checks = project.checks();
    project.widen_checks(&["on", "named", "real"].map(str::to_owned), &mut checks);
    assert_eq!(
        shlex::split(&checks[1].command).unwrap(),
        ["cargo", "test", "--features", "p/wire,p/plain", "--workspace"]
    );
}

#[test]
fn the_build_has_the_profile_of_the_tests() {
    for (profile, expected) in [("test", true), ("test.package.a", true), ("release", false)] {
        let text = format!("[package]\nname = 'a'\n[profile.{profile}]\nopt-level = 1");
        let project = Cargo.detect(&Survey::of(&[("Cargo.toml", &text)])).unwrap().unwrap();
        assert_eq!(project.checks()[0].command.ends_with(" --profile test"), expected, "{profile}");
    }
}
