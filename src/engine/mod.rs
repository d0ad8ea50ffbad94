//! What every pipeline is written against: jobs as journaled steps, so that a restart repeats none.

mod checkout;
mod image;
mod job;
mod journal;
mod leftovers;
mod parts;
mod record;
mod runner;
mod snapshot;
mod turns;
mod waiting;

#[cfg(test)]
mod tests;

pub use checkout::ARCHIVE_PATH;
pub use journal::{Halt, Journal, MemoryJournal};
pub use leftovers::Leftovers;
pub use parts::PartEnd;
pub use record::{Finished, StepName};
pub use runner::{Identity, Runner};
pub use snapshot::Snapshot;
