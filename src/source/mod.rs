//! The `Source` seam: what a repository holds, and its way into a sandbox.

mod links;
mod scan;
mod tar_stream;
mod upload;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::ecosystem::Survey;
use crate::fault::Fault;
use crate::sandbox::{Sandbox, UploadId};
pub use scan::{Layout, MAX_ARCHIVE_BYTES, archive_too_large};
pub use upload::Upload;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Revision {
    Base,
    Head,
}

/// A revision's files, as the sandbox service holds them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Archive {
    /// A gzipped tar archive.
    pub upload: UploadId,
    /// The folder inside it that is the repository's root; empty for its top.
    pub folder: String,
}

pub trait Source {
    async fn survey(&self, revision: Revision) -> Result<Survey, Fault>;

    /// Streams the revision to the sandbox service, unless it is there already.
    async fn deliver(&self, revision: Revision, sandbox: &impl Sandbox) -> Result<Archive, Fault>;
}
