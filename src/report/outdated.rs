//! What a run of all outdated dependencies says of each.

use serde::{Deserialize, Serialize};

use super::Conclusion;
use crate::evidence::Evidence;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Outdated {
    pub name: String,
    pub from: String,
    pub to: String,
    /// The project's; empty for the root.
    pub folder: String,
    pub safety: Safety,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Safety {
    /// Verified, together with the others that are safe or not exercised.
    Safe,
    NotExercised,
    Breaks,
    /// It cannot move while a culprit is held back.
    Held,
    Unknown,
}

impl Conclusion {
    pub fn rate_outdated(&mut self) {
        let all: Vec<Safety> = self.extras.outdated.iter().map(|one| self.safety_of(one)).collect();
        self.extras.outdated.iter_mut().zip(all).for_each(|(one, safety)| one.safety = safety);
    }

    fn safety_of(&self, Outdated { name, to, folder, .. }: &Outdated) -> Safety {
        let rated = |evidence, is_unexercised: bool| match evidence {
            Some(Evidence::Verified) if !is_unexercised => Safety::Safe,
            Some(Evidence::Verified | Evidence::NotExercised) => Safety::NotExercised,
            _ => Safety::Unknown,
        };
        let blames = || self.extras.blame.iter().filter(|blame| blame.folder == *folder);
        let upgrade = format!("{name}@{to}");
        if blames().flat_map(|blame| &blame.culprits).any(|set| set.packages.contains(name)) {
            Safety::Breaks
        } else if blames().any(|blame| blame.held.contains(name)) {
            Safety::Held
        } else if self.extras.record.as_ref().is_some_and(|record| record.is_partial) {
            Safety::Unknown
        } else if let Some(safe) =
            blames().flat_map(|blame| &blame.safe).find(|safe| safe.upgrades.contains(&upgrade))
        {
            rated(Some(safe.evidence), safe.unexercised.contains(name))
        } else {
            // Of two projects in one folder, the weaker counts.
            let own = self
                .projects
                .iter()
                .filter(|project| project.folder == *folder)
                .filter_map(|project| project.evidence);
            let reach = self.reach.iter().find(|reach| reach.name == *name && reach.folder == *folder);
            rated(
                own.min_by_key(|evidence| evidence.strength()),
                reach.is_some_and(|reach| reach.needed == Some(false)),
            )
        }
    }
}
