//! What must run again before a difference is blamed, or dismissed as a flake.
//!
//! A test that fails at random with chance p passes n times before and fails n times after with chance
//! (p(1 − p))^n. That is at most 0.4% for n = 4, and 0.025% for n = 6.

use std::collections::{BTreeMap, BTreeSet};

use super::comparison::Comparison;
use super::difference::{Change, Loss, Subject, subject};
use super::excuses::Excuse;
use super::unsteady::Unsteady;
use super::{Allowances, Attempt, Cause, CheckResults, Counts, Ending, TestCase, Tests, Text, test_id};

const RUNS_TO_BLAME: usize = 4;
/// Once some test of the check has varied, as flaky tests seldom come alone.
const RUNS_TO_BLAME_AMONG_FLAKES: usize = 6;
/// For a hang, each try of which costs the whole timeout, and for a compiler's error, which does not come by chance.
const RUNS_TO_BLAME_AT_ONCE: usize = 2;
/// While a test varies before and has yet to pass after, or a whole check has yet to pass.
const MOST_RUNS: usize = 10;
/// Of a test that has never failed before, and fails at times after, by itself too.
const MOST_RUNS_ALONE: usize = 24;
/// For a test that only one side has, whose id may turn out to vary.
const RUNS_TO_SEE_IDS_VARY: usize = 3;
/// Over all of a side's whole attempts. A Worker's memory holds no more.
const MOST_KEPT_RESULTS: usize = 300_000;
const MOST_TESTS_ALONE: usize = 50;
/// The names travel in one environment variable.
const MOST_NAME_BYTES: usize = 16 << 10;

/// A test's file and name, as its runner gives them.
pub type TestName = (Text, Text);

#[derive(Debug, PartialEq)]
pub enum Again {
    /// These tests by themselves, this often on each side.
    Alone {
        tests: BTreeSet<TestName>,
        times: usize,
    },
    Whole,
}

/// The results of the tests in doubt, each time that they ran by themselves.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reruns {
    pub before: Vec<Attempt>,
    pub after: Vec<Attempt>,
}

/// One test over those runs.
pub struct Alone {
    pub loss: Loss,
    pub before: Counts,
    pub after: Counts,
}

impl Alone {
    pub fn varies(&self) -> bool {
        [self.before, self.after].iter().any(|side| side.passed > 0 && side.failed > 0)
    }

    /// One that always passes by itself is not cleared: it may break only in the company of the others.
    pub fn is_cleared(&self) -> bool {
        self.varies() && self.after.passed > 0
    }

    /// A test that cannot pass by itself says nothing that way.
    pub fn shows_the_loss(&self) -> bool {
        self.before.passed > 0 && self.after.failed > 0 && self.after.passed == 0
    }
}

impl Reruns {
    /// What is kept of a run that was meant for these tests alone. A runner may have run or listed others too.
    pub fn narrowed(attempt: &Attempt, tests: &BTreeSet<TestName>) -> Attempt {
        let wanted: BTreeSet<Subject> = tests.iter().map(|(file, name)| subject_of(file, name)).collect();
        let is_wanted = |case: &&TestCase| wanted.contains(&subject_of(&case.file, &case.name));
        let cases: Vec<_> = attempt.tests.cases().iter().filter(is_wanted).cloned().collect();
        let tests = Tests::Listed { cases: cases.into(), complete: true };
        let refused = attempt.refused.clone();
        Attempt { ending: attempt.ending, seconds: attempt.seconds, tests, refused, ..Attempt::default() }
    }

    pub(super) fn tally(&self) -> BTreeMap<Subject, Alone> {
        let mut all = BTreeMap::new();
        for (attempts, is_before) in [(&self.before, true), (&self.after, false)] {
            for attempt in attempts {
                // Tests that share an id count as one, which fails if any of them does.
                let mut own: BTreeMap<Subject, (&TestCase, Counts)> = BTreeMap::new();
                for case in attempt.tests.cases() {
                    let (_, counts) =
                        own.entry(subject_of(&case.file, &case.name)).or_insert((case, Counts::default()));
                    counts.record(case.status);
                }
                for (subject, (case, counts)) in own {
                    let alone = all.entry(subject).or_insert_with(|| Alone {
                        loss: Loss::of(Change::Fails, case),
                        before: Counts::default(),
                        after: Counts::default(),
                    });
                    let side = if is_before { &mut alone.before } else { &mut alone.after };
                    side.failed += usize::from(counts.failed > 0);
                    side.passed += usize::from(counts.failed == 0 && counts.passed > 0);
                }
            }
        }
        all
    }
}

