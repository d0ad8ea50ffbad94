//! Picks the checks of a project that has no config: its scripts, else the tools it depends on.

use super::manager::{Manager, Tool};
use super::manifest::Manifest;
use super::members::Users;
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
const BROWSER_DRIVERS: &str = "puppeteer puppeteer-core jest-puppeteer playwright playwright-core @playwright/test \
    selenium-webdriver webdriverio @wdio/cli nightwatch testcafe detox @vitest/browser @vitest/browser-playwright";
const RUNNERS: [(&str, &str); 3] = [("vitest", "vitest run"), ("jest", "jest"), ("mocha", "mocha")];

pub struct Chooser<'a> {
    pub manager: &'a Manager,
    pub root: &'a Manifest,
    /// In the order in which they must be built.
    pub members: &'a [Manifest],
    pub users: Users,
}

impl Chooser<'_> {
    /// Each kind of check comes from the root if it has one of its own, and else from every member that has.
    pub fn choose(&self, survey: &Survey) -> Vec<Check> {
        let root = self.root;
        let gather = |pick: &dyn Fn(&Manifest) -> Vec<Check>| match pick(root) {
            own if own.is_empty() => {
                let of_member = |(position, member)| {
                    pick(member).into_iter().map(move |check| self.for_member(check, member, position))
                };
                self.members.iter().enumerate().flat_map(of_member).collect()
            }
            own => own,
        };
        let build = gather(&|manifest| {
            Vec::from_iter(self.first_script(manifest, "build", CheckKind::Build, &["build"]))
        });
        let mut typecheck = gather(&|manifest| {
            let scripts =
                [TYPECHECK_SCRIPTS, if only_checks_types(manifest, "check") { &["check"] } else { &[] }];
            Vec::from_iter(self.first_script(manifest, "typecheck", CheckKind::Typecheck, &scripts.concat()))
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
            tests.extend(self.runner_of(root).or_else(|| match self.manager.tool {
                Tool::Bun => bun_test(
                    survey,
                    self.members.iter().chain([root]).any(|one| one.declares("@playwright/test")),
                ),
                _ => node_test(survey),
            }));
        }
        [build, typecheck, tests].concat()
    }

    /// Those of each member, whether or not the root has its own.
    pub fn members_tests(&self) -> Vec<Check> {
        let of_member = |(position, member)| {
            self.tests_of(member).into_iter().map(move |check| self.for_member(check, member, position))
        };
        self.members.iter().enumerate().flat_map(of_member).collect()
    }

    fn for_member(&self, check: Check, member: &Manifest, position: usize) -> Check {
        let builds = check.kind == CheckKind::Build;
        Check {
            name: format!("{} in {}", check.name, member.folder),
            member: Some(member.folder.clone()),
            needed_by: if builds { self.users.of(vec![position], self.members) } else { Vec::new() },
            ..check
        }
    }

    fn first_script(
        &self,
        manifest: &Manifest,
        name: &str,
        kind: CheckKind,
        scripts: &[&str],
    ) -> Option<Check> {
        let script = scripts
            .iter()
            .find(|script| is_runnable(manifest, script) && !self.hands_on_in_vain(manifest, script))?;
        if manifest.folder.is_empty() && !self.members.is_empty() && only_runs_members(manifest, script) {
            return None;
        }
        let command = self.manager.run_script(script, &manifest.folder);
        Some(Check::new(name, kind, command, format!("the `{script}` script in {}", manifest.path())))
    }

    /// Whether the script starts that of one member, which cannot run here.
    fn hands_on_in_vain(&self, manifest: &Manifest, script: &str) -> bool {
        let to_a_member = pattern!(
            r"^(?:(?:bun|pnpm|npm)(?: run)? (?:--filter|-F|--workspace|-w)|yarn workspace)[ =](\S+) (?:run )?([\w:-]+)$"
        );
        manifest.script(script).and_then(|command| to_a_member.captures(command.trim())).is_some_and(
            |found| {
                let is_named =
                    |member: &&Manifest| member.field("name") == Some(&found[1]) || member.folder == found[1];
                self.members.iter().find(is_named).is_some_and(|member| !is_runnable(member, &found[2]))
            },
        )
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
        Some(Check::new(
            "test",
            CheckKind::Test,
            self.manager.run_program(command, &manifest.folder),
            format!("the dependency on {runner}"),
        ))
    }
}

/// Whether the script does nothing but start the members' scripts of its name, which can then run one by one.
/// A task runner's script is not taken apart: its own settings may add to it.
fn only_runs_members(root: &Manifest, script: &str) -> bool {
    let fan_out = pattern!(
        r"^(?:npm (?:run )?([\w:-]+)(?: --if-present)? (?:--workspaces|-ws)|npm (?:--workspaces|-ws) (?:run )?([\w:-]+)|pnpm (?:run )?(?:-r|--recursive)(?: --(?:parallel|stream|if-present))* (?:run )?([\w:-]+)|yarn workspaces (?:foreach(?: -\w+| --(?:all|parallel|topological|topological-dev|verbose))* )?run ([\w:-]+)|lerna run ([\w:-]+)|bun (?:run )?(?:(?:--filter|-F)[ =][\x22']\*[\x22']|--workspaces) ([\w:-]+))(?: --(?:if-present|stream|parallel))*$"
    );
    let has_hooks = ["pre", "post"].iter().any(|hook| root.script(&format!("{hook}{script}")).is_some());
    let parts = root.script(script).and_then(|command| fan_out.captures(command.trim()));
    !has_hooks
        && parts.is_some_and(|parts| parts.iter().skip(1).flatten().any(|name| name.as_str() == script))
}

