//! The next upgrade of the same code: takes over a kept before side's results and its package caches.
//!
//! ```text
//! kept image ─┬─ read versions
//!             └─ rewind → upgrade → install → check → check …
//! ```
//!
//! Kept results never take part in blame. If a result differs, or a call keeps differing, the before side runs
//! again from the rewound image.

use std::collections::BTreeSet;

use super::Plan;
use super::calls::{Compared, compare_with_kept};
use super::checks::{check_both, first_checks, with_base_tests};
use super::confirm::confirm;
use super::install::{
    Installs, Retry, Setup, install_after, install_before, require_comparable, require_dependencies,
};
use super::kept::{Kept, Reuse};
use super::side_runs::SideRuns;
use super::sides::{Runs, Sides};
use super::steps::{Mode, Pins, Steps};
use crate::clock;
use crate::ecosystem::Check;
use crate::engine::{Halt, Journal, Snapshot};
use crate::evidence::calls::Noise;
use crate::evidence::{Attempt, CheckResults, Ending, Tests, wants_another_attempt};
use crate::fault::Fault;
use crate::receipt::{Side, Step, Update};
use crate::sandbox::{ImageId, Sandbox};
use crate::source::Source;

pub fn is_clean(attempt: &Attempt) -> bool {
    attempt.ending == Ending::Passed
        && !matches!(attempt.tests, Tests::Listed { complete: false, .. } | Tests::OverLimit(_))
}

fn install_rewrote(plan: &Plan, sides: &Sides, side: Side) -> bool {
    sides.rewritten_by_install(plan, side).is_none_or(|files| !files.is_empty())
}

/// `None` when there is nothing to reuse. Where the kept before side stands, its calls have been compared too.
pub async fn run_on_kept(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    reuse: Reuse<'_>,
    toolchain: &ImageId,
) -> Result<Option<(Sides, Option<Compared>)>, Halt> {
    let Steps { runner, plan, .. } = *steps;
    // A later round may have been caused by the kept image itself.
    if reuse.is_fresh || !runner.is_first_round() {
        return Ok(None);
    }
    let key = reuse.key(plan, toolchain, steps.source.nearest_tag());
    let name = format!("kept/{}", plan.label);
    let found = runner.once(&name, async { Ok(find(steps, reuse, &key).await) });
    let Some(kept) = found.await? else { return Ok(None) };
    let last = Snapshot::of(kept.image.clone());
    let Some(start) = steps.rewind(&last, "rewind", Pins::Restored).await? else { return Ok(None) };

    let (mut read, after) =
        runner.both(read_versions(steps, &last), install_after(steps, &start, Retry::Always)).await?;
    (read.deprecations, read.hosts, read.toolchain_needed) =
        (kept.deprecations, kept.hosts, kept.toolchain_needed);
    let installs = Installs::new(plan, Some(&start), read, after);
    let sides = Box::pin(check_against_kept(steps, installs, &last, &kept.checks, kept.noise)).await?;
    if !sides.runs.after.is_empty()
        && nothing_differs(plan, &sides)
        && let compared @ Some(_) = Box::pin(compare_with_kept(steps, &sides)).await?
    {
        require_comparable(plan, &sides.installs.before, &sides.installs.after)?;
        for step in kept.steps {
            runner.journal.publish(&Update::Step(Step { reused: true, cost_usd: None, ..step }))?;
        }
        let runs = Runs { reused_from_ms: Some(kept.at_ms), ..sides.runs };
        return Ok(Some((Sides { runs, ..sides }, compared)));
    }
    let sides = Box::pin(replace_before(steps, sides, &start)).await?;
    let results = sides.results(steps.plan);
    let mut firsts = results.iter().filter_map(|check| check.before.first());
    if sides.installs.before.ending != Ending::Passed || !firsts.all(is_clean) {
        // The reuse itself may be the cause, and it must never change the evidence.
        return Err(
            Fault::loss("the before side passed in an earlier run, but not with that run's caches").into()
        );
    }
    Ok(Some((sides, None)))
}

/// Runs the after side alone. Under base's tests it runs only if it is as the kept one was.
async fn check_against_kept(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    installs: Installs,
    last: &Snapshot,
    kept: &[(Check, Attempt)],
    noise: Noise,
) -> Result<Sides, Halt> {
    let Some(installed) = installs.after.snapshot().filter(|_| installs.before.bundle.installed.is_some())
    else {
        return Ok(Sides::unchecked(steps.plan, installs));
    };
    let after = first_checks(steps, SideRuns::new(Side::After, ""), &installs.checks, installed).await?;
    // A check is stored without what only the plan knows of it.
    let attempt = |check: &Check| {
        let is_it = |kept: &Check| kept.name == check.name && kept.command == check.command;
        kept.iter().find(|(kept, _)| is_it(kept)).map(|(_, attempt)| attempt.clone())
    };
    let before =
        SideRuns::kept(last, installs.checks.iter().map(attempt).collect::<Option<_>>().unwrap_or_default());
    let calls = if after.calls.is_some() { steps.calls(last).await? } else { None };
    let before = SideRuns { calls, noise, ..before };
    let Sides { installs, runs } = Sides::unchecked(steps.plan, installs);
    let sides = Sides { installs, runs: Runs { before, after, ..runs } };
    if !nothing_differs(steps.plan, &sides) {
        return Ok(sides);
    }
    let runs = with_base_tests(steps, &sides.installs, sides.runs.before, sides.runs.after).await?;
    Ok(Sides { installs: sides.installs, runs })
}

