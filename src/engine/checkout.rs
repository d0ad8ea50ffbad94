//! What both pipelines share of putting a revision into a sandbox.

use super::{Finished, Halt, Journal, Runner};
use crate::fault::Fault;
use crate::sandbox::{Exit, Sandbox};
use crate::source::{Archive, Revision, Source};
use crate::text::last_lines;

/// Where the harness's `unpack` and `rewind` read it.
pub const ARCHIVE_PATH: &str = "/var/twinrun/source.tar.gz";
const EXIT_BAD_ARCHIVE: i32 = 65;

impl<S: Sandbox, J: Journal> Runner<'_, S, J> {
    /// Each revision is sent to the sandbox service once.
    pub async fn archive(&self, source: &impl Source, revision: Revision) -> Result<Archive, Halt> {
        let delivery = async { Ok(Box::pin(source.deliver(revision, self.sandbox)).await?) };
        self.once(&format!("archive/{revision:?}"), delivery).await
    }
}

impl Finished {
    /// Of a step that ran `unpack`.
    pub fn require_unpacked(&self) -> Result<(), Fault> {
        let log = last_lines(&self.log, 5);
        match self.outcome.exit {
            Exit::Code(0) => Ok(()),
            Exit::Code(EXIT_BAD_ARCHIVE) => {
                Err(Fault::bad_input(format!("the archive does not unpack:\n{log}")))
            }
            _ => Err(Fault::infrastructure(format!("cannot unpack the repository in the sandbox:\n{log}"))),
        }
    }
}
