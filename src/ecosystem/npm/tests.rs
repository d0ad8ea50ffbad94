use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const NO_NEEDS: Needs = Needs { packages: &[], checks: &[] };

fn project(manifest: Value, others: &[(&str, &str)]) -> Box<dyn Project> {
    let manifest = manifest.to_string();
    Npm.detect(&Survey::of(&[&[("package.json", manifest.as_str())], others].concat())).unwrap().unwrap()
}

fn commands(manifest: Value, others: &[(&str, &str)]) -> Vec<String> {
    project(manifest, others).checks().into_iter().map(|check| check.command).collect()
}

fn upgrades(texts: &[&str]) -> Vec<Upgrade> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

#[test]
fn picks_checks() {
    let scripts =
        json!({ "test": "jest --watchAll=false", "type-check": "tsc", "build": "vite build", "deploy": "x" });
    assert_eq!(
        commands(json!({ "scripts": scripts }), &[]),
        ["npm run build", "npm run type-check", "npm test"]
    );

    let typed =
        |scripts| json!({ "scripts": scripts, "devDependencies": { "typescript": "5", "mocha": "10" } });
    let tsconfig = [("tsconfig.json", "{}")];
    assert_eq!(commands(typed(json!({})), &tsconfig), ["npx tsc --noEmit", "npx mocha"]);
    assert_eq!(
        commands(typed(json!({ "pretest": "npm run c", "c": "tsc", "test": "mocha" })), &tsconfig),
        ["npm test"]
    );

    let unfit = json!({ "test": "echo \"Error: no test specified\"", "build": "npm run ship", "ship": "npm publish" });
    assert_eq!(commands(json!({ "scripts": unfit }), &[("a.test.mjs", "")]), ["node --test"]);
    assert!(commands(json!({ "scripts": { "test": "jest --watch" } }), &[]).is_empty());
}

#[test]
fn upgrades_each_package_where_it_is_declared() {
    let root =
        json!({ "workspaces": ["packages/*", "!packages/old"], "dependencies": { "a": "npm:@real/a@^1" } });
    let member = r#"{ "devDependencies": { "b": "1" } }"#;
    let others = [("packages/x/package.json", member), ("packages/old/package.json", member)];
    let edit = project(root, &others).upgrade(&upgrades(&["a@2", "b@>=2", "c@3"]), &NO_NEEDS).unwrap();
    let expected = [
        "keeping package.json npm install 'a@npm:@real/a@2'",
        "keeping packages/x/package.json npm install --workspace=packages/x 'b@>=2'",
        "npm update -- c",
    ];
    let words = |line: &str| shlex::split(&line.replace(LOCK_ONLY, "")).unwrap();
    assert_eq!(edit.command.lines().map(words).collect::<Vec<_>>(), expected.map(words));
    assert_eq!(serde_json::from_str::<Value>(&edit.files[0].1).unwrap()["overrides"], json!({ "c": "3" }));
}

#[test]
fn reads_every_lockfile_format() {
    let old = r#"{ "dependencies": { "a": { "version": "1.0.0", "dependencies": { "@s/b": { "version": "2.0.0" } } } } }"#;
    let new = r#"{ "packages": { "": {}, "node_modules/a": { "version": "1.0.0", "dependencies": { "@s/b": "2" } },
                                 "node_modules/a/node_modules/@s/b": { "version": "2.0.0" } } }"#;
    for lockfile in [
        ("package-lock.json", old),
        ("npm-shrinkwrap.json", new),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: 5.4\npackages:\n  /a/1.0.0_c@1:\n    dev: true\n  /@s/b/2.0.0:\n",
        ),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: '9.0'\nimporters:\n  .:\npackages:\n  a@1.0.0(c@1):\n  '@s/b@2.0.0':\n",
        ),
        ("yarn.lock", "a@1, a@^1:\n  version \"1.0.0\"\n\n\"@s/b@2\":\n  version \"2.0.0\"\n"),
        (
            "yarn.lock",
            "\n__metadata:\n  version: 8\n\n\"a@npm:1\":\n  version: 1.0.0\n\n\"@s/b@npm:2\":\n  version: 2.0.0\n",
        ),
    ] {
        let project = project(json!({}), &[lockfile]);
        let locked = json!(project.dependencies().locked);
        assert_eq!(
            (locked, project.resolve(&NO_NEEDS, &[])),
            (json!({ "@s/b": ["2.0.0"], "a": ["1.0.0"] }), None)
        );
    }
}

#[test]
fn names_what_it_cannot_read() {
    let message = |files: &[(&str, &str)]| Npm.detect(&Survey::of(files)).err().unwrap().message;
    assert!(message(&[("package.json", "{\n,}")]).contains("line 2"));
    assert!(message(&[("package.json", "{}"), ("bun.lock", "")]).contains("`bun`"));
}

