use super::*;
use crate::verify::plan::After;

const USES_A: &str = r#"{ "dependencies": { "a": "1" } }"#;
const LOCKS_A: &str = r#"{ "packages": { "node_modules/a": { "version": "1.0.0" } } }"#;

fn labels(scope: &Scope) -> Vec<&str> {
    scope.plans.iter().map(|plan| plan.label.as_str()).collect()
}

fn upgrading(files: &[(&str, &str)], upgrades: &[&str]) -> Result<Scope, String> {
    let upgrades: Vec<Upgrade> = upgrades.iter().map(|text| text.parse().unwrap()).collect();
    Scope::of_upgrades(&Survey::of(files), &upgrades).map_err(|fault| fault.message)
}

#[test]
fn an_upgrade_goes_to_the_projects_that_declare_it() {
    let files = [
        ("one/package.json", USES_A),
        ("two/package.json", USES_A),
        ("indirect/package.json", "{}"),
        ("indirect/package-lock.json", LOCKS_A),
        ("examples/x/package.json", USES_A),
        ("unrelated/package.json", "{}"),
        ("tests/fixtures/package.json", "{"),
    ];
    let scope = upgrading(&files, &["a@2"]).unwrap();
    assert_eq!(labels(&scope), ["one", "two"]);
    assert!(
        matches!(&scope.gaps[..], [gap] if gap.note.contains("`examples/x` and the npm project in `indirect`"))
    );
    assert_eq!(labels(&upgrading(&files[2..], &["a@2"]).unwrap()), ["indirect"]);
    assert_eq!(labels(&upgrading(&files[4..], &["a@2"]).unwrap()), ["examples/x"]);
}

#[test]
fn never_guesses_the_ecosystem_or_the_folder() {
    let files = [("package.json", USES_A), ("requirements.txt", "A==1\nb==1")];
    assert!(upgrading(&files, &["a@2"]).err().unwrap().contains("as in `npm:a@2`"));
    assert_eq!(labels(&upgrading(&files, &["python:a@2"]).unwrap()), [""]);
    assert_eq!(labels(&upgrading(&files, &["npm:a@2", "b@2"]).unwrap()), ["(npm)", "(python)"]);
    let unlocked = [("x/package.json", "{}"), ("y/package.json", "{}")];
    assert!(upgrading(&unlocked, &["a@2"]).err().unwrap().contains("have no lockfile"));
    let broken = [unlocked[0], ("y/package.json", "{")];
    assert!(upgrading(&broken, &["a@2"]).err().unwrap().starts_with("in `y`, `package.json` is invalid"));
}

#[test]
fn a_project_gets_the_edits_of_one_that_it_may_reach_by_path() {
    let files =
        [("app/requirements.txt", "-e ../lib\na==1"), ("lib/setup.py", "setup(install_requires=['a<2'])")];
    let scope = upgrading(&files, &["a@2"]).unwrap();
    let After::Upgraded { edit, .. } = &scope.plans[0].after else { panic!() };
    assert_eq!(
        edit.files.iter().map(|(path, _)| path).collect::<Vec<_>>(),
        ["app/requirements.txt", "lib/setup.py"]
    );
}

#[test]
fn a_head_touches_the_projects_whose_dependencies_it_moves() {
    let paths = [
        "package.json",
        "test/fixture/package.json",
        "same/package.json",
        "web/package.json",
        "grown/package.json",
    ];
    let moved = USES_A.replace('1', "2");
    let head = [&moved, &moved, USES_A, &moved, r#"{ "dependencies": { "a": "1", "b": "1" } }"#];
    let head: Vec<_> = paths.into_iter().zip(head).collect();
    let scope =
        Scope::of_revisions(&Survey::of(&paths.map(|path| (path, USES_A))), &Survey::of(&head)).unwrap();
    assert_eq!(labels(&scope), ["", "web"]);
    assert!(
        matches!(&scope.gaps[..], [gap] if gap.doubt.is_some() && gap.note.contains("edits `grown/package.json`,"))
    );
}

#[test]
fn a_heads_edits_outside_the_project_are_restored_or_doubted() {
    let side = |range: &str, other: &str| {
        let rest = ["fixtures/week.json", "api/code.js", "api/README.md"].map(|path| (path, other));
        Survey::of(
            &[&[("web/package.json", &*USES_A.replace('1', range)), ("api/package.json", "{}")], &rest[..]]
                .concat(),
        )
    };
    let scope = Scope::of_revisions(&side("1", "old"), &side("2", "new")).unwrap();
    assert_eq!(Vec::from_iter(&scope.plans[0].allowances.edited_judges), ["fixtures/week.json"]);
    assert!(scope.gaps[0].note.contains("edits `api/code.js`,"));
}

#[test]
fn a_project_that_depends_by_path_runs_or_casts_doubt() {
    let files = [
        ("lib/package.json", USES_A),
        ("app/package.json", r#"{ "dependencies": { "lib": "file:../lib" } }"#),
        ("app/package-lock.json", LOCKS_A),
    ];
    assert_eq!(labels(&upgrading(&files, &["a@2"]).unwrap()), ["app", "lib"]);
    assert!(upgrading(&files[..2], &["a@2"]).unwrap().gaps[0].doubt.is_some());
}

#[test]
fn a_pin_outside_the_projects_folder_moves_too() {
    for (files, pin) in [
        (
            [("apps/x/requirements.txt", "-c ../../common/pins.txt\na"), ("common/pins.txt", "a==1")],
            "common/pins.txt",
        ),
        (
            [
                ("app/Gemfile", "gem 'core', path: '../core'"),
                ("core/core.gemspec", "s.add_dependency 'a', '1'"),
            ],
            "core/core.gemspec",
        ),
    ] {
        let scope = upgrading(&files, &["a@2"]).unwrap();
        let After::Upgraded { edit, .. } = &scope.plans[0].after else { panic!() };
        assert!(edit.files.iter().any(|(path, text)| path == pin && text.contains('2')), "{edit:?}");
    }
}

#[test]
fn a_move_that_cannot_be_read_back_is_still_run() {
    let pom = "<project><parent><artifactId>p</artifactId><version>PARENT</version></parent><artifactId>a</artifactId><version>OWN</version></project>";
    for (path, text, is_run) in [
        ("package.json", r#"{ "overrides": { "a": "N" } }"#, true),
        ("package.json", r#"{ "version": "N", "engines": { "node": "N" } }"#, false),
        ("go.mod", "replace a.io/b => a.io/c vN", true),
        ("go.mod", "go N", false),
        ("Cargo.toml", "[dependencies]\na = { git = 'x', rev = 'N' }", true),
        ("Cargo.toml", "[dependencies]\na = { path = 'a', version = 'N' }", false),
        ("pom.xml", &pom.replace("PARENT", "N").replace("OWN", "1"), true),
        ("pom.xml", &pom.replace("PARENT", "1").replace("OWN", "N"), false),
    ] {
        let [base, head] = ["1", "2"].map(|number| Survey::of(&[(path, &text.replace('N', number))]));
        let skipped = Scope::of_revisions(&base, &head).err().map(|fault| fault.kind);
        assert_eq!(skipped, (!is_run).then_some(FaultKind::NothingToVerify), "{text}");
    }
    let moved = Scope::of_revisions(
        &Survey::of(&[("a/package.json", USES_A)]),
        &Survey::of(&[("b/package.json", USES_A)]),
    );
    assert_eq!(moved.err().unwrap().kind, FaultKind::BadInput);
}
