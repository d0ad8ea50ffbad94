//! Rules the recorder out where a check fails before the upgrade.

use std::collections::BTreeSet;

use super::checks::attempt_of;
use super::sides::Sides;
use super::steps::{Mode, Selection, Steps};
use crate::engine::{Halt, Journal, StepName};
use crate::evidence::{Attempt, Ending, TestName, TestStatus};
use crate::receipt::Side;
use crate::sandbox::Sandbox;
use crate::source::Source;

/// Their names travel in one environment variable.
const MOST_TESTS_ALONE: usize = 30;

fn failures(attempt: &Attempt) -> BTreeSet<TestName> {
    let failed = attempt.tests.cases().iter().filter(|case| case.status == TestStatus::Failed);
    failed.map(|case| (case.file.clone(), case.name.clone())).collect()
}

/// Whether something fails on the before side each time that it is recorded, and passes when it is not.
pub async fn recording_disturbs(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: &Sides,
) -> Result<bool, Halt> {
    let before = &sides.runs.before;
    let checks = sides.installs.checks.iter().zip(&before.checks).zip(&before.observed).enumerate();
    for (index, ((check, runs), _)) in checks.filter(|(_, (_, observed))| observed.is_recorded) {
        let Some(first) = runs.attempts.first().filter(|first| first.ending != Ending::Passed) else {
            continue;
        };
        let failed = failures(first);
        let can_run_alone = (1..=MOST_TESTS_ALONE).contains(&failed.len())
            && first.ending == Ending::Failed
            && failed.iter().all(|(_, name)| !name.is_empty());
        let tests = Some(&failed).filter(|_| can_run_alone);
        let run = async |purpose: &str, mode| {
            let name = StepName::new(Side::Before, format!("{}, {purpose}", check.name), &check.command);
            let start = steps.runner.branch(&runs.start, Side::Before, &name.id()).await?;
            let ran = steps.step(&start, name, mode, &[]).await?;
            let attempt = attempt_of(steps.plan, check, &ran, steps.bundle(&ran).await?.tests);
            steps.runner.retire(&ran.snapshot).await.map(|()| attempt)
        };
        let bare = Box::pin(run("without recording", tests.map_or(Mode::Check, Mode::Alone))).await?;
        let is_worse = |recorded: &Attempt| {
            recorded.ending > bare.ending || !(&failures(recorded) & &failed).is_subset(&failures(&bare))
        };
        if is_worse(first)
            && is_worse(
                &Box::pin(run("recorded again", Mode::Recorded(index, Selection::Again(tests)))).await?,
            )
        {
            return Ok(true);
        }
    }
    Ok(false)
}
