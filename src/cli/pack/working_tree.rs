//! A folder as it is now: what git tracks, and what it would offer to add.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::index::{Conversion, Index, Tracked, conversions};
use super::side::{Content, Entry, GITLINK, Mode, Side};
use super::store::{Blob, Store};
use super::{git, lfs, secrets, unreadable};
use crate::fault::Fault;

/// What an install or a test run leaves, in a folder with no `.gitignore` to say so.
const LEFTOVERS: [&str; 9] = [
    ".git",
    ".hg",
    "node_modules",
    "__pycache__",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".nox",
];
const LARGEST_TEXT: u64 = 64 << 20;

/// Beside a `base`, files are taken as git would commit them, so that only an edit makes the sides differ.
pub fn list(folder: &Path, base: Option<&Side>) -> Result<Side, Fault> {
    WorkingTree::open(folder, Path::new(""), base).list()
}

struct WorkingTree<'a> {
    folder: &'a Path,
    /// Where it is in the side: empty, or a submodule's path.
    place: &'a Path,
    base: Option<&'a Side>,
    index: Index,
    store: Rc<Store>,
}

impl<'a> WorkingTree<'a> {
    fn open(folder: &'a Path, place: &'a Path, base: Option<&'a Side>) -> Self {
        Self { folder, place, base, index: Index::of(folder), store: Store::around(folder) }
    }

    fn list(&self) -> Result<Side, Fault> {
        let mut side = Side::default();
        let in_repository = !self.index.entries.is_empty() || git::would_add(self.folder);
        let (submodules, files): (BTreeMap<_, _>, BTreeMap<_, _>) =
            self.index.entries.iter().partition(|(_, tracked)| tracked.mode == GITLINK);
        let mut paths: BTreeSet<PathBuf> = files.keys().copied().cloned().collect();
        for path in
            self.untracked(in_repository, submodules.keys().map(|path| self.folder.join(path)).collect())?
        {
            let is_secret =
                secrets::is_secret_file(&path) || (in_repository && secrets::may_hold_a_key(&path));
            if is_secret { &mut side.secrets } else { &mut side.untracked }.insert(path);
        }
        paths.extend(side.untracked.iter().cloned());
        side.is_loose = git::line(self.folder, &["rev-parse", "--git-dir"]).is_none();
        let converted = match self.base {
            Some(_) if in_repository => conversions(self.folder, paths.iter()).map_err(Fault::bad_input)?,
            _ => BTreeMap::new(),
        };
        let is_off =
            |key| git::line(self.folder, &["config", "--bool", key]).is_some_and(|value| value == "false");
        let (lacks_modes, lacks_links) = (is_off("core.fileMode"), is_off("core.symlinks"));
        let mut skipped = Vec::new();
        for path in &paths {
            let tracked = files.get(path).copied();
            let Some(found) = self.look_at(path).map_err(|error| unreadable(path, &error))? else {
                skipped.extend(tracked.filter(|tracked| tracked.is_skipped).map(|tracked| (path, tracked)));
                continue;
            };
            let full = self.folder.join(path);
            let mode = match tracked.map(|tracked| Mode::in_git(&tracked.mode)) {
                _ if found.is_symlink() => Mode::Link,
                _ if !found.is_file() => continue,
                Some(Mode::Link) if lacks_links => Mode::Link,
                Some(mode @ (Mode::Plain | Mode::Executable)) if lacks_modes && self.base.is_some() => mode,
                _ if found.permissions().mode() & 0o100 != 0 => Mode::Executable,
                _ => Mode::Plain,
            };
            let content = match converted.get(path) {
                _ if found.is_symlink() => Some(Content::LinkTarget(full.clone())),
                Some(conversion) => self.as_committed(&full, &found, tracked, *conversion),
                None => Some(Content::File(full.clone())),
            };
            side.unfiltered.extend(content.is_none().then(|| path.clone()));
            side.files.insert(path.clone(), Entry { mode, content: content.unwrap_or(Content::File(full)) });
        }
        // The base side has them all.
        let has_skipped =
            self.base.is_some() || self.store.sizes(skipped.iter().map(|one| &*one.1.id)).is_some();
        for (path, tracked) in skipped {
            let entry = Entry { mode: Mode::in_git(&tracked.mode), content: self.staged(tracked) };
            match has_skipped {
                true => drop(side.files.insert(path.clone(), entry)),
                false => drop(side.absent.insert(path.clone())),
            }
        }
        submodules.iter().try_for_each(|(path, tracked)| self.add_submodule(&mut side, path, &tracked.id))?;
        Ok(side)
    }

