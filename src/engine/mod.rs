//! What every pipeline is written against: jobs as journaled steps, so that a restart repeats none.

mod image;
mod journal;
mod record;
mod runner;
mod snapshot;

#[cfg(test)]
mod tests;

pub use journal::{Halt, Journal, MemoryJournal};
pub use record::{Finished, StepName};
pub use runner::Runner;
pub use snapshot::Snapshot;
