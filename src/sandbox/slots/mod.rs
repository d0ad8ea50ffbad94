//! Keeps concurrent runs within what the service allows.

mod desk;
mod ledger;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::fault::Fault;
pub use desk::{Desk, LeaseStore};
pub use ledger::Lease;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pool {
    Spawns,
    Imports,
    /// The right to a container in each seat. A run takes both at once, so it never waits while it holds one.
    ContainerPairs,
    /// The right to build the image with this tag, which one run holds at a time.
    Build(String),
}

impl Pool {
    pub fn name(&self) -> String {
        match self {
            Self::Spawns => "spawns".to_owned(),
            Self::Imports => "imports".to_owned(),
            Self::ContainerPairs => "container pairs".to_owned(),
            Self::Build(tag) => format!("build {tag}"),
        }
    }
}

/// A holder has at most one slot or one place in line, and each claim renews it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    pub pool: Pool,
    pub holder: String,
    /// Repositories take turns.
    pub repository: String,
    /// When the run began. Within a repository, the oldest run goes first.
    pub since_ms: u64,
    pub manner: Manner,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Manner {
    /// Takes a slot, or a place in line.
    Ask,
    /// Answers when the turn has come, or after a while. It takes no place, so it can be dropped at any point.
    Wait,
    /// For a job that runs already: it counts, whatever the limit.
    Keep,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Turn {
    Granted,
    Waiting { ahead: u64 },
}

/// A pool's size. Runs read it at different times, and the latest reading holds.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Limit {
    pub most: u64,
    pub read_at_ms: u64,
}

/// Counts slots for all the runs that share an account: a Durable Object, or lock files for the CLI.
pub trait Slots {
    async fn claim(&self, claim: &Claim, limit: Limit) -> Result<Turn, Fault>;

    /// Gives up the slot, or the place in line.
    async fn release(&self, holder: &str) -> Result<(), Fault>;
}
