//! Runs the checks on a repair's edits, and has the same rules judge them against the run's before side.

use std::collections::BTreeSet;

use super::Plan;
use super::calls::compare_calls;
use super::checks::{first_checks, run_checks};
use super::conclusion::answer;
use super::finished::FinishedRun;
use super::follow_ups::FollowUps;
use super::install::Installs;
use super::observations::observe;
use super::reach::KnockOuts;
use super::side_runs::{SideRuns, first_failure};
use super::sides::{Runs, Sides};
use super::steps::Steps;
use super::workspace::{Files, Place, Start, Workspace};
use crate::engine::{Halt, Journal};
use crate::evidence::calls::Calls;
use crate::evidence::{Answer, Ending, Evidence, judge, lost_ids};
use crate::receipt::Side;
use crate::sandbox::Sandbox;
use crate::source::Source;

pub struct FixTrial {
    pub answer: Answer,
    /// The tests that passed before, and do not pass under the same id now.
    pub lost_ids: BTreeSet<String>,
    /// The end of the log of the first step that failed.
    pub log: Option<String>,
}

/// The inner error says why no edit could be proved.
pub async fn prepare_for_fixes<S: Sandbox, J: Journal, R: Source>(
    run: FinishedRun<'_, S, J, R>,
) -> Result<Result<Workspace<'_, S, J, R>, String>, Halt> {
    let refuse = |why: &str| Ok(Err(why.to_owned()));
    if run.sides.len() < run.scope.plans.len() {
        return refuse("Not every project was run.");
    }
    if run.sides.iter().any(|sides| sides.installs.after.snapshot().is_none()) {
        return refuse("A side does not install, and a fix may not edit manifests or lockfiles.");
    }
    if !answer(&run.parts, &run.facts).findings.changed_test_files.is_empty() {
        return refuse("The change edits tests or their config itself, so they cannot judge a fix.");
    }
    let mut sides = Vec::new();
    for (plan, own) in run.scope.plans.iter().zip(run.sides) {
        sides.push(
            Box::pin(with_every_member(&Steps { runner: run.runner, plan, source: run.source }, own)).await?,
        );
    }
    let workspace = Workspace { run: FinishedRun { sides, ..run }, open: Default::default() };
    let run = &workspace.run;
    let as_before = run.sides.iter().map(|sides| sides.runs.before.with_versions_of(&sides.runs.after));
    let Answer { evidence, reason, next, .. } =
        answer_with(run, as_before.map(|runs| (runs, None)).collect());
    if evidence != Evidence::Verified {
        let evidence = evidence.name();
        return refuse(&format!(
            "Even if all were as before, the evidence would be `{evidence}`. {reason} {next}"
        ));
    }
    for (project, plan) in run.scope.plans.iter().enumerate() {
        if plan.on(Side::After).project.rebuild().is_some()
            && Box::pin(workspace.placed(project, "no edits", &[], Start::Open)).await?.is_err()
        {
            return refuse(
                "The project's install scripts fail with no network, which edited code never gets.",
            );
        }
    }
    Ok(Ok(workspace))
}

/// Edited code can reach the members of a workspace that the upgrade alone could not.
async fn with_every_member(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: Sides,
) -> Result<Sides, Halt> {
    let checks = &steps.plan.checks;
    let Some(installed) = sides.installs.before.snapshot().filter(|_| sides.installs.checks != *checks)
    else {
        return Ok(sides);
    };
    let start = steps.runner.branch(installed, Side::Before, "every member").await?;
    let before = first_checks(steps, SideRuns::new(Side::Before, ", every member"), checks, &start).await?;
    let installs = Installs { checks: checks.clone(), untouched: BTreeSet::new(), ..sides.installs };
    Ok(Sides { installs, runs: Runs { before, ..sides.runs } })
}

/// The run's sides with other runs after, for which nothing counts as edited.
fn with_after(sides: &Sides, after: &SideRuns) -> Sides {
    let runs = Runs {
        before: sides.runs.before.without_reruns(),
        after: after.without_reruns(),
        allowances: sides.runs.allowances.without_edits(),
        ..Runs::default()
    };
    Sides { installs: sides.installs.clone(), runs }
}

