use super::*;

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
    let upgrades = ["a-b@2.0.0", "c@3.0.1"].map(|text| text.parse().unwrap());
    let edit = project.upgrade(&upgrades, &Needs { packages: &[], checks: &[] }).unwrap();
    assert_eq!(edit.files.iter().map(|(path, _)| path).collect::<Vec<_>>(), ["Cargo.toml", "y/Cargo.toml"]);
    for (path, text) in &edit.files {
        assert_eq!(*text, survey.texts[path].replace("'1'", "\"=2.0.0\""));
    }
    assert_eq!(edit.command, "cargo update --workspace\nupdate_crate c --precise 3.0.1");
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
    project.reach_for(&["on", "named", "real"].map(str::to_owned), &mut checks);
    assert_eq!(
        shlex::split(&checks[1].command).unwrap(),
        ["cargo", "test", "--features", "p/wire,p/plain", "--workspace"]
    );
}
