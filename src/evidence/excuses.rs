//! Losses that the rules do not hold against an upgrade.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::difference::{Change, Indexed, Loss, Losses, Subject};
use super::doubt::Alone;
use super::renames::Swap;
use super::{Allowances, Cause, CheckResults, Ending, Text};

/// A check that used this share of its time before can run out of it for no reason.
const NEAR_TIMEOUT: f64 = 0.75;

/// Why a loss that shows every time is still not the upgrade's fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Excuse {
    /// The change itself removed or skipped the test.
    Edited,
    /// It no longer runs, and another test passes in its place.
    Swapped,
    NearTimeout,
    Network,
    Memory,
}

pub struct Excuses<'e, 'a> {
    check: &'e CheckResults,
    pub before: &'e [Indexed<'a>],
    pub after: &'e [Indexed<'a>],
    allowances: &'e Allowances,
    lost_with_base_tests: Losses,
    swap: Swap<'e, 'a>,
    by_output: Option<Excuse>,
    was_refused: bool,
    /// The tests that break by themselves too, where nothing new is refused.
    break_unrefused: BTreeSet<Subject>,
    /// Whether the change edits a script, config or helper, which may account for any test.
    edits_helper: bool,
    /// The last message that was read: all the tests that one error kept from running have the same.
    last_cause: RefCell<(Text, Cause)>,
}

fn by_cause(cause: Cause) -> Option<Excuse> {
    match cause {
        Cause::Network => Some(Excuse::Network),
        Cause::Memory => Some(Excuse::Memory),
        Cause::Code | Cause::LocalService => None,
    }
}

impl<'e, 'a> Excuses<'e, 'a> {
    /// Works out once what holds for every loss, of which there may be as many as tests.
    pub fn new(
        check: &'e CheckResults,
        before: &'e [Indexed<'a>],
        after: &'e [Indexed<'a>],
        allowances: &'e Allowances,
        lost_with_base_tests: Losses,
        swap: Swap<'e, 'a>,
        alone: &BTreeMap<Subject, Alone>,
    ) -> Self {
        // What the before side printed too does not explain a new failure.
        let is_new_cause = |cause: &Cause| before.iter().all(|earlier| earlier.attempt.cause != *cause);
        // Nor does what it was refused too, such as a tool's look for updates.
        let is_new =
            |request: &String| before.iter().all(|earlier| !earlier.attempt.refused.contains(request));
        let holds_tests = |file: &str| before.iter().chain(after).any(|side| side.has_tests_in(file));
        let is_unrefused = !check.reruns.after.iter().any(|rerun| rerun.refused.iter().any(is_new));
        let breaking = alone.iter().filter(|(_, alone)| is_unrefused && alone.shows_the_loss());
        Self {
            break_unrefused: breaking.map(|(subject, _)| subject.clone()).collect(),
            check,
            before,
            after,
            allowances,
            lost_with_base_tests,
            swap,
            by_output: after.first().map(Indexed::cause).filter(is_new_cause).and_then(by_cause),
            was_refused: after.iter().all(|later| later.attempt.refused.iter().any(is_new)),
            edits_helper: allowances.edited_tests.iter().any(|file| !holds_tests(file)),
            last_cause: RefCell::default(),
        }
    }

    /// In how many attempts before another failure ended the command first, for a test that is seen to fail after.
    pub fn never_reached(&self, subject: &Subject) -> usize {
        let stopped = |side: &&Indexed| side.ending == Ending::Failed && side.counts_of(subject).total() == 0;
        let fails = self.after.iter().any(|later| later.counts_of(subject).failed > 0);
        let is_steady =
            self.before.iter().all(|earlier| stopped(&earlier) || earlier.counts_of(subject).all_passed());
        if fails && is_steady { self.before.iter().filter(stopped).count() } else { 0 }
    }

    fn cause_of(&self, message: &Text) -> Cause {
        let mut last = self.last_cause.borrow_mut();
        if last.0 != *message {
            *last = (message.clone(), Cause::of(message));
        }
        last.1
    }

    pub fn find(&self, subject: &Subject, loss: &Loss) -> Option<Excuse> {
        let by_output = self.by_output;
        let was_refused = self.was_refused && !self.break_unrefused.contains(subject);
        match (subject, loss.change) {
            (Subject::Check, _) if self.after.iter().any(|later| later.ending == Ending::OutOfMemory) => {
                Some(Excuse::Memory)
            }
            (_, Change::Ended(Ending::TimedOut)) if !was_refused => {
                let near = f64::from(self.check.timeout_seconds) * NEAR_TIMEOUT;
                self.before
                    .iter()
                    .any(|earlier| earlier.attempt.seconds >= near)
                    .then_some(Excuse::NearTimeout)
            }
            (_, Change::Gone | Change::Skipped) if self.was_edited(subject, loss) => Some(Excuse::Edited),
            (Subject::Test { .. } | Subject::Count | Subject::Check, _) if was_refused => {
                Some(Excuse::Network)
            }
            // A runner that crashes takes its report with it.
            (_, Change::Gone)
                if self.after.iter().all(|later| !later.is_complete() || later.counts.total() == 0) =>
            {
                by_output
            }
            (Subject::Test { .. }, Change::Gone | Change::Skipped) if self.swap.covers(loss) => {
                Some(Excuse::Swapped)
            }
            (Subject::Test { .. }, Change::Fails | Change::NewFailure) => {
                by_cause(self.cause_of(&loss.message))
            }
            (Subject::Check, _) | (Subject::Count, Change::Fails) => by_output,
            _ => None,
        }
    }

    /// Whether the test is skipped under base's scripts and config too, so that editing those is not why.
    fn is_skipped_regardless(&self, subject: &Subject, loss: &Loss) -> bool {
        loss.change == Change::Skipped
            && self.lost_with_base_tests.get(subject).is_some_and(|held| held.change == Change::Skipped)
    }

    /// An edited test file accounts for its own tests alone; a script, config or helper, for any test.
    fn was_edited(&self, subject: &Subject, loss: &Loss) -> bool {
        matches!(subject, Subject::Test { file, .. } if self.allowances.edited_files.contains(file.as_str()))
            || (self.edits_helper && !self.is_skipped_regardless(subject, loss))
    }
}
