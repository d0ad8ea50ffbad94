//! What the rules found, in the form that receipts carry.

use serde::{Deserialize, Serialize};

use super::comparison::{Best, Comparison};
use super::difference::{Change, Loss, Subject};
use super::excuses::Excuse;
use super::rules::Comparisons;
use super::{Counts, Ending, Evidence, Observations, Text};

/// The id lists are always whole; messages are kept for this many entries.
const MOST_DETAILS: usize = 200;
/// Leaving out more tests than this would hide a broken suite.
const MOST_TO_IGNORE: usize = 10;
const IGNORE_KEY: &str = "ignore_tests:\n";

#[derive(Debug, Clone, PartialEq)]
pub struct Judgement {
    pub evidence: Evidence,
    /// One plain sentence of why.
    pub reason: String,
    /// The next thing to do.
    pub next: String,
    pub findings: Findings,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Findings {
    pub tests: TestSummary,
    /// Each check's result on both sides.
    pub comparison: Vec<CheckSummary>,
    /// Tests and errors with their messages, worst first; at most 200.
    pub details: Vec<Detail>,
    /// The tests, test scripts and runner config that the change edits.
    pub changed_test_files: Vec<String>,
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
    pub fn joined(parts: impl Iterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for Self { tests, comparison, details, changed_test_files, suggested_config } in parts {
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
pub(super) fn summarise(evidence: Evidence, seen: &Observations, comparisons: &Comparisons) -> Judgement {
    let own = || comparisons.own.iter();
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
    let stuck = [Evidence::PreExistingFailure, Evidence::NeedsLiveAccess, Evidence::NeedsLocalService];
    let suggested_config = stuck.contains(&evidence).then(|| config_ignoring(&tests)).flatten();
    let findings = Findings {
        tests,
        comparison: own().map(|check| summarise_check(check, comparisons)).collect(),
        details,
        changed_test_files: seen.allowances.edited_judges.iter().cloned().collect(),
        suggested_config,
    };
    Judgement { evidence, reason: String::new(), next: String::new(), findings }
}

fn distinct<'a>(ids: impl Iterator<Item = &'a String>) -> Vec<String> {
    ids.collect::<std::collections::BTreeSet<_>>().into_iter().cloned().collect()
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
        Change::Fails | Change::NewFailure | Change::Ended(_) => DetailKind::Broken,
    };
    let blamed = comparison.blamed.iter().filter(|(subject, _)| *subject != Subject::Check);
    let excused = comparison.excused.iter().map(|(excuse, loss)| match excuse {
        Excuse::Edited => (kind(loss), loss),
        _ => (DetailKind::Inconclusive, loss),
    });
    (blamed.map(|(_, loss)| (kind(loss), loss)).chain(excused))
        .chain(comparison.suspected.iter().map(|(_, loss)| (DetailKind::Inconclusive, loss)))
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
    let held = comparisons.with_base_tests.iter().find(|held| std::ptr::eq(held.check, check));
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

fn config_ignoring(tests: &TestSummary) -> Option<String> {
    let few = (1..=MOST_TO_IGNORE).contains(&tests.failing_on_both.len()) && tests.passing_on_both > 0;
    // A JSON string is a YAML string too.
    let lines =
        tests.failing_on_both.iter().map(|id| format!("  - {}\n", serde_json::Value::from(id.as_str())));
    few.then(|| format!("{IGNORE_KEY}{}", lines.collect::<String>()))
}
