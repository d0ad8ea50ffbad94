//! Checks and surveys a gzipped tar archive as it streams past, keeping only its manifests.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use flate2::write::MultiGzDecoder;
use serde::{Deserialize, Serialize};

use super::cleaned::{self, CleanedFiles};
use super::lfs::Pointer;
use super::tar_stream::{Entry, Kind, TarStream, Visitor, corrupt};
use super::unread::Manager;
use super::{Packing, links, logins};
use crate::ecosystem::{self, Interest, Survey};
use crate::fault::Fault;
use crate::text;

pub const MAX_ARCHIVE_BYTES: u64 = 200_000_000;
const MAX_UNPACKED_BYTES: u64 = 2_000_000_000;
const MAX_ENTRIES: usize = 200_000;
/// As on Linux, for a link's target too.
const LONGEST_PATH: usize = 4096;
const DEEPEST_PATH: usize = 100;
/// These three bound the survey's memory.
const MAX_PATH_BYTES: usize = 16 << 20;
const MANIFEST_BUDGET: u64 = 16 << 20;
const HINT_BUDGET: u64 = 4 << 20;
const LARGEST_HINT: u64 = 128 << 10;
/// So much of a file is searched for versions amid its code.
const SEARCHED_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// One revision: at the top, or in a single folder as in GitHub's tarballs.
    Single,
    /// Two revisions, in the folders `base` and `head`.
    BaseAndHead,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Tree {
    pub folder: String,
    pub survey: Survey,
    /// Of the whole archive. Only its first tree has it.
    #[serde(default)]
    pub packing: Packing,
}

pub struct Scanned {
    pub base: Tree,
    /// If the layout has one.
    pub head: Option<Tree>,
    /// What must follow the archive into a sandbox; see `cleaned`.
    pub appendix: Vec<u8>,
}

pub fn archive_too_large() -> Fault {
    Fault::too_large(format!("the archive is larger than {} MB", MAX_ARCHIVE_BYTES / 1_000_000))
}

const IS_EMPTY: &str = "the archive is empty";
const BREAKS_OFF: &str = "the archive breaks off";

pub(super) fn broke_off(why: impl std::fmt::Display) -> Fault {
    Fault::bad_input(format!("{BREAKS_OFF} {why}"))
}

/// Whether another transfer of the same archive might succeed. No text of the archive starts a message.
pub fn is_cut_short(fault: &Fault) -> bool {
    [BREAKS_OFF, IS_EMPTY].iter().any(|start| fault.message.starts_with(start))
}

/// As a survey has it.
pub fn content_digest(bytes: &[u8]) -> String {
    shortened(blake3::hash(bytes))
}

fn shortened(digest: blake3::Hash) -> String {
    format!("{:.32}", digest.to_hex().as_str())
}

pub struct Scanner {
    layout: Layout,
    received: u64,
    decoder: MultiGzDecoder<Unpacked>,
}

impl Scanner {
    pub fn new(layout: Layout) -> Self {
        Self { layout, received: 0, decoder: MultiGzDecoder::new(Unpacked::default()) }
    }

    pub fn push(&mut self, chunk: &[u8]) -> Result<(), Fault> {
        self.received += chunk.len() as u64;
        if self.received > MAX_ARCHIVE_BYTES {
            return Err(archive_too_large());
        }
        let written = self.decoder.write_all(chunk);
        written.map_err(|error| self.fault_or(corrupt(format!("it is no valid gzip data ({error})"))))
    }

    pub fn finish(mut self) -> Result<Scanned, Fault> {
        if self.received == 0 {
            return Err(Fault::bad_input(format!(
                "{IS_EMPTY}; send a gzipped tar archive of the repository"
            )));
        }
        let cut_short = || broke_off("before its end, or is corrupt and fails its checksum");
        self.decoder.try_finish().map_err(|_| self.fault_or(cut_short()))?;
        let unpacked = std::mem::take(self.decoder.get_mut());
        if !unpacked.tar.has_ended() {
            return Err(cut_short());
        }
        let (mut listing, mut packing) = (unpacked.listing, unpacked.tar.packing);
        let (base, head) = match self.layout {
            Layout::Single => (listing.take_tree(listing.sole_folder())?, None),
            Layout::BaseAndHead => {
                (listing.take_tree("base".into())?, Some(listing.take_tree("head".into())?))
            }
        };
        if let Some(stray) = listing.survey.files.keys().next() {
            return Err(Fault::bad_input(format!(
                "to compare revisions the archive must hold only `base/` and `head/`, but it has {stray:?}"
            )));
        }
        let in_tree = |path| {
            str::split_once(path, '/').filter(|_| !base.folder.is_empty()).map_or(path, |(_, rest)| rest)
        };
        let cleaned: BTreeSet<_> = listing.cleaned.paths().map(in_tree).collect();
        packing.gaps.extend((!cleaned.is_empty()).then(|| logins::note(cleaned)));
        Ok(Scanned { base: Tree { packing, ..base }, head, appendix: listing.cleaned.into_archive()? })
    }

