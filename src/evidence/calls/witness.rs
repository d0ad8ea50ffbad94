//! A changed call that its test shows each time, and so a quick way to guess whether another after side has the change.

use serde::{Deserialize, Serialize};

use super::pairing::Pairer;
use super::suspect::Standing;
use super::values::shown_path;
use super::{Changes, Place, RecordedTest, Recording, Setting, Suspect};
use crate::evidence::Observations;

#[derive(Clone, Serialize, Deserialize)]
pub struct Witness {
    pub test: RecordedTest,
    place: Place,
    part: String,
}

impl Witness {
    pub fn all_in(seen: &Observations) -> impl Iterator<Item = Self> {
        let changed = Changes::of(seen).changed;
        let shows_one = move |one: &&Suspect| {
            let is_steady = one.standing() == Standing::Confirmed && one.differing == one.runs;
            is_steady
                && changed.iter().any(|call| (&call.file, call.line) == (&one.place.file, one.place.line))
        };
        let suspects = seen.calls.iter().flat_map(|calls| &calls.suspects).filter(shows_one).cloned();
        suspects.map(|Suspect { test, place, part, .. }| Self { test, place, part })
    }

    /// Whether `run` differs from the reference there. `None` if it lacks the test.
    pub fn shows_in(&self, reference: &Recording, run: &Recording, setting: Setting) -> Option<bool> {
        let (was, is) = reference.tests.get(&self.test).zip(run.tests.get(&self.test))?;
        let found = Pairer::new(setting, [reference, run]).differences(was, is);
        Some(found.iter().any(|one| *one.call.place == self.place && shown_path(&one.part.path) == self.part))
    }
}
