//! Packs a folder, or two git revisions of it, into the archive that a run starts from.

mod git;
mod secrets;
mod working_tree;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek};
use std::path::Path;

use flate2::write::GzEncoder;
use futures::{StreamExt, TryStreamExt};
use tar::{EntryType, Header};
use tokio_util::io::ReaderStream;

use crate::fault::Fault;
use crate::sandbox::ByteStream;
use crate::sandbox::http::Broken;
use crate::source::{MAX_ARCHIVE_BYTES, archive_too_large};
pub use git::merge_base;

/// The same for every file, so that no build tool takes one for newer than another.
const MODIFIED: u64 = 1_700_000_000;

pub struct Packed {
    /// Has no name, so nothing is left of it however the process ends.
    archive: File,
    /// What was left out, that the user would not expect.
    pub notes: BTreeSet<String>,
}

impl Packed {
    pub fn into_stream(self) -> ByteStream {
        let file = tokio::fs::File::from_std(self.archive);
        ReaderStream::with_capacity(file, 1 << 16).map_err(|error| Broken(error.to_string())).boxed_local()
    }
}

/// With `base`, the archive holds `base/` and `head/`; with no `head`, that is the folder as it is now.
pub fn pack(folder: &Path, base: Option<&str>, head: Option<&str>) -> Result<Packed, Fault> {
    let failed = |error| Fault::infrastructure(format!("cannot write a temporary archive: {error}"));
    let file = Limited { file: tempfile::tempfile().map_err(failed)?, written: 0 };
    let builder = tar::Builder::new(GzEncoder::new(BufWriter::new(file), flate2::Compression::fast()));
    let mut packer = Packer { builder, prefix: Path::new("project"), notes: BTreeSet::new() };
    if let Some(base) = base {
        packer.prefix = Path::new("base");
        git::add_revision(&mut packer, folder, base)?;
        packer.prefix = Path::new("head");
    }
    match head {
        Some(head) => git::add_revision(&mut packer, folder, head)?,
        None => working_tree::add(&mut packer, folder)?,
    }
    let finish = || -> io::Result<File> {
        let mut archive =
            packer.builder.into_inner()?.finish()?.into_inner().map_err(|error| error.into_error())?.file;
        archive.rewind()?;
        Ok(archive)
    };
    let archive = finish().map_err(|error| {
        if error.kind() == io::ErrorKind::FileTooLarge { archive_too_large() } else { failed(error) }
    })?;
    Ok(Packed { archive, notes: packer.notes })
}

struct Limited {
    file: File,
    written: u64,
}

impl io::Write for Limited {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.written > MAX_ARCHIVE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.file.write(bytes).inspect(|count| self.written += *count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

struct Packer {
    builder: tar::Builder<GzEncoder<BufWriter<Limited>>>,
    prefix: &'static Path,
    notes: BTreeSet<String>,
}

fn unreadable(path: &Path, error: &io::Error) -> Fault {
    match error.kind() {
        io::ErrorKind::FileTooLarge => archive_too_large(),
        _ => Fault::bad_input(format!("cannot pack `{}`: {error}", path.display())),
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_mtime(MODIFIED);
    header
}

impl Packer {
    fn add_file(&mut self, path: &Path, executable: bool, size: u64, content: impl Read) -> io::Result<()> {
        let mode = if executable { 0o755 } else { 0o644 };
        let mut content = content.take(size);
        if secrets::may_hold_tokens(path) {
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes)?;
            let cleaned = secrets::without_tokens(&bytes);
            if cleaned.is_some() {
                self.notes.insert(format!("the credentials in `{}` stay out of the sandbox", path.display()));
            }
            let bytes = cleaned.map_or(bytes, String::into_bytes);
            return self.builder.append_data(
                &mut header(EntryType::Regular, mode, bytes.len() as u64),
                self.prefix.join(path),
                &*bytes,
            );
        }
        self.builder.append_data(
            &mut header(EntryType::Regular, mode, size),
            self.prefix.join(path),
            &mut content,
        )?;
        if content.limit() > 0 { Err(io::Error::other("it changed while it was read")) } else { Ok(()) }
    }

    fn add_link(&mut self, path: &Path, target: &Path) -> io::Result<()> {
        self.builder.append_link(&mut header(EntryType::Symlink, 0o777, 0), self.prefix.join(path), target)
    }
}
