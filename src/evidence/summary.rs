//! What the rules found, in the form that receipts carry.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::calls::ChangedCall;
use super::comparison::{Best, Comparison};
use super::difference::{Change, Loss, Subject};
use super::excuses::Excuse;
use super::ignoring::{self, IGNORE_KEY};
use super::rules::{Comparisons, Row, gains_by_edits};
use super::{Counts, Ending, Evidence, Level, Observations, Package, Text};

/// The id lists are always whole; messages are kept for this many entries.
pub const MOST_DETAILS: usize = 200;

/// What the rules make of one project.
#[derive(Debug, Clone, PartialEq)]
pub struct Judgement {
    pub label: String,
    pub evidence: Evidence,
    /// One plain sentence of why.
    pub reason: String,
    /// The next thing to do.
    pub next: String,
    pub findings: Findings,
    pub notes: Vec<String>,
    /// For each upgraded package: `Verified`, `NotExercised`, or else `Unverified`.
    pub packages: BTreeMap<String, Evidence>,
    /// The files of the few tests that could be left out, if they have nothing to do with the packages.
    pub(super) files_to_ignore: BTreeSet<String>,
    /// Whether any call was compared.
    pub(super) has_calls: bool,
    /// False for an example that has no tests, or was broken already and is no worse.
    pub(super) counts: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Findings {
    pub tests: TestSummary,
    /// Each check's result on both sides.
    pub comparison: Vec<CheckSummary>,
    /// Tests and errors with their messages, worst first; at most 200.
    pub details: Vec<Detail>,
    /// For each cause, the first call that gives another result after the upgrade.
    #[serde(default)]
    pub changed_calls: Vec<ChangedCall>,
    /// The tests, test scripts and runner config that the change edits, and data without whose edits a check does worse.
    pub changed_test_files: Vec<String>,
    /// The committed files that the two sides' installs or checks leave different.
    #[serde(default)]
    pub rewritten_files: Vec<String>,
    /// The check that `reason` is about, if it is about one.
    #[serde(default)]
    pub deciding_check: Option<String>,
    /// Lines for `.github/twinrun.yml` that leave out the few tests failing on both sides.
    pub suggested_config: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TestSummary {
    pub before: Counts,
    pub after: Counts,
    /// Fail after the change, and did not before.
    pub broken: Vec<String>,
    /// Failed before, and pass after.
    pub fixed: Vec<String>,
    /// Passed before, and are skipped or gone after.
    pub vanished: Vec<String>,
    /// Varied between attempts on one side.
    pub flaky: Vec<String>,
    pub failing_on_both: Vec<String>,
    pub passing_on_both: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CheckSummary {
    pub name: String,
    pub before: SideSummary,
    pub after: SideSummary,
    pub after_with_base_tests: Option<SideSummary>,
    /// The runner named no tests, so totals were compared.
    pub compared_by_counts: bool,
    /// The result varied between attempts on one side.
    pub flaky: bool,
    /// How often the tests in doubt ran again by themselves, on each side.
    #[serde(default)]
    pub reruns: usize,
}

/// A side's best attempt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SideSummary {
    pub result: Ending,
    pub tests: Counts,
    pub attempts: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Detail {
    pub kind: DetailKind,
    pub check: String,
    /// A test's id, or the file that has new errors.
    pub id: String,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum DetailKind {
    Broken,
    NewErrors,
    Skipped,
    Gone,
    /// Fails after the change, but the rules cannot blame the change.
    Inconclusive,
    FailingOnBoth,
}

impl Findings {
    /// Those of several projects, as one.
    pub(super) fn joined(parts: impl Iterator<Item = (Evidence, Self)>) -> Self {
        let (mut all, mut weakest) = (Self::default(), Evidence::Verified);
        for (evidence, part) in parts {
            let Self {
                tests,
                comparison,
                details,
                changed_calls,
                changed_test_files,
                rewritten_files,
                deciding_check,
                suggested_config,
            } = part;
            if evidence.strength() < weakest.strength() {
                (weakest, all.deciding_check) = (evidence, deciding_check);
            }
            all.rewritten_files = distinct(all.rewritten_files.iter().chain(&rewritten_files));
            all.tests.before = [all.tests.before, tests.before].into_iter().sum();
            all.tests.after = [all.tests.after, tests.after].into_iter().sum();
            all.tests.broken.extend(tests.broken);
            all.tests.fixed.extend(tests.fixed);
            all.tests.vanished.extend(tests.vanished);
            all.tests.flaky.extend(tests.flaky);
            all.tests.failing_on_both.extend(tests.failing_on_both);
            all.tests.passing_on_both += tests.passing_on_both;
            all.comparison.extend(comparison);
            all.details.extend(details);
            all.changed_calls.extend(changed_calls);
            all.changed_test_files = distinct(all.changed_test_files.iter().chain(&changed_test_files));
            all.suggested_config = match (all.suggested_config, suggested_config) {
                (Some(earlier), Some(more)) => Some(earlier + more.trim_start_matches(IGNORE_KEY)),
                (earlier, more) => earlier.or(more),
            };
        }
        all.details.sort_by_key(|detail| detail.kind);
        all.details.truncate(MOST_DETAILS);
        all
    }
}

/// Leaves `reason` and `next` to the wording, which draws on the rest.
pub(super) fn summarise(row: &Row, seen: &Observations, comparisons: &Comparisons) -> Judgement {
    let (evidence, own) = (row.evidence(), || comparisons.own.iter());
    let mut entries: Vec<Entry> = comparisons.all().flat_map(entries_of).collect();
    entries.sort_by(|a, b| (a.kind, a.check, &a.id).cmp(&(b.kind, b.check, &b.id)));
    entries.dedup();
    // A file's errors are compared code by code, and shown together.
    entries.dedup_by(|next, kept| {
        let same_file = next.kind == DetailKind::NewErrors && (next.kind, &next.id) == (kept.kind, &kept.id);
        if same_file && !kept.message.contains(&*next.message) {
            kept.message = crate::text::clip(&[&*kept.message, &*next.message].join("\n"), 8000).into();
        }
        same_file
    });
    let details = entries.iter().take(MOST_DETAILS).map(Entry::detail).collect();
    let mut ids = |kinds: &[DetailKind]| {
        let taken = entries.iter_mut().filter(|entry| kinds.contains(&entry.kind));
        let mut ids: Vec<String> = taken.map(|entry| std::mem::take(&mut entry.id)).collect();
        ids.sort();
        ids.dedup();
        ids
    };
    let tests = TestSummary {
        before: own().map(|check| check.before.counts).sum(),
        after: own().map(|check| check.after.counts).sum(),
        broken: ids(&[DetailKind::Broken]),
        fixed: distinct(own().flat_map(|check| &check.fixed)),
        vanished: ids(&[DetailKind::Skipped, DetailKind::Gone]),
        flaky: distinct(comparisons.all().flat_map(|check| &check.flaky_tests)),
        failing_on_both: ids(&[DetailKind::FailingOnBoth]),
        passing_on_both: own().map(|check| check.passing_on_both).sum(),
    };
    let (to_ignore, edits) = (ignoring::candidates(evidence, comparisons), &seen.allowances);
    let data_matters = own().any(|own| gains_by_edits(own, comparisons));
    let findings = Findings {
        tests,
        comparison: own().map(|check| summarise_check(check, comparisons)).collect(),
        details,
        changed_calls: comparisons.calls.changed.clone(),
        changed_test_files: distinct(
            edits.edited_tests.iter().chain(edits.edited_data.iter().filter(|_| data_matters)),
        ),
        rewritten_files: distinct(
            comparisons
                .all()
                .flat_map(Comparison::rewritten)
                .chain(&seen.rewritten_by_installs().unwrap_or_default()),
        ),
        deciding_check: row.deciding_check(comparisons),
        suggested_config: ignoring::suggested_config(&to_ignore, seen),
    };
    let rated = |package: &Package| match (evidence, package.reach.and_then(Level::is_needed)) {
        (Evidence::Verified, Some(true)) => Evidence::Verified,
        (Evidence::Verified | Evidence::NotExercised, Some(false)) => Evidence::NotExercised,
        _ => Evidence::Unverified,
    };
    Judgement {
        counts: !(seen.is_example
            && matches!(row, Row::BeforeCannotInstall | Row::FailsOnBoth(_) | Row::OnlyBuilds)),
        has_calls: seen.calls.as_ref().is_some_and(|calls| calls.compared > 0),
        label: seen.label.clone(),
        evidence,
        reason: String::new(),
        next: String::new(),
        findings,
        notes: Vec::new(),
        packages: seen.upgraded().map(|package| (package.name.clone(), rated(package))).collect(),
        files_to_ignore: to_ignore.iter().map(|loss| loss.file.to_string()).collect(),
    }
}

fn distinct<'a>(ids: impl Iterator<Item = &'a String>) -> Vec<String> {
    ids.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// What may become a `Detail`. Its message is copied only then.
#[derive(PartialEq)]
struct Entry<'a> {
    kind: DetailKind,
    check: &'a str,
    id: String,
    message: Text,
}

impl Entry<'_> {
    fn detail(&self) -> Detail {
        let Self { kind, check, id, message } = self;
        Detail { kind: *kind, check: check.to_string(), id: id.clone(), message: message.to_string() }
    }
}

fn entries_of<'a>(comparison: &'a Comparison) -> Vec<Entry<'a>> {
    let kind = |loss: &Loss| match loss.change {
        Change::Skipped => DetailKind::Skipped,
        Change::Gone => DetailKind::Gone,
        Change::NewErrors => DetailKind::NewErrors,
        Change::Fails | Change::Flaky | Change::NewFailure | Change::Ended(_) => DetailKind::Broken,
    };
    let blamed = comparison.blamed.iter().filter(|(subject, _)| *subject != Subject::Check);
    let excused = comparison.excused.iter().map(|(excuse, loss)| match excuse {
        Excuse::Edited | Excuse::Swapped => (kind(loss), loss),
        _ => (DetailKind::Inconclusive, loss),
    });
    (blamed.map(|(_, loss)| (kind(loss), loss)).chain(excused))
        .chain(comparison.suspected.iter().map(|(_, loss)| (DetailKind::Inconclusive, loss)))
        .chain(comparison.unsteady.values().map(|one| (DetailKind::Inconclusive, &one.loss)))
        .chain(comparison.failing_on_both.iter().map(|loss| (DetailKind::FailingOnBoth, loss)))
        .map(|(kind, loss)| Entry {
            kind,
            check: &comparison.check.name,
            id: loss.id(),
            message: loss.message.clone(),
        })
        .filter(|entry| !entry.id.is_empty())
        .collect()
}

fn summarise_check(own: &Comparison, comparisons: &Comparisons) -> CheckSummary {
    let check = own.check;
    let side =
        |best: Best, attempts: usize| SideSummary { result: best.ending, tests: best.counts, attempts };
    let held = comparisons.with_base_tests_of(own);
    CheckSummary {
        name: check.name.clone(),
        before: side(own.before, check.before.len()),
        after: side(own.after, check.after.len()),
        after_with_base_tests: held.map(|held| side(held.after, check.after_with_base_tests.len())),
        compared_by_counts: own.by_counts,
        flaky: own.is_flaky,
        reruns: check.reruns.after.len(),
    }
}