fn subject_of(file: &Text, name: &Text) -> Subject {
    subject(file, &test_id::normalise(name))
}

/// How many attempts like this one a side can keep.
pub(super) fn most_whole_runs(attempt: &Attempt) -> usize {
    MOST_KEPT_RESULTS / attempt.tests.cases().len().max(1)
}

/// Whether anything differs that another attempt could confirm or dismiss.
pub fn wants_another_attempt(check: &CheckResults, after: &[Attempt], allowances: &Allowances) -> bool {
    next_attempts(check, after, allowances).is_some()
}

/// `after` is one of the check's two lists of attempts after the change.
pub fn next_attempts(check: &CheckResults, after: &[Attempt], allowances: &Allowances) -> Option<Again> {
    let comparison = Comparison::new(check, after, allowances)?;
    let hung = check.before.iter().chain(after).any(|attempt| attempt.ending == Ending::TimedOut);
    if hung || comparison.blamed.iter().any(|(subject, _)| matches!(subject, Subject::Errors { .. })) {
        let differs = !comparison.blamed.is_empty() || !comparison.suspected.is_empty();
        let hung_once =
            comparison.blamed.is_empty() && comparison.unsteady.values().any(|one| one.failures == 1);
        return ((differs && after.len() < RUNS_TO_BLAME_AT_ONCE) || hung_once).then_some(Again::Whole);
    }
    let is_own = std::ptr::eq(after, check.after.as_slice());
    let doubts = Doubts { comparison: &comparison, whole_runs: after.len() };
    let has_room = check.before.first().is_some_and(|first| after.len() < most_whole_runs(first));
    let alone = || {
        doubts
            .unsteady_alone()
            .or_else(|| (after.len() == 1).then(|| doubts.alone().or_else(|| doubts.refused_alone()))?)
    };
    is_own.then(alone).flatten().or_else(|| (has_room && doubts.wants_whole()).then_some(Again::Whole))
}

struct Doubts<'c, 'a> {
    comparison: &'c Comparison<'a>,
    whole_runs: usize,
}

impl Doubts<'_, '_> {
    fn runs_to_blame(&self) -> usize {
        if self.comparison.is_flaky { RUNS_TO_BLAME_AMONG_FLAKES } else { RUNS_TO_BLAME }
    }

    /// The losses that have yet to show often enough, each with how many more runs it may take.
    fn open(&self) -> Vec<(&Subject, &Loss, usize)> {
        let Comparison { blamed, suspected, alone, is_flaky, check, .. } = self.comparison;
        let to_dismiss = if *is_flaky { MOST_RUNS } else { RUNS_TO_BLAME };
        let steady = blamed.iter().filter(|(_, loss)| loss.change != Change::Flaky);
        let all = (steady.map(|one| (one, self.runs_to_blame())))
            // Beside what is blamed, they cannot change the evidence.
            .chain(
                suspected.iter().map(|one| (one, if blamed.is_empty() { to_dismiss } else { RUNS_TO_BLAME })),
            );
        let mut open: Vec<_> = all
            .map(|((subject, loss), wanted)| {
                let shown = alone.get(subject).is_some_and(Alone::shows_the_loss);
                let runs = self.whole_runs + if shown { check.reruns.after.len() } else { 0 };
                (subject, loss, wanted.saturating_sub(runs))
            })
            .collect();
        // The check's own failure is settled with that of its tests.
        if open
            .iter()
            .any(|(subject, loss, _)| matches!(subject, Subject::Test { .. }) && loss.change == Change::Fails)
        {
            open.retain(|(subject, ..)| **subject != Subject::Check);
        }
        open.retain(|(.., more)| *more > 0);
        open
    }

