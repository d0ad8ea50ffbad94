//! The sentence of why, and the next thing to do, for each row of the rules.

use super::comparison::Comparison;
use super::difference::{Change, Subject};
use super::rules::{Comparisons, Ground};
use super::{
    Arrival, Cause, Ending, Judgement, Level, MOST_REPORT_BYTES, MOST_TESTS, Observations, ReportLimit,
};
use crate::text::{counted, listed, named};

const CONFIG: &str = "`.github/twinrun.yml`";

pub fn explain(
    ground: &Ground,
    seen: &Observations,
    comparisons: &Comparisons,
    judgement: &Judgement,
) -> (String, String) {
    let tests = &judgement.findings.tests;
    let say = |reason: &str, next: &str| (reason.to_owned(), next.to_owned());
    let more_time = format!("Raise `timeouts.check` in {CONFIG}, or find what is slow.");
    match ground {
        Ground::BeforeCannotInstall => say(
            "The project does not install before the upgrade, so there is nothing to compare with.",
            "Read the log of the before side's install, and fix that first.",
        ),
        Ground::AfterCannotInstall => say(
            "The project installs before the upgrade and not after it.",
            "Do not merge. The after side's log names the cause; if another package must move too, upgrade both together.",
        ),
        Ground::Broke => say(
            &format!("After the upgrade, {}.", what_broke(&comparisons.own)),
            &format!(
                "Do not merge as it is. Adapt the code to the new version, or hold the upgrade back.{}",
                comparisons
                    .over_limit()
                    .map(|(check, limit)| format!(" {}", unread(check, limit)))
                    .unwrap_or_default()
            ),
        ),
        Ground::OverLimit(check, limit) => say(
            &unread(check, *limit),
            &match limit {
                ReportLimit::Bytes => {
                    format!("Split it into several `checks` in {CONFIG}, or have its tests print less.")
                }
                ReportLimit::Tests => format!("Name `checks` in {CONFIG} that run a part of the tests."),
            },
        ),
        Ground::PassesOnlyWithEdits => {
            let edits = &seen.allowances;
            let files = match edits.edited_judges.is_empty() {
                true => "tests".to_owned(),
                false => named(edits.edited_judges.iter()),
            };
            say(
                &format!("The change passes only with its own edits to {files}."),
                "Review those edits: they may hide what the upgrade breaks.",
            )
        }
        Ground::InstallTimedOut => say(
            "The install ran out of time after the upgrade.",
            &format!("Run again, or raise `timeouts.install` in {CONFIG}."),
        ),
        Ground::TimedOutBefore(check) => {
            let limit = check.check.timeout_seconds;
            (format!("{} ran out of its {limit} s before the upgrade.", check_named(check)), more_time)
        }
        Ground::NearTimeout(check) => (
            format!("{} ran out of time, but was already close to its limit before.", check_named(check)),
            more_time,
        ),
        Ground::NewlyNeedsNetwork(check) => say(
            &format!(
                "{} tries to reach the network after the upgrade, and checks have none.",
                check_named(check)
            ),
            "Find out why the new version makes that request, and run the check where it can.",
        ),
        Ground::FailsOnBoth(check) => {
            let why = match check.cause {
                Cause::Network => " because it needs the network",
                Cause::LocalService => " because it needs a local service",
                Cause::Code | Cause::Memory => "",
            };
            let others = match (tests.failing_on_both.len(), tests.passing_on_both) {
                (0, _) | (_, 0) => String::new(),
                (failing, passing) => {
                    format!(
                        ": {} failing, {} still passing",
                        counted(failing, "test"),
                        counted(passing, "other")
                    )
                }
            };
            let next = match judgement.findings.suggested_config {
                Some(_) => {
                    format!("Fix those tests, or leave them out with the suggested lines in {CONFIG}.")
                }
                None => format!("Make the check pass offline, or choose other `checks` in {CONFIG}."),
            };
            (format!("{} fails on both sides{why}, and no worse after{others}.", check_named(check)), next)
        }
        Ground::OutOfMemory => say(
            "A step was killed or ran out of memory, which proves nothing either way.",
            "Run again with more memory, or split the check.",
        ),
        Ground::Suspect(check) => {
            let what = match check.suspected.iter().map(|(_, loss)| loss.id()).find(|id| !id.is_empty()) {
                Some(id) => format!("`{id}`"),
                None => check_named(check),
            };
            say(
                &format!(
                    "{what} never passed after the upgrade, but its results vary too much to blame that."
                ),
                "Make it reliable, then run again.",
            )
        }
        Ground::WrongVersion(name, instead) => say(
            &format!("The checks passed, but `{name}` {instead}."),
            "Look for a stale lockfile, an override or a second copy of the package.",
        ),
        Ground::NothingMoved => {
            let same = seen.packages.iter().filter_map(|package| match &package.arrival {
                Arrival::Unchanged(version) => Some(format!("`{}` {version}", package.name)),
                _ => None,
            });
            match listed(same).as_str() {
                "" => say(
                    "The checks pass, but no package can be shown to have changed its version.",
                    "Plugins, parents and git revisions cannot be read back from an install; review such a change yourself.",
                ),
                same => say(
                    &format!("Nothing was upgraded: both sides install {same}."),
                    "Pin or lock the old version first, or name a newer one.",
                ),
            }
        }
        Ground::IncompleteReport(check) => say(
            &format!("{} did not finish its test report, so some results are unknown.", check_named(check)),
            "Read the check's log: something ends the test runner early.",
        ),
        Ground::UntestedMember { folder, .. } => say(
            &format!(
                "All that passed still passes, but `{folder}` uses an upgraded package and has no passing test."
            ),
            &format!("Add a test there, or name `checks` for the whole workspace in {CONFIG}."),
        ),
        Ground::NotNeeded => say(
            &format!("The tests pass, but no check needs {}.", reached(seen, |_| true).unwrap_or_default()),
            "Add a test that uses the package, or remove it if nothing does.",
        ),
        Ground::AllStillPass => say(
            &format!(
                "The new version is installed, and all that passed still passes: {} on both sides.{}{}",
                counted(tests.passing_on_both, "test"),
                reached(seen, |level| level == Level::Compiled)
                    .map(|names| format!(" The checks only compile against {names}."))
                    .unwrap_or_default(),
                reached(seen, |level| !level.is_needed())
                    .map(|names| format!(" Nothing exercised {names}."))
                    .unwrap_or_default(),
            ),
            "Merge, if these tests cover how you use the package.",
        ),
        Ground::OnlyBuilds => say(
            "The new version is installed and the build or typecheck passes, but no test ran on both sides.",
            "Add a test that uses the package, or review its changelog by hand.",
        ),
        Ground::NoTestPassed if !comparisons.own.is_empty() && tests.before.total() == 0 => say(
            "The checks pass on both sides, but reported no tests, so nothing shows that any ran.",
            "Run the tests with a runner that reports them; `node --test FILE` and pytest take plain assertions.",
        ),
        Ground::NoTestPassed => say(
            "No test passed on both sides, so nothing shows how the code behaves.",
            &format!("Add tests, or name the command that runs them under `checks` in {CONFIG}."),
        ),
    }
}

