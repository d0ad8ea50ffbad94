//! The verify pipeline: does a dependency upgrade break the repository's own checks?
//!
//! ```text
//! image → checkout → resolve ─┬─ before: install ───────────┬─ check → check …
//!                             └─ after:  upgrade → install ─┴─ check → check …
//! ```
//!
//! What differs then runs again, tests first and calls next, and reach is measured. That is done for each project that the change touches,
//! several at once. The search for culprits comes last. Each stage is a function that takes values and returns one.

mod anew;
mod budget;
mod caches;
mod calls;
mod checks;
mod conclusion;
mod confirm;
mod culprits;
mod finished;
mod fix_trial;
mod follow_ups;
mod install;
mod kept;
mod look_up;
mod members;
mod observations;
mod plan;
mod provide;
mod reach;
mod recorder_faults;
mod reuse;
mod scope;
mod side_effects;
mod side_runs;
mod sides;
mod steps;
mod test_files;
mod workspace;

use std::cell::Cell;
use std::collections::BTreeSet;

use crate::engine::{Halt, Journal, PartEnd, Runner, Snapshot};
use crate::evidence::{Answer, Evidence, Gap, RECORD_FORMAT, RunFacts, judge};
use crate::fault::Fault;
use crate::receipt::{Conclusion, Confirmed, ProjectSummary, Record, Update};
use crate::request::{Change, Request};
use crate::sandbox::{Images, Sandbox};
use crate::source::Source;
use budget::Budget;
#[cfg(not(target_arch = "wasm32"))]
pub use caches::CACHE_KEYS;
use caches::{Caches, Checkout};
use conclusion::Part;
pub use culprits::{find_culprits, will_search};
pub use finished::FinishedRun;
pub use fix_trial::{FixTrial, prepare_for_fixes, run_check, try_fix};
pub use kept::{KeptSides, Reuse};
use plan::Plan;
pub use scope::{Scope, discover_some};
use sides::Sides;
use steps::Steps;
pub use workspace::{Place, Start, Workspace};

/// Ends the names of the steps that run again because recording disturbed a check.
const UNRECORDED: &str = ", not recorded";

/// What the host decides.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub images: Images,
    pub reuse: Option<Reuse<'a>>,
    pub most_extra_seconds: u32,
    pub projects_at_once: usize,
}

pub async fn verify<'a, S: Sandbox, J: Journal, R: Source>(
    runner: &'a Runner<'a, S, J>,
    request: &Request,
    source: &'a R,
    settings: Settings<'_>,
) -> Result<(Conclusion, FinishedRun<'a, S, J, R>), Halt> {
    let (asked, only_outdated) = (Scope::new(request, source).await?, request.change == Change::Outdated);
    let (scope, outdated) = Box::pin(look_up::settle(runner, source, settings, asked, only_outdated)).await?;
    let mut scope = scope.with_search(request.search, settings.most_extra_seconds);
    let budget = Budget::new(scope.extra_seconds);
    runner.journal.publish(&Update::Plan {
        projects: scope.plans.iter().map(|plan| ProjectSummary::of(&plan.base)).collect(),
        checks: scope.plans.iter().flat_map(|plan| plan.checks.clone()).collect(),
    })?;
    let mut run = RunFacts { gaps: [&scope.gaps, source.gaps()].concat(), safe_rest: None };
    let (count, finished) = (scope.plans.len(), Cell::new(0));
    let plans = scope.plans.iter_mut().collect();
    let ends = runner.parts("project", plans, settings.projects_at_once, async |runner, plan| {
        let (mut sides, mut part) = Box::pin(run_project(runner, plan, source, settings, &budget)).await?;
        finished.set(finished.get() + 1);
        if count > 1 {
            let so_far = judge([part.seen()], &run);
            if !so_far.evidence.has_culprits() && request.fix.is_none() {
                sides = Sides::default();
            }
            if so_far.findings.details.is_empty() {
                part.keep_only_the_record();
            }
            if so_far.evidence == Evidence::Regression && finished.get() < count {
                Box::pin(announce(runner, so_far)).await?;
            }
        }
        Ok((sides, part))
    });
    let ends = Box::pin(ends).await?;
    let (kept, parts) = those_that_finished(&mut scope, ends, &mut run)?;
    let mut conclusion = conclusion::conclude(&parts, &run, outdated);
    conclusion.verify.extra_time = Some(budget.time());
    conclusion.verify.record = record(request, &scope, &run, &parts);
    Ok((conclusion, FinishedRun { runner, source, scope, facts: run, parts, budget, sides: kept }))
}

/// Tells of the run's first regression, which no other project can outweigh.
async fn announce(runner: &Runner<'_, impl Sandbox, impl Journal>, answer: Answer) -> Result<(), Halt> {
    let confirmed = Confirmed::new(
        answer.evidence,
        answer.reason,
        &answer.findings,
        "The other projects are still running.",
    );
    runner
        .once("first regression", async { Ok(runner.journal.publish(&Update::Confirmed(confirmed))?) })
        .await
}