    /// `None` unless every open loss is a test that can run by itself.
    fn alone(&self) -> Option<Again> {
        let Comparison { check, alone, failing_on_both, cause, .. } = self.comparison;
        let (open, is_first) = (self.open(), check.reruns.after.is_empty());
        let can_tell = |(subject, loss, _): &(&Subject, &Loss, usize)| {
            matches!(subject, Subject::Test { .. })
                && loss.change == Change::Fails
                && !loss.name.is_empty()
                && (is_first || alone.get(subject).is_some_and(Alone::shows_the_loss))
                && check
                    .after
                    .iter()
                    .flat_map(|attempt| attempt.tests.cases())
                    .any(|case| case.name == loss.name)
        };
        if open.len() > MOST_TESTS_ALONE || !open.iter().all(can_tell) {
            return None;
        }
        let name = |loss: &Loss| (loss.file.clone(), loss.name.clone());
        let mut tests: BTreeSet<TestName> = open.iter().map(|(_, loss, _)| name(loss)).collect();
        // One that failed on both sides may have done so by chance.
        if is_first && *cause == Cause::Code && tests.len() + failing_on_both.len() <= MOST_TESTS_ALONE {
            tests.extend(failing_on_both.iter().filter(|loss| !loss.name.is_empty()).map(name));
        }
        narrowed(tests, open.iter().map(|(.., more)| *more).min().unwrap_or(1).min(RUNS_TO_BLAME - 1))
    }

    /// A refusal is known only for a whole step, so the tests that it excuses show by themselves whether it is theirs.
    fn refused_alone(&self) -> Option<Again> {
        let Comparison { check, excused, .. } = self.comparison;
        let is_open =
            check.reruns.after.is_empty() && check.after.iter().all(|later| !later.refused.is_empty());
        let losses =
            excused.iter().filter(|(excuse, _)| is_open && *excuse == Excuse::Network).map(|(_, loss)| loss);
        let unexplained = losses.filter(|loss| {
            loss.change == Change::Fails && !loss.name.is_empty() && Cause::of(&loss.message) == Cause::Code
        });
        narrowed(
            unexplained.take(MOST_TESTS_ALONE).map(|loss| (loss.file.clone(), loss.name.clone())).collect(),
            1,
        )
    }

    /// Beside what is blamed, they cannot change the evidence.
    fn unsettled(&self) -> impl Iterator<Item = &Unsteady> {
        self.comparison.unsteady.values().filter(|_| self.comparison.blamed.is_empty())
    }

    fn unsteady_alone(&self) -> Option<Again> {
        let has_room = self.comparison.check.reruns.after.len() < MOST_RUNS_ALONE;
        let tests = self.unsettled().filter(|one| has_room && one.fails_alone).take(MOST_TESTS_ALONE);
        narrowed(tests.map(|one| (one.loss.file.clone(), one.loss.name.clone())).collect(), 1)
    }

    /// Only a whole check that passes can be verified: a flake's failure may have hidden one of another kind.
    fn wants_whole(&self) -> bool {
        let Comparison { blamed, alone, failing_on_both, is_flaky, .. } = self.comparison;
        let passed_alone = |loss: &Loss| {
            let alone = alone.get(&subject_of(&loss.file, &loss.name));
            alone.is_some_and(|alone| alone.before.passed + alone.after.passed > 0)
        };
        let failed_by_chance = blamed.is_empty()
            && self.comparison.fails_on_both()
            && (failing_on_both.iter().any(passed_alone) || (*is_flaky && failing_on_both.is_empty()));
        let is_decided = |(subject, ..): &(&Subject, &Loss, usize)| {
            **subject == Subject::Check && blamed.iter().any(|(other, _)| *other != Subject::Check)
        };
        let Comparison { excused, rewrites, .. } = self.comparison;
        let may_be_renamed =
            excused.iter().any(|(excuse, loss)| *excuse == Excuse::Swapped && loss.change == Change::Gone);
        let may_be_noise = rewrites.as_ref().is_some_and(|rewrites| rewrites.may_be_noise);
        !self.open().iter().all(is_decided)
            || (failed_by_chance && self.whole_runs < RUNS_TO_BLAME)
            || (self.unsettled().any(|one| !one.fails_alone) && self.whole_runs < MOST_RUNS)
            || (may_be_renamed && self.whole_runs < RUNS_TO_SEE_IDS_VARY)
            || (may_be_noise && blamed.is_empty() && self.whole_runs < RUNS_TO_BLAME_AT_ONCE)
    }
}

fn narrowed(tests: BTreeSet<TestName>, times: usize) -> Option<Again> {
    let bytes: usize = tests.iter().map(|(file, name)| file.len() + name.len()).sum();
    (!tests.is_empty() && bytes <= MOST_NAME_BYTES).then_some(Again::Alone { tests, times })
}
