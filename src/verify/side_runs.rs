//! What the checks did on one side, attempt by attempt.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::ecosystem::output::{Deprecations, Installed, Observed};
use crate::engine::Snapshot;
use crate::evidence::calls::Noise;
use crate::evidence::{Attempt, Ending};
use crate::receipt::Side;
use crate::sandbox::ImageId;

/// The checks on one side, under one set of tests. Empty when they did not run.
#[derive(Clone, Default)]
pub struct SideRuns {
    /// The side, and what the names of its steps end with.
    pub(super) label: Option<(Side, String)>,
    pub(super) checks: Vec<CheckRuns>,
    /// The versions read after each attempt that ran to its end.
    pub installed: Vec<Option<Installed>>,
    /// The steps of the first attempts, and the image that the last of them left.
    pub step_ids: Vec<String>,
    pub last: Option<ImageId>,
    /// What the harness noted in the first attempts, and the warnings in their logs.
    pub observed: Vec<Observed>,
    pub deprecations: Deprecations,
    /// The calls of the first attempts, compressed.
    pub calls: Option<Rc<[u8]>>,
    /// What an earlier run learnt of those.
    pub noise: Noise,
}

#[derive(Clone)]
pub struct CheckRuns {
    /// The files that the first attempt started from, perhaps with the compiler caches that it left.
    pub start: Snapshot,
    pub attempts: Vec<Attempt>,
    /// Of the tests in doubt, by themselves.
    pub reruns: Vec<Attempt>,
    /// Some of the first attempt's log.
    pub log: String,
}

impl CheckRuns {
    pub fn new(start: &Snapshot, attempts: Vec<Attempt>) -> Self {
        Self { start: start.clone(), attempts, reruns: Vec::new(), log: String::new() }
    }

    /// The first that passed, or else the first.
    pub fn best(&self) -> Option<Attempt> {
        self.attempts.iter().min_by_key(|attempt| attempt.ending).cloned()
    }
}

impl SideRuns {
    pub fn new(side: Side, suffix: &str) -> Self {
        Self { label: Some((side, suffix.to_owned())), ..Self::default() }
    }

    /// One attempt for each check, from an earlier run. Only tests with calls in doubt run again, in the image that it left.
    pub fn kept(image: &Snapshot, attempts: Vec<Attempt>) -> Self {
        let runs = |attempt| CheckRuns::new(image, vec![attempt]);
        Self { checks: attempts.into_iter().map(runs).collect(), ..Self::default() }
    }

    /// To compare another after side with. Its further attempts are its own.
    pub fn borrowed(&self, suffix: &str) -> Self {
        let checks =
            self.checks.iter().map(|runs| CheckRuns::new(&runs.start, runs.best().into_iter().collect()));
        Self { label: Some((Side::Before, suffix.to_owned())), checks: checks.collect(), ..self.clone() }
    }

    pub fn without_reruns(&self) -> Self {
        let mut side_runs = self.clone();
        side_runs.checks.iter_mut().for_each(|runs| runs.reruns.clear());
        side_runs
    }

    pub fn is_empty(&self) -> bool {
        self.checks.is_empty()
    }

    /// These results, as if they had been those of the side that ran `other`.
    pub fn with_versions_of(&self, other: &Self) -> Self {
        Self { installed: other.installed.clone(), ..self.clone() }
    }

    /// Of each check's first attempt, with some of its log.
    pub fn endings(&self) -> impl Iterator<Item = (Ending, &str)> {
        self.checks.iter().filter_map(|runs| Some((runs.attempts.first()?.ending, runs.log.as_str())))
    }

    pub fn test_files(&self) -> BTreeSet<&str> {
        let attempts = self.checks.iter().flat_map(|runs| &runs.attempts);
        attempts.flat_map(|attempt| attempt.tests.cases()).map(|case| case.file.as_str()).collect()
    }

    pub fn tests_before(&self, index: usize) -> usize {
        let firsts = self.checks.iter().take(index).filter_map(|runs| runs.attempts.first());
        firsts.map(|attempt| attempt.tests.cases().len()).sum()
    }

    pub fn attempts(&self, index: usize) -> Vec<Attempt> {
        self.checks.get(index).map(|runs| runs.attempts.clone()).unwrap_or_default()
    }

    pub fn reruns(&self, index: usize) -> Vec<Attempt> {
        self.checks.get(index).map(|runs| runs.reruns.clone()).unwrap_or_default()
    }
}

/// Some of the log of the first check that failed.
pub fn first_failure<'r>(sides: impl Iterator<Item = &'r SideRuns>) -> Option<String> {
    sides
        .flat_map(SideRuns::endings)
        .find(|(ending, _)| *ending != Ending::Passed)
        .map(|(_, log)| log.to_owned())
}