    fn fault_or(&mut self, otherwise: Fault) -> Fault {
        self.decoder.get_mut().fault.clone().unwrap_or(otherwise)
    }
}

#[derive(Default)]
struct Unpacked {
    bytes: u64,
    tar: TarStream,
    listing: Listing,
    /// The cause behind the bare I/O error that the decoder passes on.
    fault: Option<Fault>,
}

impl Write for Unpacked {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes += bytes.len() as u64;
        if self.bytes > MAX_UNPACKED_BYTES {
            let limit = MAX_UNPACKED_BYTES / 1_000_000_000;
            self.fault
                .get_or_insert(Fault::too_large(format!("the archive unpacks to more than {limit} GB")));
        }
        if self.fault.is_none() {
            self.fault = self.tar.push(bytes, &mut self.listing).err();
        }
        self.fault.as_ref().map_or(Ok(bytes.len()), |_| Err(io::ErrorKind::InvalidData.into()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
struct Listing {
    survey: Survey,
    symlinks: BTreeMap<String, String>,
    entries: usize,
    path_bytes: usize,
    manifest_bytes: u64,
    hint_bytes: u64,
    linked_bytes: u64,
    /// The weights and paths of the kept manifests that lie deep in the tree.
    deep_manifests: BTreeSet<(u64, String)>,
    reading: Option<OpenFile>,
    cleaned: CleanedFiles,
}

struct OpenFile {
    path: String,
    /// In wasm it is several times as fast as SHA-256.
    digest: blake3::Hasher,
    is_executable: bool,
    is_kept: bool,
    may_hold_logins: Option<logins::Kind>,
    /// All of it, for either of those.
    whole: Option<Vec<u8>>,
    manager: Option<&'static Manager>,
    /// Its first bytes, if it has a `manager` or may be a pointer.
    start: Option<Vec<u8>>,
}

impl Visitor for Listing {
    fn start(&mut self, entry: Entry) -> Result<(), Fault> {
        let path = links::contained(&entry.path)?;
        self.count(&path, &entry.kind)?;
        // Whichever entry came last would be unpacked, and the survey must describe that one.
        if self.survey.files.contains_key(&path) {
            return Err(corrupt(format!("it holds {path:?} twice")));
        }
        match entry.kind {
            Kind::Folder => {}
            Kind::File => {
                let is_kept = self.may_keep(&path, entry.size);
                let may_hold_logins = logins::kind_of(&path, entry.size);
                if may_hold_logins.is_some() && entry.size > cleaned::BUDGET {
                    return Err(Fault::too_large(format!(
                        "{path:?} may hold a registry's login, and is too large to clean at over {} MB",
                        cleaned::BUDGET >> 20
                    )));
                }
                let whole =
                    (is_kept || may_hold_logins.is_some()).then(|| Vec::with_capacity(entry.size as usize));
                let manager = Manager::amid_code(&path);
                self.reading = Some(OpenFile {
                    manager,
                    start: (manager.is_some() || Pointer::SIZES.contains(&entry.size)).then(Vec::new),
                    path,
                    digest: blake3::Hasher::new(),
                    is_executable: entry.is_executable,
                    is_kept,
                    may_hold_logins,
                    whole,
                });
            }
            Kind::Symlink(target) => {
                self.survey
                    .files
                    .insert(path.clone(), format!("{}{:.32}", Survey::LINK, text::sha256(&target)));
                self.symlinks.insert(path, target);
            }
            Kind::HardLink(target) => {
                let target = links::contained(&target)?;
                let original =
                    self.survey.files.get(&target).filter(|_| !self.symlinks.contains_key(&target));
                let digest =
                    original.cloned().ok_or_else(|| corrupt(format!("{path:?} is a link to no file")))?;
                self.cleaned.add_link(&path, &target);
                // A link costs the archive next to nothing, so there is a limit to reading its text again.
                let text = self.survey.texts.get(&target).filter(|_| self.linked_bytes < MANIFEST_BUDGET);
                if let Some(text) = text.filter(|text| self.may_keep(&path, text.len() as u64)).cloned() {
                    self.linked_bytes += text.len() as u64;
                    self.keep(&path, text.as_bytes());
                }
                self.survey.files.insert(path, digest);
            }
        }
        Ok(())
    }

    fn content(&mut self, bytes: &[u8]) {
        if let Some(file) = &mut self.reading {
            file.digest.update(bytes);
            file.whole.iter_mut().for_each(|whole| whole.extend_from_slice(bytes));
            if let Some(start) = &mut file.start {
                start.extend_from_slice(bytes.get(..SEARCHED_BYTES - start.len()).unwrap_or(bytes));
            }
        }
    }

    fn end(&mut self) {
        let Some(OpenFile { path, digest, is_executable, is_kept, may_hold_logins, whole, manager, start }) =
            self.reading.take()
        else {
            return;
        };
        let start = start.unwrap_or_default();
        if Pointer::parse(&start).is_some() {
            self.survey.lfs_pointers.insert(path.clone());
        }
        let pins = manager.map(|manager| manager.pins(&text::decode(&start))).filter(|pins| !pins.is_empty());
        self.survey.pins.extend(pins.map(|pins| (path.clone(), content_digest(pins.as_bytes()))));
        let whole = whole.unwrap_or_default();
        let cleaned = may_hold_logins.and_then(|kind| self.cleaned.add(&path, kind, &whole, is_executable));
        let whole = cleaned.map_or(whole, Vec::from);
        if is_kept {
            self.keep(&path, &whole);
        }
        let mode = if is_executable { Survey::EXECUTABLE } else { "" };
        self.survey.files.insert(path, shortened(digest.finalize()) + mode);
    }
}

impl Listing {
    fn count(&mut self, path: &str, kind: &Kind) -> Result<(), Fault> {
        let target = if let Kind::Symlink(target) = kind { target.len() } else { 0 };
        self.entries += 1;
        self.path_bytes += path.len() + target;
        let named = || text::clip(path, 80);
        let excess = if self.entries > MAX_ENTRIES {
            format!("more than {MAX_ENTRIES} files, folders and links")
        } else if self.path_bytes > MAX_PATH_BYTES {
            format!("too long paths: over {} MB together", MAX_PATH_BYTES >> 20)
        } else if path.len().max(target) > LONGEST_PATH {
            format!("a path or a link's target of more than {LONGEST_PATH} bytes, at {:?}", named())
        } else if path.matches('/').count() > DEEPEST_PATH {
            format!("a path more than {DEEPEST_PATH} folders deep, at {:?}", named())
        } else {
            return Ok(());
        };
        Err(Fault::too_large(format!("the archive has {excess}")))
    }

    fn may_keep(&self, path: &str, size: u64) -> bool {
        match ecosystem::interest_in(path) {
            Some(Interest::Manifest) => size <= MANIFEST_BUDGET,
            Some(Interest::Hint) => size <= LARGEST_HINT && self.hint_bytes + size <= HINT_BUDGET,
            None => false,
        }
    }

    fn keep(&mut self, path: &str, bytes: &[u8]) {
        if ecosystem::interest_in(path) == Some(Interest::Hint) {
            self.hint_bytes += bytes.len() as u64;
        } else if !self.make_room_for_manifest(path, ecosystem::weight(path, bytes)) {
            return;
        }
        self.survey.texts.insert(path.to_owned(), ecosystem::formats::text_of(bytes));
    }

    /// The lockfiles of many examples must not crowd out the root's, wherever it comes in the archive.
    fn make_room_for_manifest(&mut self, path: &str, size: u64) -> bool {
        // An archive may hold the repository inside one folder.
        let is_deep = path.matches('/').count() > 1;
        while size <= MANIFEST_BUDGET && self.manifest_bytes + size > MANIFEST_BUDGET {
            let gives_way =
                self.deep_manifests.last().is_some_and(|(largest, _)| !is_deep || *largest > size);
            let Some((freed, evicted)) = gives_way.then(|| self.deep_manifests.pop_last()).flatten() else {
                break;
            };
            self.survey.texts.remove(&evicted);
            self.manifest_bytes -= freed;
        }
        let fits = self.manifest_bytes.saturating_add(size) <= MANIFEST_BUDGET;
        if fits {
            self.manifest_bytes += size;
            self.deep_manifests.extend(is_deep.then(|| (size, path.to_owned())));
        }
        fits
    }

    fn sole_folder(&self) -> String {
        let mut tops = self.survey.files.keys().map(|path| path.split_once('/').map(|(top, _)| top));
        let first = tops.next().flatten();
        first.filter(|_| tops.all(|top| top == first)).unwrap_or_default().to_owned()
    }

    fn take_tree(&mut self, folder: String) -> Result<Tree, Fault> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let take = |all: &mut BTreeMap<String, String>| -> BTreeMap<String, String> {
            let inside = all.extract_if(.., |path, _| path.starts_with(&prefix));
            inside.filter_map(|(path, value)| Some((path.strip_prefix(&prefix)?.to_owned(), value))).collect()
        };
        let pointers = self.survey.lfs_pointers.iter().filter_map(|path| path.strip_prefix(&prefix));
        let survey = Survey {
            files: take(&mut self.survey.files),
            texts: take(&mut self.survey.texts),
            pins: take(&mut self.survey.pins),
            lfs_pointers: pointers.map(str::to_owned).collect(),
            config_name: None,
        };
        links::check(&take(&mut self.symlinks), survey.files.keys().map(String::as_str))?;
        Ok(Tree { folder, survey, packing: Packing::default() })
    }
}