/// The script or the program that a package manager's command starts.
pub fn started_by(command: &str) -> Option<&str> {
    let starter = pattern!(
        r"^(?:npm|pnpm|yarn|npx|bunx?)(?: (?:run|run-script|exec|x|--bun|--silent|-s|--if-present))* ([\w:-]+)"
    );
    Some(starter.captures(command)?.get(1)?.as_str())
}

/// A workflow's command that runs one of the root's checking scripts, or a test runner or tsc.
pub fn recognise(command: &str, root: &Manifest, has_members: bool) -> Option<CheckKind> {
    // These are Bun's own commands, whatever the scripts are called.
    if let Some(own) = pattern!(r"^bun (?:--bun )?(test|build)( |$)").captures(command) {
        return (own.get(1)?.as_str() == "test" && only_starts_a_runner(command)).then_some(CheckKind::Test);
    }
    let word = started_by(command)?;
    let is_script = is_runnable(root, word);
    let is_program = root.script(word).is_none()
        && (root.declares(word) || (word == "tsc" && root.declares("typescript")));
    let has_browser = BROWSER_DRIVERS.split(' ').any(|name| root.declares(name));
    match word {
        _ if !is_script && !is_program => None,
        // The members' own scripts then run, as far as the upgrade touches them.
        "build" | "test" | "typecheck" if has_members && only_runs_members(root, word) => None,
        _ if pattern!(r"\be2e\b").is_match(word)
            && !has_browser
            && root.script(word).is_some_and(only_starts_a_runner) =>
        {
            Some(CheckKind::Test)
        }
        // These need a browser, a server or an upload, or rewrite what they should check.
        _ if pattern!(
            r"\b(e2e|browsers?|cypress|playwright|upload|report|docs|bench(mark)?s?|size|fix)\b"
        )
        .is_match(word) =>
        {
            None
        }
        _ if TYPECHECK_SCRIPTS.contains(&word) || only_checks_types(root, word) => Some(CheckKind::Typecheck),
        "build" | "compile" => Some(CheckKind::Build),
        _ if pattern!(r"^(lint|eslint|oxlint)\b|^(format|fmt|prettier)[:-]check$|^check[:-]format$")
            .is_match(word) =>
        {
            Some(CheckKind::Lint)
        }
        _ if pattern!(r"^(tests?|unit|coverage|jest|vitest|mocha)\b").is_match(word) => Some(CheckKind::Test),
        _ => root.script(word).is_some_and(only_starts_a_runner).then_some(CheckKind::Test),
    }
}

/// Whatever its name, such a script runs tests, unless it rewrites their snapshots.
fn only_starts_a_runner(script: &str) -> bool {
    pattern!(
        r"(?x)^((cross-env\ |env-cmd\ |dotenv(\ -[ec]\ \S+)*\ --\ )?(\w+=\S+\ )*)
          (jest | vitest | mocha | ava | tap | cucumber-js | bun\ (--bun\ )?test
            | (node|tsx)(\ (--import|--require|--loader|-r)\ \S+|\ --\S+)*\ --test)
          (\ [^&|;]*)?$"
    )
    .is_match(script.trim())
        && !pattern!(r" (-u|--update\S*|--test-update\S*|bench)( |$)").is_match(script)
}

/// As the `check` script of a Svelte, Vue or Astro project does, whose components tsc cannot read.
fn only_checks_types(manifest: &Manifest, script: &str) -> bool {
    let checker = pattern!(r"^(svelte-kit sync && )?(svelte-check|vue-tsc|astro check)( [^&|;]*)?$");
    manifest.script(script).is_some_and(|command| checker.is_match(command.trim()))
}

fn is_runnable(manifest: &Manifest, script: &str) -> bool {
    // `npm init`'s placeholder, and commands that never end, need a browser or ship something.
    let unfit = pattern!(
        r"(?m)no test specified|--watch(All)?(\s|$|=true)|\btsc\b.* -w\b|\b(nodemon|vitest watch|playwright test|cypress run)\b|\s(deploy|publish)(\s|$)"
    );
    manifest.script(script).is_some_and(|command| !command.trim().is_empty())
        && !unfit.is_match(&manifest.script_with_callees(script))
}

fn bun_test(survey: &Survey, has_playwright: bool) -> Option<Check> {
    let is_test = |path: &str| {
        pattern!(r"[._](test|spec)\.[cm]?[jt]sx?$").is_match(path)
            && !(has_playwright && path.contains(".spec."))
    };
    let has_tests = survey.paths().any(is_test);
    has_tests.then(|| Check::new("test", CheckKind::Test, "bun test", "the test files' names"))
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
