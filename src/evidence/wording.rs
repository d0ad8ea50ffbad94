//! The sentence of why, and the next thing to do, for each row of the rules.

use super::calls::wording::{self as of_calls, what_changed, what_stayed};
use super::comparison::Comparison;
use super::difference::{Change, Subject};
use super::excuses::Excuse;
use super::rules::{Comparisons, Row};
use super::{
    Cause, Ending, Evidence, Judgement, Level, MOST_REPORT_BYTES, MOST_TESTS, Observations, ReportLimit,
    ToolchainNeed, VersionChange, ignoring,
};
use crate::text::{counted, listed, named};

const CONFIG: &str = "`.github/twinrun.yml`";
const MERGE: &str = "Merge, if these tests cover how you use the package.";

/// Fills in the reason, the next step and the notes.
pub fn explain(row: &Row, seen: &Observations, comparisons: &Comparisons, judgement: &mut Judgement) {
    (judgement.reason, judgement.next) = sentences(row, seen, comparisons, judgement);
    if let Some((toolchain, mismatch)) = seen.toolchain.as_ref().and_then(|one| Some((one, one.mismatch()?)))
    {
        let passes = [Evidence::Verified, Evidence::NotExercised].contains(&judgement.evidence);
        if passes || toolchain.differs_only_by_patch() {
            judgement.notes.push(mismatch);
        } else {
            judgement.next = format!("{mismatch} Rule that out first. {}", judgement.next);
        }
    }
    if !matches!(row, Row::DropsToolchain(_) | Row::LacksToolchain(_)) {
        judgement.notes.extend(seen.toolchain_need.as_ref().map(|need| format!("{}.", needs(need))));
    }
    let by_counts = named(comparisons.own.iter().filter(|own| own.by_counts).map(|own| &own.check.name));
    if !by_counts.is_empty() {
        let note =
            format!("The runner of {by_counts} gave only totals, so counts were compared, not single tests.");
        judgement.notes.push(note);
    }
    let varying = comparisons.own.iter().flat_map(|own| &own.rewrites).flat_map(|rewrites| &rewrites.varying);
    judgement.notes.extend(Some(named(varying)).filter(|files| !files.is_empty()).map(|files| {
        format!("Each run of the checks writes {files} differently, so not all of that was compared.")
    }));
    for own in comparisons.own.iter().filter(|own| own.fails_beside_the_point()) {
        let (name, why) = (&own.check.name, crate::text::clip(&own.why, 200).replace('`', "'"));
        let says = if why.is_empty() { String::new() } else { format!(" It says `{why}`.") };
        let excuse = if own.check.is_apart { "uses no upgraded package" } else { "is no step of a workflow" };
        judgement.notes.push(format!("The `{name}` check fails alike on both sides, and {excuse}.{says}"));
    }
    judgement.notes.extend(seen.calls.iter().flat_map(|calls| of_calls::notes(calls, &comparisons.calls)));
    judgement.notes.extend(ignoring::excused_note(seen));
    judgement.notes.extend(ignoring::note(seen));
    if !judgement.counts {
        judgement.notes.push(
            "It is an example or a helper that the upgrade makes no worse, so its evidence does not count."
                .to_owned(),
        );
    }
}

