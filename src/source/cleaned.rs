//! Logins in an archive that no CLI has packed, such as GitHub's. It streams past and cannot be edited, so the cleaned
//! files follow it as a second archive. They replace the first ones as it is unpacked, before any of its code runs.

use std::collections::BTreeMap;
use std::io;

use flate2::write::GzEncoder;

use super::logins::{Cleaner, Kind};
use crate::fault::Fault;

/// For one file, and for all that had a login.
pub const BUDGET: u64 = 32 << 20;

#[derive(Default)]
pub struct CleanedFiles {
    cleaner: Cleaner,
    /// Each one's text, and its header.
    files: BTreeMap<String, (String, tar::Header)>,
    bytes: u64,
}

impl CleanedFiles {
    /// The text without its logins, if it had any.
    pub fn add(&mut self, path: &str, kind: Kind, file: &[u8], is_executable: bool) -> Option<&str> {
        self.cleaner.learn(kind, file);
        let text = self.cleaner.clean(kind, file)?;
        let mut header = tar::Header::new_gnu();
        header.set_mode(if is_executable { 0o755 } else { 0o644 });
        header.set_size(text.len() as u64);
        self.keep(path, (text, header))
    }

    pub fn add_link(&mut self, path: &str, target: &str) {
        if let Some(file) = self.files.get(target).cloned() {
            self.keep(path, file);
        }
    }

    fn keep(&mut self, path: &str, file: (String, tar::Header)) -> Option<&str> {
        self.bytes += file.0.len() as u64;
        (self.bytes <= BUDGET).then(|| &*self.files.entry(path.to_owned()).or_insert(file).0)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// Empty when no file had a login.
    pub fn into_archive(self) -> Result<Vec<u8>, Fault> {
        if self.bytes > BUDGET {
            return Err(Fault::too_large(format!(
                "the files with logins in them are over {} MB together",
                BUDGET >> 20
            )));
        }
        if self.files.is_empty() {
            return Ok(Vec::new());
        }
        let pack = || -> io::Result<Vec<u8>> {
            let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
            for (path, (text, mut header)) in self.files {
                builder.append_data(&mut header, path, text.as_bytes())?;
            }
            builder.into_inner()?.finish()
        };
        pack()
            .map_err(|error| Fault::bad_input(format!("cannot take the logins out of the archive: {error}")))
    }
}
