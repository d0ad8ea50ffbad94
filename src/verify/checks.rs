//! Runs the checks, chained image to image.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Plan;
use super::confirm::confirm;
use super::install::Installs;
use super::plan::After;
use super::side_runs::{CheckRuns, SideRuns};
use super::sides::{Runs, Sides};
use super::steps::{Mode, Ran, Selection, Steps, Unpack};
use crate::ecosystem::Check;
use crate::ecosystem::output::{Bundle, deprecations, diagnostics, other_printed_counts, printed_counts};
use crate::ecosystem::paths::inside;
use crate::engine::{Halt, Journal, Snapshot, StepName};
use crate::evidence::{Allowances, Attempt, Cause, CheckKind, Ending, Fact, Tests};
use crate::receipt::Side;
use crate::sandbox::Sandbox;
use crate::source::{Revision, Source};

const KEPT_LOG_BYTES: usize = 8000;
/// `harness/go/undo` says what it is for.
const UNDO_VARIABLE: &str = "TWINRUN_UNDO";

/// Runs the checks on both sides, and again until nothing is in doubt.
pub async fn check_both(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    installs: Installs,
) -> Result<Sides, Halt> {
    // A side that cannot install decides the evidence.
    let (Some(before), Some(after)) = (installs.before.snapshot(), installs.after.snapshot()) else {
        return Ok(Sides::unchecked(steps.plan, installs));
    };
    let before =
        first_checks(steps, SideRuns::new(Side::Before, &steps.plan.suffix), &installs.checks, before);
    let after = first_checks(steps, SideRuns::new(Side::After, &steps.plan.suffix), &installs.checks, after);
    let (before, after) = steps.runner.both(before, after).await?;
    let runs = with_base_tests(steps, &installs, before, after).await?;
    confirm(steps, Sides { installs, runs }).await
}

/// From installs whose checks have run once, under a plan with a suffix of its own.
pub async fn check_again(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    mut installs: Installs,
) -> Result<Sides, Halt> {
    for (side, setup) in [(Side::Before, &mut installs.before), (Side::After, &mut installs.after)] {
        if let Some(last) = &mut setup.last {
            *last =
                steps.runner.branch(last, side, &steps.plan.step_name(side, "the checks", "").name).await?;
        }
    }
    check_both(steps, installs).await
}

pub async fn first_checks(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    mut side_runs: SideRuns,
    checks: &[Check],
    installed: &Snapshot,
) -> Result<SideRuns, Halt> {
    let last = run_checks(steps, &mut side_runs, checks, installed.clone(), 0..=usize::MAX).await?;
    steps.runner.retire(&last).await?;
    Ok(side_runs)
}

/// Runs the after side again under base's tests, if the change edits any.
pub async fn with_base_tests(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    installs: &Installs,
    before: SideRuns,
    after: SideRuns,
) -> Result<Runs, Halt> {
    let plan = steps.plan;
    let allowances = plan.allowances.clone();
    let (Some(installed), After::Head { test_files, .. }) = (installs.after.snapshot(), &plan.after) else {
        return Ok(Runs { before, after, allowances, ..Runs::default() });
    };
    // Whatever its name, a file is a test file if a runner says so.
    let reported = before.test_files();
    let edited = allowances.edited_files.iter().filter(|file| reported.contains(file.as_str()));
    let edited_tests = edited.chain(&allowances.edited_tests).cloned().collect();
    let allowances = Allowances { edited_tests, ..allowances };
    let allowances =
        Allowances { edited_data: plan.edited_data(&allowances, [&before, &after]), ..allowances };
    if !allowances.needs_base_tests() {
        return Ok(Runs { before, after, allowances, ..Runs::default() });
    }
    let edited: BTreeSet<String> = &allowances.edited_tests | &allowances.edited_data;
    let (remove, restore) =
        (&(&test_files.in_head | &edited), &(&test_files.in_base | &(&edited & &test_files.base_files)));
    let branch = steps.runner.branch(installed, Side::After, &format!("base's tests{}", plan.suffix)).await?;
    let name = plan.step_name(
        Side::After,
        "restore base's tests",
        "put back base's tests, test scripts and runner config",
    );
    let restored = steps.unpack(&branch, name, Revision::Base, Unpack::Listed { remove, restore }).await?;
    let with_base_tests = first_checks(
        steps,
        SideRuns::new(Side::After, &format!("{}, base's tests", plan.suffix)),
        &installs.checks,
        &restored,
    )
    .await?;
    Ok(Runs { before, after, with_base_tests, allowances, reused_from_ms: None })
}

