//! The tests that the config leaves out, and the offer to leave out more.

use std::collections::{BTreeMap, BTreeSet};

use super::difference::Loss;
use super::rules::{Comparisons, judge_project};
use super::telling_line::is_same_failure;
use super::{Attempt, Evidence, Observations, TestStatus, test_id};
use crate::text::{counted, listed, named};

/// Leaving out more tests than this would hide a broken suite.
const MOST_TO_IGNORE: usize = 10;
pub const IGNORE_KEY: &str = "ignore_tests:\n";

/// The few tests that fail on both sides, if nothing else keeps the checks from passing.
pub fn candidates<'c>(evidence: Evidence, comparisons: &'c Comparisons) -> Vec<&'c Loss> {
    let stuck = [Evidence::PreExistingFailure, Evidence::NeedsLiveAccess, Evidence::NeedsLocalService];
    let own = || comparisons.own.iter();
    let failing: Vec<&Loss> = own().flat_map(|check| &check.failing_on_both).collect();
    let would_help = stuck.contains(&evidence)
        && failing.iter().map(|loss| loss.id()).collect::<BTreeSet<_>>().len() <= MOST_TO_IGNORE
        && own().any(|check| check.passing_on_both > 0)
        && own().all(|check| {
            !check.fails_on_both() || check.fails_beside_the_point() || !check.failing_on_both.is_empty()
        });
    if would_help { failing } else { Vec::new() }
}

/// A test that may use the package is the very one that could show a break, so it is never offered.
pub fn suggested_config(candidates: &[&Loss], seen: &Observations) -> Option<String> {
    let are_apart = candidates.iter().all(|loss| seen.files_apart.contains(loss.file.as_str()));
    let line = |loss: &&Loss| {
        let remark = if loss.name.is_empty() { " # a whole file, with all its tests" } else { "" };
        // A JSON string is a YAML string too.
        format!("  - {}{remark}\n", serde_json::Value::from(loss.id()))
    };
    let lines: BTreeSet<String> = candidates.iter().map(line).collect();
    (are_apart && !lines.is_empty()).then(|| IGNORE_KEY.to_owned() + &String::from_iter(lines))
}

/// A result with no name stands for a file whose tests never ran, however many it has.
pub fn counted_results<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let (files, tests): (Vec<_>, Vec<_>) = names.partition(|name| name.is_empty());
    let parts = [(tests.len(), "test"), (files.len(), "whole test file")];
    listed(parts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)))
}

pub fn excused_note(seen: &Observations) -> Option<String> {
    let excused = Some(&seen.allowances.excused_tests).filter(|excused| !excused.is_empty())?;
    Some(format!(
        "The checks ran again without {}. On both sides that fails at the same place, and imports nothing which leads \
         to an upgraded package.",
        named(excused)
    ))
}

/// The tests that could be offered, if every one fails at the same place on both sides. The checks may then run again
/// without them: a failure often stops the rest of a command, so these runs prove nothing yet.
pub fn tests_to_excuse(seen: &Observations) -> BTreeSet<String> {
    if seen.files_apart.is_empty() || judge_project(seen).findings.suggested_config.is_none() {
        return BTreeSet::new();
    }
    let failures = |attempts: &[Attempt]| -> BTreeMap<String, (bool, String)> {
        let cases = attempts.first().into_iter().flat_map(|first| first.tests.cases());
        let failed = cases.filter(|case| case.status == TestStatus::Failed);
        failed
            .map(|case| {
                (test_id::display(&case.file, &case.name), (case.name.is_empty(), case.message.to_string()))
            })
            .collect()
    };
    let mut ids = BTreeSet::new();
    for check in &seen.checks {
        let before = failures(&check.before);
        for (id, (is_whole_file, message)) in failures(&check.after) {
            let is_alike = before.get(&id).is_some_and(|(_, earlier)| is_same_failure(earlier, &message));
            if !seen.allowances.ignored_tests.contains(&id) {
                if is_whole_file || message.is_empty() || !is_alike {
                    return BTreeSet::new();
                }
                ids.insert(id);
            }
        }
    }
    ids
}

pub fn note(seen: &Observations) -> Option<String> {
    let ignored = Some(&seen.allowances.ignored_tests - &seen.allowances.excused_tests)
        .filter(|ignored| !ignored.is_empty())?;
    let cases =
        seen.checks.iter().filter_map(|check| check.before.first()).flat_map(|first| first.tests.cases());
    let left_out = cases.filter(|case| ignored.contains(&test_id::display(&case.file, &case.name)));
    let count = counted_results(left_out.map(|case| case.name.as_str()));
    (!count.is_empty()).then(|| format!("The config leaves out {count}."))
}

/// The files of the tests that could be offered, if they prove to be apart from the upgraded packages.
pub fn files_to_ignore(seen: &Observations) -> BTreeSet<String> {
    let mut attempts = seen.checks.iter().flat_map(|check| &check.before);
    let has_failures =
        attempts.any(|attempt| attempt.tests.cases().iter().any(|case| case.status == TestStatus::Failed));
    if has_failures { judge_project(seen).files_to_ignore } else { BTreeSet::new() }
}
