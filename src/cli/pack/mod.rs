//! Packs a folder, or two git revisions of it, into the archive that a run starts from.

mod above;
mod git;
mod index;
mod lfs;
mod lineage;
mod outside;
mod secrets;
mod side;
mod store;
mod submodules;
mod untracked;
mod working_tree;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek};
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use futures::{StreamExt, TryStreamExt};
use tar::{EntryType, Header};
use tokio_util::io::ReaderStream;

use crate::ecosystem::{self, CONFIG_PATH};
use crate::evidence::Gap;
use crate::fault::Fault;
use crate::sandbox::ByteStream;
use crate::sandbox::http::Broken;
use crate::source::logins::{self, Cleaner};
use crate::source::{Lineage, MAX_ARCHIVE_BYTES, Packing, archive_too_large};
use crate::text::{decode, named};
pub use git::merge_base;
use side::{Content, Entry, Mode, Side};
use store::Store;
pub use untracked::Untracked;

/// The same for every file, so that no build tool takes one for newer than another.
const MODIFIED: u64 = 1_700_000_000;

pub struct Packed {
    /// Has no name, so nothing is left of it however the process ends.
    archive: File,
    /// The archive holds this too.
    pub packing: Packing,
    /// For this machine's terminal alone.
    pub remarks: Vec<String>,
    /// For a run on this machine alone.
    pub lineage: Option<Lineage>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ConfigFrom {
    Base,
    Flag,
}

impl Packed {
    pub fn into_stream(self) -> ByteStream {
        let file = tokio::fs::File::from_std(self.archive);
        ReaderStream::with_capacity(file, 1 << 16).map_err(|error| Broken(error.to_string())).boxed_local()
    }
}

/// With `base`, the archive holds `base/` and `head/`; with no `head`, that is the folder as it is now.
pub fn pack(
    folder: &Path,
    base: Option<&str>,
    head: Option<&str>,
    config: ConfigFrom,
    untracked: Untracked,
) -> Result<Packed, Fault> {
    let mut packing = Packing::default();
    // Nothing is published that the user did not name.
    let wider = above::enclosing(folder).filter(|_| untracked == Untracked::Go && config == ConfigFrom::Base);
    if let Some(own) = wider.as_ref().and_then(|wider| folder.strip_prefix(wider).ok()) {
        packing.focus = own.to_string_lossy().into_owned();
        let note = format!(
            "`{}` depends on what is above it, so paths here start at the folder that holds both.",
            packing.focus
        );
        packing.gaps.push(Gap::noted(note));
    }
    let folder = wider.as_deref().unwrap_or(folder);
    let mut sides = list_sides(folder, base, head, untracked, &mut packing)?;
    let remarks = match (untracked, sides.last_mut()) {
        (Untracked::Stay, Some(side)) => untracked::hold_back(folder, side, &mut packing)?,
        _ => Vec::new(),
    };
    if config == ConfigFrom::Base {
        packing.gaps.extend(sides.first().and_then(|first| unused_config(folder, first, base.is_some())));
    }
    let failed = |error| Fault::infrastructure(format!("cannot write a temporary archive: {error}"));
    let file = Limited { file: tempfile::tempfile().map_err(failed)?, written: 0 };
    let builder = tar::Builder::new(GzEncoder::new(BufWriter::new(file), flate2::Compression::fast()));
    let mut packer =
        Packer { builder, prefix: Path::new(""), cleaner: cleaner_for(&sides), cleaned: BTreeSet::new() };
    let prefixes: &[&str] = if base.is_some() { &["base", "head"] } else { &["project"] };
    for (side, prefix) in sides.iter().zip(prefixes) {
        packer.prefix = Path::new(*prefix);
        for (path, entry) in &side.files {
            packer.add(path, entry).map_err(|error| unreadable(path, &error))?;
        }
        packing.gaps.extend(left_out_of(side));
    }
    if !packer.cleaned.is_empty() {
        packing.gaps.push(logins::note(packer.cleaned.iter().map(|path| path.display())));
    }
    let archive = packer.finish(&packing).map_err(|error| {
        if error.kind() == io::ErrorKind::FileTooLarge { archive_too_large() } else { failed(error) }
    })?;
    let lineage = sides.first().map(|before| lineage::of(folder, base, before));
    Ok(Packed { archive, packing, remarks, lineage })
}

fn cleaner_for(sides: &[Side]) -> Cleaner {
    /// A larger file is a lockfile, which repeats what smaller ones say.
    const LARGEST: u64 = 1 << 20;
    let mut cleaner = Cleaner::default();
    #[cfg(target_os = "linux")]
    cleaner.path_tokens.extend(crate::local::path_tokens_of_this_host());
    for (path, entry) in sides.iter().flat_map(|side| &side.files) {
        let kind = logins::kind_of(&path.to_string_lossy(), u64::MAX);
        if let Some((kind, file)) = kind.and_then(|kind| Some((kind, entry.content.bytes_up_to(LARGEST)?))) {
            cleaner.learn(kind, &file);
        }
    }
    cleaner
}

fn list_sides(
    folder: &Path,
    base: Option<&str>,
    head: Option<&str>,
    untracked: Untracked,
    packing: &mut Packing,
) -> Result<Vec<Side>, Fault> {
    let commit = |revision: Option<&str>| revision.map(|name| git::commit_named(folder, name)).transpose();
    let (base, head, store) = (commit(base)?, commit(head)?, Store::around(folder));
    let committed = base.iter().chain(&head).map(|commit| Side::of_commit(&store, commit, folder));
    let mut sides = committed.collect::<Result<Vec<_>, _>>().map_err(Fault::bad_input)?;
    if head.is_none() {
        sides.push(working_tree::list(folder, sides.first())?);
    }
    let newest = base.as_deref().unwrap_or("HEAD");
    packing.nearest_tag = git::line(folder, &["describe", "--tags", "--abbrev=0", newest]);
    submodules::settle(&mut sides, packing);
    if let Some(base) = &base {
        outside::report(folder, (base, head.as_deref()), &sides, untracked, packing)?;
    }
    lfs::fill_in(&mut sides, folder);
    Ok(sides)
}

fn left_out_of(Side { secrets, absent, unfiltered, .. }: &Side) -> Vec<Gap> {
    let lacks_tests = absent.iter().any(|path| ecosystem::may_be_part_of_tests(&path.to_string_lossy()));
    let gaps = [
        (secrets, "Files that may hold secrets, and that git does not track, stayed out", None),
        (
            absent,
            "The run lacked files that are outside the sparse checkout and that git has not fetched",
            lacks_tests.then_some("Run `git sparse-checkout disable`, and verify again."),
        ),
        (
            unfiltered,
            "Git stores some edited files through a filter, so the two sides had them in different forms",
            Some("Stage those files with `git add`, and verify again."),
        ),
    ];
    let found = gaps.into_iter().filter(|(paths, ..)| !paths.is_empty());
    found
        .map(|(paths, note, doubt)| Gap {
            note: format!("{note}: {}.", shown(paths)),
            doubt: doubt.map(str::to_owned),
        })
        .collect()
}

/// `configuring` is the side whose config the run reads.
fn unused_config(folder: &Path, configuring: &Side, is_revision: bool) -> Option<Gap> {
    const LARGEST: u64 = 16 << 20;
    let text = |content: &Content| content.bytes_up_to(LARGEST).map(|bytes| decode(&bytes));
    let own = text(&Content::File(Some(folder.join(CONFIG_PATH)).filter(|file| file.is_file())?))?;
    let why = match configuring.files.get(Path::new(CONFIG_PATH)) {
        Some(used) if !is_revision || text(&used.content) == Some(own) => return None,
        Some(_) => "the config is read from the base revision, which has another version of it",
        None if is_revision => "the config is read from the base revision, where it is not committed",
        None => "git ignores it",
    };
    Some(Gap::noted(format!(
        "The folder's `{CONFIG_PATH}` was not used: {why}. To use it, name it with `--config`."
    )))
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
    cleaner: Cleaner,
    /// The files from which credentials were removed.
    cleaned: BTreeSet<PathBuf>,
}

fn shown<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    named(paths.into_iter().map(|path| path.display()))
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
    fn add(&mut self, path: &Path, Entry { mode, content }: &Entry) -> io::Result<()> {
        content.read(|size, content| match mode {
            Mode::Link => {
                let mut target = Vec::new();
                content.read_to_end(&mut target)?;
                self.add_link(path, &git::path_of(&target))
            }
            _ => self.add_file(path, *mode == Mode::Executable, size, content),
        })
    }

    fn finish(mut self, packing: &Packing) -> io::Result<File> {
        if *packing != Packing::default() {
            let body = packing.to_pax();
            let mut header = header(EntryType::XGlobalHeader, 0o644, body.len() as u64);
            self.builder.append_data(&mut header, "pax_global_header", body.as_slice())?;
        }
        let mut archive =
            self.builder.into_inner()?.finish()?.into_inner().map_err(|error| error.into_error())?.file;
        archive.rewind()?;
        Ok(archive)
    }

    fn add_file(&mut self, path: &Path, executable: bool, size: u64, content: impl Read) -> io::Result<()> {
        let mode = if executable { 0o755 } else { 0o644 };
        let mut content = content.take(size);
        if let Some(kind) = logins::kind_of(&path.to_string_lossy(), size) {
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes)?;
            self.cleaner.learn(kind, &bytes);
            let cleaned = self.cleaner.clean(kind, &bytes);
            if cleaned.is_some() {
                self.cleaned.insert(path.to_owned());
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
