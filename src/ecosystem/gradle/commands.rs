//! What a command line asks of Gradle.

use crate::ecosystem::Check;
use crate::evidence::CheckKind;
use crate::text::{pattern, quote_all};

/// A call of Gradle whose options are all known. Any other may pick some tests, or need a file of the workflow's.
struct Call {
    /// Those that can run in a sandbox, after the program.
    words: Vec<String>,
    program: String,
    tasks: Vec<String>,
    excluded: Vec<String>,
    /// Whether it also had words that upload results, or let a cache stand in for the build.
    has_lost_words: bool,
}

impl Call {
    fn read(command: &str) -> Option<Self> {
        let mut rest = shlex::split(command)?.into_iter();
        let program = rest.next().filter(|program| program == "gradle" || program == "./gradlew")?;
        let is_plain = pattern!(
            r"^(-[iqsSw]|-[DP].+|--(no-[a-z-]+|info|quiet|warn|(full-)?stacktrace|continue|parallel|offline|rerun-tasks|(console|warning-mode|max-workers)=\w+))$"
        );
        let is_dropped = pattern!(
            r"^(--(scan|daemon|build-cache|configuration-cache|refresh-dependencies)|-Dsonar\..*|:?(sonar(qube)?|coveralls\w*))$"
        );
        let (words, tasks, excluded) = Default::default();
        let mut call = Self { words, program, tasks, excluded, has_lost_words: false };
        while let Some(word) = rest.next() {
            match word.as_str() {
                _ if is_dropped.is_match(&word) => call.has_lost_words = true,
                "-x" | "--exclude-task" => {
                    let task = rest.next()?;
                    call.words.extend([word, task.clone()]);
                    call.excluded.push(task);
                }
                "--console" | "--warning-mode" | "--max-workers" => {
                    call.words.push(format!("{word}={}", rest.next()?))
                }
                _ if is_plain.is_match(&word) => call.words.push(word),
                _ if word.starts_with('-') => return None,
                _ => {
                    call.tasks.push(word.clone());
                    call.words.push(word);
                }
            }
        }
        Some(call)
    }

    /// The highest kind among its tasks, if all are known.
    fn kind(&self) -> Option<CheckKind> {
        let skips_tests = self.excluded.iter().any(|task| task == "test" || task == "check");
        let lints = pattern!(
            r"^((spotless|ktlint|ktfmt|api)\w*Check|(checkstyle|pmd|spotbugs|detekt)(Main|Test)?|checkFormat|lintKotlin)$"
        );
        let builds = pattern!(
            r"^(clean(Test)?|assemble|classes|testClasses|compile\w*|(boot|shadow)?[jJwW]ar|javadoc|dependencies|(jacoco|kover)\w+|\w+CoverageReport)$"
        );
        let kind_of = |task: &String| match task.rsplit(':').next().unwrap_or(task) {
            name if lints.is_match(name) => Some(CheckKind::Lint),
            name if builds.is_match(name) => Some(CheckKind::Build),
            // One project's tests would leave the others' out.
            _ if task.contains(':') => None,
            "test" | "check" | "build" if skips_tests => Some(CheckKind::Build),
            "test" | "check" | "build" => Some(CheckKind::Test),
            name => pattern!(r"^[a-z]\w*Tests?$").is_match(name).then_some(CheckKind::Test),
        };
        self.tasks.iter().map(kind_of).collect::<Option<Vec<_>>>()?.into_iter().max()
    }
}

pub fn kind_of(command: &str) -> Option<CheckKind> {
    Call::read(command).filter(|call| !call.has_lost_words)?.kind().filter(|kind| *kind != CheckKind::Build)
}

/// Whether it only fetches, or builds without tests.
pub fn is_install(command: &str) -> bool {
    Call::read(command).is_some_and(|call| call.kind() == Some(CheckKind::Build))
}

/// The tests of a command that has words which cannot work in a sandbox.
pub fn for_a_sandbox(command: &str) -> Option<String> {
    let call =
        Call::read(command).filter(|call| call.has_lost_words && call.kind() == Some(CheckKind::Test))?;
    Some(format!("{} {}", call.program, quote_all(&call.words)))
}

/// The commands that fetch all that these checks need.
pub fn to_fetch_for(checks: &[Check], program: &str) -> Vec<String> {
    let call = pattern!(r"(?m)(?:^|[ \t])((?:gradle|\./gradlew) [^\n;&|<>\\]*)$");
    let calls = checks.iter().flat_map(|check| call.captures_iter(&check.command));
    let mut commands: Vec<String> =
        calls.filter_map(|found| Some(found.get(1)?.as_str().trim().to_owned())).collect();
    // Each start of Gradle is slow, and any run of the tests compiles them.
    let compiles = format!("{program} testClasses");
    commands.retain(|command| *command != compiles);
    if !commands.iter().any(|command| command.starts_with(program)) {
        commands.push(compiles);
    }
    commands
}
