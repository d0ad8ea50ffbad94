//! All that the two sides of a project did. Stages make it, and none changes it afterwards.

use super::Plan;
use super::install::{Installs, Setup};
use super::side_runs::SideRuns;
use crate::ecosystem::output::Deprecations;
use crate::evidence::{Allowances, CheckResults, Reruns};
use crate::receipt::Side;

#[derive(Clone, Default)]
pub struct Sides {
    pub installs: Installs,
    pub runs: Runs,
}

/// Of the checks. Empty when a side did not install.
#[derive(Clone, Default)]
pub struct Runs {
    pub before: SideRuns,
    pub after: SideRuns,
    /// The after side under base's tests, if the change edits any.
    pub with_base_tests: SideRuns,
    /// The plan's, with what the runs added.
    pub allowances: Allowances,
    /// When the before side ran, if an earlier run's stands.
    pub reused_from_ms: Option<u64>,
}

impl Sides {
    pub fn unchecked(plan: &Plan, installs: Installs) -> Self {
        let allowances = plan.allowances.clone();
        Self { installs, runs: Runs { allowances, ..Runs::default() } }
    }

    pub fn of(&self, side: Side) -> (&Setup, &SideRuns) {
        let Self { installs, runs } = self;
        if side == Side::After { (&installs.after, &runs.after) } else { (&installs.before, &runs.before) }
    }

    pub fn deprecations(&self, side: Side) -> Deprecations {
        let (setup, runs) = self.of(side);
        setup.deprecations.clone().into_iter().chain(runs.deprecations.clone()).collect()
    }

    pub fn results(&self, plan: &Plan) -> Vec<CheckResults> {
        (0..self.installs.checks.len()).filter_map(|index| self.result(plan, index)).collect()
    }

    pub fn result(&self, plan: &Plan, index: usize) -> Option<CheckResults> {
        let Runs { before, after, with_base_tests, .. } = &self.runs;
        self.installs.checks.get(index).map(|check| CheckResults {
            name: check.name.clone(),
            kind: check.kind,
            member: check.member.clone(),
            timeout_seconds: plan.check_seconds,
            is_apart: [before, after]
                .iter()
                .all(|runs| runs.observed.get(index).is_some_and(|seen| seen.uses.is_empty())),
            is_beyond_ci: check.is_beyond_ci,
            lacks_a_service: plan.services.missing.iter().any(|(_, origin)| *origin == check.origin),
            before: before.attempts(index),
            after: after.attempts(index),
            after_with_base_tests: with_base_tests.attempts(index),
            reruns: Reruns { before: before.reruns(index), after: after.reruns(index) },
        })
    }
}
