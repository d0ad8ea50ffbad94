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
    let edit =
        project.upgrade(&["a.io/b@5.1.0".parse().unwrap()], &Needs { packages: &[], checks: &[] }).unwrap();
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
