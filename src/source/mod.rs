//! The `Source` seam: what a repository holds, and its way into a sandbox.

mod cleaned;
pub mod lfs;
mod links;
pub mod logins;
mod packing;
mod scan;
mod tar_stream;
pub mod unread;
mod upload;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::ecosystem::Survey;
use crate::evidence::Gap;
use crate::fault::Fault;
use crate::sandbox::{Sandbox, UploadId, Visibility};
pub use packing::{GivenConfig, Packing};
pub use scan::{Layout, MAX_ARCHIVE_BYTES, Tree, archive_too_large, content_digest, is_cut_short};
#[cfg(test)]
pub use scan::{Scanned, Scanner};
pub use upload::{Upload, survey};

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

/// Which earlier runs were of the same repository. The host says so, and never a request or an archive.
#[derive(Debug, Clone, PartialEq)]
pub struct Lineage {
    pub repository: String,
    /// Whether the base is the tip of the default branch, with no edit. An earlier commit may be one that nobody reviewed.
    pub is_trusted: bool,
}

pub trait Source {
    async fn survey(&self, revision: Revision) -> Result<&Survey, Fault>;

    fn gaps(&self) -> &[Gap] {
        &[]
    }

    /// A sentence on an upgrade that the change may hold, and that the surveys do not show.
    fn unseen_upgrade(&self) -> Option<&str> {
        self.gaps().iter().find(|gap| gap.doubt.is_some()).map(|gap| gap.note.as_str())
    }

    /// The folder whose projects an upgrade is meant for. Empty for all.
    fn focus(&self) -> &str {
        ""
    }

    fn nearest_tag(&self) -> Option<&str> {
        None
    }

    /// `None` where nothing but its files tells one repository from another.
    fn lineage(&self) -> Option<Lineage> {
        None
    }

    /// What it is now, given what it was when the run began. Only a repository's host can say that it changed.
    async fn visibility(&self, at_first: Visibility) -> Visibility {
        at_first
    }

    /// Streams the revision to the sandbox service, unless it is there already.
    async fn deliver(&self, revision: Revision, sandbox: &impl Sandbox) -> Result<Archive, Fault>;
}

/// For a run whose code comes from a registry, or is in an image already.
pub struct NoSource;

impl Source for NoSource {
    async fn survey(&self, _: Revision) -> Result<&Survey, Fault> {
        Err(Fault::infrastructure("this run has no source"))
    }

    async fn deliver(&self, _: Revision, _: &impl Sandbox) -> Result<Archive, Fault> {
        Err(Fault::infrastructure("this run has no source"))
    }
}