    fn untracked(&self, in_repository: bool, submodules: BTreeSet<PathBuf>) -> Result<Vec<PathBuf>, Fault> {
        let mut walk = ignore::WalkBuilder::new(self.folder);
        walk.hidden(false).ignore(false).require_git(in_repository).parents(in_repository).filter_entry(
            move |entry| {
                let is_leftover = LEFTOVERS.iter().any(|name| entry.file_name() == *name)
                    || entry.path().join("pyvenv.cfg").exists();
                entry.depth() == 0 || !(is_leftover || submodules.contains(entry.path()))
            },
        );
        let mut paths = Vec::new();
        for entry in walk.build() {
            let entry =
                entry.map_err(|error| Fault::bad_input(format!("cannot list the folder: {error}")))?;
            let Ok(path) = entry.path().strip_prefix(self.folder) else { continue };
            if !entry.file_type().is_some_and(|kind| kind.is_dir()) && !self.index.entries.contains_key(path)
            {
                paths.push(path.to_owned());
            }
        }
        Ok(paths)
    }

    /// A tracked file may have been deleted, or its folder replaced by a link to somewhere else.
    fn look_at(&self, path: &Path) -> io::Result<Option<Metadata>> {
        let full = self.folder.join(path);
        let is_in_place = full
            .parent()
            .is_some_and(|parent| parent.is_dir() && parent.canonicalize().is_ok_and(|real| real == parent));
        match full.symlink_metadata() {
            _ if !is_in_place => Ok(None),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    fn staged(&self, tracked: &Tracked) -> Content {
        Content::Committed(Blob { store: Rc::clone(&self.store), id: tracked.id.clone() })
    }

    /// `None` when only a filter could tell.
    fn as_committed(
        &self,
        full: &Path,
        found: &Metadata,
        tracked: Option<&Tracked>,
        conversion: Conversion,
    ) -> Option<Content> {
        let (file, staged) = (Content::File(full.to_owned()), tracked.map(|tracked| self.staged(tracked)));
        let bytes = |content: &Content| content.bytes_up_to(LARGEST_TEXT);
        let has_crlf = |bytes: &[u8]| bytes.windows(2).any(|pair| pair == b"\r\n");
        match (conversion, staged) {
            (Conversion::LineEnds, staged)
                if bytes(&file).is_some_and(|text| has_crlf(&text) && !text.contains(&0))
                    && !staged.as_ref().and_then(bytes).is_some_and(|text| has_crlf(&text)) =>
            {
                Some(Content::Text(full.to_owned()))
            }
            (Conversion::Lfs, Some(staged))
                if lfs::pointer_in(&staged).is_some_and(|pointer| lfs::is_content_of(&pointer, full)) =>
            {
                Some(staged)
            }
            (Conversion::Filter, Some(staged)) => {
                let is_same = tracked.is_some_and(|tracked| tracked.is_untouched(found))
                    || bytes(&file).is_some_and(|now| Some(now) == bytes(&staged));
                is_same.then_some(staged)
            }
            _ => Some(file),
        }
    }

    fn add_submodule(&self, side: &mut Side, path: &Path, recorded: &str) -> Result<(), Fault> {
        let (folder, place) = (self.folder.join(path), self.place.join(path));
        let is_there = self.look_at(path).ok().flatten().is_some_and(|found| found.is_dir())
            && folder
                .read_dir()
                .is_ok_and(|entries| entries.flatten().any(|entry| entry.file_name() != ".git"));
        let current = (is_there && folder.join(".git").exists())
            .then(|| git::line(&folder, &["rev-parse", "--verify", "--quiet", "HEAD"]))
            .flatten();
        // `git switch` and `git pull` leave a submodule where it was, which would hide the change's move of it.
        let is_moved = self
            .base
            .is_some_and(|base| base.submodules.get(&place).is_none_or(|was| was.commit != recorded));
        let other = current.clone().filter(|current| is_moved && current != recorded);
        if is_there && other.is_none() {
            let mut inner = WorkingTree::open(&folder, &place, self.base);
            // With no repository of its own, git would answer for the one around it.
            inner.index.entries.retain(|_, _| current.is_some());
            side.add_submodule(path, current.as_deref().unwrap_or(recorded), Some(inner.list()?));
        } else {
            side.add_committed_submodule(&self.store, self.folder, path, recorded);
            side.submodules.entry(path.to_owned()).and_modify(|submodule| submodule.checked_out = other);
        }
        Ok(())
    }
}