/// A project's fault is the run's, unless another regressed. The scope then has the finished projects first.
fn those_that_finished(
    scope: &mut Scope,
    ends: Vec<PartEnd<(Sides, Part)>>,
    run: &mut RunFacts,
) -> Result<(Vec<Sides>, Vec<Part>), Fault> {
    let (mut done, mut others, mut failure) = (Vec::new(), Vec::new(), None);
    for (plan, end) in std::mem::take(&mut scope.plans).into_iter().zip(ends) {
        match end {
            PartEnd::Done(ran) => {
                done.push(ran);
                scope.plans.push(plan);
                continue;
            }
            PartEnd::Failed(fault) => _ = failure.get_or_insert((plan.label.clone(), fault)),
            PartEnd::NotBegun => {}
        }
        others.push(plan);
    }
    scope.plans.extend(others);
    if let Some((label, fault)) = failure {
        if done.iter().all(|(_, part)| judge([part.seen()], run).evidence != Evidence::Regression) {
            return Err(fault);
        }
        run.gaps.push(Gap::doubted(format!("The run stopped at `{label}`: {fault}"), "Run again."));
    }
    Ok(done.into_iter().unzip())
}

/// The plan gains the tests that were excused, so that trials and repairs leave them out too.
async fn run_project(
    runner: &Runner<'_, impl Sandbox, impl Journal>,
    plan: &mut Plan,
    source: &impl Source,
    settings: Settings<'_>,
    budget: &Budget,
) -> Result<(Sides, Part), Halt> {
    let steps = Steps { runner, plan, source };
    let start = Box::pin(provide::starting_image(&steps, settings.images)).await?;
    let on_kept = match settings.reuse {
        Some(reuse) => Box::pin(reuse::run_on_kept(&steps, reuse, &start.image)).await?,
        None => None,
    };
    let to_keep = settings.reuse.filter(|_| on_kept.is_none());
    let (mut sides, compared) = match on_kept {
        Some(found) => found,
        None => (Box::pin(run_both(&steps, settings.reuse, &start)).await?, None),
    };
    let is_disturbed = Box::pin(recorder_faults::recording_disturbs(&steps, &sides)).await?;
    let (calls, noise) = match compared {
        Some(compared) => (compared.calls, sides.runs.before.noise.clone()),
        None => Box::pin(calls::compare_calls(&steps, &sides, &BTreeSet::new())).await?,
    };
    // Trials and later runs compare with the same calls.
    sides.runs.before.noise = noise;
    if let Some(reuse) = to_keep {
        reuse::keep(&steps, reuse, &sides, &start.image).await?;
    }
    if is_disturbed {
        *plan = plan.unrecorded(UNRECORDED);
        sides = Box::pin(checks::check_again(&Steps { runner, plan, source }, sides.installs)).await?;
    }
    let steps = Steps { runner, plan, source };
    let mut asked = Box::pin(follow_ups::follow_up(&steps, &sides, budget, calls)).await?;
    let excused = asked.tests_to_excuse(plan, &sides);
    if !excused.is_empty() {
        *plan = plan.excusing(excused);
        let steps = Steps { runner, plan, source };
        sides = Box::pin(checks::check_again(&steps, sides.installs)).await?;
        asked = Box::pin(follow_ups::follow_up(&steps, &sides, budget, asked.calls)).await?;
    }
    let part = Part::of(plan, &sides, &asked);
    Ok((sides, part))
}

async fn run_both(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    reuse: Option<Reuse<'_>>,
    start: &Snapshot,
) -> Result<Sides, Halt> {
    let caches = Caches::of(steps, reuse, &start.image).await?;
    let Checkout { setup, has_caches } =
        Box::pin(caches::check_out_with(steps, caches.as_ref(), start)).await?;
    let installs = Box::pin(install::install_both(steps, setup)).await?;
    let sides = Box::pin(checks::check_both(steps, installs)).await?;
    match caches {
        Some(caches) if !has_caches => caches.keep(steps, &sides).await?,
        Some(caches) if !caches::before_passed(steps, &sides) => return Err(caches.give_up().await),
        _ => {}
    }
    Ok(sides)
}

fn record(request: &Request, scope: &Scope, run: &RunFacts, parts: &[Part]) -> Option<Record> {
    let (upgrades, revisions) = match &request.change {
        Change::Upgrades(upgrades) => (upgrades.iter().map(ToString::to_string).collect(), None),
        Change::Outdated => {
            let all: BTreeSet<_> =
                scope.plans.iter().flat_map(Plan::upgrades).map(ToString::to_string).collect();
            (all.into_iter().collect(), None)
        }
        Change::Revisions { base, head } => (Vec::new(), Some((base.clone(), head.clone()))),
    };
    Some(Record {
        format: RECORD_FORMAT,
        upgrades,
        revisions,
        github: request.github.as_ref().map(ToString::to_string),
        base_digest: scope.plans.first().map(|plan| plan.base_digest.clone()).unwrap_or_default(),
        is_partial: run.gaps.iter().any(|gap| gap.doubt.is_some()),
        run: run.clone(),
        projects: parts.iter().map(|part| part.record.clone()).collect::<Option<_>>()?,
    })
}
