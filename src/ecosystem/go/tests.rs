use super::*;

#[test]
fn a_path_follows_its_major_version() {
    for (path, version, expected) in [
        ("a.io/b", "v1.2.0", "a.io/b"),
        ("a.io/b", "v2.0.0", "a.io/b/v2"),
        ("a.io/b/v4", "v10", "a.io/b/v10"),
        ("a.io/b", "v20.1.0+incompatible", "a.io/b"),
        ("a.io/b/v4", "0a1b2c", "a.io/b/v4"),
        ("gopkg.in/b.v2", "v3.0.1", "gopkg.in/b.v3"),
    ] {
        assert_eq!(module::path_for(path, version), expected);
    }
}

#[test]
fn upgrades_each_module_of_a_workspace_that_needs_it() {
    let survey = Survey::of(&[
        ("go.work", "go 1.22\nuse (\n\t./x\n\t./y // why\n)\n"),
        ("x/go.mod", "module x\nrequire (\n\ta.io/b/v3 v3.0.0 // indirect\n\t\"a.io/b/v4\" v4.0.0\n)\n"),
        ("y/go.mod", "module y\nrequire a.io/c v1.0.0 // indirect\nreplace (\n\ta.io/d => ../d\n)"),
    ]);
    let project = Go.detect(&survey).unwrap().unwrap();
    assert_eq!(project.checks()[2].command, "go test ./x/... ./y/...");
    assert_eq!(project.dependencies().declared.keys().collect::<Vec<_>>(), ["a.io/b"]);
    assert_eq!(
        ["a.io/c", "a.io/d"].map(|name| project.dependencies().includes(name)),
        [Some(true), Some(false)]
    );
    let edit = project.upgrade(&["a.io/b@5.1.0".parse().unwrap()], &Needs::NONE).unwrap();
    let expected = "(\ncd ./x\n/opt/twinrun/ecosystem/move-imports a.io/b/v4 a.io/b/v5\ngo get a.io/b/v5@v5.1.0\ngo mod tidy -e\nkeep_required a.io/b/v5@v5.1.0\n)";
    assert_eq!(edit.command, expected);
}

#[test]
fn a_mistake_names_its_line() {
    let fault = Go.detect(&Survey::of(&[("go.mod", "module x\nrequire a.io/b\n")])).err().unwrap();
    assert!(fault.message.contains("line 2"), "{fault}");
}

#[test]
fn compares_versions_with_queries() {
    assert_eq!(Go.satisfies("v5.2.1", "5"), Some(true));
    assert_eq!(Go.satisfies("v5.21.0", "v5.2"), Some(false));
    assert_eq!(Go.satisfies("v5.2.1", "latest"), None);
    assert_eq!(Go.satisfies("replaced by ../b", "latest"), Some(false));
}

#[test]
fn of_two_major_versions_the_one_that_is_meant_moves() {
    let text = "module x\nrequire (\n\ta.io/b/v4 v4.0.0\n\ta.io/b/v5 v5.0.0\n)";
    let project = Go.detect(&Survey::of(&[("go.mod", text)])).unwrap().unwrap();
    for (asked, query, moved, kept) in [
        ("a.io/b@v4.1.0", "a.io/b/v4@v4.1.0", "", "a.io/b 5"),
        ("a.io/b/v5@v5.1.0", "a.io/b/v5@v5.1.0", "", "a.io/b 4"),
        ("a.io/b@v6.0.0", "a.io/b/v6@v6.0.0", "move-imports a.io/b/v5 a.io/b/v6", "a.io/b 4"),
        ("a.io/b", "a.io/b/v5@latest", "", "a.io/b 4"),
        ("a.io/b/v4", "a.io/b/v4@v4", "", "a.io/b 5"),
    ] {
        let upgrade = project.dependencies().as_meant(&asked.parse().unwrap(), &Go).unwrap().unwrap();
        assert_eq!(Target::kept_copies(&[project.target(&upgrade)]), kept);
        let command = project.upgrade(&[upgrade], &Needs::NONE).unwrap().command;
        assert!(command.contains(&format!("{moved}\ngo get {query}\n")), "{command}");
        assert_eq!(command.contains("move-imports"), !moved.is_empty());
    }
}

#[test]
fn names_a_replacement_that_no_longer_holds() {
    let text = "module x\nreplace a.io/b v1.0.0 => ./fork\nreplace a.io/c/v2 => a.io/c/v2 v2.0.1";
    let project = Go.detect(&Survey::of(&[("go.mod", text)])).unwrap().unwrap();
    let lost = |b: &str, c: &str| {
        let installed =
            [("a.io/b", b), ("a.io/c", c)].map(|(name, version)| (name.into(), [version.into()].into()));
        project.unapplied_patches(&installed.into(), "")
    };
    assert!(lost("replaced by ./fork", "v2.0.1").is_empty());
    assert_eq!(lost("v1.1.0", "v3.0.0"), ["a.io/b", "a.io/c"]);
}

#[test]
fn a_newer_go_is_needed_only_where_it_cannot_be_had() {
    for (log, expected) in [
        ("go: n@v0.0.0: module ./n requires go >= 1.99 (running go 1.26.8; GOTOOLCHAIN=local)", Some("1.99")),
        ("go: download go1.27.0 for linux/amd64: toolchain not available", Some("1.27.0")),
        ("note: module requires Go 1.27", Some("1.27")),
        ("go: a.io/b@v1.0.0 requires go >= 1.27; switching to go1.27.1\ngo: upgraded go 1.21 => 1.27", None),
    ] {
        assert_eq!(Go.toolchain_needed(log).as_deref(), expected, "{log}");
    }
}
