//! Uploaded files. An upload's id follows from its content, so the file itself is all that is kept of it.

use std::fs::{File, Metadata};
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use tempfile::NamedTempFile;
use uuid::Uuid;

use super::{Life, Store, content_id};

pub fn upload_id(sha256: &str) -> Uuid {
    content_id(&format!("upload {sha256}"))
}

impl Store {
    pub fn upload_path(&self, id: Uuid) -> PathBuf {
        match self.life {
            Life::OneRun => self.session_folder.join(format!("upload-{id}")),
            Life::Lasting => self.root.join("uploads").join(id.to_string()),
        }
    }

    pub fn keep_upload(&self, draft: NamedTempFile, id: Uuid) -> io::Result<()> {
        let _shared = self.shared()?;
        self.grow(draft.persist(self.upload_path(id))?.metadata()?.len());
        Ok(())
    }

    /// `None` when there is no such upload. If there is, it is kept for another while.
    pub fn use_upload(&self, id: Uuid) -> Option<Metadata> {
        let _shared = self.shared().ok()?;
        let file = File::open(self.upload_path(id)).ok()?;
        file.set_modified(SystemTime::now()).and_then(|()| file.metadata()).ok()
    }
}
