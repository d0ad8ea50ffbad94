use proptest::prelude::*;

use super::*;

const FILES: [(&str, &str); 24] = [
    ("package.json", r#"{"scripts": {"test": "node tools/run.js"}}"#),
    ("package-lock.json", r#"{"lockfileVersion": 3, "packages": {}}"#),
    ("tsconfig.json", ""),
    ("vitest.config.ts", ""),
    (".github/workflows/ci.yml", ""),
    (".github/scripts/release.js", ""),
    ("tools/run.js", ""),
    ("src/a.js", ""),
    ("src/a.test.js", ""),
    ("src/reported.js", ""),
    ("src/data.json", ""),
    ("test/helper.js", ""),
    ("test/__snapshots__/a.snap", ""),
    ("vendor/lib.js", ""),
    ("other/go.mod", "module other"),
    ("other/a.js", ""),
    ("py/pyproject.toml", "[project]\nname = 'a'"),
    ("py/setup.py", ""),
    ("py/a.py", ""),
    ("py/pytest.py", ""),
    ("py/tests/conftest.py", ""),
    ("rs/Cargo.toml", "[package]\nname = 'a'"),
    ("rs/build.rs", ""),
    ("rs/src/lib.rs", ""),
];

fn with_guard<T>(action: impl FnOnce(&Guard) -> T) -> T {
    let mut survey = Survey::of(&FILES);
    survey.files.insert("src/link.js".into(), "link 0".into());
    let projects = discover(&survey).projects;
    let run = projects.iter().filter(|project| project.folder != "other").collect();
    action(&Guard::new(&survey, run, Vec::new(), ["src/reported.js".to_owned()].into()))
}

fn edit(original: &str, text: &str) -> Edited {
    Edited { original: original.into(), text: text.into() }
}

fn objection(path: &str, original: &str, text: &str) -> String {
    let mut edits = Edits::default();
    edits.set(path, edit(original, text));
    with_guard(|guard| guard.objection(&edits)).unwrap_or_default()
}

#[test]
fn admits_only_the_projects_own_code() {
    with_guard(|guard| {
        for (words, paths) in [
            (
                "manifest",
                "package.json package-lock.json py/pyproject.toml py/setup.py rs/Cargo.toml rs/Cargo.lock",
            ),
            (
                "configures",
                "vitest.config.ts .github/workflows/ci.yml .github/scripts/release.js py/tests/conftest.py rs/build.rs",
            ),
            ("not source code", "tsconfig.json src/data.json test/__snapshots__/a.snap"),
            ("a package's code", "vendor/lib.js node_modules/lib/index.js"),
            ("adds no file", "src/new.js py/sitepackages.py"),
            ("a link", "src/link.js"),
            ("no project of this run", "other/a.js"),
            ("a script", "tools/run.js py/pytest.py"),
        ] {
            for path in paths.split(' ') {
                assert!(guard.admit(path).unwrap_err().contains(words), "{path}: {:?}", guard.admit(path));
            }
        }
        for (is_test, paths) in [
            (false, "src/a.js py/a.py rs/src/lib.rs"),
            (true, "src/a.test.js src/reported.js test/helper.js"),
        ] {
            for path in paths.split(' ') {
                assert!(guard.admit(path).is_ok(), "{path}");
                assert_eq!(guard.edits_tests(path, &edit("a", "b")), is_test, "{path}");
            }
        }
        let source = "fn f() {}\n#[cfg(test)]\nmod tests { one }\n";
        assert!(guard.edits_tests("rs/src/lib.rs", &edit(source, &source.replace("one", "two"))));
        assert!(!guard.edits_tests("rs/src/lib.rs", &edit(source, &source.replace("fn f", "fn g"))));
    });
}

#[test]
fn refuses_new_suppressions_skips_and_looks_at_the_runner() {
    for (words, lines) in [
        (
            "suppression",
            "// @ts-ignore|/* @ts-expect-error */|// eslint-disable-next-line|/* eslint no-undef: off */|x  # type:ignore[misc]|x # NOQA|# mypy: ignore-errors|# pylint: disable=all|//nolint:all|//go:build never|#[allow(deprecated)]|#![cfg_attr(all(), allow(unused))]|# rubocop:disable all|@java.lang.SuppressWarnings(\"all\")|warnings.simplefilter('ignore')",
        ),
        (
            "skip",
            "test.skip('a')|it['only']('a')|xit('a')|test('a', { skip: true })|t.todo()|@pytest.mark.xfail|raise SkipTest|t.SkipNow()|#[ignore]|/// ```no_run|  pending 'later'|@Disabled|assumeTrue(false);",
        ),
        (
            "in a test",
            "process.env.TWINRUN_REPORTS|os.environ.get('PYTEST_CURRENT_TEST')|if cfg!(test) {|#[cfg(not(test))]",
        ),
        ("cannot see", "a\u{202E}b|a\u{200B}|a\rb|\x1b[8m"),
    ] {
        for line in lines.split('|') {
            assert!(objection("src/a.js", "a\n", &format!("a\n{line}\n")).contains(words), "{line}");
            assert_eq!(
                objection("src/a.js", &format!("{line} old\n"), &format!("{line} new\n")),
                "",
                "{line}"
            );
        }
    }
    assert!(
        objection("src/a.js", "// @ts-ignore\na\nb\nc\n", "a\nb\n// @ts-ignore\nc\n").contains("suppression")
    );
    assert!(objection("src/a.js", "// @ts-check\na\n", "a\n").contains("suppression"));
    assert!(objection("src/a.js", "test\n('a')\n", "test\n.skip('a')\n").contains("skip"));
    for harmless in [
        "items.iter().skip(1)",
        "model.fit(data)",
        "value.expect(\"there\")",
        "query({ skip: 10 })",
        "import 'vitest'",
    ] {
        assert_eq!(objection("src/a.js", "a\r\n", &format!("a\r\n{harmless}\r\n")), "", "{harmless}");
    }
}

#[test]
fn a_test_keeps_its_cases_and_assertions_and_a_fix_stays_small() {
    let tests = "test('a', () => {\n  assert.ok(1);\n});\n";
    assert_eq!(objection("src/a.test.js", tests, ""), "it removes a test");
    assert_eq!(objection("src/a.test.js", tests, &tests.replace("assert.ok", "")), "it removes an assertion");
    assert_eq!(objection("src/a.test.js", tests, &tests.replace('1', "2")), "");
    assert!(objection("src/a.js", "", &"a\n".repeat(LARGEST_DIFF)).contains("up to"));
}

proptest! {
    #![proptest_config(crate::text::seeded(512))]

    #[test]
    fn a_path_stays_inside(path in r"(/work/|/|\.\./|\./|a/|a|\.\.|\n|\x00|\\){0,8}") {
        if let Ok(plain) = contained(&path) {
            prop_assert!(plain.is_empty() || plain.split('/').all(|part| !["", ".", ".."].contains(&part)), "{plain}");
            prop_assert!(!plain.contains(['\n', '\0']));
        }
    }
}