/// Gives what the last of them left.
pub async fn run_checks(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    side_runs: &mut SideRuns,
    checks: &[Check],
    mut from: Snapshot,
    span: RangeInclusive<usize>,
) -> Result<Snapshot, Halt> {
    let Some((side, suffix)) = side_runs.label.clone() else { return Ok(from) };
    for (index, check) in checks.iter().enumerate().filter(|(index, _)| span.contains(index)) {
        if index == side_runs.checks.len() {
            side_runs.checks.push(CheckRuns::new(&from, Vec::new()));
        }
        let earlier_tests = side_runs.tests_before(index);
        let Some(runs) = side_runs.checks.get_mut(index) else { break };
        let name = StepName::new(side, format!("{}{suffix}", check.name), &check.command);
        let name = StepName { attempt: runs.attempts.len() + 1, ..name };
        let selection = if side_runs.calls.is_some() { Selection::Following } else { Selection::Opening };
        // Later attempts are not, so that a fault of the recorder cannot be blamed on the upgrade.
        let is_first_test = check.kind == CheckKind::Test && runs.attempts.is_empty();
        let is_recorded = steps.plan.records_calls && is_first_test;
        let mode = if is_recorded { Mode::Recorded(index, selection) } else { Mode::Check };
        // Where an image cannot branch, going back to a check's end would mean running it again.
        if is_first_test && steps.runner.sandbox.can_branch() {
            from = from.telling(UNDO_VARIABLE, "save");
        }
        let ran = steps.step(&from, name, mode, &[]).await?;
        let Bundle { tests, installed, mut observed, .. } = steps.bundle(&ran).await?;
        let mut attempt = attempt_of(steps.plan, check, &ran, tests);
        // Manifests and lockfiles differ by the upgrade itself.
        observed
            .rewritten
            .iter_mut()
            .for_each(|files| files.retain(|path, _| !steps.plan.is_of_the_install(path)));
        attempt.rewritten = Fact::reported(observed.rewritten.take());
        attempt.tests =
            attempt.tests.kept_beside(runs.attempts.first().map(|first| &first.tests), earlier_tests);
        runs.attempts.push(attempt);
        side_runs.installed.extend((!ran.ending.is_cut_short()).then_some(installed));
        if runs.attempts.len() == 1 {
            runs.log = crate::text::abridge(&ran.finished.log, KEPT_LOG_BYTES);
            side_runs.step_ids.push(ran.snapshot.step_id.clone());
            side_runs.last = Some(ran.snapshot.image.clone());
            if observed.is_recorded {
                side_runs.calls = steps.calls(&ran.snapshot).await?;
            }
            if observed.is_undoable {
                runs.start = ran.snapshot.telling(UNDO_VARIABLE, "restore");
            }
            side_runs.observed.push(observed);
            side_runs.deprecations.extend(deprecations(&ran.finished.log));
        }
        from = ran.snapshot;
    }
    Ok(from)
}

pub fn attempt_of(plan: &Plan, check: &Check, ran: &Ran, tests: Tests) -> Attempt {
    let log = &ran.finished.log;
    let (mut tests, other_counts) = match tests {
        tests if !plan.base.ecosystem.trusts_printed_counts() => (tests, None),
        Tests::NotReported => (printed_counts(log).map_or(Tests::NotReported, Tests::Counted), None),
        tests => (tests, other_printed_counts(log)),
    };
    let cause = Cause::of(log);
    if let Tests::Listed { cases, .. } = &mut tests {
        cases.explain_failed_fetches(cause);
    }
    let folder = inside(&plan.base.folder, check.member.as_deref().unwrap_or_default());
    let attempt = Attempt {
        ending: ran.ending,
        seconds: ran.finished.outcome.seconds,
        tests,
        other_counts,
        diagnostics: if ran.ending == Ending::Passed { Vec::new() } else { diagnostics(log, &folder) },
        cause,
        refused: (ran.finished.outcome.refused.iter())
            .flat_map(|refused| {
                let unrecorded = Cause::is_unrecorded_refusal(log).then(|| "unrecorded".to_owned());
                refused.requests.iter().map(|request| request.url.clone()).chain(unrecorded)
            })
            .collect(),
        ..Attempt::default()
    };
    Attempt { why: attempt.telling_line(log, &plan.allowances.ignored_tests), ..attempt }
}