#[test]
fn knows_what_judges_the_code() {
    let project = project(json!({ "scripts": { "test": "sh ./run.sh", "start": "node src/main.js" } }), &[]);
    for path in [
        "test/a.json",
        "src/a.spec.tsx",
        "test.js",
        "jest.config.ts",
        "vitest.e2e.config.js",
        ".npmrc",
        "run.sh",
    ] {
        assert!(project.is_judge(path), "{path}");
    }
    for path in ["src/main.js", "src/latest.js", "src/contest/a.js", "package-lock.json"] {
        assert!(!project.is_judge(path), "{path}");
    }
}

#[test]
fn compares_versions_with_ranges() {
    for (version, range, expected) in [
        ("4.1.0", "4", Some(true)),
        ("3.9.0", "^4.0.0", Some(false)),
        ("2.0.0-rc.1", "2.0.0-rc.1", Some(true)),
        ("2.0.0", "npm:@s/a@1", Some(false)),
        ("not a version", "1", Some(false)),
        ("1.0.0", "latest", None),
        ("1.0.0", "file:a-2.0.0.tgz", None),
    ] {
        assert_eq!(Npm.satisfies(version, range), expected, "{version} in {range}");
    }
}

#[test]
fn tells_failures_apart() {
    let asked = upgrades(&["a@9"]);
    let diagnose =
        |code: &str, rest: &str| Npm.diagnose(&format!("npm error code {code}\nnpm error {rest}\n"), &asked);
    assert_eq!(
        diagnose("ETARGET", "No matching version found for a@9."),
        InstallFailure::Unknown(asked[0].clone())
    );
    assert_eq!(diagnose("ETARGET", "No matching version found for other@9."), InstallFailure::Project);
    assert_eq!(diagnose("ERESOLVE", "ECONNRESET in a package's name"), InstallFailure::Project);
    assert_eq!(diagnose("E503", ""), InstallFailure::RegistryDown);
}

#[test]
fn leaves_no_test_script_out() {
    let split =
        json!({ "scripts": { "test:unit": "a", "test:integration": "b", "test:watch": "c --watch" } });
    assert_eq!(commands(split, &[]), ["npm run test:unit", "npm run test:integration"]);
    let members = [
        ("p/a/package.json", r#"{ "scripts": { "test": "jest" } }"#),
        ("p/b/package.json", r#"{ "scripts": { "test": "jest --watch", "test:ci": "jest" } }"#),
        (
            "p/c/package.json",
            r#"{ "scripts": { "test": "jest --watch" }, "devDependencies": { "jest": "29" } }"#,
        ),
    ];
    let expected =
        ["npm test --workspace=p/a", "npm run test:ci --workspace=p/b", "npx --workspace=p/c jest"];
    assert_eq!(commands(json!({ "workspaces": ["p/*"] }), &members), expected);
}

#[test]
fn an_override_moves_with_its_dependency() {
    let pinned = project(json!({ "dependencies": { "a": "1" }, "overrides": { "a": "1" } }), &[]);
    let edit = pinned.upgrade(&upgrades(&["a@2"]), &NO_NEEDS).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&edit.files[0].1).unwrap()["overrides"], json!({ "a": "2" }));
}

#[test]
fn a_script_that_only_runs_the_members_is_taken_apart_in_build_order() {
    let member = |name: &str, uses: &str| {
        json!({ "name": name, "dependencies": { uses: "*" }, "scripts": { "build": "x", "test": "y" } })
            .to_string()
    };
    let (a, b) = (member("a", "b"), member("b", "other"));
    let members = [("p/a/package.json", a.as_str()), ("p/b/package.json", b.as_str())];
    let checks = |test: &str| {
        project(
            json!({ "workspaces": ["p/*"], "scripts": { "build": "pnpm -r build", "test": test } }),
            &members,
        )
        .checks()
    };
    let apart = checks("npm test --workspaces --if-present");
    let names: Vec<_> = apart.iter().map(|check| &check.name).collect();
    assert_eq!(names, ["build in p/b", "build in p/a", "test in p/b", "test in p/a"]);
    assert_eq!(apart[0].needed_by, ["p/a"]);
    for whole in ["npm test --workspaces && node e2e.js", "pnpm -r unit", "turbo run test"] {
        assert_eq!(checks(whole)[2].command, "npm test");
    }
}

#[test]
fn an_edit_keeps_the_manifests_layout() {
    let text = "{\n\t\"files\": [\"a\"],\n\t\"dependencies\": { \"a\": \"^1\" }\n}";
    let project = Npm.detect(&Survey::of(&[("package.json", text)])).unwrap().unwrap();
    let edit = project.upgrade(&upgrades(&["a@2", "b@3"]), &NO_NEEDS).unwrap();
    assert_eq!(edit.files[0].1, text.replace("^1\" }", "2\" },\n\t\"overrides\": {\n\t\t\"b\": \"3\"\n\t}"));
}

