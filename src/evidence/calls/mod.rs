//! Compares what crossed between the repository's code and its packages on the two sides.
//!
//! The before side's first run is the reference. Each part of a value in which the after side differs from it is a
//! suspect, and the tests that showed it run again: it is noise if the before side ever differs there too.

mod clock;
mod findings;
mod inquiry;
mod noise;
mod pairing;
mod recording;
mod shown;
mod suspect;
mod text;
mod traces;
mod values;
mod versions;
mod witness;
pub(super) mod wording;

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use clock::Span;
pub use findings::ChangedCall;
pub(super) use findings::Changes;
pub use inquiry::{Inquiry, Rerun, RerunOf, Subjects};
pub use noise::Noise;
pub use pairing::{Edits, Setting};
pub use recording::*;
pub use suspect::Suspect;
pub use witness::Witness;

/// What came of comparing a project's calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Calls {
    /// What a recorder said as it failed.
    pub crash: Option<String>,
    /// How many calls of any kind the two sides were compared on.
    pub compared: usize,
    /// For each upgraded package that the repository calls.
    pub packages: BTreeMap<String, CallsInto>,
    /// How often a place reached its limit in a test.
    pub places_cut: usize,
    /// Whether some tests' calls were past a limit on size.
    pub is_partial: bool,
    /// Whether the change edits code too, so that only the calls which it leaves alone were compared.
    pub has_edits: bool,
    /// Whether any code ran that is no test.
    pub has_own_code: bool,
    /// The upgraded packages that only tests use.
    pub only_for_tests: BTreeSet<String>,
    /// The differences that are not known to be noise, in the order in which each test showed them.
    pub suspects: Vec<Suspect>,
}

impl Calls {
    /// As if the confirmed changes were none. A difference that is still in doubt stays so.
    pub fn accept_changes(&mut self) {
        self.suspects.retain(|suspect| suspect.standing() != suspect::Standing::Confirmed);
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CallsInto {
    pub calls: usize,
    pub places: usize,
    /// How many places call it and never ran.
    pub never_ran: usize,
    /// Up to 50 of those, as `FILE:LINE`, or as `FILE` for one that was never loaded.
    pub places_never_run: Vec<String>,
}
