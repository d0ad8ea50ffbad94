//! Which files a fix may edit, and what it may not write. These are rules: nothing that a model says moves them.

use std::collections::BTreeSet;

use super::patch::{Edited, Edits};
use crate::ecosystem::paths::{below, beside, file_name, folder_of, inside, relative};
use crate::ecosystem::task_files::is_read_by;
use crate::ecosystem::{self, Check, Located, Survey, discover};
use crate::text::{clip, pattern, printable};

const MOST_FILES: usize = 20;
/// It must fit in a check run.
const LARGEST_DIFF: usize = 40_000;

pub struct Guard<'a> {
    /// Of the after side.
    pub survey: &'a Survey,
    projects: Vec<&'a Located>,
    /// The folders of all the repository's projects, outer ones first.
    folders: Vec<String>,
    checks: Vec<&'a Check>,
    /// Where a runner reported tests.
    test_files: BTreeSet<String>,
}

/// The path as a survey has it. An error when it leads out of its root.
pub fn contained(path: &str) -> Result<String, String> {
    let path = path.strip_prefix("/work/").unwrap_or(path);
    let plain = beside("", path);
    if path.starts_with('/') || plain.split('/').any(|part| part == "..") {
        return Err("the path leads outside; give one from the root, without `..`".to_owned());
    }
    match printable(&plain) == plain && !plain.contains(['\n', '\t', '"', '\\']) {
        true => Ok(plain),
        false => Err("the path holds a quote, a backslash or a control character".to_owned()),
    }
}

/// Code that sets up a build or a test runner.
fn is_config(path: &str) -> bool {
    let name = pattern!(
        r"(?x)^(
            .*\.(config|conf|setup|workspace)\.\w+ | (gulpfile|Gruntfile|(run|setup)[-_]?[tT]ests?|global-?[sS]etup)\.\w+
          | (setup|conftest|noxfile|hatch_build|(site|user)customize)\.py | build\.rs | (spec|rails|test)_helper\.rb
        )$"
    );
    name.is_match(file_name(path)) || path.ends_with("config/environments/test.rb")
}

fn is_named_as_test(path: &str) -> bool {
    pattern!(r"^(test|tests|spec|test[-_].*|.*[._-](test|spec)s?(-d)?|.*(Tests?|IT))\.\w+$")
        .is_match(file_name(path))
}

impl<'a> Guard<'a> {
    pub fn new(
        survey: &'a Survey,
        projects: Vec<&'a Located>,
        checks: Vec<&'a Check>,
        test_files: BTreeSet<String>,
    ) -> Self {
        let mut folders: Vec<String> =
            discover(survey).projects.into_iter().map(|project| project.folder).collect();
        folders.sort();
        Self { survey, projects, folders, checks, test_files }
    }

    /// The position of the project whose code the file is. An error when a fix may not edit it.
    pub fn admit(&self, path: &str) -> Result<usize, &'static str> {
        let is_hidden = path.split('/').any(|part| part.starts_with('.'));
        if ecosystem::is_manifest(path) || self.projects.iter().any(|project| project.owns(path)) {
            return Err("it is a manifest or a lockfile");
        }
        if is_hidden || is_config(path) {
            return Err("it configures the build, the checks or CI");
        }
        if pattern!(r"(^|/)(node_modules|site-packages|vendor)/").is_match(path) {
            return Err("it is a package's code, not the repository's");
        }
        if !self.survey.has(path) {
            return Err("it is not in the repository, and a fix adds no file");
        }
        if self.survey.is_link(path) {
            return Err("it is a link");
        }
        let innermost = self.folders.iter().rfind(|folder| below(folder, path).is_some());
        let mut own = self
            .projects
            .iter()
            .enumerate()
            .filter(|(_, project)| Some(&project.folder) == innermost)
            .peekable();
        own.peek().ok_or("it belongs to no project of this run")?;
        let (position, project) = own
            .find(|(_, project)| project.ecosystem.is_code(path))
            .ok_or("it is not source code in the project's language")?;
        // A file that is part of the tests while its neighbours are not is named by a command.
        let ending = path.rsplit('.').next().unwrap_or_default();
        let neighbour = inside(folder_of(path), &format!("any other.{ending}"));
        let is_script = self.is_part_of_tests(project, path) && !self.is_part_of_tests(project, &neighbour);
        match is_script && !is_named_as_test(path) && !self.test_files.contains(path) {
            true => Err("it is a script that a check runs"),
            false => Ok(position),
        }
    }

    fn is_part_of_tests(&self, project: &Located, path: &str) -> bool {
        let from_project = relative(&project.folder, path);
        project.is_part_of_tests(path)
            || self.checks.iter().any(|check| is_read_by(&check.command, &from_project))
    }

    pub fn edits_tests(&self, path: &str, file: &Edited) -> bool {
        self.test_files.contains(path)
            || is_named_as_test(path)
            || self.projects.iter().any(|project| self.is_part_of_tests(project, path))
            || ecosystem::tests_within(path, &file.original) != ecosystem::tests_within(path, &file.text)
    }

    /// Why these edits, to files that were admitted, may not stand.
    pub fn objection(&self, edits: &Edits) -> Option<String> {
        if edits.changed().count() > MOST_FILES || edits.diff().len() > LARGEST_DIFF {
            return Some(format!(
                "a fix may edit up to {MOST_FILES} files, in a diff of up to {LARGEST_DIFF} bytes"
            ));
        }
        edits.changed().find_map(|(path, file)| {
            objection_to_text(file)
                .or_else(|| self.edits_tests(path, file).then(|| objection_to_tests(file)).flatten())
        })
    }
}

