//! A part of a call's outcome that differed after the upgrade, and when that counts as confirmed.
//!
//! A random pick of two values is the same in n runs before, and the other one in n runs after, with chance
//! 2^(1 − 2n). That is 0.05% for n = 6.

use serde::{Deserialize, Serialize};

use super::{Place, RecordedTest};

const RUNS_TO_CONFIRM: usize = 6;
/// For a part that differs in some runs only, or that is random in another test.
const MANY_RUNS: usize = 16;
/// Chance puts so many of 16 runs on one side 0.3% of the time.
const TIMES_TO_CONFIRM: usize = 7;
/// A part that has differed so often is never taken for chance.
const TIMES_TO_SUSPECT: usize = 4;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Suspect {
    pub test: RecordedTest,
    pub place: Place,
    pub arguments: String,
    /// The way from the outcome to what differs, such as `.url`.
    pub part: String,
    pub before: String,
    pub after: String,
    pub has_same_arguments: bool,
    /// Whether it is its place's only call with those arguments in the test, so that further calls cannot be taken for it.
    #[serde(skip)]
    pub is_surely_paired: bool,
    /// Whether its place is in a test, or in what only tests use.
    pub is_in_tests: bool,
    /// How often its test ran on each side. The before side gave the same each time.
    pub runs: usize,
    /// In how many of those the after side gave something else.
    pub differing: usize,
    /// Whether the same part varies before the upgrade in another test.
    pub varies_elsewhere: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Confirmed,
    Open,
    Noise,
}

impl Suspect {
    pub fn standing(&self) -> Standing {
        let always = self.differing == self.runs;
        let is_rare = self.differing < TIMES_TO_SUSPECT && self.runs >= 2 * self.differing + 3;
        let is_steady = always && !self.varies_elsewhere && self.runs >= RUNS_TO_CONFIRM;
        if is_rare || (self.varies_elsewhere && !always) {
            Standing::Noise
        } else if is_steady || (self.runs >= MANY_RUNS && self.differing >= TIMES_TO_CONFIRM) {
            Standing::Confirmed
        } else {
            Standing::Open
        }
    }
}