#[test]
fn pnpm_keeps_its_overrides_where_it_has_them() {
    let edited = |manifest: Value, settings: &str| -> Vec<(String, Value)> {
        let project = project(manifest, &[("pnpm-lock.yaml", ""), (PNPM_WORKSPACE, settings)]);
        let files = project.upgrade(&upgrades(&["a@2"]), &NO_NEEDS).unwrap().files;
        files.into_iter().map(|(path, text)| (path, formats::yaml("", &text).unwrap())).collect()
    };
    assert_eq!(
        edited(json!({}), "overrides: { b: '1' }"),
        [(PNPM_WORKSPACE.to_owned(), json!({ "overrides": { "b": "1", "a": "2" } }))]
    );
    assert_eq!(
        edited(json!({ "pnpm": { "overrides": { "a": "1" } } }), "")[0].1,
        json!({ "pnpm": { "overrides": { "a": "2" } } })
    );
}

#[test]
fn a_member_that_uses_the_package_is_tested_beside_the_root() {
    let member =
        |uses: &str| json!({ "dependencies": { uses: "1" }, "scripts": { "test": "y" } }).to_string();
    let root = json!({ "workspaces": ["{apps,libs}/?"], "scripts": { "test": "node --test scripts" } });
    let project =
        project(root, &[("apps/x/package.json", &member("a")), ("libs/y/package.json", &member("b"))]);
    let mut checks = project.checks();
    project.reach_for(&["a".to_owned()], &mut checks);
    assert_eq!(checks.iter().map(|check| &check.name).collect::<Vec<_>>(), ["test", "test in apps/x"]);
}

#[test]
fn a_catalog_gives_its_range() {
    let ranges = json!({ "a": "catalog:", "b": "catalog:old", "c": "catalog:default", "d": "catalog:none" });
    let settings = "catalog: { a: ^1.0.0, b: ^9.0.0, c: 'npm:x@3' }\ncatalogs: { old: { b: ^2.0.0 } }";
    let project = project(json!({ "dependencies": ranges }), &[("pnpm-workspace.yaml", settings)]);
    let declared: Vec<_> = project.dependencies().declared.values().flatten().collect();
    assert_eq!(declared, ["^1.0.0", "^2.0.0", "npm:x@3", "catalog:none"]);
}

#[test]
fn an_upgrade_moves_the_catalog_and_keeps_its_layout() {
    let settings = "\
# Shared.
catalog:
  a: ^1.0.0 # why
  '@s/b': \">=1 <2\"
  c: npm:x@1
  d: ^1.0.0
catalogs:
  old/er:
    a: ~0.9.0
overrides:
  # Pinned.
  e: 1.0.0
";
    let ranges = json!({ "a": "catalog:old/er", "@s/b": "catalog:", "c": "catalog:", "d": "catalog:" });
    let moved = upgrades(&["a@2.0.0", "@s/b@3.0.0", "c@4.0.0", "@s/f@5"]);
    let expected = settings
        .replace("^1.0.0 #", "2.0.0 #")
        .replace("~0.9.0", "2.0.0")
        .replace(">=1 <2", "3.0.0")
        .replace("x@1", "x@4.0.0")
        .replace("  e:", "  '@s/f': '5'\n  e:");
    for ending in ["\n", "\r\n"] {
        let files = [("pnpm-lock.yaml", ""), (PNPM_WORKSPACE, &settings.replace('\n', ending))];
        let edit = project(json!({ "dependencies": ranges }), &files).upgrade(&moved, &NO_NEEDS).unwrap();
        assert_eq!(edit.files, [(PNPM_WORKSPACE.to_owned(), expected.replace('\n', ending))]);
    }
}

proptest! {
    #![proptest_config(crate::text::seeded(200))]

    #[test]
    fn only_the_catalogs_entry_changes_however_it_is_written(
        entry in r#"\n  (a|'a'|"a"): (\^1|'1'|"1 - 2"|&r \^1|>-\n    \^1)( # a: 1)?| \{ a: \^1 \}"#,
        before in r"(# a: é\n|other:\n  a: \^1\n|note: \|\n  a: \^1\n)?",
        version in r"[2-9](\.[0-9]){0,2}|\^2|>=2|latest",
    ) {
        let text = format!("{before}catalog:{entry}\n");
        let mut expected: Value = formats::yaml("", &text).unwrap();
        expected["catalog"]["a"] = version.clone().into();
        let moved = [Upgrade { name: "a".to_owned(), version }];
        let edited = settings::Settings::read(&text).unwrap().with_versions(&moved, |_| false).unwrap();
        prop_assert_eq!(formats::yaml::<Value>("", &edited).unwrap(), expected);
    }
}
