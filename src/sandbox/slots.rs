//! Keeps concurrent runs within what the service allows.

use crate::fault::Fault;

#[derive(Debug, Clone, PartialEq, Eq)]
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

/// Counts slots for all the runs that share an account: a Durable Object, or lock files for the CLI.
pub trait Slots {
    /// A holder has at most one slot; asking again renews it.
    async fn acquire(&self, pool: &Pool, holder: &str, limit: u64) -> Result<bool, Fault>;

    async fn release(&self, holder: &str) -> Result<(), Fault>;
}
