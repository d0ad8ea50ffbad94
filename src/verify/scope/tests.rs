use super::*;
use crate::verify::plan::After;

const USES_A: &str = r#"{ "dependencies": { "a": "1" } }"#;
const LOCKS_A: &str = r#"{ "packages": { "node_modules/a": { "version": "1.0.0" } } }"#;

fn labels(scope: &Scope) -> Vec<&str> {
    scope.plans.iter().map(|plan| plan.label.as_str()).collect()
}

fn upgrading(files: &[(&str, &str)], upgrades: &[&str]) -> Result<Scope, String> {
    let upgrades: Vec<Upgrade> = upgrades.iter().map(|text| text.parse().unwrap()).collect();
    Scope::of_upgrades_in("", &Survey::of(files), &upgrades).map_err(|fault| fault.message)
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
fn an_export_is_installed_alone_and_only_from_pypi() {
    for (source, follows) in
        [("", true), ("[[tool.poetry.source]]\nname = 'own'\nurl = 'https://own.test'", false)]
    {
        let manifest = format!(
            "[build-system]\nbuild-backend = 'poetry.core.masonry.api'\n[tool.poetry.dependencies]\na = '*'\n{source}"
        );
        let side = |exported: &str| {
            Survey::of(&[
                ("pyproject.toml", &manifest),
                ("poetry.lock", "[[package]]\nname = 'a'\nversion = '1'"),
                ("src/p/__init__.py", ""),
                ("requirements.txt", exported),
                ("requirements-dev.txt", "a==1"),
                (
                    ".github/workflows/ci.yml",
                    "on: push\njobs: { a: { steps: [{ run: pip install -r requirements.txt . }, { run: pytest }] } }",
                ),
            ])
        };
        let scope = Scope::of_revisions(&side("a==1"), &side("a==2")).unwrap();
        let (project, needs) = (&scope.plans[0].base.project, scope.plans[0].needs());
        let resolve = project.resolve(&needs, &[]).unwrap_or_default();
        assert_eq!(resolve.contains("compile requirements.txt"), follows, "{resolve}");
        assert!(!resolve.contains("requirements-dev.txt"), "{resolve}");
        assert_eq!(project.install(&needs).contains("install_itself"), follows);
    }
}

#[test]
fn both_sides_install_an_export_only_if_ci_does_and_the_lockfile_stays() {
    let side = |steps: &str, locked: &str, exported: &str| {
        Survey::of(&[
            ("pyproject.toml", "[project]\nname = 'p'\ndependencies = ['a']"),
            ("uv.lock", &format!("[[package]]\nname = 'a'\nversion = '{locked}'")),
            ("requirements.txt", &format!("a=={exported}")),
            (".github/workflows/ci.yml", &format!("on: push\njobs: {{ a: {{ steps: [{steps}] }} }}")),
        ])
    };
    let by_pip = "{ run: pip install -r requirements.txt }, { run: pytest }";
    for (steps, [locked, exported], follows) in [
        (by_pip, ["1", "2"], true),
        (by_pip, ["2", "2"], false),
        (by_pip, ["2", "1"], false),
        ("{ run: pip install -r requirements.txt }, { run: uv run pytest }", ["1", "2"], false),
        ("{ run: pip install -i https://own.test -r requirements.txt }, { run: pytest }", ["1", "2"], false),
        ("{ run: pip3 install -i https://own.test -r requirements.txt }, { run: pytest }", ["1", "2"], false),
        ("{ run: pytest }", ["1", "2"], false),
    ] {
        let scope = Scope::of_revisions(&side(steps, "1", "1"), &side(steps, locked, exported)).unwrap();
        let plan = &scope.plans[0];
        for side in [crate::receipt::Side::Before, crate::receipt::Side::After] {
            let install = plan.on(side).project.install(&plan.needs());
            assert_eq!(!install.contains("uv sync"), follows, "{steps} {locked} {exported}");
        }
    }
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
    assert_eq!(Vec::from_iter(&scope.plans[0].allowances.edited_tests), ["fixtures/week.json"]);
    assert!(scope.gaps[0].note.contains("edits `api/code.js`,"));
}

/// Each `N` in the files is 1 in the base and 2 in the head.
fn bumping(files: &[(&str, &str)]) -> Result<Scope, Fault> {
    let [base, head] = ["1", "2"].map(|number| {
        let texts: Vec<_> = files.iter().map(|(path, text)| (*path, text.replace('N', number))).collect();
        Survey::of(&texts.iter().map(|(path, text)| (*path, text.as_str())).collect::<Vec<_>>())
    });
    Scope::of_revisions(&base, &head)
}

fn dependants(scope: &Scope) -> Vec<&str> {
    scope.plans.iter().filter(|plan| plan.is_dependant).map(|plan| plan.label.as_str()).collect()
}

#[test]
fn a_project_that_depends_by_path_runs_in_every_ecosystem() {
    let pom = "<project><dependencies><dependency><groupId>g</groupId><artifactId>a</artifactId><version>N</version></dependency></dependencies></project>";
    let (npm, go) = (r#"{ "dependencies": { "a": "N" } }"#, "require a.io/a vN.0.0");
    let (cargo, python) = ("[dependencies]\na = 'N'", "[project]\ndependencies = ['a==N']");
    let cases: [(&str, &[(&str, &str)]); 12] = [
        (
            "a@2",
            &[
                ("lib/package.json", npm),
                ("app/package.json", r#"{ "dependencies": { "l": "file:../lib" } }"#),
            ],
        ),
        (
            "a@2",
            &[
                ("app/my lib/package.json", npm),
                ("app/package.json", r#"{ "dependencies": { "l": "link:my lib" } }"#),
            ],
        ),
        (
            "a.io/a@v1.2.0",
            &[("go.mod", go), ("app/go.mod", "require a.io/a v1.0.0 // indirect\nreplace l => ../")],
        ),
        (
            "a.io/a@v1.2.0",
            &[("w/go.work", "use ./m"), ("w/m/go.mod", go), ("app/go.mod", "replace l => ../w/m")],
        ),
        ("a@2", &[("lib/Cargo.toml", cargo), ("app/Cargo.toml", "[dependencies]\nl = { path = '../lib' }")]),
        (
            "a@2",
            &[
                ("w/Cargo.toml", "[workspace]\nmembers = ['m']"),
                ("w/m/Cargo.toml", cargo),
                ("app/Cargo.toml", "[dependencies]\nl.path = '../w/m'"),
            ],
        ),
        (
            "a@2",
            &[("lib/pyproject.toml", python), ("app/requirements.txt", "-e ../lib[extra]"), ("app/a.py", "")],
        ),
        (
            "a@2",
            &[
                ("app/lib/pyproject.toml", python),
                ("app/pyproject.toml", "[project]\n[tool.uv.sources]\nl = { path = 'lib' }"),
            ],
        ),
        (
            "a@2",
            &[
                ("lib/pyproject.toml", python),
                ("app/pyproject.toml", "[project]\ndependencies = ['l @ {root:uri}/../lib']"),
            ],
        ),
        ("a@2", &[("lib/Gemfile", "gem 'a', 'N'"), ("app/Gemfile", "gem 'l', path: '../lib'")]),
        ("g:a@2", &[("pom.xml", pom), ("app/pom.xml", "<project><parent></parent></project>")]),
        (
            "g:a@2",
            &[
                ("lib/pom.xml", pom),
                (
                    "app/pom.xml",
                    "<project><parent><relativePath>../lib/pom.xml</relativePath></parent></project>",
                ),
            ],
        ),
    ];
    for (upgrade, files) in cases {
        let base: Vec<_> = files.iter().map(|(path, text)| (*path, text.replace('N', "1"))).collect();
        let base: Vec<_> = base.iter().map(|(path, text)| (*path, text.as_str())).collect();
        for scope in [bumping(files).unwrap(), upgrading(&base, &[upgrade]).unwrap()] {
            assert_eq!(
                (dependants(&scope), scope.plans.len(), &scope.gaps[..]),
                (vec!["app"], 2, &[][..]),
                "{files:?}"
            );
        }
    }
}

#[test]
fn a_dependant_of_a_dependant_runs_with_the_packages_that_it_has() {
    let files = [
        ("lib/package.json", USES_A),
        ("mid/package.json", r#"{ "dependencies": { "lib": "file:../lib", "app": "file:../app" } }"#),
        ("mid/package-lock.json", r#"{ "packages": {} }"#),
        ("app/package.json", r#"{ "dependencies": { "mid": "file:../mid" } }"#),
        ("app/package-lock.json", LOCKS_A),
        ("apart/package.json", "{}"),
    ];
    let scope = upgrading(&files, &["a@2"]).unwrap();
    assert_eq!(
        (labels(&scope), dependants(&scope), scope.gaps.len()),
        (vec!["app", "lib", "mid"], vec!["app", "mid"], 0)
    );
    let [app, _, mid] = &scope.plans[..] else { panic!() };
    assert_eq!((&app.packages[..], mid.packages.len()), (&["a".to_owned()][..], 0));
    let install = app.base.project.install(&app.needs());
    assert!(pattern!(r"(?s)^\(\ncd \S*/lib/.*cd \S*/mid/.*\)\nnpm ci$").is_match(&install), "{install}");
    let After::Upgraded { edit, .. } = &mid.after else { panic!() };
    assert!(edit.command.contains("/lib/") && edit.files.iter().any(|(path, _)| path == "lib/package.json"));

    let upgrades = scope.plans.iter().map(|plan| plan.upgrades().to_vec()).collect();
    assert_eq!(dependants(&scope.with_upgrades(&Survey::of(&files), upgrades).unwrap()), ["app", "mid"]);
}

#[test]
fn an_example_that_depends_by_path_runs_if_it_can_show_a_break() {
    let scope = bumping(&[
        ("go.mod", "require a.io/a v1.N.0"),
        ("examples/locked/go.mod", "require a.io/a v1.1.0 // indirect\nreplace l => ../.."),
        ("examples/tested/go.mod", "replace l => ../.."),
        ("examples/tested/a_test.go", ""),
        ("examples/bare/go.mod", "replace l => ../.."),
        ("testdata/one/go.mod", "require a.io/a v1.1.0\nreplace l => ../.."),
    ])
    .unwrap();
    assert_eq!(dependants(&scope), ["examples/locked", "examples/tested"]);
    assert!(
        matches!(&scope.gaps[..], [gap] if gap.doubt.is_none() && gap.note.contains("`examples/bare`, with"))
    );
}

#[test]
fn a_dependants_lockfile_is_as_frozen_as_its_ci_keeps_it() {
    let cargo = [
        ("lib/Cargo.toml", "[dependencies]\na = 'N'"),
        ("app/Cargo.toml", "[dependencies]\nl.path = '../lib'"),
        ("app/Cargo.lock", ""),
    ];
    let uv = [
        ("lib/pyproject.toml", "[project]\ndependencies = ['a==N']"),
        ("app/pyproject.toml", "[project]\n[tool.uv.sources]\nl.path = '../lib'"),
        ("app/uv.lock", ""),
    ];
    let gems = [
        ("lib/Gemfile", "gem 'a', 'N'"),
        ("app/Gemfile", "gem 'l', path: '../lib'"),
        ("app/Gemfile.lock", ""),
    ];
    let go =
        [("lib/go.mod", "require a.io/a v1.N.0"), ("app/go.mod", "replace l => ../lib"), ("app/go.sum", "")];
    for (files, ci, start) in [
        (go, "run: go mod tidy\n", "go mod tidy -e\n"),
        (go, "run: go mod tidy\nrun: git diff --exit-code", "committed="),
        (go, "run: go mod download", "go mod download"),
        (cargo, "run: cargo install --locked a", "cargo update --workspace\n"),
        (cargo, "run: cargo test --locked", "cargo fetch --locked"),
        (uv, "", "uv lock\n"),
        (uv, "run: uv sync --locked", "uv lock --check\n"),
        (uv, "run: uv run --frozen pytest", "uv sync --frozen"),
        (gems, "", "bundle lock\n"),
        (gems, "bundler-cache: true", "/opt/twinrun/"),
    ] {
        let scope = bumping(&[&files[..], &[(".github/workflows/ci.yml", ci)]].concat()).unwrap();
        let install = scope.plans[0].on(crate::receipt::Side::After).project.install(&scope.plans[0].needs());
        assert!(install.starts_with(start), "{ci}: {install}");
    }
}

#[test]
fn dependants_past_the_limit_cast_doubt() {
    let paths: Vec<String> = (0..MOST_PROJECTS).map(|number| format!("m{number}/go.mod")).collect();
    let mut files: Vec<_> = paths.iter().map(|path| (path.as_str(), "replace l => ../")).collect();
    files.push(("go.mod", "require a.io/a v1.N.0"));
    let scope = bumping(&files).unwrap();
    assert_eq!((scope.plans.len(), scope.gaps[0].doubt.is_some()), (MOST_PROJECTS, true));
}

#[test]
fn a_bump_that_is_not_understood_is_named_and_does_not_pass() {
    let (bare, project) = (("package.json", "{}"), "[project]\nname = 'p'\n");
    let cases: [(&[(&str, &str)], &str); 14] = [
        (&[("app/build.gradle", "N")], "`app/build.gradle` (Gradle)"),
        (&[bare, ("bun.lockb", "N")], "`bun.lockb` (Bun)"),
        (
            &[("composer.json", "N"), ("composer.lock", "N"), ("Dockerfile", "N")],
            "`composer.json` and `composer.lock` (Composer)",
        ),
        (&[bare, (".nvmrc", "N")], "`.nvmrc` (the toolchain)"),
        (&[("package.json", r#"{ "packageManager": "pnpm@N.0.0" }"#)], "pnpm@2.0.0"),
        (
            &[bare, ("yarn.lock", ""), ("package-lock.json", "N")],
            "edits `package-lock.json` and not `yarn.lock`",
        ),
        (&[("go.mod", "toolchain go1.2N.0")], "`toolchain go1.22.0` in `go.mod`"),
        (
            &[(
                "pom.xml",
                "<project><properties><jackson.version>N</jackson.version></properties></project>",
            )],
            "jackson",
        ),
        (&[("pyproject.toml", "[build-system]\nrequires = ['hatchling>=N']")], "hatchling>=2"),
        (&[("pyproject.toml", "[tool.pixi.dependencies]\nnumpy = '>=N'")], "numpy"),
        (&[("pyproject.toml", project), ("tox.ini", "[testenv:lint]\ndeps =\n  ruff==N")], "ruff==2"),
        (&[("a.gemspec", "s.add_dependency 'a', '~> N'")], "a.gemspec"),
        (&[("Gemfile", "gem 'a', git: 'x', tag: 'vN'")], "Gemfile"),
        (
            &[
                ("Cargo.toml", "[package]"),
                ("Cargo.lock", &format!("[[package]]\nname = 'a'\nsource = 'git+x#{}'", "N".repeat(40))),
            ],
            "Cargo.lock",
        ),
    ];
    for (files, words) in cases {
        let fault = bumping(files).err().unwrap_or_else(|| panic!("{files:?} ran"));
        assert!(fault.kind == FaultKind::BadInput && fault.message.contains(words), "{files:?}: {fault}");
    }
}

#[test]
fn an_upgrade_of_a_repository_that_is_not_understood_names_its_manager() {
    assert!(
        upgrading(&[("build.gradle", "")], &["g:a@2"])
            .err()
            .unwrap()
            .contains("only `build.gradle` (Gradle)")
    );
    let scope =
        Scope::of_outdated("", &Survey::of(&[("package.json", USES_A), ("ios/Podfile", "")])).unwrap();
    assert!(scope.gaps[0].note.contains("`ios/Podfile`"));
}

#[test]
fn a_parent_that_moves_is_a_package_of_the_change() {
    let pom = "<project><parent><groupId>g</groupId><artifactId>p</artifactId><version>PARENT</version></parent><dependencies><dependency><groupId>g</groupId><artifactId>a</artifactId><version>OWN</version></dependency></dependencies></project>";
    for (parent, own, packages) in [("N", "1", "g:p"), ("N", "N", "g:a g:p"), ("1", "N", "g:a")] {
        let scope = bumping(&[("pom.xml", &pom.replace("PARENT", parent).replace("OWN", own))]).unwrap();
        assert_eq!((&*scope.plans[0].packages.join(" "), scope.gaps.len()), (packages, 0));
    }
}

#[test]
fn code_actions_and_images_are_skipped_and_the_last_two_by_name() {
    for (file, words) in [
        ((".github/workflows/ci.yml", "N"), "`.github/workflows/ci.yml` (GitHub Actions) are skipped"),
        (("compose.yaml", "N"), "`compose.yaml` (container images) are skipped"),
        (("main.py", "N"), "moves no dependency"),
        (("test/fixtures/build.gradle", "N"), "moves no dependency"),
        (
            (
                "pyproject.toml",
                "[project]\nversion = 'N'\nrequires-python = '>=3.N'\n[tool.ruff]\nline-length = N",
            ),
            "moves no dependency",
        ),
        (("setup.cfg", "[options]\npython_requires = >=3.N\n[metadata]\nversion = N"), "moves no dependency"),
    ] {
        let fault = bumping(&[file]).err().unwrap();
        assert!(
            fault.kind == FaultKind::NothingToVerify && fault.message.contains(words),
            "{file:?}: {fault}"
        );
    }
}

#[test]
fn beside_an_upgrade_an_unread_manifest_casts_doubt_and_an_image_is_noted() {
    let upgrade = ("package.json", r#"{ "dependencies": { "a": "N" } }"#);
    for (path, doubts) in [("android/build.gradle", &[true][..]), ("Dockerfile", &[false]), (".nvmrc", &[])] {
        let gaps = bumping(&[upgrade, (path, "N")]).unwrap().gaps;
        assert!(gaps.iter().all(|gap| gap.note.contains(path)));
        assert_eq!(gaps.iter().map(|gap| gap.doubt.is_some()).collect::<Vec<_>>(), doubts, "{path}");
    }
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

#[test]
fn beside_an_upgrade_a_requirement_that_no_install_reads_casts_doubt() {
    let doubts = |more: &str| {
        let project = format!("[project]\nname = 'p'\nversion = '1.N'\ndependencies = [\"a==N.0\"]\n{more}");
        let gaps = bumping(&[("pyproject.toml", &project)]).unwrap().gaps;
        gaps.into_iter().filter(|gap| gap.doubt.is_some()).map(|gap| gap.note).collect::<String>()
    };
    assert!(doubts("[tool.hatch.envs.default]\ndependencies = [\"b==N.0\"]").contains("`b==2.0`"));
    for harmless in [
        "",
        "[tool.hatch.envs.default]\ndependencies = [\"a==N.0\"]",
        "[tool.uv]\nconstraint-dependencies = [\"b>=N.0\"]",
    ] {
        assert_eq!(doubts(harmless), "", "{harmless}");
    }
}

#[test]
fn a_bound_that_moves_alone_gives_the_sides_different_releases() {
    let cargo_lock = "[[package]]\nname = 'a'\nversion = '1.4.0'\nsource = 'registry+x'\n";
    let gem_lock = "GEM\n  remote: https://rubygems.org/\n  specs:\n    a (1.4.0)\n\nDEPENDENCIES\n  a\n";
    for (manifest, text, [was, is], lockfile, side, expected) in [
        (
            "Cargo.toml",
            "[package]\nname = 'p'\n[dependencies]\na = 'RANGE'",
            ["1.2", ">=1.2, <3"],
            ("Cargo.lock", cargo_lock),
            1,
            "cargo update -- a@1.4.0",
        ),
        (
            "Gemfile",
            "gem 'a', RANGE",
            ["'~> 1.2'", "'>= 1.2', '< 3'"],
            ("Gemfile.lock", gem_lock),
            1,
            "--update a",
        ),
        ("requirements.txt", "aRANGE", [">=1.2", ">=1.4"], ("other", ""), 0, "'a<1.4.0') || uv pip compile"),
    ] {
        let [base, head] =
            [was, is].map(|range| Survey::of(&[(manifest, &text.replace("RANGE", range)), lockfile]));
        let plan = Scope::of_revisions(&base, &head).unwrap().plans.remove(0);
        let (side, refresh) =
            [(crate::receipt::Side::Before, &[][..]), (crate::receipt::Side::After, &plan.packages)][side];
        let command = plan.on(side).project.resolve(&plan.needs(), refresh).unwrap_or_default();
        assert!(command.contains(expected), "{command}");
    }
}

#[test]
fn a_bump_of_a_server_that_the_tests_use_does_not_pass() {
    let (bare, upgrade) = (("package.json", "{}"), ("package.json", r#"{ "dependencies": { "a": "N" } }"#));
    let job =
        "on: push\njobs: { a: { services: { db: { image: 'redis:N' } }, steps: [{ run: npx mocha }] } }";
    for (file, is_doubted) in [
        (("compose.yml", "services: { db: { image: 'postgres:1N' } }"), true),
        ((".github/workflows/ci.yml", job), true),
        (("compose.yml", "services: { db: { image: 'postgres:16@sha256:N' } }"), false),
        (("compose.yml", "services: { web: { image: 'nginx:N' } }"), false),
        (("deploy/compose.yml", "services: { db: { image: 'postgres:1N' } }"), false),
    ] {
        let kind = if is_doubted { FaultKind::BadInput } else { FaultKind::NothingToVerify };
        assert_eq!(bumping(&[bare, file]).err().unwrap().kind, kind, "{file:?}");
        let gaps = bumping(&[upgrade, file]).unwrap().gaps;
        assert_eq!(gaps.iter().any(|gap| gap.doubt.is_some()), is_doubted, "{file:?}");
    }
}

#[test]
fn a_folder_with_two_builds_runs_the_second_only_when_that_is_meant() {
    let pom = "<project><dependencies><dependency>\
        <groupId>g</groupId><artifactId>a</artifactId><version>N.0</version></dependency></dependencies></project>";
    let script = "plugins { id 'java' }\ndependencies { implementation 'g:a:N.0' }";
    let (old_pom, old_script) = (pom.replace('N', "1"), script.replace('N', "1"));
    let ecosystems = |scope: Scope| {
        assert!(scope.gaps.is_empty());
        scope.plans.iter().map(|plan| plan.base.ecosystem.name()).collect::<Vec<_>>()
    };
    let bumped = |pom, script| ecosystems(bumping(&[("pom.xml", pom), ("build.gradle", script)]).unwrap());
    assert_eq!(bumped(pom, script), ["maven", "gradle"]);
    assert_eq!(bumped(pom, &old_script), ["maven"]);
    assert_eq!(bumped(&old_pom, script), ["gradle"]);
    let files = [("pom.xml", &*old_pom), ("build.gradle", &*old_script)];
    assert_eq!(ecosystems(upgrading(&files, &["g:a@2.0"]).unwrap()), ["maven"]);
    assert_eq!(ecosystems(upgrading(&files, &["gradle:g:a@2.0"]).unwrap()), ["gradle"]);
}
