//! Picks the checks of a project that has no config: its scripts, else the tools it depends on.

use super::manager::Manager;
use super::manifest::Manifest;
use crate::ecosystem::{Check, Survey, file_name};
use crate::evidence::CheckKind;
use crate::text::pattern;

const TYPECHECK_SCRIPTS: &[&str] = &[
    "typecheck",
    "type-check",
    "check-types",
    "check:types",
    "test:types",
    "lint:types",
    "types:check",
    "tsc",
];
const RUNNERS: [(&str, &str); 3] = [("vitest", "vitest run"), ("jest", "jest"), ("mocha", "mocha")];

pub struct Chooser<'a> {
    pub manager: &'a Manager,
    pub root: &'a Manifest,
}

impl Chooser<'_> {
    /// Each kind of check comes from the root if it has one, and else from every workspace that has.
    pub fn choose(&self, workspaces: &[Manifest], survey: &Survey) -> Vec<Check> {
        let root = self.root;
        let gather = |pick: &dyn Fn(&Manifest) -> Vec<Check>| match pick(root) {
            own if own.is_empty() => workspaces.iter().flat_map(pick).collect(),
            own => own,
        };
        let build = gather(&|manifest| {
            Vec::from_iter(self.first_script(manifest, "build", CheckKind::Build, &["build"]))
        });
        let mut typecheck = gather(&|manifest| {
            Vec::from_iter(self.first_script(manifest, "typecheck", CheckKind::Typecheck, TYPECHECK_SCRIPTS))
        });
        let scripts_run_tsc = ["build", "test"].iter().any(|script| {
            is_runnable(root, script) && pattern!(r"\btsc\b").is_match(&root.script_with_callees(script))
        });
        if typecheck.is_empty()
            && survey.has("tsconfig.json")
            && root.declares("typescript")
            && !scripts_run_tsc
        {
            typecheck.push(Check::new(
                "typecheck",
                CheckKind::Typecheck,
                self.manager.run_program("tsc --noEmit", ""),
                "tsconfig.json",
            ));
        }
        let mut tests = gather(&|manifest| self.tests_of(manifest));
        if tests.is_empty() {
            tests.extend(self.runner_of(root).or_else(|| node_test(survey)));
        }
        [build, typecheck, tests].concat()
    }

    fn first_script(
        &self,
        manifest: &Manifest,
        name: &str,
        kind: CheckKind,
        scripts: &[&str],
    ) -> Option<Check> {
        let script = scripts.iter().find(|script| is_runnable(manifest, script))?;
        let name = named(name, manifest);
        let command = self.manager.run_script(script, &manifest.folder);
        Some(Check::new(&name, kind, command, format!("the `{script}` script in {}", manifest.path())))
    }

    /// One script that runs all tests, else each that runs a part, else the runner that a watching script would start.
    fn tests_of(&self, manifest: &Manifest) -> Vec<Check> {
        if let Some(whole) =
            self.first_script(manifest, "test", CheckKind::Test, &["test", "test:ci", "test:run"])
        {
            return vec![whole];
        }
        let is_part = pattern!(r"^test:[\w:-]+$");
        let is_variant = pattern!(r"cov|debug|update|watch|types|lint|:(ui|dev)$");
        let parts =
            manifest.script_names().filter(|script| is_part.is_match(script) && !is_variant.is_match(script));
        match parts
            .filter_map(|script| self.first_script(manifest, script, CheckKind::Test, &[script]))
            .collect::<Vec<_>>()
        {
            none if none.is_empty()
                && manifest.script("test").is_some_and(|script| script.contains("watch")) =>
            {
                Vec::from_iter(self.runner_of(manifest))
            }
            parts => parts,
        }
    }

    fn runner_of(&self, manifest: &Manifest) -> Option<Check> {
        let (runner, command) =
            RUNNERS.iter().find(|(runner, _)| manifest.declares(runner) || self.root.declares(runner))?;
        let name = named("test", manifest);
        Some(Check::new(
            &name,
            CheckKind::Test,
            self.manager.run_program(command, &manifest.folder),
            format!("the dependency on {runner}"),
        ))
    }
}

fn named(name: &str, manifest: &Manifest) -> String {
    if manifest.folder.is_empty() { name.to_owned() } else { format!("{name} in {}", manifest.folder) }
}

/// A workflow's command that runs one of the root's checking scripts, or a test runner or tsc.
pub fn recognise(command: &str, root: &Manifest) -> Option<CheckKind> {
    let word = pattern!(r"^(?:npm|pnpm|yarn|npx)(?: run| run-script| exec)? ([\w:-]+)")
        .captures(command)?
        .get(1)?
        .as_str();
    let is_script = is_runnable(root, word);
    let is_program = root.script(word).is_none()
        && (root.declares(word) || (word == "tsc" && root.declares("typescript")));
    match word {
        _ if !is_script && !is_program => None,
        // These need a browser, a server or an upload.
        _ if pattern!(r"e2e|browser|cypress|playwright|upload|report|docs|bench|size").is_match(word) => None,
        _ if TYPECHECK_SCRIPTS.contains(&word) => Some(CheckKind::Typecheck),
        "build" | "compile" => Some(CheckKind::Build),
        _ if pattern!(r"^(lint|eslint)\b").is_match(word) => Some(CheckKind::Lint),
        _ => pattern!(r"^(test|unit|coverage|jest|vitest|mocha)\b").is_match(word).then_some(CheckKind::Test),
    }
}

fn is_runnable(manifest: &Manifest, script: &str) -> bool {
    // `npm init`'s placeholder, and commands that never end or that ship something.
    let unfit = pattern!(
        r"(?m)no test specified|--watch(All)?(\s|$|=true)|\btsc\b.* -w\b|\b(nodemon|vitest watch)\b|\s(deploy|publish)(\s|$)"
    );
    manifest.script(script).is_some_and(|command| !command.trim().is_empty())
        && !unfit.is_match(&manifest.script_with_callees(script))
}

fn node_test(survey: &Survey) -> Option<Check> {
    let named_as_test = pattern!(r"^(test|test-.+|.+[._-]test)\.[cm]?js$");
    let is_test = |path: &str| {
        named_as_test.is_match(file_name(path)) || (path.starts_with("test/") && path.ends_with("js"))
    };
    survey
        .paths()
        .any(is_test)
        .then(|| Check::new("test", CheckKind::Test, "node --test", "the test files' names"))
}