fn answer_with<S, J, R>(run: &FinishedRun<'_, S, J, R>, after: Vec<(SideRuns, Option<Calls>)>) -> Answer {
    let seen = |((plan, sides), (after, calls)): ((&Plan, &Sides), (SideRuns, _))| {
        let asked = FollowUps { knock_outs: KnockOuts::of_a_regression(), calls, ..FollowUps::default() };
        observe(plan, &with_after(sides, &after), &asked)
    };
    judge(run.scope.plans.iter().zip(&run.sides).zip(after).map(seen), &run.facts)
}

/// Runs the first `count` of a project's checks. The error is the log of a step before them.
async fn check(
    workspace: &Workspace<'_, impl Sandbox, impl Journal, impl Source>,
    project: usize,
    count: usize,
    label: &str,
    files: &Files,
    start: Start,
) -> Result<Result<SideRuns, String>, Halt> {
    let (opened, placed) = match workspace.placed(project, label, files, start).await? {
        Ok(snapshots) => snapshots,
        Err(log) => return Ok(Err(log)),
    };
    let (steps, sides) = workspace.run.project(project)?;
    let mut runs = SideRuns::new(Side::After, &format!(", {label}"));
    let last =
        run_checks(&steps, &mut runs, &sides.installs.checks, placed, 0..=count.saturating_sub(1)).await?;
    workspace.leave(Place { project, side: Side::After }, opened, last);
    Ok(Ok(runs))
}

/// How the check of this name ends, and its log. Those before it run too, as they may build what it needs.
pub async fn run_check(
    workspace: &Workspace<'_, impl Sandbox, impl Journal, impl Source>,
    name: &str,
    label: &str,
    files: &Files,
) -> Result<Option<(Ending, String)>, Halt> {
    let position = |(project, sides): (usize, &Sides)| {
        Some((project, sides.installs.checks.iter().position(|check| check.name == name)?))
    };
    let Some((project, index)) = workspace.run.sides.iter().enumerate().find_map(position) else {
        return Ok(None);
    };
    Ok(match Box::pin(check(workspace, project, index + 1, label, files, Start::Open)).await? {
        Ok(runs) => runs.endings().last().map(|(ending, log)| (ending, log.to_owned())),
        Err(log) => Some((Ending::Failed, log)),
    })
}

/// Every check of every project, once, against the before side. The error is the log of a step before them.
/// A fix that edits tests accepts other results, and goes to a person, so its calls are not compared.
pub async fn try_fix(
    workspace: &Workspace<'_, impl Sandbox, impl Journal, impl Source>,
    label: &str,
    files: &Files,
    edits_tests: bool,
    start: Start,
) -> Result<Result<FixTrial, String>, Halt> {
    let (run, mut all, mut lost) = (&workspace.run, Vec::new(), BTreeSet::new());
    for (project, (plan, sides)) in run.scope.plans.iter().zip(&run.sides).enumerate() {
        let after =
            match Box::pin(check(workspace, project, sides.installs.checks.len(), label, files, start))
                .await?
            {
                Ok(after) => after,
                Err(log) => return Ok(Err(log)),
            };
        let repaired = with_after(sides, &after);
        let results = repaired.results(plan);
        lost.extend(results.iter().flat_map(|check| lost_ids(check, &sides.runs.allowances)));
        let (steps, _) = run.project(project)?;
        let edited = files.iter().map(|(path, _)| path.clone()).collect();
        let passes = after.endings().all(|(ending, _)| ending == Ending::Passed);
        let calls = if passes && !edits_tests {
            Box::pin(compare_calls(&steps, &repaired, &edited)).await?.0
        } else {
            None
        };
        all.push((after, calls));
    }
    let log = first_failure(all.iter().map(|(after, _)| after));
    Ok(Ok(FixTrial { answer: answer_with(run, all), lost_ids: lost, log }))
}
