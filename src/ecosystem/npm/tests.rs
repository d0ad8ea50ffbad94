use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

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
    let edit = project(root, &others).upgrade(&upgrades(&["a@2", "b@>=2", "c@3"]), &Needs::NONE).unwrap();
    let expected = [
        "echo 'twinrun: a is an alias of @real/a'",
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
            "bun.lock",
            "{\n  \"packages\": {\n    \"a\": [\"real@1.0.0\", \"\", {}],\n\n    \"@s/c/@s/b\": [\"@s/b@2.0.0\", \"\"],\n",
        ),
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
            (locked, project.resolve(&Needs::NONE, &[])),
            (json!({ "@s/b": ["2.0.0"], "a": ["1.0.0"] }), None)
        );
    }
}

#[test]
fn names_what_it_cannot_read() {
    let message = |files: &[(&str, &str)]| Npm.detect(&Survey::of(files)).err().unwrap().message;
    assert!(message(&[("package.json", "{\n,}")]).contains("line 2"));
    assert!(message(&[("package.json", r#"{ "packageManager": "deno@2" }"#)]).contains("`deno`"));
}

#[test]
fn knows_what_is_part_of_the_tests() {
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
        assert!(project.is_part_of_tests(path), "{path}");
    }
    for path in ["src/main.js", "src/latest.js", "src/contest/a.js", "package-lock.json"] {
        assert!(!project.is_part_of_tests(path), "{path}");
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
    for (alias, real) in [("a", "b"), ("b", "a")] {
        let log = format!(
            "twinrun: {alias} is an alias of {real}\nNo matching version found for {alias}@npm:{real}@9"
        );
        assert_eq!(Npm.diagnose(&log, &asked), InstallFailure::Unknown(asked[0].clone()));
    }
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
    let edit = pinned.upgrade(&upgrades(&["a@2"]), &Needs::NONE).unwrap();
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
    let edit = project.upgrade(&upgrades(&["a@2", "b@3"]), &Needs::NONE).unwrap();
    assert_eq!(edit.files[0].1, text.replace("^1\" }", "2\" },\n\t\"overrides\": {\n\t\t\"b\": \"3\"\n\t}"));
}

#[test]
fn pnpm_keeps_its_overrides_where_it_has_them() {
    let edited = |manifest: Value, settings: &str| -> Vec<(String, Value)> {
        let project = project(manifest, &[("pnpm-lock.yaml", ""), (PNPM_WORKSPACE, settings)]);
        let files = project.upgrade(&upgrades(&["a@2"]), &Needs::NONE).unwrap().files;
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
    project.widen_checks(&["a".to_owned()], &mut checks);
    assert_eq!(checks.iter().map(|check| &check.name).collect::<Vec<_>>(), ["test", "test in apps/x"]);
}

#[test]
fn a_catalog_gives_its_range() {
    let ranges = json!({ "a": "catalog:", "b": "catalog:old", "c": "catalog:default", "d": "catalog:none" });
    let settings = "catalog: { a: ^1.0.0, b: ^9.0.0, c: 'npm:x@3' }\ncatalogs: { old: { b: ^2.0.0 } }";
    let project = project(json!({ "dependencies": ranges }), &[("pnpm-workspace.yaml", settings)]);
    let declared: Vec<_> = project.dependencies().declared.values().flatten().collect();
    assert_eq!(declared, ["^1.0.0", "^2.0.0", "npm:x@3", "catalog:none", "npm:x@3"]);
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
        let edit = project(json!({ "dependencies": ranges }), &files).upgrade(&moved, &Needs::NONE).unwrap();
        assert_eq!(edit.files, [(PNPM_WORKSPACE.to_owned(), expected.replace('\n', ending))]);
    }
}

/// As a user asks for it: the name that it gets, and the manifests' texts that change.
fn asking(project: &dyn Project, upgrade: &str) -> (String, Vec<Value>) {
    let meant = project.dependencies().as_meant(&upgrade.parse().unwrap(), &Npm).unwrap().unwrap();
    let files = project.upgrade(std::slice::from_ref(&meant), &Needs::NONE).unwrap().files;
    (meant.name, files.iter().map(|(_, text)| formats::yaml("", text).unwrap()).collect())
}

#[test]
fn moves_the_copy_that_is_meant() {
    for (before, upgrade, name, changed) in [
        (json!({ "t": "npm:ms@2.1.2" }), "ms@2.1.3", "ms", json!({ "t": "npm:ms@2.1.3" })),
        (json!({ "t": "npm:ms@2.1.2" }), "t@2.1.3", "t", json!({ "t": "npm:ms@2.1.3" })),
        (json!({ "ms": "2.1.2", "t": "npm:ms@0.7.3" }), "ms@2.1.3", "ms", json!({ "ms": "2.1.3" })),
        (json!({ "ms": "2.1.2", "t": "npm:ms@2.0.0" }), "ms@2.1.3", "ms", json!({ "ms": "2.1.3" })),
        (json!({ "ms": "0.7.3", "t": "npm:ms@2.1.2" }), "ms@2.1.3", "t", json!({ "t": "npm:ms@2.1.3" })),
        (json!({ "ms": "2.1.2", "t": "npm:ms@0.7.2" }), "ms@0.7.3", "t", json!({ "t": "npm:ms@0.7.3" })),
        (json!({ "s": "npm:ms@1", "t": "npm:ms@2" }), "ms", "ms", json!({ "t": "npm:ms@latest" })),
        (
            json!({ "ms": "patch:ms@npm%3A2.1.2#p" }),
            "ms@2.1.3",
            "ms",
            json!({ "ms": "patch:ms@npm%3A2.1.3#p" }),
        ),
    ] {
        let mut after = before.clone();
        after.as_object_mut().unwrap().extend(changed.as_object().unwrap().clone());
        let plain = project(json!({ "dependencies": before }), &[]);
        assert_eq!(asking(&*plain, upgrade), (name.to_owned(), vec![json!({ "dependencies": after })]));

        let ranges: Value = before.as_object().unwrap().keys().map(|key| (key, "catalog:")).collect();
        let catalog = json!({ "catalog": before }).to_string();
        let pnpm =
            project(json!({ "dependencies": ranges }), &[("pnpm-lock.yaml", ""), (PNPM_WORKSPACE, &catalog)]);
        assert_eq!(asking(&*pnpm, upgrade), (name.to_owned(), vec![json!({ "catalog": after })]));
    }
}

#[test]
fn the_newest_copy_is_the_one_that_may_be_outdated() {
    let ranges =
        json!({ "a": "2", "a1": "npm:a@1", "b": "1", "b2": "npm:b@2", "x": "npm:@s/c@1", "d": "file:d" });
    assert_eq!(project(json!({ "dependencies": ranges }), &[]).registry_packages(), ["@s/c", "a", "b2"]);
}

#[test]
fn a_member_on_another_line_stays_and_so_does_such_a_transitive_copy() {
    let members = [
        ("a/package.json", r#"{ "dependencies": { "ms": "^0.7.0" } }"#),
        (
            "b/package.json",
            r#"{ "devDependencies": { "ms": "^2.0.0" }, "peerDependencies": { "ms": "^1" } }"#,
        ),
        (
            "package-lock.json",
            r#"{ "packages": { "node_modules/t": { "version": "1.0.0" }, "a/node_modules/t": { "version": "2.0.0" } } }"#,
        ),
    ];
    let project = project(json!({ "workspaces": ["a", "b"] }), &members);
    let moved = json!({ "devDependencies": { "ms": "2.1.3" }, "peerDependencies": { "ms": "2.1.3" } });
    assert_eq!(asking(&*project, "ms@2.1.3").1, [moved]);
    let tagged = json!({ "devDependencies": { "ms": "latest" }, "peerDependencies": { "ms": "*" } });
    assert_eq!(asking(&*project, "ms@latest").1.last(), Some(&tagged));
    assert_eq!(asking(&*project, "t@1.0.1").1[0]["overrides"], json!({ "t@1": "1.0.1" }));
    let targets: Vec<_> = upgrades(&["ms@2.1.3", "t@1.0.1"]).iter().map(|one| project.target(one)).collect();
    assert_eq!(Target::kept_copies(&targets), "ms 0.7\nt 2");
}

#[test]
fn a_head_that_moves_an_alias_moves_nothing_else() {
    let side = |own: Option<&str>, version: &str| {
        let mut ranges = json!({ "t": format!("npm:ms@{version}") });
        ranges.as_object_mut().unwrap().extend(own.map(|own| ("ms".to_owned(), own.into())));
        let lockfile = format!("packages:\n\n  ms@2.1.1:\n  ms@{version}:\n");
        project(json!({ "dependencies": ranges }), &[("pnpm-lock.yaml", &lockfile)])
    };
    let unaliased = project(json!({ "dependencies": { "ms": "2.1.2" } }), &[]);
    assert_eq!(unaliased.dependencies().moved_in(side(None, "2.1.3").dependencies())[0].name, "ms");
    for own in [None, Some("2.1.1")] {
        let moved = side(own, "2.1.2").dependencies().moved_in(side(own, "2.1.3").dependencies());
        assert_eq!(moved.iter().map(|target| &target.name).collect::<Vec<_>>(), ["t"]);
    }
}

#[test]
fn what_a_person_applies_keeps_the_style_of_the_ranges() {
    let by_hand = |ranges: Value, asked: &[&str]| {
        project(json!({ "dependencies": ranges }), &[])
            .upgrade(&upgrades(asked), &Needs::NONE)
            .unwrap()
            .by_hand
    };
    for (old, expected) in [
        ("1.0.0", "npm install --save-exact a@2.0.0"),
        ("^1.0.0", "npm install --no-save-exact --save-prefix=^ a@2.0.0"),
        ("1.x", "npm install --no-save-exact --save-prefix=^ a@2.0.0"),
        ("npm:b@~1.0.0", "npm install --no-save-exact --save-prefix=~ a@npm:b@2.0.0"),
    ] {
        let ByHand::Instead(command) = by_hand(json!({ "a": old }), &["a@2.0.0"]) else { panic!("{old}") };
        assert_eq!(shlex::split(&command), shlex::split(expected));
    }
    let mixed =
        by_hand(json!({ "a": ">=1.0.0", "b": "^1 || ^2", "c": "*" }), &["a@2.0.0", "b@3.0.0", "c@2.0.0"]);
    let styled = r#"+{"dependencies":{"a":">=2.0.0","b":"^1 || ^2 || ^3.0.0","c":"*"}}"#;
    let ByHand::AfterFiles(command) = mixed else { panic!() };
    assert!(shlex::split(&command).unwrap().contains(&styled.to_owned()), "{command}");
}

#[test]
fn an_edit_holds_however_the_manifest_is_saved() {
    let plain = "{\n\t\"dependencies\": {\n\t\t\"a\": \"1\"\n\t}\n}";
    for text in [
        plain.replace('\n', "\r"),
        plain.replace("\"a\"", r#""\u0061""#),
        plain.replace("\"1\"", r#""1", "a": "1""#),
    ] {
        let project = Npm.detect(&Survey::of(&[("package.json", &text)])).unwrap().unwrap();
        let edit = project.upgrade(&upgrades(&["a@2"]), &Needs::NONE).unwrap();
        assert_eq!(edit.files[0].1, text.replace("\"1\"", "\"2\""));
    }
}

#[test]
fn names_the_patches_that_an_install_passes_over() {
    let for_pnpm = |selector: &str| json!({ "pnpm": { "patchedDependencies": { selector: "p" } } });
    let for_yarn = |selector: &str| json!({ "resolutions": { selector: "patch:ms@npm%3A2.1.2#p" } });
    let warning = " WARN  Could not apply patch /work/p to /work/node_modules/.pnpm/ms@2.1.3_patch_hash=mvwd/node_modules/ms\n";
    for (manifest, versions, log, is_lost) in [
        (for_pnpm("ms"), "2.1.3", "", false),
        (for_pnpm("ms"), "2.1.3", warning, true),
        (for_pnpm("ms@2.1.2"), "1.0.0 2.0.0 2.1.2", "", false),
        (for_pnpm("ms@2.1.2"), "2.1.3", "", true),
        (for_pnpm("ms@2.1.2"), "2.1.2 2.1.3", "", true),
        (for_pnpm("ms@2.1.2"), "", "twinrun: ms is installed at 2.1.3\n", true),
        (for_pnpm("ms@^2.1.2"), "2.1.3", "", false),
        (for_yarn("ms@npm:^2.1.2"), "2.1.2", "", false),
        (for_yarn("ms@npm:^2.1.2"), "2.1.3", "", true),
        (for_yarn("ms"), "2.1.3", "", false),
        (json!({}), "2.1.3", "**ERROR** Failed to apply patch for package ms at path\n", true),
    ] {
        let installed = [("ms".to_owned(), versions.split_whitespace().map(str::to_owned).collect())].into();
        let lost = project(manifest.clone(), &[]).unapplied_patches(&installed, log);
        assert_eq!(lost, Vec::from_iter(is_lost.then_some("ms")), "{manifest} {versions}");
    }
    let in_settings = project(json!({}), &[(PNPM_WORKSPACE, "patchedDependencies:\n  '@s/a@1.0.0': p")]);
    assert_eq!(in_settings.unapplied_patches(&[].into(), "twinrun: @s/a is installed at 2.0.0"), ["@s/a"]);
}

#[test]
fn reads_the_node_that_a_release_needs() {
    let warning = |required: &str| {
        format!(
            "npm warn EBADENGINE   required: {{ {required} }},\nnpm warn EBADENGINE   current: {{ node: 'v20.20.2', npm: '11.19.1' }}\n"
        )
    };
    for (log, expected) in [
        (&*warning("node: '^18.1 || ^22.22.2 || ^24.15.0 || >=26.0.0'"), Some("22.22.2")),
        (&warning("node: '>=18', npm: '>=12'"), None),
        (&warning("node: '^16'"), None),
        (
            "npm error notsup Required: {\"node\":\">=22\"}\nnpm error notsup Actual:   {\"node\":\"v20.20.2\",\"npm\":\"11.19.1\"}",
            Some("22"),
        ),
        (
            "Your Node version is incompatible with \"ini@7.0.0\".\n\nExpected version: ^22.12.0\nGot: v20.20.2\n",
            Some("22.12"),
        ),
        (
            "error a@1: The engine \"node\" is incompatible with this module. Expected version \">=22\". Got \"20.1.0\"",
            Some("22"),
        ),
        ("twinrun: a@1.0.0 needs Node.js >= 24, and this is 22.1.0", Some("24")),
    ] {
        assert_eq!(Npm.toolchain_needed(log).as_deref(), expected, "{log}");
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
        let edited = settings::Settings::read(&text).unwrap().rewritten(&|_, _| Some(version.clone()), &[]).unwrap();
        prop_assert_eq!(formats::yaml::<Value>("", &edited).unwrap(), expected);
    }
}

#[test]
fn installs_as_ci_does() {
    let manifest = json!({ "scripts": { "test": "mocha && grunt" }, "devDependencies": { "mocha": "1" } });
    for (lockfile, installs, expected) in [
        ("package-lock.json", "npm ci --no-audit", "npm ci"),
        (
            "package-lock.json",
            "npm ci;CI=1 npm i --legacy-peer-deps --loglevel warn",
            "npm install --legacy-peer-deps",
        ),
        ("package-lock.json", "npm ci --ignore-scripts", "npm ci --ignore-scripts"),
        ("package-lock.json", "npm i -g npm@9 mocha@2 grunt-cli vercel;yarn", "npm ci\nadd_tools grunt-cli"),
        ("pnpm-lock.yaml", "corepack enable;pnpm i", "pnpm install --frozen-lockfile"),
        ("pnpm-lock.yaml", "pnpm i --no-frozen-lockfile", "pnpm install --no-frozen-lockfile"),
        ("yarn.lock", "yarn", "yarn install --ignore-engines --non-interactive"),
        ("bun.lockb", "bun ci", "bun install --frozen-lockfile"),
    ] {
        let project = project(manifest.clone(), &[(lockfile, "{}")]);
        let installs: Vec<String> = installs.split(';').map(str::to_owned).collect();
        assert!(installs.iter().all(|command| project.is_install(command)), "{installs:?}");
        let needs = Needs { installs: &installs, ..Needs::NONE };
        let install = project.install(&needs).replace(" --ignore-workspace", "");
        assert!(install.ends_with(expected) && project.resolve(&needs, &[]).is_none(), "{install}");
        let upgrade = project.upgrade(&upgrades(&["mocha@2"]), &needs).unwrap();
        assert_eq!(upgrade.command.contains("--legacy-peer-deps"), expected.contains("--legacy"));
    }
    for command in ["yarn test", "npm test", "npm ci --prefix web", "yarn --version"] {
        assert!(!project(manifest.clone(), &[]).is_install(command), "{command}");
    }
}

#[test]
fn bun_has_its_version_its_runner_and_its_catalogs() {
    let (lock, other) = (("bun.lock", ""), ("package-lock.json", "{}"));
    let workflow = (".github/workflows/a.yml", "bun-version: '1.2'\nrun: bun install");
    for (files, expected) in [
        (&[lock][..], "use_bun latest"),
        (&[lock, (".bun-version", "1.1.40\n"), workflow], "use_bun 1.1.40"),
        (&[lock, other, workflow], "use_bun 1.2"),
        (&[lock, other], "npm ci"),
    ] {
        assert_eq!(project(json!({}), files).install(&Needs::NONE).lines().next(), Some(expected));
    }
    assert_eq!(commands(json!({}), &[lock, ("src/a.spec.tsx", "")]), ["bun test"]);

    let root = json!({ "scripts": { "build": "x" }, "workspaces": { "packages": ["a"], "catalogs": { "x": { "b": "^1" } } } });
    let project = project(root, &[lock, ("a/package.json", r#"{ "dependencies": { "b": "catalog:x" } }"#)]);
    let edit = project.upgrade(&upgrades(&["b@2.0.0"]), &Needs::NONE).unwrap();
    assert!(
        matches!(&edit.files[..], [(path, text)] if path == "package.json" && text.contains(r#""b":"2.0.0""#))
    );
    let kinds = ["bun test --coverage", "bun run build", "bun build a.ts", "bun test -u"]
        .map(|one| project.recognise(one));
    assert_eq!(kinds, [Some(CheckKind::Test), Some(CheckKind::Build), None, None]);
}
