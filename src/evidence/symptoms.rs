//! What a change breaks, in a form that tells whether a part of the change breaks the same.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::calls::{ChangedCall, Changes};
use super::comparison::Comparison;
use super::difference::{Change, Loss, Subject};
use super::excuses::Excuse;
use super::{Ending, Observations, VersionChange};

const MOST_IDS: usize = 500;
/// Stands for a check in `lost`, with the places of the calls that changed. No check's name has a control character.
const CALLS: &str = "\0calls";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Symptoms {
    DoesNotInstall,
    Checks {
        /// By check, the tests and files. None stand for any: the check names none, or too many.
        lost: BTreeMap<String, BTreeSet<String>>,
        hangs: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    /// Nothing is worse than before.
    Holds,
    Breaks(Symptoms),
    Unclear,
}

impl Symptoms {
    /// Whether the two have a broken test or a file with errors in common.
    pub fn overlap(&self, other: &Self) -> bool {
        let (Self::Checks { lost, .. }, Self::Checks { lost: others, .. }) = (self, other) else {
            return self == other;
        };
        lost.iter().any(|(check, ids)| {
            others
                .get(check)
                .is_some_and(|others| ids.is_empty() || others.is_empty() || !ids.is_disjoint(others))
        })
    }

    /// Whether `other` is sure to be the same break, and no flake: it names a test or a file that these do, or hangs as they do.
    pub fn is_named_in(&self, other: &Self) -> bool {
        let (Self::Checks { lost, hangs }, Self::Checks { lost: others, hangs: also }) = (self, other) else {
            return false;
        };
        let is_named = |(check, ids)| {
            others.get::<String>(check).is_some_and(|others| (*hangs && *also) || !others.is_disjoint(ids))
        };
        lost.iter().any(is_named)
    }

    /// Whether `other` breaks nothing more, as far as that can be told.
    pub fn cover(&self, other: &Self) -> bool {
        let (Self::Checks { lost, .. }, Self::Checks { lost: others, .. }) = (self, other) else {
            return false;
        };
        others.iter().all(|(check, others)| {
            lost.get(check).is_some_and(|ids| !others.is_empty() && others.is_subset(ids))
        })
    }

    /// Whether they would have kept `other` from showing. Calls are not compared once a check has broken.
    pub fn mask(&self, other: &Self) -> bool {
        matches!(self, Self::DoesNotInstall | Self::Checks { hangs: true, .. })
            || (other.are_of_calls() && !self.are_of_calls())
    }

    fn are_of_calls(&self) -> bool {
        matches!(self, Self::Checks { lost, .. } if lost.contains_key(CALLS))
    }
}

impl Effect {
    /// From what is blamed.
    pub fn confirmed(seen: &Observations) -> Self {
        Self::of(seen, false)
    }

    /// From all that differs, before any of it has run again.
    pub fn at_first_sight(seen: &Observations) -> Self {
        Self::of(seen, true)
    }

    fn of(seen: &Observations, counts_suspects: bool) -> Self {
        match seen.after_install {
            Ending::Passed => {}
            Ending::Failed if !seen.has_alibi() => return Self::Breaks(Symptoms::DoesNotInstall),
            Ending::Failed | Ending::TimedOut | Ending::OutOfMemory => return Self::Unclear,
        }
        let (mut lost, mut hangs, mut is_clear) = (BTreeMap::new(), false, true);
        for check in &seen.checks {
            let Some(comparison) = Comparison::new(check, &check.after, &seen.allowances) else {
                return Self::Unclear;
            };
            let suspects = comparison.suspected.iter().filter(|_| counts_suspects);
            // A trial that passes once says nothing of a test that fails only at times.
            if comparison.blamed.iter().any(|(_, loss)| loss.change == Change::Flaky) {
                return Self::Unclear;
            }
            let losses: Vec<&(Subject, Loss)> = comparison.blamed.iter().chain(suspects).collect();
            hangs |= losses.iter().any(|(_, loss)| loss.change == Change::Ended(Ending::TimedOut));
            if !losses.is_empty() {
                let ids = losses.iter().filter(|_| losses.len() <= MOST_IDS).map(|(_, loss)| loss.id());
                lost.insert(check.name.clone(), ids.filter(|id| !id.is_empty()).collect());
            }
            is_clear &= comparison.suspected.is_empty()
                && comparison.unsteady.is_empty()
                && comparison.over_limit.is_none()
                && comparison.excused.iter().all(|(excuse, _)| *excuse == Excuse::Edited);
        }
        let calls = Changes::of(seen);
        if !calls.changed.is_empty() {
            lost.insert(CALLS.to_owned(), calls.changed.iter().map(ChangedCall::place).collect());
        }
        is_clear &= calls.unsettled.is_none();
        match (lost.is_empty(), is_clear) {
            (false, _) if !seen.has_alibi() => Self::Breaks(Symptoms::Checks { lost, hangs }),
            (true, true)
                if seen.packages.iter().all(|one| !matches!(one.change, VersionChange::Missed(_))) =>
            {
                Self::Holds
            }
            _ => Self::Unclear,
        }
    }
}
