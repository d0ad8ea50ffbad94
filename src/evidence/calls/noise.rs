//! The parts of the reference in which another run of the before side differed from it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::RecordedTest;
use super::pairing::Part;

/// It is stored in one entry with a kept before side.
const MOST_KEPT_BYTES: usize = 256 << 10;

/// It holds for any after side that is compared with the same reference.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Noise(Vec<(RecordedTest, BTreeSet<Part>)>);

impl Noise {
    pub(super) fn of(parts: BTreeMap<RecordedTest, BTreeSet<Part>>) -> Self {
        let mut room = MOST_KEPT_BYTES;
        let fits = |entry: &_| {
            let bytes = serde_json::to_vec(entry).map_or(usize::MAX, |json| json.len());
            room.checked_sub(bytes).map(|rest| room = rest).is_some()
        };
        Self(parts.into_iter().filter(|(_, parts)| !parts.is_empty()).filter(fits).collect())
    }

    /// `more` is of the same reference.
    pub fn add(&mut self, more: Self) {
        let mut parts: BTreeMap<RecordedTest, BTreeSet<Part>> = BTreeMap::new();
        for (test, own) in std::mem::take(&mut self.0).into_iter().chain(more.0) {
            parts.entry(test).or_default().extend(own);
        }
        *self = Self::of(parts);
    }

    pub(super) fn tests(&self) -> impl Iterator<Item = &(RecordedTest, BTreeSet<Part>)> {
        self.0.iter()
    }
}