async fn find(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    reuse: Reuse<'_>,
    key: &str,
) -> Option<Kept> {
    let kept: Kept = serde_json::from_str(&reuse.kept_sides.get(key).await.ok()??).ok()?;
    reuse.is_usable(steps.runner.sandbox, &kept.image, kept.at_ms).await.then_some(kept)
}

/// The kept run read the versions of its own upgrade's packages, not of these.
async fn read_versions(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    last: &Snapshot,
) -> Result<Setup, Halt> {
    let name = steps.plan.step_name(Side::Before, "read versions", "true");
    let ran = steps.step(last, name, Mode::Read, &[]).await?;
    let setup = Setup::read(steps.bundle(&ran).await?);
    require_dependencies(steps.plan, &setup).map(|()| setup)
}

fn nothing_differs(plan: &Plan, sides: &Sides) -> bool {
    let strict = sides.runs.allowances.without_edits();
    // Only the before side's own install can show that these are not new.
    let has_warnings = sides.toolchain_need(plan).is_some()
        || install_rewrote(plan, sides, Side::After)
        || sides.unapplied_patches(plan, Side::After).is_none_or(|patches| !patches.is_empty());
    let is_as_kept = |check: &CheckResults, attempt: &Attempt| {
        is_clean(attempt) && check.before.iter().all(|kept| kept.rewritten == attempt.rewritten)
    };
    !has_warnings
        && sides.results(plan).iter().all(|check| {
            check.before.len() == 1
                && check
                    .after
                    .iter()
                    .chain(&check.after_with_base_tests)
                    .all(|attempt| is_as_kept(check, attempt))
                && !wants_another_attempt(check, &check.after, &sides.runs.allowances)
                && !wants_another_attempt(check, &check.after_with_base_tests, &strict)
        })
}

async fn replace_before(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    Sides { installs, runs }: Sides,
    start: &Snapshot,
) -> Result<Sides, Halt> {
    let mut before = install_before(steps, start).await?;
    // With the caches, it may need fewer than it did at first.
    before.hosts.extend(installs.before.hosts.iter().cloned());
    require_comparable(steps.plan, &before, &installs.after)?;
    let Some(installed) = before.snapshot().filter(|_| !runs.after.is_empty()) else {
        return check_both(steps, Installs::new(steps.plan, Some(start), before, installs.after)).await;
    };
    let again = first_checks(steps, SideRuns::new(Side::Before, ""), &installs.checks, installed).await?;
    let installs = Installs { before, ..installs };
    let runs = match runs.with_base_tests.is_empty() {
        true => with_base_tests(steps, &installs, again, runs.after).await?,
        false => Runs { before: again, ..runs },
    };
    confirm(steps, Sides { installs, runs }).await
}

pub async fn keep(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    reuse: Reuse<'_>,
    sides: &Sides,
    toolchain: &ImageId,
) -> Result<(), Halt> {
    let Some(last) = &sides.runs.before.last else { return Ok(()) };
    let (results, key) =
        (sides.results(steps.plan), reuse.key(steps.plan, toolchain, steps.source.nearest_tag()));
    if !steps.runner.is_first_round()
        || install_rewrote(steps.plan, sides, Side::Before)
        || !results.iter().flat_map(|check| &check.before).all(is_clean)
    {
        return Ok(());
    }
    let keep = async {
        let ids: BTreeSet<&String> = sides
            .runs
            .before
            .step_ids
            .iter()
            .chain(sides.installs.before.snapshot().map(|last| &last.step_id))
            .collect();
        let first_steps = steps
            .runner
            .steps()?
            .into_iter()
            .filter(|step| step.attempt == 1 && ids.contains(&step.id))
            .collect();
        let attempts = results.into_iter().filter_map(|check| check.before.into_iter().next());
        let checks = sides.installs.checks.iter().cloned().zip(attempts).collect();
        let kept = Kept {
            at_ms: clock::now_ms(),
            image: last.clone(),
            checks,
            steps: first_steps,
            deprecations: sides.deprecations(Side::Before),
            hosts: sides.installs.before.hosts.clone(),
            noise: sides.runs.before.noise.clone(),
            toolchain_needed: sides.installs.before.toolchain_needed.clone(),
        };
        Ok(reuse.hold(steps.runner.sandbox, &key, last, serde_json::json!(kept)).await)
    };
    steps.runner.once(&format!("keeping/{}", steps.plan.label), Box::pin(keep)).await.map(drop)
}
