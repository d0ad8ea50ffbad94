//! All that the rules were given, in the form that a receipt carries, so that anyone can apply them again.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::*;

/// Format 1 has no facts about patches and rewritten files, and only the rules' word on each package's versions.
pub const RECORD_FORMAT: u32 = 2;
/// Of one check. Past it there is no record, as a Worker could not hold the receipt.
const MOST_NAMES: usize = 20_000;
/// A record from a file may claim any number.
const MOST_RESULTS: usize = 40 * MOST_TESTS;
const ABSENT: char = '-';
const PASSED: char = 'p';
const SKIPPED: char = 's';
const FAILURES: [(char, Cause); 4] =
    [('f', Cause::Code), ('n', Cause::Network), ('l', Cause::LocalService), ('m', Cause::Memory)];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProjectRecord {
    before_install: Ending,
    after_install: Ending,
    packages: Vec<Package>,
    allowances: Allowances,
    members: Vec<String>,
    checks: Vec<CheckRecord>,
    #[serde(default)]
    label: String,
    #[serde(default)]
    toolchain: Option<Toolchain>,
    #[serde(default)]
    toolchain_need: Option<ToolchainNeed>,
    /// The packages to which the project's own patch applied before, and does not after.
    #[serde(default)]
    dropped_patches: Fact<BTreeSet<String>>,
    /// The committed files that each side's install changed, before and after.
    #[serde(default)]
    installs_rewrote: Fact<(Rewritten, Rewritten)>,
    /// Twinrun's edit of the manifests does not install with the old versions either.
    #[serde(default)]
    own_edit_fails: bool,
    /// The checks were shown to need some upgraded package, though not which.
    #[serde(default)]
    is_needed_as_group: bool,
    /// The project ran only because it depends by path on one that the change touches.
    #[serde(default)]
    is_dependant: bool,
    /// It is a dependant among examples, docs, scripts or the like.
    #[serde(default)]
    is_example: bool,
    /// The files of failing tests that import nothing which leads to an upgraded package.
    #[serde(default)]
    files_apart: BTreeSet<String>,
    /// Null where a side recorded none.
    #[serde(default)]
    calls: Option<calls::Calls>,
    /// The committed build outputs that the checks load, and that nothing built again.
    #[serde(default)]
    unbuilt: BTreeSet<String>,
    /// The workflows' test commands that did not run, and that no check made up for.
    #[serde(default)]
    unrun_commands: BTreeSet<String>,
    /// Those that did not run, and that may test more than the checks did.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    further_tests: BTreeSet<String>,
    /// The requests that the before side's install was refused, if it failed.
    #[serde(default)]
    refused_before: Vec<String>,
    /// The line of its log that best says why the first install that failed did so.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    install_says: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct CheckRecord {
    name: String,
    kind: CheckKind,
    member: Option<String>,
    timeout_seconds: u32,
    /// It used no upgraded package.
    #[serde(default)]
    is_apart: bool,
    /// Twinrun added it to the tests that the workflows run.
    #[serde(default)]
    is_beyond_ci: bool,
    /// Its job has a service that did not run.
    #[serde(default)]
    lacks_a_service: bool,
    attempts: Vec<AttemptRecord>,
    /// By file, how many tests passed in every whole attempt.
    always_passed: BTreeMap<String, usize>,
    /// All other tests.
    tests: Vec<TestsRecord>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum Series {
    Before,
    After,
    AfterWithBaseTests,
    BeforeAlone,
    AfterAlone,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct AttemptRecord {
    series: Series,
    ending: Ending,
    seconds: f64,
    report: Report,
    other_counts: Option<Counts>,
    /// Each compiler's or linter's error: its file, its code, and what its words point to.
    errors: Vec<(String, String, Cause)>,
    cause: Cause,
    refused: BTreeSet<String>,
    /// For each committed file that it changed, a digest of what it left.
    #[serde(default)]
    rewritten: Fact<Rewritten>,
    /// The line of its output that best says why it failed.
    #[serde(default)]
    why: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum Report {
    None,
    Complete,
    Incomplete,
    Counted(Counts),
    OverLimit(ReportLimit),
}

/// Tests of one file that have the same results.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct TestsRecord {
    file: String,
    /// A letter for each of the `attempts`: `p` passed, `s` skipped, `-` not reported, `f` failed, and `n`, `l` or `m`
    /// failed for want of the network, a local service or memory.
    results: String,
    names: Vec<String>,
}

impl Series {
    fn is_whole(self) -> bool {
        !matches!(self, Self::BeforeAlone | Self::AfterAlone)
    }
}

impl ProjectRecord {
    /// `None` when too many tests do anything but pass.
    pub fn of(seen: &Observations) -> Option<Self> {
        let checks = seen.checks.iter().map(|check| CheckRecord::of(check, &seen.allowances));
        let checks: Vec<CheckRecord> = checks.collect::<Option<_>>()?;
        // The rules ask only about files with tests and rewritten files, and a change may edit thousands of others.
        let asked_about = |file: &String, check: &CheckRecord| {
            let mut rewritten = check.attempts.iter().filter_map(|attempt| attempt.rewritten.measured());
            check.tests.iter().any(|tests| tests.file == *file)
                || rewritten.any(|files| files.contains_key(file))
        };
        let mut allowances = seen.allowances.clone();
        let by_install = |file: &String| {
            seen.installs_rewrote.measured().is_some_and(|(before, _)| before.contains_key(file))
        };
        allowances
            .edited_files
            .retain(|file| by_install(file) || checks.iter().any(|check| asked_about(file, check)));
        Some(Self {
            before_install: seen.before_install,
            after_install: seen.after_install,
            packages: seen.packages.clone(),
            allowances,
            members: seen.members.clone(),
            checks,
            label: seen.label.clone(),
            toolchain: seen.toolchain.clone(),
            toolchain_need: seen.toolchain_need.clone(),
            dropped_patches: seen.dropped_patches.clone(),
            installs_rewrote: seen.installs_rewrote.clone(),
            own_edit_fails: seen.own_edit_fails,
            is_needed_as_group: seen.is_needed_as_group,
            is_dependant: seen.is_dependant,
            is_example: seen.is_example,
            files_apart: seen.files_apart.clone(),
            calls: seen.calls.clone(),
            unbuilt: seen.unbuilt.clone(),
            unrun_commands: seen.unrun_commands.clone(),
            further_tests: seen.further_tests.clone(),
            refused_before: seen.refused_before.clone(),
            install_says: seen.install_says.clone(),
        })
    }

    /// `None` for a record that no run could have written.
    pub fn observations(&self, format: u32) -> Option<Observations> {
        let size = self.checks.iter().map(CheckRecord::size).fold(0, usize::saturating_add);
        let checks = self.checks.iter().map(|check| (size <= MOST_RESULTS).then(|| check.results())?);
        let mut seen = Observations {
            before_install: self.before_install,
            after_install: self.after_install,
            checks: checks.collect::<Option<_>>()?,
            packages: self.packages.clone(),
            allowances: self.allowances.clone(),
            members: self.members.clone(),
            label: self.label.clone(),
            toolchain: self.toolchain.clone(),
            toolchain_need: self.toolchain_need.clone(),
            dropped_patches: self.dropped_patches.clone(),
            installs_rewrote: self.installs_rewrote.clone(),
            own_edit_fails: self.own_edit_fails,
            is_needed_as_group: self.is_needed_as_group,
            is_dependant: self.is_dependant,
            is_example: self.is_example,
            files_apart: self.files_apart.clone(),
            calls: self.calls.clone(),
            unbuilt: self.unbuilt.clone(),
            unrun_commands: self.unrun_commands.clone(),
            further_tests: self.further_tests.clone(),
            refused_before: self.refused_before.clone(),
            install_says: self.install_says.clone(),
        };
        match format {
            1 => migrate_from_format_1(&mut seen),
            _ => seen
                .packages
                .iter_mut()
                .for_each(|package| package.change = VersionChange::of(&package.versions)),
        }
        Some(seen)
    }
}

/// It is judged on the facts that it has. `twinrun replay` says which rules that leaves out.
fn migrate_from_format_1(seen: &mut Observations) {
    (seen.dropped_patches, seen.installs_rewrote) =
        (Fact::Measured(BTreeSet::new()), Fact::Measured(Default::default()));
    for CheckResults { before, after, after_with_base_tests, .. } in &mut seen.checks {
        for attempt in before.iter_mut().chain(after).chain(after_with_base_tests) {
            attempt.rewritten = Fact::Measured(Rewritten::new());
        }
    }
}

fn letter(case: &TestCase) -> char {
    match case.status {
        TestStatus::Passed => PASSED,
        TestStatus::Skipped => SKIPPED,
        TestStatus::Failed => {
            let cause = Cause::of(&case.message);
            FAILURES.iter().find(|(_, known)| *known == cause).map_or('f', |(letter, _)| *letter)
        }
    }
}

impl CheckRecord {
    fn of(check: &CheckResults, allowances: &Allowances) -> Option<Self> {
        let series = [
            (Series::Before, &check.before),
            (Series::After, &check.after),
            (Series::AfterWithBaseTests, &check.after_with_base_tests),
            (Series::BeforeAlone, &check.reruns.before),
            (Series::AfterAlone, &check.reruns.after),
        ];
        let attempts: Vec<(Series, &Attempt)> =
            series.iter().flat_map(|(series, all)| all.iter().map(|one| (*series, one))).collect();
        let steady: String =
            attempts.iter().map(|(series, _)| if series.is_whole() { PASSED } else { ABSENT }).collect();

        // Sorted, each attempt's tests are walked in step, which takes far less memory than a map of them all.
        let mut lists: Vec<Vec<&TestCase>> =
            attempts.iter().map(|(_, one)| one.tests.cases().iter().collect()).collect();
        for list in &mut lists {
            list.reverse();
            list.sort_by(|a, b| (&b.file, &b.name).cmp(&(&a.file, &a.name)));
        }
        let (mut always_passed, mut others, mut named) =
            (BTreeMap::new(), BTreeMap::<_, Vec<String>>::new(), 0);
        while let Some(id) =
            lists.iter().filter_map(|list| list.last().copied()).map(|case| (&case.file, &case.name)).min()
        {
            let take = |list: &mut Vec<&TestCase>| {
                list.pop_if(|case| (&case.file, &case.name) == id).map_or(ABSENT, letter)
            };
            let (results, (file, name)): (String, _) = (lists.iter_mut().map(take).collect(), id);
            let is_ignored = || allowances.ignored_tests.contains(&test_id::display(file, name));
            if results == steady && !name.is_empty() && (allowances.ignored_tests.is_empty() || !is_ignored())
            {
                *always_passed.entry(file.as_str()).or_default() += 1;
            } else if named == MOST_NAMES {
                return None;
            } else {
                named += 1;
                others.entry((file.as_str(), results)).or_default().push(name.to_string());
            }
        }
        Some(Self {
            name: check.name.clone(),
            kind: check.kind,
            member: check.member.clone(),
            timeout_seconds: check.timeout_seconds,
            is_apart: check.is_apart,
            is_beyond_ci: check.is_beyond_ci,
            lacks_a_service: check.lacks_a_service,
            attempts: attempts.iter().map(|(series, attempt)| AttemptRecord::of(*series, attempt)).collect(),
            always_passed: always_passed.into_iter().map(|(file, count)| (file.to_owned(), count)).collect(),
            tests: (others.into_iter())
                .map(|((file, results), names)| TestsRecord { file: file.to_owned(), results, names })
                .collect(),
        })
    }

    fn size(&self) -> usize {
        let tests =
            self.always_passed.values().copied().chain(self.tests.iter().map(|tests| tests.names.len()));
        let attempts = self.attempts.len();
        // Every pair of attempts is compared.
        tests.fold(attempts.saturating_mul(attempts), usize::saturating_add).saturating_mul(attempts)
    }

    fn cases(&self, position: usize, series: Series) -> Option<Vec<TestCase>> {
        let mut cases = Vec::new();
        for (file, count) in self.always_passed.iter().filter(|_| series.is_whole()) {
            // No runner's name for a test has a control character.
            cases.extend((0..*count).map(|number| TestCase {
                file: file.as_str().into(),
                name: format!("\x01{number}").into(),
                status: TestStatus::Passed,
                message: Text::default(),
            }));
        }
        for TestsRecord { file, results, names } in &self.tests {
            let (status, message) = match results.chars().nth(position)? {
                ABSENT => continue,
                PASSED => (TestStatus::Passed, ""),
                SKIPPED => (TestStatus::Skipped, ""),
                other => (TestStatus::Failed, FAILURES.iter().find(|(letter, _)| *letter == other)?.1.sign()),
            };
            cases.extend(names.iter().map(|name| TestCase {
                file: file.as_str().into(),
                name: name.as_str().into(),
                status,
                message: message.into(),
            }));
        }
        Some(cases)
    }

    fn results(&self) -> Option<CheckResults> {
        let series = |wanted: Series| -> Option<Vec<Attempt>> {
            let own = self.attempts.iter().enumerate().filter(|(_, attempt)| attempt.series == wanted);
            own.map(|(position, attempt)| Some(attempt.with(self.cases(position, wanted)?))).collect()
        };
        Some(CheckResults {
            name: self.name.clone(),
            kind: self.kind,
            member: self.member.clone(),
            timeout_seconds: self.timeout_seconds,
            is_apart: self.is_apart,
            is_beyond_ci: self.is_beyond_ci,
            lacks_a_service: self.lacks_a_service,
            before: series(Series::Before)?,
            after: series(Series::After)?,
            after_with_base_tests: series(Series::AfterWithBaseTests)?,
            reruns: Reruns { before: series(Series::BeforeAlone)?, after: series(Series::AfterAlone)? },
        })
    }
}

impl AttemptRecord {
    fn of(series: Series, attempt: &Attempt) -> Self {
        let error = |one: &Diagnostic| (one.file.clone(), one.code.clone(), Cause::of(&one.text));
        Self {
            series,
            ending: attempt.ending,
            seconds: attempt.seconds,
            report: match attempt.tests {
                Tests::NotReported => Report::None,
                Tests::Counted(counts) => Report::Counted(counts),
                Tests::Listed { complete: true, .. } => Report::Complete,
                Tests::Listed { complete: false, .. } => Report::Incomplete,
                Tests::OverLimit(limit) => Report::OverLimit(limit),
            },
            other_counts: attempt.other_counts,
            errors: attempt.diagnostics.iter().map(error).collect(),
            cause: attempt.cause,
            refused: attempt.refused.clone(),
            rewritten: attempt.rewritten.clone(),
            why: attempt.why.clone(),
        }
    }

    fn with(&self, cases: Vec<TestCase>) -> Attempt {
        let diagnostic = |(file, code, cause): &(String, String, Cause)| Diagnostic {
            file: file.clone(),
            code: code.clone(),
            text: cause.sign().to_owned(),
        };
        Attempt {
            ending: self.ending,
            seconds: self.seconds,
            tests: match self.report {
                Report::None => Tests::NotReported,
                Report::Counted(counts) => Tests::Counted(counts),
                Report::OverLimit(limit) => Tests::OverLimit(limit),
                Report::Complete | Report::Incomplete => {
                    Tests::Listed { cases: cases.into(), complete: self.report == Report::Complete }
                }
            },
            other_counts: self.other_counts,
            diagnostics: self.errors.iter().map(diagnostic).collect(),
            cause: self.cause,
            refused: self.refused.clone(),
            rewritten: self.rewritten.clone(),
            why: self.why.clone(),
        }
    }
}
