//! Confirm before blame: what differs runs again on both sides, from the images that it first ran on.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::checks::Lane;
use super::steps::Mode;
use super::{Pipeline, Sides};
use crate::ecosystem::Check;
use crate::engine::{Halt, Journal, StepName};
use crate::evidence::{Again, Reruns, TestName, next_attempts};
use crate::sandbox::Sandbox;
use crate::source::Source;

type Span = Option<RangeInclusive<usize>>;

/// A check's position, its tests in doubt, and how often they are to run.
type Doubt = (usize, BTreeSet<TestName>, usize);

/// From the first index to the last: a check between them may build what a later one tests.
fn span(indices: &[usize]) -> Span {
    Some(*indices.iter().min()?..=*indices.iter().max()?)
}

impl<S: Sandbox, J: Journal, R: Source> Pipeline<'_, S, J, R> {
    pub(super) async fn confirm(&self, sides: &mut Sides) -> Result<(), Halt> {
        let strict = sides.allowances.without_edits();
        loop {
            let (mut doubts, mut own, mut held) = (Vec::new(), Vec::new(), Vec::new());
            for (index, check) in sides.results(self.plan).iter().enumerate() {
                match next_attempts(check, &check.after, &sides.allowances) {
                    Some(Again::Alone { tests, times }) => doubts.push((index, tests, times)),
                    Some(Again::Whole) => own.push(index),
                    None => {}
                }
                held.extend(next_attempts(check, &check.after_with_base_tests, &strict).map(|_| index));
            }
            if !doubts.is_empty() {
                let [before, after] = [&mut sides.before, &mut sides.after]
                    .map(|lane| self.alone(lane, &sides.checks, &doubts));
                self.runner.both(before, after).await?;
                continue;
            }
            let Some(either) = span(&[own.as_slice(), &held].concat()) else { return Ok(()) };
            let own = self.again(&mut sides.after, &sides.checks, span(&own));
            let held = self.again(&mut sides.after_with_base_tests, &sides.checks, span(&held));
            let after = self.runner.branches([own, held]);
            self.runner.both(self.again(&mut sides.before, &sides.checks, Some(either)), after).await?;
        }
    }

    async fn again(&self, lane: &mut Lane, checks: &[Check], span: Span) -> Result<(), Halt> {
        let (Some(span), Some((side, suffix))) = (span, lane.label.clone()) else { return Ok(()) };
        let Some(first) = lane.checks.get(*span.start()) else { return Ok(()) };
        let purpose = format!("check {}{suffix}, attempt {}", span.start() + 1, first.attempts.len() + 1);
        let start =
            self.runner.branch(&first.start, side, &self.plan.step_name(side, &purpose, "").name).await?;
        self.runner.retire(&self.run_checks(lane, checks, start, span).await?).await
    }

    async fn alone(&self, lane: &mut Lane, checks: &[Check], doubts: &[Doubt]) -> Result<(), Halt> {
        let Some((side, suffix)) = &lane.label else { return Ok(()) };
        for (index, tests, times) in doubts {
            let Some((check, runs)) = checks.get(*index).zip(lane.checks.get_mut(*index)) else { continue };
            let name =
                StepName::new(*side, format!("{}{suffix}, tests in doubt", check.name), &check.command);
            let once = async |number: usize| {
                let name = StepName { attempt: runs.reruns.len() + number, ..name.clone() };
                let start = self.runner.branch(&runs.start, *side, &name.id()).await?;
                let ran = self.step(&start, name, Mode::Alone(tests), &[]).await?;
                let attempt = self.attempt_of(check, &ran, self.bundle(&ran).await?.tests);
                self.runner.retire(&ran.snapshot).await.map(|()| Reruns::narrowed(&attempt, tests))
            };
            // Side by side, a test that is slow or short of memory would fail for the wrong reason.
            let mut attempts = Vec::new();
            for number in 1..=*times {
                attempts.push(Box::pin(once(number)).await?);
            }
            runs.reruns.extend(attempts);
        }
        Ok(())
    }
}
