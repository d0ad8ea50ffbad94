//! Where the checks are slow, the tests that break or change a call say by themselves which half of a group to look
//! at. That is never evidence.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::engine::{Halt, Journal, Snapshot, StepName};
use crate::evidence::calls::Witness;
use crate::evidence::{Attempt, CheckKind, Ending, Observations, TestName, TestStatus, Text};
use crate::receipt::Side;
use crate::sandbox::Sandbox;
use crate::source::Source;
use crate::verify::calls::{setting, unpacked};
use crate::verify::install::{Retry, install_after};
use crate::verify::side_runs::CheckRuns;
use crate::verify::sides::Sides;
use crate::verify::steps::{Mode, Selection, Steps};

/// Hints cost one more install, which shorter savings would not make up for.
const LEAST_SECONDS_SAVED: f64 = 5.0;

/// Tests that always passed before the upgrade and always failed after it, or one in which a call always changed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Telltales {
    check: usize,
    tests: BTreeSet<TestName>,
    #[serde(default)]
    call: Option<Witness>,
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

/// The time that so many of an attempt's tests may take.
fn share_of(attempt: &Attempt, tests: usize) -> Option<f64> {
    let [some, all] =
        [tests, attempt.tests.cases().len()].map(|count| u32::try_from(count).ok().map(f64::from));
    Some(attempt.seconds * some? / all.filter(|all| *all > 0.0)?)
}

/// Tests that are many, or whose file no longer loads, have not run alone.
fn smallest_broken_file(was: &CheckRuns, is: &CheckRuns) -> Option<(BTreeSet<TestName>, f64)> {
    let failing = |attempt: &Attempt| -> BTreeSet<Text> {
        with_status(attempt, TestStatus::Failed).into_iter().map(|(file, _)| file).collect()
    };
    let after = is.attempts.iter().map(failing).reduce(|all, own| &all & &own)?;
    let broken = was.attempts.iter().map(failing).fold(after, |all, own| &all - &own);
    let (first, mut sizes) = (was.attempts.first()?, BTreeMap::<&Text, usize>::new());
    for case in first.tests.cases().iter().filter(|case| broken.contains(&case.file)) {
        *sizes.entry(&case.file).or_default() += 1;
    }
    let (file, size) = sizes.into_iter().min_by_key(|(_, size)| *size)?;
    Some(([(file.clone(), Text::default())].into(), share_of(first, size)?))
}

/// With the time that they take.
fn of_broken_tests(sides: &Sides) -> Option<(Telltales, f64)> {
    sides.runs.before.checks.iter().zip(&sides.runs.after.checks).enumerate().find_map(
        |(check, (was, is))| {
            let (tests, seconds) = broken_alone(was, is).or_else(|| smallest_broken_file(was, is))?;
            Some((Telltales { check, tests, call: None }, seconds))
        },
    )
}

fn of_a_changed_call(sides: &Sides, seen: &Observations) -> Option<(Telltales, f64)> {
    let mut witnesses = Witness::all_in(seen).peekable();
    let reference = witnesses.peek().map(|_| unpacked(&sides.runs.before.calls))?;
    let ((file, name), call) = witnesses.find_map(|one| Some((reference.alone(&one.test)?, one)))?;
    let check = call.test.check;
    let first = sides.runs.before.checks.get(check)?.attempts.first()?;
    let size =
        if name.is_empty() { first.tests.cases().iter().filter(|case| case.file == file).count() } else { 1 };
    Some((Telltales { check, tests: [(file, name)].into(), call: Some(call) }, share_of(first, size)?))
}

/// A later check may need what it builds.
fn prepares(kind: CheckKind) -> bool {
    !matches!(kind, CheckKind::Lint | CheckKind::Test)
}

impl Telltales {
    /// `None` when there are none, or running them would save little.
    pub fn of(sandbox: &impl Sandbox, sides: &Sides, seen: &Observations) -> Option<Self> {
        // Without branches, each hint would start from a new checkout.
        if !sandbox.can_branch() {
            return None;
        }
        let (telltales, seconds_alone) = of_a_changed_call(sides, seen).or_else(|| of_broken_tests(sides))?;
        let checks = sides.installs.checks.iter().zip(&sides.runs.before.checks).enumerate();
        let spared = checks.filter(|(index, (check, _))| *index >= telltales.check || !prepares(check.kind));
        let seconds: f64 = spared.filter_map(|(_, (_, runs))| Some(runs.attempts.first()?.seconds)).sum();
        (seconds - seconds_alone >= LEAST_SECONDS_SAVED).then_some(telltales)
    }

    /// Whether they do worse under this plan's upgrades. `None` when they did not get to run.
    pub async fn do_worse(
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
                return self.run(steps, sides, &from, name).await;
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

    async fn run(
        &self,
        steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
        sides: &Sides,
        from: &Snapshot,
        name: StepName,
    ) -> Result<Option<bool>, Halt> {
        let Some(call) = &self.call else {
            let ran = steps.step(from, name, Mode::Alone(&self.tests), &[]).await?;
            return Ok(Some(ran.ending != Ending::Passed));
        };
        let mode = Mode::Recorded(self.check, Selection::Again(Some(&self.tests)));
        let ran = steps.step(from, name, mode, &[]).await?;
        let calls = steps.calls(&ran.snapshot).await?;
        let setting = setting(steps.plan, sides, &BTreeSet::new());
        Ok(call.shows_in(&unpacked(&sides.runs.before.calls), &unpacked(&calls), setting))
    }
}