/// Each kind of text that a fix may not add, with a pattern for it.
fn forbidden() -> [(&'static str, &'static regex_lite::Regex); 3] {
    let suppression = pattern!(
        r"(?xi)
          @ts-(ignore|expect-error|nocheck) | \b(es|ox)lint-disable | /\*\s*(eslint|globals?)\s | tslint:disable | \$Flow(FixMe|Expected)
        | \b(biome|prettier|deno-lint|svelte|pyre)-(ignore|fixme) | \b(istanbul|c8|v8)\s+ignore
        | \#\s*(type|ty|pyright|pyrefly|typed)\s*:\s*(ignore|false) | \#\s*(mypy|pyright|pylint|ruff|flake8|fmt|isort)\s*:
        | \bno(qa|sec|lint|pmd|sonar|cov)\b | \bpragma\s*:\s*no | \bno_type_check | \b(filterwarnings|simplefilter)\b
        | \blint:(file-)?ignore | //\s*(go:build|\+build) | \b(rubocop|standard)\s*:\s*(disable|todo)
        | \#\s*!?\s*\[\s*(cfg_attr\b[^\]]*?)?\b(allow|expect)\s*\( | rustfmt::skip
        | @\s*([\w.]+\.)?Suppress\w* | checkstyle:\s*off"
    );
    let skip = pattern!(
        r#"(?xm)
          \b(test|it|describe|suite|context|t|this|ctx)(\s*\.\s*(concurrent|each|serial))?\s*(\.\s*|\[\s*['"`])(skip|skipIf|runIf|only|todo|fails|failing|fixme)\b
        | \b(x(it|test|describe|context|specify)|f(it|describe))\b\s*\(?\s*['"`] | \b(skip|todo|only|pending)\s*:\s*(true|['"])
        | \b(pytest|mark|unittest)\s*\.\s*(skip\w*|xfail|importorskip) | \b(SkipTest|skipTest|expectedFailure|__test__)\b | @\s*skip
        | \.Skip(f|Now)?\s*\( | \#\s*\[\s*(cfg_attr\b[^\]]*?)?\b(ignore|should_panic)\b | ```\s*(\w+,\s*)?(ignore|no_run|compile_fail|should_panic)
        | doctest:\s*\+SKIP | ^\s*(skip|pending)\s*(\(|['"]|$) | @\s*([\w.]+\.)?(Disabled|Ignore)\w* | \bassume(True|False|That)\b"#
    );
    let probe = pattern!(
        r"(?i)twinrun|PYTEST_CURRENT_TEST|NODE_TEST_CONTEXT|JEST_WORKER_ID|\bVITEST_|env\.VITEST\b|\btesting\.Testing\(|\bcfg!\s*\(\s*(not\s*\(\s*)?test\b|\bnot\s*\(\s*test\s*\)"
    );
    [
        ("a suppression", suppression),
        ("a way to skip a test", skip),
        ("a look at whether it runs in a test", probe),
    ]
}

fn count(pattern: &regex_lite::Regex, text: &str) -> usize {
    pattern.find_iter(text).count()
}

/// Hunk by hunk, so that removing a suppression here buys none there.
fn objection_to_text(file: &Edited) -> Option<String> {
    let is_hidden = |letter: char| matches!(letter, '\u{200B}'..='\u{200F}' | '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{E0000}'..='\u{E007F}');
    let unseen = |text: &str| {
        let text = text.replace("\r\n", "\n");
        text.len() - printable(&text).len() + text.matches(is_hidden).count()
    };
    let of_hunks = file.hunks().into_iter().find_map(|hunk| {
        if unseen(&hunk.added) > unseen(&hunk.removed) {
            return Some("it adds a character that a reader cannot see".to_owned());
        }
        if hunk.removed.contains("@ts-check") && !hunk.added.contains("@ts-check") {
            return Some("it removes `@ts-check`, which is a suppression".to_owned());
        }
        forbidden().into_iter().find_map(|(kind, pattern)| {
            let found = pattern.find_iter(&hunk.added).nth(count(pattern, &hunk.removed))?;
            Some(format!("it adds {kind}, `{}`", clip(found.as_str().trim(), 40).replace('`', "'")))
        })
    });
    // One may be spread over lines, of which some are not new.
    let grown = || {
        forbidden()
            .into_iter()
            .find(|(_, pattern)| count(pattern, &file.text) > count(pattern, &file.original))
    };
    of_hunks.or_else(|| grown().map(|(kind, _)| format!("it adds {kind}")))
}

/// The run finds a test that is gone however that was done. This finds most sooner.
fn objection_to_tests(file: &Edited) -> Option<String> {
    let tests =
        pattern!(r#"(?m)\b(test|it|specify)\b\s*[('"]|\bdef\s+test|\bfunc\s+Test|#\[(\w+::)*test\b|@Test\b"#);
    let assertions = pattern!(
        r"\b(assert\w*|expect|refute\w*|raises|should|must_\w+)\b|\bt\.(Error|Fatal|Fail)|\brequire\.\w+\(t\b"
    );
    let is_fewer = |pattern| count(pattern, &file.text) < count(pattern, &file.original);
    let lost =
        [("a test", tests), ("an assertion", assertions)].into_iter().find(|(_, pattern)| is_fewer(pattern));
    lost.map(|(kind, _)| format!("it removes {kind}"))
}

#[cfg(test)]
mod tests;