fn sentences(
    row: &Row,
    seen: &Observations,
    comparisons: &Comparisons,
    judgement: &Judgement,
) -> (String, String) {
    let tests = &judgement.findings.tests;
    let say = |reason: &str, next: &str| (reason.to_owned(), next.to_owned());
    let more_time = format!("Raise `timeouts.check` in {CONFIG}, or find what is slow.");
    let install_says = match seen.install_says.as_str() {
        "" => String::new(),
        line => format!(" It says `{line}`."),
    };
    match row {
        Row::BeforeCannotInstall => say(
            &format!(
                "The project does not install before the upgrade, so there is nothing to compare with.{install_says}"
            ),
            &match listed(&seen.refused_before).as_str() {
                "" => "Read the log of the before side's install, and fix that first.".to_owned(),
                requests => format!(
                    "The install was refused {requests}. If it needs that, name the registry in your own config, such as `~/.npmrc`, or in `TWINRUN_REGISTRIES`. A Worker reads only the latter, and public code gets no logins."
                ),
            },
        ),
        Row::AfterCannotInstall => say(
            &format!("The project installs before the upgrade and not after it.{install_says}"),
            "Do not merge. The after side's log names the cause; if another package must move too, upgrade both together.",
        ),
        Row::OwnEditFails => say(
            "Twinrun's own edit of the manifests does not install with the old versions either, so it says nothing of the upgrade.",
            "Make the upgrade yourself on a branch, and verify that with `--base`.",
        ),
        Row::DropsToolchain(need) => {
            let (name, supported) = (&need.name, need.supported.as_deref().unwrap_or_default());
            let what = match what_broke(&comparisons.own).as_str() {
                "" => "the project no longer installs".to_owned(),
                what => what.to_owned(),
            };
            say(
                &format!("{}, but the project supports {name} {supported}: {what}.", needs(need)),
                &format!(
                    "Do not merge as it is. Hold the upgrade back, or have the project require {}.",
                    need.described()
                ),
            )
        }
        Row::LacksToolchain(need) => {
            let has = seen.toolchain.as_ref().map(|own| format!(", and the sandbox has {}", own.version));
            say(
                &format!("{}{}, so it could not be judged.", needs(need), has.unwrap_or_default()),
                &format!(
                    "Run again with {}: install it, and ask for it in the project's version file.",
                    need.described()
                ),
            )
        }
        Row::Broke => say(
            &format!("After the upgrade, {}.", what_broke(&comparisons.own)),
            &format!(
                "Do not merge as it is. Adapt the code to the new version, or hold the upgrade back.{}",
                comparisons
                    .over_limit()
                    .map(|(check, limit)| format!(" {}", unread(check, limit)))
                    .unwrap_or_default()
            ),
        ),
        Row::OverLimit(check, limit) => say(
            &unread(check, *limit),
            &match limit {
                ReportLimit::Bytes => {
                    format!("Split it into several `checks` in {CONFIG}, or have its tests print less.")
                }
                ReportLimit::Tests => format!("Name `checks` in {CONFIG} that run a part of the tests."),
            },
        ),
        Row::PassesOnlyWithEdits => {
            let files = match judgement.findings.changed_test_files.as_slice() {
                [] => "tests".to_owned(),
                files => named(files),
            };
            say(
                &format!("The change passes only with its own edits to {files}."),
                "Review those edits: they may hide what the upgrade breaks.",
            )
        }
        Row::CallsChanged => {
            let opening = match tests.after.passed {
                count if !tests.after.all_passed() || count == 0 => "No test does worse".to_owned(),
                1 => "The one test passes".to_owned(),
                count => format!("All {count} tests pass"),
            };
            say(
                &format!("{opening}, but {}.", what_changed(&comparisons.calls.changed)),
                "Read the two results. If the new one is right, merge; if not, adapt the code or hold the upgrade back.",
            )
        }
        Row::RecorderCrashed(message) => say(
            &format!(
                "The checks pass, but Twinrun's recorder of calls failed, which says nothing of the upgrade. It says `{}`.",
                message.replace('`', "'")
            ),
            &format!(
                "Report it as a fault of Twinrun. Meanwhile, `calls: false` in {CONFIG} judges by the tests alone."
            ),
        ),
        Row::CallUnsettled => say(
            &format!(
                "The checks pass, but the call at {} gave another result, and reruns could neither confirm nor clear that.",
                named(comparisons.calls.unsettled.iter().map(|call| call.place()))
            ),
            "Run again. If that stays so, read the logs of the steps named `calls in doubt`.",
        ),
        Row::Unbuilt => say(
            &format!(
                "The checks pass, but they load {}, which was built before the upgrade and not again.",
                named(&seen.unbuilt)
            ),
            &format!("Name the command that builds it under `checks` in {CONFIG}, before the tests."),
        ),
        Row::UnrunCommands => say(
            &format!(
                "The checks pass, but the workflows also test with {}, which did not run.",
                named(&seen.unrun_commands)
            ),
            &format!(
                "Name the commands that should run here under `checks` in {CONFIG}. `twinrun plan --yaml` prints the present ones."
            ),
        ),
        Row::MayBeNeededElsewhere => say(
            &format!(
                "The tests that ran do not need {}, but the workflows also test with {}, which did not run.",
                reached(seen, |_| true).unwrap_or_default(),
                named(&seen.further_tests)
            ),
            &format!(
                "See whether those tests pass in your CI, or name a command for them under `checks` in {CONFIG}."
            ),
        ),
        Row::InstallTimedOut => say(
            "The install ran out of time after the upgrade.",
            &format!("Run again, or raise `timeouts.install` in {CONFIG}."),
        ),
        Row::TimedOutBefore(check) => {
            let limit = check.check.timeout_seconds;
            (format!("{} ran out of its {limit} s before the upgrade.", check_named(check)), more_time)
        }
        Row::NearTimeout(check) => (
            format!("{} ran out of time, but was already close to its limit before.", check_named(check)),
            more_time,
        ),
        Row::NewlyNeedsNetwork(check) => say(
            &format!(
                "{} tries to reach the network after the upgrade, and checks have none.",
                check_named(check)
            ),
            "Find out why the new version makes that request, and run the check where it can.",
        ),
        Row::FailsOnBoth(check) => fails_on_both(check, judgement),
        Row::NoTestsFound(check) => say(
            &format!("{} found no tests to run, on either side.", check_named(check)),
            &format!("Add tests, or name the command that runs them under `checks` in {CONFIG}."),
        ),
        Row::Unsteady(check) => {
            let first = check.unsteady.values().next();
            let (id, failures, runs) =
                first.map(|one| (one.loss.id(), one.failures, one.runs)).unwrap_or_default();
            let what = if id.is_empty() { check_named(check) } else { format!("`{id}`") };
            say(
                &format!(
                    "{what} never failed before the upgrade and failed {failures} of {runs} runs after, so the upgrade may have made it flaky."
                ),
                "Read its failure, and run it many times with the new version.",
            )
        }
        Row::Swapped(check) => {
            let swapped = check.excused.iter().filter(|(excuse, _)| *excuse == Excuse::Swapped);
            say(
                &format!(
                    "Nothing fails, but other tests run in the place of {}, which passed before.",
                    named(swapped.map(|(_, loss)| loss.id()))
                ),
                "If the tests are meant to differ between the versions, see that the new ones cover the same, and merge.",
            )
        }
        Row::PartlyMoved => say(
            &format!(
                "The checks pass, but a part of the group did not move: both sides install {}.",
                unchanged(seen)
            ),
            "Look for a constraint, an override or a lockfile that holds it, or verify the others without it.",
        ),
        Row::DroppedPatches(packages) => say(
            &format!("The checks pass, but the project's patch of {} no longer applies.", named(*packages)),
            "Make the patch again for the new version, or delete it if that version has the fix.",
        ),
        Row::Rewritten => say(
            &format!(
                "The checks pass, but the two sides leave {} different.",
                named(&judgement.findings.rewritten_files)
            ),
            "Install the new version, run the checks, and read what `git diff` then shows.",
        ),
        Row::NotMeasured(what) => say(
            &format!("The checks pass, but nothing shows that {what}."),
            "Run again. If that stays so, read the end of the checks' logs.",
        ),
        Row::ReachNotMeasured => say(
            &format!(
                "The tests pass, but no check was seen to load {}, and they were not tried without it.",
                reached(seen, |level| level.and_then(Level::is_needed).is_none()).unwrap_or_default()
            ),
            "Add a test that uses the package. If one does, allow more time with `--extra-seconds` or `extras.seconds`.",
        ),
        Row::OutOfMemory => say(
            "A step was killed or ran out of memory, which proves nothing either way.",
            "Run again with more memory, or split the check.",
        ),
        Row::Suspect(check) => {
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
        Row::WrongVersion(name, instead) => say(
            &format!("The checks passed, but `{name}` {instead}."),
            "Look for a stale lockfile, an override or a second copy of the package.",
        ),
        Row::NothingMoved => match unchanged(seen).as_str() {
            "" => say(
                "The checks pass, but no package can be shown to have changed its version.",
                "Plugins, parents and git revisions cannot be read back from an install; review such a change yourself.",
            ),
            same => say(
                &format!("Nothing was upgraded: both sides install {same}."),
                "Pin or lock the old version first, or name a newer one.",
            ),
        },
        Row::IncompleteReport(check) => say(
            &format!("{} did not finish its test report, so some results are unknown.", check_named(check)),
            "Read the check's log: something ends the test runner early.",
        ),
        Row::UntestedMember { folder, .. } => say(
            &format!(
                "All that passed still passes, but `{folder}` uses an upgraded package and has no passing test."
            ),
            &format!("Add a test there, or name `checks` for the whole workspace in {CONFIG}."),
        ),
        Row::NotNeeded => say(
            &match reached(seen, |level| level == Some(Level::Idle)) {
                Some(names) => format!(
                    "The tests pass, but the checks only load or compile against {names}, and run none of its code."
                ),
                None => format!(
                    "The tests pass, but no check needs {}.",
                    reached(seen, |_| true).unwrap_or_default()
                ),
            },
            &match seen.upgraded().find_map(|package| package.importer.as_ref()) {
                Some(file) => {
                    format!("Add a test that runs the code which uses the package, such as `{file}`.")
                }
                None if seen.upgraded().all(|one| one.is_declared && one.reach == Some(Level::Unused)) => {
                    "Add a test that uses the package, or remove it if nothing does.".to_owned()
                }
                None => "Add a test that uses the package, or review its changelog by hand.".to_owned(),
            },
        ),
        Row::AllStillPass(_) if seen.is_dependant => say(
            &format!(
                "It depends on an upgraded project, and all that passed still passes: {} on both sides. {}",
                counted(tests.passing_on_both, "test"),
                what_stayed(seen.calls.as_ref()),
            ),
            MERGE,
        ),
        Row::AllStillPass(_) => {
            let remark = |opening: &str, is_wanted: fn(Option<Level>) -> bool| {
                reached(seen, is_wanted).map(|names| format!(" {opening} {names}.")).unwrap_or_default()
            };
            let reason = format!(
                "The new version is installed, and all that passed still passes: {} on both sides. {}{}{}{}",
                counted(tests.passing_on_both, "test"),
                what_stayed(seen.calls.as_ref()),
                remark("The checks only compile against", |level| level == Some(Level::Compiled)),
                remark("Nothing exercised", |level| level.and_then(Level::is_needed) == Some(false)),
                remark("No check is known to need", |level| level.and_then(Level::is_needed).is_none()),
            );
            let unproven = seen
                .upgraded()
                .filter(|one| one.is_declared && one.reach.and_then(Level::is_needed) != Some(true));
            match named(unproven.map(|one| &one.name)).as_str() {
                "" => say(&reason, MERGE),
                names => say(
                    &reason,
                    &format!(
                        "Review {names} yourself, as no check is known to run that code. Merge, if these tests cover how you use the rest."
                    ),
                ),
            }
        }
        Row::OnlyBuilds => say(
            "The new version is installed and the build or typecheck passes, but no test ran on both sides.",
            "Add a test that uses the package, or review its changelog by hand.",
        ),
        Row::NoTestPassed if !comparisons.own.is_empty() && tests.before.total() == 0 => say(
            "The checks pass on both sides, but reported no tests, so nothing shows that any ran.",
            "Run the tests with a runner that reports them; `node --test FILE` and pytest take plain assertions.",
        ),
        Row::NoTestPassed => say(
            "No test passed on both sides, so nothing shows how the code behaves.",
            &format!("Add tests, or name the command that runs them under `checks` in {CONFIG}."),
        ),
    }
}

fn fails_on_both(check: &Comparison, judgement: &Judgement) -> (String, String) {
    let (because, cure) = match check.cause {
        Cause::Network => (" because it needs the network", "Make the check pass offline"),
        Cause::LocalService => (" because it needs a local service", "Have the check start that service"),
        Cause::Code | Cause::Memory => ("", "Fix the check on the base branch"),
    };
    let failing = ignoring::counted_results(check.failing_on_both.iter().map(|loss| loss.name.as_str()));
    let others = match check.passing_on_both {
        passing @ 1.. if !failing.is_empty() => {
            format!(": {failing} failing, {} still passing", counted(passing, "other"))
        }
        _ => String::new(),
    };
    let quoted = if check.why.is_empty() { String::new() } else { format!(" It says `{}`.", check.why) };
    let next = match (&judgement.findings.suggested_config, judgement.files_to_ignore.is_empty()) {
        (Some(_), _) => format!("Fix those tests, or leave them out with the suggested lines in {CONFIG}."),
        (None, false) => {
            format!("{cure}. Its failing tests may use the package, so leaving them out could hide a break.")
        }
        (None, true) => format!("{cure}, or choose other `checks` in {CONFIG}."),
    };
    (
        format!("{} fails on both sides{because}, and no worse after{others}.{quoted}", check_named(check)),
        next,
    )
}

fn needs(need: &ToolchainNeed) -> String {
    format!("The upgrade needs {}", need.described())
}

fn unchanged(seen: &Observations) -> String {
    listed(seen.packages.iter().filter_map(|package| match &package.change {
        VersionChange::Unchanged(version) => Some(format!("`{}` {version}", package.name)),
        _ => None,
    }))
}

/// The upgraded packages with such a reach, if there are any. A long list shows only its start, so direct ones come first.
fn reached(seen: &Observations, is_wanted: fn(Option<Level>) -> bool) -> Option<String> {
    let mut wanted: Vec<_> = seen.upgraded().filter(|package| is_wanted(package.reach)).collect();
    wanted.sort_by_key(|package| !package.is_declared);
    Some(named(wanted.iter().map(|package| &package.name))).filter(|names| !names.is_empty())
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
    if let count @ 1.. = tests_that(&[Change::Flaky]) {
        let fail = verb(count, "fails", "fail");
        parts.push(format!("{} that always passed {fail} at times", counted(count, "test")));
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