/// The upgraded packages with such a reach, if there are any.
fn reached(seen: &Observations, is_wanted: fn(Level) -> bool) -> Option<String> {
    let upgraded = seen.packages.iter().filter(|package| package.arrival == Arrival::Upgraded);
    let wanted = upgraded.filter(|package| package.reach.is_some_and(is_wanted));
    Some(named(wanted.map(|package| &package.name))).filter(|names| !names.is_empty())
}

fn check_named(comparison: &Comparison) -> String {
    format!("The `{}` check", comparison.check.name)
}

fn unread(comparison: &Comparison, limit: ReportLimit) -> String {
    let excess = match limit {
        ReportLimit::Bytes => format!("wrote test reports larger than {} MB", MOST_REPORT_BYTES >> 20),
        ReportLimit::Tests => format!("brings the project to more than {MOST_TESTS} tests"),
    };
    format!("{} {excess}, so its tests were not compared.", check_named(comparison))
}

fn what_broke(comparisons: &[Comparison]) -> String {
    let tests_that = |changes: &[Change]| {
        let blamed = comparisons.iter().flat_map(|check| &check.blamed);
        blamed
            .filter(|(about, loss)| matches!(about, Subject::Test { .. }) && changes.contains(&loss.change))
            .count()
    };
    let verb = |count, one, many| if count == 1 { one } else { many };
    let mut parts = Vec::new();
    if let count @ 1.. = tests_that(&[Change::Fails]) {
        parts.push(format!("{} that passed {}", counted(count, "test"), verb(count, "fails", "fail")));
    }
    if let count @ 1.. = tests_that(&[Change::NewFailure]) {
        parts.push(format!(
            "{} that did not run before {}",
            counted(count, "test"),
            verb(count, "fails", "fail")
        ));
    }
    if let count @ 1.. = tests_that(&[Change::Skipped, Change::Gone]) {
        parts.push(format!(
            "{} that passed {} skipped or gone",
            counted(count, "test"),
            verb(count, "is", "are")
        ));
    }
    for check in comparisons {
        let has = |wanted: &dyn Fn(&Subject) -> bool| check.blamed.iter().any(|(about, _)| wanted(about));
        let name = &check.check.name;
        if has(&|about| *about == Subject::Check) && check.after.ending == Ending::TimedOut {
            parts.push(format!("the `{name}` check hangs"));
        } else if has(&|about| matches!(about, Subject::Errors { .. })) {
            parts.push(format!("the `{name}` check has new errors"));
        } else if has(&|about| *about == Subject::Count) {
            parts.push(format!("the `{name}` check has fewer passing or more failing tests"));
        } else if has(&|about| *about == Subject::Check)
            && !has(&|about| matches!(about, Subject::Test { .. }))
        {
            parts.push(format!("the `{name}` check fails"));
        }
    }
    listed(parts)
}
