//! What the two sides did, as the rules take it in.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::calls::Calls;
use super::{
    Cases, Cause, Fact, Package, Reruns, Rewritten, TestCase, TestStatus, Toolchain, ToolchainNeed,
    VersionChange,
};

#[derive(Debug, Clone, Default)]
pub struct Observations {
    /// Tells the project from the others of its run. Empty at the root.
    pub label: String,
    pub before_install: Ending,
    pub after_install: Ending,
    pub checks: Vec<CheckResults>,
    pub packages: Vec<Package>,
    pub allowances: Allowances,
    /// The members of a workspace that must each pass a test of their own.
    pub members: Vec<String>,
    pub toolchain: Option<Toolchain>,
    pub toolchain_need: Option<ToolchainNeed>,
    /// The packages to which the project's own patch applied before, and does not after.
    pub dropped_patches: Fact<BTreeSet<String>>,
    /// The committed files that each side's install changed, before and after.
    pub installs_rewrote: Fact<(Rewritten, Rewritten)>,
    /// Twinrun's edit of the manifests does not install with the old versions either.
    pub own_edit_fails: bool,
    /// The checks were shown to need some upgraded package, though not which.
    pub is_needed_as_group: bool,
    /// The project runs only because it depends by path on one that the change touches.
    pub is_dependant: bool,
    /// It is a dependant among examples, docs, scripts or the like.
    pub is_example: bool,
    /// The files of failing tests that were shown to import nothing which leads to an upgraded package.
    pub files_apart: BTreeSet<String>,
    /// `None` where a side recorded none.
    pub calls: Option<Calls>,
    /// The committed build outputs that the checks load, and that nothing built again.
    pub unbuilt: BTreeSet<String>,
    /// The workflows' test commands that did not run, and that no check made up for.
    pub unrun_commands: BTreeSet<String>,
    /// Those that did not run, and that may test more than the checks did.
    pub further_tests: BTreeSet<String>,
    /// The requests that the before side's install was refused, if it failed.
    pub refused_before: Vec<String>,
    /// The line of its log that best says why the first install that failed did so.
    pub install_says: String,
}

impl Observations {
    pub fn upgraded(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| package.change == VersionChange::Upgraded)
    }
}

/// What may excuse a difference.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Allowances {
    /// Ids of the tests that the config leaves out. The harness keeps them from failing their check.
    pub ignored_tests: BTreeSet<String>,
    /// Those of them that no config names: they fail alike on both sides, and are apart from the packages.
    #[serde(default)]
    pub excused_tests: BTreeSet<String>,
    /// Every file that the change adds, edits or removes.
    pub edited_files: BTreeSet<String>,
    /// Those of them that are tests, test scripts and runner config.
    #[serde(rename = "edited_judges")]
    pub edited_tests: BTreeSet<String>,
    /// Those of them that are no code, so that a test may read what it expects from them.
    #[serde(default)]
    pub edited_data: BTreeSet<String>,
    /// Whether the change moves a test runner, which may give tests other names.
    #[serde(default)]
    pub moves_runner: bool,
}

impl Allowances {
    /// For the run under base's tests, where the change's edits are undone.
    pub fn without_edits(&self) -> Self {
        Self {
            ignored_tests: self.ignored_tests.clone(),
            excused_tests: self.excused_tests.clone(),
            moves_runner: self.moves_runner,
            ..Self::default()
        }
    }

    /// Whether the after side must also run with base's tests and data.
    pub fn needs_base_tests(&self) -> bool {
        !self.edited_tests.is_empty() || !self.edited_data.is_empty()
    }
}

#[derive(Debug, Clone)]
pub struct CheckResults {
    pub name: String,
    pub kind: CheckKind,
    /// The one member of a workspace that it checks.
    pub member: Option<String>,
    pub timeout_seconds: u32,
    /// It was watched on both sides, and used no upgraded package.
    pub is_apart: bool,
    /// Twinrun added it to the tests that the workflows run.
    pub is_beyond_ci: bool,
    /// Its job has a service that did not run.
    pub lacks_a_service: bool,
    pub before: Vec<Attempt>,
    pub after: Vec<Attempt>,
    /// The after side judged by base's tests, scripts and runner config. Empty when the change edits none.
    pub after_with_base_tests: Vec<Attempt>,
    pub reruns: Reruns,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Setup,
    Build,
    Typecheck,
    Lint,
    Test,
}

/// One run of one check on one side.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub ending: Ending,
    pub seconds: f64,
    pub tests: Tests,
    /// The totals of a runner that names no tests, run beside one that does.
    pub other_counts: Option<Counts>,
    pub diagnostics: Vec<Diagnostic>,
    /// What the output as a whole points to.
    pub cause: Cause,
    /// The requests that the sandbox answered with a refusal, which a test may report in any words.
    pub refused: BTreeSet<String>,
    pub rewritten: Fact<Rewritten>,
    /// The line of its output that best says why it failed.
    pub why: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Passed,
    Failed,
    TimedOut,
    OutOfMemory,
}

impl Ending {
    /// The command was stopped from outside, so what it did not report says nothing.
    pub fn is_cut_short(self) -> bool {
        matches!(self, Self::TimedOut | Self::OutOfMemory)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Tests {
    #[default]
    NotReported,
    /// The runner gave only totals.
    Counted(Counts),
    /// `complete` when every runner that started also finished its report.
    Listed { cases: Cases, complete: bool },
    /// The reports were not read, so nothing is known of any test.
    OverLimit(ReportLimit),
}

/// On one side, over all the checks of a project.
pub const MOST_TESTS: usize = 100_000;
/// For the reports of one step.
pub const MOST_REPORT_BYTES: usize = 24 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum ReportLimit {
    Bytes,
    Tests,
}

impl Tests {
    pub fn cases(&self) -> &[TestCase] {
        match self {
            Self::Listed { cases, .. } => cases,
            Self::NotReported | Self::Counted(_) | Self::OverLimit(_) => &[],
        }
    }

    /// As they are kept beside the check's `first` attempt, and the `others` that the side's other checks list.
    pub fn kept_beside(mut self, first: Option<&Self>, others: usize) -> Self {
        if !self.cases().is_empty() && others + self.cases().len() > MOST_TESTS {
            return Self::OverLimit(ReportLimit::Tests);
        }
        if let (Self::Listed { cases, .. }, Some(Self::Listed { cases: earlier, .. })) = (&mut self, first) {
            cases.share_with(earlier);
        }
        self
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl Counts {
    pub fn record(&mut self, status: TestStatus) {
        match status {
            TestStatus::Passed => self.passed += 1,
            TestStatus::Failed => self.failed += 1,
            TestStatus::Skipped => self.skipped += 1,
        }
    }

    pub fn all_passed(self) -> bool {
        self.passed > 0 && self.passed == self.total()
    }

    pub fn total(self) -> usize {
        self.passed.saturating_add(self.failed).saturating_add(self.skipped)
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| Self {
            passed: sum.passed.saturating_add(next.passed),
            failed: sum.failed.saturating_add(next.failed),
            skipped: sum.skipped.saturating_add(next.skipped),
        })
    }
}

/// One error from a compiler or linter. Only `file` and `code` are compared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub file: String,
    pub code: String,
    pub text: String,
}
