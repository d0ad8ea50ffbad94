//! Where the checks are slow, the broken tests alone say which half of a group to look at. That is never evidence.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::engine::{Halt, Journal, Snapshot, StepName};
use crate::evidence::{Attempt, CheckKind, Ending, TestName, TestStatus, Text};
use crate::receipt::Side;
use crate::sandbox::Sandbox;
use crate::source::Source;
use crate::verify::install::{Retry, install_after};
use crate::verify::side_runs::CheckRuns;
use crate::verify::sides::Sides;
use crate::verify::steps::{Mode, Steps};

/// Hints cost one more install, which shorter savings would not make up for.
const LEAST_SECONDS_SAVED: f64 = 5.0;

/// Tests that always passed before the upgrade and always failed after it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Telltales {
    check: usize,
    tests: BTreeSet<TestName>,
}

fn with_status(attempt: &Attempt, status: TestStatus) -> BTreeSet<TestName> {
    let cases = attempt.tests.cases().iter().filter(|case| case.status == status);
    cases.map(|case| (case.file.clone(), case.name.clone())).collect()
}

/// With the time that they take.
fn broken_alone(was: &CheckRuns, is: &CheckRuns) -> Option<(BTreeSet<TestName>, f64)> {
    let seconds = was.reruns.first().zip(is.reruns.first())?.0.seconds;
    let passed = was.reruns.iter().map(|attempt| with_status(attempt, TestStatus::Passed));
    let failed = is.reruns.iter().map(|attempt| with_status(attempt, TestStatus::Failed));
    let tests = passed.chain(failed).reduce(|all, own| &all & &own)?;
    (!tests.is_empty()).then_some((tests, seconds))
}

/// Tests that are many, or whose file no longer loads, have not run alone. Its time is a guess, by its share of the tests.
fn smallest_broken_file(was: &CheckRuns, is: &CheckRuns) -> Option<(BTreeSet<TestName>, f64)> {
    let failing = |attempt: &Attempt| -> BTreeSet<Text> {
        with_status(attempt, TestStatus::Failed).into_iter().map(|(file, _)| file).collect()
    };
    let after = is.attempts.iter().map(failing).reduce(|all, own| &all & &own)?;
    let broken = was.attempts.iter().map(failing).fold(after, |all, own| &all - &own);
    let (first, mut sizes) = (was.attempts.first()?, BTreeMap::<&Text, u32>::new());
    for case in first.tests.cases().iter().filter(|case| broken.contains(&case.file)) {
        *sizes.entry(&case.file).or_default() += 1;
    }
    let (file, size) = sizes.into_iter().min_by_key(|(_, size)| *size)?;
    let share = f64::from(size) / f64::from(u32::try_from(first.tests.cases().len()).ok()?);
    Some(([(file.clone(), Text::default())].into(), first.seconds * share))
}

/// A later check may need what it builds.
fn prepares(kind: CheckKind) -> bool {
    !matches!(kind, CheckKind::Lint | CheckKind::Test)
}

impl Telltales {
    /// `None` when there are none, or running them would save little.
    pub fn of(sides: &Sides) -> Option<Self> {
        let (before, after) = (&sides.runs.before.checks, &sides.runs.after.checks);
        let found = before.iter().zip(after).enumerate().find_map(|(check, (was, is))| {
            let (tests, seconds) = broken_alone(was, is).or_else(|| smallest_broken_file(was, is))?;
            Some((Self { check, tests }, seconds))
        });
        let (telltales, seconds_alone) = found?;
        let checks = sides.installs.checks.iter().zip(before).enumerate();
        let spared = checks.filter(|(index, (check, _))| *index >= telltales.check || !prepares(check.kind));
        let seconds: f64 = spared.filter_map(|(_, (_, runs))| Some(runs.attempts.first()?.seconds)).sum();
        (seconds - seconds_alone >= LEAST_SECONDS_SAVED).then_some(telltales)
    }

    /// Whether one of them fails under this plan's upgrades. `None` when they did not get to run.
    pub async fn fail(
        &self,
        steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
        sides: &Sides,
        start: &Snapshot,
    ) -> Result<Option<bool>, Halt> {
        let installed = match Box::pin(install_after(steps, start, Retry::IfTheRegistryIsDown)).await {
            Ok(setup) => setup.snapshot().cloned(),
            // A trial meets it too, and says so.
            Err(Halt::Fault(fault)) if !fault.is_loss => None,
            Err(halt) => return Err(halt),
        };
        let Some(mut from) = installed else { return Ok(None) };
        for (index, check) in sides.installs.checks.iter().enumerate() {
            let name =
                StepName::new(Side::After, format!("{}{}", check.name, steps.plan.suffix), &check.command);
            if index == self.check {
                let ran = steps.step(&from, name, Mode::Alone(&self.tests), &[]).await?;
                return Ok(Some(ran.ending != Ending::Passed));
            } else if prepares(check.kind) {
                let ran = steps.step(&from, name, Mode::Check, &[]).await?;
                if ran.ending != Ending::Passed {
                    break;
                }
                from = ran.snapshot;
            }
        }
        Ok(None)
    }
}
